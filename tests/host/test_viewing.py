"""What viewers get of a run, without a browser."""

import asyncio
import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import numpy as np
import pytest
import records
import shapely
import zarr
from PIL import Image as Picture

import histostream
from histostream.core.result import Category, Image, Lattice, Layer, Patch, Scale
from histostream.core.tile import Tile
from histostream.daemon.follower import Follower
from histostream.daemon.runs import AnalysisView, search_runs
from histostream.readers.manifest import read_manifest
from histostream.store.layout import Opening, RunFolder
from histostream.store.writer import RunWriter, create_run
from histostream.viewing import mosaic
from histostream.viewing.annotation import Annotation, ConflictError, annotate, annotation_folder, set_picture
from histostream.viewing.frames import latest_frame, spectra_at
from histostream.viewing.light import light_series
from histostream.viewing.scene import NotFoundError, load_scene
from histostream.viewing.sketch import Sketch
from histostream.web.aside import Aside
from histostream_protocol.captures import File, Files
from histostream_protocol.errors import InputError, OperationError
from histostream_protocol.pixels import checksum, compress
from histostream_protocol.plan import Plan
from histostream_protocol.records import Detector, Frame, RunClosed
from histostream_protocol.sealed import seal
from histostream_protocol.settings import check
from histostream_sim import infrared
from histostream_sim.infrared.cohort import FINGERPRINT

NAME = "20270131-120000-000000"
GLOW = Scale(0, 1, "glow")
TRIANGLE = {"type": "Polygon", "coordinates": [[[0, 0], [90, 0], [0, 90], [0, 0]]]}


def begin(path, **changes):
    opened = records.opened().model_copy(update=changes)
    create_run(path, Opening(edge="bench", edge_key="k", software="test", record=opened))
    RunFolder(path).submitted.write_bytes(seal(opened.plan.analyse))
    return RunWriter(path)


def analysed_core(store):
    """A run of one infrared file, as the daemon would have left it."""
    FINGERPRINT.save(infrared.patient_core("ftir-subtype", 3, (20, 28)), file := store / "core.fsm")
    plan = Plan(acquire={"sequence": "folder"}, analyse={"method": "ftir-subtype"})
    writer, content = (
        begin(store / NAME, plan=plan, tiles=[], steps=1, detector=Detector()),
        file.read_bytes(),
    )
    files = [File(name=file.name, size=len(content))]
    capture = Files(step=0, take=1, sample=0, tile=0, position_um=(0, 0), name="core", files=files)
    writer.add(Frame(run=1, capture=capture, index=0, checksum=checksum(content), conditions={}), content)
    writer.close(RunClosed(run=1, outcome="complete", steps_done=1))
    with ThreadPoolExecutor(1) as background:
        follower = Follower(store / NAME, background)
        while not follower.done:
            follower.advance()
            time.sleep(0.002)
    return store / NAME


@pytest.fixture
def core(tmp_path):
    return analysed_core(tmp_path)


def shown(run, layer, *place):
    return np.array(Picture.open(BytesIO(mosaic.picture(run, 0, layer, *place)[0])).convert("RGBA"))


def add_tile(sketch, origin, values, legend=GLOW):
    tile, patch = (
        Tile("", "", origin, values.shape, 2.0, None),
        Patch(0, 0, values[None], np.ones(values.shape, bool)),
    )
    image = Image("maps", Lattice(origin, 2.0, values.shape), [Layer("a", "A", legend)], lambda: [patch])
    sketch.add_tile(tile, image, [])


