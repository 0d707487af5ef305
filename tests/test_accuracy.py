"""The accuracy contract, on awkward data, with each engine forced in turn."""

import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from reference import COMPACT, ENGINES, KERNELS, assert_within

pytestmark = pytest.mark.every_isa

DATA = {
    "normal": lambda rng, n, d: rng.normal(size=(n, d)),
    "sharp clusters": lambda rng, n, d: rng.random((n, d)) + 5 * rng.integers(3, size=(n, 1)),
    "cauchy": lambda rng, n, d: rng.standard_cauchy((n, d)),
    "outlier": lambda rng, n, d: np.r_[np.full((1, d), 3e8), rng.normal(size=(n - 1, d))],
    "offset": lambda rng, n, d: 1e11 + rng.normal(size=(n, d)),
    "far clusters": lambda rng, n, d: 0.3 * rng.normal(size=(n, d)) + 1e8 * rng.normal(size=(3, d))[np.arange(n) % 3],
    "ties": lambda rng, n, d: np.round(rng.normal(size=(n, 1)) + 0.3 * rng.normal(size=(n, d))),
}


def bandwidth_of(form, h, d, rng):
    if form == "scalar":
        return h
    per_axis = h * rng.uniform(0.6, 1.6, d)
    mixing = rng.normal(size=(d, d + 2)) + np.eye(d, d + 2)
    correlation = np.corrcoef(mixing).reshape(d, d) if form == "full" else None
    return per_axis if correlation is None else 0.5 * (correlation + np.eye(d)) * np.outer(per_axis, per_axis)


def queries_for(data, h, rng, each=12):
    """Points on the data, beside it, in its tails and between its clusters."""
    near = [data[np.r_[0, rng.integers(len(data), size=each - 1)]] for _ in range(6)]
    step = h * rng.normal(size=near[0].shape) / np.sqrt(data.shape[1])
    far = np.geomspace(20, 2000, each)[:, None]
    return np.r_[near[0], near[1] + step, near[2] + 7 * step, near[3] + far * step, 0.3 * near[4] + 0.7 * near[5]]


def check_every_engine(data, bandwidth, h, rng, kernel="gaussian", rtols=(0, 1e-9, 1e-6, 1e-2), **masses):
    points = queries_for(data, h, rng)
    rows = np.r_[0, np.abs(data).sum(1).argsort()[-8:], rng.integers(len(data), size=15)]
    total = masses.get("weights", 1) * np.asarray(masses.get("repeats", 1), np.longdouble)
    right = reference.logpdf(data, points, bandwidth, kernel, total)
    right_loo = reference.loo_logpdf(data, bandwidth, kernel, rows=rows, **masses)
    for engine in ["tiles", "tree"] + ["lattice"] * (data.shape[1] <= (3 if kernel == "gaussian" else 1)):
        for rtol in rtols:
            kde = ENGINES[engine](data, bandwidth, kernel=kernel, rtol=rtol, **masses)
            assert_within(kde.logpdf(points), right, rtol)
            assert_within(kde.loo_logpdf()[rows], right_loo, rtol)
            np.testing.assert_allclose(kde.pdf(points), np.exp(right), rtol=max(rtol, 1e-11), atol=3e-308)


@pytest.mark.parametrize("kind", DATA)
@pytest.mark.parametrize(
    ("d", "form"),
    [(1, "scalar"), (2, "diagonal"), (2, "full"), (3, "scalar"), (3, "full"), (9, "diagonal"), (9, "full")],
)
def test_gaussian(kind, d, form, rng):
    data = DATA[kind](rng, 900, d)
    h = 0.12 * min(d, 3)
    check_every_engine(data, bandwidth_of(form, h, d, rng), h, rng)


@pytest.mark.parametrize("kernel", KERNELS[1:])
@pytest.mark.parametrize(("d", "form"), [(1, "scalar"), (2, "diagonal"), (2, "full"), (5, "scalar")])
def test_other_kernels(kernel, d, form, rng):
    # A bounded kernel's value near its rim is ill-conditioned, so "exact to rounding" is not 1e-12 there.
    rtols = (1e-9, 1e-6) if kernel in COMPACT else (0, 1e-6)
    for kind in ["cauchy", "far clusters", "ties"]:
        h = 0.5 * d
        check_every_engine(DATA[kind](rng, 700, d), bandwidth_of(form, h, d, rng), h, rng, kernel, rtols)


