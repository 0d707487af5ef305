"""Task graphs: the blocks of a collection, tasks on them, and a reduction whose order is fixed."""

import uuid
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Alias, Task, TaskRef
from dask.utils import get_default_shuffle_method

from ._threads import run_task

Key = Any
Merge = Callable[[list[Any]], Any]

_FAN_IN = 8
_SHUFFLE = "dataframe.shuffle.method"


def _shuffle_method() -> Any:
    """The user's choice, else Dask's, except for its local default, which orders rows anew on every run."""
    chosen = dask.config.get(_SHUFFLE, None)
    return "tasks" if not chosen and get_default_shuffle_method() == "disk" else chosen


class Blocks:
    """A collection as consecutive blocks of whole rows. `lengths` is None until they are known."""

    def __init__(self, collection: Any, keeps_partitions: bool = False) -> None:
        self.lengths: list[int] | None = None
        if isinstance(collection, da.Array):
            if collection.ndim == 2 and collection.numblocks[1] > 1:
                collection = collection.rechunk({1: -1}, method="tasks")
            if not np.isnan(collection.shape[0]):
                self.lengths = list(map(int, collection.chunks[0]))
            parts = collection.to_delayed().ravel()
        else:
            with dask.config.set({_SHUFFLE: _shuffle_method()}):
                parts = collection.to_delayed(optimize_graph=not keeps_partitions)  # optimising may join partitions
        self.source = parts[0]  # its graph is that of all the parts
        self.keys = [part.key for part in parts]

    def unordered_shuffles(self) -> set[str]:
        """The shuffles behind the blocks that leave rows in no fixed order: on disk, or between workers."""
        names = (str(key[0] if isinstance(key, tuple) else key) for key in self.source.dask)
        return {name for name in names if name.startswith(("zpartd-", "shuffle-barrier-"))}

    def count_rows(self, blocks: int | None = None) -> list[int]:
        """The lengths of the first blocks, or of all, at the cost of a pass if they are not known."""
        if self.lengths is not None or blocks == 0:
            return (self.lengths or [])[:blocks]
        graph = Graph([self])
        lengths: list[int] = graph.compute(graph.tree([graph.add(_length, key) for key in self.keys[:blocks]], _joined))
        if blocks is None:
            self.lengths = lengths
        return lengths


class Graph:
    """Tasks on top of some blocks. `tasks` is the most of them that can run at once, where that is known."""

    def __init__(self, inputs: Iterable[Blocks], tasks: int | None = None) -> None:
        self._sources = [blocks.source for blocks in inputs]
        self._tasks = tasks
        self._token = uuid.uuid4().hex
        self._layer: dict[Key, Any] = {}

    def add(self, work: Callable[..., Any], *keys: Key, step: str = "chunk") -> Key:
        """A task that calls `work` on the results of others."""
        key = (f"parzen-{step}-{self._token}", len(self._layer))
        self._layer[key] = Task(key, partial(run_task, work, self._tasks), *map(TaskRef, keys))
        return key

    def share(self, value: Any, token: str | None = None) -> Key:
        """A task of its own for a value, which then travels once to each worker, however many tasks read it."""
        key = f"parzen-shared-{token or uuid.uuid4().hex}"
        self._layer[key] = Task(key, partial(_itself, value))
        return key

    def tree(self, keys: Sequence[Key], merge: Merge) -> Key:
        """Merge neighbours, level by level. A result of None takes no part."""
        while len(keys) > 1:
            groups = (keys[first : first + _FAN_IN] for first in range(0, len(keys), _FAN_IN))
            keys = [self.add(partial(_merged, merge), *group, step="merge") for group in groups]
        return keys[0]

    def compute(self, key: Key) -> Any:
        name = f"parzen-{self._token}"
        return Delayed(key, self._under(name), layer=name).compute()

    def array(self, keys: Sequence[Key], lengths: Sequence[int] | None) -> Any:
        """The lazy array of doubles whose blocks these tasks give."""
        name = f"parzen-scores-{self._token}"
        self._layer.update({(name, index): Alias((name, index), key) for index, key in enumerate(keys)})
        return da.Array(self._under(name), name, (tuple(lengths or [np.nan] * len(keys)),), meta=np.empty(0))

    def _under(self, name: str) -> HighLevelGraph:
        return HighLevelGraph.from_collections(name, self._layer, dependencies=self._sources)


def _itself(value: Any) -> Any:
    return value


def _length(block: Any) -> list[int]:
    return [len(block)]


def _joined(parts: list[list[int]]) -> list[int]:
    return [item for part in parts for item in part]


def _merged(merge: Merge, *parts: Any) -> Any:
    present = [part for part in parts if part is not None]
    return merge(present) if len(present) > 1 else present[0] if present else None
