"""Dask arrays and frames of points, scored lazily."""

import uuid
from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import dask.array as da
import numpy as np

from .._inputs import Names, as_points, real_array, refuse_points_shape
from ._chunks import with_known_columns
from ._graph import Blocks, Graph, Key

_TOKENS: WeakKeyDictionary[Any, str] = WeakKeyDictionary()


class Queries:
    """Lazy points, whose shape and columns are checked at once."""

    def __init__(self, x: Any, dims: int, names: Names) -> None:
        self._is_single = False
        if isinstance(x, da.Array):
            x = with_known_columns(x)
            real_array(np.empty(0, x.dtype), "x")
            if dims > 1 and x.ndim == 1 and np.isnan(x.shape[0]):
                x = x.copy().compute_chunk_sizes()
            if x.shape[1:] != (dims,) and not x.ndim == dims == 1:
                if x.shape != ((dims,) if dims > 1 else ()):
                    refuse_points_shape(x.shape, dims, "x")
                self._is_single, x = True, x.reshape(1, dims)
        else:
            as_points(x._meta, dims, names)
            if names is not None and x.ndim == 2 and len(x.columns) > dims:
                x = x[list(names)]
        self.blocks = Blocks(x, keeps_partitions=True)  # so that the scores can be assigned to a frame

    def scores(self, graph: Graph, score: Callable[[Key], Key]) -> Any:
        """The lazy result. `score` adds the tasks for one block."""
        result = graph.array([score(key) for key in self.blocks.keys], self.blocks.lengths)
        return result[0] if self._is_single else result


def score_lazily(density: Any, method: str, x: Any) -> Any:
    """What a method of an in-memory density gives for Dask points. Calls on one density share its task."""
    queries = Queries(x, density.dims, density.names)
    graph = Graph([queries.blocks])
    shared = graph.share(density, _TOKENS.setdefault(density, uuid.uuid4().hex))
    return queries.scores(graph, lambda block: graph.add(partial(_score, method), shared, block))


def _score(method: str, density: Any, block: Any) -> Any:
    return getattr(density, method)(block)
