"""Kernel estimates of several classes, with the kernels chosen by cross-validation to tell the classes apart.

A class with mean μ and a regularised covariance S gets a kernel of covariance h² S at each μ + √(1 − h²) (xᵢ − μ).
That keeps the class's spread at every width h: a small one gives the plain kernel estimate, and h = 1 one Gaussian.
The other candidate is one bandwidth per column for all classes, which can smooth away the columns that do not matter.
"""

from collections.abc import Callable, Sequence
from functools import cache
from math import log
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from .. import _core
from .._inputs import Array
from .._kde import KDE
from .._kernels import KernelLike, as_kernel
from .._observations import Observations
from ._rows import Distinct
from ._spreads import Columns, Shape, Spreads, Whitened

_FOLDS = 5
_SEARCHED_ROWS = 6000
_SCORED_ROWS = 2400
_WIDTHS = (0.9, 0.8, 0.7, 0.6, 0.5, 0.4, *(0.3 * 0.7**k for k in range(14)))
_POOLINGS = (0.0, 0.1, 0.3, 0.6, 1.0)
_SHRINKAGES = (0.0, 0.02, 0.1, 0.25, 0.5, 0.8, 1.0)
_EXPONENTS = tuple(0.6**k for k in range(9))
_MOST_COLUMNS_AND_CLASSES = 32  # for a bandwidth per column

_thread_pools = cache(ThreadpoolController)


def fit_class_kernels(classes: list[Distinct], priors: Array, kernel: KernelLike) -> tuple[list[KDE], dict[str, Any]]:
    """One estimate for each class, and the smoothing that was chosen. No column may be constant over all classes."""
    columns, dims = Columns.of(classes), classes[0].rows.shape[1]
    # BLAS threads would spin between these small products, and starve the core's.
    with _thread_pools().limit(limits=1, user_api="blas"):
        validation = _Validation(classes, priors, columns, kernel)
        shape, width = _search(validation) if len(validation.labels) else (Shape(1.0, 1.0), 1.0)
        if dims + len(classes) <= _MOST_COLUMNS_AND_CLASSES and validation.prefers_columns(shape, width):
            bandwidth = _column_bandwidths(classes, priors, kernel, 20_000)
            densities = [KDE(each.rows, bandwidth, kernel=kernel, **each.weighting) for each in classes]
            return densities, {"bandwidth": bandwidth}
        spreads = Spreads(classes, columns)
        exponent = validation.scores(shape, width).exponent
    if width < 1:
        growth = _size(classes) / _size(validation.folds[0][0].classes)
        ratio = width / np.sqrt(1 - width**2) * growth ** (-1 / (dims + 4))
        width = float(ratio / np.hypot(1, ratio))
    densities = []
    for index, (each, mean) in enumerate(zip(classes, spreads.means, strict=True)):
        matrix = spreads.covariance(index, shape) * (width * validation.kernel_scale) ** 2
        bandwidth = np.sqrt(matrix) if columns.diagonal else matrix
        if width == 1:
            densities.append(KDE(mean[None], bandwidth, kernel=kernel))
        else:
            centres = mean + np.sqrt(1 - width**2) * (each.rows - mean)
            densities.append(KDE(centres, bandwidth, kernel=kernel, **each.weighting))
    return densities, {"width": width, **shape._asdict(), "exponent": exponent}


def log_posteriors(log_densities: Array, log_priors: Array) -> Array:
    """Bayes' rule on each row. Where no class has any density, the priors stand."""
    logs: Array = log_densities + log_priors
    top = logs.max(axis=1, keepdims=True)
    is_unseen = top[:, 0] == -np.inf
    logs[is_unseen], top[is_unseen] = log_priors, log_priors.max()
    logs -= top
    logs -= np.log(np.exp(logs).sum(axis=1, keepdims=True))
    return logs


class _Scores(NamedTuple):
    losses: Array  # of each held-out row
    mean: float  # with a small charge for an exponent below 1
    exponent: float  # the power of the densities that they are for


