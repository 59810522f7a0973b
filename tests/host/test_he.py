"""Stained sections through the commands: pictures as people have them, slides, mosaics and models."""

import json
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely
import tifffile
from commands import as_json, printed, refusal, run
from PIL import Image
from scipy import ndimage

import histostream
from histostream.core.tile import Instrument, Pixels, Sample, Tile
from histostream.he.colour import eight_bits
from histostream.readers import slides, tiff
from histostream.readers.files import Layout, file_samples
from histostream.workflows.analysis import prepare
from histostream_protocol.errors import InputError
from histostream_protocol.plan import Analyse
from histostream_sim.stained import CLASSES, Stained, write_cohort

SECTION = Stained(seed=7, size_um=(1800, 1260))


def photograph(section, side=224, pixel_size_um=0.8, corner_um=(500, 500)):
    height, width = np.broadcast_to(side, 2)
    x_um, y_um = (
        corner_um[0] + np.arange(width) * pixel_size_um,
        corner_um[1] + np.arange(height) * pixel_size_um,
    )
    return (225 * section.transmission(x_um, y_um)).astype(np.uint8, order="C")


FIELDS = {kind: photograph(Stained(seed=9, only=kind)) for kind in CLASSES[1:]}
GLASS = np.full((224, 224, 3), 225, np.uint8)


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("cohort"), pixel_size_um=0.8, patients=4)


@pytest.fixture(scope="module")
def model(cohort):
    path = cohort.with_name("sim.model")
    printed("train", "he", cohort, "--out", path, "--simulated", "--unvalidated", "--cache", cohort.parent)
    return path


@pytest.fixture(scope="module")
def unsized_model(cohort):
    for file in cohort.parent.glob("*.tif"):
        Image.fromarray(tifffile.imread(file)).save(file.with_suffix(".bmp"))
    (pictures := cohort.with_name("pictures.csv")).write_text(cohort.read_text().replace(".tif", ".bmp"))
    path, options = (
        cohort.with_name("unsized.model"),
        ("--simulated", "--unvalidated", "--cache", cohort.parent),
    )
    printed("train", "he", pictures, "--out", path, "--set", "unscaled_block=224", *options)
    return path


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HISTOSTREAM_CACHE", str(tmp_path / "cache"))


def results(folder):
    with open(f"{folder}/summary.json") as file:  # noqa: PTH123
        return json.load(file), pd.read_csv(f"{folder}/features.csv")


def findings(model, *tiles, **settings):
    analysis = prepare(Analyse(method="he", model=model and str(model), **settings), model.parent)
    measured = [analysis.method.measure(tile, analysis.settings) for tile in tiles]
    return analysis.method.summarise(
        Sample("s", tiles), measured, analysis.settings, analysis.model.classifier
    )


def tile(rgb, pixel_size_um=0.8, origin=(0, 0)):
    return Tile("t", "", origin, rgb.shape[:2], pixel_size_um, lambda: Pixels(np.moveaxis(rgb, -1, 0)))


def test_a_folder_is_a_batch_and_every_way_to_store_a_picture_gives_one_result(
    model, unsized_model, tmp_path
):
    (folder := tmp_path / "in").mkdir()
    rgb = FIELDS["adc"]
    Image.fromarray(rgb).save(folder / "plain.png")
    Image.fromarray(rgb).convert("RGBA").save(folder / "opaque.png")
    tifffile.imwrite(folder / "deep.tif", rgb * np.uint16(257), byteorder=">")
    tifffile.imwrite(folder / "twelve.tif", np.rint(rgb * (4095 / 255)).astype(np.uint16))
    planar = np.moveaxis(rgb / np.float32(255), -1, 0)
    tifffile.imwrite(folder / "floats.tif", planar, photometric="rgb", planarconfig="separate")
    Image.fromarray(GLASS).save(folder / "deep.jpg")  # a preview
    Image.fromarray(GLASS).save(folder / "blank.jpg")
    Image.fromarray(rgb).convert("L").save(folder / "grey.png")

    assert "give --pixel-size-um" in refusal("analyze", "he", folder, "--model", model, "--out", "out")
    status, out, err = run("analyze", "he", folder, "--model", unsized_model, "--out", "out")
    assert status == 2
    assert "grey.png: is a grey picture" in err
    assert "1 of 7 samples" in err
    assert "blank: SIMULATED. Empty field: there is no tissue to class. Blocks: 1 glass" in out
    summary, table = results("out/plain")
    assert summary["verdict"]["code"] == "adc"
    assert "no pixel size" in summary["notices"][0]
    for name in ("opaque", "deep", "twelve", "floats"):
        pd.testing.assert_frame_equal(results(f"out/{name}")[1].iloc[:, 1:], table.iloc[:, 1:])


