"""The survey's cases for parzen.scipy, parzen.sklearn and parzen.dask."""

from functools import partial

import dask.array as da
import numpy as np
import scipy.stats
from corner_case import Case
from corner_kde import width_of
from sklearn import neighbors
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from statsmodels.nonparametric.kernel_regression import KernelReg

import parzen.dask
import parzen.scipy
from parzen.sklearn import BayesClassifier, KernelDensity, KernelRegressor, OutlierDetector


def scipy_methods(s):
    """Methods run on a fitted estimate, which keeps nothing between calls."""
    columns, points, (n, d) = s.data.T, s.points.T, s.data.shape
    classes = parzen.scipy.gaussian_kde, scipy.stats.gaussian_kde
    few = scipy.stats.gaussian_kde(s.data[: 2 * d + 20].T)

    fitted = [kind(columns) for kind in classes]

    def case(call, variant, method, tolerance=1e-8, subjects=fitted):
        ours, peer = (partial(method, each) for each in subjects)
        return Case(call, variant, ours, {"SciPy": peer}, tolerance=tolerance)

    yield case("gaussian_kde", "", lambda kind: kind(columns).covariance, subjects=classes)
    yield case("gaussian_kde", "weights, pdf", lambda kind: kind(columns, weights=s.weights)(points), subjects=classes)
    yield case("gaussian_kde.evaluate", "pdf", lambda kde: kde.pdf(points))
    yield case("gaussian_kde.evaluate", "logpdf", lambda kde: kde.logpdf(points))
    yield case("gaussian_kde.evaluate", "one point", lambda kde: kde(points[:, :1]))
    yield case("gaussian_kde.integrate", "kde", lambda kde: kde.integrate_kde(few))
    yield case("gaussian_kde.integrate", "gaussian", lambda kde: kde.integrate_gaussian(np.full(d, 2.0), np.eye(d)))
    if d == 1:
        yield case("gaussian_kde.integrate", "box_1d", lambda kde: kde.integrate_box_1d(1, 3))
    if n * d <= 300:  # SciPy integrates each kernel on its own
        yield case("gaussian_kde.integrate", "box", lambda kde: kde.integrate_box([1] * d, [3] * d, rng=0), 1e-3)
    yield case("gaussian_kde.resample", "", lambda kde: kde.resample(min(n, 10**5), 0))
    if d > 1:
        yield case("gaussian_kde.marginal", "", lambda kde: kde.marginal(0).covariance)


def estimators(s):
    """`fit` searches for the bandwidth. The other cases take one, and time fitting and predicting together."""
    X, y, points, h, d = s.data, s.outputs, s.points, s.h, s.data.shape[1]
    labels, tree = (y > 0).astype(int), partial(neighbors.KernelDensity, bandwidth=h, rtol=1e-6)

    def scores(model):
        return lambda: np.exp(model.fit(X).score_samples(points))

    def posteriors(model, rows=X, queries=points):
        return lambda: model.fit(rows, labels).predict_proba(queries)

    def bayes_rule():
        logs = np.array([tree().fit(X[labels == each]).score_samples(points) for each in (0, 1)]).T
        return scipy.special.softmax(logs + np.log(np.bincount(labels)), axis=1)

    def flagged():
        model = tree().fit(X)
        return model.score_samples(points) < np.quantile(model.score_samples(X[:4000]), 0.05)

    def regression(bandwidth):
        return KernelReg(y, X, "c" * d, reg_type="lc", bw=bandwidth, rng=0)

    yield Case("KernelDensity", "fit", lambda: KernelDensity().fit(X))
    peers = {"scikit-learn": scores(tree())}
    yield Case("KernelDensity", "score", scores(KernelDensity(bandwidth=h)), peers, tolerance=1e-5 if d < 50 else None)

    yield Case("BayesClassifier.fit", "", lambda: BayesClassifier().fit(X, labels))
    yield Case("BayesClassifier", "kde", posteriors(BayesClassifier(bandwidth=h)), {"scikit-learn": bayes_rule})
    if np.bincount(labels).min() > d:
        peers = {"scikit-learn": posteriors(QuadraticDiscriminantAnalysis())}
        yield Case("BayesClassifier", "gaussian", posteriors(BayesClassifier("gaussian")), peers, tolerance=0.05)
    naive, peers = BayesClassifier("gaussian", covariance="diagonal"), {"scikit-learn": posteriors(GaussianNB())}
    yield Case("BayesClassifier", "diagonal", posteriors(naive), peers, tolerance=1e-5)
    binary = s.flags, (points > 2.5).astype(np.float64)
    peers = {"scikit-learn": posteriors(BernoulliNB(alpha=1e-12, binarize=None), *binary)}
    yield Case("BayesClassifier", "bernoulli", posteriors(BayesClassifier("bernoulli"), *binary), peers, tolerance=1e-6)
    yield Case("BayesClassifier", "histogram", posteriors(BayesClassifier("histogram")))

    search = {"statsmodels": lambda: regression("cv_ls")} if d <= 2 else {}
    yield Case("KernelRegressor.fit", "", lambda: KernelRegressor().fit(X, y), search, growth=2)
    peers = {"statsmodels": lambda: regression([h] * d).fit(points)[0]}
    means, tolerance = KernelRegressor(h), 1e-5 if d <= 6 else None
    yield Case("KernelRegressor", "gaussian", lambda: means.fit(X, y).predict(points), peers, tolerance=tolerance)
    compact = KernelRegressor(width_of("epanechnikov", s), kernel="epanechnikov")
    yield Case("KernelRegressor", "epanechnikov", lambda: compact.fit(X, y).predict(points), peers)

    yield Case("OutlierDetector.fit", "", lambda: OutlierDetector().fit(X), is_long=s.is_large(50))
    peers = {"scikit-learn": flagged}
    yield Case("OutlierDetector", "", lambda: OutlierDetector(bandwidth=h).fit(X).predict(points), peers)


def dask_functions(s):
    n, d = s.data.shape
    chunked = da.from_array(s.data, chunks=(n // 4, d), name=False).persist()

    def counts():
        if d == 1:
            return da.histogram(chunked[:, 0], 10, (0, 10))[0].compute()
        return da.histogramdd(chunked, (10,) * d, [(0, 10)] * d)[0].compute()

    def ours():
        histogram = parzen.dask.histogram(chunked, 10, range=(0, 10))
        return histogram.counts if d <= 6 else histogram

    yield Case("dask.histogram", "count", ours, {"dask.array": counts} if d <= 6 else {}, tolerance=0)
    yield Case("dask.histogram", "auto", lambda: parzen.dask.histogram(chunked))
    yield Case("dask.kde", "auto", lambda: parzen.dask.kde(chunked))
    yield Case("dask.kde", "pdf", lambda: parzen.dask.kde(chunked, s.h).pdf(s.points))
    if s.grid_size:
        yield Case("dask.kde", "grid", lambda: parzen.dask.kde(chunked, s.h).grid(s.grid_size))


FAMILIES = (scipy_methods, estimators, dask_functions)
