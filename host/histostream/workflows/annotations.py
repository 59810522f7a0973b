"""The class that a manifest's row gives to each place in its sample."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from histostream.core.examples import Examples, Indices
from histostream.core.result import Lattice
from histostream.readers.landmarks import read_landmarks
from histostream.readers.manifest import Entry, name_key
from histostream.readers.regions import Mask, Polygons, Units, read_drawing
from histostream.workflows.members import some
from histostream_protocol.errors import InputError

_REST = "rest"
_BLANK = ("0", "#000000")
_LEAST_INSIDE = 0.5


@dataclass(frozen=True)
class Labels:
    drawing: Polygons | Mask | None
    drawn: Mapping[str, str]
    """The class of each of the drawing's names that has one."""
    rest: str | None

    @property
    def classes(self) -> list[str]:
        return [*sorted(self.drawn.values()), *filter(None, [self.rest])]

    def check(self, image: Lattice, *, in_um: bool) -> Iterator[str]:
        """How the drawing was placed on `image`, and what of it goes unused."""
        if (drawing := self.drawing) is None:
            return
        if unused := sorted(drawing.names - self.drawn.keys()):
            listed = some([f"'{name}'" if name else "those without a class" for name in unused])
            yield f"Regions that were not learnt from or scored: {listed}."
        if drawing.landmarks:
            yield drawing.landmarks.alignment(image, in_um=in_um).describe("µm" if in_um else "pixels")
        elif isinstance(drawing, Polygons):
            if in_um and not drawing.in_pixels:
                drawing.check_units(image)
                if not drawing.units_known:
                    yield "GeoJSON without units was read as µm. If it is in pixels, set region_units=pixels."
            elif drawing.share_inside_as_pixels(image) < _LEAST_INSIDE:
                raise InputError(
                    f"{drawing.path}: lies mostly outside the image's {image.shape[1]} x {image.shape[0]} "
                    "pixels; if it was drawn on another picture, add landmarks"
                )

    def of(self, examples: Examples, numbers: Mapping[str, int]) -> Indices:
        """Each example's class, by `numbers` of the classes' keys, or −1."""
        rest = numbers[name_key(self.rest)] if self.rest else -1
        if self.drawing is None:
            return np.full(len(examples.features), rest)
        names = sorted(self.drawing.names)
        found = self.drawing.classes_at(
            examples.centres, examples.image, {name: index for index, name in enumerate(names)}
        )
        if names and len(found) and (found < 0).all():
            raise InputError(
                f"{self.drawing.path}: its regions miss all the tissue; check that it belongs to this "
                "sample, and whether it is in pixels or µm (region_units)"
            )
        classes = [numbers[name_key(self.drawn[name])] if name in self.drawn else -1 for name in names]
        return np.array([*classes, rest])[found]


def read_labels(entry: Entry, units: Units | None) -> Labels:
    if entry.annotations is None:
        return Labels(None, {}, entry.label)
    landmarks = read_landmarks(entry.landmarks) if entry.landmarks else None
    drawing = read_drawing(entry.annotations, units, landmarks, has_legend="=" in entry.label)
    listed = ", ".join(f"'{name}'" for name in sorted(drawing.names))
    if "=" in entry.label:
        legend = _legend(entry.label)
        drawn = {name: legend[name_key(name)] for name in drawing.names if name_key(name) in legend}
        if not drawn and not (_REST in legend and drawing.names <= set(_BLANK)):
            raise InputError(
                f"{drawing.path}: has only {listed}, and the label '{entry.label}' names none of them"
            )
        if isinstance(drawing, Mask):  # a blank that the legend does not name is part of the rest
            unnamed = set(_BLANK) - drawn.keys()
            drawing = replace(drawing, labels={k: v for k, v in drawing.labels.items() if k not in unnamed})
        return Labels(drawing, drawn, legend.get(_REST))
    if isinstance(drawing, Mask):
        if len(drawing.names) > 1 or not entry.label:
            example = "; ".join(f"{name}=CLASS" for name in sorted(drawing.names)[:2])
            raise InputError(
                f"{drawing.path}: has the labels {listed}; say what each is in the label, as in {example}"
            )
        return Labels(drawing, dict.fromkeys(drawing.names, entry.label), None)
    # QuPath marks with a star the classes that are not to be learnt from.
    drawn = {name: name for name in drawing.names if name and not name.endswith("*")}
    if not drawn and not (entry.label and "" in drawing.names):
        raise InputError(f"{drawing.path}: its regions have no class; give them one, or give the row a label")
    return Labels(drawing, drawn or {"": entry.label}, None)


def _legend(text: str) -> dict[str, str]:
    """Each class by the key of its name in the drawing. A comma parts two entries only before NAME=."""
    legend: dict[str, str] = {}
    for entry in filter(str.strip, re.split(r"[;\n]|,(?=[^,;\n]*=|\s*$)", text)):
        name, _, label = map(str.strip, entry.partition("="))
        if not (name and label) or "=" in label or legend.setdefault(name_key(name), label) != label:
            raise InputError(
                f"the label '{text:.100}' is unclear at '{entry.strip():.40}'; "
                "give each name one class, as in 1=normal; 2=tumour"
            )
    return legend
