"""The k-nearest-neighbour rule."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import neighbors

from parzen._data.queries import a_number_for_each_class, query_method
from parzen._data.samples import Batch, Samples
from parzen._engine import Floats, Workers
from parzen._estimators.classify.base import Classifier
from parzen._estimators.classify.classes import Classes, Outputs
from parzen._estimators.classify.vote import NeighborVote, vote
from parzen._estimators.explanation import Shares
from parzen._estimators.neighbors.weighted import WeightedModel, WeightedNeighbors, greatest_shares


class _Model(WeightedModel):
    def __init__(
        self, batch: Batch, samples: Samples, classes: Classes | Outputs, space: Any, workers: Workers
    ) -> None:
        super().__init__(batch, samples, space, workers)
        self.classes = classes
        if isinstance(classes, Outputs):
            self.votes = [
                NeighborVote(self.finder, part, output) for output, part in enumerate(classes.parts)
            ]
        else:
            self.votes = [NeighborVote(self.finder, classes)]


class KNeighborsClassifier(Classifier[_Model], WeightedNeighbors[_Model], neighbors.KNeighborsClassifier):
    """The k-nearest-neighbour rule: a class's probability is its share of the k nearest samples.

    Parameters
    ----------
    n_neighbors : int, {"auto", "sqrt", "log"} or callable, default=5
        k, or a rule that makes it from the number of samples. "auto" takes the k with the least
        leave-one-out error, from 1 to 50; a row's copies are left out with it.
    weights : {"uniform", "distance"} or callable, default="uniform"
        Whether votes are equal, inverse to distance, or a function of the array of distances. Its
        infinite weights take the whole vote; if a query's weights all underflow, that is an error.
    p : float, default=2
        The power of Minkowski's distance: any number above 0, or ``inf``.
    ties : {"fair", "first"}, default="fair"
        With "fair", samples level with the k-th share the remaining vote and a tied vote goes to the
        nearer class, so row order and label names do not matter. "first" takes the earliest row and
        the lowest label.
    priors, costs
        As in `ParzenClassifier`.
    metric, metric_params, algorithm, leaf_size, n_jobs
        As in `NearestNeighbors`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted. With several outputs, a list of those.
    priors_ : ndarray of shape (n_classes,)
        The priors in use.
    n_samples_fit_ : int
        The number of training rows.

    Examples
    --------
    >>> model = KNeighborsClassifier(3).fit([[0], [1], [2], [9]], ["a", "a", "b", "b"])
    >>> model.predict_proba([[0.5]]).round(3)
    array([[0.667, 0.333]])
    """

    _stored_as = "k-neighbors-classifier"
    _takes_several_outputs = True

    def __init__(
        self,
        n_neighbors: Any = 5,
        weights: Any = "uniform",
        p: float = 2,
        ties: str = "fair",
        priors: Any = None,
        costs: Any = None,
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
        self.priors = priors
        self.costs = costs
        self._set_search(metric, p, metric_params, algorithm, leaf_size, n_jobs)

    def _build(self, batch: Batch) -> _Model:
        samples, classes = self._labelled_samples(self._with_handles(batch))
        return _Model(batch, samples, classes, self._space(batch, samples), self._workers())

    def _score_every_k(self) -> Floats:
        losses = [each.leave_one_out(self._weighting(), self._workers()) for each in self._model.votes]
        return np.mean(losses, axis=0)

    @property
    def loo_errors_(self) -> Floats:
        """The leave-one-out error of k = 1, 2, 3 and so on. Only with ``n_neighbors="auto"``."""
        if not self._is_auto():
            raise AttributeError("loo_errors_ exists only with n_neighbors='auto'.")
        return self._losses()[:, 0].copy()

    def _voter_count(self) -> int:
        return len(self._model.index.points)

    def _shares(self, X: ArrayLike, n_rows: int) -> Shares:
        model = self._model
        queries, k = self._queries_and_k(X)
        factors = None if isinstance(model.classes, Outputs) else model.classes.factors
        return greatest_shares(model.finder, queries, k, self._weighting(), n_rows, self._workers(), factors)

    @query_method(a_number_for_each_class)
    def predict_proba(self, X: ArrayLike | None) -> Any:
        """Return each class's share of the vote.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features) or None
            The queries. None stands for the training rows, each left out of its own vote.

        Returns
        -------
        ndarray of shape (n_queries, n_classes)
            With several outputs, a list of those.
        """
        queries, k = self._queries_and_k(X)
        tables = vote(self._model.votes, queries, k, self._weighting(), self._workers())
        return tables if self.outputs_2d_ else tables[0]
