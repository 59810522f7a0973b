"""PLS-DA in two steps, on the centroids of clusters and then of sub-clusters, to find the epithelium."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from histostream.core.examples import Arrays, Features, Indices
from histostream.core.regression import Scored
from histostream.ftir.filters import Matrix, Spectra
from histostream.learning.pls import tuned
from histostream.numerics.emsc import Emsc

_HOLDS_EPITHELIUM = 0.1
"""The share of a cluster that its epithelial sub-clusters must have."""
_SLIVER = 0.02
"""Of an image. Smaller sub-clusters of other tissue are mostly borders, and would mislead the second step."""
_CUTS = (0.3, 0.5)
"""The first step lets doubtful clusters pass, since the second looks at their parts."""


@dataclass(frozen=True)
class Level:
    """One image's clusters or sub-clusters."""

    member: Indices
    """Of each pixel."""
    centroids: Spectra
    """After the second EMSC."""

    def mean(self, values: NDArray[np.generic]) -> Matrix:
        return np.bincount(self.member, values.astype(float)) / np.bincount(self.member)


def levels_of(features: Features, columns: slice, emsc: Emsc) -> tuple[Level, Level]:
    """From rows that have the model's range in `columns`, and end in the cluster and the sub-cluster."""

    def level(numbers: Features) -> Level:
        _, member, sizes = np.unique(numbers, return_inverse=True, return_counts=True)
        shares = (member == np.arange(len(sizes))[:, None]) / sizes[:, None].astype(features.dtype)
        return Level(member, emsc.correct((shares @ features[:, columns]).astype(float)).spectra)

    return level(features[:, -2]), level(features[:, -1])


def outlined(sample: Scored, fine: Level) -> tuple[Matrix, NDArray[np.bool_]]:
    """Each sub-cluster's score by the annotations, NaN for other tissue; and whether they say either."""
    assert sample.other is not None
    given = np.isfinite(sample.score)
    scored, other = fine.mean(given), fine.mean(sample.other)
    share = scored / np.maximum(scored + other, 1e-9)
    epithelial = share > share.max() / 2  # a majority, even if an outline misses some
    scores = fine.mean(np.nan_to_num(sample.score)) / np.where(epithelial, scored, np.nan)
    return scores, scored + other > 0


def fit_cascade(samples: Sequence[Scored], levels: Sequence[tuple[Level, Level]], most: int) -> Arrays:
    """Without annotations it passes everything."""
    steps: tuple[list[tuple[Spectra, NDArray[np.bool_], int]], ...] = ([], [])
    for sample, (coarse, fine) in zip(samples, levels, strict=True):
        if sample.other is not None:
            scores, said = outlined(sample, fine)
            holds = coarse.mean(np.isfinite(scores)[fine.member]) >= _HOLDS_EPITHELIUM
            clear = holds | (coarse.mean(said[fine.member]) > 0.5)
            passed = said & (fine.mean(holds[coarse.member]) > 0)
            passed &= np.isfinite(scores) | (np.bincount(fine.member) >= _SLIVER * len(fine.member))
            steps[0].append((coarse.centroids[clear], holds[clear], sample.group))
            steps[1].append((fine.centroids[passed], np.isfinite(scores[passed]), sample.group))

    weights, bias = np.zeros((2, levels[0][0].centroids.shape[1])), np.ones(2)
    confusion = np.zeros((2, 2, 2), np.intp)
    for number, step in enumerate(steps):
        if any(len(wanted) for _, wanted, _ in step):
            centroids, wanted = (np.concatenate([each[part] for each in step]) for part in (0, 1))
            group = np.concatenate([np.full(len(each), group) for _, each, group in step])
            line = tuned(centroids, wanted.astype(float), group, most, classes=True)
            weights[number], bias[number] = line.weights, line.bias
            np.add.at(
                confusion[number], (wanted.astype(int), (line.predictions > _CUTS[number]).astype(int)), 1
            )
    return {"cascade_weights": weights, "cascade_bias": bias, "cascade_confusion": confusion}


def select(cascade: Arrays, levels: tuple[Level, Level]) -> NDArray[np.bool_]:
    """The pixels that pass both steps."""
    passed = [
        (level.centroids @ weights + bias > cut)[level.member]
        for level, cut, weights, bias in zip(
            levels, _CUTS, cascade["cascade_weights"], cascade["cascade_bias"], strict=True
        )
    ]
    return np.asarray(passed[0] & passed[1])
