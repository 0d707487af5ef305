"""The data, weights and repeats of a call as chunks that line up, and passes over them."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple, NoReturn

import dask.array as da
import numpy as np

from .. import _core
from .._inputs import Names, as_data, as_row_values, check_table_shape, column_names, is_lazy, real_array, with_names
from .._observations import Observations
from ._graph import Blocks, Graph, Key, Merge

_ROW = re.compile(r"(?:(?<=\bat )|(?<=\bbut ))row (\d+)( of one chunk)?")


class Chunk(NamedTuple):
    number: int
    data: Any
    weights: Any
    repeats: Any

    def observations(self, bounds: Any = None, periodic: Any = None) -> Observations | None:
        """The chunk, checked as in memory, or None if no row of it counts."""
        size = len(self.data)
        if size == 0:
            return None
        weights, repeats = as_row_values(self.weights, size, "weights"), as_row_values(self.repeats, size, "repeats")
        given = [values != 0 for values in (weights, repeats) if values is not None]
        if not given or np.logical_and.reduce(given).any():
            return Observations(self.data, weights, repeats, bounds, periodic)
        rows, names = as_data(self.data)  # one more row, which counts, lets the core check the others
        padded = [None if values is None else np.append(values, 1.0) for values in (weights, repeats)]
        with_names(names, _core.Sample, np.concatenate([rows, rows[:1]]), *padded)
        return None


class UnplacedRowError(ValueError):
    """A bad row of a chunk whose place in the data is unknown. The arguments are the message and the chunk's number."""

    def __str__(self) -> str:
        return str(self.args[0])


class Chunks:
    """Weights and repeats are columns of the data's blocks, or are cut from blocks of their own by position."""

    def __init__(self, data: Any, weights: Any, repeats: Any) -> None:
        if not is_lazy(data):
            raise TypeError(
                f"data must be a Dask array, DataFrame or Series, not {type(data).__name__}; "
                "use parzen.KDE or parzen.Histogram for data in memory"
            )
        given = {name: value for name, value in (("weights", weights), ("repeats", repeats)) if value is not None}
        self.names: Names = None
        self._columns: dict[str, Hashable] = {}
        if isinstance(data, da.Array):
            data = with_known_columns(data)
            check_table_shape(data.shape, "data")
            real_array(np.empty(0, data.dtype), "data")
            self.dims = int(data.shape[1]) if data.ndim == 2 else 1
        else:
            data = self._with_own_columns(data, given)
        _core.check_size(0, self.dims)
        self._data = Blocks(data)
        apart = {argument: values for argument, values in given.items() if argument not in self._columns}
        self._apart = {argument: self._row_values(values, argument) for argument, values in apart.items()}
        for argument, blocks in self._apart.items():
            if blocks.unordered_shuffles() != self._data.unordered_shuffles():
                raise ValueError(
                    f"{argument} cannot be matched to the data by position: after a merge, shuffle or set_index, Dask "
                    "may order their rows differently; persist the frame first, or name one of its columns"
                )
        self._given = list(given)

    def __len__(self) -> int:
        return len(self._data.keys)

    @property
    def inputs(self) -> list[Blocks]:
        return [self._data, *self._apart.values()]

    def _with_own_columns(self, data: Any, given: dict[str, Any]) -> Any:
        """The frame with those weights and repeats that it holds, or that come from the same partitions."""
        from dask.dataframe import Series
        from dask.dataframe.dask_expr._expr import are_co_aligned

        self.names = column_names(data._meta)
        if data.ndim == 1:
            data = data.to_frame()
        labels = list(data.columns)
        if len(set(labels)) < len(labels):
            as_data(data._meta)  # says why
        for argument, values in given.items():
            if isinstance(values, str | int | np.integer) and values in labels:
                self._columns[argument] = values
            elif isinstance(values, Series) and are_co_aligned(data.expr, values.expr):
                # Computed apart, the two could come out of a shuffle in different orders.
                self._columns[argument] = f"parzen {argument}"
                data = data.assign(**{f"parzen {argument}": values})
        kept = tuple(label for label in labels if label not in self._columns.values())
        if not kept:
            raise ValueError("data is empty: it needs at least one column besides any weights and repeats")
        self.names, self.dims = self.names and kept, len(kept)
        return data

    def _row_values(self, values: Any, argument: str) -> Blocks:
        if isinstance(values, str):
            known = f"one of {list(self.names)}" if self.names else "an array, as the data have no column names"
            raise ValueError(f"{argument} names the column {values!r}; use {known}")
        lengths = self._data.count_rows()
        rows = sum(lengths)
        if not is_lazy(values):
            return Blocks(da.from_array(as_row_values(values, rows, argument), (tuple(lengths),), name=False))
        blocks = Blocks(values) if values.ndim == 1 else None
        found = (sum(blocks.count_rows()),) if blocks else values.shape if isinstance(values, da.Array) else "a frame"
        if blocks is None or found != (rows,):
            raise ValueError(f"{argument} must have shape ({rows},), one value per row of the data, not {found}")
        return blocks

    def map(self, graph: Graph, work: Callable[..., Any], *shared: Key) -> list[Key]:
        """Add the task ``work(chunk, *shared)`` for each chunk."""
        lengths = self._data.lengths
        starts = None if lengths is None else [0, *accumulate(lengths)]
        edges = {argument: [0, *accumulate(blocks.count_rows())] for argument, blocks in self._apart.items()}
        keys = []
        for number, key in enumerate(self._data.keys):
            cuts, pieces = {}, []
            for argument, blocks in self._apart.items():
                assert starts is not None
                cuts[argument] = _overlaps(edges[argument], starts[number], starts[number + 1])
                pieces += [blocks.keys[block] for block, _ in cuts[argument]]
            start = starts[number] if starts else None
            keys.append(graph.add(partial(_on_chunk, work, number, start, self._columns, cuts), key, *pieces, *shared))
        return keys

    def reduce(self, work: Callable[..., Any], merge: Merge, *shared: Any) -> Any:
        """One pass: the merged results of ``work(chunk, *shared)``, or None if they all are."""
        graph = Graph(self.inputs, len(self))
        try:
            return graph.compute(graph.tree(self.map(graph, work, *map(graph.share, shared)), merge))
        except UnplacedRowError as error:
            message, number = error.args
        raise ValueError(_renumbered(message, sum(self._data.count_rows(number))))

    def refusal(self) -> Callable[[], NoReturn]:
        """What to call if no row counts."""
        return partial(_refuse_no_rows, self._given)


