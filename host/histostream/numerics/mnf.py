"""Noise-adjusted principal components, also called the minimum noise fraction."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh

from histostream.numerics.rows import over_rows

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

_MOST_RESCUED = 20
_ABOVE_FLOOR = 12


@dataclass(frozen=True)
class Subspace:
    """A spectrum x is denoised as mean + (x − mean) @ forward @ back."""

    mean: Floats
    forward: Floats
    back: Floats
    covariance: Floats
    ratios: Floats
    """The variance of each noise-adjusted component over that of its noise, descending."""

    def widened(self, noise: Floats) -> "Subspace":
        """With what it would drop although that stands far above `noise`, the spread at each point.

        Detail as fine as one pixel differs between neighbours just as noise does.
        """
        crossed = self.covariance @ self.forward
        dropped = (self.covariance - crossed @ self.back) / np.outer(noise, noise)
        variances, axes = np.linalg.eigh(dropped)
        strong = variances > max(_ABOVE_FLOOR * np.quantile(variances, 0.8), 1.0)
        axes = axes[:, strong][:, -_MOST_RESCUED:]
        forward = axes / noise[:, None]
        return Subspace(
            self.mean,
            np.hstack([self.forward, forward - self.forward @ (self.back @ forward)]),
            np.vstack([self.back, axes.T * noise]),
            self.covariance,
            self.ratios,
        )


def noise_adjusted(
    spectra: NDArray[Any], pixels: Indices, pairs: Indices, components: int, *, ridge: float = 1e-13
) -> Subspace:
    """From the rows `pixels`. Each row in `pairs` is a neighbour of the next, and differs by noise alone.

    `ridge` is the share of all variance that is added to the noise's, which may be singular.
    """
    mean, signal = _moments(spectra, pixels, differences=False)
    noise = _moments(spectra, pairs, differences=True)[1] / 2
    size = len(mean)
    noise += np.eye(size) * ridge * (np.trace(noise) + np.trace(signal) or 1.0)
    kept = (max(size - components, 0), size - 1)
    ratios, forward = eigh(signal, noise, subset_by_index=kept, check_finite=False)
    forward = forward[:, ::-1]
    return Subspace(mean, forward, forward.T @ noise, signal, ratios[::-1])


def _moments(spectra: NDArray[Any], rows: Indices, *, differences: bool) -> tuple[Floats, Floats]:
    """The mean and the covariance."""

    def add_up(part: slice) -> tuple[Floats, Floats]:
        origin = spectra[rows[part] + 1] if differences else spectra[rows[0]]
        block = np.subtract(spectra[rows[part]], origin, dtype=float)
        return block.sum(axis=0), block.T @ block

    sums, products = (np.sum(each, axis=0) for each in zip(*over_rows(add_up, len(rows), 2048), strict=True))
    shift = sums / len(rows)
    return spectra[rows[0]] + shift, (products - np.outer(sums, shift)) / max(len(rows) - 1, 1)
