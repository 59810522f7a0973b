"""`train`, `evaluate`, `card` and `analyze --model`, as a lab uses them."""

import hashlib
import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from commands import as_json, printed, refusal
from cores import SHAPE, evaluation, manifest, maps, rows, save, train, training

from histostream.core.examples import is_healthy
from histostream.learning.findings import Classified
from histostream.learning.model import MAX_CLASSES
from histostream.pshg import measure
from histostream.pshg.method import METHOD
from histostream.workflows import analysis
from histostream.workflows.analysis import prepare_offline
from histostream_protocol.errors import InputError

RIGHT_HALF = np.arange(SHAPE[1]) >= SHAPE[1] // 2


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    listed = rows(folder, range(6), pixel_size_um=0.5)
    return listed, train(manifest(folder / "all.csv", listed)), folder / "all.model"


@pytest.fixture
def listed(lab):
    return lab[0]


@pytest.fixture
def model(lab):
    return lab[2]


@pytest.fixture
def table(tmp_path):
    return lambda lines, *header: manifest(tmp_path / "manifest.csv", lines, *header)


def analyze(model, image):
    printed("analyze", "pshg", image, "--model", model, "--out", out := image.with_suffix(""))
    return json.loads((out / "summary.json").read_text()), pd.read_csv(out / "features.csv"), out


def test_training_is_validated_and_the_card_keeps_the_figures(lab, model):
    trained = lab[1]
    assert (trained["folds"], trained["confusion"]) == (6, [[3, 0, 0], [0, 3, 0]])
    assert trained["examples"]["accuracy"] > 0.95 > 0.7 > trained["baseline"]["examples"]["accuracy"]
    assert trained["intervals"]["accuracy"][0] < 0.7
    assert as_json("card", model)["examples"] == trained["examples"]
    text = printed("card", model)
    assert all(words in text for words in ("pixel density alone", "0.5 µm", "too few groups to be trusted"))


def test_a_model_maps_a_new_sample_and_the_result_names_it(model, tmp_path):
    values = maps(RIGHT_HALF, 50)
    values[3, :16] += 1
    summary, blocks, _ = analyze(model, save(tmp_path / "new.tif", values, 0.5))
    expected = np.where(blocks["row"] < 2, "unknown", np.where(blocks["column"] < 6, "normal", "tumour"))
    assert np.mean(blocks["class"] == expected) > 0.95
    assert blocks["p_tumour"][blocks["class"] == "unknown"].isna().all()
    assert summary["model"]["sha256"] == hashlib.sha256(model.read_bytes()).hexdigest()
    assert (summary["settings"]["block"], summary["simulated"]) == (8, False)


def test_the_larger_side_of_a_margin_does_not_outvote_the_smaller(model, tmp_path):
    image = save(tmp_path / "new.tif", maps(np.arange(SHAPE[1]) >= 72, 52), 0.5)
    verdict = analyze(model, image)[0]["verdict"]
    assert verdict["code"] == "mixed"
    assert all(words in verdict["text"] for words in ("72 ", "as normal", "24 ", "as tumour"))
    options = ["--model", model, "--set", "min_evidence=1e9", "--out", tmp_path / "no margin"]
    assert "24 blocks are not classed as normal" in printed("analyze", "pshg", image, *options)


def test_the_frozen_component_classes_uniform_samples_whole(listed, table, tmp_path):
    train(path := table(listed), "--set", "classifier=component", "--unvalidated")
    summary, blocks, _ = analyze(path.with_suffix(".model"), save(tmp_path / "new.tif", maps(True, 51), 0.5))
    assert (summary["verdict"]["code"], summary["settings"]["classifier"]) == ("tumour", "component")
    assert np.mean(blocks["class"] == "tumour") > 0.85


def test_evaluation_counts_unknown_as_wrong(model, table, tmp_path):
    strange = [save(tmp_path / "strange.tif", maps(-2, 60)), "Tumor", "x"]
    empty = [save(tmp_path / "empty.tif", maps(True, 60) * np.nan), "normal", "y"]
    lines = [*rows(tmp_path, [10, 11]), strange, empty]
    scores = as_json(*evaluation(model, table(lines), "--table", tmp_path / "verdicts.csv"))
    assert (scores["n"], scores["unknown"], scores["accuracy"]) == (4, 2, 0.5)
    assert list(pd.read_csv(tmp_path / "verdicts.csv")["predicted"]) == [
        "normal",
        "tumour",
        "unknown",
        "unknown",
    ]
    assert scores["training_samples"] == 0


