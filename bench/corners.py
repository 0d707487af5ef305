"""Every public call across sizes, dimensions, kernels and options, beside the best peer that offers it.

`python bench/corners.py 100 10000` runs those sizes; the default adds 1000000. With `-v` it prints every case.
Construction is included throughout. The data are skewed and heavy-tailed, unlike those of the other benchmarks.
"""

import sys
from time import sleep

import numpy as np
from harness import Table, best_time, duration
from KDEpy import FFTKDE
from scipy.stats import gaussian_kde, multivariate_normal
from sklearn.neighbors import KernelDensity

import parzen
from parzen.scipy import gaussian_kde as our_gaussian_kde
from parzen.sklearn import KernelDensity as OurKernelDensity

DIMENSIONS = (1, 2, 3, 6, 50)
# The name of each kernel, or of the nearest one, in scikit-learn and in KDEpy.
KERNELS = {
    "gaussian": ("gaussian", "gaussian"),
    "box": ("tophat", "box"),
    "tophat": ("tophat", "box"),
    "epanechnikov": ("epanechnikov", "epa"),
    "biweight": ("epanechnikov", "biweight"),
    "triweight": ("epanechnikov", "triweight"),
    "triangular": ("linear", "tri"),
    "cosine": ("cosine", "cosine"),
    "exponential": ("exponential", "exponential"),
}


def skewed(n, d, seed):
    rng = np.random.default_rng(seed)
    return (rng.gamma(2, 0.5, (n, d)) + rng.lognormal(0, 0.4, (n, 1))) * rng.choice([1, 1.5], (n, 1))


def cases(n, d):
    """Yields the call, its variant, our job, and the peers' jobs."""
    data, points, weights = skewed(n, d, 0), skewed(min(n, 1000 if n < 10**6 else 50), d, 1), np.linspace(1, 2, n)
    h, size = n ** (-1 / (d + 4)), {1: 1024, 2: 128, 3: 32}.get(d)

    in_bandwidths = data / h  # KDEpy cannot find the support of a narrow exponential kernel

    def ours(**options):
        return parzen.KDE(data, "scott", **options)

    def scipy(**options):
        return gaussian_kde(data.T, **options)

    def sklearn(kernel="gaussian", bandwidth=h):
        return KernelDensity(kernel=kernel, bandwidth=bandwidth, rtol=1e-6).fit(data)

    for kernel, (in_sklearn, in_kdepy) in KERNELS.items():
        width = ours(kernel=kernel).bandwidth.mean()
        radius = width / 2 * np.sqrt(d) if kernel == "box" else width
        peer = (
            (lambda: scipy()(points.T))
            if kernel == "gaussian"
            else lambda: sklearn(in_sklearn, radius).score_samples(points)
        )
        yield "pdf", kernel, lambda: parzen.KDE(data, width, kernel=kernel).pdf(points), peer
        if size:
            yield (
                "grid",
                kernel,
                lambda: parzen.KDE(data, width, kernel=kernel).grid(size),
                lambda: FFTKDE(in_kdepy, 1).fit(in_bandwidths).evaluate(size),
            )
    yield "pdf", "weights", lambda: ours(weights=weights).pdf(points), lambda: scipy(weights=weights)(points.T)
    yield "pdf", "bounds", lambda: ours(bounds={0: (0, None)}).pdf(points), lambda: scipy()(points.T)
    yield "pdf", "auto", lambda: parzen.KDE(data).pdf(points), None
    yield "pdf", "adaptive", lambda: parzen.KDE(data, adaptive=True).pdf(points), None
    yield "pdf", "parzen.scipy", lambda: our_gaussian_kde(data.T)(points.T), lambda: scipy()(points.T)
    yield (
        "pdf",
        "parzen.sklearn",
        lambda: OurKernelDensity(bandwidth=h).fit(data).score_samples(points),
        lambda: sklearn().score_samples(points),
    )
    if size:
        yield (
            "grid",
            "weights",
            lambda: parzen.KDE(data, h, weights=weights).grid(size),
            lambda: FFTKDE(bw=h).fit(data, weights).evaluate(size),
        )
    if d <= 3 or n < 10**6:
        yield "loo_logpdf", "", lambda: ours().loo_logpdf(), None
        yield "levels", "", lambda: ours().levels(), None
    yield "stderr", "", lambda: ours().stderr(points), None
    yield "sample", "", lambda: ours().sample(n, 0), lambda: scipy().resample(n, 0)
    if d == 1:
        yield (
            "cdf",
            "",
            lambda: ours().cdf(points),
            lambda: [model.integrate_box_1d(-np.inf, x) for model in [scipy()] for x in points[:, 0]],
        )
        yield "ppf", "", lambda: ours().ppf([0.05, 0.5, 0.95]), None
    else:
        yield "marginal", "", lambda: ours().marginal(0), lambda: scipy().marginal(0)
        yield "conditional", "", lambda: ours().conditional({0: 2.0}), None
    yield "probability", "", lambda: ours().probability(np.ones(d), np.full(d, 3.0)), None
    yield "Histogram", "", lambda: parzen.Histogram(data, 10), (lambda: np.histogramdd(data, 10)) if d <= 6 else None
    yield (
        "Gaussian",
        "",
        lambda: parzen.Gaussian(data).logpdf(points),
        lambda: multivariate_normal(data.mean(0), np.cov(data.T)).logpdf(points),
    )


def survey(n, verbose):
    """Each cell is a call's slowest variant, and its worst ratio to a peer."""
    cells = {}
    for d in DIMENSIONS:
        if d == 50 and n > 10**5:
            continue  # the peers need minutes
        # All of ours first: after a peer's call its BLAS threads keep spinning, which would stall ours.
        sleep(0.3)
        times = [best_time(job, 0.03, pause=0)[0] for _, _, job, _ in cases(n, d)]
        for time, (call, variant, _, peer) in zip(times, cases(n, d), strict=True):
            ratio = best_time(peer, 0.01, pause=0)[0] / time if peer else np.inf
            cells.setdefault(call, {}).setdefault(d, []).append((ratio, time, variant))
            if verbose:
                print(n, d, call, variant, duration(time), f"{ratio:.2g}x", flush=True)
    table = Table(f"n = {n}: the variant that is worst against its peer", "call", *(f"d = {d}" for d in DIMENSIONS))
    for call, by_dimension in cells.items():
        worst = [min(by_dimension[d]) if d in by_dimension else None for d in DIMENSIONS]
        table.row(call, *(describe(*case) if case else "" for case in worst))


def describe(ratio, time, variant):
    return (
        duration(time)
        + (f", {ratio:.2g}x" if ratio < 100 else f", {ratio:.0f}x" if ratio < np.inf else "")
        + (f" ({variant})" if variant else "")
    )


if __name__ == "__main__":
    for size in [int(word) for word in sys.argv[1:] if word != "-v"] or [100, 10**4, 10**6]:
        survey(size, "-v" in sys.argv)
