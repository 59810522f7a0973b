"""Paints a run's tiles for its viewers, once for all of them, on a thread that no analysis waits for."""

import logging
import time
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from operator import call
from pathlib import Path

import numpy as np

from histostream.core.method import Measurement
from histostream.core.result import Result
from histostream.core.tile import Sample, Tile
from histostream.store.frame_list import Listed
from histostream.store.ome import corner
from histostream.store.reader import StoredRun
from histostream.viewing.frames import magnitude
from histostream.viewing.scene import Box, fields_of, save_final_scene
from histostream.viewing.sketch import Sketch
from histostream.workflows.analysis import Analysis
from histostream_protocol.errors import InputError
from histostream_protocol.plan import Point, Raster

log = logging.getLogger("histostream.analyst")

_DUTY = 0.2
_LONGEST_REST_S = 0.5


class Painter:
    """When tiles come faster than it can paint, the newest goes first and the others wait."""

    def __init__(self, run: StoredRun, analysis: Analysis) -> None:
        self._run, self._analysis = run, analysis
        self._sketches: dict[int, Sketch] = {}
        self._waiting: dict[Hashable, tuple[int, Callable[[Sketch], None]]] = {}
        self._thread = ThreadPoolExecutor(1)
        self._painting: Future[int] | None = None
        self._rest_until = 0.0
        self._complained = False
        self._last_read = lru_cache(1)(call)

    def sharing(self, tile: Tile) -> Tile:
        """The same tile, whose pixels are read only once if it is painted right after it is measured."""
        return replace(tile, read=partial(self._last_read, tile.read))

    def add_tile(self, sample: int, tile: Tile, measurement: Measurement) -> None:
        self._add(tile.key, sample, partial(self._paint_tile, tile, measurement))

    def add_pass(self, listed: Listed) -> None:
        capture = listed.capture
        place = capture.sample, capture.tile, capture.channels
        self._add(place, capture.sample, partial(self._paint_pass, listed))

    def add_summary(self, sample: int, result: Result) -> None:
        with self._harmless():
            self._sketches[sample].add_summary(result)

    def add_result(self, sample: int, result: Result, draft: Path, results: Path) -> None:
        with self._harmless():
            save_final_scene(result, self._run.folder.path, sample, draft, results)

    def close(self, sample: int) -> None:
        if sketch := self._sketches.pop(sample, None):
            sketch.close()

    def advance(self) -> int | None:
        """The sample that has just been painted on, if any."""
        if self._painting and self._painting.done():
            painted, self._painting = self._painting, None
            return painted.result()
        while self._waiting and not self._painting and time.monotonic() > self._rest_until:
            _, (sample, job) = self._waiting.popitem()
            if sketch := self._sketches.get(sample):
                self._painting = self._thread.submit(self._paint, sample, partial(job, sketch))
        return None

    def _add(self, key: Hashable, sample: int, job: Callable[[Sketch], None]) -> None:
        if sample not in self._sketches:
            self._sketches[sample] = Sketch(self._run.folder.path, sample, partial(self._extent, sample))
        self._waiting[key] = sample, job

    def _paint(self, sample: int, job: Callable[[], None]) -> int:
        began = time.monotonic()
        with self._harmless():
            job()
        ended = time.monotonic()
        self._rest_until = ended + min((ended - began) * (1 / _DUTY - 1), _LONGEST_REST_S)
        return sample

    def _paint_tile(self, tile: Tile, measurement: Measurement, sketch: Sketch) -> None:
        method, settings = self._analysis.method, self._analysis.settings
        if method.glance:
            sketch.add_tile(tile, method.glance(tile, measurement, settings), ())
        else:
            alone = method.summarise(Sample("", [tile]), [measurement], settings, None)
            sketch.add_tile(tile, alone.images[0], alone.sections)

    def _paint_pass(self, listed: Listed, sketch: Sketch) -> None:
        capture, detector = listed.capture, self._run.opening.record.detector
        pixels = self._run.raw.pixels([listed], None)
        shape = pixels.values.shape[1], pixels.values.shape[2]
        origin = corner(capture.position_um, shape, detector)
        tile = Tile("", "", origin, shape, detector.pixel_size_um, lambda: pixels)
        for channel, plane in zip(capture.channels, magnitude(pixels.values), strict=True):
            sketch.add_raw(tile, channel, plane.astype(np.float32))

    def _extent(self, sample: int, field: Point) -> Box:
        """All that is planned, so that the view holds still while the mosaic grows."""
        if planned := self._run.opening.record.plan.samples:
            centres = planned[sample % len(planned)].region.centres(field)
            ends = np.array(centres.corners if isinstance(centres, Raster) else centres)
            boxes = np.hstack([ends - np.divide(field, 2), ends + np.divide(field, 2)])
        else:
            boxes = np.array(fields_of(self._run.sample(sample).tiles))
        (left, top), (right, bottom) = boxes[:, :2].min(axis=0).tolist(), boxes[:, 2:].max(axis=0).tolist()
        return left, top, right, bottom

    @contextmanager
    def _harmless(self) -> Iterator[None]:
        """No picture may cost a result. Faults of the data are the summary's to report."""
        try:
            yield
        except InputError:
            pass
        except Exception:
            if not self._complained:
                log.exception("%s cannot be shown", self._run.folder.path.name)
            self._complained = True
