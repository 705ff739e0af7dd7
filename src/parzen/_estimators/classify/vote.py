"""The neighbour vote: each class gets the weights of its neighbours.

The rule is that of Fix and Hodges (1951) and Cover and Hart (1967), "Nearest neighbor pattern
classification". If ties are shared, a tied vote goes to the nearer class, and failing that to the one of
higher *precedence*, which neither row order nor the names of the labels can change.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from parzen._data.samples import Part, Samples
from parzen._engine import Floats, Integers, Queries, Workers, find_duplicates, often_repeat
from parzen._engine.tolerance import TIE
from parzen._estimators.classify.classes import Classes
from parzen._estimators.neighbors.finder import NeighborFinder
from parzen._estimators.neighbors.weighted import hold_out_for_every_k
from parzen._estimators.neighbors.weights import STEP_SECONDS, Neighbors, Weighting
from parzen._estimators.no_answer import warn_of_priors
from parzen._jit.calls import helper
from parzen._jit.kernels import kernel, run_or_interpret
from parzen._jit.structs import Compiled


class NeighborVote:
    """The k-nearest-neighbour rule on a finder's samples. If they have several labels, on one `output`'s."""

    def __init__(self, finder: NeighborFinder, classes: Classes, output: int | None = None) -> None:
        self.finder = finder
        self.classes = classes
        self.output = output
        samples = finder.samples
        own = replace(samples, labels=self._own(samples.labels))
        self.precedence = _precedence(own, finder.space, len(classes.names))

    def _own(self, labels: Integers) -> Integers:
        return labels if self.output is None else np.ascontiguousarray(labels[..., self.output])

    def count(self, neighbors: Neighbors, k: int, probabilities: Floats) -> None:
        """Write one batch's shares of the vote into its queries' rows of `probabilities`, which hold 0s."""
        steps = neighbors.rows.size + len(neighbors.queries) * probabilities.shape[1]
        run_or_interpret(_vote, STEP_SECONDS * steps, self._tally(neighbors), k, probabilities)

    def leave_one_out(self, weighting: Weighting, workers: Workers) -> Floats:
        """Return the mean error and Brier score of k = 1, 2, 3 and so on, of shape (greatest_k, 2)."""
        samples = self.finder.samples
        space = self.finder.space
        classes = self.classes

        def of_part(part: Part) -> Floats:
            finder = NeighborFinder(part.samples, space, workers)
            return NeighborVote(finder, classes.for_part(part))._losses(weighting, workers)

        return samples.tune(of_part, on_all=lambda: self._losses(weighting, workers)).result

    def _losses(self, weighting: Weighting, workers: Workers) -> Floats:
        greatest_k, batches = hold_out_for_every_k(self.finder, weighting, workers)
        losses = np.zeros((greatest_k, 2))
        votes = np.zeros(len(self.classes.names))
        total = 0.0
        for held_out in batches:
            truths = self._own(held_out.labels)
            importance = held_out.masses * self.classes.factors[truths]
            tally = self._tally(held_out.neighbors)
            seconds = STEP_SECONDS * held_out.neighbors.rows.size
            run_or_interpret(_score_every_k, seconds, tally, truths, importance, votes, losses)
            total += importance.sum()
        return losses / (total or 1.0)

    def _tally(self, neighbors: Neighbors) -> "_Tally":
        precedence = self.precedence if neighbors.share_ties else np.arange(len(self.precedence))
        if self.output is not None:
            neighbors = replace(neighbors, labels=self._own(neighbors.labels))
        return _Tally(neighbors, self.classes.factors, precedence, np.empty(neighbors.rows.shape[1]))


def vote(
    votes: list[NeighborVote], queries: Queries, k: int, weighting: Weighting, workers: Workers
) -> list[Floats]:
    """Return each output's shares, of shape (n_queries, n_classes); the priors where all are 0."""
    finder = votes[0].finder
    numbers: Integers | slice = slice(None)
    if finder.is_discrete and isinstance(queries, np.ndarray) and often_repeat(queries):
        firsts, numbers = find_duplicates(queries)
        queries = queries[firsts]
    tables = [np.zeros((len(queries), len(each.classes.names))) for each in votes]
    for neighbors in finder.find(queries, k, weighting, workers):
        for each, table in zip(votes, tables, strict=True):
            each.count(neighbors, k, table)
    for each, table in zip(votes, tables, strict=True):
        has_no_vote = np.einsum("ij->i", table) == 0
        warn_of_priors(int(has_no_vote[numbers].sum()), "no neighbour that has weight")
        table[has_no_vote] = each.classes.priors
    return [table[numbers] for table in tables]


