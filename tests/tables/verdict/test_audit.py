"""The label audit."""

import numpy as np
import pytest
from sklearn import datasets, metrics

from parzen import audit_labels


def normals(n, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n)
    return rng.normal(size=(n, 4)) + y[:, None], y


def test_the_audit_finds_flipped_labels_and_spares_ambiguous_ones():
    X, y = datasets.load_wine(return_X_y=True)
    flipped = np.arange(len(y)) % 10 == 0
    audit = audit_labels(X, (y + flipped) % 3)
    assert metrics.average_precision_score(flipped, audit.scores) > 0.9
    assert flipped[audit.suspects].mean() > 0.85 and np.mean(audit.suggested[flipped] == y[flipped]) > 0.85
    honest = audit_labels(*normals(600))
    assert len(honest.suspects) < 10 < 60 < len(honest.ambiguous)


def test_a_misspelt_label_is_suspect_and_a_real_tiny_class_is_not():
    iris = datasets.load_iris()
    X = np.r_[iris.data, [[12, 9, 1, 9]], iris.data[60] + [[0, 0.6, 0, 0], [0, 0.62, 0, 0.02]]]
    y = np.r_[iris.target_names[iris.target].astype(object), ["giant", "hybrid", "hybrid"]]
    y[[7, 55, 90, 110]] = "setoas", "Versicolor", "Versicolor", "virginica "
    audit = audit_labels(X, y)
    assert audit.suggested[[7, 55, 90, 110]].tolist() == ["setosa", "versicolor", "versicolor", "virginica"]
    assert {7, 55, 90, 110} <= set(audit.suspects) and audit.scores[150:].max() < 0.5


@pytest.mark.parametrize("share", [0.04, 0.08, 0.15])
@pytest.mark.parametrize("levels", [0, 30])
def test_a_model_that_knows_nothing_suspects_no_class(share, levels):
    rng = np.random.default_rng(0)
    X = rng.integers(levels, size=(800, 1)).astype(str) if levels else rng.normal(size=(800, 2))
    y = rng.random(800) < share
    audit = audit_labels(X, y)
    assert len(audit.suspects) <= 2 and np.median(audit.scores[y]) < 0.25
