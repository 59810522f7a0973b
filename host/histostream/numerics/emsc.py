"""Extended multiplicative signal correction, after Martens and Stark."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from histostream.numerics.kernels import kernel
from histostream.numerics.rows import over_rows

Floats = NDArray[np.floating[Any]]

_SMALL_PRODUCT = 10**6
"""Up to this many multiplications, OpenBLAS skips its copying, and the rows stay in the cache."""
_BLOCKS_PER_TASK = 32
_RANK_TOLERANCE = 1e-10


@dataclass(frozen=True)
class Corrected:
    spectra: Floats
    """(spectrum − baseline − interferents) / scale. With a scale of 0 there is nothing to divide by."""
    scale: Floats
    """The reference's coefficient."""
    residual: Floats
    """The sum of squares that the model leaves, before scaling and without weights."""


@dataclass(frozen=True)
class Emsc:
    model: NDArray[np.float64]
    """(term, point): the reference, the interferents, then the polynomial."""
    solver: NDArray[np.float64]
    """(point, term): from a spectrum to its coefficients."""

    @classmethod
    def of(
        cls,
        reference: Floats,
        interferents: Floats | None,
        order: int,
        axis: Floats | None = None,
        weights: Floats | None = None,
    ) -> Self:
        """Points are evenly spaced unless `axis` is given. Weights multiply both data and model."""
        axis = np.arange(len(reference), dtype=float) if axis is None else axis
        across = (2 * axis - axis.min() - axis.max()) / (np.ptp(axis) or 1)
        others = () if interferents is None else interferents
        model = np.vstack([reference, *others, np.polynomial.legendre.legvander(across, order).T])
        weights = np.ones(len(axis)) if weights is None else weights
        lengths = np.linalg.norm(model * weights, axis=1)
        lengths[lengths == 0] = 1  # terms of any size count alike in the rank
        inverse = np.linalg.pinv(model * weights / lengths[:, None], _RANK_TOLERANCE)
        return cls(model, weights[:, None] * inverse / lengths)

    def correct(self, spectra: Floats, out: Floats | None = None) -> Corrected:
        """In the precision of `spectra`, which may be `out` too."""
        model, solver = self.model.astype(spectra.dtype), self.solver.astype(spectra.dtype, "C")
        corrected = np.empty(spectra.shape, spectra.dtype) if out is None else out
        scale, residual = np.empty((2, len(spectra)), spectra.dtype)

        step = max(_SMALL_PRODUCT // model.size, 64)

        @np.errstate(invalid="ignore", over="ignore")  # a bad spectrum spoils only its own row
        def correct(task: slice) -> None:
            scratch = np.empty((step, spectra.shape[1]), spectra.dtype)
            for start in range(task.start, task.stop, step):
                rows = slice(start, start + step)
                coefficients = spectra[rows] @ solver
                fitted = np.matmul(coefficients, model, out=scratch[: len(coefficients)])
                scale[rows] = coefficients[:, 0]
                _rescale(spectra[rows], fitted, scale[rows], model[0], corrected[rows], residual[rows])

        over_rows(correct, len(spectra), step * _BLOCKS_PER_TASK)
        return Corrected(corrected, scale, residual)


@kernel
def _rescale(
    spectra: Floats, fitted: Floats, scale: Floats, reference: Floats, out: Floats, residual: Floats
) -> None:
    for row in range(len(spectra)):
        left, factor, squares = fitted[row], 1 / scale[row] if scale[row] else 1.0, 0.0
        for point in range(len(left)):  # on its own, since `out` may be `spectra`
            left[point] = spectra[row, point] - left[point]
            squares += left[point] * left[point]
        for point in range(len(left)):
            out[row, point] = reference[point] + left[point] * factor
        residual[row] = squares
