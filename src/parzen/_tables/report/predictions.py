"""A held-out prediction for each row of a table."""

from typing import Any

import numpy as np
import pandas as pd

from parzen._engine import Floats
from parzen._tables.report.findings import Findings
from parzen._tables.verdict.assessment import Assessment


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


def _for_every_row(found: Assessment) -> Floats:
    """Return the predictions, of shape (n_rows, n_outputs), with NaN where no model is blind to a row."""
    answers = np.full((len(found.task.X), found.task.n_outputs), np.nan)
    answers[found.rows] = found.predictions
    return answers
