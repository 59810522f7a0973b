"""The data sets in a watched folder: which are complete, and their pieces."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import PurePosixPath

from pydantic import ValidationError

from histostream_edge.clock import now
from histostream_edge.device import Device
from histostream_edge.roles import Folder, LastingError, Stamp
from histostream_edge.sequences.base import Shot, Taken
from histostream_edge.sequences.route import Stop
from histostream_protocol.captures import PIECE_BYTES, File, Files
from histostream_protocol.companions import data_sets
from histostream_protocol.records import Conditions
from histostream_protocol.settings import describe

SLOW_SHARE_S = 120.0


@dataclass(frozen=True)
class Arrival:
    files: tuple[tuple[PurePosixPath, Stamp], ...]
    """The main file first."""
    missing: str | None

    @property
    def path(self) -> PurePosixPath:
        return self.files[0][0]

    def capture(self, shot: Shot, stop: Stop, channels: tuple[str, ...] = ()) -> Files:
        try:
            return Files(
                step=shot.step,
                take=shot.take,
                **stop._asdict(),
                name=_text(str(self.path.with_suffix("")))[-200:],
                files=tuple(File(name=_text(path.name), size=stamp.size) for path, stamp in self.files),
                channels=channels,
            )
        except ValidationError as error:
            raise LastingError(f"{_text(str(self.path))!r}: {describe(error)}") from None


class Arrivals:
    def __init__(self, folder: Device[Folder]) -> None:
        self._folder = folder
        self._unchanged_since: dict[Arrival, float] = {}
        self._looked_at = 0.0

    def look(self, timeout_s: float = SLOW_SHARE_S) -> list[Arrival]:
        """Oldest first."""
        return self._folder.call(self._look, timeout_s)

    def is_growing(self, arrival: Arrival) -> bool:
        """As of the last `look`, it is new or has changed lately."""
        return self._quiet_for_s(arrival) <= self._folder.connect().quiet_s

    def is_complete(self, arrival: Arrival) -> bool:
        """As of the last `look`."""
        is_settling = self._quiet_for_s(arrival) < self._folder.connect().quiet_s
        if arrival.missing or not arrival.files[0][1].size or is_settling:
            return False
        paths = [path for path, _ in arrival.files]
        return not self._folder.call(lambda folder: folder.is_writing(paths), SLOW_SHARE_S)

    def pieces(
        self,
        arrival: Arrival,
        capture: Files,
        conditions: Conditions,
        when_whole: Callable[[], None] = lambda: None,
    ) -> Iterator[Taken]:
        places = [
            (path, stamp, piece * PIECE_BYTES)
            for (path, stamp), file in zip(arrival.files, capture.files, strict=True)
            for piece in range(file.pieces)
        ]
        for frame, place in enumerate(places):
            taken = Taken(capture, frame, self._read(*place), conditions)
            yield taken._replace(on_spooled=when_whole) if frame == len(places) - 1 else taken

    def _quiet_for_s(self, arrival: Arrival) -> float:
        return self._looked_at - self._unchanged_since[arrival]

    def _look(self, folder: Folder) -> list[Arrival]:
        listing = folder.listing()
        found = [
            Arrival(tuple((parent / name, listing[parent / name]) for name in each.files), each.missing)
            for parent, paths in groupby(sorted(listing, key=_parent), _parent)
            for each in data_sets(path.name for path in paths)
        ]
        # By our own clock, since a share's may be hours off.
        self._looked_at = now()
        self._unchanged_since = {each: self._unchanged_since.get(each, self._looked_at) for each in found}
        return sorted(found, key=lambda each: max(stamp.modified_ns for _, stamp in each.files))

    def _read(self, path: PurePosixPath, stamp: Stamp, offset: int) -> bytes:
        return self._folder.call(lambda folder: folder.read(path, stamp, offset, PIECE_BYTES), SLOW_SHARE_S)


def _parent(path: PurePosixPath) -> PurePosixPath:
    return path.parent


def _text(name: str) -> str:
    """A file's name need not be valid Unicode."""
    return name.encode(errors="replace").decode()
