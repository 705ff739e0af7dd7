"""What the Parzen classifier and the PNN share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from parzen._data.checks import check_rtol
from parzen._data.queries import a_number_for_each_class, query_method
from parzen._engine import Floats
from parzen._engine.tolerance import for_probabilities
from parzen._estimators.base import Model, fitted
from parzen._estimators.classify.base import Classifier
from parzen._estimators.explanation import Shares
from parzen._estimators.no_answer import warn_of_priors

UNDERFLOW = -690.0  # About the least log of a float64 that has all its digits.


class WindowClassifier(Classifier[Model]):
    """A classifier whose model has `sums` and their `width`."""

    rtol: float
    _sums = fitted("sums")
    _width = fitted("width")

    def _inputs(self, X: NDArray[Any]) -> NDArray[Any]:
        """Return checked queries in the coordinates of the index."""
        return self._sums.space.place(X, self._workers())

    def _log_sums(self, X: ArrayLike, pooled: bool) -> Floats:
        """Return the classes' log sums. If `pooled`, they keep probabilities within `rtol` absolutely."""
        queries = self._inputs(self._queries(X))
        tolerance = for_probabilities(check_rtol(self.rtol), pooled)
        log_sums = self._sums.log_sums(queries, self._width, tolerance, self._workers(), pooled)
        warn_of_priors(int(np.isneginf(log_sums).all(axis=1).sum()), "an empty window")
        return log_sums

    def _voter_count(self) -> int:
        return len(self._sums.index.points)

    def _shares(self, X: ArrayLike, n_rows: int) -> Shares:
        queries = self._inputs(self._queries(X))
        return self._sums.shares(queries, self._width, n_rows, check_rtol(self.rtol), self._workers())

    @query_method(a_number_for_each_class)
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

    @query_method(a_number_for_each_class)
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
