"""The weights of a query's neighbours. Classifiers sum them by class; regressors average with them.

There are k *places*, filled from the nearest neighbour on. A row of mass m takes m places, as m copies of
it would. If ties are shared, the rows at the k-th distance share the places that are left. A neighbour's
weight is the places that it takes, times the *strength* of one place: 1, or a function of the distance,
as in Dudani (1976), "The distance-weighted k-nearest-neighbor rule".
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from parzen._data.checks import check_choice
from parzen._engine import Floats, Integers
from parzen._engine.tolerance import NEARLY_ONE
from parzen._jit.kernels import kernel, run_or_interpret
from parzen._jit.structs import Compiled

STEP_SECONDS = 4e-6
"""What Python takes over one neighbour, if it runs a kernel that weighs or counts them."""


@dataclass
class Neighbors(Compiled):
    """Enough neighbours of some queries to fill k places, nearest first.

    All the arrays but `queries` have shape (n_queries, n_found).

    Attributes
    ----------
    queries
        The queries' numbers.
    rows
        The neighbours' numbers among the samples, or -1 for one that stands for merged copies.
    labels
        Their classes, or whatever else the samples are labelled with.
    masses
        How many places each could take.
    strengths
        The weight of one place of each.
    """

    queries: Integers
    rows: Integers
    labels: NDArray[Any]
    distances: Floats
    masses: Floats
    strengths: Floats
    share_ties: bool

    def weights(self, k: int) -> Floats:
        """Return each neighbour's weight, which is 0 beyond the k places."""
        weights = np.zeros(self.distances.shape)
        run_or_interpret(_weigh_all, STEP_SECONDS * weights.size, self, k, weights)
        return weights

    # For kernels.

    def tie_end(self, query: int, start: int) -> int:
        """Return the end of the run of neighbours, from `start`, that share their places."""
        distances = self.distances[query]
        end = start + 1
        while self.share_ties and end < len(distances) and distances[end] == distances[start]:
            end += 1
        return end

    def weigh(self, query: int, k: int, weights: Floats) -> int:
        """Write the weights of the neighbours that fill one query's k places, and return how many do."""
        start = 0
        taken = 0.0
        while start < self.distances.shape[1] and taken < k * NEARLY_ONE:
            end = self.tie_end(query, start)
            mass = 0.0
            for i in range(start, end):
                mass += self.masses[query, i]
            share = (k - taken) / mass if mass > k - taken else 1.0
            for i in range(start, end):
                weights[i] = share * self.masses[query, i] * self.strengths[query, i]
            start = end
            taken = taken + mass
        return start

    def take_one_place_each(self, query: int, k: int) -> bool:
        """Return whether the first k neighbours have mass 1 and no ties."""
        if k > self.distances.shape[1]:
            return False
        plain = True
        for i in range(k):
            plain &= (self.masses[query, i] == 1) & (self.tie_end(query, i) == i + 1)
        return plain


@kernel
def _weigh_all(neighbors: Neighbors, k: int, weights: Floats) -> None:
    for query in range(len(weights)):
        neighbors.weigh(query, k, weights[query])


def read_weighting(weights: Any, ties: Any) -> "Weighting":
    """Check an estimator's `weights` and `ties`."""
    if not (callable(weights) or weights is None):
        check_choice("weights", weights, ["uniform", "distance"], ", or a callable")
    return Weighting(weights, share_ties=check_choice("ties", ties, ["fair", "first"]) == "fair")