def with_known_columns(array: Any) -> Any:
    return array.copy().compute_chunk_sizes() if array.ndim == 2 and np.isnan(array.shape[1]) else array


def _refuse_no_rows(given: list[str]) -> NoReturn:
    if not given:
        raise ValueError("data is empty; it needs at least one row")
    raise ValueError(f"data is empty, or the {' or '.join(given)} are all zero; at least one row must count")


def _overlaps(edges: list[int], start: int, stop: int) -> list[tuple[int, slice]]:
    """The blocks between these edges that hold rows from `start` to `stop`, and which rows of each."""
    blocks = range(bisect_right(edges, start) - 1, bisect_left(edges, stop)) if start < stop else ()
    return [(block, slice(max(start - edges[block], 0), stop - edges[block])) for block in blocks]


def _renumbered(message: str, start: int) -> str:
    return _ROW.sub(lambda row: f"row {start + int(row[1])}", message, count=1)


def _on_chunk(
    work: Callable[..., Any],
    number: int,
    start: int | None,
    columns: dict[str, Hashable],
    cuts: dict[str, list[tuple[int, slice]]],
    block: Any,
    *others: Any,
) -> Any:
    values: dict[str, Any] = {argument: block[label] for argument, label in columns.items()}
    if columns:
        block = block.drop(columns=list(set(columns.values())))
    remaining = iter(others)
    for argument, cut in cuts.items():
        pieces = [real_array(next(remaining), argument)[rows] for _, rows in cut]
        values[argument] = pieces[0] if len(pieces) == 1 else np.concatenate(pieces or [np.empty(0)])
    try:
        return work(Chunk(number, block, values.get("weights"), values.get("repeats")), *remaining)
    except ValueError as error:
        message = str(error)
        if not message.startswith(("data must be finite", "data has", "weights must", "repeats must")):
            raise
        if start is None and _ROW.search(message):
            raise UnplacedRowError(_ROW.sub(r"row \1 of one chunk", message, count=1), number) from None
        raise ValueError(_renumbered(message, start or 0)) from None
