"""The local outlier factor.

See Breunig, Kriegel, Ng and Sander (2000), LOF: identifying density-based local outliers.
"""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import neighbors
from sklearn.utils.metaestimators import available_if

from parzen._data.checks import is_number
from parzen._data.counting import read_k
from parzen._data.queries import a_number, query_method
from parzen._data.samples import Batch
from parzen._engine import Floats, Integers, LeftOut
from parzen._estimators.base import fitted
from parzen._estimators.neighbors.base import Searchable
from parzen._estimators.neighbors.search import NeighborSearch
from parzen._estimators.neighbors.widening import check_present

LEAST_REACH = 1e-10  # Added to each mean reach, as scikit-learn does, so that copies have a finite density.
USUAL_OFFSET = -1.5  # That of the paper.
ABSURD_FACTOR = 1e7


@dataclass(eq=False)
class _Model(Searchable):
    """Each training row's distance to its k-th neighbour, its density, and its negated factor."""

    k: int
    kth_distances: Floats
    densities: Floats
    scores: Floats
    offset: float


def _densities(distances: Floats, rows: Integers, kth_distances: Floats) -> Floats:
    reaches = kth_distances.take(rows)
    np.maximum(reaches, distances, out=reaches)
    return 1 / (np.einsum("ij->i", reaches) / rows.shape[1] + LEAST_REACH)


def _scores(own_densities: Floats, rows: Integers, densities: Floats) -> Floats:
    return np.einsum("ij->i", densities.take(rows)) / -rows.shape[1] / own_densities


def _only_if_novelty_is(wanted: bool) -> Any:
    def check(model: "LocalOutlierFactor") -> bool:
        if bool(model.novelty) != wanted:
            purpose = "new rows" if wanted else "the training rows"
            raise AttributeError(
                f"With novelty={not wanted}, this is not available. Use novelty={wanted} for {purpose}."
            )
        return True

    return available_if(check)


class LocalOutlierFactor(NeighborSearch[_Model], neighbors.LocalOutlierFactor):
    """Finds the rows that lie in sparser company than their neighbours do.

    Parameters
    ----------
    n_neighbors : int, {"sqrt", "log"} or callable, default=20
        k. If there are fewer other rows, all are used.
    contamination : "auto" or float, default="auto"
        The share of the training rows that are outliers, up to 0.5. "auto" takes a factor above 1.5.
    novelty : bool, default=False
        Whether to judge new rows, with `predict`, `decision_function` and `score_samples`; or else the
        training rows, with `fit_predict`.
    algorithm, leaf_size, metric, p, metric_params, n_jobs
        As in `NearestNeighbors`.

    Attributes
    ----------
    negative_outlier_factor_ : ndarray of shape (n_samples,)
        Of the training rows: about -1 for an ordinary one, and lower for an outlier.
    offset_ : float
        The score below which a row is an outlier.
    n_neighbors_ : int
        The k in use.

    Examples
    --------
    >>> LocalOutlierFactor(2).fit_predict([[0], [1], [2], [30]])
    array([ 1,  1,  1, -1])
    """

    _stored_as = "local-outlier-factor"
    negative_outlier_factor_ = fitted("scores")
    offset_ = fitted("offset")
    n_neighbors_ = fitted("k")

    def __init__(
        self,
        n_neighbors: Any = 20,
        *,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        contamination: float | str = "auto",
        novelty: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.contamination = contamination
        self.novelty = novelty
        self._set_search(metric, p, metric_params, algorithm, leaf_size, n_jobs)

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Find each training row's factor.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows. They are copied.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        return self._fit(X, None, None)

    def _build(self, batch: Batch) -> _Model:
        share: Any = self.contamination
        if not (share == "auto" or (is_number(share) and 0 < share <= 0.5)):
            raise ValueError(f"contamination must be 'auto', or above 0 and at most 0.5; got {share!r}.")
        n = len(batch)
        if n < 2:
            raise ValueError("LocalOutlierFactor compares rows, so it needs more than n_samples = 1.")
        k = min(read_k(self.n_neighbors, n), n - 1)
        found = self._searchable(batch)
        distances, rows = found.index.nearest(LeftOut(np.arange(n)), k, self._workers())
        check_present(rows)
        kth_distances = distances[:, -1].copy()
        densities = _densities(distances, rows, kth_distances)
        scores = _scores(densities, rows, densities)
        offset = USUAL_OFFSET if share == "auto" else float(np.quantile(scores, share))
        return _Model(found.space, found.index, n, found.indexed, k, kth_distances, densities, scores, offset)

    def _check_fit(self) -> None:
        n = self.n_samples_fit_
        k = read_k(self.n_neighbors, n)
        if k > n:
            message = (
                f"n_neighbors ({k}) is greater than the total number of samples ({n}), so {n - 1} are used."
            )
            warnings.warn(message, UserWarning, stacklevel=4)
        if self.negative_outlier_factor_.min() < -ABSURD_FACTOR and not self.novelty:
            message = (
                "Duplicate values are more than n_neighbors, so the factors beside them are huge. Raise it."
            )
            warnings.warn(message, UserWarning, stacklevel=4)

    def _default_k(self) -> int:
        return self.n_neighbors_

    @_only_if_novelty_is(False)
    def fit_predict(self, X: ArrayLike, y: None = None) -> Integers:
        """Fit, and return -1 for each training row that is an outlier, and 1 for the others.

        Parameters
        ----------
        X, y
            As in `fit`.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self.fit(X)._predict()

    def _predict(self, X: ArrayLike | None = None) -> Integers:
        scores = self.negative_outlier_factor_ if X is None else self._score_samples(X)
        return np.where(scores < self.offset_, -1, 1)

    def _score_samples(self, X: ArrayLike) -> Floats:
        model = self._model
        distances, rows = self.kneighbors(X)
        return _scores(_densities(distances, rows, model.kth_distances), rows, model.densities)

    @_only_if_novelty_is(True)
    @query_method(a_number)
    def score_samples(self, X: ArrayLike) -> Floats:
        """Return each new row's negated factor: the lower, the more unusual.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features)
            The queries.

        Returns
        -------
        ndarray of shape (n_queries,)
        """
        return self._score_samples(X)

    @_only_if_novelty_is(True)
    def decision_function(self, X: ArrayLike) -> Floats:
        """Return `score_samples` less `offset_`, which is negative for an outlier.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features)
            The queries.

        Returns
        -------
        ndarray of shape (n_queries,)
        """
        return self.score_samples(X) - self.offset_

    @_only_if_novelty_is(True)
    @query_method(lambda model: np.empty(0, np.int64))
    def predict(self, X: ArrayLike | None = None) -> Integers:
        """Return -1 for each new row that is an outlier, and 1 for the others.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), optional
            The queries. By default, the training rows.

        Returns
        -------
        ndarray of shape (n_queries,)
        """
        return self._predict(X)
