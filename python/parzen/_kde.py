"""The kernel density estimate."""

from typing import Any, ClassVar, Self

from . import _core
from ._bandwidth import explicit_bandwidth, resolve_bandwidth
from ._distribution import Distribution
from ._domain import Ranges, by_axis, describe, ranges_of
from ._grid import Grid, evaluate_grid
from ._inputs import Array, Names, as_real, axis_indices
from ._kernels import KernelLike, as_kernel
from ._observations import Observations
from ._pickling import Stored
from ._plot import Plotted
from ._progress import as_progress, tracked
from ._text import brief


class KDE(Distribution, Plotted, Stored):
    """A kernel density estimate, ``f(x) = 1 / (n det L) Σ K(L⁻¹ (x − xᵢ))`` with bandwidth matrix ``H = L Lᵀ``.

    The estimate is immutable, owns a copy of its data, and may be shared between threads.

    Parameters
    ----------
    data : array_like, Series or DataFrame
        ``(n,)`` or ``(n, d)`` finite numbers, one row per observation. Column names are kept.
    bandwidth : float, array_like, str, Selection or callable
        In the data's units: one ``h``, a ``(d,)`` array of them, or the ``(d, d)`` matrix ``H``. Or the name of a
        method of `select_bandwidth`, its result, or a function from the ``(n, d)`` data to any of these.
    kernel : str or callable
        ``"gaussian"``, ``"box"``, ``"tophat"``, ``"epanechnikov"``, ``"biweight"``, ``"triweight"``,
        ``"triangular"``, ``"cosine"``, ``"exponential"``, or a non-negative, integrable function of the radius,
        which is normalised for you.
    weights : array_like, optional
        Importance weights, at any scale. A row of weight zero is absent.
    repeats : array_like, optional
        Whole counts. The result equals that of the repeated rows.
    bounds : pair or dict, optional
        ``(low, high)`` in 1-D, else ``{axis: (low, high)}``; either end may be None. Mass is reflected at a bound,
        the density is zero beyond it, and data beyond it are an error.
    periodic : pair or dict, optional
        The same for axes whose two ends are one place, such as ``(0, 360)``. Data and points are wrapped into range.
    adaptive : bool
        Let the smoothing vary with the data. Each row's kernel takes a multiple of the bandwidth, and in one or two
        dimensions moves a little to undo the bias. Building and evaluating take several times longer.
    rtol : float
        The relative error allowed at every point, up to 0.1. Zero means exact to rounding.
    progress : bool
        Show a tqdm bar during long sums and searches.

    References
    ----------
    E. Parzen (1962), On estimation of a probability density function and mode, Ann. Math. Statist. 33.

    Examples
    --------
    >>> import parzen
    >>> kde = parzen.KDE([0.0, 1.0, 3.0], bandwidth=1.0)
    >>> kde.pdf([1.0, 2.0]).round(4)
    array([0.2316, 0.1793])
    """

    __module__ = "parzen"
    _engine: ClassVar[int] = 0  # tests and benchmarks force an engine in a subclass

    def __init__(
        self,
        data: Any,
        bandwidth: Any = "auto",
        *,
        kernel: KernelLike = "gaussian",
        weights: Any = None,
        repeats: Any = None,
        bounds: Any = None,
        periodic: Any = None,
        adaptive: bool = False,
        rtol: float = 1e-6,
        progress: bool = False,
    ) -> None:
        self._progress = as_progress(progress)
        self._take(Observations(data, weights, repeats, bounds, periodic), kernel, rtol)
        self._build(*resolve_bandwidth(bandwidth, self._observations, self._core_kernel, self._progress, adaptive))

    def _take(self, observations: Observations, kernel: KernelLike, rtol: float) -> None:
        self._observations = observations
        self._kernel = kernel
        self._core_kernel = as_kernel(kernel)
        self._rtol = as_real(rtol, "rtol")

    def _build(self, bandwidth: _core.Bandwidth, adaptation: _core.Adaptation | None) -> None:
        self._bandwidth = bandwidth
        self._adaptation = adaptation
        observations = self._observations
        self._core = _core.Kde(
            observations.core, bandwidth, self._core_kernel, self._rtol, adaptation, observations.domain, self._engine
        )

    @property
    def data(self) -> Array:
        """The ``(n, d)`` data, read-only.

        Examples
        --------
        >>> import parzen
        >>> parzen.KDE([1, 2], 0.5).data.tolist()
        [[1.0], [2.0]]
        """
        return self._observations.rows

    @property
    def names(self) -> Names:
        """The column names, or None.

        Examples
        --------
        >>> import pandas as pd, parzen
        >>> parzen.KDE(pd.DataFrame({"age": [30, 40]}), 5.0).names
        ('age',)
        """
        return self._observations.names

    @property
    def dims(self) -> int:
        """The number of columns, d.

        Examples
        --------
        >>> import parzen
        >>> parzen.KDE([[0, 0], [1, 2]], [0.5, 2.0]).dims
        2
        """
        return self._observations.dims

    @property
    def kernel(self) -> KernelLike:
        """The kernel's name, or the function that was given.

        Examples
        --------
        >>> import parzen
        >>> parzen.KDE([1, 2], 0.5).kernel
        'gaussian'
        """
        return self._kernel

    @property
    def bounds(self) -> Ranges:
        """``{index: (low, high)}`` for each bounded axis. An open end is infinite.

        Examples
        --------
        >>> import parzen
        >>> parzen.KDE([1, 2], 0.5, bounds=(0, None)).bounds
        {0: (0.0, inf)}
        """
        return ranges_of(self._observations.domain, self.dims, periodic=False)

    @property
    def periodic(self) -> Ranges:
        """``{index: (low, high)}`` for each periodic axis.

        Examples
        --------
        >>> import parzen
        >>> parzen.KDE([10, 350], 5.0, periodic=(0, 360)).periodic
        {0: (0.0, 360.0)}
        """
        return ranges_of(self._observations.domain, self.dims, periodic=True)

    @property
    def rtol(self) -> float:
        """The relative error allowed.

        Examples
        --------
        >>> import parzen
        >>> parzen.KDE([1, 2], 0.5).rtol
        1e-06
        """
        return self._rtol

    @property
    def bandwidth(self) -> Array:
        """The ``(d,)`` bandwidth along each axis: the square roots of the diagonal of `bandwidth_matrix`.

        Examples
        --------
        >>> import parzen
        >>> parzen.KDE([[0, 0], [1, 2]], [0.5, 2.0]).bandwidth
        array([0.5, 2. ])
        """
        return self._bandwidth.per_axis()

    @property
    def bandwidth_matrix(self) -> Array:
        """The ``(d, d)`` matrix H.

        Examples
        --------
        >>> import parzen
        >>> parzen.KDE([[0, 0], [1, 2]], [0.5, 2.0]).bandwidth_matrix.tolist()
        [[0.25, 0.0], [0.0, 4.0]]
        """
        return self._bandwidth.matrix()

    def pdf(self, x: Any) -> Any:
        """Evaluate the density, within `rtol` at every point.

        Parameters
        ----------
        x : array_like or DataFrame
            ``(m, d)`` points or one ``(d,)`` point; in 1-D also ``(m,)`` or a scalar. A frame is matched by column
            name. A Dask array or frame gives a lazy Dask array.

        Returns
        -------
        ndarray or float
            ``(m,)`` densities, or one for a single point. A point that holds NaN gives NaN.

        Examples
        --------
        >>> import parzen
        >>> print(round(parzen.KDE([[0, 0], [1, 1]], 1.0).pdf([0, 0]), 4))
        0.1089
        """
        return self._at_points("pdf", self._core.pdf, x)

    def logpdf(self, x: Any) -> Any:
        """Evaluate the log-density. With the Gaussian kernel it does not underflow, however far the point.

        Takes and returns the same shapes as `pdf`.

        Parameters
        ----------
        x : array_like or DataFrame
            Points, as for `pdf`.

        Examples
        --------
        >>> import parzen
        >>> print(round(parzen.KDE([0.0], 1.0).logpdf(100.0), 3))
        -5000.919
        """
        return self._at_points("logpdf", self._core.logpdf, x)

    def loo_logpdf(self) -> Array:
        """Score each row under the estimate from all the others, at the same bandwidth.

        Returns
        -------
        ndarray
            ``(n,)`` log-densities, one per row of the data. Of a repeated row one copy is left out, and an absent
            row gets its plain `logpdf`.

        Examples
        --------
        >>> import parzen
        >>> parzen.KDE([0.0, 1.0, 3.0], 1.0).loo_logpdf().round(3)
        array([-2.094, -1.911, -3.533])
        """
        return tracked(self._progress, "loo_logpdf", self._core.loo_logpdf)

    def grid(self, size: Any = None, limits: Any = None) -> Grid:
        """Evaluate the density on a regular grid, within `rtol` times its largest value there.

        Parameters
        ----------
        size : int, sequence or dict, optional
            Nodes per axis: one number for all, one for each, or ``{axis: size}``. The default is 1024 in 1-D,
            256 in 2-D and 64 in 3-D. The limit is 10⁸ nodes in all.
        limits : pair, sequence of pairs or dict, optional
            The first and last node: one ``(low, high)`` for all axes, one for each, or ``{axis: (low, high)}``.
            Whatever is None or left out covers the data and their kernels, within any bounds.

        Returns
        -------
        Grid
            With ``axes`` and ``density``.

        Examples
        --------
        >>> import parzen
        >>> grid = parzen.KDE([0.0, 1.0, 3.0], 1.0).grid(4, limits=(0, 3))
        >>> grid.axes[0], grid.density.round(3)
        (array([0., 1., 2., 3.]), array([0.215, 0.232, 0.179, 0.152]))
        """
        return evaluate_grid(self._core, size, limits, self.names, self._progress)

    def marginal(self, axes: Any) -> Self:
        """The exact density of some columns, with the others integrated out.

        This needs the Gaussian kernel, or another whose marginal is a built-in kernel.

        Parameters
        ----------
        axes : int, column name, or a sequence of them
            The columns to keep, in the order wanted.

        Examples
        --------
        >>> import parzen
        >>> print(round(parzen.KDE([[0, 5], [1, 7]], [1.0, 2.0]).marginal(0).pdf(0.5), 4))
        0.3521
        """
        kept = axis_indices(axes, self.dims, self.names)
        return self._derived(_core.marginal(self._core, kept), kept)

    def conditional(self, values: Any) -> Self:
        """The exact density of the other columns, where some have given values.

        This needs the Gaussian kernel, or the box with a diagonal bandwidth. The result's rows are its kernels'
        centres, weighted by how near each was to the values.

        Parameters
        ----------
        values : dict
            ``{axis: value}``, by index or column name.

        Examples
        --------
        >>> import parzen
        >>> print(round(parzen.KDE([[0, 5], [10, 7]], 1.0).conditional({0: 10}).ppf(0.5), 4))
        7.0
        """
        if not hasattr(values, "items"):
            raise TypeError(f"values must be a dict {{axis: value}}, not {values!r}")
        given = by_axis(values, self.dims, self.names, "values")
        parts = _core.conditional(self._core, list(given), [as_real(value, "values") for value in given.values()])
        return self._derived(parts, [axis for axis in range(self.dims) if axis not in given])

    def _derived(self, parts: dict[str, Any], axes: list[int]) -> Self:
        """An estimate of some of these columns, from the core's description of it."""
        observations = Observations(parts["data"], parts["weights"], parts["repeats"])
        observations.names = self.names and tuple(self.names[axis] for axis in axes)
        observations.domain = parts["domain"]
        result = type(self).__new__(type(self))
        result._progress = self._progress
        result._take(observations, self._kernel if parts["kernel"] == "custom" else parts["kernel"], self._rtol)
        result._build(parts["bandwidth"], parts["adaptation"])
        return result

    def __repr__(self) -> str:
        shown = brief(self.bandwidth, 3)
        kernel = self._kernel if isinstance(self._kernel, str) else getattr(self._kernel, "__name__", "custom")
        form = "" if self._bandwidth.is_diagonal else " (full matrix)"
        columns = f"names={self.names!r}" if self.names and self.dims <= 6 else f"d={self.dims}"
        parts = [f"n={self._observations.core.count:.0f}", columns, f"kernel={kernel!r}", f"bandwidth={shown}{form}"]
        if self._observations.weights is not None:
            parts.append(f"effective n={self._observations.core.effective_size:.1f}")
        parts += describe(self.bounds, self.names, "bounds") + describe(self.periodic, self.names, "periodic")
        return f"KDE({', '.join(parts + ([] if self._adaptation is None else ['adaptive']))})"

    def _state(self) -> dict[str, Any]:
        observations = self._observations
        return {
            "data": observations.rows,
            "names": observations.names,
            "weights": observations.weights,
            "repeats": observations.repeats,
            "kernel": self._kernel,
            "bandwidth": self.bandwidth if self._bandwidth.is_diagonal else self.bandwidth_matrix,
            "adaptation": None if self._adaptation is None else self._adaptation.arrays(),
            "bounds": self.bounds,
            "periodic": self.periodic,
            "rtol": self._rtol,
            "progress": self._progress,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        observations = Observations(
            state["data"], state["weights"], state["repeats"], state["bounds"], state["periodic"]
        )
        observations.names = None if state["names"] is None else tuple(state["names"])
        if observations.names is not None and len(observations.names) != observations.dims:
            raise ValueError("names do not match the data's columns")
        self._progress = bool(state["progress"])
        self._take(observations, state["kernel"], state["rtol"])
        adaptation = None if state["adaptation"] is None else _core.Adaptation(*state["adaptation"])
        self._build(explicit_bandwidth(state["bandwidth"], observations), adaptation)
