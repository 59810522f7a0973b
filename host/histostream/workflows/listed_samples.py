"""The samples that a manifest lists, as members of a cohort."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from histostream.core.examples import Examples, Features, Indices
from histostream.core.method import Learner, Measurement
from histostream.core.tile import Sample, Tile
from histostream.readers.manifest import Entry, name_key
from histostream.workflows.analysis import Analysis
from histostream.workflows.annotations import Labels, read_labels
from histostream.workflows.cache import cached, entry_of
from histostream.workflows.members import Kind, Member, Part, digest, within
from histostream.workflows.sources import Absent, Finder, Source
from histostream.workflows.workers import Failure, Progress, Task, Workers, attempt
from histostream_protocol.errors import InputError

_MOST_CONTESTED = 0.1


@dataclass(frozen=True)
class ListedSample:
    entry: Entry
    source: Source
    labels: Labels
    rivals: Sequence[Labels] = ()
    """The drawings of other rows that list this sample."""

    @property
    def sample(self) -> Sample:
        return self.source.sample

    @property
    def analysis(self) -> Analysis:
        return self.source.analysis

    def classes(self) -> dict[str, str]:
        return dict.fromkeys(self.labels.classes, str(self.entry.row))

    def members(
        self, numbers: Mapping[str, int], cache: Path, file: IO[bytes], on_tile: Callable[[], object]
    ) -> list[Member]:
        with within(self.entry.row):
            examples, member = self.measured(cache, on_tile)
            parts = [Part.on_disk(*each, file) for each in self._parts(examples, numbers)]
        learner, notices = self.analysis.method.require_learner(), list(member.notices)
        label, classes = self.entry.label, set(map(name_key, self.labels.classes))
        if label and "=" not in label and name_key(label) not in classes:
            notices.append(f"The label '{label}' was not used, since the drawing has classes of its own.")
        if not parts:
            notices.append(f"No {learner.unit} with signal lies in a labelled region, so it was left out.")
        elif min(part.size for part in parts) < learner.min_examples:
            whose = " of one class" if self.labels.drawing else ""
            notices.append(f"Too few {learner.unit}s{whose} have signal for a verdict: it counts as unknown.")
        return [replace(member, parts=parts, notices=notices)]

    def measured(self, cache: Path, on_tile: Callable[[], object]) -> tuple[Examples, Member]:
        """The member has no parts yet."""
        analysis, sample, entry = self.analysis, self.sample, self.entry
        measured = list(_measurements(self.source, cache, on_tile))
        examples, doubts = analysis.examples(sample, measured)
        placing = self.labels.check(examples.image, in_um=bool(sample.tiles[0].pixel_size_um))
        notices = [*sample.notices, *examples.doubts, *doubts, *placing]
        digests = [each["digest"].tobytes().hex() for each in measured if len(each["digest"])]
        kind, drawing = Kind.of(examples), entry.annotations and entry.annotations.resolve()
        return examples, Member(sample.id, entry.row.line, entry.group, kind, [], digests, notices, drawing)

    def _parts(self, examples: Examples, numbers: Mapping[str, int]) -> Iterator[tuple[int, Features]]:
        if self.labels.drawing is None:
            yield numbers[name_key(self.labels.classes[0])], examples.features
            return
        label, learner = self._uncontested(examples, numbers), self.analysis.method.require_learner()
        if isinstance(learner, Learner) and learner.purify and not self.analysis.model:
            label = learner.purify(examples, label, self.analysis.settings)
        for number in np.unique(label[label >= 0]).tolist():
            yield number, examples.features[label == number]

    def _uncontested(self, examples: Examples, numbers: Mapping[str, int]) -> Indices:
        """Two drawings may disagree along a shared border, but no further."""
        label = self.labels.of(examples, numbers)
        for rival in self.rivals:
            other = rival.of(examples, numbers)
            contested = (label >= 0) & (other >= 0) & (other != label)
            if contested.sum() > _MOST_CONTESTED * np.count_nonzero(label >= 0):
                raise InputError(
                    "another row of this sample gives the same places another class; "
                    "draw the classes apart, or nested in one file"
                )
            label[contested] = -1
        return label


def listed_samples(entries: Sequence[Entry], given: Analysis) -> tuple[list[ListedSample], list[Failure]]:
    """Opens every header and drawing."""
    finder, listed, failures = Finder(given, run_model=False), list[ListedSample](), []
    for entry in entries:
        found = finder.in_row(entry, whole_runs=False)
        failures += [each.failure for each in found if isinstance(each, Absent) and each.failure]
        if sources := [each for each in found if isinstance(each, Source)]:
            if isinstance(labels := attempt(partial(_labels, entry, given, len(found))), Failure):
                failures.append(labels.at(entry.row))
            else:
                listed += [ListedSample(entry, source, labels) for source in sources]
    drawn: dict[str, list[Labels]] = {}
    for each in listed:
        if each.labels.drawing:
            drawn.setdefault(each.sample.tiles[0].key, []).append(each.labels)
    return [
        replace(
            each, rivals=[one for one in drawn.get(each.sample.tiles[0].key, ()) if one is not each.labels]
        )
        for each in listed
    ], failures


def measure_all(
    listed: Sequence[ListedSample], cache: Path, workers: Workers, progress: Progress
) -> dict[int, Failure]:
    """Fills the cache. The failures are by their place in `listed`."""
    due = [at for at, each in enumerate(listed) if not _is_cached(each.source, cache)]
    tasks = [Task(partial(_fill, listed[at].source, cache.absolute()), listed[at].source.size) for at in due]
    failures = {}
    with progress("Measuring", len(tasks)) as advance:
        for index, outcome in workers.run(tasks, cache):
            if isinstance(outcome, Failure):
                failures[due[index]] = outcome.at(listed[due[index]].entry.row)
            advance()
    return dict(sorted(failures.items()))


def _labels(entry: Entry, given: Analysis, samples: int) -> Labels:
    labels = read_labels(entry, given.settings.region_units)
    if labels.drawing and samples > 1:
        raise InputError(f"{entry.path}: holds {samples} samples, but annotations fit one; add a grid")
    return labels


def _keys(source: Source) -> list[str]:
    fingerprint = source.analysis.fingerprint
    return [f"cohort {fingerprint} {tile.key} {tile.pixel_size_um}" for tile in source.sample.tiles]


def _is_cached(source: Source, cache: Path) -> bool:
    return all(entry_of(cache, key).exists() for key in _keys(source))


def _fill(source: Source, cache: Path) -> None:
    for _ in _measurements(source, cache, lambda: None):
        pass


def _measurements(source: Source, cache: Path, on_tile: Callable[[], object]) -> Iterator[Measurement]:
    for tile, key in zip(source.sample.tiles, _keys(source), strict=True):
        yield cached(cache, key, partial(_measure, source.analysis, tile))
        on_tile()


def _measure(analysis: Analysis, tile: Tile) -> Measurement:
    pixels = tile.read()
    found = np.frombuffer(digest(pixels.values), np.uint8)
    return {**analysis.method.measure(replace(tile, read=lambda: pixels), analysis.settings), "digest": found}
