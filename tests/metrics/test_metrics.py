"""Each metric, through the estimators."""

import numpy as np
import oracle
import pytest
from data import problem
from numpy.testing import assert_allclose, assert_array_equal

from parzen import KernelDensity, KNeighborsDensity, NearestNeighbors, ParzenClassifier, metrics

X, Q = problem("clusters", 700, 40, 3, seed=1)
W = np.array([0.1, 2, 30])
V = np.array([[4, 1, 0], [1, 2, -1], [0, -1, 3.0]])
GLOBE, STOPS = (np.random.default_rng(n).uniform([-1.5, -3.1], [1.5, 3.1], (n, 2)) for n in (700, 40))
CASES = {
    "weighted": ("minkowski", {"w": W}, X, Q, oracle.distances(Q, X, 2, W**-0.5)),
    "weighted, p = 1": ("minkowski", {"w": W, "p": 1}, X, Q, oracle.distances(Q, X, 1, 1 / W)),
    "a feature off": ("euclidean", {"w": [1, 1, 0]}, X, Q, oracle.distances(Q[:, :2], X[:, :2])),
    "standardised": ("seuclidean", {"V": W}, X, Q, oracle.distances(Q, X, 2, W**0.5)),
    "standardised by X": ("seuclidean", None, X, Q, oracle.distances(Q, X, 2, X.std(axis=0, ddof=1))),
    "mahalanobis V": ("mahalanobis", {"V": V}, X, Q, oracle.mahalanobis_distances(Q, X, V)),
    "mahalanobis VI": ("mahalanobis", {"VI": np.linalg.inv(V)}, X, Q, oracle.mahalanobis_distances(Q, X, V)),
    "mahalanobis by X": ("mahalanobis", None, X, Q, oracle.mahalanobis_distances(Q, X, np.cov(X.T))),
    "cosine": ("cosine", None, X, Q, oracle.cosine_distances(Q, X)),
    "haversine": ("haversine", None, GLOBE, STOPS, oracle.haversine_distances(STOPS, GLOBE)),
    "instance": (metrics.Minkowski(3), None, X, Q, oracle.distances(Q, X, 3)),
}


@pytest.mark.parametrize("name", CASES)
def test_searches(name):
    metric, params, rows, queries, D = CASES[name]
    model = NearestNeighbors(6, metric=metric, metric_params=params).fit(rows)
    distances, found = model.kneighbors(queries)
    assert_array_equal(found, oracle.nearest(D, 6)[1])
    assert_allclose(distances, oracle.nearest(D, 6)[0], rtol=1e-10, atol=1e-15)
    radius = np.quantile(D, 0.1)
    assert_array_equal(model.radius_neighbors_graph(queries, radius).toarray(), radius >= D)


@pytest.mark.parametrize(
    ("window", "name"),
    [
        pytest.param(window, name, marks=[] if window in ("gaussian", usual) else [pytest.mark.exhaustive])
        for window in oracle.PROFILES
        for name, usual in {
            "weighted": "tophat",
            "mahalanobis V": "linear",
            "cosine": "biweight",
            "haversine": "cosine",
        }.items()
    ],
)
def test_class_sums(name, window):
    metric, params, rows, queries, D = CASES[name]
    y = np.arange(len(rows)) % 3
    h = np.quantile(D, 0.05)
    found = ParzenClassifier(h, window, metric, metric_params=params).fit(rows, y).predict_proba(queries)
    assert_allclose(found, oracle.posteriors(D / h, y, window), rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "log_volume"),
    [
        ("weighted", -np.log(W).sum() / 2),
        ("standardised", np.log(W).sum() / 2),
        ("mahalanobis V", np.log(np.linalg.det(V)) / 2),
    ],
)
def test_densities_allow_for_the_change_of_volume(name, log_volume):
    metric, params, _, _, D = CASES[name]
    found = KernelDensity(1, metric=metric, metric_params=params).fit(X).score_samples(Q)
    assert_allclose(
        found, oracle.log_sums("gaussian", D) - np.log(700 * (2 * np.pi) ** 1.5) - log_volume, atol=1e-6
    )
    found = KNeighborsDensity(4, metric=metric, metric_params=params).fit(X).pdf(Q)
    assert_allclose(found, 4 / (700 * 4 / 3 * np.pi * np.sort(D)[:, 3] ** 3 * np.exp(log_volume)))


