"""A run's raw data as viewers see it: the latest frame, and the spectra at a point."""

import base64
import math
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import BaseModel

from histostream.store.frame_list import Listed
from histostream.store.reader import StoredRun
from histostream.viewing.mosaic import cell_at, values_at
from histostream.viewing.scene import NotFoundError, lattice_of, load_scene
from histostream_protocol.captures import Exposures, Files
from histostream_protocol.pixels import PIXEL, decompress
from histostream_protocol.records import Frame

_SHOWN_PX = 384
_BINS = 64
_AMIDE_I_PER_CM = 1655


class FrameView(BaseModel):
    sample: str
    tile: int
    """From 1."""
    channel: str
    taken_unix_s: float | None
    picture: str
    """A reduced copy, as a data URL. Saturated pixels are red."""
    units: str
    low: float
    high: float
    """The ends of the histogram."""
    histogram: list[int]
    """Of the pixels of the reduced copy."""
    saturated: float | None
    """The share of all the frame's pixels, if the detector's limit is known."""


class Spectrum(BaseModel):
    title: str
    units: str
    wavenumbers: list[float]
    """Ascending, in cm⁻¹."""
    values: list[float]


def latest_frame(run: Path) -> FrameView:
    stored = _refreshed(run)
    for listed in reversed(stored.list.captures.values()):
        if listed.complete or isinstance(listed.capture, Exposures):
            return _frame_view(run, (listed.capture.step, listed.capture.take), listed.frames)
    raise NotFoundError("no frame has arrived yet")


def spectra_at(run: Path, sample: int, x: float, y: float) -> list[Spectrum]:
    found, cube = [_measured_spectrum(_refreshed(run), sample, x, y)], load_scene(run, sample).cube
    if cube and (values := values_at(run / cube.source, cube.lattice, x, y)):
        found.append(_spectrum("Preprocessed", cube.units, cube.wavenumbers, np.take(values, cube.planes)))
    return [spectrum for spectrum in found if spectrum]


def magnitude(values: NDArray[Any]) -> NDArray[Any]:
    """A lock-in gives X + iY."""
    return np.abs(values) if values.dtype.kind == "c" else values


@lru_cache(4)
def _opened(run: Path) -> StoredRun:
    return StoredRun(run)


def _refreshed(run: Path) -> StoredRun:
    (stored := _opened(run)).refresh()
    return stored


@lru_cache(4)
def _frame_view(run: Path, capture: tuple[int, int], frames: int) -> FrameView:
    """It is made anew whenever the capture has more `frames`."""
    stored = _opened(run)
    listed = stored.list.captures[capture]
    frame = stored.list.read(listed)[-1]
    plane, channel, units = _plane(stored, listed, frame)
    limit, stride = stored.opening.record.detector.saturation, math.ceil(max(plane.shape) / _SHOWN_PX)
    shown = plane[::stride, ::stride].astype(np.float32)
    finite = shown[np.isfinite(shown)] if np.isfinite(shown).any() else np.zeros(1)
    dark, bright = np.quantile(finite, [0.002, 0.998])
    grey = np.nan_to_num((shown - dark) / max(bright - dark, 1e-30)).clip(0, 1) * 255
    picture, saturated = Image.fromarray(grey.astype(np.uint8)).convert("RGB"), None
    if limit:
        saturated = np.count_nonzero(clipped := plane >= limit) / plane.size
        if saturated:  # each one shows, however much the copy is reduced
            marks = Image.fromarray(clipped.astype(np.float32)).reduce(stride)
            picture.paste("red", mask=Image.fromarray(np.asarray(marks) > 0))
    histogram, edges = np.histogram(finite.astype(float), _BINS)
    picture.save(content := BytesIO(), "jpeg", quality=80, subsampling=0)
    taken = frame.conditions.get("started_unix_s")
    return FrameView(
        sample=stored.sample_ids().get(listed.capture.sample, ""),
        tile=listed.capture.tile + 1,
        channel=channel,
        taken_unix_s=taken if isinstance(taken, float) else None,
        picture=f"data:image/jpeg;base64,{base64.b64encode(content.getvalue()).decode()}",
        units=units,
        low=edges[0],
        high=edges[-1],
        histogram=histogram.tolist(),
        saturated=saturated,
    )


def _plane(stored: StoredRun, listed: Listed, frame: Frame) -> tuple[NDArray[Any], str, str]:
    """With its name and units. Of a spectral image it is the plane in which tissue stands out."""
    if isinstance(capture := listed.capture, Exposures):
        decompress(stored.raw.payload(frame), plane := np.empty(capture.shape, PIXEL))
        return plane, "dark" if capture.kind == "dark" else capture.channels[frame.index], "counts"
    if isinstance(capture, Files) and not capture.channels:
        pixels = stored.raw.files(listed).tiles[0].read()
    else:
        pixels = stored.raw.pixels([listed], None)
    index, names = len(pixels.values) // 2, []
    if pixels.wavenumbers is not None:
        index = int(np.nanargmin(np.abs(pixels.wavenumbers - _AMIDE_I_PER_CM)))
        names.append(f"{pixels.wavenumbers[index]:.0f} cm⁻¹")
    names[:0] = [pixels.channels[index]] if pixels.channels else []
    units = pixels.units or ("V" if capture.kind == "trace" else "")
    return magnitude(pixels.values[index]), " ".join(names) or f"plane {index + 1}", units


def _measured_spectrum(stored: StoredRun, sample: int, x: float, y: float) -> Spectrum | None:
    if isinstance(stored.list.arrivals[0].capture, Exposures):
        return None
    for tile in stored.sample(sample).tiles:
        if cell := cell_at(lattice_of(tile), x, y):
            if (pixels := tile.read()).wavenumbers is None:
                return None
            values = pixels.values[:, *cell]
            units = pixels.units or ("V" if values.dtype.kind == "c" else "")
            return _spectrum("As measured", units, pixels.wavenumbers, magnitude(values))
    return None


def _spectrum(title: str, units: str, wavenumbers: Any, values: NDArray[Any]) -> Spectrum | None:
    points = np.column_stack([wavenumbers, values])
    points = points[np.isfinite(points).all(axis=1)]
    axis, ordered = points[points[:, 0].argsort()].T.tolist()
    return Spectrum(title=title, units=units, wavenumbers=axis, values=ordered) if len(axis) > 1 else None
