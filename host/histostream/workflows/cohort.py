"""A manifest's samples, measured, labelled and joined."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from histostream.core.axis import Axis, common_axis, describe
from histostream.core.examples import Features, Labelled, is_healthy
from histostream.core.method import Learner, Regressor
from histostream.core.result import NO_SIGNAL
from histostream.learning.folds import in_batches
from histostream.learning.model import MAX_CLASSES
from histostream.learning.validation import Case, Fitted
from histostream.readers.infrared.table import SpectraTable
from histostream.readers.manifest import Manifest, name_key
from histostream.report.cohort import samples_by_notice
from histostream.workflows.analysis import Analysis
from histostream.workflows.listed_samples import ListedSample, listed_samples, measure_all
from histostream.workflows.listed_spectra import ListedSpectra, listed_spectra
from histostream.workflows.members import Member, some
from histostream.workflows.workers import Failure, Progress, Workers, all_failed
from histostream_protocol.errors import InputError, suggest

_DENIAL = re.compile(r"no[nt]?[ -]?(.+)")
_VERDICTS = ("unknown", name_key(NO_SIGNAL))
_NOTABLY_FEWER = 0.9
FEW_GROUPS = 5


@dataclass(frozen=True)
class Listing:
    """A manifest, checked as far as it can be before anything is measured."""

    path: Path
    sources: Sequence[ListedSample | ListedSpectra]
    learner: Learner[Any] | Regressor[Any]
    grouped: bool
    notices: Sequence[str] = ()
    failures: Sequence[Failure] = ()
    """Of the samples that are not among the sources."""

    @classmethod
    def of(cls, manifest: Manifest, analysis: Analysis) -> "Listing":
        learner = analysis.method.require_learner()
        if isinstance(manifest, SpectraTable):
            sources, notices = listed_spectra(manifest, analysis)
            by_spectrum = replace(learner, unit="spectrum", min_examples=1)
            return cls(manifest.path, sources, by_spectrum, "group" in manifest.columns, notices)
        first, (listed, failures) = manifest[0], listed_samples(manifest, analysis)
        if not listed:
            raise all_failed(failures)
        return cls(first.row.table, listed, learner, first.group is not None, failures=failures)

    def measured(self, cache: Path, workers: Workers, progress: Progress) -> "Listing":
        """With every image's features in the cache, and without the samples that failed."""
        failed = measure_all(
            [each for each in self.sources if isinstance(each, ListedSample)], cache, workers, progress
        )
        failures = [*self.failures, *failed.values()]
        if not (sources := [each for at, each in enumerate(self.sources) if at not in failed]):
            raise all_failed(failures)
        return replace(self, sources=sources, failures=failures)

    @property
    def simulated(self) -> bool:
        return any(source.sample.simulated for source in self.sources)

    def labels(self) -> Iterator[tuple[str, str]]:
        """Each class that is named, and where."""
        return (each for source in self.sources for each in source.classes().items())

    def classes(self) -> list[str]:
        """Healthy ones come first, and "non-x" before "x", since the second of two is the positive one."""
        names: dict[str, str] = {}
        for name, place in self.labels():
            if name_key(name) in _VERDICTS:
                raise InputError(f"{place}: '{name}' cannot be a class; label the row, or remove it")
            names.setdefault(name_key(name), name)
        if len(names) > MAX_CLASSES:
            raise InputError(
                f"{self.path}: has {len(names):,} classes, over the limit of {MAX_CLASSES}; check its labels"
            )
        denied = {key for key in names if (found := _DENIAL.fullmatch(key)) and found[1] in names}
        first = denied | set(filter(is_healthy, names))
        return [names[key] for key in sorted(names, key=lambda key: (key not in first, key))]


@dataclass(frozen=True)
class Cohort:
    members: Sequence[Member]
    """In the manifest's order."""
    data: Labelled
    cases: Sequence[Case]
    owners: Sequence[Member]
    """Of each case."""
    notices: Sequence[str]


@dataclass(frozen=True)
class Tested:
    members: Sequence[Member]
    figures: dict[str, Any] | None
    samples: Sequence[Mapping[str, Any]]
    notices: Sequence[str]


@dataclass(frozen=True)
class Trained:
    validation: Tested
    classes: list[str]
    groups: int
    fitted: Fitted
    trial: Features
    limits: list[str]
    """What every reader of the model's results must know."""


@dataclass(frozen=True)
class Settled:
    """Members without copies, and the axis that they share."""

    listed: Sequence[Member]
    """In the manifest's order."""
    ordered: Sequence[Member]
    """By content, since the order of the rows must not change the model."""
    axis: Axis | None
    notices: Sequence[str]

    def group(self, member: Member) -> int:
        return self._groups[_group_key(member)]

    @cached_property
    def _groups(self) -> dict[object, int]:
        keys = dict.fromkeys(_group_key(member) for member in self.ordered if member.parts)
        return {key: number for number, key in enumerate(keys)}


def settle(found: Sequence[Member], listing: Listing, axis: Axis | None = None) -> Settled:
    listed, notices = _without_copies(sorted(found, key=lambda member: member.row), listing.path)
    ordered = sorted(listed, key=_content)
    filled = [member for member in ordered if member.size]
    _require_one_kind(filled, listing.path)
    if axis is None and filled[0].kind.wavenumbers is not None:
        axis = _shared_axis(filled, listing.path, notices)
    return Settled(listed, ordered, axis, [*listing.notices, *notices, *_notices(listed)])


