"""The kernel estimate of chunked data: a mixture of the chunks' own estimates."""

from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple, NoReturn

import numpy as np

from .. import _core
from .._bandwidth import resolve_bandwidth
from .._domain import Ranges, as_domain, describe, ranges_of
from .._grid import Axis, Grid, grid_axes
from .._inputs import Array, Names, as_points, is_lazy
from .._kde import KDE
from .._kernels import KernelLike, as_kernel
from .._observations import Observations
from .._text import brief
from ._bandwidth import choose
from ._chunks import Chunk, Chunks
from ._graph import Graph, Key
from ._queries import Queries
from ._summary import Box, Mass, shares_of

# The chunks' peaks may add up to this many times the estimate's before a grid needs a second pass.
_PEAK_ALLOWANCE = 4


def kde(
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
) -> "ChunkedKDE":
    """Estimate the density of a Dask array or data frame, which stays where it is.

    Choosing a bandwidth reads the data now. Given one, they are first read, and checked, by the first evaluation.

    Parameters
    ----------
    data : Dask array, DataFrame or Series
        ``(n,)`` or ``(n, d)``, all finite, in chunks of any size, known or not.
    bandwidth : float, array_like, str or Selection
        As for `parzen.KDE`. Rules of thumb equal those in memory. The other methods search on a seeded sample of at
        most 2¹⁷ numbers from all chunks, and scale the result to the full size.
    weights, repeats : Dask array, Series, array_like or column name, optional
        One value per row, matched by position and chunked in any way. A named column is not an axis.
    kernel, bounds, periodic, rtol
        As for `parzen.KDE`.
    adaptive : bool
        Must be False: each row's own bandwidth would need a sum over all the other chunks.

    Returns
    -------
    ChunkedKDE

    Examples
    --------
    >>> import dask.array as da, parzen
    >>> parzen.dask.kde(da.from_array([0.0, 1.0, 3.0], chunks=2), 1.0).pdf([1.0, 2.0]).round(4)
    array([0.2316, 0.1793])
    """
    if not isinstance(adaptive, bool | np.bool_) or adaptive:
        raise ValueError(
            "adaptive must be False for Dask data, as each row's bandwidth would need a sum over all chunks; "
            "use parzen.KDE on a sample"
        )
    if callable(bandwidth):
        raise TypeError("bandwidth cannot be a function, which would gather the data; give values or a method's name")
    rtol = KDE([0.0], 1.0, kernel=kernel, rtol=rtol).rtol
    chunks = Chunks(data, weights, repeats)
    dims, names = chunks.dims, chunks.names
    domain = as_domain(bounds, periodic, dims, names)
    bounds, periodic = (ranges_of(domain, dims, periodic=wraps) for wraps in (False, True))
    if isinstance(bandwidth, str):
        bandwidth = choose(chunks, bandwidth, kernel, bounds, periodic)
    one_row = Observations([[np.clip(0, *bounds.get(axis, (0, 0))) for axis in range(dims)]])
    one_row.names = names
    chosen, _ = resolve_bandwidth(bandwidth, one_row, as_kernel(kernel))
    recipe = _Recipe(chosen.per_axis() if chosen.is_diagonal else chosen.matrix(), kernel, bounds, periodic, rtol)
    return ChunkedKDE(chunks, recipe, recipe.on_rows(one_row.rows))


class _Recipe(NamedTuple):
    """All of an estimate but its data."""

    bandwidth: Array
    kernel: KernelLike
    bounds: Ranges
    periodic: Ranges
    rtol: float

    def on_rows(self, rows: Any) -> KDE:
        return self._on(Observations(rows, None, None, self.bounds, self.periodic))

    def on_chunk(self, chunk: Chunk) -> tuple[Fraction, KDE] | None:
        """The chunk's mass and estimate, unless no row of it counts."""
        if (observations := chunk.observations(self.bounds, self.periodic)) is None:
            return None
        return Mass.of(len(observations.rows), observations.weights, observations.repeats).total, self._on(observations)

    def _on(self, observations: Observations) -> KDE:
        estimate = KDE.__new__(KDE)
        estimate._progress = False
        estimate._take(observations, self.kernel, self.rtol)
        estimate._build(*resolve_bandwidth(self.bandwidth, observations, estimate._core_kernel))
        return estimate


