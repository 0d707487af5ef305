"""parzen.scipy.gaussian_kde against SciPy's class, and against SciPy's own tests for it."""

import copy
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal

from parzen.scipy import gaussian_kde


def pair(*arguments, **options):
    return gaussian_kde(*arguments, **options), scipy.stats.gaussian_kde(*arguments, **options)


def test_scipys_own_tests_pass(tmp_path):
    tests = Path(scipy.stats.__file__).parent / "tests" / "test_kdeoth.py"
    if not tests.exists():
        pytest.skip("this SciPy was installed without its tests")
    script = f"""
import sys, pytest, scipy.stats, parzen.scipy
ours, calls = parzen.scipy.gaussian_kde, []
scipy.stats.gaussian_kde = ours
summed = ours._sum
ours._sum = lambda *a, **k: calls.append(1) or summed(*a, **k)
code = pytest.main([{str(tests)!r}, "-q", "-p", "no:cacheprovider", "--noconftest", "-m", "not xslow"])
sys.exit(code or len(calls) < 100)
"""
    result = subprocess.run([sys.executable, "-B", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.every_isa
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("d", "n"), [(1, 2), (1, 1500), (2, 700), (8, 300), (40, 100), (70, 200)])
def test_same_results(rng, d, n, weighted):
    data = (np.eye(d) + rng.normal(size=(d, d)) / (2 * d)) @ rng.normal(size=(d, n)) + 5
    ours, theirs = pair(data, "silverman", weights=rng.random(n) if weighted else None)
    points = 5 + 1.5 * rng.normal(size=(d, 300))
    assert_allclose(ours(points), theirs(points), rtol=1e-11, atol=1e-300)
    assert_allclose(ours.logpdf(50 * points), theirs.logpdf(50 * points), rtol=1e-12)
    assert_array_equal(ours.resample(5, seed=1), theirs.resample(5, seed=1))
    other = scipy.stats.gaussian_kde(points, 0.4, weights=rng.random(300))
    assert_allclose(ours.integrate_kde(other), theirs.integrate_kde(other), rtol=1e-11)
    normal = points[:, 0], np.triu(other.covariance)
    assert_allclose(ours.integrate_gaussian(*normal), theirs.integrate_gaussian(*normal), rtol=1e-11, strict=True)


@pytest.mark.every_isa
@pytest.mark.parametrize("d", [1, 2, 5])
def test_large_calls_keep_nine_digits(rng, d):
    ours, theirs = pair(rng.standard_t(3, (d, 4000)))
    points = rng.standard_t(2, (d, 4000))
    assert_allclose(ours.logpdf(points)[:300], theirs.logpdf(points[:, :300]), rtol=1e-13, atol=1e-9)


@pytest.mark.parametrize("points", [1, [1], [[1, 2, 3]], np.float32([1, 2]), np.zeros(0), np.longdouble([2])])
def test_same_shape_and_dtype(points):
    ours, theirs = pair([0, 1, 3])
    assert_allclose(ours(points), theirs(points), rtol=1e-13, strict=True)


@pytest.mark.parametrize("unit", [1e-155, 1e152])
def test_scales_beyond_the_cores_range(rng, unit):
    data = rng.normal(size=(1, 50)) * unit
    ours, theirs = pair(data)
    assert_allclose(ours(data), theirs(data), rtol=1e-12)


def test_nearly_singular_data_agree_as_far_as_their_rounding_allows(rng):
    x = rng.normal(size=200)
    data = np.array([x, x + 1e-7 * rng.normal(size=200), rng.normal(size=200)])
    ours, theirs = pair(data)
    assert_allclose(ours.logpdf(data), theirs.logpdf(data), atol=1e-6)


def test_changed_attributes_take_effect(rng):
    ours, theirs = pair(rng.normal(size=20))
    before = ours(0.5)
    ours.dataset += 1  # the two share it
    for kde in (ours, theirs):
        kde.set_bandwidth(0.2)
    assert ours(0.5) != before
    assert_allclose(ours(0.5), theirs(0.5), rtol=1e-13)


@pytest.mark.parametrize("attribute", ["cho_cov", "covariance"])
def test_a_changed_factor_counts_and_a_changed_covariance_does_not(rng, attribute):
    ours, theirs = pair(rng.normal(size=(2, 20)))
    ours([0, 1])
    for kde in (ours, theirs):
        setattr(kde, attribute, 2 * getattr(kde, attribute))
    assert_allclose(ours([0, 1]), theirs([0, 1]), rtol=1e-13)


def half_of_scott(kde):
    return kde.scotts_factor() / 2


@pytest.mark.parametrize("method", [None, "silverman", 0.3, half_of_scott])
def test_pickles_and_copies(rng, method):
    kde = gaussian_kde(rng.normal(size=(2, 30)), method)
    for twin in (pickle.loads(pickle.dumps(kde)), copy.deepcopy(kde)):
        twin.set_bandwidth()
        assert twin([0, 0]) == kde([0, 0])


def test_marginal_is_ours_and_keeps_rtol(rng):
    ours, theirs = pair(rng.normal(size=(3, 3000)))
    ours.rtol = 1e-6
    axes, points = np.array([-1]), rng.normal(size=3000)
    marginal = ours.marginal(axes)
    assert (type(marginal), marginal.rtol, axes[0]) == (gaussian_kde, 1e-6, -1)
    assert_allclose(marginal(points), theirs.marginal(2)(points), rtol=1e-6)


def test_points_that_are_not_finite():
    assert_array_equal(gaussian_kde([0, 1, 3])([np.nan, np.inf]), [np.nan, 0])


@pytest.mark.parametrize(("module", "library"), [("scipy", "scipy"), ("sklearn", "sklearn")])
def test_libraries_load_on_first_use_or_name_their_extra(module, library):
    script = f"""
import sys, parzen
assert not {{"scipy", "sklearn"}} & set(sys.modules)
sys.modules[{library!r}] = None
parzen.{module}
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert f"pip install 'parzen[{module}]'" in result.stderr.splitlines()[-1]
