"""Turns what users hold (lists, arrays, Series, frames) into float64 arrays, or says why it cannot."""

import numbers
import operator
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from typing import Any, NoReturn, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _core

T = TypeVar("T")
Array = NDArray[np.float64]
Names = tuple[Hashable, ...] | None

_MAX_POINTS = 2_000_000_000
_NOT_REAL = {
    "U": "strings; convert them to numbers first",
    "S": "strings; convert them to numbers first",
    "T": "strings; convert them to numbers first",
    "c": "complex numbers; pass the real and imaginary parts as two columns",
    "M": "dates; convert them to numbers, such as days since a start",
    "m": "durations; convert them to numbers, such as seconds",
    "V": "records; pass the fields as columns",
}


def real_array(values: Any, argument: str) -> NDArray[Any]:
    """`values` as an array of booleans, integers or floats, without a copy where they already are one."""
    if type(values) is not np.ndarray:
        if _has_masked_values(values):
            raise ValueError(f"{argument} has masked values; drop or fill them first")
        try:
            values = np.asarray(values)
        except ValueError as error:
            raise ValueError(f"{argument} must be rectangular: every row needs the same length") from error
    array: NDArray[Any] = values
    kind = array.dtype.kind
    if kind in "fiub":
        return array
    if kind != "O":
        raise TypeError(f"{argument} must hold real numbers, not {_NOT_REAL[kind]}")
    return np.array([_real_number(item, argument) for item in array.flat], np.float64).reshape(array.shape)


def _has_masked_values(values: Any) -> bool:
    """Converting drops a mask, also from the rows or columns of a masked array in a list."""
    if isinstance(values, list | tuple):
        return len(values) > 0 and hasattr(values[0], "mask") and any(map(_has_masked_values, values))
    return hasattr(values, "mask") and isinstance(values, np.ma.MaskedArray) and bool(np.ma.is_masked(values))


def _real_number(item: Any, argument: str) -> float:
    if item is None or type(item).__name__ == "NAType":
        return np.nan
    is_complex = isinstance(item, numbers.Complex) and not isinstance(item, numbers.Real)
    if is_complex or not isinstance(item, numbers.Number | np.bool_):
        cause = _NOT_REAL["U"] if isinstance(item, str | bytes) else f"{type(item).__name__} objects"
        raise TypeError(f"{argument} must hold real numbers, not {cause}")
    try:
        return float(item)  # type: ignore[arg-type]
    except OverflowError as error:
        raise ValueError(f"{argument} holds a number too large for a double; rescale it") from error


def is_lazy(values: Any) -> bool:
    """Whether `values` is a Dask array, frame or Series. Dask is not imported to tell."""
    kind = type(values)
    return kind is not np.ndarray and kind.__module__.startswith("dask.") and hasattr(kind, "to_delayed")


def refuse_lazy() -> NoReturn:
    raise TypeError("data is lazy and of unknown size; compute or collect it first, or use parzen.dask")


def column_names(data: Any) -> Names:
    """The column names of a frame or a named Series, else None."""
    if hasattr(data, "columns"):
        return tuple(getattr(data, "column_names", None) if _is_arrow(data) else data.columns)  # type: ignore[arg-type]
    name = None if hasattr(data, "numblocks") else getattr(data, "name", None)  # a Dask array's name is a hash
    return None if name is None or name == "" or len(getattr(data, "shape", ())) != 1 else (name,)


def with_names(names: Names, call: Callable[..., T], *arguments: Any) -> T:
    """Make a call of the core. An error that particular columns cause gives their names, not their numbers."""
    try:
        return call(*arguments)
    except ValueError as error:
        pattern = vars(error).pop("_column_pattern", None)
        if pattern is not None and names is not None:
            error.args = (pattern.format(*map(repr, names)),)
        raise


def _is_arrow(data: Any) -> bool:
    return hasattr(type(data), "column_names")


def frame_columns(frame: Any, names: Iterable[Hashable], argument: str) -> list[NDArray[Any]]:
    """The named columns of a frame, each in its own dtype and in place where the frame allows."""
    columns = [real_array(frame[name], f"{argument} column {name!r}") for name in names]
    if any(column.ndim != 1 for column in columns):
        raise ValueError(f"{argument} has repeated column names or nested columns; give each column its own name")
    return columns


def _stack(columns: list[NDArray[Any]]) -> Array:
    rows = np.empty((len(columns[0]) if columns else 0, len(columns)))
    for axis, column in enumerate(columns):
        rows[:, axis] = column
    return rows


def check_table_shape(shape: tuple[int, ...], argument: str) -> None:
    """Refuse anything but a non-empty (n,) or (n, d)."""
    if len(shape) not in (1, 2):
        raise ValueError(f"{argument} must have shape (n,) or (n, d), one row per observation, not {shape}")
    if 0 in shape:
        raise ValueError(f"{argument} is empty (shape {shape}); it needs at least one row and one column")


def _doubles(array: NDArray[Any], private: bool) -> Array:
    if (
        (array.size > 100_000 or not private)
        and array.dtype == np.float64
        and array.flags.c_contiguous
        and array.flags.aligned
    ):
        return _core.copy_array(array) if private else array.view()
    return np.array(array, np.float64, order="C")


def as_data(data: Any, argument: str = "data", private: bool = True) -> tuple[Array, Names]:
    """`data` as read-only (n, d) doubles, a copy if `private`, and its column names. The core checks the values."""
    if is_lazy(data):
        data = data.compute()
    names = None if type(data) is np.ndarray else column_names(data)
    if names is not None and hasattr(data, "columns"):
        rows = _stack(frame_columns(data, names, argument))
    else:
        rows = _doubles(real_array(data, argument), private)
    check_table_shape(rows.shape, argument)
    rows.setflags(write=False)
    return rows if rows.ndim == 2 else rows.reshape(-1, 1), names


