"""The automatic choice against each forced engine, awkward data against plain data, and growth with n.

`python bench/engines.py choice awkward growth` runs the named parts; the default is all three.
"""

import sys
from itertools import product

import numpy as np
from harness import Table, best_time, clustered, duration

import parzen

ENGINES = {
    name: type(name, (parzen.KDE,), {"_engine": i}) for i, name in enumerate(["auto", "tiles", "tree", "lattice"])
}


def seconds(engine, data, h, points, budget=0.03, **options):
    return best_time(lambda: ENGINES[engine](data, h, **options).logpdf(points), budget, pause=0)[0]


def choice(sizes=(10, 300, 3000, 30_000, 10**6, 10**7)):
    """Queries are as many as the sources, up to what a pass over the pairs can finish in about a second."""
    table = Table("Automatic choice over the best forced engine: the worst case for each n", "n", "worst", "where")
    for n in sizes:
        cases = {}
        for d, width in product((1, 2, 3, 5, 8, 32, 128), (0.01, 0.1, 1, 10)):
            if n * d > 10**7:
                continue
            m = n if d <= 2 and n <= 10**6 else min(n, max(300, int(4e9 / n / (d + 8))))
            data, points, h = clustered(n, d), clustered(m, d, seed=1), width * n ** (-1 / (d + 4))
            forced = (
                ["tiles"] * (n * m <= 3e9) + ["tree"] * (d > 2 or n * m <= 3e9 or width < 1) + ["lattice"] * (d <= 3)
            )
            times = {engine: seconds(engine, data, h, points, 0.01) for engine in ["auto", *forced]}
            times["auto"] = min(times["auto"], seconds("auto", data, h, points, 0.01))  # the first run met fresh memory
            best = min(forced, key=times.get)
            cases[f"d = {d}, m = {m}, {width} x Scott, against {best}"] = times["auto"] / times[best]
        where = max(cases, key=cases.get)
        table.row(n, f"{cases[where]:.2f}x", where)


def awkward_jobs(n, d):
    rng = np.random.default_rng(0)
    data, points = clustered(n, d), clustered(n, d, seed=1)
    centres = 1e9 * rng.normal(size=(3, d))[np.arange(n) % 3]
    tails = points.copy()
    tails[::10] *= 3
    return {
        "plain": (data, points),
        "Cauchy": (rng.standard_cauchy((n, d)), rng.standard_cauchy((n, d))),
        "outlier": (np.r_[data[1:], np.full((1, d), 1e9)], points),
        "offset": (data + 1e12, points + 1e12),
        "far clusters": (data + centres, points + centres),
        "ties": (data.round(), points.round()),
        "10% of queries in the tails": (data, tails),
        "queries across the box": (data, rng.uniform(data.min(0), data.max(0), (n, d))),
    }


def awkward():
    table = Table("Time over that of plain data, n = m, Scott's bandwidth", "d", "n", *awkward_jobs(10, 1))
    for d, n in [(1, 10**6), (2, 10**6), (3, 10**5), (8, 20_000), (32, 10_000)]:
        times = [
            seconds("auto", data, n ** (-1 / (d + 4)), points, 0.1) for data, points in awkward_jobs(n, d).values()
        ]
        table.row(d, n, duration(times[0]), *(f"{time / times[0]:.1f}x" for time in times[1:]))


def growth(sizes=(10**4, 10**5, 10**6, 10**7)):
    table = Table("Time for n = m at Scott's bandwidth, and its growth for ten times the data", "d", "kernel", *sizes)
    for d, kernel in [(1, "gaussian"), (2, "gaussian"), (3, "gaussian"), (1, "epanechnikov"), (2, "epanechnikov")]:
        times = [
            seconds("auto", clustered(n, d), n ** (-1 / (d + 4)), clustered(n, d, seed=1), 0.2, kernel=kernel)
            for n in (sizes if kernel == "gaussian" else sizes[:-1])
        ]
        steps = [f"{duration(now)} ({now / before:.1f}x)" for before, now in zip(times, times[1:], strict=False)]  # noqa: RUF007
        table.row(d, kernel, duration(times[0]), *steps)


if __name__ == "__main__":
    for name in sys.argv[1:] or ["choice", "awkward", "growth"]:
        {"choice": choice, "awkward": awkward, "growth": growth}[name]()
