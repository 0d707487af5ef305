"""parzen.dask.kde and its bandwidths, against the same calls in memory."""

import pickle

import dask
import dask.array as da
import numpy as np
import pytest
from dask_layouts import layouts, many, partitioned, uneven
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import parzen
from parzen import KDE
from parzen.dask import histogram, kde

RULES = ["scott", "silverman", "silverman-robust"]


class TestEstimate:
    @layouts
    @pytest.mark.parametrize("rtol", [0, 1e-6])
    def test_against_the_definition(self, rng, rows, chunked, rtol):
        weights, repeats, matrix = rng.random(600), rng.integers(3, size=600), np.array([[0.3, 0.1], [0.1, 0.2]])
        weights[:250] = 0
        points = np.vstack([rows[:20], [[300, -400]]])
        gaps = (points[:, None] - rows).astype(np.longdouble)
        exponents = -0.5 * np.einsum("mni,ij,mnj->mn", gaps, np.linalg.inv(matrix), gaps)
        masses = weights * repeats / (weights * repeats).sum() / (2 * np.pi * np.sqrt(np.linalg.det(matrix)))
        exact = np.logaddexp.reduce(exponents[:, masses > 0] + np.log(masses[masses > 0]), axis=1).astype(float)
        estimate = kde(chunked(rows), matrix, weights=weights, repeats=repeats, rtol=rtol)
        assert_allclose(estimate.logpdf(points), exact, rtol=1e-13, atol=rtol)
        assert_allclose(estimate.pdf(points), np.exp(exact), rtol=rtol + 1e-12)

    @pytest.mark.parametrize(
        "options",
        [
            {"kernel": "epanechnikov"},
            {"kernel": "box"},
            {"kernel": lambda r: np.exp(-(r**3))},
            {"bounds": {0: (-4, None), 1: (-9, 9)}},
            {"periodic": {1: (10, 14)}},
        ],
        ids=["epanechnikov", "box", "own", "bounds", "periodic"],
    )
    def test_equals_in_memory(self, rng, rows, options):
        weights = rng.random(600)
        actual = kde(uneven(rows), [0.5, 0.8], weights=weights, **options)
        expected = KDE(rows, [0.5, 0.8], weights=weights, rtol=0, **options)
        points = np.vstack([rows[:30], [[-5, 0], [np.nan, 0], [np.inf, 0]]])
        assert_allclose(actual.logpdf(points), expected.logpdf(points), atol=1e-6)
        assert np.ndim(actual.pdf([0, 0])) == 0
        assert actual.pdf(np.empty((0, 2))).shape == (0,)
        grid, exact = actual.grid(20, {0: (None, 1)}), expected.grid(20, {0: (None, 1)})
        assert_array_equal(grid.axes, exact.axes)
        assert_allclose(grid.density, exact.density, rtol=0, atol=1e-6 * exact.density.max())

    def test_errors_of_chunks_that_peak_apart_do_not_add_up(self, rng, monkeypatch):
        """Here each chunk errs by all that it may, at every node."""
        values = np.sort(rng.random(2000))
        estimate, exact = kde(many(values), 0.005, rtol=1e-3), KDE(values, 0.005, rtol=0).grid(200, (0, 1)).density
        chunk_grid = parzen.dask._kde._chunk_grid

        def worst(axes, chunk, recipe):
            part = chunk_grid(axes, chunk, recipe._replace(rtol=0))
            return part._replace(density=part.density + recipe.rtol * part.peaks)

        monkeypatch.setattr("parzen.dask._kde._chunk_grid", worst)
        assert 1e-4 < abs(estimate.grid(200, (0, 1)).density - exact).max() / exact.max() <= 1e-3

    def test_same_bits_on_any_scheduler_and_after_pickling(self, rng):
        data = many(rng.normal(size=(3000, 2)))
        weights = many(rng.random(3000))
        results = []
        for scheduler in "sync", "threads":
            with dask.config.set(scheduler=scheduler):
                estimate = pickle.loads(pickle.dumps(kde(data, "scott", weights=weights)))
                results.append([estimate.grid(16).density, histogram(data, 16, weights=weights).counts])
        assert_array_equal(*results)


class TestBandwidth:
    @settings(max_examples=40)
    @given(
        st.sampled_from(RULES),
        st.integers(5, 300),
        st.sampled_from([(0, 1), (1e12, 1), (0, 1e-100), (1e100, 1e100)]),
        st.tuples(st.booleans(), st.booleans(), st.booleans()),
    )
    def test_rules_equal_those_in_memory(self, rule, n, placing, has):
        rng = np.random.default_rng(n)
        values = np.sort(rng.standard_t(2, size=(n, 2)), axis=0)
        values = placing[0] + placing[1] * (values.round(1) if has[0] else values)
        options = {
            "weights": rng.random(n) ** 5 if has[1] else None,
            "repeats": rng.integers(1, 4, n) if has[2] else None,
            "kernel": "biweight",
        }
        slack = 1e-3 if rule == "silverman-robust" and placing[0] == 1e12 else 1e-10  # quartiles round to 1e-4 there
        actual = kde(uneven(values), rule, **options).bandwidth
        assert_allclose(actual, KDE(values, rule, **options).bandwidth, rtol=slack)

    def test_quartiles_among_outliers(self, rng):
        values = np.r_[rng.normal(size=100_000), 1e9, -1e15]
        expected = KDE(values, "silverman-robust").bandwidth
        assert_allclose(kde(uneven(values), "silverman-robust").bandwidth, expected, rtol=1e-12)

    @pytest.mark.parametrize("method", [*RULES, "auto"])
    def test_a_cluster_across_the_wrap(self, rng, method):
        angles = np.sort(rng.normal(0, 40, 500) % 360)
        expected = KDE(angles, method, periodic=(0, 360)).bandwidth
        assert_allclose(kde(uneven(angles), method, periodic=(0, 360)).bandwidth, expected, rtol=1e-10)

    @pytest.mark.parametrize("method", ["auto", "loo", "holdout", "lscv", "sheather-jones"])
    def test_searches_on_small_data_equal_those_in_memory(self, rng, method):
        values, weights = rng.exponential(size=200), rng.random(200)
        options = {"weights": weights, "bounds": (0, None)}
        assert_array_equal(kde(uneven(values), method, **options).bandwidth, KDE(values, method, **options).bandwidth)

    @pytest.mark.parametrize("is_weighted", [False, True])
    def test_the_sample_spans_sorted_data_and_is_scaled_up(self, rng, monkeypatch, is_weighted):
        monkeypatch.setattr("parzen.dask._bandwidth._SAMPLED_NUMBERS", 5000)
        values = np.sort(rng.uniform(-30, 30, 200_000) if is_weighted else rng.normal(size=200_000))
        weights = np.exp(-(values**2) / 2) if is_weighted else None
        data = da.from_array(values, ((150_000, *[5000] * 10),))
        h = kde(data, weights=weights).bandwidth
        assert_allclose(h, KDE(values, "silverman", weights=weights).bandwidth, rtol=0.15)
        if is_weighted:
            with dask.config.set(scheduler="sync"):
                assert kde(data, weights=weights).bandwidth == h

    def test_named_values_and_selections(self, rows):
        frame = partitioned(rows)
        assert_array_equal(kde(frame, {"c1": 2.0, "c0": 1.0}).bandwidth, [1, 2])
        selection = parzen.select_bandwidth(frame[["c1", "c0"]].compute(), "scott")
        assert_allclose(kde(frame, selection).bandwidth, selection.bandwidth[::-1])
