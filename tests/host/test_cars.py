"""The CARS method on the simulator's biopsies, as a rig stores them and as files."""

import json
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr
from commands import refusal

from histostream.cars.method import METHOD
from histostream.cars.settings import CarsSettings
from histostream.cars.tissue import channels_for, has_sides, side_of
from histostream.cli import main
from histostream.core.examples import Labelled
from histostream.core.tile import Pixels, Sample, Tile
from histostream.learning.model_file import load_model
from histostream.learning.svm import class_pairs
from histostream_protocol.errors import InputError
from histostream_sim import raman
from histostream_sim.biopsy import CLASSES, Biopsy
from histostream_sim.cars_cohort import Imaging, write_cohort
from histostream_sim.optics import gaussian_beam

SIDE, PIXEL_UM = 96, 0.92
SHIFTS = (2845, 2930, 3150)


def scan(biopsy, shifts=SHIFTS, grid=(1, 1), *, drift=0.0, corner=1.0):
    """Tiles as a rig stores them: in a lock-in's phase, mistuned a little, and under drifting conditions."""
    rng, beam, tiles = np.random.default_rng(0), gaussian_beam((SIDE, SIDE), corner), []
    for row, column in np.ndindex(grid):
        origin = np.array([column, row]) * 0.85 * SIDE * PIXEL_UM
        measured = np.array(shifts) + drift * rng.uniform(-4, 4, len(shifts))
        centre = origin + SIDE * PIXEL_UM / 2
        planes = Imaging(measured, PIXEL_UM).field(biopsy, centre, SIDE, rng)[0] * beam / beam.mean()
        values, conditions = planes.astype(np.complex64), []
        for at, plane in enumerate(values):
            pump, stokes, pmt = 1 + drift * np.random.default_rng([row, column, at]).uniform(-1, 1, 3)
            conditions.append({"pump_w": 0.1 * pump, "stokes_w": 0.1 * stokes, "pmt_v": 600 * pmt})
            plane *= pump**2 * pmt**7.5 * (stokes * np.exp(2.5j) if at < len(shifts) else 1)
            if at >= len(shifts):
                plane += 5
                conditions[-1]["offset_v"] = 5
        channels = ("CARS",) * len(shifts) + ("SHG", "TPF")
        pixels = Pixels(values, channels, None, conditions, np.append(measured, [np.nan] * 2))
        tiles.append(
            Tile(f"tile {len(tiles)}", "", tuple(origin), (SIDE, SIDE), PIXEL_UM, lambda p=pixels: p)
        )
    return Sample("biopsy", tiles)


def changed(sample, index, **fields):
    pixels, tiles = replace(sample.tiles[index].read(), **fields), list(sample.tiles)
    tiles[index] = replace(tiles[index], read=lambda: pixels)
    return replace(sample, tiles=tiles)


def summarise(sample, model=None, **given):
    settings = CarsSettings(**given)
    measured = [METHOD.measure(tile, settings) for tile in sample.tiles]
    return METHOD.summarise(sample, measured, settings, model and model.classifier)


def mean_of(findings):
    whole = findings.metrics["spectra"]["sample"]["all"]
    return [*whole["spectrum"], whole["shg"]["mean"], whole["tpf"]["mean"]]


def command(*words):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as stop:  # noqa: PT012
        patch.setattr(sys, "argv", ["histostream", *map(str, words)])
        main()
    return stop.value.code or 0


@pytest.fixture
def analyze(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words):
        assert command("analyze", "cars", *words, "--out", "out", "--overwrite") == 0
        return json.loads((tmp_path / "out/summary.json").read_text())

    return run


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    manifest = write_cohort(folder, Imaging(), pixels=128)
    assert (
        command("train", "cars", manifest, "--out", folder / "model", "--simulated", "--cache", folder) == 0
    )
    return load_model(folder / "model")


def test_the_corrected_spectrum_is_the_specimens_whatever_the_drift():
    """Both powers and the PMT's voltage wander by 20 % from frame to frame."""
    biopsy, shifts = Biopsy(lobule_um=30), range(2700, 3201, 25)
    drifting = scan(biopsy, shifts, drift=0.2)
    axis_um = (np.arange(SIDE) + 0.5) * PIXEL_UM
    emitted = [
        biopsy.emission(axis_um, axis_um, shift) for shift in drifting.tiles[0].read().wavenumbers[:-2]
    ]
    truth = [*(each.cars.mean() for each in emitted), emitted[0].shg.mean(), emitted[0].tpf.mean()]
    np.testing.assert_allclose(mean_of(summarise(drifting)), truth, rtol=0.02)


