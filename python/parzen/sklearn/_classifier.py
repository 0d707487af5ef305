"""The Bayes decision rule over one density per class."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from .. import KDE, Bernoulli, Gaussian, Histogram
from .._inputs import Array, real_array
from .._kernels import KernelLike
from ._base import Estimator, is_named
from ._class_kernels import fit_class_kernels, log_posteriors
from ._rows import Distinct, Indices, as_sample_weight, weighting

# Each option's default, and the density that it belongs to.
_OPTIONS = {
    "bandwidth": ("auto", "kde"),
    "kernel": ("gaussian", "kde"),
    "bins": ("auto", "histogram"),
    "covariance": ("full", "gaussian"),
}


class BayesClassifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """Decide for the class of least expected loss, from one density per class: ``P(c | x) ∝ P(c) f_c(x)``.

    Where every class has zero density, the posteriors are the priors.

    Parameters
    ----------
    density : {"kde", "histogram", "gaussian", "bernoulli"} or callable
        A callable takes one class's ``(n, d)`` rows, with `weights` or `repeats` as a keyword where there are sample
        weights, and returns an object that has ``logpdf``.
    bandwidth : str, float, array_like or callable
        For ``"kde"``. ``"auto"`` chooses the kernels' shapes and size to tell the classes apart, by cross-validation,
        and needs no scaling of the columns. Any other value goes to `parzen.KDE` for each class.
    kernel : str or callable
        For ``"kde"``, as in `parzen.KDE`.
    bins : str, int or sequence
        For ``"histogram"``, as in `parzen.Histogram`. All classes share the edges.
    covariance : {"full", "diagonal", "spherical"}
        For ``"gaussian"``, as in `parzen.Gaussian`.
    priors : "uniform", array_like or dict, optional
        One per class, at any scale, in the order of `classes_` or by label. By default the classes' shares of the data.
    loss : array_like, optional
        ``loss[i, j]`` is the cost of deciding for class j when the truth is class i. By default every error costs 1.
        A pandas frame that is labelled with the classes is matched by label.

    Attributes
    ----------
    classes_ : ndarray
        The sorted labels of the rows with a positive weight.
    priors_ : ndarray
        The prior of each class.
    loss_ : ndarray or None
        The loss matrix.
    densities_ : list
        The density of each class, over `columns_`.
    columns_ : ndarray
        The positions of the columns in use. ``bandwidth="auto"`` leaves out the constant ones.
    smoothing_ : dict
        What ``bandwidth="auto"`` chose. The densities enter the rule raised to its ``"exponent"``, which is below 1
        where they would be surer than held-out rows bear out.

    Examples
    --------
    >>> from parzen.sklearn import BayesClassifier
    >>> model = BayesClassifier(bandwidth=1.0).fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
    >>> model.predict([[2], [3]]).tolist(), model.predict_proba([[2]]).round(2).tolist()
    (['a', 'b'], [[0.84, 0.16]])
    """

    __module__ = "parzen.sklearn"

    def __init__(
        self,
        density: Any = "kde",
        *,
        bandwidth: Any = "auto",
        kernel: KernelLike = "gaussian",
        bins: Any = "auto",
        covariance: str = "full",
        priors: Any = None,
        loss: Any = None,
    ) -> None:
        self.density = density
        self.bandwidth = bandwidth
        self.kernel = kernel
        self.bins = bins
        self.covariance = covariance
        self.priors = priors
        self.loss = loss

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Estimate each class's density from ``(n, d)`` rows and their labels.

        Parameters
        ----------
        X : array_like or DataFrame
            ``(n, d)`` rows.
        y : array_like
            ``(n,)`` class labels.
        sample_weight : array_like, optional
            ``(n,)``, not negative. Whole numbers count as repeated rows.

        Examples
        --------
        >>> from parzen.sklearn import BayesClassifier
        >>> BayesClassifier().fit([[0], [1], [4]], [0, 0, 1], sample_weight=[1, 2, 1]).priors_
        array([0.75, 0.25])
        """
        with self._fitting():
            self._check_options()
            X, y = self._validated(X, y)
            weights = as_sample_weight(sample_weight, len(X))
            if weights is not None and not weights.all():
                X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
            self.classes_, labels = _numbered(y)
            self.priors_ = self._priors(np.bincount(labels, weights))
            self.loss_ = self._loss()
            members = _members(labels)
            self.columns_ = np.arange(X.shape[1])
            self.densities_: list[Any] = []
            self.smoothing_: dict[str, Any] = {}
            if is_named(self.density, "kde") and is_named(self.bandwidth, "auto"):
                self.columns_ = np.flatnonzero((X[0] != X).any(axis=0))
                if len(self.columns_):
                    rows = self._in_use(X)
                    classes = [
                        Distinct.of(rows.take(each, 0), None if weights is None else weights[each]) for each in members
                    ]
                    self.densities_, self.smoothing_ = fit_class_kernels(classes, self.priors_, self.kernel)
            else:
                self._fit_each(X, weighting(weights), members)
        return self

    def predict_log_proba(self, X: Any) -> Array:
        """The ``(m, classes)`` logarithms of the posteriors, which do not underflow.

        Parameters
        ----------
        X : array_like or DataFrame
            ``(m, d)`` rows, with the columns that `fit` saw.

        Examples
        --------
        >>> from parzen.sklearn import BayesClassifier
        >>> BayesClassifier(bandwidth=1.0).fit([[0], [1]], [0, 1]).predict_log_proba([[1000]]).round(1)
        array([[-999.5,    0. ]])
        """
        points = self._in_use(self._points(X))
        logs = np.zeros((len(self.classes_), len(points)))
        for index, density in enumerate(self.densities_):
            logs[index] = self.smoothing_.get("exponent", 1) * density.logpdf(points)
        with np.errstate(divide="ignore"):
            return np.ascontiguousarray(log_posteriors(logs.T, np.log(self.priors_)))

    def predict_proba(self, X: Any) -> Array:
        """The ``(m, classes)`` posteriors.

        Parameters
        ----------
        X : array_like or DataFrame
            ``(m, d)`` rows, with the columns that `fit` saw.

        Examples
        --------
        >>> from parzen.sklearn import BayesClassifier
        >>> BayesClassifier(bandwidth=1.0).fit([[0], [1]], [0, 1]).predict_proba([[0.5]])
        array([[0.5, 0.5]])
        """
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> Any:
        """The class of least expected loss for each row.

        Parameters
        ----------
        X : array_like or DataFrame
            ``(m, d)`` rows, with the columns that `fit` saw.

        Examples
        --------
        >>> from parzen.sklearn import BayesClassifier
        >>> BayesClassifier(bandwidth=1.0, loss=[[0, 1], [9, 0]]).fit([[0], [1]], [0, 1]).predict([[0], [-3]])
        array([1, 0])
        """
        logs = self.predict_log_proba(X)
        return self.classes_[logs.argmax(axis=1) if self.loss_ is None else (np.exp(logs) @ self.loss_).argmin(axis=1)]

    def _in_use(self, X: Array) -> Array:
        return X if len(self.columns_) == X.shape[1] else X.take(self.columns_, axis=1)

    def _check_options(self) -> None:
        names = ("kde", "histogram", "gaussian", "bernoulli")
        if not callable(self.density) and not any(is_named(self.density, name) for name in names):
            raise ValueError(f"density must be one of {names} or a function of a class's rows, not {self.density!r}")
        for option, (default, owner) in _OPTIONS.items():
            if not is_named(getattr(self, option), default) and not is_named(self.density, owner):
                raise ValueError(f"{option} applies only to density={owner!r}; leave it at {default!r}")

    def _fit_each(self, X: Array, weights: dict[str, Any], members: list[Indices]) -> None:
        make: Callable[..., Any] = self.density
        if is_named(self.density, "kde"):
            make = partial(KDE, bandwidth=self.bandwidth, kernel=self.kernel)
        elif is_named(self.density, "histogram"):
            make = partial(Histogram, bins=Histogram(self._named(X), self.bins, **weights).edges)
        elif is_named(self.density, "gaussian"):
            make = partial(Gaussian, covariance=self.covariance)
        elif is_named(self.density, "bernoulli"):
            make = Bernoulli
        for label, each in zip(self.classes_.tolist(), members, strict=True):
            try:
                rows = X.take(each, axis=0)
                rows = rows if make is self.density else self._named(rows)
                self.densities_.append(make(rows, **{name: values[each] for name, values in weights.items()}))
            except ValueError as error:
                count = "1 sample" if len(each) == 1 else f"{len(each)} samples"
                raise ValueError(f"class {label!r} ({count}) cannot be fitted: {error}") from error

    def _priors(self, shares: Any) -> Array:
        labels, given = self.classes_.tolist(), self.priors
        if given is None or is_named(given, "uniform"):
            given = shares if given is None else np.ones(len(labels))
        elif isinstance(given, str):
            raise ValueError(f"priors must be None, 'uniform' or one number per class, not {given!r}")
        elif hasattr(given, "keys"):
            if set(given.keys()) != set(labels):
                raise ValueError(f"priors names the classes {list(given.keys())}, but y has {labels}")
            given = [given[label] for label in labels]
        priors = np.array(real_array(given, "priors"), np.float64)
        if priors.shape != (len(labels),):
            raise ValueError(f"priors needs one number for each of the {len(labels)} classes, not shape {priors.shape}")
        if not (np.isfinite(priors).all() and priors.min() >= 0 and priors.max() > 0):
            raise ValueError(f"priors must be finite, not negative and not all zero, not {priors}")
        priors /= priors.sum()
        return priors

    def _loss(self) -> Array | None:
        if self.loss is None:
            return None
        given, labels = self.loss, self.classes_.tolist()
        if hasattr(given, "reindex") and given.ndim == 2 and set(given.index) == set(given.columns) == set(labels):
            given = given.reindex(index=labels, columns=labels)
        loss, count = np.array(real_array(given, "loss"), np.float64), len(labels)
        if loss.shape != (count, count):
            raise ValueError(f"loss must have shape ({count}, {count}), true class by decision, not {loss.shape}")
        if not np.isfinite(loss).all():
            raise ValueError("loss must be finite; use a large cost for a decision that must not happen")
        return loss


def _numbered(y: Any) -> tuple[Any, Indices]:
    """The sorted classes, and each row's place among them."""
    if np.can_cast(y.dtype, np.intp):
        low, high = int(y.min()), int(y.max())
        if high - low < len(y) // 2:  # plainly classes, and quicker to count than to hash
            offsets = np.subtract(y, low, dtype=np.intp)
            is_used = np.bincount(offsets) > 0
            classes = (np.flatnonzero(is_used) + low).astype(y.dtype)
            return classes, offsets if is_used.all() else (np.cumsum(is_used) - 1)[offsets]
    check_classification_targets(y)
    classes = np.unique(y)
    return classes, np.searchsorted(classes, y)


def _members(labels: Indices) -> list[Indices]:
    """The rows of each class, from their classes' numbers."""
    if labels.max() < 4:
        return [np.flatnonzero(labels == each) for each in range(labels.max() + 1)]
    sizes = np.bincount(labels)
    narrow = labels.astype(np.min_scalar_type(len(sizes)))  # NumPy sorts those by radix
    return np.split(np.argsort(narrow, kind="stable"), np.cumsum(sizes)[:-1])
