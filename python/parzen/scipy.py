"""A drop-in for `scipy.stats.gaussian_kde` whose sums run on parzen's core. It needs the extra ``scipy``."""

from functools import lru_cache, partial
from operator import pos
from typing import Any

import numpy as np

from . import _core
from ._extras import require
from ._inputs import Array, real_array

_stats = require("scipy.stats", "scipy", "parzen.scipy")
_linalg = require("scipy.linalg", "scipy", "parzen.scipy")
_SciPyKDE: Any = _stats.gaussian_kde

_GAUSSIAN = _core.Kernel.named("gaussian")
_EVERYWHERE = _core.Domain([])

__all__ = ["gaussian_kde"]


class gaussian_kde(_SciPyKDE):  # type: ignore[misc]
    """SciPy's Gaussian kernel estimate, with the same arguments, attributes and results, and faster sums.

    SciPy's conventions hold: data and points are ``(d, n)``, and the bandwidth is a factor on the data's spread.

    Parameters
    ----------
    dataset : array_like
        ``(n,)`` or ``(d, n)``, one column per observation.
    bw_method : str, float or callable, optional
        ``"scott"`` (the default), ``"silverman"``, the factor itself, or a function of this object that returns it.
    weights : array_like, optional
        ``(n,)`` importance weights.

    Attributes
    ----------
    rtol : float or None
        The relative error allowed at every point; 0 is exact to rounding. With None, the default, a call is exact up to
        10⁷ pairs of a point and an observation, and within 10⁻⁹ beyond (or n / 10¹⁵, for n above a million).

    Examples
    --------
    >>> from parzen.scipy import gaussian_kde
    >>> gaussian_kde([0.0, 1.0, 3.0])([1.0, 2.0]).round(4)
    array([0.2149, 0.1842])
    """

    rtol: float | None = None

    def evaluate(self, points: Any) -> Any:
        """Evaluate the density.

        Parameters
        ----------
        points : array_like
            ``(d, m)`` points, or one ``(d,)`` point.

        Examples
        --------
        >>> from parzen.scipy import gaussian_kde
        >>> gaussian_kde([0.0, 1.0, 3.0]).evaluate(1.0).round(4)
        array([0.2149])
        """
        return self._at(points, logarithm=False)

    __call__ = evaluate

    def logpdf(self, x: Any) -> Any:
        """Evaluate the log-density.

        Parameters
        ----------
        x : array_like
            ``(d, m)`` points, or one ``(d,)`` point.

        Examples
        --------
        >>> from parzen.scipy import gaussian_kde
        >>> gaussian_kde([0.0, 1.0, 3.0]).logpdf(100.0).round(1)
        array([-3131.1])
        """
        return self._at(x, logarithm=True)

    def integrate_gaussian(self, mean: Any, cov: Any) -> Any:
        """Integrate the product of this estimate and a normal density.

        Parameters
        ----------
        mean, cov : array_like
            The normal density's ``(d,)`` mean and ``(d, d)`` covariance.

        Examples
        --------
        >>> from parzen.scipy import gaussian_kde
        >>> print(gaussian_kde([0.0, 1.0, 3.0]).integrate_gaussian(1.0, 2.0).round(4))
        0.1728
        """
        mean, cov = np.atleast_1d(np.squeeze(real_array(mean, "mean"))), np.atleast_2d(real_array(cov, "cov"))
        if mean.shape != (self.d,):
            raise ValueError(f"mean does not have dimension {self.d}; its shape is {mean.shape}")
        if cov.shape != (self.d, self.d):
            raise ValueError(f"covariance does not have dimension {self.d}; its shape is {cov.shape}")
        # SciPy reads the upper triangle.
        matrix = np.asarray(self.covariance + cov, np.float64).T
        return self._sum(mean[:, None], matrix, _linalg.cholesky(matrix, lower=True), logarithm=False)[0]

    def integrate_kde(self, other: Any) -> Any:
        """Integrate the product of this estimate and another over the whole space.

        Parameters
        ----------
        other : gaussian_kde
            An estimate in as many dimensions.

        Examples
        --------
        >>> from parzen.scipy import gaussian_kde
        >>> kde = gaussian_kde([0.0, 1.0, 3.0])
        >>> print(kde.integrate_kde(kde).round(4))
        0.1577
        """
        if other.d != self.d:
            raise ValueError(f"KDEs are not the same dimensionality: this has {self.d}, and the other {other.d}")
        matrix = np.asarray(self.covariance + other.covariance, np.float64)
        return (self._sum(other.dataset, matrix, np.linalg.cholesky(matrix), logarithm=False) * other.weights).sum()

    def marginal(self, dimensions: Any) -> "gaussian_kde":
        """Keep the given dimensions, and integrate the others out.

        Parameters
        ----------
        dimensions : int or sequence of int
            The dimensions to keep.

        Examples
        --------
        >>> from parzen.scipy import gaussian_kde
        >>> gaussian_kde([[0, 1, 3], [2, 0, 1]]).marginal(0).d
        1
        """
        kept = super().marginal(np.array(dimensions))
        result: gaussian_kde = object.__new__(gaussian_kde)
        result.__dict__.update(vars(kept), covariance_factor=partial(pos, kept.factor), rtol=self.rtol)
        return result

    def set_bandwidth(self, bw_method: Any = None) -> None:
        """Choose the bandwidth factor anew.

        Parameters
        ----------
        bw_method : str, float or callable, optional
            As for the constructor.

        Examples
        --------
        >>> from parzen.scipy import gaussian_kde
        >>> kde = gaussian_kde([0.0, 1.0, 3.0])
        >>> kde.set_bandwidth(0.5)
        >>> kde.factor
        0.5
        """
        super().set_bandwidth(bw_method)
        if bw_method is not None and not isinstance(bw_method, str):  # SciPy keeps a lambda, which cannot be pickled
            self.covariance_factor = partial(bw_method, self) if callable(bw_method) else partial(pos, bw_method)

    def _at(self, points: Any, logarithm: bool) -> Any:
        columns = np.atleast_2d(real_array(points, "points"))
        if columns.shape == (1, self.d):
            columns = columns.T
        if columns.ndim != 2 or len(columns) != self.d:
            raise ValueError(
                f"points have dimension {len(columns)}, dataset has dimension {self.d}; "
                f"pass shape ({self.d}, m), one column per point, not {columns.shape}"
            )
        values = self._sum(columns, self.covariance, self.cho_cov, logarithm)
        return values.astype(np.promote_types(self.covariance.dtype, columns.dtype), copy=False)

    def _sum(self, columns: Any, matrix: Array, factor: Any, logarithm: bool) -> Array:
        """The estimate for a kernel's matrix and Cholesky factor. It is built anew: callers may change attributes."""
        rows, points = (np.ascontiguousarray(each.T, np.float64) for each in (self.dataset, columns))
        weights = np.ascontiguousarray(self.weights, np.float64)
        is_even = len(weights) > 256 and weights.min() == weights.max()
        rtol = self.rtol
        if rtol is None:
            rtol = 0.0 if len(rows) * len(points) <= 1e7 else max(1e-9, 1e-15 * len(rows))
        bandwidth, log_det = _as_bandwidth(matrix, factor), 0.0
        if bandwidth is None:
            centre = rows[:: 1 + len(rows) // 64].mean(axis=0)
            rows, points = (_whitened(each - centre, factor) for each in (rows, points))
            bandwidth, log_det = _core.Bandwidth.isotropic(1.0, self.d), np.log(np.abs(factor.diagonal())).sum()
        sample = _core.Sample(rows, None if is_even else weights, None)
        estimate = _core.Kde(sample, bandwidth, _GAUSSIAN, rtol, None, _EVERYWHERE, _core.ENGINE_FOR_ONE_CALL)
        if not (logarithm or log_det):
            return estimate.pdf(points, None)
        logs = estimate.logpdf(points, None) - log_det
        return logs if logarithm else np.exp(logs)


def _as_bandwidth(matrix: Array, factor: Array) -> _core.Bandwidth | None:
    """None unless the core can find this factor again from its square, quickly and to rounding. SciPy allows any."""
    if len(factor) > 64:
        return None
    return _from_bytes(np.asarray(matrix, np.float64).tobytes(), np.asarray(factor, np.float64).tobytes(), len(factor))


@lru_cache(maxsize=8)  # an optimiser or a quadrature calls with the same factor again and again
def _from_bytes(matrix_values: bytes, factor_values: bytes, dims: int) -> _core.Bandwidth | None:
    given, factor = np.frombuffer(matrix_values), np.frombuffer(factor_values).reshape(dims, dims)
    pivots = factor.diagonal().tolist()
    if not all(1e-140 < abs(pivot) < 1e140 for pivot in pivots):
        return None
    matrix = factor.dot(factor.T)
    if not all(pivot**2 > 9e-4 * whole for pivot, whole in zip(pivots, matrix.diagonal().tolist(), strict=True)):
        return None
    # The given matrix has been rounded less often than this square, but SciPy follows the factor where the two differ.
    if given.size == matrix.size:
        given = np.where(np.tri(dims, dtype=bool), given.reshape(dims, dims), given.reshape(dims, dims).T)
        matrix = np.where(abs(given - matrix) <= 1e-14 * abs(matrix), given, matrix)
    return _core.Bandwidth.full(matrix)


def _whitened(rows: Array, factor: Array) -> Array:
    """Overwrites `rows`."""
    return np.ascontiguousarray(_linalg.blas.dtrsm(1.0, factor, rows.T, lower=True, overwrite_b=True).T)
