"""A sample's measured tiles as one table of blocks, corrected for illumination."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from histostream.core.method import Measurement
from histostream.core.tile import Sample
from histostream.numerics.clustering import Flags, Floats
from histostream.numerics.flatfield import MIN_TILES, cell_centres, enlarge, field_terms, fit_pattern
from histostream.numerics.mosaic import Blocks, Mosaic
from histostream.pshg.names import FACTS, FEATURES
from histostream.pshg.settings import PshgSettings

_BRIGHTNESS = [FEATURES.index("intensity_mean"), FEATURES.index("intensity_mad")]
_PROFILE_CELLS = 64
_MAX_GAIN = 20.0


class Status(IntEnum):
    NOT_MEASURED = 0
    NO_COLLAGEN = 1
    EXCLUDED = 2
    BLURRED = 3
    UNDIVIDED = 4
    CLUSTER_1 = 5
    CLUSTER_2 = 6


@dataclass(frozen=True)
class Illumination:
    """What is left to correct once all tiles are known; a calibrated profile is applied before."""

    calibrated: bool
    tile_gains: Floats
    beam: Floats | None
    """Weights of `field_terms` in the log of the signal, if they were fitted."""

    def field_gain(self, x: Floats, y: Floats) -> Floats:
        if self.beam is None:
            return np.ones(np.broadcast_shapes(x.shape, y.shape))
        centres = cell_centres(_PROFILE_CELLS)
        mean = np.exp(field_terms(centres, centres[:, None]) @ self.beam).mean()
        return np.asarray(np.minimum(mean * np.exp(-field_terms(x, y) @ self.beam), _MAX_GAIN))

    def pixel_gain(self, shape: tuple[int, int]) -> NDArray[np.float32]:
        if self.beam is None:
            return np.ones((1, 1), np.float32)
        centres = cell_centres(_PROFILE_CELLS)
        return enlarge(self.field_gain(centres, centres[:, None]), shape)


@dataclass(frozen=True)
class BlockTable:
    mosaic: Mosaic
    blocks: Blocks
    features: Floats
    structure: Floats
    sharpness: Floats
    """Both as `block_detail` gives them."""
    status: NDArray[np.intp]
    """`UNDIVIDED` for the blocks to be clustered."""
    facts: dict[str, Floats]
    """Each of `FACTS` for each tile."""
    inconsistent: Flags
    """The tiles that fail the Stokes check. Their blocks are excluded."""
    illumination: Illumination
    can_fit_beam: bool

    @property
    def usable(self) -> Flags:
        return np.asarray(self.status == Status.UNDIVIDED)

    @property
    def beam_terms(self) -> Floats:
        """(usable blocks, k): how the beam can show in a feature; none if there are too few tiles to tell."""
        terms = field_terms(*self.blocks.in_field[self.usable].T)
        return terms if self.can_fit_beam else terms[:, :0]

    @property
    def blurred(self) -> Flags:
        return np.asarray(self.status == Status.BLURRED)

    @property
    def flat_field(self) -> str:
        """Where the beam's profile came from."""
        if self.illumination.beam is not None:
            return "fitted"
        return "calibrated" if self.illumination.calibrated else "none"

    def spread(self, values: NDArray[Any] | float) -> NDArray[np.float32]:
        """The usable blocks' values as a column for all blocks."""
        column = np.full(len(self.status), np.nan, np.float32)
        column[self.usable] = values
        return column

    def without_beam(self) -> Floats:
        """The usable blocks' features. Dim corners are also noisier and emptier, which no gain undoes."""
        features = self.features[self.usable]
        weights = fit_pattern(features, self.beam_terms, self.blocks.tile[self.usable])
        return features - self.beam_terms @ weights


def block_table(sample: Sample, measured: Sequence[Measurement], settings: PshgSettings) -> BlockTable:
    mosaic = Mosaic(sample.tiles)
    blocks = mosaic.blocks(settings.block)
    features, detail = (
        np.concatenate([each[name] for each in measured])[blocks.source].astype(np.float64)
        for name in ("features", "detail")
    )
    facts = dict(zip(FACTS, np.array([each["facts"] for each in measured]).T, strict=True))

    status = np.where(np.isfinite(features).all(axis=1), Status.UNDIVIDED, Status.NO_COLLAGEN)
    detail[status == Status.NO_COLLAGEN] = np.nan
    inconsistent = facts["stokes_mismatch"] > settings.max_stokes_mismatch
    status[inconsistent[blocks.tile]] = Status.EXCLUDED
    if settings.excluded:
        status[settings.excluded.covers(blocks.centres, mosaic.lattice)] = Status.EXCLUDED
    usable = status == Status.UNDIVIDED

    terms, tile = field_terms(*blocks.in_field[usable].T), blocks.tile[usable]
    can_fit = settings.flat_field and np.count_nonzero(np.bincount(tile) > terms.shape[1]) >= MIN_TILES
    calibrated = settings.flat_field and sample.tiles[0].instrument.illumination is not None
    beam = None
    if can_fit and not calibrated:
        beam = fit_pattern(np.log(features[usable][:, _BRIGHTNESS[:1]]), terms, tile)[:, 0]
    illumination = Illumination(calibrated, _power_gains(facts["power_w"]), beam)
    gains = illumination.field_gain(*blocks.in_field.T) * illumination.tile_gains[blocks.tile]
    features[:, _BRIGHTNESS] *= gains[:, None]
    structure, sharpness = detail.T
    return BlockTable(
        mosaic,
        blocks,
        features,
        structure,
        sharpness,
        status,
        facts,
        inconsistent,
        illumination,
        bool(can_fit),
    )


def _power_gains(power_w: Floats) -> Floats:
    return (np.median(power_w) / power_w) ** 2 if np.isfinite(power_w).all() else np.ones(len(power_w))
