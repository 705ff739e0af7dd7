"""Stacking: calibrated probabilities, or a prediction, from a weighted sum of the candidates' scores.

For classes, the scores on held-out rows are the inputs of a softmax regression with one non-negative weight
for each candidate: Wolpert (1992), Stacked generalization. Since the weights need not sum to 1, the fit also
sets the temperature. A share of the labels is assumed to be random, so that a wrong label cannot drag the
weights down. For regression the fit is non-negative least squares: Breiman (1996), Stacked regressions.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import minimize, nnls
from scipy.special import expit, softmax

from parzen._engine import Floats, Integers
from parzen._tables.ensemble.folds import PERIOD_STARTS, assign_periods
from parzen._tables.ensemble.task import Task

# The weights, for scores of unit spread, have a Gaussian prior that keeps them near equal on small tables.
PRIOR_TOTAL_WEIGHT = 2.0
PRIOR_PRECISION = 2.0  # Of the weights, and of the classes' offsets.
PRIOR_NOISY_ROWS = 1 / 3  # A pseudocount of rows with a random label, so that no probability is ever 0.
REGRESSION_PRECISION = 10.0  # Of the prior on the weights for a numeric target, which sum to about 1.
LEAST_SHARE = 0.01  # Of the total weight. A candidate with less is dropped.

GREATEST_WEIGHT = 1e3
OFFSET_BOUNDS = (-20, 20)
NOISE_LOGIT_BOUNDS = (-14, 2)
FIRST_NOISE_LOGIT = -4.0
MOST_ITERATIONS = 60
REWEIGHTINGS = 12
N_RUNS = 10  # Of consecutive rows, whose summed errors show how alike they are.


@dataclass(frozen=True)
class Calibration:
    """Turns the weighted sum of the scores, of shape (n_queries, n_classes), into probabilities.

    A label follows the softmax of that sum plus `offsets` or, with the chance `noise`, is drawn from
    `noise_shares` regardless. Both arrays have shape (n_classes,).
    """

    offsets: Floats
    noise: float
    noise_shares: Floats

    def without_noise(self, totals: Floats) -> Floats:
        return softmax(totals + self.offsets, axis=1)

    def __call__(self, totals: Floats) -> Floats:
        return (1 - self.noise) * self.without_noise(totals) + self.noise * self.noise_shares


@dataclass(frozen=True)
class Offset:
    """Turns the weighted sum of the scores, of shape (n_queries, 1), into standardised predictions."""

    offset: float

    def __call__(self, totals: Floats) -> Floats:
        return totals + self.offset


@dataclass(frozen=True)
class Stack:
    """Each candidate's weight, and its share of the sum's spread, of shape (n_candidates,).

    Predictions are at `least` what stands for 0, if a numeric target is never negative.
    """

    weights: Floats
    shares: Floats
    calibration: Calibration | Offset
    least: float = -np.inf

    def totals(self, scores: Floats) -> Floats:
        return np.tensordot(self.weights, scores, 1)

    def predict(self, scores: Floats) -> Floats:
        """Turn scores of shape (n_candidates, n, n_outputs) into predictions of shape (n, n_outputs)."""
        return np.maximum(self.calibration(self.totals(scores)), self.least)


def fit_stack(task: Task, scores: Floats, rows: Integers) -> Stack:
    """Weigh `scores`, of shape (n_candidates, n, n_outputs), by the targets of the n `rows` that got them."""
    if task.y is None:
        labels = task.labels[rows]
        # With times, the whole table's counts would include later rows.
        counts = (
            task.class_counts() if task.times is None else np.bincount(labels, minlength=task.n_classes) + 1
        )
        return _stack_for_classes(scores, labels, counts)
    y = task.y[rows]
    predictions = scores[:, :, 0].T
    if len(y) < 2:
        equal = np.full(len(scores), 1 / len(scores))
        stack = Stack(equal, equal, Offset(0.0))
    elif task.times is None:
        stack = _stack_for_regression(predictions, y)
    else:
        stack = _stack_for_later_rows(task, predictions, rows)
    return replace(stack, least=_least_prediction(task, y))


def _least_prediction(task: Task, y: Floats) -> float:
    zero = task.target_scale.zero
    return zero if len(y) and y.min() >= zero - 1e-9 else -np.inf


def median_predictor(task: Task, scores: Floats, rows: Integers) -> Callable[[Floats], Floats]:
    """Return what `Stack.predict` would be under the least absolute error, by reweighted least squares."""
    y = np.asarray(task.y)[rows]
    # The last two columns are an offset of either sign.
    design = np.c_[scores[:, :, 0].T, np.ones(len(y)), -np.ones(len(y))]
    misses = np.ones(len(y))
    for _ in range(REWEIGHTINGS):
        roots = (misses + 0.02 * np.median(misses) + 1e-9) ** -0.5
        weights, _ = nnls(design * roots[:, None], y * roots, maxiter=50 * design.shape[1])
        misses = np.abs(design @ weights - y)
    offset = Offset(float(weights[-2] - weights[-1]))
    return Stack(weights[:-2], weights[:-2], offset, _least_prediction(task, y)).predict


def _stack_for_regression(predictions: Floats, y: Floats) -> Stack:
    weights = _fit_weights(predictions - predictions.mean(axis=0), y - y.mean(), REGRESSION_PRECISION)
    return Stack(weights, weights / (weights.sum() or 1), Offset(float(np.mean(y - predictions @ weights))))


def _stack_for_later_rows(task: Task, predictions: Floats, rows: Integers) -> Stack:
    """Weigh forecasts. A slope that suited one period seldom suits the next, so the weights sum to 1.

    The errors of rows that are close in time are alike, so the rows count for less, and the weights stay
    nearer to equal.
    """
    times = np.asarray(task.times)
    misses = np.asarray(task.y)[rows, None] - predictions
    lags = np.zeros(predictions.shape[1])
    if not any(feature.is_time for feature in task.encoder.features):
        # Models that do not see the time lag behind any trend. The latest period shows best by how much.
        periods = assign_periods(times, PERIOD_STARTS)[rows]
        lags = misses[periods == periods.max()].mean(axis=0)
        misses = misses - pd.DataFrame(misses).groupby(periods).transform("mean").to_numpy()
    typical = np.median(misses, axis=1)
    runs = np.array_split(typical[np.argsort(times[rows], kind="stable")], N_RUNS)
    design_effect = sum(run.sum() ** 2 for run in runs) / (np.square(typical).sum() + 1e-300)
    weights = _fit_weights(
        misses, np.zeros(len(rows)), REGRESSION_PRECISION * max(design_effect, 1), sums_to_one=True
    )
    return Stack(weights, weights, Offset(float(lags @ weights)))


def _fit_weights(design: Floats, wanted: Floats, precision: float, sums_to_one: bool = False) -> Floats:
    """Return non-negative least-squares weights, with a prior of that `precision` on their being equal."""
    n_candidates = design.shape[1]
    noise = np.square(design - wanted[:, None]).mean(axis=0).min() + 1e-12
    prior = np.sqrt(precision * noise) * np.eye(n_candidates)
    insistence = 100 * np.sqrt(noise * (len(wanted) + precision)) * sums_to_one
    design = np.vstack([design, prior, np.full(n_candidates, insistence)])
    wanted = np.r_[wanted, prior.diagonal() / n_candidates, insistence]
    weights, _ = nnls(design, wanted, maxiter=50 * n_candidates)
    is_used = weights >= LEAST_SHARE * weights.sum()
    weights[~is_used] = 0
    weights[is_used], _ = nnls(design[:, is_used], wanted, maxiter=50 * n_candidates)
    return weights / weights.sum() if sums_to_one else weights


def _stack_for_classes(scores: Floats, labels: Integers, class_counts: Integers) -> Stack:
    n_candidates, n, n_classes = scores.shape
    spreads = np.sqrt(scores.var(axis=2).mean(axis=1)) + 1e-9 if n else np.ones(n_candidates)
    # Halfway between noise that follows the classes' sizes and noise that ignores them.
    noise_shares = (class_counts / class_counts.sum() + 1 / n_classes) / 2
    loss = _Loss(scores / spreads[:, None, None], labels, noise_shares)
    parameters = np.r_[np.full(n_candidates, loss.prior_weight), np.zeros(n_classes), FIRST_NOISE_LOGIT]
    if n:
        parameters = loss.minimise(parameters, np.ones(n_candidates, bool))
        # Once more, without the candidates that hardly count: each one that is kept slows every prediction.
        weights = parameters[:n_candidates]
        parameters = loss.minimise(parameters, weights > LEAST_SHARE * weights.sum())
    weights, offsets, noise = loss.unpack(parameters)
    shares = weights / (weights.sum() or 1)
    return Stack(weights / spreads, shares, Calibration(offsets, noise, noise_shares))


class _Loss:
    """The negative log posterior per row, as a function of the weights, offsets and logit of the noise."""

    def __init__(self, scores: Floats, labels: Integers, noise_shares: Floats) -> None:
        self.n_candidates, self.n_rows, self.n_classes = scores.shape
        # Of shape (n_candidates, n_classes * n_rows): sums over the classes then run along whole rows.
        self.table = scores.transpose(0, 2, 1).reshape(self.n_candidates, -1)
        self.true_cells = (labels, np.arange(self.n_rows))
        self.noise_likelihoods = noise_shares[labels]
        self.prior_weight = PRIOR_TOTAL_WEIGHT / self.n_candidates

    def unpack(self, parameters: Floats) -> tuple[Floats, Floats, float]:
        weights = parameters[: self.n_candidates]
        offsets = parameters[self.n_candidates : -1]
        return weights, offsets, float(expit(parameters[-1]))

    def minimise(self, start: Floats, is_used: NDArray[np.bool_]) -> Floats:
        """Return the best parameters with a weight of 0 for the candidates that `is_used` does not mark."""
        bounds = [(0.0, GREATEST_WEIGHT if used else 0.0) for used in is_used]
        bounds += [OFFSET_BOUNDS] * self.n_classes + [NOISE_LOGIT_BOUNDS]
        options = {"maxiter": MOST_ITERATIONS}
        return minimize(self, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x

    def __call__(self, parameters: Floats) -> tuple[float, Floats]:
        """Return the loss and its gradient."""
        weights, offsets, noise = self.unpack(parameters)
        totals = (weights @ self.table).reshape(self.n_classes, self.n_rows)
        probabilities = softmax(totals + offsets[:, None], axis=0)
        from_scores = (1 - noise) * probabilities[self.true_cells]
        likelihoods = from_scores + noise * self.noise_likelihoods
        departures = weights - self.prior_weight
        loss = -np.log(likelihoods).sum() - PRIOR_NOISY_ROWS * np.log(noise)
        loss += PRIOR_PRECISION / 2 * (departures @ departures + offsets @ offsets)

        # Each row counts by the chance that its label is not noise.
        trust = from_scores / likelihoods
        gradients = probabilities * trust
        gradients[self.true_cells] -= trust
        gradient = np.r_[
            self.table @ gradients.ravel() + PRIOR_PRECISION * departures,
            gradients.sum(axis=1) + PRIOR_PRECISION * offsets,
            self.n_rows * noise - np.sum(1 - trust) - PRIOR_NOISY_ROWS * (1 - noise),
        ]
        return loss / (self.n_rows + 1), gradient / (self.n_rows + 1)
