"""Nothing in a watched folder may cost the rest of the night."""

import os
import time
from pathlib import PurePosixPath

import numpy as np
import pytest
from unattended import Edge

from histostream_edge.drivers.folder import WatchedFolder
from histostream_edge.roles import Stamp
from histostream_protocol.captures import PIECE_BYTES


@pytest.fixture
def edge(tmp_path):
    with Edge(tmp_path, "ftir-score", {"devices.folder.quiet_s": 0.01}) as edge:
        yield edge


def whole(edge):
    last = (frame.capture for frame, _ in edge.frames() if frame.index == frame.capture.frames - 1)
    return [(capture.step, capture.name) for capture in last]


def test_sets_that_cannot_be_sent_are_named_and_block_neither_the_others_nor_the_end(edge, monkeypatch):
    def read(folder, path, stamp, offset, size):
        if path.stem == "rotten" and offset:
            raise OSError("bad sector")
        return b"x" * min(size, stamp.size)

    monkeypatch.setattr(WatchedFolder, "read", read)
    for name, size in {"huge.fsm": 65 * 2**30, "rotten.fsm": PIECE_BYTES + 1}.items():
        (edge.watched / name).touch()
        os.truncate(edge.watched / name, size)
    with (edge.watched / "held.fsm").open("wb", buffering=0) as held:
        held.write(b"never closed")
        edge.submit({"sequence": "folder", "idle_s": 0.6})
        waiting = edge.wait_for("waiting", saying="bad sector")
        assert (waiting.troubled, "'huge.fsm'" in waiting.message) == (True, True)
        (edge.watched / "good.fsm").write_bytes(b"x")
        assert whole(edge) == [(0, "good")]


def test_a_file_that_still_grows_holds_off_the_end_without_any_quiet_time(tmp_path):
    with Edge(tmp_path, "ftir-score", {"devices.folder.quiet_s": 0}) as edge:
        with (edge.watched / "slow.fsm").open("wb", buffering=0) as slow:
            edge.submit({"sequence": "folder", "idle_s": 0.8})
            for _ in range(32):
                slow.write(b"x")
                time.sleep(0.05)
        assert whole(edge) == [(0, "slow")]


def test_a_share_is_waited_for_when_the_run_begins_and_in_mid_file(edge, monkeypatch):
    away, read, drops = edge.watched.with_name("away"), WatchedFolder.read, [PIECE_BYTES]

    def dropping(folder, path, stamp, offset, size):
        if offset in drops:
            drops.clear()
            edge.watched.rename(away)
        return read(folder, path, stamp, offset, size)

    monkeypatch.setattr(WatchedFolder, "read", dropping)
    (edge.watched / "core.fsm").write_bytes(bytes(PIECE_BYTES + 1))
    edge.watched.rename(away)
    edge.submit({"sequence": "folder", "count": 1})
    edge.wait_for("waiting", saying="is not a folder")
    away.rename(edge.watched)
    while drops or not away.exists():
        edge.wait_for("running", "waiting")
    edge.wait_for("waiting", saying="is not a folder")
    away.rename(edge.watched)
    assert whole(edge) == [(0, "core")]


def test_thousands_of_files_neither_silence_the_heartbeat_nor_are_listed_for_each(edge, monkeypatch):
    listing, looks = {PurePosixPath(f"{n}.fsm"): Stamp(1, n) for n in range(5000)}, []
    monkeypatch.setattr(WatchedFolder, "listing", lambda _: looks.append(1) or listing)
    monkeypatch.setattr(WatchedFolder, "is_writing", lambda *_: False)
    monkeypatch.setattr(WatchedFolder, "read", lambda *_: b"x")
    edge.submit({"sequence": "folder", "count": 20})
    assert whole(edge) == [(n, str(n)) for n in range(20)]
    assert len(looks) < 10
    assert np.diff(edge.beats).max() < 0.04
