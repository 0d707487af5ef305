"""Outliers as the points of low density."""

from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from .. import _core
from .._inputs import Array, as_real
from .._kde import KDE
from .._kernels import KernelLike
from ._base import Estimator
from ._rows import Distinct, Indices, as_sample_weight, row_keys

_FOLDS = 10
_SAME_POINT = 1e-9  # in bandwidths
_TIE = 1e-5  # scores this close may be equal but for the sums' error


class OutlierDetector(OutlierMixin, Estimator):  # type: ignore[misc]
    """Flag the points where a kernel density estimate is lower than at all but a given share of normal cases.

    A row's own kernel would raise its score, in many dimensions enormously. So the threshold comes from leave-one-out
    scores, and a point that equals a training row is always scored without that row. `contamination` then holds both
    for the training rows and for new normal cases.

    Parameters
    ----------
    contamination : float
        The share of normal cases to flag, above 0 and up to 0.5.
    bandwidth : str, float, array_like or callable
        As in `parzen.KDE`. With a method's name, a constant column is allowed, and a change in it is an outlier.
    kernel : str or callable
        As in `parzen.KDE`.

    Attributes
    ----------
    density_ : parzen.KDE
        The estimate, over the distinct rows.
    offset_ : float
        The log-density below which a point is an outlier.

    Examples
    --------
    >>> import numpy as np
    >>> from parzen.sklearn import OutlierDetector
    >>> rows = np.random.default_rng(0).normal(size=(200, 2))
    >>> OutlierDetector(contamination=0.05).fit(rows).predict([[0, 0], [4, 4]])
    array([ 1, -1])
    """

    __module__ = "parzen.sklearn"

    def __init__(
        self, contamination: float = 0.05, *, bandwidth: Any = "auto", kernel: KernelLike = "gaussian"
    ) -> None:
        self.contamination = contamination
        self.bandwidth = bandwidth
        self.kernel = kernel

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Estimate the density of ``(n, d)`` mostly normal rows, and its threshold.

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
        >>> from parzen.sklearn import OutlierDetector
        >>> OutlierDetector(0.2, bandwidth=1.0).fit_predict([[0], [1], [2], [3], [9]])
        array([ 1,  1,  1,  1, -1])
        """
        with self._fitting():
            share = as_real(self.contamination, "contamination")
            if not 0 < share <= 0.5:
                raise ValueError(f"contamination must be above 0 and at most 0.5, not {share}")
            X = self._validated(X, ensure_min_samples=2)
            distinct = Distinct.of(X, as_sample_weight(sample_weight, len(X)))
            if distinct.copies.sum() < 2:
                raise ValueError("X has only 1 sample of positive weight; leave-one-out scores need at least two")
            # A change in a constant column, by more than single precision would explain, is far outside this width.
            rounding = 1e-6 * np.where(distinct.rows[0] == 0, 1, np.abs(distinct.rows[0]))
            self.density_ = self._estimate(distinct, self._bandwidth(distinct, rounding))
            self._refitted_scores = self._scores_with_refits(distinct)
            rows, masses = distinct.pick(int(max(50_000 if X.shape[1] <= 3 else 4000, min(100 / share, 1e9))))
            self.offset_ = _threshold(self._scores_of_rows(rows), masses, share)
        return self

    def score_samples(self, X: Any) -> Array:
        """The log-density at each of ``(m, d)`` rows, leaving out the training row that it equals, if any.

        Parameters
        ----------
        X : array_like or DataFrame
            ``(m, d)`` rows, with the columns that `fit` saw.

        Examples
        --------
        >>> from parzen.sklearn import OutlierDetector
        >>> OutlierDetector(bandwidth=1.0).fit([[0], [2]]).score_samples([[0], [1]]).round(3)
        array([-2.919, -1.419])
        """
        points = self._points(X)
        keys, order = self._prepared
        cells = self._cells(points)
        rows = order[np.searchsorted(keys[:-1], row_keys(cells))]
        is_known = (self._cells(self.density_.data[rows]) == cells).all(axis=1)
        scores = np.empty(len(points))
        scores[is_known] = self._scores_of_rows(rows[is_known])
        scores[~is_known] = self.density_.logpdf(points[~is_known])
        return scores

    def decision_function(self, X: Any) -> Array:
        """`score_samples` less `offset_`: negative for an outlier.

        Parameters
        ----------
        X : array_like or DataFrame
            ``(m, d)`` rows, with the columns that `fit` saw.

        Examples
        --------
        >>> from parzen.sklearn import OutlierDetector
        >>> OutlierDetector(bandwidth=1.0).fit([[0], [2]]).decision_function([[1]]).round(3)
        array([1.5])
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Any:
        """-1 for each outlier, and 1 for each other row.

        Parameters
        ----------
        X : array_like or DataFrame
            ``(m, d)`` rows, with the columns that `fit` saw.

        Examples
        --------
        >>> from parzen.sklearn import OutlierDetector
        >>> OutlierDetector(bandwidth=1.0).fit([[0], [2]]).predict([[1], [9]])
        array([ 1, -1])
        """
        return np.where(self.decision_function(X) < 0, -1, 1)

    def _prepare(self) -> Any:
        keys = row_keys(self._cells(self.density_.data))
        order = np.argsort(keys)
        return keys[order], order

    def _cells(self, points: Array) -> Array:
        """Equal for points that differ only by rounding, as a transformer's `fit_transform` and `transform` may."""
        with np.errstate(over="ignore"):
            cells = np.rint(points / (_SAME_POINT * self.density_.bandwidth))
        return np.where(np.isfinite(cells), cells, points)

    def _estimate(self, distinct: Distinct, bandwidth: Any) -> KDE:
        return KDE(self._named(distinct.rows), bandwidth, kernel=self.kernel, **distinct.weighting)

    def _bandwidth(self, distinct: Distinct, if_constant: Array) -> Any:
        if not isinstance(self.bandwidth, str):
            return self.bandwidth
        varies = (distinct.rows != distinct.rows[0]).any(axis=0)
        if not varies.any():
            return if_constant
        rows = distinct.rows if varies.all() else distinct.rows[:, varies]
        selected = KDE(rows, self.bandwidth, kernel=self.kernel, **distinct.weighting)._bandwidth
        widths = if_constant.copy()
        widths[varies] = selected.per_axis()
        if selected.is_diagonal:
            return widths
        matrix = np.diag(widths**2)
        matrix[np.ix_(varies, varies)] = selected.matrix()
        return matrix

    def _scores_with_refits(self, distinct: Distinct) -> Array | None:
        """A full matrix fits the rows that it was chosen on. Where they are few, each is scored with another matrix."""
        size, dims = distinct.rows.shape
        is_full = not self.density_._bandwidth.is_diagonal
        if not (isinstance(self.bandwidth, str) and is_full and 2 * _FOLDS <= size < 30 * dims**1.5):
            return None
        scores = np.empty(size)
        for fold in range(_FOLDS):
            is_held = np.arange(size) % _FOLDS == fold
            bandwidth = self._bandwidth(distinct.take(~is_held), self.density_.bandwidth)
            scores[is_held] = _scores_without(self._estimate(distinct, bandwidth), np.flatnonzero(is_held))
        return scores

    def _scores_of_rows(self, rows: Indices) -> Array:
        return _scores_without(self.density_, rows) if self._refitted_scores is None else self._refitted_scores[rows]


def _scores_without(density: KDE, rows: Indices) -> Array:
    return _core.logpdf_without(density._core, density.data[rows], rows.astype(np.uint32))


def _threshold(scores: Array, masses: Array, share: float) -> float:
    """A level between two scores, with as nearly `share` of the mass below it as can be."""
    order = np.argsort(scores)
    scores, masses = scores[order], masses[order]
    below = min(int(np.searchsorted(np.cumsum(masses) - masses / 2, share * masses.sum())), len(scores) - 1)
    lower, upper = scores[max(below - 1, 0)], scores[below]
    if upper == -np.inf:
        raise ValueError(
            f"over contamination={share} of the rows have no other row within the kernel's reach; "
            "use a wider bandwidth or the Gaussian kernel"
        )
    return float(min(upper - _TIE, upper if lower == -np.inf else (lower + upper) / 2))
