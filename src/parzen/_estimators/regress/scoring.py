"""R², of rows in memory or on a cluster."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import check_array, check_consistent_length

from parzen._data.dataset import dataset_of
from parzen._engine import Floats


class Predictor(RegressorMixin):
    """The method that follows from `predict`, which a subclass adds."""

    _model: Any

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the share of the target's variance that `predict` explains, averaged over the outputs.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The queries.
        y : array-like of shape (n_queries,) or (n_queries, n_outputs)
            Their true targets.
        sample_weight : array-like of shape (n_queries,), optional
            How much each counts.

        Returns
        -------
        float
        """
        self._model  # noqa: B018  Refuses an unfitted model, and builds it once.
        dataset = dataset_of(X)
        if dataset.is_in_memory:
            return float(super().score(X, y, sample_weight))
        blocks = np.array(dataset.each_block(_sums_of_block, self, X, y, sample_weight))
        weights, means, spreads, errors = blocks.transpose(1, 0, 2)
        # The blocks' variances are joined as in Chan, Golub and LeVeque (1979).
        mean = np.average(means, axis=0, weights=weights)
        spread = np.sum(spreads + weights * np.square(means - mean), axis=0)
        error = errors.sum(axis=0)
        return float(1 - np.divide(error, spread, out=(error > 0).astype(float), where=spread > 0).mean())


def _sums_of_block(model: Any, X: ArrayLike, y: ArrayLike, weights: ArrayLike | None) -> Floats:
    """Return each output's total weight, mean, sum of squares about that, and sum of squared errors."""
    check_consistent_length(X, y, weights)
    truths = check_array(y, ensure_2d=False, dtype=float, input_name="y")
    truths = truths.reshape(len(truths), -1)
    misses = truths - model.predict(X).reshape(truths.shape)
    masses = np.ones(len(truths)) if weights is None else np.asarray(weights, float)
    total = masses.sum()
    means = masses @ truths / (total or 1)
    return np.array(
        [np.full(len(means), total), means, masses @ np.square(truths - means), masses @ misses**2]
    )
