"""Histograms and kernel estimates of Dask arrays and data frames, which are never gathered in one place."""

from .._extras import require

require("dask.array", "dask", "parzen.dask")
require("threadpoolctl", "dask", "parzen.dask")

from ._histogram import histogram  # noqa: E402
from ._kde import ChunkedKDE, kde  # noqa: E402

__all__ = ["ChunkedKDE", "histogram", "kde"]
