"""The data of an estimate or a selector, copied and checked."""

from typing import Any

import numpy as np

from . import _core
from ._domain import as_domain
from ._inputs import as_data, as_row_values, is_lazy, refuse_lazy, with_names


def _sized(data: Any) -> Any:
    """Data whose size is known. A Dask array of known size stays lazy, to be checked before it is computed."""
    if is_lazy(data) and hasattr(data, "chunks") and not all(type(length) is int for length in data.shape):
        return data.compute()
    if hasattr(type(data), "collect") or not all(hasattr(length, "__index__") for length in getattr(data, "shape", ())):
        refuse_lazy()
    return data


class Observations:
    """Read-only rows, weights and repeats, their domain, and the core's view of them.

    They are copies, unless `private` is false: a call that keeps nothing may view the caller's rows.
    """

    __slots__ = ("core", "dims", "domain", "names", "repeats", "rows", "weights")

    def __init__(
        self,
        data: Any,
        weights: Any = None,
        repeats: Any = None,
        bounds: Any = None,
        periodic: Any = None,
        private: bool = True,
    ) -> None:
        if type(data) is not np.ndarray:
            data = _sized(data)
        shape: tuple[int, ...] = getattr(data, "shape", ())
        if 1 <= len(shape) <= 2:
            _core.check_size(shape[0], shape[1] if len(shape) == 2 else 1)
        self.rows, self.names = as_data(data, "data", private)
        size = len(self.rows)
        self.dims: int = self.rows.shape[1]
        self.weights = as_row_values(weights, size, "weights")
        self.repeats = as_row_values(repeats, size, "repeats")
        self.core = with_names(self.names, _core.Sample, self.rows, self.weights, self.repeats)
        self.domain = as_domain(bounds, periodic, self.dims, self.names)
        if self.domain.is_limited:
            self.core = with_names(self.names, self.domain.admit, self.core)
