from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def rows(rng):
    """A small table of two correlated columns."""
    return rng.normal(size=(600, 2)) @ [[1, 0.5], [0, 2]]


@pytest.fixture(scope="session")
def table():
    """Loads one of the data sets in tests/data as an (n, d) array."""
    return lambda name: np.loadtxt(Path(__file__).parent / "data" / f"{name}.csv", delimiter=",", skiprows=1, ndmin=2)
