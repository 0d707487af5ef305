"""Kernel constants, and a user's own kernel."""

import math
import pickle

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from reference import ENGINES, KERNELS, assert_within

import parzen


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("d", [1, 2, 3, 7, 60])
def test_normalised_in_every_dimension(kernel, d):
    peak = parzen.KDE(np.zeros((1, d)), 1.0, kernel=kernel, rtol=0).logpdf(np.zeros((1, d)))
    assert_allclose(peak, -reference.log_volume(kernel, d), rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    ("kernel", "roughness", "variance"),
    [
        ("box", 1, 1 / 12),
        ("tophat", 1 / 2, 1 / 3),
        ("epanechnikov", 3 / 5, 1 / 5),
        ("biweight", 5 / 7, 1 / 7),
        ("triweight", 350 / 429, 1 / 9),
        ("triangular", 2 / 3, 1 / 6),
        ("cosine", np.pi**2 / 16, 1 - 8 / np.pi**2),
        ("exponential", 1 / 4, 2),
        (lambda r: 5 * np.exp(-2 * r), 1 / 2, 1 / 2),
    ],
)
def test_rules_keep_the_smoothness(kernel, roughness, variance):
    ratio = parzen.KDE([0, 1, 3], "scott", kernel=kernel).bandwidth / parzen.KDE([0, 1, 3], "scott").bandwidth
    assert_allclose(ratio, (roughness / variance**2 * 2 * np.sqrt(np.pi)) ** 0.2, rtol=1e-12)


def smooth_bump(r):
    return 7 * np.maximum(1 - r * r, 0) ** 2


@pytest.mark.every_isa
@pytest.mark.parametrize(
    ("profile", "kernel"),
    [
        (smooth_bump, "biweight"),
        (lambda r: r < 1, "tophat"),
        (lambda r: 1 - r if r < 1 else 0, "triangular"),
        (lambda r: math.exp(-r * r / 2), "gaussian"),
        (lambda r: 1e-30 * np.exp(-r), "exponential"),
    ],
)
@pytest.mark.parametrize(("d", "engine"), [(1, "tree"), (3, "tiles"), (12, "tree")])
def test_own_kernel_equals_the_built_in_one(profile, kernel, d, engine, rng):
    data, weights, h = np.round(rng.normal(size=(300, d)), 1), rng.random(300), 0.7 * d**0.7
    kde = ENGINES[engine](data, h, kernel=profile, weights=weights)
    points = rng.normal(size=(40, d))
    assert_within(kde.logpdf(points), reference.logpdf(data, points, h, kernel, weights), 1e-9)
    if kernel in ("gaussian", "exponential"):
        assert_within(kde.loo_logpdf()[:30], reference.loo_logpdf(data, h, kernel, weights, rows=np.arange(30)), 1e-9)


@pytest.mark.parametrize(
    ("profile", "x", "right"),
    [
        (lambda r: 1 / (1 + r * r), 1e6, 1 / (np.pi * (1 + 1e12))),
        (lambda r: np.exp(r) / (1 + np.exp(r)) ** 2, 0.0, 0.25),
        (lambda r: 1 / math.cosh(r), 0.0, 1 / np.pi),
        (lambda r: (r > 2.5) & (r < 2.7), 2.6, 2.5),
        (lambda r: np.where(r < 0.3, 3, r <= 1), 1.0, 1 / 3.2),
        (lambda r: r < 1e-6, 0.0, 5e5),
    ],
)
def test_unusual_windows(profile, x, right):
    assert_allclose(parzen.KDE([0.0], 1.0, kernel=profile).pdf(x), right, rtol=1e-10)


def test_kernel_of_infinite_variance_gets_a_bandwidth():
    ratio = (
        parzen.KDE([0, 1, 3], "scott", kernel=lambda r: 1 / (1 + r * r)).bandwidth
        / parzen.KDE([0, 1, 3], "scott").bandwidth
    )
    assert_allclose(ratio, 0.6745, rtol=0.03)


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        ("gauss", "kernel 'gauss' is unknown; use gaussian"),
        (3, "kernel must be a name or a function"),
        (lambda r: 1 - r * r, "kernel must be finite and non-negative"),
        (lambda r: np.sqrt(0.7 - r), "kernel must be finite and non-negative"),
        (lambda r: 1 / r, "kernel must be finite and non-negative"),
        (lambda r: 0 * r, "kernel is zero everywhere"),
        (lambda r: 1.0, "kernel is not integrable"),
        (lambda r: 1 / (1 + r * r), "kernel is not integrable in 2"),
        (lambda r: "one", "kernel's result must hold real numbers"),
    ],
)
def test_invalid_windows(kernel, message):
    with pytest.raises((ValueError, TypeError), match=message):
        parzen.KDE([[0.0, 0.0]], 1.0, kernel=kernel)


def test_an_error_in_the_kernel_reaches_the_caller(rng):
    broken = False

    def profile(r):
        if broken:
            raise ZeroDivisionError
        return smooth_bump(r)

    kde = parzen.KDE(rng.normal(size=2000), 1.0, kernel=profile)
    before = kde.loo_logpdf()
    broken = True
    with pytest.raises(ZeroDivisionError):
        kde.loo_logpdf()
    broken = False
    assert_array_equal(kde.loo_logpdf(), before)


def test_own_kernel_is_pickled_by_name():
    kde = parzen.KDE([0.0, 1.0], 2.0, kernel=smooth_bump)
    assert pickle.loads(pickle.dumps(kde)).pdf(0.3) == kde.pdf(0.3)
