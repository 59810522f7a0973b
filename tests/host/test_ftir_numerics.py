"""The infrared methods' building blocks, against published values and other people's code."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import fcluster, is_valid_linkage, linkage
from scipy.io import loadmat
from scipy.signal import hilbert, savgol_filter
from sklearn.cluster import KMeans
from sklearn.cross_decomposition import PLSRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import check_estimator

import histostream
from histostream import ftir
from histostream.ftir.subtype.hierarchy import cluster
from histostream.learning import class_tree
from histostream.learning.pls import GroupedPls, members
from histostream.numerics.kmeans import partitions, pbm
from histostream.numerics.mnf import noise_adjusted
from histostream_protocol.errors import InputError

AXIS = np.arange(900.0, 1801, 2)


def band(centre, width, axis=AXIS):
    return np.exp(-4 * np.log(2) * ((axis - centre) / width) ** 2)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def expected(data):
    return json.loads((data / "ftir/expected.json").read_text())


@pytest.fixture(scope="module")
def absorbance(data):
    image = histostream.read(data / "ftir/perkinelmer/paraffin_tissue_a.fsm")
    kept = (image.wavenumber.values >= 900) & (image.wavenumber.values <= 1800)
    return -np.log10(image.values[..., kept].astype(float) / 100).reshape(86 * 62, -1)


@pytest.mark.parametrize("name", [name for name in ftir.__all__ if not name.islower()])
def test_transformers_pass_the_estimator_checks(name):
    check_estimator(getattr(ftir, name)(), on_skip=None)


def test_emsc_matches_biospectools_on_paraffin(data, expected, absorbance):
    truth = np.load(data / "ftir/reference/emsc_paraffin_a.npz")
    emsc = ftir.EMSC(reference=truth["reference"], interferents=truth["interferents"], order=4)
    corrected = emsc.fit_transform(absorbance)[truth["pixel_index"]]
    np.testing.assert_allclose(corrected, truth["corrected"], rtol=0, atol=1e-6)
    parts, facts = emsc.decompose(absorbance), expected["reference/emsc_paraffin_a.npz"]
    np.testing.assert_allclose(parts.residual, truth["residual_sum_squares"].ravel(), rtol=1e-5)
    np.testing.assert_allclose(
        scale := parts.scale.reshape(86, 62), truth["reference_coefficient"], atol=1e-6
    )
    assert (scale > 0.5).sum() == facts["pixels_with_coefficient_above_0_5"]
    for rows, key in ((scale[79:], "paraffin"), (scale[:62], "tissue")):
        assert [rows.min(), rows.max()] == pytest.approx(facts[f"coefficient_range_{key}_rows"])


@pytest.mark.parametrize(("order", "weighted", "row"), [(4, False, 4), (2, True, 8)])
def test_emsc_matches_kohler(data, order, weighted, row):
    rows = np.load(data / "ftir/reference/emsc_kohler.npy")
    emsc = ftir.EMSC(order=order, weights=rows[1] if weighted else None, wavenumbers=rows[0]).fit(rows[2:4])
    parts = emsc.decompose(rows[2:4])
    np.testing.assert_allclose(parts.spectra, rows[row : row + 2], rtol=0, atol=1e-9)
    residuals = (parts.spectra - emsc.reference_) * parts.scale[:, None]
    np.testing.assert_allclose(residuals, rows[row + 2 : row + 4], rtol=0, atol=1e-9)


def test_a_bad_spectrum_spoils_no_other(rng):
    spectra = band(1650, 50) * rng.uniform(0.5, 2, (5, 1)) + rng.normal(0, 0.01, (5, len(AXIS)))
    damaged = np.vstack([spectra, spectra[:2]])
    damaged[5, 7], damaged[6, 9] = np.nan, np.inf
    for step in (ftir.EMSC(), ftir.Smoothing(), ftir.PhaseCorrection(), ftir.VectorNormalisation()):
        result = step.fit_transform(damaged)
        np.testing.assert_allclose(result[:5], step.fit_transform(spectra), atol=1e-12)
        assert not np.isfinite(result[5:]).all(axis=1).any()


def test_mnf_matches_spectral(data, expected, absorbance):
    truth, pixels = np.load(data / "ftir/reference/mnf_a.npz"), np.arange(len(absorbance))
    found = noise_adjusted(absorbance, pixels, pixels[pixels % 62 < 61], 20, ridge=0)
    np.testing.assert_allclose(found.ratios, truth["eigenvalues"][:20], rtol=1e-4)
    np.testing.assert_allclose(
        found.ratios[:5], expected["reference/mnf_a.npz"]["first_eigenvalues"], rtol=1e-5
    )
    denoised = found.mean + (absorbance[truth["pixel_index"]] - found.mean) @ found.forward @ found.back
    np.testing.assert_allclose(denoised, truth["denoised"], rtol=0, atol=1e-4)


def test_mnf_keeps_detail_as_fine_as_one_pixel(rng):
    clean = band(1650, 50) + rng.integers(0, 2, (3000, 1)) * 0.1 * band(1080, 30)
    noisy, rows = clean + rng.normal(0, 0.003, clean.shape), np.arange(3000)
    plain = noise_adjusted(noisy, rows, rows[:-1], 20)
    errors = [
        np.std(each.mean + (noisy - each.mean) @ each.forward @ each.back - clean)
        for each in (plain, plain.widened(np.full(len(AXIS), 0.003)))
    ]
    assert errors[1] < 0.001 < 0.003 < errors[0]


def test_mnf_survives_a_singular_noise_covariance(rng):
    spectra, rows = rng.random((8, 2)) @ [band(1650, 50), band(1080, 30)], np.arange(8)
    found = noise_adjusted(spectra, rows, rows[:-1], 20)
    np.testing.assert_allclose(
        found.mean + (spectra - found.mean) @ found.forward @ found.back, spectra, atol=1e-6
    )


@pytest.mark.parametrize(
    ("name", "label", "skipped"), [("collagen.csv", "type", [1, 2]), ("brain_atr_a.csv", "label", [])]
)
def test_pbm_matches_cluster_crit(data, expected, name, label, skipped):
    table = pd.read_csv(data / "ftir/labelled" / name, skiprows=skipped)
    spectra, classes = table.select_dtypes("number").to_numpy(), table[label].factorize()[0]
    centres = np.array([spectra[classes == each].mean(axis=0) for each in np.unique(classes)])
    spread, within = (
        np.linalg.norm(spectra - to, axis=1).sum() for to in (spectra.mean(0), centres[classes])
    )
    assert pbm(spread, within, centres) == pytest.approx(
        expected[f"labelled/{name}"]["pbm_of_the_class_partition"]
    )


def test_k_means_is_as_tight_as_scikit_learn(absorbance):
    for found in partitions(absorbance, [2, 5, 10]):
        count = len(found.centres)
        centres = np.array([absorbance[found.labels == each].mean(axis=0) for each in range(count)])
        distances = np.linalg.norm(absorbance - centres[found.labels], axis=1)
        spread = np.linalg.norm(absorbance - absorbance.mean(axis=0), axis=1).sum()
        assert found.inertia == pytest.approx((distances**2).sum(), rel=1e-4)
        assert found.pbm == pytest.approx(pbm(spread, distances.sum(), centres), rel=1e-3)
        assert found.inertia < 1.01 * KMeans(count, random_state=0).fit(absorbance).inertia_


def test_pbm_finds_the_number_of_clusters_and_a_small_far_one(rng):
    truth = np.repeat(np.arange(4), [9000, 6000, 5000, 12])
    points = (np.eye(4, 40) * [[20], [20], [20], [200]])[truth] + rng.normal(size=(len(truth), 40))
    best = max(partitions(points, range(2, 9)), key=lambda each: each.pbm)
    assert adjusted_rand_score(truth, best.labels) == 1
    assert len(partitions(np.ones((50, 3)), [3])[0].centres) == 1


WARD_CASES = {
    "two": lambda rng: rng.normal(size=(2, 3)),
    "a line": lambda rng: rng.normal(size=(700, 1)),
    "noise": lambda rng: rng.normal(size=(900, 120)).astype(np.float32),
    "tight and far apart": lambda rng: rng.normal(size=(600, 20)) + 1e5 * rng.integers(0, 3, (600, 1)),
    "tiny": lambda rng: rng.normal(size=(200, 5)) * 1e-30,
    "several blocks": lambda rng: rng.lognormal(size=(2500, 6)),
}


@pytest.mark.parametrize("case", WARD_CASES)
def test_ward_equals_scipy(rng, case):
    points = WARD_CASES[case](rng)
    np.testing.assert_allclose(ftir.ward(points), linkage(points, "ward"), rtol=1e-8)


def test_ward_with_copies_and_ties(rng):
    copies = rng.normal(size=(40, 5)).repeat(60, axis=0)
    np.testing.assert_allclose(ftir.ward(copies)[:, 2], linkage(copies, "ward")[:, 2], atol=1e-9)
    for points in (np.eye(80), np.indices((15, 15)).reshape(2, -1).T):
        assert is_valid_linkage(found := ftir.ward(points))
        assert (found[:, 2] ** 2).sum() / 2 == pytest.approx(points.var(axis=0).sum() * len(points))


def test_cluster_images_are_the_cuts_of_wards_tree(rng):
    spectra = (rng.normal(size=(400, 8)) @ rng.normal(size=(8, 60))).astype(np.float32)
    hierarchy, tree = cluster(spectra, 25_600), linkage(spectra, "ward")
    for count in range(2, 16):
        assert adjusted_rand_score(hierarchy.labels(count), fcluster(tree, count, "maxclust")) == 1
    np.testing.assert_allclose(hierarchy.linkage()[:, 2], tree[-14:, 2], rtol=1e-4)


def test_pls_gives_the_published_gasoline_errors(data, expected):
    table, truth = pd.read_csv(data / "ftir/regression/gasoline.csv"), expected["regression/gasoline.csv"]
    spectra, octane, train = (
        table.iloc[:, 2:].to_numpy(),
        table.octane.to_numpy(),
        table.train.to_numpy() == 1,
    )
    left_out = ftir.pls_cross_validate(spectra[train], octane[train], np.arange(50), 10)
    errors = np.sqrt(np.mean((left_out - octane[train]) ** 2, axis=1))
    np.testing.assert_allclose(errors, truth["loo_rmsep_1_to_10_components"], rtol=1e-7)
    np.testing.assert_allclose(errors[:3], truth["published_loo_rmsep_1_to_3_components"], atol=5e-5)
    tested = GroupedPls(spectra[train], octane[train], members(np.zeros(50))).fit(10).predict(spectra[~train])
    errors = np.sqrt(np.mean((tested - octane[~train]) ** 2, axis=1))
    np.testing.assert_allclose(errors, truth["test_rmsep_1_to_10_components"], rtol=1e-7)
    np.testing.assert_allclose(tested[2], truth["test_predictions_3_components"], rtol=1e-9)


def test_pls_equals_scikit_learn_on_mixed_groups_far_from_zero(rng):
    features = 1e4 + rng.normal(size=(2600, 12)) @ rng.normal(size=(12, 12))
    response = features @ rng.normal(size=12) + rng.normal(size=2600)
    groups = rng.choice(["a", "b", "c", "d"], 2600, p=[0.6, 0.3, 0.097, 0.003])
    found = ftir.pls_cross_validate(features, response, groups, 5)
    for group in "abcd":
        peer = PLSRegression(5, scale=False).fit(features[groups != group], response[groups != group])
        np.testing.assert_allclose(
            found[4, groups == group], peer.predict(features[groups == group]), rtol=1e-9
        )


def test_pls_components_beyond_the_rank_add_nothing(rng):
    latent = rng.normal(size=(60, 2))
    found = ftir.pls_cross_validate(
        latent @ rng.normal(size=(2, 9)), latent.sum(axis=1), np.arange(60) % 4, 8
    )
    np.testing.assert_allclose(found[1:], np.tile(latent.sum(axis=1), (7, 1)), atol=1e-8)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: ftir.ward([[1.0, np.nan], [0, 1]]), "NaN"),
        (lambda: ftir.ward([1.0, 2.0]), "two or more rows"),
        (lambda: ftir.pls_cross_validate(np.eye(4), [1, 2, 3], [0, 0, 1, 1], 1), "y has the shape"),
        (lambda: ftir.pls_cross_validate(np.eye(4), [1, 2, 3, 4], [0] * 4, 1), "only one value"),
        (lambda: ftir.pls_cross_validate(np.eye(4), [1, 2, 3, np.inf], [0, 0, 1, 1], 1), "NaN"),
        (lambda: ftir.pls_cross_validate(np.eye(4), [1, 2, 3, 4], [0, 0, 1, 1], 0), "max_components"),
        (lambda: ftir.EMSC(reference=[1, 2]).fit(np.eye(4)), "reference has the shape"),
    ],
)
def test_bad_arguments_are_named(call, words):
    with pytest.raises(InputError, match=words):
        call()


def test_filters_equal_savitzky_golay_in_any_order(rng):
    spectra, order = rng.normal(size=(3, len(AXIS))), rng.permutation(len(AXIS))
    derivative = ftir.SecondDerivative(AXIS[order]).fit_transform(spectra[:, order])
    np.testing.assert_allclose(
        derivative, savgol_filter(spectra, 9, 2, deriv=2, delta=2)[:, order], atol=1e-12
    )
    smoothed = ftir.Smoothing(AXIS).fit_transform(spectra)[0, 3:-3]
    np.testing.assert_allclose(
        smoothed, np.convolve(spectra[0], [0.5, 1, 1, 1, 1, 1, 0.5], "valid") / 6, atol=1e-12
    )
    uneven = np.sort(rng.uniform(-0.6, 0.6, len(AXIS)) + AXIS)
    np.testing.assert_allclose(ftir.SecondDerivative(uneven).fit_transform([uneven**2]), 2, atol=1e-6)
    assert ftir.Truncation(AXIS, (1000, 1010)).fit_transform([AXIS]).tolist() == [list(range(1000, 1011, 2))]


def test_phase_correction_undoes_a_known_angle():
    reference = savgol_filter(band(1650, 40) + 0.6 * band(1545, 36), 9, 2, deriv=2)
    turned = [(hilbert(reference) * np.exp(1j * angle)).real for angle in (-0.9, 0.3)]
    corrected = ftir.PhaseCorrection(AXIS, reference).fit_transform(turned)
    np.testing.assert_allclose(corrected, [reference] * 2, atol=5e-3 * np.ptp(reference))


def test_water_vapour_is_taken_out_and_protein_is_not(data):
    water, casein = (
        np.interp(AXIS, *loadmat(data / f"ftir/matlab/{name}.mat")["AB"][::-1].T)
        for name in ("water", "casein")
    )
    water, casein = 0.02 * (water - np.quantile(water, 0.03)) / water.max(), casein / casein.max()
    clean, humid = ftir.VapourCorrection(AXIS).fit_transform([casein, casein + water])
    assert np.abs(clean - casein).max() < 0.003
    assert np.diff(humid - clean, 2).std() < 0.35 * np.diff(water, 2).std()

    # Another instrument's lines, which the model was not fitted to.
    image = histostream.read(data / "ftir/perkinelmer/4x4_pixel_PE_image.fsm").sel(
        wavenumber=slice(1900, 1300)
    )
    blank = -np.log10(image.values.reshape(16, -1) / 100)
    dried = ftir.VapourCorrection(image.wavenumber.values).fit_transform(blank)
    assert np.diff(dried, 2).std() < 0.6 * np.diff(blank, 2).std()


def test_no_vapour_is_sought_at_made_up_wavenumbers(rng):
    spectra = rng.random((3, 1626))
    np.testing.assert_array_equal(ftir.VapourCorrection().fit_transform(spectra), spectra)


def test_a_class_tree_from_text(rng):
    sides = class_tree.sides_of(class_tree.parse("a, (b, c), d"), "abcd")
    assert sides.tolist() == [[-1, 1, 1, 1], [0, -1, -1, 1], [0, -1, 1, 0]]
    np.testing.assert_allclose(
        class_tree.class_probabilities(sides, np.zeros((1, 3))), [[0.5, 0.125, 0.125, 0.25]]
    )
    for text in ("(a, b", "a, b)", "", "a, ()"):
        with pytest.raises(ValueError, match="bracket"):
            class_tree.parse(text)
