"""Arrays that are views of a file."""

import mmap
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SLAB_BYTES = 8 * 2**20


def map_file(path: Path) -> mmap.mmap:
    """Writes change this process' copy, never the file."""
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)


def map_array(path: Path, shape: tuple[int, ...], dtype: np.dtype[Any], offset: int) -> NDArray[Any]:
    return np.ndarray(shape, dtype, map_file(path), offset)


def slabs(values: NDArray[Any], axis: int = 0, count: int | None = None, size: int = 0) -> Iterator[slice]:
    """A few megabytes, or `size` bytes if that is more, at a time of `axis` or of `count` steps along it.

    The pages of a mapped file count as the process' memory once touched, so those of a read-only view
    are handed back after each slab.
    """
    owner: object = values
    while (base := getattr(owner, "base", None)) is not None:
        owner = base
    step = max(1, max(_SLAB_BYTES, size) // max(abs(values.strides[axis]), 1))
    for start in range(0, values.shape[axis] if count is None else count, step):
        yield slice(start, start + step)
        if sys.platform != "win32" and isinstance(owner, mmap.mmap) and not values.flags.writeable:
            owner.madvise(mmap.MADV_DONTNEED)
