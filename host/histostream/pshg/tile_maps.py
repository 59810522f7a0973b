"""One tile's five maps, from its 16 frames or from a file that already holds them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from histostream.core.tile import ADC_TOPS, Instrument, Pixels, Tile
from histostream.numerics.flatfield import enlarge
from histostream.pshg.dark import estimate_dark, row_step, sample_pixels
from histostream.pshg.settings import FrameSettings
from histostream.pshg.stokes import five_maps, stokes_mismatch
from histostream_protocol.calibration import POLARIMETRIC_CHANNELS
from histostream_protocol.errors import InputError

_STATE = re.compile(r"(?<![A-Z])(LCP|RCP|VLP|HLP)(?![A-Z])")
_LARGEST_RATIOS = np.array([10, 1.5, 2.5, 2.5])[:, None, None]
_OTHER_HAND = str.maketrans("LR", "RL")


@dataclass(frozen=True)
class TileMaps:
    maps: NDArray[np.float32]
    facts: dict[str, float] = field(default_factory=dict)
    """What was learnt on the way, for the checks on the whole sample."""
    sampled: tuple[NDArray[np.float32], NDArray[np.float32]] | None = None
    """From frames: some pixels' 16 corrected values, and those of their neighbours."""


def tile_maps(tile: Tile, settings: FrameSettings) -> TileMaps:
    pixels = tile.read()
    if len(pixels.values) == 16:
        return _from_frames(tile, pixels, settings)
    if len(pixels.values) != 5:
        raise InputError(
            f"{tile.name}: has {len(pixels.values)} frames; pshg needs 16 (4 input states x 4 analyser "
            "states) or 5 maps (intensity, R, DCP, SHG-CD, SHG-LD)"
        )
    if pixels.values.dtype.kind != "f":
        raise InputError(
            f"{tile.name}: has 5 frames of {pixels.values.dtype}; five maps are floats with NaN for "
            "no signal, and raw data has 16 frames"
        )
    maps = pixels.values.astype(np.float32)
    maps[:, ~(np.isfinite(maps).all(axis=0) & (maps[0] > 0))] = np.nan
    ratios = np.abs(maps[1:, :: row_step(tile.shape)])
    if ((ratios > _LARGEST_RATIOS).sum(axis=(1, 2)) > np.isfinite(ratios[0]).sum() / 2).any():
        raise InputError(
            f"{tile.name}: the last four maps cannot all be ratios; save them in the order "
            "intensity, R, DCP, SHG-CD, SHG-LD"
        )
    if settings.swap_handedness:
        maps[1] = 2 - maps[1]
    return TileMaps(maps)


def _from_frames(tile: Tile, pixels: Pixels, settings: FrameSettings) -> TileMaps:
    order = _frame_order(tile, pixels.channels, settings)
    saturation = _saturation(tile, pixels.values, settings)
    here, around = sample_pixels(pixels.values, order, saturation)
    dark, noise, facts = _dark(tile, pixels, here, around, settings)
    floor = max(settings.dark_sigmas * noise, _counts_at_snr(settings.min_snr, noise, tile.instrument))
    frame_gains, power_w = _power_gains(pixels, order)
    profile = tile.instrument.illumination if settings.flat_field else None
    maps, saturated = five_maps(
        pixels.values,
        order=order,
        dark=dark,
        gain=1.0 if profile is None else _gain(profile.tobytes(), len(profile), tile.shape),
        frame_gains=frame_gains,
        floor=floor,
        frame_floor=_counts_at_snr(settings.min_snr, noise, tile.instrument)
        if settings.every_frame
        else -np.inf,
        saturation=saturation,
    )
    level = float(np.mean(dark[::16] if isinstance(dark, np.ndarray) else dark))
    here, around = ((each - level) * frame_gains[:, None] for each in (here, around))
    measured = {"dark": level, "noise": noise, "saturated": saturated, "power_w": power_w, "floor": floor}
    measured["stokes_mismatch"] = stokes_mismatch(here, around, floor)
    return TileMaps(maps, facts | measured, (here, around))


