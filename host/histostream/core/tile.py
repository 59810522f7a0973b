"""What methods work on. The store and the file readers both yield these."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from histostream_protocol.calibration import SnrCurve

ADC_TOPS = {2**bits - 1 for bits in range(8, 33)} | {2**16 - 2**unused for unused in (2, 4, 6, 8)}
"""The counts at which a converter clips. Its bits may be the upper ones of sixteen."""


@dataclass(frozen=True)
class Dark:
    """The camera with the shutter closed, in counts."""

    mean: NDArray[np.float32]
    noise: float
    """Standard deviation of a pixel from frame to frame."""
    frames: int


@dataclass(frozen=True)
class Instrument:
    """What is known of the rig that took a tile; from a bare file, nothing."""

    exposure_s: float | None = None
    saturation: float | None = None
    electrons_per_count: float | None = None
    snr: SnrCurve | None = None
    illumination: NDArray[np.float32] | None = None
    """See `Calibration.illumination`."""


@dataclass(frozen=True)
class Pixels:
    values: NDArray[Any]
    """(channel, y, x), as stored."""
    channels: tuple[str, ...] | None = None
    dark: Dark | None = None
    conditions: Sequence[Mapping[str, Any]] = ()
    """What was measured with each channel's frame, such as `power_w`."""
    wavenumbers: NDArray[np.float64] | None = None
    """Of each channel, in cm⁻¹ and in the stored order; NaN for a channel that has none."""
    units: str | None = None
    """As the source states them: "absorbance", "%T", "transmittance", "%R", "reflectance", "single beam"."""
    plane_axes: int = 1
    """Along how many axes the source has its channels: two in a hyperstack of times and detectors."""


@dataclass(frozen=True)
class Tile:
    """One field of view. It holds no pixels, so a sample of any size fits in memory."""

    name: str
    key: str
    """Changes whenever the pixels or anything known about them does: measurements are cached under it."""
    origin: tuple[float, float]
    """(x, y) of the top-left corner, in slide µm, or in pixels where the pixel size is unknown."""
    shape: tuple[int, int]
    pixel_size_um: float | None
    read: Callable[[], Pixels]
    instrument: Instrument = Instrument()


@dataclass(frozen=True)
class Sample:
    id: str
    tiles: Sequence[Tile]
    simulated: bool | None = None
    """None where the source does not say, as with most files."""
    notices: Sequence[str] = ()
    """What a reader of the result must know about its source, such as tiles that were never taken."""
    provenance: Mapping[str, Any] = field(default_factory=dict)