@pytest.mark.parametrize("settings", [{}, {"recipe": "paper", "normalise": True, "block": 224}])
def test_what_cannot_be_classed_is_set_aside_by_name(settings, tmp_path):
    rng, radius = np.random.default_rng(0), np.linspace(-1, 1, 224) ** 2
    tinted = GLASS * [1, 0.88, 0.6] * (1 - 0.2 * (radius + radius[:, None]))[..., None]
    blocks = [
        ("glass", tinted + rng.normal(0, 4, GLASS.shape)),
        ("glass", FIELDS["adc"]),
        ("out of focus", ndimage.gaussian_filter(FIELDS["adc"], (4, 4, 0))),
        ("dark", rng.integers(0, 9, GLASS.shape)),
        ("colourless", FIELDS["scc"][..., [1, 1, 1]]),
        ("tissue", FIELDS["normal"]),
    ]
    rgba = np.hstack([np.dstack([rgb.clip(0, 255), np.full((224, 224), 255)]) for _, rgb in blocks])
    rgba[:, 224:448, 3] = 0
    table = {"working_pixel_um": 0.8, "block_overlap": 0, **settings}
    analysis = prepare(Analyse(method="he", **table), tmp_path)
    found = analysis.summarise(Sample("s", [tile(rgba.astype(np.uint8))]), tmp_path).findings
    assert found.table["class"].tolist() == [name for name, _ in blocks]
    assert found.verdict.code == "no_model"
    assert "Set aside as out of focus: 1 of 6 blocks." in found.notices


def test_scale_comes_from_the_pixel_size_or_else_from_the_field(model):
    section = Stained(seed=9, only="scc")
    fine = photograph(section, 768, 0.8 * 224 / 768)
    for each in (tile(fine, None), tile(fine, 0.2333), tile(photograph(section, 360, 0.5), 0.5)):
        assert findings(model, each).table["class"].tolist() == ["scc"]
    assert findings(model, tile(FIELDS["scc"][:180, :200])).table["class"].tolist() == ["scc"]
    assert findings(model, tile(fine, 0.8)).verdict.code == "unknown"
    with pytest.raises(InputError, match="too few for texture"):
        findings(model, tile(fine[:100], 0.2333))
    with pytest.raises(InputError, match="too coarse"):
        prepare(Analyse(method="he"), model).check_source(pixel_size_um=2, exposure_s=1, simulated=True)


def test_a_model_keeps_the_scale_at_which_it_took_pictures_without_a_pixel_size(unsized_model):
    wide = tile(photograph(Stained(seed=9, only="scc"), 600), None)
    assert findings(unsized_model, wide).metrics["block_pixels"] == pytest.approx(224)


@pytest.mark.parametrize("name", ["CMYK", "YCbCr", "LAB", "padded", "thumbnail", "named", "keyed"])
def test_other_ways_to_store_colours_give_the_picture(name):
    rgb, path = FIELDS["adc"].copy(), "picture.tif"
    if name == "padded":
        tifffile.imwrite(path, np.dstack([rgb, 0 * rgb[..., 0]]), extrasamples=["unspecified"])
    elif name == "thumbnail":
        tifffile.imwrite(path, rgb, metadata=None)
        tifffile.imwrite(path, rgb[::7, ::9], metadata=None, subfiletype=1, append=True)
    elif name == "named":
        names = {"axes": "CYX", "Channel": {"Name": ["Blue", "Green", "Red"]}}
        tifffile.imwrite(path, np.moveaxis(rgb, -1, 0)[::-1], ome=True, photometric=1, metadata=names)
    elif name == "keyed":
        rgb[:50] = 0
        Image.fromarray(rgb).save(path := "picture.png", transparency=(0, 0, 0))
        rgb[:50] = 255
    else:
        Image.fromarray(rgb).convert(name).save(path, compression="tiff_lzw")
    (sample,) = file_samples([Path(path)], Layout())
    assert np.abs(eight_bits(sample.tiles[0].read(), None, name) - rgb.astype(int)).mean() < 2


