"""A prediction as the parts of a result, the same for every method."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from histostream.core.examples import UNKNOWN, Prediction
from histostream.core.result import Category, Layer, Scale, Verdict

_UNKNOWN = Category("unknown", "#ffffff")
_COLOURS = (
    *("#2f9e44", "#e8590c", "#1c7ed6", "#ae3ec9", "#fcc419", "#15aabf", "#f783ac", "#8d6e63"),
    *("#a9e5a0", "#ffc39b", "#b3d4ff", "#dcb3f2", "#fff09e", "#99f0e6", "#ffd6e5", "#d4bfae"),
    *("#14501f", "#8a2c00", "#0b3a75", "#561a6b", "#8f7400", "#075c63", "#a61e4d", "#46302a"),
    *("#82c91e", "#f01818", "#5f3dff", "#ff2bd6", "#c8c400", "#12d6a0", "#c97b84", "#5c7080"),
)
"""One for each class that a model may have."""
_CLOSE_CALL = 0.6
_NOTABLY_UNKNOWN = 0.1


def _percent(share: float) -> str:
    return f"{share:.0%}" if share > 0.005 else "under 1%"


@dataclass(frozen=True)
class Classified:
    classes: Sequence[str]
    prediction: Prediction
    unit: str
    min_examples: int

    @property
    def categories(self) -> list[Category]:
        """The classes, then `unknown`, so that a label is an index."""
        return [*map(Category, self.classes, _COLOURS), _UNKNOWN]

    @cached_property
    def category(self) -> NDArray[np.intp]:
        return self.prediction.label % len(self.categories)

    @cached_property
    def counts(self) -> dict[str, int]:
        counts = np.bincount(self.category, minlength=len(self.categories)).tolist()
        return {each.name: count for each, count in zip(self.categories, counts, strict=True)}

    @cached_property
    def _call(self) -> tuple[int, float | None]:
        return self.prediction.verdict(self.min_examples)

    def verdict(self) -> Verdict:
        (label, probability), total = self._call, len(self.category)
        if label != UNKNOWN:
            if total == 1:
                return Verdict(
                    self.classes[label], f"Classed as {self.classes[label]} (probability {probability:.2f})."
                )
            shares = ", ".join(f"{_percent(n / total)} {name}" for name, n in self.counts.items() if n)
            return Verdict(
                self.classes[label],
                f"Classed as {self.classes[label]} on the whole (mean probability {probability:.2f}). "
                f"Of {total:,} {self.unit}s: {shares}.",
            )
        unknown = self.counts[_UNKNOWN.name]
        cause = f"{unknown:,} of {total:,} {self.unit}s are unlike anything that the model was trained on"
        if 2 * unknown < total or not total:
            cause = f"{total - unknown} {self.unit}s have a class, and a verdict needs {self.min_examples}"
        return Verdict(_UNKNOWN.name, f"Unknown: {cause}.")

    def notices(self) -> Iterator[str]:
        probability, unknown = self._call[1], self.counts[_UNKNOWN.name]
        if probability is None:
            return
        if probability < _CLOSE_CALL:
            yield "The verdict is a close call, or the sample holds several classes: go by the map."
        if unknown > _NOTABLY_UNKNOWN * len(self.category):
            yield f"The verdict leaves out {unknown:,} {self.unit}s that are unlike the training data."

    def metrics(self) -> dict[str, Any]:
        label, probability = self._call
        return {"class": self.categories[label].name, "probability": probability, "counts": self.counts}

    def quantities(self) -> list[tuple[Layer, NDArray[np.float64]]]:
        """Each class's probability, which means nothing where the class is unknown; then novelty."""
        known = np.where(self.prediction.label == UNKNOWN, np.nan, self.prediction.probabilities.T)
        layers = [Layer(f"p_{name}", f"Probability of {name}", Scale(0, 1)) for name in self.classes]
        distance = Layer(
            "novelty", "Distance from the training data", Scale(0, 2, "diverging"), "unknown over 1"
        )
        return [*zip(layers, known, strict=True), (distance, self.prediction.novelty)]
