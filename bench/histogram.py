"""Histograms and parametric fits beside their peers: `python bench/histogram.py [section ...]`.

Each time includes construction and reading the counts. Each peer gets the layout and the threading that suit it best.
"""

import sys

import boost_histogram as bh
import fast_histogram
import numpy as np
import pygram11
from harness import Table, best_time, clustered, duration
from scipy import stats

import parzen

SPAN = (-3.0, 3.0)
BUDGET = 0.2
THREADS = parzen.config()["threads"]


def peers(columns, bins, span, weights):
    """The calls that can do this job, by name. `bins` is a count or the edges of every axis."""
    d, even = len(columns), np.isscalar(bins)

    def spans():
        return [span] * d if span else [(float(c.min()), float(np.nextafter(c.max(), np.inf))) for c in columns]

    def boost(threads):
        axes = [
            bh.axis.Regular(bins, *ends, underflow=False, overflow=False) if even else bh.axis.Variable(bins)
            for ends in (spans() if even else columns)
        ]
        return bh.Histogram(*axes).fill(*columns, weight=weights, threads=threads).values()

    def gram():
        if d == 1:
            call = (
                pygram11.fix1d(*columns, bins, spans()[0], weights) if even else pygram11.var1d(*columns, bins, weights)
            )
        else:
            call = (
                pygram11.fix2d(*columns, bins, spans(), weights)
                if even
                else pygram11.var2d(*columns, bins, bins, weights)
            )
        return call[0]

    def fast():
        if d == 1:
            return fast_histogram.histogram1d(*columns, bins, spans()[0], weights)
        if d == 2:
            return fast_histogram.histogram2d(*columns, bins, spans(), weights)
        return fast_histogram.histogramdd(columns, bins, spans(), weights)

    calls = {"boost-histogram": lambda: boost(THREADS if len(columns[0]) > 10**5 else None)}
    return calls | ({"pygram11": gram} if d <= 2 else {}) | ({"fast-histogram": fast} if even else {})


def binning(table, label, rows, bins, span=SPAN, weights=None):
    n, d = rows.shape
    by_column = np.asfortranarray(rows)
    times = {name: best_time(call, BUDGET)[0] for name, call in peers(tuple(by_column.T), bins, span, weights).items()}
    peer = min(times, key=times.get)
    options = {"bins": bins, "range": span} if np.isscalar(bins) else {"bins": [bins] * d}

    def ours(data):
        return best_time(lambda: parzen.Histogram(data, weights=weights, **options).counts, BUDGET)

    column_time, counts = ours(by_column if d > 1 else rows[:, 0])
    row_time = ours(rows)[0] if d > 1 else column_time
    head = parzen.Histogram(rows[: 10**5], **options)
    assert np.array_equal(head.counts, np.histogramdd(rows[: 10**5].astype(float), head.edges)[0])
    inside = np.all((rows >= (span or (-np.inf,))[0]) & (rows <= (span or (np.inf,))[-1]), axis=1)
    assert np.isclose(counts.sum(), inside.sum() if weights is None else weights[inside].sum(), rtol=1e-10, atol=0)
    # One pass of the core for the least and greatest value, over the same bytes.
    floats = rows if rows.dtype.kind == "f" else rows.astype(np.float64)
    same_bytes = [array.ravel("K").view(np.float64) for array in (floats, weights) if array is not None]
    read = best_time(lambda: [parzen._histogram.chunk_extents(array) for array in same_bytes], BUDGET)[0]
    ratios = f"{times[peer] / column_time:.1f}x, {times[peer] / row_time:.1f}x"
    cells = duration(column_time), duration(row_time), f"{duration(times[peer])} {peer}", ratios
    table.row(label, f"{n:,}", *cells, duration(read) if n > 10**5 else "")


def binning_table(title):
    return Table(title, "bins", "n", "column-major", "row-major", "best peer", "speed-up", "reading the data")


def even():
    table = binning_table("Equal bins, range given")
    for label, d, bins in ("100", 1, 100), ("100²", 2, 100), ("32³", 3, 32), ("10⁵", 5, 10), ("6⁶", 6, 6):
        binning(table, label, clustered(10**7, d), bins)


def variants():
    table = binning_table("Other inputs")
    rng = np.random.default_rng(0)
    uneven = np.r_[SPAN[0], np.sort(rng.uniform(*SPAN, 99)), SPAN[1]]
    for label, d in ("100", 1), ("100²", 2):
        rows = clustered(10**7, d)
        binning(table, f"{label}, weights", rows, 100, weights=rng.random(len(rows)))
        binning(table, f"{label}, uneven", rows, uneven)
        binning(table, f"{label}, float32", rows.astype(np.float32), 100)
        binning(table, f"{label}, all in one bin", np.full_like(rows, 0.1), 100)
        binning(table, f"{label}, all on edges", np.round(rows / 0.06) * 0.06, 100)
        binning(table, f"{label}, whole floats on edges", np.round(rows * 16), 100, (-50, 50))
        binning(table, f"{label}, int64 on edges", np.round(rows * 16).astype(np.int64), 100, (-50, 50))
        binning(table, f"{label}, range from the data", rows, 100, span=None)


