"""Gaussian and Bernoulli fits against NumPy and SciPy, and their comparison on held-out rows."""

import itertools
import pickle
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from parzen import KDE, Bernoulli, Gaussian, Histogram, compare


def correlated(rng, n, d):
    return rng.normal(size=(n, d)) @ (np.eye(d) + rng.random((d, d)) / np.sqrt(d)) + rng.normal(size=d)


@pytest.mark.every_isa
class TestGaussian:
    @pytest.mark.parametrize("kind", ["full", "diagonal", "spherical"])
    @pytest.mark.parametrize(("n", "d"), [(9, 1), (79, 2), (81, 3), (30_001, 5), (400, 50)])
    def test_against_scipy(self, rng, kind, n, d):
        rows, weights, repeats = correlated(rng, n, d), rng.random(n), rng.integers(0, 4, n)
        for options, masses in ({}, None), ({"weights": weights * 1e300, "repeats": repeats}, weights * repeats):
            mean, full = np.average(rows, 0, masses), np.atleast_2d(np.cov(rows.T, aweights=masses, bias=True))
            right = {"full": full, "diagonal": np.diag(np.diag(full)), "spherical": np.trace(full) / d * np.eye(d)}[
                kind
            ]
            normal = Gaussian(rows, kind, **options)
            assert_allclose(normal.mean, mean, atol=1e-13)
            assert_allclose(normal.covariance, right, atol=1e-13, rtol=1e-12)
            assert_allclose(normal.logpdf(rows), stats.multivariate_normal(mean, right).logpdf(rows), rtol=1e-11)
            assert_allclose(normal.pdf(rows), np.exp(normal.logpdf(rows)), rtol=1e-12)

    @given(st.lists(st.integers(-900, 900), min_size=3, max_size=3))
    def test_columns_of_any_scale(self, powers):
        rows, scales = correlated(np.random.default_rng(0), 50, 3), 2.0 ** np.array(powers)
        right = Gaussian(rows).logpdf(rows) - np.log(scales).sum()
        assert_allclose(Gaussian(rows * scales).logpdf(rows * scales), right, atol=1e-11, rtol=1e-14)

    @pytest.mark.parametrize(("offset", "dtype"), [(2.0**52, "f8"), (2.0**23, "f4")])
    def test_large_offset(self, rng, offset, dtype):
        rows = correlated(rng, 1000, 3).round()
        assert_allclose(Gaussian((rows + offset).astype(dtype)).covariance, np.cov(rows.T, bias=True), rtol=1e-12)

    @pytest.mark.parametrize("kind", ["full", "diagonal"])
    def test_heavy_rows_far_from_the_others(self, rng, kind):
        rows, weights = correlated(rng, 5000, 2), np.full(5000, 1e-40)
        rows[1001:1004] += 1e9
        weights[1001:1004] = 1
        right = (rows[1001:1004] - 1e9).var(0)
        assert_allclose(np.diag(Gaussian(rows, kind, weights=weights).covariance), right, rtol=1e-12)

    def test_leaves_the_data_writeable(self, rng):
        rows = correlated(rng, 50, 2)
        Gaussian(rows)
        assert rows.flags.writeable

    def test_extreme_points(self, rng):
        normal = Gaussian(correlated(rng, 50, 2))
        points = [[np.inf, np.inf], [0, -np.inf], [1e308, 1e308], [np.nan, np.inf], [0, np.nan]]
        assert_array_equal(normal.logpdf(points), [-np.inf] * 3 + [np.nan] * 2)
        assert_array_equal(normal.pdf(points), [0] * 3 + [np.nan] * 2)
        assert type(normal.pdf([0, 0])) is np.float64
        assert_allclose(Gaussian([-1.5e308, 1.5e308]).logpdf(1.5e308), stats.norm.logpdf(1) - np.log(1.5e308))

    @pytest.mark.parametrize("kind", ["full", "diagonal"])
    def test_sample_and_marginal(self, rng, kind):
        normal = Gaussian(pd.DataFrame(correlated(rng, 100, 5), columns=list("abcde")), kind)
        points = normal.sample(100_001, rng=0)
        assert_allclose(points.mean(0), normal.mean, atol=0.02)
        assert_allclose(np.cov(points.T), normal.covariance, atol=0.04)
        part = normal.marginal(["d", 1])
        assert part.names == ("d", "b")
        right = stats.multivariate_normal(normal.mean[[3, 1]], normal.covariance[np.ix_([3, 1], [3, 1])])
        assert_allclose(part.logpdf(points[:9, :2]), right.logpdf(points[:9, :2]))


