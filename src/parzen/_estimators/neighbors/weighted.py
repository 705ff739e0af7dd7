"""What the estimators share that weight their k nearest neighbours."""

from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from parzen._bandwidth.search import GREATEST_AUTO_K, best_k
from parzen._data.counting import check_enough, read_k
from parzen._data.samples import Batch, Samples, rows_with_weight
from parzen._engine import Floats, Queries, Workers
from parzen._engine.tolerance import NEARLY_ONE
from parzen._estimators.explanation import Shares, largest_shares
from parzen._estimators.neighbors.base import Searchable
from parzen._estimators.neighbors.finder import MERGED, HeldOut, NeighborFinder
from parzen._estimators.neighbors.search import NeighborSearch
from parzen._estimators.neighbors.weights import Weighting, read_weighting
from parzen._estimators.state import State, require


class WeightedModel(Searchable):
    """The labelled samples in a finder and, once they are needed, the leave-one-out losses of every k."""

    def __init__(self, batch: Batch, samples: Samples, space: Any, workers: Workers) -> None:
        self.finder = NeighborFinder(samples, space, workers)
        self.losses: Floats | None = None
        super().__init__(space, self.finder.index, len(batch), rows_with_weight(batch))


Model = TypeVar("Model", bound=WeightedModel)


class WeightedNeighbors(NeighborSearch[Model]):
    """Reads `n_neighbors`, `weights` and `ties`. To offer "auto", a subclass adds `_score_every_k`."""

    weights: Any
    ties: str

    def _score_every_k(self) -> Floats:
        """Return two leave-one-out losses of k = 1, 2, 3 and so on, of shape (greatest_k, 2)."""
        raise NotImplementedError

    def _weighting(self) -> Weighting:
        return read_weighting(self.weights, self.ties)

    def _is_auto(self) -> bool:
        return isinstance(self.n_neighbors, str) and self.n_neighbors == "auto"

    def _check_rows(self, rows: NDArray[Any]) -> None:
        super()._check_rows(rows)
        self._weighting()
        if not self._is_auto():
            read_k(self.n_neighbors, max(len(rows), 2), other_rules=("auto",))

    def _check_fit(self) -> None:
        self._default_k()

    def _losses(self) -> Floats:
        model = self._model
        if model.losses is None:
            # After `partial_fit` this runs late, and must give what it would have given in `fit`.
            as_fitted = self._as_fitted()
            scorer = as_fitted if as_fitted._is_auto() else self
            model.losses = scorer._score_every_k()
        return model.losses

    @property
    def n_neighbors_(self) -> int:
        """The k in use."""
        if self._is_auto():
            return best_k(self._losses())
        return read_k(self.n_neighbors, self._model.finder.samples.size, other_rules=("auto",))

    def _default_k(self) -> int:
        k = self.n_neighbors_
        check_enough(k, self._model.finder.samples.size)
        return k

    def _queries_and_k(self, X: ArrayLike | None) -> tuple[Queries, int]:
        """Return the arguments for the finder. None stands for the training rows, each left out."""
        model = self._model
        queries = self._placed(X)
        k = self._default_k()
        if X is None:
            check_enough(k, model.finder.samples.size - 1 if model.n_rows > 1 else 0)
        return queries, k

    def _export_tuned(self) -> State:
        tuned = super()._export_tuned()
        if self._is_auto():
            tuned["losses"] = self._losses()
        return tuned

    def _restore_tuned(self, tuned: State) -> None:
        super()._restore_tuned(tuned)
        if "losses" in tuned:
            losses = tuned["losses"]
            is_table = losses.dtype == np.float64 and losses.shape[1:] == (2,) and len(losses)
            require(is_table and np.isfinite(losses).all(), "error curve")
            self._model.losses = losses


def hold_out_for_every_k(
    finder: NeighborFinder, weighting: Weighting, workers: Workers
) -> tuple[int, Iterator[HeldOut]]:
    """Return the greatest k that "auto" tries, and the one search that serves every k up to it."""
    others = int(finder.samples.size / NEARLY_ONE) - 1
    greatest_k = min(GREATEST_AUTO_K, max(others, 1))
    return greatest_k, finder.hold_out(greatest_k, weighting, workers)


def greatest_shares(
    finder: NeighborFinder,
    queries: Any,
    k: int,
    weighting: Weighting,
    n_rows: int,
    workers: Workers,
    class_factors: Floats | None = None,
) -> Shares:
    """Return the `n_rows` samples with the greatest shares of each query's weight."""
    greatest = Shares.none_yet(len(queries), min(n_rows, len(finder.samples.X)))
    for neighbors in finder.find_by_row(queries, k, weighting, n_rows, workers):
        shares = neighbors.weights(k)
        if class_factors is not None:
            shares *= class_factors[neighbors.labels]
        totals = shares.sum(axis=1, keepdims=True)
        np.divide(shares, totals, out=shares, where=totals > 0)
        shares[neighbors.rows == MERGED] = -1
        greatest.put(neighbors.queries, largest_shares(neighbors.rows, shares, neighbors.distances, n_rows))
    return greatest
