"""Learning a metric by neighbourhood components analysis.

Each row picks another with a chance in proportion to a Gaussian kernel on their distance, and the metric
is moved so as to raise the chance of picking the row's own class: Goldberger, Roweis, Hinton and
Salakhutdinov (2004), Neighbourhood components analysis. Here the objective is the logarithm of that
chance, and it is climbed by stochastic gradient ascent. The steps multiply the map instead of adding to
it, so that useless directions shrink quickly.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from parzen._engine import Floats, Integers, Workers, nca_objective, sample_rows

N_STEPS = 40
BATCH_ROWS = 2000  # The rows among which neighbours are picked in one step.
SCORED_ROWS = 192  # Those of a batch that pick.
FEWEST_GROUPS = 50  # With fewer, a batch of one row from each would be too small to learn from.
STEP_SIZE = 0.3  # About the most that the logarithm of a scale changes in one step.
SIZE_DECAY = 0.9  # Of the running mean of the gradient's size, by which steps are divided.
PENALTY = 1.0  # On squared scales, against the log likelihood of all the rows.


class _Batch(NamedTuple):
    """One step's `points`, of shape (m, d), their `labels`, and a learning `rate` that falls from 1."""

    points: Floats
    labels: Integers
    rate: float


@dataclass(frozen=True)
class MetricLearner:
    """Learns from `points` of shape (n, d), with `labels` and optional `groups` of shape (n,).

    Each result is scaled so that the kernel to use with it has width 1.
    """

    points: Floats
    labels: Integers
    groups: Integers | None
    random: np.random.Generator
    workers: Workers

    def feature_weights(self) -> Floats:
        """Return a factor for each feature, of shape (d,)."""
        n, d = self.points.shape
        start = 1 / natural_width(self.points)
        log_factors = np.zeros(d)
        momentum = np.zeros(d)
        mean_square = np.zeros(d)
        for step, batch in enumerate(self._batches(), 1):
            mapped = batch.points * (start * np.exp(log_factors))
            gradient = np.einsum("ij,ij->j", mapped, self._gradient(mapped, batch.labels))
            gradient -= PENALTY / n * np.exp(log_factors)
            momentum = 0.6 * momentum + 0.4 * gradient
            mean_square = SIZE_DECAY * mean_square + (1 - SIZE_DECAY) * gradient**2
            sizes = np.sqrt(mean_square / (1 - SIZE_DECAY**step))
            # Part of the mean size is added, so that a feature with a faint gradient takes small steps.
            log_factors += STEP_SIZE * batch.rate * momentum / (sizes + 0.3 * sizes.mean() + 1e-12)
        return start * np.exp(log_factors)

    def gram_matrix(self, width: float) -> Floats:
        """Return A @ A.T, of shape (d, d), for a linear map A that starts as the identity over `width`.

        Unlike the maps themselves, the Gram matrices of several folds can be averaged.
        """
        n, d = self.points.shape
        start = 1 / width
        matrix = np.eye(d)
        momentum = np.zeros((d, d))
        mean_size = 0.0
        for step, batch in enumerate(self._batches(), 1):
            mapped = batch.points @ (start * matrix)
            gradient = mapped.T @ self._gradient(mapped, batch.labels)
            # Only the symmetric part changes distances. The rest is a rotation.
            gradient = (gradient + gradient.T) / 2 - PENALTY / n * matrix.T @ matrix
            momentum = 0.7 * momentum + 0.3 * gradient
            slopes, directions = np.linalg.eigh(momentum)
            mean_size = SIZE_DECAY * mean_size + (1 - SIZE_DECAY) * np.abs(slopes).max()
            size = mean_size / (1 - SIZE_DECAY**step) + 1e-12
            log_stretches = np.clip(STEP_SIZE * batch.rate * slopes / size, -STEP_SIZE, STEP_SIZE)
            matrix = matrix @ (directions * np.exp(log_stretches)) @ directions.T
        return start**2 * matrix @ matrix.T

    def _batches(self) -> Iterator[_Batch]:
        for step in range(N_STEPS):
            rows = self.random.permutation(len(self.points))[: 4 * BATCH_ROWS]
            if self.groups is not None:
                # Keep one row of each group: two of the same would only learn to find each other.
                _, firsts = np.unique(self.groups[rows], return_index=True)
                if len(firsts) >= FEWEST_GROUPS:
                    rows = rows[np.sort(firsts)]
            rows = rows[:BATCH_ROWS]
            rate = min(1.0, 2.5 * (1 - step / N_STEPS))  # It falls over the last two fifths of the steps.
            yield _Batch(self.points[rows], self.labels[rows], rate)

    def _gradient(self, points: Floats, labels: Integers) -> Floats:
        """Return the gradient of the first rows' mean objective in all the points, of shape (m, d)."""
        count = min(SCORED_ROWS, len(points))
        sample_weights = np.ones(len(points))
        importance = np.full(count, 1 / count)
        _, gradient = nca_objective(
            points, sample_weights, labels, np.arange(count), importance, self.workers
        )
        return gradient


def natural_width(points: Floats) -> float:
    """Return the width of a Gaussian kernel that a typical row's nearest few neighbours share.

    At that width, a neighbour of a moderate rank has exp(-3) times the weight of the nearest.
    """
    sample = points[sample_rows(len(points), BATCH_ROWS)]
    sample = sample - np.median(sample, axis=0)
    n = len(sample)
    probes = sample[sample_rows(n, 60)]
    squared_lengths = np.square(sample).sum(axis=1)
    # Squared distances, less each probe's own squared length, which cancels below. Column 0 is the probe.
    squares = np.sort(squared_lengths - 2 * probes @ sample.T, axis=1)
    spread = np.median(squared_lengths) or squared_lengths.mean() or 1.0
    spread = max(spread, 1e-24 * squared_lengths.max())  # Or the farthest rows' gradients would overflow.
    # Where rows repeat, the near neighbours are all at one distance, and farther ones are needed.
    for rank in (int(np.clip(n // 12, 2, 30)), n // 4, n):
        rise = np.median(squares[:, min(rank, n - 1)] - squares[:, min(1, n - 1)])
        if rise > 1e-12 * spread:
            return math.sqrt(rise / 6)
    return math.sqrt(spread / 6)


def map_from_gram(gram: Floats) -> Floats:
    """Return a map of shape (d, n_components) with that Gram matrix, less the directions of little weight."""
    values, vectors = np.linalg.eigh(gram)
    kept = values >= min(1e-3, 1e-4 * values[-1])
    return vectors[:, kept] * np.sqrt(values[kept])
