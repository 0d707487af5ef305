"""The selectors that have an exact definition, against brute force."""

import pickle

import numpy as np
import pandas as pd
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import simpson
from scipy.optimize import brentq, minimize
from scipy.special import logsumexp, ndtri

from parzen import KDE, select_bandwidth

METHODS = ["auto", "loo", "holdout", "lscv", "sheather-jones", "silverman", "silverman-robust", "scott"]


def normal(n):
    return ndtri((np.arange(n) + 0.5) / n)


def two_clusters(rng, n, d):
    return rng.normal(size=(n, d)) @ np.triu(np.ones((d, d))) * 0.5 + 3 * rng.integers(2, size=(n, 1))


def log_kernels(x, matrix):
    lower = np.linalg.cholesky(matrix)
    z = np.linalg.solve(lower, x.T).T
    return -((z[:, None] - z) ** 2).sum(-1) / 2 - np.log(np.diag(lower) * np.sqrt(2 * np.pi)).sum()


def loo_score(x, matrix):
    return logsumexp(log_kernels(x, matrix) + np.diag(np.full(len(x), -np.inf)), 1).mean() - np.log(len(x) - 1)


def lscv_score(x, matrix):
    others = np.exp(log_kernels(x, matrix))[~np.eye(len(x), dtype=bool)]
    return 2 * others.mean() - np.exp(log_kernels(x, 2 * matrix)).mean()


@pytest.mark.every_isa
@pytest.mark.parametrize("kernel", reference.KERNELS)
@pytest.mark.parametrize("d", [1, 3])
def test_curve(rng, kernel, d):
    x, weights, repeats = two_clusters(rng, 90, d), rng.uniform(0.1, 1, 90), rng.integers(1, 3, 90)
    candidates = [3.1, 0.01, 11.0, 0.7, 3.1]
    s = select_bandwidth(x, "loo", candidates=candidates, kernel=kernel, weights=weights, repeats=repeats)
    right = [
        np.average(reference.loo_logpdf(x, h, kernel, weights, repeats), weights=weights * repeats) for h in candidates
    ]
    assert_array_equal(s.candidates, candidates)
    assert_allclose(s.scores, right, rtol=1e-8)
    assert_array_equal(s.bandwidth, [candidates[np.argmax(right)]] * d)


@pytest.mark.parametrize(("n", "d", "kernel"), [(3000, 1, "gaussian"), (3000, 2, "biweight"), (5000, 4, "gaussian")])
def test_curve_on_other_engines(rng, n, d, kernel):
    x, candidates = two_clusters(rng, n, d), [0.03, 0.3, 2.0]
    right = [KDE(x, h, kernel=kernel, rtol=1e-9).loo_logpdf().mean() for h in candidates]
    assert_allclose(
        select_bandwidth(x, "loo", candidates=candidates, kernel=kernel).scores, right, atol=2e-6, rtol=1e-9
    )


@pytest.mark.parametrize("kernel", ["box", "tophat"])
def test_curve_with_points_on_the_rim(kernel):
    x, candidates = np.arange(12.0), [1.5, 2, 3, 6, 7, 10]
    right = [reference.loo_logpdf(x, h, kernel).mean() for h in candidates]
    assert_allclose(select_bandwidth(x, "loo", candidates=candidates, kernel=kernel).scores, right)


def test_custom_kernel(rng):
    x = two_clusters(rng, 60, 2)
    for options in ({}, {"candidates": [1.0, 2, 4]}):
        custom = select_bandwidth(x, "loo", kernel=lambda r: np.maximum(1 - r * r, 0) ** 2, **options)
        assert_allclose(custom.bandwidth, select_bandwidth(x, "loo", kernel="biweight", **options).bandwidth, rtol=1e-3)


