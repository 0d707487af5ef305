"""What a kernel estimate offers beyond its density: draws, probabilities, levels and errors."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from . import _core as core
from ._domain import by_axis
from ._inputs import Array, as_generator, as_points, as_real, as_sample_size, is_lazy, join_columns, real_array
from ._observations import Observations
from ._progress import tracked

ShareOf = Literal["data", "estimate"]


class Distribution:
    """The methods of `KDE` that treat it as a probability distribution."""

    _core: core.Kde
    _observations: Observations
    _progress: bool

    @cached_property
    def _sampler(self) -> core.Sampler:
        return core.Sampler(self._core)

    @cached_property
    def _cumulative(self) -> core.Cumulative:
        return core.Cumulative(self._core)

    def sample(self, n: int, rng: Any = None) -> Array:
        """Draw random points, which lie within the bounds and the periodic ranges.

        Parameters
        ----------
        n : int
            How many. At most 2³¹ numbers come from one call.
        rng : numpy.random.Generator or int, optional
            A generator or a seed. The draws do not depend on the number of threads.

        Returns
        -------
        ndarray
            ``(n, d)``.

        Examples
        --------
        >>> import parzen
        >>> parzen.KDE([[0, 0], [1, 3]], 0.5).sample(5, rng=0).shape
        (5, 2)
        """
        dims = self._observations.dims
        n = as_sample_size(n, dims)
        seed = int(as_generator(rng).random() * 2**53)
        return tracked(self._progress, "sample", self._sampler.draw, seed, n, dims)

    def cdf(self, x: Any) -> Any:
        """The probability below each point of a 1-D estimate, within `rtol` relatively, far into the tail.

        A periodic axis counts from its low end. Takes and returns the same shapes as `pdf`.

        Parameters
        ----------
        x : array_like or DataFrame
            Points, as for `pdf`.

        Examples
        --------
        >>> import parzen
        >>> parzen.KDE([0.0, 1.0, 3.0], 1.0).cdf([0.0, 2.0]).round(4)
        array([0.22  , 0.6591])
        """
        return self._at_points("cdf", self._cumulative.cdf, x)

    def sf(self, x: Any) -> Any:
        """The probability above each point of a 1-D estimate: ``1 − cdf``, accurate where that rounds to zero.

        Parameters
        ----------
        x : array_like or DataFrame
            Points, as for `pdf`.

        Examples
        --------
        >>> import parzen
        >>> print(f"{parzen.KDE([0.0], 1.0).sf(10.0):.3g}")
        7.62e-24
        """
        return self._at_points("sf", self._cumulative.sf, x)

    def ppf(self, q: Any) -> Any:
        """The quantiles of a 1-D estimate: points at which `cdf` is `q` and `sf` is ``1 − q``, both within `rtol`.

        Parameters
        ----------
        q : float or array_like
            Shares from 0 to 1. Those two give the ends of the support, which may be infinite.

        Returns
        -------
        ndarray or float
            One point per share, in the shape of `q`.

        Examples
        --------
        >>> import parzen
        >>> parzen.KDE([0.0], 1.0).ppf([0.025, 0.975]).round(2)
        array([-1.96,  1.96])
        """
        shares = np.asarray(real_array(q, "q"), np.float64)
        return tracked(self._progress, "ppf", self._cumulative.ppf, shares.ravel()).reshape(shares.shape)[()]

    def probability(self, low: Any = None, high: Any = None, *, atol: float = 1e-4) -> Any:
        """The probability of the box from `low` to `high`.

        In 1-D it is within `rtol`. It is exact for a Gaussian or box kernel whose bandwidth is uncorrelated on the
        axes that the box restricts, and within 1e-11 where the box restricts two correlated axes of a Gaussian kernel.
        Otherwise it is integrated numerically, with the same result on every call.

        Parameters
        ----------
        low, high : array_like or dict
            The corners of one box or of many, shaped as points for `pdf`, or ``{axis: value}``. None, an infinite
            value or an axis left out of a dict leaves that side open. On a periodic axis the arc runs upward from
            `low` and may wrap, as from 350 to 10 degrees.
        atol : float
            The absolute error allowed, from 1e-10 to 0.1. Integration stops when four standard errors are within it.

        Returns
        -------
        ndarray or float
            ``(m,)`` probabilities, or one for a single box.

        Examples
        --------
        >>> import parzen
        >>> print(round(parzen.KDE([[0, 0]], 1.0).probability([-1, 0], [1, None]), 4))
        0.3413
        """
        (lows, one_low), (highs, one_high) = self._corners(low, -np.inf, "low"), self._corners(high, np.inf, "high")
        if len(lows) != len(highs) and not (one_low or one_high):
            raise ValueError(f"low has {len(lows)} points and high has {len(highs)}; pass as many of each, or one")
        if len(lows) != len(highs):
            lows, highs = map(np.ascontiguousarray, np.broadcast_arrays(lows, highs))
        call = self._cumulative.between if self._observations.dims == 1 else partial(core.probability, self._core)
        values = tracked(self._progress, "probability", call, lows, highs, as_real(atol, "atol"))
        return values[0] if one_low and one_high else values

    def levels(self, shares: Any = (0.5, 0.95), *, of: ShareOf = "data") -> Any:
        """The densities above which given shares of new data fall.

        Parameters
        ----------
        shares : float or array_like
            Strictly between 0 and 1.
        of : {"data", "estimate"}
            ``"data"`` takes quantiles of the leave-one-out densities; beyond three dimensions, of 65,536 or more
            random distinct rows, whatever their order. ``"estimate"`` encloses the share of the estimate's own mass,
            to about 0.005; how much new data that holds depends on the bandwidth.

        Returns
        -------
        ndarray or float
            One density per share, in the shape of `shares`. With a kernel of bounded support it is zero where too
            many rows have no neighbour.

        Examples
        --------
        >>> import parzen
        >>> parzen.KDE([0.0], 1.0).levels([0.5, 0.95], of="estimate").round(3)
        array([0.318, 0.058])
        """
        if of not in ("data", "estimate"):
            raise ValueError(f"of must be 'data' or 'estimate', not {of!r}")
        values = np.asarray(real_array(shares, "shares"), np.float64)
        levels = tracked(self._progress, "levels", core.levels, self._core, values.ravel(), of == "data")
        return levels.reshape(values.shape)[()]

    def intervals(self, share: float = 0.95, *, of: ShareOf = "data") -> Array:
        """The highest-density intervals of a 1-D estimate: where the density is at least ``levels(share, of=of)``.

        Parameters
        ----------
        share : float
            Strictly between 0 and 1.
        of : {"data", "estimate"}
            What the intervals hold that share of, as for `levels`.

        Returns
        -------
        ndarray
            ``(k, 2)`` ascending rows of ``(low, high)``. One that wraps around a periodic axis comes last, with
            ``low > high``. A piece or a gap narrower than 1/16 of the kernel's spread may be missed.

        Examples
        --------
        >>> import parzen
        >>> parzen.KDE([0.0, 20.0], 1.0).intervals(0.95, of="estimate").round(2)
        array([[-1.96,  1.96],
               [18.04, 21.96]])
        """
        if self._observations.dims != 1:
            raise ValueError("intervals need an estimate of one column; take a marginal first, or use levels")
        level = self.levels(as_real(share, "share"), of=of)
        return np.reshape(tracked(self._progress, "intervals", core.intervals_above, self._core, level), (-1, 2))

    def stderr(self, x: Any) -> Any:
        """The standard error of `pdf` at each point: how much it would vary between samples of this size.

        It is the standard deviation of the rows' kernel values over ``√n``. The bandwidth and any adaptation count as
        fixed, and the bias from smoothing is not included. Takes and returns the same shapes as `pdf`.

        Parameters
        ----------
        x : array_like or DataFrame
            Points, as for `pdf`.

        Examples
        --------
        >>> import parzen
        >>> print(round(parzen.KDE([0.0, 1.0, 3.0], 1.0).stderr(1.0), 4))
        0.0997
        """
        return self._at_points("stderr", partial(core.standard_error, self._core), x)

    def _at_points(self, label: str, call: Callable[..., Array], x: Any) -> Any:
        """`label` is the name of the public method."""
        if type(x) is not np.ndarray and is_lazy(x):
            from .dask._queries import score_lazily

            return score_lazily(self, label, x)
        points, single = as_points(x, self._observations.dims, self._observations.names)
        values = tracked(self._progress, label, call, points)
        return values[0] if single else values

    def _corners(self, corner: Any, open_end: float, argument: str) -> tuple[Array, bool]:
        dims, names = self._observations.dims, self._observations.names
        if type(corner) is list and set(map(type, corner)) <= {float} and len(corner) == dims:  # the usual, quickly
            return np.array([corner]), dims > 1
        if corner is None or isinstance(corner, Mapping):
            ends = by_axis(corner or {}, dims, names, argument)
            columns = [real_array(_opened(ends.get(axis), open_end), argument) for axis in range(dims)]
            corner = join_columns(columns, argument) if dims > 1 else columns[0]
        return as_points(_opened(corner, open_end), dims, names, argument)


def _opened(ends: Any, open_end: float) -> Any:
    """`ends` with each None replaced."""
    if isinstance(ends, list | tuple) and not set(map(type, ends)) <= {float, int}:
        filled = np.array(ends, object)
        filled[np.equal(filled, np.array(None))] = open_end
        return filled
    return open_end if ends is None else ends
