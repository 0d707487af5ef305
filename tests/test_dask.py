"""parzen.dask on Dask's local schedulers, against the same calls in memory."""

import pickle
import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import parzen
from parzen import KDE, Histogram
from parzen.dask import histogram, kde
from parzen.dask._threads import run_task

RULES = ["scott", "silverman", "silverman-robust"]


def uneven(values):
    """Chunks that include empty ones and one of a single row."""
    n = len(values)
    return da.from_array(values, ((0, 1, n // 3, 0, n // 2, n - 1 - n // 3 - n // 2, 0), *[1] * (values.ndim - 1)))


def unknown(values):
    return uneven(values)[uneven(np.ones(len(values), bool))]


def partitioned(values):
    return dd.from_pandas(pd.DataFrame(values).add_prefix("c"), npartitions=4)


def many(values):
    return da.from_array(values, (len(values) // 19, *values.shape[1:]))


layouts = pytest.mark.parametrize("chunked", [uneven, unknown, partitioned, many])


def refuse_to_compute(*_, **__):
    raise AssertionError("something was computed")


def message(call, *arguments, **options):
    with pytest.raises((ValueError, TypeError)) as caught:
        call(*arguments, **options)
    return str(caught.value)


def assert_same_histogram(actual, expected):
    for own, other in zip(actual.edges, expected.edges, strict=True):
        assert_array_equal(own, other)
    assert_array_equal(actual.occupied()[0], expected.occupied()[0])
    assert_allclose(actual.occupied()[1], expected.occupied()[1], rtol=1e-12)
    assert_allclose([actual.total, actual.outside], [expected.total, expected.outside], rtol=1e-12, atol=1e-9)


@pytest.fixture
def rows(rng):
    return rng.normal(size=(600, 2)) @ [[1, 0.5], [0, 2]]


class TestHistogram:
    @layouts
    @pytest.mark.parametrize(
        "options",
        [{}, {"bins": 7}, {"bins": 5, "range": (-1, 2)}, {"width": 0.5, "range": (0, None)}, {"shifts": 3}],
        ids=str,
    )
    def test_equals_in_memory(self, rows, chunked, options):
        actual, expected = histogram(chunked(rows), **options), Histogram(rows, **options)
        assert type(actual) is Histogram
        assert_same_histogram(actual, expected)
        assert_array_equal(actual.counts, expected.counts)

    @pytest.mark.parametrize("bins", ["loo", "stone", "doane", ["fd", [-9, 0, 1]]], ids=str)
    def test_rules_on_small_data_with_weights(self, rng, rows, bins):
        masses = {"weights": rng.random(600) * (rows[:, 0] < 2), "repeats": rng.integers(3, size=600)}
        assert_same_histogram(histogram(uneven(rows), bins, **masses), Histogram(rows, bins, **masses))

    @pytest.mark.parametrize(
        ("bins", "slack"), [("auto", 0.03), ("scott", 0.03), ("sturges", 0), ("sqrt", 0), ("rice", 0), ("loo", 0.6)]
    )
    def test_rules_are_scaled_to_the_full_size(self, rng, monkeypatch, bins, slack):
        monkeypatch.setattr("parzen.dask._histogram._SAMPLED_NUMBERS", 10_000)
        values = np.sort(rng.normal(size=200_000))
        actual = histogram(many(values), bins)
        expected = Histogram(values, "auto" if bins == "loo" else bins)
        assert actual.shape[0] == pytest.approx(expected.shape[0], rel=slack)
        assert_array_equal(actual.edges[0][[0, -1]], values[[0, -1]])
        assert_array_equal(actual.counts, np.histogram(values, actual.edges[0])[0])

    def test_sampled_rules_heed_rounding_and_a_narrow_range(self, rng, monkeypatch):
        monkeypatch.setattr("parzen.dask._histogram._SAMPLED_NUMBERS", 4000)
        values = rng.normal(size=200_000)
        assert_same_histogram(histogram(many(values.round(1))), Histogram(values.round(1)))
        assert_same_histogram(histogram(many(values), range=(3, None)), Histogram(values, range=(3, None)))

    def test_sparse_cells_and_integers(self, rng):
        table = rng.integers(100, size=(300, 12), dtype=np.int16)
        assert_same_histogram(histogram(many(table), 10), Histogram(table, 10))
        assert "2^53" in message(histogram, da.from_array(np.array([0, 2**53 + 1])), 2)

    def test_given_edges_take_one_pass(self, rows):
        reads = []
        data = da.from_array(rows, (200, 2)).map_blocks(lambda block: reads.append(1) or block, meta=rows[:0])
        histogram(data, 5, range=(0, 1))
        kde(data, 0.5).grid(8, (-3, 3))
        assert len(reads) == 6


class TestWeights:
    @layouts
    @pytest.mark.parametrize(
        "held", [np.asarray, list, many, unknown, lambda w: dd.from_pandas(pd.Series(w), npartitions=7)]
    )
    def test_chunked_unlike_the_data(self, rows, chunked, held):
        weights = np.arange(600.0) ** 3 * (np.arange(600) > 250)
        assert_same_histogram(histogram(chunked(rows), 6, weights=held(weights)), Histogram(rows, 6, weights=weights))

    def test_columns_of_the_frame(self, rng, rows):
        frame = pd.DataFrame(rows, columns=["a", "b"]).assign(w=rng.random(600), r=rng.integers(4, size=600))
        lazy = dd.from_pandas(frame, npartitions=5)
        lazy, frame = lazy[lazy.a > -1].shuffle("r"), frame[frame.a > -1]
        expected = KDE(frame[["a", "b"]], "scott", weights=frame.w, repeats=frame.r, rtol=0)
        by_name = kde(lazy, "scott", weights="w", repeats="r")
        by_series = kde(lazy[["a", "b"]], "scott", weights=2 * lazy.w, repeats=lazy.r)
        for actual in by_name, by_series:
            assert actual.names == actual.grid(4).names == ("a", "b")
            assert_allclose(actual.pdf(frame[["w", "b", "a"]]), expected.pdf(frame), rtol=1e-6)
        one = histogram(lazy.a, 4, weights=lazy.w)
        assert one.names == ("a",)
        assert_same_histogram(one, Histogram(frame.a, 4, weights=frame.w))
        assert histogram(lazy.a.rename(None), 4).names is None

    @pytest.mark.parametrize("scale", [1e-300, 1e305])
    def test_any_scale(self, rng, rows, scale):
        weights = np.sort(rng.random(600) ** 4)
        actual, expected = kde(many(rows), "scott", weights=weights * scale), KDE(rows, "scott", weights=weights)
        assert_allclose(actual.bandwidth, expected.bandwidth, rtol=1e-12)
        assert_allclose(actual.pdf(rows), expected.pdf(rows), rtol=2e-6)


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


class TestLazyQueries:
    @pytest.mark.parametrize(
        "fit", [KDE, Histogram, parzen.Gaussian, parzen.Bernoulli, lambda rows: kde(uneven(rows), 1.0)]
    )
    @pytest.mark.parametrize("chunked", [uneven, unknown, partitioned])
    def test_scores(self, rows, fit, chunked):
        rows = rows[:60] > 0 if fit is parzen.Bernoulli else rows[:60]
        density, points = fit(rows), chunked(rows)
        with dask.config.set(scheduler=refuse_to_compute):
            lazy = density.pdf(points), density.logpdf(points)
        assert all(isinstance(scores, da.Array) for scores in lazy)
        assert_allclose(dask.compute(*lazy), [density.pdf(rows), density.logpdf(rows)], rtol=2e-6, atol=2e-6)

    def test_shapes(self, rows):
        line, plane, points = KDE(rows[:, 0], 1.0, rtol=0), KDE(rows, 1.0, rtol=0), uneven(rows)
        assert plane.pdf(points).chunks == points.chunks[:1]
        assert_allclose(plane.pdf(points[5]).compute(), plane.pdf(rows[5]), strict=True)
        assert_allclose(plane.pdf(points)[7:9].compute(), plane.pdf(rows[7:9]))
        assert_allclose(line.pdf(points[5, 0]).compute(), line.pdf(rows[5, 0]), strict=True)
        assert_allclose(line.cdf(points[:, 1]).compute(), line.cdf(rows[:, 1]))
        assert_allclose(line.pdf(partitioned(rows).c1).compute(), line.pdf(rows[:, 1]))
        assert message(plane.pdf, points[:, :1]) == message(plane.pdf, rows[:, :1])

    def test_parquet_is_matched_by_name(self, rows, tmp_path):
        partitioned(rows).assign(label="text").to_parquet(tmp_path)
        frame = dd.read_parquet(tmp_path)
        expected = KDE(pd.DataFrame(rows[:, ::-1], columns=["c1", "c0"]), [1.0, 2.0], rtol=0)
        for density in expected, kde(frame[["c1", "c0"]], [1.0, 2.0]):
            assert_allclose(density.pdf(frame).compute(), expected.pdf(rows[:, ::-1]), rtol=1e-6)
            assert "lacks the data's column(s) ['c0']" in message(density.pdf, frame[["c1"]])
        scored = frame.assign(score=expected.pdf(frame))[["c0", "score"]].compute()
        assert_allclose(scored.score, expected.pdf(rows[:, ::-1]))

    @pytest.mark.parametrize("fit", [KDE, Histogram, parzen.Gaussian])
    def test_in_memory_densities_compute_their_data(self, rows, fit):
        for data in uneven(rows), unknown(rows):
            assert_array_equal(
                fit(data, weights=unknown(np.ones(600))).pdf(rows), fit(rows, weights=[1] * 600).pdf(rows)
            )
        assert fit(uneven(rows[:, 0])).names is None

    def test_numpy_calls_do_not_import_dask(self):
        calls = "parzen.KDE([0, 1, 3]).pdf([1]); parzen.Histogram([1]).pdf(1)"
        code = f"import sys, parzen; {calls}; assert 'dask' not in sys.modules"
        subprocess.run([sys.executable, "-c", code], check=True)


class TestRefusals:
    @layouts
    @pytest.mark.parametrize(
        ("argument", "value"),
        [("data", np.nan), ("data", -np.inf), ("data", 99), ("weights", -1), ("weights", np.nan), ("repeats", 0.5)],
    )
    def test_a_bad_value_reads_as_in_memory(self, rows, chunked, argument, value):
        options = {"bounds": {1: (None, 50)}}
        if argument == "data":
            rows[457, 1] = value
        else:
            options[argument] = np.where(np.arange(600) == 457, value, 1)
        expected = message(KDE, rows, **options)
        assert "row 457" in expected
        assert message(kde, chunked(rows), **options) == expected
        assert message(kde(chunked(rows), 1.0, **options).pdf, [0, 0]) == expected
        del options["bounds"]
        if value != 99:
            assert message(histogram, chunked(rows), **options) == message(Histogram, rows, **options)

    def test_a_row_whose_place_is_unknown_says_so(self, rows):
        rows[457, 0] = np.nan
        assert "row 256 of one chunk" in message(kde(unknown(rows), 1.0).pdf(da.zeros((3, 2))).compute)

    def test_a_chunk_of_weight_zero_is_checked(self, rows):
        rows[3, 0] = np.nan
        assert "NaN at row 3," in message(kde, uneven(rows), weights=np.arange(600) > 300)

    @pytest.mark.parametrize("call", [histogram, kde, lambda *data, **more: kde(*data, 1.0, **more).grid()])
    def test_nothing_to_count(self, rows, call):
        data = uneven(rows)
        assert "empty" in message(call, data[data[:, 0] > 99])
        assert "empty" in message(call, data[:0])
        assert "all zero" in message(call, data, weights=np.zeros(600))

    @pytest.mark.parametrize("method", ["scott", "auto"])
    def test_no_spread(self, rows, method):
        frame = partitioned(rows).assign(flat=3.0)
        assert message(kde, frame, method) == message(KDE, frame.compute(), method)
        assert message(kde, da.ones(1), method) == message(KDE, [1], method)

    def test_bad_arguments_cost_no_pass(self, rows):
        data, frame = uneven(rows), partitioned(rows)
        with dask.config.set(scheduler=refuse_to_compute):
            for options in {"bandwidth": "best"}, {"bandwidth": -1}, {"kernel": "round"}, {"rtol": 1}, {"bounds": 3}:
                assert message(kde, data, **options) == message(KDE, rows, **options)
            for options in {"bins": "best"}, {"bins": 0}, {"shifts": 0}, {"range": (1, 0)}, {"width": -1}:
                assert message(histogram, data, **options) == message(Histogram, rows, **options)
            assert message(kde, data, weights=da.ones(5)) == message(KDE, rows, weights=np.ones(5))
            assert message(kde, data[None]) == message(KDE, rows[None])
            assert "complex" in message(kde, data * 1j)
            assert "adaptive" in message(kde, data, adaptive=True)
            assert "function" in message(kde, data, np.std)
            assert "Dask array" in message(kde, rows)
            assert "names the column 'w'" in message(kde, frame, weights="w")

    def test_text_columns(self, rows):
        frame = partitioned(rows).assign(label="text")
        for lazy, in_memory in (kde, KDE), (histogram, Histogram):
            assert message(lazy, frame) == message(in_memory, frame.compute())


@pytest.mark.parametrize(
    ("scheduler", "tasks", "is_alone"), [("threads", None, False), ("threads", 1, True), ("sync", None, True)]
)
def test_tasks_share_the_cores(scheduler, tasks, is_alone):
    allowed = parzen.config()["threads"]
    with dask.config.set(scheduler=scheduler, num_workers=allowed):
        used = dask.delayed(run_task)(parzen.config, tasks).compute()["threads"]
    assert used == (allowed if is_alone else 1)
    assert parzen.config()["threads"] == allowed


def test_weights_stay_on_their_rows_after_a_shuffle():
    table = pd.DataFrame({"x": np.arange(400.0), "group": np.arange(400) % 30})
    groups = dd.from_pandas(pd.DataFrame({"group": range(30)}), npartitions=3)
    merged = dd.from_pandas(table, npartitions=5).merge(groups, on="group")
    density = KDE(table[["x"]][:100], 30.0)
    for weights, right in [
        (density.pdf(merged), density.pdf(table)),
        (merged.map_partitions(lambda part: part.x), table.x),
    ]:
        assert_allclose(histogram(merged.x, 4, weights=weights).counts, Histogram(table.x, 4, weights=right).counts)
    with pytest.raises(ValueError, match="persist the frame first"):
        histogram(merged.x.to_dask_array(), 4, weights=(2 * merged.x).to_dask_array())
    kept = merged.persist()
    counts = histogram(kept.x.to_dask_array(), 4, weights=kept.x.to_dask_array()).counts
    assert_allclose(counts, Histogram(table.x, 4, weights=table.x).counts)
