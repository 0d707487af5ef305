"""Density estimation: kernel estimates, histograms and cross-validated bandwidths."""

import importlib as _importlib
import types as _types

from ._config import config
from ._grid import Grid
from ._histogram import Histogram
from ._kde import KDE
from ._select import Selection, select_bandwidth

__version__ = "0.1.0"

__all__ = [
    "KDE",
    "Grid",
    "Histogram",
    "Selection",
    "config",
    "select_bandwidth",
]


def __getattr__(name: str) -> _types.ModuleType:
    # The adapters load their libraries, so they wait for their first use.
    if name in ("dask", "scipy", "sklearn"):
        return _importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