@dataclass(frozen=True)
class Weighting:
    """How neighbours are weighted. Arrays have shape (n_queries, n_found), nearest first.

    Attributes
    ----------
    weights
        "uniform", "distance", or a function of the distances.
    share_ties
        Whether rows at the same distance share places. If not, the earliest row takes them.
    strict
        Whether to refuse a function's weights that float64 cannot hold. While k is being chosen, such a
        query merely counts as a miss.
    """

    weights: str | Callable[[Floats], Floats] | None
    share_ties: bool
    strict: bool = True

    def fills_places(self, distances: Floats, masses: Floats, k: int) -> NDArray[np.bool_]:
        """Mark the queries whose k places no further neighbour could have a part in."""
        if self.share_ties:  # The last distance may have more rows than were found.
            masses = masses * (distances < distances[:, -1:])
        return np.einsum("ij->i", masses) >= k * NEARLY_ONE

    def strengths(self, distances: Floats, masses: Floats, k: int, are_counts: bool) -> Floats:
        """Return the weight of one place of each neighbour. `are_counts` says that the masses are whole."""
        strengths = self._by_rule(distances, masses, k, are_counts)
        if distances[:, -1].max() == np.inf:  # As when two rows have no feature in common.
            strengths[distances == np.inf] = 0
        return strengths

    def _by_rule(self, distances: Floats, masses: Floats, k: int, are_counts: bool) -> Floats:
        if callable(self.weights) and are_counts:
            return _strengths_by_place(self.weights, distances, masses, k, self.strict, self.share_ties)
        if callable(self.weights):
            return relative_weights(self.weights, distances, masses > 0, self.strict)
        if self.weights != "distance":
            return np.ones(distances.shape)
        # Relative to the nearest, which cannot overflow, and leaves only exact matches if there are any.
        nearest = np.where(masses > 0, distances, np.inf).min(axis=1, keepdims=True)
        return np.divide(nearest, distances, out=np.ones(distances.shape), where=distances > nearest)


def _strengths_by_place(
    function: Callable[[Floats], Floats],
    distances: Floats,
    masses: Floats,
    k: int,
    strict: bool,
    share_ties: bool,
) -> Floats:
    """Show a user's function the distances of exactly k places, as scikit-learn does.

    A row takes the mean weight of its places or, if ties are shared, of all the places at its distance.
    """
    ends = np.minimum(np.cumsum(masses, axis=1), k).astype(np.int64)
    ends[:, -1] = k
    places = np.diff(ends, axis=1, prepend=0).ravel()
    holders = np.repeat(np.arange(distances.size), places)
    by_place = relative_weights(function, distances.ravel()[holders].reshape(-1, k), True, strict)
    totals = np.bincount(holders, by_place.ravel(), len(places))
    if share_ties:
        starts_a_tie = np.c_[np.ones(len(distances), bool), distances[:, 1:] != distances[:, :-1]]
        ties = np.cumsum(starts_a_tie) - 1
        totals = np.bincount(ties, totals)[ties]
        places = np.bincount(ties, places)[ties]
    strengths = by_place[:, -1].repeat(distances.shape[1])
    np.divide(totals, places, out=strengths, where=places > 0)
    return strengths.reshape(distances.shape)


def relative_weights(
    function: Callable[[Floats], Floats], distances: Floats, has_mass: NDArray[np.bool_] | bool, strict: bool
) -> Floats:
    """Return a user's weights over each query's greatest. Infinite ones take all the weight."""
    with np.errstate(divide="ignore", over="ignore", under="ignore"):
        given = np.asarray(function(distances), float)
    if given.shape == distances.shape:
        given = np.where(has_mass, given, 0.0)
    if given.shape != distances.shape or not np.all(given >= 0):
        raise ValueError("The weights callable must return a weight, 0 or more, for each distance.")
    greatest = given.max(axis=1, keepdims=True)
    infinite = np.isinf(given)
    may_have_underflowed = greatest[:, 0] < np.finfo(float).tiny
    may_have_overflowed = (infinite & (distances > 0)).any(axis=1)
    doubtful = may_have_underflowed | may_have_overflowed
    if strict and doubtful.any():
        _check_range(function, distances[doubtful])
    return np.divide(given, greatest, out=infinite.astype(float), where=(greatest > 0) & (greatest < np.inf))


def _check_range(function: Callable[[Floats], Floats], distances: Floats) -> None:
    """Tell weights that were lost to rounding from those that are meant to be 0 or infinite."""
    try:
        with np.errstate(divide="ignore", over="raise", under="raise"):
            function(distances)
    except FloatingPointError as error:
        raise ValueError(
            f"The weights callable leaves the range of float64 ({error}) for a query whose nearest "
            f"sample is at {distances[0, 0]:g}, so its vote is lost. Make the weights relative to the "
            "nearest, as in exp(d[:, :1] ** 2 - d ** 2), or scale the features."
        ) from error
