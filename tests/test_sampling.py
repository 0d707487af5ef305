"""Draws from a kernel estimate. Each test is seeded and would fail by chance once in a thousand seeds."""

import numpy as np
import pytest
import reference_domain
from numpy.testing import assert_allclose, assert_array_equal
from reference import KERNELS, PROFILES
from scipy import stats
from threadpoolctl import threadpool_limits

import parzen

CUSTOM = {"ring": lambda r: 1.0 * ((r > 2) & (r < 3)), "student": lambda r: (1 + r * r) ** -4}
SHAPES = {**PROFILES, **CUSTOM, "gaussian": lambda r: np.exp(-r * r / 2), "exponential": lambda r: np.exp(-r)}


@pytest.mark.parametrize("name", [*KERNELS, *CUSTOM])
@pytest.mark.parametrize("d", [1, 2, 5])
def test_radius_and_direction_under_a_full_matrix(name, d, rng):
    lower = np.tril(rng.normal(size=(d, d)), -1) + np.diag(rng.uniform(1, 2, d))
    draws = parzen.KDE(np.full((1, d), 7.0), lower @ lower.T, kernel=CUSTOM.get(name, name)).sample(30_000, rng)
    u = np.linalg.solve(lower, draws.T - 7).T
    radii = 2 * np.abs(u).max(1) if name == "box" else np.linalg.norm(u, axis=1)
    r = (np.arange(40_000) + 0.5) / 1000
    mass = np.cumsum(r ** (d - 1) * SHAPES[name](r), dtype=float)
    assert stats.kstest(radii, lambda x: np.interp(x, r + 0.0005, mass / mass[-1])).pvalue > 1e-3
    directions = u / np.linalg.norm(u, axis=1, keepdims=True)
    assert_allclose(directions.mean(0), 0, atol=0.025)
    assert_allclose(directions.T @ directions / len(u), np.eye(d) / d, atol=0.01)


def test_normal_draws_are_right_in_the_tails():
    edges = np.r_[-np.inf, np.linspace(-4.4, 4.4, 177), np.inf]
    counts = np.histogram(parzen.KDE([0.0], 1.0).sample(4_000_000, 1), edges)[0]
    assert stats.chisquare(counts, 4e6 * np.diff(stats.norm.cdf(edges))).pvalue > 1e-3


def test_rows_are_picked_by_weight_and_repeats(rng):
    weights, repeats = rng.choice([0, 1e-12, 1, 30], 200), rng.integers(0, 4, 200)
    draws = parzen.KDE(np.arange(200), 0.01, weights=weights, repeats=repeats).sample(200_000, rng)
    counts, mass = np.bincount(draws[:, 0].round().astype(int), minlength=200), weights * repeats
    assert not counts[mass < 1].any()
    assert stats.chisquare(counts[mass >= 1], 200_000 * mass[mass >= 1] / mass[mass >= 1].sum()).pvalue > 1e-3


@pytest.mark.parametrize("kernel", ["gaussian", "cosine"])
def test_draws_follow_the_density_on_a_limited_domain_with_adaptation(kernel, rng):
    matrix = [[0.2, 0.15], [0.15, 0.2]]
    kde = parzen.KDE(rng.random((30, 2)) ** 2, matrix, kernel=kernel, bounds={0: (0, 1)}, periodic={1: (0, 1)})
    kde = reference_domain.adapted(kde, rng)[0]
    middles = (np.arange(60) + 0.5) / 60
    density = kde.pdf(np.dstack(np.meshgrid(middles, middles, indexing="ij")).reshape(-1, 2))
    cells = density.reshape(6, 10, 6, 10).sum((1, 3)).ravel()
    counts = np.histogramdd(kde.sample(100_000, rng), 6, [(0, 1)] * 2)[0].ravel()
    assert stats.chisquare(counts, 100_000 * cells / cells.sum()).pvalue > 1e-3


def test_seeds_and_generators():
    kde, generator = parzen.KDE([0.0, 1, 3], 1.0), np.random.default_rng(5)
    with threadpool_limits(1):
        serial = kde.sample(50_000, 5)
    assert_array_equal(kde.sample(50_000, generator), serial)
    assert len(np.unique(np.r_[serial, kde.sample(50_000, generator)])) == 100_000
    assert kde.sample(0).shape == (0, 1)


@pytest.mark.parametrize(
    ("arguments", "message"), [((-1,), "n must"), ((2.5,), "n must"), ((10**12,), "2\\^31"), ((3, "a"), "rng must")]
)
def test_bad_arguments(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        parzen.KDE([0.0], 1.0).sample(*arguments)
