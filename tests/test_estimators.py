"""The scikit-learn estimators: the library's own checks, and what each one promises."""

import pickle
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets, neighbors
from sklearn.base import clone
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import parzen
from parzen.sklearn import BayesClassifier, KernelDensity, KernelRegressor, OutlierDetector

ESTIMATORS = [BayesClassifier(), KernelDensity(), KernelRegressor(), OutlierDetector()]
every_estimator = pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)


def output(model, X):
    name = next(name for name in ("predict_log_proba", "score_samples", "predict") if hasattr(model, name))
    return getattr(model, name)(X)


def rings(rng, n, d=2):
    X = rng.normal(size=(n, d))
    return X, (np.hypot(X[:, 0], X[:, 1]) * 1.3).astype(int) % 2


@parametrize_with_checks(ESTIMATORS)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@every_estimator
class TestEveryEstimator:
    def test_frames_and_other_layouts(self, rng, estimator):
        check_dataframe_column_names_consistency(type(estimator).__name__, estimator)
        X, y = rings(rng, 60)
        right = output(clone(estimator).fit(X, y), X)
        for held in (pd.DataFrame(X, columns=["a", "b"]), pl.DataFrame(X, ["a", "b"]), X.tolist(), X.T.copy().T):
            assert_array_equal(output(clone(estimator).fit(held, y), held), right)

    def test_searches_a_pipeline(self, rng, estimator):
        X, y = rings(rng, 200)
        steps = make_pipeline(StandardScaler(), estimator)
        name = f"{steps.steps[-1][0]}__bandwidth"
        scoring = (lambda m, X, y: m.score_samples(X).sum()) if isinstance(estimator, OutlierDetector) else None
        search = GridSearchCV(steps, {name: [0.3, 50]}, scoring=scoring, cv=3).fit(X, y)
        assert search.best_params_ == {name: 0.3}

    def test_owns_its_data_and_survives_a_failed_fit(self, rng, estimator):
        X, y = rings(rng, 60)
        points, y = X + 0.1, y.astype(float)
        model = clone(estimator).fit(X, y)
        right = output(model, points)
        X[:], y[:] = 0, 1
        with pytest.raises(ValueError, match="sample_weight must be finite and not negative, but row 0 has -1"):
            model.fit(np.ones((60, 5)), y, sample_weight=-y)
        with pytest.raises(ValueError, match="masked"):
            model.fit(np.ma.masked_less(points, 0), y)
        assert_array_equal(output(pickle.loads(pickle.dumps(model)), points), right)

    def test_weights(self, rng, estimator):
        X, y = rings(rng, 150)
        counts, weights = rng.integers(0, 4, 150), rng.random(150)

        def fitted(X, y, weights=None):
            return output(clone(estimator).fit(X, y, sample_weight=weights), [[0.1, 0.2], [1, -1], [-2, 0]])

        assert_allclose(fitted(X, y, counts), fitted(X.repeat(counts, 0), y.repeat(counts)), atol=1e-4)
        assert_allclose(fitted(X, y, weights), fitted(X, y, 1e-9 * weights), atol=1e-4)
        assert not np.allclose(fitted(X, y, weights), fitted(X, y), atol=1e-3)

    def test_first_releases_pickle_loads(self, estimator):
        stored = pickle.loads((Path(__file__).parent / "data" / "estimators-0.1.pickle").read_bytes())
        model, points, right = stored[type(estimator).__name__]
        assert_allclose(output(model, points), right, atol=1e-5)


