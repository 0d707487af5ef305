"""Histograms in any dimension."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._bins import as_bins
from ._fitted import FittedDensity, read_only
from ._inputs import Array, as_count, with_names
from ._tables import as_query, as_row_column, as_table


class Histogram(FittedDensity):
    """Counts of the rows in each cell of a grid, and the density that they estimate.

    The density of a cell is ``count / (total * volume)``, where the total includes the rows outside the range.
    Bins are half-open, ``[low, high)``, and the last one includes its top edge. Where the cells far outnumber the
    rows, only the occupied ones are stored. ``a + b`` merges histograms with equal edges.

    Parameters
    ----------
    data : array_like or DataFrame
        ``(n,)`` or ``(n, d)``, all finite. Arrays and frame columns are read in place, and not kept.
    bins : int, str, sequence of edges, or one of those per axis, default "auto"
        A number of equal bins, increasing edges, or a rule: ``"auto"``, ``"loo"`` (cross-validated), or NumPy's
        ``"fd"``, ``"scott"``, ``"doane"``, ``"sturges"``, ``"rice"``, ``"sqrt"`` or ``"stone"``. Rules line up with
        rounded data, and give an axis at most 10,000 bins in one dimension, 1000 in two and 100 in more.
        Here and below, "per axis" is a sequence of length d, or a dict keyed by index or column name.
    range : (low, high), or one per axis, optional
        What the bins cover. An end that is None is the data's.
    width : float, or one per axis, optional
        The bins' width, instead of `bins`. Edges lie at ``origin + k * width``, as many as cover the range.
    origin : float, or one per axis, optional
        By default the low end of `range` if that is given, else 0.
    weights : array_like, optional
        ``(n,)``, not negative. Counts are their sums; densities do not depend on their scale.
    repeats : array_like, optional
        ``(n,)`` whole numbers. The result is that of the repeated rows.
    shifts : int, default 1
        Average this many histograms per axis, each shifted by ``1 / shifts`` of a bin. The bins must be equal.
        `edges` then divides each bin into `shifts` parts, and reaches one bin past both ends.

    References
    ----------
    D. W. Scott (1985), Averaged shifted histograms, Annals of Statistics 13, 1024–1040.

    Examples
    --------
    >>> import parzen
    >>> h = parzen.Histogram([0.5, 0.5, 1.5, 9], 2, range=(0, 2))
    >>> h.counts, h.density, h.outside
    (array([2., 1.]), array([0.5 , 0.25]), 1.0)
    >>> (h + parzen.Histogram([1.2], h.edges)).counts
    array([2., 2.])
    """

    __module__ = "parzen"
    _fit: _core.Histogram
    _counts: Array | None = None
    _density: Array | None = None
    _pmf: Array | None = None

    def __init__(
        self,
        data: Any,
        bins: Any = "auto",
        *,
        range: Any = None,
        width: Any = None,
        origin: Any = None,
        weights: Any = None,
        repeats: Any = None,
        shifts: int = 1,
    ) -> None:
        is_unshifted = type(shifts) is int and shifts == 1
        if is_unshifted and width is origin is repeats is None:
            fit = _core.count_plain_rows(data, bins, range, weights)
            if fit is not None:
                self._fit, self._names = fit, None
                return
        table, rows, dims, self._names = as_table(data)
        self._fit = with_names(
            self._names,
            _core.count_rows,
            table,
            as_bins(bins, range, width, origin, dims, self._names),
            weights if weights is None else as_row_column(weights, rows, "weights"),
            repeats if repeats is None else as_row_column(repeats, rows, "repeats"),
            1 if is_unshifted else _as_shifts(shifts),
            False,
        )

    @property
    def edges(self) -> tuple[Array, ...]:
        """The increasing edges of each axis: a tuple of d arrays.

        Examples
        --------
        >>> import parzen
        >>> parzen.Histogram([1, 3, 3, 9], 2, range=(0, 4)).edges
        (array([0., 2., 4.]),)
        """
        return tuple(map(self._fit.edges, range(self.dims)))

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of bins on each axis.

        Examples
        --------
        >>> import parzen
        >>> parzen.Histogram([1, 3, 3, 9], 2, range=(0, 4)).shape
        (2,)
        """
        return tuple(len(edges) - 1 for edges in self.edges)

    @property
    def shifts(self) -> int:
        """How many shifted histograms are averaged on each axis.

        Examples
        --------
        >>> import parzen
        >>> parzen.Histogram([1, 3, 3, 9], 2, shifts=4).shifts
        4
        """
        return self._fit.shifts()

    @property
    def total(self) -> float:
        """The number of rows, or the sum of their weights, those outside the range included.

        Examples
        --------
        >>> import parzen
        >>> parzen.Histogram([1, 3, 3, 9], 2, range=(0, 4)).total
        4.0
        """
        return self._fit.total()

    @property
    def outside(self) -> float:
        """The part of `total` that is in no cell.

        Examples
        --------
        >>> import parzen
        >>> parzen.Histogram([1, 3, 3, 9], 2, range=(0, 4)).outside
        1.0
        """
        return self._fit.outside()

    @property
    def counts(self) -> Array:
        """Each cell's number of rows, or sum of weights, as float64: exact up to 2⁵³.

        Like `pmf` and `density`, it raises ValueError beyond 2²⁷ cells or 64 axes; use `occupied` there.

        Examples
        --------
        >>> import parzen
        >>> parzen.Histogram([1, 3, 3, 9], 2, range=(0, 4)).counts
        array([1., 2.])
        """
        if self._counts is None:
            self._counts = self._fit.counts()
        return self._counts

    @property
    def pmf(self) -> Array:
        """Each cell's share of `total`.

        Examples
        --------
        >>> import parzen
        >>> parzen.Histogram([1, 3, 3, 9], 2, range=(0, 4)).pmf
        array([0.25, 0.5 ])
        """
        if self._pmf is None:
            self._pmf = read_only(self.counts / self.total)
        return self._pmf

    @property
    def density(self) -> Array:
        """Each cell's share of `total`, over its volume.

        Examples
        --------
        >>> import parzen
        >>> parzen.Histogram([1, 3, 3, 9], 2, range=(0, 4)).density
        array([0.125, 0.25 ])
        """
        if self._density is None:
            self._density = read_only(self._fit.density()).reshape(self.shape)
        return self._density

    def occupied(self) -> tuple[NDArray[np.int32], Array]:
        """List the cells that hold any data, in row-major order. This works in any dimension.

        Returns
        -------
        cells : ndarray
            ``(k, d)``: each cell's bin on each axis.
        counts : ndarray
            ``(k,)``.

        Examples
        --------
        >>> import numpy as np, parzen
        >>> cells, counts = parzen.Histogram(np.eye(20), 10).occupied()
        >>> cells.shape, cells[-1, :3].tolist(), float(counts[-1])
        ((20, 20), [9, 0, 0], 1.0)
        """
        bins, counts = self._fit.occupied()
        return bins.reshape(-1, self.dims).view(np.int32), counts

    def stderr(self, x: Any = None) -> Any:
        """The binomial standard error of the density: ``sqrt(pmf * (1 - pmf) / n) / volume``.

        With weights, n is the effective size ``sum(w)**2 / sum(w**2)``. With `shifts`, it is the error of the average.

        Parameters
        ----------
        x : array_like or DataFrame, optional
            Points, as for `pdf`. By default, every cell.

        Returns
        -------
        ndarray or float
            One value per point, or an array shaped like `density`.

        Examples
        --------
        >>> import parzen
        >>> parzen.Histogram([0.5, 0.5, 1.5, 1.5], [0, 1, 2]).stderr()
        array([0.25, 0.25])
        """
        return self._fit.cell_errors().reshape(self.shape) if x is None else self._evaluate(self._fit.stderr, x)

    def __add__(self, other: Self) -> Self:
        if not isinstance(other, Histogram):
            return NotImplemented
        if self._names and other._names and self._names != other._names:
            raise ValueError(f"histograms add only if their columns are the same, not {self._names} and {other._names}")
        return self._of(self._fit.add(other._fit), self._names or other._names)

    def __radd__(self, other: int) -> Self:
        """Lets `sum` start from 0."""
        return self if type(other) is int and other == 0 else NotImplemented

    def __repr__(self) -> str:
        shape = self.shape
        bins = " × ".join(map(str, shape)) if len(shape) <= 6 else f"up to {max(shape)} per axis"
        shifts = f", shifts={self.shifts}" if self.shifts > 1 else ""
        totals = f"total={self.total:.12g}, outside={self.outside:.12g}"
        return f"Histogram({self._describe_axes()}, bins={bins}{shifts}, {totals})"

    def _query(self, x: Any) -> tuple[Any, bool]:
        return as_query(x, self.dims, self._names)

    def _state(self) -> dict[str, Any]:
        state = dict(zip(_STORED_COUNTS, self._fit.state(), strict=True))
        return {"names": self._names, "edges": self.edges, "shifts": self.shifts, **state}

    def _restore(self, state: dict[str, Any]) -> None:
        stored = (state[key] for key in _STORED_COUNTS)
        self._adopt(_core.restore_histogram(state["edges"], state["shifts"], *stored), state["names"])


