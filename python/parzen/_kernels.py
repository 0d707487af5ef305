"""Turns the `kernel` argument into the core's kernel."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from . import _core
from ._inputs import Array, real_array

KernelLike = str | Callable[[Any], Any]

_named = cache(_core.Kernel.named)


def as_kernel(kernel: KernelLike) -> _core.Kernel:
    if isinstance(kernel, str):
        return _named(kernel)
    if not callable(kernel):
        raise TypeError(f"kernel must be a name or a function of the radius r, not {kernel!r}")
    return _core.Kernel.custom(_on_arrays(kernel))


def _on_arrays(profile: Callable[[Any], Any]) -> Callable[[Array], Array]:
    """`profile` as a function from a float64 array to another, whether it was written for arrays or for one number."""
    probe = np.array([0.25, 0.5])
    try:
        takes_arrays = np.shape(profile(probe)) == probe.shape
    except (TypeError, ValueError):
        takes_arrays = False

    def at_one(r: float) -> Any:
        try:
            return profile(r)
        except OverflowError:  # where NumPy's functions would give NaN or zero
            return 0.0

    def evaluate(radii: Array) -> Array:
        with np.errstate(all="ignore"):
            values = profile(radii) if takes_arrays else [at_one(r) for r in radii.tolist()]
        return np.ascontiguousarray(real_array(values, "kernel's result"), np.float64)

    return evaluate
