"""From a file in the page cache to the fingerprint range in memory, against other readers.

Each reader runs in a process of its own, for its peak memory. Linux only.
"""

import multiprocessing
import re
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import openreadout
import pandas as pd
import specio_py310 as specio
import spectral
from scipy.io import loadmat, savemat
from specio_py310.plugins.fsm import FUNC_DECODE
from xxhash import xxh3_64_hexdigest

import histostream
from histostream.numerics.rows import as_rows
from histostream.readers.files import Layout, file_samples
from histostream_sim.infrared import Core, Spotlight

SHAPE = (250, 320)
USED = slice(1100, 1612)
"""1800 to 778 cm⁻¹."""
TABLE_ROWS = 20_000

FUNC_DECODE[5104] = lambda settings: {}  # specio expects a real instrument's


def ours(path):
    pixels = file_samples([path], Layout())[0].tiles[0].read()
    return as_rows(pixels.values, np.arange(USED.start, USED.stop))


def by_openreadout(path):
    with openreadout.File(path) as file:
        used = np.empty((file.traces[0]["sweep_count"], USED.stop - USED.start), np.float32)
        for number, row in enumerate(used):
            row[:] = file.read_trace(0, number, USED.start, len(row), channel=0)
    return used


WORK = {
    "cube.fsm": {
        "histostream": ours,
        "specio": lambda path: specio.specread(str(path)).amplitudes[:, USED].copy(),
        "openreadout": by_openreadout,
    },
    "cube.hdr": {
        "histostream": ours,
        "spectral": lambda path: np.array(spectral.envi.open(path).open_memmap()[..., USED], order="C"),
    },
    "cube.mat": {
        "histostream": ours,
        "SciPy": lambda path: np.array(loadmat(path)["cube"][..., USED], order="C"),
    },
    "table.csv": {
        "histostream": lambda path: histostream.read(path).values,
        "pandas": lambda path: pd.read_csv(path).iloc[:, 1:].to_numpy(),
        "NumPy": lambda path: np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(1, 513)),
    },
}


def write(folder):
    cube = histostream.read(Spotlight().save(Core(shape=SHAPE), folder / "cube.fsm"))
    values, axis = cube.values, cube.wavenumber.values
    spectral.envi.save_image(
        folder / "cube.hdr", values, interleave="bsq", metadata={"wavelength": list(axis)}
    )
    savemat(folder / "cube.mat", {"cube": values, "wavenumbers": axis})
    header, row = ",".join(["label", *map(str, axis[USED])]), "tumour" + ",%.4f" * len(axis[USED])
    np.savetxt(
        folder / "table.csv", values[..., USED].reshape(-1, 512)[:TABLE_ROWS], row, header=header, comments=""
    )


def peak_mib():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(path, name):
    read, before, times = WORK[path.name][name], peak_mib(), []
    peaks = []
    while len(times) < 3 and sum(times) < 2:
        start, values = time.perf_counter(), None
        values = read(path)
        times.append(time.perf_counter() - start)
        peaks.append(peak_mib() - before)
    return (
        min(times),
        peaks[0],
        values.nbytes / 2**20,
        xxh3_64_hexdigest(np.ascontiguousarray(values, np.float32)),
    )


if __name__ == "__main__":
    with (
        TemporaryDirectory() as scratch,
        multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool,
    ):
        folder = Path(sys.argv[1] if len(sys.argv) > 1 else scratch)
        if not (folder / "table.csv").exists():
            write(folder)
        for file, readers in WORK.items():
            results = {name: pool.apply(measure, (folder / file, name)) for name in readers}
            assert len({digest for *_, digest in results.values()}) == 1, results
            for name, (seconds, grown, used, _) in results.items():
                ratio = seconds / results["histostream"][0]
                print(f"{file:10} {name:12} {seconds:6.3f} s {ratio:5.1f}x  {grown:5.0f} MiB for {used:.0f}")
