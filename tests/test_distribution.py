"""Boxes, marginals, conditionals, levels and standard errors, against each other, quadrature and simulation."""

import pickle

import numpy as np
import pandas as pd
import pytest
import reference
import reference_domain
from numpy.testing import assert_allclose, assert_array_equal
from reference import KERNELS
from scipy import stats
from scipy.special import ndtr

import parzen

MATRIX = 0.04 * np.array([[1, 0.6, -0.4], [0.6, 1.3, 0.1], [-0.4, 0.1, 0.8]])
CUBE = {"bounds": {0: (0, 1), 2: (0, 1)}, "periodic": {1: (0, 1)}}


def student(r):
    return (1 + r * r) ** -6


def quadrature(low, high, nodes=40):
    """Points and weights of a Gauss-Legendre rule over a box."""
    x, w = np.polynomial.legendre.leggauss(nodes)
    index = np.indices([nodes] * len(low)).reshape(len(low), -1).T
    half = (np.array(high) - low) / 2
    return low + half * (x[index] + 1), (half * w[index]).prod(1)


@pytest.fixture(params=["diagonal", "full", "adaptive"])
def cube(request, rng):
    bandwidth = np.sqrt(np.diag(MATRIX)) if request.param == "diagonal" else MATRIX
    masses = {"weights": rng.random(12), "repeats": rng.integers(1, 4, 12)}
    kde = parzen.KDE(pd.DataFrame(rng.random((12, 3)), columns=list("abc")), bandwidth, rtol=1e-10, **masses, **CUBE)
    return reference_domain.adapted(kde, rng)[0] if request.param == "adaptive" else kde


