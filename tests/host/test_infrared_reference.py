"""Real vendor files, against the values that independent readers give."""

import json
import shutil
import struct
import sys
from collections import Counter

import agilent_format
import numpy as np
import pytest

import histostream
from histostream.numerics.rows import as_rows
from histostream.readers.files import Layout, file_samples
from histostream_protocol.errors import InputError

IMAGES = {
    "perkinelmer/paraffin_tissue_a.fsm": "%T",
    "perkinelmer/4x4_pixel_PE_image.fsm": "%T",
    "agilent/4_noimage_agg256.dat": "absorbance",
    "agilent/5_mosaic_agg1024.dmt": "absorbance",
    "envi/CA small UF.hdr": "absorbance",
    "envi/tissue_edge_a.hdr": "unknown",
    "matlab/tissue_edge_a.mat": "unknown",
    "omnic/small_Omnic.map": "single beam",
}
SPECTRA = {
    "perkinelmer/single_PE_spectrum.sp": "%T",
    "opus/peach_juice.dpt": "unknown",
    "opus/peach_juice.0": "reflectance",
    "opus/ftir_ps.0": "absorbance",
    "matlab/water.mat": "unknown",
    "matlab/casein.mat": "unknown",
}


@pytest.fixture(scope="module")
def expected(data):
    return json.loads((data / "ftir/expected.json").read_text())


@pytest.mark.parametrize(("name", "units"), IMAGES.items())
def test_images_match_other_readers(data, expected, name, units):
    cube, known = histostream.read(data / "ftir" / name), expected[name]
    assert cube.dims == ("y", "x", "wavenumber")
    assert list(cube.shape) == known["shape_rows_cols_points"]
    assert cube.attrs["units"] == units
    values = cube.values.astype(float)
    assert [values.min(), values.max(), values.mean()] == pytest.approx(
        [known["min"], known["max"], known["mean"]], rel=1e-9
    )
    for point in known["values"]:
        found = cube[point["row"], point["col"], point["index"]]
        assert float(found) == point["value"]
        assert float(found.wavenumber) == pytest.approx(point["wavenumber"], rel=1e-9)
    if "pixel_um" in known:
        assert cube.attrs["pixel_size_um"] == known["pixel_um"][0]
        assert list(cube.attrs["origin_um"]) == known["origin_xy_um"]

    (sample,) = file_samples([data / "ftir" / name], Layout())
    pixels = sample.tiles[0].read()
    np.testing.assert_array_equal(pixels.values, cube.transpose("wavenumber", "y", "x"))
    np.testing.assert_array_equal(pixels.wavenumbers, cube.wavenumber)
    for channels in ([5, 4, 3, 2, 1, 0], [2, 3, 4], [7, 0, 3], [1]):
        np.testing.assert_array_equal(
            as_rows(pixels.values, np.array(channels)), np.vstack(cube.values[:, :, channels])
        )


@pytest.mark.parametrize(("name", "units"), SPECTRA.items())
def test_spectra_match_other_readers(data, expected, name, units):
    spectrum, known = histostream.read(data / "ftir" / name), expected[name]
    assert dict(spectrum.sizes) == {"wavenumber": known["points"]}
    assert spectrum.attrs["units"] == units
    for point in known["values"]:
        found = spectrum[point["index"]]
        assert float(found) == pytest.approx(point["value"], rel=1e-12)
        assert float(found.wavenumber) == pytest.approx(point["wavenumber"], rel=1e-9)


@pytest.mark.parametrize("name", ["labelled/collagen.csv", "labelled/brain_atr_a.csv"])
def test_labelled_tables_match_other_readers(data, expected, name):
    table, known = histostream.read(data / "ftir" / name), expected[name]
    assert table.dims == ("spectrum", "wavenumber")
    assert list(table.shape) == known["shape"]
    assert table.wavenumber.values[[0, -1]].tolist() == [known["axis_first"], known["axis_last"]]
    assert table.values.flat[[0, -1]].tolist() == [known["first_value"], known["last_value"]]
    assert table.values.mean() == pytest.approx(known["mean"], rel=1e-12)
    assert Counter(table.label.values) == known["class_counts"]
    assert (len(set(table.group.values)) if "group" in table.coords else None) == known.get("groups")
    assert table.attrs["units"] == "unknown"


