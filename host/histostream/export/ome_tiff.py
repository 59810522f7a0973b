"""A stored image as a tiled, pyramidal OME-TIFF, written a strip at a time."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from histostream.core.result import SIMULATED, Layer, Scale
from histostream.export.results import Level, StoredResults
from histostream.report.colours import rgb
from histostream.report.preview import NOT_MEASURED, level_strides
from histostream.report.record import Record, StoredImage
from histostream.report.svg import for_xml
from histostream_protocol.release import software

_TILE = 512
_STRIP = 16 * _TILE
_BUFFER_BYTES = 2**24
_CLASSIC_BYTES = 2**31
"""Of pixels, up to which a file is sure to stay within the 4 GiB of a plain TIFF."""
_PHOTOGRAPH = [(name, Scale(0, 255)) for name in ("red", "green", "blue")]


def write_ome_tiff(results: StoredResults, image: StoredImage, path: Path) -> None:
    """Floats, a channel for each layer. A colour picture is 8-bit RGB, as viewers expect of one."""
    strides, layers = level_strides(image.lattice.shape), len(image.layers)
    coloured = [(layer.name, layer.legend) for layer in image.layers] == _PHOTOGRAPH
    large = 4 * layers * math.prod(image.lattice.shape) > _CLASSIC_BYTES
    with tifffile.TiffWriter(path, bigtiff=large, ome=True) as tiff:
        for depth, stride in enumerate(strides):
            level = results.level(image, depth)
            tile = tuple(min(_TILE, 16 * math.ceil(side / 16)) for side in level.shape)
            options: dict[str, Any] = {"subfiletype": 1}
            if depth == 0:
                options = {
                    "subifds": len(strides) - 1,
                    "metadata": _metadata(results.record, image, coloured),
                }
            if results.record.units == "µm":
                per_cm = 1e4 / (image.lattice.step * stride)
                options |= {"resolution": (per_cm, per_cm), "resolutionunit": "centimeter"}
            tiff.write(
                _colour_tiles(level) if coloured else (t for n in range(layers) for t in _tiles(level, n)),
                shape=(*level.shape, 3) if coloured else (layers, *level.shape),
                dtype=np.uint8 if coloured else np.float32,
                photometric="rgb" if coloured else "minisblack",
                tile=tile,
                compression="zlib",
                compressionargs={"level": 1},
                buffersize=_BUFFER_BYTES,
                **options,
            )


def _tiles(level: Level, layer: int) -> Iterator[NDArray[np.float32]]:
    height, width = level.shape
    for top, left in product(range(0, height, _TILE), range(0, width, _STRIP)):
        strip = level.read(layer, top, left, _TILE, _STRIP)
        for start in range(0, strip.shape[1], _TILE):
            yield strip[:, start : start + _TILE].copy()


def _colour_tiles(level: Level) -> Iterator[NDArray[np.uint8]]:
    for bands in zip(*(_tiles(level, layer) for layer in range(3)), strict=True):
        colours = np.stack(bands, axis=-1)
        yield np.where(np.isnan(colours), rgb(NOT_MEASURED), colours).astype(np.uint8)


def _metadata(record: Record, image: StoredImage, coloured: bool) -> dict[str, Any]:
    planes, (x, y) = 1 if coloured else len(image.layers), image.lattice.origin
    unit = "µm" if record.units == "µm" else "pixel"
    mark = f"{SIMULATED}: {record.simulation}." if record.simulation else ""
    position = {"PositionX": x, "PositionY": y, "PositionXUnit": unit, "PositionYUnit": unit}
    metadata: dict[str, Any] = {
        "axes": "YXS" if coloured else "CYX",
        "Creator": software(),
        "Name": for_xml(f"{record.sample} {image.name}") + (f" ({SIMULATED})" if mark else ""),
        "Description": f"{mark} The position is that of the top-left corner.".strip(),
        "Plane": {key: [value] * planes for key, value in position.items()},
    }
    if unit == "µm":
        metadata |= {"PhysicalSizeX": image.lattice.step, "PhysicalSizeY": image.lattice.step}
        metadata |= {"PhysicalSizeXUnit": unit, "PhysicalSizeYUnit": unit}
    if not coloured:
        metadata["Channel"] = {"Name": [for_xml(layer.name) for layer in image.layers]}
        metadata["MapAnnotation"] = dict(_meanings(image.layers))
    return metadata


def _meanings(layers: Sequence[Layer]) -> Iterator[tuple[str, str]]:
    for layer in layers:
        text = f"{layer.title} ({layer.units})" if layer.units else layer.title
        if not isinstance(layer.legend, Scale):
            text += ": " + "; ".join(f"{value} = {each.name}" for value, each in enumerate(layer.legend))
        yield for_xml(layer.name), for_xml(text)
