"""Choosing a bandwidth from the data."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from . import _core
from ._inputs import Array, Names, as_count, as_generator, as_real, real_array, with_names
from ._kernels import KernelLike, as_kernel
from ._observations import Observations
from ._pickling import Stored
from ._plot import plot_selection
from ._progress import as_progress, tracked
from ._text import brief

T = TypeVar("T")

_SHAPES = ("isotropic", "diagonal", "full")
_FROM_MOMENTS = ("scott", "silverman")  # for which a copy of the data would be most of the work
_MOST_CANDIDATES = 10**6


class Selection(Stored):
    """A chosen bandwidth, with the curve that was searched. Pass it to `KDE` as the bandwidth.

    Attributes
    ----------
    method : str
        The name of the method.
    candidates : ndarray
        Values of ``h`` in the data's units: those given, or else those searched, ascending. For a diagonal or full
        matrix they are multiples of the result, each named by the geometric mean of its per-axis values.
        A rule of thumb has none.
    scores : ndarray
        The method's score at each candidate. Higher is better.
    names : tuple or None
        The data's column names.

    Examples
    --------
    >>> import parzen
    >>> s = parzen.select_bandwidth([0.0, 1.0, 3.0], "loo", candidates=[1, 2, 4])
    >>> s.bandwidth, s.scores.round(3)
    (array([2.]), array([-2.513, -2.134, -2.447]))
    """

    __module__ = "parzen"

    def __init__(self, method: str, names: Names, bandwidth: _core.Bandwidth, candidates: Array, scores: Array) -> None:
        self.method = method
        self.names = names
        self._bandwidth = bandwidth
        self.candidates = candidates
        self.scores = scores

    @property
    def bandwidth(self) -> Array:
        """The ``(d,)`` bandwidth along each axis.

        Examples
        --------
        >>> import parzen
        >>> parzen.select_bandwidth([0, 1, 3], "scott").bandwidth.round(3)
        array([1.226])
        """
        return self._bandwidth.per_axis()

    @property
    def bandwidth_matrix(self) -> Array:
        """The ``(d, d)`` matrix H.

        Examples
        --------
        >>> import parzen
        >>> parzen.select_bandwidth([0, 1, 3], "scott").bandwidth_matrix.round(3)
        array([[1.504]])
        """
        return self._bandwidth.matrix()

    def plot(self, ax: Any = None) -> Any:
        """Draw the score against the bandwidth, with the choice marked, on `ax` or a new figure, and return the Axes.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw.

        Examples
        --------
        >>> import parzen
        >>> parzen.select_bandwidth([0.0, 1.0, 3.0], "loo").plot().get_xscale()
        'log'
        """
        return plot_selection(self, ax)

    def __repr__(self) -> str:
        shown = brief(self.bandwidth, 3)
        form = "" if self._bandwidth.is_diagonal else " (full matrix)"
        return f"Selection({self.method!r}, bandwidth={shown}{form}, {len(self.candidates)} candidates)"

    def _state(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "names": self.names,
            "bandwidth": self.bandwidth if self._bandwidth.is_diagonal else self.bandwidth_matrix,
            "candidates": self.candidates,
            "scores": self.scores,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        values = np.asarray(state["bandwidth"], np.float64)
        self._bandwidth = (_core.Bandwidth.diagonal if values.ndim == 1 else _core.Bandwidth.full)(values)
        self.method, self.names = state["method"], state["names"]
        self.candidates, self.scores = state["candidates"], state["scores"]


def search(observations: Observations, progress: bool, label: str, call: Callable[..., T], *arguments: Any) -> T:
    """Run one of the core's searches on the observations."""
    result: T = with_names(observations.names, tracked, progress, label, call, observations.core, *arguments)
    return result


def select(observations: Observations, method: str, options: _core.SelectOptions, progress: bool) -> Selection:
    found = search(observations, progress, "bandwidth", _core.select_bandwidth, method, options)
    return Selection(method, observations.names, *found)


