"""Forks, signals, thread limits and scarce memory. Most cases need a process of their own."""

import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

import parzen

PRELUDE = "import numpy as np, parzen\nrng = np.random.default_rng(0)\n"


def run(script, prelude=PRELUDE, **environment):
    command = [sys.executable, "-c", prelude + textwrap.dedent(script)]
    environment = {**os.environ, "OMP_NUM_THREADS": "2", **environment}
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, env=environment, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_a_forked_child_computes_after_its_parent():
    run("""
        import multiprocessing
        import joblib

        data = rng.normal(size=(3000, 5))
        def score(h):
            return parzen.KDE(data, h).loo_logpdf().sum() + parzen.Histogram(np.tile(data[:, 0], 300)).counts[9]

        right = [score(0.5), score(1.0)]
        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert pool.map(score, [0.5, 1.0]) == right
        for backend in ["multiprocessing", "loky"]:
            scores = joblib.Parallel(2, backend=backend)(joblib.delayed(score)(h) for h in [0.5, 1.0])
            np.testing.assert_allclose(scores, right, rtol=1e-12)
        assert score(0.5) == right[0]
    """)


def test_ctrl_c_stops_any_long_call_and_leaves_the_object_usable():
    """The delay is the calling thread's CPU time, so that a busy machine cannot fail the test."""
    run("""
        import os, signal, threading, time

        wide, cube, line = rng.normal(size=(100_000, 12)), rng.normal(size=(2_000_000, 3)), rng.normal(size=3_000_000)
        tiles, lattice = parzen.KDE(wide, 1.0), parzen.KDE(cube, 0.12)
        own = parzen.KDE(line[:50_000], 1.0, kernel=lambda r: np.exp(-r))
        calls = {
            "pdf": lambda: tiles.pdf(wide),
            "loo_logpdf": tiles.loo_logpdf,
            "lattice": lambda: lattice.logpdf(cube),
            "own kernel": own.loo_logpdf,
            "tree": parzen.KDE(cube, 0.3, kernel="biweight").loo_logpdf,
            "grid": lambda: parzen.KDE(cube, 0.3, kernel="biweight").grid(200),
            "bounds": parzen.KDE(abs(wide), 1.0, bounds={0: (0, None)}).loo_logpdf,
            "stderr": lambda: tiles.stderr(wide),
            "levels": tiles.levels,
            "probability": lambda: tiles.probability(wide - 1, wide),
            "cdf": lambda: parzen.KDE(line, 0.01, rtol=0).cdf(line),
            "selection": lambda: parzen.select_bandwidth(wide, "loo", shape="full"),
            "histogram": lambda: parzen.Histogram(np.broadcast_to(line[:1], 10**11), 10, range=(-9, 9)),
        }
        main_clock = time.pthread_getcpuclockid(threading.get_ident())
        for name, call in calls.items():
            def interrupt():
                global sent
                while time.clock_gettime(main_clock) < start + 0.15:
                    time.sleep(0.005)
                sent = time.clock_gettime(main_clock)
                os.kill(os.getpid(), signal.SIGINT)

            start = time.thread_time()
            threading.Thread(target=interrupt, daemon=True).start()
            try:
                call()
                raise AssertionError(f"{name} finished")
            except KeyboardInterrupt:
                assert time.thread_time() - sent < 0.2, name
        for kde in [tiles, lattice]:
            points = kde.data[:20]
            np.testing.assert_array_equal(kde.pdf(points), parzen.KDE(kde.data, kde.bandwidth).pdf(points))
    """)


POLL_GAP = """
    import signal, time

    def longest_gap(call, budget=1.5):
        polls = [time.thread_time()]

        def note(*_):
            polls.append(time.thread_time())
            if polls[-1] > polls[0] + budget:
                signal.signal(signal.SIGALRM, signal.SIG_IGN)
                raise KeyboardInterrupt

        signal.signal(signal.SIGALRM, note)
        signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
        try:
            call()
            signal.signal(signal.SIGALRM, signal.SIG_IGN)
        except KeyboardInterrupt:
            pass
        signal.setitimer(signal.ITIMER_REAL, 0)
        return np.diff([*polls, time.thread_time()]).max()
"""
PHASED_CALLS = {
    "adaptive": ("rng.normal(size=5_000_000)", "parzen.KDE(x, 0.05, adaptive=True)"),
    "auto": ("rng.normal(size=(12_000_000, 2))", "parzen.select_bandwidth(x)"),
    "sheather-jones": ("rng.random(5_000_000)", "parzen.select_bandwidth(x, 'sheather-jones', weights=x)"),
    "intervals": ("rng.standard_cauchy(5_000_000)", "parzen.KDE(x, 0.05).intervals(0.9)"),
    "cdf": ("rng.random(20_000_000)", "parzen.KDE(x, 0.3, kernel='biweight', bounds=(0, 1)).cdf(x[:1_000_000])"),
    "compact grid": ("rng.normal(size=(10_000, 2))", "parzen.KDE(x, 0.2, kernel='epanechnikov').grid((10_000_000, 2))"),
    "exponential grid": ("rng.normal(size=(100_000, 2))", "parzen.KDE(x, 0.2, kernel='exponential').grid(8000)"),
}