class _Validation:
    """The Brier score of each held-out row under a candidate, on a bounded number of rows."""

    def __init__(self, classes: list[Distinct], priors: Array, columns: Columns, kernel: KernelLike) -> None:
        self.dims = len(columns.floor)
        self.priors = np.maximum(priors / priors.sum(), 1e-300)
        self.kernel, self.kernel_scale = kernel, as_kernel(kernel).equivalent_scale(self.dims)
        classes = _subsets(classes, _SEARCHED_ROWS * min(1, (30 / self.dims) ** 0.4))
        self.folds: list[tuple[Spreads, Array]] = []
        held_out: list[Distinct] = []
        while len(self.folds) < _FOLDS and sum(map(len, held_out)) < _SCORED_ROWS:
            training, held = zip(*(each.split(len(self.folds), _FOLDS) for each in classes), strict=True)
            self.folds.append((Spreads(list(training), columns), np.concatenate([each.rows for each in held])))
            held_out += held
        self.labels = np.repeat(np.arange(len(held_out)) % len(classes), [len(each) for each in held_out])
        masses, self._copies = np.concatenate([(each.masses, each.copies) for each in held_out], axis=1)
        self._weights = masses / np.bincount(self.labels, masses)[self.labels] * self.priors[self.labels]
        self._slight = 0.5 / max(self._copies.sum(), 1)  # a quarter of one row that is surely and wrongly classified
        self._known: dict[tuple[Shape, float], _Scores] = {}
        self._last: dict[Shape, list[list[Whitened]]] = {}

    def loss(self, shape: Shape, width: float) -> float:
        """The mean score, with a small charge for narrowness: on classes that lie apart it only adds confidence."""
        return round(self.scores(shape, width).mean - self._slight * log(width), 9)

    def scores(self, shape: Shape, width: float) -> _Scores:
        if (shape, width) not in self._known:
            if shape not in self._last:
                indices = range(len(self.priors))
                self._last = {shape: [[fit.whitened(i, shape, held) for i in indices] for fit, held in self.folds]}
            logs = [
                [self._log_density(*pair, width) for pair in zip(spreads.classes, whitened, strict=True)]
                for (spreads, _), whitened in zip(self.folds, self._last[shape], strict=True)
            ]
            self._known[shape, width] = self._scores(logs, _EXPONENTS)
        return self._known[shape, width]

    def is_better(self, scores: _Scores, simpler: _Scores, margin: float) -> bool:
        """Whether `scores` beat those of a simpler model by over `margin` standard errors."""
        gains = simpler.losses - scores.losses
        gain = (gains * self._weights).sum()
        error = np.sqrt((((gains - gain) * self._weights) ** 2 / self._copies).sum())
        return bool(gain > margin * (error + self._slight))

    def prefers_columns(self, shape: Shape, width: float) -> bool:
        @cache
        def bandwidth(fold: int) -> Array:
            return _column_bandwidths(self.folds[fold][0].classes, self.priors, self.kernel, 1000)

        def wins(fitted_on: Sequence[int]) -> bool:
            logs = [
                [self._kde(each.rows, bandwidth(fold), each).logpdf(held) for each in spreads.classes]
                for fold, (spreads, held) in zip(fitted_on, self.folds, strict=True)
            ]
            return self.is_better(self._scores(logs, (1.0,)), self.scores(shape, width), margin=1)

        # One fold's bandwidths flatter the other folds, so losing with them saves the search on each.
        return len(self.labels) >= 40 and wins([0] * len(self.folds)) and wins(range(len(self.folds)))

    def _log_density(self, observed: Distinct, whitened: Whitened, width: float) -> Array:
        rows, points, log_det = whitened
        if width == 1 and self.kernel == "gaussian":
            logs: Array = np.einsum("ij,ij->i", points, points) / -2
        else:
            logs = self._kde(np.sqrt(1 - width**2) * rows(), width * self.kernel_scale, observed).logpdf(points)
        return logs + log_det

    def _kde(self, centres: Array, bandwidth: Array | float, observed: Distinct) -> KDE:
        return KDE(centres, bandwidth, kernel=self.kernel, rtol=1e-3, **observed.weighting)

    def _scores(self, logs_by_fold: list[list[Array]], exponents: tuple[float, ...]) -> _Scores:
        """Densities of many columns from few rows are far too sure of themselves, which a power below 1 corrects."""
        logs = np.concatenate(logs_by_fold, axis=1).T

        @cache
        def at(exponent: float) -> _Scores:
            errors = np.exp(log_posteriors(exponent * logs, np.log(self.priors)))
            errors[np.arange(len(errors)), self.labels] -= 1
            losses = np.square(errors).sum(axis=1)
            return _Scores(losses, float((losses * self._weights).sum() - 2 * self._slight * log(exponent)), exponent)

        return at(_walk(exponents, 1.0, lambda exponent: at(exponent).mean))


