"""Blocks a second and peak memory of `histostream analyze he`, on JPEG slides that are tissue throughout."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tifffile
from imagecodecs import jpeg8_encode
from timing import timed

from histostream_sim.stained import Stained

TILE, REPEAT = 256, 8


def write_slide(path, side, pixel_size_um):
    axis_um = 500 + np.arange(TILE * REPEAT) * pixel_size_um
    pattern = (240 * Stained(only="adc").transmission(axis_um, axis_um)).astype(np.uint8, order="C")
    tiles = [
        [jpeg8_encode(tile.copy(), level=80, subsampling="420") for tile in np.hsplit(row, REPEAT)]
        for row in np.vsplit(pattern, REPEAT)
    ]
    count = -(-side // TILE)
    tifffile.imwrite(
        path,
        (tiles[row % REPEAT][column % REPEAT] for row, column in np.ndindex(count, count)),
        shape=(side, side, 3),
        dtype=np.uint8,
        tile=(TILE, TILE),
        compression="jpeg",
        resolution=(1e4 / pixel_size_um,) * 2,
        resolutionunit="centimeter",
    )


def analyze(path, out):
    cost = timed("analyze", "he", path, "--model", "lung-he", "--out", out)
    blocks = json.loads((out / "summary.json").read_text())["blocks"]["tissue"]
    return f"{blocks:,} blocks, {blocks / cost.seconds:.0f} a second: {cost}"


if __name__ == "__main__":
    for side, pixel_size_um in [(360, 0.5), (6_300, 0.5), (20_000, 0.5), (20_000, 0.25)]:
        with TemporaryDirectory() as scratch:
            slide = Path(scratch, "slide.tif")
            write_slide(slide, side, pixel_size_um)
            print(f"{side:,}² at {pixel_size_um} µm: {analyze(slide, Path(scratch, 'out'))}", flush=True)
