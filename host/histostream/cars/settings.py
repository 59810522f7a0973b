"""Every number in the method. The page docs/cars.md says where each default comes from."""

from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field, PositiveFloat, field_validator

from histostream.cars.planes import Plane, listed_planes, read_planes, words_of
from histostream.cars.reference import Reference
from histostream.core.axis import Wavenumbers
from histostream.core.method import MethodSettings
from histostream.readers.drawn import OutlineSettings
from histostream.readers.formats import open_stack
from histostream_protocol.errors import InputError
from histostream_protocol.settings import LocalPath

Shift = Annotated[float, Field(ge=200, le=5000)]
Count = Annotated[int, Field(ge=1, le=100, strict=True)]

_CORRECTIONS = {"reference_pump_w", "reference_stokes_w", "reference_pmt_v", "pmt_exponent"}
_TRAINING = {
    "ranking",
    "spacing_per_cm",
    "most_wavenumbers",
    "wavenumber_count",
    "penalty",
    "spectra_per_class",
}


def _words(given: Any) -> Any:
    items = given if isinstance(given, list | tuple) else [given]
    return None if given is None else [word for item in items for word in words_of(str(item))]


class PlaneSettings(MethodSettings):
    """From the planes to corrected bins."""

    wavenumbers: Annotated[tuple[str, ...] | None, BeforeValidator(_words)] = None
    """Of a file's planes, in their order: numbers, ranges, SHG, TPF and skip."""
    wavenumbers_file: LocalPath | None = None
    dark: Annotated[float, Field(ge=-1e12, le=1e12)] | None = None
    """The ADC's offset, of frames that do not state their own."""
    dark_file: LocalPath | None = None
    saturation: PositiveFloat | None = None
    reference_pump_w: PositiveFloat = 0.1
    reference_stokes_w: PositiveFloat = 0.1
    reference_pmt_v: PositiveFloat = 600.0
    pmt_exponent: Annotated[float, Field(ge=0, le=20)] = 7.5
    block: Annotated[int, Field(ge=1, le=256, strict=True)] = 4
    dark_sigmas: Annotated[float, Field(ge=0, le=1000)] = 3.3

    @field_validator("wavenumbers")
    @classmethod
    def _readable(cls, words: tuple[str, ...] | None) -> tuple[str, ...] | None:
        listed_planes(words or ())
        return words

    def check_files(self, *, live: bool) -> None:
        for name in ("dark", "wavenumbers"):
            if getattr(self, name) is not None and getattr(self, f"{name}_file"):
                raise InputError(f"give {name} or {name}_file, not both")
        _ = self.offset, self.tabled_planes

    @cached_property
    def offset(self) -> float | None:
        """One detector scans all pixels, so dark frames come down to one number."""
        if self.dark_file is None:
            return self.dark
        if not np.isfinite(level := float(open_stack(self.dark_file).read().mean(dtype=float))):
            raise InputError(f"{self.dark_file}: holds NaN or infinity; give frames taken without light")
        return level

    @cached_property
    def tabled_planes(self) -> list[Plane] | None:
        return read_planes(self.wavenumbers_file) if self.wavenumbers_file else None


class CarsSettings(OutlineSettings, PlaneSettings):
    flat_field: bool = True
    reach: Annotated[float, Field(ge=0, le=0.4)] = 0.08
    """How far from its stage position a tile is sought, as a share of its side; 0 trusts the stage."""
    mirror_x: bool = False
    mirror_y: bool = False

    bands_per_cm: Annotated[tuple[Shift, ...], Field(max_length=8)] = (2850.0, 2930.0)
    """Shown at full resolution. The first is the composite's blue."""
    water_per_cm: Shift = 3150.0
    fat_per_cm: Shift = 2845.0
    reference: LocalPath | None = None
    """The spectrum of glass. With it, Raman-like spectra are retrieved."""
    silent_per_cm: tuple[tuple[Shift, Shift], tuple[Shift, Shift]] = ((2700, 2780), (3100, 3160))
    """Below and above the bands."""

    extra_channels: tuple[Literal["SHG", "TPF"], ...] = ("SHG", "TPF")
    """Those that a model takes beside CARS, if the data has them."""
    ranking: Literal["rfe", "forest"] = "rfe"
    spacing_per_cm: Annotated[float, Field(ge=0)] = 40.0
    most_wavenumbers: Count = 10
    wavenumber_count: Count | None = None
    """By the sweep unless set."""
    penalty: Annotated[float, Field(ge=1e-6, le=1e3)] = 1e-3
    spectra_per_class: Annotated[int, Field(ge=10, strict=True)] = 30_000

    summary_only = MethodSettings.summary_only | {
        *("flat_field", "reach", "mirror_x", "mirror_y", "bands_per_cm", "water_per_cm", "fat_per_cm"),
        *("outline", "exclude", "reference", "silent_per_cm", "extra_channels", *_TRAINING),
    }
    fixed_by_model = frozenset({"block", "flat_field", *_CORRECTIONS, *_TRAINING})

    def check_files(self, *, live: bool) -> None:
        super().check_files(live=live)
        _ = self.glass

    def check_wavenumbers(self, wavenumbers: Wavenumbers) -> None:
        if self.glass:
            self.glass.used(wavenumbers)

    @cached_property
    def glass(self) -> Reference | None:
        return Reference.read(self.reference, self.silent_per_cm) if self.reference else None
