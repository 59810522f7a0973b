"""A sample's scene while it grows.

The main image is painted tile by tile, from each tile's result alone. What takes the whole sample, such as
clusters and a margin, comes from the running summary and never from a single tile.
"""

import math
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from histostream.core.result import Image, Lattice, Layer, Patch, Result, Scale, Section
from histostream.core.tile import Tile
from histostream.viewing.canvas import Canvas
from histostream.viewing.scene import (
    Box,
    Change,
    Scene,
    Sheet,
    base_of,
    box_of,
    fields_of,
    lattice_of,
    lines_of,
    new_revision,
    save_fields,
    save_scene,
    scene_folder,
    sheet_of,
)
from histostream_protocol.plan import Point

_TILE_PX = 512
_LONGEST_PX = 8192
_CHANGES_KEPT = 64
_DRIFT = 0.2
"""Of its range: how far a scale's end must move for the colours to follow, so that they do not flicker."""


class Sketch:
    """One thread may add tiles while another adds summaries."""

    def __init__(self, run: Path, sample: int, extent: Callable[[Point], Box]) -> None:
        """`extent` gives that of the whole sample, from the size of one field."""
        self._run, self._folder = run, scene_folder(run, sample, final=False)
        self._extent, self._scene = extent, Scene(units="", extent=(0, 0, 0, 0))
        self._growing: dict[str, Sheet] = {}
        self._summarised: list[Sheet] = []
        self._canvases: dict[str, Canvas] = {}
        self._fields: dict[str, dict[Box, None]] = defaultdict(dict)
        self._main: str | None = None
        self._summaries = 0
        self._lock, self._closed = threading.Lock(), False

    def add_tile(self, tile: Tile, image: Image, sections: Sequence[Section]) -> None:
        self._frame(tile)
        if _is_local(image):
            self._main = image.name
            self._grow(image, sections, list(image.patches()))

    def add_raw(self, tile: Tile, channel: str, plane: NDArray[np.float32]) -> None:
        """A pass over a tile that needs several, until all of which the method can say nothing."""
        self._frame(tile)
        name, top = f"raw {channel}", float(np.quantile(np.nan_to_num(plane), 0.995))
        known = self._growing.get(name)
        top = max(top, known.layers[0].scales[0].high if known else 1e-30)
        layer = Layer(name, f"{channel}, raw, latest pass", Scale(0, top, "glow"))
        patches = [Patch(0, 0, plane[None], np.ones(plane.shape, bool))]
        self._grow(Image(name, lattice_of(tile), [layer], lambda: patches), (), patches)

    def add_summary(self, result: Result) -> None:
        self._frame(result.sample.tiles[0])
        findings, sheets = result.findings, []
        main, self._summaries = findings.images[0], self._summaries + 1
        for number, image in enumerate(findings.images):
            if image.pictured and not (image is main and _is_local(main)):
                # By turns, since the last one is still on show.
                source = self._source(f"{self._summaries % 2}-{number}")
                sheets.append(sheet := sheet_of(image, findings.sections, source, is_overlay=number > 0))
                canvas = Canvas(self._run / sheet.source, image.lattice, len(image.layers))
                for patch in image.patches():
                    canvas.paint(patch, image.lattice)
                save_fields(self._folder, sheet, fields_of(result.sample.tiles))
        with self._lock:
            self._rescale(sheet_of(main, findings.sections, Path()))
            self._summarised = sheets
            self._scene.lines, self._scene.notices = lines_of(findings), list(findings.notices)
            self._save()

    def close(self) -> None:
        """No tile is painted after this, so that the folder can be removed."""
        with self._lock:
            self._closed = True

    def _frame(self, tile: Tile) -> None:
        if not self._scene.units:
            self._scene.extent = self._extent(lattice_of(tile).size)
            self._scene.units = "µm" if tile.pixel_size_um else "pixels"

    def _grow(self, image: Image, sections: Sequence[Section], patches: Iterable[Patch]) -> None:
        is_main = image.name == self._main
        with self._lock:
            if self._closed:
                return
            fresh = sheet_of(image, sections, self._source(f"tiles-{len(self._growing)}"))
            if image.name not in self._growing:
                fresh.lattice, self._growing[image.name] = self._lattice_for(image.lattice), fresh
                self._canvases[image.name] = Canvas(
                    self._run / fresh.source, fresh.lattice, len(image.layers)
                )
            elif not (is_main and self._summaries):
                self._rescale(fresh)
            sheet, box = self._growing[image.name], box_of(image.lattice)
            for patch in patches:
                self._canvases[image.name].paint(patch, image.lattice)
            self._fields[image.name][box] = None
            save_fields(self._folder, sheet, [*self._fields[image.name]])
            sheet.changes.append(Change(revision=new_revision(), box=box))
            if len(sheet.changes) > _CHANGES_KEPT:
                sheet.revision, sheet.changes = new_revision(), []
            if is_main or not self._main:
                self._scene.base = base_of(sheet)
            self._save()

    def _rescale(self, fresh: Sheet) -> None:
        if (sheet := self._growing.get(fresh.name)) is None:
            return
        wanted = {layer.name: layer.scales for layer in fresh.layers}
        for layer in sheet.layers:
            if _drifted(layer.scales, scales := wanted.get(layer.name, layer.scales)):
                layer.scales, sheet.revision, sheet.changes = scales, new_revision(), []

    def _lattice_for(self, tile: Lattice) -> Lattice:
        left, top, right, bottom = self._scene.extent
        step = max(tile.step, max(tile.size) / _TILE_PX, max(right - left, bottom - top) / _LONGEST_PX)
        return Lattice(
            (left, top), step, (math.ceil((bottom - top) / step), math.ceil((right - left) / step))
        )

    def _source(self, name: str) -> Path:
        return (self._folder / name).relative_to(self._run)

    def _save(self) -> None:
        main = [sheet for name, sheet in self._growing.items() if name == self._main]
        raw = [sheet for name, sheet in self._growing.items() if name != self._main]
        if sheets := [*main, *self._summarised, *raw]:
            base = self._scene.base or base_of(sheets[0])
            update = {"sheets": sheets, "base": base, "lead": base}
            save_scene(self._scene.model_copy(update=update), self._folder)


def _is_local(image: Image) -> bool:
    """Whether it holds only quantities. Categories may depend on the other tiles."""
    return all(isinstance(layer.legend, Scale) for layer in image.layers)


def _drifted(shown: Sequence[Scale], wanted: Sequence[Scale]) -> bool:
    return any(
        max(abs(new.low - old.low), abs(new.high - old.high)) > _DRIFT * (old.high - old.low)
        for old, new in zip(shown, wanted, strict=True)
    )
