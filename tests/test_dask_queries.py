"""In-memory densities on Dask data and Dask points."""

import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask_layouts import message, partitioned, refuse_to_compute, uneven, unknown
from numpy.testing import assert_allclose, assert_array_equal

import parzen
from parzen import KDE, Histogram
from parzen.dask import kde


class TestLazyQueries:
    @pytest.mark.parametrize(
        "fit", [KDE, Histogram, parzen.Gaussian, parzen.Bernoulli, lambda rows: kde(uneven(rows), 1.0)]
    )
    @pytest.mark.parametrize("chunked", [uneven, unknown, partitioned])
    def test_scores(self, rows, fit, chunked):
        rows = rows[:60] > 0 if fit is parzen.Bernoulli else rows[:60]
        density, points = fit(rows), chunked(rows)
        with dask.config.set(scheduler=refuse_to_compute):
            lazy = density.pdf(points), density.logpdf(points)
        assert all(isinstance(scores, da.Array) for scores in lazy)
        assert_allclose(dask.compute(*lazy), [density.pdf(rows), density.logpdf(rows)], rtol=2e-6, atol=2e-6)

    def test_shapes(self, rows):
        line, plane, points = KDE(rows[:, 0], 1.0, rtol=0), KDE(rows, 1.0, rtol=0), uneven(rows)
        assert plane.pdf(points).chunks == points.chunks[:1]
        assert_allclose(plane.pdf(points[5]).compute(), plane.pdf(rows[5]), strict=True)
        assert_allclose(plane.pdf(points)[7:9].compute(), plane.pdf(rows[7:9]))
        assert_allclose(line.pdf(points[5, 0]).compute(), line.pdf(rows[5, 0]), strict=True)
        assert_allclose(line.cdf(points[:, 1]).compute(), line.cdf(rows[:, 1]))
        assert_allclose(line.pdf(partitioned(rows).c1).compute(), line.pdf(rows[:, 1]))
        assert message(plane.pdf, points[:, :1]) == message(plane.pdf, rows[:, :1])

    def test_parquet_is_matched_by_name(self, rows, tmp_path):
        partitioned(rows).assign(label="text").to_parquet(tmp_path)
        frame = dd.read_parquet(tmp_path)
        expected = KDE(pd.DataFrame(rows[:, ::-1], columns=["c1", "c0"]), [1.0, 2.0], rtol=0)
        for density in expected, kde(frame[["c1", "c0"]], [1.0, 2.0]):
            assert_allclose(density.pdf(frame).compute(), expected.pdf(rows[:, ::-1]), rtol=1e-6)
            assert "lacks the data's column(s) ['c0']" in message(density.pdf, frame[["c1"]])
        scored = frame.assign(score=expected.pdf(frame))[["c0", "score"]].compute()
        assert_allclose(scored.score, expected.pdf(rows[:, ::-1]))

    @pytest.mark.parametrize("fit", [KDE, Histogram, parzen.Gaussian])
    def test_in_memory_densities_compute_their_data(self, rows, fit):
        for data in uneven(rows), unknown(rows):
            assert_array_equal(
                fit(data, weights=unknown(np.ones(600))).pdf(rows), fit(rows, weights=[1] * 600).pdf(rows)
            )
        assert fit(uneven(rows[:, 0])).names is None

    def test_numpy_calls_do_not_import_dask(self):
        calls = "parzen.KDE([0, 1, 3]).pdf([1]); parzen.Histogram([1]).pdf(1)"
        code = f"import sys, parzen; {calls}; assert 'dask' not in sys.modules"
        subprocess.run([sys.executable, "-c", code], check=True)
