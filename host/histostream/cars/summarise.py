"""A sample's measured tiles to its maps and verdict. This file is the paper's flow chart."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from histostream.cars import figures, images
from histostream.cars.bands import shown
from histostream.cars.classifier import MIN_BINS, predict
from histostream.cars.corrections import Note
from histostream.cars.groups import Grouping, WaterFat, by_drawing, by_likeness, whole
from histostream.cars.notices import faults, notices, stitching
from histostream.cars.raman import with_raman
from histostream.cars.settings import CarsSettings
from histostream.cars.survey import Status, Survey, survey
from histostream.cars.tissue import Tally, judged
from histostream.core.axis import describe
from histostream.core.examples import Classifier, Examples
from histostream.core.method import Measurement
from histostream.core.result import NO_SIGNAL, Findings, Layer, Region, Verdict
from histostream.core.tile import Sample
from histostream.learning.findings import Classified
from histostream.numerics.contours import area_of
from histostream_protocol.errors import InputError


def examples(sample: Sample, measured: Sequence[Measurement], settings: CarsSettings) -> Examples:
    return _examples(survey(sample, measured, settings), settings)


def summarise(
    sample: Sample, measured: Sequence[Measurement], settings: CarsSettings, model: Classifier | None
) -> Findings:
    found = survey(sample, measured, settings)
    bands, water_fat = shown(found.columns, settings), WaterFat.of(found, settings)
    verdict, told, metrics = _unclassified(found), list(notices(found, settings)), _metrics(found)
    quantities: list[images.Quantity] = []
    if water_fat:
        ratio = water_fat.ratio(found.values)
        scale = images.scale_of(ratio, from_zero=False)
        quantities.append((Layer("water_fat", "Water/fat ratio", scale, water_fat.title), ratio))

    groupings, regions, closing, marks = list[Grouping](), list[Region](), [], []
    probabilities: list[images.Quantity] = []
    if model and len(found.values):
        given = _examples(found, settings)
        prediction = predict(model.arrays, model.resample(given.features, given.wavenumbers))
        classed = Classified(model.classes, prediction, "bin", MIN_BINS)
        verdict, caveats = judged(classed, metrics["bins"]["saturated"])
        told, marks = [*told, *caveats], model.arrays["wavenumbers"].tolist()
        metrics["classification"] = {
            "class": verdict.code,
            "counts": classed.counts,
            "cancer_share": Tally(classed).cancer_share,
            "wavenumbers": marks,
        }
        groupings.append(
            Grouping("class", "Classes", found, classed.categories, classed.category, len(model.classes))
        )
        *probabilities, distance = classed.quantities()
        quantities.append(distance)
        regions, closing = _regions(groupings[0]), [figures.model_section(model)]
    elif found.values.shape[1] > 1 and len(found.values) >= MIN_BINS:
        groupings.append(by_likeness(found))
    if settings.outlined:
        groupings.append(by_drawing(found, settings.outlined.drawing))

    described = groupings if len(found.values) else []
    metrics["spectra"] = {
        each.name: each.metrics(water_fat) for each in [whole(found), *described] if each.rows
    }
    sections = [figures.group_section(each, figures.composite(bands), water_fat, marks) for each in described]
    sections.insert(len(closing), figures.image_section(bands, stitching(found), water_fat))
    findings = Findings(
        verdict=verdict,
        notices=told,
        metrics=metrics,
        table=images.table(found, bands, groupings, quantities),
        images=[
            images.stitched(found, bands, settings),
            images.maps(found, groupings or [whole(found)], [*quantities, *probabilities]),
            images.cube(found),
        ],
        sections=[*sections, *closing],
        regions=regions,
    )
    return with_raman(findings, found, [whole(found), *groupings[:1]], settings)


def _examples(found: Survey, settings: CarsSettings) -> Examples:
    columns = found.columns
    if columns.axis is None:
        remedy = "give them with --wavenumbers" if columns.cars else "this has only SHG or TPF"
        raise InputError(
            f"{found.mosaic.tiles[0].name}: a model needs CARS planes with wavenumbers; {remedy}"
        )
    extras = [name for name in columns.extras if name in settings.extra_channels]
    kept = [*range(columns.cars), *(columns.cars + columns.extras.index(name) for name in extras)]
    return Examples(
        features=found.values[:, kept] if len(extras) < len(columns.extras) else found.values,
        names=extras,
        centres=found.blocks.centres[found.usable],
        image=found.mosaic.lattice,
        form="counts" if Note.COUNTS in found.noted else "floating-point values",
        doubts=list(faults(found, settings)),
        wavenumbers=columns.wavenumbers,
    )


def _unclassified(found: Survey) -> Verdict:
    columns = found.columns
    if not len(found.values):
        causes = {
            Status.NOT_MEASURED: "every bin lacks a value or a reading in some plane",
            Status.SATURATED: "all that is lit is saturated",
            Status.EXCLUDED: "all that is lit is excluded",
        }
        cause = causes.get(Status(found.status.max()), "nothing stands out from the noise")
        return Verdict(NO_SIGNAL, f"No usable signal: {cause}.")
    planes = f"{columns.cars} plane{'s' * (columns.cars > 1)}" if columns.cars else ""
    held = [planes if columns.wavenumbers is None else describe(columns.wavenumbers), *columns.extras]
    return Verdict(
        "unclassified", f"{len(found.values):,} bins ({'; '.join(filter(None, held))}). Classes need a model."
    )


def _metrics(found: Survey) -> dict[str, Any]:
    wavenumbers, placement = found.columns.wavenumbers, found.placement
    counts = np.bincount(found.status, minlength=len(Status)).tolist()
    matches = np.bincount(placement.matched.ravel(), minlength=len(found.notes)).tolist()
    return {
        "wavenumbers": None if wavenumbers is None else wavenumbers.tolist(),
        "bins": {status.name.lower(): count for status, count in zip(Status, counts, strict=True)},
        "flat_field": {name: "fitted" if name in found.fields else "none" for name in found.columns.beams},
        "stitching": {
            "overlaps": len(placement.neighbours),
            "matched": len(placement.matched),
            "tiles": [
                {
                    "name": tile.name,
                    "x": tile.origin[0],
                    "y": tile.origin[1],
                    "top": top,
                    "left": left,
                    "matched": n,
                }
                for tile, (top, left), n in zip(
                    found.mosaic.tiles, found.mosaic.corners.tolist(), matches, strict=True
                )
            ],
        },
    }


def _regions(grouping: Grouping) -> list[Region]:
    blocks = grouping.survey.blocks
    cells = blocks.cells[grouping.survey.usable]
    return [
        Region(each.name, each.colour, area_of(own, blocks.lattice))
        for number, each in enumerate(grouping.categories)
        if len(own := cells[grouping.member == number])
    ]