@pytest.mark.parametrize("kernel", ["gaussian", "exponential", "epanechnikov"])
@pytest.mark.parametrize("kind", ["normal", "ties"])
@pytest.mark.parametrize("d", [1, 2, 4])
def test_weights_over_the_whole_range_and_repeats(kernel, kind, d, rng):
    n = 900
    weights = np.exp(-rng.choice([3, 40, 700], n) * rng.random(n)) * (rng.random(n) > 0.1)
    weights[0] = 1e3
    masses = {"weights": weights, "repeats": np.r_[1, rng.integers(0, 4, n - 1)]}
    check_every_engine(DATA[kind](rng, n, d), 0.3, 0.3, rng, kernel, (1e-10, 1e-6), **masses)


@pytest.mark.parametrize("kind", ["normal", "far clusters"])
@pytest.mark.parametrize(("d", "form"), [(32, "full"), (128, "scalar")])
def test_high_dimensions(kind, d, form, rng):
    check_every_engine(DATA[kind](rng, 300, d), bandwidth_of(form, 0.8, d, rng), 0.8, rng, rtols=(0, 1e-6))


@pytest.mark.parametrize("kernel", ["box", "tophat", "epanechnikov", "cosine"])
@pytest.mark.parametrize(("d", "h"), [(1, 49.0), (1, 98.0), (2, 5.0), (2, 10.0), (3, 3.0), (3, 6.0)])
@pytest.mark.parametrize("engine", ["tiles", "tree", "lattice"])
def test_sources_exactly_on_the_rim(kernel, d, h, engine, rng):
    data, points = rng.integers(0, 3 * h, (600, d)), rng.integers(-h, 4 * h, (100, d))
    for rtol in [0, 1e-6]:
        logs = ENGINES[engine](data, h, kernel=kernel, rtol=rtol).logpdf(points)
        assert_within(logs, reference.logpdf(data, points, h, kernel), rtol)


def test_a_strong_correlation_costs_no_digits_in_the_factor(rng):
    matrix = np.array([[1, 0.99999], [0.99999, 1]]) * np.outer([0.3, 0.7], [0.3, 0.7])
    data, points = np.zeros((1, 2)), 3 * rng.multivariate_normal([0, 0], matrix, 50)
    right = reference.log_kernels(data, points, matrix)[:, 0].astype(float)
    np.testing.assert_allclose(ENGINES["automatic"](data, matrix, rtol=0).logpdf(points), right, rtol=0, atol=5e-12)


@pytest.mark.parametrize("kernel", KERNELS[1:])
@pytest.mark.parametrize("n", [1, 2, 16, 17, 40])
def test_a_sweep_over_few_weighted_rows(kernel, n, rng):
    data, weights, points = rng.normal(size=n).round(1), rng.random(n), rng.normal(size=3000)
    for engine in ["automatic", "lattice"]:
        logs = ENGINES[engine](data, 0.8, kernel=kernel, weights=weights).logpdf(points)
        assert_within(logs, reference.logpdf(data, points, 0.8, kernel, weights), 1e-6)


def test_tree_over_one_hot_rows():
    data = np.eye(400)[np.r_[:400, :100]]
    assert_within(
        ENGINES["tree"](data, 0.2).loo_logpdf()[::50], reference.loo_logpdf(data, 0.2, rows=np.r_[:500:50]), 1e-6
    )


@pytest.mark.parametrize("engine", ["tiles", "tree", "lattice"])
@pytest.mark.parametrize("bandwidth", [0.5, [[0.3, 0.1, 0], [0.1, 0.3, 0], [0, 0, 0.3]]])
def test_values_near_the_largest_double(engine, bandwidth, rng):
    data = np.r_[rng.normal(size=(600, 3)), [[1.7e308, -1.7e308, 0], [-1.7e308, 1e200, 1]]]
    points = np.r_[data[:5], data[-2:]]
    assert_within(ENGINES[engine](data, bandwidth).logpdf(points), reference.logpdf(data, points, bandwidth), 1e-6)


