"""Density estimation: kernel estimates, histograms and cross-validated bandwidths."""

from ._config import config
from ._kde import KDE
from ._select import Selection, select_bandwidth

__version__ = "0.1.0"

__all__ = [
    "KDE",
    "Selection",
    "config",
    "select_bandwidth",
]
