"""What `train` makes of labelled spectra: a tree with a small network at each level."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from histostream.core.examples import Arrays, Features, Labelled, Prediction
from histostream.ftir.bands import amide_height, necrosis_ratio, paraffin_height
from histostream.ftir.filters import Spectra
from histostream.ftir.models import model_columns, spectral_range
from histostream.ftir.quality import is_waxed
from histostream.ftir.subtype.names import given_tree, tumour_classes
from histostream.ftir.subtype.preprocess import fit_chain, preprocess
from histostream.ftir.subtype.settings import SubtypeSettings
from histostream.learning import class_tree
from histostream.learning.class_tree import Sides
from histostream.learning.folds import balanced_weights
from histostream.learning.network import by_t_value, by_variance, fit_network, log_odds, t_values
from histostream.learning.novelty import novelty
from histostream.numerics.ward import ward_linkage

_SURE = 0.9
_MOSTLY = 0.25
_UNLIKE_NORMAL = 0.05
_LEAST_KEPT = 0.25


def fit(data: Labelled, settings: SubtypeSettings) -> Arrays:
    assert data.wavenumbers is not None
    columns, count = model_columns(data.wavenumbers, settings), len(data.classes)
    axis, data = data.wavenumbers[columns], _drawn(data, settings.spectra_per_class)
    spectra = data.features[:, columns]
    waxed = spectra @ paraffin_height(axis), spectra @ amide_height(axis)
    chain = fit_chain(
        axis,
        spectra,
        settings,
        waxed=any(is_waxed(*(each[data.label == number] for each in waxed)) for number in range(count)),
    )
    data = replace(data, features=preprocess(chain, spectra), wavenumbers=None)

    # A class that has the band by nature, such as necrosis itself, is left to the networks.
    necrotic = necrosis_ratio(data.features, chain["bands"]) > settings.necrosis_ratio
    flags = (np.bincount(data.label, necrotic) <= _MOSTLY * np.bincount(data.label)).all()
    tumour = tumour_classes(data.classes, settings.tumour_classes)
    data = _without_stroma(data[~necrotic] if flags else data, tumour)

    weights = balanced_weights(data)
    means = np.array(
        [np.average(data.features[own := data.label == each], 0, weights[own]) for each in range(count)]
    )
    linkage = ward_linkage(means)
    sides = given_tree(settings.tree, data.classes) if settings.tree else class_tree.from_linkage(linkage)
    levels = [_fit_level(data, weights, side, level, settings) for level, side in enumerate(sides)]
    return {
        "wavenumbers": axis,
        **chain,
        **{name: np.array([level[name] for level in levels]) for name in levels[0]},
        **spectral_range(data),
        "sides": sides,
        "class_means": means,
        "class_linkage": linkage,
        "necrosis_ratio": np.array(settings.necrosis_ratio if flags else 0.0),
        "tumour": tumour,
        "min_tumour_share": np.array(settings.min_tumour_share),
    }


def predict(arrays: Arrays, features: Features) -> Prediction:
    return classify(arrays, preprocess(arrays, features))


def classify(arrays: Arrays, derivatives: Spectra) -> Prediction:
    """Necrotic spectra are set aside."""
    probabilities = class_tree.class_probabilities(arrays["sides"], log_odds(arrays, derivatives))
    distance = novelty(arrays, derivatives)
    if arrays["necrosis_ratio"]:
        distance[necrosis_ratio(derivatives, arrays["bands"]) > arrays["necrosis_ratio"]] = np.nan
    return Prediction(
        probabilities, distance, (probabilities @ arrays["tumour"] > _SURE) / arrays["min_tumour_share"]
    )


def _drawn(data: Labelled, per_class: int) -> Labelled:
    """At most that many of each class, shared out among its groups."""
    keys = np.random.default_rng(0).standard_exponential(len(data.label)) / balanced_weights(data)
    order = keys.argsort()
    return data[
        np.concatenate([order[data.label[order] == each][:per_class] for each in range(len(data.classes))])
    ]


def _without_stroma(data: Labelled, tumour: NDArray[np.bool_]) -> Labelled:
    """A core that is labelled as a whole also holds normal tissue, which must not be learnt as its tumour.

    Spectra are dropped that lie as near to other patients' normal tissue as that does to itself.
    """
    is_tumour, normal = tumour[data.label], data[~tumour[data.label]]
    doubted = is_tumour & np.isin(data.case, data.whole)
    if not doubted.any() or len(np.unique(normal.group)) < 2:
        return data
    likeness = np.concatenate(
        [
            np.where(data.group[rows, None] == normal.group, -1, data.features[rows] @ normal.features.T).max(
                axis=1
            )
            for rows in np.array_split(np.arange(len(doubted)), len(doubted) // 512 + 1)
        ]
    )
    dropped = doubted & (likeness > np.quantile(likeness[~is_tumour], _UNLIKE_NORMAL))
    for case in np.unique(data.case[doubted]):
        own = data.case == case
        dropped[own] &= likeness[own] > np.quantile(likeness[own], _LEAST_KEPT)
    return data[~dropped]


def _fit_level(
    data: Labelled, weights: NDArray[np.float64], sides: Sides, level: int, settings: SubtypeSettings
) -> Arrays:
    """Its two sides count alike, and so do the classes on one side."""
    side = sides[data.label]
    features, second, weights = data.features[side != 0], side[side != 0] > 0, weights[side != 0]
    weights = weights / np.bincount(second, weights)[second.astype(int)]
    t = t_values(features, second, weights)
    if settings.inputs[min(level, len(settings.inputs) - 1)] == "pca":
        inputs = by_variance(features, settings.pca_scores)
    else:
        inputs = by_t_value(t, settings.features)
    return {
        **fit_network(features, second, weights, inputs, settings.neurons),
        "t": t,
        "used": np.count_nonzero(inputs, axis=1) > 0,
    }
