"""Partial least squares with one response, from sums over groups, so that no fold reads the data again.

The kernel algorithm is Dayal and MacGregor's. Centred, not scaled.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from histostream.numerics.rows import each

Floats = NDArray[np.float64]

_ROWS = 1024
_FOLDS_AT_ONCE = 16
_EXHAUSTED = 1e-13
_NEARLY = 1.02
_UNTUNED = 3


@dataclass(frozen=True)
class Lines:
    """A regression for each number of components, from 1 on."""

    weights: Floats
    """(components, feature)."""
    bias: Floats

    def predict(self, features: NDArray[Any]) -> Floats:
        """(components, n)."""
        return np.asarray(self.weights @ features.T + self.bias[:, None])


@dataclass(frozen=True)
class _Sums:
    """Of one group's rows [features − origin, response − origin, 1]."""

    matrix: Floats
    """Their products with themselves; or the rows as they are, where those are fewer."""

    @property
    def _is_square(self) -> bool:
        return len(self.matrix) == len(self.matrix.T)

    def square(self) -> Floats:
        return self.matrix if self._is_square else self.matrix.T @ self.matrix

    def times(self, vector: Floats) -> Floats:
        return self.matrix @ vector if self._is_square else self.matrix @ vector @ self.matrix


class GroupedPls:
    @np.errstate(invalid="ignore")  # see `is_finite`
    def __init__(self, features: NDArray[Any], response: Floats, groups: Sequence[NDArray[np.intp]]) -> None:
        """`groups` has the ascending rows of each."""
        self._features, self._response, self._groups = features, response, groups
        some = features[:: len(features) // _ROWS + 1]
        self._origin = np.append(some.mean(axis=0, dtype=float), response.mean())  # against cancellation
        self._sums = each(self._add_up, groups)

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self._total).all())

    def fit(self, components: int) -> Lines:
        return self._solve([_Sums(np.zeros((0, len(self._origin) + 1)))], components)[0]

    def cross_validate(self, components: int) -> Floats:
        """(components, n): each row's predictions from the other groups."""
        _ = self._total  # added up here, and not by each thread
        predictions = np.empty((components, len(self._response)))
        batch = min(_FOLDS_AT_ONCE, -(-len(self._groups) // 2))

        def predict(start: int) -> None:
            lines = self._solve(self._sums[start : start + batch], components)
            for rows, line in zip(self._groups[start:], lines, strict=False):
                predictions[:, _span(rows)] = line.predict(self._features[_span(rows)])

        each(predict, range(0, len(self._groups), batch))
        return predictions

    @cached_property
    @np.errstate(invalid="ignore")
    def _total(self) -> Floats:
        total = np.zeros((len(self._origin) + 1,) * 2)
        for sums in self._sums:
            total += sums.square()
        return total

    @np.errstate(invalid="ignore")
    def _add_up(self, rows: NDArray[np.intp]) -> _Sums:
        width = len(self._origin) + 1
        buffer, total = np.ones((min(len(rows), max(_ROWS, width)), width)), None
        for start in range(0, len(rows), len(buffer)):
            block = buffer[: len(part := rows[start : start + len(buffer)])]
            np.subtract(self._features[_span(part)], self._origin[:-1], out=block[:, :-2])
            block[:, -2] = self._response[part] - self._origin[-1]
            if len(rows) < width:
                return _Sums(block)
            total = block.T @ block if total is None else np.add(total, block.T @ block, out=total)
        assert total is not None
        return _Sums(total)

    def _solve(self, left_out: Sequence[_Sums], components: int) -> list[Lines]:
        """Several folds side by side, so that they share each pass over the total."""
        folds, width = len(left_out), len(self._origin) + 1

        def moments(vectors: Floats) -> Floats:
            return np.asarray(vectors @ self._total - list(map(_Sums.times, left_out, vectors)))

        units = np.eye(2, width, width - 2)[:, None].repeat(folds, axis=1)
        with_response, totals = moments(units[0]), moments(units[1])
        means = totals / totals[:, -1:]
        covariance = (with_response - totals * means[:, -2:-1])[:, :-2]
        floor = _EXHAUSTED * self._total.diagonal()[:-2].sum()
        rotations, loadings, steps = np.zeros((3, folds, components, width - 2))
        for number in range(components):
            weight = covariance / np.maximum(np.linalg.norm(covariance, axis=1, keepdims=True), 1e-300)
            rotation = weight - np.einsum("fc,fcp->fp", np.vecdot(loadings, weight[:, None]), rotations)
            centring = -np.vecdot(rotation, means[:, :-2])
            product = moments(np.column_stack([rotation, np.zeros(folds), centring]))[:, :-2]
            variance = np.vecdot(rotation, product)[:, None]
            variance[variance <= floor] = np.inf  # past the data's rank, a component adds nothing
            slope = np.vecdot(rotation, covariance)[:, None] / variance
            rotations[:, number], loadings[:, number] = rotation, product / variance
            steps[:, number] = slope * rotation
            covariance = covariance - slope * product
        centres = means[:, :-1] + self._origin
        return [
            Lines(weights, centre[-1] - weights @ centre[:-1])
            for weights, centre in zip(steps.cumsum(axis=1), centres, strict=True)
        ]


@dataclass(frozen=True)
class Line:
    weights: Floats
    bias: float
    components: int
    errors: Floats
    """(2, components): the RMSE of the fit, then of left-out groups, if there are several."""
    predictions: Floats
    """Of each row, with its group left out if there are several."""


def tuned(
    features: NDArray[Any], response: Floats, group: NDArray[np.intp], most: int, *, classes: bool = False
) -> Line:
    """With the fewest components that predict left-out groups nearly as well as any. Groups count alike.

    With `classes` the response is 0 or 1, and to overshoot is no error.
    """
    groups, most = members(group), max(min(most, features.shape[1], len(features) - 1), 1)
    regression = GroupedPls(features, response, groups)
    lines = regression.fit(most)
    trials = [lines.predict(features), *([regression.cross_validate(most)] if len(groups) > 1 else [])]
    trials = [each.clip(0, 1) for each in trials] if classes else trials
    errors = np.sqrt(
        [
            np.mean([np.mean((each[:, rows] - response[rows]) ** 2, 1) for rows in groups], 0)
            for each in trials
        ]
    )
    best = (
        int(np.argmax(errors[1] <= _NEARLY * errors[1].min())) if len(groups) > 1 else min(_UNTUNED, most) - 1
    )
    return Line(lines.weights[best], float(lines.bias[best]), best + 1, errors, trials[-1][best])


def members(group: NDArray[Any]) -> list[NDArray[np.intp]]:
    """The rows of each distinct value."""
    numbers = np.unique(group, return_inverse=True)[1]
    return np.split(numbers.argsort(kind="stable"), np.bincount(numbers).cumsum()[:-1])


def _span(rows: NDArray[np.intp]) -> slice | NDArray[np.intp]:
    """Rows in one run need no copy."""
    return slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] == len(rows) - 1 else rows
