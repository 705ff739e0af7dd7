"""A table from a file, as the self-tuning tools take it."""

import numpy as np
import pandas as pd

from parzen._engine import draw_sample
from parzen._tables.columns.table import Table
from parzen._tables.ensemble import Task, read_task
from parzen._tables.verdict.leakage.leak import column_leaks
from parzen._tables.verdict.leakage.search import describe_leak

SEARCHED_ROWS = 20_000


def task_of(table: Table) -> Task:
    """Return the table's rows, encoded."""
    features = table.schema.with_dates(table.features)
    return read_task(features, table.labels, table.groups, table.times, table.is_numeric)


def leak_notes(table: Table) -> list[str]:
    """Warn of columns and totals that give the target away. The report finds further kinds of leak."""
    classes = None if table.is_numeric else pd.factorize(table.labels)[0]
    rows = draw_sample(len(table.labels), SEARCHED_ROWS, labels=classes).rows
    features = table.features.iloc[rows]
    if len(np.unique(table.labels[rows] if classes is None else classes[rows])) < 2:
        return []
    leak = column_leaks(read_task(features, table.labels[rows], is_numeric=table.is_numeric), features)
    if leak is None:
        return []
    finding = describe_leak(leak, features.columns[leak.columns].tolist(), table.is_numeric)
    return [f"{finding} If that is not known when a prediction is needed, leave it out with --drop."]