def test_scaled_gaps_keep_their_digits_and_ties_under_an_offset():
    rows = 1.7e15 + np.array([[3.0, 0], [-3, 0], [0, 1]])
    model = NearestNeighbors(3, metric="seuclidean", metric_params={"V": [49, 9]}).fit(rows)
    distances, found = model.kneighbors([[1.7e15, 1.7e15]])
    assert_allclose(distances, [[1 / 3, 3 / 7, 3 / 7]], rtol=1e-15)
    assert found.tolist() == [[2, 0, 1]]


def test_a_row_of_zeros_is_at_cosine_distance_one():
    distances, _ = (
        NearestNeighbors(2, metric="cosine").fit([[0, 0], [1e-300, 0]]).kneighbors([[5, 0], [0, 0]])
    )
    assert_allclose(distances, [[0, 1], [0, 1]])


def test_calling_a_metric():
    assert metrics.Minkowski(100)([0, 0], [1e4, 1e4]) == pytest.approx(10069.5555)
    assert_allclose(metrics.Haversine()(STOPS[0], GLOBE), CASES["haversine"][-1][0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"metric": "levenshtein"}, "'levenshtein' is not supported"),
        ({"p": 0}, "p must be"),
        ({"p": np.nan}, "p must be"),
        ({"metric": "haversine"}, "2 columns"),
        ({"metric_params": {"VI": V}}, "takes"),
        ({"metric_params": {"w": [1, 2]}}, "one weight for each feature"),
        ({"metric_params": {"w": [1, 2, -1]}}, "negative"),
        ({"metric": "mahalanobis", "metric_params": {"V": -V}}, "positive definite"),
        (
            {"metric": "mahalanobis", "metric_params": {"V": [[1, 0, 1], [0, 1, 0], [1, 0, 1]]}},
            r"columns \[0, 2\]",
        ),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(ValueError, match=message):
        NearestNeighbors(**arguments).fit(X)


def test_degrees_are_refused_for_haversine():
    with pytest.raises(ValueError, match="radians"):
        NearestNeighbors(metric="haversine").fit(np.degrees(GLOBE))


@pytest.mark.parametrize("estimator", [KernelDensity, KNeighborsDensity])
def test_a_density_needs_a_norm(estimator):
    with pytest.raises(ValueError, match="'cosine' is not a norm"):
        estimator(metric="cosine").fit(X)


@pytest.mark.parametrize(
    ("base", "members"),
    [
        (metrics.Euclidean, {"__call__": lambda self, a, b: 0.0}),
        (metrics.Euclidean, {"p": 3.0}),
        (metrics.Manhattan, {"_fold": lambda self, state, gap: state + 2 * abs(gap)}),
        (metrics.Metric, {"__call__": lambda self, a, b: 0.0}),
    ],
)
@pytest.mark.parametrize("estimator", [NearestNeighbors, KernelDensity, ParzenClassifier])
def test_a_distance_of_ones_own_is_refused_by_name(base, members, estimator):
    with pytest.raises(ValueError, match="The metric Mine is not supported"):
        estimator(metric=type("Mine", (base,), members)()).fit(X, np.arange(700) % 2)


def test_a_subclass_that_keeps_our_distance_works():
    class Cubic(metrics.Minkowski):
        def __init__(self):
            super().__init__(3)

    found = NearestNeighbors(metric=Cubic()).fit(X).kneighbors(Q)[1]
    assert_array_equal(found, oracle.nearest(CASES["instance"][-1], 5)[1])
