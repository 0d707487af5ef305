"""Every public call across sizes, dimensions, kernels and options, beside the best peer that offers the same job.

`python bench/corners.py -n 100 -d 1 2 -k "grid|ppf" -v` runs a part, and prints each case. The cases are in the files
corner_*.py. A kernel estimate's construction is always included. A ratio is the peer's time over parzen's. A slow peer
runs on the first rows only: `~` marks a time that was scaled up from those, and `>` one that was not. The exit status
is 1 if any results disagree.
"""

import sys
import warnings
from functools import cache
from time import sleep
from typing import NamedTuple

import corner_adapters
import corner_fitted
import corner_kde
import numpy as np
from corner_case import Setting, parse_options, steady_time
from harness import Table, best_time, duration

FAMILIES = corner_kde.FAMILIES + corner_fitted.FAMILIES + corner_adapters.FAMILIES
LADDER = (100, 300, 1000, 3000, 10**4, 3 * 10**4, 10**5, 3 * 10**5, 10**6)
PEER_SECONDS = 0.08  # a peer that would need longer is scaled,
CLOSE_RATIO = 2.5  # unless the race is closer than this
LEVEL_RATIO = 0.95  # two timings of the same code differ this much


class Result(NamedTuple):
    ratio: float  # infinite without a peer
    time: float
    variant: str
    peer: str = ""
    mark: str = ""

    def __str__(self):
        ratio = f", {self.mark}{float(f'{self.ratio:.2g}'):,.10g}x" if self.peer else ""
        return duration(self.time) + ratio + (f" ({self.variant})" if self.variant else "")


def some_of(result):
    values = np.atleast_1d(result)
    return values.flat[:: 1 + values.size // 10**6]


class Survey:
    """The cases of one size and dimension."""

    def __init__(self, n, d):
        self.n, self.d, setting = n, d, Setting.of(n, d)
        self.cases = cache(lambda family, rows: {case.name: case for case in family(setting.head(rows))})
        self.results, self.disagreements = {}, []

    def run(self, options):
        """Yields each matching case with its result."""
        chosen = [(f, case) for f in FAMILIES for case in self.cases(f, self.n).values() if case.is_chosen(options)]
        # All of ours first: after a peer's call its BLAS threads keep spinning, which would stall ours.
        sleep(0.3)
        times = [self._time(case) for _, case in chosen]
        for (family, case), time in zip(chosen, times, strict=True):
            results = [self._race(family, case, peer, time) for peer in case.peers]
            yield case, min(results, default=Result(np.inf, time, case.variant))

    def _time(self, case):
        time, result = steady_time(case.ours)
        if case.tolerance is not None:
            self.results[case.name] = some_of(result)
        return time

    def _race(self, family, case, peer, our_time):
        """Climbs through ever more rows. Once the peer's time has doubled in a step, that step gives its slope."""
        last_work, last_time = 0, np.inf
        ladder = [rows for rows in LADDER if rows < self.n and case.name in self.cases(family, rows)] + [self.n]
        for rows, following in zip(ladder, [*ladder[1:], self.n], strict=True):
            part, work = self.cases(family, rows)[case.name], rows**case.growth
            time, theirs = best_time(part.peers[peer], 0.01 if rows == self.n else 0, pause=0)
            if time < PEER_SECONDS:  # one stall would be scaled up with the rest
                time = min(time, best_time(part.peers[peer], 0, pause=0)[0])
            slope = (time - last_time) / (work - last_work) if time > 2 * last_time else 0
            whole, next_time = (time + slope * (each**case.growth - work) for each in (self.n, following))
            if next_time > PEER_SECONDS and whole > CLOSE_RATIO * our_time:
                break
            last_work, last_time = work, time
        if case.tolerance is not None and peer == next(iter(case.peers)):
            self._check(case, self.results[case.name] if rows == self.n else some_of(part.ours()), some_of(theirs))
        return Result(whole / our_time, our_time, case.variant, peer, "" if rows == self.n else "~" if slope else ">")

    def _check(self, case, ours, theirs):
        gap = np.abs(ours - theirs).max() / np.abs(theirs).max()
        if not gap <= case.tolerance:
            self.disagreements.append(f"n = {self.n}, d = {self.d}, {case.name}: off by {gap:.1e} of the largest value")


def main():
    options = parse_options(__doc__)
    slower, disagreements = [], []
    for n in options.n:
        cells = {}
        for d in options.d:
            survey = Survey(n, d)
            for case, result in survey.run(options):
                cells.setdefault(case.call, {}).setdefault(d, []).append(result)
                row = n, d, case.name, result._replace(variant=""), result.peer
                slower += [row] * (result.ratio < LEVEL_RATIO)
                if options.v:
                    print(*row, flush=True)
            disagreements += survey.disagreements
        table = Table(f"n = {n}: each call's worst variant", "call", *(f"d = {d}" for d in options.d))
        for call, results in cells.items():
            table.row(call, *(min(results.get(d, []), key=lambda r: (r.ratio, -r.time), default="") for d in options.d))
    table = Table("Slower than a peer", "n", "d", "call", "parzen", "peer")
    for row in slower:
        table.row(*row)
    sys.exit("\n".join(disagreements) or None)


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):  # the peers have many
        main()