def _frame_order(tile: Tile, names: Sequence[str] | None, settings: FrameSettings) -> list[int]:
    """Where each of `POLARIMETRIC_CHANNELS` is. Frames that name both their states need no setting."""
    states = [tuple(_STATE.findall(name.upper())) for name in names or ()]
    if states and all(len(pair) == 2 for pair in states):
        channels = [">".join(pair) for pair in states]
    elif len(settings.state_order) == 16:
        channels = list(settings.state_order)
    else:
        pairs = [(outer, inner) for outer in settings.state_order for inner in settings.state_order]
        channels = [">".join(pair if settings.outer_loop == "input" else pair[::-1]) for pair in pairs]
    if settings.swap_handedness:
        channels = [name[:4] + name[4].translate(_OTHER_HAND) + name[5:] for name in channels]
    if missing := set(POLARIMETRIC_CHANNELS) - set(channels):
        raise InputError(f"{tile.name}: no frame is named {min(missing)}; each pair of states needs one")
    return [channels.index(name) for name in POLARIMETRIC_CHANNELS]


def _dark(
    tile: Tile,
    pixels: Pixels,
    here: NDArray[np.float32],
    around: NDArray[np.float32],
    settings: FrameSettings,
) -> tuple[NDArray[np.float32] | float, float, dict[str, float]]:
    """Level and noise: from the settings, else from dark frames, else from the frames themselves."""
    level: NDArray[np.float32] | float
    facts = {}
    if measured := settings.dark_frames or pixels.dark:
        if measured.mean.shape != tile.shape:
            (height, width), (rows, columns) = measured.mean.shape, tile.shape
            sizes = (
                f"{settings.dark_file} is {width} x {height} pixels, but {tile.name} is {columns} x {rows}"
            )
            raise InputError(f"unequal sizes: {sizes}; take dark frames with the same camera settings")
        # The error of the dark mean is in all eight frames of a pixel's intensity, and does not average out.
        level, noise = measured.mean, measured.noise * (1 + 1 / measured.frames) ** 0.5
    else:
        estimate = estimate_dark(here, around)
        level, noise = estimate.level, estimate.noise
        if settings.dark is None:
            facts["dark_from_empty_pixels"] = float(estimate.from_empty_pixels)
    return (
        level if settings.dark is None else settings.dark,
        noise if settings.dark_noise is None else settings.dark_noise,
        facts,
    )


def _counts_at_snr(snr: float, noise: float, instrument: Instrument) -> float:
    if instrument.snr:
        return float((snr / instrument.snr.scale) ** (1 / instrument.snr.exponent))
    shot = snr**2 / instrument.electrons_per_count / 2 if instrument.electrons_per_count else 0.0
    return float(shot + np.hypot(shot, snr * noise))


def _saturation(tile: Tile, frames: NDArray[Any], settings: FrameSettings) -> float:
    if stated := settings.saturation or tile.instrument.saturation:
        return stated
    if frames.dtype.kind not in "ui":
        return np.inf
    # A 12-bit camera fills 16-bit files only to 4095: its clipped pixels pile up there.
    brightest = int(frames.max())
    piled_up = brightest in ADC_TOPS and np.count_nonzero(frames == brightest) > 2
    return brightest if piled_up else np.iinfo(frames.dtype).max


def _power_gains(pixels: Pixels, order: list[int]) -> tuple[NDArray[np.float32], float]:
    """SHG goes with the square of the laser's power: bring each frame to the tile's mean power."""
    powers_w = np.array([conditions.get("power_w") or np.nan for conditions in pixels.conditions], float)
    if len(powers_w) != 16 or not (powers_w > 0).all():
        return np.ones(16, np.float32), np.nan
    return ((powers_w.mean() / powers_w[order]) ** 2).astype(np.float32), float(powers_w.mean())


@lru_cache(maxsize=1)
def _gain(profile: bytes, rows: int, shape: tuple[int, int]) -> NDArray[np.float32]:
    return enlarge(1 / np.frombuffer(profile, np.float32).reshape(rows, -1), shape)
