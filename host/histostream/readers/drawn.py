"""The settings of a method that takes regions drawn by a user."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from histostream.core.method import MethodSettings
from histostream.core.result import Lattice
from histostream.readers.landmarks import read_landmarks
from histostream.readers.regions import Area, Mask, Polygons, read_drawing
from histostream_protocol.errors import InputError
from histostream_protocol.settings import LocalPath


class DrawnSettings(MethodSettings):
    @property
    def areas(self) -> Sequence[Area | None]:
        """Of every setting that names a drawing."""
        raise NotImplementedError

    def check_regions(self, image: Lattice) -> None:
        for area in self.areas:
            if area and isinstance(area.drawing, Polygons):
                area.drawing.check_units(image)

    def read_area(self, path: Path | None) -> Area | None:
        """All that is drawn, of whatever class."""
        if path is None:
            return None
        landmarks = read_landmarks(self.landmarks) if self.landmarks else None
        return Area(drawing := read_drawing(path, self.region_units, landmarks), drawing.names)


class OutlineSettings(DrawnSettings):
    outline: LocalPath | None = None
    exclude: LocalPath | None = None

    @property
    def areas(self) -> Sequence[Area | None]:
        return self.outlined, self.excluded

    def check_files(self, *, live: bool) -> None:
        super().check_files(live=live)
        for area in self.areas:
            if live and area and isinstance(mask := area.drawing, Mask) and not mask.landmarks:
                raise InputError(f"{mask.path}: a mask needs the finished mosaic; a plan takes GeoJSON")

    @cached_property
    def outlined(self) -> Area | None:
        return self.read_area(self.outline)

    @cached_property
    def excluded(self) -> Area | None:
        return self.read_area(self.exclude)
