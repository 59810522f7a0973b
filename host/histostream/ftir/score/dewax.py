"""One image through smoothing, the first EMSC with its quality test, and the two levels of K-means.

The spectra are too large to keep, so they are made again from the tile when they are needed.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from histostream.core.axis import Axis
from histostream.core.examples import Examples, Features, Indices
from histostream.core.method import Measurement, built_once
from histostream.core.tile import Sample, Tile
from histostream.ftir.absorbance import is_table, read_absorbance
from histostream.ftir.bands import amide_height
from histostream.ftir.filters import Spectra, smoothing
from histostream.ftir.quality import Status, assess, survey
from histostream.ftir.score.ask import serial_k_means
from histostream.ftir.score.paraffin import Origin, dewaxing, find_paraffin
from histostream.ftir.score.settings import ScoreSettings
from histostream.ftir.spot import Part, Spot
from histostream.numerics.emsc import Corrected, Emsc
from histostream.numerics.rows import product, scattered, serial_blas
from histostream_protocol.errors import InputError

NAMES = ("cluster", "sub-cluster")
"""The features that follow the spectrum."""

_PARAFFIN_KEPT = 128
_TISSUES_DIFFER = 0.1
"""One type of tissue can differ from another by this share of amide I, as a root mean square."""


@serial_blas()
def measure(tile: Tile, settings: ScoreSettings) -> Measurement:
    read = read_absorbance(tile, settings)
    axis, status = read.wavenumbers, assess(read, settings, table=is_table(tile))
    labels = np.zeros((2, len(status)), np.uint8)
    if not len(rows := np.flatnonzero(status == Status.TISSUE)):
        return survey(read, status) | {"cluster": labels[0], "within": labels[1]}

    smooth = smoothing(axis, settings.smoothing_width_cm)
    paraffin, origin = find_paraffin(tile, read, status == Status.TISSUE, settings)
    spectra, paraffin = product(read.spectra, smooth, rows), product(paraffin, smooth)
    reference = spectra.mean(axis=0, dtype=float)
    interferents = dewaxing(axis, reference, paraffin, settings)
    emsc = Emsc.of(reference, interferents, settings.polynomial_order, axis)
    sound = _sound(emsc.correct(spectra, out=spectra), float(reference @ amide_height(axis)), settings)
    status[rows[~sound]] = Status.POOR
    facts = survey(read, status)
    del read
    cluster, within, indices = serial_k_means(spectra[sound], settings.max_clusters)
    labels[:, rows[sound]] = cluster, within
    return facts | {
        "cluster": labels[0],
        "within": labels[1],
        "pbm": indices,
        "reference": reference,
        "interferents": interferents,
        "paraffin": paraffin[scattered(len(paraffin), _PARAFFIN_KEPT)],
        "origin": np.array(origin),
    }


@built_once
def spot_features(
    sample: Sample, measured: Sequence[Measurement], settings: ScoreSettings
) -> tuple[Spot, Features]:
    spot = Spot(sample, measured, settings)
    return spot, _features(spot, settings)


def examples(sample: Sample, measured: Sequence[Measurement], settings: ScoreSettings) -> Examples:
    spot, values = spot_features(sample, measured, settings)
    paraffin = spot.join(lambda part: part.measured["paraffin"][:, part.columns], len(spot.wavenumbers))
    made = spot.examples(values, NAMES)
    return replace(made, references=paraffin, doubts=[*made.doubts, *paraffin_doubts(spot)])


def _features(spot: Spot, settings: ScoreSettings) -> Features:
    """The tissue's smoothed spectra, and then `NAMES`.

    A model's own EMSC starts from these. What the first one takes away differs from image to image, and
    a score would then depend on where the paraffin was found.
    """
    if settings.paraffin_area and len(spot.measured) > 1:
        raise InputError(
            f"{settings.paraffin_region}: a region fits one image, not a grid; give paraffin a file"
        )

    def smoothed(part: Part) -> Spectra:
        read = read_absorbance(spot.sample.tiles[part.index], settings)
        smooth = smoothing(read.wavenumbers, settings.smoothing_width_cm)
        smooth = Axis.of(spot.wavenumbers).resample(smooth, read.wavenumbers)
        return product(read.spectra, np.pad(smooth, ((0, 0), (0, len(NAMES)))), part.rows)

    values = spot.join(smoothed, len(spot.wavenumbers) + len(NAMES))
    values[:, -2], values[:, -1] = clusters(spot)
    return values


def dewax(spot: Spot, spectra: Spectra, settings: ScoreSettings) -> None:
    """The first EMSC, on the tissue's smoothed spectra and in their place."""
    start = 0
    for part in spot.parts():
        reference, interferents = (
            part.measured[name][..., part.columns] for name in ("reference", "interferents")
        )
        own = spectra[start : (start := start + len(part.rows))]
        Emsc.of(reference, interferents, settings.polynomial_order, spot.wavenumbers).correct(own, out=own)


def clusters(spot: Spot) -> tuple[Indices, Indices]:
    """The tissue's clusters and sub-clusters, numbered through. Each tile has its own."""
    tile = np.repeat(
        *np.array([(part.index, len(part.rows)) for part in spot.parts()], np.intp).reshape(-1, 2).T
    )
    first = tile * 256 + spot.gather("cluster")[spot.tissue]
    second = first * 256 + spot.gather("within")[spot.tissue]
    return np.unique(first, return_inverse=True)[1], np.unique(second, return_inverse=True)[1]


def paraffin_doubts(spot: Spot) -> list[str]:
    if any(part.measured["origin"] == Origin.BANDS for part in spot.parts()):
        return [
            "The tissue holds paraffin, but no pure paraffin was found, so only its main bands were "
            "neutralised. An image of it does better: --set paraffin=FILE, or a manifest's column 'paraffin'."
        ]
    return []


def _sound(corrected: Corrected, amide: float, settings: ScoreSettings) -> NDArray[np.bool_]:
    """A rare type of tissue fits the image's mean badly too, and must not count as an outlier."""
    thick = corrected.scale >= settings.min_scale
    misfit = np.sqrt(corrected.residual / corrected.spectra.shape[1]) / np.where(thick, corrected.scale, 1)
    typical = np.median(misfit[thick]) if thick.any() else 0.0
    return np.asarray(thick & (misfit <= max(settings.max_residual * typical, _TISSUES_DIFFER * amide)))
