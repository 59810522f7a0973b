"""Each demo, outside the checkout. CI names, in HISTOSTREAM_COMMAND, a clean installation."""

import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import zarr

from histostream_sim.phantom import Phantom

pytestmark = pytest.mark.timeout(400)


@pytest.fixture
def histostream(tmp_path):
    installed = os.environ.get("HISTOSTREAM_COMMAND")

    def run(*arguments):
        command = [installed] if installed else [sys.executable, "-m", "histostream"]
        done = subprocess.run([*command, *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture
def demo(histostream, tmp_path):
    def run(method):
        assert "?token=" in histostream("demo", method, "--exit", "--out", "demo")
        folders = sorted(path.parent for path in tmp_path.glob("demo/runs/*/results/**/report.html"))
        summaries = [json.loads((folder / "summary.json").read_text()) for folder in folders]
        assert all(summary["simulated"] for summary in summaries)
        return folders[0], summaries

    return run


def test_pshg_finds_the_margin_and_analyze_agrees(demo, histostream, tmp_path):
    live, (summary,) = demo("pshg")
    blocks = pd.read_csv(live / "features.csv").dropna(subset="cluster")
    assert summary["verdict"]["code"] == "margin"
    assert np.mean((blocks["cluster"] == 2) == Phantom().is_tumour(blocks["x_um"], blocks["y_um"])) > 0.95

    histostream("analyze", "pshg", live.parent, "--out", offline := tmp_path / "offline")
    for name in ("features.csv", "margin.geojson"):
        assert (live / name).read_bytes() == (offline / name).read_bytes()
    maps = [zarr.open_array(folder / "maps.ome.zarr" / "0", mode="r")[:] for folder in (live, offline)]
    assert np.array_equal(*maps, equal_nan=True)


def test_cars_maps_five_classes(demo):
    live, (summary,) = demo("cars")
    assert summary["verdict"]["code"] == "cancer"
    assert (pd.read_csv(live / "features.csv")["class"].value_counts(normalize=True) > 0.03).sum() == 5


def test_ftir_score_recovers_each_patients_score(demo):
    _, summaries = demo("ftir-score")
    assert [summary["score"]["mean"] for summary in summaries] == pytest.approx([9, 5, 3], abs=1.5)


def test_ftir_subtype_recovers_each_patients_subtype_and_exports(demo, histostream):
    live, summaries = demo("ftir-subtype")
    assert [summary["verdict"]["code"] for summary in summaries] == ["SCLC", "SqCC", "ADC"]
    assert histostream("export", live.parents[1], "--out", "paper").count("marked SIMULATED") == 3


def test_he_maps_three_kinds_of_tissue_and_the_lung_model_is_installed(demo, histostream):
    live, _ = demo("he")
    shares = pd.read_csv(live / "features.csv")["class"].value_counts(normalize=True)
    assert (shares[["normal", "adc", "scc"]] > 0.1).all()
    assert "LC25000" in histostream("card", "lung-he")
