"""Generalised linear models: logistic or ridge regression, with a prior variance for each coefficient.

Overlapping terms make the problem so ill-conditioned that scikit-learn's L-BFGS does not converge in hundreds
of steps, and its Newton solver takes time in the square of the classes. So L-BFGS runs here in coordinates
that whiten each output's Hessian: Nocedal and Wright (2006), Numerical optimization, section 5.1.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri
from scipy.optimize import minimize

from parzen._engine import Floats, Integers

LEAST_NOISE = 1e-6  # Of a standardised target's variance.
N_PASSES = 2  # Each starts with the Hessian where the last one ended.
N_ITERATIONS = 8
SMALL_GRADIENT = 0.1  # In standard errors.
HESSIAN_ROWS = 6000


class Fit(NamedTuple):
    """The negative log likelihood; and the log likelihood's derivatives in each row's outputs.

    Both arrays have shape (n, n_outputs). The `curvatures` are the second derivatives, made positive.
    """

    loss: float
    gradients: Floats
    curvatures: Floats


class Response:
    """What a model predicts: `labels` from 0 with none absent or, if it is given, a standardised target `y`.

    Attributes
    ----------
    targets : ndarray of shape (n, n_outputs)
        The numeric target, or the classes' indicators. Of two classes, only the second has an output.
    """

    def __init__(self, labels: Integers, y: Floats | None) -> None:
        self.labels = labels
        self.y = y
        if y is None:
            classes = np.arange(labels.max() + 1)
            self.targets = (labels[:, None] == (classes[1:] if len(classes) == 2 else classes)).astype(float)
        else:
            self.targets = y[:, None]
        self.n_outputs = self.targets.shape[1]

    def constant_outputs(self) -> Floats:
        """Return the best outputs of a model that has no features."""
        means = self.targets.mean(axis=0)
        if self.y is not None:
            return means
        return np.log(means / (1 - means)) if self.n_outputs == 1 else np.log(means)

    def fit_of(self, outputs: Floats, noise: float | None = None) -> Fit:
        """Return the likelihood of outputs. Residuals are Gaussian, with variance `noise` or their own."""
        if self.y is not None:
            residuals = self.targets - outputs
            squares = float(np.square(residuals).sum())
            noise = noise or max(squares / len(outputs), LEAST_NOISE)
            return Fit(squares / noise / 2, residuals / noise, np.full(outputs.shape, 1 / noise))
        # With the classes along the first axis, sums over them run along whole rows.
        logits = np.ascontiguousarray(outputs.T, float)
        is_binary = self.n_outputs == 1
        tops = np.maximum(logits[0], 0) if is_binary else logits.max(axis=0)
        odds = np.exp(logits - tops)
        totals = odds[0] + np.exp(-tops) if is_binary else odds.sum(axis=0)
        probabilities = (odds / totals).T
        loss = np.sum(np.log(totals) + tops) - np.vdot(self.targets, outputs)
        return Fit(float(loss), self.targets - probabilities, probabilities * (1 - probabilities) + 1e-6)


class Problem:
    """Features `dense`, of shape (n, p), and `indicators`, a sparse array of shape (n, n_levels) or None.

    Coefficients have shape (p + n_levels, n_outputs), and prior `variances` of shape (p + n_levels,).
    """

    def __init__(self, dense: Floats, indicators: Any, variances: Floats, response: Response) -> None:
        self.dense: Any = dense.astype(np.float32, copy=False)
        self.p = dense.shape[1]
        self.indicators = indicators
        self.precisions = 1 / variances[:, None]
        self.response = response

    def outputs(self, coefficients: Floats) -> Floats:
        outputs = self.dense @ coefficients[: self.p].astype(np.float32)
        return outputs if self.indicators is None else outputs + self.indicators @ coefficients[self.p :]

    def solve(self, start: Floats, latest: Fit) -> tuple[Floats, Fit]:
        """Return the most probable coefficients and their fit. The `latest` fit gives the first Hessian."""
        coefficients = start
        for _ in range(N_PASSES):
            coefficients, has_converged = self._descend(coefficients, latest)
            latest = self.response.fit_of(self.outputs(coefficients))
            # Regression takes every pass, since each one also updates the variance of the noise.
            if has_converged and self.response.y is None:
                break
        return coefficients, latest

    def _descend(self, start: Floats, latest: Fit) -> tuple[Floats, bool]:
        p = self.p
        roots, level_roots = self._inverse_roots(latest.curvatures)
        noise = 1 / float(latest.curvatures[0, 0])

        def coefficients_at(step: Floats) -> Floats:
            step = step.reshape(start.shape)
            return start + np.vstack([(roots @ step[:p].T[:, :, None])[:, :, 0].T, level_roots * step[p:]])

        def loss_and_gradient(step: Floats) -> tuple[float, Floats]:
            coefficients = coefficients_at(step)
            fit = self.response.fit_of(self.outputs(coefficients), noise)
            gradient = self.precisions * coefficients
            penalty = np.vdot(gradient, coefficients) / 2
            gradient[:p] -= self.dense.T @ fit.gradients.astype(np.float32)
            if self.indicators is not None:
                gradient[p:] -= self.indicators.T @ fit.gradients
            whitened = np.vstack([(gradient[:p].T[:, None, :] @ roots)[:, 0].T, level_roots * gradient[p:]])
            return fit.loss + penalty, whitened.ravel()

        options = {"maxiter": N_ITERATIONS, "gtol": SMALL_GRADIENT, "ftol": 0, "maxls": 8}
        found = minimize(
            loss_and_gradient, np.zeros(start.size), jac=True, method="L-BFGS-B", options=options
        )
        return coefficients_at(found.x), found.success

    def _inverse_roots(self, curvatures: Floats) -> tuple[Floats, Floats]:
        """Return each output's R with R @ R.T the inverse Hessian; and for the levels, only its diagonal."""
        p = self.p
        n, n_outputs = curvatures.shape
        roots = np.empty((n_outputs, p, p))
        for output, weights in enumerate(curvatures.T):
            rows = self.dense
            if n > HESSIAN_ROWS:  # Systematic sampling, in proportion to the rows' weights.
                totals = np.cumsum(weights)
                share = totals[-1] / HESSIAN_ROWS
                counts = np.diff(np.floor(totals / share), prepend=0)
                rows = rows[counts > 0]
                weights = share * counts[counts > 0]
            weighted = rows * np.sqrt(weights, dtype=np.float32)[:, None]
            hessian = (weighted.T @ weighted).astype(float)
            # The first part outweighs the rounding of single precision.
            hessian[np.diag_indices(p)] += 1e-4 * np.diag(hessian) + self.precisions[:p, 0]
            roots[output] = dtrtri(dpotrf(hessian)[0])[0]
        of_levels = 0 if self.indicators is None else self.indicators.power(2).T @ curvatures
        return roots, np.broadcast_to(
            (of_levels + self.precisions[p:]) ** -0.5, (len(self.precisions) - p, n_outputs)
        )
