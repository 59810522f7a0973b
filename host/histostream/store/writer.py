"""Adds records to a run. When a call returns they are on the disk; a repeat changes nothing."""

import json
import os
from pathlib import Path

from histostream.store.frame_list import FrameList
from histostream.store.layout import Closing, Opening, RunFolder
from histostream.store.ome import capture_metadata
from histostream_protocol.captures import Files
from histostream_protocol.errors import InputError
from histostream_protocol.files import PARTIAL_SUFFIX, make_folder, sync_folder, write_atomic
from histostream_protocol.pixels import payload_fault
from histostream_protocol.records import Frame, RunClosed
from histostream_protocol.sealed import read_sealed, seal


def create_run(path: Path, opening: Opening) -> None:
    folder = RunFolder(path)
    if not folder.opening.exists():
        make_folder(path)
        write_atomic(folder.frame_list)
        write_atomic(folder.opening, seal(opening))


class RunWriter:
    """After an `OSError`, drop the writer: a new one repairs a half-written line."""

    def __init__(self, path: Path) -> None:
        self._folder = RunFolder(path)
        if not self._folder.opening.exists():
            raise InputError(f"the store has no run {path.name}")
        self.opening = read_sealed(Opening, self._folder.opening)
        self._list = FrameList(self._folder.frame_list)
        self._list.refresh()
        self._append(b"")
        for leftover in path.glob(f"raw/**/.*{PARTIAL_SUFFIX}"):
            leftover.unlink()

    def add(self, frame: Frame, payload: bytes | memoryview) -> None:
        capture, run = frame.capture, self.opening.record
        name = f"frame {frame.index} of {self._folder.raw(capture).name}"
        if fault := payload_fault(frame, payload):
            raise InputError(f"{name} {fault}")
        if not run.expects(capture):
            raise InputError(f"{name} lies outside the run's plan")

        listed = self._list.captures.get((capture.step, capture.take))
        if listed is None:
            make_folder(self._folder.chunk(frame).parent)
            for file, content in capture_metadata(capture, run.detector).items():
                write_atomic(self._folder.raw(capture) / file, json.dumps(content).encode())
        elif listed.capture != capture:
            raise InputError(f"{name} contradicts its capture's earlier frames")
        elif (offset := listed.offset(frame.index)) is not None:
            (stored,) = self._list.frames_at([offset])
            if stored.checksum != frame.checksum:
                raise InputError(f"{name} is already stored with other pixels")
            return

        if isinstance(capture, Files):
            _write_piece(self._folder.chunk(frame), capture.piece(frame.index)[1], payload)
        else:
            write_atomic(self._folder.chunk(frame), payload)
        line = seal(frame)
        self._append(line)
        self._list.add(frame, len(line))

    def close(self, record: RunClosed) -> None:
        if not self._folder.closing.exists():
            write_atomic(self._folder.closing, seal(Closing(frames=self._list.frames, record=record)))

    def _append(self, line: bytes) -> None:
        with self._folder.frame_list.open("ab") as file:
            if file.tell() > self._list.size:
                file.truncate(self._list.size)
            file.write(line)
            file.flush()
            os.fsync(file.fileno())


def _write_piece(path: Path, offset: int, piece: bytes | memoryview) -> None:
    """In place. A half-written piece is not in the frame list, and comes again."""
    path.touch()
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(piece)
        file.flush()
        os.fsync(file.fileno())
    sync_folder(path.parent)