@pytest.mark.parametrize("kernel", reference.KERNELS)
@pytest.mark.parametrize("d", [1, 2])
def test_loo_is_global(rng, kernel, d):
    x = two_clusters(rng, 40, d)
    for data in (x, np.r_[x, x + 0.03]):
        grid = select_bandwidth(data, "loo", candidates=np.geomspace(1e-3, 30, 1500), kernel=kernel)
        assert KDE(data, "loo", kernel=kernel, rtol=0).loo_logpdf().mean() >= grid.scores.max() - 1e-6


@pytest.mark.every_isa
@pytest.mark.parametrize(("method", "score"), [("loo", loo_score), ("lscv", lscv_score)])
@pytest.mark.parametrize("shape", ["isotropic", "diagonal", "full"])
def test_matrix_is_optimal(rng, method, score, shape):
    x = two_clusters(rng, 101, 2) * [1, 3]
    s = select_bandwidth(x, method, shape=shape)
    found = score(x, s.bandwidth_matrix)

    def loss(p):
        lower = np.array([[np.exp(p[0]), 0], [p[2] * (shape == "full"), np.exp(p[int(shape != "isotropic")])]])
        return -score(x, lower @ lower.T)

    assert found >= -minimize(loss, [-1, 0, 0]).fun - 1e-6 * abs(found)
    assert_allclose(s.scores.max(), found, rtol=1e-6)
    assert_allclose(s.candidates[s.scores.argmax()], np.sqrt(s.bandwidth.prod()))
    assert (s.bandwidth_matrix[0, 1] != 0) == (shape == "full")


@pytest.mark.parametrize(
    ("n", "d", "options"),
    [
        (3500, 2, {}),
        (300, 5, {}),
        (150, 2, {"bounds": {0: (-4, 8)}, "periodic": {1: (0, 5)}}),
        (80, 2, {"kernel": "biweight"}),
    ],
)
def test_full_matrix_cannot_be_nudged_higher(rng, n, d, options):
    x = two_clusters(rng, n, d)
    lower = np.linalg.cholesky(select_bandwidth(x, "loo", shape="full", **options).bandwidth_matrix)
    factors = [lower] + [lower @ (np.eye(d) + 0.05 * rng.normal(size=(d, d))) for _ in range(8)]
    scores = [KDE(x, m @ m.T, **options).loo_logpdf().mean() for m in factors]
    assert np.argmax(scores) == 0


def test_diagonal_finds_near_ties_in_one_column(rng):
    x = np.c_[rng.normal(size=200), rng.integers(12, size=200) + 1e-3 * rng.normal(size=200)]
    assert select_bandwidth(x, "loo", shape="diagonal").bandwidth[1] < 0.01


def test_loo_with_a_far_outlier_and_two_points():
    assert_allclose(KDE([2.0, 5.0], "loo").bandwidth, 3, rtol=1e-4)
    assert_allclose(KDE(np.r_[normal(99), 1e6], "loo").bandwidth, 1e5 * np.sqrt(2), rtol=0.35)


def test_holdout_scores_the_held_out_part():
    # Holding out one of three points gives the leave-one-out score, once the splits have evened out.
    x, candidates = [0.0, 1, 3], [1, 2, 4]
    scores = select_bandwidth(x, "holdout", candidates=candidates, share=1 / 3, splits=3000).scores
    assert_allclose(scores, select_bandwidth(x, "loo", candidates=candidates).scores, atol=0.04)