def test_evaluation_knows_training_samples_in_another_format(model, table, tmp_path):
    np.save(tmp_path / "renamed.npy", maps(False, 0).astype(">f8"))
    lines = [["renamed.npy", "normal", "other"], [rows(tmp_path, [11])[0][0], "tumour", "P-01"]]
    text = printed(*evaluation(model, table(lines)))
    assert "1 of 2 samples were used in training this model (renamed (row 2))" in text
    assert "1 of 2 samples share a group with training samples (core11 (row 3))" in text


def test_the_order_of_rows_and_a_repeated_row_change_nothing(lab, listed, table):
    again = train(table([*listed[::-1], listed[0]]))
    assert again["model"]["sha256"] == lab[1]["model"]["sha256"]
    assert any("core0 (row 7) and core0 (row 8) are the same data twice" in each for each in again["notices"])


@pytest.mark.parametrize("claims", [["normal", "another"], ["tumour", "p0"]])
def test_a_copy_under_another_group_or_label_is_refused(listed, table, tmp_path, claims):
    copy = shutil.copy(listed[0][0], tmp_path / "copy.tif")
    assert "core0 (row 2) and copy (row 8) are the same data" in refusal(
        *training(table([*listed, [copy, *claims]]))
    )


def test_empty_tiles_of_two_mosaics_are_no_copies(model, table, tmp_path):
    for seed in (20, 21):
        (tmp_path / str(seed)).mkdir()
        save(tmp_path / str(seed) / "1.tif", maps(seed % 2, seed))
        save(tmp_path / str(seed) / "2.tif", maps(0, 0) * np.nan)
    mosaics = table([[20, "normal", "a", "1x2"], [21, "tumour", "b", "1x2"]], "path,label,group,grid")
    assert as_json(*evaluation(model, mosaics))["confusion"] == [[1, 0, 0], [0, 1, 0]]


def test_too_few_groups_are_said_plainly(listed, table, tmp_path):
    few = table(listed[:3])
    assert "too few groups: the class 'tumour' has only 1" in refusal(*training(few))
    assert "accuracy" not in train(few, "--unvalidated")
    summary, *_ = analyze(few.with_suffix(".model"), save(tmp_path / "new.tif", maps(0, 50), 0.5))
    assert any("never validated" in notice for notice in summary["notices"])
    assert "no column 'group'" in refusal(*training(table([line[:2] for line in listed], "path,label")))
    assert "only the class 'normal'" in refusal(*training(table(listed[::2])))


def test_a_second_training_measures_only_what_changed(table, tmp_path, monkeypatch):
    path, measured = table(rows(tmp_path, range(4))), []
    counting = replace(
        METHOD, measure=lambda tile, settings: measured.append(tile) or measure.measure(tile, settings)
    )
    monkeypatch.setattr(analysis, "load_plugin", lambda *_: counting)
    first = train(path, "--unvalidated")
    assert (train(path, "--unvalidated"), len(measured)) == (first, 4)
    save(tmp_path / "core0.tif", maps(False, 70))
    assert train(path, "--unvalidated")["model"] != first["model"]
    assert len(measured) == 5
    for change in (["--set", "min_pairs=9"], ["--pixel-size-um", 2]):
        measured.clear()
        train(path, "--unvalidated", *change)
        assert len(measured) == 4


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--pixel-size-um", 0.6], "pixel size of 0.5 µm, not 0.6"),
        (["--block", 16], "block = 8, not 16"),
        (["--set", "every_frame=true"], "every_frame = False, not True"),
        (["--set", "grey.dcp.levels=20"], "grey"),
    ],
)
def test_data_that_the_model_does_not_fit_is_refused_before_any_work(listed, model, tmp_path, options, cause):
    assert cause in refusal(
        "analyze", "pshg", listed[0][0], "--model", model, "--out", tmp_path / "out", *options
    )
    assert not (tmp_path / "out").exists()


