"""Whatever a camera or scanner stored as an 8-bit picture, and that as density and in CIE L*a*b*."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from histostream.core.tile import Pixels
from histostream.he.names import RGB
from histostream_protocol.errors import InputError

Picture = NDArray[np.uint8]
"""(y, x, 3): red, green and blue."""
Planes = NDArray[np.float32]
"""(channel, y, x)."""

STRAY_LIGHT = 8
"""In counts. It keeps noise in the darkest nuclei from dominating."""
DENSITY = -np.log((np.arange(256, dtype=np.float32) + STRAY_LIGHT) / (255 + STRAY_LIGHT))
"""The optical density of each count."""

_DEPTHS = (8, 10, 12, 14, 16)
_OVERSHOOT = 2.0
"""Floats that were scaled to the glass pass 1 by their noise."""

_CODED = np.arange(256) / 255
_LINEAR = np.where(_CODED > 0.04045, ((_CODED + 0.055) / 1.055) ** 2.4, _CODED / 12.92).astype(np.float32)
_TO_XYZ = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
)
_TO_WHITE_SHARES = (_TO_XYZ / _TO_XYZ.sum(axis=1, keepdims=True)).astype(np.float32)


def eight_bits(pixels: Pixels, full_scale: float | None, source: str) -> Picture:
    """Transparent and NaN pixels become glass. Without `full_scale`, the brightest value tells the depth."""
    values, names = pixels.values, [name.casefold() for name in pixels.channels or ()]
    if set(RGB) <= set(names) <= {*RGB, "unspecified"} and len(names) <= 4:
        values = values[[names.index(name) for name in RGB]]
    if len(values) not in (3, 4):
        found = "is a grey picture, or one with a palette" if len(values) < 3 else f"has {len(values)} planes"
        raise InputError(f"{source}: {found}, and stains are told by colour; save it as RGB")
    colours, alpha = np.moveaxis(values[:3], 0, -1), values[3] if len(values) == 4 else None
    if values.dtype != np.uint8 or full_scale not in (None, 255) or pixels.dark:
        counts = colours.astype(np.float32)
        if pixels.dark:
            counts -= pixels.dark.mean[..., None]
        counts *= np.float32(255 / (full_scale or _full_scale(colours)))
        colours = np.fmin(np.maximum(np.rint(counts), 0), 255).astype(np.uint8)
    if alpha is not None and np.min(alpha) < (opaque := _full_scale(alpha)):
        cover = np.fmax(alpha, 0, dtype=np.float32)[..., None] / np.float32(opaque)
        colours = 255 - np.rint((255 - colours) * np.fmin(cover, 1)).astype(np.uint8)
    return np.ascontiguousarray(colours)


def from_density(density: NDArray[np.float32]) -> Picture:
    light = (255 + STRAY_LIGHT) * np.exp(-density.clip(0, DENSITY[0]))
    return np.asarray(np.rint(light - STRAY_LIGHT), np.uint8)


def lab(picture: Picture) -> Planes:
    """Of sRGB, under its own white (D65)."""
    shares = _TO_WHITE_SHARES @ _LINEAR.take(picture).reshape(-1, 3).T
    roots, dark = np.cbrt(shares), shares <= 0.008856
    roots[dark] = 7.787 * shares[dark] + 16 / 116
    x, y, z = roots.reshape(3, *picture.shape[:2])
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)])


def _full_scale(values: NDArray[Any]) -> float:
    """Cameras store 10 or 12 bits in 16, and a bright-field picture always uses the top ones."""
    is_float = values.dtype.kind == "f"
    brightest = float(values.max(initial=0, where=np.isfinite(values)) if is_float else values.max())
    if is_float and brightest <= _OVERSHOOT:
        return 1.0
    slack = 1.1 if is_float else 1
    return next((2.0**bits - 1 for bits in _DEPTHS if brightest < slack * 2**bits), brightest)
