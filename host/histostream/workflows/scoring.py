"""Training and testing where a method predicts a number. A manifest's label is then a score."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from histostream.core.axis import Axis
from histostream.core.examples import Examples, on_axis
from histostream.core.method import MethodSettings, Regressor
from histostream.core.regression import Scored
from histostream.learning import regression
from histostream.learning.model import Model
from histostream.learning.regression import Answer
from histostream.readers.manifest import name_key
from histostream.workflows.cohort import FEW_GROUPS, Listing, Tested, Trained, settle
from histostream.workflows.listed_samples import ListedSample
from histostream.workflows.members import Member, Part, within
from histostream.workflows.workers import Progress
from histostream_protocol.errors import InputError

_MOST_EXAMPLES = 4096
"""Of one sample, in training. Its pixels share one score, so more add little."""

Scores = Mapping[str, float]
"""By the key of each class of a row; NaN for tissue that has none."""


def train(
    regressor: Regressor[Any],
    listing: Listing,
    settings: MethodSettings,
    cache: Path,
    progress: Progress,
    *,
    validate: bool,
) -> Trained:
    rows = _rows(regressor, listing)
    _check_scores(rows, listing.path, validate=validate)
    found = {id(member): (member, sample) for member, sample in _measured(rows, cache, progress, _thinned)}
    settled = settle([member for member, _ in found.values()], listing)
    samples = [
        _on_axis(found.pop(id(member))[1], settled.axis, settled.group(member)) for member in settled.ordered
    ]

    validation, table, groups = None, [], len({each.group for each in samples})
    limits: list[str] = []
    folds = len(np.unique(regression.folds_of(samples))) if validate else 0
    with within(listing.path), threadpool_limits(1), progress("Training", folds + 1) as advance:
        if validate:
            answers = regression.cross_validate(regressor, samples, settings, advance)
            validation = regression.figures(regressor, answers) | {"folds": folds, "grouped": True}
            table = _table(regressor, settled.ordered, answers)
            limits += _limits(validation)
        fitted = regression.fit(regressor, samples, settings)
    first = next(each for each in samples if len(each.features))
    trial = on_axis(fitted.model, first.features[:1].copy(), first.wavenumbers)
    return Trained(
        Tested(settled.listed, validation, table, settled.notices), [], groups, fitted, trial, limits
    )


def evaluate(
    regressor: Regressor[Any], model: Model, listing: Listing, cache: Path, progress: Progress
) -> Tested:
    def answered(sample: Scored) -> Answer:
        """Of all its examples, as `analyze` sees them, which are then let go."""
        return replace(
            regression.answer(regressor, model.fitted, sample), sample=replace(sample, features=np.empty(0))
        )

    found = {
        id(member): (member, each)
        for member, each in _measured(_rows(regressor, listing), cache, progress, answered)
    }
    settled = settle([member for member, _ in found.values()], listing, model.axis)
    answers = [
        replace(each := found[id(member)][1], sample=replace(each.sample, group=settled.group(member)))
        for member in settled.ordered
    ]
    table = _table(regressor, settled.ordered, answers)
    return Tested(settled.listed, regression.figures(regressor, answers), table, settled.notices)


def _rows(regressor: Regressor[Any], listing: Listing) -> list[tuple[ListedSample, Scores]]:
    rows = []
    for source in listing.sources:
        if not isinstance(source, ListedSample):
            raise InputError(
                f"{listing.path}: is a table of spectra, but a score is learnt from images; "
                "list those under path, label (the score) and group"
            )
        with within(source.entry.row):
            rows.append((source, _scores(source, regressor.scored_regions)))
    return rows


def _check_scores(rows: Sequence[tuple[ListedSample, Scores]], manifest: Path, *, validate: bool) -> None:
    """Every fit needs two scores, and in validation two groups to tune on."""
    by_group: dict[str | None, set[float]] = {}
    for source, scores in rows:
        for score in filter(np.isfinite, scores.values()):
            by_group.setdefault(source.entry.group, set()).add(score)
    if len(set().union(*by_group.values())) < 2:
        raise InputError(f"{manifest}: has only one score; add samples with others")
    for left_out in by_group if validate else ():
        others = [scores for group, scores in by_group.items() if group != left_out]
        if len(others) < 2 or len(set().union(*others)) < 2:
            raise InputError(
                f"{manifest}: too few groups: validation must leave out '{left_out}', and then fewer "
                "than two groups or scores remain; add other groups (patients), or train with --unvalidated"
            )


def _scores(source: ListedSample, scored_regions: re.Pattern[str]) -> Scores:
    """A class that is a number is a score. A row's own goes to the regions that the method names."""
    label, names = source.entry.label, source.labels.classes
    if "=" in label or not label:
        if unclear := [name for name in names if name[0].isdigit() and np.isnan(_number(name))]:
            raise InputError(f"the class '{unclear[0]:.40}' is no plain number; write a score as in 5.5")
        return {name_key(name): _number(name) for name in names}
    if np.isnan(score := _number(label)):
        raise InputError(f"the label is '{label:.40}'; write the score as a plain number, such as 5.5")
    scores = {
        name_key(name): score if name == label or scored_regions.search(name_key(name)) else np.nan
        for name in names
    }
    if score not in scores.values():
        listed = ", ".join(f"'{name}'" for name in names[:10])
        raise InputError(f"which of {listed} has the score? Say so in the label, as in {names[0]}={score:g}")
    return scores


