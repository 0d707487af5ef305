"""Counts against numpy.histogramdd, and everything derived from them against its definition."""

import copy
import itertools
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from parzen import Histogram
from parzen._histogram import check_counted, chunk_extents, chunk_histogram

LARGEST = np.finfo(float).max


def numpy_counts(rows, edges, weights=None):
    with np.errstate(over="ignore", invalid="ignore"):
        return np.histogramdd(np.asarray(rows, float).reshape(len(rows), -1), edges, weights=weights)[0]


def around(edges):
    with np.errstate(over="ignore"):
        values = np.r_[edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf)]
    return values[np.isfinite(values)]


@pytest.mark.every_isa
class TestCounts:
    @pytest.mark.parametrize("n", [1, 15, 16, 257, 150_001])
    @pytest.mark.parametrize(("d", "bins"), [(1, 100), (1, 1_100_000), (2, 37), (3, 60), (5, 4)])
    def test_equal_bins(self, rng, n, d, bins):
        rows = rng.normal(size=(n, d))
        right, edges = np.histogramdd(rows, bins, [(-2, 2.5)] * d)
        for layout in rows, np.asfortranarray(rows):
            h = Histogram(layout, bins, range=(-2, 2.5))
            assert_array_equal(h.edges, edges)
            assert np.array_equal(h.counts, right)
            assert (h.total, h.outside) == (n, n - right.sum())

    @pytest.mark.parametrize("dtype", ["f8", "f4"])
    @pytest.mark.parametrize("span", [(0, 1), (-0.3, 0.7), (1e5, 1e5 + 7), (-1e-30, 3e-30)])
    def test_one_value_near_an_edge_among_clear_ones(self, span, dtype):
        edges = np.linspace(*span, 50)
        values = around(edges.astype(dtype))
        rows = np.full((len(values), 256), (edges[3] + edges[4]) / 2, dtype)
        rows[np.arange(len(values)), np.arange(len(values)) % 256] = values
        assert_array_equal(Histogram(rows.ravel(), 49, range=span).counts, numpy_counts(rows.ravel(), [edges]))

    @pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "i4"])
    @pytest.mark.parametrize("d", [1, 2, 3])
    @pytest.mark.parametrize("span", [(-10, 10), (-3, 3), (0, 7), (1e-13, 20 + 1e-13), (-1e-13, 40), (1e6, 1e6 + 2)])
    def test_every_value_on_or_beside_an_edge(self, rng, span, d, dtype):
        edges = [np.linspace(*np.add(span, k), 21 - 10 * (k % 2)) for k in range(d)]
        pools = [np.r_[around(own), around(own.astype("f4")), own + 1, own - 1, -2e9, own[0] - 2**20] for own in edges]
        rows = np.stack([rng.choice(pool, 3000) for pool in pools], 1).astype(dtype)
        weights = rng.integers(1, 9, 3000)
        for layout in rows, np.asfortranarray(rows), np.c_[rows, rows][:, :d]:
            assert_array_equal(Histogram(layout, edges).counts, numpy_counts(rows, edges))
            assert_array_equal(Histogram(layout, edges, weights=weights).counts, numpy_counts(rows, edges, weights))

    @pytest.mark.parametrize("dtype", ["f8", "f4"])
    @pytest.mark.parametrize("d", [1, 2, 3])
    @pytest.mark.parametrize("span", [(0, 20), (1e-13, 20 + 1e-13), (-1, 6)])
    def test_whole_floats_and_one_just_below_an_edge(self, rng, span, d, dtype):
        for row in range(1000, 1016):
            rows = rng.integers(-2, 23, (2000, d)).astype(dtype)
            rows[row] = 3
            rows[row, row % d] = np.nextafter(np.array(6 if row % 2 else 0, dtype), np.array(-9, dtype))
            for layout in rows, np.asfortranarray(rows):
                h = Histogram(layout, 20, range=span)
                assert_array_equal(h.counts, numpy_counts(rows, h.edges))

    @pytest.mark.parametrize("d", [1, 2, 3])
    @pytest.mark.parametrize("far", [2**51 - 1, 2**51, -(2**51), -(2**51) - 1, 2**62, -(2**63), 0x3CC0 << 48])
    def test_one_far_integer_among_near_ones(self, rng, far, d):
        rows = rng.integers(0, 9, (1500, d))
        rows[700, -1] = far
        for span in (0, 8), (-(2.0**63), 2.0**63):
            h = Histogram(rows, 8, range=span)
            assert_array_equal(h.counts, numpy_counts(rows, h.edges))
        rows[700, -1] = 2**53 + 1
        with pytest.raises(ValueError, match=r"beyond 2\^53"):
            Histogram(rows, 8, range=(0, 8))

    @pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
    def test_non_finite_data_among_values_on_edges(self, bad):
        frame = pd.DataFrame({"a": np.arange(2000.0) % 9, "b": 1.0})
        frame.loc[1000, "b"] = bad
        with pytest.raises(ValueError, match="finite, but column 'b'"):
            Histogram(frame, 8, range=(0, 8))

    @given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=40, unique=True))
    def test_any_edges(self, values):
        edges = np.sort(values)
        rows = np.r_[around(edges), -LARGEST, 0, LARGEST]
        assert_array_equal(Histogram(rows, edges).counts, numpy_counts(rows, [edges]))

    @pytest.mark.parametrize(
        "span",
        [(-LARGEST, LARGEST), (1e308, LARGEST), (0, 7e-323), (-1e-310, 3e-308), (1, 1 + 1e-14), (-5e-324, LARGEST)],
    )
    @pytest.mark.parametrize("bins", [1, 2, 9])
    def test_extreme_ranges(self, span, bins):
        (edges,) = Histogram([0.0], bins, range=span).edges
        assert (edges[0], edges[-1], len(edges)) == (*span, bins + 1)
        rows = np.tile(around(edges), 16)
        h = Histogram(rows, bins, range=span)
        assert_array_equal(h.counts, numpy_counts(rows, [edges]))
        assert np.isfinite(h.logpdf(edges)).all()

    @pytest.mark.parametrize("edges", [np.geomspace(1e-9, 10, 300), np.r_[0, np.linspace(1, 1.001, 5000), 9]])
    def test_crowded_edges(self, rng, edges):
        rows = np.r_[rng.lognormal(-3, 5, 5000), around(edges)]
        assert_array_equal(Histogram(rows, edges).counts, numpy_counts(rows, [edges]))

    @pytest.mark.parametrize("dtype", [*"?bBhHiIlLefdg", ">f8", ">i4", "O"])
    def test_types_and_strides(self, rng, dtype):
        rows = rng.uniform(0, 100, (1200, 4)).astype(dtype)
        for view in rows, rows[::-2, 1::2], rows[:, 2], np.broadcast_to(rows[0], (300, 4)):
            h = Histogram(view, 7)
            assert_array_equal(h.counts, numpy_counts(view, 7))

    def test_unaligned(self, rng):
        records = np.zeros(600, [("flag", "u1"), ("x", "f8")])
        records["x"] = rng.random(600)
        assert_array_equal(Histogram(records["x"], 9, weights=records["x"] > 0).counts, numpy_counts(records["x"], 9))

    @pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, np.uint64(0x7FF80000_12345678).view(float)])
    @pytest.mark.parametrize("bins", [5, "auto", [[0, 0.1, 1]] * 2, 5000])
    @pytest.mark.parametrize("row", [0, 300, 999])
    def test_non_finite_data(self, rng, bad, bins, row):
        rows = rng.random((1000, 2))
        rows[row, 1] = bad
        for span in None, (0, 1):
            with pytest.raises(ValueError, match="finite, but column 1"):
                Histogram(rows, bins, range=span)

    @pytest.mark.parametrize(("d", "bins"), [(1, 30), (2, 150), (3, 150)])
    def test_weights_and_repeats(self, rng, d, bins):
        rows, weights, repeats = rng.normal(size=(200_000, d)), rng.random(200_000), rng.integers(0, 3, 200_000)
        h = Histogram(rows, bins, range=(-2, 2), weights=weights, repeats=repeats)
        assert np.allclose(h.counts, numpy_counts(rows, h.edges, weights * repeats), rtol=1e-12, atol=0)
        assert_allclose(h.total, weights @ repeats, rtol=1e-12)
        assert np.array_equal(h.counts, Histogram(rows, h.edges, weights=weights, repeats=repeats).counts)