def test_a_vignetted_raster_with_overlaps_is_mapped(model):
    radius, tiles = np.linspace(-1, 1, 400) ** 2, []
    for row, column in np.ndindex(4, 6):
        origin = column * 296.0, row * 296.0
        counts = (
            photograph(SECTION, 400, corner_um=origin) * (16 - 1.6 * (radius + radius[:, None]))[..., None]
        )
        pixels = Pixels(np.moveaxis(counts, -1, 0)[::-1].astype(np.uint16), ("blue", "green", "red"))
        tiles.append(Tile("t", "", origin, (400, 400), 0.8, lambda p=pixels: p, Instrument(saturation=4095)))
    found = findings(model, *tiles)
    x, y, called = (found.table[name] for name in ("x_um", "y_um", "class"))
    around = np.array([SECTION.classes(x + dx, y + dy) for dx in (-90, 90) for dy in (-90, 90)])
    pure = (around == around[0]).all(axis=0)
    assert pure.sum() > 30
    assert np.mean(called[pure] == np.array(CLASSES)[around[0, pure]]) > 0.95
    assert found.verdict.code in ("adc", "scc")
    areas = [region.geometry for region in found.regions]
    assert shapely.union_all(areas).area == pytest.approx(sum(area.area for area in areas))


def test_a_little_tumour_decides_and_less_is_pointed_out(model):
    normal = np.tile(FIELDS["normal"], (4, 6, 1))
    normal[:224, :224] = FIELDS["scc"]
    found = findings(model, tile(normal))
    assert found.verdict.code == "normal"
    assert "or more: 1." in found.notices[0]
    normal[:224, 224:448] = FIELDS["scc"]
    assert findings(model, tile(normal)).verdict.code == "scc"


@pytest.fixture
def slide(tmp_path, monkeypatch):
    """Small, but read as large ones are. Its top right corner is scc, and its bottom is glass."""
    monkeypatch.setattr(tiff, "_SLIDE_PIXELS", 0)
    monkeypatch.setattr(slides, "_PART", 448)

    def write(rows):
        rgb = np.tile(GLASS, (rows, 6, 1))
        rgb[:448], rgb[:224, -224:] = np.tile(FIELDS["normal"], (2, 6, 1)), FIELDS["scc"]
        path, resolution = tmp_path / f"slide-{rows}.tif", {"resolution": (12500, 12500), "resolutionunit": 3}
        tifffile.imwrite(path, rgb, tile=(256, 256), **resolution)
        return path, rgb

    return write


def test_a_slide_keeps_its_corners_and_its_regions_are_in_its_own_pixels(slide, model, tmp_path):
    path, rgb = slide(4)
    assert np.array_equal(histostream.read(path), rgb)
    printed("analyze", "he", path, "--model", model, "--out", "out")
    summary, _ = results("out")
    assert (summary["tiles"], summary["pixel_size_um"], summary["blocks"]["glass"]) == (6, 0.8, 12)
    regions = json.loads((tmp_path / "out" / "regions.pixels.geojson").read_text())["features"]
    bounds = {
        each["properties"]["classification"]["name"]: shapely.geometry.shape(each["geometry"]).bounds
        for each in regions
    }
    assert bounds == {"normal": (0, 0, 1344, 448), "scc": (1120, 0, 1344, 224)}