def gather(
    listing: Listing, classes: Sequence[str], cache: Path, progress: Progress, axis: Axis | None = None
) -> Cohort:
    """Spectra are put on `axis`, or else on one that all samples can supply."""
    numbers = {name_key(name): number for number, name in enumerate(classes)}
    for name, place in listing.labels():
        if name_key(name) not in numbers:
            raise InputError(f"{place}: the model has no class '{name}'; {suggest(name, classes)}")
    with TemporaryFile(dir=cache) as file:
        with progress("Gathering", sum(len(source.sample.tiles) for source in listing.sources)) as advance:
            found = [
                each for source in listing.sources for each in source.members(numbers, cache, file, advance)
            ]
        settled = settle(found, listing, axis)
        features = _joined([member for member in settled.ordered if member.size], axis := settled.axis)

    cases, owners, sizes = [], [], []
    for member in settled.ordered:
        for part in member.parts:
            cases.append(Case(part.label, settled.group(member)))
            owners.append(member)
            sizes.append(part.size)
    case = np.repeat(np.arange(len(cases)), sizes)
    labels, group_numbers = np.array([(each.label, each.group) for each in cases]).T
    wavenumbers = axis.wavenumbers if axis else None
    of_images = isinstance(listing.sources[0], ListedSample)
    whole = [number for number, owner in enumerate(owners) if of_images and not owner.annotations]
    data = Labelled(features, labels[case], case, group_numbers[case], classes, wavenumbers, whole)
    return Cohort(settled.listed, data, cases, owners, settled.notices)


def _group_key(member: Member) -> object:
    return member.group_digest or (*member.digests,) or member.name


def _content(member: Member) -> tuple[Sequence[str], list[int]]:
    return member.digests, [part.label for part in member.parts]


def _without_copies(members: Sequence[Member], manifest: Path) -> tuple[list[Member], list[str]]:
    """A repeated row counts once. A copy under another label or group would falsify every score."""
    kept, notices, holders = [], [], dict[str, tuple[Member, ...]]()
    for member in members:
        earlier = next((holders[digest] for digest in member.digests if digest in holders), ())
        rivals = [each for each in earlier if not _drawn_apart(each, member)]
        if not rivals:
            kept.append(member)
            holders |= dict.fromkeys(member.digests, (*earlier, member))
            continue
        twice = f"{rivals[0].name} and {member.name} are the same data twice"
        if _claims(rivals[0]) != _claims(member):
            raise InputError(f"{manifest}: {twice}, with another label or group; remove the duplicate")
        notices.append(f"{twice}; the duplicate was left out.")
    return kept, notices


def _claims(member: Member) -> tuple[object, ...]:
    return *_content(member), member.group_digest, member.annotations


def _drawn_apart(one: Member, other: Member) -> bool:
    """A sample may have a row for each of several drawings, such as one mask for each class."""
    drawings = {one.annotations, other.annotations} - {None}
    return len(drawings) == 2 and (one.digests, one.group_digest) == (other.digests, other.group_digest)


def _require_one_kind(members: Sequence[Member], manifest: Path) -> None:
    if not members:
        raise InputError(f"{manifest}: nothing that is labelled has any signal; check the files")
    first = members[0]
    for member in members:
        if member.kind.names != first.kind.names:
            odd = some(sorted({*member.kind.names} ^ {*first.kind.names}))
            raise InputError(
                f"{manifest}: only one of {first.name} and {member.name} has {odd}; "
                "give samples with the same channels"
            )


def _shared_axis(members: Sequence[Member], manifest: Path, notices: list[str]) -> Axis:
    owners = {id(member.kind): member for member in members}.values()  # a table's rows share theirs
    axes = {each.name: each.kind.wavenumbers for each in owners if each.kind.wavenumbers is not None}
    axis = common_axis(list(axes.values()))
    most, fewest = (pick(axes, key=lambda name: len(axes[name])) for pick in (max, min))
    if 2 * len(axis.wavenumbers) < len(axes[fewest]):
        other = min(axes, key=lambda name: Axis.of(axes[fewest]).supplied(axes[name]).sum())
        raise InputError(
            f"{manifest}: its spectra have too little in common: {fewest} has {describe(axes[fewest])}, "
            f"and {other} has {describe(axes[other])}; remove the odd samples"
        )
    if len(axis.wavenumbers) < _NOTABLY_FEWER * len(axes[most]):
        notices.append(
            f"Training used what all samples have: {describe(axis.wavenumbers)}. {most} has "
            f"{describe(axes[most])}, but {fewest} only {describe(axes[fewest])}."
        )
    return axis


def _joined(members: Sequence[Member], axis: Axis | None) -> Features:
    width = len(members[0].kind.names) + (len(axis.wavenumbers) if axis else 0)
    dtype = np.result_type(*{member.kind.dtype for member in members})
    features, start = np.empty((sum(member.size for member in members), width), dtype), 0
    for member in members:
        source = member.kind.wavenumbers
        for batch in (batch for part in member.parts for batch in in_batches(part.load())):
            rows = slice(start, start := start + len(batch))
            features[rows] = axis.resample(batch, source) if axis and source is not None else batch
    return features


def _notices(members: Sequence[Member]) -> list[str]:
    told = samples_by_notice((member.name, member.notices) for member in members)
    return [
        text if len(names) == len(members) > 1 else f"{some(names)}: {text}" for text, names in told.items()
    ]