@pytest.mark.parametrize("name", PHASED_CALLS)
def test_every_phase_of_a_long_call_looks_for_ctrl_c(name):
    """A signal handler runs only when the call polls, so a fast timer shows the longest CPU time without a poll.

    A busy machine can stretch one page fault, but a missing poll shows in every attempt.
    """
    data, call = PHASED_CALLS[name]
    script = f"""
        x = {data}
        gaps = []
        while len(gaps) < 3 and min(gaps, default=1) >= 0.2:
            gaps.append(longest_gap(lambda: {call}))
        assert min(gaps) < 0.2, gaps
    """
    run(script, PRELUDE + textwrap.dedent(POLL_GAP))


def test_a_signal_handler_may_compute_in_the_middle_of_a_call():
    run("""
        import signal

        def cube(d, atol):
            return parzen.KDE(np.zeros((1, d)), 1 + np.eye(d)).probability([-1] * d, [1] * d, atol=atol)

        right, inner = cube(3, 2e-7), []
        signal.signal(signal.SIGALRM, lambda *_: inner.append(cube(12, 1e-2)))
        signal.setitimer(signal.ITIMER_REAL, 0.001)
        assert cube(3, 2e-7) == right
        assert inner == [cube(12, 1e-2)]
    """)


def everything(data):
    kde = parzen.KDE(data)
    points = data[:500]
    results = [kde.bandwidth, kde.pdf(points), kde.loo_logpdf(), kde.stderr(points), kde.grid(8).density]
    return [*results, parzen.Histogram(data, weights=data[:, 0] ** 2).counts, parzen.Gaussian(data).covariance]


@pytest.mark.parametrize(("n", "d"), [(100_000, 1), (30_000, 2), (3000, 4)])
def test_one_thread_and_two_agree_to_rounding(n, d, rng):
    data = rng.standard_t(5, (n, d))
    results = []
    for threads in [1, 2]:
        with threadpool_limits(threads, "openmp"):
            assert parzen.config()["threads"] == threads
            results.append(everything(data))
    for one, two in zip(*results, strict=True):
        assert_allclose(one, two, rtol=1e-9, atol=1e-12 * np.abs(two).max())


@pytest.mark.parametrize(("limit", "environment"), [("1", "2"), ("None", "1")])
def test_a_limit_of_one_starts_no_thread(limit, environment):
    script = f"""
        import os, threadpoolctl
        before = len(os.listdir("/proc/self/task"))
        with threadpoolctl.threadpool_limits({limit}, "openmp"):
            parzen.KDE(rng.normal(size=(3000, 5))).loo_logpdf()
        assert len(os.listdir("/proc/self/task")) == before
    """
    run(script, OMP_NUM_THREADS=environment)


def test_importing_scikit_learn_before_or_after_changes_nothing():
    work = "print(parzen.config(), parzen.KDE(rng.normal(size=(3000, 2))).loo_logpdf().sum().hex())\n"
    other = "from sklearn.cluster import KMeans; import numpy; KMeans(2).fit(numpy.eye(300))\n"
    assert run(work) == run(work, other + PRELUDE) == run(other + work)


def test_import_loads_no_optional_library():
    loaded = run("import sys; print(*{name.split('.')[0] for name in sys.modules})").split()
    assert_array_equal(np.intersect1d(loaded, ["dask", "matplotlib", "pandas", "scipy", "sklearn", "tqdm"]), [])


CAPPED = """
import resource
def cap(spare):
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (-1 if spare is None else used + spare, -1))
parzen.KDE(rng.normal(size=(3000, 5)), 1.0).loo_logpdf()  # starts the threads
"""


def test_a_failed_allocation_is_a_memory_error_and_leaves_the_object_usable():
    script = """
        tiles, tree = rng.normal(size=(400_000, 40)), rng.normal(size=(1_000_000, 3))
        # Tiles and tree nodes are allocated inside parallel regions, and a lattice outside them.
        for data, h, m in [(tiles, 5.0, 2), (tree, 0.01, 300_000), (tree, 0.15, 50_000)]:
            kde = parzen.KDE(data, h)
            cap(8 << 20)
            try:
                kde.pdf(data[:m])
                raise AssertionError("it fitted")
            except MemoryError:
                cap(None)
            np.testing.assert_array_equal(kde.pdf(data[:m]), parzen.KDE(data, h).pdf(data[:m]))
    """
    run(script, PRELUDE + CAPPED, MALLOC_ARENA_MAX="1", MALLOC_TOP_PAD_="0")


def test_requests_past_the_limits_are_refused_under_a_memory_cap():
    script = r"""
        import pytest
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, -1))
        line, plane = parzen.KDE([0.0, 1.0], 1.0), parzen.KDE(np.eye(2), 1.0)
        endless = np.broadcast_to(0.0, 10**11)
        for request in [
            lambda: parzen.KDE(endless, 1.0),
            lambda: parzen.KDE(np.broadcast_to(0.0, (10**5, 10**5)), 1.0),
            lambda: line.pdf(endless),
            lambda: line.cdf(endless),
            lambda: line.grid(10**9),
            lambda: plane.grid(10**5),
            lambda: line.sample(10**12),
            lambda: parzen.Histogram([0.0, 1.0], 10**10),
            lambda: parzen.Histogram([0.0, 1.0], width=1e-12),
            lambda: parzen.Histogram(np.eye(20), 10).counts,
            lambda: parzen.Histogram(np.eye(3), 100, shifts=1000),
            lambda: parzen.Gaussian(np.broadcast_to(0.0, (2, 10**6))),
        ]:
            with pytest.raises(ValueError, match=r"\d{5}|2\^31"):  # the message states the limit
                request()
    """
    run(script, PRELUDE + CAPPED, OPENBLAS_NUM_THREADS="1")
