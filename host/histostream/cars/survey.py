"""A sample's measured tiles as one table of spectra: placed, flat-fielded and on one axis."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property, reduce
from operator import and_, or_

import numpy as np
from numpy.typing import NDArray

from histostream.cars.columns import Columns, columns_of
from histostream.cars.corrections import Note
from histostream.cars.flat_field import FlatField, flat_fields
from histostream.cars.settings import CarsSettings
from histostream.core.method import Measurement, built_once
from histostream.core.tile import Sample
from histostream.numerics.mosaic import Blocks, Mosaic
from histostream.numerics.stitching import Placement, place

_LEAST_LIT_SHARE = 0.01


class Status(IntEnum):
    NOT_MEASURED = 0
    NO_SIGNAL = 1
    EXCLUDED = 2
    SATURATED = 3
    USABLE = 4


@dataclass(frozen=True)
class Survey:
    mosaic: Mosaic
    placement: Placement
    columns: Columns
    fields: dict[str, FlatField]
    """For those of the columns' beams that it could be fitted to."""
    blocks: Blocks
    status: NDArray[np.intp]
    values: NDArray[np.float32]
    """(usable bin, column)."""
    notes: Sequence[Note]
    """Of each tile."""

    @property
    def noted(self) -> Note:
        """Of any tile."""
        return reduce(or_, self.notes)

    @cached_property
    def usable(self) -> NDArray[np.bool_]:
        return np.asarray(self.status == Status.USABLE)


@built_once
def survey(sample: Sample, measured: Sequence[Measurement], settings: CarsSettings) -> Survey:
    columns, notes = columns_of(sample, measured), [Note(int(each["notes"])) for each in measured]
    mosaic, placement = _stitch(sample, measured, settings)
    fields = flat_fields(measured, columns, mosaic, placement) if settings.flat_field else {}
    blocks = mosaic.blocks(settings.block)
    within = blocks.source % len(measured[0]["bins"])

    def gathered(name: str) -> NDArray[np.bool_]:
        return np.concatenate([each[name] for each in measured])[blocks.source]

    status = np.where(gathered("lit"), Status.USABLE, Status.NO_SIGNAL)
    in_all, hardly_lit = reduce(and_, notes), np.mean(status == Status.USABLE) < _LEAST_LIT_SHARE
    if Note.FEATURELESS in in_all and (Note.NO_OFFSET in in_all or hardly_lit):  # an offset, or stray noise
        status[:] = Status.NO_SIGNAL
    status[gathered("saturated")] = Status.SATURATED
    values = np.concatenate([columns.conform(each["bins"], each["shifts"]) for each in measured])
    values = values[blocks.source]
    status[~np.isfinite(values).all(axis=1)] = Status.NOT_MEASURED
    if settings.excluded:
        status[settings.excluded.covers(blocks.centres, mosaic.lattice)] = Status.EXCLUDED

    for field in fields.values():
        field.correct_bins(values, within, settings.block)
    return Survey(mosaic, placement, columns, fields, blocks, status, values[status == Status.USABLE], notes)


def _stitch(
    sample: Sample, measured: Sequence[Measurement], settings: CarsSettings
) -> tuple[Mosaic, Placement]:
    step = sample.tiles[0].pixel_size_um or 1.0
    stage = np.array([tile.origin[::-1] for tile in sample.tiles]) / step
    mirrored = stage.min(axis=0) + stage.max(axis=0) - stage
    stage = np.where([settings.mirror_y, settings.mirror_x], mirrored, stage)
    placement = place([each["overview"] for each in measured], stage, settings.reach)
    corners = placement.corners
    if not sample.tiles[0].pixel_size_um:  # coordinates are then the mosaic's own pixels
        corners = corners - corners.min(axis=0)
    origins = (corners * step).tolist()
    tiles = [replace(tile, origin=(x, y)) for tile, (y, x) in zip(sample.tiles, origins, strict=True)]
    return Mosaic(tiles), placement
