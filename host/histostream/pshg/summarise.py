"""A sample's measured tiles to its margin. This file is the paper's flow chart."""

from collections.abc import Sequence

from histostream.core.examples import Classifier
from histostream.core.method import Measurement
from histostream.core.result import Findings, Image
from histostream.core.tile import Sample, Tile
from histostream.numerics.neighbours import Neighbours
from histostream.pshg.blocks import BlockTable, block_table
from histostream.pshg.classes import with_classes
from histostream.pshg.clusters import cluster_subsets, collagen
from histostream.pshg.figures import block_image, map_image, sections
from histostream.pshg.focus import SLIGHT_BLUR, can_judge_focus, focused_table, without_blurred_side
from histostream.pshg.margin import find_splits
from histostream.pshg.notices import notices
from histostream.pshg.outcome import MIN_BLOCKS, Outcome
from histostream.pshg.settings import PshgSettings


def summarise(
    sample: Sample, measured: Sequence[Measurement], settings: PshgSettings, model: Classifier | None
) -> Findings:
    outcome = find_outcome(sample, measured, settings)
    findings = Findings(
        verdict=outcome.verdict(),
        notices=[*notices(outcome.table, settings), *outcome.notices()],
        metrics=outcome.metrics(),
        table=outcome.columns(),
        images=[map_image(outcome.table, settings), block_image(outcome)],
        sections=sections(outcome),
        regions=outcome.regions,
        regions_name="margin",
    )
    return with_classes(findings, outcome, model) if model else findings


def glance(tile: Tile, measurement: Measurement, settings: PshgSettings) -> Image:
    return map_image(block_table(Sample("", [tile]), [measurement], settings), settings)


def find_outcome(sample: Sample, measured: Sequence[Measurement], settings: PshgSettings) -> Outcome:
    outcome = _analyse(focused_table(sample, measured, settings), settings)
    while outcome.margin and can_judge_focus(settings):
        if (rest := without_blurred_side(outcome.table, outcome.margin.second, SLIGHT_BLUR)) is None:
            break
        outcome = _analyse(rest, settings)
    return outcome


def _analyse(table: BlockTable, settings: PshgSettings) -> Outcome:
    features, cells = table.features[table.usable], table.blocks.cells[table.usable]
    tumour = settings.tumour.covers(table.blocks.centres, table.mosaic.lattice) if settings.tumour else None
    unsupervised, splits = None, {}
    if len(features) >= MIN_BLOCKS:
        unsupervised = cluster_subsets(table.without_beam(), collagen(features), Neighbours(cells))
        splits = find_splits(table, unsupervised)
    return Outcome(table, unsupervised, splits, tumour, settings)
