"""An image file of any format as a stack of planes, known by its header alone."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from histostream_protocol.errors import InputError

MAX_BYTES = 4 * 2**30
MAX_PLANES = 10_000
MAX_CUBE_BYTES = 32 * 2**30
MAX_LOADED_BYTES = 8 * 2**30
"""Of a cube that cannot be mapped."""
MAX_POINTS = 200_000

COARSEST_UM = 20.0
"""Of a bare resolution. A coarser one is a printer's, which TIFF writers fill in."""

_MICROMETRES = {
    **dict.fromkeys(("nm", "nanometer"), 1e-3),
    **dict.fromkeys(("µm", "μm", "um", "\\u00B5m", "micron", "microns", "micrometer"), 1.0),
    **dict.fromkeys(("mm", "millimeter"), 1e3),
}


@dataclass(frozen=True)
class Stack:
    path: Path
    stored_shape: tuple[int, ...]
    axes: str
    """One of tifffile's letters for each stored axis. E runs along a spectrum."""
    dtype: np.dtype[Any]
    load: Callable[[], NDArray[Any]]
    pixel_size_um: float | None = None
    z_step_um: float | None = None
    labels: tuple[str, ...] | None = None
    """One for each plane."""
    simulated: bool | None = None
    wavenumbers: NDArray[np.float64] | None = None
    """One for each plane, in cm⁻¹."""
    units: str | None = None
    step_um: tuple[float, float] | None = None
    """From one column and one row to the next, on the stage."""
    origin_um: tuple[float, float] | None = None
    """The stage's x and y at the first pixel."""
    columns: Mapping[str, Sequence[str]] | None = None
    """Only of spectra that form no image and lie along y: what the file says of each, such as its label."""
    companions: tuple[Path, ...] = ()
    """The other files that it is read from."""
    region: Callable[[int, int, int, int], NDArray[Any]] | None = None
    """Only of a whole slide, which may be too large to load: (plane, y, x) at top, left, height and width."""

    def __post_init__(self) -> None:
        if self.dtype.kind not in "buif":
            raise InputError(f"{self.path}: holds {self.dtype} values; save integers or floats")
        if len(self.stored_shape) < 2 or 0 in self.stored_shape:
            raise InputError(f"{self.path}: has the shape {self.stored_shape}; an image has rows and columns")
        if self.region is None:
            self._check_size()
        if self.is_spectral:
            self._check_wavenumbers()

    def _check_size(self) -> None:
        most_bytes, most_planes = (
            (MAX_CUBE_BYTES, MAX_POINTS) if self.is_spectral else (MAX_BYTES, MAX_PLANES)
        )
        if math.prod(self.shape) * self.dtype.itemsize > most_bytes or self.planes > most_planes:
            limits = f"{most_bytes >> 30} GiB and {most_planes:,} planes"
            raise InputError(
                f"{self.path}: {self.shape} is over the limits of {limits} a file; cut it into tiles"
            )

    @property
    def is_spectral(self) -> bool:
        return "E" in self.axes and self.wavenumbers is not None

    def has_axis_of(self, other: "Stack") -> bool:
        """Whether its wavenumbers and units are the same."""
        ours, theirs = np.asarray(self.wavenumbers), np.asarray(other.wavenumbers)
        return self.units == other.units and np.array_equal(ours, theirs)

    def on_stage(self, step_um: tuple[float, float], origin_um: tuple[float, float] | None = None) -> "Stack":
        size_um = square_side(*(micrometres(abs(step), "µm") for step in step_um), tolerance=0.01)
        return replace(self, pixel_size_um=size_um, step_um=step_um, origin_um=origin_um)

    @property
    def shape(self) -> tuple[int, ...]:
        """Any other axes, then y and x."""
        return self._planes_first(np.broadcast_to(0, self.stored_shape)).shape

    @property
    def planes(self) -> int:
        return math.prod(self.shape[:-2])

    def stored(self) -> NDArray[Any]:
        """With the file's own order of axes, and the machine's order of bytes."""
        self._check_size()
        with reading(self.path, "an image"):
            values = self.load().reshape(self.stored_shape)
        return np.asarray(values, values.dtype.newbyteorder("="))

    def read(self) -> NDArray[Any]:
        return self._planes_first(self.stored())

    def _check_wavenumbers(self) -> None:
        axis = np.asarray(self.wavenumbers)
        if len(axis) != self.planes:
            raise InputError(
                f"{self.path}: has {len(axis)} wavenumbers for {self.planes} points; give one for each"
            )
        if not (usable := np.isfinite(axis) & (axis >= 0)).all():
            raise InputError(f"{self.path}: has the wavenumber {axis[~usable][0]:g}; export it again")
        values, counts = np.unique(axis, return_counts=True)
        if counts.max() > 1:
            raise InputError(
                f"{self.path}: has the wavenumber {values[counts.argmax()]:g} more than once; give each once"
            )

    def _planes_first(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.moveaxis(values, (self.axes.index("Y"), self.axes.index("X")), (-2, -1))


def spectra_stack(
    path: Path,
    values: NDArray[Any],
    wavenumbers: NDArray[np.float64],
    units: str | None,
    columns: Mapping[str, Sequence[str]] | None = None,
) -> Stack:
    """One spectrum, or one in each row of `values`, as an image that is one pixel wide."""
    image = np.atleast_2d(values)[:, None]
    return Stack(
        path,
        image.shape,
        "YXE",
        image.dtype,
        lambda: image,
        wavenumbers=wavenumbers,
        units=units,
        columns=columns or {},
    )


def require_bytes(path: Path, needed: int, claim: str) -> None:
    if (size := path.stat().st_size) < needed:
        raise InputError(
            f"{path}: truncated, or its header is damaged: {claim} need {needed:,} bytes, and it has "
            f"{size:,}; copy or save it again"
        )


def require_room(path: Path, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if math.prod(shape) * dtype.itemsize > MAX_LOADED_BYTES:
        raise InputError(
            f"{path}: {shape} is over the limit of {MAX_LOADED_BYTES >> 30} GiB for this format; "
            "export it in parts, or as ENVI of little-endian floats"
        )


@contextmanager
def reading(path: Path, kind: str, *, extra: str = "") -> Iterator[None]:
    """Each decoder, and each sort of damage, raises an error of its own. `extra` brings the decoder."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if extra and isinstance(error, ModuleNotFoundError):
            raise InputError(
                f"{path}: reading it needs an extra: in histostream's folder, pip install '.[{extra}]'"
            ) from None
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"{path}: {error.strerror}") from None
        raise InputError(
            f"{path}: not {kind}, or a damaged or truncated one ({error}); save it again"
        ) from None


def square_side(x_um: float | None, y_um: float | None, *, tolerance: float = 0.05) -> float | None:
    """Oblong pixels have no one size."""
    return x_um if x_um and y_um and math.isclose(x_um, y_um, rel_tol=tolerance) else None


def micrometres(length: float, unit: str) -> float | None:
    length_um = length * _MICROMETRES.get(unit, 0)
    return length_um if 0 < length_um < math.inf else None
