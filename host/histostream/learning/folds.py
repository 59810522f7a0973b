"""Splits of labelled examples. They never part a group, and there is no other kind."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from histostream.core.examples import Labelled

INNER_FOLDS = 4
_ROWS_AT_ONCE = 8192


def in_batches(values: NDArray[Any]) -> list[NDArray[Any]]:
    """Views of a few rows each, and at least one."""
    return [values[start:][:_ROWS_AT_ONCE] for start in range(0, max(len(values), 1), _ROWS_AT_ONCE)]


def held_out(data: Labelled, folds: int) -> list[NDArray[np.bool_]]:
    """The examples that each fold leaves out. Groups are dealt out class by class, the rarest first."""
    groups, group = np.unique(data.group, return_inverse=True)
    holds = np.zeros((len(groups), len(data.classes)), bool)
    holds[group, data.label] = True
    commonness = holds.sum(axis=0).argsort(kind="stable").argsort()
    rarest = np.where(holds, commonness, len(data.classes)).min(axis=1)
    fold = rarest.argsort(kind="stable").argsort() % folds
    return [fold[group] == number for number in range(min(folds, len(groups)))]


@contextmanager
def without(data: Labelled, test: NDArray[np.bool_]) -> Iterator[Labelled]:
    """The other examples, uncopied: for a while, the test rows of `data` change places with its last ones."""
    cut = len(test) - int(test.sum())
    early, late = np.flatnonzero(test[:cut]), cut + np.flatnonzero(~test[cut:])

    def swap() -> None:
        for here, there in zip(in_batches(early), in_batches(late), strict=True):
            data.features[here], data.features[there] = data.features[there], data.features[here]

    rows = np.arange(cut)
    rows[early] = late
    swap()
    try:
        yield replace(data[:cut], label=data.label[rows], case=data.case[rows], group=data.group[rows])
    finally:
        swap()


def inner_splits(data: Labelled) -> Iterator[tuple[Labelled, Labelled]]:
    """(training, test) pairs for tuning within a training set; none if no group can be spared."""
    for test in held_out(data, INNER_FOLDS):
        if (training := data[~test]).has_every_class:
            yield training, data[test]


def balanced_weights(data: Labelled) -> NDArray[np.float64]:
    """They add up to 1. Classes count alike, and so do the groups within a class, whatever their size."""
    _, pair, sizes = np.unique(
        data.group * len(data.classes) + data.label, return_inverse=True, return_counts=True
    )
    weights = 1 / sizes[pair]
    weights /= np.bincount(data.label, weights)[data.label]
    return np.asarray(weights / weights.sum())


def thinned(data: Labelled, per_case: int) -> Labelled:
    """At most that many examples of each case, evenly spread: neighbours add little."""
    order = data.case.argsort(kind="stable")
    sizes, case = np.bincount(data.case), data.case[order]
    place = np.arange(len(order)) - (sizes.cumsum() - sizes)[case]
    return data[order[place % -(-sizes[case] // per_case) == 0]]