def as_points(x: Any, dims: int, names: Names, argument: str = "x") -> tuple[Array, bool]:
    """Query points as a contiguous (m, d) array, and whether `x` was a single point.

    A frame, a frame's row or a dict is matched by name where the data had names.
    """
    if type(x) is not np.ndarray:
        x = _by_name(x, dims, names, argument)
    array = real_array(x, argument)
    if array.size > _MAX_POINTS * dims:
        raise ValueError(f"{argument} has more points than the limit of {_MAX_POINTS}; evaluate them in parts")
    points = np.asarray(array, np.float64, order="C")
    shape = points.shape
    if len(shape) == 2 and shape[1] == dims:
        return points, False
    if dims == 1 and len(shape) < 2:
        return points.reshape(-1, 1), not shape
    if shape == (dims,):
        return points.reshape(1, dims), True
    refuse_points_shape(shape, dims, argument)


def refuse_points_shape(shape: tuple[int, ...], dims: int, argument: str) -> NoReturn:
    expected = "a scalar, (m,) or (m, 1)" if dims == 1 else f"(m, {dims}), or ({dims},) for one point"
    raise ValueError(f"{argument} has shape {shape}, but the data have {dims} column(s); pass {expected}")


def _by_name(x: Any, dims: int, names: Names, argument: str) -> Any:
    if hasattr(x, "columns"):
        present = column_names(x) or ()
        _check_present(names or (), present, argument)
        return _stack(frame_columns(x, names or present, argument))
    if names is None or not hasattr(x, "keys"):
        return x
    if dims == 1:  # a Series is a column of points, unless it is a row that holds this column
        is_row = isinstance(x, Mapping) or (isinstance(names[0], str) and getattr(x, "name", None) != names[0])
        return x[names[0]] if is_row and names[0] in x else x
    if not (is_labelled(x, names) or all(name in x for name in names)):
        return x
    _check_present(names, x.keys(), argument)
    return join_columns([real_array(x[name], argument) for name in names], argument)


def is_labelled(values: Any, names: Names) -> bool:
    """Whether `values` is a dict, or a Series or frame whose labels name columns and so cannot be passed over."""
    if isinstance(values, Mapping):
        return True
    if names is None or not hasattr(values, "keys"):
        return False
    keys = list(values.keys())
    return set(keys) == set(names) or any(isinstance(key, str) and key in names for key in keys)


def join_columns(columns: list[NDArray[Any]], argument: str) -> NDArray[Any]:
    """One value or one column of values per axis, as points."""
    try:
        return np.stack(np.broadcast_arrays(*columns), axis=-1)
    except ValueError:
        shapes = [column.shape for column in columns]
        raise ValueError(f"{argument} gives its axes the shapes {shapes}; give each as many values, or one") from None


def _check_present(names: Iterable[Hashable], present: Collection[Hashable], argument: str) -> None:
    missing = [name for name in names if name not in present]
    if missing:
        raise ValueError(f"{argument} lacks the data's column(s) {missing}; it has {list(present)}")


def check_row_shape(array: NDArray[Any], rows: int, argument: str) -> NDArray[Any]:
    if array.shape != (rows,):
        raise ValueError(f"{argument} must have shape ({rows},), one value per row of the data, not {array.shape}")
    return array


def as_row_values(values: Any, rows: int, argument: str) -> Array | None:
    """A private copy of one number per row, such as weights. The core checks the values."""
    if values is None:
        return None
    array = np.array(check_row_shape(real_array(values, argument), rows, argument), np.float64)
    array.flags.writeable = False
    return array


def as_real(value: Any, argument: str) -> float:
    """One real number."""
    if type(value) is float or (type(value) is int and abs(value) < 2**63):
        return float(value)
    array = real_array(value, argument)
    if array.shape != () or array.dtype.kind == "b" or value is None:
        raise TypeError(f"{argument} must be one number, not {value!r}")
    return float(array)


def as_count(value: Any, argument: str, minimum: int = 0) -> int:
    """A whole number of at least `minimum`."""
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{argument} must be a whole number, not {value!r}")
    if value < minimum:
        raise ValueError(f"{argument} must be at least {minimum}, not {value}")
    return operator.index(value)


def as_sample_size(n: Any, dims: int) -> int:
    """A number of points to draw."""
    count = as_count(n, "n")
    if count * dims > 2**31:
        raise ValueError(f"n={count} asks for more than 2^31 numbers; draw them in several calls")
    return count


def as_generator(rng: Any) -> "np.random.Generator":
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise type(error)(f"rng must be a numpy.random.Generator or a seed of 0 or more, not {rng!r}") from None


def axis_indices(axes: Any, dims: int, names: Names) -> list[int]:
    """The positions of one axis or of a sequence of them."""
    is_name = isinstance(axes, str) or (isinstance(axes, tuple) and axes in (names or ()))
    listed = [axes] if is_name or not isinstance(axes, Iterable) else axes
    return [axis_index(axis, dims, names, "axes") for axis in listed]


def axis_index(axis: Any, dims: int, names: Names, argument: str) -> int:
    """The position of an axis given by column name or by index. A name wins where it could be either."""
    if names is not None and axis in names:
        return names.index(axis)
    if isinstance(axis, (int, numbers.Integral)) and not isinstance(axis, bool) and -dims <= int(axis) < dims:
        return int(axis) % dims
    known = f"an index below {dims}" + (f" or one of {list(names)}" if names else "")
    raise ValueError(f"{argument} names the axis {axis!r}; use {known}")