class TestSingular:
    @pytest.fixture
    def frame(self, rng):
        return pd.DataFrame(correlated(rng, 200, 4), columns=list("abcd"))

    @pytest.mark.parametrize("dtype", ["f8", "f4"])
    def test_dependent_columns_are_named(self, frame, dtype):
        frame["d"] = 1e6 * (frame["a"] - 3 * frame["c"])
        with pytest.raises(ValueError, match="columns 'a', 'c', 'd' are linearly dependent"):
            Gaussian(frame.astype(dtype))
        with pytest.raises(ValueError, match="columns 0, 2, 3 are"):
            Gaussian(frame.to_numpy(dtype))

    def test_constant_columns_are_named(self, frame):
        frame["b"] = frame["d"] = 0.1
        for kind in "full", "diagonal":
            with pytest.raises(ValueError, match="constant in columns 'b', 'd'"):
                Gaussian(frame, kind)
        assert Gaussian(frame, "spherical").covariance[1, 1] > 0

    def test_too_few_rows(self, frame):
        with pytest.raises(ValueError, match="4 rows are too few"):
            Gaussian(frame[:4])

    def test_strong_correlation_is_not_singular(self, frame):
        right = Gaussian(frame).logpdf(frame) - np.log(1e-4)
        frame["b"] = frame["a"] + 1e-4 * frame["b"]
        assert_allclose(Gaussian(frame).logpdf(frame), right, atol=1e-5)

    def test_bad_arguments(self):
        with pytest.raises(ValueError, match="covariance must be"):
            Gaussian([0, 1], "tied")
        with pytest.raises(ValueError, match="at most 4096"):
            Gaussian(np.zeros((2, 5000)))


@pytest.mark.every_isa
class TestBernoulli:
    @pytest.mark.parametrize("n", [1, 83, 40_000])
    def test_against_the_definition(self, rng, n):
        rows, weights = rng.random((n, 5)) < [0, 0.1, 0.5, 0.9, 1], rng.random(n)
        coins, p = Bernoulli(rows, weights=weights), np.average(rows, 0, weights)
        assert_allclose(coins.p, p)
        assert (coins.p[0], coins.p[4]) == (0, 1)
        outcomes = np.array(list(itertools.product([0, 1], repeat=5)))
        assert_allclose(coins.pdf(outcomes), np.where(outcomes, p, 1 - p).prod(1), atol=1e-13)
        assert_allclose(coins.sample(50_000, rng).mean(0), p, atol=0.01)
        assert_array_equal(coins.marginal([3, 1]).p, coins.p[[3, 1]])

    @pytest.mark.parametrize("dtype", [*"?bBhiIlLefd", ">i2", "O"])
    @pytest.mark.parametrize(("n", "d"), [(1, 1), (70_001, 1), (700, 3), (9000, 50)])
    def test_types_and_layouts(self, rng, dtype, n, d):
        rows = (rng.random((n if dtype != "O" else 5, d)) < np.linspace(1, 0, d)).astype(dtype)
        for view in rows, np.asfortranarray(rows), rows[::-2], rows[:, ::2]:
            assert_array_equal(Bernoulli(view).p, view.astype(float).mean(0))

    @pytest.mark.parametrize(
        ("dtype", "bad"), [("i1", -1), ("u2", 256), ("i8", 2**32 + 1), ("f4", 0.5), ("f8", np.nan)]
    )
    @pytest.mark.parametrize("row", [0, 1234, 1999])
    def test_one_other_value_is_found(self, dtype, bad, row):
        rows = -np.zeros((2000, 3), dtype)
        assert_array_equal(Bernoulli(rows).p, 0)
        rows[row, 1] = bad
        for view in rows, np.asfortranarray(rows):
            message = f"has NaN at row {row}, column 1" if np.isnan(bad) else "must be 0 or 1, but column 1"
            with pytest.raises(ValueError, match=message):
                Bernoulli(view)

    @pytest.mark.parametrize("weights", [None, [1, 2, 3]])
    @pytest.mark.parametrize(
        ("data", "message"),
        [
            ([0, 1, np.nan], "has NaN at row 2; drop"),
            ([[2, 0], [0, np.inf], [np.nan, 0]], "has an infinite value at row 1, column 1"),
            (pd.DataFrame({"a": [0, 1, 0], "b": [0, None, 1]}), "has NaN at row 1, column 'b'"),
            ([0, 2**60 + 1, 0.0], "must be 0 or 1, but column 0"),
            (pd.DataFrame({"a": [0, 2**70 + 1, 0]}), "must be 0 or 1, but column 'a'"),
        ],
    )
    def test_messages(self, data, message, weights):
        with pytest.raises(ValueError, match=message):
            Bernoulli(data, weights=weights)

    def test_rare_outcome(self):
        assert_allclose(Bernoulli([0, 1], weights=[1e-30, 1]).logpdf([0, 1]), [np.log(1e-30), -1e-30])

    def test_other_values(self):
        assert_array_equal(Bernoulli([0, 1]).pdf([0.5, np.inf, -1, np.nan]), [0, 0, 0, np.nan])
        with pytest.raises(ValueError, match="0 or 1, but column 'b'"):
            Bernoulli(pd.DataFrame({"a": [0, 1], "b": [1, 0.5]}))