class TestProbability:
    def test_against_quadrature(self, cube):
        is_exact = not cube.bandwidth_matrix[0, 1]
        points, weights = quadrature([0, -0.2, 0.3], [0.4, 0.3, 0.9], 14 if is_exact else 7)
        right = cube.pdf(points) @ weights
        assert_allclose(cube.probability([-5, 0.8, 0.3], [0.4, 0.3, 0.9]), right, atol=1e-9 if is_exact else 1e-4)

    def test_one_restricted_axis_is_exact(self, cube):
        assert_allclose(cube.probability(high={"c": [0.2, 0.7]}), cube.marginal("c").cdf([0.2, 0.7]), rtol=1e-9)
        assert cube.probability() == 1
        assert_array_equal(cube.probability({"a": [2, np.nan]}), [0, np.nan])

    def test_orthant_to_a_small_atol(self):
        kde = parzen.KDE([[0, 0]], [[1, 0.9], [0.9, 1]], kernel="epanechnikov")
        assert_allclose(kde.probability([0, 0], atol=1e-6), 0.25 + np.arcsin(0.9) / (2 * np.pi), atol=1e-6, rtol=0)

    @pytest.mark.parametrize("correlation", [1e-9, -0.3, 0.48, 0.76, -0.9, 0.999, -0.999999])
    def test_two_correlated_axes_are_exact(self, correlation, rng):
        matrix = np.array([[4, correlation], [correlation, 0.25]])
        low = rng.normal(size=(300, 2)) @ np.linalg.cholesky(matrix).T * rng.uniform(0, 3, (300, 1))
        high = low + rng.exponential(size=(300, 2)) * rng.choice([0.01, 1, np.inf], (300, 2))
        normal = stats.multivariate_normal(cov=matrix, abseps=1e-12)
        right = [normal.cdf(top, lower_limit=bottom) for bottom, top in zip(low, high, strict=True)]
        assert_allclose(parzen.KDE([[0, 0]], matrix).probability(low, high), right, atol=1e-11, rtol=0)

    @pytest.mark.every_isa
    @pytest.mark.parametrize(("d", "atol"), [(3, 1e-7), (4, 1e-6), (9, 1e-5), (33, 1e-4)])
    @pytest.mark.parametrize("strongest", [0.7, 0.999])
    def test_many_correlated_axes_keep_a_small_atol(self, d, atol, strongest, rng):
        """Given one common factor the axes are independent, so a rule along that factor gives the mass."""
        loadings, h = np.linspace(-0.6, strongest, d), rng.uniform(0.5, 2, d)
        matrix = (np.outer(loadings, loadings) + np.diag(1 - loadings**2)) * np.outer(h, h)
        data, weights = rng.normal(0, 0.5, (20, d)), rng.uniform(1, 2, 20)
        low, high = np.log(d) * h * rng.uniform(0.6, 1.5, (2, d)) * [[-1], [1]]
        low[1], high[2] = -np.inf, np.inf
        factor = np.linspace(-8, 8, 801)[:, None, None]
        below = [ndtr(((end - data) / h - loadings * factor) / np.sqrt(1 - loadings**2)) for end in (low, high)]
        right = 0.02 * stats.norm.pdf(factor.ravel()) @ (below[1] - below[0]).prod(2) @ weights / weights.sum()
        assert 0.05 < right < 0.95
        found = parzen.KDE(data, matrix, weights=weights).probability(low, high, atol=atol)
        assert_allclose(found, right, atol=atol, rtol=0)

    @pytest.mark.parametrize("correlation", [-0.4999999, 0.5, 1 - 1e-14])
    def test_orthant_of_a_nearly_singular_matrix(self, correlation):
        kde = parzen.KDE([[0, 0, 0]], correlation + (1 - correlation) * np.eye(3))
        right = 1 / 8 + 3 * np.arcsin(correlation) / (4 * np.pi)
        assert_allclose(kde.probability([0, 0, 0], atol=1e-6), right, atol=1e-6, rtol=0)

    def test_two_axes_with_bounds_and_seams(self, cube):
        points, weights = quadrature([0, -0.2], [0.4, 0.3], 40)
        right = cube.marginal(["a", "b"]).pdf(points) @ weights
        assert_allclose(cube.probability({"a": -5, "b": 0.8}, {"a": 0.4, "b": 0.3}), right, atol=1e-10, rtol=0)

    def test_far_box_of_a_product_kernel(self):
        assert_allclose(parzen.KDE([[0, 0]], 1.0).probability([10, None], [None, -20]), stats.norm.sf([10, 20]).prod())

    @pytest.mark.parametrize("kernel", [*KERNELS, student])
    @pytest.mark.parametrize("d", [2, 3])
    def test_any_kernel_against_samples(self, kernel, d, rng):
        kde = parzen.KDE(rng.random((9, d)), 4 * MATRIX[:d, :d], kernel=kernel, bounds={0: (0, None)})
        draws = kde.sample(400_000, rng)[:, :2]
        share = ((draws > [0.1, 0.3]) & (draws < [0.6, 2])).all(1).mean()
        assert_allclose(kde.probability({0: 0.1, 1: 0.3}, {0: 0.6, 1: 2}, atol=3e-4), share, atol=3e-3)

    def test_stated_error_holds_for_many_rows_and_for_ties(self, rng):
        for data in [rng.normal(size=(20_000, 3)), np.zeros((20_000, 3))]:
            kde = parzen.KDE(data, 0.5, kernel="tophat")
            right = parzen.KDE(data[:, 0], 0.5, kernel="epanechnikov").probability(0.1, 0.8)
            assert_allclose(kde.probability({0: 0.1}, {0: 0.8}, atol=3e-4), right, atol=3e-4, rtol=0)


