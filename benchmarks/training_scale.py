"""Time and memory of `train` on 21 and 210 cores, and its validation beside scikit-learn's.

HISTOSTREAM_TEST_DATA=… python benchmarks/training_scale.py
"""

import os
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import breast_cores
import numpy as np
import tifffile
from timing import timed

SOURCE = Path(os.environ["HISTOSTREAM_TEST_DATA"], "nonlinear", "pshg_breast")
COPIES = 10


def write_copies(folder, name):
    """Each is shifted, so that its blocks are new."""
    maps = breast_cores.maps(SOURCE, name)
    for copy in range(COPIES):
        shifted = np.roll(maps, 11 * copy, axis=2)
        tifffile.imwrite(
            folder / f"{copy}-{name}",
            shifted,
            photometric="minisblack",
            compression="zstd",
            compressionargs={"level": 1},
        )


def manifest(folder, copies):
    labels = breast_cores.labels(SOURCE)
    lines = [
        f"{copy}-{name},{label},{copy}-{name}" for copy in range(copies) for name, label in labels.items()
    ]
    (path := folder / f"{len(lines)}.csv").write_text("\n".join(["path,label,group", *lines]))
    return path


def train(table):
    model, cache = table.with_suffix(".model"), table.with_suffix("")
    return timed("train", "pshg", table, "--out", model, "--cache", cache, "--overwrite")


def nested_validation(table):
    """The same folds, penalties and weights on both sides, on one thread."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler
    from threadpoolctl import threadpool_limits
    from training_scores import quiet

    from histostream.learning import folds, linear
    from histostream.learning.validation import outer_folds
    from histostream.pshg.classifier import logarithmic
    from histostream.readers.manifest import read_manifest
    from histostream.workflows.analysis import prepare_offline
    from histostream.workflows.cohort import Listing, gather

    listing = Listing.of(read_manifest(table), prepare_offline("pshg", {}))
    data = gather(listing, listing.classes(), table.with_suffix(""), quiet).data
    data = replace(data, features=logarithmic(data.features))

    def peer_path(training, penalties, features):
        scaler, weights = StandardScaler().fit(training.features), folds.balanced_weights(training)
        known, new = scaler.transform(training.features), scaler.transform(features)
        model = LogisticRegression(solver="newton-cholesky", warm_start=True)
        return [
            model.set_params(C=1 / each).fit(known, training.label, weights).predict_proba(new)
            for each in penalties
        ]

    def peer(training, features):
        losses = 0
        for inner, test in folds.inner_splits(training):
            right = np.array(peer_path(inner, linear.PENALTIES, test.features))[
                :, range(len(test.label)), test.label
            ]
            losses -= np.log(np.maximum(right, 1e-6)) @ folds.balanced_weights(test)
        return peer_path(training, [linear.PENALTIES[losses.argmin()]], features)[0]

    def ours(training, features):
        return linear.probabilities(linear.fit_logistic(training), features)

    found = []
    for side in (peer, ours):
        with threadpool_limits(1):
            side(data, data.features)
            start = time.perf_counter()
            found.append(np.vstack([side(data[~test], data.features[test]) for test in outer_folds(data)]))
            print(f"nested validation, {side.__name__}: {time.perf_counter() - start:.2f} s")
    np.testing.assert_allclose(*found, atol=0.02)  # scikit-learn stops earlier


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        folder, names = Path(scratch), breast_cores.labels(SOURCE)
        with ProcessPoolExecutor() as elsewhere:
            list(elsewhere.map(write_copies, [folder] * len(names), names))
        for table in (tables := [manifest(folder, 1), manifest(folder, COPIES)]):
            print(f"{table.stem:>3} cores: first {train(table)}; second {train(table)}", flush=True)
        nested_validation(tables[0])
