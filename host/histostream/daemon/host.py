"""The daemon's parts, put together."""

import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from pydantic import BaseModel

from histostream.daemon.archive import Archive
from histostream.daemon.check_history import Origin
from histostream.daemon.checks import Checks
from histostream.daemon.config import HostConfig
from histostream.daemon.edges import Edges, Reached
from histostream.daemon.ingest import Ingest, listening
from histostream.daemon.inputs import confined_analysis
from histostream.daemon.memory import KEEP_MEMORY
from histostream.daemon.monitor import Monitor
from histostream.daemon.pairing import Pairings
from histostream.daemon.webhook import Notifier
from histostream.workflows.analysis import Analysis
from histostream.workflows.steering import settle_steering
from histostream_protocol.errors import InputError
from histostream_protocol.files import sole_owner
from histostream_protocol.messages import Action, Estimate, Reply
from histostream_protocol.plan import Plan
from histostream_protocol.records import run_name

log = logging.getLogger(__name__)

_LOW_PRIORITY = getattr(subprocess, "BELOW_NORMAL_PRIORITY_CLASS", 0)
_RESTART_WAIT_S = 1.0
_REST_AT_ONCE = {"OPENBLAS_THREAD_TIMEOUT": "4"}  # or its idle threads spin on the cores that frames need


class Checked(BaseModel):
    edge: str
    estimate: Estimate
    warnings: list[str]


class Submitted(Checked):
    run: str


class Host:
    def __init__(self, config: HostConfig) -> None:
        self.config = config
        self._pairings = Pairings(config.state_dir)
        self.edges = Edges(self._pairings)
        self.checks = Checks(config, self._pairings, self.edges)
        self.monitor = Monitor(config, self.edges)
        self.notifier = Notifier(config.webhook, config.dashboard_url) if config.webhook else None
        if self.notifier:
            self.monitor.listeners.append(self.notifier.observe)
        self._archive = Archive(config.store, config.min_free_gb)
        self._submitting = threading.Lock()

    @contextmanager
    def running(self) -> Iterator[None]:
        store, stopping = self.config.store, threading.Event()
        with (
            sole_owner(store / ".lock", f"the store {store}"),
            listening(self.config, self._pairings) as socket,
        ):
            ingest = Ingest(socket, self._pairings, self.edges, self._archive)
            with suppress(InputError):  # the monitor's thread reports it
                self.monitor.tell()  # so that whatever happens from here on is a change
            tasks = [
                ingest.run,
                self._analyse,
                self.monitor.run,
                *([self.notifier.run] if self.notifier else []),
            ]
            threads = [threading.Thread(target=task, args=(stopping,)) for task in tasks]
            for thread in threads:
                thread.start()
            try:
                yield
            finally:
                stopping.set()
                for thread in threads:
                    thread.join()

    def check(self, plan: Plan, files: Mapping[str, bytes], edge: str | None) -> Checked:
        with self._analysis(plan, files, edge) as analysis:
            return self._check(settle_steering(plan, analysis), analysis, self.edges.reach(edge))

    def submit(self, plan: Plan, files: Mapping[str, bytes], edge: str | None, *, by: str) -> Submitted:
        with self._analysis(plan, files, edge) as analysis:
            reached, plan = self.edges.reach(edge), settle_steering(plan, analysis)
            checked, run = self._check(plan, analysis, reached), self._new_run()
            try:
                pinned = plan.model_copy(update={"analyse": self._archive.reserve(run, analysis)})
                _record(by, "submit", reached.name, run)
                self.edges.command(reached.key, action="submit", run=run, plan=pinned, by=by)
            except InputError:
                self._archive.release(run)
                raise
        return Submitted(run=run_name(run), **dict(checked))

    def control(self, action: Action, *, edge: str | None, by: str, trust_stage: bool = False) -> Reply:
        name, key, activity = self.edges.reach(edge)
        _record(by, action, name, activity.run)
        # A pause is for whatever runs by then; the others must not land on the next run in the queue.
        run = None if action == "pause" else activity.run
        return self.edges.command(key, action=action, run=run, trust_stage=trust_stage, by=by)

    def _analysis(
        self, plan: Plan, files: Mapping[str, bytes], edge: str | None
    ) -> AbstractContextManager[Analysis]:
        return confined_analysis(
            plan.analyse, {**files, **self.checks.tables(plan, edge)}, self.config.inputs
        )

    def _check(self, plan: Plan, analysis: Analysis, edge: Reached) -> Checked:
        estimate = self.edges.command(edge.key, action="check", run=0, plan=plan).estimate
        assert estimate
        analysis.check_source(**estimate.model_dump(exclude={"tiles", "duration_s", "raw_bytes"}))
        warnings = self.checks.warnings(
            plan, Origin(edge.key, plan.acquire.sequence, bool(estimate.simulated))
        )
        room = max(0, self._archive.room_bytes)
        if (estimate.raw_bytes or 0) > room:
            warnings.append(
                f"The host has {room / 1e9:.1f} GB above its min_free_gb; the run waits when that is used up."
            )
        if (ahead := edge.activity.run) is not None:
            behind = f"{run_name(ahead)}, which is {edge.activity.state}"
            more = f", and {len(edge.activity.queue)} more" * bool(edge.activity.queue)
            warnings.append(f"It has to wait for {behind}{more}.")
        return Checked(edge=edge.name, estimate=estimate, warnings=warnings)

    def _new_run(self) -> int:
        with self._submitting:
            time.sleep(0.02)  # longer than a tick of any system's clock, so that no two runs share an id
            return time.time_ns() // 1000

    def _analyse(self, stopping: threading.Event) -> None:
        command: list[str | Path] = [
            sys.executable,
            "-m",
            "histostream.daemon.analyst",
            self.config.store,
            self.config.logs,
        ]
        while not stopping.is_set():
            # It ends when its input closes, also if we are killed.
            with subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                env=KEEP_MEMORY | _REST_AT_ONCE | dict(os.environ),
                creationflags=_LOW_PRIORITY,
                start_new_session=True,
            ) as analyst:
                while analyst.poll() is None and not stopping.wait(0.1):
                    pass
                analyst.kill()
            if not stopping.wait(_RESTART_WAIT_S):
                log.error("the analysis process ended with status %d; starting it again", analyst.returncode)


def _record(who: str, action: Action, edge: str, run: int | None) -> None:
    facts = {"who": who, "action": action, "edge": edge, "run": None if run is None else run_name(run)}
    log.info("%(who)s asks '%(edge)s' to %(action)s, for the run %(run)s", facts, extra=facts)
