"""The histogram of chunked data."""

from functools import partial
from typing import Any

import numpy as np

from .. import _core
from .._bins import AxisBins, as_bins
from .._histogram import Histogram, check_counted, chunk_extents, chunk_histogram
from .._inputs import Array
from ._chunks import Chunk, Chunks
from ._summary import Box, Draw, Mass, merge_each, picked, present

_SAMPLED_NUMBERS = 2**18
_FEWEST_SAMPLED_ROWS = 2048


def histogram(
    data: Any,
    bins: Any = "auto",
    *,
    range: Any = None,
    width: Any = None,
    origin: Any = None,
    weights: Any = None,
    repeats: Any = None,
    shifts: int = 1,
) -> Histogram:
    """Count the rows of a Dask array or data frame, chunk by chunk.

    It takes one pass over the data, and one before it if the edges depend on them.

    Parameters
    ----------
    data : Dask array, DataFrame or Series
        ``(n,)`` or ``(n, d)``, all finite, in chunks of any size, known or not.
    bins, range, width, origin, shifts
        As for `parzen.Histogram`. A rule takes the data's spread from a seeded sample of at most 2¹⁸ numbers, and
        their size and range from all of them.
    weights, repeats : Dask array, Series, array_like or column name, optional
        One value per row, matched by position and chunked in any way. A named column is not an axis.

    Returns
    -------
    Histogram
        With the counts that `parzen.Histogram` gives on the same edges.

    Examples
    --------
    >>> import dask.array as da, parzen
    >>> parzen.dask.histogram(da.arange(10, chunks=3), 2).counts
    array([5., 5.])
    """
    chunks = Chunks(data, weights, repeats)
    entries = as_bins(bins, range, width, origin, chunks.dims, chunks.names)
    shifts = Histogram([0.0], 1, shifts=shifts).shifts
    edges = _edges(chunks, entries * (chunks.dims // len(entries)), shifts)
    total = chunks.reduce(_chunk_counts, sum, (edges, shifts))
    return check_counted(Histogram._of(total._fit, chunks.names))


def _chunk_counts(chunk: Chunk, settings: tuple[tuple[Array, ...], int]) -> Histogram:
    edges, shifts = settings
    return chunk_histogram(chunk.data, edges, weights=chunk.weights, repeats=chunk.repeats, shifts=shifts)


def _edges(chunks: Chunks, entries: list[AxisBins], shifts: int) -> tuple[Array, ...]:
    rules = {axis: entry for axis, entry in enumerate(entries) if isinstance(entry[0], str)}
    for name in {entry[0] for entry in rules.values()}:  # a wrong argument must not cost a pass
        Histogram([0.0], name)
    counted = [(1, *entry[1:]) if axis in rules else entry for axis, entry in enumerate(entries)]
    _edges_of(np.zeros((1, chunks.dims)), [own if None not in own[1:] else (own[0], None, None) for own in counted])
    if not rules and all(isinstance(choice, np.ndarray) or None not in ends for choice, *ends in entries):
        return _edges_of(np.empty((0, chunks.dims)), entries)
    limit = max(_SAMPLED_NUMBERS // chunks.dims, _FEWEST_SAMPLED_ROWS)
    found = chunks.reduce(partial(_chunk_survey, rules, limit), _merge_surveys)
    box, sampled = found or chunks.refusal()()
    edges = _edges_of(np.array(box), counted)
    if sampled is None:
        return edges
    mass, draw = sampled
    entries = [rules.get(axis, (own, None, None)) for axis, own in enumerate(edges)]
    weights = draw.standing_weights()
    if draw.is_whole:
        return _chosen_edges(draw, entries, shifts)
    growth = mass.effective_size / Mass.of(len(draw.rows), weights, draw.repeats).effective_size
    grown = _core.grown_edges(draw.rows, entries, weights, draw.repeats, shifts, np.array(box).T.tolist(), growth)
    return tuple(map(np.array, grown))


def _edges_of(rows: Array, entries: list[AxisBins]) -> tuple[Array, ...]:
    return Histogram._of(_core.count_rows(rows, entries, None, None, 1, True), None).edges


def _chosen_edges(draw: Draw, entries: list[AxisBins], shifts: int) -> tuple[Array, ...]:
    """Those of the data in memory, without the subdivisions and the two outer bins that shifts add."""
    edges = Histogram._of(_core.count_rows(draw.rows, entries, draw.weights, draw.repeats, shifts, True), None).edges
    return edges if shifts == 1 else tuple(fine[shifts:-shifts:shifts].copy() for fine in edges)


def _chunk_survey(rules: dict[int, AxisBins], limit: int, chunk: Chunk) -> tuple[Box, Any] | None:
    """The chunk's box, and a sample of the rows that any rule looks at: a narrow range may hold few of them."""
    box = Box(*chunk_extents(chunk.data, chunk.weights, chunk.repeats))
    if box.low[0] > box.high[0]:
        return None
    if not rules or (observations := chunk.observations()) is None:
        return box, None
    rows, weights, repeats = present(observations.rows, observations.weights, observations.repeats)
    if all(ends != [None, None] for _, *ends in rules.values()):
        seen = np.zeros(len(rows), bool)
        for axis, (_, low, high) in rules.items():
            column = rows[:, axis]
            seen |= (column >= (-np.inf if low is None else low)) & (column <= (np.inf if high is None else high))
        if not seen.any():
            return box, None
        rows, weights, repeats = picked(seen, rows, weights, repeats)
    return box, (Mass.of(len(rows), weights, repeats), Draw.of(limit, chunk.number, rows, weights, repeats))


def _merge_surveys(parts: list[tuple[Box, Any]]) -> tuple[Box, Any]:
    sampled = [part for _, part in parts if part is not None]
    return Box.merge([box for box, _ in parts]), merge_each(sampled) if sampled else None
