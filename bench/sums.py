"""Exact Gaussian sums against blocked NumPy, SciPy and scikit-learn, construction included."""

import numpy as np
from harness import Table, best_time, clustered, duration
from scipy.stats import gaussian_kde
from sklearn.neighbors import KernelDensity

import parzen

TARGETS = {1: 8, 2: 8, 3: "", 4: "", 5: "", 8: 6, 16: "", 32: 4, 64: "", 128: 2.5}


def blocked_numpy(data, points, h, block):
    """One matrix product gives a block's exponents, which are then exponentiated in place."""
    x, q = (data - data.mean(0)) / h, (points - data.mean(0)) / h
    sources = np.c_[x, -0.5 * (x * x).sum(1), np.ones(len(x))].T.copy()
    queries = np.c_[q, np.ones(len(q)), -0.5 * (q * q).sum(1)]
    sums, work = np.empty(len(q)), np.empty((block, len(x)))
    for start in range(0, len(q), block):
        part = queries[start : start + block]
        exponents = np.matmul(part, sources, out=work[: len(part)])
        sums[start : start + block] = np.exp(exponents, out=exponents).sum(1)
    return sums / (len(x) * (np.sqrt(2 * np.pi) * h) ** x.shape[1])


def large(table, d, n=10_000, m=4_000, part=100):
    data, points, h = clustered(n, d), clustered(m, d, seed=1), n ** (-1 / (d + 4))
    ours, density = best_time(lambda: parzen.KDE(data, h, rtol=0).pdf(points))
    runs = [best_time(lambda block=block: blocked_numpy(data, points, h, block), 0.3) for block in (32, 250)]
    numpy, right = min(runs, key=lambda run: run[0])
    # The slow peers are linear in the queries, so they evaluate a part of them.
    slow = [
        best_time(lambda: gaussian_kde(data.T)(points[:part].T), 0)[0] * m / part,
        best_time(lambda: KernelDensity(bandwidth=h).fit(data).score_samples(points[:part]), 0)[0] * m / part,
    ]
    error = np.abs(density / right - 1).max()
    ratios = [f"{numpy / ours:.1f}x", TARGETS[d], *(f"{time / ours:.0f}x" for time in slow)]
    table.row(d, duration(ours), duration(numpy), *ratios, f"{error:.0e}")


def small(table, d, n=100):
    data, points = clustered(n, d), clustered(n, d, seed=1)
    ours, theirs, one = parzen.KDE(data, "scott"), gaussian_kde(data.T), points[0]
    jobs = {
        "build and 100 points": (lambda: parzen.KDE(data, "scott").pdf(points), lambda: gaussian_kde(data.T)(points.T)),
        "one point": (lambda: ours.pdf(one), lambda: theirs(one)),
    }
    for name, calls in jobs.items():
        mine, peer = (best_time(call, 0.1)[0] for call in calls)
        table.row(d, name, duration(mine), duration(peer), f"{peer / mine:.1f}x", 5)


if __name__ == "__main__":
    columns = ["d", "parzen", "NumPy", "ratio", "target", "over SciPy", "over scikit-learn", "difference"]
    large_table = Table("n = 10,000, m = 4,000, rtol=0", *columns)
    for dims in TARGETS:
        large(large_table, dims)
    small_table = Table("n = 100", "d", "job", "parzen", "SciPy", "ratio", "target")
    for dims in (1, 2, 8):
        small(small_table, dims)
