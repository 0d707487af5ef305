"""The survey's cases for KDE, select_bandwidth and compare."""

from functools import partial

import numpy as np
from corner_case import Case
from KDEpy import FFTKDE
from KDEpy.bw_selection import improved_sheather_jones, silvermans_rule
from scipy.optimize import brentq
from scipy.special import ndtr
from scipy.stats import gaussian_kde, multivariate_normal
from sklearn.model_selection import GridSearchCV, ShuffleSplit, cross_val_score
from sklearn.neighbors import KernelDensity
from statsmodels.nonparametric.bandwidths import bw_silverman
from statsmodels.nonparametric.kernel_density import KDEMultivariate

import parzen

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


def width_of(kernel, setting):
    """The bandwidth at which a kernel smooths as much as the setting's Gaussian."""
    rows = setting.points
    widths = (parzen.select_bandwidth(rows, "scott", kernel=each).bandwidth[0] for each in (kernel, "gaussian"))
    return setting.h * next(widths) / next(widths)


def with_kernel(s, kernel):
    (in_sklearn, in_kdepy), d, width = KERNELS[kernel], s.data.shape[1], width_of(kernel, s)
    kde = partial(parzen.KDE, s.data, width, kernel=kernel)
    tree = KernelDensity(kernel=in_sklearn, bandwidth=width / 2 * d**0.5 if kernel == "box" else width, rtol=1e-6)
    peers = {"scikit-learn": lambda: np.exp(tree.fit(s.data).score_samples(s.points))}
    if kernel == "gaussian":
        peers["SciPy"] = lambda: gaussian_kde(s.data.T)(s.points.T)
    # scikit-learn's sums lose their accuracy in 50 dimensions, and its cosine kernel has unit mass only in one.
    is_same = d < 50 and kernel not in ("box", "biweight", "triweight") and (kernel != "cosine" or d == 1)
    yield Case("pdf", kernel, lambda: kde().pdf(s.points), peers, tolerance=1e-5 if is_same else None)
    if s.grid_size:
        scaled = s.data / s.h  # KDEpy cannot find the support of a narrow exponential kernel
        peers = {"KDEpy": lambda: FFTKDE(in_kdepy, 1).fit(scaled).evaluate(s.grid_size)}
        yield Case("grid", kernel, lambda: kde().grid(s.grid_size), peers)
    if s.grid_size and kernel == "exponential" and d > 1:
        peers = {"KDEpy": lambda: FFTKDE(in_kdepy, 1).fit(scaled).evaluate(2 * s.grid_size)}
        yield Case("grid", "exponential, default size", lambda: kde().grid(2 * s.grid_size), peers)


def densities(s):
    data, points, (n, d) = s.data, s.points, s.data.shape
    kde, scipy = partial(parzen.KDE, data, s.h), partial(gaussian_kde, data.T)
    for kernel in KERNELS:
        yield from with_kernel(s, kernel)
    plain = {"SciPy": lambda: scipy()(points.T)}
    yield Case("pdf", "one point", lambda: kde().pdf(points[:1]), {"SciPy": lambda: scipy()(points[:1].T)})
    weighted = {"SciPy": lambda: scipy(weights=s.weights)(points.T)}
    yield Case("pdf", "weights", lambda: kde(weights=s.weights).pdf(points), weighted)
    yield Case("pdf", "bounds", lambda: kde(bounds={0: (0, None)}).pdf(points), plain)
    yield Case("pdf", "periodic", lambda: kde(periodic={0: (0, 6)}).pdf(points), plain)
    yield Case("adaptive pdf", "", lambda: kde(adaptive=True).pdf(points), is_long=s.is_large(50))
    yield Case("logpdf", "", lambda: kde().logpdf(points), {"SciPy": lambda: scipy().logpdf(points.T)})
    if size := s.grid_size:
        weighted = {"KDEpy": lambda: FFTKDE(bw=s.h).fit(data, s.weights).evaluate(size)}
        yield Case("grid", "weights", lambda: kde(weights=s.weights).grid(size), weighted)
        mirrored = {"KDEpy": lambda: FFTKDE(bw=s.h).fit(np.r_[data, data * np.r_[-1, np.ones(d - 1)]]).evaluate(size)}
        yield Case("grid", "bounds", lambda: kde(bounds={0: (0, None)}).grid(size), mirrored)
        yield Case("adaptive grid", "", lambda: kde(adaptive=True).grid(size), is_long=s.is_large(1))
    at_rows = {"SciPy": lambda: scipy()(data.T)}
    yield Case("loo_logpdf", "", lambda: kde().loo_logpdf(), at_rows, growth=2, is_long=s.is_large(4))
    yield Case("levels", "data", lambda: kde().levels(), at_rows, growth=2, is_long=s.is_large(4))
    yield Case("levels", "estimate", lambda: kde().levels(of="estimate"), is_long=s.is_large(4))
    yield Case("stderr", "", lambda: kde().stderr(points))
    draws = {"SciPy": lambda: scipy().resample(n, 0), "scikit-learn": lambda: KernelDensity().fit(data).sample(n, 0)}
    yield Case("sample", "gaussian", lambda: kde().sample(n, 0), draws)
    yield Case("sample", "weights", lambda: kde(weights=s.weights).sample(n, 0), {"SciPy": draws["SciPy"]})
    yield Case("sample", "tophat", lambda: kde(kernel="tophat").sample(n, 0), {"SciPy": draws["SciPy"]})
    yield Case("sample", "exponential", lambda: kde(kernel="exponential").sample(n, 0))


