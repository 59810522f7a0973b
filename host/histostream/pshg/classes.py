"""A model's classes, laid over what was found without it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from histostream.core.examples import Classifier, is_healthy
from histostream.core.result import (
    NO_SIGNAL,
    Findings,
    Image,
    Layer,
    Map,
    Patch,
    Region,
    Scale,
    Section,
    Verdict,
)
from histostream.learning.findings import Classified
from histostream.learning.linear import scores
from histostream.numerics.contours import area_of
from histostream.numerics.neighbours import Neighbours
from histostream.pshg.blocks import Status
from histostream.pshg.classifier import MIN_BLOCKS, predict
from histostream.pshg.clusters import cluster, collagen, iiod, occupancy
from histostream.pshg.figures import outline_of
from histostream.pshg.outcome import INCONSISTENT, LEGEND, Outcome

_NOTABLE_SHARE = 0.1


def with_classes(findings: Findings, outcome: Outcome, classifier: Classifier) -> Findings:
    table = outcome.table
    blocks, usable = table.blocks, table.usable
    features, cells = table.features[usable], blocks.cells[usable]
    classed = Classified(classifier.classes, predict(classifier.arrays, features), "block", MIN_BLOCKS)
    legend = [*list(LEGEND.values())[: Status.UNDIVIDED], *classed.categories]
    category = table.status.copy()
    category[usable] += classed.category
    quantities, metrics, notices = classed.quantities(), classed.metrics(), list(classed.notices())
    if verdict := _two_classes(classed, outcome):
        metrics, notices = metrics | {"class": verdict.code, "probability": None}, []
    else:
        verdict = classed.verdict()
        notices += _overruled(classed, verdict)
    shown = [layer.name for layer, _ in quantities[len(classifier.classes) == 2 :]]

    if "component" in classifier.arrays and outcome.unsupervised:
        # The paper's validation: K-means anew, on the frozen component.
        clusters = cluster(scores(classifier.arrays, features)[:, 1:], collagen(features), Neighbours(cells))
        title = f"K-means on the frozen PC{classifier.arrays['component']}, filtered"
        quantities.append((Layer("frozen_filtered", title, Scale(1, 2, "clusters")), clusters.filtered))
        shown.append("frozen_filtered")
        if outcome.tumour is not None:
            metrics["frozen_iiod"] = iiod(occupancy(clusters.continuous, outcome.tumour[usable]))

    def patches() -> Iterator[Patch]:
        classes = np.nan_to_num(blocks.paint(category, np.ones_like(usable)), nan=Status.NOT_MEASURED)
        maps = np.stack([classes, *(blocks.paint(values, usable) for _, values in quantities)])
        yield Patch(0, 0, maps, classes != Status.NOT_MEASURED)

    layers = [Layer("class", "Class", legend), *(layer for layer, _ in quantities)]
    columns: dict[str, Any] = {"class": np.array([each.name for each in legend], object)[category]}
    columns |= {layer.name: table.spread(values) for layer, values in quantities}
    text = (
        "Each block is classed by its own 36 features, and single blocks are often wrong: "
        "judge by areas. Blocks without collagen get no class, although tumour can be that bare."
    )
    lines = outline_of(outcome)
    margin, *rest = findings.sections
    return replace(
        findings,
        verdict=findings.verdict if findings.verdict.code in (NO_SIGNAL, INCONSISTENT) else verdict,
        notices=[*findings.notices, *notices],
        metrics={"classification": metrics, **findings.metrics},
        table={**findings.table, **columns},
        images=[*findings.images, Image("classes", blocks.lattice, layers, patches)],
        sections=[
            Section("Classes", text, [Map(name, lines) for name in ("class", *shown)]),
            replace(margin, title="Margin, without the model", text=f"{findings.verdict.text} {margin.text}"),
            *rest,
        ],
        regions=[
            *findings.regions,
            *(
                Region(each.name, each.colour, area_of(cells[classed.category == index], blocks.lattice))
                for index, each in enumerate(classed.categories)
                if classed.counts[each.name]
            ),
        ],
    )


def _two_classes(classed: Classified, outcome: Outcome) -> Verdict | None:
    """Tumour has fewer blocks with collagen, so across a margin the normal side would outvote it."""
    if outcome.margin is None:
        return None
    side = outcome.margin.second.astype(np.intp)
    labels = [label for label, _ in classed.prediction.verdicts(side, 2, MIN_BLOCKS)]
    if labels[0] == labels[1]:
        return None
    first, second = (classed.categories[label].name for label in labels)
    return Verdict(
        "mixed",
        f"Two kinds of tissue: {np.sum(side == 0):,} blocks on one side of a margin are classed as {first}, "
        f"and {np.sum(side):,} on the other as {second}.",
    )


def _overruled(classed: Classified, verdict: Verdict) -> Iterator[str]:
    suspect = sum(classed.counts[name] for name in classed.classes if not is_healthy(name))
    if is_healthy(verdict.code) and suspect >= _NOTABLE_SHARE * len(classed.category):
        yield (
            f"{suspect:,} blocks are not classed as {verdict.code}. If they lie together on the map, "
            "the verdict does not hold for that area."
        )
