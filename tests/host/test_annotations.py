"""Labels by region: outlines and masks, drawn on our image or on a stained section's picture."""

import json

import numpy as np
import pytest
import shapely
from commands import as_json, printed, refusal
from cores import SHAPE, evaluation, manifest, maps, rows, save, train
from PIL import Image
from shapely.geometry import box, mapping, shape

from histostream.core.result import Lattice
from histostream.readers.landmarks import read_landmarks
from histostream_protocol.errors import InputError

PIXEL_UM = 0.5
WHOLE, TUMOUR = box(0, 0, *SHAPE[::-1]), box(64, 0, 96, 40)
IS_TUMOUR = shapely.contains_xy(TUMOUR, *(np.indices(SHAPE)[::-1] + 0.5))
POINTS = np.array([[5.0, 5], [90, 10], [50, 60], [10, 55], [85, 50]])


def to_picture(points):
    """The neighbouring section was turned, flipped and scanned at another scale."""
    cos, sin = np.cos(0.6), np.sin(0.6)
    return 3.1 * np.asarray(points) @ [[cos, sin], [sin, -cos]] + [40, 250]


def landmarks(path, ours, theirs=None, unit="px"):
    theirs = to_picture(ours) if theirs is None else theirs
    pairs = np.hstack([theirs, np.multiply(ours, PIXEL_UM if unit == "um" else 1)])
    return manifest(path, pairs, f"he_x,he_y,x_{unit},y_{unit}")


