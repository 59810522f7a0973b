"""What models learn from and what they give back. An example is a block or a pixel."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from histostream.core.axis import Axis, Wavenumbers
from histostream.core.result import Lattice

UNKNOWN = -1
"""The label of what lies outside a model's experience."""

Arrays = Mapping[str, NDArray[Any]]
Features = NDArray[Any]
"""(n, feature), float32 or float64. A spectrum takes the first columns, and named features follow it."""
Indices = NDArray[np.intp]

_HEALTHY = re.compile(
    r"((?!no[nt]\b)\w+[ _-])?(normal(?!.like)|benign|healthy)|control|negative|stroma(?!l.(tum|sarc))"
    r"|(tumou?r|cancer).(free|adjacent)|adjacent(?!.(tum|canc|carc))|uninvolved|peri.?tum"
    r"|no[nt]?.?(tum|canc|carc|malig|neopl|lesion|dysplas|disease)|(0|no|false|ulr|lung.n)$",
    re.IGNORECASE,
)


def is_healthy(name: str) -> bool:
    """Whether a class is no tumour, as far as its name tells."""
    return bool(_HEALTHY.match(name))


@dataclass(frozen=True)
class Examples:
    """All that can be classed in one sample."""

    features: Features
    """(n, feature), finite."""
    names: Sequence[str]
    """Of the features that are no part of a spectrum."""
    centres: NDArray[np.float64]
    """(n, 2): x and y on the slide."""
    image: Lattice
    """The whole mosaic."""
    form: str
    """The form that the data came in, where that bears on the features: "16 frames", "five maps"."""
    doubts: Sequence[str] = ()
    """Signs that the features are wrong."""
    wavenumbers: Wavenumbers | None = None
    """The sample's own. Training puts all samples on one axis."""
    references: Features | None = None
    """Spectra that belong to the sample without being examples, such as those of its paraffin."""

    def __post_init__(self) -> None:
        axis = np.empty(0) if self.wavenumbers is None else self.wavenumbers
        if self.features.shape[1] != len(axis) + len(self.names) or not (np.diff(axis) >= 0).all():
            raise ValueError("each feature needs a wavenumber, in ascending order, or else a name")


@dataclass(frozen=True)
class Labelled:
    """Examples of many samples, each with the number of its class, its case and its group."""

    features: Features
    label: Indices
    case: Indices
    """A case is a sample, or the part of an annotated sample that has one class."""
    group: Indices
    classes: Sequence[str]
    wavenumbers: Wavenumbers | None = None
    whole: Sequence[int] = ()
    """The cases that are whole samples, of which only a part may have the class."""

    def __getitem__(self, rows: NDArray[Any] | slice) -> "Labelled":
        """A copy, unless `rows` is a slice."""
        picked = {name: getattr(self, name)[rows] for name in ("features", "label", "case", "group")}
        return replace(self, **picked)

    @property
    def has_every_class(self) -> bool:
        return len(np.unique(self.label)) == len(self.classes)


@dataclass(frozen=True)
class Prediction:
    probabilities: NDArray[np.float64]
    """(n, class)."""
    novelty: NDArray[np.float64]
    """The distance from the training data, over the greatest that the model accepts.

    NaN for an example that is set aside: it has no class, and no bearing on a verdict.
    """
    claim: NDArray[np.float64] | None = None
    """Each example's claim to decide the verdict, as tumour has amid stroma. See `verdict`."""

    @property
    def label(self) -> Indices:
        known = (self.novelty <= 1) & np.isfinite(self.probabilities).all(axis=1)
        return np.where(known, self.probabilities.argmax(axis=1), UNKNOWN)

    def __getitem__(self, rows: NDArray[Any]) -> "Prediction":
        claim = None if self.claim is None else self.claim[rows]
        return Prediction(self.probabilities[rows], self.novelty[rows], claim)

    def verdict(self, min_examples: int) -> tuple[int, float | None]:
        """The class with the highest mean probability, and that mean, if most examples are known.

        Where the mean claim reaches 1, only the examples that have one count.
        """
        return self.verdicts(np.zeros(len(self.novelty), np.intp), 1, min_examples)[0]

    def verdicts(self, case: Indices, cases: int, min_examples: int) -> list[tuple[int, float | None]]:
        """One for each of so many cases; `case` is that of each example."""

        def total(values: NDArray[Any], chosen: NDArray[np.bool_]) -> NDArray[Any]:
            return np.bincount(case[chosen], values[chosen], cases)

        known, strange = self.label != UNKNOWN, self.novelty > 1
        counts = total(known, known)
        enough = (counts >= min_examples) & (counts > total(strange, strange))
        if self.claim is not None:
            known &= (self.claim > 0) | (total(self.claim, known) < counts)[case]
        sums = np.transpose([total(column, known) for column in self.probabilities.T])
        means = sums / np.maximum(total(known, known), 1)[:, None]
        calls = zip(means.argmax(axis=1).tolist(), means.max(axis=1).tolist(), strict=True)
        return [call if decided else (UNKNOWN, None) for call, decided in zip(calls, enough, strict=True)]


@dataclass(frozen=True)
class Classifier:
    """What a method needs of a model."""

    classes: Sequence[str]
    arrays: Arrays

    @property
    def wavenumbers(self) -> Wavenumbers | None:
        """Those that `predict` takes, if the method is spectral."""
        return self.arrays.get("wavenumbers")

    def resample(self, features: Features, wavenumbers: Wavenumbers | None) -> Features:
        """A sample's features as `predict` takes them. Spectra that miss the model's are refused."""
        return on_axis(self.arrays, features, wavenumbers)


def with_axis(arrays: Arrays, wavenumbers: Wavenumbers | None) -> Arrays:
    """A model that was fitted on `wavenumbers`. It takes them all, unless it names some of its own."""
    if wavenumbers is None:
        return arrays
    return {"wavenumbers": wavenumbers, **arrays, "wavenumber_step": np.array(Axis.of(wavenumbers).step)}


def axis_of(arrays: Arrays) -> Axis | None:
    return Axis(arrays["wavenumbers"], float(arrays["wavenumber_step"])) if "wavenumbers" in arrays else None


def on_axis(arrays: Arrays, features: Features, wavenumbers: Wavenumbers | None) -> Features:
    if (axis := axis_of(arrays)) is None:
        return features
    return axis.resample(features, np.empty(0) if wavenumbers is None else wavenumbers)
