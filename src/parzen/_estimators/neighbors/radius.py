"""What the estimators share that weight the rows within a radius."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from parzen._data.samples import Batch, Samples, rows_with_weight
from parzen._engine import Floats, Integers, Workers
from parzen._estimators.explanation import Explainer, Shares
from parzen._estimators.neighbors.base import Searchable
from parzen._estimators.neighbors.search import RadiusSearch, read_radii
from parzen._estimators.neighbors.weights import read_weighting, relative_weights
from parzen._estimators.neighbors.widening import Within, check_present, within_in_batches

MOST_SHOWN = 100_000  # Distances that a user's function sees at once. Greater counts are scaled down to it.


class RadiusModel(Searchable):
    """The labelled samples, and their index."""

    def __init__(self, batch: Batch, samples: Samples, space: Any, workers: Workers) -> None:
        self.samples = samples
        super().__init__(space, space.search_index(samples.X, workers), len(batch), rows_with_weight(batch))


Model = TypeVar("Model", bound=RadiusModel)


class WeightedRadius(RadiusSearch[Model], Explainer[Model]):
    """Reads `radius` and `weights`."""

    weights: Any

    def _check_rows(self, rows: Any) -> None:
        super()._check_rows(rows)
        read_radii(self.radius, 1)
        read_weighting(self.weights, "fair")

    def _shares_within(self, X: ArrayLike | None) -> Iterator[tuple[Within, Floats]]:
        """Yield batches of queries in order, with each neighbour's share of its query's weight."""
        model = self._model
        queries: Any = self._placed(X)
        radii = read_radii(self.radius, len(queries))
        for found in within_in_batches(model.index, queries, radii, self._workers()):
            masses = model.samples.mass_of(found.rows)
            if X is None and model.samples.masses is not None:  # Only one observation of a row is left out.
                own = queries.rows[found.span]
                found, masses = found.with_own_rows(own, model.samples.mass_left(own), masses)
            weights = masses * self._strengths(found, masses)
            totals = np.bincount(found.askers(), weights, len(found.offsets) - 1)
            yield found, weights / np.where(totals > 0, totals, 1)[found.askers()]

    def _voter_count(self) -> int:
        return len(self._model.samples.X)

    def _shares(self, X: ArrayLike, n_rows: int) -> Shares:
        """Return the rows with the greatest shares; where too few have any, the nearest of the others."""
        model = self._model
        n_rows = min(n_rows, self._voter_count())
        distances, rows = model.index.nearest(self._placed(X), n_rows, self._workers())
        check_present(rows)
        greatest = Shares.none_yet(len(rows), n_rows)
        for found, shares in self._shares_within(X):
            order = np.lexsort([found.rows, found.distances, -shares, found.askers()])
            # The nearest rows stand in the places that a query's neighbours leave, since those come first.
            greatest.put(found.span, Shares(rows[found.span], np.zeros((1, n_rows)), distances[found.span]))
            ranks = np.arange(len(order)) - found.offsets[found.askers()]
            cells = (found.span.start + found.askers()[ranks < n_rows], ranks[ranks < n_rows])
            best = order[ranks < n_rows]
            greatest.put(cells, Shares(found.rows[best], shares[best], found.distances[best]))
        return greatest

    def _strengths(self, found: Within, masses: Floats) -> Floats:
        distances = found.distances
        if callable(self.weights):
            counts = masses if self._model.samples.are_counts else np.ones(len(masses))
            runs = (slice(*ends) for ends in pairwise(found.offsets) if ends[0] < ends[1])
            return np.concatenate(
                [[], *(_by_function(self.weights, distances[run], counts[run]) for run in runs)]
            )
        if self.weights != "distance":
            return np.ones(len(distances))
        # Relative to the nearest, which cannot overflow, and leaves only exact matches if there are any.
        nearest = np.full(len(found.offsets) - 1, np.inf)
        np.minimum.at(nearest, found.askers(), distances)
        nearest = nearest[found.askers()]
        return np.divide(nearest, distances, out=np.ones(len(distances)), where=distances > nearest)


def _by_function(function: Callable[[Floats], Floats], distances: Floats, counts: Floats) -> Floats:
    """Return a user's weights for one query's neighbours, whatever order they were found in.

    The function sees the distances ascending, each as often as it is counted. Equal ones share their weights.
    """
    distinct, numbers = np.unique(distances, return_inverse=True)
    totals = np.bincount(numbers, counts)
    repeats = np.ceil(totals * min(max(MOST_SHOWN, len(distances)) / totals.sum(), 1)).astype(np.int64)
    weights = relative_weights(function, distinct.repeat(repeats)[None], True, True)[0]
    return (np.add.reduceat(weights, np.cumsum(repeats) - repeats) / repeats)[numbers]


def sum_by_query(found: Within, shares: Floats, columns: Integers, n_columns: int) -> Any:
    """Return the shares as a sparse matrix with a row for each query, in which repeated `columns` add up."""
    return csr_array((shares, columns, found.offsets), (len(found.offsets) - 1, n_columns))
