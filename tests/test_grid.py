"""KDE.grid against the direct sum, and its arguments."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import reference
import reference_domain
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import ENGINES, KERNELS
from reference_domain import DOMAINS, TILTED
from test_accuracy import DATA, bandwidth_of

import parzen


def nodes_of(grid):
    return np.stack(np.meshgrid(*grid.axes, indexing="ij"), -1).reshape(-1, len(grid.axes))


def assert_grid(grid, right, rtol, picked=slice(None)):
    assert grid.density.min() >= 0
    assert_allclose(grid.density.ravel()[picked], right, rtol=0, atol=max(rtol, 1e-12) * right.max())


@pytest.mark.every_isa
class TestAccuracy:
    @pytest.mark.parametrize("kernel", KERNELS)
    @pytest.mark.parametrize(
        ("d", "form", "size"),
        [(1, "scalar", 101), (2, "diagonal", (13, 18)), (2, "full", 15), (3, "full", 7), (4, "full", 4)],
    )
    def test_every_kernel_and_engine(self, kernel, d, form, size, rng):
        data, weights = rng.normal(size=(600, d)), rng.random(600)
        bandwidth = bandwidth_of(form, 0.4 * d, d, rng)
        right = None
        for engine in ["lattice", "tree"]:
            grid = ENGINES[engine](data, bandwidth, kernel=kernel, weights=weights).grid(size, (-2, 4))
            if right is None:
                right = np.exp(reference.logpdf(data, nodes_of(grid), bandwidth, kernel, weights))
            assert_grid(grid, right, 1e-6)

    @pytest.mark.parametrize("kind", DATA)
    @pytest.mark.parametrize("kernel", ["gaussian", "biweight"])
    @pytest.mark.parametrize("rtol", [0, 1e-9, 1e-3])
    def test_awkward_data(self, kind, kernel, rtol, rng):
        data = DATA[kind](rng, 700, 2)
        centre = data[1]
        grid = ENGINES["lattice"](data, 0.3, kernel=kernel, rtol=rtol).grid(11, np.c_[centre - 1, centre + 1])
        assert_grid(grid, np.exp(reference.logpdf(data, nodes_of(grid), 0.3, kernel)), rtol)

    @pytest.mark.parametrize("kernel", KERNELS[1:])
    @pytest.mark.parametrize("h", [0.11, 0.2, 0.4, 0.45, 0.5321, 2.0])
    @pytest.mark.parametrize(("rtol", "limits"), [(1e-9, (-1, 3)), (1e-6, (-1, 3)), (1e-6, (3, 7))])
    def test_many_sources_per_node(self, kernel, h, rtol, limits, rng):
        data, weights = np.r_[rng.normal(size=8000), np.round(rng.normal(size=2000), 1)], rng.random(10_000)
        grid = ENGINES["lattice"](data, h, kernel=kernel, weights=weights, rtol=rtol).grid(41, limits)
        right = parzen.KDE(data, h, kernel=kernel, weights=weights, rtol=0).pdf(grid.axes[0])
        assert_grid(grid, right, rtol)

    @pytest.mark.parametrize("kernel", ["box", "tophat"])
    @pytest.mark.parametrize(("d", "h"), [(1, 49.0), (1, 98.0), (2, 5.0), (2, 10.0), (3, 3.0)])
    def test_nodes_exactly_on_the_rim(self, kernel, d, h, rng):
        data = rng.integers(0, h, (100, d))
        grid = ENGINES["lattice"](data, h, kernel=kernel).grid(2 * int(h) + 1, (0, 2 * h))
        assert_grid(grid, np.exp(reference.logpdf(data, nodes_of(grid), h, kernel)), 0)

    @pytest.mark.parametrize("limits", [(6, 7), (12, 15), (-1e4, 1e4)])
    def test_a_grid_that_misses_the_peak_is_accurate_at_its_own_scale(self, limits, rng):
        data = rng.normal(size=3000)
        grid = ENGINES["lattice"](data, 0.5).grid(40 if limits[0] > 0 else 1000, limits)
        assert_grid(grid, np.exp(reference.logpdf(data, grid.axes[0], 0.5)), 1e-6)

    @given(
        seed=st.integers(0, 2**32),
        kernel=st.sampled_from(["gaussian", "epanechnikov", "box"]),
        d=st.integers(1, 3),
        form=st.sampled_from(["diagonal", "full"]),
        h=st.floats(0.1, 0.7),
    )
    def test_bounded_and_periodic_axes(self, seed, kernel, d, form, h):
        rng = np.random.default_rng(seed)
        domain = {"bounds": {}, "periodic": {}}
        for axis in range(d):
            kind, ends = [("bounds", (0, None)), ("bounds", (0, 1)), ("periodic", (0, 1))][rng.integers(3)]
            domain[kind][axis] = ends
        given = {"data": rng.random((30, d)), "bandwidth": bandwidth_of(form, h, d, rng), "weights": rng.random(30)}
        grid = ENGINES["lattice"](**given, kernel=kernel, **domain).grid(5)
        assert_grid(grid, ENGINES["tiles"](**given, kernel=kernel, rtol=0, **domain).pdf(nodes_of(grid)), 1e-6)

    @pytest.mark.parametrize("kernel", KERNELS[1:])
    @pytest.mark.parametrize("name", ["low", "high", "both", "periodic"])
    @pytest.mark.parametrize(("h", "limits"), [(0.05, (0, 1)), (0.3, (0.1, 0.9)), (2.7, (0, 1))])
    def test_many_sources_and_their_images_on_a_line(self, kernel, name, h, limits, rng):
        values, repeats = np.r_[0, 1, rng.random(18)], rng.integers(1, 200, 20)
        grid = ENGINES["lattice"](np.repeat(values, repeats), h, kernel=kernel, **DOMAINS[name]).grid(33, limits)
        logs = reference_domain.log_kernels(values, grid.axes[0], h, kernel, **DOMAINS[name], reach=2 + int(20 * h))
        assert_grid(grid, np.exp(reference.log_mean(logs, repeats)), 1e-6)


@pytest.mark.every_isa
class TestExponentialMesh:
    """Many rows make the mesh pay. They repeat a few points, which keeps the direct sum cheap and the cusps sharp."""

    @given(
        seed=st.integers(0, 2**32),
        d=st.integers(2, 3),
        form=st.sampled_from(["diagonal", "full"]),
        log_rtol=st.floats(-9, -1),
        shift=st.sampled_from([0, 0, 6, 20]),
    )
    def test_any_steps_and_limits(self, seed, d, form, log_rtol, shift):
        rng = np.random.default_rng(seed)
        points, weights = 10 ** rng.uniform(-1, 1) * rng.normal(size=(5, d)), rng.random(5)
        bandwidth, size = bandwidth_of(form, 1, d, rng), {2: 30, 3: 17}[d]
        halves = size / 2 * 10 ** rng.uniform({2: -0.7, 3: -0.2}[d], 0.3, d)
        copies = {2: 2000, 3: 8000}[d]
        rows = {"data": np.tile(points, (copies, 1)), "weights": np.tile(weights, copies)}
        kde = ENGINES["lattice"](**rows, bandwidth=bandwidth, kernel="exponential", rtol=10**log_rtol)
        grid = kde.grid(size, np.c_[shift - halves, shift + halves])
        assert_grid(grid, np.exp(reference.logpdf(points, nodes_of(grid), bandwidth, "exponential", weights)), kde.rtol)

    @pytest.mark.parametrize("name", ["low", "both", "periodic", "mixed"])
    @pytest.mark.parametrize("shape", [np.diag([1, 0.5]), TILTED])
    @pytest.mark.parametrize("copies", [100, 1000])
    def test_with_images(self, name, shape, copies, rng):
        points, matrix = rng.random((4, 2)), 0.01 * shape
        kde = ENGINES["lattice"](np.tile(points, (copies, 1)), matrix, kernel="exponential", **DOMAINS[name])
        grid = kde.grid(25, (0, 1))
        logs = reference_domain.log_kernels(points, nodes_of(grid), matrix, "exponential", **DOMAINS[name], reach=4)
        assert_grid(grid, np.exp(reference.log_mean(logs, 1)), 1e-6)

    @pytest.mark.parametrize("offset", [0, 1e6, 1e12])
    def test_adaptive_and_far_from_the_origin(self, offset, rng):
        plain = parzen.KDE(offset + rng.normal(size=(5000, 2)), 0.25, kernel="exponential")
        kde, centres, factors, scales = reference_domain.adapted(plain, rng)
        grid = kde.grid(100)
        picked = np.argsort(grid.density.ravel())[[0, 5000, 9000, 9900, 9998, 9999]]
        nodes, logs = nodes_of(grid)[picked], np.empty((6, 5000))
        for scale in np.unique(scales):
            logs[:, scales == scale] = reference.log_kernels(
                centres[scales == scale], nodes, 0.25 * scale, "exponential"
            )
        assert_grid(grid, np.exp(reference.log_mean(logs, factors)), 1e-6, picked)


@pytest.mark.parametrize("kernel", KERNELS)
def test_default_grid_holds_the_mass(kernel):
    grid = parzen.KDE([0.0, 1.0], 2.0, kernel=kernel).grid(20_001)
    assert_allclose(grid.density.sum() * np.diff(grid.axes[0]).mean(), 1, atol=1e-4)


@pytest.mark.parametrize("width", [0.01, 100])
def test_default_grid_holds_a_users_kernel_at_any_scale(width):
    grid = parzen.KDE([0.0], 1.0, kernel=lambda r: np.exp(-((r / width) ** 2) / 2)).grid()
    assert_allclose(grid.axes[0][[0, -1]], [-10 * width, 10 * width])


def test_default_grid_where_the_bandwidth_is_under_the_rounding():
    assert_allclose(parzen.KDE([1e20], 1.0).grid(3).density, [0, (2 * np.pi) ** -0.5, 0], atol=1e-6)


@pytest.mark.parametrize(("d", "shape"), [(1, (1024,)), (2, (256, 256)), (3, (64, 64, 64)), (6, (8,) * 6)])
def test_default_size(d, shape, rng):
    assert parzen.KDE(rng.normal(size=(3, d)), 1.0).grid().density.shape == shape


def test_default_limits_keep_to_the_domain():
    grid = parzen.KDE([[1.0, 10.0]], 1.0, bounds={0: (0, None)}, periodic={1: (0, 360)}).grid(5)
    assert [(axis[0], axis[-1]) for axis in grid.axes] == [(0, 5), (0, 360)]


@pytest.mark.parametrize(
    ("size", "limits", "axes"),
    [
        (3, (0, 2), [[0, 1, 2], [0, 1, 2]]),
        ((2, 3), np.array([[0, 1], [2, 4]]), [[0, 1], [2, 3, 4]]),
        (np.int64(2), [None, (1, None)], [[-4, 4], [1, 14]]),
        ({"b": 3, 0: 2}, {"b": (0, 1)}, [[-4, 4], [0, 0.5, 1]]),
        (2, (None, None), [[-4, 4], [6, 14]]),
    ],
)
def test_size_and_limits(size, limits, axes):
    grid = parzen.KDE(pd.DataFrame({"a": [0.0], "b": [10.0]}), 1.0).grid(size, limits)
    assert grid.names == ("a", "b")
    for axis, right in zip(grid.axes, axes, strict=True):
        assert_array_equal(axis, right)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"size": 1}, "size must be at least 2"),
        ({"size": 2.5}, "size must be a whole number"),
        ({"size": (2, 2, 2)}, "size must be one number, or 2"),
        ({"size": 10**6}, "limit of 100000000"),
        ({"size": 10**30}, "limit of 100000000"),
        ({"limits": (1, 0)}, "limits must be finite with low < high"),
        ({"limits": (0, np.inf)}, "limits must be finite"),
        ({"limits": (0, np.nan)}, "limits must be finite"),
        ({"limits": 3}, "limits must be one"),
        ({"limits": [(0, 1), (0, 1, 2)]}, "limits must give a pair"),
        ({"limits": {"c": (0, 1)}}, "limits names the axis"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        parzen.KDE([[0.0, 1.0]], 1.0).grid(**arguments)


def test_a_short_last_axis_takes_no_more_memory_than_a_short_first_one():
    script = """
import resource, sys, numpy as np, parzen
parzen.KDE(np.random.default_rng(0).normal(size=(3000, 3)), 0.1, kernel="epanechnikov").grid(eval(sys.argv[1]))
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"""
    last, first = (
        int(subprocess.check_output([sys.executable, "-c", script, size]))
        for size in ["1000, 1000, 2", "2, 1000, 1000"]
    )
    assert last < 1.3 * first