class TestLargeNumbers:
    def test_past_two_to_the_32_in_one_bin(self):
        h = Histogram([0.5, 0.5, 1.5], [0, 1, 2], repeats=[2**32, 2**40 + 1, 1])
        assert (h + h).counts.tolist() == [2**33 + 2**41 + 2, 2]

    def test_exact_integers_are_binned(self):
        rows = 2**60 + 256 * np.arange(8)
        assert_array_equal(Histogram(rows, rows[::2]).counts, [2, 2, 3])

    @pytest.mark.parametrize(
        "call",
        [
            lambda big: Histogram(np.array([0, big]), 2),
            lambda big: Histogram(np.array([0, big], np.uint64), 2, range=(0, 2.0**53)),
            lambda big: Histogram([0.5, big], 2),
            lambda big: Histogram([0, big**2], 2),
            lambda big: Histogram(pd.DataFrame({"a": [0, big], "b": [0.5, 1]}), 2),
            lambda big: Histogram([0], [0, big]),
            lambda big: Histogram([0], 2, range=(0, big)),
            lambda big: Histogram([0], 2).pdf(big),
            lambda big: Histogram([0], 2).pdf(np.array([big])),
            lambda big: Histogram([[0, 0]], 2).pdf(pd.DataFrame({"a": [big], "b": [0.5]})),
        ],
    )
    def test_inexact_integers_are_refused(self, call):
        with pytest.raises(ValueError, match=r"beyond 2\^53"):
            call(2**53 + 1)

    @pytest.mark.parametrize("scale", [1e-300, 1e-3, 1e300])
    def test_scale_of_weights_is_irrelevant(self, rng, scale):
        rows, weights = rng.normal(size=700), rng.random(700)
        plain, scaled = Histogram(rows, weights=weights), Histogram(rows, weights=scale * weights)
        assert_allclose(scaled.density, plain.density, rtol=1e-12)
        assert_allclose(scaled.stderr(), plain.stderr(), rtol=1e-12)

    @pytest.mark.parametrize("width", [1e-30, 1e30])
    def test_volume_beyond_doubles(self, width):
        h = Histogram(np.zeros((1, 100)), 1, range=(0, width))
        assert_allclose(h.logpdf(np.zeros(100)), -100 * np.log(width))
        assert h.pdf(np.zeros(100)) == (np.inf if width < 1 else 0)


