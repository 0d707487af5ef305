"""Densities that a release stored must load, whole, in every later one. The fixture is never regenerated."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import parzen

# {name: (pickled object, points, log-densities there)}, as release 0.1 wrote it in format 1.
STORED = pickle.loads((Path(__file__).parent / "data" / "densities-format-1.pickle").read_bytes())


@pytest.mark.parametrize("name", STORED)
def test_a_stored_density_gives_its_values(name):
    stored, points, right = STORED[name]
    density = pickle.loads(stored)
    assert_allclose(density.logpdf(points), right, rtol=0, atol=2e-6)
    assert density.names == (("a", "b") if density.dims == 2 else None)


def test_every_kind_of_density_has_a_fixture():
    kinds = {type(pickle.loads(stored)) for stored, _, _ in STORED.values()}
    assert kinds == {getattr(parzen, name) for name in parzen.__all__ if hasattr(getattr(parzen, name), "logpdf")}


def load_state(kind, state):
    kind.__new__(kind).__setstate__(state)


@pytest.mark.parametrize("name", STORED)
def test_a_newer_format_is_refused(name):
    density = pickle.loads(STORED[name][0])
    with pytest.raises(pickle.UnpicklingError, match="upgrade parzen"):
        load_state(type(density), {**density.__getstate__(), "format": 99})


@pytest.mark.parametrize("name", STORED)
def test_a_damaged_state_is_refused(name):
    density = pickle.loads(STORED[name][0])
    state = density.__getstate__()
    damaged = [None, (1, 2), *({key: state[key] for key in state if key != lost} for lost in state)]
    for key, value in state.items():
        if isinstance(value, np.ndarray) and value.size > 1:
            damaged += [{**state, key: bad} for bad in (value.ravel()[:-1].reshape(-1, 1, 1), value * np.nan, "text")]
    for each in damaged:
        with pytest.raises(pickle.UnpicklingError, match="damaged"):
            load_state(type(density), each)
