"""Infrared files that the tests write themselves: every layout, damage, and memory."""

import struct
import subprocess
import sys
from contextlib import suppress
from functools import partial
from io import BytesIO

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.io import savemat

import histostream
from histostream.numerics.rows import as_rows
from histostream.readers.files import Layout, file_samples
from histostream.readers.formats import READERS
from histostream.readers.infrared.table import SUFFIXES
from histostream_protocol.companions import data_sets
from histostream_protocol.errors import InputError

AXIS = 1800 - 2.0 * np.arange(7)
CUBE = np.arange(3 * 5 * 7, dtype=np.float32).reshape(3, 5, 7)
"""No two values, and no two sides, are alike."""


def block(number, body):
    return struct.pack("<Hi", number, len(body)) + body


def fsm(cube=CUBE, *, sides=None, axis=(-2, 1800, 1788), step=(6.25, 6.25), units=("cm-1", "%T")):
    height, width, points = sides or cube.shape
    name, *labels = (struct.pack("<H", len(text)) + text.encode() for text in ("a", "Y", "X", *units))
    geometry = struct.pack("<10d3i", *step, *axis, 0, 0, 100, 200, axis[1], width, height, points)
    pixels = b"".join(block(5105, spectrum.tobytes()) for row in cube for spectrum in row)
    return b"PEPE".ljust(44) + block(5100, name + geometry + b"".join(labels)) + block(5104, b"odd") + pixels


def envi(folder, values=CUBE, **fields):
    stated = {
        "description": "{a = b,\n two lines}",
        "samples": 5,
        "lines": 3,
        "bands": 7,
        "data_type": 4,
        "interleave": "bip",
        "wavelength": "{\n" + ",\n".join(map(str, AXIS)) + "}",
    } | fields
    lines = (
        f"{key.replace('_', ' ').title()} = {value}\n" for key, value in stated.items() if value is not None
    )
    (folder / "a.hdr").write_text("ENVI\n; a = {remark\n" + "".join(lines), newline="\r\n")
    (folder / "a.img").write_bytes(bytes(max(0, fields.get("header_offset", 0))) + values.tobytes())
    return folder / "a.hdr"


