"""A sample's tiles as one list of pixels."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from histostream.core.axis import Wavenumbers
from histostream.core.examples import Examples, Features, Indices
from histostream.core.method import Measurement
from histostream.core.tile import Sample
from histostream.ftir.absorbance import is_table
from histostream.ftir.quality import Status
from histostream.ftir.settings import InfraredSettings
from histostream.numerics.mosaic import Mosaic
from histostream_protocol.errors import InputError

_MANY_POOR = 0.2
_MANY_INVERTED = 0.05
"""Of an image's pixels. A table's rows may be of many measurements, and most must be."""
_DEEP = 0.05
"""In absorbance; a blank pixel's amide I stays above minus that."""


@dataclass(frozen=True)
class Part:
    """One tile's share of the tissue."""

    index: int
    measured: Measurement
    rows: Indices
    """Among the tile's pixels."""
    columns: Indices
    """Among the tile's wavenumbers."""


@dataclass(frozen=True)
class Spot:
    sample: Sample
    measured: Sequence[Measurement]
    settings: InfraredSettings

    @cached_property
    def mosaic(self) -> Mosaic:
        return Mosaic(self.sample.tiles)

    @property
    def is_table(self) -> bool:
        return is_table(self.sample.tiles[0])

    @cached_property
    def cells(self) -> Indices:
        """(pixel, 2): row and column in the mosaic."""
        within = np.indices(self.sample.tiles[0].shape).reshape(2, -1).T
        return np.concatenate(
            [within[rows] + corner for rows, corner in zip(self._owned, self.mosaic.corners, strict=True)]
        )

    @cached_property
    def centres(self) -> NDArray[np.float64]:
        lattice = self.mosaic.lattice
        return np.asarray(lattice.origin + (self.cells[:, ::-1] + 0.5) * lattice.step)

    @cached_property
    def status(self) -> NDArray[np.uint8]:
        status = self.gather("status")
        if area := self.settings.chosen:
            if not (inside := area.covers(self.centres, self.mosaic.lattice)).any():
                raise InputError(
                    f"{area.drawing.path}: misses the image of {self.sample.id}; check that it belongs to "
                    "this sample, and whether it is in pixels or µm (region_units)"
                )
            status[~inside] = Status.EXCLUDED
        self._require_upright(status)
        return status

    @cached_property
    def tissue(self) -> NDArray[np.bool_]:
        return np.asarray(self.status == Status.TISSUE)

    @cached_property
    def wavenumbers(self) -> Wavenumbers:
        """Those that every tile with tissue has."""
        filled = [each for each in self.measured if (each["status"] == Status.TISSUE).any()]
        axes = [each["wavenumbers"] for each in filled or self.measured[:1]]
        shared = reduce(np.intersect1d, axes)
        if 2 * len(shared) < min(map(len, axes)):
            raise InputError(f"{self.sample.id}: its tiles have different wavenumbers; analyse each alone")
        return np.asarray(shared)

    @property
    def waxed(self) -> bool:
        return any(each["waxed"] for each in self.measured)

    def gather(self, name: str) -> NDArray[Any]:
        """What `measure` gave each pixel."""
        return np.concatenate(
            [each[name][rows] for each, rows in zip(self.measured, self._owned, strict=True)]
        )

    def parts(self) -> Iterator[Part]:
        """Of the tiles with tissue, in the order of the tissue's pixels."""
        chosen = np.split(self.tissue, np.cumsum([len(rows) for rows in self._owned])[:-1])
        for index, (each, rows, tissue) in enumerate(zip(self.measured, self._owned, chosen, strict=True)):
            if tissue.any():
                yield Part(index, each, rows[tissue], np.searchsorted(each["wavenumbers"], self.wavenumbers))

    def join(self, spectra_of: Callable[[Part], Features], width: int) -> Features:
        blocks = [spectra_of(part) for part in self.parts()]
        return blocks[0] if len(blocks) == 1 else np.concatenate([np.empty((0, width), np.float32), *blocks])

    def examples(self, features: Features, names: Sequence[str] = ()) -> Examples:
        form = "a table of spectra" if self.is_table else "an image"
        centres, lattice = self.centres[self.tissue], self.mosaic.lattice
        doubts = list(self.doubts())
        if self._trimmed:
            doubts.append("An end of the range was only noise, and was cut off (max_noise).")
        return Examples(features, names, centres, lattice, form, doubts, self.wavenumbers)

    def doubts(self) -> Iterator[str]:
        counts = np.bincount(self.status, minlength=len(Status))
        unit = "spectra" if self.is_table else "pixels"
        if not all(each["units_stated"] for each in self.measured):
            yield "The table states no units. Amide I points upward in it, so it was read as absorbance."
        if counts[Status.INVALID]:
            yield (
                f"{counts[Status.INVALID]:,} of {len(self.status):,} {unit} were left out, for values that "
                "are missing or impossible, such as a transmittance of 0 or less."
            )
        if counts[Status.POOR] > _MANY_POOR * (counts[Status.POOR] + counts[Status.TISSUE]):
            yield (
                f"{counts[Status.POOR]:,} {unit} are not blank but failed the quality test, and "
                f"{counts[Status.TISSUE]:,} passed it: they are too thin, too thick, noisy or distorted."
            )

    def range_notices(self) -> Iterator[str]:
        if self._trimmed:
            low, high = self.wavenumbers[[0, -1]]
            yield f"Only {low:.0f} to {high:.0f} cm⁻¹ could be used: beyond that the spectra are noise."

    def _require_upright(self, status: NDArray[np.uint8]) -> None:
        """What is left as tissue would be difference spectra, which still get classes and scores."""
        downward = self.gather("amide") < -max(self.settings.min_amide, _DEEP)
        inverted = np.sum(downward & (status == Status.NO_TISSUE))
        if inverted > (0.5 if self.is_table else _MANY_INVERTED) * np.sum(status != Status.EXCLUDED):
            raise InputError(
                f"{self.sample.id}: amide I points downward in {inverted:,} of {len(status):,} spectra. If "
                "the file misstates its units, --set units=absorbance (or %T, or transmittance); if the "
                "background was taken on tissue, scan it again; else leave that part out with --set region"
            )

    @property
    def _trimmed(self) -> bool:
        return any(each["trimmed"] for each in self.measured)

    @cached_property
    def _owned(self) -> list[Indices]:
        return [np.flatnonzero(self.mosaic.owned(index)) for index in range(len(self.measured))]
