"""What a reader must know before trusting the maps, the gravest first."""

from collections.abc import Iterator

import numpy as np

from histostream.cars.corrections import Note
from histostream.cars.settings import CarsSettings
from histostream.cars.survey import Status, Survey
from histostream.numerics.stitching import Mistake

_READINGS = {Note.PUMP_W: "pump power", Note.STOKES_W: "Stokes power", Note.PMT_V: "PMT voltage"}


def faults(survey: Survey, settings: CarsSettings) -> Iterator[str]:
    """Signs that the spectra or their places are wrong."""
    placement, tiles = survey.placement, len(survey.notes)
    for mistake in placement.mistakes:
        yield f"The overlaps show that the mosaic is wrong: {_remedy(mistake, settings)}."
    if settings.reach and not placement.mistakes and 2 * len(placement.matched) < len(placement.neighbours):
        yield (
            f"Only {len(placement.matched)} of {len(placement.neighbours)} overlaps could be matched; tiles "
            "without a match keep their stage positions. Unless they are blank, check the overlap, the order "
            "of the tiles and the pixel size, or raise reach."
        )
    if lacking := sum(Note.MISSING_READING in each for each in survey.notes):
        yield f"{lacking} of {tiles} tiles have a frame without a power or PMT reading, and were left out."
    for note, name in _READINGS.items():
        if 0 < (count := sum(note in each for each in survey.notes)) < tiles:
            yield f"Only {count} of {tiles} tiles state their {name}, so the tiles are not on one scale."
    if saturated := np.count_nonzero(survey.status == Status.SATURATED):
        yield f"Bins with a saturated pixel were left out: {saturated:,}. Lower the PMT's voltage."


def notices(survey: Survey, settings: CarsSettings) -> Iterator[str]:
    yield from faults(survey, settings)
    columns, notes = survey.columns, survey.noted
    if columns.wavenumbers is None and columns.cars > 1:
        yield "The planes have no wavenumbers, so all count as CARS, by number. Name them with --wavenumbers."
    if Note.SHIFTS_FROM_NAMES in notes:
        yield "The wavenumbers were taken from the planes' names. If they are not, give --wavenumbers."
    yield from corrections(survey)
    if settings.flat_field and (uneven := [name for name in columns.beams if name not in survey.fields]):
        yield (
            f"No flat field was applied to {', '.join(uneven)}: with too few tiles, as here "
            f"({len(survey.notes)}), a fit would take the specimen for the beam."
        )


def corrections(survey: Survey) -> Iterator[str]:
    if Note.NO_OFFSET in survey.noted:
        yield "The ADC's offset is not known, and was taken as 0. Set dark if it is not."
    if survey.columns.cars > 1 and Note.PUMP_W not in survey.noted:
        yield "The frames state no laser power, so the spectra keep any change of it with the wavenumber."


def stitching(survey: Survey) -> str:
    placement, notes = survey.placement, survey.noted
    applied = [name for note, name in _READINGS.items() if note in notes]
    applied += ["the flat field"] * bool(survey.fields)
    text = f"Corrected for {', '.join(applied)}. " if applied else ""
    if len(placement.neighbours):
        text += (
            f"{len(placement.matched)} of {len(placement.neighbours)} overlaps were matched; all are blended."
        )
    return text


def _remedy(mistake: Mistake, settings: CarsSettings) -> str:
    if mistake == "swapped":
        return "rows and columns are swapped. For files, add or remove --by-column"
    key = f"mirror_{mistake}"
    other = str(not getattr(settings, key)).lower()
    return f"the stage's {mistake} axis runs the other way. Set {key} = {other}"
