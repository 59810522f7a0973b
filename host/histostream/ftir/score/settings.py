"""Every number in the method. The page docs/ftir-score.md says where each default comes from."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated

from pydantic import Field

from histostream.core.tile import Tile
from histostream.ftir.settings import InfraredSettings, Range, Width
from histostream.readers.files import Layout, file_samples
from histostream.readers.regions import Area
from histostream_protocol.errors import InputError
from histostream_protocol.settings import LocalPath

MIN_PIXELS = 10
"""For a sample to get a score."""


class ScoreSettings(InfraredSettings):
    range_cm: Range = (800.0, 1800.0)
    smoothing_width_cm: Width = 12.0
    paraffin: LocalPath | None = None
    """Spectra of paraffin alone, from beside the tissue."""
    paraffin_region: LocalPath | None = None
    """Where the image itself has it. Without either, it is looked for."""
    paraffin_components: Annotated[int, Field(ge=0, le=40, strict=True)] = 9
    polynomial_order: Annotated[int, Field(ge=0, le=8, strict=True)] = 4
    min_scale: Annotated[float, Field(ge=0.01, lt=1)] = 0.3
    """Of EMSC's reference."""
    max_residual: Annotated[float, Field(ge=1)] = 5.0
    """EMSC's residual over its scale, in medians."""
    max_clusters: Annotated[int, Field(ge=2, le=15, strict=True)] = 10
    """At each of the two levels."""
    max_components: Annotated[int, Field(ge=1, le=100, strict=True)] = 20

    summary_only = frozenset({"region", "cube", "max_components"})
    fixed_by_model = InfraredSettings.fixed_by_model | {
        "smoothing_width_cm",
        "paraffin_components",
        "polynomial_order",
        "max_clusters",
        "max_components",
    }

    def check_files(self, *, live: bool) -> None:
        super().check_files(live=live)
        if self.paraffin and self.paraffin_region:
            raise InputError("give paraffin or paraffin_region, not both")
        _ = self.paraffin_tile

    @property
    def areas(self) -> Sequence[Area | None]:
        return self.chosen, self.paraffin_area

    @cached_property
    def paraffin_tile(self) -> Tile | None:
        if self.paraffin is None:
            return None
        if self.paraffin.is_dir():
            raise InputError(f"{self.paraffin}: is a folder; give paraffin one file of spectra")
        return file_samples([self.paraffin], Layout())[0].tiles[0]

    @cached_property
    def paraffin_area(self) -> Area | None:
        return self.read_area(self.paraffin_region)
