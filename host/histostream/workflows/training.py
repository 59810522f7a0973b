"""From a manifest to a validated model, and from a model and a manifest to its scores."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from histostream.core.examples import UNKNOWN, Labelled, Prediction, on_axis
from histostream.core.method import Learner, MethodSettings, Regressor
from histostream.learning.model import EXPOSURE_TOLERANCE, PIXEL_TOLERANCE, Card, Header, Model, Range, span
from histostream.learning.model_file import decode, encode
from histostream.learning.validation import apply, cross_validate, figures, fit, outer_folds
from histostream.readers.infrared.table import SpectraTable
from histostream.readers.manifest import Manifest
from histostream.store.reader import StoredRun, is_run
from histostream.workflows import scoring
from histostream.workflows.analysis import Analysis, merge, prepare_offline
from histostream.workflows.cohort import FEW_GROUPS, Cohort, Listing, Tested, Trained, gather
from histostream.workflows.members import some
from histostream.workflows.workers import Failure, Progress, Workers, error_for
from histostream_protocol.errors import InputError
from histostream_protocol.release import software

_UNGROUPED = (
    "No groups are known, so validation took each spectrum for another patient. If several are of one "
    "patient or specimen, the model's scores are too good: add a column 'group'."
)


@dataclass(frozen=True)
class Assessment:
    model: Model
    figures: Mapping[str, Any] | None
    """See `validation.figures`."""
    samples: Sequence[Mapping[str, Any]]
    notices: Sequence[str]
    simulated: bool
    failures: Sequence[Failure] = ()

    def summary(self) -> dict[str, Any]:
        return {
            **(self.figures or {}),
            "samples": list(self.samples),
            "notices": list(self.notices),
            "failed": [each.message for each in self.failures],
            "simulated": self.simulated,
            "model": self.model.identity(),
            "settings": self.model.header.settings,
            "software": software(),
        }


def train(
    method: str,
    manifest: Manifest,
    out: Path,
    *,
    settings: Mapping[str, Any],
    simulated: bool,
    validate: bool,
    cache: Path,
    workers: Workers,
    progress: Progress,
    notes: Sequence[str] = (),
) -> Assessment:
    """The model is not yet written to `out`. Its figures come from models that each lacked some groups."""
    analysis = _training_analysis(method, manifest, settings)
    listing = _whole(Listing.of(manifest, analysis))
    if validate and not listing.grouped and not isinstance(manifest, SpectraTable):
        raise InputError(
            f"{listing.path}: has no column 'group'; add one with each sample's patient or specimen, "
            "so that validation can keep them apart"
        )
    pixel_sizes_um, exposures_s = _conditions(listing, resampled=analysis.settings.resamples)
    listing = _whole(listing.measured(cache, workers, progress))
    if isinstance(learner := listing.learner, Regressor):
        trained = scoring.train(learner, listing, analysis.settings, cache, progress, validate=validate)
    else:
        trained = _train_classes(learner, listing, analysis.settings, cache, progress, validate=validate)
    tested, limits = trained.validation, [*notes, *trained.limits]
    if not validate:
        limits.append("The model was never validated: nothing is known of its accuracy.")
    if exposures_s and exposures_s[1] > EXPOSURE_TOLERANCE * exposures_s[0]:
        limits.append(
            f"The model's training exposures ran from {span(exposures_s)} s, which it may have learnt."
        )

    unsized = sum(not each.sample.tiles[0].pixel_size_um for each in listing.sources)
    if pixel_sizes_um and unsized:
        limits.append(
            f"{unsized} of the model's training samples stated no pixel size, and were taken to have "
            f"that of the others, {span(pixel_sizes_um)} µm."
        )

    members = [member for member in tested.members if member.size]
    header = Header(
        software=software(),
        method=analysis.method.name,
        method_version=analysis.method.version,
        classes=trained.classes,
        features=list(members[0].kind.names),
        settings=analysis.settings.model_dump(mode="json", include=set(analysis.settings.fixed_by_model)),
        simulated=simulated or listing.simulated,
        pixel_size_um=pixel_sizes_um,
        needs_pixel_size=analysis.settings.resamples and not unsized,
        exposure_s=exposures_s,
        forms=sorted({member.kind.form for member in members}),
        tile_digests=sorted({digest for member in members for digest in member.digests}),
        group_digests=sorted({member.group_digest for member in members if member.group_digest}),
        card=Card(
            samples=len({tuple(member.digests) or member.name for member in members}),
            groups=trained.groups if listing.grouped else None,
            validation=tested.figures,
            notices=limits,
        ),
    )
    model = decode(encode(header, trained.fitted, trained.trial), out)
    return Assessment(model, tested.figures, tested.samples, [*limits, *tested.notices], header.simulated)


def evaluate(
    analysis: Analysis, manifest: Manifest, *, cache: Path, workers: Workers, progress: Progress
) -> Assessment:
    """Of the samples that can be read. The others are its `failures`."""
    model, listing = analysis.model, Listing.of(manifest, analysis).measured(cache, workers, progress)
    assert model
    if isinstance(learner := listing.learner, Regressor):
        tested = scoring.evaluate(learner, model, listing, cache, progress)
    else:
        tested = _evaluate_classes(learner, model, listing, cache, progress)
    scores = {**(tested.figures or {}), "grouped": listing.grouped}

    members, tiles, groups = tested.members, set(model.header.tile_digests), set(model.header.group_digests)
    seen = [each.name for each in members if not tiles.isdisjoint(each.digests)]
    related = [
        each.name for each in members if each.group_digest in groups and tiles.isdisjoint(each.digests)
    ]
    notices = []
    if listing.failures:
        notices.append(f"These scores leave out {len(listing.failures)} samples that could not be used.")
    if seen:
        notices.append(
            f"{len(seen)} of {len(members)} samples were used in training this model ({some(seen)}). "
            "These scores are too good, and are no validation: `histostream card` has cross-validated ones."
        )
    if related:
        notices.append(
            f"{len(related)} of {len(members)} samples share a group with training samples "
            f"({some(related)}). If that is the same patient or specimen, these scores are too good."
        )
    if not listing.grouped:
        notices.append("The manifest has no groups. The intervals take each sample for another patient.")
    if scores["groups"] < FEW_GROUPS:
        notices.append(
            f"Too few groups ({scores['groups']}) for these scores to say much: go by the intervals."
        )
    return Assessment(
        model,
        scores | {"training_samples": len(seen), "training_groups": len(related)},
        tested.samples,
        [*notices, *tested.notices],
        model.header.simulated or listing.simulated,
        listing.failures,
    )


def _whole(listing: Listing) -> Listing:
    """A model that lacked some of its samples would look like the one that was asked for."""
    if failures := listing.failures:
        raise error_for(failures, "\n".join(each.message for each in failures))
    return listing


def _train_classes(
    learner: Learner[Any],
    listing: Listing,
    settings: MethodSettings,
    cache: Path,
    progress: Progress,
    *,
    validate: bool,
) -> Trained:
    if len(classes := listing.classes()) < 2:
        raise InputError(f"{listing.path}: has only the class '{classes[0]}'; add samples of another")
    cohort = gather(listing, classes, cache, progress)
    data = cohort.data
    limits = list(_group_limits(data, listing, validate=validate))

    import scipy.linalg  # noqa: F401  (its BLAS must be loaded before it can be limited)

    validation, samples, folds = None, [], len(outer_folds(data)) if validate else 0
    with threadpool_limits(1), progress("Training", folds + 1) as advance:  # threads slow small products down
        if validate:
            answers = cross_validate(learner, data, settings, advance)
            validation = figures(learner, data, cohort.cases, answers) | {
                "folds": folds,
                "grouped": listing.grouped,
            }
            samples = _sample_rows(learner, cohort, answers.model)
            limits += _score_limits(validation)
        fitted = fit(learner, data, settings)
    trial = on_axis(fitted.model, data.features[:1].copy(), data.wavenumbers)
    tested = Tested(cohort.members, validation, samples, cohort.notices)
    return Trained(tested, classes, len(np.unique(data.group)), fitted, trial, limits)


def _evaluate_classes(
    learner: Learner[Any], model: Model, listing: Listing, cache: Path, progress: Progress
) -> Tested:
    cohort = gather(listing, model.header.classes, cache, progress, model.axis)
    answers = apply(learner, model.fitted, cohort.data)
    scores = figures(learner, cohort.data, cohort.cases, answers)
    return Tested(cohort.members, scores, _sample_rows(learner, cohort, answers.model), cohort.notices)


def _training_analysis(method: str, manifest: Manifest, settings: Mapping[str, Any]) -> Analysis:
    """All samples are measured alike: as given, else as in the first run, whose plan the model then fits."""
    table = {**settings, "model": None}
    (first := prepare_offline(method, table)).method.require_learner()
    entries = () if isinstance(manifest, SpectraTable) else manifest
    if run := next((entry.path for entry in entries if is_run(entry.path)), None):
        first = first.over(StoredRun(run).analyse().model_copy(update={"model": None}), run)
    shared = first.settings.fixed_by_model
    return prepare_offline(method, merge(table, first.settings.model_dump(mode="json", include=set(shared))))


def _conditions(listing: Listing, *, resampled: bool) -> tuple[Range | None, Range | None]:
    """The ranges of pixel size and exposure, as far as they are known."""
    tiles = [tile for source in listing.sources for tile in source.sample.tiles]
    sizes_um = None if resampled else _range(tile.pixel_size_um for tile in tiles)
    if sizes_um and sizes_um[1] > PIXEL_TOLERANCE * sizes_um[0]:
        raise InputError(
            f"{listing.path}: its pixel sizes run from {span(sizes_um)} µm; train a model for each size"
        )
    return sizes_um, _range(tile.instrument.exposure_s for tile in tiles)


def _range(values: Iterable[float | None]) -> Range | None:
    return (min(known), max(known)) if (known := [value for value in values if value]) else None


def _group_limits(data: Labelled, listing: Listing, *, validate: bool) -> Iterator[str]:
    manifest, learner = listing.path, listing.learner
    counts = {
        name: len(np.unique(data.group[data.label == index])) for index, name in enumerate(data.classes)
    }
    rarest = min(counts, key=counts.__getitem__)
    if counts[rarest] == 0:
        raise InputError(f"{manifest}: no {learner.unit} of the class '{rarest}' has signal; check its files")
    if not validate:
        return
    if counts[rarest] == 1:
        raise InputError(
            f"{manifest}: too few groups: the class '{rarest}' has only 1, and validation must leave one "
            "out; add samples of other groups (patients), check the label's spelling, or train with "
            "--unvalidated"
        )
    if counts[rarest] < FEW_GROUPS:
        yield f"The model saw too few groups to be trusted: only {counts[rarest]} of '{rarest}'."
    if not listing.grouped:
        yield _UNGROUPED


def _score_limits(validation: Mapping[str, Any]) -> list[str]:
    """Judged by examples as well, since a few samples cannot rule out chance however well they do."""
    chance = 1 / len(validation["classes"])
    lowest = (each["intervals"]["balanced_accuracy"][0] for each in (validation, validation["examples"]))
    return [] if max(lowest) > chance else ["In validation the model was not shown to do better than chance."]


def _sample_rows(learner: Learner[Any], cohort: Cohort, prediction: Prediction) -> list[dict[str, Any]]:
    data, names = cohort.data, [*cohort.data.classes, "unknown"]
    totals, right, unknown = (
        np.bincount(data.case[chosen], minlength=len(cohort.cases)).tolist()
        for chosen in (np.s_[:], prediction.label == data.label, prediction.label == UNKNOWN)
    )
    calls = prediction.verdicts(data.case, len(cohort.cases), learner.min_examples)
    rows = [
        {
            "row": owner.row,
            "sample": owner.sample,
            "group": owner.group or "",
            "label": names[case.label],
            "predicted": names[called],
            "probability": probability,
            "examples": totals[index],
            "examples_right": right[index],
            "examples_unknown": unknown[index],
        }
        for index, (owner, case, (called, probability)) in enumerate(
            zip(cohort.owners, cohort.cases, calls, strict=True)
        )
    ]
    return sorted(rows, key=lambda row: (row["row"], row["sample"]))
