"""A linear model of the sparse features: the n-grams of texts, and long vectors.

It is ridge regression by conjugate gradients, which stop when held-out rows no longer gain. Stopping early
shrinks much as a larger penalty would, so no penalty need be searched for. The plain columns are projected
out first, so that the model learns what the sparse ones add to them.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from parzen._engine import Floats, Integers

PENALTY = 0.25  # For rows of unit length.
MOST_STEPS = 30
PATIENCE = 2
LEAST_GAIN = 0.002  # The share of the held-out squared error that a step must remove.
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
    features: Any, targets: Floats, plain: Floats, folds: Integers
) -> tuple[SparseLinear, Floats]:
    """Return the model of `targets`, of shape (n, n_outputs), beyond what the `plain` columns explain.

    Also return each row's outputs from a model that did not learn from its fold. Rows of fold -1 get zeros.
    """
    n, n_outputs = targets.shape
    counts = np.bincount(features.indices, minlength=features.shape[1])
    columns = np.sort(np.argsort(-counts, kind="stable")[: MOST_COEFFICIENTS // n_outputs])
    if len(columns) < features.shape[1]:
        features = features[:, columns]
    vectors, values, _ = np.linalg.svd(np.c_[np.ones(n), plain], full_matrices=False)
    basis = vectors[:, values > 1e-6 * values[0]].astype(np.float32)

    def projected(array: Any) -> Any:
        flat = array.reshape(n, -1)
        return (flat - basis @ (basis.T @ flat)).reshape(array.shape)

    def kernel_times(duals: Any) -> Any:
        return (features @ (features.T @ projected(duals).reshape(n, -1))).reshape(duals.shape)

    # The models run side by side along the middle axis: one without each fold, and last one with all rows.
    is_held_out = (folds[:, None] == np.r_[np.unique(folds[folds >= 0]), -2])[:, :, None]
    wanted = projected(targets.astype(np.float32))[:, None]
    duals, outputs = _descend(kernel_times, projected, wanted, is_held_out)
    slopes = (features.T @ projected(duals[:, -1])).astype(float)
    outputs -= outputs.mean(axis=0)
    intercept = -(features @ slopes).mean(axis=0)
    return SparseLinear(columns, intercept, slopes), np.sum(outputs * is_held_out, axis=1, dtype=float)


def _descend(kernel_times: Any, projected: Any, wanted: Any, is_held_out: Any) -> tuple[Any, Any]:
    """Return the rows' dual coefficients and outputs at the step with the least held-out error.

    This is CGLS (Hestenes and Stiefel 1952), with the slopes kept as a combination of the rows.
    """
    residuals = np.repeat(wanted, is_held_out.shape[1], axis=1)
    duals = outputs = direction = change = np.zeros_like(residuals)
    best = duals, outputs
    least_error = np.square(residuals * is_held_out).sum()
    size: Any = np.inf
    n_idle = 0
    for _ in range(MOST_STEPS):
        gradient = residuals * ~is_held_out - PENALTY * duals
        image = kernel_times(gradient)
        last_size, size = size, np.sum(gradient * projected(image), axis=0) + 1e-20
        direction = gradient + size / last_size * direction
        change = image + size / last_size * change
        fall = projected(change)
        step = size / (np.sum(np.square(fall) * ~is_held_out + PENALTY * direction * fall, axis=0) + 1e-10)
        duals, outputs, residuals = duals + step * direction, outputs + step * change, residuals - step * fall
        error = np.square(residuals * is_held_out).sum()
        n_idle = 0 if error < (1 - LEAST_GAIN) * least_error else n_idle + 1
        if error < least_error:
            best, least_error = (duals, outputs), error
        if n_idle == PATIENCE:
            break
    return best
