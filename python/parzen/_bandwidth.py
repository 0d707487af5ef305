"""Turns the `bandwidth` and `adaptive` arguments of a KDE into the core's values."""

from typing import Any

import numpy as np

from . import _core
from ._domain import by_axis
from ._inputs import Names, is_labelled, real_array
from ._observations import Observations
from ._select import Selection, search, select


def resolve_bandwidth(
    bandwidth: Any, observations: Observations, kernel: _core.Kernel, progress: bool = False, adaptive: Any = False
) -> tuple[_core.Bandwidth, _core.Adaptation | None]:
    if adaptive is not False and not isinstance(adaptive, bool | np.bool_):
        raise TypeError(f"adaptive must be True or False, not {adaptive!r}")
    fixed = _fixed(bandwidth, observations, kernel, progress)
    if not adaptive:
        return fixed, None
    return fixed, search(observations, progress, "adapt", _core.choose_adaptation, fixed, kernel, observations.domain)


def _fixed(bandwidth: Any, observations: Observations, kernel: _core.Kernel, progress: bool) -> _core.Bandwidth:
    if callable(bandwidth):
        bandwidth = bandwidth(_as_given(observations))
    if isinstance(bandwidth, str):
        options = _core.SelectOptions(kernel, observations.domain, False)
        return select(observations, bandwidth, options, progress)._bandwidth
    if isinstance(bandwidth, Selection):
        return _selected(bandwidth, observations)
    return explicit_bandwidth(bandwidth, observations)


def _selected(selection: Selection, observations: Observations) -> _core.Bandwidth:
    """A selection's bandwidth, in the data's order where it was made from the same columns in another."""
    chosen, names = selection.names, observations.names
    if chosen is None or names is None or chosen == names or set(chosen) != set(names):
        return selection._bandwidth
    order = [chosen.index(name) for name in names]
    return explicit_bandwidth(selection.bandwidth_matrix[np.ix_(order, order)], observations)


def _as_given(observations: Observations) -> Any:
    """The (n, d) data for a user's function: without absent rows, and with each repeat as a row."""
    rows, weights, repeats = observations.rows, observations.weights, observations.repeats
    if weights is None and repeats is None:
        return rows
    copies = np.ones(len(rows)) if repeats is None else repeats
    _core.check_size(int(min(observations.core.count, 2.0**63)), observations.dims)
    return np.repeat(rows, (copies if weights is None else copies * (weights > 0)).astype(np.intp), axis=0)


def _in_order(values: Any, dims: int, names: Names) -> Any:
    """Values that are labelled by axis, in the order of the data's columns. Others are returned as they are."""
    if not is_labelled(values, names):
        return values
    given = by_axis(values, dims, names, "bandwidth")
    missing = [names[axis] if names else axis for axis in range(dims) if axis not in given]
    if missing:
        raise ValueError(f"bandwidth lacks the column(s) {missing}; give a value for each")
    return [given[axis] for axis in range(dims)]


def explicit_bandwidth(bandwidth: Any, observations: Observations) -> _core.Bandwidth:
    """From h, per-axis h or the matrix H. Values that carry the data's column names are matched by name."""
    dims, names = observations.dims, observations.names
    if type(bandwidth) is float:
        return _core.Bandwidth.isotropic(bandwidth, dims)
    if bandwidth is None or isinstance(bandwidth, bool | np.bool_):
        raise TypeError(f"bandwidth must be a number, an array, a method's name or a function, not {bandwidth!r}")
    if is_labelled(bandwidth, names):
        bandwidth = [_in_order(entry, dims, names) for entry in _in_order(bandwidth, dims, names)]
    values = np.asarray(real_array(bandwidth, "bandwidth"), np.float64, order="C")
    if values.shape == ():
        return _core.Bandwidth.isotropic(float(values), dims)
    if values.shape == (dims,):
        return _core.Bandwidth.diagonal(values)
    if values.shape == (dims, dims):
        return _core.Bandwidth.full(values)
    raise ValueError(
        f"bandwidth has shape {values.shape}, but the data have {dims} column(s); "
        f"pass one number, ({dims},) values or a ({dims}, {dims}) matrix"
    )