def test_no_file_is_left_out(expected):
    tables = {"labelled/collagen.csv", "labelled/brain_atr_a.csv"}
    assert {name for name in expected if "/" in name and "reader" in expected[name]} == {
        *IMAGES,
        *SPECTRA,
        *tables,
    }


@pytest.mark.parametrize(
    ("name", "size_um"),
    [
        ("agilent/4_noimage_agg256.dat", 5.5 * 16),
        ("agilent/5_mosaic_agg1024.dmt", 5.5 * 32),
        ("envi/CA small UF.dat", 25),
        ("envi/tissue_edge_a.img", None),
        ("omnic/small_Omnic.map", 10),
    ],
)
def test_pixel_sizes(data, name, size_um):
    assert histostream.read(data / "ftir" / name).pixel_size_um == size_um


def test_an_omnic_map_keeps_its_places(data, expected):
    cube, known = histostream.read(data / "ftir/omnic/small_Omnic.map"), expected["omnic/small_Omnic.map"]
    rows, columns = np.indices(cube.shape[:2]).reshape(2, -1)
    assert (cube.origin_um[0] + cube.step_um[0] * columns).tolist() == known["x_um"]
    assert (cube.origin_um[1] + cube.step_um[1] * rows).tolist() == known["y_um"]


def test_omnic_transmittance_is_in_percent(data, tmp_path):
    points_and_units = [struct.pack("<3i", 14, 1, code) for code in (15, 16)]
    content = (data / "ftir/omnic/small_Omnic.map").read_bytes().replace(*points_and_units)
    (tmp_path / "a.map").write_bytes(content)
    assert histostream.read(tmp_path / "a.map").units == "%T"


def test_omnic_points_off_a_grid_are_a_list(data, tmp_path):
    content = (data / "ftir/omnic/small_Omnic.map").read_bytes()
    before, _, after = content.rpartition(struct.pack("<f", -14588.640625))
    (tmp_path / "a.map").write_bytes(before + struct.pack("<f", -14501.5) + after)
    points = histostream.read(tmp_path / "a.map")
    assert points.x_um.values[-1] == "-14501.5"
    np.testing.assert_array_equal(
        points, histostream.read(data / "ftir/omnic/small_Omnic.map").values.reshape(4, -1)
    )


def test_a_missing_extra_names_its_command(data, monkeypatch):
    monkeypatch.setitem(sys.modules, "openreadout", None)
    with pytest.raises(InputError, match=r"pip install '.\[omnic\]'"):
        histostream.read(data / "ftir/omnic/small_Omnic.map")


@pytest.fixture
def copy(data, tmp_path):
    def run(*folders):
        for path in (path for folder in folders for path in (data / "ftir" / folder).iterdir()):
            shutil.copyfile(path, tmp_path / path.name)
        return tmp_path

    return run


def test_a_mixed_folder_is_a_batch_without_companions(copy):
    folder = copy("agilent", "envi", "omnic", "opus", "matlab")
    (folder / "manifest.csv").write_text("path,label\n")
    (folder / "log.1").write_text("no OPUS file")
    assert [sample.id for sample in file_samples([folder], Layout())] == [
        *("4_noimage_agg256", "5_mosaic_agg1024", "CA small UF", "casein", "ftir_ps.0", "peach_juice.0"),
        *("small_Omnic", "tissue_edge_a", "tissue_edge_a", "water"),
    ]


