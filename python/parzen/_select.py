"""Choosing a bandwidth from the data."""

from typing import Any

from . import _core
from ._inputs import Array
from ._kernels import KernelLike, as_kernel
from ._observations import Observations


class Selection:
    """A chosen bandwidth, with the curve that was searched."""

    def __init__(self, bandwidth: _core.Bandwidth, candidates: Array, scores: Array) -> None:
        self._bandwidth = bandwidth
        self.candidates = candidates
        self.scores = scores

    @property
    def bandwidth(self) -> Array:
        """The (d,) bandwidth along each axis."""
        return self._bandwidth.per_axis()

    @property
    def bandwidth_matrix(self) -> Array:
        """The (d, d) matrix H."""
        return self._bandwidth.matrix()


def select(observations: Observations, method: str, kernel: _core.Kernel) -> Selection:
    return Selection(*_core.select_bandwidth(observations.core, method, kernel))


def select_bandwidth(
    data: Any, method: str = "silverman", *, kernel: KernelLike = "gaussian", weights: Any = None, repeats: Any = None
) -> Selection:
    """Choose a bandwidth for `data`."""
    return select(Observations(data, weights, repeats), method, as_kernel(kernel))
