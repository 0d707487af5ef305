"""An error that a column causes names it, whichever call raises it."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest

from parzen import KDE, Bernoulli, Gaussian, Histogram, select_bandwidth

CALLS = [
    (lambda x: KDE(x, 1.0, bounds={1: (0, 1)}), 2),
    (lambda x: KDE(x), 2),
    (lambda x: KDE(x, 1.0, adaptive=True), 2),
    (lambda x: select_bandwidth(x, "loo", shape="diagonal"), np.arange(30) % 2),
    (Gaussian, 2),
    (Histogram, np.nan),
    (lambda x: Bernoulli(x * [0, 1]), 2),
]


@pytest.mark.parametrize("name", ["b", "{0} column 0", ("a", 1)])
@pytest.mark.parametrize(("call", "values"), CALLS)
def test_the_name_stands_for_the_number(rng, call, values, name):
    rows = np.column_stack(np.broadcast_arrays(rng.normal(size=30), values))
    with pytest.raises(ValueError, match="column 1") as numbered:
        call(rows)
    with pytest.raises(ValueError, match=re.escape(repr(name))) as named:
        call(pd.DataFrame(rows, columns=["a", name]))
    assert str(named.value) == str(numbered.value).replace("column 1", f"column {name!r}")
    for error in numbered.value, named.value:
        assert type(error) is ValueError
        assert pickle.loads(pickle.dumps(error)).args == error.args
