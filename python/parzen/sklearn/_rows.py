"""Training rows in one canonical form, whatever their order and however their copies were written."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._inputs import Array, as_row_values

Indices = NDArray[np.intp]

# Enough rows to judge a column's spread and rounding.
FEW = 2000
_MOST_SORTED = 20_000
# A value that holds more than this many times the usual mass is a heap of observations, not copies of one.
_HEAP = 8


def as_sample_weight(sample_weight: Any, rows: int) -> Array | None:
    """One finite, non-negative weight per row, not all zero."""
    if sample_weight is not None and not hasattr(sample_weight, "__len__") and np.ndim(np.asarray(sample_weight)) == 0:
        sample_weight = np.full(rows, sample_weight)
    weights = as_row_values(sample_weight, rows, "sample_weight")
    if weights is None:
        return None
    bad = np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))
    if len(bad):
        raise ValueError(f"sample_weight must be finite and not negative, but row {bad[0]} has {weights[bad[0]]}")
    if not weights.any():
        raise ValueError("sample_weight is all zero; at least one row needs a positive weight")
    return weights


def are_counts(weights: Array) -> bool:
    return bool(weights.max() <= 2.0**40 and (weights == np.floor(weights)).all())


def weighting(weights: Array | None) -> dict[str, Any]:
    """Sample weights as a density's keyword: whole numbers count as repeated rows, as they do in scikit-learn."""
    return {} if weights is None else {"repeats" if are_counts(weights) else "weights": weights}


def row_keys(rows: Array) -> NDArray[np.uint64]:
    """A 64-bit hash of each row's values."""
    keys = np.empty(len(rows), np.uint64)
    factors = np.random.default_rng(0).integers(0, 2**63, rows.shape[1], np.uint64) * np.uint64(2) + np.uint64(1)
    block = 1 + 2**15 // rows.shape[1]
    for begin in range(0, len(rows), block):
        bits = (rows[begin : begin + block] + 0.0).view(np.uint64)  # adding zero makes -0.0 into 0.0
        bits ^= bits >> np.uint64(32)
        bits *= factors
        bits ^= bits >> np.uint64(29)
        keys[begin : begin + block] = np.einsum("ij,j->i", bits, factors)
    return keys


def least_gaps(rows: Array) -> Array:
    """Each column's least gap between unequal values: its rounding step, if it has one. Zero for a constant."""
    gaps = np.diff(np.sort(rows, axis=0), axis=0)
    least: Array = gaps.min(axis=0, where=gaps > 0, initial=np.inf)
    return np.where(least < np.inf, least, 0.0)


@dataclass(frozen=True)
class Distinct:
    """Distinct rows in a fixed, shuffled order.

    Cross-validation must not score a row against its own copies, as from resampling or whole-number weights, yet must
    score it against rows that tie with it by chance, as in discrete data. `copies` tells the two apart.
    """

    rows: Array
    masses: Array  # the total weight of each
    copies: Array  # how many independent observations each stands for

    @classmethod
    def of(cls, rows: Array, weights: Array | None) -> Self:
        if weights is not None and not weights.all():
            rows, weights = rows[weights > 0], weights[weights > 0]
        keys = row_keys(rows)
        order = np.argsort(keys)
        keys = keys[order]
        is_first = np.r_[True, keys[1:] != keys[:-1]]
        tied = np.flatnonzero(~is_first)
        is_first[tied] = (rows[order[tied]] != rows[order[tied - 1]]).any(axis=1)
        starts = np.flatnonzero(is_first)
        counts = np.diff(starts, append=len(order)).astype(np.float64)
        masses = counts if weights is None else np.add.reduceat(weights[order], starts)
        if weights is not None and are_counts(weights):
            counts = masses
        rows = rows.take(order[starts], axis=0)
        if len(rows) <= _MOST_SORTED:  # an order that does not depend on the columns' units either
            order = np.lexsort(rows.T)[np.random.default_rng(0).permutation(len(rows))]
            rows, masses, counts = rows[order], masses[order], counts[order]
        if counts.max() > 1 and not _ties_by_chance(rows[:FEW]):
            counts = np.minimum(counts, np.ceil(masses / (_HEAP * np.median(masses))))
        return cls(rows, masses, counts)

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, index: Any) -> Self:
        return type(self)(self.rows[index], self.masses[index], self.copies[index])

    def pick(self, count: int) -> tuple[Indices, Array]:
        """At most `count` rows, and masses that let them stand for all. No heavy row is missed (priority sampling)."""
        if len(self) <= count:
            return np.arange(len(self)), self.masses
        priorities = self.masses * (len(self) / np.arange(1, len(self) + 1))
        threshold = np.partition(priorities, -count - 1)[-count - 1]
        index = np.flatnonzero(priorities >= threshold)[:count]
        return index, np.maximum(self.masses[index], threshold)

    def subset(self, count: int) -> Self:
        index, masses = self.pick(count)
        return type(self)(self.rows[index], masses, self.copies[index])

    def split(self, fold: int, folds: int) -> tuple[Self, Self]:
        """The training and the held-out part of one fold. A single observation is never held out."""
        ends = np.cumsum(self.copies) + (folds - 1 - fold)
        held = (ends // folds - (ends - self.copies) // folds) * (self.copies.sum() > 1)
        return self._part(self.copies - held), self._part(held)

    def _part(self, copies: Array) -> Self:
        return type(self)(self.rows, self.masses * (copies / self.copies), copies).take(copies > 0)

    @property
    def effective_size(self) -> float:
        shares = self.masses / self.masses.sum()
        return float(1 / (shares**2 / self.copies).sum())

    @property
    def weighting(self) -> dict[str, Any]:
        """The `weights` and `repeats` of a density of these rows."""
        weights = self.masses / self.copies
        return {
            "weights": weights if weights.min() < weights.max() else None,
            "repeats": self.copies if self.copies.max() > 1 else None,
        }


def _ties_by_chance(rows: Array) -> bool:
    """Whether the distinct rows fill enough of the grid that their columns are rounded to for ties to be expected."""
    ranges = np.ptp(rows, axis=0)
    rows = rows[:, ranges > 0] / ranges[ranges > 0]
    values_per_axis = np.maximum(1, 2.5 * rows.std(axis=0) / np.maximum(least_gaps(rows), 1e-300))
    return bool(np.log(values_per_axis).sum() < np.log(10 * len(rows)))
