"""Kernel regression against brute force, and its bandwidth search against a scan."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import KERNELS, LONG, log_kernels

from parzen import _core
from parzen.sklearn import KernelRegressor

ENGINES = {
    name: type(name, (KernelRegressor,), {"_engine": number})
    for number, name in enumerate(["automatic", "tiles", "tree", "lattice"])
}


def brute_force(X, y, points, bandwidth, kernel="gaussian", weights=1, repeats=1, leave_out=False):
    masses = np.broadcast_to((repeats - leave_out * np.eye(len(points), len(X))) * weights, (len(points), len(X)))
    logs = np.where(masses > 0, log_kernels(X, points, bandwidth, kernel), -np.inf)
    top = logs.max(axis=1, keepdims=True)
    terms = np.exp(np.maximum(logs - np.where(top > -np.inf, top, 0), -5000)) * (logs > -np.inf) * masses
    terms[top[:, 0] == -np.inf] = weights * repeats
    return ((terms / terms.sum(axis=1, keepdims=True)) @ y.astype(LONG)).astype(float)


def loo_error(X, y, bandwidth, kernel="gaussian"):
    return np.mean((KernelRegressor(bandwidth, kernel=kernel).fit(X, y)._prepared.loo_predict()[:, 0] - y) ** 2)


@pytest.mark.every_isa
@pytest.mark.parametrize("engine", ["tiles", "tree"])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("d", "rtol"), [(1, 1e-6), (3, 0), (7, 1e-6)])
def test_every_kernel(rng, engine, kernel, d, rtol):
    X, weights = rng.normal(size=(601, d)), rng.random(601) * (rng.random(601) > 0.1)
    y = np.column_stack([np.sin(X[:, 0]), rng.normal(size=601), np.full(601, 7.0)])
    points = rng.normal(size=(53, d)) * np.geomspace(0.5, 20, 53)[:, None]
    bandwidth = 0.1 * d**2 * (np.eye(d) + 0.3) if d == 3 else rng.uniform(0.2, 0.4, d) * d
    model = ENGINES[engine](bandwidth, kernel=kernel, rtol=rtol).fit(X, y, weights)
    errors = abs(model.predict(points) - brute_force(X, y, points, bandwidth, kernel, weights))
    assert (errors <= max(rtol, 1e-12) * np.ptp(y, axis=0) + 1e-14).all()


@pytest.mark.every_isa
@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("d", [1, 2])
def test_leave_one_out_with_ties_repeats_and_an_outlier(rng, engine, d):
    X = np.r_[np.zeros((600, d)), rng.normal(size=(199, d)), np.full((1, d), 40.0)]
    y, weights, repeats = rng.normal(size=(800, 2)), rng.random(800), rng.integers(0, 3, 800).astype(float)
    repeats[-1] = 1
    sample, kernel = _core.Sample(X, weights, repeats), _core.Kernel.named("gaussian")
    model = _core.KernelRegression(sample, y, _core.Bandwidth.isotropic(0.2, d), kernel, 1e-6, ENGINES[engine]._engine)
    right = brute_force(X, y, X, 0.2, "gaussian", weights, repeats, leave_out=True)
    assert_allclose(model.loo_predict(), right, rtol=0, atol=1e-6 * np.ptp(y))


@pytest.mark.every_isa
@pytest.mark.parametrize("engine", ENGINES)
def test_an_offset_and_a_wild_output_cost_the_other_predictions_nothing(rng, engine):
    X = np.r_[rng.uniform(0, 10, (1500, 1)), [[11.0]]]
    y = np.r_[1e6 + np.sin(X[:-1, 0]), 1e15]
    points = np.r_[np.linspace(-1, 9, 100), -1e6][:, None]
    assert_allclose(ENGINES[engine](0.1).fit(X, y).predict(points), brute_force(X, y, points, 0.1), rtol=0, atol=1e-5)


def test_own_kernel(rng):
    X, y, points = rng.normal(size=(300, 2)), rng.normal(size=300), 2 * rng.normal(size=(40, 2))
    model = KernelRegressor(0.8, kernel=lambda r: 5 * np.maximum(1 - r * r, 0)).fit(X, y)
    assert_allclose(model.predict(points), brute_force(X, y, points, 0.8, "epanechnikov"), atol=1e-12)


@given(st.integers(1, 40), st.integers(1, 4), st.integers(-100, 100), st.integers(-300, 300), st.integers(0, 99))
def test_predictions_stay_within_the_outputs_at_any_scale(n, d, x_power, y_power, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(n, d)).round(seed % 3) * 10.0**x_power, rng.normal(size=n).round(seed % 2) * 10.0**y_power
    predictions = KernelRegressor().fit(X, y).predict(np.r_[X, 1e3 * X])
    assert y.min() <= predictions.min() <= predictions.max() <= y.max()


class TestSearch:
    @pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov", "exponential"])
    @pytest.mark.parametrize("frequency", [3, 150])
    def test_finds_the_global_minimum(self, rng, kernel, frequency):
        X = rng.random((600, 1))
        y = 3 * X[:, 0] + 0.5 * np.sin(frequency * X[:, 0]) + 0.2 * rng.normal(size=600)
        scan = min(loo_error(X, y, h, kernel) for h in np.geomspace(5e-4, 1, 120))
        assert loo_error(X, y, KernelRegressor(kernel=kernel).fit(X, y).bandwidth_, kernel) < 1.003 * scan

    @pytest.mark.every_isa
    def test_each_axis_is_at_its_minimum(self, rng):
        X = rng.normal(size=(500, 3))
        y = np.sin(4 * X[:, 0]) + X[:, 1] / 2 + 0.2 * rng.normal(size=500)
        h = KernelRegressor().fit(X, y).bandwidth_
        assert 2 * h[0] < h[1] < h[2] / 2
        nearby = [loo_error(X, y, h * factor**axis) for axis in np.eye(3) for factor in (0.8, 1.25)]
        assert loo_error(X, y, h) < 1.01 * min(nearby)

    def test_follows_units_and_ignores_order_copies_and_constants(self, rng):
        X = rng.normal(size=(200, 2))
        y = np.column_stack([np.sin(2 * X[:, 0]), X[:, 1]]) + 0.3 * rng.normal(size=(200, 2))
        h = KernelRegressor().fit(X, y).bandwidth_
        units = np.array([1e-6, 1e9])
        assert_allclose(KernelRegressor().fit((X + 100) * units, y * units + 5).bandwidth_, h * units, rtol=1e-3)
        assert_array_equal(KernelRegressor().fit(np.tile(X[::-1], (3, 1)), np.tile(y[::-1], (3, 1))).bandwidth_, h)
        padded = KernelRegressor().fit(np.c_[X, np.ones(200)], y)
        assert_allclose(padded.bandwidth_[:2], h, rtol=0.05)
        assert_allclose(padded.predict([[0, 0, 1]]), padded.predict([[0, 0, 1e9]]))

    def test_large_data_resolve_what_a_subset_cannot(self, rng):
        X, points = rng.random((100_000, 1)), np.linspace(0.05, 0.95, 500)[:, None]
        model = KernelRegressor().fit(X, np.sin(30 * X[:, 0]) + rng.normal(size=len(X)))
        assert np.mean((model.predict(points) - np.sin(30 * points[:, 0])) ** 2) < 1.5e-3

    def test_a_signal_too_faint_for_the_first_subset_is_found(self, rng):
        X = rng.random((100_000, 1))
        signal = 0.06 * np.sin(60 * X[:, 0])
        assert KernelRegressor().fit(X, signal + rng.normal(size=len(X))).score(X[:500], signal[:500]) > 0.6

    @pytest.mark.parametrize("unit", [1e-200, 1e200])
    def test_spreads_that_no_bandwidth_can_match_are_refused(self, unit):
        with pytest.raises(ValueError, match=r"column 0 has a spread of .* rescale"):
            KernelRegressor().fit([[0], [unit], [3 * unit]], [0, 1, 2])


@pytest.mark.parametrize(
    ("options", "message"),
    [({"bandwidth": "scott"}, "must be 'loo'"), ({"bandwidth": -1}, "positive"), ({"rtol": 1}, "rtol")],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        KernelRegressor(**options).fit([[0], [1], [2]], [0, 1, 2])


@pytest.mark.parametrize("code", [1e15, -9.97e36, 1e300])
def test_one_wild_value_leaves_the_bandwidth_alone(code, rng):
    X = rng.normal(size=(200, 3))
    y = np.sin(2 * X[:, 0]) + 0.1 * rng.normal(size=200)
    clean = KernelRegressor().fit(X, y)
    X[0, 0] = code
    model = KernelRegressor().fit(X, y)
    assert model.bandwidth_[0] == pytest.approx(clean.bandwidth_[0], rel=0.7)
    assert model.score(X[1:], y[1:]) > 0.95
