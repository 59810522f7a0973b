"""Whole slides through `Analysis`, as the daemon drives it."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import tifffile
from scipy import ndimage

from histostream.core.tile import Pixels, Sample, Tile
from histostream.report import summary, write_results
from histostream.workflows.analysis import prepare
from histostream_protocol.errors import InputError
from histostream_protocol.plan import Analyse
from histostream_sim.optics import Sensor
from histostream_sim.phantom import Phantom
from histostream_sim.tiles import render_tile

SIDE, PIXEL_UM = 256, 1.3
FIELD_UM = SIDE * PIXEL_UM


@cache
def slide(contrast, seed=901, overlap=0.0):
    phantom = Phantom(seed=seed, contrast=contrast, size_um=(4 * FIELD_UM, 3 * FIELD_UM))
    rng, tiles = np.random.default_rng(seed), []
    for row, column in np.ndindex(3, 4):
        x, y = (round(index * SIDE * (1 - overlap)) * PIXEL_UM for index in (column, row))
        frames = render_tile(phantom, (x + FIELD_UM / 2, y + FIELD_UM / 2), shape=(SIDE, SIDE), rng=rng)
        name, read = f"{contrast}-{row}-{column}", partial(Pixels, frames.reshape(16, SIDE, SIDE))
        tiles.append(Tile(name, name, (x, y), (SIDE, SIDE), PIXEL_UM, read))
    return phantom, tiles


def altered(tile, change):
    return replace(tile, key=f"{tile.key}'", read=partial(Pixels, change(tile.read().values)))


def analysis(folder=Path(), **settings):
    return prepare(Analyse(method="pshg", **{"block": 32} | settings), folder)


@pytest.fixture
def run(tmp_path):
    return lambda tiles, **settings: analysis(**settings).summarise(Sample("s", tiles), tmp_path / "cache")


def right_side(cluster, tumour):
    same = np.mean(((cluster == 2) == tumour)[np.isfinite(cluster)])
    return max(same, 1 - same)


@pytest.mark.parametrize(("contrast", "overlap"), [("order", 0), ("both", 0), ("order", 0.15)])
def test_the_margin_is_found_without_an_outline(run, contrast, overlap):
    phantom, tiles = slide(contrast, overlap=overlap)
    found = run(tiles).findings
    tumour = phantom.is_tumour(found.table["x_um"], found.table["y_um"])
    assert found.verdict.code == "margin"
    assert right_side(found.table["cluster"], tumour) >= 0.95
    assert len(found.notices) == 1, "only the estimated offset"
    if contrast == "both":
        assert np.mean(found.table["cluster"][tumour] == 2) > 0.9, "cluster 1 is the denser"


@pytest.mark.parametrize("count", [1, 2, 12])
def test_uniform_vignetted_tissue_has_no_margin(run, count):
    found = run(slide("none")[1][:count]).findings
    assert found.verdict.code == "no_margin"
    assert not found.regions
    assert "cluster 1" not in found.table["status"]


def test_the_fitted_beam_evens_out_the_tiles(run):
    def rim_over_centre(**settings):
        table = run(slide("none")[1], **settings).findings.table
        radius = np.hypot(table["row"] % 8 - 3.5, table["column"] % 8 - 3.5)
        return np.nanmean(table["intensity_mean"][radius > 4]) / np.nanmean(
            table["intensity_mean"][radius < 2]
        )

    assert rim_over_centre(flat_field=False) < 0.65
    assert rim_over_centre() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(("edge_px", "sigma_px"), [(512, 3), (400, 3), (650, 1.5)])
def test_a_defocused_part_is_flagged_and_is_no_margin(run, edge_px, sigma_px):
    def defocus(frames, left_px):
        electrons = ndimage.gaussian_filter(
            (frames - np.float32(100)) * Sensor.electrons_per_count, (0, sigma_px, sigma_px)
        )
        blurred = Sensor().digitise(np.maximum(electrons, 0), np.random.default_rng(0))
        return np.where(left_px + np.arange(SIDE) >= edge_px, blurred, frames)

    tiles = [altered(t, partial(defocus, left_px=round(t.origin[0] / PIXEL_UM))) for t in slide("none")[1]]
    assert run(tiles, min_sharpness=0).findings.verdict.code == "margin"
    found = run(tiles).findings
    assert found.verdict.code == "no_margin"
    beyond_px, blurred = found.table["x_um"] / PIXEL_UM - edge_px, found.table["status"] == "blurred"
    assert blurred[beyond_px > 16].mean() > 0.95
    assert blurred[beyond_px < -96].mean() < 0.1
    assert "none-0-3" in found.notices[0]
    first, *_, last = found.metrics["focus"]
    assert first["sharpness"] > 1.5 * last["sharpness"]


@pytest.mark.parametrize(
    ("order", "notice"), [([1, 0, 2, 3], "swap_handedness = true"), ([0, 2, 1, 3], "Stokes check")]
)
def test_misplaced_analyser_states_are_noticed(run, order, notice):
    tile = altered(slide("none")[1][0], lambda frames: frames[(4 * np.arange(4)[:, None] + order).ravel()])
    assert notice in run([tile]).findings.notices[0]


def test_tiles_that_fail_the_stokes_check_make_no_margin_and_no_verdict(run):
    def shuffled(tile):
        return altered(tile, lambda frames: frames[(4 * np.arange(4)[:, None] + [0, 2, 1, 3]).ravel()])

    tiles = slide("none")[1]
    few = run([*map(shuffled, tiles[:4]), *tiles[4:]]).findings
    spoilt = np.isin(few.table["tile"], [tile.name for tile in tiles[:4]])
    assert few.verdict.code == "no_margin"
    assert np.array_equal(few.table["status"] == "excluded", spoilt)
    assert run(list(map(shuffled, tiles))).findings.verdict.code == "inconsistent"


def test_a_flickering_laser_is_noticed_and_costs_no_block(run):
    flicker = np.array([1.1, 1.1, 1, 1] * 4)[:, None, None]
    found = run([altered(slide("none")[1][0], lambda frames: 100 + (frames - 100.0) * flicker)]).findings
    assert "may err by as much" in found.notices[0]
    assert "excluded" not in found.table["status"]


def test_live_equals_offline_and_works_from_the_first_tile(run, tmp_path):
    tiles, live = slide("order")[1], analysis()
    with ThreadPoolExecutor(1) as measuring:
        measuring.map(partial(live.measure, cache=tmp_path / "live"), tiles)
        for count in (1, 2, 5, 12):
            result = live.summarise(Sample("s", tiles[:count]), tmp_path / "live")
            json.dumps(summary(result), allow_nan=False)
    assert summary(result) == summary(run(tiles))
    np.testing.assert_equal(result.findings.table, run(tiles).findings.table)


def test_the_cache_follows_the_settings_that_matter_and_heals(tmp_path):
    tile, reads = slide("none")[1][0], []
    counted = replace(tile, read=lambda: reads.append(1) or tile.read())
    for settings, expected in [({}, 1), ({}, 1), ({"min_evidence": 9}, 1), ({"dark": 90}, 2)]:
        analysis(**settings).measure(counted, tmp_path)
        assert len(reads) == expected
    before = analysis().measurement(counted, tmp_path)
    for entry in tmp_path.iterdir():
        entry.write_bytes(entry.read_bytes()[:500] + b"\xff" * 8 + entry.read_bytes()[508:])
    np.testing.assert_equal(analysis().measurement(counted, tmp_path), before)
    assert len(reads) == 3


@pytest.mark.parametrize(
    ("maps", "block", "code"),
    [
        (np.full((5, 64, 64), np.nan), 8, "no_signal"),
        (np.ones((5, 64, 64)), 32, "too_little_data"),
        (np.ones((5, 64, 64)), 8, "no_margin"),
        (np.random.default_rng(0).random((5, 8, 400)), 8, "no_margin"),
    ],
)
def test_degenerate_samples_get_a_verdict_and_a_report(run, tmp_path, maps, block, code):
    result = run([Tile("t", "t", (0, 0), maps.shape[1:], None, partial(Pixels, maps))], block=block)
    write_results(result, tmp_path / "out")
    assert json.loads((tmp_path / "out/summary.json").read_text())["verdict"]["code"] == code


def test_a_pinned_analysis_needs_nothing_outside_its_folder(tmp_path):
    outline = tmp_path / "my outline.geojson"
    outline.write_text('{"type": "Polygon", "coordinates": [[[0, 0], [9, 0], [9, 9], [0, 0]]]}')
    first = analysis(tmp_path, outline=outline.name)
    pinned = first.pin(tmp_path / "run")
    outline.unlink()
    again = prepare(pinned, tmp_path / "run")
    assert pinned.settings["min_snr"] == 1
    assert again.fingerprint == first.fingerprint
    assert again.settings.tumour.drawing.parts == first.settings.tumour.drawing.parts


def test_a_plan_is_checked_before_it_runs(tmp_path):
    tifffile.imwrite(tmp_path / "mask.tif", np.eye(8, dtype=np.uint8))
    for settings, message in [
        ({"blok": 3}, "did you mean 'block'"),
        ({"model": "m"}, "m: No such file"),
        ({"outline": "gone.geojson"}, "gone.geojson"),
        ({"exclude": "mask.tif"}, "a plan takes GeoJSON"),
    ]:
        with pytest.raises(InputError, match=message):
            analysis(tmp_path, **settings)


def test_checking_a_plan_imports_nothing_slow():
    code = """
import pathlib, sys, histostream
assert "numpy" not in sys.modules
from histostream.workflows.analysis import Analyse, prepare
prepare(Analyse(method="pshg"), pathlib.Path())
assert not {"numba", "scipy", "pandas", "zarr"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_real_cores_side_by_side(run, data):
    folder = data / "nonlinear/pshg_breast"
    levels = np.genfromtxt(folder / "levels.csv", delimiter=",", skip_header=1, dtype=np.float32)[:, 1:]
    lookup = np.vstack([np.full(5, np.nan, np.float32), levels])

    def core(number, place):
        def read():
            return Pixels(
                lookup[tifffile.imread(folder / f"core_{number:02}.tif"), np.arange(5)[:, None, None]]
            )

        return Tile("", str(number), (2048 * place, 0), (2048, 2048), None, read)

    for normal, tumour in product((1, 12, 27), (4, 17)):
        assert run([core(normal, 0)], block=128).findings.verdict.code == "no_margin"
        found = run([core(normal, 0), core(tumour, 1)], block=128).findings
        assert found.verdict.code == "margin"
        assert right_side(found.table["cluster"], found.table["x_px"] > 2048) >= 0.95
