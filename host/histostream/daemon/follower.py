"""Analyses one run while it grows. All that it knows comes from the run's folder."""

import json
import logging
import shutil
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from histostream.core.tile import Sample, Tile
from histostream.daemon.memory import claim_memory
from histostream.daemon.painter import Painter
from histostream.daemon.runs import AnalysisView, SampleView
from histostream.daemon.steersman import Steersman
from histostream.report import summary, write_results
from histostream.report.cohort import Brief, Line, write_cohort
from histostream.report.thumbnail import thumbnail
from histostream.store.frame_list import Listed
from histostream.store.reader import StoredRun
from histostream.viewing.scene import cache_folder, new_revision
from histostream.workflows.analysis import prepare
from histostream_protocol.errors import InputError
from histostream_protocol.files import replace, sync_folder, sync_tree
from histostream_protocol.sealed import seal

log = logging.getLogger("histostream.analyst")

_MIN_PREVIEW_GAP_S = 0.5
_PREVIEW_DUTY = 0.1


class Follower:
    """A sample gets its results as soon as its last tile is in. Summaries run aside, so tiles never wait."""

    def __init__(self, path: Path, background: Executor) -> None:
        self._run, self._background, self._path = StoredRun(path), background, path
        # The plan has been to the edge and back, and names files: trust it only if it is what we sent.
        submitted = self._run.folder.submitted
        if not submitted.exists() or submitted.read_bytes() != seal(self._run.analyse()):
            raise InputError("this run was not submitted to this store; use `histostream analyze`")
        self._analysis = prepare(self._run.analyse(), path)
        self._analysis.warm()
        claim_memory(self._run.opening.record)
        self._painter = Painter(self._run, self._analysis)

        self._opened = opened = self._run.opening.record
        self._samples: dict[int, SampleView] = {}
        self._expected = opened.tiles[: len(self._run.sample_ids())]
        self._view = AnalysisView(
            state="following", tiles=sum(self._expected) or opened.steps or 0, simulated=opened.simulated
        )
        self._steersman = opened.plan.steer and Steersman(self._run, self._analysis, opened.plan.steer)
        self._arrivals_seen = 0
        self._incomplete: set[tuple[int, int]] = set()
        self._whole: set[tuple[int, int]] = set()
        self._waiting: deque[tuple[int, deque[Tile]]] = deque()
        self._measured, self._previewed = Counter[int](), Counter[int]()
        self._finished: set[int] = set()
        self._thumbnails: dict[int, dict[str, Any] | None] = {}
        self._summarising: Future[None] | None = None
        self._next_preview = 0.0
        self._save()

    @property
    def done(self) -> bool:
        return self._view.state in ("done", "failed")

    def advance(self) -> bool:
        """Do the next piece of work, if there is any."""
        if self._summarising and self._summarising.done():
            summarising, self._summarising = self._summarising, None
            summarising.result()
            self._save()
        self._run.refresh()
        self._take_arrivals()
        measured = self._measure_one()
        if (painted := self._painter.advance()) is not None:
            self._save(painted)
        if not (self._summarising or self._waiting) and self._steersman and self._steersman.is_due:
            self._summarising = self._background.submit(self._steer, self._steersman)
        if not self._summarising:
            self._summarise_one(idle=not measured)
        return measured

    def _take_arrivals(self) -> None:
        arrivals = self._run.list.arrivals
        # Opening a file reads all of it, so a backlog of them is taken one by one.
        while self._arrivals_seen < len(arrivals) and (self._opened.tiles or not self._waiting):
            listed = arrivals[self._arrivals_seen]
            self._arrivals_seen += 1
            if listed.capture.kind == "dark":
                for place in sorted(self._incomplete):
                    self._take_tile(*place, listed)
            elif not self._opened.is_survey(listed.capture.sample):
                self._take_tile(listed.capture.sample, listed.capture.tile, listed)

    def _take_tile(self, sample: int, position: int, listed: Listed) -> None:
        """Each of a tile's passes finds it whole, if the analysis is behind."""
        if (place := (sample, position)) in self._whole:
            return
        if self._results(sample).exists():  # from before a restart
            self._measured[sample] += 1
        elif tiles := self._run.tiles(sample, position):
            self._waiting.append((sample, deque(tiles)))
        else:
            self._incomplete.add(place)
            if self._opened.parts(sample) > 1:
                self._painter.add_pass(listed)
            return
        self._incomplete.discard(place)
        self._whole.add(place)

    def _measure_one(self) -> bool:
        if not self._waiting:
            return False
        sample, tiles = self._waiting[0]
        tile = tiles.popleft()
        with self._contained(lambda _: None):  # the sample's summary meets the fault again, and reports it
            if self._opened.tiles or tiles:
                tile = self._painter.sharing(tile)
                self._painter.add_tile(sample, tile, self._analysis.measurement(tile, self._cache(sample)))
            else:  # a file is a whole sample, whose results come next
                self._analysis.measure(tile, self._cache(sample))
        if not tiles:
            self._waiting.popleft()
            self._measured[sample] += 1
            self._save()
        return True

    def _summarise_one(self, *, idle: bool) -> None:
        over = idle and self._run.closing is not None
        unfinished = [number for number in self._samples if number not in self._finished]
        for number in unfinished:
            if over or self._measured[number] == (self._opened.tiles[number] if self._opened.tiles else 1):
                self._finished.add(number)
                sample = None if self._results(number).exists() else self._run.sample(number)
                self._summarising = self._background.submit(self._finish, number, sample)
                return
        if over:
            shutil.rmtree(self._path / "cache", ignore_errors=True)
            if len(self._samples) > 1 and (results := self._path / "results").exists():
                write_cohort(self._analysis.method.name, list(map(self._line, self._samples)), results)
            self._view.state = "failed" if self._view.message else "done"
            self._save()
        elif idle and time.monotonic() > self._next_preview:
            for number in unfinished:
                if self._previewed[number] != self._measured[number]:
                    self._previewed[number] = self._measured[number]
                    self._summarising = self._background.submit(
                        self._preview, number, self._run.sample(number)
                    )
                    return

    def _line(self, number: int) -> Line:
        view, folder = self._samples[number], self._results(number)
        if view.report:
            brief = Brief.of(json.loads((folder / "summary.json").read_bytes()), self._thumbnails.get(number))
            return Line(view.id, folder.name, status="analysed", brief=brief)
        if self._measured[number]:
            return Line(view.id, folder.name, status="failed", error=view.verdict)
        return Line(view.id, folder.name, status="not measured")

    def _steer(self, steersman: Steersman) -> None:
        def give_up(fault: str) -> None:
            log.error("%s cannot be steered, so the edge will take all of it: %s", self._path.name, fault)
            self._steersman = None

        with self._contained(give_up):
            steersman.steer()

    def _preview(self, number: int, sample: Sample) -> None:
        view, began = self._samples[number], time.monotonic()
        with self._contained(partial(setattr, view, "verdict")):
            result = self._analysis.summarise(sample, self._cache(number))
            view.verdict = summary(result)["verdict"]["text"]
            self._painter.add_summary(number, result)
            view.revision = new_revision()
        self._next_preview = began + max(_MIN_PREVIEW_GAP_S, (time.monotonic() - began) / _PREVIEW_DUTY)

    def _finish(self, number: int, sample: Sample | None) -> None:
        """Without `sample`, its results are there already."""
        view, folder, cache = self._samples[number], self._results(number), self._cache(number)
        if sample and not sample.tiles:
            view.verdict = "Not measured."
            self._painter.close(number)
            return

        def fail(fault: str) -> None:
            view.verdict = self._view.message = fault

        with self._contained(fail):
            if sample:
                shutil.rmtree(draft := cache / "draft", ignore_errors=True)
                previews = write_results(result := self._analysis.summarise(sample, cache), draft)
                if len(self._expected) != 1:
                    self._thumbnails[number] = thumbnail(result, previews)
                self._painter.add_result(number, result, draft, folder)
                sync_tree(draft)
                folder.parent.mkdir(exist_ok=True)
                replace(draft, folder)
                sync_folder(folder.parent)
            view.verdict = json.loads((folder / "summary.json").read_bytes())["verdict"]["text"]
            view.report = (folder / "report.html").relative_to(self._path).as_posix()
        self._painter.close(number)
        shutil.rmtree(cache, ignore_errors=True)
        view.revision = new_revision()

    @contextmanager
    def _contained(self, tell: Callable[[str], None]) -> Iterator[None]:
        """What one sample's data cause costs no other its results. A disk's fault is tried again."""
        try:
            yield
        except InputError as error:
            tell(str(error))
        except OSError:
            raise
        except Exception as error:
            log.exception("in the analysis of %s", self._path.name)
            tell(f"the analysis failed: {error!r}")

    def _save(self, painted: int | None = None) -> None:
        for number, name in self._run.sample_ids().items():
            if number not in self._samples:
                self._samples[number] = SampleView(id=name)
        if painted is not None:
            self._samples[painted].revision = new_revision()
        self._view.samples, self._view.tiles_measured = list(self._samples.values()), self._measured.total()
        self._view.save(self._path)

    def _results(self, sample: int) -> Path:
        return self._path / "results" / ("" if len(self._expected) == 1 else f"sample-{sample + 1:03d}")

    def _cache(self, sample: int) -> Path:
        return cache_folder(self._path, sample)
