"""Which columns matter.

A column matters if shuffling it raises the held-out loss: permutation importance, as in Breiman (2001),
Random forests.
"""

import numpy as np
import pandas as pd
from scipy import sparse

from parzen._engine import Floats, Integers, draw_sample
from parzen._tables.columns.encoder import Rows
from parzen._tables.ensemble.cross_validation import HeldOut, Stacked
from parzen._tables.ensemble.serial import serial_blas
from parzen._tables.ensemble.task import Task

PREDICTED_ROWS = 24_000  # For all the columns together...
ROW_LIMITS = (60, 1500)  # ...unless that gives each fewer or more than these.


@serial_blas()
def permutation_importances(held_out: HeldOut, stacked: Stacked) -> pd.Series:
    """Return the rise in log-loss or squared error for every column, by position, greatest first."""
    task = held_out.task
    columns = task.encoder.columns()
    wanted = int(np.clip(PREDICTED_ROWS // max(len(columns), 1), *ROW_LIMITS))
    random = np.random.default_rng(0)
    rises = np.zeros(len(columns))
    n_scored = 0
    total_weight = 0.0
    for number, stack in reversed(stacked.stacks.items()):
        fold = held_out.folds[number]
        unseen = fold.split.held_out
        drawn = draw_sample(len(unseen), wanted, labels=task.labels[unseen])
        rows = unseen[drawn.rows]
        ensemble = held_out.ensemble(stack, fold)
        intact = task.rows.take(rows)
        donors = task.rows.take(random.permutation(unseen)[: len(rows)])
        versions = (intact, *(_with_column_of(donors, intact, task, column) for column in columns))
        losses = [
            _losses(task, stack.calibration(ensemble.totals(each, held_out.workers)), rows)
            for each in versions
        ]
        rises += (
            np.array(losses)[1:] - losses[0]
        ) @ drawn.expansions  # The sample has extra rows of rare classes.
        n_scored += len(rows)
        total_weight += drawn.expansions.sum()
        if n_scored >= wanted / 2:
            break
    return pd.Series(np.maximum(rises / total_weight, 0), columns).sort_values(ascending=False, kind="stable")


def _with_column_of(donors: Rows, intact: Rows, task: Task, column: int) -> Rows:
    """Return the given rows, with all that depends on one column of the table taken from other rows."""
    in_X, in_codes, in_sparse = task.encoder.depending_on([column])
    features = intact.sparse
    if in_sparse.any():
        features = sparse.csr_array(features * ~in_sparse + donors.sparse * in_sparse)
    return Rows(np.where(in_X, donors.X, intact.X), np.where(in_codes, donors.codes, intact.codes), features)


def _losses(task: Task, predictions: Floats, rows: Integers) -> Floats:
    if task.y is None:
        return -np.log(predictions[np.arange(len(rows)), task.labels[rows]])
    return task.errors(predictions, rows)
