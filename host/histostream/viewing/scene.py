"""A sample's mosaic as a viewer needs it: what lies where, and how it is coloured."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from pydantic import BaseModel
from shapely.geometry.base import BaseGeometry

from histostream.core.result import Category, Composite, Findings, Image, Lattice, Map, Result, Scale, Section
from histostream.core.tile import Tile
from histostream.report.colours import PALETTES
from histostream.report.exports import summary
from histostream_protocol.errors import InputError
from histostream_protocol.files import make_folder, write_atomic

PICTURE_PX = 512
_SUMMARY = "summary.json"

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, on the slide."""


class NotFoundError(LookupError):
    pass


class SceneLayer(BaseModel):
    name: str
    title: str
    units: str = ""
    planes: list[int]
    """Of its sheet: one, or red, green and blue."""
    scales: list[Scale] = []
    """One for each plane, unless it has categories."""
    gradient: Sequence[str] = ()
    categories: Sequence[Category] = ()
    opacity: float = 1.0
    """To begin with, over the scene's base."""


class Change(BaseModel):
    revision: int
    box: Box


class Sheet(BaseModel):
    """Layers on one lattice."""

    name: str
    lattice: Lattice
    layers: list[SceneLayer]
    source: Path
    """Of its values, in the run's folder."""
    revision: int
    """When all of it last changed."""
    changes: list[Change] = []
    """The parts that have changed since."""


class Line(BaseModel):
    name: str
    colour: str
    geometry: dict[str, Any]
    """GeoJSON."""


class Cube(BaseModel):
    """The spectra as the method preprocessed them."""

    lattice: Lattice
    source: Path
    wavenumbers: list[float]
    planes: list[int]
    units: str


class Scene(BaseModel):
    final: bool = False
    """Until then the values are provisional, and may be coarser than the camera's pixels."""
    units: str
    extent: Box
    sheets: list[Sheet] = []
    base: str = ""
    """The layer that is most like a picture. It is the first to show a new tile."""
    lead: str = ""
    """The layer to show first."""
    lines: list[Line] = []
    notices: list[str] = []
    cube: Cube | None = None

    def find(self, name: str) -> tuple[Sheet, SceneLayer]:
        for sheet in self.sheets:
            for layer in sheet.layers:
                if layer.name == name:
                    return sheet, layer
        raise NotFoundError(f"this sample has no layer '{name:.80}'")


def cache_folder(run: Path, sample: int) -> Path:
    """Removed once the sample has its results."""
    return run / "cache" / str(sample)


def scene_folder(run: Path, sample: int, *, final: bool) -> Path:
    return run / "view" / str(sample) if final else cache_folder(run, sample) / "view"


def load_scene(run: Path, sample: int) -> Scene:
    with suppress(FileNotFoundError):
        return _read(scene_folder(run, sample, final=False))
    with suppress(FileNotFoundError):
        scene = _read(folder := scene_folder(run, sample, final=True))
        # Other maps under these legends would look just as right.
        results = run / scene.sheets[0].source.parent
        if (results / _SUMMARY).read_bytes() != (folder / _SUMMARY).read_bytes():
            raise InputError("this sample's results have been replaced, and only their report shows them")
        return scene
    raise NotFoundError("there is no picture of this sample")


def _read(folder: Path) -> Scene:
    return Scene.model_validate_json((folder / "scene.json").read_bytes())


def save_scene(scene: Scene, folder: Path) -> None:
    write_atomic(folder / "scene.json", scene.model_dump_json().encode(), durable=scene.final)


def fields_file(folder: Path, sheet: Sheet) -> Path:
    return folder / f"{sheet.source.name}.fields.npy"


def save_fields(folder: Path, sheet: Sheet, fields: Sequence[Box], *, durable: bool = False) -> None:
    """What was measured. It tells "no value" from "not measured", which are both NaN."""
    np.save(content := BytesIO(), np.array(fields))
    write_atomic(fields_file(folder, sheet), content.getvalue(), durable=durable)


