"""A column with thousands of features: a text's n-grams, a long vector, or the rows of a sparse matrix.

They stay sparse, for a linear model. Every other model sees only their leading singular vectors, which for
text is latent semantic analysis: Deerwester and others (1990).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from parzen._engine import Floats, Integers, sample_rows

MOST_FEATURES = 100_000
MOST_DECOMPOSED = 6000  # The commonest features, of which the singular vectors are found.
DECOMPOSED_ROWS = 5000


@dataclass(frozen=True)
class Projection:
    """Which features are kept, how they are weighted, and their singular vectors.

    Attributes
    ----------
    kept, weights : ndarray of shape (n_kept,)
        The features' numbers, the commonest first, and the factor of each.
    components : ndarray of shape (n_decomposed, n_components)
        The singular vectors, over the first of the kept features.
    """

    kept: Integers
    weights: Floats
    components: Floats

    def reduced(self, features: Any) -> Floats:
        """Return the coordinates of rows from `select`, of shape (n, n_components)."""
        return features[:, : len(self.components)] @ self.components


def select(matrix: Any, kept: Integers, weights: Floats) -> Any:
    """Return some columns of a sparse array, times their weights, in single precision."""
    features = matrix[:, kept]
    features.data = np.clip(features.data * weights[features.indices], -1e6, 1e6).astype(np.float32)
    return features


def commonest(matrix: Any) -> tuple[Integers, Integers]:
    """Return the columns of a sparse array that two or more rows have, and how many do, the most first."""
    columns, counts = np.unique(matrix.indices, return_counts=True)
    order = np.argsort(-counts, kind="stable")[: min(MOST_FEATURES, np.sum(counts > 1))]
    return columns[order].astype(np.int64), counts[order]


def singular_vectors(features: Any, count: int) -> Floats:
    """Return up to `count` leading right singular vectors, as `Projection.components`."""
    sample = sparse.csr_array(features[sample_rows(features.shape[0], DECOMPOSED_ROWS)][:, :MOST_DECOMPOSED])
    _, values, vectors = randomized_svd(sample, min(count, *sample.shape), n_iter=3, random_state=0)
    return np.ascontiguousarray(vectors[values >= 1e-3 * values[0]].T, float)
