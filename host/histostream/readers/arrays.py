"""NumPy files, and OME-Zarr or plain Zarr stores."""

from functools import partial
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from histostream.readers.stack import Stack, micrometres, reading, square_side
from histostream_protocol.errors import InputError

_ZARR_MARKS = ("zarr.json", ".zgroup", ".zarray")


def open_npy(path: Path) -> Stack:
    with reading(path, "a NumPy array of numbers"):
        mapped = npy.open_memmap(path, "r")
    return Stack(path, mapped.shape, _axes(mapped.shape), mapped.dtype, partial(np.load, path))


def open_npz(path: Path) -> Stack:
    with reading(path, "a NumPy archive"), ZipFile(path) as archive:
        if len(names := archive.namelist()) != 1:
            raise InputError(f"{path}: holds {len(names)} arrays; save the image alone, with numpy.save")
        with archive.open(names[0]) as member:
            npy.read_magic(member)
            shape, _, dtype = npy.read_array_header_1_0(member)

    def load() -> NDArray[Any]:
        with np.load(path) as arrays:
            return np.asarray(arrays[names[0]])

    return Stack(path, shape, _axes(shape), dtype, load)


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in _ZARR_MARKS)


def open_zarr(path: Path) -> Stack:
    """The finest level of an OME-Zarr 0.4 or 0.5 image; of bioformats2raw's series, the first."""
    import zarr

    with reading(path, "an OME-Zarr image"):
        node: Any = zarr.open(path, mode="r")
        if isinstance(node, zarr.Array):
            return Stack(path, node.shape, _axes(node.shape), node.dtype, partial(np.asarray, node))
        if "bioformats2raw.layout" in _ome(node):
            node = node["0"]
        if "multiscales" not in _ome(node):
            raise InputError(f"{path}: a Zarr group that is no image; give one of the images inside it")
        image = _ome(node)["multiscales"][0]
        finest, axes = image["datasets"][0], image["axes"]
        array, letters = node[finest["path"]], "".join(_letter(axis) for axis in axes)
        transforms = (*finest["coordinateTransformations"], *image.get("coordinateTransformations", ()))
        steps = np.prod([each["scale"] for each in transforms if each["type"] == "scale"], axis=0).tolist()
        steps_um = {
            letter: micrometres(step, axis.get("unit", ""))
            for letter, step, axis in zip(letters, steps, axes, strict=True)
        }
        labels = tuple(each.get("label", "") for each in _ome(node).get("omero", {}).get("channels", ()))
        return Stack(
            path,
            array.shape,
            letters,
            array.dtype,
            partial(np.asarray, array),
            pixel_size_um=square_side(steps_um["X"], steps_um["Y"]),
            z_step_um=steps_um.get("Z"),
            labels=labels if len(labels) == np.prod(array.shape[:-2]) else None,
            simulated=node.attrs.get("histostream", {}).get("simulated") or None,
        )


def _ome(group: Any) -> Any:
    return group.attrs.get("ome", group.attrs)


def _letter(axis: dict[str, str]) -> str:
    name = axis["name"].upper()
    return name if name in ("X", "Y", "Z") else {"time": "T", "channel": "C"}.get(axis.get("type", ""), "Q")


def _axes(shape: tuple[int, ...]) -> str:
    """A bare array ends with y and x, unless its first two axes are far more like an image's."""
    side = min(shape[:2]) if len(shape) == 3 else 0
    if side > 16 and (shape[2] <= max(16, side / 2) or shape[0] == shape[1] > shape[2]):
        return "YXS" if shape[2] in (3, 4) else "YXC"
    return "YX".rjust(len(shape), "Q")