class ChunkedKDE:
    """A kernel estimate whose data stay in Dask's chunks, as `kde` returns it.

    Each evaluation is a pass over the data, so ``persist`` them if they fit in the workers' memory.

    Attributes
    ----------
    names, dims, kernel, bandwidth, bandwidth_matrix, bounds, periodic, rtol
        As those of `parzen.KDE`.

    Examples
    --------
    >>> import dask.array as da, parzen
    >>> parzen.dask.kde(da.arange(10, chunks=4), 2.0)
    ChunkedKDE(chunks=3, d=1, kernel='gaussian', bandwidth=[2])
    """

    __module__ = "parzen.dask"

    def __init__(self, chunks: Chunks, recipe: _Recipe, outline: KDE) -> None:
        self._chunks = chunks
        self._recipe = recipe
        self._outline = outline  # the same estimate of one row
        self._box: Box | None = None

    @property
    def names(self) -> Names:
        """The column names, or None.

        Examples
        --------
        >>> import dask.dataframe as dd, parzen
        >>> parzen.dask.kde(dd.from_dict({"age": [30, 40]}, npartitions=1), 5.0).names
        ('age',)
        """
        return self._chunks.names

    @property
    def dims(self) -> int:
        """The number of columns, d.

        Examples
        --------
        >>> import dask.array as da, parzen
        >>> parzen.dask.kde(da.ones(4), 0.5).dims
        1
        """
        return self._chunks.dims

    @property
    def kernel(self) -> Any:
        """The kernel's name, or the function that was given.

        Examples
        --------
        >>> import dask.array as da, parzen
        >>> parzen.dask.kde(da.ones(4), 0.5).kernel
        'gaussian'
        """
        return self._outline.kernel

    @property
    def bandwidth(self) -> Array:
        """The ``(d,)`` bandwidth along each axis: the square roots of the diagonal of `bandwidth_matrix`.

        Examples
        --------
        >>> import dask.array as da, parzen
        >>> parzen.dask.kde(da.ones(4), 0.5).bandwidth
        array([0.5])
        """
        return self._outline.bandwidth

    @property
    def bandwidth_matrix(self) -> Array:
        """The ``(d, d)`` matrix H.

        Examples
        --------
        >>> import dask.array as da, parzen
        >>> parzen.dask.kde(da.ones(4), 0.5).bandwidth_matrix
        array([[0.25]])
        """
        return self._outline.bandwidth_matrix

    @property
    def bounds(self) -> dict[int, tuple[float, float]]:
        """``{index: (low, high)}`` for each bounded axis. An open end is infinite.

        Examples
        --------
        >>> import dask.array as da, parzen
        >>> parzen.dask.kde(da.ones(4), 0.5, bounds=(0, None)).bounds
        {0: (0.0, inf)}
        """
        return self._outline.bounds

    @property
    def periodic(self) -> dict[int, tuple[float, float]]:
        """``{index: (low, high)}`` for each periodic axis.

        Examples
        --------
        >>> import dask.array as da, parzen
        >>> parzen.dask.kde(da.ones(4), 0.5, periodic=(0, 24)).periodic
        {0: (0.0, 24.0)}
        """
        return self._outline.periodic

    @property
    def rtol(self) -> float:
        """The relative error allowed.

        Examples
        --------
        >>> import dask.array as da, parzen
        >>> parzen.dask.kde(da.ones(4), 0.5).rtol
        1e-06
        """
        return self._outline.rtol

    def pdf(self, x: Any) -> Any:
        """Evaluate the density, within `rtol` at every point.

        Parameters
        ----------
        x : array_like, DataFrame, or a Dask array or frame
            Points, as for `parzen.KDE.pdf`.

        Returns
        -------
        ndarray, float or Dask array
            Points in memory are scored now. Dask points give a lazy array, with a task for each pair of chunks.

        Examples
        --------
        >>> import dask.array as da, parzen
        >>> parzen.dask.kde(da.zeros(4, chunks=2), 1.0).pdf(da.arange(2)).compute().round(4)
        array([0.3989, 0.242 ])
        """
        return self._at_points(x, is_log=False)

    def logpdf(self, x: Any) -> Any:
        """Evaluate the log-density, which does not underflow. Takes and returns the same as `pdf`.

        Parameters
        ----------
        x : array_like, DataFrame, or a Dask array or frame
            Points, as for `pdf`.

        Examples
        --------
        >>> import dask.array as da, parzen
        >>> print(round(parzen.dask.kde(da.zeros(4, chunks=2), 1.0).logpdf(100.0), 3))
        -5000.919
        """
        return self._at_points(x, is_log=True)

    def _at_points(self, x: Any, is_log: bool) -> Any:
        chunks = self._chunks
        finish = partial(_finish, is_log, chunks.refusal())
        if not is_lazy(x):
            points, is_single = as_points(x, self.dims, self.names)
            values = finish(chunks.reduce(_chunk_logs, _merge_logs, self._recipe, points))
            return values[0] if is_single else values
        queries = Queries(x, self.dims, self.names)
        graph = Graph([*chunks.inputs, queries.blocks])
        recipe = graph.share(self._recipe)

        def score(block: Key) -> Key:
            points = graph.add(partial(_block_points, self.dims, self.names), block, step="points")
            total = graph.tree(chunks.map(graph, _chunk_logs, recipe, points), _merge_logs)
            return graph.add(finish, total, step="finish")

        return queries.scores(graph, score)

    def grid(self, size: Any = None, limits: Any = None) -> Grid:
        """Evaluate the density on a regular grid, within `rtol` times its largest value there.

        Parameters
        ----------
        size, limits
            As for `parzen.KDE.grid`. A limit that is left to the data costs a pass over them, once.

        Returns
        -------
        Grid

        Examples
        --------
        >>> import dask.array as da, parzen
        >>> parzen.dask.kde(da.from_array([0.0, 1.0, 3.0], chunks=2), 1.0).grid(4, (0, 3)).density.round(3)
        array([0.215, 0.232, 0.179, 0.152])
        """
        axes = self._axes(size, limits)
        # Each chunk errs by a share of its own peak. Where they peak in different places, as those of sorted data do,
        # the errors could add up to more than that share of the whole's peak, though never by more than their number.
        allowance: float = min(len(self._chunks), _PEAK_ALLOWANCE)
        total = self._sum_grid(axes, allowance)
        if allowance < len(self._chunks) and total.peaks * 1.25 > allowance * total.density.max() > 0 < self.rtol:
            total = self._sum_grid(axes, 1.25 * total.peaks / total.density.max())
        return Grid(total.nodes, total.density, self.names)

    def _axes(self, size: Any, limits: Any) -> list[Axis]:
        defaults = _core.covering_axes(self._outline._core)
        periodic = self.periodic
        unknown = [own if axis in periodic else (np.nan, np.nan, own[2]) for axis, own in enumerate(defaults)]
        axes = grid_axes(unknown, size, limits, self.names)
        if not any(np.isnan(axis[:2]).any() for axis in axes):
            return axes
        if self._box is None:
            self._box = self._chunks.reduce(_chunk_box, Box.merge, self._recipe) or self._chunks.refusal()()
        return grid_axes(_core.covering_axes(self._recipe.on_rows(self._box)._core), size, limits, self.names)

    def _sum_grid(self, axes: list[Axis], allowance: float) -> "_PartialGrid":
        recipe = self._recipe._replace(rtol=self.rtol / allowance)
        total: _PartialGrid | None = self._chunks.reduce(partial(_chunk_grid, axes), _merge_grids, recipe)
        return total or self._chunks.refusal()()

    def __repr__(self) -> str:
        h, names, kernel = self.bandwidth, self.names, self.kernel
        parts = [
            f"chunks={len(self._chunks)}",
            f"names={names!r}" if names and self.dims <= 6 else f"d={self.dims}",
            f"kernel={kernel if isinstance(kernel, str) else getattr(kernel, '__name__', 'custom')!r}",
            f"bandwidth={brief(h, 3)}{' (full matrix)' if self._recipe.bandwidth.ndim == 2 else ''}",
            *describe(self.bounds, names, "bounds"),
            *describe(self.periodic, names, "periodic"),
        ]
        return f"ChunkedKDE({', '.join(parts)})"