def test_any_file_of_a_set_stands_for_it_once(copy):
    files = sorted(copy("agilent", "envi").iterdir())
    assert len(file_samples(files, Layout())) == 4
    assert len(file_samples([path for path in files if path.suffix == ".dmd"], Layout())) == 1
    for path in files[4:10]:
        assert histostream.read(path).shape == (8, 4, 9)


@pytest.mark.filterwarnings("ignore::DeprecationWarning:agilent_format")
def test_unstitched_tiles_are_placed_as_agilent_format_does(copy):
    folder = copy("agilent")
    (folder / "5_Mosaic_agg1024.dms").unlink()
    mosaic = folder / "5_mosaic_agg1024.dmt"
    for row in (0, 1):  # a second column, in which each value differs
        tile = (folder / f"5_Mosaic_agg1024_0000_000{row}.dmd").read_bytes()
        doubled = 2 * np.frombuffer(tile[1020:], "<f4")
        (folder / f"5_Mosaic_agg1024_0001_000{row}.dmd").write_bytes(tile[:1020] + doubled.tobytes())
    np.testing.assert_array_equal(histostream.read(mosaic), agilent_format.agilentMosaic(mosaic).data)

    (folder / "5_Mosaic_agg1024_0000_0001.dmd").unlink()
    with pytest.raises(InputError, match=r"needs 5_Mosaic_agg1024_0000_0001\.dmd"):
        histostream.read(mosaic)
    (folder / "5_Mosaic_agg1024_0001_0001.dmd").unlink()
    with pytest.raises(InputError, match="has 2 x 1 of its 1 x 2 tiles"):
        histostream.read(mosaic)


def test_a_name_may_hold_dots_and_brackets(copy):
    folder = copy("agilent")
    for path in list(folder.iterdir()):
        path.rename(path.with_name(path.name.replace("agg", "[5.5um]")))
    assert [sample.tiles[0].shape for sample in file_samples([folder], Layout())] == [(8, 8), (8, 4)]


@pytest.mark.parametrize(
    "name",
    [
        "agilent/4_noimage_agg256.dat",
        "agilent/4_noimage_agg256.bsp",
        "agilent/5_Mosaic_agg1024.dms",
        "envi/CA small UF.dat",
        "envi/tissue_edge_a.hdr",
        "matlab/tissue_edge_a.mat",
        "omnic/small_Omnic.map",
        "opus/ftir_ps.0",
        "perkinelmer/single_PE_spectrum.sp",
    ],
)
def test_a_truncated_file_is_refused_before_any_work(copy, data, name):
    path = copy(name.split("/")[0]) / name.split("/")[1]
    content = path.read_bytes()
    for size in (0, 3, 30, 200, len(content) // 2, len(content) - 40):
        path.write_bytes(content[:size])
        with pytest.raises(InputError, match=f"(?i){path.stem}"):
            file_samples([path], Layout())


@pytest.mark.parametrize(
    ("name", "start", "stop"),
    [
        ("agilent/4_noimage_agg256.bsp", 2200, 2420),
        ("agilent/4_noimage_agg256.dat", 0, 40),
        ("opus/ftir_ps.0", 0, 1500),
        ("perkinelmer/single_PE_spectrum.sp", 1060, 1260),
        ("matlab/water.mat", 110, 200),
    ],
)
def test_damaged_headers_are_read_or_refused(data, tmp_path, name, start, stop):
    source, rng, refused = data / "ftir" / name, np.random.default_rng(0), 0
    for part in source.parent.glob(f"{source.stem}.*"):
        shutil.copyfile(part, tmp_path / part.name)
    for _ in range(100):
        content = np.fromfile(source, np.uint8)
        content[rng.integers(start, stop, 4)] = rng.choice([0, 1, 127, 128, 255], 4)
        content.tofile(tmp_path / source.name)
        try:
            assert histostream.read(tmp_path / source.name).size <= len(content)
        except InputError:
            refused += 1
    assert refused
