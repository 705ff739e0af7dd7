"""k-nearest-neighbour regression: Stone (1977), Consistent nonparametric regression."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import neighbors

from parzen._data.queries import query_method
from parzen._data.samples import Batch, Part
from parzen._engine import Floats, Workers
from parzen._estimators.explanation import Shares
from parzen._estimators.neighbors.finder import NeighborFinder
from parzen._estimators.neighbors.weighted import (
    WeightedModel,
    WeightedNeighbors,
    greatest_shares,
    hold_out_for_every_k,
)
from parzen._estimators.neighbors.weights import Neighbors, Weighting
from parzen._estimators.no_answer import warn_of_nan
from parzen._estimators.regress.base import Regressor, as_columns, no_predictions, target_range


class KNeighborsRegressor(
    Regressor[WeightedModel], WeightedNeighbors[WeightedModel], neighbors.KNeighborsRegressor
):
    """Predicts the mean target of the k nearest samples.

    Parameters
    ----------
    n_neighbors : int, {"auto", "sqrt", "log"} or callable, default=5
        k, or a rule that makes it from the number of samples. "auto" takes the k with the least
        leave-one-out squared error, from 1 to 50; a row's copies are left out with it.
    weights : {"uniform", "distance"} or callable, default="uniform"
        As in `KNeighborsClassifier`. Where a callable gives every neighbour 0, the prediction is NaN,
        with a warning.
    p : float, default=2
        The power of Minkowski's distance: any number above 0, or ``inf``.
    ties : {"fair", "first"}, default="fair"
        With "fair", samples level with the k-th share the remaining weight, so row order does not matter.
        "first" takes the earliest rows.
    metric, metric_params, algorithm, leaf_size, n_jobs
        As in `NearestNeighbors`.

    Attributes
    ----------
    n_samples_fit_ : int
        The number of training rows.

    Examples
    --------
    >>> KNeighborsRegressor(2).fit([[0], [1], [2], [9]], [0, 10, 20, 90]).predict([[0.4], [1]])
    array([ 5., 10.])
    """

    _stored_as = "k-neighbors-regressor"

    def __init__(
        self,
        n_neighbors: Any = 5,
        weights: Any = "uniform",
        p: float = 2,
        ties: str = "fair",
        *,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.ties = ties
        self._set_search(metric, p, metric_params, algorithm, leaf_size, n_jobs)

    def _build(self, batch: Batch) -> WeightedModel:
        samples = self._samples(self._with_handles(batch))
        return WeightedModel(batch, samples, self._space(batch, samples), self._workers())

    def _score_every_k(self) -> Floats:
        finder = self._model.finder
        space = finder.space
        weighting = self._weighting()
        workers = self._workers()

        def of_part(part: Part) -> Floats:
            return _losses(NeighborFinder(part.samples, space, workers), weighting, workers)

        return finder.samples.tune(
            of_part, lambda: _losses(finder, weighting, workers), by_class=False
        ).result

    def _voter_count(self) -> int:
        return len(self._model.index.points)

    def _shares(self, X: ArrayLike, n_rows: int) -> Shares:
        queries, k = self._queries_and_k(X)
        return greatest_shares(self._model.finder, queries, k, self._weighting(), n_rows, self._workers())

    @query_method(no_predictions)
    def predict(self, X: ArrayLike | None) -> Floats:
        """Return the weighted mean of the neighbours' targets.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), or None
            The queries. None stands for the training rows, each left out of its own mean.

        Returns
        -------
        ndarray of shape (n_queries,) or (n_queries, n_outputs)
        """
        queries, k = self._queries_and_k(X)
        finder = self._model.finder
        predictions = as_columns(self._no_targets((len(queries),)))
        for found in finder.find(queries, k, self._weighting(), self._workers()):
            predictions[found.queries] = _means(found, k)
        warn_of_nan(predictions, "no neighbour that has weight", "Check the weights and the metric.")
        return self._shaped(predictions)


def _means(found: Neighbors, k: int) -> Floats:
    """Return the weighted means, of shape (n_queries, n_outputs), with NaN where there is no weight."""
    weights = found.weights(k)
    totals = np.einsum("ij->i", weights)[:, None]
    sums = np.einsum("ij,ijk->ik", weights, as_columns(found.labels, 2))
    return np.divide(sums, totals, out=np.full(sums.shape, np.nan), where=totals > 0)


def _losses(finder: NeighborFinder, weighting: Weighting, workers: Workers) -> Floats:
    """Return the squared and the absolute errors of each k, in proportion."""
    greatest_k, batches = hold_out_for_every_k(finder, weighting, workers)
    lows, highs = target_range(finder.samples)
    unit = np.max(highs - lows) or 1.0
    losses = np.zeros((greatest_k, 2))

    for found, targets, masses in batches:
        for k in range(1, greatest_k + 1):
            misses = np.nan_to_num((_means(found, k) - as_columns(targets)) / unit, nan=1.0)
            losses[k - 1] += [masses @ np.square(misses).sum(axis=1), masses @ np.abs(misses).sum(axis=1)]
    return losses / (losses[:, 0].min() or 1.0)  # The search compares them to ten decimals.
