"""Time and peak memory of `train cars` and `analyze cars`, up to a whole 5 mm biopsy."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from timing import timed

from histostream.learning.model_file import load_model
from histostream_sim.biopsy import Biopsy
from histostream_sim.cars_cohort import Imaging, write_cohort
from histostream_sim.optics import gaussian_beam

SWEEP = Imaging(range(2700, 3201, 3))


def write_tiles(folder, imaging, side):
    folder.mkdir()
    biopsy, beam = Biopsy(size_um=(212 * side,) * 2), gaussian_beam((256, 256), 0.5)
    rng = np.random.default_rng(0)
    for row, column in np.ndindex(side, side):
        planes, _ = imaging.field(biopsy, rng.normal((212 * column + 118, 212 * row + 118)), 256, rng)
        imaging.save(folder / f"{row * side + column}.tif", planes * (beam / beam.mean() if side > 1 else 1))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        folder, model = Path(scratch), Path(scratch, "model")
        manifest = write_cohort(folder, SWEEP, patients=range(101, 115), pixels=256)
        print("train on 14 patients:", timed("train", "cars", manifest, "--out", model, "--cache", folder))
        few = Imaging(load_model(model).axis.wavenumbers)
        for imaging, side in ((SWEEP, 1), (SWEEP, 3), (few, 7), (few, 22)):
            write_tiles(tiles := folder / f"tiles-{side}", imaging, side)
            grid = "--grid", f"{side}x{side}", "--overlap", 0.1
            cost = timed("analyze", "cars", tiles, *grid, "--model", model, "--out", tiles / "out")
            print(f"analyze {side**2} tiles of {len(imaging.labels)} x 256²: {cost}")
