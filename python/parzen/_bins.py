"""A histogram's arguments as the core takes them: data in place and in their own type, and the bins of each axis."""

import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._inputs import (
    Names,
    as_count,
    as_points,
    as_real,
    axis_index,
    check_table_shape,
    column_names,
    frame_columns,
    is_lazy,
    real_array,
)

Table = NDArray[Any] | list[NDArray[Any]]
AxisBins = tuple[Any, float | None, float | None]

_READ_IN_PLACE = frozenset(map(np.dtype, "?bBhHiIlLqQfd"))
_EXACT_INTEGERS = 2**53
_PAST_ANY_LIMIT = 2**62
_PLAIN_NUMBERS = (float, int)
_PLAIN_SEQUENCES = (tuple, list)


def _refuse_rounded_integers(given: Any, doubles: Any, argument: str) -> None:
    """`doubles` were converted from `given`. Python compares an int with a float exactly."""
    large = np.abs(doubles) >= _EXACT_INTEGERS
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


def _exact_array(values: Any, argument: str) -> NDArray[Any]:
    """An array that the core can read, with no integer rounded on the way."""
    array = real_array(values, argument)
    if array.dtype.kind == "f" and not _holds_floats(values):
        _refuse_rounded_integers(values, array, argument)
    return _readable(array)


def _holds_floats(values: Any) -> bool:
    dtype = getattr(values, "dtype", None)
    return getattr(dtype, "kind", "") == "f" or str(dtype).startswith("Float")


def _frame_table(frame: Any, names: Any, argument: str) -> list[NDArray[Any]]:
    columns = [_exact_array(frame[name], f"{argument} column {name!r}") for name in names]
    if any(column.ndim != 1 for column in columns):
        frame_columns(frame, names, argument)  # says why
    return columns


def as_table(data: Any, allow_empty: bool = False) -> tuple[Table, int, int, Names]:
    """`data` without a copy, its numbers of rows and columns, and its column names."""
    table: Table
    if type(data) is np.ndarray and data.dtype in _READ_IN_PLACE:
        table, shape, names = data, data.shape, None
    elif is_lazy(data):
        return as_table(data.compute(), allow_empty)
    elif (names := column_names(data)) is not None and hasattr(data, "columns"):
        table = _frame_table(data, names, "data")
        shape = (len(table[0]) if table else 0, len(table))
    else:
        table = _exact_array(data, "data")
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
    if points.size and max(np.fmax.reduce(points, None), -np.fmin.reduce(points, None)) >= _EXACT_INTEGERS:
        labels = (names or column_names(x)) if hasattr(x, "columns") else None
        if dims > 1 and names and hasattr(x, "keys") and all(name in x for name in names):
            labels = names
        for axis, label in enumerate(labels or ()):
            _refuse_rounded_integers(x[label], points[:, axis], "x")
        if not labels:
            _refuse_rounded_integers(x, points, "x")
    return points, single


def as_row_column(values: Any, rows: int, argument: str) -> NDArray[Any] | None:
    """One number per row, without a copy. The core checks the values."""
    if values is None:
        return None
    array = _readable(real_array(values, argument))
    if array.shape != (rows,):
        raise ValueError(f"{argument} must have shape ({rows},), one value per row of the data, not {array.shape}")
    return array


def _is_single(value: Any) -> bool:
    return value is None or isinstance(value, str) or not hasattr(value, "__len__") or getattr(value, "ndim", 1) == 0


def _is_pair(value: Any) -> bool:
    return not _is_single(value) and len(value) == 2 and all(map(_is_single, value))


def _are_shared_edges(bins: Any, dims: int) -> bool:
    """Whether a sequence is the edges of every axis. Positive integers may be counts, of which one was forgotten."""
    if len(bins) in (1, dims):
        return False
    could_be_counts = all(isinstance(entry, numbers.Integral) and int(entry) > 0 for entry in bins)
    return dims == 1 or (not could_be_counts and all(isinstance(entry, numbers.Real) for entry in bins))


