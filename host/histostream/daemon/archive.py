"""The store as the daemon uses it: records in, under the edge that sent them."""

import shutil
from pathlib import Path

from histostream.store.layout import Opening, RunFolder
from histostream.store.writer import RunWriter, create_run
from histostream.workflows.analysis import Analysis
from histostream_protocol.errors import InputError
from histostream_protocol.files import make_folder, replace, sync_folder, write_atomic
from histostream_protocol.plan import Analyse
from histostream_protocol.records import Frame, Record, RunClosed, RunOpened, run_name
from histostream_protocol.release import software
from histostream_protocol.sealed import read_sealed, seal
from histostream_protocol.steering import Round

_OPEN_RUNS = 64


class Archive:
    def __init__(self, store: Path, min_free_gb: float) -> None:
        self._store, self._min_free_gb = store, min_free_gb
        self._writers: dict[int, RunWriter] = {}

    @property
    def room_bytes(self) -> float:
        return shutil.disk_usage(self._store).free - self._min_free_gb * 1e9

    def reserve(self, run: int, analysis: Analysis) -> Analyse:
        """Keep copies of the files that an analysis names, so that no later edit changes the run."""
        reserved = RunFolder(reserved_path(self._store, run))
        make_folder(reserved.path)
        pinned = analysis.pin(reserved.path)
        write_atomic(reserved.submitted, seal(pinned))
        return pinned

    def round(self, run: int, number: int) -> Round | None:
        """Once the analysis has written it."""
        file = RunFolder(self._store / run_name(run)).round(number)
        return read_sealed(Round, file) if file.exists() else None

    def release(self, run: int) -> None:
        shutil.rmtree(reserved_path(self._store, run), ignore_errors=True)

    def put(self, edge: str, edge_key: str, record: Record, payload: bytes | memoryview) -> None:
        """Store a record durably. `InputError` means never; `OSError` means not now."""
        path = self._store / run_name(record.run)
        if isinstance(record, RunOpened):
            if reserved_path(self._store, record.run).exists() and not path.exists():
                replace(reserved_path(self._store, record.run), path)
                sync_folder(self._store)
            create_run(path, Opening(edge=edge, edge_key=edge_key, software=software(), record=record))

        writer = self._writers.pop(record.run, None) or RunWriter(path)
        if writer.opening.edge_key != edge_key:
            raise InputError(f"the run {path.name} belongs to another edge")
        if isinstance(record, RunClosed):
            writer.close(record)
            return
        if isinstance(record, Frame):
            writer.add(record, payload)
        # Only a writer that has had no error is kept.
        self._writers[record.run] = writer
        if len(self._writers) > _OPEN_RUNS:
            del self._writers[next(iter(self._writers))]


def reserved_path(store: Path, run: int) -> Path:
    """A run's folder until it begins."""
    return store / ".submitted" / run_name(run)
