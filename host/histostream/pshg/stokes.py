"""The five polarimetric maps from 16 frames (Eqs. 1 to 5, with the root of Eq. 2 corrected)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from histostream.numerics.kernels import in_parallel, kernel, operand

_ROWS_PER_TASK = 128
_MIN_LIT_PIXELS = 200
_NOISE_REACH_PX = 4
"""An intensifier or a resampled image spreads noise over nearer pixels."""


def five_maps(
    frames: NDArray[Any],
    *,
    order: Sequence[int] = range(16),
    dark: ArrayLike = 0.0,
    gain: ArrayLike = 1.0,
    frame_gains: ArrayLike = (1.0,) * 16,
    floor: float = 0.0,
    frame_floor: float = -np.inf,
    saturation: float = np.inf,
) -> tuple[NDArray[np.float32], int]:
    """(5, y, x) maps, NaN where invalid, and the number of saturated pixels.

    `frames[order]` runs through the analysers for each input, both as LCP, RCP, VLP, HLP. A valid
    pixel has an intensity above `floor`, and every frame above `frame_floor` (both in counts above
    dark) and below `saturation`. `gain` then multiplies its intensity.
    """
    frames = operand(frames, np.uint16 if frames.dtype.kind == "u" and frames.itemsize <= 2 else np.float32)
    _, height, width = frames.shape
    maps = np.empty((5, height, width), np.float32)
    saturated = np.empty(height, np.int64)
    inputs = (
        frames,
        operand(order, np.int64),
        operand(frame_gains, np.float32),
        _rows(dark, width),
        _rows(gain, width),
        operand([floor, frame_floor, saturation], np.float32),
    )

    def map_strip(top: int) -> None:
        scratch = np.empty((10, width), np.float32)
        _map_rows(*inputs, top, min(top + _ROWS_PER_TASK, height), scratch, maps, saturated)

    in_parallel(map_strip, range(0, height, _ROWS_PER_TASK))
    return maps, int(saturated.sum())


def stokes_mismatch(here: NDArray[np.floating], around: NDArray[np.floating], floor: float) -> float:
    """How far L + R is from V + H, as a share of their mean, for the worst input state; NaN if too dim.

    `here` is (16, n) pixels above dark and `around` the mean of their neighbours. Each difference is
    multiplied by that of a pixel further along the row, so that noise adds nothing.
    """
    lit = around[:8].mean(axis=0) > 2 * floor
    if np.count_nonzero(lit) < _MIN_LIT_PIXELS:
        return np.nan
    circular, linear = here[:, lit].reshape(4, 2, 2, -1).sum(axis=2, dtype=float).swapaxes(0, 1)
    gaps, totals = (
        each * np.roll(each, _NOISE_REACH_PX, axis=1) for each in (circular - linear, (circular + linear) / 2)
    )
    beyond_chance = gaps.sum(axis=1) - 3 * np.sqrt((gaps**2).sum(axis=1))
    return float(np.sqrt(max(beyond_chance.max(), 0) / abs(totals.sum(axis=1).mean())))


def _rows(field: ArrayLike, width: int) -> NDArray[np.float32]:
    """An image as it is; a number as one row, which the kernel repeats."""
    return operand(field if np.ndim(field) else np.full((1, width), field), np.float32)


@kernel
def _map_rows(
    frames: NDArray[Any],
    order: NDArray[np.int64],
    frame_gains: NDArray[np.float32],
    dark: NDArray[np.float32],
    gain: NDArray[np.float32],
    limits: NDArray[np.float32],
    top: int,
    bottom: int,
    scratch: NDArray[np.float32],
    maps: NDArray[np.float32],
    saturated: NDArray[np.int64],
) -> None:
    """Short loops over few arrays each, because only those vectorise."""
    half, one, two, nan = np.float32(0.5), np.float32(1), np.float32(2), np.float32(np.nan)
    floor, frame_floor, saturation = limits[0], limits[1], limits[2]
    width = frames.shape[2]
    s0_l, s0_r, s0_v, s0_h, s3_l, s3_r = (
        scratch[0],
        scratch[1],
        scratch[2],
        scratch[3],
        scratch[4],
        scratch[5],
    )
    least, most = scratch[8], scratch[9]
    for y in range(top, bottom):
        offset, scale = dark[y % len(dark)], gain[y % len(gain)]
        for x in range(width):
            least[x], most[x] = np.inf, -np.inf
        for state in range(4):
            i, s0, s3 = 4 * state, scratch[state], scratch[4 + state]
            left, right = frames[order[i], y], frames[order[i + 1], y]
            upright, level = frames[order[i + 2], y], frames[order[i + 3], y]
            g_l, g_r, g_v, g_h = frame_gains[i], frame_gains[i + 1], frame_gains[i + 2], frame_gains[i + 3]
            for x in range(width):
                a, b = (np.float32(left[x]) - offset[x]) * g_l, (np.float32(right[x]) - offset[x]) * g_r
                c, d = (np.float32(upright[x]) - offset[x]) * g_v, (np.float32(level[x]) - offset[x]) * g_h
                s0[x], s3[x] = half * (a + b + c + d), b - a
            for x in range(width):
                low, high = least[x], most[x]
                for value in (left[x], right[x], upright[x], level[x]):
                    counts = np.float32(value)
                    low, high = counts if counts < low else low, counts if counts > high else high
                least[x], most[x] = low, high

        blank, clipped = least, 0  # 0 at a valid pixel and NaN elsewhere, to be added to each map
        for x in range(width):
            clipped += most[x] >= saturation
            lit = (s0_l[x] + s0_r[x] > np.float32(4) * floor) & (s0_l[x] > 0) & (s0_r[x] > 0)
            in_range = (least[x] - offset[x] > frame_floor) & (most[x] < saturation)
            blank[x] = np.float32(0) if lit & in_range & (s0_v[x] + s0_h[x] > 0) else nan
        saturated[y] = clipped

        intensity, r_ratio, dcp, shg_cd, shg_ld = maps[0, y], maps[1, y], maps[2, y], maps[3, y], maps[4, y]
        for x in range(width):
            intensity[x] = np.float32(0.25) * (s0_l[x] + s0_r[x]) * scale[x] + blank[x]
        for x in range(width):
            d = (s3_r[x] - s3_l[x]) / (s0_r[x] + s0_l[x])
            rest = one - d * d
            r_ratio[x] = one + two * d / (one + np.sqrt(abs(rest)) if rest >= 0 else d * d) + blank[x]
        for x in range(width):
            dcp[x] = half * (abs(s3_r[x]) / s0_r[x] + abs(s3_l[x]) / s0_l[x]) + blank[x]
        for x in range(width):
            shg_cd[x] = two * (s0_r[x] - s0_l[x]) / (s0_r[x] + s0_l[x]) + blank[x]
        for x in range(width):
            shg_ld[x] = two * (s0_v[x] - s0_h[x]) / (s0_v[x] + s0_h[x]) + blank[x]
