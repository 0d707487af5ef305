"""What depends on the sorted order of a column, found without sorting: its quartiles and its widest gap."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from .._inputs import Array
from ._chunks import Chunk, Chunks
from ._summary import Box, merge_each

Reader = Callable[[Chunk], tuple[Array, Array | None, Array | None] | None]


class Window(NamedTuple):
    axis: int
    low: float
    high: float
    bins: int


class Runs(NamedTuple):
    """For each occupied bin of a window, its mass and its first and last row in order of value and then weight."""

    window: Window
    low: Array
    low_weight: Array
    high: Array
    high_weight: Array
    mass: Array

    @classmethod
    def merge(cls, parts: list[Self]) -> Self:
        windows, *columns = zip(*parts, strict=True)
        return cls(windows[0], *map(np.concatenate, columns)).binned()

    def binned(self) -> Self:
        _, start, stop, bins = self.window
        index = np.minimum(((self.low - start) / ((stop - start) or 1.0) * bins).astype(np.intp), bins - 1)
        ends = []
        for pick, nothing, values, weights in (
            (np.minimum, np.inf, self.low, self.low_weight),
            (np.maximum, -np.inf, self.high, self.high_weight),
        ):
            end, weight = np.full((2, bins), nothing)
            pick.at(end, index, values)
            at_end = np.flatnonzero(values == end[index])
            pick.at(weight, index[at_end], weights[at_end])
            ends += [end, weight]
        occupied = ends[0] < np.inf
        return type(self)(self.window, *(column[occupied] for column in [*ends, np.bincount(index, self.mass, bins)]))


def _chunk_runs(read: Reader, windows: list[Window], unit: float, chunk: Chunk) -> tuple[Runs, ...] | None:
    if (found := read(chunk)) is None:
        return None
    rows, given, repeats = found
    weights = np.ones(len(rows)) if given is None else given / unit
    masses = weights if repeats is None else weights * repeats
    runs = []
    for window in windows:
        column = rows[:, window.axis]
        inside = np.flatnonzero((column >= window.low) & (column <= window.high))
        values, own = column[inside], weights[inside]
        runs.append(Runs(window, values, own, values, own, masses[inside]).binned())
    return tuple(runs)


def _runs(chunks: Chunks, read: Reader, windows: list[Window], unit: float) -> tuple[Runs, ...]:
    runs: tuple[Runs, ...] | None = chunks.reduce(partial(_chunk_runs, read, windows, unit), merge_each)
    return runs or chunks.refusal()()


def cut_at_widest_gaps(
    chunks: Chunks, read: Reader, periodic: dict[int, tuple[float, float]]
) -> dict[int, tuple[float, float]]:
    """Periodic ranges that start in the widest gap of each axis, as in memory if it spans 1/65536 of the period."""
    result = {}
    for runs in _runs(chunks, read, [Window(axis, *ends, 2**16) for axis, ends in periodic.items()], np.inf):
        period = runs.window.high - runs.window.low
        gaps = runs.low - np.append(runs.high[-1] - period, runs.high[:-1])
        widest = np.argmax(gaps * (1 + 1e-9) >= gaps.max())
        start = float(runs.low[widest] - gaps[widest] / 2)
        result[runs.window.axis] = (start, start + period)
    return result


def quartiles(chunks: Chunks, read: Reader, box: Box, largest_weight: float) -> Array:
    """(2, d) exact quartiles, defined as in memory. Each pass narrows a quartile to one bin, and two or three do."""
    bins = max(256, 2**16 // chunks.dims)
    whole = [Window(axis, low, high, bins) for axis, (low, high) in enumerate(zip(*box, strict=True))]
    searches = []
    for runs in _runs(chunks, read, whole, largest_weight):
        first, last = runs.low_weight[0] / 2, runs.mass.sum() - runs.high_weight[-1] / 2
        searches += [(side, first + share * (last - first), runs) for side, share in enumerate((0.25, 0.75))]
    result = np.empty((2, chunks.dims))
    while True:
        unsettled = []
        for side, position, runs in searches:
            below = np.append(0.0, np.cumsum(runs.mass))
            places = np.column_stack([below[:-1] + runs.low_weight / 2, below[1:] - runs.high_weight / 2])
            result[side, runs.window.axis] = np.interp(position, places.ravel(), np.c_[runs.low, runs.high].ravel())
            within = (places[:, 0] < position) & (position < places[:, 1]) & (runs.low < runs.high)
            for at in np.flatnonzero(within)[:1]:
                unsettled.append(
                    (side, position - below[at], runs.window._replace(low=runs.low[at], high=runs.high[at]))
                )
        if not unsettled:
            return result
        narrowed = _runs(chunks, read, [window for _, _, window in unsettled], largest_weight)
        searches = [(side, position, runs) for (side, position, _), runs in zip(unsettled, narrowed, strict=True)]
