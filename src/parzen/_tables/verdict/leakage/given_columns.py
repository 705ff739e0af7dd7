"""The columns in which leakage is looked for."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from parzen._engine import Floats, Integers
from parzen._tables.columns.kinds import dates_in
from parzen._tables.ensemble import Task
from parzen._tables.messages import listed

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
    """

    table: pd.DataFrame
    dates: dict[int, Floats]

    def take(self, rows: Integers) -> "GivenColumns":
        return GivenColumns(
            self.table.iloc[rows], {column: values[rows] for column, values in self.dates.items()}
        )

    def names(self, columns: list[int]) -> list[Any]:
        return self.table.columns[columns].tolist()


def given_columns(table: pd.DataFrame) -> GivenColumns:
    """Return the columns of a user's data frame, with its dates read."""
    found = {
        column: dates_in(cells) for column, (_, cells) in enumerate(table.items()) if not holds_arrays(cells)
    }
    return GivenColumns(table, {column: dates for column, dates in found.items() if dates is not None})


def holds_arrays(cells: pd.Series) -> bool:
    """Tell whether a column's cells are vectors, which pandas can neither hash nor sort."""
    return cells.dtype == object and any(map(pd.api.types.is_list_like, cells.dropna().iloc[:1]))


def named(names: list[Any]) -> str:
    """Return the first few of some columns' names, for a sentence."""
    return listed(names, MOST_NAMED, lambda name: repr(name) if isinstance(name, str) else f"column {name}")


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
