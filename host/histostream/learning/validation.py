"""A model and its trivial baseline, fitted together and scored on groups that neither has seen."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from histostream.core.examples import Arrays, Features, Indices, Labelled, Prediction, on_axis, with_axis
from histostream.core.method import Learner, MethodSettings
from histostream.learning.folds import held_out, in_batches, thinned, without
from histostream.learning.linear import logistic_path, probabilities
from histostream.learning.scores import score
from histostream_protocol.errors import InputError

_MOST_SINGLE_GROUPS = 30
_FOLDS = 10
_BASELINE_EXAMPLES = 1000
_BASELINE_PENALTY = 1e-3
_MATCHING_BINS = 25


@dataclass(frozen=True)
class Case:
    """One verdict's worth of examples. It may have none."""

    label: int
    group: int


@dataclass(frozen=True)
class Fitted:
    model: Arrays
    baseline: Arrays

    def predict(self, learner: Learner[Any], features: Features) -> tuple[Prediction, Prediction]:
        """The model's and the baseline's, of features on the model's axis."""
        trivial = probabilities(self.baseline, learner.baseline(features))
        return learner.predict(self.model, features), Prediction(trivial, np.zeros(len(features)))


def fit(learner: Learner[Any], data: Labelled, settings: MethodSettings) -> Fitted:
    data = data[:]
    data.features.flags.writeable = False  # all folds share them
    model = with_axis(learner.fit(data, settings), data.wavenumbers)
    batches = [learner.baseline(on_axis(model, each, data.wavenumbers)) for each in in_batches(data.features)]
    trivial = thinned(replace(data, features=np.concatenate(batches), wavenumbers=None), _BASELINE_EXAMPLES)
    return Fitted(model, logistic_path(trivial, (_BASELINE_PENALTY,))[0])


@dataclass(frozen=True)
class Answers:
    """What a model and its baseline say of each labelled example."""

    model: Prediction
    baseline: Prediction
    trivial: NDArray[np.float64]
    """The baseline's first feature."""

    @classmethod
    def empty(cls, data: Labelled) -> "Answers":
        shape = len(data.label), len(data.classes)
        model, baseline = (Prediction(np.empty(shape), *np.zeros((2, shape[0]))) for _ in range(2))
        return cls(model, baseline, np.empty(shape[0]))

    def fill(self, learner: Learner[Any], fitted: Fitted, data: Labelled, chosen: Indices) -> None:
        for rows in filter(len, in_batches(chosen)):
            features = on_axis(fitted.model, data.features[rows], data.wavenumbers)
            for whole, part in zip(
                (self.model, self.baseline), fitted.predict(learner, features), strict=True
            ):
                whole.probabilities[rows], whole.novelty[rows] = part.probabilities, part.novelty
                if whole.claim is not None and part.claim is not None:
                    whole.claim[rows] = part.claim
            self.trivial[rows] = learner.baseline(features)[:, 0]


def apply(learner: Learner[Any], fitted: Fitted, data: Labelled) -> Answers:
    answers = Answers.empty(data)
    answers.fill(learner, fitted, data, np.arange(len(data.label)))
    return answers


def fold_count(groups: int) -> int:
    return groups if groups <= _MOST_SINGLE_GROUPS else _FOLDS


def outer_folds(data: Labelled) -> list[NDArray[np.bool_]]:
    return held_out(data, fold_count(len(np.unique(data.group))))


def cross_validate(
    learner: Learner[Any], data: Labelled, settings: MethodSettings, on_fold: Callable[[], object]
) -> Answers:
    """Each example's come from a whole `fit` that never saw its group."""
    answers = Answers.empty(data)
    for test in outer_folds(data):
        with without(data, test) as training:
            if not training.has_every_class:
                raise InputError(
                    "too few groups: one fold holds every group of a class; add groups of the rare classes"
                )
            # The copy holds no views of rows that are about to move.
            fitted = deepcopy(fit(learner, training, settings))
        answers.fill(learner, fitted, data, np.flatnonzero(test))
        on_fold()
    return answers


def figures(learner: Learner[Any], data: Labelled, cases: Sequence[Case], answers: Answers) -> dict[str, Any]:
    """Scores per sample at the top, and beneath them per example, for the baseline, and where it is blind."""
    truth, group = np.array([(case.label, case.group) for case in cases]).T
    matched = matched_rows(answers.trivial, data.label)

    def levels(prediction: Prediction) -> dict[str, Any]:
        called = np.array(
            [label for label, _ in prediction.verdicts(data.case, len(cases), learner.min_examples)]
        )
        label = prediction.label
        return score(truth, called, group, data.classes) | {
            "examples": score(data.label, label, data.group, data.classes),
            "matched": score(data.label[matched], label[matched], data.group[matched], data.classes),
        }

    about = {"classes": list(data.classes), "groups": len(np.unique(group)), "unit": learner.unit}
    baseline = {"name": learner.baseline_name, **levels(answers.baseline)}
    return about | levels(answers.model) | {"baseline": baseline}


def matched_rows(values: NDArray[np.float64], label: Indices) -> Indices:
    """As many examples of each class from each narrow range of `values`, which then tell nothing."""
    rng, rows = np.random.default_rng(0), [np.empty(0, np.intp)]
    if len(classes := np.unique(label)) > 1:
        bins = np.digitize(values, np.quantile(values, np.linspace(0, 1, _MATCHING_BINS + 1)[1:-1]))
        for number in range(_MATCHING_BINS):
            members = [np.flatnonzero((bins == number) & (label == each)) for each in classes]
            rows += [rng.permutation(each)[: min(map(len, members))] for each in members]
    return np.concatenate(rows)
