"""The default bandwidth on the kinds of data that defeat plain cross-validation."""

import signal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import gaussian_kde, norm

from parzen import KDE, select_bandwidth


def heaped(x, rng):
    return np.where(rng.random(x.shape) < 0.3, np.round(x), x)


def inflated(x, rng):
    return np.where(rng.random(x.shape) < 0.4, 0, x + 3)


FAULTS = {
    "rounded": lambda x, rng: np.round(x * 4) / 4,
    "rounded, with noise from subtraction": lambda x, rng: (np.round(x, 1) + (t := rng.uniform(1e8, 2e9, x.shape))) - t,
    "outlier": lambda x, rng: np.r_[x, np.full((1, x.shape[1]), 1e12)],
    "twin outliers": lambda x, rng: np.r_[x, np.full((2, x.shape[1]), -1e4)],
    "repeated": lambda x, rng: np.repeat(x, 5, axis=0),
    "some repeated": lambda x, rng: np.r_[x, x[: len(x) // 8]],
    "chain": lambda x, rng: np.repeat(x, rng.geometric(0.25, len(x)), axis=0),
    "repeated and rounded": lambda x, rng: np.repeat(np.round(x, 2), 5, axis=0),
    "one row many times": lambda x, rng: np.r_[x, np.zeros_like(x)],
    "zero-inflated": inflated,
    "zero-inflated and rounded": lambda x, rng: np.round(inflated(x, rng), 1),
    "missing values coded as -999": lambda x, rng: np.where(rng.random(x.shape) < 0.1, -999, x),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(("n", "d"), [(1000, 1), (50_000, 1), (600, 2), (400, 4)])
def test_faults_leave_the_bandwidth_near_that_of_clean_data(rng, fault, n, d):
    x = rng.normal(size=(n, d))
    ratio = KDE(FAULTS[fault](x, rng)).bandwidth / (4 / ((d + 2) * n)) ** (1 / (d + 4))
    assert ((ratio > 0.45) & (ratio < 1.7)).all(), ratio


@pytest.mark.parametrize("n", [500, 20_000])
@pytest.mark.parametrize("d", [1, 2])
def test_heaps_do_not_show(rng, n, d):
    kde, grid = KDE(heaped(rng.normal(size=(n, d)), rng)).marginal([0]), np.linspace(-2, 2, 41)
    assert_allclose(kde.pdf(grid), norm.pdf(grid), atol=0.07)


@pytest.mark.parametrize("d", [1, 2, 3])
def test_counts_do_not_show_their_lattice(rng, d):
    x = rng.poisson(6, size=(100_000, d))
    assert_allclose(KDE(x).bandwidth, 0.55, rtol=0.25)
    rows, repeats = np.unique(x, axis=0, return_counts=True)
    assert_allclose(KDE(rows, repeats=repeats).bandwidth_matrix, KDE(x).bandwidth_matrix, rtol=1e-9)


@pytest.mark.parametrize("d", [1, 2, 5])
def test_clusters_far_apart_get_the_bandwidth_of_one(rng, d):
    x = rng.normal(size=(600, d))
    x[:300, 0] += 1e5
    assert_allclose(KDE(x).bandwidth, KDE(x[300:]).bandwidth, rtol=0.6)


def test_censored_values_count_as_the_ends_of_the_rest(rng):
    x = rng.normal(size=20_000)
    assert_allclose(KDE(np.clip(x, -1.5, 1.5)).bandwidth, KDE(x[abs(x) < 1.5]).bandwidth, rtol=0.05)


@pytest.mark.parametrize("d", [1, 3])
def test_heavy_tails(rng, d):
    h = KDE(rng.standard_cauchy((2000, d))).bandwidth
    assert ((h > 0.1) & (h < 2.5)).all(), h


@pytest.mark.parametrize("n", [300_001, 40])
def test_normal_data_get_the_normal_reference(rng, n):
    assert_allclose(KDE(rng.normal(size=n)).bandwidth, 1.059 * n**-0.2, rtol=0.06 if n > 1000 else 0.4)


@pytest.mark.every_isa
@pytest.mark.parametrize(("n", "d"), [(300, 1), (300, 2), (200, 5), (40_000, 2)])
def test_order_units_and_offsets_do_not_matter(rng, n, d):
    x = rng.normal(size=(n, d)) @ np.triu(np.ones((d, d)))
    x[:, 0] = np.round(x[:, 0], 1)
    units = 10.0 ** rng.integers(-9, 9, d)
    matrix = KDE(x).bandwidth_matrix
    assert_array_equal(KDE(x).bandwidth_matrix, matrix)
    assert_allclose(
        KDE((rng.permutation(x) + 100) * units).bandwidth_matrix, matrix * np.outer(units, units), rtol=1e-3
    )


def test_the_matrix_is_as_rich_as_the_data(rng):
    x = rng.normal(size=(400, 3))
    assert np.count_nonzero(KDE(x).bandwidth_matrix) == 3
    x[:, 1] = x[:, 0] + 0.01 * x[:, 1]
    kde = KDE(x)
    assert kde.bandwidth_matrix[0, 1] / kde.bandwidth[:2].prod() > 0.999
    assert np.count_nonzero(select_bandwidth(x, shape="diagonal").bandwidth_matrix) == 3
    assert np.ptp(select_bandwidth(x, shape="isotropic").bandwidth) == 0


@pytest.mark.parametrize(("n", "d"), [(2, 1), (2, 2), (3, 10), (20, 60), (30, 400)])
def test_few_rows(rng, n, d):
    x = rng.normal(size=(n, d))
    ratio = KDE(x).bandwidth / x.std(0, ddof=1)
    assert 0.3 < np.median(ratio) < 2
    assert ratio.min() > 0.02


@pytest.mark.parametrize("d", [2, 6])
def test_columns_of_two_values(rng, d):
    x = rng.random((400, d)) < 0.15
    assert_allclose(KDE(x).bandwidth, 0.55 * x.std(0), rtol=0.3)


@pytest.mark.parametrize("adaptive", [False, True])
@pytest.mark.parametrize("d", [1, 2, 3])
def test_extreme_outliers_and_weights(rng, d, adaptive):
    x = rng.normal(size=(300, d))
    far = KDE(np.r_[x, np.full((1, d), 1e300), np.full((1, d), -1.7e308)], adaptive=adaptive)
    assert_allclose(far.pdf(np.zeros((1, d))), KDE(x, adaptive=adaptive).pdf(np.zeros((1, d))), rtol=0.15)
    lopsided = KDE(x, weights=np.r_[1, np.full(299, 1e-300)], adaptive=adaptive)
    assert np.isfinite(lopsided.logpdf(x)).all()


def test_a_column_that_is_the_sum_of_others(rng):
    x = rng.normal(size=(500, 3))
    spreads = np.linalg.eigvalsh(KDE(np.c_[x, x.sum(1)]).bandwidth_matrix) ** 0.5
    assert 0.01 < spreads[0] < 0.1 < spreads[1] < 1


def test_beats_scipy_on_held_out_earthquakes(table):
    train, test = table("quakes")[::2], table("quakes")[1::2]
    assert KDE(train).logpdf(test).mean() > gaussian_kde(train.T).logpdf(test.T).mean() + 0.5


def test_constant_column_of_a_frame_is_named(rng):
    with pytest.raises(ValueError, match="'b' is constant"):
        KDE(pd.DataFrame({"a": rng.normal(size=9), "b": 0.1}))


def test_the_density_does_not_sag_at_a_bound():
    x = -np.log1p(-(np.arange(5000) + 0.5) / 5000)
    assert_allclose(KDE(x, bounds=(0, None)).pdf(0.0), 1, rtol=0.1)


@pytest.mark.parametrize("d", [2, 3])
def test_bounds_and_angles_among_other_axes(rng, d):
    x = rng.normal(size=(800, d))
    assert_allclose(KDE(np.c_[x[:, 0] % 40, x[:, 1:]], periodic={0: (0, 40)}).bandwidth, KDE(x).bandwidth, rtol=0.1)
    x[:, 0] = rng.random(800)
    assert KDE(x, bounds={0: (0, 1)}).bandwidth[0] > 1.5 * KDE(x).bandwidth[0]


@pytest.mark.parametrize("d", [1, 2, 4])
def test_the_curve_peaks_at_the_result(rng, d):
    s = select_bandwidth(rng.laplace(size=(500, d)))
    assert (np.diff(s.candidates) >= 0).all()
    assert_allclose(s.candidates[s.scores.argmax()], np.exp(np.log(s.bandwidth).mean()), rtol=0.1)


VALUES = st.one_of(st.integers(-3, 3).map(float), st.floats(-1e9, 1e9).map(lambda x: round(x, 9)))


@given(arrays(float, st.tuples(st.integers(2, 40), st.integers(1, 4)), elements=VALUES), st.booleans())
def test_any_table_gets_a_proper_estimate(x, adaptive):
    x = np.r_[x, x.max(0, keepdims=True) + 1]
    assert np.isfinite(KDE(x, adaptive=adaptive).logpdf(x)).all()


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
def test_a_long_search_can_be_interrupted(rng):
    x = rng.normal(size=(60_000, 12))
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    try:
        with pytest.raises(KeyboardInterrupt):
            select_bandwidth(x, "loo", shape="full")
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


@pytest.mark.parametrize("distance", [1e5, 1e7])
@pytest.mark.parametrize("d", [2, 3, 6])
def test_distant_clusters_are_not_taken_for_collinear_columns(d, distance, rng):
    x = rng.normal(size=(400, d)) + distance * (np.arange(400) % 2)[:, None]
    assert_allclose(KDE(x).bandwidth, KDE(x, "loo").bandwidth, rtol=0.6)


@pytest.mark.parametrize(
    ("step", "heap", "share"), [(0.05, 0.1, 0.3), (0.05, 0.5, 0.05), (0.001, 0.1, 0.5), (0.001, 0.5, 0.3)]
)
def test_heaps_on_rounded_data_are_not_taken_for_repeats(step, heap, share):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=20_000)
        unit = np.where(rng.random(len(x)) < share, heap, step)
        assert 0.07 < KDE(np.round(x / unit) * unit).bandwidth[0] < max(0.2, 0.55 * heap)
