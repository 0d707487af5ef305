"""Density estimation: kernel estimates, histograms and cross-validated bandwidths."""

import importlib as _importlib
import types as _types

from ._compare import Comparison, Score, compare
from ._config import config, get_include
from ._grid import Grid
from ._histogram import Histogram
from ._kde import KDE
from ._parametric import Bernoulli, Gaussian
from ._select import Selection, select_bandwidth

__version__ = "0.1.1"

__all__ = [
    "KDE",
    "Bernoulli",
    "Comparison",
    "Gaussian",
    "Grid",
    "Histogram",
    "Score",
    "Selection",
    "compare",
    "config",
    "get_include",
    "select_bandwidth",
]


def __getattr__(name: str) -> _types.ModuleType:
    # The adapters load their libraries, so they wait for their first use.
    if name in ("dask", "scipy", "sklearn"):
        return _importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