# "counts" are those before any averaging over shifts: of every cell if "cells" is empty, else of the cells listed.
_STORED_COUNTS = ("cells", "counts", "outside", "total", "effective_size")


def _as_shifts(shifts: Any) -> int:
    return min(as_count(shifts, "shifts", 1), 2**62)


def chunk_extents(data: Any, weights: Any = None, repeats: Any = None) -> Array:
    """(2, d): the least and greatest values among the rows of a chunk that count; inf and -inf if none does."""
    table, rows, _, names = as_table(data, allow_empty=True)
    columns = as_row_column(weights, rows, "weights"), as_row_column(repeats, rows, "repeats")
    return np.array(with_names(names, _core.extents, table, *columns)).T


def chunk_histogram(
    data: Any, edges: tuple[Array, ...], *, weights: Any = None, repeats: Any = None, shifts: int = 1
) -> Histogram:
    """The histogram of a chunk in which perhaps no row counts. Add them all up, then call `check_counted`."""
    table, rows, dims, names = as_table(data, allow_empty=True)
    columns = as_row_column(weights, rows, "weights"), as_row_column(repeats, rows, "repeats")
    entries = as_bins(edges, None, None, None, dims, names)
    return Histogram._of(with_names(names, _core.count_rows, table, entries, *columns, _as_shifts(shifts), True), names)


def check_counted(histogram: Histogram) -> Histogram:
    """Refuse a sum of chunks in which no row counted, in the words that Histogram uses."""
    return histogram if histogram.total > 0 else Histogram([0.0], 1, weights=[0.0])
