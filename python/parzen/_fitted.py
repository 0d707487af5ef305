"""What the histogram and the parametric densities share: a core object, column names, and the density interface."""

from typing import Any, Self

import numpy as np

from ._inputs import Array, Names, as_generator, as_points, as_sample_size, axis_indices, is_lazy
from ._pickling import Stored
from ._plot import Plotted


def read_only(array: Array) -> Array:
    array.setflags(write=False)
    return array


class FittedDensity(Plotted, Stored):
    """An immutable density whose arithmetic is that of `_fit`, an object of the core."""

    _fit: Any
    _names: Names
    _variates = "random"  # the method of numpy.random.Generator that `_fit.sample` draws from

    @classmethod
    def _of(cls, fit: Any, names: Names) -> Self:
        density = cls.__new__(cls)
        density._fit, density._names = fit, names
        return density

    def _adopt(self, fit: Any, names: Any) -> None:
        """Take on a stored fit and its names."""
        if names is not None and (not isinstance(names, tuple) or len(names) != fit.dims()):
            raise ValueError("its names do not fit its columns")
        self._fit, self._names = fit, names

    def _query(self, x: Any) -> tuple[Any, bool]:
        return as_points(x, self.dims, self._names)

    def _evaluate(self, function: Any, x: Any) -> Any:
        if type(x) is not np.ndarray and is_lazy(x):
            from .dask._queries import score_lazily

            return score_lazily(self, function.__name__, x)
        points, single = self._query(x)
        values = function(points)
        return values[0] if single else values

    def _describe_axes(self) -> str:
        return f"names={self._names!r}" if self._names and self.dims <= 6 else f"dims={self.dims}"

    @property
    def names(self) -> Names:
        """The data's column names, as a tuple, or None if it had none.

        Examples
        --------
        >>> import pandas as pd, parzen
        >>> parzen.Gaussian(pd.DataFrame({"age": [30, 40]})).names
        ('age',)
        """
        return self._names

    @property
    def dims(self) -> int:
        """The number of columns.

        Examples
        --------
        >>> import parzen
        >>> parzen.Bernoulli([[0, 1, 1]]).dims
        3
        """
        dims: int = self._fit.dims()
        return dims

    def pdf(self, x: Any) -> Any:
        """The density at each point.

        Parameters
        ----------
        x : array_like or DataFrame
            Points, ``(m, d)``, or one point, ``(d,)``. In one dimension also ``(m,)`` or a scalar.
            A Dask array or frame gives a lazy Dask array.

        Returns
        -------
        ndarray or float
            ``(m,)``, or a scalar for one point. A point with a NaN gives NaN.

        Examples
        --------
        >>> import parzen
        >>> parzen.Histogram([0.5, 0.5, 0.5, 1.5], [0, 1, 2]).pdf([0.1, 1.9, 7.0])
        array([0.75, 0.25, 0.  ])
        """
        return self._evaluate(self._fit.pdf, x)

    def logpdf(self, x: Any) -> Any:
        """The logarithm of the density at each point, which stays finite where `pdf` underflows or overflows.

        Parameters
        ----------
        x : array_like or DataFrame
            Points, as for `pdf`.

        Returns
        -------
        ndarray or float
            ``(m,)``, or a scalar for one point; ``-inf`` where the density is zero.

        Examples
        --------
        >>> import parzen
        >>> parzen.Histogram([0.5], [0, 1]).logpdf([0.5, 7.0])
        array([  0., -inf])
        """
        return self._evaluate(self._fit.logpdf, x)

    def sample(self, n: int, rng: Any = None) -> Array:
        """Draw random points.

        Parameters
        ----------
        n : int
            How many. At most 2³¹ numbers come from one call.
        rng : numpy.random.Generator or int, optional
            A generator or a seed.

        Returns
        -------
        ndarray
            ``(n, d)``.

        Examples
        --------
        >>> import parzen
        >>> parzen.Histogram([[0, 0], [1, 3]], 2).sample(5, rng=0).shape
        (5, 2)
        """
        n = as_sample_size(n, self.dims)
        points: Array = self._fit.sample(n, getattr(as_generator(rng), self._variates))
        return points

    def marginal(self, axes: Any) -> Self:
        """The density of some columns, with the others integrated out.

        Parameters
        ----------
        axes : int, column name, or a sequence of them
            The columns to keep, in the order wanted.

        Returns
        -------
        density
            One of the same class.

        Examples
        --------
        >>> import parzen
        >>> parzen.Histogram([[0, 0], [0, 3], [1, 3]], 2).marginal(1).counts
        array([1., 2.])
        """
        names = self._names
        kept = axis_indices(axes, self.dims, names)
        return self._of(self._fit.marginal(kept), names and tuple(names[axis] for axis in kept))
