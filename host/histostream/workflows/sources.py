"""Samples by reference: small enough to list by the thousand, and to send to a worker, which opens them."""

import json
import secrets
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

from xxhash import xxh3_128_hexdigest

from histostream.core.tile import Pixels, Sample
from histostream.learning.model_file import find_model
from histostream.readers.files import Layout, file_samples, tile_paths, tile_sample, without_companions
from histostream.readers.formats import main_file
from histostream.readers.manifest import Entry, name_key
from histostream.store.reader import StoredRun, is_run
from histostream.workflows.analysis import Analysis, prepare_offline
from histostream.workflows.workers import Failure, attempt
from histostream_protocol.errors import InputError, OperationError, suggest


@dataclass(frozen=True)
class _Recipe:
    """How to make an analysis."""

    command: str
    """Workers outlive a command, and must not keep for the next what they opened for this one."""
    method: str
    settings: str
    """As JSON."""
    run: Path | None = None
    """It keeps those of its own settings that are not given."""
    run_model: bool = True


@dataclass(frozen=True)
class Source:
    sample: Sample
    """Its files are opened when a tile is read, since an open file may take much memory."""
    paths: tuple[Path, ...]
    part: Layout | int
    """Of files, or the number of a run's sample."""
    recipe: _Recipe
    analysis_digest: str

    @property
    def size(self) -> int:
        return sum(tile.shape[0] * tile.shape[1] for tile in self.sample.tiles)

    @property
    def key(self) -> str:
        """Changes with anything that could change the sample's results."""
        sample = self.sample
        tiles = [(tile.key, tile.origin, tile.shape, tile.pixel_size_um) for tile in sample.tiles]
        return xxh3_128_hexdigest(ascii((self.analysis_digest, sample.id, sample.notices, tiles)).encode())

    @property
    def analysis(self) -> Analysis:
        if (analysis := _analysis(self.recipe)).digest != self.analysis_digest:
            raise OperationError(
                "the model, or a file that the settings name, is not what it was when this command began; "
                "run it again"
            )
        return analysis


@dataclass(frozen=True)
class Absent:
    """A sample that cannot be opened or, without a failure, one that a run never came to."""

    id: str
    path: Path
    failure: Failure | None


Found = Source | Absent


class Finder:
    """Opens every header. What is wrong with one sample hides no other."""

    def __init__(self, analysis: Analysis, *, run_model: bool = True) -> None:
        self._given = analysis.given()
        if (model := analysis.model) and find_model(model.path.stem) == model.path.absolute():
            self._given["model"] = model.path.stem  # it comes with histostream, wherever a worker has that
        self._recipe = _Recipe(
            secrets.token_hex(8), analysis.method.name, json.dumps(self._given), run_model=run_model
        )
        self._settings = type(analysis.settings).model_fields

    def in_paths(self, paths: Sequence[Path], layout: Layout) -> list[Found]:
        runs, files = [path for path in paths if is_run(path)], [path for path in paths if not is_run(path)]
        if runs and layout != Layout():
            raise InputError(f"{runs[0]}: a run knows its positions and pixel size; leave out those options")
        found = list(self._files(files, layout, self._recipe))
        for path in runs:
            found += _guarded(path, partial(self._run, path, self._recipe))
        return found

    def in_row(self, entry: Entry, *, whole_runs: bool) -> list[Found]:
        """Unless `whole_runs`, a row must name one of a run's samples."""
        wanted = entry.row["sample"]
        own = {key: str(path.absolute()) for key, path in entry.files.items() if key in self._settings}
        recipe = replace(self._recipe, settings=json.dumps(self._given | own))

        def find() -> list[Found]:
            if entry.missing:
                raise InputError(entry.missing)
            if is_run(entry.path):
                return self._run(entry.path, recipe, None if whole_runs and not wanted else wanted)
            return list(self._files([entry.path], entry.layout, recipe))

        found = _guarded(entry.path, find)
        match found if wanted else None:
            case [Absent() as one]:
                found = [replace(one, id=wanted)]
            case [Source(part=Layout()) as one]:
                found = [replace(one, sample=replace(one.sample, id=wanted))]
        return [
            replace(each, failure=each.failure.at(entry.row))
            if isinstance(each, Absent) and each.failure
            else each
            for each in found
        ]

    def _files(self, paths: Sequence[Path], layout: Layout, recipe: _Recipe) -> Iterator[Found]:
        layout.check()
        if layout.grid:
            yield _source(paths, layout, recipe)
            return
        mains = {path: attempt(partial(main_file, path)) for path in paths}
        kept = set(without_companions([path for path, main in mains.items() if isinstance(main, Path)]))
        for path, main in mains.items():
            if isinstance(main, Failure):
                yield Absent(path.stem, path, main)
            elif main in kept:
                kept.remove(main)
                yield from _guarded(main, partial(_tiles, main, layout, recipe))

    def _run(self, path: Path, recipe: _Recipe, wanted: str | None = None) -> list[Found]:
        run = _stored_run(recipe.command, path := path.absolute())
        ids, recipe = run.sample_ids(), replace(recipe, run=path)
        if not (begun := ids.keys() & run.list.steps_by_tile.keys()):
            raise InputError(f"{path}: this run has no complete tile")
        planned = range(len(run.opening.record.plan.samples))
        numbers = [number for number in ids if number in begun or number in planned]
        if wanted is not None:
            named = _named({number: ids[number] for number in numbers}, wanted, path)
            return [_source([path], number, recipe) for number in named]

        def one(number: int) -> Found:
            if not _sample(recipe.command, (path,), number).tiles:
                return Absent(ids[number], path, None)
            found = attempt(partial(_source, [path], number, recipe))
            return Absent(ids[number], path, found) if isinstance(found, Failure) else found

        return list(map(one, numbers))


