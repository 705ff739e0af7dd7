"""Prediction intervals and quantiles that follow the row.

Boosting learns the usual size of the ensemble's held-out residuals, from the features and the prediction.
Each residual is divided by that size: Lei and others (2018), Distribution-free predictive inference for
regression. A query then takes the quantiles of those scaled residuals whose predictions are nearest its own,
so that the shape of the noise may change with the prediction too.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from parzen._engine import Floats, Integers, Workers
from parzen._tables.columns.encoder import Rows
from parzen._tables.ensemble.base_models.boosting import Boosting, BoostingData
from parzen._tables.ensemble.base_models.glm import Response
from parzen._tables.ensemble.base_models.inputs import InputMaker, learn_inputs
from parzen._tables.ensemble.folds import assign_folds
from parzen._tables.ensemble.task import Task

FEWEST_ROWS = 100  # Fewer held-out rows cannot show how the noise varies.
N_FOLDS = 3
FEWEST_IN_WINDOW = 250
WINDOW_SHARE = 0.1
N_WINDOWS = 25


@dataclass(frozen=True)
class IntervalModel:
    """How far targets lie from their predictions. All is in standardised units.

    Attributes
    ----------
    maker, sizes
        The mean of these models' outputs is the logarithm of a row's usual residual.
    predictions, residuals : ndarray of shape (n_held_out,)
        The held-out rows' predictions, ascending, and their residuals over the usual size.
    """

    maker: InputMaker
    sizes: list[Boosting]
    predictions: Floats
    residuals: Floats

    def quantiles(self, rows: Rows, predictions: Floats, shares: Floats, workers: Workers) -> Floats:
        """Return quantiles of each row's target, of shape (n, len(shares))."""
        return self._around(
            rows, predictions, self._window, lambda found: np.quantile(found, shares), workers
        )

    def interval(self, rows: Rows, predictions: Floats, coverage: float, workers: Workers) -> Floats:
        """Return the ends of conformal intervals, of shape (n, 2). Too few rows give infinite ones."""
        tail = (1 - coverage) / 2
        count = max(self._window, math.ceil(1 / tail)) if tail else math.inf
        if count > len(self.residuals):
            return np.tile([-np.inf, np.inf], (len(predictions), 1))
        rank = math.floor(tail * (count + 1) + 1e-9)  # The 1e-9 undoes rounding, as in 1 - 0.9.
        return self._around(
            rows, predictions, int(count), lambda found: np.sort(found)[[rank - 1, -rank]], workers
        )

    @property
    def _window(self) -> int:
        n = len(self.residuals)
        return min(max(FEWEST_IN_WINDOW, int(WINDOW_SHARE * n)), n)

    def _around(
        self,
        rows: Rows,
        predictions: Floats,
        count: int,
        summarise: Callable[[Floats], Floats],
        workers: Workers,
    ) -> Floats:
        """Add to each prediction a summary of the `count` residuals nearest it, at the row's own size."""
        n = len(self.residuals)
        starts = np.unique(np.linspace(0, n - count, N_WINDOWS).astype(int))
        summaries = np.array([summarise(self.residuals[start : start + count]) for start in starts])
        ranks = _ranks(predictions, self.predictions)
        offsets = np.transpose([np.interp(n * ranks, starts + count / 2, each) for each in summaries.T])
        inputs = self.maker(rows.X, rows.codes)
        logs = np.mean([model(inputs, ndtri(ranks)[:, None], workers) for model in self.sizes], axis=0)
        return predictions[:, None] + np.exp(logs) * offsets


def _ranks(values: Floats, ordered: Floats) -> Floats:
    """Return the share of some ordered numbers that lie below each value, strictly between 0 and 1."""
    doubled = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
    return (doubled + 1) / (2 * len(ordered) + 2)


def learn_intervals(
    task: Task, rows: Integers, predictions: Floats, random: np.random.Generator
) -> IntervalModel | None:
    """Learn from the held-out `predictions` of some `rows`. Return None if they are too few."""
    if len(rows) < FEWEST_ROWS:
        return None
    order = np.argsort(predictions, kind="stable")
    predictions = predictions[order]
    part = task.subset(rows[order])
    folds = assign_folds(part.labels, part.groups, N_FOLDS, random)
    if not np.ptp(folds):
        return None
    residuals = np.asarray(part.y) - predictions
    # Without the added size, the logarithms of the few residuals near 0 would outweigh all the others.
    logs = np.log(np.abs(residuals) + np.quantile(np.abs(residuals), 0.1) + 1e-9)
    response = Response(np.zeros(len(logs), np.int64), logs)
    maker = learn_inputs(part)
    inputs = maker(part.X, part.codes)
    scores = ndtri(_ranks(predictions, predictions))[:, None]
    data = BoostingData(
        inputs, scores, response, task.encoder.level_counts(), folds, np.zeros(len(maker.columns))
    )
    sizes = []
    for fold in np.unique(folds):
        found = data.fit(response, folds == fold, refits=False)
        sizes.append(found.model)
        residuals[folds == fold] /= np.exp(found.outputs[folds == fold, 0])
    return IntervalModel(maker, sizes, predictions, residuals)
