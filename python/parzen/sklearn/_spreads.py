"""The means and regularised covariances of several classes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import lapack

from .._inputs import Array
from ._rows import FEW, Distinct, least_gaps


class Shape(NamedTuple):
    """How a class's covariance is regularised."""

    pooling: float  # the share taken from the covariance pooled over the classes
    shrinkage: float  # the share by which correlations are reduced
    own_spread: bool = False  # whether the pooled covariance is first scaled to the class's size


class Whitened(NamedTuple):
    """A class and some points, in coordinates where the class has mean zero and unit covariance."""

    rows: Callable[[], Array]
    points: Array
    log_det: float


@dataclass(frozen=True)
class Columns:
    """What every class's moments share."""

    limits: Array  # (2, d). Moments see the rows clipped to these, so that one wild value cannot hide its column.
    floor: Array  # the variance of rounding, which keeps a column that is constant in a class from a zero width
    diagonal: bool  # whether there are too many columns for correlations: a covariance is then held as its diagonal

    @classmethod
    def of(cls, classes: list[Distinct]) -> Self:
        few = [each.rows[: max(FEW // len(classes), 100)] for each in classes]
        ends = np.array([np.quantile(rows, [0.05, 0.95], axis=0, method="nearest") for rows in few])
        low, high = ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)
        reach = np.where(high > low, 4 * (high - low), np.inf)
        steps = least_gaps(np.concatenate(few))
        for axis in np.flatnonzero(steps == 0):
            steps[axis] = np.ptp(np.concatenate([each.rows[:, axis] for each in classes]))
        steps = np.maximum(steps, 1e-9 * (high - low))
        if steps.min() < 1e-140 or steps.max() > 1e130:
            raise ValueError("X has a column whose spread is outside about 1e-130 to 1e130; rescale it")
        dims = len(steps)
        diagonal = dims > 200 and (dims > sum(map(len, classes)) or len(classes) * dims**2 > 1e7)
        return cls(np.array([low - reach, high + reach]), steps**2 / 12, diagonal)


class Spreads:
    def __init__(self, classes: list[Distinct], columns: Columns) -> None:
        self.classes, self._columns = classes, columns
        self.means, self._covariances = zip(*map(self._moments, classes), strict=True)
        self._freedoms = np.array([max(each.effective_size - 1, 0) for each in classes])
        self._pooled = self._pool(np.ones(len(classes)))
        logs = np.log([self._diagonal(each) + columns.floor for each in (self._pooled, *self._covariances)])
        self._sizes = np.exp((logs[1:] - logs[0]).mean(axis=1) * self._freedoms / (self._freedoms + 1))
        self._pooled_at_unit_size = self._pool(self._sizes)

    def covariance(self, index: int, shape: Shape) -> Array:
        freedom = self._freedoms[index]
        own = (1 - shape.pooling) * freedom
        borrowed = shape.pooling * max(freedom, self._freedoms.mean()) + 4 * 0.7**freedom  # a tiny class must borrow
        pooled = self._pooled_at_unit_size * self._sizes[index] if shape.own_spread else self._pooled
        blend: Array = (own * self._covariances[index] + borrowed * pooled) / (own + borrowed)
        variances = self._diagonal(blend) + self._columns.floor
        if self._columns.diagonal:
            return variances
        blend *= 1 - max(shape.shrinkage, 1e-8)
        np.fill_diagonal(blend, variances)
        return blend

    def whitened(self, index: int, shape: Shape, points: Array) -> Whitened:
        covariance, diagonal = self.covariance(index, shape), self._columns.diagonal
        inverse = covariance**-0.5 if diagonal else lapack.dtrtri(np.linalg.cholesky(covariance).T)[0]

        def whiten(rows: Array) -> Array:
            offsets = rows - self.means[index]
            result: Array = offsets * inverse if diagonal else offsets @ inverse
            return result

        log_det = np.log(self._diagonal(inverse)).sum()
        return Whitened(cache(lambda: whiten(self.classes[index].rows)), whiten(points), log_det)

    def _moments(self, observed: Distinct) -> tuple[Array, Array]:
        shares = observed.masses / observed.masses.sum()
        offsets = np.clip(observed.rows, *self._columns.limits)
        origin = offsets[0].copy()
        offsets -= origin
        mean = shares @ offsets
        offsets -= mean
        offsets *= np.sqrt(shares / max(1 - 1 / observed.effective_size, 0.01))[:, None]
        return origin + mean, np.einsum("ij,ij->j", offsets, offsets) if self._columns.diagonal else offsets.T @ offsets

    def _diagonal(self, matrix: Array) -> Array:
        return matrix if self._columns.diagonal else matrix.diagonal()

    def _pool(self, sizes: Array) -> Array:
        shares = self._freedoms / max(self._freedoms.sum(), 1e-300) / sizes
        pooled: Any = sum(share * each for share, each in zip(shares, self._covariances, strict=True))
        return np.asarray(pooled)
