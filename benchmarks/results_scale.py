"""`analyze` and `export` for each method: on a small input, cold and warm, and on one ten times as large.

`python benchmarks/results_scale.py [FOLDER]`. Inputs and models that the folder holds are used again.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tifffile
from cars_scale import write_tiles
from he_slide import write_slide
from timing import timed

from histostream_sim import cars_cohort, infrared
from histostream_sim.phantom import Phantom
from histostream_sim.tiles import render_tile

IMAGING = cars_cohort.Imaging([2850, 2890, 2930, 2980, 3060, 3150])


def write_inputs(folder):
    manifests = {
        "cars": cars_cohort.write_cohort(folder / "cars", IMAGING, patients=range(101, 109), pixels=128)
    }
    write_tiles(folder / "cars-1", IMAGING, 2)
    write_tiles(folder / "cars-10", IMAGING, 6)
    for size, side in ((1, 2_000), (10, 6_300)):
        write_slide(folder / f"he-{size}.tif", side, 0.5)
    for size, side in ((1, 64), (10, 202)):
        core = infrared.Core(kind="SqCC", patient=99, shape=(side, side))
        infrared.Spotlight().save(core, folder / f"ftir-{size}.fsm")
    manifests |= {name: infrared.write_cohort(folder / name, name) for name in ("ftir-score", "ftir-subtype")}
    (folder / "pshg-10").mkdir()
    for number, (row, column) in enumerate(np.ndindex(2, 5)):
        centre_um, rng = (338 + 676 * column, 338 + 676 * row), np.random.default_rng(number)
        frames = render_tile(Phantom(), centre_um, shape=(512, 512), pixel_size_um=1.32, rng=rng)
        tifffile.imwrite(folder / "pshg-10" / f"{number}.tif", frames, photometric="minisblack")
    return manifests


def cases(folder):
    pshg, cars = ["--block", "32", "--pixel-size-um", "1.32"], ["--overlap", "0.1"]
    yield "pshg", "1 tile of 512²", [folder / "pshg-10" / "2.tif", *pshg]
    yield "pshg", "10 tiles", [folder / "pshg-10", "--grid", "2x5", *pshg]
    for name, title, words in [
        ("cars", "4 tiles of 256²", [folder / "cars-1", "--grid", "2x2", *cars]),
        ("cars", "36 tiles", [folder / "cars-10", "--grid", "6x6", *cars]),
        ("ftir-score", "64² spectra", [folder / "ftir-1.fsm"]),
        ("ftir-score", "202² spectra", [folder / "ftir-10.fsm"]),
        ("ftir-subtype", "64² spectra", [folder / "ftir-1.fsm"]),
        ("ftir-subtype", "202² spectra", [folder / "ftir-10.fsm"]),
    ]:
        yield name, title, [*words, "--model", folder / f"{name}.model"]
    yield "he", "2,000² pixels", [folder / "he-1.tif", "--model", "lung-he"]
    yield "he", "6,300² pixels", [folder / "he-10.tif", "--model", "lung-he"]


def main(folder):
    if not (folder / "cars.model").exists():
        for name, manifest in write_inputs(folder).items():
            timed("train", name, manifest, "--out", folder / f"{name}.model", "--cache", folder / "cache")
    print("--help:", min(timed("--help") for _ in range(5)))
    for number, (name, title, words) in enumerate(cases(folder)):
        results, exported = folder / f"results-{number}", folder / f"exported-{number}"
        analyze = "analyze", name, *words, "--out", results, "--overwrite"
        with TemporaryDirectory() as kernels:
            cold, warm = (timed(*analyze, NUMBA_CACHE_DIR=kernels) for _ in range(2))
        export = timed("export", results, "--out", exported, "--overwrite")
        print(f"{name}, {title}: cold {cold}; warm {warm}; export {export}")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