def _precedence(samples: Samples, space: Any, n_classes: int) -> Integers:
    """Rank the classes by size, then by where they lie, as far as is needed to part them. Rank 0 wins."""

    def least_in_class(measure: Callable[[Floats], Floats], shard: Samples) -> Floats:
        least = np.full(n_classes, np.inf)
        np.minimum.at(least, shard.labels, np.nan_to_num(measure(shard.X).astype(float)))
        return least

    keys = [-np.round(samples.class_masses(n_classes) / samples.size, 12)]
    for measure in space.landmarks() if len(set(keys[0])) < n_classes else []:
        if len(set(zip(*keys, strict=True))) < n_classes:
            keys.insert(0, np.min(samples.each_shard(partial(least_in_class, measure)), axis=0))
    return np.argsort(np.lexsort(keys)).astype(np.int64)


@dataclass
class _Tally(Compiled):
    """Counts one query's votes at a time, into an array of shape (n_classes,).

    The *voters* are the neighbours that fill the k places. `weights` is room for theirs.
    """

    neighbors: Neighbors
    class_factors: Floats
    precedence: Integers
    weights: Floats

    def add_votes(self, query: int, k: int, votes: Floats) -> int:
        """Add the votes of k places, and return the number of voters."""
        n_voters = self.neighbors.weigh(query, k, self.weights)
        for i in range(n_voters):
            label = self.neighbors.labels[query, i]
            votes[label] += self.weights[i] * self.class_factors[label]
        return n_voters

    def winner(self, query: int, n_voters: int, votes: Floats) -> int:
        labels = self.neighbors.labels
        best = labels[query, 0]
        for i in range(1, n_voters):
            best = self.better(query, n_voters, votes, labels[query, i], best)
        return best

    def better(self, query: int, n_voters: int, votes: Floats, rival: int, best: int) -> int:
        if (rival != best) & (votes[rival] >= votes[best] * (1 - TIE)):
            is_clear = votes[rival] > votes[best] * (1 + TIE)
            if is_clear or self.wins_tie(query, n_voters, rival, best):
                return rival
        return best

    def wins_tie(self, query: int, n_voters: int, one: int, other: int) -> bool:
        """Let the nearer class win: the one with more mass at the first distance where they differ."""
        neighbors = self.neighbors
        start = 0
        while neighbors.share_ties and start < n_voters:
            end = neighbors.tie_end(query, start)
            ours = 0.0
            theirs = 0.0
            for i in range(start, end):
                ours += neighbors.masses[query, i] * (neighbors.labels[query, i] == one)
                theirs += neighbors.masses[query, i] * (neighbors.labels[query, i] == other)
            if abs(ours - theirs) > TIE * ours:
                return ours > theirs
            start = end
        return self.precedence[one] < self.precedence[other]


@kernel
def _vote(tally: _Tally, k: int, probabilities: Floats) -> None:
    """Fill the queries' zeroed rows. The winner of a tie is raised by one last bit, to be the argmax."""
    queries = tally.neighbors.queries
    for query in range(len(queries)):
        votes = probabilities[queries[query]]
        n_voters = tally.add_votes(query, k, votes)
        winner = tally.winner(query, n_voters, votes)
        total = 0.0
        for label in range(len(votes)):
            total += votes[label]
        if total > 0:
            for label in range(len(votes)):
                votes[label] /= total
            for label in range(len(votes)):
                if votes[label] > votes[winner] or (votes[label] == votes[winner] and label < winner):
                    votes[winner] = np.nextafter(votes[label], 2.0)


@kernel
def _score_every_k(
    tally: _Tally, truths: Integers, importance: Floats, votes: Floats, losses: Floats
) -> None:
    """Add each query's error and Brier score to `losses`, of shape (greatest_k, 2). `votes` holds 0s."""
    neighbors = tally.neighbors
    for query in range(len(truths)):
        labels = neighbors.labels[query]
        truth = truths[query]
        is_plain = neighbors.take_one_place_each(query, len(losses))
        total = 0.0
        squares = 0.0
        winner = labels[0]
        for k in range(1, len(losses) + 1):
            if is_plain:  # One more neighbour votes, and only its class can take the lead.
                label = labels[k - 1]
                vote = neighbors.strengths[query, k - 1] * tally.class_factors[label]
                total = total + vote
                squares = squares + vote * (2 * votes[label] + vote)
                votes[label] += vote
                winner = tally.better(query, k, votes, label, winner)
                true_votes = votes[truth]
            else:
                n_voters = tally.add_votes(query, k, votes)
                winner = tally.winner(query, n_voters, votes)
                true_votes = votes[truth]
                total, squares = _clear(votes, labels, n_voters)
            brier = 1 + (squares / total - 2 * true_votes) / total if total else 1.0
            losses[k - 1, 0] += importance[query] * (winner != truth)
            losses[k - 1, 1] += importance[query] * brier
        _clear(votes, labels, len(labels))


@helper
def _clear(votes: Floats, labels: Integers, count: int) -> tuple[float, float]:
    """Zero the votes of the first `count` labels; return their sum and their sum of squares."""
    total = 0.0
    squares = 0.0
    for i in range(count):
        total = total + votes[labels[i]]
        squares = squares + votes[labels[i]] * votes[labels[i]]
        votes[labels[i]] = 0.0
    return total, squares
