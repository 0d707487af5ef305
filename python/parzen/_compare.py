"""Scores densities on the same hold-out splits."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._fitted import read_only
from ._inputs import Array, as_count, as_generator, as_real, real_array
from ._observations import Observations


class Score(NamedTuple):
    """How well one density predicted the held-out rows: an entry of `compare`'s result.

    Attributes
    ----------
    mean : float
        The mean log-density of a held-out row. Higher is better.
    stderr : float
        Its standard error, allowing for the overlap between splits. It is infinite where `mean` is.
    difference, difference_stderr : float
        `mean` less the best density's, and the standard error of that, from the paired splits.
    zero_share : float
        The share of held-out rows that got zero density. Any at all make `mean` -inf.
    scores : ndarray
        The mean log-density in each split.

    Examples
    --------
    >>> import parzen
    >>> parzen.compare(range(50), {"normal": parzen.Gaussian})["normal"].scores.shape
    (20,)
    """

    mean: float
    stderr: float
    difference: float
    difference_stderr: float
    zero_share: float
    scores: Array


class Comparison(Mapping[Hashable, Score]):
    """The result of `compare`: a mapping from each name to its `Score`, which prints as a table, best first.

    Examples
    --------
    >>> import parzen
    >>> parzen.compare(range(50), {"normal": parzen.Gaussian}).best
    'normal'
    """

    __module__ = "parzen"

    def __init__(self, scores: Mapping[Hashable, Score]) -> None:
        self._scores = dict(scores)

    @property
    def best(self) -> Hashable:
        """The name with the highest mean.

        Examples
        --------
        >>> import parzen
        >>> parzen.compare(range(20), {"normal": parzen.Gaussian, "spiky": lambda x: parzen.KDE(x, 0.1)}).best
        'normal'
        """
        return self._ranked()[0]

    def __getitem__(self, name: Hashable) -> Score:
        return self._scores[name]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._scores)

    def __len__(self) -> int:
        return len(self._scores)

    def __repr__(self) -> str:
        rows = [["", "log-density", "stderr", "vs best", "stderr", "zero density"]]
        for name in self._ranked():
            score = self[name]
            rows.append([str(name), *(f"{value:.4f}" for value in score[:4]), f"{100 * score.zero_share:.3g}%"])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows)

    def _ranked(self) -> list[Hashable]:
        return sorted(self, key=lambda name: (-self[name].mean, self[name].zero_share))


Score.__module__ = "parzen"


def _take(data: Any, rows: NDArray[np.intp]) -> Any:
    """Some rows, in the caller's own kind of table, so that each density sees its column names."""
    if type(data) is np.ndarray and data.flags.c_contiguous:
        return data.take(rows, axis=0)
    return data.take(rows) if hasattr(data, "iloc") or hasattr(data, "column_names") else data[rows]


def _held_out_logs(model: Callable[..., Any], data: Any, weights: Any, train: Any, test: Any) -> Array:
    density = model(_take(data, train)) if weights is None else model(_take(data, train), weights=weights[train])
    logs = np.asarray(density.logpdf(_take(data, test)), np.float64)
    if logs.size != len(test) or not (logs < np.inf).all():
        raise ValueError("logpdf must give one value per row, and neither NaN nor +inf")
    return logs.ravel()


def _summarise(scores: Array, best: Array, zero_share: float, overlap: float) -> Score:
    def mean_and_error(values: Array) -> tuple[float, float]:
        return float(values.mean()), math.sqrt(values.var(ddof=1) * (1 / len(values) + overlap))

    if zero_share > 0:
        return Score(-math.inf, math.inf, -math.inf, math.inf, zero_share, read_only(scores))
    return Score(*mean_and_error(scores), *mean_and_error(scores - best), 0.0, read_only(scores))


def compare(
    data: Any,
    models: Mapping[Any, Callable[..., Any]],
    *,
    splits: int = 20,
    holdout: float = 0.2,
    weights: Any = None,
    rng: Any = 0,
) -> Comparison:
    """Score densities by the log-density of held-out rows, all on the same random splits.

    Parameters
    ----------
    data : array_like or DataFrame
        ``(n,)`` or ``(n, d)``.
    models : mapping
        From a name to a class or function that takes data and returns anything with ``logpdf``.
    splits : int, default 20
        How many times to split, at least 2.
    holdout : float, default 0.2
        The share of the rows that each split holds out.
    weights : array_like, optional
        ``(n,)``. They weigh the held-out scores, and each model gets its rows' as ``weights=``.
    rng : numpy.random.Generator, int or None, default 0
        A generator or a seed for the splits.

    Returns
    -------
    Comparison
        A mapping from each name to a `Score` with ``.mean`` and ``.stderr``. It prints as a table.

    Notes
    -----
    Splits share rows, so more of them cannot remove the error that comes from having only n. The variance between
    splits is therefore multiplied by ``1 / splits + held out / trained on`` (Nadeau and Bengio's correction).

    Examples
    --------
    >>> import numpy as np, parzen
    >>> two_humps = np.random.default_rng(0).normal([-3, 3], 1, (200, 2)).ravel()
    >>> parzen.compare(two_humps, {"kde": lambda x: parzen.KDE(x, 0.4), "normal": parzen.Gaussian}).best
    'kde'
    """
    if not isinstance(models, Mapping) or not models or not all(map(callable, models.values())):
        raise TypeError("models must map names to classes or functions that fit data, as in {'kde': parzen.KDE}")
    splits = as_count(splits, "splits", 2)
    holdout = as_real(holdout, "holdout")
    if not 0 < holdout < 1:
        raise ValueError(f"holdout must be a share between 0 and 1, not {holdout}")
    checked = Observations(data, weights)
    weights = checked.weights
    present = np.arange(len(checked.rows)) if weights is None else np.flatnonzero(weights)
    del checked
    if len(present) < 2:
        raise ValueError("data needs at least two rows: one to fit and one to hold out")
    if not hasattr(data, "columns") and not hasattr(data, "iloc"):
        data = real_array(data, "data")
    held = min(max(1, round(holdout * len(present))), len(present) - 1)

    generator = as_generator(rng)
    scores, zero_shares = np.empty((2, len(models), splits))
    for split in range(splits):
        is_held = generator.permutation(len(present)) < held
        train, test = present.compress(~is_held), present.compress(is_held)
        shares = None if weights is None else weights[test] / weights[test].max()
        for row, (name, model) in enumerate(models.items()):
            try:
                logs = _held_out_logs(model, data, weights, train, test)
            except Exception as error:
                error.add_note(f"while compare was scoring {name!r} on split {split}")
                raise
            zero_shares[row, split] = np.mean(logs == -np.inf)
            scores[row, split] = -np.inf if zero_shares[row, split] else np.average(logs, weights=shares)

    best = scores[scores.mean(axis=1).argmax()]
    overlap = held / (len(present) - held)
    return Comparison(
        {
            name: _summarise(scores[row], best, float(zero_shares[row].mean()), overlap)
            for row, name in enumerate(models)
        }
    )
