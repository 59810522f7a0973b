"""Batches: on this machine and on a real Dask cluster, with bad files, interruptions and lost workers."""

import json
import os
import shlex
import socket
import ssl
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import printed, refusal, run
from cores import BLOCK, maps, save
from pages import Terminal, blocks, kill_group, shell_lines

from histostream.workflows.cache import bounded, cached
from histostream.workflows.workers import LOST, LocalWorkers, Task
from histostream_sim.launcher import free_port

OPTIONS = ("--block", BLOCK)


@pytest.fixture
def manifest(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = ["Path;Label;Patient"]
    for number in range(8):
        save(name := f"{'AB'[number // 4]}{number % 4 + 1}.tif", maps(number % 2, number))
        rows.append(f"{name};{['normal', 'tumour'][number % 2]};p{number}")
    Path("cores.csv").write_text("\n".join(rows))
    return Path("cores.csv")


def start(stack, *arguments, **options):
    process = subprocess.Popen([sys.executable, "-m", *map(str, arguments)], text=True, **options)
    stack.enter_context(process)
    stack.callback(process.kill)
    return process


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def finished(out):
    return list(Path(out).glob("[!.]*/summary.json"))


def assert_same_results(one, other):
    assert Path(one, "cohort.csv").read_bytes() == Path(other, "cohort.csv").read_bytes()
    for table in Path(one).glob("*/features.csv"):
        assert table.read_bytes() == Path(other, *table.parts[1:]).read_bytes()


def test_bad_files_are_reported_and_the_rest_is_kept_until_they_are_mended(manifest):
    whole = Path("A2.tif").read_bytes()
    Path("A2.tif").write_bytes(whole[: len(whole) // 2])
    Path("B1.tif").rename("away")
    status, _, said = run("analyze", "pshg", manifest, *OPTIONS, "--out", "out")
    assert (status, "2 of 8 samples were not analysed" in said) == (2, True)
    table = pd.read_csv("out/cohort.csv", index_col="sample")
    assert table.index[table.status == "failed"].tolist() == ["A2", "B1"]
    assert ("does not exist" in table.error["B1"], table.label["A4"], table.group["A4"]) == (
        True,
        "tumour",
        "p3",
    )
    assert Path("out/cohort.html").read_text().count("data:image/jpeg") == 6

    Path("A2.tif").write_bytes(whole)
    Path("away").rename("B1.tif")
    before = Path("out/A1/summary.json").stat().st_mtime_ns
    assert "Keeping the results of 6 of 8" in printed("analyze", "pshg", manifest, *OPTIONS, "--out", "out")
    assert Path("out/A1/summary.json").stat().st_mtime_ns == before
    assert json.loads(Path("out/cohort.json").read_text())["statuses"] == {"analysed": 8}
    assert "other data or settings" in refusal("analyze", "pshg", manifest, "--block", 32, "--out", "out")


def test_training_names_every_bad_row_and_evaluation_scores_the_rest(manifest):
    printed("train", "pshg", manifest, *OPTIONS, "--out", "a.model", "--cache", "cache")
    for name in ("A1.tif", "B2.tif"):
        Path(name).write_text("no image")
    status, _, said = run("train", "pshg", manifest, *OPTIONS, "--out", "b.model", "--cache", "cache")
    assert (status, "row 2" in said, "row 7" in said, Path("b.model").exists()) == (2, True, True, False)
    status, scores, _ = run("evaluate", "a.model", manifest, "--json", "--cache", "cache")
    assert (status, json.loads(scores)["n"], len(json.loads(scores)["failed"])) == (2, 6, 2)


def test_a_killed_batch_resumes_in_several_processes(manifest):
    printed("analyze", "pshg", manifest, *OPTIONS, "--out", "whole")
    with ExitStack() as stack:
        start(
            stack,
            "histostream",
            "analyze",
            "pshg",
            manifest,
            *OPTIONS,
            "--out",
            "out",
            stdout=subprocess.DEVNULL,
        )
        wait_for(lambda: finished("out"))
    assert "Keeping" in printed("analyze", "pshg", manifest, *OPTIONS, "--out", "out", "--jobs", 2)
    assert_same_results("whole", "out")
    assert not list(Path("out").glob(".partial-*"))


def test_a_sample_that_kills_its_worker_costs_no_other(tmp_path):
    tasks = [Task(partial(abs, -1), 1), Task(partial(os._exit, 1), 1), Task(partial(abs, -3), 1)]
    assert dict(LocalWorkers(2).run(tasks, tmp_path)) == {0: 1, 1: LOST, 2: 3}


def test_the_docs_cluster_gives_the_local_results_though_a_worker_is_killed(manifest, tmp_path):
    printed("analyze", "pshg", manifest, *OPTIONS, "--out", "local")
    printed("train", "pshg", manifest, *OPTIONS, "--out", "local.model", "--cache", "one")
    _, make_key, scheduler, worker, analyze, train = shell_lines("docs/cohorts.md")
    (shared := tmp_path / "shared").mkdir()
    fill = {
        "/shared": shared,
        "HOST": "127.0.0.1",
        "8786": (port := free_port()),
        "manifest.csv": shlex.join(map(str, [manifest, *OPTIONS])),
    }
    with Terminal(tmp_path, fill, DASK_CONFIG=str(shared / "dask.yaml")) as terminal:
        (shared / "dask.yaml").write_text(terminal.filled(blocks("docs/cohorts.md", "yaml")[0]))
        terminal.run(make_key)
        terminal.start(scheduler, cwd=shared)
        doomed, batch = terminal.start(worker, cwd=shared), terminal.start(analyze)
        wait_for(lambda: finished(shared / "study"))
        kill_group(doomed)
        assert len(finished(shared / "study")) < 8
        terminal.start(worker, cwd=shared)
        assert batch.wait() == 0
        assert_same_results("local", shared / "study")
        terminal.run(train)

        stranger = ssl.create_default_context(cafile=shared / "dask.pem")
        with (
            stranger.wrap_socket(
                socket.create_connection(("127.0.0.1", port)), server_hostname="dask"
            ) as line,
            suppress(OSError),
        ):
            assert not line.recv(1)
    assert Path("my.model").read_bytes() == Path("local.model").read_bytes()
    assert (shared / "dask.pem").stat().st_mode & 0o077 == 0


def test_the_cache_drops_what_has_lain_unused_the_longest(tmp_path):
    def fill(key):
        cached(tmp_path, key, lambda: made.append(key) or {"values": np.zeros(1000)})

    made = []
    for key in "abc":
        fill(key)
    for entry in tmp_path.iterdir():
        os.utime(entry, (0, 0))
    with bounded(tmp_path, most_bytes=1):
        fill("b")
    for key in "ba":
        fill(key)
    assert made == list("abca")


def test_a_folder_never_mixes_analyses_nor_loses_an_edited_table(manifest):
    pair = ("analyze", "pshg", "A1.tif", "A2.tif", "--out", "out")
    printed(*pair, *OPTIONS)
    assert "holds a cohort" in refusal("analyze", "pshg", "A3.tif", *OPTIONS, "--out", "out")
    assert "single sample" in refusal(*pair[:-1], "out/A1", *OPTIONS)
    Path("out/cohort.csv").write_text("my notes")
    assert "edited" in refusal(*pair, *OPTIONS)

    Path("A2.tif").write_text("no image")
    assert run(*pair, "--block", 16, "--overwrite")[0] == 2
    assert printed("export", "out", "--out", "paper", "--only", "txt").splitlines()[-1].startswith("A1:")