class TestClassifier:
    @pytest.mark.parametrize(("name", "target"), [("digits", 0.98), ("wine", 0.97), ("breast_cancer", 0.95)])
    def test_raw_tables(self, name, target):
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        assert (
            cross_val_score(BayesClassifier(), X, y, cv=StratifiedKFold(shuffle=True, random_state=4)).mean() >= target
        )

    @pytest.mark.parametrize("d", [2, 16, 64])
    def test_classes_that_differ_only_in_spread(self, rng, d):
        y = np.arange(4600) % 2
        X = rng.normal(size=(4600, d)) * (1 + 2 / d**0.5 * y[:, None]) @ rng.normal(size=(d, d))
        models = BayesClassifier(), QuadraticDiscriminantAnalysis(tol=1e-12)
        ours, gaussians = (model.fit(X[:600], y[:600]).score(X[600:], y[600:]) for model in models)
        assert ours > max(0.78, gaussians - 0.005)

    def test_faintly_unlike_covariances_in_many_columns(self, rng):
        X, y = rng.normal(size=(10_600, 64)), np.arange(10_600) % 2
        X[1::2] = X[1::2] @ (np.eye(64) + rng.normal(size=(64, 64)) / 40)
        ours, gaussians = (
            model.fit(X[:600], y[:600]) for model in (BayesClassifier(), QuadraticDiscriminantAnalysis())
        )
        accuracy = ours.score(X[600:], y[600:])
        assert accuracy > gaussians.score(X[600:], y[600:]) - 0.005
        ours, gaussians = (np.mean((model.predict_proba(X[600:])[:, 1] - y[600:]) ** 2) for model in (ours, gaussians))
        assert ours < 0.24 < gaussians  # a coin's Brier score is 0.25

    @pytest.mark.parametrize(("d", "kernel"), [(2, "gaussian"), (2, "epanechnikov"), (7, "gaussian")])
    def test_rings_among_irrelevant_columns(self, rng, d, kernel):
        assert BayesClassifier(kernel=kernel).fit(*rings(rng, 800, d)).score(*rings(rng, 2000, d)) > 0.87

    def test_ignores_units_order_copies_constants_and_a_wild_value(self, rng):
        (X, y), (points, labels) = rings(rng, 300), rings(rng, 1000)
        model = BayesClassifier().fit(X, y)
        right, units = model.predict_proba(points), np.array([1e-7, 1e12])
        changed = BayesClassifier().fit(np.tile(np.c_[(X + 9) * units, 0 * y][::-1], (3, 1)), np.tile(y[::-1], 3))
        assert_allclose(changed.predict_proba(np.c_[(points + 9) * units, labels]), right, atol=1e-4)
        X[0, 0] = 1e12
        assert BayesClassifier().fit(X, y).score(points, labels) > model.score(points, labels) - 0.03

    def test_discrete_columns_count_their_ties(self, rng):
        X = rng.integers(0, 2, (600, 3))
        model = BayesClassifier().fit(X, X.sum(axis=1) % 2 ^ (rng.random(600) < 0.1))
        assert_allclose(model.predict_proba(X)[:, 1], 0.1 + 0.8 * (X.sum(axis=1) % 2), atol=0.15)

    @pytest.mark.parametrize("d", [3, 600])
    def test_tiny_classes(self, rng, d):
        y = np.repeat([0, 1, 2, 3], [40, 1, 2, 3])
        centres = 10 * np.tile(np.eye(4, 3), d // 3)
        model = BayesClassifier().fit(centres[y] + rng.normal(size=(46, d)), y)
        assert model.score(centres[y] + rng.normal(size=(46, d)), y) == 1
        assert_array_equal(BayesClassifier().fit(centres, range(4)).predict(centres + 0.01), range(4))

    def test_the_rule_itself(self, rng):
        (X, y), points, loss = rings(rng, 100), rng.normal(size=(200, 2)), np.array([[0, 1], [5, 0]])
        model = BayesClassifier(bandwidth=0.4, priors={"b": 1, "a": 3}, loss=loss).fit(X, np.array(["a", "b"])[y])
        joint = np.exp([reference.logpdf(X[y == c], points, 0.4) for c in (0, 1)]).T * [3, 1]
        assert_allclose(model.predict_proba(points), joint / joint.sum(axis=1, keepdims=True), rtol=3e-6)
        assert_array_equal(model.predict(points), np.where(5 * joint[:, 1] > joint[:, 0], "b", "a"))

    @pytest.mark.parametrize(
        ("options", "density"),
        [
            ({"density": "histogram", "bins": [[-1, 0.5, 2]] * 3}, partial(parzen.Histogram, bins=[[-1, 0.5, 2]] * 3)),
            ({"density": "gaussian", "covariance": "diagonal"}, partial(parzen.Gaussian, covariance="diagonal")),
            ({"density": "bernoulli"}, parzen.Bernoulli),
            ({"density": parzen.Gaussian}, parzen.Gaussian),
            ({"bandwidth": "scott", "kernel": "box"}, partial(parzen.KDE, bandwidth="scott", kernel="box")),
        ],
    )
    def test_other_densities(self, rng, options, density):
        y, weights = np.arange(200) % 2, rng.random(200)
        X = rng.random((200, 3)) < 0.3 + 0.3 * y[:, None]
        joint = np.transpose(
            [density(X[y == c], weights=weights[y == c]).pdf(X) * weights[y == c].sum() for c in (0, 1)]
        )
        model = BayesClassifier(**options).fit(X, y, weights)
        assert_allclose(model.predict_proba(X), joint / joint.sum(axis=1, keepdims=True), rtol=1e-9)

    @pytest.mark.parametrize("options", [{"density": "histogram"}, {"bandwidth": 1, "kernel": "tophat"}])
    def test_priors_stand_where_no_class_has_density(self, options):
        model = BayesClassifier(**options).fit([[0], [1], [2], [3]], [0, 1, 1, 1])
        assert_allclose(model.predict_proba([[99]]), [[0.25, 0.75]])
        assert_allclose(BayesClassifier().fit(np.ones((4, 2)), [0, 1, 1, 1]).predict_proba([[1, 2]]), [[0.25, 0.75]])

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ({"density": "normal"}, "density must be one of"),
            ({"bins": 4}, "bins applies only to density='histogram'"),
            ({"density": "gaussian"}, r"class 1 \(1 sample\) cannot be fitted"),
            ({"priors": [1, 2, 3]}, "each of the 2 classes"),
            ({"priors": [-1, 2]}, "not negative"),
            ({"priors": {0: 1, 2: 1}}, "names the classes"),
            ({"loss": [0, 1]}, r"shape \(2, 2\)"),
            ({"kernel": "round"}, "unknown"),
        ],
    )
    def test_bad_options(self, options, message):
        with pytest.raises(ValueError, match=message):
            BayesClassifier(**options).fit([[0], [1], [2], [5]], [0, 0, 0, 1])


