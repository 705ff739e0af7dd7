"""How far the user's own model is from the best possible, and what its score says of that best."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import Bunch

from parzen._engine import Floats, Integers
from parzen._tables.ensemble import Task
from parzen._tables.verdict.assessment import Assessment
from parzen._tables.verdict.goals import Performance, Scored
from parzen._tables.verdict.limits import Measured, measure, standard_error
from parzen._tables.verdict.scores import SCORE_NAMES, NumberPredictions, shown

FEWEST_ROWS = 20
NEARLY_ALL = 0.95  # A rival that predicts this share of the scored rows counts as predicting all.
PLAUSIBLE_SHARE = 0.5  # Of the lower end. A rival whose error is surely less has probably seen the rows.
EXACT = 1e-12  # As a share of the variance.
NEED_PROBABILITIES = ("auc", "average_precision", "log_loss")


class Answers(NamedTuple):
    """The rival's `predictions`, of shape (n, n_outputs) and in the ensemble's form, with NaN for none."""

    predictions: Floats
    are_decisions: bool


def read_rival(rival: ArrayLike, task: Task, positions: Integers, positive: int) -> Answers:
    """Check a prediction for each of the user's rows, which are at `positions` among the task's.

    They are numbers for a numeric target. For classes, integers are positions among the classes, and floats
    are probabilities of the `positive` one of two. NaN, or the position -1, stands for no prediction.
    """
    if np.shape(rival) != positions.shape:
        raise ValueError(
            f"The rival needs one prediction for each of the {len(positions):,} rows; "
            f"its shape is {np.shape(rival)}."
        )
    cells = pd.Series(rival)
    try:
        values = cells.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The rival's predictions must be numbers: {error}.") from error
    are_decisions = task.y is None and cells.dtype.kind in "iu"
    is_known = ~np.isnan(values) & ~(are_decisions & (values == -1))
    # Copies count once, by the first of them that has a prediction.
    rows, firsts = np.unique(positions[is_known], return_index=True)
    known = values[is_known]
    if task.y is not None:
        if np.isinf(known).any():
            raise ValueError("The rival's predictions must be finite.")
        found = (known[firsts, None] - task.target_scale.centre) / task.target_scale.scale
    elif are_decisions:
        if np.any((known < 0) | (known >= task.n_classes)):
            raise ValueError(f"The rival's classes must be numbered from 0 to {task.n_classes - 1}.")
        found = known[firsts, None] == np.arange(task.n_classes)
    elif task.n_classes > 2:
        raise ValueError(f"With {task.n_classes} classes, the rival must give classes, not probabilities.")
    elif np.any((known < 0) | (known > 1)):
        raise ValueError("The rival's probabilities must be from 0 to 1.")
    else:
        found = np.where(np.arange(2) == positive, known[firsts, None], 1 - known[firsts, None])
    _check_enough(len(rows), "different")
    predictions = np.full((len(task.X), task.n_outputs), np.nan)
    predictions[rows] = found
    return Answers(predictions, are_decisions)


def _check_enough(count: int, which: str) -> None:
    if count < FEWEST_ROWS:
        raise ValueError(
            f"The rival has predictions for {count} {which} rows; at least {FEWEST_ROWS} are needed."
        )


def compare_with_rival(found: Assessment, own: Performance, answers: Answers) -> tuple[Performance, Bunch]:
    """Return the figures with the rival's score taken into account, and the comparison.

    That has the rival's `scores` on `n_rows` of the scored rows; its `gap` from the best possible accuracy or
    R², as an `estimate`, a `least` and a `most`; a `text`; and any `doubt` that it was held out, or None.
    """
    task = found.task
    is_shared = ~np.isnan(answers.predictions[found.rows, 0])
    rows, units = found.rows[is_shared], found.sampling_units[is_shared]
    _check_enough(len(rows), "of the scored")
    predicted = answers.predictions[rows]
    if task.y is None:
        predictions = replace(own.predictions, probabilities=predicted, labels=task.labels[rows])
    else:
        numbers = task.target_scale._replace(is_signed=True).restore(predicted[:, 0])
        predictions = NumberPredictions(own.predictions.y[is_shared], numbers, numbers)
    scores = predictions.scores()
    for name in NEED_PROBABILITIES if answers.are_decisions else ():
        del scores[name]

    errors = task.errors(predicted, rows)
    theirs = measure(task, errors, rows, units)
    variance = 1.0 if task.y is None else max(float(task.y[found.rows].var()), EXACT)
    differences = (errors - found.errors()[is_shared]) / variance
    is_whole = is_shared.mean() >= NEARLY_ALL
    if is_whole:  # The few missing rows change the variance, and the range must hold the rival's RMSE too.
        overall = theirs._replace(error=min(theirs.error, float(errors.mean()) / variance))
    else:
        # Its rows may be the easy ones, so only its lead over the ensemble counts. A lead that chance
        # does not explain is extended to all the rows.
        lead, spread = -float(differences.mean()), standard_error(differences, units)
        overall = Measured(
            max(own.error - lead * (1 if lead > 2 * spread else is_shared.mean()), 0), 0.0, 1.0
        )
    performance = own.no_worse_than(overall, Scored(predictions, units, is_comparable=bool(is_whole)))
    if overall.error < own.error:  # More rows would help the rival as they would the ensemble.
        lower = min(performance.limits.lower, own.limits.lower * overall.error / own.error)
        performance = replace(performance, limits=performance.limits._replace(lower=lower))

    gap = _gap(performance, theirs, differences, units)
    is_exact = task.y is not None and theirs.error < EXACT < own.error
    doubt = None
    if is_exact or max(theirs.upper, overall.error) < PLAUSIBLE_SHARE * own.limits.lower:
        doubt = (
            "Your model's predictions are almost too good to be true. If they are of rows that it learned "
            "from, or a copy of the target, then its score and the best reachable one are too high."
        )
    text = _describe(scores, gap, len(rows), len(found.rows))
    return performance, Bunch(scores=scores, n_rows=len(rows), gap=gap, text=text, doubt=doubt)


def _gap(performance: Performance, theirs: Measured, differences: Floats, units: Integers) -> Bunch:
    """Add the rival's excess over the ensemble's error, row by row, to the ensemble's over the least."""
    lower, estimate, _ = performance.limits
    behind, margin = float(differences.mean()), 2 * standard_error(differences, units)
    # The ensemble is itself a model, so the best one is at least as far ahead.
    least = max(behind - margin, 0.0)
    likely = max(behind + performance.error - estimate, least)
    # The lower end allows for chance too, so only the wider of the two margins counts.
    most = max(behind + performance.error - lower, likely + margin)
    ceiling = max(theirs.upper, likely)
    return Bunch(estimate=likely, least=least, most=min(most, ceiling))


def _describe(scores: Bunch, gap: Bunch, n_rows: int, n_scored: int) -> str:
    name = "r2" if "r2" in scores else "accuracy"
    estimate, least, most = (
        f"{size:.3f}" if name == "r2" else f"{100 * size:.1f}" for size in (gap.estimate, gap.least, gap.most)
    )
    rows = f"{n_rows:,} rows" if n_rows == n_scored else f"{n_rows:,} of the {n_scored:,} scored rows"
    unit = "" if name == "r2" else " points"
    return (
        f"Your model's {SCORE_NAMES[name]} is {shown(name, scores[name])}, on {rows}. "
        f"That is about {estimate}{unit} short of the best possible, and very likely {least} to {most}."
    )
