"""The cdf and sampling. Every time includes construction. Name sections to run only those."""

import sys

import numpy as np
from harness import Table, best_time, clustered, duration
from scipy import special, stats

import parzen


def cdf():
    table = Table("cdf at n = m = 1e6, target 5x pdf", "data", "kernel", "pdf", "cdf", "ratio", "worst relative error")
    n, h, rng = 10**6, 0.05, np.random.default_rng(0)
    cases = [
        ("clustered", "gaussian", clustered(n, 1)[:, 0], clustered(n, 1, 1)[:, 0], None),
        ("far tails", "gaussian", rng.normal(size=n), np.linspace(-8, 8, n), None),
        ("bounded", "gaussian", *rng.exponential(size=(2, n)), (0, None)),
        ("Cauchy", "gaussian", *rng.standard_cauchy((2, n)), None),
        ("clustered", "epanechnikov", clustered(n, 1)[:, 0], clustered(n, 1, 1)[:, 0], None),
    ]
    tails = {"gaussian": special.ndtr, "epanechnikov": lambda u: (t := np.clip(1 + u, 0, 2)) ** 2 * (3 - t) / 4}
    for name, kernel, data, x, limits in cases:

        def evaluate(method, data=data, x=x, kernel=kernel, limits=limits):
            return best_time(lambda: method(parzen.KDE(data, h, kernel=kernel, bounds=limits), x), 0.2)

        (pdf_time, _), (cdf_time, values) = evaluate(parzen.KDE.pdf), evaluate(parzen.KDE.cdf)
        some = np.argsort(x)[[0, 1000, n // 5, n // 2]]
        right = np.array([tails[kernel]((point - data) / h).mean() for point in x[some]])
        if limits:
            right -= [tails[kernel]((-point - data) / h).mean() for point in x[some]]
        error = np.max(np.abs(values[some] - right) / np.maximum(right, 1e-300))
        table.row(name, kernel, duration(pdf_time), duration(cdf_time), f"{cdf_time / pdf_time:.1f}", f"{error:.0e}")


def sample():
    table = Table("sample, full matrix, target 2x SciPy", "n", "d", "draws", "weights", "SciPy", "parzen", "speed-up")
    rng = np.random.default_rng(0)
    for n, d, draws in [(1000, 1, 1000), (1000, 1, 10**6), (10**6, 2, 1000), (10**6, 2, 10**6), (10**4, 32, 10**5)]:
        data = clustered(n, d)
        for weights in [None, rng.random(n)]:
            matrix = stats.gaussian_kde(data.T, weights=weights).covariance

            def by_scipy(data=data, weights=weights, draws=draws):
                return stats.gaussian_kde(data.T, weights=weights).resample(draws, rng).T

            def by_parzen(data=data, weights=weights, draws=draws, matrix=matrix):
                return parzen.KDE(data, matrix, weights=weights).sample(draws, rng)

            (peer, theirs), (own, ours) = best_time(by_scipy, 0.1), best_time(by_parzen, 0.1)
            assert stats.ks_2samp(ours[: 10**4, -1], theirs[: 10**4, -1]).pvalue > 1e-4
            table.row(n, d, draws, weights is not None, duration(peer), duration(own), f"{peer / own:.1f}x")


if __name__ == "__main__":
    for section in sys.argv[1:] or ["cdf", "sample"]:
        {"cdf": cdf, "sample": sample}[section]()