def test_a_slide_is_never_in_memory_whole(slide, tmp_path):
    from histostream.readers.files import Layout, file_samples

    path, rgb = slide(48)
    analysis = prepare(Analyse(method="he"), tmp_path)
    analysis.warm()
    tracemalloc.start()
    for each in file_samples([path], Layout())[0].tiles:
        analysis.measure(each, tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rgb.nbytes / 3


def test_a_damaged_slide_and_a_missing_openslide_are_explained(tmp_path, monkeypatch):
    (path := tmp_path / "cut.svs").write_bytes(b"II*\0" + bytes(99))
    assert "cut.svs: not a slide" in refusal("analyze", "he", path, "--out", "out")
    monkeypatch.setitem(sys.modules, "openslide", None)
    assert "pip install '.[slides]'" in refusal("analyze", "he", path, "--out", "out")


def test_the_papers_recipe_has_96_features_in_two_stages(cohort, tmp_path):
    target = tmp_path / "target.png"
    Image.fromarray(FIELDS["adc"]).save(target)
    changes = ["recipe=paper", "working_pixel_um=1.4", "normalise=true", f"stain_target={target}"]
    options = [word for change in changes for word in ("--set", change)]
    printed("train", "he", cohort, "--out", "paper.model", "--unvalidated", *options)
    target.unlink()  # its stains are in the model
    printed("analyze", "he", cohort.with_name("scc-102.tif"), "--model", "paper.model", "--out", "out")
    summary, table = results("out")
    assert summary["verdict"]["code"] == "scc"
    assert len(table.filter(regex=r"^[Lab]\d_(alpha|beta|variance|kurtosis|entropy|kl_)").columns) == 96
    assert (table.L4_kl_scc < table.L4_kl_normal).all()
    assert list(summary["chosen_features"]) == ["tumour or not", "subtype"]
    assert summary["between_classes"]["normal and scc"]["L4"] > summary["within_classes"]["scc"]["L4"] > 0
    assert len(summary["goodness_of_fit"]["chi_squared"]) == 12


def test_the_shipped_model_is_what_its_command_builds(data):
    trained = as_json("train", "he", data / "he" / "manifest.csv", "--out", "new.model", "--unvalidated")
    card = as_json("card", "lung-he")
    assert trained["settings"] == card["settings"]
    assert card["accuracy"] >= 0.96 > 0.8 > card["baseline"]["accuracy"]
    assert all(word in " ".join(card["notices"]) for word in ("LC25000", "one laboratory", "not patients"))
    new, shipped = (
        as_json("evaluate", name, data / "he" / "manifest_768.csv") for name in ("new.model", "lung-he")
    )
    assert (shipped["accuracy"], shipped["training_groups"]) == (1, 66)
    probabilities = [[each["probability"] for each in scores["samples"]] for scores in (new, shipped)]
    np.testing.assert_allclose(*probabilities, atol=0.02)


def test_turned_copies_do_not_leak_across_folds(data):
    """Split by picture, they score 100 %."""
    scores = as_json("train", "he", data / "he" / "manifest_copies.csv", "--out", "copies.model")
    assert (scores["n"], scores["groups"]) == (360, 90)
    assert 0.8 < scores["accuracy"] < 0.97


def test_slides_that_are_not_lung_get_no_class(data):
    printed("analyze", "he", data / "he" / "slides", "--model", "lung-he", "--out", "out")
    for name, pixel_size_um in (("CMU-1-Small-Region", 0.499), ("tcga-cr-7395-01a-01-ts1", None)):
        summary, table = results(f"out/{name}")
        assert (summary["verdict"]["code"], summary["pixel_size_um"]) == ("unknown", pixel_size_um)
        assert set(table["class"]) <= {"unknown", "glass"}


def test_a_plan_names_the_shipped_model_and_a_run_keeps_a_copy(tmp_path):
    pinned = prepare(Analyse(method="he", model="lung-he"), tmp_path).pin(tmp_path)
    assert prepare(pinned, tmp_path).model.header.classes == ["normal", "adc", "scc"]
    with pytest.raises(InputError, match="recipe = covariance, not paper"):
        prepare(Analyse(method="he", model="lung-he", recipe="paper"), tmp_path)
