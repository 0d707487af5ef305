"""What the estimators share: input checks, fitting that is all or nothing, and the stored form."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from .._inputs import Array, real_array
from .._pickling import Stored


class _Table:
    """The least that parzen reads as a frame."""

    def __init__(self, rows: Array, columns: list[str]) -> None:
        self._values, self.columns, self.shape = dict(zip(columns, rows.T, strict=True)), columns, rows.shape

    def __getitem__(self, name: str) -> Array:
        values: Array = self._values[name]
        return values


class Estimator(Stored, BaseEstimator):  # type: ignore[misc]
    """Attributes hold plain values and densities. Whatever else a subclass needs, `_prepare` puts in `_prepared`."""

    _prepared: Any

    def _prepare(self) -> Any:
        return None

    @contextmanager
    def _fitting(self) -> Iterator[None]:
        """Leaves the estimator as it was if fitting fails."""
        before = dict(vars(self))
        try:
            yield
            self._prepared = self._prepare()
        except BaseException:
            self.__dict__.clear()
            self.__dict__.update(before)
            raise

    def _validated(self, X: Any, *y: Any, **options: Any) -> Any:
        for values, argument in zip((X, *y), "Xy", strict=False):
            if isinstance(values, np.ma.MaskedArray):  # scikit-learn would drop the mask
                real_array(values, argument)
        return validate_data(self, X, *y, dtype=np.float64, order="C", **options)

    def _points(self, X: Any) -> Array:
        check_is_fitted(self)
        points: Array = self._validated(X, reset=False)
        return points

    def _named(self, rows: Array) -> Any:
        """The rows with the column names that fitting saw, so that options and messages can use those."""
        return _Table(rows, self.feature_names_in_.tolist()) if hasattr(self, "feature_names_in_") else rows

    def _state(self) -> dict[str, Any]:
        return {"attributes": {name: value for name, value in vars(self).items() if name != "_prepared"}}

    def _restore(self, state: dict[str, Any]) -> None:
        self.__dict__.update(
            vars(type(self)()) if type(self).__module__ == "parzen.sklearn" else {}
        )  # newer parameters
        self.__dict__.update(state["attributes"])
        if hasattr(self, "n_features_in_"):
            self._prepared = self._prepare()


def is_named(value: Any, name: str) -> bool:
    """Whether a parameter that may hold an array is this name."""
    return isinstance(value, str) and value == name
