"""Whole slides, through OpenSlide. They are read a region at a time, and may be of any size."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import lru_cache, partial
from itertools import pairwise, product
from os import cpu_count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from histostream.core.tile import Pixels, Tile
from histostream.readers.stack import COARSEST_UM, Stack, reading
from histostream_protocol.errors import InputError

SUFFIXES = (".svs", ".ndpi", ".scn", ".mrxs", ".bif", ".svslide", ".czi")
MAX_PIXELS = 10**11

_PART = 3072
_STRIPS = min(4, cpu_count() or 1)


def open_slide(path: Path, pixel_size_um: float | None = None) -> Stack:
    """The finest level, within the scanned bounds as in QuPath. Its label and overview are never read."""
    with reading(path, "a slide that OpenSlide reads", extra="slides"):
        slide = _opened(path, path.stat().st_mtime_ns)
        stated = slide.properties
        left, top, width, height = (
            int(stated.get(f"openslide.bounds-{key}", whole))
            for key, whole in zip(("x", "y", "width", "height"), (0, 0, *slide.dimensions), strict=True)
        )
        own_um = float(stated.get("openslide.mpp-x", 0))
    if height * width > MAX_PIXELS:
        raise InputError(
            f"{path}: {width} x {height} pixels are over the limit of {MAX_PIXELS:,}; cut it into parts"
        )
    region = partial(_region, path, (top, left))
    return Stack(
        path,
        (height, width, 3),
        "YXS",
        np.dtype(np.uint8),
        lambda: np.moveaxis(region(0, 0, height, width), 0, -1),
        pixel_size_um or (own_um if 0 < own_um < COARSEST_UM else None),
        region=region,
    )


def in_parts(whole: Tile, region: Callable[[int, int, int, int], NDArray[Any]]) -> list[Tile]:
    """Equal tiles, row by row. The last of a row or column moves back by the few pixels that it lacks."""
    (x, y), step = whole.origin, whole.pixel_size_um or 1
    height, width = shape = [math.ceil(side / math.ceil(side / _PART)) for side in whole.shape]
    tops, lefts = (
        [min(start, side - part) for start in range(0, side, part)]
        for side, part in zip(whole.shape, shape, strict=True)
    )
    return [
        replace(
            whole,
            key=f"{whole.key} {top} {left} {shape}",
            origin=(x + left * step, y + top * step),
            shape=(height, width),
            read=partial(_pixels, region, top, left, height, width),
        )
        for top, left in product(tops, lefts)
    ]


def _pixels(region: Callable[..., NDArray[Any]], *box: int) -> Pixels:
    return Pixels(region(*box))


@lru_cache(1)  # each open slide keeps a cache of its own, and a batch must not keep them all
def _opened(path: Path, version: int) -> Any:
    from openslide import OpenSlide

    return OpenSlide(path)


def _region(
    path: Path, corner: tuple[int, int], top: int, left: int, height: int, width: int
) -> NDArray[Any]:
    """(3, y, x). What was not scanned is white, like glass."""
    values = np.empty((height, width, 3), np.uint8)

    def decode(rows: tuple[int, int]) -> None:
        size = width, rows[1] - rows[0]
        strip = slide.read_region((corner[1] + left, corner[0] + top + rows[0]), 0, size)
        (glass := Image.new("RGB", size, "white")).paste(strip, mask=strip)
        values[rows[0] : rows[1]] = np.asarray(glass)

    with reading(path, "a slide that OpenSlide reads"), ThreadPoolExecutor(_STRIPS) as pool:
        slide = _opened(path, path.stat().st_mtime_ns)
        list(pool.map(decode, pairwise(np.unique(np.linspace(0, height, _STRIPS + 1, dtype=int)).tolist())))
    return np.moveaxis(values, -1, 0)
