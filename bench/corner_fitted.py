"""The survey's cases for Histogram, Gaussian and Bernoulli. Methods run on a fitted density, at its own n rows."""

import numpy as np
from corner_case import Case
from scipy import stats

import parzen


def histogram(s):
    data, (n, d) = s.data, s.data.shape
    ours, rng = parzen.Histogram(data, 10), np.random.default_rng(0)

    def numpy(job):  # it holds every cell, and there are too many in more dimensions
        return {"NumPy": job} if d <= 6 else {}

    def counts(**options):
        return np.histogram(data[:, 0], 10, **options)[0] if d == 1 else np.histogramdd(data, 10, **options)[0]

    def fit(**options):
        fitted = parzen.Histogram(data, 10, **options)
        return fitted.counts if d <= 6 else fitted

    yield Case("Histogram", "count", fit, numpy(counts), tolerance=0)
    weighted = numpy(lambda: counts(weights=s.weights))
    yield Case("Histogram", "weights", lambda: fit(weights=s.weights), weighted, tolerance=1e-9)
    for rule in ("auto", "fd", "scott", "stone", "loo"):
        if d == 1 or rule in ("auto", "loo"):
            same = "stone" if rule == "loo" else rule
            peers = {"NumPy": lambda same=same: np.histogram(data[:, 0], same)} if d == 1 else {}
            is_long = rule == "loo" and s.is_large(50)
            yield Case("Histogram", rule, lambda rule=rule: parzen.Histogram(data, rule), peers, is_long=is_long)
    if d <= 3:
        yield Case("Histogram", "shifts", lambda: fit(shifts=4))
    edges, density = ours.edges, ours.density if d <= 6 else None

    def look_up():
        return density[tuple(np.searchsorted(each[1:-1], x, "right") for each, x in zip(edges, data.T, strict=True))]

    def draw():
        cells = np.unravel_index(rng.choice(density.size, n, p=ours.pmf.ravel()), density.shape)
        return [rng.uniform(each[cell], each[cell + 1]) for each, cell in zip(edges, cells, strict=True)]

    yield Case("Histogram.pdf", "pdf", lambda: ours.pdf(data), numpy(look_up), tolerance=1e-12)
    yield Case("Histogram.pdf", "logpdf", lambda: ours.logpdf(data), numpy(lambda: np.log(look_up())), tolerance=1e-12)
    yield Case("Histogram.pdf", "stderr", lambda: ours.stderr(data))
    yield Case("Histogram.sample", "", lambda: ours.sample(n, rng), numpy(draw))
    yield Case("Histogram.occupied", "", ours.occupied, numpy(lambda: np.argwhere(ours.counts)))
    yield Case("Histogram +", "", lambda: ours + ours)
    if d > 1:
        yield Case("Histogram.marginal", "", lambda: ours.marginal(0))


def gaussian(s):
    data, (n, d) = s.data, s.data.shape
    ours, rng = parzen.Gaussian(data), np.random.default_rng(0)
    scipy = stats.multivariate_normal(ours.mean, ours.covariance)

    def fit(variant, peer, *kind, **options):
        def covariance():
            return parzen.Gaussian(data, *kind, **options).covariance

        return Case("Gaussian", variant, covariance, {"NumPy": peer}, tolerance=1e-9)

    yield fit("full", lambda: np.cov(data.T, ddof=0))
    yield fit("weights", lambda: np.cov(data.T, ddof=0, aweights=s.weights), weights=s.weights)
    yield fit("diagonal", lambda: np.diag(data.var(axis=0)), "diagonal")
    yield Case("Gaussian.pdf", "pdf", lambda: ours.pdf(data), {"SciPy": lambda: scipy.pdf(data)}, tolerance=1e-9)
    logs = {"SciPy": lambda: scipy.logpdf(data)}
    yield Case("Gaussian.pdf", "logpdf", lambda: ours.logpdf(data), logs, tolerance=1e-9)
    draws = {"NumPy": lambda: rng.multivariate_normal(scipy.mean, scipy.cov, n, method="cholesky")}
    yield Case("Gaussian.sample", "", lambda: ours.sample(n, rng), draws)
    if d > 1:
        yield Case("Gaussian.marginal", "", lambda: ours.marginal(0), {"SciPy": lambda: scipy.marginal(0)})


def bernoulli(s):
    flags, (n, d) = s.flags, s.data.shape
    ours, rng = parzen.Bernoulli(flags), np.random.default_rng(0)
    p = ours.p
    yield Case("Bernoulli", "", lambda: parzen.Bernoulli(flags).p, {"NumPy": lambda: flags.mean(0)}, tolerance=1e-9)
    scipy = {"SciPy": lambda: stats.bernoulli.pmf(flags, p).prod(axis=1)}
    yield Case("Bernoulli.pdf", "pdf", lambda: ours.pdf(flags), scipy, tolerance=1e-9)
    scipy = {"SciPy": lambda: stats.bernoulli.logpmf(flags, p).sum(axis=1)}
    yield Case("Bernoulli.pdf", "logpdf", lambda: ours.logpdf(flags), scipy, tolerance=1e-9)
    yield Case("Bernoulli.sample", "", lambda: ours.sample(n, rng), {"NumPy": lambda: rng.binomial(1, p, (n, d))})
    if d > 1:
        yield Case("Bernoulli.marginal", "", lambda: ours.marginal(0))


FAMILIES = (histogram, gaussian, bernoulli)
