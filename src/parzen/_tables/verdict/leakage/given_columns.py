"""The columns in which leakage is looked for."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from parzen._data.categories import holds_collections
from parzen._engine import Floats, Integers
from parzen._tables.columns.kinds import dates_in
from parzen._tables.columns.places import find_place
from parzen._tables.ensemble import Task
from parzen._tables.messages import listed
from parzen._tables.verdict.assessment import Assessment

LEAST_HARM = 0.08  # The rise in squared error, as a share of it, that is worth a warning.
MOST_NAMED = 6


@dataclass(frozen=True)
class GivenColumns:
    """A task's rows as the user gave them.

    Attributes
    ----------
    table
        The columns that the task's encoder counts, followed by any that were set aside before it saw them.
    dates
        By position, each column of dates, in seconds.
    place
        The positions of a latitude and a longitude.
    """

    table: pd.DataFrame
    dates: dict[int, Floats]
    place: tuple[int, int] | None

    def take(self, rows: Integers) -> "GivenColumns":
        dates = {column: values[rows] for column, values in self.dates.items()}
        return GivenColumns(self.table.iloc[rows], dates, self.place)

    def names(self, columns: list[int]) -> list[Any]:
        return self.table.columns[columns].tolist()


def given_columns(table: pd.DataFrame) -> GivenColumns:
    """Return the columns of a user's data frame, with its dates read."""
    found = {
        column: dates_in(cells)
        for column, (_, cells) in enumerate(table.items())
        if not holds_collections(cells)
    }
    return GivenColumns(
        table, {column: dates for column, dates in found.items() if dates is not None}, find_place(table)
    )


def named(names: list[Any]) -> str:
    """Return the first few of some columns' names, for a sentence."""
    return listed(names, MOST_NAMED, lambda name: repr(name) if isinstance(name, str) else f"column {name}")


def plain_inputs(found: Assessment, given: GivenColumns) -> Integers:
    """Return the positions, among the base models' inputs, of the plain numbers and categories.

    The parts of dates, and coordinates, would make rows look alike that only share a time or a place.
    """
    encoder = found.task.encoder
    columns = found.held_out.inputs.columns
    others = [*given.dates, *(given.place or ()), *encoder.unstructured()]
    is_plain = columns < sum(feature.width for feature in encoder.features)
    return np.flatnonzero(is_plain & ~np.isin(encoder.sources()[columns], others))


def linear_predictions(found: Assessment) -> Floats:
    """Return the linear model's predictions, or else the mean, for `targets_of` the scored rows."""
    scores = found.held_out.linear_scores()
    if scores is None:
        return np.tile(targets_of(found.task, found.rows).mean(axis=0), (len(found.rows), 1))
    scores = scores[found.stacked.is_predicted]
    return (softmax(scores, axis=1) if found.task.y is None else scores)[:, largest_classes(found.task)]


def less_class_means(values: Floats, task: Task, rows: Integers) -> Floats:
    """Return `values`, of shape (len(rows), d), less the mean of each row's class, at unit variance."""
    if task.y is None:
        values = values - pd.DataFrame(values).groupby(task.labels[rows]).transform("mean").to_numpy()
    values = values - values.mean(axis=0)
    deviations = values.std(axis=0)
    return values / np.where(deviations > 1e-9, deviations, np.inf)


def targets_of(task: Task, rows: Integers, most_classes: int = 10) -> Floats:
    """Return the numeric target, or the largest classes' indicators, of shape (len(rows), n_outputs)."""
    if task.y is not None:
        return task.y[rows, None]
    return (task.labels[rows, None] == largest_classes(task, most_classes)).astype(float)


def largest_classes(task: Task, count: int = 10) -> Integers:
    """Return the positions of the largest classes; for a numeric target, that of its one output."""
    if task.y is not None:
        return np.zeros(1, np.int64)
    return np.argsort(-task.class_counts(), kind="stable")[:count]
