"""The analysis keeps its memory from tile to tile. Fresh pages would cost as much as the analysis itself."""

import math

import numpy as np

from histostream_protocol.records import RunOpened

_KEPT_BYTES = 2**29
_BYTES_PER_PIXEL = 104
"""Two tiles of 16 frames and 5 maps: one being measured, one being painted."""

KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(_KEPT_BYTES), "MALLOC_ARENA_MAX": "1"}
"""For glibc. With more arenas, each thread but the first would still map its large arrays anew."""


def claim_memory(run: RunOpened) -> None:
    """Touch what the first tiles will need, while the edge is still taking them."""
    pixels = math.prod(run.field_um) / (run.detector.pixel_size_um or math.inf) ** 2
    np.ones(min(round(pixels * _BYTES_PER_PIXEL), _KEPT_BYTES), np.uint8)
