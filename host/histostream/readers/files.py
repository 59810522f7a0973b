"""Files and folders as tiles and samples."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from xxhash import xxh3_128_hexdigest

from histostream.core.tile import Pixels, Sample, Tile
from histostream.readers.arrays import is_zarr
from histostream.readers.formats import READERS, images_in, main_file, open_stack, tables_in
from histostream.readers.infrared.table import SUFFIXES
from histostream.readers.slides import in_parts
from histostream.readers.stack import MAX_PLANES, Stack
from histostream_protocol.errors import InputError
from histostream_protocol.plan import Count, Overlap
from histostream_protocol.settings import Settings


class Layout(Settings):
    """What files do not say about themselves."""

    grid: tuple[Count, Count] | None = None
    """Rows and columns of a mosaic, whose tiles come row by row from the top left."""
    overlap: Overlap = 0.0
    snake: bool = False
    """Every second row runs from right to left."""
    by_column: bool = False
    """The tiles come column by column instead, and it is every second column that a snake runs up."""
    pixel_size_um: Annotated[float, Field(ge=1e-4, le=1e4)] | None = None

    def check(self) -> None:
        if self.grid is None and (self.overlap or self.snake or self.by_column):
            raise InputError("--overlap, --snake and --by-column describe a mosaic; add --grid ROWSxCOLUMNS")


def parse_grid(text: str | None, source: str) -> tuple[int, int] | None:
    if text is None:
        return None
    if match := re.fullmatch(r"\s*(\d{1,9})\s*[xX×,*]\s*(\d{1,9})\s*", text):
        return int(match[1]), int(match[2])
    raise InputError(f"{source} {text}: write rows and columns, as in 3x4")


@dataclass(frozen=True)
class FileTile:
    """One field of view: a stack, or a folder with one file for each plane."""

    path: Path
    stacks: Sequence[Stack]

    @property
    def shape(self) -> tuple[int, int]:
        return self.stacks[0].shape[-2], self.stacks[0].shape[-1]

    @property
    def name(self) -> str:
        path = self.path.resolve()
        suffix = path.suffix.lower()
        names_format = suffix in (*READERS, *SUFFIXES) and suffix != ".0"  # OPUS counts there
        return (path.stem if names_format else path.name).removesuffix(".ome")

    def values(self) -> NDArray[Any]:
        return np.stack([stack.read() for stack in self.stacks]) if self._is_series else self.stacks[0].read()

    def pixels(self) -> Pixels:
        names = tuple(stack.path.stem for stack in self.stacks) if self._is_series else self.stacks[0].labels
        first = self.stacks[0]
        stored = self.values()
        values, plane_axes = stored.reshape(-1, *self.shape), sum(side > 1 for side in stored.shape[:-2])
        if first.is_spectral:
            values.flags.writeable = False  # so that the pages of a mapped file can be handed back
        return Pixels(values, names, wavenumbers=first.wavenumbers, units=first.units, plane_axes=plane_axes)

    def tile(self, origin: tuple[float, float], pixel_size_um: float | None) -> Tile:
        parts = (
            part
            for stack in self.stacks
            for part in (stack.path, *stack.companions, *sorted(stack.path.rglob("*")))
        )
        files = [(part.resolve(), part.stat()) for part in parts]
        identity = [(path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for path, stat in files]
        key = xxh3_128_hexdigest(repr(identity).encode())
        return Tile(str(self.path), key, origin, self.shape, pixel_size_um, self.pixels)

    @property
    def _is_series(self) -> bool:
        return len(self.stacks) > 1


def tile_paths(path: Path) -> list[Path]:
    """A file is one tile, and so is a folder of single planes. Any other folder holds several, by number."""
    if not path.is_dir() or is_zarr(path):
        return [path]
    if images := sorted(images_in(path), key=by_number):
        return images if any(map(_has_planes, images)) else [path]
    folders = [
        entry for entry in sorted(path.glob("[!.]*"), key=by_number) if entry.is_dir() and images_in(entry)
    ]
    if not (
        found := [tile for folder in folders for tile in tile_paths(folder)]
        or sorted(tables_in(path), key=by_number)
    ):
        raise InputError(f"{path}: holds no images; give image files, a folder of them, or a run")
    return found


def _has_planes(path: Path) -> bool:
    """A file that cannot be opened says so when its turn comes."""
    try:
        return open_stack(path).planes > 1
    except InputError:
        return False


def _open_tile(path: Path) -> FileTile:
    if not path.is_dir() or is_zarr(path):
        stack = open_stack(path)
        return FileTile(stack.path, [stack])
    stacks = [open_stack(entry) for entry in sorted(images_in(path), key=by_number)]
    if len(stacks) > MAX_PLANES:
        raise InputError(f"{path}: over the limit of {MAX_PLANES:,} planes; give each tile its own folder")
    _require_one_size([FileTile(stack.path, [stack]) for stack in stacks])
    return FileTile(path, stacks)


def file_samples(paths: Sequence[Path], layout: Layout) -> list[Sample]:
    """Each tile is a sample of its own, unless a grid joins them all."""
    layout.check()
    tiles = [tile for path in without_companions(paths) for tile in tile_paths(path)]
    if layout.grid is None:
        return [tile_sample(tile, layout) for tile in tiles]
    found, (rows, columns) = list(map(_open_tile, tiles)), layout.grid
    if len(found) == 1 and len(found[0].stacks) == rows * columns > 1:  # no series, but tiles of one plane
        found = [FileTile(stack.path, [stack]) for stack in found[0].stacks]
    if len(found) != rows * columns:
        raise InputError(f"--grid {rows}x{columns} needs {rows * columns} tiles, but {len(found)} were given")
    if len(found) > 1 and len({tile.path.parent for tile in found}) == 1 and _in_shell_order(found):
        found.sort(key=lambda tile: by_number(tile.path))
    _require_one_size(found)
    line = rows if layout.by_column else columns
    return [_mosaic(found[0].path.resolve().parent.name or "mosaic", found, line, layout)]


def tile_sample(path: Path, layout: Layout) -> Sample:
    """Of one of `tile_paths`."""
    tile = _open_tile(path)
    return _mosaic(tile.name, [tile], 1, layout)


def without_companions(paths: Sequence[Path]) -> list[Path]:
    """A wildcard gives a data set once for each of its files."""
    mains = {path: main_file(path) for path in paths}
    stand_ins = {main: path for path, main in mains.items()} | {path: path for path in paths}
    return [mains[path] for path in paths if stand_ins[mains[path]] == path]


def _mosaic(name: str, found: Sequence[FileTile], line: int, layout: Layout) -> Sample:
    sizes_um = {layout.pixel_size_um or tile.stacks[0].pixel_size_um for tile in found}
    if len(sizes_um) > 1:
        raise InputError(f"the tiles state different pixel sizes, {sizes_um}; give one with --pixel-size-um")
    pixel_size_um = sizes_um.pop()
    step_y, step_x = (pixels * (1 - layout.overlap) * (pixel_size_um or 1) for pixels in found[0].shape)
    tiles = []
    for index, tile in enumerate(found):
        across, along = divmod(index, line)
        along = line - 1 - along if layout.snake and across % 2 else along
        row, column = (along, across) if layout.by_column else (across, along)
        whole = tile.tile((column * step_x, row * step_y), pixel_size_um)
        region = tile.stacks[0].region
        tiles += in_parts(whole, region) if region else [whole]
    provenance = {"files": [str(tile.path) for tile in found], **layout.model_dump(exclude_defaults=True)}
    simulated = any(tile.stacks[0].simulated for tile in found) or None
    return Sample(name, tiles, simulated, provenance=provenance)


def _require_one_size(found: Sequence[FileTile]) -> None:
    for tile in found:
        if tile.shape != found[0].shape:
            first, other = (f"{each.path} is {each.shape[1]} x {each.shape[0]}" for each in (found[0], tile))
            raise InputError(f"unequal sizes: {first} pixels, but {other}; give images of one size")


def _in_shell_order(found: Sequence[FileTile]) -> bool:
    """Whether a wildcard may have put t10 before t2: one name, whose numbers are in the order of text."""
    names = [tile.path.name for tile in found]
    bare = [re.sub(r"[\W_]", "", name) for name in names]  # most locales skip punctuation
    one_pattern = len({re.sub(r"\d+", "", name) for name in names}) == 1
    as_words = [name.replace(".", "~").replace("_", "~") for name in names]
    return one_pattern and any(keys == sorted(keys) for keys in (names, bare, as_words))


def by_number(path: Path) -> list[tuple[int, str]]:
    parts = re.split(r"([0-9]+)", path.name.casefold())
    return [(int(part), "") if index % 2 else (0, part) for index, part in enumerate(parts)]
