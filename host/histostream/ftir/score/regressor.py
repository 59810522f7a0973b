"""What `train` makes of scored images: the second EMSC, the cascade, and the PLS regression."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from histostream.core.axis import Wavenumbers
from histostream.core.examples import Arrays, Features, Indices, Labelled
from histostream.core.regression import Estimate, Scored
from histostream.ftir.models import model_columns, spectral_range
from histostream.ftir.score.cascade import fit_cascade, levels_of, outlined, select
from histostream.ftir.score.paraffin import dewaxing
from histostream.ftir.score.settings import MIN_PIXELS, ScoreSettings
from histostream.learning.folds import in_batches
from histostream.learning.novelty import novelty
from histostream.learning.pls import tuned
from histostream.numerics.emsc import Emsc
from histostream.numerics.rows import scattered
from histostream_protocol.errors import InputError

_RANGE_PIXELS = 3000
_OF_TISSUE = "tissue_"


def fit(samples: Sequence[Scored], settings: ScoreSettings) -> Arrays:
    assert samples[0].wavenumbers is not None
    columns = model_columns(samples[0].wavenumbers, settings)
    axis = samples[0].wavenumbers[columns]
    emsc = _second_emsc(samples, axis, columns, settings)

    levels = [levels_of(each.features, columns, emsc) for each in samples]
    cascade = fit_cascade(samples, levels, settings.max_components)
    targets = [
        np.where(select(cascade, both), each.score, np.nan)
        if each.other is None
        else outlined(each, both[1])[0][both[1].member]
        for each, both in zip(samples, levels, strict=True)
    ]
    chosen = [np.isfinite(each) for each in targets]
    scores = np.concatenate(targets)[np.concatenate(chosen)]
    if len(np.unique(scores)) < 2:
        raise InputError(
            "too little epithelium: it must be found at two or more scores; check the annotations"
        )
    spectra = np.concatenate(
        [each.features[rows, columns] for each, rows in zip(samples, chosen, strict=True)]
    )
    group = np.repeat([each.group for each in samples], [rows.sum() for rows in chosen])
    emsc.correct(spectra, out=spectra)
    line = tuned(spectra, scores, group, settings.max_components)
    some = scattered(len(spectra), _RANGE_PIXELS)
    tissue = [
        each.features[scattered(len(each.features), _RANGE_PIXELS // len(samples) + 1)] for each in samples
    ]
    tissue_range = _range(
        emsc.correct(np.concatenate(tissue)[:, columns]).spectra,
        np.repeat([each.group for each in samples], list(map(len, tissue))),
    )
    return {
        "wavenumbers": axis,
        "emsc_model": emsc.model,
        "emsc_solver": emsc.solver,
        **cascade,
        "weights": line.weights,
        "bias": np.array(line.bias),
        "components": np.array(line.components),
        "rmse": line.errors,
        "scores": np.array([scores.min(), scores.max()]),
        **_range(spectra[some], group[some]),
        **{_OF_TISSUE + name: values for name, values in tissue_range.items()},
    }


def predict(arrays: Arrays, features: Features) -> Estimate:
    """Of one whole sample."""
    emsc = Emsc(arrays["emsc_model"], arrays["emsc_solver"])
    chosen = np.flatnonzero(select(arrays, levels_of(features, slice(-2), emsc)))
    score, distance = np.full((2, len(features)), np.nan)
    if len(chosen) < MIN_PIXELS <= len(features):
        distance = _strangeness(arrays, features, emsc)
    for rows in in_batches(chosen):
        spectra = emsc.correct(features[rows, :-2]).spectra
        score[rows], distance[rows] = spectra @ arrays["weights"] + arrays["bias"], novelty(arrays, spectra)
    return Estimate(score, distance)


def _strangeness(arrays: Arrays, features: Features, emsc: Emsc) -> NDArray[np.float64]:
    """The novelty of what is unlike any tissue in training, if most of a sample is; else NaN.

    That the cascade finds no epithelium in such a sample does not mean that it has none.
    """
    tissue_range = {
        name.removeprefix(_OF_TISSUE): arrays[name] for name in arrays if name.startswith(_OF_TISSUE)
    }
    distance = np.zeros(len(features))
    for rows in in_batches(np.arange(len(features))) if tissue_range else ():
        distance[rows] = novelty(tissue_range, emsc.correct(features[rows, :-2]).spectra)
    return np.where((distance > 1) & (np.median(distance) > 1), distance, np.nan)


def _range(spectra: Features, group: Indices) -> Arrays:
    return spectral_range(Labelled(spectra, np.zeros_like(group), group, group, ["tissue"]))


def _second_emsc(
    samples: Sequence[Scored], axis: Wavenumbers, columns: slice, settings: ScoreSettings
) -> Emsc:
    """One reference for all images, and the paraffin of them all."""
    paraffin = np.concatenate(
        [each.references[:, columns] for each in samples if each.references is not None]
    )
    reference = np.mean([each.features[:, columns].mean(axis=0, dtype=float) for each in samples], axis=0)
    interferents = dewaxing(axis, reference, paraffin, settings)
    return Emsc.of(reference, interferents, settings.polynomial_order, axis)
