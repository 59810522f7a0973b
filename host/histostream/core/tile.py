"""What methods work on. The store and the file readers both yield these."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from histostream.core.mapped import slabs
from histostream_protocol.calibration import SnrCurve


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

    def spectra(self, channels: NDArray[np.intp]) -> NDArray[np.float32]:
        """A copy of those channels as (y, x, channel). The rest of a mapped file takes no memory."""
        cube = np.moveaxis(self.values, 0, -1)
        chosen = np.empty((*cube.shape[:2], len(channels)), np.float32)
        if abs(cube.strides[2]) > abs(cube.strides[0]):  # stored plane by plane
            for part in slabs(cube, 2, len(channels)):
                chosen[:, :, part] = cube[:, :, _as_slice(channels[part])]
        else:
            picked = _as_slice(channels)
            for rows in slabs(cube):
                chosen[rows] = cube[rows, :, picked]
        return chosen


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


def _as_slice(indices: NDArray[np.intp]) -> slice | NDArray[np.intp]:
    """If they are a run, which is copied several times faster."""
    if np.unique(np.diff(indices)).tolist() not in ([1], [-1]) or indices.min() < 0:
        return indices
    step = int(indices[1] - indices[0])
    stop = int(indices[-1]) + step
    return slice(int(indices[0]), stop if stop >= 0 else None, step)
