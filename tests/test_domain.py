"""Bounded and periodic axes."""

import pickle

import numpy as np
import pandas as pd
import pytest
import reference
import reference_domain
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import ENGINES, KERNELS, assert_within
from reference_domain import DOMAINS, TILTED

import parzen
from parzen import _core


def check(data, points, bandwidth, kernel, domain, reach, rng, engines=("automatic",), rtols=(1e-10, 1e-6)):
    weights, repeats = rng.random(len(data)) ** 4, rng.integers(1, 3, len(data))
    logs = reference_domain.log_kernels(data, np.r_[points, data[:5]], bandwidth, kernel, **domain, reach=reach)
    right = reference.log_mean(logs[:-5], weights * repeats)
    right_loo = reference.log_mean(logs[-5:], weights * (repeats - np.eye(5, len(data))))
    for engine in engines:
        for rtol in rtols:
            kde = ENGINES[engine](data, bandwidth, kernel=kernel, weights=weights, repeats=repeats, rtol=rtol, **domain)
            assert_within(kde.logpdf(points), right, rtol)
            assert_within(kde.loo_logpdf()[:5], right_loo, rtol)


@pytest.mark.every_isa
@pytest.mark.parametrize("name", ["low", "high", "both", "periodic"])
@pytest.mark.parametrize("kernel", KERNELS)
def test_one_axis(name, kernel, rng):
    points = np.r_[0, 1, rng.random(10)][:, None]
    for h, spread in [(0.003, 0.2), (0.1, 1), (2.3, 1)]:
        reach = 2 + int(h * {"gaussian": 9, "exponential": 32}.get(kernel, 1))
        data = spread * rng.random((20, 1))
        check(data, points, h, kernel, DOMAINS[name], reach, rng, ["tiles", "tree", "lattice"])


@pytest.mark.parametrize("name", ["both", "mixed", "square", "torus"])
@pytest.mark.parametrize("kernel", ["gaussian", "exponential", "box", "biweight"])
@pytest.mark.parametrize("shape", [np.diag([1, 0.5]), TILTED])
def test_two_axes(name, kernel, shape, rng):
    points = np.r_[[[0, 0], [1, 1], [0, 1]], rng.random((5, 2))]
    for h, spread in [(0.01, 0.3), (0.15, 1)]:
        reach = 6 if kernel == "exponential" else 2
        check(spread * rng.random((12, 2)), points, h**2 * shape, kernel, DOMAINS[name], reach, rng)


@pytest.mark.parametrize("shape", [np.eye(2), TILTED])
def test_far_along_a_free_axis(shape, rng):
    points = np.c_[rng.random(4), [3, -8, 15, 30]]
    check(rng.random((9, 2)), points, 0.01 * shape, "gaussian", DOMAINS["periodic"], 30, rng)


@given(seed=st.integers(0, 2**32), name=st.sampled_from(list(DOMAINS)), log_h=st.floats(-2.5, -0.5), full=st.booleans())
def test_any_bandwidth(seed, name, log_h, full):
    rng = np.random.default_rng(seed)
    bandwidth = 100**log_h * (TILTED if full else np.eye(2))
    data, rtol = rng.random((6, 2)) ** 3, 10 ** rng.uniform(-9, -1)
    check(data, rng.random((4, 2)), bandwidth, "gaussian", DOMAINS[name], 4, rng, rtols=[rtol])


def test_many_points_and_batches(rng):
    data, points = rng.random(3000), rng.random(150_000)
    flat = parzen.KDE(data.reshape(-1, 2), 1.0, **DOMAINS["torus"]).logpdf(points[:20_000].reshape(-1, 2))
    assert np.abs(flat).max() < 1e-6
    logs = ENGINES["lattice"](data, 0.02, bounds=(0, 1)).logpdf(points)[::2500]
    right = reference_domain.log_kernels(data, points[::2500], 0.02, bounds={0: (0, 1)}, reach=0)
    assert_within(logs, reference.log_mean(right, 1), 1e-6)