class TestMarginalAndConditional:
    def test_marginal_is_the_integrated_joint(self, cube, rng):
        (nodes, weights), points = quadrature([0], [1]), rng.random((4, 2))
        right = [cube.pdf(np.c_[np.full(40, a), nodes, np.full(40, c)]) @ weights for c, a in points]
        marginal = pickle.loads(pickle.dumps(cube.marginal(["c", 0])))
        assert_allclose(marginal.pdf(points), right, rtol=1e-8)
        assert (marginal.names, marginal.bounds, marginal.periodic) == (("c", "a"), {0: (0, 1), 1: (0, 1)}, {})

    @pytest.mark.parametrize("given", [{"a": 0.02}, {"b": -0.01}, {"c": 1.0, "b": 0.5}])
    def test_conditional_is_the_joint_over_the_marginal(self, cube, given, rng):
        points = pd.DataFrame(rng.random((8, 3)), columns=list("abc")).assign(**given)
        conditional = pickle.loads(pickle.dumps(cube.conditional(given)))
        assert conditional.names == tuple(name for name in "abc" if name not in given)
        assert_allclose(conditional.pdf(points), cube.pdf(points) / cube.marginal(given).pdf(points), rtol=1e-8)

    def test_conditional_far_from_the_data(self):
        conditional = parzen.KDE([[0, 0], [1, 5]], [[1, 0.5], [0.5, 1]]).conditional({0: 2001})
        assert_allclose(conditional.pdf([1005, 1006]), stats.norm(1005, 0.75**0.5).pdf([1005, 1006]), rtol=1e-6)

    def test_box_kernel(self):
        kde = parzen.KDE([[0, 0], [0.5, 3], [4, 9]], [1.0, 2.0], kernel="box", bounds={0: (0, None)})
        assert_allclose(kde.marginal(1).pdf([0, 2.5, 6]), [1 / 6, 1 / 6, 0])
        assert_allclose(kde.conditional({0: 0.2}).pdf([0, 3, 9]), [1 / 3, 1 / 6, 0])

    def test_two_axes_raise_a_polynomial_kernel_by_one_power(self):
        kde = parzen.KDE([[0, 0, 0]], MATRIX, kernel="biweight")
        nodes, weights = quadrature([-0.25, -0.25], [0.25, 0.25], 150)
        assert_allclose(kde.marginal(0).pdf(0.1), kde.pdf(np.c_[np.full(len(nodes), 0.1), nodes]) @ weights, rtol=1e-4)

    @pytest.mark.parametrize(
        ("kernel", "method", "argument", "message"),
        [
            ("epanechnikov", "marginal", [0, 1], "no exact form for the epanechnikov"),
            ("box", "marginal", [2, 1, 0], "box kernel with a full matrix"),
            (student, "conditional", {0: 0}, "no exact form"),
            ("gaussian", "marginal", [0, 0], "twice"),
            ("gaussian", "marginal", "z", "axis 'z'"),
            ("gaussian", "conditional", {}, "at least one axis"),
            ("gaussian", "conditional", {0: 0, 1: 0, 2: 0}, "left free"),
            ("gaussian", "conditional", {0: -1}, "density is not zero"),
            ("gaussian", "conditional", {1: np.nan}, "finite values"),
            ("gaussian", "conditional", [0.5], "must be a dict"),
        ],
    )
    def test_refusals(self, kernel, method, argument, message):
        with pytest.raises((ValueError, TypeError), match=message):
            getattr(parzen.KDE([[0, 0, 0]], MATRIX, kernel=kernel, **CUBE), method)(argument)