def small():
    table = binning_table("Small inputs")
    for n in 100, 1000, 10**5:
        for label, d, bins in ("100", 1, 100), ("100²", 2, 100), ("32³", 3, 32), ("10⁵", 5, 10), ("6⁶", 6, 6):
            binning(table, label, clustered(n, d), bins)
    binning(table, "100, range from the data", clustered(1000, 1), 100, span=None)
    binning(table, "100, weights", clustered(1000, 1), 100, weights=np.linspace(0, 1, 1000))


def versus(table, label, rows, ours, peer_name, peer):
    (our_time, _), (peer_time, _) = best_time(ours, BUDGET), best_time(peer, BUDGET)
    cells = duration(our_time), f"{duration(peer_time)} {peer_name}", f"{peer_time / our_time:.1f}x"
    table.row(label, f"{len(rows):,}", rows.shape[1], *cells)


def numpy_histogram(rows, bins):
    """NumPy's edges for each column, and the counts: dense where they fit, else those of the occupied cells."""
    if rows.shape[1] == 1:
        return np.histogram(rows[:, 0], bins)
    edges = [np.histogram_bin_edges(column, bins) for column in rows.T]
    if rows.shape[1] <= 3:
        return np.histogramdd(rows, edges)
    cells = np.stack([np.searchsorted(e[1:-1], c, "right") for e, c in zip(edges, rows.T, strict=True)], 1, dtype="i8")
    return np.unique(cells.astype(np.uint16).view(f"V{2 * rows.shape[1]}"), return_counts=True)


def automatic():
    table = Table("Automatic bins, and high dimensions", "bins", "n", "d", "parzen", "peer", "speed-up")
    jobs = [("auto", "auto", n, d) for d in (1, 2, 3, 6, 50) for n in (100, 1000, 10**6 if d < 50 else 10**5)]
    for ours, theirs, n, d in [*jobs, ("scott", "scott", 10**6, 1), ("loo", "stone", 10**5, 1), (10, 10, 10**5, 50)]:
        rows = clustered(n, d)
        call = lambda rows=rows, bins=ours: parzen.Histogram(rows, bins)  # noqa: E731
        versus(table, ours, rows, call, "NumPy", lambda rows=rows, bins=theirs: numpy_histogram(rows, bins))


def gaussian(table, rows):
    def fit():
        return stats.multivariate_normal(rows.mean(axis=0), np.cov(rows.T, bias=True))

    ours, theirs = parzen.Gaussian(rows), fit()
    assert np.allclose(ours.logpdf(rows[:100]), theirs.logpdf(rows[:100]), rtol=1e-9)
    versus(table, "Gaussian fit", rows, lambda: parzen.Gaussian(rows), "NumPy and SciPy", fit)
    versus(table, "Gaussian fit", rows, lambda: parzen.Gaussian(rows), "NumPy", lambda: (rows.mean(0), np.cov(rows.T)))
    versus(table, "Gaussian logpdf", rows, lambda: ours.logpdf(rows), "SciPy", lambda: theirs.logpdf(rows))


def bernoulli(table, rows):
    def numpy():
        p = rows.mean(axis=0)
        return rows @ (np.log(p) - np.log1p(-p)) + np.log1p(-p).sum()

    assert np.allclose(parzen.Bernoulli(rows).logpdf(rows), numpy())
    versus(table, "Bernoulli fit and logpdf", rows, lambda: parzen.Bernoulli(rows).logpdf(rows), "NumPy", numpy)
    for typed in rows, rows.astype(bool):
        assert np.array_equal(parzen.Bernoulli(typed).p, typed.mean(0))
        versus(
            table,
            f"Bernoulli fit, {typed.dtype}",
            rows,
            lambda: parzen.Bernoulli(typed),
            "NumPy",
            lambda: typed.mean(0),
        )


def parametric():
    table = Table("Parametric fits", "job", "n", "d", "parzen", "peer", "speed-up")
    for d in 1, 2, 6, 50:
        for n in 100, 10**6 if d < 50 else 10**5:
            gaussian(table, clustered(n, d))
            bernoulli(table, (clustered(n, d) > 0).astype(float))


if __name__ == "__main__":
    sections = {section.__name__: section for section in (even, variants, small, automatic, parametric)}
    for name in sys.argv[1:] or sections:
        sections[name]()
