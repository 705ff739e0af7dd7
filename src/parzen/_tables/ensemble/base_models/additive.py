"""A generalised additive model with some pairwise terms, as arrays.

See Hastie and Tibshirani (1986), Generalized additive models, and Lou, Caruana, Gehrke and Hooker (2013),
Accurate intelligible models with pairwise interactions. `additive_fit.py` fits it. BaseModel files hold the
terms' coefficients, so their bases must never change.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from parzen._engine import Floats
from parzen._tables.ensemble.base_models.inputs import Inputs

BASIS_SIZES = {"curve": 9, "wiggle": 25, "product": 4, "surface": 36}
N_COLUMNS = {"curve": 1, "wiggle": 1, "product": 2, "surface": 2}


class Term(NamedTuple):
    """A function of one or two `columns` of the inputs. Its `kind` is a key of `BASIS_SIZES`."""

    kind: str
    columns: tuple[int, ...]

    def basis(self, inputs: Inputs) -> Floats:
        """Return the functions that the term is a weighted sum of, of shape (n, basis_size)."""
        ranks = inputs.ranks[:, self.columns].T
        if self.kind == "curve":
            return _bumps(ranks[0], 9, reach=3.2)
        if self.kind == "wiggle":
            return _bumps(ranks[0], 25, reach=2.7)
        if self.kind == "surface":
            return _products(_bumps(ranks[0], 6, reach=2.4), _bumps(ranks[1], 6, reach=2.4))
        values = inputs.values[:, self.columns].T
        return _products(np.c_[ranks[0], values[0]], np.c_[ranks[1], values[1]]) / 2


def _bumps(ranks: Floats, count: int, reach: float) -> Floats:
    """Return Gaussian kernels on evenly spaced centres, as wide as their spacing: nearly cubic splines."""
    centres, spacing = np.linspace(-reach, reach, count, retstep=True)
    squares = np.square((ranks - centres.astype(ranks.dtype)[:, None]) / float(spacing))
    return np.exp(-0.5 * np.minimum(squares, 30)).T  # Smaller values would be slow in single precision.


def _products(first: Floats, second: Floats) -> Floats:
    return (first.T[:, None] * second.T).reshape(-1, len(first)).T


@dataclass(frozen=True)
class Additive:
    """A sum of lines, terms and the effects of levels. Every array's last axis is the outputs'.

    Attributes
    ----------
    intercept : ndarray of shape (n_outputs,)
    slopes : ndarray of shape (2 * d, n_outputs)
        For the inputs' values, and then for their normal scores.
    terms : dict of ndarray of shape (basis_size, n_outputs)
    effects : list of ndarray of shape (n_levels + 1, n_outputs)
        For each coded category. The last row is for a missing or unknown level.
    level_slopes : dict of ndarray of shape (n_levels + 1, n_outputs)
        By a coded category and an input: what each level adds to the slope of that input's normal score.
    """

    intercept: Floats
    slopes: Floats
    terms: dict[Term, Floats]
    effects: list[Floats]
    level_slopes: dict[tuple[int, int], Floats] = field(default_factory=dict)

    def __call__(self, inputs: Inputs) -> Floats:
        """Return the logits, or the standardised predictions, of shape (n, n_outputs)."""
        d = inputs.values.shape[1]
        totals = self.intercept + inputs.values @ self.slopes[:d] + inputs.ranks @ self.slopes[d:]
        for term, coefficients in self.terms.items():
            totals += term.basis(inputs) @ coefficients
        for codes, effects in zip(inputs.codes.T, self.effects, strict=True):
            totals += effects[codes]
        for (category, column), slopes in self.level_slopes.items():
            totals += slopes[inputs.codes[:, category]] * inputs.ranks[:, [column]]
        return totals

    def importances(self, inputs: Inputs) -> Floats:
        """Return the variance that each column brings to the outputs, of shape (d,)."""
        d = inputs.values.shape[1]
        variances = np.zeros(d)
        for output in range(len(self.intercept)):
            lines = inputs.values * self.slopes[:d, output] + inputs.ranks * self.slopes[d:, output]
            variances += lines.var(axis=0)
        for term, coefficients in self.terms.items():
            variances[list(term.columns)] += (term.basis(inputs) @ coefficients).var(axis=0).sum()
        for (category, column), slopes in self.level_slopes.items():
            variances[column] += np.square(slopes[inputs.codes[:, category]]).mean(axis=0).sum()
        return variances