def distribution(s):
    data, x, d = s.data, s.points[:, 0], s.data.shape[1]
    kde, shares = partial(parzen.KDE, data, s.h), (0.05, 0.5, 0.95)

    def below(ends):
        return np.array([ndtr((end - data[:, 0]) / s.h).mean() for end in ends])

    box = {"scipy.special": lambda: (ndtr((3 - data) / s.h) - ndtr((1 - data) / s.h)).prod(axis=1).mean()}
    yield Case("probability", "gaussian", lambda: kde().probability([1.0] * d, [3.0] * d), box, tolerance=1e-5)
    radial = partial(parzen.KDE, data, width_of("epanechnikov", s), kernel="epanechnikov")
    yield Case("probability", "epanechnikov", lambda: radial().probability([1.0] * d, [3.0] * d))
    if 1 < d <= 6:
        scipy, ends = gaussian_kde(data.T), ([1.0] * d, [3.0] * d)
        tilted, box = partial(parzen.KDE, data, scipy.covariance), {"SciPy": lambda: scipy.integrate_box(*ends, rng=0)}
        yield Case("probability", "full matrix", lambda: tilted().probability(*ends), box, tolerance=2e-3)
        closely = partial(parzen.KDE.probability, low=ends[0], high=ends[1], atol=1e-6)  # about SciPy's own error
        yield Case("probability", "atol=1e-6", lambda: closely(tilted()), box, tolerance=1e-4)
    if d > 1:
        yield Case("marginal", "", lambda: kde().marginal(0), {"SciPy": lambda: gaussian_kde(data.T).marginal(0)})
        yield Case("conditional", "", lambda: kde().conditional({0: 2.0}))
        return
    yield Case("cdf", "gaussian", lambda: kde().cdf(x), {"scipy.special": lambda: below(x)}, tolerance=1e-5)
    yield Case("cdf", "epanechnikov", lambda: radial().cdf(x))
    yield Case("sf", "", lambda: kde().sf(x), {"scipy.special": lambda: 1 - below(x)}, tolerance=1e-5)
    roots = {
        "scipy.optimize": lambda: [brentq(lambda end, q=q: below([end])[0] - q, -5, 50, rtol=1e-6) for q in shares]
    }
    yield Case("ppf", "", lambda: kde().ppf(shares), roots, tolerance=1e-5)
    yield Case("intervals", "gaussian", lambda: kde().intervals())
    yield Case("intervals", "epanechnikov", lambda: radial().intervals())


def selection(s):
    data, (n, d) = s.data, s.data.shape

    def case(method, peers, variant=None, shape=None, **facts):
        def ours():
            return parzen.select_bandwidth(data, method, shape=shape).bandwidth

        return Case("select_bandwidth", variant or method, ours, peers, **facts)

    def statsmodels(criterion):  # its search needs seconds in more dimensions, even for 100 rows
        return {"statsmodels": lambda: KDEMultivariate(data, "c" * d, criterion).bw} if d <= 2 else {}

    def rule(size):
        return {"NumPy": lambda: data.std(axis=0, ddof=1) * size ** (-1 / (d + 4))}

    yield case("scott", rule(n), tolerance=1e-9)
    yield case("silverman", rule(n * (d + 2) / 4), tolerance=1e-9)
    robust = {"statsmodels": lambda: bw_silverman(data)} | ({"KDEpy": lambda: silvermans_rule(data)} if d == 1 else {})
    yield case("silverman-robust", robust)
    plug_in = {"KDEpy": lambda: improved_sheather_jones(data)} if d == 1 else {}
    if d == 1:
        yield case("sheather-jones", plug_in)
    yield case("auto", plug_in or statsmodels("cv_ml"), growth=1 if d == 1 else 2)
    search = GridSearchCV(KernelDensity(rtol=1e-4), {"bandwidth": s.h * np.geomspace(0.3, 3, 3)}, cv=3)
    grid_search = {"scikit-learn": lambda: search.fit(data)}
    yield case("loo", grid_search, growth=2, is_long=s.is_large(3))
    is_long = data.size >= 5 * 10**5
    yield case("holdout", grid_search, growth=2, is_long=is_long)
    yield case("lscv", statsmodels("cv_ls") if d == 1 else {}, growth=2, is_long=is_long and d > 2)
    if d > 1:
        yield case("loo", statsmodels("cv_ml"), "loo, diagonal", "diagonal", growth=2, is_long=is_long)


def comparison(s):
    data, splits = s.data, ShuffleSplit(5, test_size=0.2, random_state=0)

    def normals():
        for train, test in splits.split(data):
            multivariate_normal(data[train].mean(axis=0), np.cov(data[train].T)).logpdf(data[test]).mean()

    def ours(model):
        return lambda: parzen.compare(data, {"model": model}, splits=5)

    yield Case("compare", "Gaussian", ours(parzen.Gaussian), {"SciPy": normals})
    peers = {"scikit-learn": lambda: cross_val_score(KernelDensity(bandwidth=s.h, rtol=1e-6), data, cv=splits)}
    yield Case("compare", "KDE", ours(partial(parzen.KDE, bandwidth=s.h)), peers, growth=2, is_long=s.is_large(4))


FAMILIES = (densities, distribution, selection, comparison)