def _per_axis(value: Any, dims: int, names: Names, argument: str, is_shared: Callable[[Any], bool]) -> list[Any]:
    """One entry for each axis, or a single one for all. An axis that a mapping leaves out gets None."""
    if isinstance(value, Mapping):
        entries = {axis_index(axis, dims, names, argument): entry for axis, entry in value.items()}
        if len(entries) < len(value):
            raise ValueError(f"{argument} names an axis twice; name each once")
        return [entries.get(axis) for axis in range(dims)]
    if _is_single(value) or is_shared(value):
        return [value]
    if len(value) != dims:
        raise ValueError(f"{argument} has {len(value)} entries, but the data have {dims} column(s); give one for each")
    return list(value)


def _number(value: Any, argument: str) -> float | None:
    if value is None or (type(value) in _PLAIN_NUMBERS and -_EXACT_INTEGERS < value < _EXACT_INTEGERS):
        return value  # type: ignore[no-any-return]
    number = as_real(value, argument)
    _refuse_rounded_integers(value, np.array([number]), argument)
    return number


def _ends(span: Any) -> tuple[float | None, float | None]:
    if span is None:
        return None, None
    if not ((type(span) is tuple and len(span) == 2) or _is_pair(span)):
        raise ValueError(f"range must be (low, high), or one such pair for each column, not {span!r}")
    low, high = span
    return _number(low, "range"), _number(high, "range")


def _is_listed(span: Any, dims: int) -> bool:
    return type(span) in _PLAIN_SEQUENCES and len(span) == dims and type(span[0]) in _PLAIN_SEQUENCES


def _choice(bins: Any, width: Any, origin: Any) -> Any:
    if width is not None:
        if not (bins is None or (isinstance(bins, str) and bins == "auto")):
            raise ValueError("bins and width both set the bins of one axis; give one of them")
        return _number(width, "width"), _number(origin, "origin")
    if origin is not None:
        raise ValueError("origin places bins of a given width; pass width for that axis too")
    if type(bins) is int and 0 < bins < _PAST_ANY_LIMIT:
        return bins
    if bins is None or isinstance(bins, str):
        return "auto" if bins is None else str(bins)
    if _is_single(bins):
        return min(as_count(bins, "bins", 1), _PAST_ANY_LIMIT)
    given = real_array(bins, "bins")
    if given.ndim != 1:
        raise ValueError(f"bins must give the edges of an axis as a flat sequence, not with shape {given.shape}")
    edges = np.asarray(given, np.float64)
    if edges is not bins:
        _refuse_rounded_integers(bins, edges, "bins")
    return edges


def as_bins(bins: Any, span: Any, width: Any, origin: Any, dims: int, names: Names) -> list[AxisBins]:
    """(choice, low, high) for each axis, or one for all. The core checks the values."""
    if width is None and origin is None:
        # The commonest calls, on which the general case would spend longer than the core on a thousand rows.
        if type(bins) is int and 0 < bins < _PAST_ANY_LIMIT:
            if span is None:
                return [(bins, None, None)]
            if type(span) in _PLAIN_SEQUENCES and len(span) == 2:
                low, high = span
                if type(low) is type(high) is float or (
                    type(low) is type(high) is int and -(2**29) < low < high < 2**29
                ):
                    return [(bins, low, high)]
                if type(low) in _PLAIN_NUMBERS:
                    return [(bins, *_ends(span))]
            if _is_listed(span, dims):
                return [(bins, *_ends(pair)) for pair in span]
        elif type(bins) in _PLAIN_SEQUENCES and len(bins) == dims and _is_listed(span, dims):
            return [(_choice(own, None, None), *_ends(pair)) for own, pair in zip(bins, span, strict=True)]
    columns = (
        _per_axis(bins, dims, names, "bins", lambda entries: _are_shared_edges(entries, dims)),
        _per_axis(width, dims, names, "width", _is_single),
        _per_axis(origin, dims, names, "origin", _is_single),
        _per_axis(span, dims, names, "range", _is_pair),
    )
    count = max(map(len, columns))
    rows = zip(*(entries * (count // len(entries)) for entries in columns), strict=True)
    return [(_choice(own, own_width, own_origin), *_ends(pair)) for own, own_width, own_origin, pair in rows]
