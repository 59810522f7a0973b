"""Regions drawn by a user: GeoJSON polygons, as QuPath exports them, or a mask image."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry import shape
from shapely.geometry.base import BaseGeometry

from histostream.core.result import Lattice
from histostream.numerics.registration import Points
from histostream.readers.formats import READERS, open_stack
from histostream.readers.landmarks import Landmarks
from histostream.readers.pictures import open_picture
from histostream_protocol.errors import InputError

MAX_GEOJSON_BYTES = 64 * 2**20
_MOST_LABELS = 16
_RGB_PLACES = np.array([1 << 16, 1 << 8, 1], np.uint32)[:, None, None]
_FITS = 0.8
_NOTABLY_COARSE_UM = 1.25
_SERIAL_NAME = re.compile(r"(roi|region|annotation|polygon|area|shape)[\W_]*\d*", re.IGNORECASE)

Units = Literal["slide", "pixels"]
_UNITS: dict[str, Units] = {
    **dict.fromkeys(("pixels", "pixel", "px"), "pixels"),
    **dict.fromkeys(("slide", "um", "μm", "microns"), "slide"),
}


@dataclass(frozen=True)
class Polygons:
    path: Path
    parts: Sequence[tuple[str, BaseGeometry]]
    """Each with its class, or with ""."""
    in_pixels: bool
    units_known: bool
    landmarks: Landmarks | None

    @property
    def names(self) -> set[str]:
        return {name for name, _ in self.parts}

    def share_inside(self, corner: tuple[float, float], size: tuple[float, float]) -> float:
        """Of the drawn area, in a rectangle."""
        shapes = np.array([part for _, part in self.parts])
        inside = shapely.intersection(shapes, shapely.box(*corner, *np.add(corner, size)))
        return float(shapely.area(inside).sum() / shapely.area(shapes).sum())

    def share_inside_as_pixels(self, image: Lattice) -> float:
        return self.share_inside((0, 0), image.shape[::-1])

    def check_units(self, image: Lattice) -> None:
        """Refuses to guess µm where pixels fit better. Read as µm, they overhang or shrink to a corner."""
        if self.units_known or self.landmarks or self.share_inside_as_pixels(image) < _FITS:
            return
        if self.share_inside(image.origin, image.size) < _FITS or image.step > _NOTABLY_COARSE_UM:
            raise InputError(
                f"{self.path}: states no units, and fits the image better in pixels than in µm; "
                "add --set region_units=pixels, or region_units=slide if it is in µm"
            )

    def classes_at(self, points: Points, image: Lattice, numbers: Mapping[str, int]) -> NDArray[np.intp]:
        """The number of the class at each point of the slide, or −1. Of nested shapes the inner one counts.

        `image` is the whole mosaic. Classes without a number are passed over.
        """
        if self.landmarks:
            points = self.landmarks.to_picture(points, image)
        elif self.in_pixels:
            points = image.to_pixels(points)
        found, index = np.full(len(points), -1), shapely.STRtree(np.asarray(shapely.points(points)))
        for name, part in sorted(self.parts, key=lambda each: -each[1].area):
            if name in numbers:
                found[index.query(part, "intersects")] = numbers[name]
        return found


@dataclass(frozen=True)
class Mask:
    """A picture of the whole mosaic at any scale; with landmarks, one of the stained section's own size."""

    path: Path
    values: NDArray[Any]
    labels: Mapping[str, int]
    """The value that each name stands for: a number, or a colour such as "#ff0000"."""
    landmarks: Landmarks | None

    @property
    def names(self) -> set[str]:
        return set(self.labels)

    def classes_at(self, points: Points, image: Lattice, numbers: Mapping[str, int]) -> NDArray[np.intp]:
        (height, width), (rows, columns) = self.values.shape, image.shape
        if self.landmarks:
            points = self.landmarks.to_picture(points, image)
        elif abs(height - rows * width / columns) > max(1, 0.02 * height):
            raise InputError(
                f"{self.path}: a mask of {width} x {height} pixels does not have the proportions of the "
                f"image, {columns} x {rows}; draw it over the whole image"
            )
        else:
            points = image.to_pixels(points) * (width / columns, height / rows)
        x, y = np.floor(points).astype(int).T
        on_mask = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        values, found = self.values[y * on_mask, x * on_mask], np.full(len(points), -1)
        for name, number in numbers.items():
            found[on_mask & (values == self.labels[name])] = number
        return found


@dataclass(frozen=True)
class Area:
    """Some of a drawing's classes, taken together."""

    drawing: Polygons | Mask
    names: set[str]

    def covers(self, points: Points, image: Lattice) -> NDArray[np.bool_]:
        return np.asarray(self.drawing.classes_at(points, image, dict.fromkeys(self.names, 0)) == 0)


