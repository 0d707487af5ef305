"""Progress bars for long calls."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ._extras import require

T = TypeVar("T")


def as_progress(progress: Any) -> bool:
    """Check the `progress` argument, and that tqdm is there if it is needed."""
    if not isinstance(progress, bool | np.bool_):
        raise TypeError(f"progress must be True or False, not {progress!r}")
    if progress:
        _tqdm()
    return bool(progress)


def tracked(progress: bool, label: str, call: Callable[..., T], *arguments: Any) -> T:
    """Make a call of the core whose last argument is its progress callback. A quick call shows no bar."""
    if not progress:
        return call(*arguments, None)
    bar = _Bar(label)
    try:
        result = call(*arguments, bar.show)
        bar.finish()
        return result
    finally:
        bar.close()


def _tqdm() -> Any:
    return require("tqdm.auto", "progress", "progress=True").tqdm


class _Bar:
    """Shows the finished share of the current pass over the data, and numbers the passes."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._passes = 1
        self._bar: Any = None

    def show(self, done: float) -> None:
        if self._bar is None:
            layout = "{l_bar}{bar}| {elapsed}"
            self._bar = _tqdm()(total=1000, desc=self._label, bar_format=layout, miniters=0)
        steps = round(1000 * done)
        if steps < self._bar.n:
            self._passes += 1
            self._bar.set_description(f"{self._label}, pass {self._passes}", refresh=False)
        self._bar.update(steps - self._bar.n)

    def finish(self) -> None:
        if self._bar is not None:
            self.show(1)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