class TestDensity:
    @pytest.fixture
    def rows(self, rng):
        return rng.normal(size=(3000, 2))

    @pytest.mark.every_isa
    def test_against_the_definition(self, rows, rng):
        edges = [np.array([-2, -1, 0.5, 2]), np.linspace(-1, 3, 9)]
        h = Histogram(rows, edges)
        pmf, volume = numpy_counts(rows, edges) / 3000, np.outer(*map(np.diff, edges))
        assert_allclose(h.pmf, pmf)
        assert_allclose(h.density, pmf / volume)
        assert_allclose(h.stderr(), np.sqrt(pmf * (1 - pmf) / 3000) / volume)
        points = np.r_[rng.normal(size=(300, 2)), list(itertools.product(*edges))]
        cells = np.array([numpy_counts([point], edges) for point in points])
        right = (cells * pmf / volume).sum((1, 2))
        assert_allclose(h.pdf(points), right)
        assert_allclose(np.exp(h.logpdf(points)), right)
        assert_allclose(h.stderr(points), (cells * h.stderr()).sum((1, 2)))

    def test_points(self):
        h = Histogram([0.5, 1.5], [0, 1, 2])
        assert type(h.pdf(0.5)) is np.float64
        assert h.pdf([]).shape == (0,)
        assert_array_equal(h.pdf([0.5, np.nan, np.inf, -np.inf]), [0.5, np.nan, 0, 0])
        assert_array_equal(Histogram([[0, 0]], 1).logpdf([[9, np.nan], [0, 0], [9, 0]]), [np.nan, 0, -np.inf])

    def test_standard_error_uses_the_effective_size(self):
        h = Histogram([0.5, 1.5], [0, 1, 2], weights=[1, 3], repeats=[3, 1])
        assert_allclose(h.stderr(0.5), np.sqrt(0.25 / (36 / 12)))

    def test_sample(self, rows):
        h = Histogram(rows, [[-2, 0, 0.1, 2], [0, 1, 3]])
        points = h.sample(100_000, rng=1)
        halves = [np.sort(np.r_[edges, (edges[1:] + edges[:-1]) / 2]) for edges in h.edges]
        expected = np.kron(h.counts / h.counts.sum(), np.ones((2, 2))) * 25_000
        assert np.all(np.abs(numpy_counts(points, halves) - expected) < 4.5 * np.sqrt(expected))
        assert_array_equal(points, h.sample(100_000, np.random.default_rng(1)))
        assert h.sample(0).shape == (0, 2)
        with pytest.raises(ValueError, match="nothing to sample"):
            Histogram([5.0], [0, 1]).sample(1)

    def test_marginal(self, rng):
        frame = pd.DataFrame(rng.normal(size=(500, 3)), columns=["a", "b", "c"])
        h = Histogram(frame, [3, 4, 5], range=(-1, 1))
        part = h.marginal(["c", 0])
        assert (part.names, part.total, part.outside) == (("c", "a"), 500, h.outside)
        assert_array_equal(part.counts, h.counts.sum(1).T)
        assert_array_equal(h.marginal("b").counts, h.counts.sum((0, 2)))
        for axes in [], [0, "a"], 3, "z":
            with pytest.raises(ValueError, match="axes"):
                h.marginal(axes)

    def test_is_immutable_and_owns_its_state(self):
        edges = np.array([0.0, 1, 2])
        h = Histogram([0.5], edges)
        edges += 5
        assert h.pdf(0.5) == 1
        assert not any(array.flags.writeable for array in (*h.edges, h.counts, h.pmf, h.density))

    def test_repr(self):
        h = Histogram(pd.DataFrame({"a": [0, 9], "b": [0, 0]}), [2, 3], range=(0, 1))
        assert repr(h) == "Histogram(names=('a', 'b'), bins=2 × 3, total=2, outside=1)"


