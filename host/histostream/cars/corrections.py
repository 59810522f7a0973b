"""A tile's frames, freed of the lock-in's phase, the ADC's offset, the PMT's gain and the lasers' powers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntFlag, auto
from typing import Any

import numpy as np
from numpy.typing import NDArray

from histostream.cars.phase import in_phase
from histostream.cars.planes import CARS, SHG, SKIP, TPF, Plane, listed_planes, named_planes
from histostream.cars.settings import CarsSettings
from histostream.core.tile import ADC_TOPS, Pixels, Tile
from histostream_protocol.errors import InputError

_CALIBRATION_PER_CM = 20


class Note(IntFlag):
    """What was, or could not be, done to a tile."""

    COUNTS = auto()
    NO_OFFSET = auto()
    PUMP_W = auto()
    STOKES_W = auto()
    PMT_V = auto()
    MISSING_READING = auto()
    SHIFTS_FROM_NAMES = auto()
    FEATURELESS = auto()


@dataclass(frozen=True)
class Frames:
    values: NDArray[np.float32]
    """(plane, y, x): CARS by rising shift, then `extras`."""
    shifts: NDArray[np.float64]
    """All NaN, and in the stored order, if they are not known."""
    extras: tuple[str, ...]
    saturated: NDArray[np.bool_]
    """(y, x): in any plane."""
    notes: Note


def corrected(tile: Tile, settings: CarsSettings) -> Frames:
    pixels = tile.read()
    planes, notes = _describe(pixels, settings, tile.name)
    numbers = {
        name: [at for at, each in enumerate(planes) if each.channel == name] for name in (CARS, SHG, TPF)
    }
    if not any(numbers.values()):
        raise InputError(f"{tile.name}: every plane is to be skipped; name the wavenumber of at least one")
    numbers[CARS].sort(key=lambda at: np.nan_to_num(planes[at].shift_per_cm))

    stacks, saturated = [], np.zeros(pixels.values.shape[1:], bool)
    for channel, chosen in numbers.items():
        if not chosen:
            continue
        stored, own = pixels.values[chosen], [planes[at] for at in chosen]
        if channel == CARS and np.iscomplexobj(stored):  # a lock-in passes no offset
            values = in_phase(stored).astype(np.float32, copy=False)
        else:
            saturated |= _saturated(stored.real, settings)
            offsets = np.array([each.conditions.get("offset_v", settings.offset) for each in own], np.float32)
            values = np.subtract(stored.real, np.nan_to_num(offsets)[:, None, None], dtype=np.float32)
            notes |= Note.NO_OFFSET * bool(np.isnan(offsets).any())
            notes |= Note.COUNTS * (stored.dtype.kind in "ui")
        gains, applied = _gains(own, settings)
        values[np.isinf(values)] = np.nan
        values /= gains[:, None, None]
        stacks.append(values if channel == CARS else values.mean(axis=0, keepdims=True))
        notes |= applied
    shifts = np.array([planes[at].shift_per_cm for at in numbers[CARS]])
    return Frames(
        np.concatenate(stacks), shifts, tuple(n for n in (SHG, TPF) if numbers[n]), saturated, notes
    )


def _describe(pixels: Pixels, settings: CarsSettings, source: str) -> tuple[list[Plane], Note]:
    """What the source measured goes before what the user lists, and that before names."""
    notes = Note(0)
    if pixels.channels and set(pixels.channels) <= {CARS, SHG, TPF}:
        planes = [Plane(name) for name in pixels.channels]
    else:
        planes = named_planes(pixels.channels) if pixels.channels else [Plane()] * len(pixels.values)
    spreads = any(word.count(":") == 1 for word in settings.wavenumbers or ())
    if spreads and pixels.plane_axes > 1 and all(each.channel == CARS for each in planes):
        raise InputError(
            f"{source}: has planes along two axes, so a range without a step could spread over several "
            "detectors; give the step, or a table with a row for each plane"
        )
    if pixels.wavenumbers is not None:
        planes = list(map(Plane, [each.channel for each in planes], pixels.wavenumbers.tolist()))
    elif listed := settings.tabled_planes or _typed(settings.wavenumbers or (), planes):
        planes = _fitted(listed, planes, source)
    elif any(math.isfinite(each.shift_per_cm) and each.channel == CARS for each in planes):
        notes |= Note.SHIFTS_FROM_NAMES * (not all("cm" in name for name in _cars_names(pixels, planes)))
    if len({math.isnan(each.shift_per_cm) for each in planes if each.channel == CARS}) > 1:
        raise InputError(f"{source}: only some of its CARS frames have a wavenumber; take it again")
    for at, conditions in enumerate(pixels.conditions):
        stated = {name: value for name, value in conditions.items() if value is not None}
        planes[at] = replace(planes[at], conditions={**planes[at].conditions, **stated})
    return planes, notes


def _cars_names(pixels: Pixels, planes: Sequence[Plane]) -> list[str]:
    return [name for name, each in zip(pixels.channels or (), planes, strict=True) if each.channel == CARS]


def _typed(words: Sequence[str], named: list[Plane]) -> list[Plane]:
    """A range alone spreads over the CARS planes, and leaves those that are named SHG or TPF."""
    listed = listed_planes(words, len(named))
    if all(each.channel == CARS for each in listed):
        return listed_planes(words, sum(each.channel == CARS for each in named))
    return listed


def _fitted(listed: list[Plane], named: list[Plane], source: str) -> list[Plane]:
    """A list may leave out planes that are named SHG or TPF, but it may not contradict a name."""
    if len(listed) == sum(each.channel == CARS for each in named) and len(listed) != len(named):
        rest = iter(listed)
        listed = [next(rest) if each.channel == CARS else each for each in named]
    if len(listed) != len(named):
        remedy = "give a wavenumber, SHG, TPF or skip for each plane"
        raise InputError(
            f"{source}: has {len(named)} planes, but the wavenumbers list {len(listed)}; "
            + (remedy if len(named) > 1 else "for a series with a file for each plane, give its folder")
        )
    # A list may calibrate the shifts in the names, or replace numbers that are none, but not shuffle them.
    shifts = np.array([[each.shift_per_cm for each in planes] for planes in (listed, named)])
    shifts = shifts[:, np.isfinite(shifts).all(axis=0)]
    same_shifts = (np.ptp(np.sort(shifts), axis=0) <= _CALIBRATION_PER_CM).all()
    if same_shifts and not np.array_equal(*np.argsort(shifts)):
        raise InputError(
            f"{source}: its planes are named for these wavenumbers in another order; leave --wavenumbers out"
        )
    for number, (given, own) in enumerate(zip(listed, named, strict=True), 1):
        if own.channel != CARS and given.channel not in (own.channel, SKIP):
            raise InputError(
                f"{source}: its plane {number} is named {own.channel}, but listed as {given.channel}; "
                "list the planes in their stored order"
            )
    return list(listed)


def _saturated(stored: NDArray[Any], settings: CarsSettings) -> NDArray[np.bool_]:
    """Unless a level is set, counts saturate where they end at the top of an ADC of 8 bits or more."""
    brightest = np.fmax.reduce(stored, axis=0)
    top = int(brightest.max()) if stored.dtype.kind in "ui" else 0
    level = settings.saturation or (top if top in ADC_TOPS else math.inf)
    return np.asarray(brightest >= level)


def _gains(planes: Sequence[Plane], settings: CarsSettings) -> tuple[NDArray[np.float32], Note]:
    """Against the reference conditions. NaN for a frame that lacks a reading which the others have."""
    laws = {
        Note.PMT_V: ("pmt_v", settings.reference_pmt_v, settings.pmt_exponent),
        Note.PUMP_W: ("pump_w", settings.reference_pump_w, 2),
    }
    if planes[0].channel == CARS:
        laws[Note.STOKES_W] = ("stokes_w", settings.reference_stokes_w, 1)
    gains, notes = np.ones(len(planes)), Note(0)
    for note, (name, reference, power) in laws.items():
        if any(name in each.conditions for each in planes):
            readings = np.array([each.conditions.get(name) for each in planes], float)
            readings = np.abs(readings) if note == Note.PMT_V else readings  # the supply is negative
            gains *= np.where(readings > 0, readings / reference, np.nan) ** power
            notes |= note
    return gains.astype(np.float32), notes | Note.MISSING_READING * bool(np.isnan(gains).any())