def read_drawing(
    path: Path, units: Units | None, landmarks: Landmarks | None, *, has_legend: bool = False
) -> Polygons | Mask:
    """Without `units`, GeoJSON is in pixels if it says so or comes from QuPath, and else on the slide."""
    if path.suffix.lower() in READERS:
        values, labels = _read_mask(path, has_legend=has_legend)
        if landmarks and (landmarks.on_picture > values.shape[::-1]).any():
            raise InputError(
                f"{path}: is too small to hold the points of {landmarks.path}; "
                "save it at the size of the picture that they were picked on"
            )
        return Mask(path, values, labels, landmarks)
    parts, stated = _read_polygons(path)
    if stated and not (units := units or _UNITS.get(str(stated).casefold())):
        raise InputError(f"{path}: has the units '{stated!s:.40}'; write 'pixels', or 'slide' for µm")
    return Polygons(path, parts, units == "pixels", bool(units), landmarks)


def _read_mask(path: Path, *, has_legend: bool) -> tuple[NDArray[Any], dict[str, int]]:
    """Without a legend, 0, black and transparent mark nothing. A mask with soft edges has one label, ""."""
    is_picture = READERS[path.suffix.lower()] is open_picture
    stack = open_picture(path, palette_indices=True) if is_picture else open_stack(path)
    if stack.planes > 1 and (len(stack.axes) > 3 or "S" not in stack.axes):
        raise InputError(f"{path}: has {stack.planes} planes; a mask has one")
    planes = np.nan_to_num(stack.read().reshape(-1, *stack.shape[-2:]))
    if len(planes) in (2, 4):
        planes = planes[:-1] * (planes[-1] > 0)
    coloured = planes.dtype == np.uint8 and (planes != planes[0]).any()
    brightness = planes.max(axis=0)
    values = (_RGB_PLACES * planes).sum(0, np.uint32) if coloured else brightness
    found = [value for value in np.unique(values).tolist() if value or has_legend]
    if 0 < len(found) <= _MOST_LABELS and (has_legend or values.min() != values.max()):
        return values, {f"#{value:06x}" if coloured else f"{value:g}": value for value in found}
    inside = brightness > brightness.max() / 2  # soft edges part at half height
    if inside.all() or not inside.any():
        raise InputError(f"{path}: marks no region; a mask is bright inside it and 0 or transparent outside")
    if np.count_nonzero(brightness[~inside] > brightness.max() / 10) > inside.sum() / 2:
        raise InputError(
            f"{path}: has {len(found):,} values, which are not just soft edges; "
            f"save it with one value for each class, and {_MOST_LABELS} at most"
        )
    return inside, {"": True}


def _read_polygons(path: Path) -> tuple[list[tuple[str, BaseGeometry]], str | None]:
    try:
        if path.stat().st_size > MAX_GEOJSON_BYTES:
            raise InputError(f"{path}: over the limit of {MAX_GEOJSON_BYTES >> 20} MiB; simplify its shapes")
        document = json.loads(path.read_bytes())
        features = document if isinstance(document, list) else document.get("features", [document])
        classed = [(_class_of(each), _area_of(each.get("geometry", each))) for each in features]
        units = document.get("units") if isinstance(document, dict) else None
        from_qupath = any(
            {"objectType", "object_type", "isLocked"} & set(each.get("properties") or ()) for each in features
        )
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
        shapely.errors.ShapelyError,
    ) as e:
        raise InputError(
            f"{path}: not valid GeoJSON ({e}); export it again, or give a PNG or TIFF mask"
        ) from None
    if areas := [(name, area) for name, area in classed if not area.is_empty]:
        return areas, units or ("pixels" if from_qupath else None)
    raise InputError(f"{path}: holds no polygon; draw the region as a closed shape, not a line")


def _class_of(feature: dict[str, Any]) -> str:
    properties = feature.get("properties") or {}
    given = (properties.get(key) for key in ("classification", "class", "label"))
    stated = next((each for each in given if each not in (None, "")), "")
    if isinstance(stated, dict):
        stated = stated.get("name") or ": ".join(stated.get("names", []))
    name = str(properties.get("name") or "").strip()
    return str(stated).strip() or ("" if _SERIAL_NAME.fullmatch(name) else name)


def _area_of(geometry: dict[str, Any] | None) -> BaseGeometry:
    """Hand-drawn rings often cross themselves."""
    if geometry is None:
        return shapely.Polygon()
    with np.errstate(invalid="ignore"):
        drawn = shape(geometry)
    if not (np.abs(shapely.get_coordinates(drawn)) < 1e12).all():
        raise ValueError("a coordinate is not a usable number")
    return shapely.make_valid(drawn).buffer(0)
