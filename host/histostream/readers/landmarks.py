"""Pairs of points that tie a stained section's picture to our image."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from histostream.core.result import Alignment, Lattice
from histostream.numerics.registration import Points, Registration, breadth, register
from histostream.readers.tables import read_table
from histostream_protocol.errors import InputError

_COLUMNS = {
    "he_x": ("x he", "he x px"),
    "he_y": ("y he", "he y px"),
    "x_px": (),
    "y_px": (),
    "x_um": (),
    "y_um": (),
}
_MIN_BREADTH = 0.05
_MAX_MISFIT = 0.1
"""The residual over the landmarks' own spread. Sections stretch by less."""
_MAX_STRETCH = 1.5
"""An affine map can swallow a misplaced pair, but only by a stretch that no section has."""


@dataclass(frozen=True)
class Landmarks:
    path: Path
    registration: Registration
    """From the picture's pixels to our image."""
    in_pixels: bool
    on_picture: Points
    misses: Points
    """How far from each of our points its partner lands."""

    def to_picture(self, points: Points, image: Lattice) -> Points:
        """From the slide, of which `image` is the whole mosaic."""
        return self.registration.back(image.to_pixels(points) if self.in_pixels else points)

    def alignment(self, image: Lattice, *, in_um: bool) -> Alignment:
        if not (in_um or self.in_pixels):
            raise InputError(
                f"{self.path}: is in µm, but the image's pixel size is unknown; use x_px and y_px"
            )
        misses = self.misses * (image.step if self.in_pixels else 1)
        return Alignment(lambda points: self.to_picture(points, image), misses.tolist())


def read_landmarks(path: Path) -> Landmarks:
    rows = read_table(path, _COLUMNS, required=["he_x", "he_y"])
    unit = next((each for each in ("px", "um") if {f"x_{each}", f"y_{each}"} <= rows[0].cells.keys()), None)
    if unit is None:
        raise InputError(f"{path}: give our side of each pair as x_px and y_px, or as x_um and y_um")
    pairs = np.array(
        [[row.number(name) for name in ("he_x", "he_y", f"x_{unit}", f"y_{unit}")] for row in rows]
    )
    try:
        registration, misses = fit_landmarks(pairs, [f"row {row.line}" for row in rows], unit)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return Landmarks(path, registration, unit == "px", pairs[:, :2], misses)


def fit_landmarks(pairs: Points, names: Sequence[str], unit: str) -> tuple[Registration, Points]:
    """From (n, 4): x and y on the picture, then on our image. Also gives each distinct pair's miss."""
    distinct = np.sort(np.unique(pairs, axis=0, return_index=True)[1])
    if len(distinct) < 3:
        raise InputError(f"has {len(distinct)} distinct pairs of landmarks; give at least 3")
    theirs, ours = pairs[distinct, :2], pairs[distinct, 2:]
    if min(breadth(theirs), breadth(ours)) < _MIN_BREADTH:
        raise InputError("the landmarks lie on one line; add a pair well to the side of it")
    registration = register(theirs, ours)
    misses = np.linalg.norm(registration.forward(theirs) - ours, axis=1)
    if np.mean(misses**2) > _MAX_MISFIT**2 * ours.var(axis=0).sum():
        worst = f"{names[distinct[misses.argmax()]]} misses by {misses.max():.4g} {unit}"
        raise InputError(f"the pairs contradict each other ({worst}); check each on both pictures")
    if (stretch := np.linalg.cond(registration.matrix)) > _MAX_STRETCH:
        raise InputError(
            f"the pairs stretch the section {stretch:.1f} times more one way than the other; "
            "check each on both pictures"
        )
    return registration, misses
