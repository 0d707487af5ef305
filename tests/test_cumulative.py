"""cdf, sf, ppf and probabilities in one dimension."""

import numpy as np
import pytest
import reference_domain
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import COMPACT, KERNELS, PROFILES
from scipy import special, stats

import parzen

DOMAINS = [{}, {"bounds": (0, None)}, {"bounds": (None, 1)}, {"bounds": (0, 1)}, {"periodic": (0, 1)}]
NODES, WEIGHTS = np.polynomial.legendre.leggauss(10)


def kernel_tail(kernel, u):
    """The mass above u >= 0."""
    if kernel not in COMPACT:
        return special.ndtr(-u) if kernel == "gaussian" else np.exp(-u) / 2
    if kernel == "box":
        return np.maximum(0.5 - u, 0)
    near, tail = u < 1, np.zeros(u.shape)
    rest = 1 - np.r_[0, u[near]]
    areas = rest * (PROFILES[kernel](1 - rest[:, None] * (NODES + 1) / 2) @ WEIGHTS)
    tail[near] = areas[1:] / areas[0] / 2
    return tail


def mass(low, high, centres, h, weights, kernel="gaussian", bounds=None, periodic=None, reach=2):
    ends = [[np.asarray(end, float)] for end in np.broadcast_arrays(low, high)]
    if bounds or periodic:
        ends = [reference_domain.axis_images(end, *(bounds or periodic), bool(periodic), reach) for (end,) in ends]
    a, b = np.sort((np.array(ends)[..., None] - centres) / h, axis=0)
    above_a, above_b = kernel_tail(kernel, np.abs(a)), kernel_tail(kernel, np.abs(b))
    return (
        np.where((a < 0) & (b > 0), 1 - above_a - above_b, np.abs(above_a - above_b)).sum(0) @ weights / weights.sum()
    )


def ends_of(domain):
    low, high = domain.get("bounds") or domain.get("periodic") or (None, None)
    return -np.inf if low is None else low, np.inf if high is None else high


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("domain", DOMAINS, ids=str)
def test_both_tails_and_intervals(kernel, domain, rng):
    data, weights = np.r_[rng.beta(9, 9, 400), np.full(100, 0.4)], rng.random(500) ** 6
    low, high = ends_of(domain)
    steps = np.array([0.004, 0.3])
    x = np.sort(np.clip(np.r_[rng.random(9), data.min() - steps, data.max() + steps], low, high))
    for h, rtol in [(0.01, 1e-6), (0.1, 0)]:
        kde = parzen.KDE(data, h, kernel=kernel, weights=weights, rtol=rtol, **domain)
        options = {"centres": data, "h": h, "weights": weights, "kernel": kernel, "reach": 4, **domain}
        within = {"rtol": max(rtol, 1e-11), "atol": 1e-300}
        assert_allclose(kde.cdf(x), mass(low, x, **options), **within)
        assert_allclose(kde.sf(x), mass(x, high, **options), **within)
        assert_allclose(kde.probability(x[:-1], x[1:]), mass(x[:-1], x[1:], **options), **within)


@pytest.mark.parametrize("kernel", KERNELS[1:])
@pytest.mark.parametrize("domain", DOMAINS, ids=str)
@pytest.mark.parametrize(("shape", "h"), [(9, 0.002), (1, 0.05), (2, 1.3)])
def test_many_points_are_swept(kernel, domain, shape, h, rng):
    data, weights = np.r_[rng.beta(shape, shape, 150), np.full(50, 0.4)], rng.random(200) ** 6 if h < 1 else None
    kde = parzen.KDE(data, h, kernel=kernel, weights=weights, **domain)
    options = {"centres": data, "h": h, "weights": np.ones(200) if weights is None else weights, "kernel": kernel}
    if shape == 1:
        kde, centres, factors, scales = reference_domain.adapted(kde, rng)
        options |= {"centres": centres[:, 0], "h": h * scales, "weights": weights * factors}
    options |= {"reach": 30 if h > 1 and kernel == "exponential" else 3, **domain}
    low, high = ends_of(domain)
    edges = np.geomspace(1e-7, 0.1, 7)
    some = np.r_[edges, 1 - edges, 0.4, data.min() - 0.4 * h, rng.uniform(-0.1, 1.1, 12)]
    some = some[(some > low) & (some < high)]
    x = np.r_[some, rng.uniform(-1, 2, 3000), high, low, np.nan]
    below, above = kde.cdf(x), kde.sf(x)
    assert_allclose(below[: len(some)], mass(low, some, **options), rtol=1e-6, atol=1e-300)
    assert_allclose(above[: len(some)], mass(some, high, **options), rtol=1e-6, atol=1e-300)
    assert_allclose((below + above)[:-1], 1, rtol=2e-6)
    assert_array_equal([below[-3:], above[-3:]], [[1, 0, np.nan], [0, 1, np.nan]])
    assert (np.diff(below[np.argsort(x[:-1])]) >= 0).all()