@pytest.mark.every_isa
@pytest.mark.parametrize("name", ["low", "high", "both", "periodic"])
@pytest.mark.parametrize("rtol", [1e-8, 1e-6, 1e-2])
def test_a_large_call_is_accurate_in_voids_at_the_ends_and_outside(name, rtol, rng):
    data, x = np.r_[0, rng.beta(1, 40, 200), 0.7, 0.98], np.r_[np.nan, 0, 1, rng.uniform(-0.2, 1.2, 120_000)]
    plain = parzen.KDE(data, 0.02, weights=rng.random(203), rtol=rtol, **DOMAINS[name])
    for kde in [plain, reference_domain.adapted(plain, rng)[0]]:
        exact = parzen.KDE.__new__(parzen.KDE)
        exact.__setstate__(kde.__getstate__() | {"rtol": 0.0})
        right = exact.logpdf(x[:3000])
        assert_within(kde.logpdf(x)[:3000], right, rtol)
        assert_allclose(kde.pdf(x)[:3000], np.exp(right), rtol=rtol, atol=1e-307)


@pytest.mark.every_isa
@pytest.mark.parametrize("name", ["low", "high", "both", "periodic"])
@pytest.mark.parametrize("rtol", [1e-9, 1e-6, 1e-5, 0.1])
def test_a_lattice_from_a_narrow_kernel_to_a_flat_one(name, rtol, rng):
    data, x = np.array([0, 0.03, 0.9]), np.r_[0, 1, rng.random(20_000)]
    for h in [0.02, 0.3, 40]:
        logs = reference_domain.log_kernels(data, x[:200], h, **DOMAINS[name], reach=2 + int(9 * h))
        assert_within(
            parzen.KDE(data, h, rtol=rtol, **DOMAINS[name]).logpdf(x)[:200], reference.log_mean(logs, 1), rtol
        )


@pytest.mark.every_isa
@given(
    seed=st.integers(0, 2**32),
    d=st.integers(1, 3),
    log_h=st.floats(-2, 0),
    spread=st.sampled_from([1, 0.1]),
    log_rtol=st.floats(-9, -1),
)
def test_a_lattice_that_takes_in_the_images(seed, d, log_h, spread, log_rtol):
    rng = np.random.default_rng(seed)
    names, h = rng.choice(["low", "high", "both", "periodic"], d), 10**log_h * rng.uniform(0.5, 2, d)
    data = spread * rng.random((12, d)) + (1 - spread) * rng.choice([0, 0.5, 1], d)
    points, repeats = np.r_[np.zeros((1, d)), np.ones((1, d)), rng.random((8, d)), data], rng.integers(1, 3, 12)
    ranges = {
        key: {k: DOMAINS[names[k]][key][0] for k in range(d) if key in DOMAINS[names[k]]}
        for key in ["bounds", "periodic"]
    }
    axes = zip(data.T, points.T, h, names, strict=True)
    logs = sum(reference_domain.log_kernels(c, x, width, **DOMAINS[name], reach=20) for c, x, width, name in axes)
    kde = ENGINES["lattice"](data, h, repeats=repeats, rtol=10**log_rtol, **ranges)
    assert_within(kde.logpdf(points), reference.log_mean(logs, repeats), kde.rtol)
    assert_within(kde.loo_logpdf(), reference.log_mean(logs[-12:], repeats - np.eye(12)), kde.rtol)


@pytest.mark.parametrize("name", ["low", "both", "periodic"])
def test_a_limited_axis_beside_correlated_ones_with_outliers(name, rng):
    data = np.c_[rng.random(20), rng.standard_t(3, (20, 2))]
    matrix = 0.04 * np.block([[np.ones((1, 1)), np.zeros((1, 2))], [np.zeros((2, 1)), 5 * TILTED]])
    check(data, np.c_[rng.random(6), data[:6, 1:] + 0.2], matrix, "gaussian", DOMAINS[name], 4, rng, ["lattice"])


def test_heavy_tails_above_a_bound(rng):
    data = np.r_[rng.pareto(0.7, 30_000), 1e7 + rng.random(3000)]
    x = np.r_[0, np.quantile(data, [0.1, 0.5, 0.8, 0.9, 0.95], method="lower"), 1e3, data]
    logs = reference_domain.log_kernels(data, x[:20], 0.05, **DOMAINS["low"])
    assert_within(parzen.KDE(data, 0.05, bounds=(0, None)).logpdf(x)[:20], reference.log_mean(logs, 1), 1e-6)