def _number(text: str) -> float:
    plain = re.fullmatch(r"[+-]?\d{1,9}([.]\d*|,\d\d?)?([eE][+-]?\d\d?)?", text.strip(), re.ASCII)
    return float(plain[0].replace(",", ".")) if plain else np.nan


def _measured(
    rows: Sequence[tuple[ListedSample, Scores]],
    cache: Path,
    progress: Progress,
    keep: Callable[[Scored], Any],
) -> Iterator[tuple[Member, Any]]:
    with progress("Gathering", sum(len(source.sample.tiles) for source, _ in rows)) as advance:
        for source, scores in rows:
            with within(source.entry.row):
                examples, member = source.measured(cache, advance)
                sample = _scored(source, examples, scores)
                # The score stands in for a class, by which a repeated row is told from a contradiction.
                as_class = round(1e6 * np.nan_to_num(sample.overall))
                part = Part(as_class, len(sample.score), lambda: np.empty(0))
                kept = keep(sample)
            del examples, sample  # before the next is read
            yield replace(member, parts=[part]), kept


def _scored(source: ListedSample, examples: Examples, scores: Scores) -> Scored:
    label = source.labels.of(examples, {key: number for number, key in enumerate(scores)})
    values = np.array([*scores.values(), np.nan])
    score, other = values[label], None
    if source.labels.drawing:
        names_others = np.isnan(values[:-1]).any()  # if so, what is not drawn may be anything
        other = np.isnan(score) & ((label >= 0) | ~names_others)
    given = score[np.isfinite(score)] if np.isfinite(score).any() else values[np.isfinite(values)]
    overall = round(float(given.mean()), 9) if len(given) else np.nan
    return Scored(examples.features, examples.references, examples.wavenumbers, overall, score, other)


def _thinned(sample: Scored) -> Scored:
    from histostream.numerics.rows import scattered  # it loads Numba

    rows = scattered(len(sample.features), _MOST_EXAMPLES)
    other = None if sample.other is None else sample.other[rows]
    return replace(sample, features=sample.features[rows], score=sample.score[rows], other=other)


def _on_axis(sample: Scored, axis: Axis | None, group: int) -> Scored:
    if axis is None or (own := sample.wavenumbers) is None or not len(sample.features):
        return replace(sample, group=group)
    references = None if sample.references is None else axis.resample(sample.references, own)
    features = axis.resample(sample.features, own)
    return replace(
        sample, features=features, references=references, wavenumbers=axis.wavenumbers, group=group
    )


def _limits(validation: Mapping[str, Any]) -> Iterator[str]:
    if validation["groups"] < 2 * FEW_GROUPS:
        yield f"The model saw too few groups to be trusted: only {validation['groups']}."
    if not (interval := validation["intervals"]["rmse"]) or interval[1] >= validation["baseline"]["rmse"]:
        yield "In validation the model was not shown to do better than the mean score."


def _table(
    regressor: Regressor[Any], members: Sequence[Member], answers: Sequence[Answer]
) -> list[dict[str, Any]]:
    rows = []
    for member, each in sorted(
        zip(members, answers, strict=True), key=lambda pair: (pair[0].row, pair[0].sample)
    ):
        mean, spread = each.estimate.overall(regressor.min_examples) or (None, None)
        rows.append(
            {
                "row": member.row,
                "sample": member.sample,
                "group": member.group or "",
                "label": each.sample.overall if np.isfinite(each.sample.overall) else None,
                "predicted": mean,
                "standard_deviation": spread,
                "examples": int(each.estimate.known.sum()),
                "examples_unknown": each.estimate.unknown,
            }
        )
    return rows