class TestLevels:
    @pytest.mark.parametrize("d", [1, 2, 20])
    def test_hold_their_share_of_new_data(self, d, rng):
        kde, shares = parzen.KDE(rng.normal(size=(3000, d)), 0.4), [0.95, 0.2, 0.5]
        densities = kde.pdf(rng.normal(size=(10_000, d)))
        assert_allclose((densities[:, None] >= kde.levels(shares)).mean(0), shares, atol=0.03)

    def test_follow_the_weights(self, rng):
        data = rng.normal(0, 2, 5000)
        kde = parzen.KDE(data, 0.2, weights=stats.norm.pdf(data) / stats.norm(0, 2).pdf(data))
        assert_allclose((kde.pdf(rng.normal(size=10_000)) >= kde.levels(0.8)).mean(), 0.8, atol=0.03)

    def test_repeats_equal_repeated_rows(self, rng):
        data, repeats = rng.normal(size=30), rng.integers(0, 4, 30)
        assert_allclose(parzen.KDE(data, 0.5, repeats=repeats).levels(), parzen.KDE(data.repeat(repeats), 0.5).levels())

    @pytest.mark.parametrize("weighted", [False, True])
    def test_many_rows_in_many_dimensions_keep_the_share(self, weighted, rng):
        data = rng.random((90_000, 4)) ** 2
        data = data[data[:, 0].argsort()]
        weights = data[:, 0] if weighted else None
        kde, shares = parzen.KDE(data, 0.1, kernel="epanechnikov", weights=weights), [0.5, 0.95]
        is_above = kde.loo_logpdf()[:, None] >= np.log(kde.levels(shares))
        assert_allclose(np.average(is_above, 0, weights), shares, atol=0.005)

    @pytest.mark.parametrize(("rows", "extra"), [(34_000, "weights"), (70_000, "weights"), (68_000, "adaptive")])
    def test_many_rows_in_any_order_and_as_repeats(self, rows, extra, rng):
        data, repeats = rng.random((rows, 4)) ** 2, rng.integers(1, 4, rows)
        weights = rng.random(rows)

        def levels(chosen, repeats=None):
            options = {"weights": weights[chosen]} if extra == "weights" else {"adaptive": True}
            return parzen.KDE(data[chosen], 0.06, kernel="epanechnikov", repeats=repeats, **options).levels([0.3, 0.7])

        merged = levels(np.arange(rows), repeats)
        assert merged.all()
        assert_allclose(levels(rng.permutation(np.arange(rows).repeat(repeats))), merged, rtol=3e-6)

    def test_own_mass_of_a_normal(self):
        held = 1 - 2 * np.pi * parzen.KDE([[0, 0]], 1.0).levels([0.5, 0.9], of="estimate")
        assert_allclose(held, [0.5, 0.9], atol=0.005)

    @pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov", "exponential"])
    @pytest.mark.parametrize("domain", [{}, {"bounds": (0, 360)}, {"periodic": (0, 360)}], ids=str)
    def test_intervals(self, kernel, domain, rng):
        data = np.r_[rng.normal(0, 8, 60), rng.normal(150, 8, 40)] % 360
        kde = reference_domain.adapted(parzen.KDE(data, 9.0, kernel=kernel, **domain), rng)[0]
        intervals = kde.intervals(0.9, of="estimate")
        assert len(intervals) == (2 if "periodic" in domain else 3)
        assert (intervals[-1, 0] > intervals[-1, 1]) == ("periodic" in domain)
        assert_allclose(kde.probability(*intervals.T).sum(), 0.9, atol=3e-4)
        ends = kde.intervals(0.9).ravel()
        assert_allclose(kde.pdf(ends[~np.isin(ends, [0, 360])]), kde.levels(0.9), rtol=1e-5)

    def test_intervals_of_a_flat_density_and_of_kernels_narrower_than_rounding(self, rng):
        assert_array_equal(parzen.KDE(rng.random(200), 50.0, periodic=(0, 1)).intervals(0.5), [[0, 1]])
        assert_array_equal(parzen.KDE([1e15, 1e15], 0.01).intervals(0.5), [[1e15, 1e15]])

    def test_intervals_of_many_rows_find_a_small_island(self, rng):
        kde = parzen.KDE(np.r_[rng.random(5000), 3, 3.01, 3.02], 0.05, kernel="box")
        lowest, highest = kde.data[:5000].min(), kde.data[:5000].max()
        assert_allclose(kde.intervals(1 - 1e-9)[1], [2.995, 3.025])  # where all three boxes overlap
        assert_allclose(kde.intervals(1 - 1e-9)[0], [lowest - 0.025, highest + 0.025], atol=2e-3)

    def test_intervals_of_isolated_boxes(self):
        assert_allclose(parzen.KDE([0, 1e6], 2.0, kernel="box").intervals(), [[-1, 1], [1e6 - 1, 1e6 + 1]])

    @pytest.mark.parametrize(("options", "message"), [({"shares": 95}, "such as 0.95"), ({"of": "x"}, "of must")])
    def test_bad_arguments(self, options, message):
        with pytest.raises(ValueError, match=message):
            parzen.KDE([0, 1], 1.0).levels(**options)


