"""Nadaraya–Watson regression."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from .. import _core
from .._bandwidth import explicit_bandwidth
from .._inputs import Array, as_real, real_array, with_names
from .._kernels import KernelLike, as_kernel
from .._observations import Observations
from ._base import Estimator
from ._rows import Distinct, as_sample_weight


class KernelRegressor(MultiOutputMixin, RegressorMixin, Estimator):  # type: ignore[misc]
    """Predict the kernel-weighted mean of the outputs, ``m(x) = Σ wᵢ K(x − xᵢ) yᵢ / Σ wᵢ K(x − xᵢ)``.

    Far from the data, the Gaussian kernel gives the nearest row's output. Where a kernel of bounded support reaches no
    row, the prediction is the mean of all outputs.

    Parameters
    ----------
    bandwidth : "loo", float or array_like
        ``"loo"`` chooses one bandwidth per column by leave-one-out squared error, with each output in its own standard
        deviations. Otherwise in the data's units: one ``h``, a ``(d,)`` array of them, or the ``(d, d)`` matrix ``H``.
    kernel : str or callable
        As in `parzen.KDE`.
    rtol : float
        The error allowed in a prediction, over its output's range, up to 0.1. Zero means exact to rounding.

    Attributes
    ----------
    bandwidth_ : ndarray
        The ``(d,)`` bandwidths, or the matrix that was given. ``"loo"`` ignores a constant column by giving it 1e150.

    References
    ----------
    E. A. Nadaraya (1964), On estimating regression. G. S. Watson (1964), Smooth regression analysis.

    Examples
    --------
    >>> import numpy as np
    >>> from parzen.sklearn import KernelRegressor
    >>> x = np.linspace(0, 6, 200)
    >>> KernelRegressor().fit(x[:, None], np.sin(x)).predict([[1.0], [4.0]]).round(1)
    array([ 0.8, -0.8])
    """

    __module__ = "parzen.sklearn"
    _engine: ClassVar[int] = 0  # tests force an engine in a subclass

    def __init__(self, bandwidth: Any = "loo", *, kernel: KernelLike = "gaussian", rtol: float = 1e-6) -> None:
        self.bandwidth = bandwidth
        self.kernel = kernel
        self.rtol = rtol

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Keep the rows and their outputs, and settle the bandwidth.

        Parameters
        ----------
        X : array_like or DataFrame
            ``(n, d)`` rows.
        y : array_like
            ``(n,)`` or ``(n, k)`` outputs.
        sample_weight : array_like, optional
            ``(n,)``, not negative. Whole numbers count as repeated rows.

        Examples
        --------
        >>> from parzen.sklearn import KernelRegressor
        >>> KernelRegressor(0.5).fit([[0, 0], [1, 1]], [3, 4]).bandwidth_
        array([0.5, 0.5])
        """
        with self._fitting():
            X, y = self._validated(X, y, multi_output=True, y_numeric=True)
            self._outputs = np.array(real_array(y, "y"), np.float64, order="C")
            self._weights = as_sample_weight(sample_weight, len(X))
            self._kernel, self._rtol = self.kernel, as_real(self.rtol, "rtol")
            self._rows = X  # until `_prepare` copies them
            if isinstance(self.bandwidth, str):
                bandwidth = self._search()
            else:
                bandwidth = explicit_bandwidth(self.bandwidth, Observations(self._named(X[:1])))
            self.bandwidth_ = bandwidth.per_axis() if bandwidth.is_diagonal else bandwidth.matrix()
        return self

    def predict(self, X: Any) -> Array:
        """The ``(m,)`` or ``(m, k)`` predictions.

        Parameters
        ----------
        X : array_like or DataFrame
            ``(m, d)`` rows, with the columns that `fit` saw.

        Examples
        --------
        >>> from parzen.sklearn import KernelRegressor
        >>> KernelRegressor(1.0).fit([[0], [1]], [[0, 10], [1, 20]]).predict([[0.5], [99]]).round(3)
        array([[ 0.5, 15. ],
               [ 1. , 20. ]])
        """
        points = self._points(X)
        values: Array = self._prepared.predict(points)
        return values.reshape(len(points), *self._outputs.shape[1:])

    def _search(self) -> _core.Bandwidth:
        if self.bandwidth != "loo":
            raise ValueError(f"bandwidth must be 'loo', a number or an array, not {self.bandwidth!r}")
        distinct = Distinct.of(np.column_stack([self._rows, self._outputs]), self._weights)
        rows, outputs = np.hsplit(distinct.rows, [self._rows.shape[1]])
        sample = Observations(rows, **distinct.weighting).core
        names = tuple(self.feature_names_in_) if hasattr(self, "feature_names_in_") else None
        arguments = sample, np.ascontiguousarray(outputs), as_kernel(self._kernel)
        return with_names(names, _core.select_regression_bandwidth, *arguments)

    def _prepare(self) -> _core.KernelRegression:
        observations = Observations(self._rows, self._weights)
        self._rows = observations.rows
        outputs = np.ascontiguousarray(self._outputs).reshape(len(self._rows), -1)
        bandwidth = explicit_bandwidth(self.bandwidth_, observations)
        kernel = as_kernel(self._kernel)
        return _core.KernelRegression(observations.core, outputs, bandwidth, kernel, self._rtol, self._engine)
