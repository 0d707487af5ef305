"""A kernel density estimate with the interface of scikit-learn's."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import DensityMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from .._inputs import Array, as_count, as_real
from .._kde import KDE
from .._kernels import KernelLike
from ._base import Estimator, is_named
from ._rows import as_sample_weight, weighting

_TREE_DEFAULTS = {"algorithm": "auto", "breadth_first": True, "leaf_size": 40}


class KernelDensity(DensityMixin, Estimator):  # type: ignore[misc]
    """A `parzen.KDE` with the methods of `sklearn.neighbors.KernelDensity`.

    Parameters
    ----------
    bandwidth : str, float, array_like or callable
        A number means what it means in scikit-learn. Anything else is as in `parzen.KDE`, so ``"scott"`` and
        ``"silverman"`` follow each column's spread, which scikit-learn's do not.
    kernel : str or callable
        Any of scikit-learn's names, with the same meaning, or any kernel of `parzen.KDE`.
    rtol, atol : float
        The error in each density is at most ``atol + rtol * density``. It is in fact within `rtol` alone.
    adaptive, bounds, periodic
        As in `parzen.KDE`.
    metric, metric_params
        Only the Euclidean metric is available.
    algorithm, breadth_first, leaf_size
        Accepted so that existing calls run, with a warning: parzen chooses its own algorithm.

    Attributes
    ----------
    density_ : parzen.KDE
        The estimate.
    bandwidth_ : float or ndarray
        One number where it is the same on every axis, else the ``(d,)`` bandwidths.

    Examples
    --------
    >>> from parzen.sklearn import KernelDensity
    >>> KernelDensity(bandwidth=1.0).fit([[0.0], [1.0], [3.0]]).score_samples([[1.0], [2.0]]).round(3)
    array([-1.463, -1.719])
    """

    __module__ = "parzen.sklearn"

    def __init__(
        self,
        *,
        bandwidth: Any = "auto",
        kernel: KernelLike = "gaussian",
        rtol: float = 1e-6,
        atol: float = 0,
        adaptive: bool = False,
        bounds: Any = None,
        periodic: Any = None,
        metric: str = "euclidean",
        metric_params: Any = None,
        algorithm: str = "auto",
        breadth_first: bool = True,
        leaf_size: int = 40,
    ) -> None:
        self.bandwidth = bandwidth
        self.kernel = kernel
        self.rtol = rtol
        self.atol = atol
        self.adaptive = adaptive
        self.bounds = bounds
        self.periodic = periodic
        self.metric = metric
        self.metric_params = metric_params
        self.algorithm = algorithm
        self.breadth_first = breadth_first
        self.leaf_size = leaf_size

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Estimate the density of ``(n, d)`` rows.

        Parameters
        ----------
        X : array_like or DataFrame
            ``(n, d)`` rows.
        y : None
            Not used; pipelines pass it.
        sample_weight : array_like, optional
            ``(n,)``, not negative. Whole numbers count as repeated rows.

        Examples
        --------
        >>> from parzen.sklearn import KernelDensity
        >>> round(KernelDensity(bandwidth="scott").fit([[0.0], [1.0], [3.0]]).bandwidth_, 3)
        1.226
        """
        with self._fitting():
            self._check_options()
            X = self._validated(X, ensure_min_samples=2 if isinstance(self.bandwidth, str) else 1)
            self.density_ = KDE(
                self._named(X),
                self.bandwidth,
                kernel="triangular" if is_named(self.kernel, "linear") else self.kernel,
                adaptive=self.adaptive,
                bounds=self.bounds,
                periodic=self.periodic,
                rtol=min(as_real(self.rtol, "rtol"), 0.1),
                **weighting(as_sample_weight(sample_weight, len(X))),
            )
            h = self.density_.bandwidth
            self.bandwidth_ = float(h[0]) if (h == h[0]).all() else h
        return self

    def score_samples(self, X: Any) -> Array:
        """The log-density at each of ``(m, d)`` rows.

        Parameters
        ----------
        X : array_like or DataFrame
            ``(m, d)`` rows, with the columns that `fit` saw.

        Examples
        --------
        >>> from parzen.sklearn import KernelDensity
        >>> KernelDensity(bandwidth=1.0).fit([[0.0]]).score_samples([[100.0]]).round(3)
        array([-5000.919])
        """
        points = self._points(X)
        logs: Array = self.density_.logpdf(points)
        return logs

    def score(self, X: Any, y: Any = None) -> float:
        """The total log-density of ``(m, d)`` rows.

        Parameters
        ----------
        X : array_like or DataFrame
            ``(m, d)`` rows, with the columns that `fit` saw.
        y : None
            Not used; pipelines pass it.

        Examples
        --------
        >>> from parzen.sklearn import KernelDensity
        >>> round(KernelDensity(bandwidth=1.0).fit([[0.0]]).score([[0.0], [1.0]]), 3)
        -2.338
        """
        return float(self.score_samples(X).sum())

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Array:
        """Draw ``(n_samples, d)`` rows, for any kernel.

        Parameters
        ----------
        n_samples : int
            How many rows.
        random_state : int, RandomState or Generator, optional
            A seed or a generator.

        Examples
        --------
        >>> from parzen.sklearn import KernelDensity
        >>> KernelDensity(bandwidth=1.0).fit([[0.0, 1.0]]).sample(3, random_state=0).shape
        (3, 2)
        """
        check_is_fitted(self)
        count = as_count(n_samples, "n_samples")
        if not isinstance(random_state, np.random.Generator):
            random_state = check_random_state(random_state).randint(2**31, size=4)
        rows: Array = self.density_.sample(count, np.random.default_rng(random_state))
        return rows.reshape(count, self.density_.dims)

    def _check_options(self) -> None:
        if self.metric not in ("euclidean", "l2") or self.metric_params:
            raise ValueError(
                f"metric must be 'euclidean', without metric_params, not {self.metric!r}; "
                "a matrix bandwidth gives a Mahalanobis distance, and periodic handles angles"
            )
        if not as_real(self.atol, "atol") >= 0:
            raise ValueError(f"atol must not be negative, not {self.atol}")
        for option, default in _TREE_DEFAULTS.items():
            if getattr(self, option) != default:
                warnings.warn(f"{option} has no effect: parzen chooses its own algorithm", stacklevel=3)