@pytest.mark.parametrize("model", [Gaussian, partial(Gaussian, covariance="spherical"), Bernoulli])
def test_pickles(rng, model):
    frame = pl.DataFrame(rng.integers(0, 2, (40, 3)))
    density = model(frame)
    loaded = pickle.loads(pickle.dumps(density))
    assert (repr(loaded), loaded.names) == (repr(density), tuple(frame.columns))
    assert_array_equal(loaded.logpdf(frame), density.logpdf(frame))
    state = density.__getstate__()
    for key in state.keys() - {"format"}:
        for damage in np.full(3, np.nan), np.ones(2), "text":
            with pytest.raises(pickle.UnpicklingError, match="damaged"):
                loaded.__setstate__(state | {key: damage})


class TestCompare:
    def test_scores_are_held_out_means_on_shared_splits(self, rng):
        rows, weights, seen = rng.normal(size=50), rng.random(50), []
        weights[:10] = 0

        def recording(train, weights):
            seen.append(train)
            return Gaussian(train, weights=weights)

        result = compare(rows, {"a": recording, "b": recording}, splits=4, weights=weights)
        assert_array_equal(seen[::2], seen[1::2])
        right = []
        for train in seen[::2]:
            used = np.isin(rows, train)
            logs = Gaussian(train, weights=weights[used]).logpdf(rows[~used])
            right.append(np.average(logs, weights=weights[~used]))
        assert_allclose(result["b"].scores, right)
        assert_allclose(result["b"][:4], [np.mean(right), np.std(right, ddof=1) * np.sqrt(1 / 4 + 8 / 32), 0, 0])

    def test_standard_error_matches_the_spread_over_data_sets(self, rng):
        scores = [compare(rng.normal(size=200), {0: Gaussian}, rng=rng)[0] for _ in range(100)]
        assert 0.8 < np.mean([score.stderr for score in scores]) / np.std([score.mean for score in scores]) < 1.4

    @pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
    def test_table(self, table, kind):
        frame = kind(dict(zip("ab", table("faithful").T, strict=True)))
        models = {"bins": partial(Histogram, bins={"a": 30}), "normal": Gaussian, "kde": lambda x: KDE(x, [0.2, 4])}
        result = compare(frame, models)
        assert [line.split()[0] for line in str(result).splitlines()] == ["log-density", "kde", "normal", "bins"]
        assert result["normal"].difference < -3 * result["normal"].difference_stderr
        assert result["bins"].mean == -np.inf
        assert 0 < result["bins"].zero_share < 1
        assert repr(pickle.loads(pickle.dumps(result))) == repr(compare(frame, models))

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ({"models": {"fitted": Gaussian([0, 1])}}, "classes or functions"),
            ({"models": {"odd": lambda _: SimpleNamespace(logpdf=lambda x: x * np.nan)}}, "scoring 'odd'"),
            ({"splits": 1}, "at least 2"),
            ({"holdout": 1}, "between 0 and 1"),
            ({"data": [1.0]}, "two rows"),
            ({"data": [1, 2, np.nan]}, "finite"),
        ],
    )
    def test_bad_arguments(self, options, message):
        with pytest.raises((ValueError, TypeError), match=message):
            compare(**{"data": np.arange(9.0), "models": {"normal": Gaussian}} | options)