class TestOutliers:
    @pytest.mark.parametrize(("d", "n", "draws"), [(2, 1000, 4), (30, 300, 4), (5, 6000, 1)])
    def test_flags_the_stated_share(self, rng, d, n, draws):
        mixing, shares = rng.normal(size=(d, d)), []
        for _ in range(draws):
            X, new = rng.normal(size=(n, d)) @ mixing, rng.normal(size=(3000, d)) @ mixing
            model = OutlierDetector(0.05)
            assert np.mean(model.fit_predict(X) < 0) == pytest.approx(0.05, abs=0 if n < 4000 else 0.007)
            shares.append(np.mean(model.predict(new) < 0))
        assert 0.033 < np.mean(shares) < 0.067
        assert np.mean(model.predict(new + 4 * new.std(axis=0) * rng.choice([-1, 1], new.shape)) < 0) > 0.95

    def test_copies_of_a_row_do_not_vouch_for_it(self, rng):
        X = rng.normal(size=(300, 6))
        assert OutlierDetector().fit(X.repeat(4, axis=0)).offset_ == OutlierDetector().fit(X).offset_

    def test_scores_leave_a_training_row_out(self, rng):
        X = rng.normal(size=(50, 3))
        right = np.r_[reference.loo_logpdf(X, 0.5), reference.logpdf(X, X + 0.1, 0.5)]
        reference.assert_within(OutlierDetector(bandwidth=0.5).fit(X).score_samples(np.r_[X, X + 0.1]), right, 1e-6)

    def test_a_change_in_a_constant_column_is_an_outlier(self, rng):
        model = OutlierDetector().fit(np.c_[rng.normal(size=100), np.full(100, 0.1)])
        assert_array_equal(model.predict([[0, 0.1], [0, np.float32(0.1)], [0, 0.11]]), [1, 1, -1])

    def test_discrete_data_flag_only_their_rare_values(self):
        X = np.repeat([0.0, 1, 2, 3, 9], [300, 400, 200, 95, 5])[:, None]
        assert_array_equal(OutlierDetector(0.01).fit(X).predict([[0], [1], [2], [3], [9]]), [1, 1, 1, 1, -1])

    @pytest.mark.parametrize(
        ("options", "message"),
        [({"contamination": 0.7}, "at most 0.5"), ({"bandwidth": 0.1, "kernel": "box"}, "reach")],
    )
    def test_bad_options(self, options, message):
        with pytest.raises(ValueError, match=message):
            OutlierDetector(**options).fit([[0], [1], [2]])


