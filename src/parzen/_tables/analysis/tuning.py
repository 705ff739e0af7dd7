"""Preparing a table's features, and tuning each method on them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

from parzen import KNeighborsClassifier, KNeighborsRegressor, ParzenClassifier, ParzenRegressor, PNNClassifier
from parzen._engine import Floats, Workers
from parzen._tables.analysis.tasks import task_of
from parzen._tables.columns.choice import notes_on
from parzen._tables.columns.encoder import warn_of
from parzen._tables.columns.table import Table
from parzen._tables.columns.vectors import Vector
from parzen._tables.ensemble import (
    AutoClassifier,
    AutoRegressor,
    Progress,
    Task,
    View,
    best_scaling,
    learn_scalings,
    portion,
)
from parzen._tables.messages import listed
from parzen._tables.model import TableModel, TableScaling

PLAIN_METHODS = ("knn", "parzen", "pnn")
PLAIN_SCALINGS = ("standard", "range", "none")


class RemoteRows(Protocol):
    """Training rows that stay on a cluster. The table at hand is then only a sample of them."""

    @property
    def n_training_rows(self) -> int:
        """How many there are."""

    def training_rows(self, prepare: Callable[[pd.DataFrame], Floats]) -> tuple[Any, Any]:
        """Return their prepared features and their labels, as Dask arrays."""


class Tuned(NamedTuple):
    """A method's fitted model, and what was chosen for it, for the user to read."""

    method: str
    model: TableModel
    setting: dict[str, Any]


def tune(
    table: Table, methods: Sequence[str], seed: int, progress: Progress, remote: RemoteRows | None = None
) -> Iterator[Tuned]:
    """Fit each method in turn, with "auto" last."""
    plain = [method for method in methods if method != "auto"]
    if plain:
        progress(0.0, "trying scalings")
        task = task_of(table)
        if "auto" not in methods:  # Otherwise its fit gives these warnings.
            warn_of(notes_on(task.encoder, table.features, with_codes=False))
        task = _without_idle_columns(task, table, seed)
        yield from _tune_plain(table, task, plain, seed, progress, remote)
    if "auto" in methods:
        yield _tune_auto(table, seed, portion(progress, 0.5 if plain else 0.0, 1.0))


def _without_idle_columns(task: Task, table: Table, seed: int) -> Task:
    """Leave out the dates and texts that do not help k-NN. Their many features would swamp a distance."""
    idle = []
    for column in sorted({each.column for each in task.encoder.derived if not isinstance(each, Vector)}):
        if len(task.encoder.columns()) > 1 and not _helps(task, column, seed):
            task = task.without_columns([column])
            idle.append(table.schema.names[column])
    if idle:
        warn_of([f"Left out of the single methods, which do no better with them: {listed(idle)}."])
    return task


def _helps(task: Task, column: int, seed: int) -> bool:
    view = learn_scalings(task, ["standard"])["standard"]
    depends, *_ = task.encoder.depending_on([column])
    return (
        best_scaling(task, {"without": view.then(np.where(depends, 0.0, 1.0)), "with": view}, seed) == "with"
    )


def _tune_plain(
    table: Table, task: Task, methods: list[str], seed: int, progress: Progress, remote: RemoteRows | None
) -> Iterator[Tuned]:
    """Fit the single methods, all under one scaling."""
    views = learn_scalings(task, PLAIN_SCALINGS)
    chosen = best_scaling(task, views, seed)
    view = views[chosen]
    scaling = TableScaling(task.encoder, view)
    if remote:
        X, y = remote.training_rows(scaling)
    else:
        X = view(task.X, Workers(None))
        y = table.labels
    for done, method in enumerate(methods, 1):
        progress(done / 8, f"tuning {method}")  # The three take the first half.
        estimator: Any
        if method == "knn":
            estimator = (KNeighborsRegressor if table.is_numeric else KNeighborsClassifier)("auto").fit(X, y)
            setting = {"n_neighbors": estimator.n_neighbors_}
        elif table.is_numeric:
            # Nadaraya and Watson's estimate is the PNN's twin, the general regression neural network.
            # Equal weights keep the chosen scaling, since the regressor then takes one width.
            degree = int(method == "parzen")
            estimator = ParzenRegressor(degree=degree, metric_params={"w": np.ones(X.shape[1])}).fit(X, y)
            setting = {"bandwidth": estimator.bandwidth_, "degree": degree}
        elif method == "parzen":
            estimator = ParzenClassifier().fit(X, y)
            setting = {"bandwidth": estimator.bandwidth_}
        else:
            estimator = PNNClassifier(normalize=_pnn_normalization(task, view, seed)).fit(X, y)
            setting = {"sigma": estimator.sigma_, "normalize": estimator.normalize}
        model = TableModel(table.schema, estimator, scaling, table.lines)
        yield Tuned(method, model, setting | {"scaling": chosen})


def _pnn_normalization(task: Task, view: View, seed: int) -> str:
    """Return "lift", which keeps the rows' lengths, unless their directions alone serve better."""

    def directions(X: Floats, workers: Workers) -> Floats:
        return normalize(view(X, workers))

    return best_scaling(task, {"lift": view, "unit": directions}, seed)


def _tune_auto(table: Table, seed: int, progress: Progress) -> Tuned:
    kind = AutoRegressor if table.is_numeric else AutoClassifier
    features = table.schema.with_dates(table.features)
    estimator = kind(seed, verbose=progress).fit(features, table.labels, table.groups, time=table.times)
    leader = estimator.trials_[0]
    setting = {"leading_rule": f"{leader['rule']} ({leader['view']})"}
    return Tuned("auto", TableModel(table.schema, estimator, lines=table.lines), setting)


def describe(setting: dict[str, Any]) -> str:
    parts = []
    for name, value in setting.items():
        shown = f"{value:.4g}" if isinstance(value, float) else value
        parts.append(f"{name}={shown}")
    return ", ".join(parts)
