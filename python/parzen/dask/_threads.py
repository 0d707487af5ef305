"""Shares the cores between Dask's threads and the core's."""

import multiprocessing
import sys
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import dask.config
from dask.system import CPU_COUNT
from threadpoolctl import ThreadpoolController

from .. import _core


def run_task(work: Callable[..., Any], tasks: int | None, *arguments: Any) -> Any:
    """Call `work` on its share of the cores. `tasks` is the most that can run at once, where that is known."""
    allowed = _core.config()["threads"]
    share = max(1, allowed // _sharers(tasks, allowed)) if allowed > 1 else 1
    if share == allowed:
        return work(*arguments)
    with _openmp().limit(limits=share):  # OpenMP keeps this setting per thread
        return work(*arguments)


@cache
def _openmp() -> Any:
    return ThreadpoolController().select(user_api="openmp")


def _sharers(tasks: int | None, allowed: int) -> int:
    """How many tasks may be using this process's `allowed` threads."""
    if (worker := _worker()) is not None:
        # An allowance of the whole machine is not this worker's alone: others may count on the same cores.
        return int(worker.state.nthreads) if worker.nanny and allowed < CPU_COUNT else allowed
    if threading.current_thread() is threading.main_thread() and multiprocessing.parent_process() is None:
        return 1
    pool: int = dask.config.get("num_workers", None) or CPU_COUNT
    return min(pool, tasks or pool)


def _worker() -> Any:
    distributed = sys.modules.get("distributed")
    try:
        return distributed and distributed.get_worker()
    except ValueError:
        return None
