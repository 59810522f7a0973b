"""The list of a run's frames. It alone says what was stored: Zarr reads a missing chunk as zeros."""

import math
import re
from array import array
from bisect import insort
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from pydantic import TypeAdapter
from xxhash import xxh3_64_intdigest

from histostream_protocol.captures import Capture
from histostream_protocol.errors import InputError
from histostream_protocol.records import Frame
from histostream_protocol.sealed import unseal

_SHAPES_A_FRAME = re.compile(r"(_w|_nm|pmt_v|exposure_s)$")
_ABSENT = -1
_parse_capture = lru_cache(512)(TypeAdapter[Capture](Capture).validate_json)


class Listed:
    """A capture, and where its frames are in the list. It is packed, since a night makes many thousands."""

    __slots__ = ("_capture", "_offsets", "digest", "frames")

    def __init__(self, capture: Capture) -> None:
        self._capture = capture.model_dump_json().encode()
        self._offsets = array("q", [_ABSENT]) * capture.frames
        self.frames = 0
        self.digest = 0
        """Of the frames' checksums and places."""

    @property
    def capture(self) -> Capture:
        return _parse_capture(self._capture)

    @property
    def complete(self) -> bool:
        return self.frames == len(self._offsets)

    @property
    def offsets(self) -> list[int]:
        """In bytes, of each stored frame's line, in the capture's order."""
        return [offset for offset in self._offsets if offset != _ABSENT]

    def offset(self, index: int) -> int | None:
        return None if self._offsets[index] == _ABSENT else self._offsets[index]

    def add(self, frame: Frame, offset: int) -> None:
        self.frames += self.offset(frame.index) is None
        self._offsets[frame.index] = offset
        self.digest = xxh3_64_intdigest(f"{frame.index} {frame.checksum}".encode(), self.digest)


class FrameList:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.captures: dict[tuple[int, int], Listed] = {}
        self.complete_steps: dict[int, Listed] = {}
        self.arrivals: list[Listed] = []
        """The same, in the order in which they became complete."""
        self.steps_by_tile: dict[int, dict[int, list[int]]] = {}
        """The complete steps of each tile of each sample."""
        self.ranges: dict[int, dict[str, tuple[float, float]]] = {}
        """For each sample, the least and the most that was measured of powers, wavelengths and the like."""
        self.frames = 0
        self.damage: list[str] = []
        self.size = 0
        """Bytes up to the end of the last whole line."""

    def refresh(self) -> None:
        """Take in the lines that were added since the last call."""
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            file.seek(self.size)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                try:
                    self.add(unseal(Frame, line), len(line))
                except ValueError as error:
                    self.damage.append(f"{self.path.name}: line {self.frames + len(self.damage) + 1} {error}")
                    self.size += len(line)

    def add(self, frame: Frame, line_bytes: int) -> None:
        capture = frame.capture
        if (listed := self.captures.get(key := (capture.step, capture.take))) is None:
            listed = self.captures[key] = Listed(capture)
        listed.add(frame, self.size)
        self.size += line_bytes
        self.frames += 1
        if capture.kind != "dark":
            self._widen(self.ranges.setdefault(capture.sample, {}), frame)
        # The first take counts, so that a result never changes once its frames are in.
        if listed.complete and capture.step not in self.complete_steps:
            self.complete_steps[capture.step] = listed
            self.arrivals.append(listed)
            if capture.kind != "dark":
                insort(
                    self.steps_by_tile.setdefault(capture.sample, {}).setdefault(capture.tile, []),
                    capture.step,
                )

    @staticmethod
    def _widen(ranges: dict[str, tuple[float, float]], frame: Frame) -> None:
        for key, value in frame.conditions.items():
            if isinstance(value, float) and math.isfinite(value) and _SHAPES_A_FRAME.search(key):
                low, high = ranges.get(key, (value, value))
                ranges[key] = min(low, value), max(high, value)

    def read(self, listed: Listed) -> list[Frame]:
        return list(self.frames_at(listed.offsets))

    def frames_at(self, offsets: Iterable[int]) -> Iterator[Frame]:
        with self.path.open("rb") as file:
            for offset in offsets:
                file.seek(offset)
                try:
                    yield unseal(Frame, file.readline())
                except ValueError as error:
                    raise InputError(f"{self.path}: the line at byte {offset} {error}") from None
