"""From denoised absorbance to second derivatives without scattering, of length 1.

All that is linear in it is one matrix, which a spot's basis can take in before any pixel is touched.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from histostream.core.axis import Wavenumbers
from histostream.core.examples import Arrays, on_axis
from histostream.ftir import filters
from histostream.ftir.bands import PARAFFIN, within
from histostream.ftir.filters import Spectra
from histostream.ftir.spot import Spot
from histostream.ftir.subtype.denoise import factors
from histostream.ftir.subtype.settings import SubtypeSettings
from histostream.ftir.vapour import leftover_vapour
from histostream.numerics.emsc import Emsc
from histostream.numerics.rows import over_rows, serial_blas

UNITS = "second derivative, normalised"

Outcome = TypeVar("Outcome")

_BASELINE_ORDER = 2
"""What the second derivative leaves of EMSC's usual polynomial of order 4."""


def fit_chain(axis: Wavenumbers, spectra: Spectra, settings: SubtypeSettings, *, waxed: bool) -> Arrays:
    """Scattering is judged against the mean of `spectra`, which are absorbance."""
    masked = waxed if settings.paraffin_bands == "auto" else settings.paraffin_bands == "mask"
    kept = ~(masked & within(axis, *PARAFFIN))
    derivative = filters.second_derivative(axis, settings.derivative_width_cm)[:, kept]
    if settings.vapour and len(lines := leftover_vapour(axis, spectra) @ derivative):
        derivative -= (derivative @ np.linalg.pinv(lines)) @ lines
    hilbert = filters.hilbert(len(axis))[np.ix_(kept, kept)]
    reference = spectra.mean(axis=0, dtype=float) @ derivative
    chain = {"bands": axis[kept], "linear": derivative}
    if settings.scatter == "phase":
        chain |= {"quadrature": derivative @ hilbert, "reference": reference}
    elif settings.scatter == "emsc":
        # Resonant scattering adds the bands' dispersion, which is their Hilbert transform.
        emsc = Emsc.of(reference, (reference @ hilbert)[None], _BASELINE_ORDER, axis[kept])
        chain["linear"] = derivative - (derivative @ emsc.solver[:, 1:]) @ emsc.model[1:]
    return {name: values.astype(float if name == "bands" else np.float32) for name, values in chain.items()}


def preprocess(chain: Arrays, spectra: Spectra) -> Spectra:
    spectra = spectra.astype(np.float32, copy=False)
    derivatives = spectra @ chain["linear"]
    if "quadrature" in chain:
        derivatives = filters.phase_corrected(derivatives, spectra @ chain["quadrature"], chain["reference"])
    return filters.normalised(derivatives)


@serial_blas()
def over_spot(spot: Spot, chain: Arrays, use: Callable[[Spectra], Outcome]) -> list[Outcome]:
    """`use` each block of the tissue's preprocessed spectra. A model's chain has its own wavenumbers."""

    def of_tile(scores: Spectra, basis: Spectra) -> list[Outcome]:
        basis = on_axis(chain, basis, spot.wavenumbers)
        matrices = {name: basis @ chain[name] for name in {"linear", "quadrature"} & chain.keys()}
        folded = {**chain, **{name: values.astype(np.float32) for name, values in matrices.items()}}
        return over_rows(lambda rows: use(preprocess(folded, scores[rows])), len(scores))

    return [outcome for part in spot.parts() for outcome in of_tile(*factors(part))]
