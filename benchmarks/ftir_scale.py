"""Both methods on simulated cores of the papers' sizes: `python benchmarks/ftir_scale.py [NAME...]`.

`spot` is one core from file to class map, beside the same chain in SciPy and scikit-learn. `commands` times
`analyze`.
`training` gives the time and peak memory of `train` on over 506,000 spectra; a method's name picks one.
"""

import sys
import timeit
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import linalg, signal
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import normalize
from timing import timed

from histostream.ftir import bands
from histostream.ftir.spot import Spot
from histostream.ftir.subtype.classes import predict_spot
from histostream.ftir.vapour import vapour_model
from histostream.learning.model_file import load_model
from histostream.readers.files import Layout, file_samples
from histostream.workflows.analysis import prepare_offline
from histostream_sim.infrared import Core, Spotlight, write_cohort

METHODS = ("ftir-score", "ftir-subtype")
SIDE = 240
CORES = {"ftir-score": 26, "ftir-subtype": 17}


def command(folder, *words):
    return timed(*words, "--overwrite", HISTOSTREAM_CACHE=str(folder / "cache"))


def model_for(folder, method):
    if not (model := folder / f"{method}.model").exists():
        manifest = write_cohort(folder / method, method)
        print(
            f"train {method}, 15 cores of 40 x 40:",
            command(folder, "train", method, manifest, "--out", model),
        )
    return model


def core_file(folder, kind, side=SIDE):
    path = folder / f"{kind}-{side}.fsm"
    return path if path.exists() else Spotlight().save(Core(kind=kind, patient=99, shape=(side, side)), path)


def plain_chain(path, model):
    """The same steps and the same networks, written the way one would with those libraries."""
    arrays, axis = model.arrays, Spotlight().wavenumbers[::-1]
    layout = np.dtype([("head", "V6"), ("values", "<f4", len(axis))])
    stored = np.fromfile(path, layout, offset=path.stat().st_size - SIDE**2 * layout.itemsize)["values"]
    used = (axis >= model.wavenumbers[0]) & (axis <= 1900)
    axis, spectra = axis[used], -np.log10(stored[:, ::-1][:, used].astype(float) / 100)
    amounts, lines = vapour_model(axis)
    spectra -= spectra @ amounts @ lines
    amide, noise = spectra @ bands.amide_height(axis), signal.detrend(spectra[:, axis >= 1800]).std(axis=1)
    tissue = (amide > 0.05) & (amide > 10 * noise)
    tissue &= amide > 0.25 * np.median(amide[tissue])

    axis, spectra = axis[axis <= 1800], spectra[:, axis <= 1800]
    differences = np.diff(spectra.reshape(SIDE, SIDE, -1), axis=1).reshape(-1, len(axis))
    root = linalg.sqrtm(np.cov(differences.T) / 2).real
    whitened, components = spectra @ linalg.inv(root), PCA(20)
    denoised = components.inverse_transform(components.fit_transform(whitened)[tissue]) @ root

    kept = np.isin(axis, arrays["bands"])
    derivatives = signal.savgol_filter(denoised, 9, 2, deriv=2, delta=2)[:, kept]
    reference = arrays["class_means"].mean(axis=0)
    powers = np.vander(np.interp(axis[kept], axis[[0, -1]], [-1, 1]), 3)
    terms = np.column_stack([reference, signal.hilbert(reference).imag, powers])
    shares = LinearRegression(fit_intercept=False).fit(terms, derivatives.T).coef_
    features = normalize(derivatives - shares[:, 1:] @ terms[:, 1:].T)

    odds = np.ones((len(features), len(model.classes)))
    for level, sides in enumerate(arrays["sides"]):
        hidden = np.tanh(features @ arrays["hidden"][level] + arrays["hidden_bias"][level])
        second = 1 / (1 + np.exp(-hidden @ arrays["output"][level] - arrays["output_bias"][level]))[:, None]
        odds *= np.where(sides > 0, second, np.where(sides < 0, 1 - second, 1))
    classes = np.full(SIDE**2, -1)
    classes[tissue] = odds.argmax(axis=1)
    return classes


def spot(folder):
    path = core_file(folder, "SqCC")
    analysis = prepare_offline("ftir-subtype", {"model": str(model_for(folder, "ftir-subtype"))})
    model = analysis.model.classifier

    def ours():
        (sample,) = file_samples([path], Layout())
        found = Spot(sample, [analysis.method.measure(sample.tiles[0], analysis.settings)], analysis.settings)
        classes = np.full(SIDE**2, -1)
        classes[found.tissue] = predict_spot(found, model).probabilities.argmax(axis=1)
        return classes

    alike = np.mean(ours() == plain_chain(path, model))
    assert alike > 0.98
    peer_s = min(timeit.repeat(lambda: plain_chain(path, model), number=1, repeat=3))
    ours_s = min(timeit.repeat(ours, number=1, repeat=5))
    print(f"spot: plain {peer_s:.2f} s, ours {ours_s:.3f} s ({peer_s / ours_s:.1f}x), {alike:.1%} alike")


def commands(folder):
    for method, kind in zip(METHODS, ("bronchus", "SqCC"), strict=True):
        for side in (76, SIDE):
            for options in ((), ("--model", model_for(folder, method))):
                took = command(
                    folder,
                    "analyze",
                    method,
                    core_file(folder, kind, side),
                    "--out",
                    folder / "out",
                    *options,
                )
                print(f"analyze {method}, {side} x {side}, {'with a' if options else 'no'} model: {took}")


def training(folder):
    for method in [each for each in METHODS if each in sys.argv] or METHODS:
        manifest = write_cohort(folder / f"large-{method}", method, CORES[method], shape=(SIDE, SIDE))
        took = command(folder, "train", method, manifest, "--out", folder / "large.model")
        figures = load_model(folder / "large.model").header.card.validation
        score = {key: figures[key] for key in {"rmse", "accuracy", "n", "unknown"} & figures.keys()}
        print(f"train {method}, {CORES[method]} cores: {took}; {figures['examples']['n']:,} spectra; {score}")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        for name in [each for each in sys.argv[1:] if each not in METHODS] or (
            "spot",
            "commands",
            "training",
        ):
            {"spot": spot, "commands": commands, "training": training}[name](Path(scratch))