def test_unequal_pixel_sizes_make_no_model(listed, table, tmp_path):
    assert "pixel sizes run from 0.5 to 1 µm" in refusal(
        *training(table([*listed, *rows(tmp_path, [9], 1.0)]))
    )


def test_a_pixel_size_that_was_assumed_is_said(listed, table, tmp_path):
    notices = train(table([*listed, *rows(tmp_path, [9])]), "--unvalidated")["notices"]
    assert any("1 of the model's training samples stated no pixel size" in each for each in notices)


def test_a_simulated_model_marks_every_file_and_is_refused_on_a_real_rig(listed, table, tmp_path):
    train(path := table(listed), "--simulated", "--unvalidated")
    model = path.with_suffix(".model")
    *_, out = analyze(model, save(tmp_path / "new.tif", maps(RIGHT_HALF, 50), 0.5))
    for name in ("summary.json", "features.csv", "report.html", "margin.geojson"):
        assert "SIMULATED" in (out / name).read_text("utf-8"), name
    assert json.loads((out / "maps.ome.zarr" / "zarr.json").read_text())["attributes"]["histostream"][
        "simulated"
    ]
    assert "SIMULATED" in printed(*evaluation(model, path))
    with pytest.raises(InputError, match="real microscope"):
        prepare_offline("pshg", {"model": str(model)}).check_source(
            pixel_size_um=0.5, exposure_s=1, simulated=False
        )


def test_class_names_stay_text(listed, table, tmp_path):
    names = {"normal": "=1+1 $_^$", "tumour": "<script>é/..</script>"}
    path = table([[file, names[label], f"@{group}"] for file, label, group in listed])
    train(path, "--table", tmp_path / "verdicts.csv")
    first = pd.read_csv(tmp_path / "verdicts.csv").iloc[0]
    assert (first["label"], first["group"]) == ("'=1+1 $_^$", "'@p0")
    _, blocks, out = analyze(
        path.with_suffix(".model"), save(tmp_path / "new.tif", maps(RIGHT_HALF, 50), 0.5)
    )
    assert "'=1+1 $_^$" in set(blocks["class"])
    page = (out / "report.html").read_text("utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;é" in page


def test_a_plan_may_name_the_model_that_is_yet_to_be_trained(listed, table, tmp_path):
    (tmp_path / "plan.toml").write_text(
        '[analyse]\nmethod = "pshg"\nmodel = "manifest.model"\nmin_pairs = 7\n'
    )
    assert (
        train(table(listed), "--settings", tmp_path / "plan.toml", "--unvalidated")["settings"]["min_pairs"]
        == 7
    )


def test_nothing_is_overwritten_unasked(listed, model, table):
    before, path = model.read_bytes(), table(listed)
    assert "already exists" in refusal("train", "pshg", path, "--out", model)
    assert "named twice" in refusal("train", "pshg", path, "--out", path, "--overwrite")
    assert "named twice" in refusal("train", "pshg", path, "--out", listed[0][0], "--overwrite")
    assert "named twice" in refusal(*evaluation(model, path, "--table", listed[0][0], "--overwrite"))
    assert model.read_bytes() == before


def test_healthy_classes_are_known_by_their_names():
    healthy = ["Normal lung", "distant normal", "tumour-free", "peritumoral", "non-neoplastic", "no tumour"]
    others = [
        "abnormal",
        "not normal",
        "non-invasive carcinoma",
        "non-Hodgkin",
        "stromal tumour",
        "normal-like",
    ]
    assert list(filter(is_healthy, healthy + others)) == healthy


def test_the_positive_class_is_not_the_one_that_denies_the_other(listed, table):
    names = {"normal": "non-invasive", "tumour": "invasive"}
    path = table([[file, names[label], *rest] for file, label, *rest in listed])
    assert train(path)["classes"] == ["non-invasive", "invasive"]


def test_every_class_has_a_colour_of_its_own():
    classed = Classified(list(map(str, range(MAX_CLASSES))), None, "block", 1)
    assert len({each.colour for each in classed.categories}) == MAX_CLASSES + 1
