"""Carries out one run: checks it, takes its frames, and retakes what a fault has spoilt."""

import logging
from collections.abc import Callable, Iterator
from itertools import count
from typing import TypeVar

from histostream_edge.clock import now
from histostream_edge.focuser import Focuser, OutOfFocus
from histostream_edge.motion import Motion
from histostream_edge.operator import Note
from histostream_edge.recorder import Recorder
from histostream_edge.rig import Rig
from histostream_edge.roles import DeviceError, LastingError
from histostream_edge.run_queue import Progress, Queued
from histostream_edge.sequences.base import Sequence, Shot, Skipped, Taken
from histostream_edge.sequences.steered import Steered
from histostream_protocol.calibration import Calibration
from histostream_protocol.errors import InputError
from histostream_protocol.records import RunOpened
from histostream_protocol.release import software
from histostream_protocol.steering import Round

log = logging.getLogger(__name__)
T = TypeVar("T")

RETRY_WAITS_S = (0.0, 0.2, 1.0, 3.0)
"""One for each fault that a single capture may have before the run pauses."""

_MAX_BACKLOG = 8
_ESTIMATE_WEIGHT = 2
"""In steps: so many at the estimated pace count beside those that were timed."""


class Runner:
    def __init__(
        self,
        rig: Rig,
        sequence: Sequence,
        recorder: Recorder,
        progress: Progress,
        shortage: Callable[[int], str | None],
    ) -> None:
        self._rig, self._sequence, self._recorder, self._shortage = rig, sequence, recorder, shortage
        self._motion = Motion(rig)
        self._identities: dict[str, str] = {}
        self._run = 0
        self._focuser: Focuser | None = None
        self._must_focus = False
        self._frame = 0
        self._faults = 0
        self._timed = (0, 0.0)
        """Steps, and the seconds that they took."""
        self._step_began = now()
        self.progress = progress
        self.awaited_round: int | None = None
        self.offer: Round | None = None
        """The host's latest, left here by the uplink's thread."""

    @property
    def steps(self) -> int:
        """0 while it is not known."""
        return self._sequence.steps or 0

    @property
    def time_left_s(self) -> float | None:
        if not self.steps or (duration_s := self._sequence.estimate.duration_s) is None:
            return None
        steps, seconds = self._timed
        step_s = (seconds + _ESTIMATE_WEIGHT * duration_s / self.steps) / (steps + _ESTIMATE_WEIGHT)
        return max(
            0.0, step_s * (self.steps - self.progress.steps_done) - min(step_s, now() - self._step_began)
        )

    def prepare(self, queued: Queued, calibration: Calibration, *, trust_stage: bool) -> None:
        """Refuse, before anything moves, to go on under other conditions than the run began with."""
        self._run = queued.run
        if "focus" in self._sequence.roles:
            self._focuser = Focuser(
                self._rig, self._motion, self._sequence, queued.plan, self.progress.focused
            )
        self._identities = self._retrying(lambda: self._rig.connect(self._sequence.roles))
        opened = self._describe(queued, calibration)
        if calibration.retarders and calibration.simulated and not opened.simulated:
            raise InputError("the calibration is the simulator's; run `histostream-edge calibrate`")
        if began := queued.opened:
            for part in ("rig", "calibration", "devices"):
                if getattr(began, part) != getattr(opened, part):
                    raise InputError(f"the run began with another {part}; put it back, or abort the run")
        if (done := self.progress.steps_done) and "stage" in self._sequence.roles and not trust_stage:
            # Progress on disk lags behind the stage by up to two steps.
            steps = range(done - 1, min(done + 3, self.steps))
            self._motion.expect([self._sequence.stop(step).position_um for step in steps])
        self._recorder.open(began or opened)

    def acquire(self) -> None:
        # Once the stage may have moved, new frames would not line up with a capture's earlier ones.
        self._retake_capture()
        self._take_known_steps()
        while isinstance(self._sequence, Steered) and not self._sequence.is_over:
            self._sequence.extend(self._sequence.admit(self._next_round(self._sequence)))
            self._recorder.steer(tuple(self._sequence.rounds))
            self._take_known_steps()
        self._recorder.close("complete")

    def make_safe(self) -> None:
        try:
            self._rig.ensure_dark()
        finally:
            self._motion.halt()

    def _next_round(self, steered: Steered) -> Round | None:
        self.make_safe()
        self.awaited_round, deadline = len(steered.rounds), now() + steered.patience_s
        try:
            while now() < deadline:
                if (offer := self.offer) and offer.number == self.awaited_round:
                    return offer
                self._rig.clock.sleep(0.01)
        finally:
            self.awaited_round = None
        log.warning("the host has not steered for %g s; taking the whole plan", steered.patience_s)
        return None

    def _take_known_steps(self) -> None:
        while not self._is_past_the_end(self.progress.steps_done):
            self._recorder.flush(down_to=_MAX_BACKLOG // 2)
            if self._frame == 0:
                self._wait_for_room()
            self._retrying(self._take_frames)

    def _retrying(self, work: Callable[[], T]) -> T:
        while True:
            try:
                return work()
            except DeviceError as fault:
                try:
                    self.make_safe()
                except DeviceError as other:  # the shutter's is lasting; another beam's may pass
                    fault = other if isinstance(other, LastingError) else fault
                if isinstance(fault, LastingError) or self._faults == len(RETRY_WAITS_S):
                    raise fault
                log.warning("%s; trying again", fault)
                self._rig.clock.sleep(RETRY_WAITS_S[self._faults])
                self._faults += 1

    def _take_frames(self) -> None:
        if self._rig.connect(self._sequence.roles) != self._identities:
            raise LastingError("a device came back with another identity; check the rig's ports")
        try:
            if self._focuser and self._must_focus:
                self._focuser.focus(self.progress.steps_done)
                self._must_focus = False
                self._retake_capture()
            for taken in self._sequence.take(self._rig, self._motion, self._shots()):
                self._keep(taken)
        except OutOfFocus:
            self._must_focus = True
            self.make_safe()
        except Skipped:
            self._faults = 0
            self._retake_capture()
        except DeviceError:
            step = self.progress.steps_done
            has_stayed = self._motion.arrived == self._sequence.stop(step).position_um
            if self._frame and not (has_stayed and self._sequence.shots(step) > 1):
                self._retake_capture()
            raise

    def _shots(self) -> Iterator[Shot]:
        """Ends early when the disk is behind or short of room, so that waiting happens in the dark."""
        first, take = self._frame, self.progress.take
        for step in count(self.progress.steps_done):
            if self._is_past_the_end(step) or (first == 0 and self._lack_of_room()):
                return
            for number in range(first, self._sequence.shots(step)):
                if self._recorder.backlog > _MAX_BACKLOG:
                    return
                self._motion.height_um = self._focuser.height_um(step) if self._focuser else None
                yield Shot(self._run, step, take, number)
            first = 0

    def _is_past_the_end(self, step: int) -> bool:
        return self._sequence.steps is not None and step >= self._sequence.steps

    def _keep(self, taken: Taken) -> None:
        if taken.capture.kind == "files":  # any number of pieces, and no light to wait in
            self._wait_for_room()
        if self._focuser:
            taken = taken._replace(conditions=taken.conditions | self._focuser.judge(taken))
        self._recorder.keep(taken)
        self._frame += 1
        if self._frame == taken.capture.frames:
            self._faults = 0
            self._advance(self.progress.steps_done + 1, self.progress.take)

    def _retake_capture(self) -> None:
        self._advance(self.progress.steps_done, self.progress.take + 1)

    def _advance(self, steps_done: int, take: int) -> None:
        if steps_done > self.progress.steps_done:
            self._timed = self._timed[0] + 1, self._timed[1] + now() - self._step_began
        self._step_began = now()
        focused = self._focuser.found if self._focuser else ()
        self._frame, self.progress = 0, Progress(steps_done=steps_done, take=take, focused=focused)
        self._recorder.advance(self.progress)

    def _wait_for_room(self) -> None:
        self._recorder.flush(down_to=_MAX_BACKLOG // 2)
        while lack := self._lack_of_room():
            self._rig.operator.note = Note(f"{lack}; the run goes on when there is room")
            self._rig.clock.sleep(0.2)
            self._step_began = now()
        self._rig.operator.note = None

    def _lack_of_room(self) -> str | None:
        return self._shortage(2 * self._sequence.step_bytes)  # the last step may not be on the disk yet

    def _describe(self, queued: Queued, calibration: Calibration) -> RunOpened:
        return RunOpened(
            run=queued.run,
            plan=queued.plan,
            **self._sequence.layout(),
            field_um=self._rig.config.optics.field_um,
            detector=self._sequence.detector(self._rig),
            rig=self._rig.config.fingerprint(),
            devices=self._identities,
            calibration=calibration,
            software=software(),
            simulated=any("simulated" in identity for identity in self._identities.values()),
        )
