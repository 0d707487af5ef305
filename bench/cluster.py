"""parzen.dask on two worker processes, beside a plain loop on the same workers and dask.array.histogramdd.

Usage: python bench/cluster.py [rows ...]
"""

import resource
import sys

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait
from harness import Table, best_time, duration

import parzen

CHUNK, BINS, H, LIMITS = 2_000_000, 256, 0.05, (-5.0, 5.0)


def block(number):
    return np.random.default_rng(number).standard_normal((CHUNK, 2))


def generated(rows):
    chunks = ((CHUNK,) * (rows // CHUNK), (2,))
    return da.map_blocks(lambda block_id=None: block(block_id[0]), chunks=chunks, meta=np.empty((0, 2)))


# Each job on Dask's data, and on one chunk in memory.
JOBS = {
    "histogram": (
        lambda data: parzen.dask.histogram(data, BINS, range=LIMITS).pmf,
        lambda rows: parzen.Histogram(rows, BINS, range=LIMITS).pmf,
    ),
    "grid": (
        lambda data: parzen.dask.kde(data, H).grid(BINS, LIMITS).density,
        lambda rows: parzen.KDE(rows, H).grid(BINS, LIMITS).density,
    ),
}


def plain_loop(numbers, work):
    return sum(work(block(number)) for number in numbers)


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def compare(client, table, name, rows):
    chunked, in_memory = JOBS[name]
    count = rows // CHUNK

    def loop():
        halves = [
            client.submit(plain_loop, range(first, count, 2), in_memory, workers=worker, pure=False)
            for first, worker in enumerate(client.nthreads())
        ]
        return sum(client.gather(halves)) / count

    ours, result = best_time(lambda: chunked(generated(rows)), budget=0)
    memory = max(client.run(peak_megabytes).values())
    plain, expected = best_time(loop, budget=0)
    error = abs(result - expected).max() / expected.max()
    table.row(
        name, f"{rows:.0e}", duration(ours), duration(plain), f"{ours / plain:.2f}", f"{memory:.0f}", f"{error:.0e}"
    )


def persisted(client, rows):
    data = generated(rows).persist()
    wait(data)
    ours, counted = best_time(lambda: parzen.dask.histogram(data, BINS, range=LIMITS))
    peer, counts = best_time(lambda: da.histogramdd(data, (BINS, BINS), range=(LIMITS, LIMITS))[0].compute())
    np.testing.assert_array_equal(counted.counts, counts)
    table = Table("Persisted chunks", "rows", "parzen", "dask.array.histogramdd", "speed-up")
    table.row(f"{rows:.0e}", duration(ours), duration(peer), f"{peer / ours:.1f}")


def main():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        for chunked, _ in JOBS.values():
            chunked(generated(2 * CHUNK))  # the workers import parzen
        table = Table("Generated 2-D rows", "job", "rows", "parzen.dask", "plain loop", "ratio", "worker MB", "error")
        for rows in [int(float(size)) for size in sys.argv[1:]] or [10**8, 10**9]:
            for name in JOBS:
                compare(client, table, name, rows)
        persisted(client, 2 * 10**7)


if __name__ == "__main__":
    main()
