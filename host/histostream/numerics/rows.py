"""Work on a tall matrix in blocks of rows that stay in the cache, on our own threads."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from histostream.core.mapped import slabs
from histostream.numerics.kernels import in_parallel

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_blas = cache(ThreadpoolController)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Its own threads would make results depend on the number of cores, and spin on those that ours need."""
    with _blas().limit(limits=1):
        yield


@serial_blas()
def each(work: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
    if len(items) == 1:
        return [work(items[0])]
    outcomes: dict[int, Outcome] = {}
    in_parallel(lambda index: outcomes.setdefault(index, work(items[index])), range(len(items)))
    return [outcomes[index] for index in range(len(items))]


def over_rows(work: Callable[[slice], Outcome], count: int, rows: int = 512) -> list[Outcome]:
    return each(work, [slice(start, min(start + rows, count)) for start in range(0, count, rows)])


def product(tall: NDArray[Any], matrix: NDArray[Any], chosen: NDArray[np.intp] | None = None) -> NDArray[Any]:
    """`tall[chosen] @ matrix`, in the precision of `tall`."""
    matrix = matrix.astype(tall.dtype)
    out = np.empty((len(tall if chosen is None else chosen), *matrix.shape[1:]), tall.dtype)

    def multiply(rows: slice) -> None:
        with np.errstate(invalid="ignore"):  # a bad row spoils only itself
            np.matmul(tall[rows if chosen is None else chosen[rows]], matrix, out=out[rows])

    over_rows(multiply, len(out), 1024)
    return out


def as_rows(planes: NDArray[Any], channels: NDArray[np.intp]) -> NDArray[np.float32]:
    """A copy of those of (channel, y, x) as (pixel, channel). A mapped file adds only a quarter to that."""
    cube = np.moveaxis(planes, 0, -1)
    chosen = np.empty((*cube.shape[:2], len(channels)), np.float32)

    def copy(source: NDArray[Any], picked: NDArray[np.intp], target: NDArray[np.float32]) -> None:
        index = _as_slice(picked)
        over_rows(
            lambda rows: np.copyto(target[rows], source[rows, :, index]), len(source), len(source) // 8 + 1
        )

    if abs(cube.strides[2]) > abs(cube.strides[0]):  # stored plane by plane
        for part in slabs(cube, 2, len(channels), chosen.nbytes // 4):
            copy(cube, channels[part], chosen[:, :, part])
    else:
        for part in slabs(cube, size=chosen.nbytes // 4):
            copy(cube[part], channels, chosen[part])
    return chosen.reshape(-1, len(channels))


def _as_slice(indices: NDArray[np.intp]) -> slice | NDArray[np.intp]:
    """If they are a run, which is copied several times faster."""
    if (steps := set(np.diff(indices).tolist())) not in ({1}, {-1}):
        return indices
    stop = indices[-1] + (step := steps.pop())
    return slice(indices[0], stop if stop >= 0 else None, step)


def scattered(count: int, most: int) -> NDArray[np.intp]:
    """Up to `most` ascending rows. A fixed stride could fall on one detector element of a line scan."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))
