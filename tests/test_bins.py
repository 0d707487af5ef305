"""Where a histogram's edges go."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from parzen import Histogram

NUMPY_RULES = ["fd", "scott", "doane", "sturges", "rice", "sqrt", "stone"]
RULES = ["auto", "loo", *NUMPY_RULES]


def edges(*arguments, **options):
    return Histogram(*arguments, **options).edges[0]


class TestForms:
    def test_each_axis_has_its_own(self, rng):
        frame = pd.DataFrame(rng.random((64, 4)), columns=list("abcd"))
        by_name = Histogram(frame, {"a": 3, 1: [0, 0.1, 1], "c": "sturges"}, width={"d": 0.5}, range={"a": (0, None)})
        in_order = Histogram(
            frame, [3, [0, 0.1, 1], "sturges", None], width=[None] * 3 + [0.5], range=[(0, None), None, None, None]
        )
        assert by_name.shape == in_order.shape == (3, 2, 7, 2)
        assert_array_equal(by_name.edges[0], np.linspace(0, frame["a"].max(), 4))

    @pytest.mark.parametrize(
        ("options", "right"),
        [
            ({"width": 1}, [0, 1, 2, 3]),
            ({"width": 1, "origin": 10.5}, [-0.5, 0.5, 1.5, 2.5]),
            ({"width": 0.3, "range": (0, 0.9)}, [0, 0.3, 0.6, 0.9]),
            ({"width": 2, "range": (-1, 2)}, [-1, 1, 3]),
        ],
    )
    def test_width_and_origin(self, options, right):
        assert_array_equal(edges([0.2, 2], **options), right)

    @given(st.lists(st.floats(-100, 100), min_size=1), st.floats(0.01, 1e3), st.floats(-1e3, 1e3))
    def test_widths_cover_the_data_and_no_more(self, rows, width, origin):
        h = Histogram(rows, width=width, origin=origin)
        assert h.outside == 0
        assert h.counts[0] > 0
        assert h.counts[-1] > 0

    @pytest.mark.parametrize("value", [0, 3.0, 1e300, np.finfo(float).max])
    @pytest.mark.parametrize("bins", [*RULES, 10])
    def test_constant_column(self, value, bins):
        assert Histogram([value] * 5, bins).counts.max() == 5

    def test_absent_rows_do_not_stretch_the_range(self):
        assert_array_equal(edges([0, 1, 50, 99], 2, weights=[1, 1, 0, 1], repeats=[1, 1, 1, 0]), [0, 0.5, 1])

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ({"bins": 0}, "at least 1"),
            ({"bins": 2.5}, "whole number"),
            ({"bins": 10**30}, "more than 16777216"),
            ({"bins": "best"}, "unknown rule"),
            ({"bins": [0, 1, 1]}, "strictly increasing"),
            ({"bins": [0, np.inf]}, "finite"),
            ({"bins": []}, "at least two"),
            ({"bins": [0, 1], "range": (0, 2)}, "leave range out"),
            ({"bins": [0, 1, 3], "shifts": 2}, "equal width"),
            ({"bins": 100, "range": (1, 1 + 1e-15)}, "too narrow"),
            ({"bins": 3, "width": 1}, "give one of them"),
            ({"bins": 3, "range": (5, None)}, "give both ends"),
            ({"origin": 1}, "pass width"),
            ({"width": 0}, "positive"),
            ({"width": 1e-12}, "more than 16777216"),
            ({"range": (1, 0)}, "in order"),
            ({"range": (0, np.nan)}, "finite"),
            ({"range": 3}, "low, high"),
            ({"range": (0, 1, 2)}, "3 entries"),
            ({"shifts": 0}, "at least 1"),
            ({"shifts": 10**9}, "between 1 and"),
            ({"weights": [1, -1]}, "not negative"),
            ({"weights": [1, np.nan]}, "finite"),
            ({"weights": [0, 0]}, "zero"),
            ({"weights": [1e308, 1e308]}, "rescale"),
            ({"weights": [1]}, "one value per row"),
            ({"repeats": [1, 0.5]}, "whole"),
            ({"repeats": [2**53, 2**53]}, r"2\^53"),
        ],
    )
    def test_bad_arguments(self, options, message):
        with pytest.raises((ValueError, TypeError), match=message):
            Histogram([0.0, 1.0], **options)

    @pytest.mark.parametrize(
        "data", [[], 3.0, np.zeros((2, 2, 2)), np.zeros((2, 0)), ["a"], [1j], np.zeros((1, 10**5))]
    )
    def test_bad_data(self, data):
        with pytest.raises((ValueError, TypeError), match="data"):
            Histogram(data)

    def test_shifts_in_many_dimensions_are_refused(self):
        with pytest.raises(ValueError, match="fewer shifts"):
            Histogram(np.eye(20), 10, shifts=2)


class TestRules:
    @pytest.mark.every_isa
    @pytest.mark.filterwarnings("ignore:The number of bins estimated")
    @pytest.mark.parametrize("rule", NUMPY_RULES)
    @pytest.mark.parametrize("span", [None, (0.2, 4)])
    def test_numpy_rules(self, rng, rule, span):
        for n in 2, 3, 16, 27, 64, 100, 1000, 5000 if rule == "stone" else 100_000:
            rows = rng.gamma(2, size=n)
            assert_array_equal(edges(rows, rule, range=span), np.histogram_bin_edges(rows, rule, span))

    def test_auto(self, rng):
        rows = rng.normal(size=(5000, 3)) * [1, 10, 1e-9]
        assert_array_equal(edges(rows[:, 0]), np.histogram_bin_edges(rows[:, 0], "fd"))
        widths = 2 * np.subtract(*np.quantile(rows, [0.75, 0.25], axis=0)) * 5000 ** (-1 / 5)
        assert_array_equal(Histogram(rows).shape, np.ceil(np.ptp(rows, axis=0) / widths))

    @pytest.mark.parametrize("d", [1, 2])
    def test_loo_minimises_the_left_out_risk(self, rng, d):
        rows = np.repeat(np.r_[rng.normal(0, 0.2, 100), rng.normal(2, 1, 100)][:, None], d, axis=1)
        rows[:, 1:] = rng.permutation(rows[:, 1:])

        def risk(bins):
            counts, own = np.histogramdd(rows, bins)
            volume = np.prod([axis[1] - axis[0] for axis in own])
            return ((counts / 200) ** 2 - 2 * counts * (counts - 1) / (200 * 199)).sum() / volume

        assert Histogram(rows, "loo").shape == (min(range(1, 50), key=risk),) * d

    @pytest.mark.parametrize("rule", RULES)
    def test_repeats_and_equal_weights(self, rng, rule):
        rows, repeats = rng.normal(size=3000), rng.integers(0, 4, 3000)
        for data in rows, rows.round(1):
            assert_array_equal(edges(data, rule, repeats=repeats), edges(np.repeat(data, repeats), rule))
            assert_array_equal(edges(data[:900], rule, weights=np.full(900, 0.1)), edges(data[:900], rule))

    def test_quartiles_where_the_sample_misses_the_heavy_rows(self, rng):
        rows, repeats = rng.normal(size=50_000), np.ones(50_000, int)
        rows[[7, 20_001]], repeats[[7, 20_001]] = (2.5, 3.3), 100_000
        assert_array_equal(edges(rows, "fd", repeats=repeats), edges(np.repeat(rows, repeats), "fd"))

    @pytest.mark.parametrize("rule", RULES)
    @pytest.mark.parametrize(
        ("step", "offset", "dtype"), [(1, 0, "i8"), (0.1, 5, "f4"), (0.25, 1e9, "f8"), (1 / 3, 0.1, "f8")]
    )
    def test_rounded_data_fill_every_bin_alike(self, rng, rule, step, offset, dtype):
        values = (offset + step * np.arange(12)).astype(dtype)
        rows = rng.choice(values, 20_000)
        per_bin = np.histogram(values, edges(rows, rule))[0]
        assert per_bin.min() > 0
        assert len(set(per_bin[:-1])) <= 1
        h = Histogram(rows, rule, range=(values[1], values[-2]))
        assert (h.edges[0][0], h.edges[0][-1]) == (values[1], values[-2])
        assert h.counts.min() > 0

    def test_stray_values_do_not_hide_the_rounding(self, rng):
        rows = np.r_[rng.integers(0, 6, 900), [2.4137] * 20]
        assert_allclose(edges(rows), np.arange(7) - 0.5)

    def test_shifts_on_rounded_data_are_smooth(self):
        h = Histogram(np.repeat(np.arange(10) / 10, 1000), shifts=2)
        assert_allclose(h.pdf(np.linspace(0.1, 0.8, 99)), 1)

    @pytest.mark.parametrize("rule", RULES)
    @pytest.mark.parametrize(("d", "most"), [(1, 10_000), (2, 1000), (3, 100)])
    def test_outliers(self, rng, rule, d, most):
        for bulk in rng.random((300, d)), rng.integers(0, 5, (300, d)):
            for outlier in 1e5, 1e12, 1.7e308:
                h = Histogram(np.r_[bulk, np.full((1, d), outlier), np.full((1, d), -outlier)], rule)
                assert max(h.shape) <= most
                assert h.outside == 0

    @given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1), st.sampled_from(RULES))
    def test_any_data_are_covered(self, rows, rule):
        h = Histogram(rows + rows[:2], rule)
        assert h.outside == 0
        assert np.isfinite(h.logpdf(rows)).all()


def test_one_sequence_of_edges_serves_every_axis(rng):
    x, shared = rng.normal(size=(500, 2)), np.linspace(-3, 3, 7)
    assert_array_equal(Histogram(x, shared).counts, np.histogram2d(*x.T, shared)[0])
    assert Histogram(x, range(-2, 3)).shape == (4, 4)
    with pytest.raises(ValueError, match="3 entries"):
        Histogram(x, [3, 4, 5])


@pytest.mark.parametrize(("width", "digits"), [(0.1, 1), (0.05, 2), (0.3, 1), (0.001, 3)])
def test_a_decimal_width_gives_each_rounded_value_its_own_bin(width, digits):
    values = np.round(np.arange(-70, 200) * width, digits)
    histogram = Histogram(values, width=width)
    assert_array_equal(histogram.edges[0][:-1], values)
    assert_array_equal(histogram.counts, 1)


@pytest.mark.parametrize("rule", ["auto", "loo", "fd"])
@pytest.mark.parametrize(
    ("step", "offset", "digits"), [(2.54, 170, 1), (1 / 1.8, 160 / 9, 1), (1 / 3, 0, 2), (0.4536, 70, 1)]
)
def test_rules_line_up_with_converted_and_rounded_data(rule, step, offset, digits, rng):
    whole = np.round(rng.normal(0, 4, 50_000))
    histogram = Histogram(np.round(offset + step * whole, digits), rule)
    assert_array_equal(histogram.counts, np.bincount((whole - whole.min()).astype(int)))
