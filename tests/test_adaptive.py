"""adaptive=True: a proper density, within rtol, and closer to the truth than a fixed bandwidth."""

import pickle

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import simpson
from scipy.stats import kstest, norm

from parzen import KDE


def spike_and_slab(rng, n, d=1):
    return np.where(rng.random((n, 1)) < 0.3, 2 + 0.05 * rng.normal(size=(n, d)), rng.normal(size=(n, d)))


def spike_and_slab_pdf(points):
    return 0.3 * norm.pdf(points, 2, 0.05).prod(-1) + 0.7 * norm.pdf(points).prod(-1)


@pytest.mark.every_isa
@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize("d", [1, 2, 4])
def test_it_is_the_stored_mixture(rng, d, kernel):
    x, points = spike_and_slab(rng, 200, d), 3 * rng.normal(size=(30, d))
    kde = KDE(x, adaptive=True, kernel=kernel)
    centres, _, scales = kde.__getstate__()["adaptation"]
    centres = x if centres is None else centres.reshape(x.shape)
    assert scales.max() > 2 * scales.min()
    parts = [
        reference.log_kernels(centres[scales == s], points, s * s * kde.bandwidth_matrix, kernel) for s in set(scales)
    ]
    reference.assert_within(kde.logpdf(points), reference.log_mean(np.hstack(parts), 1), 1e-6)
    assert_array_equal(pickle.loads(pickle.dumps(kde)).logpdf(points), kde.logpdf(points))


@pytest.mark.parametrize("domain", [{}, {"bounds": (-5, 5)}, {"periodic": (-1, 2.02)}])
def test_it_is_a_distribution(rng, domain):
    kde = KDE(spike_and_slab(rng, 500), adaptive=True, **domain)
    grid = kde.grid(4001)
    assert grid.density.min() >= 0
    assert_allclose(simpson(grid.density, x=grid.axes[0]), 1, rtol=1e-3)
    assert kstest(kde.sample(2000, rng=0).ravel(), kde.cdf).pvalue > 1e-3


def test_it_beats_every_fixed_bandwidth(rng):
    x, grid = spike_and_slab(rng, 2000), np.linspace(-5, 5, 2000)[:, None]
    fits = [KDE(x, adaptive=True)] + [KDE(x, h) for h in np.geomspace(0.005, 0.3, 25)]
    errors = [((fit.pdf(grid) - spike_and_slab_pdf(grid)) ** 2).sum() for fit in fits]
    assert errors[0] < 0.7 * min(errors[1:])


@pytest.mark.parametrize("d", [1, 2, 3, 8])
def test_it_predicts_new_data_better(rng, d):
    train, test = spike_and_slab(rng, 1000, d), spike_and_slab(rng, 1000, d)
    assert KDE(train, adaptive=True).logpdf(test).mean() > KDE(train).logpdf(test).mean() + 0.01 * d


@pytest.mark.parametrize("d", [1, 2, 4])
def test_order_units_and_repeats_do_not_matter(rng, d):
    x, repeats = spike_and_slab(rng, 300, d), rng.integers(0, 3, 300)
    rows = KDE(1e3 * rng.permutation(np.repeat(x, repeats, axis=0)) + 7, adaptive=True)
    assert_allclose(KDE(x, repeats=repeats, adaptive=True).pdf(x), 1e3**d * rows.pdf(1e3 * x + 7), rtol=1e-2)


def test_it_does_not_shrink_onto_rounded_values(rng):
    grid = np.linspace(-2, 2, 81)
    assert_allclose(KDE(np.round(rng.normal(size=20_000) * 2) / 2, adaptive=True).pdf(grid), norm.pdf(grid), atol=0.02)


def test_large_data(rng):
    grid = np.linspace(-4, 4, 801)[:, None]
    assert_allclose(KDE(spike_and_slab(rng, 100_000), adaptive=True).pdf(grid), spike_and_slab_pdf(grid), atol=0.06)


def test_the_widest_range_of_scales_fits_the_ladder(rng):
    x = np.r_[rng.random(70_000), 0.5 + 1e-3 * rng.normal(size=30_000)]
    kde = KDE(x, 0.003, adaptive=True, bounds=(0, 1))
    scales = kde.__getstate__()["adaptation"][2]
    assert scales.max() > 16 * scales.min()
    assert_allclose(kde.pdf([0.1, 0.5]), [0.7, 0.7 + 0.3 * norm.pdf(0, 0, 1e-3)], rtol=0.1)


def test_bad_arguments():
    with pytest.raises(TypeError, match="adaptive"):
        KDE([0.0, 1, 3], adaptive="yes")
    with pytest.raises(ValueError, match=r"column 0 is constant.*adaptive off"):
        KDE([1.0, 1.0], 0.5, adaptive=True)


def test_still_beats_a_fixed_bandwidth_on_large_samples(rng):
    points, errors = np.linspace(-5, 5, 1001), np.zeros(2)
    for _ in range(3):
        x = rng.normal(size=100_000)
        errors += [np.square(KDE(x, adaptive=flag).pdf(points) - norm.pdf(points)).sum() for flag in (False, True)]
    assert errors[1] < errors[0]
