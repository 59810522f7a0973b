"""Every number in the method. The page docs/he.md says where each default comes from."""

from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, ValidationInfo, field_validator

from histostream.core.method import MethodSettings
from histostream.core.tile import Pixels
from histostream.he.colour import eight_bits
from histostream.he.stain import Stains, find_stains
from histostream.readers.formats import open_stack
from histostream_protocol.errors import InputError

Share = Annotated[float, Field(ge=0, le=1)]
WaveletScale = Annotated[float, Field(ge=1, le=32)]

COARSEST = 2.0
"""Pixels may be this many times the working size. Beyond that, the detail that is measured is not there."""

_PAPER = {"block": 256, "working_pixel_um": 0.32, "block_overlap": 0.5}
_OURS = {"block": 224, "working_pixel_um": 0.8, "block_overlap": 0.0}
_BY_RECIPE: Any = Field(None, validate_default=True)

# Measured on CMU-1-Small-Region.svs of the OpenSlide test data (Carnegie Mellon University, CC0).
_TARGET = Stains(
    glass=(0.021, 0.003, 0.030),
    vectors=((0.497, 0.749, 0.438), (0.245, 0.832, 0.498)),
    amounts=(
        ((0.324, 1.202, 4.310), (-0.495, 0.008, 0.488), (0.010, 0.017, 0.053)),
        ((-1.426, 0.184, 0.804), (0.312, 0.927, 1.848), (0.001, 0.026, 0.039)),
    ),
)


class HeSettings(MethodSettings):
    recipe: Literal["covariance", "paper", "cooccurrence"] = "covariance"

    block: Annotated[int, Field(ge=64, le=1024, strict=True)] = _BY_RECIPE
    """In working pixels."""
    working_pixel_um: Annotated[float, Field(ge=0.1, le=10)] = _BY_RECIPE
    unscaled_block: Annotated[int, Field(ge=32, le=20_000, strict=True)] = 768
    """Without a pixel size, a block spans this many of the picture's own pixels, or its shorter side."""
    block_overlap: Annotated[float, Field(ge=0, le=0.75)] = _BY_RECIPE
    full_scale: Annotated[float, Field(gt=0, le=1e12)] | None = None

    min_tissue: Share = 0.3
    min_sharpness: Share = 0.03

    normalise: bool = False
    stain_target: Stains = _TARGET
    """Give a picture's path, and its stains are kept in its place."""
    jpeg_quality: Annotated[int, Field(ge=0, le=100, strict=True)] = 75
    """Each block is compressed once, so that it matters little whether it was before. 0 is never."""
    scales: Annotated[tuple[WaveletScale, ...], Field(min_length=1, max_length=16)] = (3.0, 4.0, 5.0, 6.0)
    morlet_frequency: Annotated[float, Field(ge=1, le=20)] = 5.6

    normal_class: str | None = None
    """For `train`: the class that is no tumour, if its name does not say so."""
    min_tumour: Annotated[float, Field(gt=0, le=1)] = 0.05
    """For `train`: the share of blocks from which tumour decides a verdict, however much else is normal."""

    summary_only = MethodSettings.summary_only | {"normal_class", "min_tumour"}
    fixed_by_model = frozenset(
        {"recipe", "block", "working_pixel_um", "unscaled_block", "normalise", "stain_target", "jpeg_quality"}
        | {"scales", "morlet_frequency", "normal_class", "min_tumour"}
    )
    resamples = True

    @field_validator(*_PAPER, mode="before")
    @classmethod
    def _by_recipe(cls, given: Any, info: ValidationInfo) -> Any:
        defaults = _OURS if info.data.get("recipe", "covariance") == "covariance" else _PAPER
        return defaults[str(info.field_name)] if given is None else given

    @field_validator("stain_target", mode="before")
    @classmethod
    def _from_picture(cls, given: Any, info: ValidationInfo) -> Any:
        if not isinstance(given, str):
            return given
        path = (info.context or {}).get("folder", Path()) / Path(given).expanduser()
        values = open_stack(path).read()
        picture = eight_bits(Pixels(np.reshape(values, (-1, *values.shape[-2:]))), None, str(path))
        if (stains := find_stains(picture)) is None:
            raise InputError(f"{path}: does not show two stains; give a picture of well-stained tissue")
        return stains

    def check_pixel_size(self, pixel_size_um: float) -> None:
        if pixel_size_um > COARSEST * self.working_pixel_um:
            raise InputError(
                f"pixels of {pixel_size_um:g} µm are too coarse for texture at {self.working_pixel_um:g} µm; "
                f"use pixels of at most {COARSEST * self.working_pixel_um:g} µm, correct the size with "
                "--pixel-size-um, or train a model with a larger working_pixel_um"
            )
