"""One tile to sums over its lit pixels, and a small image of its intensity."""

import numpy as np

from histostream.core.method import Measurement
from histostream.core.tile import Tile
from histostream.pshg.tendon.retardance import squared_harmonics
from histostream.pshg.tendon.settings import TendonSettings
from histostream.pshg.tile_maps import tile_maps
from histostream_protocol.errors import InputError

_OVERVIEW_PX = 128
_LEAST_PX = 32


def measure(tile: Tile, settings: TendonSettings) -> Measurement:
    if min(tile.shape) < _LEAST_PX:
        raise InputError(
            f"{tile.name}: the check needs at least {_LEAST_PX} pixels a side; give a whole field"
        )
    made = tile_maps(tile, settings)
    if made.sampled is None:
        raise InputError(f"{tile.name}: holds five maps, which do not show the retarders; give the 16 frames")
    here, around = made.sampled
    lit = around[:8].mean(axis=0) > 2 * made.facts["floor"]
    step = overview_step(tile.shape)
    rows, columns = (side // step for side in tile.shape)
    intensity = np.nan_to_num(made.maps[0, : rows * step, : columns * step])
    return {
        "frames": here[:, lit].sum(axis=1, dtype=float) / max(np.count_nonzero(lit), 1),
        "squares": squared_harmonics(here[:, lit], around[:, lit]),
        "lit": np.array(np.count_nonzero(lit) / max(len(lit), 1)),
        "saturated": np.array(made.facts["saturated"] / made.maps[0].size),
        "stokes_mismatch": np.array(made.facts["stokes_mismatch"]),
        "overview": intensity.reshape(rows, step, columns, step).mean(axis=(1, 3)),
    }


def overview_step(shape: tuple[int, int]) -> int:
    return max(1, min(shape) // _OVERVIEW_PX)
