"""parzen.dask.histogram against the same calls in memory."""

import dask.array as da
import numpy as np
import pytest
from dask_layouts import assert_same_histogram, layouts, many, message, uneven
from numpy.testing import assert_array_equal

from parzen import Histogram
from parzen.dask import histogram, kde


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
