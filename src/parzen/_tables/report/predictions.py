"""A held-out prediction for each row of a table."""

from typing import Any

import numpy as np
import pandas as pd

from parzen._engine import Floats, Integers
from parzen._tables.ensemble import Split, Stack, assign_folds, read_verbose, serial_blas
from parzen._tables.report.findings import Findings
from parzen._tables.verdict.assessment import N_FOLDS, Assessment


def predictions_of(findings: Findings, own_target: pd.Series | None) -> pd.DataFrame:
    """Return the predictions by line. Classes take their values from a data frame's `own_target`."""
    table = findings.table
    task = findings.checked.assessment.task
    answers = _for_every_row(findings.checked.assessment)[findings.checked.positions]
    is_answered = ~np.isnan(answers[:, 0])
    answers = answers[is_answered]
    columns: dict[str, Any]
    if table.is_numeric:
        columns = {"prediction": task.target_scale.restore(answers[:, 0])}
    else:
        classes = pd.Series(task.class_names)
        if own_target is not None:
            spellings = own_target.iloc[table.lines].groupby(table.labels)
            classes = spellings.agg(lambda cells: cells.value_counts().index[0]).astype(own_target.dtype)
        columns = {"prediction": classes.array.take(answers.argmax(axis=1))}
        columns |= {
            f"probability_{name}": each for name, each in zip(task.class_names, answers.T, strict=True)
        }
    return pd.DataFrame(columns, table.lines[is_answered]).reindex(
        pd.Index(findings.given.lines, name="line")
    )


@serial_blas()
def _for_every_row(found: Assessment) -> Floats:
    """Return the predictions, of shape (n_rows, n_outputs), with NaN where no model is blind to a row.

    Only some rows of a large table were scored. The others are predicted by a fold's model that did not learn
    from them, or else by the models of further folds.
    """
    task, held_out = found.task, found.held_out
    answers = np.full((len(task.X), task.n_outputs), np.nan)
    answers[found.rows] = found.predictions

    def predict(fold: Any, stack: Stack) -> None:
        is_wanted = np.isnan(answers[:, 0])
        is_wanted[fold.split.train] = False
        if task.groups is not None:
            is_wanted &= ~np.isin(task.groups, task.groups[fold.split.train])
        if len(rows := np.flatnonzero(is_wanted)):
            totals = held_out.ensemble(stack, fold).totals(task.rows.take(rows), held_out.workers)
            answers[rows] = stack.calibration(totals)

    # Under time, the last fold has the most recent model of those that a row comes after.
    for number, stack in reversed(found.stacked.stacks.items()):
        predict(held_out.folds[number], stack)
    if task.times is None:
        weighted = [
            each for each, weight in zip(held_out.candidates, stack.weights, strict=True) if weight > 0
        ]
        for split in _further_splits(found, np.flatnonzero(np.isnan(answers[:, 0]))):
            (further,) = held_out.score_again([[split]], read_verbose(False), weighted)
            predict(further.folds[0], stack)
    return answers


def _further_splits(found: Assessment, rows: Integers) -> list[Split]:
    """Return splits that leave each of the `rows` out of training, in folds of the usual size."""
    task = found.task
    if not len(rows):
        return []
    n_folds = max(round(N_FOLDS * len(rows) / len(task.X)), 1)
    groups = None if task.groups is None else task.groups[rows]
    folds = assign_folds(task.labels[rows], groups, n_folds, np.random.default_rng(0))
    parts = [rows[folds == fold] for fold in np.unique(folds)]
    # The ensemble predicts them later, so one row is enough to score now.
    return [Split(np.setdiff1d(np.arange(len(task.X)), part), part[:1]) for part in parts]
