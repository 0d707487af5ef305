"""The data of an estimate or a selector, copied and checked."""

from typing import Any

from . import _core
from ._domain import as_domain
from ._inputs import as_data, as_row_values, is_lazy


class Observations:
    """Private, read-only copies of the rows, weights and repeats, their domain, and the core's view of them."""

    __slots__ = ("core", "dims", "domain", "names", "repeats", "rows", "weights")

    def __init__(
        self, data: Any, weights: Any = None, repeats: Any = None, bounds: Any = None, periodic: Any = None
    ) -> None:
        if is_lazy(data) and hasattr(data, "chunks") and not all(type(length) is int for length in data.shape):
            data = data.compute()  # an array of known size is checked first
        shape: tuple[int, ...] = getattr(data, "shape", ())
        if hasattr(type(data), "collect") or not all(hasattr(length, "__index__") for length in shape):
            raise TypeError("data is lazy and of unknown size; compute or collect it first, or use parzen.dask")
        if 1 <= len(shape) <= 2:
            _core.check_size(shape[0], shape[1] if len(shape) == 2 else 1)
        self.rows, self.names = as_data(data)
        size = len(self.rows)
        self.dims: int = self.rows.shape[1]
        self.weights = as_row_values(weights, size, "weights")
        self.repeats = as_row_values(repeats, size, "repeats")
        self.core = _core.Sample(self.rows, self.weights, self.repeats)
        self.domain = as_domain(bounds, periodic, self.dims, self.names)
        if self.domain.is_limited:
            self.core = self.domain.admit(self.core)