@pytest.mark.parametrize("shape", ["isotropic", "diagonal", "full"])
def test_holdout_is_near_loo_and_follows_its_seed(rng, shape):
    x = two_clusters(rng, 200, 2)
    first, again, other = (select_bandwidth(x, "holdout", shape=shape, rng=seed).bandwidth for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert (first != other).all()
    assert_allclose(first, select_bandwidth(x, "loo", shape=shape).bandwidth, rtol=0.2)


@pytest.mark.parametrize(("column", "right"), [(0, 0.139683), (1, 2.49685)])
def test_sheather_jones_agrees_with_r(table, column, right):
    assert_allclose(KDE(table("faithful")[:, column], "sheather-jones").bandwidth, right, rtol=2e-4)


def test_sheather_jones_solves_its_equation_beside_an_outlier(rng):
    x = np.r_[rng.standard_t(3, 300), 1e9]
    n, spread = len(x), np.ptp(np.quantile(x, [0.25, 0.75])) / 1.349

    def roughness(g, order):
        u = (x[:, None] - x) / g
        total = (np.polynomial.HermiteE.basis(order)(u) * np.exp(-u * u / 2)).sum()
        return abs(total) / (n * (n - 1) * g ** (order + 1) * np.sqrt(2 * np.pi))

    ratio = roughness(1.24 * spread * n ** (-1 / 7), 4) / roughness(1.23 * spread * n ** (-1 / 9), 6)
    right = brentq(lambda h: h**-5 - 2 * np.sqrt(np.pi) * n * roughness(1.357 * (ratio * h**5) ** (1 / 7), 4), 0.05, 1)
    assert_allclose(KDE(x, "sheather-jones").bandwidth, right, rtol=2e-4)


@pytest.mark.parametrize("method", METHODS)
class TestEveryMethod:
    @pytest.fixture
    def x(self, rng):
        return two_clusters(rng, 150, 1)[:, 0]

    @pytest.mark.parametrize("scale", [1e-100, 1e100])
    def test_units_offset_and_order(self, x, method, scale):
        assert_allclose(KDE(scale * (x[::-1] + 70), method).bandwidth, scale * KDE(x, method).bandwidth, rtol=1e-3)

    def test_repeats_and_weights(self, x, rng, method):
        repeats, weights = rng.choice([0, 1, 2], 150, p=[0.1, 0.85, 0.05]), rng.uniform(0.5, 1, 150)
        rows = KDE(np.repeat(x, repeats), method, weights=np.repeat(weights, repeats))
        assert_allclose(KDE(x, method, repeats=repeats, weights=1e9 * weights).bandwidth, rows.bandwidth, rtol=1e-3)
        absent = KDE(np.r_[x, 1e6], method, weights=np.r_[np.ones(150), 0])
        assert_allclose(absent.bandwidth, KDE(x, method).bandwidth, rtol=1e-6)

    def test_a_cluster_across_the_wrap(self, x, method):
        wrapped = KDE((10 * x - 15) % 360, method, periodic=(0, 360))
        assert_allclose(wrapped.bandwidth, KDE(10 * x, method).bandwidth, rtol=0.01)

    def test_kernel_keeps_the_smoothness(self, x, method):
        ratio = KDE(x, method, kernel="triweight").bandwidth / KDE(x, method).bandwidth
        assert_allclose(ratio, 2.978, rtol=0.4 if method in ("loo", "holdout") else 1e-3)

    def test_size(self, x, method):
        assert_allclose(select_bandwidth(x, method, size=150 * 32).bandwidth, KDE(x, method).bandwidth / 2, rtol=1e-6)

    def test_constant_column_is_named(self, method):
        with pytest.raises(ValueError, match="'depth' is constant"):
            KDE(pd.Series([3.0] * 5, name="depth"), method)


def test_lscv_with_a_bound(rng):
    x = np.abs(rng.normal(size=80))
    scores = select_bandwidth(x, "lscv", candidates=[0.3], bounds=(0, None)).scores
    kde, grid = KDE(x, 0.3, bounds=(0, None), rtol=0), np.linspace(0, 6, 2001)
    assert_allclose(scores, 2 * np.exp(kde.loo_logpdf()).mean() - simpson(kde.pdf(grid) ** 2, x=grid), rtol=1e-7)


@pytest.mark.parametrize("method", ["auto", "loo", "sheather-jones"])
def test_a_bound_is_not_mistaken_for_a_peak(rng, method):
    x = np.abs(rng.normal(size=2000))
    assert KDE(x, method, bounds=(0, None)).bandwidth > 1.5 * KDE(x, method).bandwidth


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("domain", ["bounds", "periodic"])
def test_uniform_data_on_a_closed_axis(method, domain):
    kde = KDE((np.arange(200) + 0.5) / 200, method, **{domain: (0, 1)})
    assert_allclose(kde.pdf([0, 0.3, 1]), 1, rtol=1e-3)


TIED = np.repeat([0.0, 1, 5], 10)
PLANE = np.c_[normal(30), np.sin(np.arange(30))]


@pytest.mark.parametrize(
    ("data", "method", "options", "message"),
    [
        (TIED, "loo", {}, "every point is tied"),
        (TIED, "loo", {"kernel": "box"}, "every point is tied"),
        (TIED, "lscv", {}, "no optimum"),
        (np.c_[normal(30), TIED], "loo", {"shape": "diagonal"}, "column 1 is tied"),
        (np.c_[normal(30), 2 * normal(30)], "loo", {"shape": "full"}, "fewer dimensions"),
        ([0.0, 1, 9], "loo", {"kernel": "tophat", "candidates": [1, 2]}, "-inf at every candidate"),
        ([1.0], "auto", {}, "one observation"),
        (PLANE, "sheather-jones", {}, "one column"),
        (PLANE, "scott", {"shape": "full"}, "shape"),
        (PLANE, "loo", {"shape": "round"}, "shape"),
        (PLANE, "loo", {"shape": "full", "candidates": [1]}, "isotropic"),
        (PLANE, "auto", {"candidates": [1]}, "candidates"),
        (PLANE, "loo", {"candidates": []}, "candidates"),
        (PLANE, "loo", {"candidates": [1, np.nan]}, "candidates"),
        (PLANE, "loo", {"candidates": [0]}, "candidates"),
        (PLANE, "loo", {"splits": 3}, "holdout"),
        (PLANE, "holdout", {"splits": 0}, "splits"),
        (PLANE, "holdout", {"share": 1}, "share"),
        (PLANE, "auto", {"size": np.nan}, "size"),
        (PLANE, "best", {}, "unknown"),
    ],
)
def test_refusals(data, method, options, message):
    with pytest.raises(ValueError, match=message):
        select_bandwidth(data, method, **options)


def test_selection_pickles_and_follows_column_names(rng):
    frame = pd.DataFrame(two_clusters(rng, 80, 2) * [1, 9], columns=["a", "b"])
    s = select_bandwidth(frame, "loo", shape="full")
    stored = pickle.loads(pickle.dumps(s))
    assert repr(stored) == repr(s)
    assert_array_equal(stored.scores, s.scores)
    assert_array_equal(KDE(frame[["b", "a"]], stored).bandwidth_matrix, s.bandwidth_matrix[::-1, ::-1])


@pytest.mark.parametrize("kernel", ["box", "tophat", "triangular"])
def test_a_richer_shape_never_scores_lower(kernel):
    for seed in range(12):
        x = np.random.default_rng(seed).standard_t(5, (25, 2))
        chosen = (select_bandwidth(x, "loo", kernel=kernel, shape=shape) for shape in ("isotropic", "diagonal", "full"))
        assert np.diff([KDE(x, each, kernel=kernel).loo_logpdf().mean() for each in chosen]).min() > -1e-6


def test_lscv_refuses_to_collapse_onto_a_binary_column(rng):
    frame = pd.DataFrame({"a": rng.normal(size=50), "flag": np.arange(50) % 2, "b": rng.normal(size=50)})
    with pytest.raises(ValueError, match="column 'flag' are tied"):
        select_bandwidth(frame, "lscv", shape="diagonal")


def test_a_bad_rng_is_named():
    with pytest.raises(TypeError, match="rng must be"):
        select_bandwidth(normal(20), "holdout", rng="seed")