def _as_candidates(candidates: Any) -> list[float]:
    values = real_array(candidates, "candidates")
    if values.ndim != 1 or not 0 < len(values) <= _MOST_CANDIDATES:
        raise ValueError(f"candidates must be a list of 1 to 1000000 values of h, not of shape {values.shape}")
    return list(map(float, values))


def _set_splits(options: _core.SelectOptions, method: str, splits: Any, share: Any, rng: Any) -> None:
    if method != "holdout" and (splits is not None or share is not None):
        raise ValueError(f"splits and share belong to the method 'holdout', not to {method!r}")
    if splits is not None:
        options.splits = min(as_count(splits, "splits", 1), 2**62)
    if share is not None:
        options.share = as_real(share, "share")
    if rng is not None:
        generator = as_generator(rng)
        if method == "holdout":
            options.seed = int(generator.integers(2**63))


def select_bandwidth(
    data: Any,
    method: str = "auto",
    *,
    shape: str | None = None,
    candidates: Any = None,
    kernel: KernelLike = "gaussian",
    weights: Any = None,
    repeats: Any = None,
    bounds: Any = None,
    periodic: Any = None,
    splits: int | None = None,
    share: float | None = None,
    rng: Any = None,
    size: float | None = None,
    progress: bool = False,
) -> Selection:
    """Choose a bandwidth for `data`.

    Parameters
    ----------
    data, kernel, weights, repeats, bounds, periodic, progress
        As for `KDE`. The result suits that kernel.
    method : str
        - ``"auto"``: cross-validation that is guarded against rounding, heaping, repeated rows and outliers.
        - ``"loo"``: the global maximum of the mean leave-one-out log-density.
        - ``"holdout"``: the same for the log-density of a random part of the data under the rest.
        - ``"lscv"``: least-squares cross-validation.
        - ``"sheather-jones"``: the solve-the-equation plug-in, for one column.
        - ``"silverman"``, ``"silverman-robust"``, ``"scott"``: rules of thumb, per axis.
    shape : {"isotropic", "diagonal", "full"}, optional
        The form of the matrix. By default ``"auto"`` chooses it, and the other searches are isotropic.
    candidates : array_like, optional
        Values of an isotropic ``h`` that ``"loo"``, ``"holdout"`` or ``"lscv"`` scores instead of searching.
    splits : int, default 20
        How many random splits ``"holdout"`` averages.
    share : float, default 0.2
        The share of the observations that each split scores.
    rng : numpy.random.Generator or int, optional
        Draws the splits, which are otherwise the same on every call. No other method is random.
    size : float, optional
        Where `data` are a random part of larger data, the effective size of the whole. The result is scaled to it
        at the rate ``n ** (-1 / (d + 4))``.

    Returns
    -------
    Selection

    Raises
    ------
    ValueError
        Where the method has no answer: a column is constant, or ties leave the score without an optimum.

    References
    ----------
    R. P. W. Duin (1976), On the choice of smoothing parameters for Parzen estimators, IEEE Trans. Comput. 25.
    S. J. Sheather and M. C. Jones (1991), A reliable data-based bandwidth selection method, J. R. Stat. Soc. B 53.
    P. Hall, J. S. Marron and B. U. Park (1992), Smoothed cross-validation, Probab. Theory Relat. Fields 92.

    Examples
    --------
    >>> import parzen
    >>> parzen.select_bandwidth([0.0, 1.0, 3.0, 3.5], "loo").bandwidth.round(2)
    array([1.74])
    """
    if not isinstance(method, str):
        raise TypeError(f"method must be a name, such as 'auto' or 'loo', not {method!r}")
    observations = Observations(data, weights, repeats, bounds, periodic, private=method not in _FROM_MOMENTS)
    options = _core.SelectOptions(as_kernel(kernel), observations.domain, True)
    if shape is not None:
        if not isinstance(shape, str) or shape not in _SHAPES:
            raise ValueError(f"shape must be 'isotropic', 'diagonal' or 'full', not {shape!r}")
        options.set_shape(_SHAPES.index(shape))
    if candidates is not None:
        options.candidates = _as_candidates(candidates)
    if size is not None:
        options.size = as_real(size, "size")
    _set_splits(options, method, splits, share, rng)
    return select(observations, method, options, as_progress(progress))