def geojson(path, shapes, place=lambda points: points, **properties):
    features = [
        {
            "type": "Feature",
            "geometry": mapping(shapely.transform(geometry, place)),
            "properties": {"classification": {"name": name}, **properties},
        }
        for name, geometry in shapes.items()
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def mask(path, values):
    Image.fromarray(np.asarray(values, np.uint8)).save(path)
    return path


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("annotations")
    train(manifest(folder / "all.csv", rows(folder, range(6), PIXEL_UM)), "--unvalidated")
    return folder / "all.model"


@pytest.fixture
def image(tmp_path):
    return save(tmp_path / "mixed.tif", maps(IS_TUMOUR, 30), PIXEL_UM)


@pytest.fixture
def scoring(model, image):
    def command(*lines):
        lines = [[image, "p30", *line] for line in lines]
        return evaluation(
            model, manifest(image.with_suffix(".csv"), lines, "path,group,label,annotations,landmarks")
        )

    return command


def assert_labelled(command, normal=76, tumour=20):
    scores = as_json(*command)
    assert np.sum(scores["examples"]["confusion"], axis=1).tolist() == [normal, tumour]
    assert scores["examples"]["accuracy"] > 0.95
    return " ".join(scores["notices"])


def test_qupath_classes_label_the_blocks_and_the_inner_shape_counts(scoring, tmp_path):
    shapes = {"Tumor": TUMOUR, "Normal": WHOLE, "Ignore*": box(0, 0, 16, 16)}
    drawn = geojson(tmp_path / "a.geojson", shapes, objectType="annotation")
    assert "'Ignore*'" in assert_labelled(scoring(["", drawn]), normal=72)


def test_a_hole_is_no_part_of_a_region(scoring, tmp_path):
    drawn = geojson(tmp_path / "a.geojson", {"Stroma": WHOLE.buffer(1) - TUMOUR}, lambda xy: xy * PIXEL_UM)
    assert "read as µm" in assert_labelled(scoring(["Stroma=normal; rest=tumour", drawn]))


def test_pixels_are_not_silently_read_as_micrometres(scoring, tmp_path):
    command = scoring(["", geojson(tmp_path / "a.geojson", {"tumour": TUMOUR, "normal": WHOLE})])
    assert "better in pixels than in µm" in refusal(*command)
    assert_labelled([*command, "--set", "region_units=pixels"])


@pytest.mark.parametrize("pixel_um", [0.33, 6.25])
@pytest.mark.parametrize("option", ["--outline", "--exclude"])
def test_an_analysis_does_not_take_pixels_for_micrometres_either(image, tmp_path, option, pixel_um):
    drawn = geojson(tmp_path / "a.geojson", {"tumour": TUMOUR})
    options = ["--block", 8, "--pixel-size-um", pixel_um, "--out", tmp_path / "out"]
    assert "better in pixels" in refusal("analyze", "pshg", image, option, drawn, *options)


def test_geojson_as_scripts_write_it(scoring, tmp_path):
    def written(units, *properties):
        features = [
            {"geometry": mapping(area), "properties": each}
            for area, each in zip((WHOLE, TUMOUR), properties, strict=True)
        ]
        (path := tmp_path / "a.geojson").write_text(json.dumps({"features": features, "units": units}))
        return path

    assert_labelled(scoring(["0=normal; 1=tumour", written("px", {"class": 0}, {"class": 1})]))
    named = scoring(["biopsy", written("px", {"name": "normal"}, {"name": "tumour"})])
    assert "'biopsy' was not used" in assert_labelled(named)
    serial = as_json(*scoring(["tumour", written("px", {"name": "ROI 1"}, {"name": "ROI 2"})]))
    assert [(each["label"], each["examples"]) for each in serial["samples"]] == [("tumour", 96)]
    assert "units 'mm'" in refusal(*scoring(["tumour", written("mm", {}, {})]))


@pytest.mark.parametrize(
    ("values", "legend"),
    [
        (1 + IS_TUMOUR, "1=normal; 2=tumour"),
        (IS_TUMOUR, "0=normal; 1=tumour"),
        (IS_TUMOUR, '"0=normal, 1=tumour,"'),
        (255 * IS_TUMOUR[::2, ::2], "255=tumour; rest=normal"),
        (np.where(IS_TUMOUR[..., None], [255, 0, 0], [0, 128, 0]), "#FF0000=tumour; #008000=normal"),
    ],
)
def test_a_mask_is_read_by_its_legend(scoring, tmp_path, values, legend):
    assert_labelled(scoring([legend, mask(tmp_path / "mask.png", values)]))


def test_a_sample_may_have_one_mask_for_each_class(scoring, tmp_path):
    masks = {"tumour": IS_TUMOUR, "normal": ~IS_TUMOUR}
    assert_labelled(
        scoring(*([name, mask(tmp_path / f"{name}.png", 255 * each)] for name, each in masks.items()))
    )


def test_a_mask_may_be_all_one_class(scoring, tmp_path):
    for value, legend in ((1, "1=normal; 2=tumour"), (0, "1=tumour; rest=normal")):
        scores = as_json(*scoring([legend, mask(tmp_path / "mask.png", np.full(SHAPE, value))]))
        assert [(each["label"], each["examples"]) for each in scores["samples"]] == [("normal", 96)]


def test_drawings_that_cannot_be_meant_are_refused(scoring, tmp_path):
    assert "say what each is" in refusal(*scoring(["tumour", mask(tmp_path / "a.png", 1 + IS_TUMOUR)]))
    assert "proportions" in refusal(*scoring(["tumour", mask(tmp_path / "b.png", IS_TUMOUR.T)]))
    elsewhere = geojson(tmp_path / "c.geojson", {"tumour": TUMOUR}, lambda xy: xy + 500)
    assert "miss all the tissue" in refusal(*scoring(["", elsewhere]))
    assert "did you mean 'tumour'" in refusal(
        *scoring(["", geojson(tmp_path / "d.geojson", {"tumuor": TUMOUR})])
    )


def test_drawings_that_would_label_the_wrong_places_are_refused(scoring, tmp_path):
    magnified = geojson(tmp_path / "a.geojson", {"normal": WHOLE}, lambda xy: 4 * xy, objectType="annotation")
    assert "mostly outside" in refusal(*scoring(["", magnified]))
    numbered = mask(tmp_path / "numbered.png", np.indices(SHAPE)[1] // 4)
    assert "not just soft edges" in refusal(*scoring(["tumour", numbered]))
    tumour, marks = mask(tmp_path / "tumour.png", IS_TUMOUR), landmarks(tmp_path / "marks.csv", POINTS)
    assert "too small to hold the points" in refusal(*scoring(["tumour", tumour, marks]))
    tissue = mask(tmp_path / "tissue.png", np.indices(SHAPE)[1] > 8)
    assert "the same places another class" in refusal(*scoring(["tumour", tumour], ["normal", tissue]))


@pytest.mark.parametrize("legend", ["1=normal; 1=tumour", '"1,2=tumour"', "1=normal 2=tumour", "1=normal; 2"])
def test_no_part_of_a_legend_is_passed_over(scoring, tmp_path, legend):
    assert "is unclear" in refusal(*scoring([legend, mask(tmp_path / "a.png", 1 + IS_TUMOUR)]))


@pytest.mark.parametrize(("pairs", "unit"), [(3, "px"), (5, "um")])
def test_outlines_on_the_stained_section_label_our_blocks(scoring, tmp_path, pairs, unit):
    drawn = geojson(tmp_path / "he.geojson", {"Tumor": TUMOUR, "Normal": WHOLE}, to_picture)
    marks = landmarks(tmp_path / "marks.csv", POINTS[:pairs], unit=unit)
    assert f"{pairs} pairs of landmarks agree to 0.0 µm" in assert_labelled(scoring(["", drawn, marks]))


def test_regions_go_to_the_stained_section_and_back(model, image, scoring, tmp_path):
    clicked = to_picture(POINTS) + np.random.default_rng(0).normal(0, 1.5, POINTS.shape)
    marks, out = landmarks(tmp_path / "marks.csv", POINTS, clicked), tmp_path / "out"
    printed("analyze", "pshg", image, "--model", model, "--landmarks", marks, "--out", out)
    summary = json.loads((out / "summary.json").read_text())
    assert 0.02 < summary["landmarks"]["residual"] < 0.5

    features = json.loads((out / "margin.he.geojson").read_text())["features"]
    (found,) = (shape(each["geometry"]) for each in features if each["properties"]["name"] == "tumour")
    true = shapely.transform(TUMOUR, to_picture)
    assert (found & true).area / (found | true).area > 0.85
    counts = summary["classification"]["counts"]
    command = scoring(["normal=normal; tumour=tumour", out / "margin.he.geojson", marks])
    assert_labelled(command, counts["normal"], counts["tumour"])


def test_four_pairs_follow_a_stretched_section_exactly(tmp_path):
    def stretched(points):
        return to_picture(points * [1.15, 1])

    marks = read_landmarks(landmarks(tmp_path / "marks.csv", POINTS[:4], stretched(POINTS[:4])))
    image = Lattice((1000, 2000), PIXEL_UM, SHAPE)
    np.testing.assert_allclose(marks.to_picture(POINTS * PIXEL_UM + image.origin, image), stretched(POINTS))


@pytest.mark.parametrize(
    ("ours", "theirs", "cause"),
    [
        ([0, 1, 1], [0, 1, 1], "2 distinct pairs"),
        ([0, 1, 2, 3, 4], [1, 0, 2, 3, 4], "contradict"),
        ([0, 1, 2], [0, 1, 3], "contradict"),
        ([0, 1, 2, 2], [0, 1, 3, 3], "contradict"),
    ],
)
def test_landmarks_that_cannot_be_right_are_refused(tmp_path, ours, theirs, cause):
    with pytest.raises(InputError, match=cause):
        read_landmarks(landmarks(tmp_path / "marks.csv", POINTS[ours], to_picture(POINTS[theirs])))


def test_landmarks_on_a_line_or_with_an_impossible_stretch_are_refused(tmp_path):
    with pytest.raises(InputError, match="one line"):
        read_landmarks(landmarks(tmp_path / "marks.csv", [[0, 0], [40, 20], [90, 46]]))
    with pytest.raises(InputError, match=r"stretch the section 2\.0 times"):
        read_landmarks(landmarks(tmp_path / "marks.csv", POINTS, POINTS * [2, 1]))
