"""Plain, OME, ImageJ and Micro-Manager TIFF files."""

import logging
import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile
from numpy.typing import NDArray

from histostream.readers.pictures import open_picture
from histostream.readers.slides import open_slide
from histostream.readers.stack import COARSEST_UM, Stack, micrometres, reading, square_side
from histostream_protocol.errors import InputError

_SLIDE_PIXELS = 4096**2

# tifffile logs a fault and carries on with part of the file; the checks here refuse such files instead.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)


def open_tiff(path: Path) -> Stack:
    with reading(path, "a TIFF"), tifffile.TiffFile(path) as tiff:
        if not tiff.pages:
            raise InputError(f"{path}: truncated before its first image; copy or save it again")
        ome = _ome_pixels(tiff)
        if _is_slide(tiff):
            return open_slide(path, _spacings_um(tiff, ome)[0])
        images = _images(tiff)
        first = images[0]
        if len(shapes := {str(series.shape) for series in images}) > 1:
            sizes = " and ".join(sorted(shapes)[:3])
            raise InputError(f"{path}: holds images of unequal sizes, {sizes}; save frames of one size")
        shape, axes = first.shape, first.axes
        if len(images) > 1:  # OME's images are places; any other such file was saved frame by frame
            shape, axes = (len(images), *shape), ("R" if tiff.is_ome else "Q") + axes
        names = _names(tiff, ome, shape, axes)
        stack = Stack(path, shape, axes, first.dtype, partial(_load, path), *_spacings_um(tiff, ome), names)
        if _cut_short(tiff):
            raise InputError(f"{path}: truncated at {tiff.filehandle.size:,} bytes; copy or save it again")
        if not _needs_converting(first.keyframe):
            return stack
        if len(shape) > 3:
            raise InputError(f"{path}: is a stack in CMYK, YCbCr or L*a*b*; save it as RGB or as grey planes")
        return replace(open_picture(path), pixel_size_um=stack.pixel_size_um)


def _images(tiff: tifffile.TiffFile) -> list[tifffile.TiffPageSeries]:
    """Without the thumbnails that camera software puts after a picture."""
    first, *others = tiff.series
    return [first, *(each for each in others if not each.keyframe.is_reduced or each.shape == first.shape)]


def _needs_converting(page: tifffile.TiffPage) -> bool:
    """A palette is left alone: on a measurement or a mask it is only for display."""
    kinds = tifffile.PHOTOMETRIC
    if page.photometric == kinds.YCBCR:
        return page.compression != tifffile.COMPRESSION.JPEG  # whose decoder gives RGB
    return page.photometric in (kinds.SEPARATED, kinds.CIELAB)


def _names(
    tiff: tifffile.TiffFile, ome: ElementTree.Element | None, shape: tuple[int, ...], axes: str
) -> tuple[str, ...] | None:
    """One for each plane: ImageJ's labels or OME's channels."""
    page, sides = tiff.pages.first, [side for side, axis in zip(shape, axes, strict=True) if axis not in "YX"]
    names = (tiff.imagej_metadata or {}).get("Labels")
    if ome is not None and "C" in axes:
        channels = [each.get("Name", "") for each in ome.iterfind("{*}Channel")]
        if any(channels) and len(channels) == shape[axes.index("C")]:
            at = axes.replace("YX", "").index("C")
            names = [channels[plane[at]] for plane in np.ndindex(*sides)]
    elif page.photometric == tifffile.PHOTOMETRIC.RGB and page.extrasamples == (0,):
        names = ["red", "green", "blue", "unspecified"]  # padding, which must not pass for transparency
    return tuple(names) if isinstance(names, list) and len(names) == math.prod(sides) else None


def _ome_pixels(tiff: tifffile.TiffFile) -> ElementTree.Element | None:
    return ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Pixels") if tiff.ome_metadata else None


def _is_slide(tiff: tifffile.TiffFile) -> bool:
    """A colour picture in tiles, which is large or is followed by smaller ones."""
    page = tiff.pages.first
    in_colour = page.is_tiled and page.axes == "YXS" and page.samplesperpixel >= 3 and page.dtype == np.uint8
    large = page.imagewidth * page.imagelength > _SLIDE_PIXELS
    return tiff.is_bif or bool(in_colour and (large or any(each.shape != page.shape for each in tiff.pages)))


def _load(path: Path) -> NDArray[Any]:
    with tifffile.TiffFile(path) as tiff:
        parts = [series.asarray() for series in _images(tiff)]
    return parts[0] if len(parts) == 1 else np.stack(parts)


def _cut_short(tiff: tifffile.TiffFile) -> bool:
    handle, layout = tiff.filehandle, tiff.tiff
    pages = list(tiff.pages)
    handle.seek(tiff.pages.next_page_offset or 0)
    chain_ends = handle.read(layout.offsetsize) == bytes(layout.offsetsize)
    ends = (sum(strip) for page in pages for strip in zip(page.dataoffsets, page.databytecounts, strict=True))
    return not chain_ends or max(ends) > handle.size


def _spacings_um(
    tiff: tifffile.TiffFile, ome: ElementTree.Element | None
) -> tuple[float | None, float | None]:
    """Of pixels and of planes. A bare resolution counts only per centimetre: a dpi value is a printer's."""
    if ome is not None:
        x, y, z = (
            micrometres(float(ome.get(key, 0)), ome.get(f"{key}Unit", "µm"))
            for key in ("PhysicalSizeX", "PhysicalSizeY", "PhysicalSizeZ")
        )
        return square_side(x, y or x), z
    page, imagej = tiff.pages.first, tiff.imagej_metadata or {}
    size = square_side(*(1 / (each or math.inf) for each in page.resolution)) or 0
    if unit := imagej.get("unit"):
        return micrometres(size, unit), micrometres(imagej.get("spacing", 0), unit)
    size_um = 1e4 * size if page.resolutionunit == tifffile.RESUNIT.CENTIMETER else 0
    return (size_um if 0 < size_um < COARSEST_UM else None), None
