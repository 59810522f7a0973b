"""A tile's spectra as absorbance: ascending, without water vapour, and cut to where they are not noise."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from histostream.core.axis import Axis, Wavenumbers, describe
from histostream.core.tile import Tile
from histostream.ftir.bands import AMIDE_RANGE, SILENT, amide_height, paraffin_height, within
from histostream.ftir.filters import Matrix, Spectra
from histostream.ftir.settings import InfraredSettings
from histostream.ftir.vapour import vapour_model
from histostream.numerics.rows import as_rows, over_rows, scattered
from histostream_protocol.errors import InputError

_FULL_SCALE = {"%T": 100, "%R": 100, "transmittance": 1, "reflectance": 1, "absorbance": 0, "log(1/R)": 0}
_ASK = "say what they are with --set units=absorbance (or %T, or transmittance)"
_FINEST_STEP = 1.9
_SPARE = 20.0
"""In cm⁻¹: enough for one more point beyond the range."""
_FEWEST_POINTS = 24
_SURVEYED = 512
_NEGLIGIBLE_NOISE = 0.002
"""Of amide I."""
_HOPELESS = 1e3
_MOST_ABSORBANCE = 10.0
"""No detector measures more: it is a glitch, or a mark for no data."""
_MOST_IN_A_TABLE = 1e12
"""It may have been scaled."""


@dataclass(frozen=True)
class Absorbance:
    wavenumbers: Wavenumbers
    spectra: Spectra
    """One for each pixel, row by row; zeros where it is not valid."""
    valid: NDArray[np.bool_]
    """Whether all its values are ones that a measurement can have."""
    amide: Spectra
    paraffin: Spectra
    noise: Spectra
    """Of each pixel, where tissue has no band; 0 if that was not measured."""
    profile: Matrix
    """The noise at each wavenumber."""
    trimmed: bool
    units: str


def is_table(tile: Tile) -> bool:
    """Whether its spectra have no places."""
    return tile.shape[1] == 1


def read_absorbance(tile: Tile, settings: InfraredSettings) -> Absorbance:
    pixels, (low, high) = tile.read(), settings.range_cm
    if pixels.wavenumbers is None:
        raise InputError(f"{tile.name}: has no wavenumbers; give an infrared image or a table of spectra")
    units = settings.units or pixels.units
    if units not in _FULL_SCALE and (units or not is_table(tile)):
        stated = f"its values are in '{units:.40}', which is no absorbance" if units else "states no units"
        raise InputError(f"{tile.name}: {stated}; export it as absorbance or %T, or {_ASK}")
    order = np.argsort(pixels.wavenumbers)
    channels = order[within(pixels.wavenumbers[order], (low, max(high + _SPARE, SILENT[1])))]
    _require_amide(tile, pixels.wavenumbers[channels], pixels.wavenumbers[order])
    stored = as_rows(pixels.values, channels)
    axis, stored = _binned(pixels.wavenumbers[channels], stored)

    full_scale = _FULL_SCALE[units or "absorbance"]
    # One point reaches the range's end, so that a model's last wavenumber can be interpolated.
    high = axis[min(int(np.searchsorted(axis, high)), len(axis) - 1)]
    some = _converted(_surveyed(stored), full_scale)
    some = some[np.isfinite(some).mean(axis=1) > 0.5]
    measured = np.isfinite(some).any(axis=0) | (len(some) == 0)  # an export may blank a range
    _require_amide(tile, axis[measured], axis[measured])
    quiet, profile = _quiet(some[:, measured], axis[measured], settings.max_noise)
    columns = np.flatnonzero(measured)[quiet]
    _check_units(tile, some[:, columns], axis[columns], units)
    trimmed = within(axis[measured], (low, high)).sum() > (kept := int((axis[columns] <= high).sum()))
    axis = axis[columns]

    amounts, lines = (each.astype(np.float32) for each in vapour_model(axis))
    heights = np.column_stack([amide_height(axis), paraffin_height(axis)]).astype(np.float32)
    silent, roughness = _roughness(axis)
    spectra, facts = stored[:, :kept], np.empty((3, len(stored)), np.float32)  # converted in place
    valid = np.empty(len(stored), bool)
    most = _MOST_IN_A_TABLE if is_table(tile) else _MOST_ABSORBANCE
    unbroken = slice(columns[0], columns[-1] + 1) if (np.diff(columns) == 1).all() else columns

    def convert(rows: slice) -> None:
        block = _converted(stored[rows, unbroken], full_scale)
        valid[rows] = (np.abs(block) < most).all(axis=1)
        block[~valid[rows]] = 0
        if settings.vapour:
            block -= (block @ amounts) @ lines
        spectra[rows], facts[:2, rows] = block[:, :kept], (block @ heights).T
        facts[2, rows] = np.linalg.norm(block[:, silent] @ roughness, axis=1)

    over_rows(convert, len(stored), 256)
    return Absorbance(
        axis[:kept], spectra, valid, facts[0], facts[1], facts[2], profile[:kept], bool(trimmed), units or ""
    )


def _surveyed(stored: Spectra) -> Spectra:
    """Some of the spectra. An export may have filled most of the image with NaN or zeros."""
    probes = stored[:, :: max(stored.shape[1] // 4, 1)].T.copy()
    filled = np.flatnonzero(np.fmax.reduce(probes) > np.fmin.reduce(probes))
    return stored[filled[scattered(len(filled), _SURVEYED)]]


def _require_amide(tile: Tile, used: Wavenumbers, whole: Wavenumbers) -> None:
    low, high = AMIDE_RANGE
    if len(used) < _FEWEST_POINTS or used[0] > low or used[-1] < high or within(used, AMIDE_RANGE).sum() < 5:
        raise InputError(
            f"{tile.name}: has {describe(whole)}, but tissue is recognised by amide I; give spectra of at "
            f"least {_FEWEST_POINTS} points that cover {low:g} to {high:g} cm⁻¹"
        )


def _binned(axis: Wavenumbers, stored: Spectra) -> tuple[Wavenumbers, Spectra]:
    """Tissue has no band that needs finer steps, and the work grows with the square of the points."""
    if (points := round(_FINEST_STEP / Axis.of(axis).step)) < 2:
        return axis, stored
    starts = np.unique(np.rint((axis - axis[0]) / Axis.of(axis).step) // points, return_index=True)[1]
    sizes = np.diff(starts, append=len(axis))
    with np.errstate(all="ignore"):
        return np.add.reduceat(axis, starts) / sizes, np.add.reduceat(stored, starts, axis=1) / sizes.astype(
            np.float32
        )


def _converted(stored: Spectra, full_scale: float) -> Spectra:
    """A copy. Where no light came through it is not finite."""
    if not full_scale:
        return stored.copy()
    with np.errstate(all="ignore"):
        values = np.log10(stored)
    return np.subtract(np.float32(np.log10(full_scale)), values, out=values)


def _quiet(some: Spectra, axis: Wavenumbers, max_noise: float) -> tuple[slice, Matrix]:
    """The points between the noisy ends, and their noise. Bands leave next to no fourth difference."""
    if not len(some):
        return slice(None), np.ones(len(axis))
    with np.errstate(all="ignore"):
        rough = np.nan_to_num(np.abs(np.diff(some, 4)) / np.sqrt(70), nan=_HOPELESS, posinf=_HOPELESS)
    typical = np.quantile(rough, 0.75, axis=0)
    profile = np.pad(np.median(sliding_window_view(typical, 9), axis=1), 6, "edge").astype(float)
    amide = np.quantile(np.abs(np.nan_to_num(some, posinf=0, neginf=0) @ amide_height(axis)), 0.9)
    noisy = profile > max(max_noise * np.median(profile), _NEGLIGIBLE_NOISE * amide)
    quiet = np.flatnonzero(~noisy | within(axis, (AMIDE_RANGE[0] - 12, AMIDE_RANGE[1] + 12)))
    kept = slice(quiet[0], quiet[-1] + 1)
    return kept, np.maximum(profile[kept], max(np.median(profile), 1e-5 * amide, 1e-12))


def _check_units(tile: Tile, some: Spectra, axis: Wavenumbers, units: str | None) -> None:
    """Values that were converted once too often, or once too seldom, still make a picture."""
    if not len(some := some[np.isfinite(some).all(axis=1)]):
        return
    if units is None:
        if np.median(some @ amide_height(axis)) <= 0 or np.median(some.max(axis=1)) > 10:
            raise InputError(
                f"{tile.name}: states no units, and its spectra do not look like absorbance; {_ASK}"
            )
        return
    baseline = float(np.median(some.min(axis=1)))
    if not (-1.2 < baseline < 1.9 if _FULL_SCALE[units] else baseline < 4 or is_table(tile)):
        raise InputError(
            f"{tile.name}: read as {units}, its spectra lie on an absorbance of {baseline:.3g}, "
            f"which no section has; {_ASK}"
        )


def _roughness(axis: Wavenumbers) -> tuple[slice, Spectra]:
    """The last points, and the matrix whose product with them has their noise as its length."""
    first = np.searchsorted(axis, max(min(SILENT[0], axis[-1] - 40), 1760))
    if (count := int(np.searchsorted(axis, SILENT[1], "right") - first)) < 8:
        return slice(0), np.zeros((0, 1), np.float32)
    smooth = np.polynomial.legendre.legvander(np.linspace(-1, 1, count), 3)
    rough = np.linalg.qr(smooth, "complete")[0][:, 4:] / np.sqrt(count - 4)
    return slice(first, first + count), rough.astype(np.float32)
