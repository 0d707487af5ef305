"""What one bounded or periodic axis costs: each call's time over that of the same call without it. The target is 2.

The limited axis is uniform on (0, 1), so that as many points as possible lie near its ends. The other columns are
clustered. Every time includes construction. Name calls to run only those; with `-v` it prints every case.
"""

import sys
from itertools import product

import numpy as np
from harness import Table, best_time, clustered, duration

import parzen

LIMITS = [{"bounds": {0: (0, None)}}, {"bounds": {0: (0, 1)}}, {"periodic": {0: (0, 1)}}]
KERNELS = ["gaussian", "epanechnikov", "exponential"]
SIZES = [(1000, 1), (10**5, 1), (1000, 2), (20_000, 2), (10**4, 3), (3000, 6), (2000, 16)]
CALLS = {
    "pdf": lambda kde, points: kde.pdf(points),
    "grid": lambda kde, points: kde.grid({1: 1024, 2: 128, 3: 32}[kde.dims], {0: (0, 1)}),
    "loo_logpdf": lambda kde, points: kde.loo_logpdf(),
    "stderr": lambda kde, points: kde.stderr(points),
    "cdf": lambda kde, points: kde.cdf(points),
    "probability": lambda kde, points: kde.probability({0: 0.05}, {0: 0.6}),
    "sample": lambda kde, points: kde.sample(len(points), 0),
}
SELECTIONS = {"auto": {}, "loo": {"bandwidth": "loo"}, "adaptive": {"adaptive": True}}
MOST_DIMENSIONS = {"grid": 3, "cdf": 1}


def columns(n, d, seed):
    data = clustered(n, d, seed)
    data[:, 0] = np.random.default_rng(seed).random(n)
    return data


def variants(data, call):
    """Yields a name and the estimate's arguments, at Scott's bandwidth and at three times that."""
    if call in SELECTIONS:
        yield "chosen", SELECTIONS[call]
        return
    is_sampled = call == "probability" and data.shape[1] > 1  # other kernels then take a random number of steps
    for stretch, kernel in product([1, 3], KERNELS[: 1 if is_sampled else None]):
        h = stretch * parzen.KDE(data, "scott", kernel=kernel).bandwidth
        yield f"{kernel}, {stretch}h", {"bandwidth": h, "kernel": kernel}
        if kernel == "gaussian" and len(h) > 1:
            yield f"gaussian, full matrix, {stretch}h", {"bandwidth": np.outer(h, h) * (0.3 + 0.7 * np.eye(len(h)))}


def ratios(call, n, d):
    """Yields each variant's name, and its ratios for one end and for two."""
    data, points = columns(n, d, 0), columns(n, d, 1)
    use = CALLS.get(call, lambda kde, points: kde)

    def seconds(**arguments):
        return best_time(lambda: use(parzen.KDE(data, **arguments), points), 0.02, pause=0)[0]

    for name, arguments in variants(data, call):
        plain, *limited = (seconds(**arguments, **limit) for limit in [{}, *LIMITS])
        if "-v" in sys.argv:
            print(call, n, d, name, duration(plain), *(f"{time / plain:.1f}" for time in limited), flush=True)
        yield name, (limited[0] / plain, max(limited[1:]) / plain)


if __name__ == "__main__":
    calls, worst = [word for word in sys.argv[1:] if word != "-v"] or [*CALLS, *SELECTIONS], {}
    for call, (n, d) in product(calls, SIZES):
        for name, found in ratios(call, n, d) if d <= MOST_DIMENSIONS.get(call, d) else []:
            cells = worst.setdefault(name, {})
            cells[call] = np.maximum(cells.get(call, 0), found)
    table = Table("Limited over plain, at the worst size: one end / two ends", "bandwidth", *calls)
    for name, cells in worst.items():
        table.row(name, *("{:.1f} / {:.1f}".format(*cells[call]) if call in cells else "" for call in calls))
