"""Any byte but zero is True in a boolean array. Pillow's 1-bit images hold 255."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import parzen
from parzen import KDE, Bernoulli, Gaussian, Histogram

CALLS = {
    "Bernoulli": lambda x: Bernoulli(x).p,
    "Bernoulli frame": lambda x: Bernoulli(pd.DataFrame(x)).p,
    "Bernoulli weights": lambda x: Bernoulli(x, weights=x[:, 0]).p,
    "Bernoulli pdf": lambda x: Bernoulli([[0], [1], [1]]).pdf(x[:, 0]),
    "counts": lambda x: Histogram(x, 2, range=(0, 1)).counts,
    "edges": lambda x: Histogram(x[:, 0]).edges[0],
    "repeats": lambda x: Histogram(np.arange(len(x)), 3, repeats=x[:, 0]).counts,
    "weights": lambda x: Histogram(np.arange(len(x)), 3, weights=x[:, 0]).counts,
    "pdf": lambda x: Histogram([0, 1, 1], 2).pdf(x[:, 0]),
    "Gaussian": lambda x: Gaussian(x[:, 0]).mean,
    "KDE": lambda x: KDE(x[:, 0], 0.5, repeats=x[:, -1]).pdf(x[:9, 0]),
}
LAZY_CALLS = {
    "histogram": lambda x: parzen.dask.histogram(x, 2).counts,
    "rule": lambda x: parzen.dask.histogram(x[:, 0]).edges[0],
    "repeats": lambda x: parzen.dask.histogram(x[:, 0], 2, range=(0, 1), repeats=x[:, 1]).counts,
    "kde": lambda x: parzen.dask.kde(x, "scott", weights=x[:, 0] | x[:, 1]).pdf([1, 0, 1]),
    "pdf": lambda x: Histogram([0, 1, 1], 2).pdf(x[:, 0]).compute(),
    "Bernoulli": lambda x: Bernoulli(x).p,
}


def odd_booleans(rng, rows):
    """Booleans with all sorts of bytes, and the same as doubles."""
    octets = rng.integers(1, 256, (rows, 3), np.uint8) * (rng.random((rows, 3)) < 0.6)
    return octets.view(bool), (octets != 0).astype(float)


@pytest.mark.every_isa
@pytest.mark.parametrize("rows", [40, 20_001])
@pytest.mark.parametrize("name", CALLS)
def test_in_memory(name, rows, rng):
    odd, clean = odd_booleans(rng, rows)
    assert_array_equal(CALLS[name](odd), CALLS[name](clean))
    assert_array_equal(CALLS[name](np.asfortranarray(odd.view("u1")).view(bool)), CALLS[name](clean))
    assert_array_equal(CALLS[name](odd[::-2]), CALLS[name](clean[::-2]))


@pytest.mark.parametrize("name", LAZY_CALLS)
def test_in_chunks(name, rng):
    odd, clean = odd_booleans(rng, 3000)
    results = [LAZY_CALLS[name](da.from_array(x, (1100, 3))) for x in (odd, clean != 0)]
    assert_allclose(*results, rtol=1e-12)
