"""Classification by each class's sum of windows, and the choice of their width."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import log_softmax, logsumexp

from .._engine import Floats, Integers, LeftOut, Workers
from .._estimator.base import Model, fitted
from .._estimator.checks import check_rtol
from .._estimator.counting import search_until_settled
from .._estimator.moments import means, quantiles
from .._estimator.samples import Samples
from .._estimator.space import Space
from .._shards.blockwise import a_number_for_each_class, blockwise
from .._shards.column import each, mapped, nonzero_rows
from .._smoothing.rules import narrowing
from ..windows import Window
from .base import Classifier
from .classes import Classes
from .decisions import largest_shares

SCORED_ROWS = 3000
SCORE_ERROR = 1e-4  # Of the probabilities that the search for a width scores.
NO_WORSE = 1e-6
UNDERFLOW = -690.0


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


def choose_width(samples: Samples, classes: Classes, space: Space, window: Window, workers: Workers) -> float:
    """Return the width with the least leave-one-out Brier score; of equally good ones, the widest."""
    if samples.is_sharded:
        width, size = samples.tuned(lambda part: choose_width(part, classes, space, window, workers))
        return width * narrowing(samples, size)
    samples = samples.merged()
    sums = ClassSums(samples, classes, space, window, workers)
    kept = np.arange(len(samples.X))[sums.rows]
    chosen = np.sort(np.random.default_rng(0).permutation(len(kept))[:SCORED_ROWS])
    scored, rows = LeftOut(chosen), kept[chosen]
    assert samples.labels is not None
    own = np.arange(len(rows)), samples.labels[rows]
    importance = samples.mass_of(rows) * classes.factors[own[1]]
    with np.errstate(divide="ignore"):
        own_copies = np.log(np.maximum(samples.mass_left(rows), 0) * classes.factors[own[1]]) + window._level(
            0.0
        )

    def score(width: float) -> float:
        log_sums = sums.log_sums(scored, width, SCORE_ERROR, workers, pooled=True)
        log_sums[own] = np.logaddexp(log_sums[own], own_copies)
        misses = np.exp(sums.log_posteriors(log_sums))
        misses[own] -= 1
        return float(np.average(np.square(misses).sum(axis=1), weights=importance))

    spacing, spread = _scales(
        sums, replace(samples, X=space.coordinates(samples.X, workers)), scored, workers
    )
    low, high = math.log(spacing / 16), math.log(4 * spread)
    step = (high - low) / 11
    scores = {at: score(math.exp(at)) for at in np.linspace(low, high, 12).tolist()}
    while True:
        best = max(at for at, value in scores.items() if value <= min(scores.values()) + NO_WORSE)
        if step < 0.1:
            return math.exp(best)
        step /= 2
        scores |= {at: score(math.exp(at)) for at in (best - step, best + step)}


def _scales(sums: ClassSums, placed: Samples, scored: LeftOut, workers: Workers) -> tuple[float, float]:
    """Return a small distance between neighbours, and a large one across the data."""
    radii = sums.space.metric._length(placed.X - means(placed))
    if radii.max() == 0 or len(scored) < 2:
        return 1.0, 1.0  # Every width gives the same answers.
    spread = quantiles(radii, placed.masses, [0.99])[0] or radii.max()
    gaps = sums.index.nearest(scored, 1, workers)[0][:, 0]
    spacing = np.quantile(gaps[gaps > 0], 0.25) if gaps.any() else spread / 100
    return float(min(spacing, spread)), float(spread)


class WindowClassifier(Classifier[Model]):
    """A classifier whose model has `sums` and their `width`."""

    rtol: float
    _sums = fitted("sums")
    _width = fitted("width")

    def _inputs(self, X: NDArray[Any]) -> NDArray[Any]:
        return self._sums.space.place(X, self._workers())

    def _log_sums(self, X: ArrayLike, pooled: bool) -> Floats:
        # A probability's relative error is that of two sums; its absolute error is within the pooled one.
        queries, rtol = self._inputs(self._queries(X)), check_rtol(self.rtol)
        tolerance = rtol / (1 + rtol) if pooled else rtol / 2
        return self._sums.log_sums(queries, self._width, tolerance, self._workers(), pooled)

    def _voter_count(self) -> int:
        return len(self._sums.index.points)

    def _shares(self, X: ArrayLike, count: int) -> tuple[Integers, Floats, Floats]:
        queries = self._inputs(self._queries(X))
        return self._sums.shares(queries, self._width, count, check_rtol(self.rtol), self._workers())

    @blockwise(a_number_for_each_class)
    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return each class's probability, within `rtol` absolutely; the priors where no window reaches.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The queries.

        Returns
        -------
        ndarray of shape (n_queries, n_classes)
        """
        logs = self._sums.log_posteriors(self._log_sums(X, pooled=True))
        # Probabilities too small for float64 stay above 0 and in order, for rankings and log-losses.
        return np.exp(np.maximum(logs, UNDERFLOW)) * (UNDERFLOW / np.minimum(logs, UNDERFLOW))

    @blockwise(a_number_for_each_class)
    def predict_log_proba(self, X: ArrayLike) -> Floats:
        """Return each class's log probability, within `rtol` however small the probability is.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The queries.

        Returns
        -------
        ndarray of shape (n_queries, n_classes)
        """
        return self._sums.log_posteriors(self._log_sums(X, pooled=False))
