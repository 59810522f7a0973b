"""The camera's offset and noise, from frames that come without dark ones.

An offset that is left in pulls R towards 1, and the picture does not show it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SAMPLES = 40_000
_MIN_PIXELS = 32
_MODEL_ERROR = 0.01
_DARKEST_SHARE = 0.006


@dataclass(frozen=True)
class Estimate:
    level: float
    noise: float
    from_empty_pixels: bool


def estimate_dark(here: NDArray[np.float32], around: NDArray[np.float32]) -> Estimate:
    """From (16, n) pixels and the means of their neighbours, as `sample_pixels` gives them."""
    recorded = here.any(axis=0)
    if np.count_nonzero(recorded) < _MIN_PIXELS:
        return Estimate(0, 0, True)
    if recorded.all():
        return _estimate(here, around)
    # Pixels of exactly zero are padding if the rest has a floor of its own, and else the dark level.
    rest = _estimate(here[:, recorded], around[:, recorded])
    return rest if rest.from_empty_pixels else Estimate(0, noise_below(here[:, recorded]), True)


def _estimate(here: NDArray[np.float32], around: NDArray[np.float32]) -> Estimate:
    """Pixels are chosen by their neighbours, so that their own noise does not decide which are darkest."""
    dim = here[:, _lowest(around.sum(axis=0), _DARKEST_SHARE)].astype(np.float64)
    dimmest = dim[:, np.argsort(dim.mean(axis=0))[: dim.shape[1] // 4]]
    noise = float(np.std(dimmest[0::4] + dimmest[1::4] - dimmest[2::4] - dimmest[3::4])) / 2
    dim = dim[:, _at_floor(dim.mean(axis=0), 2 * noise)]
    extinct = here.flat[_lowest(around.ravel(), _DARKEST_SHARE / 16)].astype(np.float64)
    crossed = float(extinct[_at_floor(extinct, 5 * noise)].mean())
    # SHG is polarised, so a pixel with any signal differs from frame to frame by more than noise.
    if np.sqrt(dim.var(axis=0, ddof=1).mean()) <= 1.2 * noise and dim.mean() <= crossed + noise / 2:
        return Estimate(float(dim.mean()), float(dim.std()), True)
    # An analyser that extinguishes some fibre shows the offset; the model tells whether any does.
    modelled = max(_fibre_model_level(here), 0)
    level = crossed if crossed - modelled < _MODEL_ERROR * (float(here.mean()) - modelled) else modelled
    return Estimate(level, min(noise, float(dim.std(axis=1).min())), False)


def _at_floor(values: NDArray[np.float64], reach: float) -> NDArray[np.bool_]:
    """Leaves out hot pixels, dead ones and specks of signal."""
    return np.asarray(np.abs(values - np.quantile(values, 0.1, method="lower")) <= reach)


def noise_below(dark_subtracted: NDArray[np.floating]) -> float:
    """Light only adds, so whatever lies below the dark level is noise."""
    below = dark_subtracted[dark_subtracted <= 0]
    weights = np.where(below == 0, 0.5, 1)  # half of what rounds to the dark level lay above it
    return float(np.sqrt(np.average(np.square(below), weights=weights))) if below.size else 0.0


def sample_pixels(
    frames: NDArray[Any], order: list[int], saturation: float
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """(16, n) unsaturated pixels on evenly spaced rows, and for each the mean of its four neighbours."""
    step = row_step(frames.shape[1:])
    above, row, below = (frames[order, rows] for rows in np.s_[:-2:step, 1:-1:step, 2::step])
    around = np.add(above[..., 1:-1], below[..., 1:-1], dtype=np.float32)
    around += np.add(row[..., :-2], row[..., 2:], dtype=np.float32)
    here, around = row[..., 1:-1].astype(np.float32).reshape(16, -1), around.reshape(16, -1) / np.float32(4)
    sound = np.isfinite(here).all(axis=0) & np.isfinite(around).all(axis=0) & (here.max(axis=0) < saturation)
    return (here, around) if sound.all() else (here[:, sound], around[:, sound])


def row_step(shape: tuple[int, ...]) -> int:
    return max(1, shape[0] * shape[1] // _SAMPLES)


def _lowest(values: NDArray[np.floating], share: float) -> NDArray[np.intp]:
    count = min(len(values), max(_MIN_PIXELS, int(share * len(values))))
    return np.argpartition(values, count - 1)[:count]


def _fibre_model_level(pixels: NDArray[np.float32]) -> float:
    """The offset, where no frame need be dark anywhere.

    For a fibre, s1 under circular light over (s0ⱽ − s0ᴴ) is (a − 2)/4a with a = R − 1, and
    s0 = s3·(a/4 + 1/a). Only s0 holds the offset.
    """
    left, right, upright, level = (pixels[analyser::4].astype(np.float64) for analyser in range(4))
    s0, s1, s3 = (left + right + upright + level) / 2, upright - level, right - left
    dichroism = s0[2] - s0[3]
    telling = np.abs(dichroism) >= np.median(np.abs(dichroism))
    with np.errstate(all="ignore"):
        a = 2 / (1 - 2 * (s1[0] + s1[1]) / dichroism)
        signal = np.abs((s3[1] - s3[0]) * (a / 4 + 1 / a)) / 4
    usable = telling & np.isfinite(signal)
    return float(np.median(((s0[0] + s0[1]) / 4 - signal)[usable])) if usable.any() else 0.0
