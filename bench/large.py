"""Grids and large scattered calls at the default rtol against the fastest peers, construction included.

`python bench/large.py grids scattered trees` runs the named parts; the default is all three.
"""

import sys
from functools import partial

import mlpack
import numpy as np
from harness import Table, best_time, clustered, duration
from KDEpy import FFTKDE
from scipy.ndimage import map_coordinates
from sklearn.neighbors import KernelDensity

import parzen

COLUMNS = ["job", "parzen", "peer", "ratio", "target", "parzen's error", "peer's error"]


def scott(data):
    return len(data) ** (-1 / (data.shape[1] + 4))


def nodes_of(axes):
    return np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, len(axes))


def report(table, job, target, ours, peer, errors):
    table.row(job, duration(ours), duration(peer), f"{peer / ours:.1f}x", target, *(f"{error:.0e}" for error in errors))


def kdepy_grid(data, h, kernel, nodes):
    """KDEpy's bandwidth is the kernel's deviation in 1-D, and it is quickest when it is handed the nodes."""
    name, deviation = ("epa", h / np.sqrt(5)) if kernel == "epanechnikov" else (kernel, h)
    return FFTKDE(kernel=name, bw=deviation).fit(data).evaluate(nodes)


def grids():
    table = Table("n = 1,000,000 onto a grid, against KDEpy; errors relative to the peak", *COLUMNS)
    jobs = [(1, 1024, "gaussian", 3), (2, 256, "gaussian", 5), (3, 64, "gaussian", 10)]
    for d, size, kernel, target in [*jobs, (1, 1024, "epanechnikov", 2), (2, 256, "epanechnikov", 2)]:
        data = clustered(10**6, d)
        h = scott(data) * (1 if kernel == "gaussian" else np.sqrt(5))
        ours, grid = best_time(lambda: parzen.KDE(data, h, kernel=kernel).grid(size))
        nodes = nodes_of(grid.axes)
        peer, theirs = best_time(lambda: kdepy_grid(data, h, kernel, nodes))
        picked = np.r_[np.random.default_rng(0).integers(len(nodes), size=200), np.argsort(theirs)[-1000::10]]
        right = parzen.KDE(data, h, kernel=kernel, rtol=0).pdf(nodes[picked])
        errors = [np.abs(values.ravel()[picked] - right).max() / right.max() for values in (grid.density, theirs)]
        report(table, f"{size}^{d} nodes, {kernel}", target, ours, peer, errors)


def kdepy_scattered(data, points, h, size, kernel="gaussian"):
    low, high = np.minimum(data.min(), points.min()) - 0.1, np.maximum(data.max(), points.max()) + 0.1
    d = data.shape[1]
    values = kdepy_grid(data, h, kernel, nodes_of([np.linspace(low, high, size)] * d))
    return map_coordinates(values.reshape([size] * d), (points.T - low) * ((size - 1) / (high - low)), order=1)


def compare_scattered(table, job, target, n, d, peer_call, kernel="gaussian", part=1):
    """The peer evaluates one in `part` of the points, and its time is scaled up."""
    data, points = clustered(n, d), clustered(n, d, seed=1)
    h = scott(data) * (1 if kernel == "gaussian" else np.sqrt(6))
    ours, density = best_time(lambda: parzen.KDE(data, h, kernel=kernel).pdf(points))
    peer, theirs = best_time(lambda: peer_call(data, points[: n // part], h))
    picked = np.argsort(density[: n // part])[np.r_[:100, 100 : n // part : n // part // 200]]
    right = parzen.KDE(data, h, kernel=kernel, rtol=0).pdf(points[picked])
    errors = [(np.abs(values[picked] - right) / np.maximum(right, 1e-300)).max() for values in (density, theirs)]
    report(table, job, target, ours, peer * part, errors)


def scattered():
    table = Table("n = m = 1,000,000, against a KDEpy grid and interpolation; largest relative error", *COLUMNS)
    compare_scattered(table, "1-D", 8, 10**6, 1, lambda *given: kdepy_scattered(*given, 65_536))
    bounded = partial(kdepy_scattered, size=65_536, kernel="epanechnikov")
    compare_scattered(table, "1-D Epanechnikov", "", 10**6, 1, bounded, "epanechnikov")
    compare_scattered(table, "2-D", 8, 10**6, 2, lambda *given: kdepy_scattered(*given, 2048))


def with_mlpack(data, points, h):
    return mlpack.kde(reference=data.copy(), query=points.copy(), bandwidth=h, rel_error=1e-6)["predictions"].ravel()


def with_sklearn(data, points, h):
    model = KernelDensity(bandwidth=h, kernel="epanechnikov", rtol=1e-6, breadth_first=False, leaf_size=100)
    return np.exp(model.fit(data).score_samples(points))


def trees():
    table = Table("n = m = 50,000; largest relative error", *COLUMNS)
    compare_scattered(table, "3-D, mlpack", 300, 50_000, 3, with_mlpack)
    compare_scattered(table, "5-D, mlpack", 80, 50_000, 5, with_mlpack)
    compare_scattered(table, "2-D Epanechnikov, scikit-learn", 50, 50_000, 2, with_sklearn, "epanechnikov")


if __name__ == "__main__":
    for name in sys.argv[1:] or ["grids", "scattered", "trees"]:
        {"grids": grids, "scattered": scattered, "trees": trees}[name]()