def test_the_order_of_the_frames_changes_nothing():
    sample, order = scan(Biopsy(), drift=0.1), [4, 2, 0, 3, 1]
    stored = sample.tiles[0].read()
    shuffled = changed(
        sample,
        0,
        values=stored.values[order],
        wavenumbers=stored.wavenumbers[order],
        channels=tuple(stored.channels[at] for at in order),
        conditions=[stored.conditions[at] for at in order],
    )
    np.testing.assert_allclose(mean_of(summarise(shuffled)), mean_of(summarise(sample)), rtol=1e-5)


@pytest.mark.parametrize("kept", [[0], [3], [0, 4], [3, 4], [0, 1, 2]])
def test_any_channel_may_be_missing(kept):
    sample = scan(Biopsy(lobule_um=30))
    stored = sample.tiles[0].read()
    names = tuple(stored.channels[at] for at in kept)
    few = changed(
        sample,
        0,
        values=stored.values[kept],
        wavenumbers=stored.wavenumbers[kept],
        channels=names,
        conditions=(),
    )
    findings = summarise(few)
    assert findings.verdict.code == "unclassified"
    assert [len(patch.values) for patch in findings.images[0].patches()] == [len(kept)]


def test_a_tile_without_a_power_reading_is_left_out():
    sample = scan(Biopsy(), grid=(1, 2))
    conditions = [{**each} for each in sample.tiles[1].read().conditions]
    conditions[1]["pump_w"] = 0.0
    findings = summarise(changed(sample, 1, conditions=conditions))
    assert findings.table["x_um"].max() < SIDE * PIXEL_UM
    assert any("1 of 2 tiles have a frame without" in notice for notice in findings.notices)


def test_a_tile_at_other_wavenumbers_is_refused():
    sample = scan(Biopsy(), [2850], grid=(1, 3))
    with pytest.raises(InputError, match="share no wavenumber"):
        summarise(changed(sample, 1, wavenumbers=np.array([2930, np.nan, np.nan])))


@pytest.mark.parametrize("stored", ["volts", "counts", "zeros"])
def test_an_empty_field_has_no_signal(stored, model):
    noise = np.random.default_rng(0).normal(size=(2, len(model.axis.wavenumbers) + 2, SIDE, SIDE))
    values = {"volts": noise[0] + 1j * noise[1], "counts": (200 + 9 * noise[0]).astype(np.uint16)}
    sample = changed(scan(Biopsy(), model.axis.wavenumbers), 0, values=values.get(stored, 0 * noise[0]))
    if stored != "volts":
        sample = changed(sample, 0, conditions=())
    assert summarise(sample).verdict.code == summarise(sample, model).verdict.code == "no_signal"


def test_too_few_tiles_get_no_flat_field_and_a_notice():
    findings = summarise(scan(Biopsy(), grid=(1, 2), corner=0.5))
    assert set(findings.metrics["flat_field"].values()) == {"none"}
    assert any("too few tiles" in notice for notice in findings.notices)


def test_a_stage_that_runs_the_other_way_is_reported_and_can_be_set():
    sample = scan(Biopsy(lobule_um=30), grid=(3, 2))
    flipped = replace(sample, tiles=[replace(t, origin=(t.origin[0], -t.origin[1])) for t in sample.tiles])
    assert "mirror_y = true" in summarise(flipped).notices[0]
    np.testing.assert_allclose(
        summarise(flipped, mirror_y=True).table["shg"], summarise(sample).table["shg"], atol=1e-3
    )


def test_each_machine_has_the_channel_of_the_papers_table(model):
    names = ["cancer cells", "cancer connective tissue", "fat", "healthy cells", "healthy connective tissue"]
    table = ["SHG", "TPF", "TPF", "SHG", "SHG", "SHG", "SHG", "TPF", "SHG", "SHG"]
    assert [channels_for(names[a], names[b]) for a, b in class_pairs(5)] == [{each} for each in table]
    used = [np.array(["SHG", "TPF"])[each != 0].tolist() for each in model.fitted.model["svm_weights"][-2:].T]
    classes = model.header.classes
    assert used == [list(channels_for(classes[a], classes[b])) for a, b in class_pairs(5)]


