"""What the models of both methods have in common."""

import numpy as np

from histostream.core.axis import Wavenumbers
from histostream.core.examples import Arrays, Labelled
from histostream.ftir.settings import InfraredSettings
from histostream.learning.novelty import fit_range

_MARGIN = 24.0
"""In cm⁻¹. Each sample's own noise sets where its range starts, and the next may be a little noisier."""
_DIRECTIONS = 12
_HEADROOM = 1.5


def model_columns(axis: Wavenumbers, settings: InfraredSettings) -> slice:
    """The part of the training range that other samples will cover too."""
    start = min(int(np.searchsorted(axis, axis[0] + _MARGIN)), len(axis) // 10)
    return slice(start, int(np.searchsorted(axis, settings.range_cm[1], "right")))


def spectral_range(data: Labelled) -> Arrays:
    return fit_range(data, components=_DIRECTIONS, headroom=_HEADROOM)
