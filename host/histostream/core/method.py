"""A method is a settings class and pure functions. The daemon and `analyze` drive the same ones."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, ClassVar, Generic, Literal, TypeVar, cast

from numpy.typing import NDArray

from histostream.core.check import Procedure
from histostream.core.examples import Arrays, Classifier, Examples, Features, Indices, Labelled, Prediction
from histostream.core.regression import Estimate, Scored
from histostream.core.result import Findings, Image, Lattice
from histostream.core.tile import Sample, Tile
from histostream_protocol.errors import InputError
from histostream_protocol.settings import LocalPath, Settings

Measurement = Mapping[str, NDArray[Any]]
"""What is kept of one tile: plain arrays, and small, since a whole sample's are in memory at once."""

Builder = TypeVar("Builder", bound=Callable[..., Any])


class Measured(list[Measurement]):
    """A sample's measurements on their way through one summary, with what has been built from them."""

    def __init__(self) -> None:
        self.built: dict[object, Any] = {}


def built_once(build: Builder) -> Builder:
    """For a function of (sample, measured, settings) that both `examples` and `summarise` call.

    With a model, the one checks the fit and then the other runs. They share what it gives.
    """

    @wraps(build)
    def shared(sample: Sample, measured: Sequence[Measurement], settings: Any) -> Any:
        built = measured.built if isinstance(measured, Measured) else {}
        if build not in built:
            built[build] = build(sample, measured, settings)
        return built[build]

    return cast(Builder, shared)


class MethodSettings(Settings):
    region_units: Literal["slide", "pixels"] | None = None
    """Of GeoJSON drawn on our image; each file's own unless set."""
    landmarks: LocalPath | None = None
    """Points that tie a stained section's picture to our image. Regions are then drawn on the former."""

    summary_only: ClassVar[frozenset[str]] = frozenset({"region_units", "landmarks"})
    """Settings that `measure` does not read, so that changing them keeps the cache."""
    fixed_by_model: ClassVar[frozenset[str]] = frozenset()
    """Settings that give the features their meaning. A model stores them, and refuses other values."""
    resamples: ClassVar[bool] = False
    """`measure` brings every pixel size to one, so that a model is not tied to that of its training."""

    def check_pixel_size(self, pixel_size_um: float) -> None:
        """Refuse one that the method cannot work with."""

    def check_wavenumbers(self, wavenumbers: NDArray[Any]) -> None:
        """Refuse a plan whose sweep cannot give what the settings ask for."""

    def check_regions(self, image: Lattice) -> None:
        """Refuse drawn regions that do not fit a finished image."""

    def check_files(self, *, live: bool) -> None:
        """Read the files that the settings name, so that a bad one is refused before any work."""


Chosen = TypeVar("Chosen", bound=MethodSettings)


@dataclass(frozen=True)
class Learner(Generic[Chosen]):
    """A method's part in training. Labels, folds, scores and the model file are the same for all."""

    unit: str
    """What one example is: "block" or "pixel"."""
    examples: Callable[[Sample, Sequence[Measurement], Chosen], Examples]
    """A table of spectra comes as a tile one pixel wide, whose pixels are no neighbours of each other."""
    fit: Callable[[Labelled, Chosen], Arrays]
    """All that is learnt across samples. Validation calls it anew for each fold, so tuning belongs in it.

    The features are read-only and may fill half the memory: thin them, or go through them in slices.
    A model that needs only some of the wavenumbers gives those, ascending, as the array "wavenumbers".
    """
    predict: Callable[[Arrays, Features], Prediction]
    """Row by row. Spectra come at `arrays["wavenumbers"]`, which training fills in if `fit` did not."""
    baseline_name: str
    baseline: Callable[[Features], Features]
    """The trivial features that a model must beat, row by row from what `predict` takes.

    Classes are also matched on the first.
    """
    min_examples: int = 1
    """For a verdict."""
    table_features: Sequence[str] | None = None
    """Set if a table's spectra are examples as they are: the features that it may have beside them."""
    purify: Callable[[Examples, Indices, Chosen], Indices] | None = None
    """In training, takes an annotated sample's labels, and gives −1 to the examples not to learn from."""


@dataclass(frozen=True)
class Regressor(Generic[Chosen]):
    """In a `Learner`'s place, for a method that predicts a number."""

    unit: str
    examples: Callable[[Sample, Sequence[Measurement], Chosen], Examples]
    fit: Callable[[Sequence[Scored], Chosen], Arrays]
    """As a `Learner`'s. Each sample has examples, and all are on one axis."""
    predict: Callable[[Arrays, Features], Estimate]
    """Of all of one sample's examples at once."""
    scored_regions: re.Pattern[str]
    """Finds the classes of a drawing that a sample's score is about."""
    min_examples: int = 1


@dataclass(frozen=True)
class Sides:
    """The best split of a sample in two."""

    centres: NDArray[Any]
    second: NDArray[Any]
    """For each of those places on the slide."""
    is_margin: bool


@dataclass(frozen=True)
class Method(Generic[Chosen]):
    name: str
    version: int
    """Raise it whenever `measure` gives other values: cached measurements are then ignored."""
    settings: type[Chosen]
    measure: Callable[[Tile, Chosen], Measurement]
    summarise: Callable[[Sample, Sequence[Measurement], Chosen, Classifier | None], Findings]
    warm: Callable[[], None] = lambda: None
    """Import and compile all that the first tile would otherwise wait for."""
    learner: Learner[Chosen] | Regressor[Chosen] | None = None
    has_tissue: Callable[[Tile], bool] | None = None
    """Of a survey's tile."""
    sides: Callable[[Sample, Sequence[Measurement], Chosen], Sides | None] | None = None
    """With it, a run can trace a margin."""
    glance: Callable[[Tile, Measurement, Chosen], Image] | None = None
    """One tile's part of the main image, for the live view, where `summarise` would do much else."""
    paper: str = ""
    """The one that it follows, as a methods section would cite it."""
    check: Procedure | None = None
    """With it, the method is offered as a daily check."""

    def require_learner(self) -> Learner[Chosen] | Regressor[Chosen]:
        if self.learner is None:
            raise InputError(f"the method {self.name} has no models; name another")
        return self.learner
