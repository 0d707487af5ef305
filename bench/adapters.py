"""The scikit-learn and SciPy adapters beside their peers: python bench/adapters.py [speed|accuracy|outliers]"""

import sys
import warnings

import numpy as np
import scipy.stats
from harness import Table, best_time, clustered, duration
from sklearn import datasets, neighbors
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from parzen.scipy import gaussian_kde
from parzen.sklearn import BayesClassifier, KernelDensity, KernelRegressor, OutlierDetector


def race(table, job, ours, theirs, target, error):
    (our_time, our_result), (their_time, their_result) = best_time(ours), best_time(theirs)
    ratio = f"{their_time / our_time:.3g}x"
    table.row(job, duration(our_time), duration(their_time), ratio, f"{target}x", error(our_result, their_result))


def relative_error(values, right):
    return f"error {np.abs(values / right - 1).max():.0e}"


def race_scipy(table, n, d):
    data, points = clustered(n, d).T.copy(), clustered(n, d, seed=1).T.copy()
    ours, theirs = (lambda kde=kde: kde(data)(points) for kde in (gaussian_kde, scipy.stats.gaussian_kde))
    race(table, f"gaussian_kde, n = m = {n}, d = {d}", ours, theirs, 20 if n > 10 else 1, relative_error)


def race_scikit_learn(table, d, n=10_000):
    data, points, h = clustered(n, d), clustered(n, d, seed=1), n ** (-1 / (d + 4))
    exact = KernelDensity(bandwidth=h, rtol=0).fit(data).score_samples(points)
    peer = neighbors.KernelDensity(bandwidth=h, rtol=1e-6, leaf_size=200, breadth_first=False)  # its fastest settings
    ours, theirs = (lambda kde=kde: kde.fit(data).score_samples(points) for kde in (KernelDensity(bandwidth=h), peer))

    def errors(*results):
        return "error {:.0e}; peer {:.0e}".format(*(np.abs(logs - exact).max() for logs in results))

    race(table, f"KernelDensity, n = m = {n}, d = {d}", ours, theirs, 50, errors)


def race_statsmodels(table, d, n=2000):
    from statsmodels.nonparametric.kernel_regression import KernelReg

    X, points = clustered(n, d), clustered(n, d, seed=1)
    y = np.sin(3 * X[:, 0]) + X[:, -1] + 0.3 * np.random.default_rng(0).normal(size=n)

    def errors(*results):
        truth = np.sin(3 * points[:, 0]) + points[:, -1]
        return "squared error {:.5f}; peer {:.5f}".format(*(np.mean((each - truth) ** 2) for each in results))

    def theirs():
        with warnings.catch_warnings(action="ignore"):
            return KernelReg(y, X, "c" * d, reg_type="lc", bw="cv_ls").fit(points)[0]

    job = f"KernelRegressor with its search, n = m = {n}, d = {d}"
    race(table, job, lambda: KernelRegressor().fit(X, y).predict(points), theirs, 100, errors)


def speed():
    table = Table("Adapters, construction included", "job", "parzen", "peer", "ratio", "target", "check")
    for n in (10, 10_000):
        for d in (1, 2, 8):
            race_scipy(table, n, d)
    for d in (1, 2, 8):
        race_scikit_learn(table, d)
    for d in (1, 2):
        race_statsmodels(table, d)


def two_classes(family, d, n, rng):
    """`n` rows of each class, mixed by a random matrix where that does not destroy the family."""
    first, second = rng.normal(size=(2, n, d))
    mixing = np.eye(d) + rng.normal(size=(d, d)) / (2 * d**0.5)
    if family == "Gaussian, unlike means":
        second += 2 / d**0.5
    elif family == "Gaussian, unlike covariances":
        second = second @ (np.eye(d) + 1.5 * rng.normal(size=(d, d)) / d)
    elif family == "Gaussian, unlike spreads":
        second *= 1 + 2 / d**0.5
    elif family == "four clusters each":
        first, second = (x + rng.normal(0, 5 / d**0.75, (4, d))[rng.integers(4, size=n)] for x in (first, second))
    elif family == "heavy tails":
        first, second = np.array([first, second]) / np.sqrt(rng.chisquare(2, (2, n, 1)) / 2)
        second += 2 / d**0.5
    elif family == "rings in two columns":
        for radius, x in zip((2, 4), (first, second), strict=True):
            x[:, :2] = x[:, :2] * radius / np.hypot(x[:, :1], x[:, 1:2]) + rng.normal(0, 0.5, (n, 2))
        mixing = np.eye(d)
    return np.stack([first, second], axis=1).reshape(-1, d) @ mixing, np.tile([0, 1], n)


def accuracy():
    nearest = make_pipeline(StandardScaler(), neighbors.KNeighborsClassifier())
    table = Table("Five-fold accuracy, least and mean of 3 shuffles", "data", "parzen", "target", "5 neighbours")
    for name, target in [("digits", 0.98), ("wine", 0.97), ("breast_cancer", 0.95)]:
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        splits = [StratifiedKFold(5, shuffle=True, random_state=seed) for seed in (1, 2, 3)]
        ours, theirs = ([cross_val_score(m, X, y, cv=cv).mean() for cv in splits] for m in (BayesClassifier(), nearest))
        table.row(name, f"{min(ours):.3f}, {np.mean(ours):.3f}", target, f"{min(theirs):.3f}, {np.mean(theirs):.3f}")

    models = [BayesClassifier(), QuadraticDiscriminantAnalysis(tol=1e-12), nearest]
    table = Table("Accuracy from 300 rows a class, 5 draws", "classes", "d", "parzen", "Gaussians", "5 neighbours")
    gaussian = [f"Gaussian, unlike {what}" for what in ("means", "covariances", "spreads")]
    others = ["four clusters each", "heavy tails", "rings in two columns"]
    for family in gaussian + others:
        for d in (2, 8, 64) if family in gaussian else (2, 8):
            draws = [two_classes(family, d, 2300, np.random.default_rng(seed)) for seed in range(5)]
            scores = [[m.fit(X[:600], y[:600]).score(X[600:], y[600:]) for m in models] for X, y in draws]
            table.row(family, d, *(f"{score:.3f}" for score in np.mean(scores, axis=0)))


def outliers():
    table = Table("New normal cases flagged at contamination=0.05, 5 draws", "data", "d", "n = 300", "n = 2000")
    for d in (2, 30):
        mixing = np.random.default_rng(0).normal(size=(d, d))
        families = {
            "independent": lambda n, seed, d=d: np.random.default_rng(seed).normal(size=(n, d)),
            "correlated": lambda n, seed, d=d, A=mixing: np.random.default_rng(seed).normal(size=(n, d)) @ A,
            "clustered": lambda n, seed, d=d: clustered(n, d, seed),
        }
        for name, draw in families.items():
            shares = [
                [np.mean(OutlierDetector().fit(draw(n, seed)).predict(draw(5000, 99)) < 0) for seed in range(1, 6)]
                for n in (300, 2000)
            ]
            table.row(name, d, *(f"{np.mean(each):.1%}" for each in shares))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, accuracy, outliers)}
    for name in sys.argv[1:] or parts:
        parts[name]()