def savemat_73(path, variables):
    """As MATLAB lays it out: axes reversed, text as UTF-16, structs as groups."""

    def put(group, name, value):
        if isinstance(value, dict):
            inner = group.create_group(name)
            for field in value:
                put(inner, field, value[field])
            return
        is_text = isinstance(value, str)
        array = np.atleast_2d(np.frombuffer(value.encode("utf-16-le"), "<u2") if is_text else value)
        kind = "char" if is_text else "single" if array.dtype == np.float32 else "double"
        group.create_dataset(name, data=array.T, compression="gzip").attrs["MATLAB_class"] = np.bytes_(kind)

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            put(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def opus_image(cube):
    def parameter(key, value):
        kind, body = {int: (0, "<i"), float: (1, "<d"), bytes: (3, "4s")}[type(value)]
        return struct.pack("<4s2h", key.encode(), kind, struct.calcsize(body) // 2) + struct.pack(body, value)

    height, width, points = cube.shape
    stated = {
        "NPT": points,
        "NPX": width,
        "NPY": height,
        "FXV": 1800.0,
        "LXV": 1788.0,
        "CSF": 1.0,
        "DXU": b"WN",
    }
    status = b"".join(parameter(*each) for each in stated.items()) + b"END\0\0\0\0\0"
    series = struct.pack("<6i", 0, height * width, 24, 4 * points, 152, 0)
    series += b"".join(spectrum.tobytes() + bytes(152) for row in cube for spectrum in row)
    absorbance_series = 15 | 4 << 10 | 2 << 19
    directory = struct.pack(
        "<6i",
        absorbance_series | 16,
        len(status) // 4,
        48,
        absorbance_series,
        len(series) // 4,
        48 + len(status),
    )
    return b"\n\n\xfe\xfe" + struct.pack("<d3i", 920622.0, 24, 2, 2) + directory + status + series


def matlab(variables):
    savemat(file := BytesIO(), variables)
    return b"MATLAB 5.0".ljust(116) + file.getvalue()[116:]  # without the date


def saved(path, content):
    path.write_bytes(content)
    return path


def assert_is_the_cube(path):
    """Through both doors."""
    cube = histostream.read(path)
    assert cube.dims == ("y", "x", "wavenumber")
    np.testing.assert_array_equal(cube, CUBE)
    np.testing.assert_allclose(cube.wavenumber, AXIS)
    (sample,) = file_samples([path], Layout())
    pixels = sample.tiles[0].read()
    assert pixels.values.dtype.isnative
    np.testing.assert_array_equal(pixels.values, CUBE.transpose(2, 0, 1))
    np.testing.assert_array_equal(
        as_rows(pixels.values, np.array([4, 3, 2])), np.vstack(CUBE[..., [4, 3, 2]])
    )
    return cube


def test_an_fsm_keeps_its_corners_and_its_place(tmp_path):
    cube = assert_is_the_cube(saved(tmp_path / "a.FSM", fsm() + block(5200, b"trailer")))
    assert (cube.units, cube.pixel_size_um, cube.origin_um) == ("%T", 6.25, (100, 200))
    oblong = histostream.read(saved(tmp_path / "b.fsm", fsm(step=(10, 25))))
    assert (oblong.pixel_size_um, oblong.step_um) == (None, (10, 25))


@pytest.mark.parametrize(
    ("stated", "units"), [("A", "absorbance"), ("%R", "%R"), ("", "unknown"), ("V", "V")]
)
def test_units_have_one_name_and_are_never_guessed(tmp_path, stated, units):
    assert histostream.read(saved(tmp_path / "a.fsm", fsm(units=("cm-1", stated)))).units == units


def test_changing_the_array_leaves_the_file_alone(tmp_path):
    cube = histostream.read(path := saved(tmp_path / "a.fsm", fsm()))
    cube /= 100
    assert path.read_bytes() == fsm()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (fsm(sides=(2**31 - 1, 2**31 - 1, 7)), "truncated, or its header is damaged"),
        (fsm(sides=(3, 5, 2**31 - 1)), "truncated, or its header is damaged"),
        (fsm(sides=(3, -5, 7)), "claims -5 x 3"),
        (fsm(sides=(2, 5, 7)), "more than the 5 x 2 pixels"),
        (fsm(axis=(-2, 1800, 900)), "do not lead from 1800 to 900"),
        (fsm(axis=(-2, np.nan, 900)), "do not lead"),
        (fsm(units=("points", "V")), "axis is in 'points'"),
        (fsm()[:-68] + bytes(68), "damaged at row 2, column 3"),
        (b"II*\0" + fsm()[4:], "does not start with PEPE"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_fsm_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=f"a.fsm.*{message}"):
        histostream.read(saved(tmp_path / "a.fsm", content))


def test_an_fsm_cut_anywhere_is_refused_before_any_work(tmp_path):
    for size in range(len(content := fsm())):
        with pytest.raises(InputError, match=r"a\.fsm.*truncated"):
            file_samples([saved(tmp_path / "a.fsm", content[:size])], Layout())


EDITS = st.lists(
    st.tuples(st.integers(0, 500), st.integers(0, 4), st.binary(max_size=4)), min_size=1, max_size=3
)


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.fsm", fsm()), ("a.0", opus_image(CUBE)), ("a.mat", matlab({"s": {"wn": AXIS, "a": CUBE}}))],
    ids=["fsm", "opus", "mat"],
)
@given(edits=EDITS)
def test_fuzzed_binary_files_are_read_or_refused(tmp_path_factory, name, content, edits):
    for start, length, new in edits:
        content = content[:start] + new + content[start + length :]
    with suppress(InputError):
        assert histostream.read(saved(tmp_path_factory.mktemp("fuzz") / name, content)).size <= CUBE.size


def test_a_range_of_a_large_cube_takes_only_its_own_memory(tmp_path):
    row = b"".join([block(5105, np.ones(1626, "<f4").tobytes())] * 160)
    header = fsm(CUBE[:0], sides=(160, 160, 1626), axis=(-2, 4000, 750))
    path = saved(tmp_path / "a.fsm", header + row * 160)
    script = f"""
import pathlib, numpy
from histostream.numerics.rows import as_rows
from histostream.readers.files import Layout, file_samples
def peak(): return 1024 * int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
before = peak()
(sample,) = file_samples([pathlib.Path({str(path)!r})], Layout())
used = as_rows(sample.tiles[0].read().values, numpy.arange(1100, 1600))
print((peak() - before) / used.nbytes)
"""
    if sys.platform != "linux":
        pytest.skip("reads the peak from /proc")
    assert float(subprocess.check_output([sys.executable, "-c", script])) < 1.5  # the whole file would be 4.3


@pytest.mark.parametrize(
    ("interleave", "order"), [("bip", (0, 1, 2)), ("BIL", (0, 2, 1)), ("bsq", (2, 0, 1))]
)
@pytest.mark.parametrize(("code", "dtype"), [(4, "<f4"), (5, ">f8"), (2, ">i2"), (12, "<u2")])
def test_every_envi_layout(tmp_path, interleave, order, code, dtype):
    values, big = CUBE.transpose(order).astype(dtype), int(dtype[0] == ">")
    path = envi(tmp_path, values, interleave=interleave, data_type=code, byte_order=big, header_offset=3)
    assert assert_is_the_cube(path).units == "unknown"


@pytest.mark.parametrize(
    "fields",
    [
        {"wavelength": "{" + ", ".join(map(str, 1e4 / AXIS)) + "}", "wavelength_units": "Micrometers"},
        {"wavelength": None, "band_names": "{" + ", ".join(f"{each} cm-1" for each in AXIS) + "}"},
    ],
)
def test_envi_axes_stated_otherwise(tmp_path, fields):
    assert_is_the_cube(envi(tmp_path, **fields))


@pytest.mark.parametrize(
    ("stated", "size_um"), [("{5.5, 5.5, units=Micrometers}", 5.5), ("{1.0, 1.0}", None)]
)
def test_envi_pixel_sizes(tmp_path, stated, size_um):
    assert histostream.read(envi(tmp_path, pixel_size=stated)).pixel_size_um == size_um


def test_scaled_envi_integers_are_brought_to_their_units(tmp_path):
    stored = (CUBE * 100).astype("<i2")
    stored[1, 2] = -9999
    path = envi(tmp_path, stored, data_type=2, reflectance_scale_factor=100, data_ignore_value=-9999)
    np.testing.assert_allclose(histostream.read(path), np.where(stored < 0, np.nan, CUBE), rtol=1e-6)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"lines": 10**17}, "truncated, or its header is damaged"),
        ({"samples": 4}, "holds more than the 4 x 3 pixels"),
        ({"samples": None}, "'samples' is ''"),
        ({"header_offset": -1}, "'header offset' is '-1'"),
        ({"interleave": None}, "one of bsq, bil, bip"),
        ({"data_type": 6}, "'data type' is '6'"),
        ({"wavelength": "{1800, 1798}"}, "2 wavenumbers for 7 points"),
        ({"wavelength": "{1800, 1798"}, "no closing brace"),
    ],
)
def test_a_bad_envi_header_is_refused(tmp_path, fields, message):
    with pytest.raises(InputError, match=message):
        histostream.read(envi(tmp_path, **fields))


