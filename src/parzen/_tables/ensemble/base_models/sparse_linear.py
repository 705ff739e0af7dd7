"""A linear model of the sparse features: the n-grams of texts, and long vectors.

It is ridge regression by conjugate gradients, which stop when held-out rows no longer gain. Stopping early
shrinks much as a larger penalty would, so no penalty need be searched for. The dense columns are projected
out first, so that the model learns what the sparse ones add to them.

It is then fitted again with a smaller penalty on the features that had large slopes, for as long as that
helps. Such an adaptive ridge tends to the lasso: Grandvalet (1998), Least absolute shrinkage is equivalent
to quadratic penalization.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from parzen._engine import Floats, Integers

PENALTY = 0.25  # For rows of unit length.
MOST_STEPS = 30
PATIENCE = 2
LEAST_GAIN = 0.002  # The share of the held-out squared error that a step must remove.
MOST_FITS = 4
LEAST_GAIN_OF_A_FIT = 0.02
MOST_COEFFICIENTS = 3_000_000  # With many outputs, only the commonest features get any.


@dataclass(frozen=True)
class SparseLinear:
    """The `intercept`, of shape (n_outputs,), and `slopes` for some `columns` of the sparse features."""

    columns: Integers
    intercept: Floats
    slopes: Floats

    def __call__(self, features: Any) -> Floats:
        """Return the outputs, of shape (n, n_outputs)."""
        return self.intercept + features[:, self.columns] @ self.slopes


def fit_sparse_linear(
    features: Any, targets: Floats, dense: Floats, folds: Integers
) -> tuple[SparseLinear, Floats]:
    """Return the model of `targets`, of shape (n, n_outputs), beyond what the `dense` columns explain.

    Also return each row's outputs from a model that did not learn from its fold. Rows of fold -1 get zeros.
    """
    counts = np.bincount(features.indices, minlength=features.shape[1])
    columns = np.sort(np.argsort(-counts, kind="stable")[: MOST_COEFFICIENTS // targets.shape[1]])
    if len(columns) < features.shape[1]:
        features = features[:, columns]
    problem = _Problem(features, targets, dense, folds)
    best = problem.solve(np.ones((1, 1, 1), np.float32))
    for _ in range(MOST_FITS - 1):
        squares = np.square(best.slopes).sum(axis=2, keepdims=True)
        usual = np.average(squares, axis=0, weights=counts[columns] + 1e-9) + 1e-20
        found = problem.solve((0.1 + 0.9 * squares / usual).astype(np.float32))
        has_gained = found.error < (1 - LEAST_GAIN_OF_A_FIT) * best.error
        best = min(best, found, key=lambda fit: fit.error)
        if not has_gained:
            break
    slopes = best.slopes[:, -1].astype(float)
    outputs = np.sum((best.outputs - best.outputs.mean(axis=0)) * problem.is_held_out, axis=1, dtype=float)
    return SparseLinear(columns, -(features @ slopes).mean(axis=0), slopes), outputs


class _Fit(NamedTuple):
    """The features' `slopes` and the rows' `outputs`, both by model and output; and the held-out `error`."""

    slopes: Any
    outputs: Any
    error: float


class _Problem:
    """Models side by side, along each array's middle axis: one without each fold, and one with all."""

    def __init__(self, features: Any, targets: Floats, dense: Floats, folds: Integers) -> None:
        self.features = features
        vectors, values, _ = np.linalg.svd(np.c_[np.ones(len(dense)), dense], full_matrices=False)
        self.basis = vectors[:, values > 1e-6 * values[0]].astype(np.float32)
        in_each_fold = folds[:, None] == np.unique(folds[folds >= 0])
        self.is_held_out = np.c_[in_each_fold, np.zeros(len(folds), bool)][:, :, None]
        self.targets = np.repeat(
            self._projected(targets.astype(np.float32))[:, None], self.is_held_out.shape[1], 1
        )

    def _projected(self, array: Any) -> Any:
        """Return what the dense columns do not explain of an array with a row for each of the table's."""
        return array - _product(self.basis, _product(self.basis.T, array))

    def solve(self, variances: Any) -> _Fit:
        """Return the step with the least held-out error, under the slopes' prior `variances`.

        This is CGLS (Hestenes and Stiefel 1952). The slopes are kept as a combination of the rows: `duals`.
        """

        def slopes_of(duals: Any) -> Any:
            return variances * _product(self.features.T, self._projected(duals))

        is_held_out = self.is_held_out
        residuals = self.targets
        duals = outputs = direction = change = np.zeros_like(residuals)
        best = duals, outputs
        least_error = np.square(residuals * is_held_out).sum()
        size: Any = np.inf
        n_idle = 0
        for _ in range(MOST_STEPS):
            gradient = residuals * ~is_held_out - PENALTY * duals
            image = _product(self.features, slopes_of(gradient))
            last_size, size = size, np.abs(np.sum(gradient * self._projected(image), axis=0)) + 1e-20
            direction = gradient + size / last_size * direction
            change = image + size / last_size * change
            fall = self._projected(change)
            curvature = np.sum(np.square(fall) * ~is_held_out + PENALTY * direction * fall, axis=0)
            step = size / (np.abs(curvature) + 1e-10)
            duals, outputs, residuals = (
                duals + step * direction,
                outputs + step * change,
                residuals - step * fall,
            )
            error = np.square(residuals * is_held_out).sum()
            n_idle = 0 if error < (1 - LEAST_GAIN) * least_error else n_idle + 1
            if error < least_error:
                best, least_error = (duals, outputs), error
            if n_idle == PATIENCE:
                break
        return _Fit(slopes_of(best[0]), best[1], float(least_error))


def _product(matrix: Any, array: Any) -> Any:
    """Multiply along the first axis of an array."""
    return (matrix @ array.reshape(len(array), -1)).reshape(-1, *array.shape[1:])
