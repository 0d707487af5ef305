"""Turns the `bounds` and `periodic` arguments into the core's domain, and back."""

import math
from typing import Any

from . import _core
from ._inputs import Names, as_real, axis_index

Ranges = dict[int, tuple[float, float]]

_EVERYWHERE = _core.Domain([])


def as_domain(bounds: Any, periodic: Any, dims: int, names: Names) -> _core.Domain:
    if bounds is None and periodic is None:
        return _EVERYWHERE
    bounded, wrapped = _as_ranges(bounds, dims, names, "bounds"), _as_ranges(periodic, dims, names, "periodic")
    for axis in bounded.keys() & wrapped.keys():
        raise ValueError(f"bounds and periodic both name the axis {names[axis] if names else axis!r}; choose one")
    ranges = bounded | wrapped
    return _core.Domain([(*ranges.get(axis, (-math.inf, math.inf)), axis in wrapped) for axis in range(dims)])


def ranges_of(domain: _core.Domain, dims: int, *, periodic: bool) -> Ranges:
    """The (low, high) of each periodic axis, or of each bounded one, by position."""
    return {
        axis: (low, high)
        for axis, (low, high, wraps) in enumerate(map(domain.extent, range(dims if domain.is_limited else 0)))
        if wraps == periodic and (low, high) != (-math.inf, math.inf)
    }


def describe(ranges: Ranges, names: Names, argument: str) -> list[str]:
    """The argument as it stands in a repr, if there is anything to say."""
    shown = [f"{names[axis] if names else axis!r}: ({low:.4g}, {high:.4g})" for axis, (low, high) in ranges.items()]
    return [f"{argument}={{{', '.join(shown[:3] + ['...'] * (len(shown) > 3))}}}"] if shown else []


def by_axis(values: Any, dims: int, names: Names, argument: str) -> dict[int, Any]:
    """A mapping whose keys are column names or indices, keyed by position instead."""
    items = list(values.items())
    result = {axis_index(axis, dims, names, argument): value for axis, value in items}
    if len(result) != len(items):
        raise ValueError(f"{argument} names an axis twice; give each axis once")
    return result


def _as_ranges(ranges: Any, dims: int, names: Names, argument: str) -> Ranges:
    if ranges is None:
        return {}
    if hasattr(ranges, "items") and (dims > 1 or not hasattr(ranges, "dtype")):  # a Series may be one pair
        return {axis: _as_pair(pair, argument) for axis, pair in by_axis(ranges, dims, names, argument).items()}
    if dims > 1:
        raise TypeError(f"{argument} must be a dict {{axis: (low, high)}} for data with {dims} columns, not {ranges!r}")
    return {0: _as_pair(ranges, argument)}


def _as_pair(pair: Any, argument: str) -> tuple[float, float]:
    try:
        low, high = pair
    except (TypeError, ValueError):
        raise TypeError(f"{argument} must give a pair (low, high) for an axis, not {pair!r}") from None
    return -math.inf if low is None else as_real(low, argument), math.inf if high is None else as_real(high, argument)
