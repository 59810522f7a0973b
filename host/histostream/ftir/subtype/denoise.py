"""One tile to its quality test and its denoised spectra, which are kept as a few scores on a basis."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from histostream.core.examples import Examples
from histostream.core.method import Measurement
from histostream.core.tile import Sample, Tile
from histostream.ftir.absorbance import Absorbance, is_table, read_absorbance
from histostream.ftir.filters import Spectra
from histostream.ftir.quality import Status, assess, survey
from histostream.ftir.spot import Part, Spot
from histostream.ftir.subtype.settings import SubtypeSettings
from histostream.numerics.mnf import Subspace, noise_adjusted
from histostream.numerics.rows import product, scattered, serial_blas

_MOST_PIXELS = 8192
_PAIRS_PER_POINT = 1.5


@serial_blas()
def measure(tile: Tile, settings: SubtypeSettings) -> Measurement:
    read = read_absorbance(tile, settings)
    status = assess(read, settings, table=is_table(tile))
    tissue, subspace = status == Status.TISSUE, None
    if tissue.any() and not is_table(tile):
        blank = (status == Status.NO_TISSUE) & (read.noise <= read.noise[tissue].max())  # no dead pixel
        subspace = _subspace(read, (tissue | blank).reshape(tile.shape), settings)
        status[tissue & (read.amide < settings.edge_share * np.median(read.amide[tissue]))] = Status.POOR
    if subspace is None:
        scores, basis = read.spectra[status == Status.TISSUE], np.eye(len(read.wavenumbers))
    else:
        forward = np.column_stack([subspace.forward, np.zeros(len(subspace.mean))])
        scores = product(read.spectra, forward)[status == Status.TISSUE]
        scores -= subspace.mean @ forward
        scores[:, -1] = 1
        basis = np.vstack([subspace.back, subspace.mean])
    return survey(read, status) | {"scores": scores, "basis": basis}


def factors(part: Part) -> tuple[Spectra, Spectra]:
    """Their product is the tissue's denoised absorbance."""
    scores = part.measured["scores"]
    if len(part.rows) < len(scores):
        scores = scores[np.searchsorted(np.flatnonzero(part.measured["status"] == Status.TISSUE), part.rows)]
    return scores, part.measured["basis"][:, part.columns]


def examples(sample: Sample, measured: Sequence[Measurement], settings: SubtypeSettings) -> Examples:
    spot = Spot(sample, measured, settings)
    return spot.examples(spot.join(lambda part: product(*factors(part)), len(spot.wavenumbers)))


def _subspace(read: Absorbance, sound: NDArray[np.bool_], settings: SubtypeSettings) -> Subspace | None:
    """None where there are too few neighbours to tell noise from signal."""
    pairs = np.flatnonzero(np.pad(sound[:, :-1] & sound[:, 1:], ((0, 0), (0, 1))))
    if not settings.mnf_components or len(pairs) < _PAIRS_PER_POINT * len(read.wavenumbers):
        return None
    pixels, pairs = (rows[scattered(len(rows), _MOST_PIXELS)] for rows in (np.flatnonzero(sound), pairs))
    return noise_adjusted(read.spectra, pixels, pairs, settings.mnf_components).widened(read.profile)