KEYS = ["samples", "lines", "bands", "data_type", "byte_order", "interleave", "wavelength", "pixel_size"]
KEYS += [
    "wavelength_units",
    "data_gain_values",
    "data_ignore_value",
    "reflectance_scale_factor",
    "band_names",
]
VALUES = st.sampled_from([None, "", 0, 1, 3, -1, 10**30, "nan", "1e999", "{", "{}", "{0, inf}", "nm", "bsq"])


@given(st.dictionaries(st.sampled_from(KEYS), VALUES, max_size=3))
def test_fuzzed_envi_headers_are_read_or_refused(tmp_path_factory, fields):
    with suppress(InputError):
        assert histostream.read(envi(tmp_path_factory.mktemp("fuzz"), **fields)).size == CUBE.size


def test_half_a_pair_in_a_batch_is_not_passed_over(tmp_path):
    envi(tmp_path)
    (tmp_path / "b.img").write_bytes(b"1234")
    with pytest.raises(InputError, match=r"b\.img: needs b\.hdr"):
        file_samples([tmp_path], Layout())


def test_a_changed_companion_is_another_tile(tmp_path):
    before = file_samples([envi(tmp_path)], Layout())[0].tiles[0].key
    (tmp_path / "a.img").write_bytes((CUBE + 1).tobytes() + b"\0")
    assert file_samples([tmp_path / "a.hdr"], Layout())[0].tiles[0].key != before


def test_an_opus_series_with_sides_is_an_image(tmp_path):
    assert assert_is_the_cube(saved(tmp_path / "a.12", opus_image(CUBE))).units == "absorbance"


