"""Other libraries' estimators give the same results with ours inside them as with scikit-learn's."""

import numpy as np
import pytest
from imblearn import over_sampling, under_sampling
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import cluster, manifold, neighbors
from sklearn.datasets import make_blobs
from sklearn.pipeline import make_pipeline

import parzen

X, BLOBS = make_blobs(120, 3, centers=3, cluster_std=3, random_state=0)
Y = (BLOBS == 0).astype(int)
NAMES = [name for name in neighbors.__all__ if name in parzen.__all__ and name[0].isupper()]
SAMPLERS = {
    "SMOTE": lambda own: over_sampling.SMOTE(k_neighbors=own.NearestNeighbors(n_neighbors=4), random_state=0),
    "ADASYN": lambda own: over_sampling.ADASYN(
        n_neighbors=own.NearestNeighbors(n_neighbors=6), random_state=0
    ),
    "edited": lambda own: under_sampling.EditedNearestNeighbours(n_neighbors=own.NearestNeighbors()),
    "near miss": lambda own: under_sampling.NearMiss(n_neighbors=own.NearestNeighbors()),
    "condensed": lambda own: under_sampling.CondensedNearestNeighbour(
        n_neighbors=own.KNeighborsClassifier(1), random_state=0
    ),
    "one-sided": lambda own: under_sampling.OneSidedSelection(
        n_neighbors=own.KNeighborsClassifier(1), random_state=0
    ),
    "cleaning": lambda own: under_sampling.NeighbourhoodCleaningRule(n_neighbors=own.NearestNeighbors()),
}


@pytest.mark.parametrize("sampler", SAMPLERS.values(), ids=SAMPLERS)
def test_imbalanced_learn(sampler):
    ours, theirs = (sampler(module).fit_resample(X, Y)[0] for module in (parzen, neighbors))
    assert_allclose(ours, theirs)


def test_clustering():
    graph = parzen.RadiusNeighborsTransformer(radius=2.5)
    found = make_pipeline(graph, cluster.DBSCAN(2.5, metric="precomputed")).fit_predict(X)
    assert_array_equal(found, cluster.DBSCAN(2.5).fit_predict(X))
    spectral = cluster.SpectralClustering(3, affinity="precomputed_nearest_neighbors", random_state=0)
    ours, theirs = (
        spectral.fit_predict(module.KNeighborsTransformer(n_neighbors=10).fit_transform(X))
        for module in (parzen, neighbors)
    )
    assert_array_equal(ours, theirs)


def test_embeddings():
    isomap = manifold.Isomap(n_neighbors=10, metric="precomputed", eigen_solver="dense")
    found = make_pipeline(parzen.KNeighborsTransformer(n_neighbors=10), isomap).fit(X).transform(X[:9] + 1)
    assert_allclose(found, manifold.Isomap(n_neighbors=10, eigen_solver="dense").fit(X).transform(X[:9] + 1))
    tsne = manifold.TSNE(perplexity=5, metric="precomputed", init="random", max_iter=400, random_state=0)
    embedded = make_pipeline(parzen.KNeighborsTransformer(n_neighbors=16), tsne).fit_transform(X)
    assert manifold.trustworthiness(X, embedded) > 0.85


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"KernelDensity"}))
def test_ours_is_an_instance_of_its_namesake_with_its_attributes(name):
    ours, theirs = (getattr(module, name)(p=3).fit(X, Y) for module in (parzen, neighbors))
    assert isinstance(ours, type(theirs))
    for attribute in vars(theirs):
        if attribute.endswith("_") and not attribute.startswith("_"):
            assert getattr(ours, attribute) == pytest.approx(getattr(theirs, attribute))


@pytest.mark.parametrize("include_self", [False, True, "auto"])
@pytest.mark.parametrize("mode", ["connectivity", "distance"])
def test_the_graph_functions(mode, include_self):
    arguments = {"mode": mode, "include_self": include_self}
    for name, size in ("kneighbors_graph", 4), ("radius_neighbors_graph", 3.0):
        expected = getattr(neighbors, name)(X, size, **arguments).toarray()
        assert_allclose(getattr(parzen, name)(X, size, **arguments).toarray(), expected)
        for module in parzen, neighbors:
            graph = getattr(module, name)(parzen.NearestNeighbors().fit(X), size, **arguments)
            assert_allclose(graph.toarray(), expected)


def test_the_outlier_factor_flags_what_scikit_learns_does():
    for arguments in {}, {"contamination": 0.1}:
        ours, theirs = (
            module.LocalOutlierFactor(**arguments).fit_predict(X) for module in (parzen, neighbors)
        )
        assert_array_equal(ours, theirs)
        assert np.any(ours < 0)
    assert not hasattr(parzen.LocalOutlierFactor(), "predict")