def test_a_live_tile_lies_at_its_place_at_every_level_and_no_value_differs_from_not_measured(tmp_path):
    sketch = Sketch(tmp_path, 0, lambda field: (-1000, 500, 9000, 3500))
    values = np.ones((256, 384), np.float32)
    values[:128, 256:] = np.nan
    add_tile(sketch, (-1000 + 2 * 4096, 500 + 2 * 1024), values)
    for level in range(5):
        span, cell = 512 << level, 1 << level
        picture = shown(tmp_path, "a", level, 1024 // span, 4096 // span)
        top, left = 1024 % span // cell, 4096 % span // cell
        expected = np.zeros(picture.shape[:2], bool)
        expected[top : top + 256 // cell, left : left + 384 // cell] = True
        np.testing.assert_array_equal(picture[..., 3] > 0, expected)
        assert picture[top + 192 // cell, left + 128 // cell, :3].min() > 240
        assert picture[top + 64 // cell, left + 320 // cell, :3].max() < 15
    assert [mosaic.readings(tmp_path, 0, x, 2549)[0].value for x in (7191, 7193, 7705)] == [None, 1, None]
    with pytest.raises(NotFoundError):
        mosaic.picture(tmp_path, 0, "a", 0, 3, 0)


def test_a_scene_stays_small_and_says_what_changed(tmp_path):
    sketch, revisions = Sketch(tmp_path, 0, lambda field: (0, 0, 1e5, 16)), []
    for number in range(200):
        add_tile(sketch, (16 * number, 0), np.ones((8, 8), np.float32))
        (sheet,) = load_scene(tmp_path, 0).sheets
        assert len(sheet.changes) <= 64
        assert not sheet.changes or sheet.changes[-1].box == (16 * number, 0, 16 * number + 16, 16)
        revisions.append((sheet.changes or [sheet])[-1].revision)
    assert (np.diff(revisions) > 0).all()
    assert max(sheet.lattice.shape) <= 8192


def test_clusters_are_never_taken_from_one_tile_alone(tmp_path):
    sketch = Sketch(tmp_path, 0, lambda field: (0, 0, 16, 16))
    add_tile(sketch, (0, 0), np.zeros((8, 8), np.float32), [Category("cluster 1", "#ff0000")])
    with pytest.raises(NotFoundError):
        load_scene(tmp_path, 0)


def test_the_latest_frame_counts_every_saturated_pixel(tmp_path):
    writer, (frame, _) = begin(tmp_path), records.frame()
    with pytest.raises(NotFoundError):
        latest_frame(tmp_path)
    pixels = np.full((1000, 1200), 100, np.uint16)
    pixels[501, 1:4] = 4095  # between the pixels of the reduced copy
    capture, payload = frame.capture.model_copy(update={"shape": pixels.shape}), compress(pixels)
    writer.add(frame.model_copy(update={"capture": capture, "checksum": checksum(payload)}), payload)
    view = latest_frame(tmp_path)
    assert (view.channel, view.saturated) == ("a", 3 / pixels.size)


def test_a_single_drop_out_of_the_laser_shows_in_a_long_run(tmp_path):
    frame = records.frame()[0]
    with RunFolder(tmp_path).frame_list.open("wb") as file:
        for second in range(5000):
            conditions = {
                "started_unix_s": float(second),
                "power_w": 0.0 if second == 3217 else 0.5,
                "v": 1.0,
            }
            file.write(seal(frame.model_copy(update={"conditions": conditions})))
        file.write(b'{"half a line')
    (series,) = light_series(tmp_path)
    assert (series.name, series.units, series.unix_s[np.argmin(series.values)]) == ("power", "W", 3217)
    assert len(series.values) <= 400


def test_a_point_of_an_instruments_file_has_its_spectrum_and_its_cluster(core):
    scene, cube = load_scene(core, 0), histostream.read(core.parent / "core.fsm").sortby("wavenumber")
    step, names = scene.sheets[0].lattice.step, [layer.name for layer in scene.sheets[0].layers]
    measured, preprocessed = spectra_at(core, 0, 15.5 * step, 8.5 * step)
    np.testing.assert_array_equal([measured.wavenumbers, measured.values], [cube.wavenumber, cube[8, 15]])
    np.testing.assert_array_equal(
        preprocessed.values, zarr.open_array(core / scene.cube.source / "0")[:, 8, 15]
    )
    assert spectra_at(core, 0, -step, 0) == []
    assert latest_frame(core).channel in ("1654 cm⁻¹", "1656 cm⁻¹")

    clusters = zarr.open_array(core / "results/sample-001/maps.ome.zarr/0")[names.index("clusters_5")]
    rows, columns = np.indices(clusters.shape) + 0.5

    def cells(connected):
        area = mosaic.area_at(core, 0, "clusters_5", 15.5 * step, 8.5 * step, connected)
        return shapely.contains_xy(shapely.geometry.shape(area.geometry), columns * step, rows * step)

    np.testing.assert_array_equal(cells(False), clusters == clusters[8, 15])
    assert cells(True)[8, 15]
    assert (cells(True) <= cells(False)).all()
    with pytest.raises(InputError, match="choose a layer of clusters"):
        mosaic.area_at(core, 0, "amide_i", 0, 0, False)


def test_replaced_results_are_not_shown_under_the_old_legends(core):
    (core / "results/sample-001/summary.json").write_text("{}")
    with pytest.raises(InputError, match="replaced"):
        load_scene(core, 0)


def test_a_fault_in_painting_costs_no_result(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("histostream.daemon.painter.save_final_scene", lambda *_: 1 / 0)
    view = AnalysisView.load(analysed_core(tmp_path))
    assert (view.state, view.samples[0].report) == ("done", "results/sample-001/report.html")
    assert "cannot be shown" in caplog.text


def test_only_a_whole_and_current_annotation_reaches_the_manifest(core):
    manifest, revision = core.parent / "annotations/ftir-subtype.csv", 0

    def save(**given):
        nonlocal revision
        sheet = annotate(core, 0, "core", Annotation(revision=revision, group="Müller, 7", **given))
        revision = sheet.annotation.revision
        return sheet

    save(label="6.5")
    (entry,) = read_manifest(manifest)
    assert (entry.path.resolve(), entry.label, entry.group, entry.annotations) == (
        core,
        "6.5",
        "Müller, 7",
        None,
    )
    with pytest.raises(ConflictError):
        annotate(core, 0, "core", Annotation(revision=0))

    Picture.new("RGB", (1500, 600), "pink").save(file := annotation_folder(core, 0) / "he.png")
    assert set_picture(core, 0, file, "he.png").picture.lattice.shape == (600, 1500)
    regions = [{"label": "tumour", "on": "picture", "geometry": TRIANGLE}]
    pairs = [{"picture": at, "image": (at[0] / 10 + 5, at[1] / 10)} for at in [(0, 0), (900, 0), (0, 500)]]
    save(regions=regions, landmarks=pairs)
    drawn = json.loads(read_manifest(manifest)[0].annotations.read_text())["features"][0]["geometry"]
    assert drawn["coordinates"] == [[[5, 0], [14, 0], [5, 9], [5, 0]]]
    with pytest.raises(InputError, match="remove them"):
        set_picture(core, 0, file, "other.png")

    sheet = save(regions=regions, landmarks=[*pairs, {"picture": (900, 500), "image": (0, 90)}])
    assert "contradict" in sheet.misfit
    assert not manifest.exists()
    assert len(sheet.annotation.regions) == 1


@pytest.mark.parametrize(
    "given",
    [
        {"group": "=cmd()"},
        {"group": "n/a"},
        {"label": "1=normal"},
        {"regions": [{"label": " ", "geometry": TRIANGLE}]},
        {"regions": [{"label": "a", "geometry": {"type": "Point", "coordinates": [0, 0]}}]},
        {"regions": [{"label": "a", "geometry": {"type": "Polygon", "coordinates": [[[0, 0], [1, 1]]]}}]},
        {"regions": [{"label": "a", "geometry": {"type": "Polygon", "coordinates": []}}]},
    ],
)
def test_what_train_would_misread_is_refused(given):
    with pytest.raises(InputError):
        check(Annotation, given, "annotation")


def test_runs_are_found_by_all_of_their_words_page_by_page(tmp_path):
    names = [f"202701{day}-120000-000000" for day in (31, 30, 29)]
    for name, sample in zip(names, ("Niere 7", "liver 7", "NIERE 8"), strict=True):
        begin(tmp_path / name)
        AnalysisView(samples=[{"id": sample}]).save(tmp_path / name)

    def found(words, before="", limit=9):
        return [names.index(run.name) for run in search_runs(tmp_path, words, before, limit)]

    assert [found("niere pshg"), found("2027-01-30 bench"), found("niere liver")] == [[0, 2], [1], []]
    assert [found("", limit=2), found("", before=names[1])] == [[0, 1], [2]]


def test_viewers_share_one_answer_and_outlive_the_process_that_makes_it():
    async def ask():
        aside = Aside()
        try:
            assert len(set(await asyncio.gather(*(aside.shared(time.time_ns) for _ in range(20))))) == 1
            first, again, newer = [await aside.shared(time.time_ns, version=v) for v in (1, 1, 2)]
            assert first == again < newer
            with pytest.raises(OperationError):
                await aside.run(os._exit, 1)
            assert await aside.run(os.getpid) != os.getpid()
        finally:
            aside.close()

    asyncio.run(ask())
