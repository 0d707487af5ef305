"""Density estimation: kernel estimates, histograms and cross-validated bandwidths."""

from ._config import config

__version__ = "0.1.0"

__all__ = [
    "config",
]
