"""Any instrument with its own software: each data set that it saves becomes a sample."""

import logging
import math
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from functools import partial
from typing import Annotated

from pydantic import Field, PositiveFloat

from histostream_edge.clock import now
from histostream_edge.config import RigConfig
from histostream_edge.motion import Motion
from histostream_edge.operator import Note
from histostream_edge.rig import Rig
from histostream_edge.roles import DeviceError, LastingError
from histostream_edge.sequences.arrivals import Arrival, Arrivals
from histostream_edge.sequences.base import Sequence, Shot, Skipped, Taken
from histostream_edge.sequences.ledger import Ledger
from histostream_edge.sequences.route import Stop
from histostream_protocol.calibration import Calibration
from histostream_protocol.captures import PIECE_BYTES
from histostream_protocol.errors import InputError
from histostream_protocol.messages import Estimate
from histostream_protocol.plan import Count, Plan
from histostream_protocol.records import Detector
from histostream_protocol.settings import Settings, check

log = logging.getLogger(__name__)

_TRIES = 3
_LOOK_EVERY_S = 0.25
_LOOKING_DUTY = 0.1


class FolderSettings(Settings):
    pattern: str = "*"
    """For the main file's name, in any case."""
    count: Count | None = None
    idle_s: PositiveFloat | None = None
    """The run ends after `count` data sets, or after this long without one; else when it is aborted."""
    pixel_size_um: Annotated[float, Field(ge=1e-4, le=1e4)] | None = None


class FolderSequence(Sequence):
    roles: tuple[str, ...] = ("folder",)
    step_bytes = 4 * PIECE_BYTES

    def __init__(self, plan: Plan, config: RigConfig, calibration: Calibration) -> None:
        self._settings = settings = check(FolderSettings, plan.acquire.settings, "acquire")
        if plan.samples:
            raise InputError("samples: in a watched folder each file is a sample; leave [[samples]] out")
        self.tiles: list[int] = []
        self.steps = settings.count
        self.estimate = Estimate(tiles=settings.count, pixel_size_um=settings.pixel_size_um)
        self._ledger_folder = config.state_dir / "sent"
        self._ledger: Ledger | None = None
        self._arrivals: Arrivals | None = None
        self._spooling: set[Arrival] = set()
        self._ready: deque[Arrival] = deque()
        """Left from the last look, since a look at thousands of files is slow."""
        self._failed = Counter[Arrival]()
        self._given_up: dict[Arrival, str] = {}

    def detector(self, rig: Rig) -> Detector:
        return Detector(pixel_size_um=self._settings.pixel_size_um)

    def stop(self, step: int) -> Stop:
        return Stop(step, 0, (0, 0))

    def take(self, rig: Rig, motion: Motion, shots: Iterable[Shot]) -> Iterator[Taken]:
        ledger = self._ledger = self._ledger or rig.clock.aside(partial(Ledger, self._ledger_folder))
        arrivals = self._arrivals = self._arrivals or Arrivals(rig.device("folder"))
        for shot in shots:
            if (arrival := self._wait(rig, arrivals, ledger, shot)) is None:
                self.steps = shot.step
                return
            try:
                capture = arrival.capture(shot, self.stop(shot.step))
                rig.clock.aside(partial(ledger.promise, arrival, shot))
                yield from arrivals.pieces(arrival, capture, {}, partial(ledger.mark_sent, arrival))
            except DeviceError as fault:
                self._ready.clear()
                self._failed[arrival] += 1
                if self._failed[arrival] < _TRIES and not isinstance(fault, LastingError):
                    raise
                log.error("%a is left out of this run: %s", str(arrival.path), fault)
                self._given_up[arrival] = str(fault)
                raise Skipped from fault
            self._spooling.add(arrival)

    def _wait(self, rig: Rig, arrivals: Arrivals, ledger: Ledger, shot: Shot) -> Arrival | None:
        """A share that goes away is waited for, since nothing is lost meanwhile."""
        last_news = now()
        while True:
            began = now()
            try:
                rig.identify("folder")
                due = (
                    [] if self._ready else rig.clock.aside(partial(self._due, arrivals.look(), ledger, shot))
                )
                self._ready += due
                while self._ready:
                    if arrivals.is_complete(arrival := self._ready.popleft()):
                        return arrival
                    rig.clock.tick()
            except DeviceError as fault:
                self._ready.clear()
                rig.operator.note, last_news = Note(f"{fault}; the run goes on when it is back"), now()
            else:
                rig.operator.note = self._note(due)
                if any(map(arrivals.is_growing, due)):
                    last_news = now()
            if now() - last_news > (self._settings.idle_s or math.inf):
                return None
            rig.clock.sleep(max(_LOOK_EVERY_S, (now() - began) / _LOOKING_DUTY))

    def _due(self, found: list[Arrival], ledger: Ledger, shot: Shot) -> list[Arrival]:
        found = [each for each in found if self._matches(each) and each not in self._given_up]
        new = [each for each in found if not (each in self._spooling or ledger.is_sent(each))]
        return [each for each in found if ledger.is_promised(each, shot)] or new

    def _note(self, due: list[Arrival]) -> Note:
        left_out = [f"; {each.path.name!a} is left out ({why})" for each, why in self._given_up.items()]
        return Note(f"watching the folder {_waiting_for(due)}{''.join(left_out[-3:])}", bool(left_out))

    def _matches(self, arrival: Arrival) -> bool:
        return fnmatchcase(arrival.path.name.casefold(), self._settings.pattern.casefold())


def _waiting_for(due: list[Arrival]) -> str:
    if not due:
        return "for new files"
    name = ascii(str(due[0].path))
    return (
        f"for {due[0].missing!a}, which goes with {name}" if due[0].missing else f"for {name} to be complete"
    )
