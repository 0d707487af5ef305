"""What the survey in corners.py is made of: the data of one size, and one call on them with its peers."""

import argparse
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from harness import best_time

SIZES = (100, 10**4, 10**6)
DIMENSIONS = (1, 2, 3, 6, 50)


def parse_options(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("-n", type=int, nargs="+", default=SIZES, help="the numbers of rows")
    parser.add_argument("-d", type=int, nargs="+", default=DIMENSIONS, help="the numbers of columns")
    parser.add_argument("-k", type=re.compile, default="", help="a pattern that 'call: variant' must contain")
    parser.add_argument("--long", action="store_true", help="include the calls that take from seconds to hours")
    parser.add_argument("-v", action="store_true", help="print every case")
    return parser.parse_args()


def skewed(n, d, seed):
    """Positive, correlated and heavy-tailed, unlike the data of the other benchmarks."""
    rng = np.random.default_rng(seed)
    return (rng.gamma(2, 0.5, (n, d)) + rng.lognormal(0, 0.4, (n, 1))) * rng.choice([1, 1.5], (n, 1))


def steady_time(job):
    """A first run may import or warm something, so it stands alone only for a long job. Also gives the result."""
    first, result = best_time(job, 0, pause=0)
    return first if first > 0.15 else min(first, best_time(job, 0.015, pause=0)[0]), result


@dataclass
class Setting:
    data: np.ndarray
    points: np.ndarray
    h: float  # a Gaussian kernel's bandwidth

    @classmethod
    def of(cls, n, d):
        queries = min(n, 1000) if n < 10**6 or d <= 3 else 100 if d < 50 else 10
        return cls(skewed(n, d, 0), skewed(queries, d, 1), n ** (-1 / (d + 4)))

    def head(self, rows):
        """The same job on the first rows."""
        return Setting(self.data[:rows], self.points, self.h)

    @property
    def grid_size(self):
        return {1: 1024, 2: 128, 3: 32}.get(self.data.shape[1])

    @cached_property
    def weights(self):
        return np.linspace(1, 2, len(self.data))

    @cached_property
    def outputs(self):
        return np.sin(2 * self.data[:, 0]) + np.random.default_rng(2).normal(0, 0.3, len(self.data))

    @cached_property
    def flags(self):
        return (self.data > 2.5).astype(np.float64)

    def is_large(self, dims):
        """Whether there are a million rows in at least `dims` dimensions."""
        return len(self.data) >= 10**6 and self.data.shape[1] >= dims


@dataclass
class Case:
    call: str
    variant: str
    ours: Callable
    peers: dict[str, Callable] = field(default_factory=dict)
    growth: int = 1  # the power of n by which the peers' time grows
    tolerance: float | None = None  # where the first peer computes the same: the gap allowed, over the largest value
    is_long: bool = False  # whether it takes from several seconds to hours

    def is_chosen(self, options):
        return options.k.search(self.name) and (options.long or not self.is_long)

    @property
    def name(self):
        return f"{self.call}: {self.variant}" if self.variant else self.call
