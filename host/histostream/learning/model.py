"""A model, and the data that it may be applied to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, JsonValue, PositiveFloat

from histostream.core.axis import Axis, Wavenumbers
from histostream.core.examples import Classifier, Examples, Features, axis_of
from histostream.core.method import MethodSettings
from histostream.core.tile import Sample
from histostream.learning.validation import Fitted
from histostream_protocol.errors import InputError
from histostream_protocol.settings import Settings

MAX_CLASSES = 32
PIXEL_TOLERANCE = 1.05
EXPOSURE_TOLERANCE = 1.25
_STEP_TOLERANCE = 1.25

Range = tuple[PositiveFloat, PositiveFloat]


class Card(Settings):
    samples: int
    groups: int | None
    """None if the manifest named none."""
    validation: dict[str, Any] | None
    """See `validation.figures`; None if there were too few groups."""
    notices: list[str]
    """What every reader of the model's results must know."""


class Header(Settings):
    format: Literal[1] = 1
    software: str
    method: str
    method_version: int
    classes: Annotated[list[str], Field(max_length=MAX_CLASSES)]
    """Empty where the model gives a number."""
    features: list[str]
    """Those that follow the spectrum, if there is one."""
    settings: dict[str, JsonValue]
    """Those that the method declares `fixed_by_model`."""
    simulated: bool
    pixel_size_um: Range | None
    needs_pixel_size: bool = False
    """Its method resamples, and all its training data had a size to resample by."""
    exposure_s: Range | None
    forms: list[str]
    tile_digests: list[str]
    group_digests: list[str]
    """With these a model knows its training data again, without holding any name."""
    card: Card


@dataclass(frozen=True)
class Model:
    path: Path
    content: bytes
    header: Header
    fitted: Fitted
    trial: Features
    """One training example, to try the model on."""

    @cached_property
    def checksum(self) -> str:
        return sha256(self.content).hexdigest()

    @property
    def classifier(self) -> Classifier:
        return Classifier(self.header.classes, self.fitted.model)

    @property
    def axis(self) -> Axis | None:
        return axis_of(self.fitted.model)

    def identity(self) -> dict[str, Any]:
        """What each result records."""
        header, validation = self.header, self.header.card.validation
        return {
            "sha256": self.checksum,
            "classes": header.classes,
            "simulated": header.simulated,
            "trained_on": f"{header.card.samples} samples of {header.card.groups or 'unknown'} groups",
            "cross_validation": validation and _in_brief(validation),
        }

    def check_settings(self, settings: MethodSettings) -> None:
        given = settings.model_dump(mode="json")
        for key, fixed in self.header.settings.items():
            if given[key] != fixed:
                raise InputError(
                    f"{self.path}: the model was trained with {key} = {fixed}, not {given[key]}; "
                    f"leave {key} out, or train a model with that value"
                )

    def check_source(
        self, pixel_size_um: float | None, exposure_s: float | None, simulated: bool | None
    ) -> None:
        """What is not known passes, and `doubts` says so."""
        if self.header.simulated and simulated is False:
            raise InputError(
                f"{self.path}: the model was trained on simulated tissue, and this is a real microscope; "
                "train one on real samples"
            )
        for name, unit, value, trained, tolerance in (
            ("a pixel size", "µm", pixel_size_um, self.header.pixel_size_um, PIXEL_TOLERANCE),
            ("an exposure", "s", exposure_s, self.header.exposure_s, EXPOSURE_TOLERANCE),
        ):
            if value and trained and not trained[0] / tolerance <= value <= trained[1] * tolerance:
                raise InputError(
                    f"{self.path}: the model was trained with {name} of {span(trained)} {unit}, not "
                    f"{value:g} {unit}; acquire as for its training, or train a model on data like this"
                )

    def check_scale_is_known(self, sample: Sample) -> None:
        if self.header.needs_pixel_size and not sample.tiles[0].pixel_size_um:
            raise InputError(
                f"{sample.id}: states no pixel size, and {self.path} was trained at a known scale; "
                "give --pixel-size-um"
            )

    def check_wavenumbers(self, wavenumbers: Wavenumbers | None, doubts: Sequence[str] = ()) -> None:
        try:
            if self.axis:
                self.axis.check(np.empty(0) if wavenumbers is None else wavenumbers)
        except InputError as error:
            raise InputError(
                ". ".join([f"{self.path}: {error}", *(each.rstrip(".") for each in doubts)])
            ) from None

    def check_examples(self, examples: Examples) -> None:
        if len(examples.features):  # an empty field may have no usable range
            self.check_wavenumbers(examples.wavenumbers, examples.doubts)
        if list(examples.names) != self.header.features:
            wanted, found = (_listed(names) for names in (self.header.features, examples.names))
            raise InputError(
                f"{self.path}: the model needs {wanted}, but the data has {found}; train another"
            )

    def doubts(self, pixel_size_um: float | None, examples: Examples) -> Iterator[str]:
        """What could not be checked."""
        header, form, axis = self.header, examples.form, self.axis
        if pixel_size_um and not header.pixel_size_um:
            yield (
                "The model's training files stated no pixel size. It holds only if theirs was "
                f"{pixel_size_um:g} µm too; train with --pixel-size-um to have that checked."
            )
        if header.pixel_size_um and not pixel_size_um:
            yield (
                f"The data states no pixel size. The model holds only for {span(header.pixel_size_um)} µm; "
                "give --pixel-size-um to have that checked."
            )
        if form not in header.forms:
            yield (
                f"The model was trained on {' and '.join(header.forms)}, and this data is {form}. "
                "It holds only if both were processed alike, with one rule for valid pixels."
            )
        if axis and examples.wavenumbers is not None and len(examples.wavenumbers) > 1:
            step = Axis.of(examples.wavenumbers).step
            if _STEP_TOLERANCE * axis.step < step <= axis.widest_gap:
                yield (
                    f"The model was trained on steps of {axis.step:.3g} cm⁻¹. This data has steps of "
                    f"{step:.3g}, and was interpolated, which flattens narrow bands."
                )


def _in_brief(validation: dict[str, Any]) -> str:
    if "rmse" not in validation:
        return f"{round(validation['accuracy'] * validation['n'])} of {validation['n']} samples right"
    known = f"{validation['n'] - validation['unknown']} of {validation['n']} samples scored"
    return known if validation["rmse"] is None else f"{known}, with an RMSE of {validation['rmse']:.2f}"


def span(values: Range) -> str:
    return " to ".join(dict.fromkeys(f"{value:g}" for value in values))


def _listed(names: Sequence[str]) -> str:
    if len(names) <= 4:
        return " and ".join(names) or "a spectrum alone"
    return f"{len(names)} features ({names[0]} to {names[-1]})"
