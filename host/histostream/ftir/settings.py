"""What both methods can be told. The page docs/ftir.md says where each default comes from."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from histostream.core.method import MethodSettings
from histostream.ftir.bands import AMIDE_RANGE
from histostream.readers.drawn import DrawnSettings
from histostream.readers.infrared.units import value_units
from histostream.readers.regions import Area
from histostream_protocol.settings import LocalPath

Range = tuple[Annotated[float, Field(ge=0)], Annotated[float, Field(le=20_000)]]
Width = Annotated[float, Field(gt=0, le=100)]
Units = Literal["absorbance", "%T", "transmittance", "%R", "reflectance", "log(1/R)"]


def _any_spelling(given: Any) -> Any:
    return value_units(given) or given if isinstance(given, str) else given


class InfraredSettings(DrawnSettings):
    units: Annotated[Units, BeforeValidator(_any_spelling)] | None = None
    """In place of what the files state."""
    range_cm: Range
    max_noise: Annotated[float, Field(ge=1)] = 6.0
    """An end of the range is cut off where its noise is that many times the typical."""
    vapour: bool = True
    min_amide: Annotated[float, Field(ge=0, le=10)] = 0.05
    max_amide: Annotated[float, Field(gt=0)] = 2.5
    min_snr: Annotated[float, Field(ge=0)] = 10.0
    region: LocalPath | None = None
    """The only part to analyse, as GeoJSON or a mask."""
    cube: bool | None = None
    """Whether to export the preprocessed spectra; unless set, only without a model."""

    summary_only = MethodSettings.summary_only | {"region", "cube"}
    fixed_by_model = frozenset({"range_cm", "vapour"})

    @field_validator("range_cm")
    @classmethod
    def _holds_amide(cls, ends: Range) -> Range:
        if min(ends) > AMIDE_RANGE[0] or max(ends) < AMIDE_RANGE[1]:
            raise ValueError("must include {:g} to {:g}, by which tissue is recognised".format(*AMIDE_RANGE))
        return min(ends), max(ends)

    def check_files(self, *, live: bool) -> None:
        _ = self.areas

    @property
    def areas(self) -> Sequence[Area | None]:
        return [self.chosen]

    @cached_property
    def chosen(self) -> Area | None:
        return self.read_area(self.region)
