"""Time per tile, beside a fixed-order, fixed-wait sequence; and the sequencer's jitter."""

import math
import tempfile
import time
from itertools import pairwise, product
from pathlib import Path

import numpy as np

from histostream.store.reader import StoredRun
from histostream_edge.config import load_rig
from histostream_protocol.calibration import STATES
from histostream_sim.launcher import Microscope
from histostream_sim.mechanics import Carriage

FIELD_PX, FIELD_UM = 64, 676.0  # small frames, so that the simulator's rendering is not what is timed
RETARDERS = ("input_retarder", "analyser_retarder")


def microscope(folder, readout_s):
    rig = {"optics.field_px": [FIELD_PX] * 2, "optics.pixel_size_um": FIELD_UM / FIELD_PX}
    return Microscope(folder, rig=rig, plan={"analyse.block": 32}, setup={"readout_s": readout_s})


def scan(scope, tiles, exposure_s):
    """The conditions of each lit frame, and the simulator's record of it."""
    grid = {"rows": 1, "columns": tiles, "first_um": [-20000, 0]}
    before = len(scope.sim.log().exposures)
    run = scope.submit(
        samples=[{"id": "row", "region": {"grid": grid}}],
        acquire={"sequence": "polarimetric", "exposure_s": exposure_s},
    )
    scope.wait_for_results(run, 600)
    stored = StoredRun(run)
    conditions = [each for tile in stored.samples()[0].tiles for each in tile.read().conditions]
    exposures = [each for each in scope.sim.log().exposures[before:] if each.light]
    assert len(exposures) == len(conditions) == 16 * tiles
    assert all(each.unsettled_deg < 0.6 and not each.moved_um and each.light == 1 for each in exposures)
    return conditions, exposures


def unavoidable_s(conditions, config, exposure_s, readout_s):
    """From the first exposure's start to the last one's, with ports and shutter taking no time at all."""
    cells, total_s = config.load_calibration().retarders, 0.0
    for old, new in pairwise(conditions):
        moved_um = math.dist(*((each["x_read_um"], each["y_read_um"]) for each in (old, new)))
        waits_s = [cells[role].settle_s[old[role]][new[role]] for role in RETARDERS]
        move_s = Carriage.travel_s(moved_um) + config.travel.settle_s if moved_um else 0
        total_s += exposure_s + max(readout_s, move_s, *waits_s)
    return total_s


def plain_tile_s(config, exposure_s):
    """The usual script, with the same drivers: one thing after another, and the longest wait every time."""
    devices = {}
    for role in ("shutter", "stage", "camera", *RETARDERS):
        driver, settings = config.driver(role)
        devices[role] = driver(settings)
    cells, stage = config.load_calibration().retarders, devices["stage"]
    wait_s = max(each for cell in cells.values() for row in cell.settle_s.values() for each in row.values())
    began = time.perf_counter()
    stage.start_move((stage.position_um()[0] + FIELD_UM, 0), 5)
    while stage.is_moving():
        pass
    for states in product(STATES, repeat=2):
        for role, state in zip(RETARDERS, states, strict=True):
            devices[role].set_volts(cells[role].volts[state])
        time.sleep(wait_s)
        devices["shutter"].ensure_open()
        devices["camera"].expose(exposure_s)
        devices["shutter"].ensure_closed()
        devices["camera"].read_out()
    took_s = time.perf_counter() - began
    for device in devices.values():
        device.disconnect()
    return took_s


def time_per_tile(folder, readout_s, exposure_s, tiles):
    with microscope(folder, readout_s) as scope:
        conditions, exposures = scan(scope.start(), tiles + 1, exposure_s)
        scope.stop("edge")
        config, frames = load_rig(scope.rig_file), 16 * tiles
        took_s = (exposures[frames].start - exposures[0].start) / tiles
        least_s = unavoidable_s(conditions[: frames + 1], config, exposure_s, readout_s) / tiles
        gap_s = max(readout_s, 2 * config.driver("shutter")[1].travel_s)
        blade_s = unavoidable_s(conditions[: frames + 1], config, exposure_s, gap_s) / tiles
        plain_s = plain_tile_s(config, exposure_s)
    print(
        f"exposure {exposure_s:g} s, readout {readout_s:g} s: {took_s:.3f} s a tile, "
        f"{took_s / least_s - 1:.1%} over the unavoidable {least_s:.3f} s "
        f"({took_s / blade_s - 1:.1%} if the shutter's travel counts); "
        f"fixed order and wait {plain_s:.3f} s ({plain_s / took_s:.2f}x)"
    )


def jitter(folder, label, readout_s, exposure_s):
    """How late an exposure starts after shutter, retarders, stage and camera are all ready."""
    with microscope(folder, readout_s) as scope:
        conditions, exposures = scan(scope.start(), 40, exposure_s)
    late_ms = 1000 * np.array([each["late_s"] for each in conditions])
    rate = 1 / np.median(np.diff([each.start for each in exposures]))
    median, p99 = np.percentile(late_ms, [50, 99])
    print(f"{label}, {rate:.0f} frames/s between relaxations: late by {median:.2f} ms, p99 {p99:.2f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for number, case in enumerate([(0.033, 1.0, 1), (0.033, 0.1, 4), (0.033, 0.03, 4), (0.01, 0.1, 4)]):
            time_per_tile(Path(scratch, str(number)), *case)
        jitter(Path(scratch, "video"), "video rate", 0.01, 0.003)
        jitter(Path(scratch, "saturated"), "saturated", 0, 1e-4)