def test_a_kernel_that_passes_the_seam_by_less_than_an_ulp():
    centre, end = 1e8 + 9.9, 1e8 + 10
    kde = parzen.KDE([centre], 0.1, kernel="tophat", periodic=(1e8, end), rtol=1e-3)
    assert_allclose(kde.cdf(np.full(50, 1e8 + 3)), (0.1 - (end - centre)) / 0.2, rtol=1e-3)


@pytest.mark.every_isa
@pytest.mark.parametrize("domain", DOMAINS, ids=str)
@pytest.mark.parametrize("rtol", [1e-9, 1e-6])
def test_a_large_call_and_a_single_point_of_an_adaptive_estimate(domain, rtol, rng):
    data, repeats = np.r_[rng.beta(1, 60, 3000), rng.beta(60, 30, 2000)], rng.integers(1, 4, 5000)
    kde = parzen.KDE(data, 0.006, repeats=repeats, rtol=rtol, **domain)
    kde, centres, factors, scales = reference_domain.adapted(kde, rng)
    low, high = ends_of(domain)
    x = np.linspace(max(low, -0.5), min(high, 1.5), 100_001)
    options = {"centres": centres[:, 0], "h": 0.006 * scales, "weights": repeats * factors, "reach": 1, **domain}
    some = np.r_[1, -2, : len(x) : 4000]
    below, above = kde.cdf(x), kde.sf(x)
    assert_allclose(below[some], mass(low, x[some], **options), rtol=rtol, atol=1e-300)
    assert_allclose(above[some], mass(x[some], high, **options), rtol=rtol, atol=1e-300)
    assert_allclose([kde.cdf(point) for point in x[some]], below[some], rtol=rtol, atol=1e-300)
    assert np.diff(below).min() >= -3e-16
    assert_array_equal(kde.cdf(x), below)


@pytest.mark.parametrize("shift", [0, 2.0**40])
def test_heavy_tailed_data_and_large_offsets(shift, rng):
    data = rng.standard_cauchy(20_000) + shift
    x = np.r_[data.min() - 0.1, data.max(), np.nan, data]
    right = mass(-np.inf, x[:40], data, 0.02, np.ones(len(data)))
    assert_allclose(parzen.KDE(data, 0.02).cdf(x)[:40], np.where(np.isnan(x[:40]), np.nan, right), rtol=1e-6)


@pytest.mark.parametrize("kernel", ["gaussian", "triangular", "box", lambda r: np.exp(-(r**4))])
@pytest.mark.parametrize("count", [1, 20_000])
def test_narrow_intervals_keep_their_relative_accuracy(kernel, count):
    kde = parzen.KDE([0.0, 0.3, 0.5], 0.7, kernel=kernel, bounds=(0, 1))
    x = np.r_[1e-200, np.linspace(0.1, 1, count - 1)]
    assert_allclose(kde.cdf(x)[0], 1e-200 * kde.pdf(0), rtol=2e-6)
    assert_allclose(kde.probability(0.25, 0.25 + 2.0**-50), 2.0**-50 * kde.pdf(0.25), rtol=2e-6)
    assert_allclose(kde.ppf(x)[0], 1e-200 / kde.pdf(0), rtol=2e-6)


@pytest.mark.parametrize(
    ("profile", "law"),
    [
        (lambda r: 1 / (1 + r * r), stats.cauchy()),
        (lambda r: 1e9 * np.exp(-r * r * 50), stats.norm(0, 0.1)),
        (lambda r: r < 3, stats.uniform(-3, 6)),
        (lambda r: np.sqrt(np.maximum(1 - r * r, 0)), stats.semicircular()),
        (lambda r: r * r * np.exp(-r), stats.dgamma(3)),
    ],
)
def test_a_users_kernel(profile, law):
    kde, q = parzen.KDE([0.0], 1.0, kernel=profile), np.r_[1e-7, 0.01, 0.3, 0.6, 0.99]
    q = q if np.isfinite(law.ppf(0)) else np.r_[1e-40, q]
    assert_allclose(kde.cdf(law.ppf(q)), q, rtol=1e-6)
    assert_allclose(kde.sf(-law.ppf(q)), q, rtol=1e-6)
    assert_allclose(kde.ppf(q), law.ppf(q), rtol=1e-6)


@given(
    seed=st.integers(0, 2**32),
    n=st.integers(1, 200),
    kernel=st.sampled_from(KERNELS),
    domain=st.sampled_from(DOMAINS),
    log_h=st.floats(-3, 0.3),
)
def test_ppf_inverts_cdf(seed, n, kernel, domain, log_h):
    rng = np.random.default_rng(seed)
    kde = parzen.KDE(rng.random(n) ** 3, 10**log_h, kernel=kernel, weights=rng.random(n), **domain)
    q = np.r_[1e-7, rng.random(20), 1 - 1e-7]
    x = kde.ppf(q)
    assert_allclose(kde.cdf(x), q, rtol=2e-6)
    assert_allclose(kde.sf(x), 1 - q, rtol=2e-6)