def test_class_names_tell_the_side():
    names = [
        "Tumor stroma",
        "non-tumour cells",
        "normal_cells",
        "abnormal cells",
        "tumour fat",
        "cancer-free",
    ]
    assert list(map(side_of, names)) == ["cancer", "healthy", "healthy", None, None, "healthy"]


def test_a_class_of_no_known_side_is_not_left_out_of_the_verdict():
    assert has_sides(["cancer cells", "healthy cells", "stroma", "fat"])
    assert not has_sides(["cancer stroma", "healthy cells", "melanoma"])
    assert not has_sides(["cancer", "unhealthy", "fat"])


def test_a_saturated_tumour_does_not_leave_a_healthy_verdict(model):
    biopsy = Biopsy(seed=5, size_um=(150, 150), tumour_share=0.7, lobule_um=50)
    imaging = Imaging(model.axis.wavenumbers)
    planes, label = imaging.field(biopsy, (75, 75), 150, np.random.default_rng(0))
    planes[-1, np.char.startswith(CLASSES, "cancer")[label]] = 1000
    tile = Tile("tile", "", (0, 0), (150, 150), PIXEL_UM, lambda: Pixels(planes, tuple(imaging.labels)))
    verdict = summarise(Sample("s", [tile]), model, saturation=1000).verdict
    assert verdict.code == "unknown"
    assert "saturated" in verdict.text


@pytest.mark.parametrize(("top", "saturated"), [(4095, 1), (4095 << 4, 1), (65535, 1), (4080, 0), (65000, 0)])
def test_counts_saturate_at_the_top_of_an_adc(top, saturated):
    counts = np.random.default_rng(0).integers(100, 200, (2, 16, 16), np.uint16)
    counts[1, 5, 5] = top
    tile = Tile("tile", "", (0, 0), (16, 16), None, lambda: Pixels(counts))
    assert summarise(Sample("s", [tile])).metrics["bins"]["saturated"] == saturated


@pytest.mark.parametrize("axes", ["CYX", "ZCYX"])
def test_the_channels_of_an_ome_tiff_are_known_by_name(analyze, axes):
    planes = np.ones((3, 1, 16, 16), np.float32) * np.reshape([3, 5, 9], (3, 1, 1, 1))
    planes = np.hstack([planes * 0 + 20, planes, planes * 0 + 40]).astype(np.float32)
    names = {"axes": axes, "Channel": {"Name": ["TPF", "CARS", "SHG"]}}
    tifffile.imwrite("a.ome.tif", planes if "Z" in axes else planes[0], photometric=1, metadata=names)
    summary = analyze("a.ome.tif", "--dark", 0, "--wavenumbers", "2800-3000" if "Z" in axes else 2800)
    whole = summary["spectra"]["sample"]["all"]
    assert (whole["shg"]["mean"], whole["tpf"]["mean"]) == (40, 20)
    assert whole["spectrum"] == [3, 5, 9][: 3 if "Z" in axes else 1]


def test_a_range_does_not_spread_over_the_detectors_of_a_hyperstack(tmp_path):
    tifffile.imwrite(path := tmp_path / "two.tif", np.ones((5, 2, 16, 16), np.float32), imagej=True)
    assert "two axes" in refusal("analyze", "cars", path, "--wavenumbers", "2800-3000", "--out", tmp_path)


def test_a_list_may_calibrate_named_planes_but_not_shuffle_them():
    pixels = Pixels(np.ones((3, 16, 16), np.float32), ("s_2800", "s_2900", "s_3000"))
    sample = Sample("s", [Tile("tile", "", (0, 0), (16, 16), None, lambda: pixels)])
    assert summarise(sample, wavenumbers="2805-3005").metrics["wavenumbers"] == [2805, 2905, 3005]
    with pytest.raises(InputError, match="in another order"):
        summarise(sample, wavenumbers="3000:2800:100")


def test_the_model_beats_brightness_on_patients_left_out(model):
    validation = model.header.card.validation
    assert validation["examples"]["mcc"] > max(0.8, validation["baseline"]["examples"]["mcc"] + 0.2)
    assert np.diff(np.sort(model.fitted.model["ranked_wavenumbers"])).min() >= 40


