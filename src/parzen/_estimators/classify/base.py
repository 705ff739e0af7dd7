"""What every classifier offers."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import validate_data

from parzen._data.checks import check_in_memory, check_labels
from parzen._data.samples import Batch, Samples
from parzen._estimators.base import Model, fitted
from parzen._estimators.classify.classes import labelled_samples, samples_with_outputs
from parzen._estimators.classify.decisions import Decider
from parzen._estimators.explanation import Explainer
from parzen._estimators.state import State


class Classifier(Decider, Explainer[Model]):
    """A subclass adds `predict_proba`, `_voter_count` and `_shares`, and its model has `classes`."""

    priors: Any
    costs: Any
    _declared: NDArray[Any] | None = None  # The `classes` of `partial_fit`.
    _takes_several_outputs: ClassVar[bool] = False
    _classes = fitted("classes")
    classes_ = fitted("classes.names")
    priors_ = fitted("classes.priors")

    @property
    def outputs_2d_(self) -> bool:
        """Whether each row has several labels."""
        return isinstance(self.classes_, list)

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from labelled rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows. They are copied.
        y : array-like of shape (n_samples,)
            Their labels. The classifiers that scikit-learn has too also take a column for each of several.
        sample_weight : array-like of shape (n_samples,), optional
            Whole numbers are counts. Other weights are rescaled to sum to their effective size.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight)

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Add labelled rows. The result is that of one `fit` on all the rows so far.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.
        classes : array-like, optional
            All the labels that will ever come. If never given, a new label adds a class.

        Returns
        -------
        self
        """
        with self._partial_fit(X, y, sample_weight) as draft:
            if classes is not None and draft._store.batches[0].y.ndim == 1:
                draft._declare(unique_labels(classes))
        return self

    def _declare(self, names: NDArray[Any]) -> None:
        if self._declared is None:
            for batch in self._store.batches:
                _check_declared(batch.y, names)
        elif not np.array_equal(names, self._declared):
            raise ValueError(f"classes={names.tolist()} differs from the earlier {self._declared.tolist()}.")
        self._declared = names

    def _read(self, X: ArrayLike, y: Any, first: bool) -> tuple[NDArray[Any], NDArray[Any]]:
        if first and self._take_plain_header(X) and _are_plain_classes(y, len(X)) and self._declared is None:
            return X, y.copy()
        y = y.toarray() if issparse(y) else y
        shape = np.asarray(y).shape
        has_several = len(shape) == 2 and shape[1] > 1
        if has_several and not self._takes_several_outputs:
            raise ValueError(
                f"Multi-output labels are not supported: y has shape {shape}. Fit one model for each column."
            )
        if not first and shape[1 : 1 + has_several] != self._store.batches[0].y.shape[1:]:
            raise ValueError(f"y has shape {shape}, with other outputs than the earlier rows'.")
        check_labels(y)
        rows, labels = validate_data(self, X, y, reset=first, multi_output=has_several, **self._validation())
        try:
            check_classification_targets(labels)
        except TypeError as error:
            raise ValueError("y mixes text and numbers. Convert the labels to one kind.") from error
        if not first:  # Refuses text after numbers, and the reverse.
            unique_labels(self._store.batches[0].y.ravel()[:1], labels.ravel()[:1])
        if self._declared is not None:
            _check_declared(labels, self._declared)
        return rows, labels.copy()

    def _forget(self) -> None:
        super()._forget()
        self._declared = None

    def _export_tuned(self) -> State:
        return super()._export_tuned() | {"classes": self._declared}

    def _restore_tuned(self, tuned: State) -> None:
        if tuned["classes"] is not None:
            self._declare(np.unique(tuned["classes"]))
        super()._restore_tuned(tuned)

    def _labelled_samples(self, batch: Batch) -> tuple[Samples, Any]:
        """Return the samples, and their `Classes` or `Outputs`."""
        if len(batch.y.shape) == 2 and batch.y.shape[1] > 1:
            check_in_memory(batch.X, "A fit on several labels for each row")
            if self.priors is not None or self.costs is not None:
                raise ValueError("priors and costs need one label for each row, but y has several.")
            return samples_with_outputs(batch)
        return labelled_samples(batch, self._declared, self.priors, self.costs)


def _are_plain_classes(y: Any, n: int) -> bool:
    """Return whether `y` holds n whole numbers, too few of them distinct for scikit-learn to warn."""
    is_whole = type(y) is np.ndarray and y.shape == (n,) and y.dtype.kind in "biu"
    return is_whole and int(y.max()) - int(y.min()) < n // 2


def _check_declared(labels: Any, declared: NDArray[Any]) -> None:
    unknown = set(np.unique(labels).tolist()) - set(declared.tolist())
    if unknown:
        raise ValueError(f"y has the labels {sorted(unknown)}, which are not in classes={declared.tolist()}.")
