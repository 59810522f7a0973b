"""Neighbourhoods among the occupied cells of a lattice."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray

from histostream.numerics.clustering import Floats

Indices = NDArray[np.intp]

_REACH = 4


class Neighbours:
    def __init__(self, cells: Indices) -> None:
        """`cells` is (n, 2): distinct rows and columns."""
        self.cells = cells
        self._corner = cells.min(axis=0) - _REACH
        self._index = np.full(cells.max(axis=0) - self._corner + _REACH + 1, -1, np.int32)
        self._index[tuple((cells - self._corner).T)] = np.arange(len(cells))
        self._windows: dict[int, NDArray[np.int32]] = {}

    def at(self, cells: Indices) -> Indices:
        """The index of each of (..., 2) nearby cells, or −1 where it is empty."""
        return np.asarray(self._index[tuple(np.moveaxis(cells - self._corner, -1, 0))], np.intp)

    def window(self, radius: int) -> NDArray[np.int32]:
        """(n, cells in the square around each), made and stored column by column."""
        if radius not in self._windows:
            strides, index = (self._index.shape[1], 1), self._index.ravel()
            flat = (self.cells - self._corner) @ strides
            self._windows[radius] = np.array([index[flat + step] for step in _square(radius) @ strides]).T
        return self._windows[radius]

    def pairs_at(self, lags: Sequence[int]) -> tuple[Indices, Indices]:
        """Each pair of cells that many steps apart along a row, a column or a diagonal."""
        steps = np.concatenate([lag * np.array([(0, 1), (1, 0), (1, 1), (1, -1)]) for lag in lags])
        others = self.at(self.cells[:, None] + steps)
        return np.nonzero(others >= 0)[0], others[others >= 0]

    def local_mean(self, values: Floats, radius: int) -> Floats:
        """Of (n, k) values."""
        window, padded = self.window(radius), np.vstack([values, np.zeros(values.shape[1])])
        return np.asarray(
            sum(padded.take(column, axis=0) for column in window.T) / (window >= 0).sum(axis=1)[:, None]
        )

    def local_median(self, values: Floats) -> Floats:
        """Of each cell and those of its eight neighbours that are occupied."""
        window = self.window(1)
        ordered, count = np.sort(np.append(values, np.inf)[window]), (window >= 0).sum(axis=1)
        rows = np.arange(len(values))
        return np.asarray((ordered[rows, (count - 1) // 2] + ordered[rows, count // 2]) / 2)

    def bridged(self) -> "Neighbours":
        """These cells first, then the empty ones in gaps of up to four cells between them."""
        occupied = self._index >= 0
        grown = np.logical_or.reduce([np.roll(occupied, step, (0, 1)) for step in _square(2).tolist()])
        closed = np.logical_and.reduce([np.roll(grown, step, (0, 1)) for step in _square(2).tolist()])
        return Neighbours(np.concatenate([self.cells, np.argwhere(closed & ~occupied) + self._corner]))


def _square(radius: int) -> Indices:
    return np.array(list(product(range(-radius, radius + 1), repeat=2)))