def _block_points(dims: int, names: Names, block: Any) -> Array:
    return as_points(block, dims, names)[0]


def _chunk_box(chunk: Chunk, recipe: _Recipe) -> Box | None:
    observations = chunk.observations(recipe.bounds, recipe.periodic)
    return None if observations is None else Box(*_core.box(observations.core))


def _chunk_logs(chunk: Chunk, recipe: _Recipe, points: Array) -> tuple[Fraction, Array] | None:
    found = recipe.on_chunk(chunk)
    return found and (found[0], found[1].logpdf(points))


def _merge_logs(parts: list[tuple[Fraction, Array]]) -> tuple[Fraction, Array]:
    masses, logs = zip(*parts, strict=True)
    with np.errstate(divide="ignore", under="ignore"):
        terms = np.array(logs)
        terms += np.log(shares_of(list(masses)))[:, None]
        top = terms.max(axis=0)
        top[~np.isfinite(top)] = 0
        terms -= top
        with np.errstate(over="ignore"):  # only beside a NaN or an infinite density
            return sum(masses, Fraction()), top + np.log(np.exp(terms, out=terms).sum(axis=0))


def _finish(is_log: bool, refuse: Callable[[], NoReturn], total: tuple[Fraction, Array] | None) -> Array:
    _, logs = total or refuse()
    with np.errstate(over="ignore", under="ignore"):
        return logs if is_log else np.exp(logs)


class _PartialGrid(NamedTuple):
    mass: Fraction
    nodes: tuple[Array, ...]
    density: Array
    peaks: float  # the mean of the chunks' own largest values, by mass


def _chunk_grid(axes: list[Axis], chunk: Chunk, recipe: _Recipe) -> _PartialGrid | None:
    if (found := recipe.on_chunk(chunk)) is None:
        return None
    nodes, density = _core.grid(found[1]._core, axes, None)
    return _PartialGrid(found[0], tuple(nodes), density.reshape(list(map(len, nodes))), density.max())


def _merge_grids(parts: list[_PartialGrid]) -> _PartialGrid:
    masses, nodes, densities, peaks = zip(*parts, strict=True)
    shares = shares_of(list(masses))
    density = shares[0] * densities[0]
    for share, other in zip(shares[1:], densities[1:], strict=True):
        density += share * other
    return _PartialGrid(sum(masses, Fraction()), nodes[0], density, float(shares @ peaks))