@pytest.mark.parametrize("domain", [{}, {"bounds": (0, None)}, {"periodic": (0, 9)}], ids=str)
def test_methods_agree_on_an_estimate_that_adapts_itself(domain, rng):
    kde = parzen.KDE(np.r_[rng.lognormal(size=400), rng.normal(5, 0.05, 200)], adaptive=True, **domain)
    nodes, weights = quadrature([0], [2], 200)
    assert_allclose(kde.probability(0, 2), kde.pdf(nodes) @ weights, rtol=2e-6)
    assert stats.kstest(kde.sample(20_000, rng)[:, 0], kde.cdf).pvalue > 1e-3
    assert_allclose(kde.probability(*kde.intervals(0.8, of="estimate").T).sum(), 0.8, atol=1e-3)


def brute_force_stderr(values, weights, repeats):
    p = weights / (weights @ repeats)
    spread = (values - (values @ (p * repeats))[:, None]) ** 2 @ (p * p * repeats)
    return np.sqrt(spread / (1 - (p * p) @ repeats))


class TestStandardError:
    @pytest.mark.parametrize("kernel", KERNELS)
    @pytest.mark.parametrize("domain", [{}, {"bounds": {0: (0, None)}, "periodic": {1: (0, 1)}}], ids=str)
    @pytest.mark.parametrize("weighted", [False, True])
    def test_against_brute_force(self, kernel, domain, weighted, rng):
        data, points, repeats = rng.random((25, 2)), rng.random((9, 2)), rng.integers(1, 3, 25)
        weights = rng.random(25) if weighted else np.ones(25)
        for matrix in [MATRIX[:2, :2] / 4, MATRIX[:2, :2] * 10]:
            kde = parzen.KDE(data, matrix, kernel=kernel, weights=weights, repeats=repeats, **domain)
            values = np.exp(reference_domain.log_kernels(data, points, matrix, kernel, **domain, reach=14))
            assert_allclose(kde.stderr(points), brute_force_stderr(values, weights, repeats), rtol=1e-4, atol=1e-12)

    @pytest.mark.every_isa
    @pytest.mark.parametrize("kernel", KERNELS)
    @pytest.mark.parametrize(("d", "name"), [(1, "both"), (1, "periodic"), (2, "low"), (4, "periodic")])
    def test_enough_rows_for_proxies(self, kernel, d, name, rng):
        data, points = rng.random((4000, d)) ** 2, np.r_[np.zeros((1, d)), rng.random((2, d)) ** 4]
        domain, h = reference_domain.DOMAINS[name], 0.7 if kernel in reference.COMPACT else 0.07
        values = np.exp(reference_domain.log_kernels(data, points, h, kernel, **domain, reach=1))
        right = brute_force_stderr(values, np.ones(4000), np.ones(4000))
        assert_allclose(parzen.KDE(data, h, kernel=kernel, **domain).stderr(points), right, rtol=1e-5)

    @pytest.mark.every_isa
    @pytest.mark.parametrize("name", ["both", "periodic"])
    @pytest.mark.parametrize("h", [0.045, 0.1, 0.4])
    def test_a_short_axis_among_many(self, name, h, rng):
        data, weights = np.c_[rng.random(20) / 50, h * rng.normal(size=(20, 4))], rng.random(20)
        points = np.c_[[0, 0.5, 1, 1], h * rng.normal(size=(4, 4)) * [[1], [1], [1], [6]]]
        matrix, domain = h * h * (0.9 * np.eye(5) + 0.1), reference_domain.DOMAINS[name]
        values = np.exp(reference_domain.log_kernels(data, points, matrix, **domain, reach=8))
        found = parzen.KDE(data, matrix, weights=weights, **domain).stderr(points)
        assert_allclose(found, brute_force_stderr(values, weights, np.ones(20)), rtol=1e-5)

    @pytest.mark.parametrize("kernel", ["box", "tophat"])
    def test_rows_exactly_on_the_rim(self, kernel):
        data, x = np.arange(0.0, 200), np.arange(0.0, 60)
        values = np.exp(reference_domain.log_kernels(data, x, 98.0, kernel, bounds={0: (0, None)}))
        found = parzen.KDE(data, 98.0, kernel=kernel, bounds=(0, None)).stderr(x)
        assert_allclose(found, brute_force_stderr(values, np.ones(200), np.ones(200)), rtol=1e-6)

    @pytest.mark.parametrize("kernel", ["gaussian", "cosine"])
    def test_adaptive(self, kernel, rng):
        kde = parzen.KDE(rng.random(30), 0.1, kernel=kernel, bounds=(0, 1))
        (kde, centres, factors, scales), x = reference_domain.adapted(kde, rng), np.linspace(0, 1, 9)
        rows = zip(centres, 0.1 * scales, strict=True)
        values = np.exp(np.hstack([reference_domain.log_kernels(c, x, h, kernel, kde.bounds) for c, h in rows]))
        assert_allclose(kde.stderr(x), brute_force_stderr(values, factors, np.ones(30)), rtol=1e-4)

    @pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
    def test_against_simulation(self, kernel, rng):
        x, runs = [0, 0.1, 1, 2], []
        for data in rng.exponential(size=(400, 200)):
            kde = parzen.KDE(data, 0.3, kernel=kernel, weights=1 + data, bounds=(0, None))
            runs.append([kde.pdf(x), kde.stderr(x)])
        densities, errors = np.transpose(runs, (1, 0, 2))
        assert_allclose(np.sqrt((errors**2).mean(0)), densities.std(0), rtol=0.12)

    @pytest.mark.parametrize(("h", "rtol"), [(0.1, 1e-2), (3.0, 1e-6), (30.0, 1e-6), (3.0, 0)])
    def test_where_the_sums_cancel(self, h, rtol, rng):
        data, x, weights = rng.normal(size=2000), np.linspace(-2, 2, 40), rng.random(2000)
        right = brute_force_stderr(np.exp(-(((x[:, None] - data) / h) ** 2) / 2), weights, np.ones(2000))
        found = parzen.KDE(data, h, weights=weights, rtol=rtol).stderr(x)
        assert_allclose(found, right / (h * np.sqrt(2 * np.pi)), rtol=1e-4)

    def test_a_users_kernel(self, rng):
        data, x = rng.random(50), np.linspace(0, 1, 9)
        own, built_in = (
            parzen.KDE(data, 0.02, kernel=k, bounds=(0, 1)) for k in [lambda r: 7 * np.exp(-r), "exponential"]
        )
        assert_allclose(own.stderr(x), built_in.stderr(x), rtol=1e-4)

    def test_beside_a_row_whose_weight_has_no_square(self):
        kde = parzen.KDE([0, 1, 2, 100], 1.0, weights=[1, 1, 1, 1e-200])
        assert_allclose(kde.stderr(100.0) / kde.pdf(100.0), np.sqrt(2), rtol=1e-5)

    def test_edge_cases(self):
        kde = parzen.KDE([2.0, 2.0, 2.0], 1.0, bounds=(0, None))
        assert_allclose(kde.stderr([-1, 1, np.nan, np.inf]), [0, 0, np.nan, 0], atol=1e-15)
        with pytest.raises(ValueError, match="two observations"):
            parzen.KDE([0.0], 1.0).stderr(0)
