"""What every call of parzen.dask shares: weights that line up with chunks, refusals, and the cores."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask_layouts import assert_same_histogram, layouts, many, message, partitioned, refuse_to_compute, uneven, unknown
from numpy.testing import assert_allclose

import parzen
from parzen import KDE, Histogram
from parzen.dask import histogram, kde
from parzen.dask._threads import run_task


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
        computed = chunked(rows).compute()
        expected = message(KDE, computed, **options)
        assert "row 457" in expected
        assert message(kde, chunked(rows), **options) == expected
        assert message(kde(chunked(rows), 1.0, **options).pdf, [0, 0]) == expected
        del options["bounds"]
        if value != 99:
            assert message(histogram, chunked(rows), **options) == message(Histogram, computed, **options)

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
