"""Commands that make, test and describe models."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from histostream.cli.options import (
    Block,
    Changes,
    Jobs,
    MethodName,
    PixelSize,
    Scheduler,
    SettingsFile,
    Wavenumbers,
    settings_table,
    wavenumber_settings,
    workers_for,
)
from histostream_protocol.errors import InputError

if TYPE_CHECKING:
    from histostream.workflows.training import Assessment

app = typer.Typer()

_CACHE_BYTES = 20e9

Manifest = Annotated[
    Path,
    Argument(
        metavar="MANIFEST", help="A CSV or xlsx table with path, label and group, or of labelled spectra."
    ),
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file that `train` wrote, or lung-he.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Table = Annotated[Path | None, Option(metavar="CSV", help="Also write each sample's verdict.")]
Cache = Annotated[
    Path | None,
    Option(
        metavar="DIR", envvar="HISTOSTREAM_CACHE", help="For features; the user's cache folder unless set."
    ),
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace earlier files.")]


@app.command()
def train(
    method: MethodName,
    manifest: Manifest,
    out: Annotated[Path, Option(metavar="MODEL", help="The model file to write.")],
    pixel_size_um: PixelSize = None,
    block: Block = None,
    wavenumbers: Wavenumbers = None,
    settings: SettingsFile = None,
    changes: Changes = None,
    simulated: Annotated[
        bool, Option("--simulated", help="The files show simulated tissue; runs say so themselves.")
    ] = False,
    unvalidated: Annotated[
        bool, Option("--unvalidated", help="Where groups are too few. Every result will say so.")
    ] = False,
    notes: Annotated[
        list[str] | None,
        Option(
            "--note", metavar="TEXT", help="A credit or a limit for the card and every result; repeatable."
        ),
    ] = None,
    table: Table = None,
    as_json: AsJson = False,
    cache: Cache = None,
    scheduler: Scheduler = None,
    jobs: Jobs = None,
    overwrite: Overwrite = False,
) -> None:
    """Train a model on labelled samples, and validate it on groups that it has not seen."""
    from histostream.cli.progress import progress_bar
    from histostream.readers.manifest import listed_files, read_manifest
    from histostream.workflows import training
    from histostream_protocol.files import write_atomic

    if table and unvalidated:
        raise InputError("--table lists the verdicts of the validation; leave out --table or --unvalidated")
    entries = read_manifest(manifest, pixel_size_um)
    _check_outputs([out, table], [manifest, *listed_files(entries)], overwrite=overwrite)
    with _cache_folder(cache) as folder:
        assessment = training.train(
            method,
            entries,
            out,
            settings=settings_table(method, settings, changes, block=block, model="")
            | wavenumber_settings(wavenumbers),
            simulated=simulated,
            validate=not unvalidated,
            cache=folder,
            workers=workers_for(scheduler, jobs),
            progress=progress_bar,
            notes=notes or (),
        )
    out.parent.mkdir(parents=True, exist_ok=True)
    write_atomic(out, assessment.model.content)
    _tell(assessment, table, as_json=as_json)


@app.command()
def evaluate(
    model: ModelFile,
    manifest: Manifest,
    pixel_size_um: PixelSize = None,
    wavenumbers: Wavenumbers = None,
    settings: SettingsFile = None,
    changes: Changes = None,
    table: Table = None,
    as_json: AsJson = False,
    cache: Cache = None,
    scheduler: Scheduler = None,
    jobs: Jobs = None,
    overwrite: Overwrite = False,
) -> None:
    """Score a model on labelled samples."""
    from histostream.cli.progress import progress_bar
    from histostream.learning.model_file import find_model, load_model
    from histostream.readers.manifest import listed_files, read_manifest
    from histostream.workflows import training
    from histostream.workflows.analysis import prepare_offline
    from histostream.workflows.workers import error_for

    method = load_model(find_model(model)).header.method
    given = settings_table(method, settings, changes, model=str(model)) | wavenumber_settings(wavenumbers)
    analysis = prepare_offline(method, given)
    entries = read_manifest(manifest, pixel_size_um)
    _check_outputs([table], [manifest, model, *listed_files(entries)], overwrite=overwrite)
    with _cache_folder(cache) as folder:
        assessment = training.evaluate(
            analysis, entries, cache=folder, workers=workers_for(scheduler, jobs), progress=progress_bar
        )
    _tell(assessment, table, as_json=as_json)
    if failures := assessment.failures:
        raise error_for(failures, "\n".join(each.message for each in failures))


@app.command()
def card(model: ModelFile, as_json: AsJson = False) -> None:
    """Show what a model was trained on, and how it did in validation."""
    from histostream.learning.model_file import find_model, load_model
    from histostream.workflows.training import Assessment

    header = (loaded := load_model(find_model(model))).header
    _tell(
        Assessment(loaded, header.card.validation, [], header.card.notices, header.simulated),
        None,
        as_json=as_json,
    )


def _tell(assessment: "Assessment", table: Path | None, *, as_json: bool) -> None:
    """Notices come last, where they are seen, and beside JSON they go to standard error too."""
    import numpy as np

    from histostream.core.result import SIMULATED
    from histostream.report.scores import card_lines, miss_lines, score_lines
    from histostream.report.tables import write_table

    if table and (rows := assessment.samples):
        table.parent.mkdir(parents=True, exist_ok=True)
        columns = {
            key: np.array([np.nan if row[key] is None else row[key] for row in rows]) for key in rows[0]
        }
        write_table(columns, table, simulated=assessment.simulated)
    notices = [f"note: {notice}" for notice in assessment.notices]
    if assessment.simulated:
        notices.append(f"{SIMULATED}: figures from simulated tissue say nothing of diagnostic accuracy.")
    if as_json:
        print(json.dumps(assessment.summary(), indent=2, allow_nan=False))
    else:
        scores = score_lines(assessment.figures) if assessment.figures else ()
        print(*card_lines(assessment.model), *scores, *miss_lines(assessment.samples), sep="\n")
    if notices:
        print("", *notices, sep="\n", file=sys.stderr if as_json else sys.stdout)


def _check_outputs(outputs: list[Path | None], inputs: list[Path], *, overwrite: bool) -> None:
    taken = [path.resolve() for path in inputs]
    for path in filter(None, outputs):
        folder = next(parent for parent in (*path.absolute().parents, path) if parent.exists())
        if path.is_dir() or not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise InputError(f"{path}: no file can be written there; give a file name in a writable folder")
        if path.resolve() in taken:
            raise InputError(
                f"{path}: is named twice in this command or its manifest; give the output another name"
            )
        if path.exists() and not overwrite:
            raise InputError(f"{path}: already exists; give another name, or add --overwrite")
        taken.append(path.resolve())


@contextmanager
def _cache_folder(given: Path | None) -> Iterator[Path]:
    """An account without a home folder works too, only without a lasting cache."""
    from platformdirs import user_cache_path

    from histostream.workflows.cache import bounded

    folder = given or user_cache_path("histostream") / "features"
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if folder.is_dir() and os.access(folder, os.W_OK):
        with bounded(folder, _CACHE_BYTES):
            yield folder
    elif given:
        raise InputError(f"{given}: cannot be written to; give --cache another folder")
    else:
        with TemporaryDirectory() as scratch:
            yield Path(scratch)