@pytest.mark.every_isa
@pytest.mark.parametrize("name", ["both", "periodic"])
@pytest.mark.parametrize("h", [0.1, 0.3, 2])
@pytest.mark.parametrize("correlation", [0.3, -0.2, 0.9])
def test_a_short_axis_that_is_correlated_with_many(name, h, correlation, rng):
    matrix = h * h * (correlation + (1 - correlation) * np.eye(5))
    data, points = (np.c_[rng.random(size), 0.5 + h * rng.normal(size=(size, 4))] for size in [12, 7])
    points[:2, 0], points[2:5, 3] = [0, 1], points[2:5, 3] + h * np.array([5, -10, 25])
    check(data, points, matrix, "gaussian", DOMAINS[name], 4 + int(40 * h), rng, ["tiles", "tree"], [0, 1e-6, 0.1])


@pytest.mark.parametrize("name", ["low", "high", "both", "periodic"])
def test_leaving_out_the_row_that_an_exponential_kernels_images_come_from(name):
    data = np.array([0, 0.4, 0.5, 0.6, 1])
    logs = reference_domain.log_kernels(data, data, 1e-4, "exponential", **DOMAINS[name])
    kde = parzen.KDE(data, 1e-4, kernel="exponential", **DOMAINS[name])
    assert_within(kde.loo_logpdf(), reference.log_mean(logs, 1 - np.eye(5)), 1e-6)


@pytest.mark.parametrize("name", list(DOMAINS))
@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_an_adaptive_estimate_does_not_depend_on_the_units(name, unit, rng):
    data, points = rng.random((2, 300, 2))

    def scores(unit):
        scaled = {
            key: {k: [end and end * unit for end in ends] for k, ends in axes.items()}
            for key, axes in DOMAINS[name].items()
        }
        kde = reference_domain.adapted(
            parzen.KDE(data * unit, TILTED * (unit / 20) ** 2, **scaled), np.random.default_rng(0)
        )[0]
        return np.r_[kde.logpdf(points * unit), kde.loo_logpdf()] + 2 * np.log(unit)

    assert_allclose(scores(unit), scores(1), rtol=0, atol=2e-6)


@pytest.mark.parametrize("name", ["both", "periodic"])
@pytest.mark.parametrize(("kernel", "far", "reach"), [("gaussian", 100, 150), ("exponential", 300, 500)])
@pytest.mark.parametrize("shape", [np.eye(2), TILTED])
def test_an_outlier_along_a_free_axis(name, kernel, far, reach, shape, rng):
    data = rng.random((6, 2))
    data[0, 1] = far
    check(data, np.array([[0.3, -far], [0, far / 2], [1, 0.5]]), 0.04 * shape, kernel, DOMAINS[name], reach, rng)


@pytest.mark.parametrize("kernel", ["gaussian", "exponential"])
def test_a_sentinel_beside_an_angle_is_not_refused(kernel, rng):
    data = np.c_[rng.random(30), np.r_[999_999, rng.random(29)]]
    kde = parzen.KDE(data, 0.04 * TILTED, kernel=kernel, periodic={0: (0, 1)})
    gap = (999_999 - data[1:, 1].max()) / np.sqrt(0.04 * TILTED[1, 1])  # from the line of the images
    assert_allclose(kde.loo_logpdf()[0], -(gap**2) / 2 if kernel == "gaussian" else -gap, rtol=1e-5)
    assert kde.levels(0.5) > 0
    assert kde.stderr([0, 5e5]) == 0


def test_a_very_distant_bound_changes_nothing(rng):
    data, x = rng.random(5), np.linspace(0, 1, 20_000)
    near, far = (parzen.KDE(data, 0.2, bounds=(0, high)) for high in [None, 1e15])
    assert_allclose(far.pdf(x), near.pdf(x), rtol=2e-6)
    assert_allclose(far.sample(200, 1), near.sample(200, 1), rtol=1e-12)


