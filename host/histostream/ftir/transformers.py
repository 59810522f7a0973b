"""The row-wise steps as scikit-learn transformers of (spectra, points).

`wavenumbers` may come in any order. Without them, points are taken to be 2 cm⁻¹ apart.
A spectrum with NaN gives NaN, and changes no other.
"""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from histostream.ftir import filters
from histostream.ftir.bands import within
from histostream.ftir.filters import Matrix, Spectra
from histostream.ftir.vapour import vapour_model
from histostream.numerics.emsc import Corrected, Emsc
from histostream.numerics.rows import product
from histostream_protocol.errors import InputError

_STEP = 2.0


class _Step(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    def fit(self, X: ArrayLike, y: object = None) -> Self:
        self._learn(self._spectra(X, reset=True))
        return self

    def _learn(self, spectra: Spectra) -> None:
        """Most steps need only the number of points."""

    def _spectra(self, X: ArrayLike, *, reset: bool = False) -> Spectra:
        if not reset:
            check_is_fitted(self)
        return np.asarray(
            validate_data(self, X, reset=reset, dtype=(np.float64, np.float32), ensure_all_finite=False)
        )

    def _given(self, name: str, *, rows: bool = False) -> Matrix | None:
        """A parameter that has a value for each point."""
        if (given := getattr(self, name)) is None:
            return None
        values = np.atleast_2d(np.asarray(given, float)) if rows else np.asarray(given, float)
        if values.shape[rows:] != (self.n_features_in_,) or not np.isfinite(values).all():
            raise InputError(
                f"{name} has the shape {values.shape}, or holds NaN; give a number for each of "
                f"the spectra's {self.n_features_in_} points"
            )
        return values

    def _axis(self) -> Matrix:
        if (axis := self._given("wavenumbers")) is None:
            return _STEP * np.arange(self.n_features_in_, dtype=float)
        if len(np.unique(axis)) < len(axis):
            raise InputError("wavenumbers has a value more than once; give each once")
        return axis

    def _reference(self, spectra: Spectra) -> Matrix:
        if (reference := self._given("reference")) is not None:
            return reference
        if not (whole := np.isfinite(spectra).all(axis=1, keepdims=True)).any():
            raise InputError("every spectrum holds NaN or infinity, so there is no mean; give a reference")
        return np.asarray(spectra.mean(axis=0, dtype=float, where=whole))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class _Filter(OneToOneFeatureMixin, _Step):  # type: ignore[misc]
    def transform(self, X: ArrayLike) -> Spectra:
        return product(self._spectra(X), self.matrix_)

    def _learn(self, spectra: Spectra) -> None:
        axis = self._axis()
        places = axis.argsort().argsort()
        self.matrix_ = self._matrix(np.sort(axis))[np.ix_(places, places)]

    def _matrix(self, ascending: Matrix) -> Matrix:
        raise NotImplementedError


class Smoothing(_Filter):
    """A centred Savitzky-Golay filter of degree 1."""

    def __init__(self, wavenumbers: ArrayLike | None = None, width_cm: float = 12.0) -> None:
        self.wavenumbers, self.width_cm = wavenumbers, width_cm

    def _matrix(self, ascending: Matrix) -> Matrix:
        return filters.smoothing(ascending, self.width_cm)


class SecondDerivative(_Filter):
    """A Savitzky-Golay filter of degree 2, per (cm⁻¹)²."""

    def __init__(self, wavenumbers: ArrayLike | None = None, width_cm: float = 18.0) -> None:
        self.wavenumbers, self.width_cm = wavenumbers, width_cm

    def _matrix(self, ascending: Matrix) -> Matrix:
        return filters.second_derivative(ascending, self.width_cm)


class VapourCorrection(_Filter):
    """Subtracts the lines of water vapour from absorbance, where `wavenumbers` are given and resolve them."""

    def __init__(self, wavenumbers: ArrayLike | None = None) -> None:
        self.wavenumbers = wavenumbers

    def _matrix(self, ascending: Matrix) -> Matrix:
        lines = 0 if self.wavenumbers is None else np.matmul(*vapour_model(ascending))
        return np.asarray(np.eye(len(ascending)) - lines)


class PhaseCorrection(_Filter):
    """Takes the dispersive band shapes of scattering out of second derivatives.

    Each is mixed with its Hilbert transform to be most like `reference`, the mean in `fit` unless given.
    """

    def __init__(self, wavenumbers: ArrayLike | None = None, reference: ArrayLike | None = None) -> None:
        self.wavenumbers, self.reference = wavenumbers, reference

    def transform(self, X: ArrayLike) -> Spectra:
        spectra = self._spectra(X)
        return filters.phase_corrected(spectra, product(spectra, self.matrix_), self.reference_)

    def _learn(self, spectra: Spectra) -> None:
        super()._learn(spectra)
        self.reference_ = self._reference(spectra)

    def _matrix(self, ascending: Matrix) -> Matrix:
        return filters.hilbert(len(ascending))


class Truncation(SelectorMixin, _Step):  # type: ignore[misc]
    """Keeps the points within `range_cm`; without `wavenumbers`, all."""

    def __init__(
        self, wavenumbers: ArrayLike | None = None, range_cm: tuple[float, float] = (778.0, 1800.0)
    ) -> None:
        self.wavenumbers, self.range_cm = wavenumbers, range_cm

    def _learn(self, spectra: Spectra) -> None:
        self.kept_ = within(self._axis(), (min(self.range_cm), max(self.range_cm))) | (
            self.wavenumbers is None
        )

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return self.kept_


class VectorNormalisation(OneToOneFeatureMixin, _Step):  # type: ignore[misc]
    """Scales each spectrum to the length 1."""

    def transform(self, X: ArrayLike) -> Spectra:
        return filters.normalised(self._spectra(X))


class EMSC(OneToOneFeatureMixin, _Step):  # type: ignore[misc]
    """Extended multiplicative signal correction.

    Each spectrum is fitted as a · `reference` + `interferents` (rows) + a polynomial of that `order`, and
    becomes (spectrum − interferents − polynomial) / a. The reference is the mean in `fit` unless given.
    `weights` multiply the spectra and the model before the least squares.
    """

    def __init__(
        self,
        reference: ArrayLike | None = None,
        interferents: ArrayLike | None = None,
        order: int = 4,
        weights: ArrayLike | None = None,
        wavenumbers: ArrayLike | None = None,
    ) -> None:
        self.reference, self.interferents, self.order = reference, interferents, order
        self.weights, self.wavenumbers = weights, wavenumbers

    def transform(self, X: ArrayLike) -> Spectra:
        return self.decompose(X).spectra

    def decompose(self, X: ArrayLike) -> Corrected:
        """The corrected `spectra`, and for a quality test each one's `scale` (a) and `residual`."""
        spectra = self._spectra(X)
        return self.model_.correct(spectra)

    def _learn(self, spectra: Spectra) -> None:
        if not isinstance(self.order, int | np.integer) or self.order < 0:
            raise InputError(f"order is {self.order!r}; give a whole number from 0 on")
        self.reference_ = self._reference(spectra)
        interferents, weights = self._given("interferents", rows=True), self._given("weights")
        self.model_ = Emsc.of(self.reference_, interferents, self.order, self._axis(), weights)
