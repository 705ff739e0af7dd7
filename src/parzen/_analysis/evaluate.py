"""Tuning each classifier on training rows and scoring it on the others."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler

from .._classify.knn import KNeighborsClassifier
from .._classify.parzen import ParzenClassifier
from .._classify.pnn import PNNClassifier
from .._engine import Floats

HELD_OUT_SHARE = 0.25
LEAST_PROBABILITY = 1e-15  # Keeps the log-loss finite when k-NN gives the true class no vote.
SCALERS = {"standard": StandardScaler, "range": MinMaxScaler, "none": FunctionTransformer}


@dataclass(frozen=True)
class Score:
    accuracy: float
    log_loss: float
    setting: dict[str, Any]


@dataclass(frozen=True)
class Evaluation:
    train_rows: int
    test_rows: int
    scaling: str
    methods: dict[str, Score]


def hold_out(y: NDArray[Any], seed: int) -> NDArray[np.bool_]:
    """Mark a quarter of each class's rows, leaving every class some to train on."""
    random, held = np.random.default_rng(seed), np.zeros(len(y), bool)
    for name in np.unique(y):
        rows = random.permutation(np.flatnonzero(y == name))
        held[rows[: int(len(rows) * HELD_OUT_SHARE + 0.5)]] = True
    if not held.any():
        raise ValueError("No class has two rows, so none can be held out. Is the target the right column?")
    return held


def evaluate(X: Floats, y: NDArray[Any], test_X: Floats, test_y: NDArray[Any]) -> Evaluation:
    if len(np.unique(y)) < 2:
        raise ValueError(f"The target has only one class, {y[0].item()!r}; a classifier needs two.")

    def tuned_knn(rows: Floats, metric: str = "euclidean") -> KNeighborsClassifier:
        return KNeighborsClassifier("auto", metric=metric).fit(rows, y)

    scalers = {name: scaler().fit(X) for name, scaler in SCALERS.items()}
    scaling = min(scalers, key=lambda name: tuned_knn(scalers[name].transform(X)).loo_errors_.min())
    X, test_X = scalers[scaling].transform(X), scalers[scaling].transform(test_X)
    knn, parzen = tuned_knn(X), ParzenClassifier().fit(X, y)
    size_matters = tuned_knn(X, "cosine").loo_errors_.min() >= knn.loo_errors_.min()
    pnn = PNNClassifier(normalize="lift" if size_matters else "unit").fit(X, y)
    methods = {
        "knn": _score(knn, test_X, test_y, n_neighbors=knn.n_neighbors_),
        "parzen": _score(parzen, test_X, test_y, bandwidth=parzen.bandwidth_),
        "pnn": _score(pnn, test_X, test_y, sigma=pnn.sigma_, normalize=pnn.normalize),
    }
    return Evaluation(len(X), len(test_X), scaling, methods)


def _score(model: Any, X: Floats, y: NDArray[Any], **setting: Any) -> Score:
    probabilities = (
        np.exp(model.predict_log_proba(X)) if hasattr(model, "predict_log_proba") else model.predict_proba(X)
    )
    of_truth = np.sum(probabilities * (y[:, None] == model.classes_), axis=1)
    accuracy = np.mean(model.classes_[probabilities.argmax(axis=1)] == y)
    return Score(
        float(accuracy), float(0.0 - np.log(np.maximum(of_truth, LEAST_PROBABILITY)).mean()), setting
    )
