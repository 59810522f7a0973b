"""Every number in the method. The page docs/pshg.md says where each default comes from."""

import re
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field, field_validator

from histostream.core.examples import is_healthy
from histostream.core.grey import GreyLevels
from histostream.core.method import MethodSettings
from histostream.core.tile import Dark
from histostream.readers.drawn import OutlineSettings
from histostream.readers.formats import open_stack
from histostream.readers.regions import Area
from histostream_protocol.calibration import POLARIMETRIC_CHANNELS, STATES
from histostream_protocol.errors import InputError, suggest
from histostream_protocol.settings import LocalPath, Settings

Counts = Annotated[float, Field(ge=0, le=1e12)]

_TUMOUR = re.compile(r"(invasive |adeno)?(tumou?r|cancer|carcinoma)", re.IGNORECASE)
_NOT_TUMOUR = re.compile(r"non|ignore|other|fat|adipose|vessel", re.IGNORECASE)


def _words(given: Any) -> Any:
    return given.upper().replace(",", " ").split() if isinstance(given, str) else given


class Grey(Settings):
    intensity: GreyLevels = GreyLevels(levels=240, low=2**-10, high=2**20, log=True)
    """Eight levels to each doubling, so that texture does not depend on exposure or camera."""
    r_ratio: GreyLevels = GreyLevels(levels=82, low=0.93, high=2.99)
    dcp: GreyLevels = GreyLevels(levels=54, low=0.09, high=1.04)
    shg_cd: GreyLevels = GreyLevels(levels=69, low=-1.46, high=1.48)
    shg_ld: GreyLevels = GreyLevels(levels=53, low=-1.63, high=1.59)


class FrameSettings(MethodSettings):
    """From the frames to the five maps."""

    state_order: Annotated[tuple[str, ...], BeforeValidator(_words)] = STATES
    """Of frames that do not name their states: four states for both loops, or 16 such as "LCP>RCP"."""
    outer_loop: Literal["input", "analyser"] = "input"
    swap_handedness: bool = False
    dark: Counts | None = None
    dark_file: LocalPath | None = None
    dark_noise: Counts | None = None
    saturation: Counts | None = None
    min_snr: Annotated[float, Field(ge=0, le=1000)] = 1.0
    dark_sigmas: Annotated[float, Field(ge=0, le=1000)] = 3.3
    every_frame: bool = False
    flat_field: bool = True

    @field_validator("state_order")
    @classmethod
    def _each_state_once(cls, order: tuple[str, ...]) -> tuple[str, ...]:
        if sorted(order) not in (sorted(STATES), sorted(POLARIMETRIC_CHANNELS)):
            raise ValueError(
                f"'{','.join(order):.100}' must name each of {', '.join(STATES)} once, "
                "or each of the 16 frames once as INPUT>ANALYSER"
            )
        return order

    def check_files(self, *, live: bool) -> None:
        if self.dark is not None and self.dark_file:
            raise InputError("give dark or dark_file, not both")
        _ = self.dark_frames

    @cached_property
    def dark_frames(self) -> Dark | None:
        if self.dark_file is None:
            return None
        stack = open_stack(self.dark_file)
        frames = stack.read().reshape(-1, *stack.shape[-2:]).astype(np.float32)
        if not np.isfinite(frames).all():
            raise InputError(f"{self.dark_file}: holds NaN or infinity; give frames taken without light")
        variance = frames.var(axis=0, ddof=1).mean() if len(frames) > 1 else np.diff(frames).var() / 2
        return Dark(frames.mean(axis=0), float(np.sqrt(variance)), len(frames))


class PshgSettings(OutlineSettings, FrameSettings):
    block: Annotated[int, Field(ge=4, le=2048, strict=True)] = 128
    min_pairs: Annotated[int, Field(ge=1, le=10**8, strict=True)] | None = None
    """Of valid neighbours, for a block to have texture; half of `block` unless set."""
    grey: Grey = Grey()

    max_stokes_mismatch: Annotated[float, Field(gt=0)] = 0.15
    min_sharpness: Annotated[float, Field(ge=0, le=1)] = 0.5
    min_evidence: Annotated[float, Field(ge=0)] = 4.5
    outline_class: str | None = None

    classifier: Literal["supervised", "component"] = "supervised"
    """What `train` makes: a logistic regression, or the paper's frozen principal component."""

    summary_only = MethodSettings.summary_only | {
        "max_stokes_mismatch",
        "min_sharpness",
        "min_evidence",
        "outline",
        "outline_class",
        "exclude",
        "classifier",
    }
    fixed_by_model = frozenset(
        {"block", "min_pairs", "grey", "min_snr", "dark_sigmas", "every_frame", "flat_field", "classifier"}
    )

    def check_files(self, *, live: bool) -> None:
        super().check_files(live=live)
        _ = self.tumour

    @cached_property
    def tumour(self) -> Area | None:
        return self.outlined and Area(self.outlined.drawing, self._tumour_classes(self.outlined.names))

    def _tumour_classes(self, names: set[str]) -> set[str]:
        if self.outline_class is not None:
            if chosen := {name for name in names if name.casefold() == self.outline_class.casefold()}:
                return chosen
            remedy = suggest(self.outline_class, names)
            raise InputError(f"{self.outline}: has no class '{self.outline_class}'; {remedy}")
        if chosen := {name for name in names if _TUMOUR.match(name) and not is_healthy(name)}:
            return chosen
        if len(names) > 1 or any(is_healthy(name) or _NOT_TUMOUR.match(name) for name in names):
            listed = ", ".join(f"'{name}'" for name in sorted(names)[:10])
            raise InputError(f"{self.outline}: which of {listed} is the tumour? Name it with outline_class")
        return names