@pytest.mark.parametrize(
    "save", [savemat, partial(savemat, do_compression=True), savemat_73], ids=["6", "7", "7.3"]
)
class TestMatlab:
    @pytest.mark.parametrize(
        "variables",
        [
            {"C": CUBE, "WN": AXIS[:, None], "mean": CUBE.mean((0, 1)), "x": 500 + np.arange(7.0)},
            {"a": CUBE.transpose(2, 0, 1), "b": AXIS, "index": np.arange(1.0, 8)},
            {"image": {"data": CUBE, "xaxis": AXIS, "note": "core 1", "inner": {"n": 3}}},
            {"raw": CUBE + 1, "cube": CUBE, "wavenumbers": AXIS},
        ],
    )
    def test_a_cube_is_found_by_its_shape(self, tmp_path, save, variables):
        save(tmp_path / "a.mat", variables)
        assert assert_is_the_cube(tmp_path / "a.mat").units == "unknown"

    def test_stated_units_and_pixel_size(self, tmp_path, save):
        save(tmp_path / "a.mat", {"a": CUBE, "b": AXIS, "units": "Absorbance", "pixel_size_um": 5.5})
        cube = histostream.read(tmp_path / "a.mat")
        assert (cube.units, cube.pixel_size_um) == ("absorbance", 5.5)

    @pytest.mark.parametrize(
        "variables",
        [{"X": CUBE[0], "wn": AXIS}, {"X": CUBE[0].T, "wn": AXIS}, {"AB": np.vstack([AXIS, CUBE[0]]).T}],
    )
    def test_a_matrix_is_a_list_of_spectra(self, tmp_path, save, variables):
        save(tmp_path / "a.mat", variables)
        np.testing.assert_array_equal(histostream.read(tmp_path / "a.mat"), CUBE[0])

    @pytest.mark.parametrize(
        ("variables", "message"),
        [
            ({"a": CUBE}, "no wavenumbers among 'a'"),
            ({"a": CUBE, "b": CUBE, "wn": AXIS}, "'a', 'b' could each be the spectra"),
            ({"a": CUBE, "p": AXIS, "q": AXIS + 1}, "could each be the wavenumbers"),
            ({"a": CUBE, "wn": AXIS[:6]}, "has 6 points"),
            ({"a": np.eye(7), "wn": AXIS}, "is square"),
        ],
    )
    def test_doubt_is_named(self, tmp_path, save, variables, message):
        save(tmp_path / "a.mat", variables)
        with pytest.raises(InputError, match=message):
            histostream.read(tmp_path / "a.mat")

    def test_a_truncated_file_is_refused_before_any_work(self, tmp_path, save):
        save(path := tmp_path / "a.mat", {"wn": AXIS, "a": CUBE})
        with pytest.raises(InputError, match="truncated"):
            file_samples([saved(path, path.read_bytes()[:-50])], Layout())


def test_an_absurd_matlab_cube_is_refused_unread(tmp_path):
    savemat_73(path := tmp_path / "a.mat", {"wn": AXIS})
    with h5py.File(path, "r+") as file:
        file.create_dataset("cube", (7, 10**5, 10**5), "f8", chunks=(7, 8, 8))
    with pytest.raises(InputError, match="over the limit"):
        histostream.read(path)


def test_a_mat_file_of_labels_is_no_sample(tmp_path):
    Image.new("RGB", (5, 3)).save(tmp_path / "picture.png")
    savemat(tmp_path / "labels.mat", {"nuclei": np.eye(3)})
    assert [sample.id for sample in file_samples([tmp_path], Layout())] == ["picture"]
    savemat(tmp_path / "core.mat", {"a": CUBE, "b": AXIS})
    assert [sample.id for sample in file_samples([tmp_path], Layout())] == ["core"]


def test_an_unknown_format_is_told_the_known_ones(tmp_path):
    with pytest.raises(InputError, match=r"a\.spc.*export it as one of \.fsm"):
        histostream.read(saved(tmp_path / "a.spc", b"\0K" + bytes(600)))


def test_the_edge_knows_every_kind_of_file_that_the_host_reads():
    kinds = {*READERS, *SUFFIXES} - {".zarr"}  # a folder
    assert {kind for kind in kinds if not data_sets([f"a{kind}"])} == set()


def test_a_folder_of_spectra_is_read_in_order_of_number(tmp_path):
    for number, spectrum in zip((1, 2, 10), CUBE[0], strict=False):
        np.savetxt(tmp_path / f"s{number}.csv", np.c_[AXIS, spectrum], delimiter=",")
    (tmp_path / "labels.csv").write_text("path,label\ns1.csv,normal\n")
    spectra = histostream.read(tmp_path)
    assert spectra.dims == ("file", "wavenumber")
    np.testing.assert_array_equal(spectra, CUBE[0, :3])
    assert [sample.id for sample in file_samples([tmp_path], Layout())] == ["s1", "s2", "s10"]
    np.savetxt(tmp_path / "s3.csv", np.c_[AXIS + 1, AXIS * 0], delimiter=",")
    with pytest.raises(InputError, match="differ in wavenumbers"):
        histostream.read(tmp_path)
