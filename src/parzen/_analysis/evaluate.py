"""Tuning each classifier on training rows and scoring it on the others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

from .._auto.classifier import AutoClassifier
from .._auto.encoding import learn_encoder
from .._auto.folds import assign_folds
from .._auto.search import Progress
from .._auto.task import portion, read_task
from .._auto.views import scaled
from .._classify.knn import KNeighborsClassifier
from .._classify.parzen import ParzenClassifier
from .._classify.pnn import PNNClassifier
from .._engine import Workers
from .._tables.table import Table
from .copies import without_copies
from .table_model import TableModel

if TYPE_CHECKING:
    from .folder import Folder

METHODS = "knn", "parzen", "pnn", "auto"
LEAST_PROBABILITY = 1e-15  # Keeps the log-loss finite when k-NN gives the true class no vote.
TRIED_ROWS = 10_000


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


def some_rows(table: Table, rows: Any) -> Table:
    groups = None if table.groups is None else table.groups[rows]
    parts = {"features": table.features.iloc[rows], "labels": table.labels[rows], "lines": table.lines[rows]}
    return replace(table, **parts, groups=groups, identifiers=None)


def hold_out(table: Table, seed: int) -> tuple[Table, Table, list[str]]:
    """Return three quarters of each class and the rest, with copies counted once, and a note on those."""
    task, stand_ins, note = without_copies(read_task(table.features, table.labels, table.groups))
    rows = np.unique(stand_ins, return_index=True)[1]
    held = assign_folds(task.labels, task.groups, 4, np.random.default_rng(seed)) == 1
    held &= np.bincount(task.labels)[task.labels] > 1
    if not held.any() or len(np.unique(task.labels[~held])) < 2:
        raise ValueError(
            "There are too few rows of each class to hold any out. Is the target the right column?"
        )
    return some_rows(table, rows[~held]), some_rows(table, rows[held]), [note] if note else []


def tune(
    table: Table, methods: Sequence[str], seed: int, progress: Progress, folder: "Folder | None" = None
) -> Iterator[tuple[str, TableModel, dict[str, Any]]]:
    """Yield each method's name, fitted model and settings. With a `folder`, the table is a sample of it."""
    y, plain = table.labels, [method for method in methods if method != "auto"]
    if plain:
        progress(0.0, "trying scalings")
        encoder = learn_encoder(table.features)
        X, some = encoder(table.features), np.random.default_rng(seed).permutation(len(y))[:TRIED_ROWS]
        views = {name: scaled(name, X, encoder.indicators()) for name in ("standard", "range", "none")}

        def least_error(scaling: str, unit_length: bool = False) -> float:
            rows = views[scaling](X[some], Workers(None))
            rows = normalize(rows) if unit_length else rows
            return KNeighborsClassifier("auto").fit(rows, y[some]).loo_errors_.min()

        scaling = min(views, key=least_error)
        size_matters = "pnn" in plain and least_error(scaling, unit_length=True) >= least_error(scaling)
        view = views[scaling]
        rows, labels = (
            folder.training_rows(lambda features: view(encoder(features), Workers(None)))
            if folder
            else (view(X, Workers(None)), y)
        )
    for done, method in enumerate(plain, 1):
        progress(done / 8, f"tuning {method}")
        model: Any
        if method == "knn":
            model = KNeighborsClassifier("auto").fit(rows, labels)
            setting = {"n_neighbors": model.n_neighbors_}
        elif method == "parzen":
            model = ParzenClassifier().fit(rows, labels)
            setting = {"bandwidth": model.bandwidth_}
        else:
            model = PNNClassifier(normalize="lift" if size_matters else "unit").fit(rows, labels)
            setting = {"sigma": model.sigma_, "normalize": model.normalize}
        yield (
            method,
            TableModel(table.schema, model, encoder, view, table.lines),
            setting | {"scaling": scaling},
        )
    if "auto" in methods:
        model = AutoClassifier(seed, verbose=portion(progress, 0.5 * bool(plain), 1.0))
        lead = model.fit(table.features, y, table.groups).trials_[0]
        yield (
            "auto",
            TableModel(table.schema, model, lines=table.lines),
            {"leading_rule": f"{lead['rule']} ({lead['view']})"},
        )


def describe(setting: dict[str, Any]) -> str:
    return ", ".join(f"{k}={v:.4g}" if isinstance(v, float) else f"{k}={v}" for k, v in setting.items())


def evaluate(
    train: Table, test: Table, seed: int, progress: Progress, folder: "Folder | None" = None
) -> tuple[Evaluation, TableModel]:
    """Return the scores, and the last model: that of the method "auto", which a `folder` goes without."""
    methods, scaling = {}, ""
    for name, model, setting in tune(train, METHODS[:-1] if folder else METHODS, seed, progress, folder):
        scaling = setting.pop("scaling", scaling)
        methods[name] = Score(*score(model, test.features, test.labels), setting)
    return Evaluation(
        sum(folder.sizes) if folder else len(train.labels), len(test.labels), scaling, methods
    ), model


def score(model: TableModel, features: pd.DataFrame, y: Any) -> tuple[float, float]:
    """Return the accuracy and the log-loss."""
    estimator, X = model.estimator, model.prepared(features)
    exact = hasattr(estimator, "predict_log_proba")
    probabilities = np.exp(estimator.predict_log_proba(X)) if exact else estimator.predict_proba(X)
    truths = pd.Index(estimator.classes_).get_indexer(y)
    of_truth = np.where(truths >= 0, probabilities[np.arange(len(y)), truths], 0)
    accuracy = np.mean(probabilities.argmax(axis=1) == truths)
    return float(accuracy), float(0.0 - np.log(np.maximum(of_truth, LEAST_PROBABILITY)).mean())
