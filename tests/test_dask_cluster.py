"""parzen.dask on two worker processes, which these tests start and stop."""

import os
import signal
from unittest import mock

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

import parzen
from parzen.dask import histogram, kde
from parzen.dask._threads import run_task


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        mock.patch.dict(os.environ),  # a cluster sets OMP_NUM_THREADS in its parent too
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def test_parquet_in_and_a_density_out(client, rng, tmp_path):
    frame = pd.DataFrame(rng.random((2000, 3)), columns=["x", "y", "w"])
    dd.from_pandas(frame, npartitions=6).to_parquet(tmp_path)
    lazy, points = dd.read_parquet(tmp_path), frame[["x", "y"]]
    assert_array_equal(histogram(lazy[["x", "y"]]).counts, parzen.Histogram(points).counts)
    actual, expected = kde(lazy, "scott", weights="w"), parzen.KDE(points, "scott", weights=frame.w, rtol=0)
    assert_allclose(actual.pdf(frame), expected.pdf(frame), rtol=1e-6)
    assert_allclose(actual.pdf(lazy).compute(), expected.pdf(frame), rtol=1e-6)


def test_persisted_data_weights_and_points(client, rng):
    rows, weights = rng.random((300, 2)), rng.random(300)
    expected = parzen.KDE(rows, 0.1, weights=weights, rtol=0)
    held = da.from_array(weights, 70).persist()
    for data in da.from_array(rows, (100, 2)).persist(), dd.from_pandas(pd.DataFrame(rows), npartitions=3).persist():
        assert_array_equal(histogram(data, 5).counts, parzen.Histogram(rows, 5).counts)
        for density in expected, kde(data, 0.1, weights=held):
            assert_allclose(density.pdf(data).compute(), expected.pdf(rows), rtol=1e-6)


def test_errors_reach_the_client(client):
    values = da.from_array(np.where(np.arange(100) == 77, np.nan, 1), 10)
    with pytest.raises(ValueError, match="NaN at row 77;"):
        kde(values[values != 0])


def test_a_task_has_one_thread(client):
    assert client.submit(run_task, parzen.config, 1).result()["threads"] == 1


def test_a_density_reaches_each_worker_once(client, rng, tmp_path):
    class Logged(parzen.KDE):
        def pdf(self, x):
            if isinstance(x, np.ndarray):
                self.__dict__.setdefault("copy", os.urandom(8).hex())
                (tmp_path / self.copy).touch()
            return parzen.KDE.pdf(self, x)

    points = rng.normal(size=400)
    scores = Logged(points, 0.3, rtol=0).pdf(da.from_array(points, 10)).compute()
    assert_allclose(scores, parzen.KDE(points, 0.3, rtol=0).pdf(points))
    assert 1 <= len(list(tmp_path.iterdir())) <= 2


def test_killing_a_worker_changes_nothing(client, tmp_path):
    data, marker = da.random.default_rng(0).normal(size=(24_000, 2), chunks=(1000, 2)), tmp_path / "killed"

    def die_once(block, block_id=None):
        if block_id[0] == 13 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    fatal = data.map_blocks(die_once, meta=np.empty((0, 2)))
    for job in lambda x: kde(x, 0.3).grid(32, (-4, 4)).density, lambda x: histogram(x, 32, range=(-4, 4)).counts:
        client.wait_for_workers(2, timeout=60)
        assert_array_equal(job(fatal), job(data))
        marker.unlink()
