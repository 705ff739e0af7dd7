"""The stacked ensemble's predictions for rows that it has not learned from, and its learning curve."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from parzen._engine import Floats, Integers, Workers
from parzen._tables.ensemble import (
    HeldOut,
    Progress,
    Split,
    Stacked,
    Task,
    assign_periods,
    cross_validate,
    forward_splits,
    permutation_importances,
    portion,
    shuffled_splits,
)

N_FOLDS = 5
SMALLER_SHARES = (1 / 16, 1 / 4)  # Of the training rows, for the learning curve.
FEWEST_TRAINING_ROWS = 4
MOST_SCORED = 20_000  # This many rows give an error rate to within a percentage point.
MOST_SCORES = 400_000  # Rows times classes.
MOST_CELLS = 10_000_000  # Of a larger table, one fold is enough.
N_PERIODS = 20  # Rows that are close in time are alike, so periods of time are the sampling units.


class NothingToHoldOutError(ValueError):
    """A table's groups or times allow no split."""


class Step(NamedTuple):
    """A number of training rows, and the predictions that followed, of shape (n_scored, n_outputs).

    A numeric target also has its predicted `medians`, standardised, of shape (n_scored,).
    """

    size: int
    predictions: Floats
    medians: Floats | None


@dataclass(frozen=True)
class Assessment:
    """The ensemble's predictions for held-out rows.

    Attributes
    ----------
    held_out, stacked
        The candidates' scores after learning from all the training rows, and their stacking.
    curve
        The predictions after learning from more and more rows.
    """

    held_out: HeldOut
    stacked: Stacked
    curve: list[Step]

    @property
    def task(self) -> Task:
        return self.held_out.task

    @cached_property
    def rows(self) -> Integers:
        """The rows that were predicted, of shape (n_scored,)."""
        return self.held_out.rows[self.stacked.is_predicted]

    @property
    def predictions(self) -> Floats:
        """The probabilities, or the standardised predictions, after learning from all the other rows."""
        return self.curve[-1].predictions

    @cached_property
    def sampling_units(self) -> Integers:
        """For each scored row, the number of its group or period, or else a number of its own."""
        task = self.task
        if task.groups is not None:
            return np.unique(task.groups[self.rows], return_inverse=True)[1]
        if task.times is not None:
            periods = assign_periods(task.times[self.rows], np.arange(1, N_PERIODS) / N_PERIODS)
            if periods.max() >= N_PERIODS // 4:
                return periods
        return np.arange(len(self.rows))

    @cached_property
    def importances(self) -> pd.Series:
        """The rise in the loss when a column is shuffled, by the column's position, greatest first."""
        return permutation_importances(self.held_out, self.stacked)

    def errors(self, step: int = -1) -> Floats:
        """Return `Task.errors` at a step of the curve."""
        return self.task.errors(self.curve[step].predictions, self.rows)

    def squared_errors(self, step: int = -1) -> Floats:
        """Return `Task.squared_errors` at a step of the curve."""
        return self.task.squared_errors(self.curve[step].predictions, self.rows)


def assess(
    task: Task,
    random: np.random.Generator,
    workers: Workers,
    progress: Progress,
    like: Assessment | None = None,
    most_scored: int = MOST_SCORED,
) -> Assessment:
    """Cross-validate the ensemble. The curve has one step, until `with_learning_curve` adds others.

    To save time, only the leading candidates are tried if an assessment `like` this one has shown which they
    are. Under time, that one has seen the later rows, so the earliest period shows them instead.
    """
    splits = _splits(task, most_scored, random)
    is_forward = task.times is not None
    if like and is_forward and len(splits) > 1:
        first = cross_validate(task, splits[:1], random, workers, portion(progress, 0.0, 0.25))
        only = first.stack_by_fold(is_forward).leading_candidates()
        (later,) = first.score_again([splits[1:]], portion(progress, 0.25, 0.95), only)
        held_out = replace(first, folds=first.folds + later.folds)
    else:
        leading = like.stacked.leading_candidates() if like and not is_forward else None
        held_out = cross_validate(task, splits, random, workers, portion(progress, 0.0, 0.95), leading)
    progress(0.95, "stacking")
    stacked = held_out.stack_by_fold(is_forward)
    return Assessment(held_out, stacked, [_step(held_out, stacked, stacked.is_predicted)])


def with_learning_curve(
    found: Assessment, progress: Progress, shares: tuple[float, ...] = SMALLER_SHARES
) -> Assessment:
    """Score the same rows again, after the leading candidates have learned from `shares` of the rows."""
    held_out, stacked = found.held_out, found.stacked
    is_forward = found.task.times is not None
    splits = [fold.split for fold in held_out.folds]
    plans = [_smaller_splits(splits, share, is_forward, held_out.random) for share in reversed(shares)]
    # Only the earliest weights were fitted before all the scored rows.
    weights = dict(list(stacked.stacks.items())[: 1 if is_forward else None])
    smaller = held_out.score_again(plans, progress, stacked._replace(stacks=weights).leading_candidates())
    steps = [_step(each, each.stack_by_fold(is_forward), stacked.is_predicted) for each in smaller]
    return replace(found, curve=[*reversed(steps), *found.curve])


def _step(held_out: HeldOut, stacked: Stacked, is_scored: NDArray[np.bool_]) -> Step:
    medians = None if held_out.task.y is None else held_out.medians(stacked)[is_scored]
    return Step(_mean_size([fold.split for fold in held_out.folds]), stacked.predictions[is_scored], medians)


def _splits(task: Task, most_scored: int, random: np.random.Generator) -> list[Split]:
    """Return splits that hold out all the rows, or enough of them; with times, the later ones."""
    budget = min(most_scored, MOST_SCORES // task.n_outputs)
    if task.X.size > MOST_CELLS:
        budget = min(budget, len(task.X) // N_FOLDS)
    if task.times is None:
        splits = shuffled_splits(task, N_FOLDS, budget, random)
        cause = "copies of rows link them all into one group. Remove the copies, or give no groups"
    else:
        splits = forward_splits(task, budget, random)
        cause = "no group is new in the later rows. Give the times or the groups, but not both"
        if np.sum(task.times < task.times.max()) < 2:
            cause = "fewer than two rows come before the latest time. Give finer times, or none"
    if not splits:
        raise NothingToHoldOutError(f"No row can be held out, since {cause}.")
    return splits


def _mean_size(splits: list[Split]) -> int:
    return round(np.mean([len(split.train) for split in splits]))


def _smaller_splits(
    splits: list[Split], share: float, is_forward: bool, random: np.random.Generator
) -> list[Split]:
    """Return splits that hold out the same rows in the same order, and train on a `share` as many.

    Since they need few training rows, each half of the folds is merged into one split, which saves fits.
    Periods of time stay apart, so that each is stacked on earlier ones and learns from as recent a past.
    """
    if is_forward:
        sizes = [max(round(share * len(train)), FEWEST_TRAINING_ROWS) for train, _ in splits]
        return [
            Split(np.sort(random.permutation(train)[:size]), held_out)
            for (train, held_out), size in zip(splits, sizes, strict=True)
        ]
    size = max(round(share * _mean_size(splits)), FEWEST_TRAINING_ROWS)
    middle = len(splits) // 2
    smaller = []
    for part in filter(None, [splits[:middle], splits[middle:]]):
        train = reduce(np.intersect1d, [split.train for split in part])
        held_out = np.concatenate([split.held_out for split in part])
        for rows, scored in [(train, held_out)] if len(train) > 1 else part:
            smaller.append(Split(np.sort(random.permutation(rows)[:size]), scored))
    return smaller