def _search(validation: _Validation) -> tuple[Shape, float]:
    """The best Gaussian, unless some narrower kernel is clearly better. Each is found one coordinate at a time."""
    loss = validation.loss
    gaussian = min([Shape(0.0, 0.0), Shape(0.3, 0.1), Shape(1.0, 0.1), Shape(0.1, 0.8)], key=lambda s: loss(s, 1.0))
    for _ in range(2):
        gaussian = _better_shape(gaussian, lambda shape: loss(shape, 1.0))
    # Each class's own covariance stands unless a regularised one is clearly better.
    if not validation.is_better(validation.scores(gaussian, 1.0), validation.scores(Shape(0.0, 0.0), 1.0), margin=1):
        gaussian = Shape(0.0, 0.0)
    narrowest = 0.3 * len(validation.labels) ** (-1 / validation.dims)
    scan = [(shape, width) for shape in (gaussian, Shape(1.0, 0.5)) for width in _WIDTHS[2::3] if width > narrowest]
    shape, width = min(scan, key=lambda pair: loss(*pair))

    def improved(shape: Shape, width: float) -> tuple[Shape, float]:
        best = _walk(_WIDTHS, width, lambda width: loss(shape, width))
        return _better_shape(shape, lambda shape: loss(shape, best)), best

    shape, width = improved(*improved(shape, width))
    # The narrower the kernel, the likelier that its gain is luck, and the surer it is of its mistakes.
    is_better = validation.is_better(validation.scores(shape, width), validation.scores(gaussian, 1.0), 1.3 - width)
    return (shape, width) if is_better else (gaussian, 1.0)


def _better_shape(shape: Shape, loss: Callable[[Shape], float]) -> Shape:
    shrinkage = _walk(_SHRINKAGES, shape.shrinkage, lambda share: loss(shape._replace(shrinkage=share)))

    def best_with(own_spread: bool) -> Shape:
        shapes = tuple(Shape(share, shrinkage, own_spread and share > 0) for share in _POOLINGS)
        best: Shape = _walk(shapes, shapes[_POOLINGS.index(shape.pooling)], loss)
        return best

    return min(best_with(shape.own_spread), best_with(not shape.own_spread), key=loss)


def _walk(values: tuple[Any, ...], start: Any, loss: Callable[[Any], float]) -> Any:
    """The value at the foot of the slope on which `start` lies."""
    at = values.index(start)
    for step in (1, -1):
        while 0 <= at + step < len(values) and loss(values[at]) > loss(values[at + step]):
            at += step
    return values[at]


def _column_bandwidths(classes: list[Distinct], priors: Array, kernel: KernelLike, rows: int) -> Array:
    """With one bandwidth for all classes, the posteriors are the regression of the labels. So its search serves."""
    few = _subsets(classes, rows)
    pooled = Distinct(
        np.concatenate([each.rows for each in few]),
        np.concatenate([each.masses / each.masses.sum() * prior for each, prior in zip(few, priors, strict=True)]),
        np.concatenate([each.copies for each in few]),
    )
    labels = np.repeat(np.eye(len(few)), [len(each) for each in few], axis=0)
    sample = Observations(pooled.rows, **pooled.weighting).core
    bandwidth = _core.select_regression_bandwidth(sample, labels, as_kernel(kernel)).per_axis()
    return bandwidth * float((_size(classes) / _size(few)) ** (-1 / (len(bandwidth) + 4)))


def _subsets(classes: list[Distinct], rows: float) -> list[Distinct]:
    """About `rows` rows in all, with a rare class keeping more than its share."""
    total = sum(map(len, classes))
    return [each.subset(int(rows * max(len(each) / total, 0.5 / len(classes))) + 10) for each in classes]


def _size(classes: list[Distinct]) -> float:
    return sum(each.effective_size for each in classes)
