"""Which pixels hold tissue that is fit to be analysed."""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from histostream.core.result import Category
from histostream.ftir.absorbance import Absorbance
from histostream.ftir.bands import WAXED
from histostream.ftir.settings import InfraredSettings

_FEWEST_PIXELS = 10
"""Fewer are a speck of debris, unless the image is tiny."""


class Status(IntEnum):
    NO_TISSUE = 0
    INVALID = 1
    POOR = 2
    EXCLUDED = 3
    TISSUE = 4


LEGEND = [
    Category("no tissue", "#000000"),
    Category("invalid", "#7a1f3d"),
    Category("poor spectrum", "#495057"),
    Category("excluded", "#adb5bd"),
    Category("tissue", "#f1c6d3"),
]


def assess(read: Absorbance, settings: InfraredSettings, *, table: bool) -> NDArray[np.uint8]:
    """The test is absolute, or a blank image would be judged against itself.

    A table may have been scaled, so there amide I is held against the spectrum's own range.
    """
    amide = read.amide / np.maximum(np.ptp(read.spectra, axis=1), 1e-20) if table else read.amide
    status = np.where(amide > settings.min_amide, Status.TISSUE, Status.NO_TISSUE).astype(np.uint8)
    poor = (np.abs(read.amide) < settings.min_snr * read.noise) | (amide > settings.max_amide)
    status[poor & (np.abs(amide) > settings.min_amide)] = Status.POOR  # noise alone points either way
    if not table and (status == Status.TISSUE).sum() < min(_FEWEST_PIXELS, len(status) / 2):
        status[status == Status.TISSUE] = Status.POOR
    status[~read.valid] = Status.INVALID
    return status


def is_waxed(paraffin: NDArray[Any], amide: NDArray[Any]) -> bool:
    """From the heights of those bands in tissue."""
    return bool(len(amide) and np.mean(paraffin > WAXED * amide) > 0.25)


def survey(read: Absorbance, status: NDArray[np.uint8]) -> dict[str, NDArray[Any]]:
    """What both methods keep of a tile."""
    tissue = status == Status.TISSUE
    return {
        "wavenumbers": read.wavenumbers,
        "status": status,
        "amide": np.where(read.valid, read.amide, np.nan),
        "waxed": np.array(is_waxed(read.paraffin[tissue], read.amide[tissue])),
        "trimmed": np.array(read.trimmed),
        "units_stated": np.array(bool(read.units)),
    }
