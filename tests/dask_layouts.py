"""Ways to chunk a table, and the checks that the tests of parzen.dask share."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def uneven(values):
    """Chunks that include empty ones and one of a single row."""
    n = len(values)
    return da.from_array(values, ((0, 1, n // 3, 0, n // 2, n - 1 - n // 3 - n // 2, 0), *[1] * (values.ndim - 1)))


def unknown(values):
    return uneven(values)[uneven(np.ones(len(values), bool))]


def partitioned(values):
    return dd.from_pandas(pd.DataFrame(values).add_prefix("c"), npartitions=4)


def many(values):
    return da.from_array(values, (len(values) // 19, *values.shape[1:]))


layouts = pytest.mark.parametrize("chunked", [uneven, unknown, partitioned, many])


def refuse_to_compute(*_, **__):
    raise AssertionError("something was computed")


def message(call, *arguments, **options):
    with pytest.raises((ValueError, TypeError)) as caught:
        call(*arguments, **options)
    return str(caught.value)


def assert_same_histogram(actual, expected):
    for own, other in zip(actual.edges, expected.edges, strict=True):
        assert_array_equal(own, other)
    assert_array_equal(actual.occupied()[0], expected.occupied()[0])
    assert_allclose(actual.occupied()[1], expected.occupied()[1], rtol=1e-12)
    assert_allclose([actual.total, actual.outside], [expected.total, expected.outside], rtol=1e-12, atol=1e-9)
