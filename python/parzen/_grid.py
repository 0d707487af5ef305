"""A density on a regular grid."""

from dataclasses import dataclass
from typing import Any

from . import _core
from ._domain import by_axis
from ._inputs import Array, Names, as_count, as_real, is_labelled
from ._progress import tracked

Axis = tuple[float, float, int]  # low, high and the number of nodes


@dataclass(frozen=True, eq=False, repr=False)
class Grid:
    """A density at the nodes of a regular grid, as `KDE.grid` returns it.

    Attributes
    ----------
    axes : tuple of ndarray
        The evenly spaced coordinates of the nodes along each axis.
    density : ndarray
        ``density[i, j, ...]`` is the density at ``(axes[0][i], axes[1][j], ...)``.
    names : tuple or None
        The data's column names.

    Examples
    --------
    >>> import parzen
    >>> parzen.KDE([[0, 0], [1, 2]], 1.0).grid((20, 30))
    Grid(20 x 30 nodes over [-4, 5] x [-4, 6])
    """

    __module__ = "parzen"

    axes: tuple[Array, ...]
    density: Array
    names: Names

    def __repr__(self) -> str:
        sizes = " x ".join(str(len(axis)) for axis in self.axes)
        return f"Grid({sizes} nodes over {' x '.join(f'[{axis[0]:.4g}, {axis[-1]:.4g}]' for axis in self.axes)})"


def evaluate_grid(kde: _core.Kde, size: Any, limits: Any, names: Names, progress: bool) -> Grid:
    axes = grid_axes(_core.covering_axes(kde), size, limits, names)
    nodes, density = tracked(progress, "grid", _core.grid, kde, axes)
    return Grid(tuple(nodes), density.reshape([len(axis) for axis in nodes]), names)


def grid_axes(defaults: list[Axis], size: Any, limits: Any, names: Names) -> list[Axis]:
    """The default axes, with the sizes and limits that the user gave."""
    dims = len(defaults)
    sizes = _per_axis(size, _length(size) is None, dims, names, "size")
    is_one_pair = (
        _length(limits) == 2 and not is_labelled(limits, names) and all(_length(end) is None for end in limits)
    )
    pairs = _per_axis(limits, is_one_pair and any(end is not None for end in limits), dims, names, "limits")
    return [_axis(*arguments) for arguments in zip(defaults, sizes, pairs, strict=True)]


def _length(values: Any) -> int | None:
    return (
        len(values)
        if hasattr(values, "__len__") and getattr(values, "ndim", None) != 0 and type(values) is not str
        else None
    )


def _per_axis(values: Any, is_shared: bool, dims: int, names: Names, argument: str) -> list[Any]:
    if values is None or is_shared:
        return [values] * dims
    if is_labelled(values, names):
        given = by_axis(values, dims, names, argument)
        return [given.get(axis) for axis in range(dims)]
    if _length(values) == 2 and all(value is None for value in values):
        return [None] * dims
    if _length(values) != dims:
        one = "one number" if argument == "size" else "one (low, high)"
        raise ValueError(f"{argument} must be {one}, or {dims} of them, one per axis; not {values!r}")
    return list(values)


def _axis(default: Axis, size: Any, pair: Any) -> Axis:
    if pair is not None and _length(pair) != 2:
        raise ValueError(f"limits must give a pair (low, high) for an axis, not {pair!r}")
    low, high = (None, None) if pair is None else pair
    return (
        default[0] if low is None else as_real(low, "limits"),
        default[1] if high is None else as_real(high, "limits"),
        default[2] if size is None else min(as_count(size, "size", 2), 2**63),
    )