def save_final_scene(result: Result, run: Path, sample: int, draft: Path, results: Path) -> None:
    """The result's files are in `draft`, which is about to become `results`."""
    maps = results.relative_to(run) / "maps.ome.zarr"
    findings, folder = result.findings, scene_folder(run, sample, final=True)
    sources = [maps, *(maps / image.name for image in findings.images[1:])]
    placed = list(zip(findings.images, sources, strict=True))
    sheets = [
        sheet_of(image, findings.sections, source, is_overlay=source != maps)
        for image, source in placed
        if image.pictured
    ]
    base = base_of(sheets[0])
    scene = Scene(
        final=True,
        units=result.units,
        extent=box_of(sheets[0].lattice),
        sheets=sheets,
        base=base,
        lead=_lead(findings) or base,
        lines=lines_of(findings),
        notices=summary(result)["notices"],
        cube=next(filter(None, (_cube(*each) for each in placed)), None),
    )
    make_folder(folder)
    write_atomic(folder / _SUMMARY, (draft / _SUMMARY).read_bytes())
    for sheet in sheets:
        save_fields(folder, sheet, fields_of(result.sample.tiles), durable=True)
    save_scene(scene, folder)


def new_revision() -> int:
    """A time, so that none comes twice when the analysis starts again."""
    return time.time_ns() // 1000


def sheet_of(image: Image, sections: Sequence[Section], source: Path, *, is_overlay: bool = False) -> Sheet:
    composites = [each for each in _figures(sections) if isinstance(each, Composite)]
    seen_through = {each.overlay for each in composites}
    planes, layers = {layer.name: plane for plane, layer in enumerate(image.layers)}, dict[str, SceneLayer]()
    for each in composites:
        if planes.keys() >= set(each.layers) and (name := "+".join(each.layers)) not in layers:
            chosen = [planes[part] for part in each.layers]
            scales = [scale for plane in chosen if isinstance(scale := image.layers[plane].legend, Scale)]
            layers[name] = SceneLayer(name=name, title=each.title, planes=chosen, scales=scales)
    for plane, layer in enumerate(image.layers):
        shown = SceneLayer(name=layer.name, title=layer.title, units=layer.units, planes=[plane])
        if isinstance(layer.legend, Scale):
            shown.scales, shown.gradient = [layer.legend], PALETTES[layer.legend.palette]
        else:
            shown.categories = list(layer.legend)
            if is_overlay:
                shown.opacity = 0.5 if layer.name in seen_through else 0.7
        layers[layer.name] = shown
    return Sheet(
        name=image.name,
        lattice=image.lattice,
        layers=[*layers.values()],
        source=source,
        revision=new_revision(),
    )


def base_of(sheet: Sheet) -> str:
    """A composite, or else a brightness."""
    pictures = (
        layer
        for layer in sheet.layers
        if len(layer.scales) > 1 or any(scale.palette == "glow" for scale in layer.scales)
    )
    return next(pictures, sheet.layers[0]).name


def lines_of(findings: Findings) -> list[Line]:
    regions = {region.name: region for figure in _figures(findings.sections) for region in figure.lines}
    return [
        Line(name=name, colour=region.colour, geometry=geojson(region.geometry))
        for name, region in regions.items()
    ]


def geojson(geometry: BaseGeometry) -> dict[str, Any]:
    return dict(shapely.transform(geometry, lambda points: points.round(3)).__geo_interface__)


def box_of(lattice: Lattice) -> Box:
    (x, y), (width, height) = lattice.origin, lattice.size
    return x, y, x + width, y + height


def lattice_of(tile: Tile) -> Lattice:
    return Lattice(tile.origin, tile.pixel_size_um or 1, tile.shape)


def fields_of(tiles: Iterable[Tile]) -> list[Box]:
    return [box_of(lattice_of(tile)) for tile in tiles]


def _figures(sections: Sequence[Section]) -> Iterator[Map | Composite]:
    for section in sections:
        yield from (figure for figure in section.figures if isinstance(figure, Map | Composite))


def _lead(findings: Findings) -> str | None:
    """The report's first map."""
    names = (each.layer if isinstance(each, Map) else each.overlay for each in _figures(findings.sections))
    return next(filter(None, names), None)


def _cube(image: Image, source: Path) -> Cube | None:
    axis = {plane: layer.wavenumber for plane, layer in enumerate(image.layers) if layer.wavenumber}
    if len(axis) < 2:
        return None
    units = image.layers[0].units
    return Cube(
        lattice=image.lattice, source=source, wavenumbers=[*axis.values()], planes=[*axis], units=units
    )
