"""Pictures, reprs and progress bars."""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import parzen
from parzen._progress import tracked

NAMES = ["cost in $ per $\\bad{", "_b", 0]
DENSITIES = [
    lambda data: parzen.KDE(data, "scott"),
    lambda data: parzen.KDE(data, "scott", kernel="epanechnikov"),
    lambda data: parzen.Histogram(data, 5),
    parzen.Gaussian,
]


@pytest.fixture(autouse=True)
def _no_windows():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.mark.parametrize("make", DENSITIES)
@pytest.mark.parametrize("d", [1, 2, 3])
def test_every_density_draws_with_its_names_as_plain_text(make, d, rng):
    drawn = make(pd.DataFrame(rng.normal(size=(60, d)), columns=NAMES[:d])).plot(label="$\\bad{$")
    ax = drawn[-1, 0] if d > 2 else drawn
    ax.figure.draw_without_rendering()
    assert (ax.get_xlabel(), ax.get_ylabel()) == (NAMES[0], ["density", "_b", "0"][d - 1])
    assert ax.has_data()


def test_curve_band_and_rug():
    kde = parzen.KDE([0.1, 0.5, 0.6, 0.9], 0.2, weights=[1, 0, 1, 2], bounds=(0, 1))
    ax = plt.subplots()[1]
    assert kde.plot(ax) is ax
    (x, y), marks = ax.lines[0].get_data(), ax.lines[1].get_xdata()
    assert_allclose(y, kde.pdf(x), rtol=1e-5)
    assert_allclose(ax.collections[0].get_paths()[0].vertices[:, 1].max(), (y + 2 * kde.stderr(x)).max())
    assert_array_equal(marks, [0.1, 0.6, 0.9])
    assert ax.get_xlim() == (0, 1)


def test_narrow_peaks_far_apart_are_drawn():
    x, y = parzen.KDE([0, 1e6], 1.0).plot().lines[0].get_data()
    assert_allclose([y[x < 10].max(), y[x > 10].max()], 0.5 / np.sqrt(2 * np.pi), rtol=1e-3)
    assert np.interp(100, x, y) < 1e-6
    contours = parzen.KDE([[0, 0], [1e6, 1e6]] * 2, 1.0).plot().collections[0]
    corners = np.vstack([path.vertices for path in contours.get_paths()])
    assert set(np.round(corners.ravel(), -1)) == {0, 1e6}


def test_an_outlier_does_not_hide_the_bulk(rng):
    assert parzen.KDE(np.r_[rng.normal(size=300), 1e6], 0.3).plot().get_xlim()[1] < 20


@pytest.mark.parametrize("make", [DENSITIES[0], parzen.Gaussian])
def test_contours_hold_their_share_of_new_data(make, rng):
    data, new = rng.normal(size=(2, 2000, 2)) @ [[1, 2], [0, 1]]
    ax = make(data).plot(shares=0.8)
    assert_allclose(ax.collections[0].get_paths()[0].contains_points(new).mean(), 0.8, atol=0.04)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["80%"]


def test_histogram_shades_its_densest_cells():
    histogram = parzen.Histogram([[0, 0], [0, 1], [1, 0]], 2, repeats=[6, 3, 1])
    opacity = histogram.plot(shares=[0.5, 0.8]).collections[0].get_array()[..., 3]
    assert opacity[0, 0] > opacity[1, 0] > opacity[0, 1] == opacity[1, 1] == 0


def test_corner_plots_overlay_and_fit_in_one_axes(rng):
    data = rng.normal(size=(50, 3))
    grid = parzen.Gaussian(data).plot(plt.subplots()[1])
    assert_array_equal(parzen.Histogram(data, 4).plot(grid), grid)
    assert grid[0, 0].lines[0].get_color() != grid[0, 0].lines[1].get_color()
    assert grid[2, 0].get_ylim() == grid[2, 1].get_ylim()


@pytest.mark.parametrize("data", [[3.0], [[1.0, 2.0]], [[0, 0], [9, 9]]])
@pytest.mark.parametrize("kernel", ["gaussian", "box"])
def test_tiny_data(data, kernel):
    assert parzen.KDE(data, 1.0, kernel=kernel).plot().has_data()


def test_bernoulli():
    ax = parzen.Bernoulli(pd.DataFrame([[1, 0, 1], [1, 1, 0]], columns=NAMES)).plot()
    ax.figure.draw_without_rendering()
    assert [bar.get_height() for bar in ax.patches] == [1, 0.5, 0.5]


@pytest.mark.parametrize("method", ["loo", "scott"])
def test_selection(method, rng):
    selection = parzen.select_bandwidth(rng.normal(size=50), method)
    curve, mark = selection.plot().lines
    assert_array_equal(curve.get_ydata(), selection.scores)
    assert_allclose(mark.get_xdata(), selection.bandwidth[0])


@pytest.mark.parametrize(
    ("d", "options", "message"),
    [
        (13, {}, "at most 12 columns"),
        (1, {"shares": 0.5}, "has none"),
        (2, {"shares": 95}, "between 0 and 1"),
        (2, {"ax": "left"}, "ax must"),
        (3, {"ax": [1, 2]}, "ax must"),
    ],
)
def test_bad_arguments(d, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        parzen.KDE(np.eye(d), 1.0).plot(**options)


@pytest.mark.parametrize(
    ("module", "extra", "call"),
    [
        ("matplotlib.pyplot", "plot", lambda: parzen.KDE([0], 1.0).plot()),
        ("tqdm.auto", "progress", lambda: parzen.KDE([0], 1.0, progress=True)),
    ],
)
def test_a_missing_library_names_its_extra(module, extra, call, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf"parzen\[{extra}\]"):
        call()


def test_repr():
    kde = parzen.KDE(pd.Series([1, 2], name="angle"), 0.5, weights=[1, 1], periodic=(0, 360))
    assert repr(kde) == (
        "KDE(n=2, names=('angle',), kernel='gaussian', bandwidth=[0.5], effective n=2.0, periodic={'angle': (0, 360)})"
    )
    assert len(repr(parzen.KDE(np.eye(99), 1.0, bounds=dict.fromkeys(range(99), (0, 1))))) < 130


@pytest.mark.parametrize("progress", [True, False])
def test_only_a_long_sum_with_progress_shows_a_bar(progress, capsys, rng):
    slow = lambda r: np.exp(-sum(r for _ in range(60)))  # noqa: E731
    data = rng.random(1500)
    parzen.KDE(data, 1.0, progress=progress).cdf([])
    assert capsys.readouterr().err == ""
    parzen.KDE(data, 1.0, kernel=slow, progress=progress).pdf(np.tile(data, 3))
    assert ("100%" in capsys.readouterr().err) == progress


def test_a_search_numbers_its_passes(capsys):
    assert tracked(True, "bandwidth", lambda show: len([show(done) for done in (0.5, 0.9, 0.1)])) == 3
    assert "bandwidth, pass 2: 100%" in capsys.readouterr().err
