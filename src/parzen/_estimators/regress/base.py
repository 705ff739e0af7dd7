"""What every regressor offers."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import validate_data

from parzen._data.checks import check_finite, check_labels
from parzen._data.samples import Batch, Samples, rows_with_weight, samples_of
from parzen._engine import Floats
from parzen._estimators.base import Model
from parzen._estimators.explanation import Explainer
from parzen._estimators.regress.scoring import Predictor


def no_predictions(model: "Regressor[Any]") -> Floats:
    """Return the predictions for no queries."""
    return model._no_targets((0,))


class Regressor(Predictor, Explainer[Model]):
    """A subclass adds `predict`, `_voter_count` and `_shares`. Its samples' labels are their targets."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from rows and their targets.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows. They are copied.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Their targets.
        sample_weight : array-like of shape (n_samples,), optional
            Whole numbers are counts. Other weights are rescaled to sum to their effective size.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight)

    def partial_fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Add rows. The result is that of one `fit` on all the rows so far.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.

        Returns
        -------
        self
        """
        with self._partial_fit(X, y, sample_weight):
            return self

    def _read(self, X: ArrayLike, y: Any, first: bool) -> tuple[NDArray[Any], NDArray[Any]]:
        is_plain = type(y) is np.ndarray and y.dtype.kind == "f" and y.ndim == 1
        if not (first and is_plain and self._take_plain_header(X) and len(y) == len(X)):
            check_labels(y)
            X, y = validate_data(self, X, y, reset=first, multi_output=True, **self._validation())
        try:
            targets = np.array(y, float)
        except (TypeError, ValueError) as error:
            raise ValueError(f"y must hold numbers: {error}. For classes, use a classifier.") from error
        check_finite(targets.reshape(len(targets), -1), argument="y")
        if not first and targets.shape[1:] != self._store.batches[0].y.shape[1:]:
            raise ValueError(f"y has shape {targets.shape}, with other outputs than the earlier rows'.")
        return X, targets  # type: ignore[return-value]

    def _samples(self, batch: Batch) -> Samples:
        return samples_of(batch, batch.y[rows_with_weight(batch)])

    def _no_targets(self, shape: tuple[int, ...]) -> Floats:
        return np.empty((*shape, *self._training_data().y.shape[1:]))

    def _shaped(self, predictions: Floats) -> Floats:
        """Give predictions of shape (n_queries, n_outputs) the shape that the targets came in."""
        return predictions.reshape(len(predictions), *self._training_data().y.shape[1:])


def as_columns(targets: Floats, n_axes: int = 1) -> Floats:
    """Return targets with one last axis for the outputs, after `n_axes` others."""
    return targets if targets.ndim > n_axes else targets[..., None]


def mean_target(samples: Samples) -> Floats:
    """Return the weighted mean of each output, of shape (n_outputs,)."""
    size = samples.size
    return np.sum(samples.each_shard(lambda shard: shard.mass_of() / size @ as_columns(shard.labels)), axis=0)


def target_range(samples: Samples) -> tuple[Floats, Floats]:
    """Return each output's least and greatest value."""
    ends = samples.each_shard(
        lambda shard: [extreme(as_columns(shard.labels), axis=0) for extreme in (np.min, np.max)]
    )
    return np.min(ends, axis=(0, 1)), np.max(ends, axis=(0, 1))