@pytest.mark.every_isa
@pytest.mark.parametrize("argument", ["bounds", "periodic"])
@pytest.mark.parametrize("width", [0.12, 0.26, 1, 3, 5, 7.9, 11.9, 13, 23.9])
def test_a_short_closed_axis_among_many(argument, width, rng):
    domain, bandwidth = {argument: {2: (1e3, 1e3 + 2)}}, np.array([0.3, 1, 2 / width, 0.5, 2])
    points = np.c_[rng.random((8, 2)), 1e3 + np.r_[0, 2, 0, 2, 2 * rng.random(4)], rng.random((8, 2))]
    points[2:5, 0] += [4, 30, -2]
    for size, spread in [(5, 1e-3), (300 if width > 2 else 21, 2)]:
        data = rng.random((size, 5)) * [1, 1, spread, 1, 1] + [0, 0, 1e3, 0, 0]
        check(data, points, bandwidth, "gaussian", domain, 2 + int(9 / width), rng, ["tiles", "tree"], [0, 1e-6, 0.1])


@pytest.mark.every_isa
@pytest.mark.parametrize("name", ["both", "periodic"])
@pytest.mark.parametrize("engine", ["tiles", "tree"])
def test_a_short_axis_with_clusters_ties_and_three_bandwidths(name, engine, rng):
    data = np.c_[rng.random(1500) ** 8, 0.2 * rng.normal(size=(1500, 3)) + rng.integers(0, 3, (1500, 1))]
    data[:400] = data[0]
    points = np.r_[np.c_[rng.random(20), data[-20:, 1:]], [[np.nan, 0, 0, 0], [0.5, np.inf, 0, 0]]]
    kde = ENGINES[engine](data, 0.2, **DOMAINS[name])
    for scales in [np.ones(1500), rng.choice([0.5, 1, 1.7], 1500)]:
        kde._build(kde._bandwidth, _core.Adaptation(np.empty(0), np.empty(0), scales))
        logs = np.empty((20, 1500))
        for scale in np.unique(scales):
            rows = scales == scale
            logs[:, rows] = reference_domain.log_kernels(data[rows], points[:20], 0.2 * scale, **DOMAINS[name])
        assert_within(kde.logpdf(points), np.r_[reference.log_mean(logs, 1), np.nan, -np.inf], 1e-6)


@pytest.mark.parametrize("h", [0.01, 0.05, 0.6])
def test_twelve_limited_axes(h, rng):
    data, repeats = rng.random((8, 12)), rng.integers(1, 3, 8)
    domains = [DOMAINS[name] for name in ["low", "both", "periodic"] * 4]
    ranges = {key: {k: one[key][0] for k, one in enumerate(domains) if key in one} for key in ["bounds", "periodic"]}
    kde, centres, factors, scales = reference_domain.adapted(parzen.KDE(data, h, repeats=repeats, **ranges), rng)

    def log_kernel(centre, scale):
        axes = zip(centre, data.T, domains, strict=True)
        return sum(reference_domain.log_kernels([c], x, h * scale, **one, reach=9) for c, x, one in axes)

    logs = np.hstack(list(map(log_kernel, centres, scales)))
    assert_within(kde.logpdf(data), reference.log_mean(logs, factors * repeats), 1e-6)
    assert_within(kde.loo_logpdf(), reference.log_mean(logs, factors * (repeats - np.eye(8))), 1e-6)


def test_too_many_images_are_refused():
    with pytest.raises(ValueError, match="limit of 100000 images"):
        parzen.KDE(np.eye(12), 0.2 * np.eye(12) + 0.1, bounds=dict.fromkeys(range(12), (0, 1))).pdf(np.zeros(12))
    with pytest.raises(ValueError, match="limit of 100000 images"):
        parzen.KDE([0.5], 1e9, periodic=(0, 1)).pdf(0)


@pytest.mark.parametrize("name", ["square", "torus"])
def test_integrates_to_one_with_any_matrix_and_adaptation(name, rng):
    kde = parzen.KDE(rng.random((10, 2)) ** 2, 0.03 * TILTED, **DOMAINS[name])
    middles = (np.arange(60) + 0.5) / 60
    for estimate in [kde, reference_domain.adapted(kde, rng)[0]]:
        assert_allclose(estimate.pdf(np.dstack(np.meshgrid(middles, middles)).reshape(-1, 2)).mean(), 1, rtol=1e-6)


def test_a_users_kernel_with_a_ring_and_power_tails(rng):
    data, x = rng.random(7), np.linspace(0, 1, 9)
    kde = parzen.KDE(data, 0.1, kernel=lambda r: r**2 / (1 + r**6), periodic=(0, 1))
    r = (x[:, None, None] - data[:, None] + np.arange(-5000, 5001)) / 0.1
    assert_allclose(kde.pdf(x), (r**2 / (1 + r**6)).sum(2).mean(1) / (0.1 * np.pi / 3), rtol=1e-6)


