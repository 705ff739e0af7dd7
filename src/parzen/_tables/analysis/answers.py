"""The columns that the commands write for each kind of estimator."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import is_outlier_detector, is_regressor

from parzen._tables.ensemble import AutoRegressor
from parzen._tables.model import TableModel

EXPLAINING_ROWS = 3
COVERAGE = 0.9
Columns = dict[str, NDArray[Any]]


def answer_columns(model: TableModel, X: Any, explain: bool) -> Columns:
    """Return the answers to prepared rows, each of shape (n_queries,)."""
    estimator = model.estimator
    if hasattr(estimator, "classes_"):
        columns = _classes(estimator, X)
    elif is_regressor(estimator):
        columns = _predictions(estimator, X)
    elif hasattr(estimator, "p_values"):
        columns = _outliers(estimator, X)
    elif is_outlier_detector(estimator):
        scores = estimator._score_samples(X)
        columns = {"outlier": _flags(estimator._margins(scores)), "outlier_factor": -scores}
    elif hasattr(estimator, "score_samples"):
        columns = _densities(estimator, X)
    elif hasattr(estimator, "kneighbors"):
        columns = _neighbors(estimator, X)
    else:
        columns = {"n_neighbors": np.diff(estimator.radius_neighbors_graph(X).indptr)}
    return columns | _explanations(model, X) if explain else columns


def _classes(estimator: Any, X: Any) -> Columns:
    if isinstance(estimator.classes_, list):
        return _numbered(estimator.predict(X))
    probabilities = estimator.predict_proba(X)
    columns = {"prediction": estimator._classes.decide(probabilities)}  # `predict` would search again.
    if not probabilities.any(
        axis=1
    ).all():  # Some rows have an outlier's label, which is none of the classes.
        columns["prediction"] = estimator.predict(X)
    for name, column in zip(estimator.classes_, probabilities.T, strict=True):
        columns[f"probability_{name}"] = column
    return columns


def _numbered(predictions: NDArray[Any]) -> Columns:
    return {f"prediction_{number}": column for number, column in enumerate(predictions.T, 1)}


def _predictions(estimator: Any, X: Any) -> Columns:
    if isinstance(estimator, AutoRegressor):
        answers = estimator._predict_with_interval(X, COVERAGE)
        return dict(zip(["prediction", "lower", "upper"], answers.T, strict=True))
    predictions = estimator.predict(X)
    return _numbered(predictions) if predictions.ndim > 1 else {"prediction": predictions}


def _outliers(estimator: Any, X: Any) -> Columns:
    logs = estimator.score_samples(X)
    flags = _flags(estimator._margins(logs))
    return {"outlier": flags, "p_value": estimator._p_values(logs), "log_density": logs}


def _flags(margins: NDArray[Any]) -> Any:
    """Return which rows are outliers, with an empty cell where the rows are too few to tell."""
    return pd.arrays.BooleanArray(margins < 0, np.isnan(margins))


def _densities(estimator: Any, X: Any) -> Columns:
    logs = estimator.score_samples(X)
    with np.errstate(over="ignore"):
        return {"density": np.exp(logs), "log_density": logs}


def _neighbors(estimator: Any, X: Any) -> Columns:
    distances, rows = estimator.kneighbors(X)
    columns = {}
    for rank in range(rows.shape[1]):
        columns[f"row_{rank + 1}"] = rows[:, rank]
        columns[f"distance_{rank + 1}"] = distances[:, rank]
    return columns


def _explanations(model: TableModel, X: Any) -> Columns:
    found = model.estimator.explain(X, EXPLAINING_ROWS)
    if found.labels.ndim > 2:
        raise ValueError("--explain needs a model with one output, but this has several.")
    rows = found.rows if model.lines is None else model.lines[found.rows]
    columns = {}
    for rank in range(rows.shape[1]):
        columns[f"row_{rank + 1}"] = rows[:, rank]
        columns[f"label_{rank + 1}"] = found.labels[:, rank]
        columns[f"share_{rank + 1}"] = found.shares[:, rank]
    return columns
