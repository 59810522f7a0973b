"""A model that gives a number: fitted, and scored on groups that it has not seen, beside the mean score."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from histostream.core.examples import Indices, on_axis, with_axis
from histostream.core.method import MethodSettings, Regressor
from histostream.core.regression import Estimate, Scored
from histostream.learning.validation import Fitted, fold_count

METRICS = ("rmse", "mean_absolute_error", "bias", "r2")

_DRAWS = 2000

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Answer:
    """What a model made of one sample."""

    sample: Scored
    estimate: Estimate
    baseline: float


def fit(regressor: Regressor[Any], samples: Sequence[Scored], settings: MethodSettings) -> Fitted:
    filled = [each for each in samples if len(each.features)]
    model = with_axis(regressor.fit(filled, settings), filled[0].wavenumbers)
    return Fitted(model, {"mean": np.array(np.nanmean([each.overall for each in samples]))})


def answer(regressor: Regressor[Any], fitted: Fitted, sample: Scored) -> Answer:
    estimate = Estimate(np.empty(0), np.empty(0))
    if len(sample.features):
        estimate = regressor.predict(fitted.model, on_axis(fitted.model, sample.features, sample.wavenumbers))
    return Answer(sample, estimate, float(fitted.baseline["mean"]))


def folds_of(samples: Sequence[Scored]) -> Indices:
    """Each sample's. Groups are dealt out by their scores, so that every fold spans the scale."""
    group = np.unique([each.group for each in samples], return_inverse=True)[1]
    means = np.bincount(group, np.nan_to_num([each.overall for each in samples])) / np.bincount(group)
    return np.asarray(means.argsort(kind="stable").argsort() % fold_count(len(means)))[group]


def cross_validate(
    regressor: Regressor[Any],
    samples: Sequence[Scored],
    settings: MethodSettings,
    on_fold: Callable[[], object],
) -> list[Answer]:
    """Each comes from a whole `fit` that never saw the sample's group."""
    folds, answers = folds_of(samples), dict[int, Answer]()
    for fold in np.unique(folds):
        fitted = fit(
            regressor, [samples[index] for index in np.flatnonzero(folds != fold).tolist()], settings
        )
        answers |= {
            index: answer(regressor, fitted, samples[index])
            for index in np.flatnonzero(folds == fold).tolist()
        }
        on_fold()
    return [answers[index] for index in sorted(answers)]


def figures(regressor: Regressor[Any], answers: Sequence[Answer]) -> dict[str, Any]:
    """Ready for JSON. Samples without a predicted score are counted as unknown, and enter no error."""
    scored = [each for each in answers if np.isfinite(each.sample.overall)]
    known = [
        (each, overall[0]) for each in scored if (overall := each.estimate.overall(regressor.min_examples))
    ]
    truth, group, trivial, predicted = (
        np.array([(each.sample.overall, each.sample.group, each.baseline, mean) for each, mean in known])
        .reshape(-1, 4)
        .T
    )
    misses = np.concatenate(
        [(each.estimate.score - each.sample.score)[each.estimate.known] for each in answers]
    )
    misses = misses[np.isfinite(misses)]
    outlined = [
        (each.sample, np.isfinite(each.estimate.score)) for each in answers if each.sample.other is not None
    ]
    return {
        "groups": len({each.sample.group for each in answers}),
        "unit": regressor.unit,
        "n": len(scored),
        "unknown": len(scored) - len(known),
        **_errors(truth, predicted, group),
        "examples": {
            "n": len(misses),
            "unknown": sum(each.estimate.unknown for each in answers),
            "rmse": float(np.sqrt(np.mean(misses**2))) if len(misses) else None,
        },
        "selection": {
            "sensitivity": _share([chosen[np.isfinite(sample.score)] for sample, chosen in outlined]),
            "specificity": _share([~chosen[sample.other] for sample, chosen in outlined]),
        },
        "baseline": {"name": "the mean score", **_errors(truth, trivial, group)},
    }


def _errors(truth: Floats, predicted: Floats, group: Floats) -> dict[str, Any]:
    """With intervals by Rubin's Bayesian bootstrap of the groups."""
    if not len(truth):
        return {**dict.fromkeys(METRICS), "intervals": dict.fromkeys(METRICS)}
    groups, number = np.unique(group, return_inverse=True)
    drawn = np.random.default_rng(0).standard_exponential((_DRAWS, len(groups)))
    weights = np.vstack([np.ones(len(truth)), drawn[:, number]])
    weights /= weights.sum(axis=1, keepdims=True)
    misses = predicted - truth
    squared, spread = weights @ misses**2, np.vecdot(weights, (truth - (weights @ truth)[:, None]) ** 2)
    explained = 1 - squared / spread if np.ptp(truth) > 1e-9 * np.abs(truth).max() else None
    values = dict(
        zip(METRICS, (np.sqrt(squared), weights @ np.abs(misses), weights @ misses, explained), strict=True)
    )
    return {name: None if each is None else float(each[0]) for name, each in values.items()} | {
        "intervals": {
            name: None if each is None or len(groups) < 2 else np.quantile(each[1:], [0.025, 0.975]).tolist()
            for name, each in values.items()
        }
    }


def _share(flags: Sequence[NDArray[np.bool_]]) -> float | None:
    return sum(int(each.sum()) for each in flags) / total if (total := sum(map(len, flags))) else None
