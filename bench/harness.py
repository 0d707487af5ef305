"""Timing, test data and table printing for every benchmark."""

import time

import numpy as np

import parzen


def best_time(call, budget=0.5, pause=0.15):
    """The shortest of the runs that fit in `budget` seconds (at least one), and the last result."""
    time.sleep(pause)  # lets the previous contender's thread pool stop spinning
    best, deadline = np.inf, time.perf_counter() + budget
    while True:
        start = time.perf_counter()
        result = call()
        end = time.perf_counter()
        best = min(best, end - start)
        if end > deadline:
            return best, result


def clustered(n, d, seed=0):
    """Five Gaussian clusters of unlike size and spread, with unit variance on each axis. Seeds share the clusters."""
    shape = np.random.default_rng(d)
    shares, means, spreads = shape.dirichlet(np.full(5, 5.0)), shape.normal(0, 2, (5, d)), shape.uniform(0.4, 1, (5, 1))
    means -= shares @ means
    rng = np.random.default_rng(seed)
    pick = rng.choice(5, n, p=shares)
    return (means[pick] + spreads[pick] * rng.normal(size=(n, d))) / np.sqrt(shares @ (means**2 + spreads**2))


def duration(seconds):
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


class Table:
    """Prints a Markdown table row by row."""

    def __init__(self, title, *columns):
        config = parzen.config()
        print(f"\n{title} ({config['isa']}, {config['threads']} threads)\n")
        self.row(*columns)
        self.row(*["---"] * len(columns))

    def row(self, *cells):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
