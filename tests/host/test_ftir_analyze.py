"""Both infrared methods without a model: real tissue, and files as they really come."""

import json
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import zarr
from commands import run
from infrared import AXIS, SPOTLIGHT, absorbance, analyze, refused, save
from PIL import Image
from sklearn.metrics import adjusted_rand_score, homogeneity_score

import histostream
from histostream.ftir.absorbance import read_absorbance
from histostream.ftir.subtype.settings import SubtypeSettings
from histostream.readers.files import Layout, file_samples
from histostream_sim.infrared import Core, Spotlight

CLUSTERS = {"ftir-score": "sub_cluster", "ftir-subtype": "clusters_8"}
CORE = Core(kind="bronchus", shape=(30, 36))

both = pytest.mark.parametrize("method", CLUSTERS)


@pytest.fixture(scope="module")
def cube():
    return SPOTLIGHT.cube(CORE)


@pytest.fixture(scope="module")
def plain(cube, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    return {method: analyze(method, save(folder / "core.mat", cube), folder)[1] for method in CLUSTERS}


@pytest.fixture(scope="module")
def real(data):
    return data / "ftir/perkinelmer/paraffin_tissue_a.fsm"


@both
def test_real_tissue_is_clustered_by_its_bands(method, real, tmp_path):
    summary, table, out = analyze(method, real, tmp_path, "--set", "cube=true")
    tissue = (table.quality == "tissue").to_numpy().reshape(86, 62)
    assert not tissue[79:].any()
    assert tissue[:62].mean() > 0.98
    assert 850 <= summary["range_cm"][0] <= 900

    labels = table["cluster" if method == "ftir-score" else "clusters_2"].to_numpy().reshape(86, 62)
    assert np.mean((labels[:, 1:] == labels[:, :-1])[tissue[:, 1:]]) > 0.75
    # Collagen's band at 1338 cm⁻¹, straight from the file, differs between the clusters.
    image = absorbance(histostream.read(real))
    at = lambda wavenumber: image.sel(wavenumber=wavenumber).to_numpy()[tissue]  # noqa: E731
    collagen = (2 * at(1338) - at(1326) - at(1350)) / (at(1654) - at(1800))
    means = {each: collagen[labels[tissue] == each].mean() for each in set(labels[tissue])}
    assert np.var([means[each] for each in labels[tissue]]) > 0.4 * collagen.var()

    spectra = zarr.open_array(out / "maps.ome.zarr/spectra/0")
    assert spectra.shape[0] > 380
    np.testing.assert_array_equal(np.isfinite(spectra[100]), tissue)


@both
def test_real_paraffin_alone_is_no_tissue(method, real, tmp_path):
    image = histostream.read(real)
    _, out, _ = run(
        "analyze",
        method,
        save(tmp_path / "wax.mat", image[79:].values, image.wavenumber.values),
        "--out",
        tmp_path,
    )
    assert "No tissue" in out
    assert json.loads((tmp_path / "summary.json").read_text())["pixels"]["tissue"] == 0


@both
def test_clusters_follow_simulated_tissue_in_its_place(method, plain):
    table, truth = plain[method], CORE.section
    inner = (table.quality == "tissue") & (truth.cover.ravel() > 0.95)
    assert inner.sum() > 0.95 * (truth.cover > 0.95).sum()
    assert (table.quality[truth.cover.ravel() < 0.02] == "no tissue").all()
    assert homogeneity_score(truth.tissue.ravel()[inner], table[CLUSTERS[method]][inner]) > 0.55
    assert table.iloc[-1][["row", "column", "x", "y"]].tolist() == [29, 35, 35.5 * 6.25, 29.5 * 6.25]


@both
def test_the_order_of_the_wavenumbers_changes_nothing(method, cube, plain, tmp_path):
    order = np.random.default_rng(0).permutation(len(AXIS))
    assert analyze(method, save(tmp_path / "a.mat", cube[..., order], AXIS[order]), tmp_path)[1].equals(
        plain[method]
    )


@pytest.mark.parametrize(
    ("units", "convert"), [("absorbance", absorbance), ("transmittance", lambda t: t / 100)]
)
def test_units_are_converted_once(units, convert, cube, plain, tmp_path):
    table = analyze("ftir-subtype", save(tmp_path / "a.mat", convert(cube), units=units), tmp_path)[1]
    np.testing.assert_allclose(table.amide_i, plain["ftir-subtype"].amide_i, atol=1e-5)
    assert adjusted_rand_score(table.clusters_4, plain["ftir-subtype"].clusters_4) > 0.95


def test_ten_percent_is_an_absorbance_of_one(tmp_path):
    (sample,) = file_samples([save(tmp_path / "a.mat", np.full((2, 3, len(AXIS)), 10.0))], Layout())
    np.testing.assert_allclose(read_absorbance(sample.tiles[0], SubtypeSettings()).spectra, 1, atol=1e-5)


@pytest.mark.parametrize(
    ("convert", "units", "words"),
    [
        (absorbance, None, "states no units"),
        (absorbance, "single beam", "is no absorbance"),
        (absorbance, "%T", "which no section has"),
        (np.asarray, "absorbance", "which no section has"),
        (np.asarray, "transmittance", "which no section has"),
    ],
)
def test_unknown_or_impossible_units_are_asked_for(convert, units, words, cube, tmp_path):
    path = save(tmp_path / "a.mat", convert(cube[10:18, 10:18]), units=units)
    assert words in (message := refused("ftir-score", path, tmp_path))
    assert "--set units=" in message
    told = "units=Absorbance" if convert is absorbance else "units=%T"
    assert analyze("ftir-score", path, tmp_path, "--set", told)[0]["pixels"]["tissue"] > 50


def test_inverted_bands_are_refused(cube, tmp_path):
    spectra = absorbance(cube)
    on_tissue = spectra - 0.4 * spectra[CORE.section.cover > 0.5].mean(axis=0)
    for values, units in (
        (cube / 100, "absorbance"),
        (spectra + 0.05, "transmittance"),
        (on_tissue, "absorbance"),
    ):
        assert "points downward" in refused(
            "ftir-score", save(tmp_path / "a.mat", values, units=units), tmp_path
        )


@pytest.mark.parametrize("filling", [0, np.nan, -9999])
def test_the_noisy_end_is_found_in_an_image_that_is_mostly_masked(filling, cube, tmp_path):
    masked = np.full((100, 100, len(AXIS)), filling, np.float32)
    masked[:4, :4] = absorbance(cube[14:18, 14:18])
    (sample,) = file_samples([save(tmp_path / "a.mat", masked, units="absorbance")], Layout())
    read = read_absorbance(sample.tiles[0], SubtypeSettings())
    assert 850 < read.wavenumbers[0] < 900
    assert read.valid.sum() == (16 if filling else 10_000)


def test_a_speck_is_no_tissue(cube, tmp_path):
    blank = SPOTLIGHT.cube(Core(kind="paraffin", shape=(12, 12)))
    blank[3:5, 3:6] = cube[15:17, 15:18]
    assert (
        "No tissue" in run("analyze", "ftir-subtype", save(tmp_path / "a.mat", blank), "--out", tmp_path)[1]
    )


@both
def test_bad_pixels_are_masked_and_counted(method, cube, plain, tmp_path):
    damaged = cube.copy()
    damaged[15, 15], damaged[15, 16, 200], damaged[15, 17, 100], damaged[15, 18, 300] = np.nan, 0, -1, np.inf
    damaged[15, 19, -1] = 0  # in the noise that is cut off
    summary, table, _ = analyze(method, save(tmp_path / "a.mat", damaged), tmp_path)
    assert table.quality[15 * 36 + 15 :][:5].tolist() == [*["invalid"] * 4, "tissue"]
    assert "4 of 1,080 pixels were left out" in summary["notices"][0]
    assert np.mean(table.quality == plain[method].quality) > 0.99


SHAPES = {
    "one spectrum": lambda cube: (cube[15:16, 15:16], AXIS),
    "tiny": lambda cube: (cube[15:17, 15:17], AXIS),
    "one line": lambda cube: (cube[15:16], AXIS),
    "uniform": lambda cube: (np.tile(cube[15, 15], (30, 36, 1)), AXIS),
    "coarse": lambda cube: (cube[..., ::4], AXIS[::4]),
    "fine": lambda cube: (cube[10:20, 10:20].repeat(4, axis=2), np.linspace(1900.75, 799.25, 4 * len(AXIS))),
    "amide alone": lambda cube: (cube[..., 80:200], AXIS[80:200]),
    "a blanked range": lambda cube: (np.where((AXIS > 1350) & (AXIS < 1500), np.nan, cube), AXIS),
}


@both
@pytest.mark.parametrize("case", SHAPES)
def test_odd_images_are_analysed(method, case, cube, tmp_path):
    summary = analyze(method, save(tmp_path / "a.mat", *SHAPES[case](cube)), tmp_path)[0]
    assert summary["verdict"]["code"] == "clustered"
    assert summary["pixels"]["tissue"] > 0.5 * sum(summary["pixels"].values())


@both
@pytest.mark.parametrize("value", [0.0, 100.0, np.nan])
def test_blank_images_are_no_tissue(method, value, tmp_path):
    path = save(tmp_path / "a.mat", np.full((6, 7, len(AXIS)), value))
    assert "No tissue" in run("analyze", method, path, "--out", tmp_path)[1]


def test_other_data_is_refused(cube, tmp_path):
    assert "amide I" in refused(
        "ftir-subtype", save(tmp_path / "a.mat", cube[..., 300:], AXIS[300:]), tmp_path
    )
    Image.new("L", (8, 8)).save(tmp_path / "a.png")
    assert "no wavenumbers" in refused("ftir-score", tmp_path / "a.png", tmp_path)
    assert "range_cm" in refused("ftir-score", tmp_path / "a.mat", tmp_path, "--set", "range_cm=[900, 1400]")


@both
def test_a_grid_is_one_sample(method, cube, plain, tmp_path):
    left, right = (save(tmp_path / f"t{at}.mat", cube[:, at : at + 18]) for at in (0, 18))
    table = analyze(method, left, tmp_path, right, "--grid", "1x2")[1].sort_values(["row", "column"])
    assert np.mean(table.quality.to_numpy() == plain[method].quality) > 0.97


def test_a_region_limits_the_analysis(cube, tmp_path):
    Image.fromarray(np.uint8(255) * (np.indices(CORE.shape)[1] < 12)).save(tmp_path / "left.png")
    table = analyze(
        "ftir-subtype", save(tmp_path / "a.mat", cube), tmp_path, "--set", f"region={tmp_path}/left.png"
    )[1]
    assert ((table.clusters_3 == "excluded") == (table.column >= 12)).all()


def test_paraffin_is_neutralised_wherever_it_comes_from(cube, tmp_path):
    path, blank = save(tmp_path / "a.mat", cube), tmp_path / "blank.fsm"
    Spotlight(first=2000, step=1.93).save(Core(kind="paraffin", shape=(10, 10)), blank)
    Image.fromarray(np.uint8(255) * (CORE.section.cover < 1e-3)).save(tmp_path / "wax.png")
    for origin, sample, options in (
        ("image", path, []),
        ("file", path, ["--set", f"paraffin={blank}"]),
        ("region", path, ["--set", f"paraffin_region={tmp_path}/wax.png"]),
        ("bands", save(tmp_path / "b.mat", cube[9:21, 10:26]), []),
    ):
        summary, _, out = analyze("ftir-score", sample, tmp_path, "--set", "cube=true", *options)
        assert summary["paraffin"] == origin
        wax = zarr.open_array(out / "maps.ome.zarr/spectra/0")[round((1466 - summary["range_cm"][0]) / 2)]
        assert np.nanstd(wax) < 0.1 * absorbance(cube[..., AXIS == 1466]).std()
    assert "without protein" in refused("ftir-score", path, tmp_path, "--set", f"paraffin={tmp_path}/b.mat")


def test_necrosis_is_flagged(tmp_path):
    core = Core(kind="SqCC", necrosis=0.3, shape=(32, 32), dewaxed=True)
    summary, table, _ = analyze("ftir-subtype", save(tmp_path / "a.mat", SPOTLIGHT.cube(core)), tmp_path)
    flagged = table.necrosis_ratio.to_numpy() > summary["settings"]["necrosis_ratio"]
    assert flagged[core.section.has("necrosis").ravel()].mean() > 0.85
    assert flagged[core.section.has("stroma").ravel()].mean() < 0.02
    assert not summary["waxed"]


def test_reading_takes_little_more_than_the_range_that_is_used(real):
    (sample,) = file_samples([real], Layout())
    tracemalloc.start()
    read = read_absorbance(sample.tiles[0], SubtypeSettings())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert read.spectra.nbytes < peak < 0.6 * real.stat().st_size


def test_analysis_does_not_load_scikit_learn():
    code = (
        "import sys, histostream.ftir.score.method, histostream.ftir.subtype.method\n"
        "assert 'numba' not in sys.modules\n"
        "import histostream.ftir.score.summarise, histostream.ftir.subtype.summarise\n"
        "assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
