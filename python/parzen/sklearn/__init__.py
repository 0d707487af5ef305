"""Densities as scikit-learn estimators. They need the extra ``sklearn``."""

from .._extras import require

require("sklearn", "sklearn", "parzen.sklearn")

from ._classifier import BayesClassifier  # noqa: E402
from ._density import KernelDensity  # noqa: E402
from ._outliers import OutlierDetector  # noqa: E402
from ._regressor import KernelRegressor  # noqa: E402

__all__ = ["BayesClassifier", "KernelDensity", "KernelRegressor", "OutlierDetector"]
