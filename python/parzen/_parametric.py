"""The parametric baselines: maximum-likelihood fits with the interface of every other density."""

from typing import Any

from . import _core
from ._fitted import FittedDensity, read_only
from ._inputs import Array, is_lazy, with_names
from ._observations import Observations
from ._tables import as_table
from ._text import brief

_COVARIANCES = ("full", "diagonal", "spherical")  # in the order of the core's enum


class Gaussian(FittedDensity):
    """The normal distribution of greatest likelihood.

    Its mean is ``sum(w x) / sum(w)`` and its covariance ``sum(w (x - mean) (x - mean)') / sum(w)``, with no n − 1.

    Parameters
    ----------
    data : array_like or DataFrame
        ``(n,)`` or ``(n, d)``, all finite.
    covariance : {"full", "diagonal", "spherical"}, default "full"
        Any matrix (for at most 4096 columns); independent columns; or one variance for all columns.
    weights : array_like, optional
        ``(n,)``, not negative. Their scale is irrelevant.
    repeats : array_like, optional
        ``(n,)`` whole numbers. The result is that of the repeated rows.

    Raises
    ------
    ValueError
        If the covariance is singular. The message names the constant or linearly dependent columns.

    Examples
    --------
    >>> import parzen
    >>> normal = parzen.Gaussian([1.0, 2.0, 3.0, 4.0])
    >>> normal.mean, normal.covariance
    (array([2.5]), array([[1.25]]))
    """

    __module__ = "parzen"
    _fit: _core.Gaussian
    _variates = "standard_normal"

    def __init__(self, data: Any, covariance: str = "full", *, weights: Any = None, repeats: Any = None) -> None:
        if not isinstance(covariance, str) or covariance not in _COVARIANCES:
            raise ValueError(f"covariance must be one of {', '.join(_COVARIANCES)}, not {covariance!r}")
        observations = Observations(data, weights, repeats, private=False)
        self._names = observations.names
        self._fit = with_names(self._names, _core.Gaussian.fit, observations.core, _COVARIANCES.index(covariance))

    @property
    def mean(self) -> Array:
        """The mean, ``(d,)``.

        Examples
        --------
        >>> import parzen
        >>> parzen.Gaussian([0, 4]).mean
        array([2.])
        """
        return read_only(self._fit.mean())

    @property
    def covariance(self) -> Array:
        """The covariance matrix, ``(d, d)`` whatever its kind.

        Examples
        --------
        >>> import parzen
        >>> parzen.Gaussian([0, 4]).covariance
        array([[4.]])
        """
        return read_only(self._fit.covariance())

    def __repr__(self) -> str:
        moments = f"mean={brief(self.mean, 4)}, std={brief(self._fit.deviation(), 4)}"
        return f"Gaussian({self._describe_axes()}, {moments})"

    def _state(self) -> dict[str, Any]:
        fit = self._fit
        return {
            "names": self._names,
            "mean": fit.mean(),
            "deviation": fit.deviation(),
            "correlation": fit.correlation(),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self._adopt(_core.Gaussian(state["mean"], state["deviation"], state["correlation"]), state["names"])


class Bernoulli(FittedDensity):
    """Independent yes-or-no outcomes of greatest likelihood: `p` is each column's share of ones.

    `pdf` gives a point's probability, which is zero unless each coordinate is 0 or 1.

    Parameters
    ----------
    data : array_like or DataFrame
        ``(n,)`` or ``(n, d)`` booleans, or zeros and ones.
    weights : array_like, optional
        ``(n,)``, not negative. Their scale is irrelevant.
    repeats : array_like, optional
        ``(n,)`` whole numbers. The result is that of the repeated rows.

    Examples
    --------
    >>> import parzen
    >>> coin = parzen.Bernoulli([1, 0], repeats=[78, 22])
    >>> coin.p, coin.pdf([0, 1])
    (array([0.78]), array([0.22, 0.78]))
    """

    __module__ = "parzen"
    _fit: _core.Bernoulli

    def __init__(self, data: Any, *, weights: Any = None, repeats: Any = None) -> None:
        if weights is None and repeats is None and not is_lazy(data):
            table, _, _, self._names = as_table(data, exact=False)
            self._fit = with_names(self._names, _core.Bernoulli.count, table)
        else:
            observations = Observations(data, weights, repeats, private=False)
            self._names = observations.names
            self._fit = with_names(self._names, _core.Bernoulli.fit, observations.core)

    @property
    def p(self) -> Array:
        """The probability of a one in each column, ``(d,)``.

        Examples
        --------
        >>> import parzen
        >>> parzen.Bernoulli([[0, 1], [1, 1]]).p
        array([0.5, 1. ])
        """
        return read_only(self._fit.p())

    def __repr__(self) -> str:
        return f"Bernoulli({self._describe_axes()}, p={brief(self.p, 4)})"

    def _state(self) -> dict[str, Any]:
        return {"names": self._names, "p": self._fit.p(), "q": self._fit.q()}

    def _restore(self, state: dict[str, Any]) -> None:
        self._adopt(_core.Bernoulli(state["p"], state["q"]), state["names"])
