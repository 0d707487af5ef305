"""Small descriptions of a chunk that merge into those of all the data."""

from fractions import Fraction
from typing import Any, NamedTuple, Self

import numpy as np

from .. import _core
from .._inputs import Array


def merge_each(parts: list[tuple[Any, ...]]) -> tuple[Any, ...]:
    """Merge tuples of descriptions, place by place."""
    return tuple(type(column[0]).merge(list(column)) for column in zip(*parts, strict=True))


class Mass(NamedTuple):
    """Σ w r and Σ w² r over weights w and repeats r. As fractions they neither overflow nor lose a light chunk."""

    total: Fraction
    squares: Fraction
    largest_weight: float

    @classmethod
    def of(cls, rows: int, weights: Array | None, repeats: Array | None) -> Self:
        if weights is None:
            count = Fraction(rows if repeats is None else float(repeats.sum()))
            return cls(count, count, 1.0)
        if repeats is not None:
            weights = np.where(repeats > 0, weights, 0.0)
        heaviest = weights.argmax()
        largest = float(weights[heaviest])
        scaled = weights / largest
        masses = scaled.copy() if repeats is None else scaled * repeats
        masses[heaviest] -= 1  # added back exactly, as it may dwarf the rest
        total, squares = Fraction(masses.sum()) + 1, Fraction((masses * scaled).sum()) + 1
        return cls(total * Fraction(largest), squares * Fraction(largest) ** 2, largest)

    @classmethod
    def merge(cls, parts: list[Self]) -> Self:
        totals, squares, largest = zip(*parts, strict=True)
        return cls(sum(totals, Fraction()), sum(squares, Fraction()), max(largest))

    @property
    def effective_size(self) -> float:
        return max(1.0, float(self.total**2 / self.squares))


def shares_of(totals: list[Fraction]) -> Array:
    whole = sum(totals)
    return np.array([float(total / whole) for total in totals])


class Box(NamedTuple):
    """The least and greatest value on each axis."""

    low: Array
    high: Array

    @classmethod
    def merge(cls, parts: list[Self]) -> Self:
        return cls(np.min([part.low for part in parts], axis=0), np.max([part.high for part in parts], axis=0))


class Moments(NamedTuple):
    """The mean is kept as an offset from a row, so that data far from zero lose no digits."""

    total: Fraction
    origin: Array
    offset: Array
    deviation: Array

    @classmethod
    def of(cls, total: Fraction, rows: Array, weights: Array | None, repeats: Array | None) -> Self:
        origin = rows[0 if weights is None else weights.argmax()].copy()
        return cls(total, origin, *_core.moments(_core.Sample(rows - origin, weights, repeats)))

    @classmethod
    def merge(cls, parts: list[Self]) -> Self:
        """Two rows, a deviation to either side of its mean, have the moments of a part."""
        totals = [part.total for part in parts]
        origin = parts[totals.index(max(totals))].origin
        rows = [part.origin - origin + part.offset + side * part.deviation for part in parts for side in (-1, 1)]
        sample = _core.Sample(np.array(rows), np.repeat(shares_of(totals), 2), None)
        return cls(sum(totals, Fraction()), origin, *_core.moments(sample))


def present(rows: Array, weights: Array | None, repeats: Array | None) -> tuple[Array, Array | None, Array | None]:
    """Without the rows whose weight or repeat is zero."""
    given = [values > 0 for values in (weights, repeats) if values is not None]
    kept = np.logical_and.reduce(given)
    return (rows, weights, repeats) if kept.all() else picked(kept, rows, weights, repeats)


def picked(
    which: Any, rows: Array, weights: Array | None, repeats: Array | None
) -> tuple[Array, Array | None, Array | None]:
    return rows[which], None if weights is None else weights[which], None if repeats is None else repeats[which]


class Draw(NamedTuple):
    """At most `limit` rows, in their order, each drawn with a chance in proportion to its mass.

    This is priority sampling (Duffield, Lund and Thorup 2007): the rows with the largest mass / uniform are kept.
    `threshold` is the logarithm of the largest priority that was not.
    """

    limit: int
    threshold: float
    priorities: Array
    rows: Array
    weights: Array | None
    repeats: Array | None

    @classmethod
    def of(cls, limit: int, seed: int, rows: Array, weights: Array | None, repeats: Array | None) -> Self:
        """From rows that are all present."""
        # The constant keeps these numbers apart from any that made the data from the same small seed.
        priorities = np.random.default_rng([0x7061727A656E, seed]).standard_exponential(len(rows))
        for values in weights, repeats:
            if values is not None:
                priorities += np.log(values)
        return cls(limit, -np.inf, priorities, rows, weights, repeats)._trimmed()

    @classmethod
    def merge(cls, parts: list[Self]) -> Self:
        limits, thresholds, *columns = zip(*parts, strict=True)
        joined: list[Any] = [None if column[0] is None else np.concatenate(column) for column in columns]
        return cls(limits[0], max(thresholds), *joined)._trimmed()

    def _trimmed(self) -> Self:
        surplus = len(self.rows) - self.limit
        if surplus <= 0:
            return self
        threshold = max(self.threshold, np.partition(self.priorities, surplus - 1)[surplus - 1])
        kept = np.flatnonzero(self.priorities > threshold)
        columns = picked(kept, self.rows, self.weights, self.repeats)
        return type(self)(self.limit, threshold, self.priorities[kept], *columns)

    @property
    def is_whole(self) -> bool:
        return self.threshold == -np.inf

    def standing_weights(self) -> Array | None:
        """The weights with which these rows stand for all."""
        if self.is_whole or (self.weights is None and self.repeats is None):
            return self.weights
        own = 0.0 if self.weights is None else np.log(self.weights)
        logs = np.maximum(own, self.threshold - (0.0 if self.repeats is None else np.log(self.repeats)))
        weights: Array = np.exp(logs - logs.max())
        return weights
