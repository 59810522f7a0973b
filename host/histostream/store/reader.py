"""A run's folder as samples of tiles. It may be read while it grows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from histostream.core.tile import Instrument, Sample, Tile
from histostream.store.followed import Followed
from histostream.store.frame_list import FrameList, Listed
from histostream.store.layout import Closing, Opening, RunFolder
from histostream.store.ome import corner
from histostream.store.raw import Raw
from histostream_protocol.captures import Exposures, Files
from histostream_protocol.errors import InputError
from histostream_protocol.pixels import checksum
from histostream_protocol.plan import Analyse
from histostream_protocol.records import run_name
from histostream_protocol.sealed import read_sealed

if TYPE_CHECKING:
    import xarray

MAX_ARRAY_BYTES = 16 * 2**30


def is_run(path: Path) -> bool:
    return RunFolder(path).opening.is_file()


class StoredRun:
    def __init__(self, path: Path) -> None:
        if not is_run(path):
            raise InputError(f"{path}: not a run; give the folder that holds run.json")
        self.folder = RunFolder(path)
        self.opening = read_sealed(Opening, self.folder.opening)
        self._followed = Followed.load(self.folder.followed)
        self.closing: Closing | None = None
        self.list = FrameList(self.folder.frame_list)
        illumination = self.opening.record.calibration.illumination
        self._illumination = np.array(illumination, np.float32) if illumination else None
        self.raw = Raw(self.folder, self.list, self.opening.record.detector)
        self.refresh()

    def refresh(self) -> None:
        # The end first: once it is seen, the list that is read after it is whole.
        if self.closing is None and self.folder.closing.exists():
            self.closing = read_sealed(Closing, self.folder.closing)
        self.list.refresh()

    def analyse(self) -> Analyse:
        """The plan's analysis, with paths relative to the run's folder."""
        return self.opening.record.plan.analyse

    def sample_ids(self) -> dict[int, str]:
        """By number: the plan's, or else those of the files that have arrived."""
        plan = self.opening.record.plan
        if names := [sample.id for sample in plan.samples]:
            sweeps = [f"{name}, swept" for name in names] if plan.steer and plan.steer.model_first else []
            return dict(enumerate(names + sweeps))
        captures = sorted((listed.capture for listed in self.list.arrivals), key=lambda each: each.sample)
        return {capture.sample: capture.name for capture in captures if isinstance(capture, Files)}

    def samples(self) -> list[Sample]:
        return [self.sample(number) for number in self.sample_ids()]

    def sample(self, number: int) -> Sample:
        run, steps = self.opening.record, self.list.steps_by_tile.get(number, {})
        if not run.tiles:
            return self._file_sample(self.list.complete_steps[steps[0][0]])
        parts, notices = run.parts(number), list(self._followed.notices())
        if self.closing and steps and max(map(len, steps.values())) < parts:
            parts = min(map(len, steps.values()))
            notices.append(f"The run ended after {parts} of its {run.parts(number)} passes over the tiles.")
        tiles = [tile for index in sorted(steps) if (tile := self._tile(steps[index], parts))]
        notices += self._notices(len(tiles), run.tiles[number])
        return Sample(
            self.sample_ids().get(number, "survey"), tiles, run.simulated, notices, self._provenance(number)
        )

    def whole_tiles(self, sample: int) -> dict[int, Tile]:
        """By their numbers in the plan's region."""
        found = {
            number: self.tiles(sample, number) for number in sorted(self.list.steps_by_tile.get(sample, ()))
        }
        return {number: tiles[0] for number, tiles in found.items() if tiles}

    def tiles(self, sample: int, position: int) -> Sequence[Tile]:
        """Nothing until all of its frames, dark ones too, are stored. Only a slide's file has several."""
        if not self.opening.record.tiles:
            return self.sample(sample).tiles
        tile = self._tile(self.list.steps_by_tile[sample][position], self.opening.record.parts(sample))
        return [tile] if tile else []

    def array(self) -> "xarray.DataArray":
        """Every complete tile as (tile, channel, y, x), with the position of each top-left corner."""
        import xarray

        tiles = [(sample.id, tile) for sample in self.samples() for tile in sample.tiles]
        if not tiles:
            raise InputError(f"{self.folder.path}: this run has no complete tile")
        if not self.opening.record.tiles:
            raise InputError(
                f"{self.folder.path}: a run of files; read those in its raw folder, one at a time"
            )
        first = tiles[0][1].read()
        if first.values.nbytes * len(tiles) > MAX_ARRAY_BYTES:
            limit = f"over {MAX_ARRAY_BYTES >> 30} GiB"
            raise InputError(f"{self.folder.path}: {limit}; read one image in its raw folder at a time")
        if len(set(self.opening.record.captures_per_tile[: len(self.sample_ids())])) > 1:
            raise InputError(f"{self.folder.path}: its tiles have unequal channels; read its results instead")
        values = np.empty((len(tiles), *first.values.shape), first.values.dtype)
        for slot, (_, tile) in zip(values, tiles, strict=True):
            slot[...] = tile.read().values
        coords: dict[str, Any] = {
            "channel": list(first.channels or ()),
            "sample": ("tile", [name for name, _ in tiles]),
            "x_um": ("tile", [tile.origin[0] for _, tile in tiles]),
            "y_um": ("tile", [tile.origin[1] for _, tile in tiles]),
        }
        if first.wavenumbers is not None:
            coords["wavenumber"] = ("channel", first.wavenumbers)
        units = "V" if values.dtype.kind == "c" else "counts"
        attrs = {"units": units, "pixel_size_um": self.opening.record.detector.pixel_size_um}
        return xarray.DataArray(values, coords, ("tile", "channel", "y", "x"), attrs=attrs)

    def _provenance(self, sample: int) -> dict[str, Any]:
        run = self.opening.record
        calibration = run.calibration.model_dump(mode="json", exclude={"format"}, exclude_defaults=True)
        if self._illumination is not None:
            calibration["illumination"] = "measured in {} × {} cells".format(*self._illumination.shape)
        return {
            "run": run_name(run.run),
            "edge": self.opening.edge,
            "software": run.software,
            "devices": run.devices,
            "rig": run.rig,
            "calibration": calibration,
            "measured": dict(sorted(self.list.ranges.get(sample, {}).items())),
            "acquire": run.plan.acquire.model_dump(),
            "checks": self._followed.model_dump()["checks"],
        }

    def _tile(self, steps: Sequence[int], count: int) -> Tile | None:
        parts = [listed for step in steps[:count] if (listed := self._stored(step))]
        if len(parts) < count:
            return None
        capture, run, dark, exposure_s = parts[0].capture, self.opening.record, None, None
        if isinstance(capture, Exposures):
            exposure_s = capture.exposure_s
            if capture.dark_step is not None and not (dark := self._stored(capture.dark_step)):
                return None
        shape = self._file_sample(parts[0]).tiles[0].shape if isinstance(capture, Files) else capture.shape
        return Tile(
            name=f"tile {capture.step}",
            key=self._key(*parts, dark),
            origin=corner(capture.position_um, shape, run.detector),
            shape=shape,
            pixel_size_um=run.detector.pixel_size_um,
            read=partial(self.raw.pixels, parts, dark),
            instrument=Instrument(
                exposure_s=exposure_s,
                saturation=run.detector.saturation,
                electrons_per_count=run.detector.electrons_per_count,
                snr=run.calibration.snr,
                illumination=self._illumination,
            ),
        )

    def _file_sample(self, listed: Listed) -> Sample:
        """A file that cannot be read gives a tile that says why, so that it costs no other sample."""
        capture, key = listed.capture, self._key(listed)
        assert isinstance(capture, Files)
        try:
            found = self.raw.files(listed)
        except InputError as error:
            found = Sample("", [Tile(capture.name, "", (0, 0), (1, 1), None, partial(_refuse, str(error)))])
        return replace(
            found,
            id=capture.name,
            tiles=[replace(tile, key=f"{key} {index}") for index, tile in enumerate(found.tiles)],
            provenance=self._provenance(capture.sample) | {"files": [file.name for file in capture.files]},
        )

    def _key(self, *captures: Listed | None) -> str:
        content = [(each.capture.step, each.digest) for each in captures if each]
        return checksum(repr((self.opening.record.run, content)).encode())

    def _stored(self, step: int) -> Listed | None:
        listed = self.list.complete_steps.get(step)
        return listed if listed and self.folder.raw(listed.capture).is_dir() else None

    def _notices(self, found: int, expected: int) -> list[str]:
        if found == expected:
            return []
        if self.closing is None:
            cause = "the run has not ended"
        elif self.closing.record.outcome == "aborted":
            cause = "the run was aborted"
        elif (
            self.opening.record.plan.steer and len(self.list.complete_steps) == self.closing.record.steps_done
        ):
            cause = "steering left out the others, and nothing is known of them"
        else:
            cause = "frames are missing from the run, and `histostream verify` lists them"
        return [f"Only {found} of {expected} tiles were measured: {cause}."]


def _refuse(reason: str) -> NoReturn:
    raise InputError(reason)