class TestKernelDensity:
    @pytest.mark.parametrize("kernel", ["gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine"])
    @pytest.mark.parametrize("d", [1, 3])
    def test_agrees_with_scikit_learn(self, rng, kernel, d):
        X, weights, points = rng.normal(size=(200, d)), rng.random(200), rng.normal(size=(30, d)) / 2
        ours, theirs = (
            kind(bandwidth=1.2, kernel=kernel).fit(X, sample_weight=weights)
            for kind in (KernelDensity, partial(neighbors.KernelDensity, leaf_size=200))
        )
        assert_allclose(ours.score_samples(points), theirs.score_samples(points), atol=1e-6)
        assert ours.score(points) == pytest.approx(theirs.score(points))
        assert ours.bandwidth_ == theirs.bandwidth_

    def test_samples(self):
        model = KernelDensity(bandwidth=2, kernel="linear").fit([[10.0]])
        drawn = model.sample(20_000, random_state=0)
        assert (drawn.shape, drawn.mean(), drawn.var()) == (
            (20_000, 1),
            pytest.approx(10, 0.01),
            pytest.approx(2 / 3, 0.05),
        )
        assert_array_equal(drawn, model.sample(20_000, np.random.RandomState(0)))
        assert model.sample(random_state=np.random.default_rng(0)).shape == (1, 1)

    def test_options_name_columns(self, rng):
        frame = pd.DataFrame(rng.random((50, 2)), columns=["a", "b"])
        model = KernelDensity(bandwidth={"b": 0.2, "a": 0.1}, bounds={"b": (0, 1)}).fit(frame)
        assert_array_equal(model.score_samples(frame), parzen.KDE(frame, [0.1, 0.2], bounds={1: (0, 1)}).logpdf(frame))
        assert_array_equal(KernelDensity().fit(frame).bandwidth_, parzen.KDE(frame).bandwidth)

    def test_adaptive(self, rng):
        X = rng.standard_t(2, (300, 1))
        assert_array_equal(KernelDensity(adaptive=True).fit(X).score_samples(X), parzen.KDE(X, adaptive=True).logpdf(X))

    def test_options_that_cannot_apply_say_so(self):
        with pytest.warns(UserWarning, match="algorithm has no effect"):
            KernelDensity(algorithm="ball_tree").fit([[0], [1]])
        with pytest.raises(ValueError, match="metric must be 'euclidean'"):
            KernelDensity(metric="haversine").fit([[0], [1]])


def test_a_labelled_loss_is_matched_by_label():
    loss = pd.DataFrame([[0, 9], [1, 0]], index=["sick", "healthy"], columns=["sick", "healthy"])
    model = BayesClassifier(bandwidth=1.0, loss=loss).fit([[0], [1]], ["healthy", "sick"])
    assert_array_equal(model.loss_, [[0, 1], [9, 0]])
    assert model.predict([[0]]) == "sick"


def test_training_rows_are_known_despite_rounding(rng):
    X = rng.normal(size=(400, 20))
    detector = OutlierDetector().fit(X)
    assert_array_equal(detector.predict(X / 3 * 3 + 1 - 1), detector.predict(X))
    assert np.mean(detector.predict(X) == -1) == pytest.approx(0.05)


@pytest.mark.parametrize(
    "classes",
    [
        np.array([False, True]),
        np.int8([-128, 0, 127]),
        np.uint8([3, 4, 5, 9, 255]),
        np.array([-(2**63), 2 - 2**63]),
        np.array([-(2**63), 2**63 - 1]),
        np.uint64([2**64 - 2, 2**64 - 1]),
    ],
    ids=str,
)
def test_whole_labels_keep_their_values_and_type(classes, rng):
    places = rng.integers(len(classes), size=600)
    X = 20 * places[:, None] + rng.normal(size=(600, 1))
    model = BayesClassifier("gaussian").fit(X, classes[places])
    assert_array_equal(model.classes_, classes, strict=True)
    assert_array_equal(model.predict(X), classes[places], strict=True)
