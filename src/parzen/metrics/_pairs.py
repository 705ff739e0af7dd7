"""Distances that no box bounds, and so are measured between all the pairs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from parzen.metrics._base import PairMetric, named


@named("canberra")
@dataclass(frozen=True)
class Canberra(PairMetric):
    """The sum of each gap over the sum of the two magnitudes."""

    def _pairwise(self, a: NDArray[Any], b: NDArray[Any]) -> NDArray[np.float64]:
        return cdist(a, b, "canberra")


@named("braycurtis")
@dataclass(frozen=True)
class BrayCurtis(PairMetric):
    """The sum of the gaps, over the sum of the two rows. Two rows of zeros are at distance 0."""

    def _pairwise(self, a: NDArray[Any], b: NDArray[Any]) -> NDArray[np.float64]:
        return np.nan_to_num(cdist(a, b, "braycurtis"), copy=False, posinf=np.inf)


@named("nan_euclidean")
@dataclass(frozen=True)
class NanEuclidean(PairMetric):
    """The Euclidean distance over the features that both rows have, scaled up to all; infinite if none.

    See Dixon (1979), Pattern recognition with partly missing data.
    """

    _allows_nan = True

    def _pairwise(self, a: NDArray[Any], b: NDArray[Any]) -> NDArray[np.float64]:
        squares = np.zeros((len(a), len(b)))
        for ours, theirs in zip(a.T, b.T, strict=True):
            squares += np.fmax(np.square(ours[:, None] - theirs), 0)
        counts = (~np.isnan(a)).astype(float) @ ~np.isnan(b).T
        means = np.divide(squares, counts, out=np.full(squares.shape, np.inf), where=counts > 0)
        return np.sqrt(a.shape[1] * means)


@dataclass(frozen=True)
class Function(PairMetric):
    """A user's function of two rows, or one of scikit-learn's `DistanceMetric` objects."""

    function: Callable[..., float]
    arguments: dict[str, Any]

    def _pairwise(self, a: Any, b: Any) -> NDArray[np.float64]:
        if hasattr(self.function, "pairwise"):
            distances = self.function.pairwise(a, b)
        else:
            others = list(b.astype(float))
            distances = np.array(
                [[self.function(row, other, **self.arguments) for other in others] for row in a], float
            )
        if distances.shape != (a.shape[0], b.shape[0]) or not np.all(distances >= 0):
            raise ValueError(
                "The metric callable must return one distance, 0 or more, for each pair of rows."
            )
        return distances
