"""The time that choosing a bandwidth takes: python bench/selection_speed.py [PART ...]."""

import sys
import warnings
from functools import partial

from harness import Table, best_time, clustered, duration

from parzen import KDE, select_bandwidth

COLUMNS = ("job", "parzen", "peer", "its time", "ratio", "target")


def compare(table, job, ours, peer, theirs, target):
    (our_time, our_result), (their_time, their_result) = best_time(ours), best_time(theirs)
    table.row(job, duration(our_time), peer, duration(their_time), f"{their_time / our_time:.3g}x", target)
    return our_result, their_result


def loo():
    from statsmodels.nonparametric.kernel_density import KDEMultivariate

    warnings.simplefilter("ignore")
    table = Table("Leave-one-out bandwidths", *COLUMNS)
    for d, target in ((1, "500x"), (2, "300x")):
        x = clustered(2000, d)
        ours, theirs = compare(
            table,
            f'"loo", diagonal, n = 2000, {d}-D',
            partial(select_bandwidth, x, "loo", shape="diagonal"),
            "statsmodels cv_ml",
            partial(KDEMultivariate, x, "c" * d, "cv_ml"),
            target,
        )
        assert KDE(x, ours).loo_logpdf().mean() >= KDE(x, theirs.bw).loo_logpdf().mean() - 1e-6


def default():
    from KDEpy import FFTKDE

    table = Table("The default bandwidth on large data", *COLUMNS)
    x = clustered(10**6, 1)[:, 0]
    job, peer = "KDE(x).grid(1024), n = 10⁶", "KDEpy, ISJ"
    compare(table, job, lambda: KDE(x).grid(1024), peer, lambda: FFTKDE(bw="ISJ").fit(x).evaluate(1024), "1x")
    x = clustered(10**6, 2) @ [[1, 0.6], [0, 0.8]]
    job, peer = "KDE(x).grid(256), n = 10⁶, 2-D, full matrix", "KDEpy, bandwidth given"
    compare(table, job, lambda: KDE(x).grid(256), peer, lambda: FFTKDE(bw=0.05).fit(x).evaluate(256), "0.25x")
    x = clustered(10**5, 8)
    compare(table, "KDE(x), n = 10⁵, d = 8", lambda: KDE(x), "loo_logpdf on the result", KDE(x).loo_logpdf, "1x")


def large():
    table = Table("Other searches", "job", "time")
    for n, d, method, shape in (
        (10**6, 2, "loo", "isotropic"),
        (10**6, 2, "loo", "diagonal"),
        (10**6, 1, "sheather-jones", None),
        (10**4, 2, "holdout", "full"),
        (10**4, 2, "lscv", "full"),
        (5000, 8, "loo", "full"),
    ):
        seconds, _ = best_time(partial(select_bandwidth, clustered(n, d), method, shape=shape), 0.1)
        table.row(f'"{method}", {shape or "one h"}, n = {n:,}, {d}-D', duration(seconds))


def sizes(adaptive=False):
    counts = (100, 10**4, 10**6)
    table = Table(f"KDE(x, adaptive={adaptive})", "d", *(f"n = {n:,}" for n in counts))
    for d in (1, 2, 3, 6) if adaptive else (1, 2, 3, 6, 50):
        samples = (clustered(n, d) for n in counts)
        table.row(d, *(duration(best_time(partial(KDE, x, adaptive=adaptive), 0.1)[0]) for x in samples))


if __name__ == "__main__":
    parts = {"loo": loo, "default": default, "large": large, "sizes": sizes, "adaptive": partial(sizes, True)}
    for name in sys.argv[1:] or parts:
        parts[name]()
