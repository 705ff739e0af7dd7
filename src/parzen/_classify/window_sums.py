"""Each class's sum of windows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax, logsumexp

from .._engine import Floats, Integers, Workers
from .._estimator.counting import search_until_settled
from .._estimator.samples import Samples
from .._estimator.space import Space
from .._shards.column import each, mapped, nonzero_rows
from ..windows import Window
from .classes import Classes
from .decisions import largest_shares


class ClassSums:
    """An index whose sums are proportional to prior times density."""

    def __init__(
        self, samples: Samples, classes: Classes, space: Space, window: Window, workers: Workers
    ) -> None:
        assert samples.labels is not None
        self.classes, self.space, self.window = classes, space, window
        factors = mapped(classes.factors.take, samples.labels)
        self.rows = nonzero_rows(factors)
        self.present = np.flatnonzero((samples.class_masses(len(classes.names)) > 0) & (classes.factors > 0))
        groups = mapped(self.present.searchsorted, samples.labels[self.rows])
        weights = factors if samples.masses is None else mapped(np.multiply, samples.masses, factors)
        self.index = space.index(samples.X[self.rows], workers, weights[self.rows], groups)

    def log_sums(self, queries: Any, width: float, rtol: float, workers: Workers, pooled: bool) -> Floats:
        sums = np.full((len(queries), len(self.classes.names)), -np.inf)
        sums[:, self.present] = self.index.log_sums(queries, self.window, width, rtol, workers, pooled)
        return sums

    def shares(
        self, queries: Floats, width: float, count: int, rtol: float, workers: Workers
    ) -> tuple[Integers, Floats, Floats]:
        index, n = self.index, len(self.index.points)
        assert index.weights is not None
        weights, shape = index.weights, (len(queries), min(count, n))
        heaviest = max(each(np.max, weights))
        totals = logsumexp(self.log_sums(queries, width, rtol, workers, pooled=True), axis=1, keepdims=True)
        rows, (shares, gaps) = np.empty(shape, np.int64), np.empty((2, *shape))

        def settle(batch: Integers, distances: Floats, found: Integers) -> NDArray[np.bool_]:
            levels = self.window._levels(distances.ravel() / width).reshape(found.shape)
            heights = np.exp(np.minimum(levels - np.maximum(totals[batch], -1e300), 600))
            rows[batch], shares[batch], gaps[batch] = largest_shares(
                found, heights * weights[found], distances, count
            )
            return shares[batch, -1] >= heights[:, -1] * heaviest  # No farther row can outweigh them.

        search_until_settled(index, queries, np.arange(len(queries)), count, n, workers, settle)
        return (rows if isinstance(self.rows, slice) else self.rows[rows]), shares, gaps

    def log_posteriors(self, log_sums: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            log_sums[log_sums.max(axis=1) == -np.inf] = np.log(self.classes.priors)
        return log_softmax(log_sums, axis=1)
