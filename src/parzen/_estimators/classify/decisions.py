"""From probabilities to decisions.

Rejection follows Chow (1970), "On optimum recognition error and reject tradeoff".
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from parzen._data.checks import check_positive
from parzen._data.dataset import dataset_of
from parzen._data.queries import a_number_for_each_class, query_method
from parzen._engine import Floats
from parzen._estimators.classify.classes import Classes


def no_labels(model: Any) -> NDArray[Any]:
    """Return the decisions on no queries."""
    return model._classes.decide(a_number_for_each_class(model))


class Decider(ClassifierMixin):
    """The methods that follow from `predict_proba` and `_classes`, which a subclass adds."""

    _classes: Classes
    classes_: Any

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return each class's probability at each row."""
        raise NotImplementedError

    @query_method(no_labels)
    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the most probable class of each row or, with `costs`, the least costly decision.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The queries.

        Returns
        -------
        ndarray of shape (n_queries,)
        """
        probabilities = self.predict_proba(X)
        return self._classes.decide(probabilities)

    @query_method(lambda model, reject_cost: np.ma.MaskedArray(model.classes_[:0]))
    def predict_or_reject(self, X: ArrayLike, reject_cost: float) -> np.ma.MaskedArray:
        """Predict, but mask the rows where declining to is expected to cost less: Chow's rule.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The queries.
        reject_cost : float
            The cost of declining, on the scale of `costs`. Without those an error costs 1, so 0.2
            rejects the rows whose likeliest class has a probability below 0.8.

        Returns
        -------
        numpy.ma.MaskedArray of shape (n_queries,)
        """
        probabilities = self.predict_proba(X)
        risks = self._classes.risks(probabilities)
        rejected = risks.min(axis=1) > check_positive("reject_cost", reject_cost)
        return np.ma.MaskedArray(self._classes.decide(probabilities), rejected)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy of `predict`.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The queries.
        y : array-like of shape (n_queries,)
            Their true labels.
        sample_weight : array-like of shape (n_queries,), optional
            How much each counts.

        Returns
        -------
        float
        """
        self.classes_  # noqa: B018  Refuses an unfitted model, and builds it once.
        right, total = np.sum(dataset_of(X).each_block(_weigh_hits, self, X, y, sample_weight), axis=0)
        if not total:
            raise ValueError("sample_weight sums to zero, so there is no accuracy. Give some row a weight.")
        return float(right / total)


def _weigh_hits(model: Decider, X: ArrayLike, y: ArrayLike, weights: ArrayLike | None) -> tuple[float, float]:
    """Return the weight of the rows that are predicted rightly, and that of all the rows."""
    predictions = model.predict(X)
    if weights is not None and not np.any(weights):
        return 0.0, 0.0
    right = accuracy_score(y, predictions, normalize=False, sample_weight=weights)
    return right, len(predictions) if weights is None else np.asarray(weights, float).sum()
