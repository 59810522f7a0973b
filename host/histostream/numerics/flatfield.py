"""The beam's pattern, which repeats in every tile while the tissue's does not."""

import numpy as np
from numpy.typing import NDArray

MIN_TILES = 4
"""With fewer, a fit would take the specimen for the beam."""


def field_terms(x: NDArray[np.float64], y: NDArray[np.float64]) -> NDArray[np.float64]:
    """(..., 6) terms of the place in the field (−1 to 1): the log of any Gaussian beam, and a rim."""
    x, y = np.broadcast_arrays(x, y)
    return np.stack([x, y, x * x, x * y, y * y, (x * x + y * y) ** 2], axis=-1)


def fit_pattern(
    values: NDArray[np.float64], terms: NDArray[np.float64], tile: NDArray[np.intp]
) -> NDArray[np.float64]:
    """Weights of (n, k) `terms` for each column of (n, m) `values`, each tile having a level of its own."""
    both = np.column_stack([terms, values])
    means = np.stack([np.bincount(tile, column) for column in both.T], axis=1)
    both -= (means / np.maximum(np.bincount(tile), 1)[:, None])[tile]
    return np.asarray(
        np.linalg.lstsq(both[:, : terms.shape[1]], both[:, terms.shape[1] :], rcond=1e-3)[0], float
    )


def cell_centres(count: int) -> NDArray[np.float64]:
    return (2 * np.arange(count) + 1) / count - 1


def enlarge(profile: NDArray[np.floating], shape: tuple[int, int]) -> NDArray[np.float32]:
    """A positive profile on equal cells, at every pixel. Its logarithm is continued in straight lines."""
    logs = np.log(profile, dtype=np.float32)
    for pixels in shape[::-1]:  # rows last, so that the large array is made in its own order
        logs = logs.T.copy()
        at = (cell_centres(pixels) + 1) * len(logs) / 2 - 0.5
        before = np.clip(at.astype(int), 0, max(len(logs) - 2, 0))
        share = (at - before).astype(np.float32)[:, None]
        logs = logs[before] * (1 - share) + logs[np.minimum(before + 1, len(logs) - 1)] * share
    return np.asarray(np.exp(logs, out=logs))
