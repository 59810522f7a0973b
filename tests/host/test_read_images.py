"""`histostream.read` on images that other programs wrote."""

import imagecodecs
import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image

import histostream
from histostream_protocol.errors import InputError

STACK = np.random.default_rng(0).integers(0, 2**16, (3, 20, 30), np.uint16)


def test_a_micro_manager_stack_equals_the_planes_that_fiji_exported(data):
    folder = data / "nonlinear" / "formats"
    stack = histostream.read(folder / "181003_multi_pos_time_course_1_MMStack.ome.tif")
    assert list(stack.sizes.items()) == [("time", 10), ("position", 2), ("y", 256), ("x", 256)]
    assert (stack.dtype, stack.attrs["pixel_size_um"]) == (np.uint16, pytest.approx(5.2304))
    np.testing.assert_array_equal(stack[3, 0], histostream.read(folder / "181003_P1_T3.tif"))
    np.testing.assert_array_equal(stack[7, 1], histostream.read(folder / "181003_P2_T7.tif"))


def test_a_big_endian_hyperstack_equals_pillows_reading(data):
    stack = histostream.read(path := data / "nonlinear" / "formats" / "input7_uint8_zcyx.tif")
    assert list(stack.sizes.items()) == [("z", 25), ("channel", 2), ("y", 50), ("x", 50)]
    assert stack.attrs["z_step_um"] == pytest.approx(0.0545, abs=1e-4)
    with Image.open(path) as pages:
        pages.seek(2 * 12 + 1)
        np.testing.assert_array_equal(stack[12, 1], np.asarray(pages))


def ome_zarr(path, version):
    axes = [
        {"name": "c", "type": "channel"},
        *({"name": n, "type": "space", "unit": "nanometer"} for n in "yx"),
    ]
    datasets = [{"path": "full", "coordinateTransformations": [{"type": "scale", "scale": [1, 330, 330]}]}]
    ome = {"version": version, "multiscales": [{"axes": axes, "datasets": datasets}]}
    old = version == "0.4"
    group = zarr.create_group(path, zarr_format=2 if old else 3, attributes=ome if old else {"ome": ome})
    group.create_array("full", data=STACK)


def tiff(**options):
    return lambda path: tifffile.imwrite(path, STACK, photometric="minisblack", **options)


WRITERS = {
    "big-endian.TIF": (tiff(byteorder=">", compression="lzw"), None),
    "printable.tif": (tiff(resolution=(72, 72), resolutionunit="inch"), None),
    "a.ome.tiff": (tiff(metadata={"axes": "CYX", "PhysicalSizeX": 330, "PhysicalSizeXUnit": "nm"}), 0.33),
    "imagej.tif": (tiff(imagej=True, resolution=(1 / 0.33,) * 2, metadata={"unit": "micron"}), 0.33),
    "oblong.ome.tif": (tiff(metadata={"axes": "CYX", "PhysicalSizeX": 0.3, "PhysicalSizeY": 0.6}), None),
    "oblong.tif": (tiff(imagej=True, resolution=(3, 6), metadata={"unit": "micron"}), None),
    "big-endian.npy": (lambda path: np.save(path, np.asfortranarray(STACK.astype(">u2"))), None),
    "a.npz": (lambda path: np.savez_compressed(path, frames=STACK), None),
    "old.zarr": (lambda path: ome_zarr(path, "0.4"), 0.33),
    "new.ome.zarr": (lambda path: ome_zarr(path, "0.5"), 0.33),
}


@pytest.mark.parametrize("name", WRITERS)
def test_values_and_pixel_size_are_kept(tmp_path, name):
    write, pixel_size_um = WRITERS[name]
    write(tmp_path / name)
    found = histostream.read(tmp_path / name)
    np.testing.assert_array_equal(found.values, STACK, strict=True)
    assert found.dims[1:] == ("y", "x")
    assert found.attrs["pixel_size_um"] == pytest.approx(pixel_size_um)


@pytest.mark.parametrize(
    ("shape", "image"),
    [
        ((64, 64, 51), (64, 64)),
        ((120, 200, 51), (120, 200)),
        ((51, 64, 48), (64, 48)),
        ((99, 32, 32), (32, 32)),
    ],
)
def test_a_bare_cube_may_have_its_planes_first_or_last(tmp_path, shape, image):
    np.save(tmp_path / "cube.npy", np.zeros(shape, np.uint8))
    sizes = histostream.read(tmp_path / "cube.npy").sizes
    assert (sizes["y"], sizes["x"]) == image


def test_a_series_is_read_by_number(tmp_path):
    for number, plane in zip((2, 10, 100), STACK, strict=True):
        Image.fromarray(plane).save(tmp_path / f"frame{number}.png")
    for path in (tmp_path, tmp_path / "frame*.png"):
        np.testing.assert_array_equal(histostream.read(path).values, STACK, strict=True)


def test_colour_pictures_keep_their_depth(tmp_path):
    deep = np.ascontiguousarray(STACK.transpose(1, 2, 0))
    (tmp_path / "deep.png").write_bytes(imagecodecs.png_encode(deep))
    np.testing.assert_array_equal(histostream.read(tmp_path / "deep.png"), deep)
    Image.new("RGB", (30, 20), (200, 100, 50)).save(tmp_path / "flat.jpg")
    found = histostream.read(tmp_path / "flat.jpg")
    assert found.dims == ("y", "x", "colour")
    assert np.abs(found.values - np.array([200, 100, 50])).max() <= 2


@pytest.mark.parametrize("name", ["imagej.tif", "big-endian.npy", "a.npz"])
def test_a_truncated_file_is_refused(tmp_path, name):
    WRITERS[name][0](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:2500])
    with pytest.raises(InputError, match="truncated"):
        histostream.read(path)