@pytest.mark.parametrize("name", ["periodic", "both"])
@pytest.mark.parametrize("h", [0.003, 0.4])
def test_cauchy_tails_on_a_closed_axis(name, h, rng):
    kde = parzen.KDE(rng.random(6), h, kernel=lambda r: 1 / (1 + r * r), **DOMAINS[name])
    (kde, centres, factors, scales), period = reference_domain.adapted(kde, rng), 1 if name == "periodic" else 2
    x, rho = np.r_[0, 1, kde.data[:, 0]][:, None], np.exp(-2 * np.pi * h * scales / period)
    angles = [2 * np.pi * (y - centres.T) / period for y in [x, -x][:period]]
    values = sum((1 - rho**2) / (1 + rho**2 - 2 * rho * np.cos(angle)) for angle in angles) / period
    assert_allclose(kde.pdf(x), values @ factors / factors.sum(), rtol=1e-6)
    others = factors * (1 - np.eye(6))
    assert_within(kde.loo_logpdf(), np.log((values[2:] * others).sum(1) / others.sum(1)), 1e-6)
    assert_allclose(kde.probability(0.3, 0.3 + 2.0**-30), 2.0**-30 * kde.pdf(0.3), rtol=2e-6)
    assert_allclose(kde.probability([0, 0.3], [0.3, 1]).sum(), 1, rtol=1e-6)
    shares = factors / factors.sum()
    variance = (values - (values @ shares)[:, None]) ** 2 @ shares**2 / (1 - shares @ shares)
    assert_allclose(kde.stderr(x), np.sqrt(variance), rtol=1e-4)


def test_points_outside_and_not_finite():
    kde = parzen.KDE([[0.5, 0.5]], 0.2, **DOMAINS["mixed"])
    values = kde.pdf([[-1e-300, 0.5], [np.inf, 0.5], [np.nan, 0.5], [-1, np.nan], [0.1, 0.25], [0.1, -7.75]])
    assert_array_equal(values[:4], [0, 0, np.nan, np.nan])
    assert values[4] == values[5] > 0
    assert kde.pdf(np.empty((0, 2))).shape == (0,)


def test_periodic_data_are_wrapped_and_absent_rows_may_lie_anywhere():
    options = {"weights": [1, 0, 2, 3], "repeats": [2, 1, 1, 1], "periodic": (0, 360)}
    given_, wrapped = parzen.KDE([-10, 5, 725, 20], 9.0, **options), parzen.KDE([350, 5, 5, 20], 9.0, **options)
    assert_array_equal(given_.loo_logpdf(), wrapped.loo_logpdf())
    assert parzen.KDE([-1, 1, 2], 1.0, weights=[0, 1, 1], bounds=(0, None)).loo_logpdf()[0] == -np.inf


def test_names_and_pickles(rng):
    frame = pd.DataFrame(rng.random((9, 2)), columns=[1, 0])
    kde = pickle.loads(pickle.dumps(parzen.KDE(frame, 0.2, bounds={0: (0, None)}, periodic={1: (0, 1)})))
    assert (kde.bounds, kde.periodic) == ({1: (0, np.inf)}, {0: (0, 1)})
    assert_array_equal(
        kde.pdf(frame), parzen.KDE(frame.values, 0.2, bounds=kde.bounds, periodic=kde.periodic).pdf(frame)
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": {1: (0, 2)}}, "3 at row 1, column 1, outside the bounds"),
        ({"bounds": (0, 9)}, "bounds must be a dict"),
        ({"bounds": {0: 0}}, "a pair"),
        ({"bounds": {0: (9, 0)}}, "low < high"),
        ({"bounds": {0: (np.nan, 9)}}, "low < high"),
        ({"bounds": {2: (0, 9)}}, "axis 2"),
        ({"bounds": {1: (0, 9), -1: (0, 9)}}, "twice"),
        ({"periodic": {0: (0, None)}}, "two finite ends"),
        ({"bounds": {0: (0, 9)}, "periodic": {0: (0, 9)}}, "both name"),
        ({"progress": "yes"}, "progress"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        parzen.KDE([[0, 1], [2, 3]], 1.0, **options)
