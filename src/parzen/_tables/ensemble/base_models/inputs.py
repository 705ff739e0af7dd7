"""What the base models see of a table: numbers, their normal scores, and codes for large categories."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from parzen._engine import Floats, Integers
from parzen._tables.ensemble.task import Task
from parzen._tables.ensemble.views import learn_scalings, normal_score_knots, warped

KNOT_SHARES = np.r_[0, ndtr(np.linspace(-3.25, 3.25, 27)), 1]  # Close together in the tails.
SAMPLED_ROWS = 20_000
MARGIN = 1.0  # In standard deviations. Values are clipped at this distance beyond the training rows.
FARTHEST_SCORE = 20


class Inputs(NamedTuple):
    """Standardised `values` and their normal scores, `ranks`, of shape (n, d); and `codes`, as in `Task`."""

    values: Floats
    ranks: Floats
    codes: Integers

    def take(self, rows: Integers) -> "Inputs":
        return Inputs(self.values[rows], self.ranks[rows], self.codes[rows])

    def followed_by(self, scores: Floats) -> "Inputs":
        """Return these and further inputs, of shape (n, m), which are standardised and roughly normal."""
        scores = np.clip(scores, -FARTHEST_SCORE, FARTHEST_SCORE)
        return Inputs(np.hstack([self.values, scores]), np.hstack([self.ranks, scores]), self.codes)


@dataclass(frozen=True)
class InputMaker:
    """Makes `Inputs` from encoded rows. It does not depend on the labels.

    Attributes
    ----------
    columns : ndarray of shape (d,)
        The encoded columns that are used: all but the indicators of a category that has a code.
    centre, scale : ndarray of shape (d,)
    knots, knot_values : ndarray of shape (d, n_knots)
        Some standardised values, ascending, and their normal scores.
    """

    columns: Integers
    centre: Floats
    scale: Floats
    knots: Floats
    knot_values: Floats

    def __call__(self, X: Floats, codes: Integers) -> Inputs:
        with np.errstate(over="ignore"):
            values = (X[:, self.columns] - self.centre) / self.scale
        values = np.clip(values, self.knots[:, 0] - MARGIN, self.knots[:, -1] + MARGIN)
        return Inputs(values, warped(values, self.knots, self.knot_values), codes)


def learn_inputs(task: Task) -> InputMaker:
    """Return the maker for a task."""
    encoder = task.encoder
    standard = learn_scalings(task, ["standard"])["standard"]
    coded = [feature.column for feature in encoder.coded_features()]
    columns = np.flatnonzero(~(np.isin(encoder.sources(), coded) & encoder.indicators()))
    if not len(columns):
        columns = np.zeros(1, np.int64)  # The solvers need one.
    knots, scores = normal_score_knots(standard, task.X, KNOT_SHARES, SAMPLED_ROWS)
    centre = standard.centre[columns]
    return InputMaker(columns, centre, standard.scale[columns], knots[columns], scores[columns])
