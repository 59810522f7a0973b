"""PNG, JPEG and BMP files, and TIFFs whose colours are not RGB."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageMode

from histostream.readers.stack import Stack, reading

_PNG_BIT_DEPTH = 24
"""Its place in the file."""


def open_picture(path: Path, *, palette_indices: bool = False) -> Stack:
    with _opened(path) as image, path.open("rb") as file:
        mode, (width, height) = image.mode, image.size
        deep = image.format == "PNG" and file.read(_PNG_BIT_DEPTH + 1)[-1] == 16
        if mode in ("RGB", "CMYK", "YCbCr", "LAB") or (mode == "P" and not palette_indices):
            mode = "RGBA" if image.has_transparency_data else "RGB"
    described = ImageMode.getmode(mode)
    shape = (height, width, len(described.bands)) if len(described.bands) > 1 else (height, width)
    if deep and len(shape) == 3:  # Pillow would keep only eight bits of each colour
        return Stack(path, shape, "YXS", np.dtype(np.uint16), partial(_load_deep, path))
    return Stack(path, shape, "YXS"[: len(shape)], np.dtype(described.typestr), partial(_load, path, mode))


def _load_deep(path: Path) -> NDArray[Any]:
    from imagecodecs import png_decode

    values: NDArray[Any] = png_decode(path.read_bytes())
    return values[..., [0, 0, 0, 1]] if values.shape[2] == 2 else values


def _load(path: Path, mode: str) -> NDArray[Any]:
    with _opened(path) as image:
        return np.array(image.convert(mode))


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    quiet = warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning)
    with reading(path, "a picture"), quiet, Image.open(path) as image:
        yield image