@pytest.mark.parametrize(("share", "verdict"), [(0.8, "cancer"), (0.35, "mixed"), (0, "healthy")])
def test_a_new_patient_is_mapped_from_the_models_few_wavenumbers(model, share, verdict):
    biopsy = Biopsy(seed=7, size_um=(310, 310), tumour_share=share, lobule_um=70)
    findings = summarise(scan(biopsy, model.axis.wavenumbers, (4, 4), drift=0.2, corner=0.5), model)
    axis_um, table = np.arange(0, 330, 0.5), findings.table
    truth = biopsy.classes(axis_um, axis_um)[(2 * table["y_um"]).astype(int), (2 * table["x_um"]).astype(int)]
    assert findings.verdict.code == verdict
    assert np.mean(np.array(CLASSES)[truth] == table["class"]) > 0.8
    if share:
        ratios = {name: each["water_fat"] for name, each in findings.metrics["spectra"]["class"].items()}
        assert ratios["fat"] < ratios["cancer cells"] < ratios["healthy cells"]


@pytest.mark.parametrize("gains", [(0.01, 0.01, 0.01), (30, 30, 30), (1, 20, 20)])
def test_data_in_other_units_is_unknown(model, gains):
    sample = scan(Biopsy(lobule_um=30), model.axis.wavenumbers)
    values = sample.tiles[0].read().values.copy()
    values[-2:] -= 5
    values *= np.repeat(gains, [len(values) - 2, 1, 1])[:, None, None]
    values[-2:] += 5
    assert summarise(changed(sample, 0, values=values), model).verdict.code == "unknown"


def test_bare_medium_is_not_taken_for_healthy_tissue(model, analyze):
    imaging = Imaging(model.axis.wavenumbers)
    water = [60 * abs(0.3 + 0.9 * raman.susceptibility(raman.WATER, at)) ** 2 for at in imaging.shifts_per_cm]
    planes = np.random.default_rng(0).normal([*water, 0, 0], 2, (64, 64, len(imaging.labels))).T
    imaging.save("medium.tif", planes.astype(np.float32))
    counts = analyze("medium.tif", "--model", model.path)["classification"]["counts"]
    assert counts["unknown"] == 256


@pytest.mark.parametrize("ranking", ["rfe", "forest"])
@pytest.mark.parametrize("markers", [(2760, 3080), (3020,)])
def test_planted_bands_are_found_and_hold_for_patients_left_out(ranking, markers):
    """Patients differ so much that little but the markers tells their tumours."""
    imaging, parts = Imaging(range(2700, 3201, 10)), []
    for seed in range(12):
        biopsy = Biopsy(
            seed=seed, size_um=(88, 88), tumour_share=0.5, lobule_um=25, variation=0.2, markers_per_cm=markers
        )
        planes, label = imaging.field(biopsy, (44, 44), 96, np.random.default_rng(seed))
        bins = planes.reshape(-1, 24, 4, 24, 4).mean(axis=(2, 4)).reshape(len(planes), -1).T
        parts.append((bins, label[2::4, 2::4].ravel(), np.full(len(bins), seed)))
    features, label, group = map(np.concatenate, zip(*parts, strict=True))
    data = Labelled(features, label, group, group, CLASSES, np.array(imaging.shifts_per_cm, float))
    arrays = METHOD.learner.fit(data[group < 8], CarsSettings(ranking=ranking))
    # Against the non-resonant background a band shows most on its flanks. A forest puts fat's band first.
    best = arrays["ranked_wavenumbers"][: len(markers) * (1 if ranking == "rfe" else 2)]
    assert all(np.abs(best - marker).min() <= 20 for marker in markers)
    test = data[group >= 8]
    used = [*data.wavenumbers.searchsorted(arrays["wavenumbers"]), -2, -1]
    assert np.mean(METHOD.learner.predict(arrays, test.features[:, used]).label == test.label) > 0.75


def test_a_stack_a_series_and_a_table_give_the_same(analyze, tmp_path):
    planes = Imaging(SHIFTS).field(Biopsy(lobule_um=30), (50, 50), 64, np.random.default_rng(0))[0][:, :48]
    counts = (20 * planes + 400).astype(np.uint16)
    tifffile.imwrite("stack.tif", counts, photometric="minisblack")
    (tmp_path / "series").mkdir()
    for name, plane in zip([*SHIFTS, "shg", "tpf"], counts, strict=True):
        tifffile.imwrite(f"series/s1_{name}.tif", plane)
    (tmp_path / "list.csv").write_text(
        "wavenumber,offset_v\n" + "".join(f"{w},400\n" for w in [*SHIFTS, "SHG", "TPF"])
    )
    typed = analyze("stack.tif", "--wavenumbers", "2845,2930,3150,SHG,TPF", "--dark", 400)["spectra"]
    assert analyze("series", "--dark", 400)["spectra"] == typed
    assert analyze("stack.tif", "--wavenumbers", "list.csv")["spectra"] == typed
    assert typed["sample"]["all"]["water_fat"] == pytest.approx(planes[2].mean() / planes[0].mean(), rel=0.01)
    np.testing.assert_allclose(zarr.open("out/maps.ome.zarr")["0"][0], counts[0] - 400.0)
    assert command("analyze", "cars", "stack.tif", "--wavenumbers", "2845,2930", "--out", "other") == 2


