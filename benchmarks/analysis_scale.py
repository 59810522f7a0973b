"""Time and peak memory of `histostream analyze`, from one small file to a slide of 120 full tiles."""

import shutil
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tifffile
from timing import timed

from histostream_sim.phantom import Phantom
from histostream_sim.tiles import render_tile


def write_tiles(folder, side):
    """Two tiles of each tissue, from which a slide of any size is laid."""
    phantom, rng = Phantom(), np.random.default_rng(0)
    far_um = sorted(product((-4000, 6000), repeat=2), key=lambda centre_um: phantom.is_tumour(*centre_um))
    for number, centre_um in enumerate(far_um):
        frames = render_tile(phantom, centre_um, shape=(side, side), pixel_size_um=676 / side, rng=rng)
        tifffile.imwrite(folder / f"{side}-{number}.tif", frames, photometric="minisblack")


def analyze(folder, side, rows, columns):
    slide = folder / "slide"
    slide.mkdir()
    for row, column in np.ndindex(rows, columns):
        number = 2 * (2 * column >= columns) + (row + column) % 2
        (slide / f"{row * columns + column}.tif").symlink_to(folder / f"{side}-{number}.tif")
    options = ["--grid", f"{rows}x{columns}", "--block", str(side // 16), "--out", slide / "out"]
    cost = timed("analyze", "pshg", slide, *options)
    shutil.rmtree(slide)
    return f"{rows * columns:3} tiles of {side}²: {cost}"


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for side in (512, 2048):
            write_tiles(folder, side)
        analyze(folder, 512, 1, 1)
        for case in [(512, 1, 1), (512, 3, 4), (2048, 1, 1), (2048, 3, 4), (2048, 10, 12)]:
            print(analyze(folder, *case), flush=True)