def _guarded(path: Path, find: Callable[[], list[Found]]) -> list[Found]:
    found = attempt(find)
    return [Absent(path.stem, path, found)] if isinstance(found, Failure) else found


def _tiles(path: Path, layout: Layout, recipe: _Recipe) -> list[Found]:
    def one(tile: Path) -> list[Found]:
        return [_source([tile], layout, recipe)]

    return [each for tile in tile_paths(path) for each in _guarded(tile, partial(one, tile))]


def _named(ids: dict[int, str], wanted: str, run: Path) -> list[int]:
    spellings = name_key(wanted), name_key(wanted.removeprefix("'"))  # as a table guards a formula's start
    if named := [number for number, name in ids.items() if len(ids) == 1 or name_key(name) in spellings]:
        return named
    remedy = suggest(wanted, ids.values())
    raise InputError(f"{run}: has several samples, so name one in a column 'sample'; {remedy}")


def _source(paths: Sequence[Path], part: Layout | int, recipe: _Recipe) -> Source:
    paths, analysis = tuple(paths), _analysis(recipe)
    analysis.check_sample(sample := _sample(recipe.command, paths, part))
    reopen = partial(_reopen, recipe.command, Path.cwd(), paths, part)
    tiles = [replace(tile, read=partial(_read, reopen, at, tile.key)) for at, tile in enumerate(sample.tiles)]
    return Source(replace(sample, tiles=tiles), paths, part, recipe, analysis.digest)


def _reopen(command: str, folder: Path, paths: tuple[Path, ...], part: Layout | int) -> Sample:
    """A cluster's worker runs in another folder."""
    return _sample(command, paths if Path.cwd() == folder else tuple(folder / path for path in paths), part)


def _read(reopen: Callable[[], Sample], index: int, key: str) -> Pixels:
    sample = reopen()
    if [tile.key for tile in sample.tiles[index : index + 1]] != [key]:
        raise OperationError(f"{sample.id} has changed since this command began; run it again")
    return sample.tiles[index].read()


@lru_cache(2)
def _analysis(recipe: _Recipe) -> Analysis:
    given = prepare_offline(recipe.method, json.loads(recipe.settings))
    if recipe.run is None:
        return given
    own = _stored_run(recipe.command, recipe.run).analyse()
    return given.over(own if recipe.run_model else own.model_copy(update={"model": None}), recipe.run)


@lru_cache(1)
def _sample(command: str, paths: tuple[Path, ...], part: Layout | int) -> Sample:
    if isinstance(part, int):
        return _stored_run(command, paths[0]).sample(part)
    return file_samples(paths, part)[0] if part.grid else tile_sample(paths[0], part)


@lru_cache(2)
def _stored_run(command: str, path: Path) -> StoredRun:
    return StoredRun(path)