def test_drawn_regions_get_their_own_spectra_and_saturated_bins_none(analyze, tmp_path):
    counts = np.full((2, 32, 64), 100, np.uint16)
    counts[0, :, :32], counts[1, 0, 0] = 400, 4095
    tifffile.imwrite("stack.tif", counts, photometric="minisblack")
    tifffile.imwrite("mask.tif", (counts[0] > 100).astype(np.uint8))
    found = analyze("stack.tif", "--wavenumbers", "2845 3150", "--outline", "mask.tif")
    assert [each["water_fat"] for each in found["spectra"]["region"].values()] == [0.25, 1]
    assert found["bins"]["saturated"] == 1


def placed(found):
    return (
        pd.DataFrame(found["stitching"]["tiles"])
        .assign(file=lambda t: t["name"].str.extract(r"([^/\\]+)$"))
        .set_index("file")
    )


def test_real_brain_tiles_are_placed_within_a_pixel_and_lose_their_seams(analyze, data):
    folder = data / "nonlinear/tiles_brain"
    tiles = placed(
        analyze(folder, "--grid", "7x5", "--overlap", 0.1, "--snake", "--set", "mirror_x=true", "--block", 16)
    )
    offsets = pd.read_csv(folder / "measured_offsets.csv")
    found = (
        tiles.loc[offsets.file_b, ["top", "left"]].values - tiles.loc[offsets.file_a, ["top", "left"]].values
    )
    assert np.abs(found - offsets[["dy_px", "dx_px"]].values).max() <= 1

    # Seams are what repeats from tile to tile, in the tissue and on the glass.
    mosaic = zarr.open("out/maps.ome.zarr")["0"][0]
    raw = np.array([tifffile.imread(folder / name) for name in tiles.index])
    stitched = np.array([mosaic[y : y + 512, x : x + 512] for y, x in tiles[["top", "left"]].values])
    for chosen in (np.quantile(raw, 0.1, axis=(1, 2)) > 3000, np.quantile(raw, 0.95, axis=(1, 2)) < 2000):
        cells = np.array([raw[chosen], stitched[chosen]]).reshape(2, -1, 16, 32, 16, 32).mean(axis=(3, 5))
        before, after = np.median(cells / cells.mean(axis=(2, 3), keepdims=True), axis=1).std(axis=(1, 2))
        assert after < before / 4


def test_real_mist_tiles_are_placed_as_published(analyze, data):
    folder = data / "nonlinear/tiles_mist"
    tiles = placed(analyze(folder, "--grid", "5x5", "--overlap", 0.06, "--by-column"))
    published = pd.read_csv(folder / "positions.csv", index_col="file")
    misses = tiles[["top", "left"]] - published[["y_px", "x_px"]].rename(
        columns={"y_px": "top", "x_px": "left"}
    )
    apart = misses.index[(misses - misses.median()).abs().max(axis=1) > 0].tolist()
    assert apart == ["ImageName_t01_p05.tif", "ImageName_t01_p10.tif"]
    # Those two are nearly empty. All were cut from one image, so a true overlap is equal in every pixel.
    upper, lower = (tifffile.imread(folder / f"ImageName_t01_p0{number}.tif") for number in (4, 5))
    down, along = tiles.iloc[4][["top", "left"]] - tiles.iloc[3][["top", "left"]]
    np.testing.assert_array_equal(upper[down:, :along], lower[: 183 - down, -along:])


def test_the_real_hyperspectral_stack_is_analysed_without_wavenumbers(analyze, data):
    folder = data / "nonlinear/srs_celegans"
    found = analyze(folder)
    groups, published = found["spectra"]["group"], pd.read_csv(folder / "reference_spectra.csv")
    assert found["wavenumbers"] is None
    assert np.corrcoef(groups["group 1"]["spectrum"], published["fat_droplets"])[0, 1] > 0.9
