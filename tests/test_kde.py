"""What KDE takes and returns: data as users hold it, bandwidths, weights, and bad input."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import parzen

ROWS = np.array([[0, 1], [1, 3], [3, 2], [7, 5]])
FRAME = pd.DataFrame(ROWS, columns=["a", "b"], index=[9, 3, 4, 1])
CLEAN = parzen.KDE(ROWS.astype(float), [1.0, 2.0])


@pytest.mark.parametrize(
    "held",
    [
        ROWS.tolist(),
        tuple(map(tuple, ROWS)),
        *(ROWS.astype(dtype) for dtype in ["u1", "i8", "f2", "f4", ">f8", np.longdouble, object]),
        np.asfortranarray(ROWS, float),
        np.repeat(ROWS.astype(float), 2, axis=1)[:, ::2],
        ROWS[::-1].astype(float)[::-1],
        np.frombuffer(b"\0" + ROWS.astype(float).tobytes(), offset=1).reshape(4, 2),
        np.ma.masked_array(ROWS),
        [[Decimal(int(x)) for x in row] for row in ROWS],
        FRAME,
        FRAME.astype({"a": "Int64", "b": "Float32"}),
        FRAME.astype({"a": "category"}),
        pl.DataFrame({"a": ROWS[:, 0], "b": ROWS[:, 1].astype("f4")}),
    ],
)
def test_data_and_points_as_users_hold_them(held):
    assert_array_equal(parzen.KDE(held, [1, 2]).pdf(held), CLEAN.pdf(ROWS))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_are_matched_by_name(frame):
    kde = parzen.KDE(frame({"a": ROWS[:, 0], "b": ROWS[:, 1]}), {"b": 2, "a": 1})
    assert kde.names == ("a", "b")
    assert_array_equal(kde.pdf(frame({"label": ["x"], "b": [5.0], "a": [6.0]})), CLEAN.pdf([[6, 5]]))
    assert kde.pdf(pd.Series({"b": 5, "a": 6})) == CLEAN.pdf([6, 5])
    with pytest.raises(ValueError, match=r"x lacks the data's column\(s\) \['b'\]"):
        kde.pdf(frame({"a": [1.0], "c": [2.0]}))


def test_labels_are_never_passed_over():
    kde = parzen.KDE(FRAME, {1: 2, "a": 1})
    assert_array_equal(kde.bandwidth, [1, 2])
    assert_array_equal(parzen.KDE(ROWS, {1: 2, 0: 1}).bandwidth, [1, 2])
    assert_array_equal(kde.pdf({"b": 5, "a": [6, 1]}), CLEAN.pdf([[6, 5], [1, 5]]))
    assert kde.marginal("b").pdf(pd.Series({"a": 6, "b": 5})) == CLEAN.marginal(1).pdf(5)
    grid = kde.grid(pd.Series({"b": 2, "a": 3}), pd.DataFrame({"b": [0, 1], "a": [2, 4]}))
    assert [axis.tolist() for axis in grid.axes] == [[2, 3, 4], [0, 1]]
    misspelt = pd.Series({"b": 2, "A": 1})
    for call, message in [
        (lambda: kde.pdf(misspelt), r"x lacks the data's column\(s\) \['a'\]"),
        (lambda: kde.pdf({"a": [1, 2], "b": [1, 2, 3]}), "x gives its axes the shapes"),
        (lambda: kde.probability({"a": [1, 2], "b": [1, 2, 3]}), "low gives its axes the shapes"),
        (lambda: parzen.KDE(FRAME, misspelt), "bandwidth names the axis 'A'"),
        (lambda: parzen.KDE(FRAME, {"a": 1}), r"bandwidth lacks the column\(s\) \['b'\]"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_lazy_data():
    dask_array, dask_frame = map(pytest.importorskip, ["dask.array", "dask.dataframe"])
    assert parzen.KDE(dask_array.from_array(ROWS[:, 0]), 1.0).names is None
    for lazy in [dask_frame.from_pandas(FRAME, 2), pl.LazyFrame({"a": [1, 2]})]:
        with pytest.raises(TypeError, match="data is lazy"):
            parzen.KDE(lazy, 1.0)


def test_masked_rows_in_a_list_are_refused():
    with pytest.raises(ValueError, match="data has masked values"):
        parzen.KDE(list(np.ma.masked_array(ROWS, np.eye(4, 2, -2))), 1.0)


def test_a_bandwidth_frame_is_matched_by_name():
    assert_allclose(parzen.KDE(FRAME, FRAME[["b", "a"]].cov()).bandwidth_matrix, np.cov(ROWS.T))


@pytest.mark.parametrize("series", [pd.Series([0, 1, 3], name="t"), pl.Series("t", [0, 1, 3])])
def test_a_series_keeps_its_name(series):
    assert parzen.KDE(series, 1).names == ("t",)


@pytest.mark.parametrize(
    ("d", "x", "shape"),
    [
        (1, 0.5, ()),
        (1, [0.5], (1,)),
        (1, [[0], [1]], (2,)),
        (1, [], (0,)),
        (2, [0, 1], ()),
        (2, np.empty((0, 2)), (0,)),
    ],
)
def test_result_shapes(d, x, shape):
    assert parzen.KDE(ROWS[:, :d], 1).pdf(x).shape == shape


@pytest.mark.parametrize("x", [0.5, [1, 2, 3], np.zeros((2, 3)), np.zeros((2, 2, 2))])
def test_points_of_the_wrong_shape(x):
    with pytest.raises(ValueError, match="x has shape"):
        CLEAN.pdf(x)


@pytest.mark.every_isa
@pytest.mark.parametrize("n", [5, 5000])
@pytest.mark.parametrize("options", [{}, {"kernel": "biweight"}, {"bandwidth": [[1, 0.5], [0.5, 1]]}])
def test_a_nan_or_infinite_point_affects_its_row_alone(n, options, rng):
    kde = parzen.KDE(rng.normal(size=(n, 2)), **{"bandwidth": 1.0, **options})
    points = rng.normal(size=(n, 2))
    right = kde.pdf(points)
    points[:3] = [[np.nan, 0], [0, -np.inf], [np.inf, np.nan]]
    right[:3] = [np.nan, 0, np.nan]
    assert_allclose(kde.pdf(points), right, rtol=2e-6)
    assert_allclose(np.exp(kde.logpdf(points)), right, rtol=2e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data": [[0, 1], [2, np.nan]]}, "data must be finite, but has NaN at row 1, column 1"),
        ({"data": np.r_[np.zeros(200_000), -np.inf]}, "data must be finite, but has an infinite value at row 200000"),
        ({"data": pd.Series([1, None], dtype="Int64")}, "data must be finite"),
        ({"data": pl.DataFrame({"a": [1, None]})}, "data must be finite"),
        ({"data": np.zeros((0, 2))}, "data is empty"),
        ({"data": 3.0}, "data must have shape"),
        ({"data": [[1, 2], [3]]}, "data must be rectangular"),
        ({"data": ["1", "2"]}, "data must hold real numbers, not strings"),
        ({"data": FRAME.assign(c="x")}, "data column 'c' must hold real numbers, not strings"),
        ({"data": pd.concat([FRAME, FRAME], axis=1)}, "data has repeated column names"),
        ({"data": pd.date_range("2020", periods=3).to_series()}, "data must hold real numbers, not dates"),
        ({"data": [1j, 2]}, "data must hold real numbers, not complex"),
        ({"data": np.ma.masked_array([1, 2], [0, 1])}, "data has masked values"),
        ({"data": np.zeros((2, 20_000))}, "data has 20000 columns, past the limit"),
        ({"data": np.broadcast_to(0.0, 10**12)}, "more rows than the limit"),
        ({"weights": [1, 1, -1, 1]}, "weights must be finite and not negative, but row 2 has -1"),
        ({"weights": [1, np.nan, 1, 1]}, "weights must be finite"),
        ({"weights": [0, 0, 0, 0]}, "weights are all zero"),
        ({"weights": [1, 2]}, r"weights must have shape \(4,\)"),
        ({"repeats": [1, 1.5, 1, 1]}, "repeats must be whole numbers"),
        ({"repeats": [0, 0, 0, 0]}, "repeats are all zero"),
        ({"bandwidth": [1, -1]}, "bandwidth must be positive"),
        ({"bandwidth": np.inf}, "bandwidth must be positive and finite"),
        ({"bandwidth": 1e-200}, "bandwidth 1e-200 is outside"),
        ({"bandwidth": [[1, 1], [1, 1]]}, "bandwidth matrix is not positive definite"),
        ({"bandwidth": [[1, 0], [0.5, 1]]}, "bandwidth matrix must be finite and symmetric"),
        ({"bandwidth": None}, "bandwidth must be a number"),
        ({"bandwidth": lambda data: -1}, "bandwidth must be positive"),
        ({"rtol": -1e-6}, "rtol must be from 0 to 0.1"),
        ({"rtol": "tight"}, "rtol must hold real numbers"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        parzen.KDE(**{"data": ROWS, "bandwidth": 1.0, **arguments})


def test_leave_one_out_needs_two_observations():
    with pytest.raises(ValueError, match="at least two"):
        parzen.KDE([0.0, 1.0], 1.0, weights=[1, 0]).loo_logpdf()


def test_bandwidth_forms():
    for bandwidth in [[2, 2], 4 * np.eye(2), lambda data: 4 / np.sqrt(len(data)), np.float32(2)]:
        kde = parzen.KDE(ROWS, bandwidth)
        assert_array_equal(kde.bandwidth, [2, 2])
        assert_array_equal(kde.bandwidth_matrix, 4 * np.eye(2))


def test_rules_of_thumb(table):
    data = table("quakes")
    deviation, (n, d) = data.std(0, ddof=1), data.shape
    spread = np.minimum(deviation, np.subtract(*np.quantile(data, [0.75, 0.25], axis=0)) / 1.34)
    rules = {
        "scott": deviation * n ** (-1 / (d + 4)),
        "silverman": deviation * (4 / ((d + 2) * n)) ** (1 / (d + 4)),
        "silverman-robust": 0.9 * spread * n**-0.2,
    }
    for name, right in rules.items():
        assert_allclose(parzen.KDE(data, name).bandwidth, right, rtol=1e-12)
        assert_allclose(parzen.KDE(data, name, weights=np.full(n, 1e-300)).bandwidth, right, rtol=1e-12)


@pytest.mark.parametrize("bandwidth", ["scott", "silverman-robust", lambda data: data.std() / np.log(len(data))])
def test_repeats_equal_repeated_rows(bandwidth, rng):
    data, repeats = rng.standard_t(2, (30, 2)), rng.integers(0, 5, 30)
    counted, repeated = parzen.KDE(data, bandwidth, repeats=repeats), parzen.KDE(data.repeat(repeats, 0), bandwidth)
    assert_allclose(counted.bandwidth, repeated.bandwidth, rtol=1e-12)
    assert_allclose(counted.loo_logpdf().repeat(repeats), repeated.loo_logpdf(), atol=1e-12)


def test_weights_use_the_effective_size(rng):
    data, weights = rng.normal(size=50), rng.random(50)
    right = np.sqrt(np.cov(data, aweights=weights)) * (weights.sum() ** 2 / (weights**2).sum()) ** -0.2
    kde = parzen.KDE(np.r_[data, 1e9], "scott", weights=np.r_[weights, 0] * 1e300)
    assert_allclose(kde.bandwidth, right, rtol=1e-12)


def test_the_estimate_and_the_caller_share_nothing(rng):
    given = {"data": rng.normal(size=(60_000, 2)), "bandwidth": np.ones(2), "weights": rng.random(60_000)}
    points = rng.normal(size=(3, 2))
    before = copy.deepcopy([given, points])
    kde = parzen.KDE(**given)
    density = kde.pdf(points)
    np.testing.assert_equal([given, points], before)
    for array in [*given.values(), kde.bandwidth, kde.bandwidth_matrix]:
        array *= 3
    assert_array_equal(pickle.loads(pickle.dumps(kde)).pdf(points), density)
    with pytest.raises(ValueError, match="read-only"):
        kde.data[0] = 0


@pytest.mark.every_isa
@pytest.mark.parametrize(("d", "kernel"), [(1, "gaussian"), (3, "gaussian"), (2, "epanechnikov"), (6, "gaussian")])
def test_same_bits_whatever_came_before_and_from_any_thread(d, kernel, rng):
    data = rng.standard_t(4, (8000, d))
    calls = [2 * rng.standard_t(4, (m, d)) for m in [1, 1, 7, 2000, 1, 300, 40, 1]]
    right = [parzen.KDE(data, 0.3, kernel=kernel).logpdf(points) for points in calls]
    shared = parzen.KDE(data, 0.3, kernel=kernel)
    with ThreadPoolExecutor(8) as threads:
        np.testing.assert_equal(list(threads.map(shared.logpdf, calls * 3)), right * 3)


def test_pickle_holds_plain_values_and_a_version(rng):
    kde = parzen.KDE(FRAME, [[2, 1], [1, 2]], kernel="biweight", weights=[1, 2, 3, 4], repeats=[2, 1, 0, 1], rtol=1e-3)
    size = len(pickle.dumps(kde))
    scores = kde.loo_logpdf()
    stored = pickle.dumps(kde)
    assert len(stored) == size
    assert b"_core" not in stored.replace(b"numpy._core", b"")
    assert kde.__getstate__()["format"] == 1
    loaded = pickle.loads(stored)
    assert (loaded.names, loaded.kernel, loaded.rtol) == (("a", "b"), "biweight", 1e-3)
    assert_array_equal(loaded.loo_logpdf(), scores)


@pytest.mark.parametrize("engine", [-1, parzen._core.ENGINE_FOR_ONE_CALL + 1, 256])
def test_an_unknown_engine_is_refused(engine):
    with pytest.raises(ValueError, match="engine must be from 0 to"):
        type("Forced", (parzen.KDE,), {"_engine": engine})([0.0], 1.0)
