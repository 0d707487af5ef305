"""Data for the densities that keep none: in place and in their own type, with no integer rounded on the way."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._inputs import (
    Names,
    as_points,
    check_row_shape,
    check_table_shape,
    column_names,
    frame_columns,
    is_lazy,
    real_array,
    refuse_lazy,
)

Table = NDArray[Any] | list[NDArray[Any]]

EXACT_INTEGERS = 2**53
_READ_IN_PLACE = frozenset(map(np.dtype, "?bBhHiIlLqQfd"))


def refuse_rounded_integers(given: Any, doubles: Any, argument: str) -> None:
    """`doubles` were converted from `given`. Python compares an int with a float exactly."""
    large = np.abs(doubles) >= EXACT_INTEGERS
    if not large.any():
        return
    for item in np.asarray(given, object).reshape(large.shape)[large].tolist():
        if isinstance(item, numbers.Rational) and item.denominator == 1 and float(item) != int(item.numerator):
            raise ValueError(
                f"{argument} holds the integer {item}, beyond 2^53, which has no exact double and could land in the "
                "wrong bin; subtract an offset, or convert to float if rounding does no harm"
            )


def _readable(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype in _READ_IN_PLACE:
        return array
    return array.astype(np.float64 if array.dtype.kind == "f" else array.dtype.newbyteorder("="))


def _column_array(values: Any, argument: str, exact: bool) -> NDArray[Any]:
    """An array that the core can read. If `exact`, no integer is rounded on the way."""
    array = real_array(values, argument)
    if exact and array.dtype.kind == "f" and not _holds_floats(values):
        refuse_rounded_integers(values, array, argument)
    return _readable(array)


def _holds_floats(values: Any) -> bool:
    dtype = getattr(values, "dtype", None)
    return getattr(dtype, "kind", "") == "f" or str(dtype).startswith("Float")


def _frame_table(frame: Any, names: Any, argument: str, exact: bool) -> list[NDArray[Any]]:
    columns = [_column_array(frame[name], f"{argument} column {name!r}", exact) for name in names]
    if any(column.ndim != 1 for column in columns):
        frame_columns(frame, names, argument)  # says why
    return columns


def as_table(data: Any, allow_empty: bool = False, *, exact: bool = True) -> tuple[Table, int, int, Names]:
    """`data` without a copy, its numbers of rows and columns, and its column names.

    If `exact`, an integer that would be rounded on the way is refused.
    """
    table: Table
    if type(data) is np.ndarray and data.dtype in _READ_IN_PLACE:
        table, shape, names = data, data.shape, None
    elif is_lazy(data):
        return as_table(data.compute(), allow_empty, exact=exact)
    elif hasattr(type(data), "collect"):
        refuse_lazy()
    elif (names := column_names(data)) is not None and hasattr(data, "columns"):
        table = _frame_table(data, names, "data", exact)
        shape = (len(table[0]) if table else 0, len(table))
    else:
        table = _column_array(data, "data", exact)
        shape = table.shape
    if len(shape) == 1 and shape[0]:
        return table, shape[0], 1, names
    check_table_shape((1, *shape[1:]) if allow_empty and shape else shape, "data")
    return table, shape[0], shape[1] if len(shape) == 2 else 1, names


def as_query(x: Any, dims: int, names: Names) -> tuple[Table, bool]:
    """Query points, and whether `x` was a single one. Like data, no integer in them is rounded."""
    if type(x) is np.ndarray and x.dtype in _READ_IN_PLACE and (x.shape[1:] == (dims,) or x.ndim == dims == 1):
        return x, False
    points, single = as_points(x, dims, names)
    if points.size and max(np.fmax.reduce(points, None), -np.fmin.reduce(points, None)) >= EXACT_INTEGERS:
        labels = (names or column_names(x)) if hasattr(x, "columns") else None
        if dims > 1 and names and hasattr(x, "keys") and all(name in x for name in names):
            labels = names
        for axis, label in enumerate(labels or ()):
            refuse_rounded_integers(x[label], points[:, axis], "x")
        if not labels:
            refuse_rounded_integers(x, points, "x")
    return points, single


def as_row_column(values: Any, rows: int, argument: str) -> NDArray[Any] | None:
    """One number per row, without a copy. The core checks the values."""
    if values is None:
        return None
    return _readable(check_row_shape(real_array(values, argument), rows, argument))