class TestManyDimensions:
    @pytest.mark.every_isa
    @pytest.mark.parametrize(("d", "n"), [(9, 140_000), (20, 3000), (100, 3000)])
    def test_against_sorting(self, rng, d, n):
        cells = rng.integers(0, 10, (n * 2 // 3, d))[rng.integers(0, n * 2 // 3, n)]
        rows = cells + rng.random((n, d))
        rows[0, -1] = rows[1, 0] = 11
        h = Histogram(rows, 10, range=(0, 10))
        keys = np.ascontiguousarray(cells[2:], np.uint8).view(f"S{d}").ravel()
        _, first, inverse, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
        assert np.array_equal(h.occupied()[0], cells[2:][first])
        assert np.array_equal(h.occupied()[1], counts)
        assert h.outside == 2
        assert_allclose(h.pdf(rows), np.r_[0, 0, counts[inverse] / n])
        assert_array_equal(h.marginal([d - 1, 2]).counts, numpy_counts(rows[2:, [d - 1, 2]], h.edges[:2]))
        assert np.all(h.pdf(h.sample(100, rng)) > 0)

    @pytest.mark.parametrize("name", ["counts", "pmf", "density"])
    def test_dense_arrays_are_refused(self, name):
        with pytest.raises(ValueError, match=r"10\^20 cells.*occupied"):
            getattr(Histogram(np.eye(20), 10), name)
        with pytest.raises(ValueError, match=r"64 axes.*occupied"):
            getattr(Histogram(np.eye(70), 1), name)


class TestShifts:
    @pytest.mark.parametrize(("d", "m"), [(1, 2), (1, 7), (2, 3)])
    def test_is_the_average_of_shifted_histograms(self, rng, d, m):
        rows, points = rng.normal(size=(400, d)), rng.uniform(-1, 1, (30, d))
        h = Histogram(rows, 4, range=(-1, 1), shifts=m)
        shares = np.zeros((30, 400))
        for offset in itertools.product(np.arange(m) / m, repeat=d):
            shares += (np.floor(2 * points + offset)[:, None] == np.floor(2 * rows + offset)).all(2) * (2 / m) ** d
        assert_allclose(h.pdf(points), shares.mean(1))
        assert_allclose(h.stderr(points), shares.std(1) / 20)
        assert_allclose(h.counts.sum() + h.outside, 400)

    def test_no_mass_is_lost_and_marginals_agree(self, rng):
        h = Histogram(rng.random((300, 2)), shifts=5)
        assert h.outside == 0
        assert_allclose(h.pmf.sum(), 1)
        assert_allclose(h.marginal(1).counts, h.counts.sum(0))


class TestChunks:
    @pytest.mark.parametrize(("d", "shifts"), [(1, 1), (2, 3), (5, 1), (12, 1)])
    def test_sum_of_chunks(self, rng, d, shifts):
        rows, weights = rng.normal(size=(20_000, d)), rng.random(20_000)
        rows[5:9], weights[5:9] = 100, 0
        parts = list(zip(np.split(rows, [0, 5, 9, 10, 900]), np.split(weights, [0, 5, 9, 10, 900]), strict=True))
        extents = np.array([chunk_extents(*part) for part in parts])
        edges = Histogram(np.array([extents[:, 0].min(0), extents[:, 1].max(0)]), 10).edges
        total = check_counted(sum(chunk_histogram(x, edges, weights=w, shifts=shifts) for x, w in parts))
        whole = Histogram(rows, 10, weights=weights, shifts=shifts)
        assert_array_equal(total.edges, whole.edges)
        assert_array_equal(total.occupied()[0], whole.occupied()[0])
        assert_allclose(total.pdf(rows), whole.pdf(rows), rtol=1e-12)
        assert_allclose(total.stderr(rows), whole.stderr(rows), rtol=1e-10)

    def test_nothing_counted(self):
        empty = pickle.loads(pickle.dumps(chunk_histogram([], (np.arange(3.0),))))
        with pytest.raises(ValueError, match="at least one row must count"):
            check_counted(empty + empty)

    def test_unlike_histograms_do_not_add(self):
        h = Histogram(pd.Series([0.5], name="a"), [0, 1])
        for other in Histogram([0.5], [0, 1 + 1e-15]), Histogram([[0, 0]]), Histogram(pd.Series([0], name="b"), [0, 1]):
            with pytest.raises(ValueError, match="add only if"):
                h + other
        with pytest.raises(TypeError):
            h + 1

    def test_data_are_read_in_place(self, rng, tmp_path):
        np.save(tmp_path / "rows.npy", rng.random((300_000, 2), np.float32))
        mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
        columns = {"a": np.array(mapped[:, 0]), "b": mapped[:, 1].astype(float)}
        for data in mapped, pd.DataFrame(columns), pl.DataFrame(columns):
            tracemalloc.start()
            h = Histogram(data, 10, range=(0, 1), weights=mapped[:, 0])
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            assert peak < 250_000
            assert_allclose(h.counts, numpy_counts(mapped, h.edges, mapped[:, 0].astype(float)))


class TestPickles:
    @pytest.mark.parametrize(("d", "shifts"), [(1, 1), (2, 4), (30, 1)])
    def test_round_trip(self, rng, d, shifts):
        frame = pd.DataFrame(rng.normal(size=(200, d)))
        h = Histogram(frame, 5, range=(-3, 3), weights=rng.random(200), shifts=shifts)
        assert b"_histogram" not in pickle.dumps(h)
        for loaded in pickle.loads(pickle.dumps(h)), copy.deepcopy(h):
            assert repr(loaded) == repr(h)
            assert_array_equal(loaded.stderr(frame), h.stderr(frame))
            assert_array_equal(loaded.sample(9, 0), h.sample(9, 0))

    @pytest.mark.parametrize(
        "damage",
        [
            {"counts": np.ones(3)},
            {"counts": np.array([3.0, -1])},
            {"cells": np.array([0, 7], np.uint32)},
            {"edges": (np.array([0.0, 2, 1]),)},
            {"edges": ()},
            {"total": 7.0},
            {"effective_size": np.nan},
            {"shifts": 0},
            {"names": ("a", "b")},
        ],
    )
    def test_damage(self, damage):
        state = Histogram([0, 1], 2).__getstate__() | damage
        with pytest.raises(pickle.UnpicklingError, match="damaged"):
            Histogram.__new__(Histogram).__setstate__(state)


@pytest.mark.every_isa
@pytest.mark.parametrize("method", ["pdf", "logpdf", "stderr"])
@pytest.mark.parametrize(("d", "options"), [(1, {}), (2, {}), (3, {}), (2, {"shifts": 3})])
def test_many_points_get_what_a_few_do(method, d, options, rng):
    """More points than cells go through a table of the cells."""
    at = getattr(Histogram(rng.normal(size=(60, d)), 5, **options), method)
    points = np.r_[rng.normal(0, 2, (2997, d)), np.full((3, d), [[np.nan], [np.inf], [-1e300]])]
    assert_array_equal(at(points), np.concatenate([at(part) for part in np.split(points, 200)]))