@pytest.mark.parametrize("bounds", [None, (0, None)])
def test_points_that_are_spread_like_the_data(bounds, rng):
    data, x, weights = rng.exponential(size=(3, 40_000))
    kde, some = parzen.KDE(data, 0.1, weights=weights, bounds=bounds), np.argsort(x)[[0, 1, 9, 20_000, -9, -1]]
    low = -np.inf if bounds is None else 0
    assert_allclose(kde.cdf(x)[some], mass(low, x[some], data, 0.1, weights, bounds=bounds), rtol=1e-6)
    assert_allclose(kde.sf(x)[some], mass(x[some], np.inf, data, 0.1, weights, bounds=bounds), rtol=1e-6)


def test_many_quantiles_and_far_ones(rng):
    kde, q = parzen.KDE(rng.normal(size=3000), 0.2), np.r_[1e-290, 1e-20, rng.random(20_000)]
    assert_allclose(kde.cdf(kde.ppf(q)[:200]), q[:200], rtol=2e-6)


@pytest.mark.parametrize("kernel", ["gaussian", "triweight", "exponential"])
@pytest.mark.parametrize("domain", DOMAINS[::2], ids=str)
def test_samples_follow_the_cdf(kernel, domain, rng):
    kde = parzen.KDE(rng.random(40) ** 2, 0.2, kernel=kernel, weights=rng.random(40), **domain)
    assert stats.kstest(kde.sample(10_000, rng)[:, 0], kde.cdf).pvalue > 1e-3


def test_a_heavy_source_on_the_rim_does_not_swamp_light_ones():
    data, weights = np.r_[np.linspace(0, 0.5, 63), 1 - 1e-7], np.r_[np.full(63, 1e-25), 1]
    kde = parzen.KDE(data, 1.0, kernel="triweight", weights=weights)
    assert_allclose(kde.cdf([0.0]), mass(-np.inf, [0.0], data, 1.0, weights, "triweight"), rtol=1e-6)


def test_ends_of_the_support_and_values_that_are_not_finite():
    assert_array_equal(parzen.KDE([0.0, 1], 1.0).ppf([0, 1, np.nan]), [-np.inf, np.inf, np.nan])
    assert_array_equal(parzen.KDE([0.0, 1], 1.0, bounds=(0, None)).ppf([0, 1]), [0, np.inf])
    assert_array_equal(parzen.KDE([0.0, 1], 1.0, kernel="box").ppf([[0, 1]]), [[-0.5, 1.5]])
    kde = parzen.KDE([0.0, 1], 1.0, bounds=(0, None))
    assert_array_equal(kde.cdf([-np.inf, -1, 0, 1e308, np.inf, np.nan]), [0, 0, 0, 1, 1, np.nan])
    assert_array_equal(kde.probability([None, 2, -9, np.nan], [None, 2, -1, 1]), [1, 0, 0, np.nan])
    assert kde.cdf([]).shape == kde.ppf([]).shape == (0,)


def test_arcs():
    kde = parzen.KDE([1.0, 359], 5.0, periodic=(0, 360))
    right = special.ndtr(9 / 5) - special.ndtr(-11 / 5)
    assert_allclose(kde.probability([350, -10, 710], [10, 10, 730]), right)
    assert_allclose(kde.probability([10, 0, -180, 0, 360], [350, 360, 900, 0, 0]), [1 - right, 1, 1, 0, 0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: parzen.KDE([[0, 1]], 1.0).cdf([0, 0]), "take a marginal"),
        (lambda: parzen.KDE([0], 1.0).ppf(95), "q must be from 0 to 1"),
        (lambda: parzen.KDE([0], 1.0).probability(1, 0), "low must not be above high"),
        (lambda: parzen.KDE([0], 1.0).probability([0, 1], [1, 2, 3]), "as many of each"),
        (lambda: parzen.KDE([0], 1.0).probability(0, 1, atol=0), "atol must"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.every_isa
def test_normal_tails_are_exact_to_rounding():
    t = np.r_[np.linspace(0, 37, 200), 1e-9, 5]
    found = parzen.KDE([[0.0, 0.0]], 1.0).probability(np.c_[t, np.full(len(t), -np.inf)], None)
    assert_allclose(found / special.ndtr(-t), 1, rtol=0, atol=37**2 * 5e-16)
    assert_allclose(found[t < 3], special.ndtr(-t[t < 3]), rtol=5e-15)


@pytest.mark.parametrize("period", [1e6, 1e9])
def test_a_narrow_interval_across_a_long_period(period):
    kde = parzen.KDE([period], 1.0, periodic=(0, period))
    assert_allclose(kde.probability(0.5, 0.5 + 2.0**-37), 2.0**-37 * stats.norm.pdf(0.5), rtol=1e-6)