@given(
    seed=st.integers(0, 2**32),
    n=st.integers(1, 40) | st.integers(250, 520),
    m=st.integers(1, 100),
    d=st.integers(1, 6),
    kernel=st.sampled_from(KERNELS),
    form=st.sampled_from(["scalar", "diagonal", "full"]),
    log_h=st.floats(-2, 1.5),
    log_unit=st.integers(-100, 100),
    engine=st.sampled_from(list(ENGINES)),
    rtol=st.sampled_from([1e-9, 1e-7, 1e-6, 1e-4, 1e-2]),
)
def test_any_size_and_unit(seed, n, m, d, kernel, form, log_h, log_unit, engine, rtol):
    rng = np.random.default_rng(seed)
    unit = 10.0**log_unit
    data, points, weights = unit * rng.standard_t(3, (n, d)), unit * rng.standard_t(3, (m, d)), rng.random(n)
    bandwidth = bandwidth_of(form, unit * 10**log_h, d, rng)
    kde = ENGINES[engine](data, bandwidth, kernel=kernel, weights=weights, rtol=rtol)
    assert_within(kde.logpdf(points), reference.logpdf(data, points, bandwidth, kernel, weights), rtol)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("d", "form"), [(1, "scalar"), (2, "diagonal"), (2, "full"), (3, "scalar")])
def test_dense_sources_are_summed_through_proxies(kernel, d, form, rng):
    n = 20_000
    data = 2.0**30 * (form != "full") + np.r_[rng.random((n // 2, d)), 0.1 * rng.random((n // 2, d)) + 0.9]
    weights = np.exp(5 * rng.normal(size=n))
    bandwidth = bandwidth_of(form, 0.7, d, rng)
    points = queries_for(data, 0.3, rng, each=3)
    right = reference.logpdf(data, points, bandwidth, kernel, weights)
    for rtol in [1e-10, 1e-6, 1e-2]:
        assert_within(
            ENGINES["tree"](data, bandwidth, kernel=kernel, weights=weights, rtol=rtol).logpdf(points), right, rtol
        )


@pytest.mark.parametrize("kernel", KERNELS[1:])
@pytest.mark.parametrize("kind", DATA)
@pytest.mark.parametrize("h", [1e-3, 0.3, 50])
def test_sweeps_along_a_line(kernel, kind, h, rng):
    """The queries fill several parts, and a window holds from no source to all of them."""
    data = DATA[kind](rng, 3000, 1)
    weights = np.exp(8 * rng.normal(size=3000)) if h == 0.3 else np.ones(3000)
    points, rows = queries_for(data, h, rng, each=700), rng.integers(3000, size=40)
    picked = rng.integers(len(points), size=60)
    kde = ENGINES["lattice"](data, h, kernel=kernel, weights=weights if h == 0.3 else None)
    assert_within(kde.logpdf(points)[picked], reference.logpdf(data, points[picked], h, kernel, weights), 1e-6)
    assert_within(kde.loo_logpdf()[rows], reference.loo_logpdf(data, h, kernel, weights, rows=rows), 1e-6)


@pytest.mark.parametrize("kind", DATA)
@pytest.mark.parametrize(("d", "form"), [(1, "scalar"), (2, "full"), (3, "diagonal")])
def test_large_calls_with_many_queries_in_the_tails(kind, d, form, rng):
    """At this size the automatic choice lays several patches and deeper lattices."""
    data = DATA[kind](rng, 30_000, d)
    h = 0.05 * d
    bandwidth = bandwidth_of(form, h, d, rng)
    points = queries_for(data, h, rng, each=8000)
    picked = rng.integers(len(points), size=400)
    kde, exact = ENGINES["automatic"](data, bandwidth), ENGINES["tiles"](data, bandwidth, rtol=0)
    right = exact.logpdf(points[picked])
    assert_within(kde.logpdf(points)[picked], right, 1e-6)
    np.testing.assert_allclose(kde.pdf(points)[picked], np.exp(right), rtol=1e-6, atol=3e-308)
