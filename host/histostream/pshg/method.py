"""The entry point. Checking a plan loads it, so all that is slow to import waits until it is called."""

from collections.abc import Sequence

import numpy as np

from histostream.core.lazy import deferred
from histostream.core.method import Learner, Measurement, Method, Sides
from histostream.core.tile import Pixels, Sample, Tile
from histostream.pshg import classifier
from histostream.pshg.settings import PshgSettings
from histostream.pshg.survey import has_tissue

_measure = deferred("pshg.measure", "measure")
_summarise = deferred("pshg.summarise", "summarise")


def _sides(sample: Sample, measured: Sequence[Measurement], settings: PshgSettings) -> Sides | None:
    from histostream.pshg.summarise import find_outcome

    outcome = find_outcome(sample, measured, settings)
    centres = outcome.table.blocks.centres[outcome.table.usable]
    return Sides(centres, outcome.best.second, outcome.margin is not None) if outcome.best else None


def _warm() -> None:
    tile = Tile("blank", "", (0, 0), (8, 8), None, lambda: Pixels(np.zeros((16, 8, 8), np.uint16)))
    settings = PshgSettings(block=8)
    _summarise(Sample("blank", [tile]), [_measure(tile, settings)], settings, None)


_LEARNER = Learner(
    unit="block",
    examples=classifier.examples,
    fit=classifier.fit,
    predict=classifier.predict,
    baseline_name="pixel density",
    baseline=classifier.density,
    min_examples=classifier.MIN_BLOCKS,
)
METHOD = Method(
    "pshg",
    version=1,
    settings=PshgSettings,
    measure=_measure,
    summarise=_summarise,
    warm=_warm,
    learner=_LEARNER,
    has_tissue=has_tissue,
    sides=_sides,
    glance=deferred("pshg.summarise", "glance"),
    paper="a study of lung tumour margins in Scientific Reports, doi:10.1038/s41598-022-24973-1",
)
