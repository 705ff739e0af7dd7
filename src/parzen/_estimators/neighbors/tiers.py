"""Finding the rows with the greatest weight times window, without visiting all that a window holds.

Rows are searched in *tiers* of like weight, heaviest first. A tier's search stops once even its heaviest
row could not enter the list from the distance reached. Each tier of a class is four times the size of
the one before it, so the heavier tiers supply nearby rows that few in the next can beat.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from parzen._data.dataset import Rows, Selection, each_shard, map_rows, nonzero_rows, persist, selected
from parzen._engine import Floats, Index, Integers, Workers
from parzen._estimators.explanation import Shares, largest_shares
from parzen._estimators.neighbors.widening import WideningSearch
from parzen.windows import Window

FIRST_TIER_ROWS = 64
FEW_MASSES = 8  # Up to so many distinct masses get a tier each.
LOWEST_LOG = -1e300  # In place of minus infinity, so that differences stay numbers.
HIGHEST_LOG_SHARE = 600.0  # Its exponential is finite.


@dataclass
class Tier:
    """Rows of like weight, in an index of their own."""

    rows: Selection
    index: Index
    weights: Rows
    heaviest: float


def make_tiers(factors: Rows, masses: Rows, index_of: Callable[[Selection], Index]) -> list[Tier]:
    """Part rows by their class's factor and their mass, or None, whose product is their weight."""
    distinct_factors = _distinct(factors)
    edges = np.empty(0) if masses is None else max(each_shard(_mass_edges, masses), key=len)

    def tier_numbers(factors: Floats, masses: Floats | None) -> Integers:
        by_mass = 0 if masses is None else np.searchsorted(edges, masses)
        return np.searchsorted(distinct_factors, factors) * (len(edges) + 1) + by_mass

    numbers = persist(map_rows(tier_numbers, factors, masses))
    weights = factors if masses is None else map_rows(np.multiply, masses, factors)
    tiers = []
    for number in _distinct(numbers):
        rows = nonzero_rows(map_rows(partial(np.equal, number), numbers))
        heaviest = max(each_shard(np.max, weights[rows]))
        tiers.append(Tier(rows, index_of(rows), weights[rows], heaviest))
    return sorted(tiers, key=lambda tier: -tier.heaviest)


def _distinct(values: Rows) -> Floats:
    return np.unique(np.concatenate(each_shard(np.unique, values)))


def _mass_edges(masses: Floats) -> Floats:
    """Return the greatest mass of each tier but the first, ascending."""
    distinct = np.unique(masses)
    if len(distinct) <= FEW_MASSES:
        return distinct[:-1]
    ranks = FIRST_TIER_ROWS * 4 ** np.arange(20)
    descending = np.sort(masses)[::-1]
    return np.unique(descending[ranks[ranks < len(masses)]])


def window_shares(
    tiers: list[Tier],
    queries: Floats,
    window: Window,
    width: float,
    log_totals: Floats,
    n_rows: int,
    workers: Workers,
) -> Shares:
    """Return the `n_rows` rows with the greatest shares of `log_totals`, of shape (n_queries, 1)."""
    log_totals = np.maximum(log_totals, LOWEST_LOG)
    best = Shares.none_yet(len(queries), n_rows)
    for tier in tiers:
        search = WideningSearch(tier.index, queries, n_rows, workers)
        for batch, distances, found in search:
            levels = window._compiled_levels(distances / width)
            units = np.exp(
                np.minimum(levels - log_totals[batch], HIGHEST_LOG_SHARE)
            )  # The shares of weight 1.
            so_far = best.of(batch)
            merged = largest_shares(
                np.c_[so_far.rows, selected(tier.rows, found)],
                np.c_[so_far.shares, units * tier.weights[found]],
                np.c_[so_far.distances, distances],
                n_rows,
            )
            best_unseen = units[:, -1] * tier.heaviest
            is_final = (merged.shares[:, -1] >= best_unseen) | (found.shape[1] == search.available)
            best.put(batch[is_final], merged.of(is_final))
            search.retry(batch[~is_final])
    return best
