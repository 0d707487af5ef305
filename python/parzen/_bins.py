"""The bins of each axis of a histogram, as the core takes them."""

import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ._domain import by_axis
from ._inputs import Names, as_count, as_real, real_array
from ._tables import EXACT_INTEGERS, refuse_rounded_integers

AxisBins = tuple[Any, float | None, float | None]

_PAST_ANY_LIMIT = 2**62
_PLAIN_NUMBERS = (float, int)
_PLAIN_SEQUENCES = (tuple, list)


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
        entries = by_axis(value, dims, names, argument)
        return [entries.get(axis) for axis in range(dims)]
    if _is_single(value) or is_shared(value):
        return [value]
    if len(value) != dims:
        raise ValueError(f"{argument} has {len(value)} entries, but the data have {dims} column(s); give one for each")
    return list(value)


def _number(value: Any, argument: str) -> float | None:
    if value is None or (type(value) in _PLAIN_NUMBERS and -EXACT_INTEGERS < value < EXACT_INTEGERS):
        return value  # type: ignore[no-any-return]
    number = as_real(value, argument)
    refuse_rounded_integers(value, np.array([number]), argument)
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
        refuse_rounded_integers(bins, edges, "bins")
    return edges


def as_bins(bins: Any, span: Any, width: Any, origin: Any, dims: int, names: Names) -> list[AxisBins]:
    """(choice, low, high) for each axis, or one for all. The core checks the values."""
    if width is None and origin is None:
        # The commonest calls, on which the general case would spend longer than the core on a thousand rows.
        if type(bins) is int and 0 < bins < _PAST_ANY_LIMIT:
            if span is None or (type(span) in _PLAIN_SEQUENCES and len(span) == 2 and type(span[0]) in _PLAIN_NUMBERS):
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
