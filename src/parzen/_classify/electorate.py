"""Finding enough neighbours for a vote, whatever their weights and ties."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._engine import Floats, Integers, LeftOut, Workers
from .._estimator.counting import NEARLY, search_until_settled
from .._estimator.samples import Samples
from .._estimator.space import Space
from .ballots import Ballots, elect, score_every_k
from .classes import Classes
from .decisions import largest_shares


@dataclass(frozen=True)
class VotingRule:
    weights: Any
    fair: bool

    def strengths(self, distances: Floats, masses: Floats, k: int) -> Floats:
        if callable(self.weights):
            return self._custom(distances, k)
        if self.weights != "distance":
            return np.ones(distances.shape)
        # Relative to the nearest, which cannot overflow, and leaves only exact matches if there are any.
        nearest = np.where(masses > 0, distances, np.inf).min(axis=1, keepdims=True)
        return np.divide(nearest, distances, np.ones(distances.shape), where=distances > nearest)

    def _custom(self, distances: Floats, k: int) -> Floats:
        """Call the user's function on k columns, as scikit-learn does; ties take the k-th's weight."""
        strengths, shown = np.empty(distances.shape), distances[:, :k]
        given = np.asarray(self.weights(shown), float)
        if given.shape != shown.shape or not np.all((given >= 0) & (given < np.inf)):
            raise ValueError(
                "The weights callable must return a finite weight, 0 or more, for each distance."
            )
        strengths[:, :k], strengths[:, k:] = given, given[:, -1:]
        return strengths


class Electorate:
    """Labelled samples that vote."""

    def __init__(self, samples: Samples, classes: Classes, space: Space, workers: Workers) -> None:
        assert samples.labels is not None
        self.samples, self.labels, self.classes, self.space = samples, samples.labels, classes, space
        self.index = space.index(samples.X, workers)
        self.precedence = _precedence(samples, len(classes.names))
        self.rows_per_sample = len(samples.X) / samples.size
        self._merged: Electorate | None = None

    def merged(self, workers: Workers) -> "Electorate":
        """Return voters who give the same fair vote, and among whom copies cannot make a tie long."""
        if self._merged is None:
            samples = self.samples.merged()
            if samples is self.samples:
                self._merged = self
            else:
                self._merged = Electorate(samples, self.classes, self.space, workers)
                self._merged._merged = self._merged
        return self._merged

    def probabilities(self, queries: Any, k: int, rule: VotingRule, workers: Workers) -> Floats:
        result = np.empty((len(queries), len(self.classes.names)))
        pending = np.arange(len(queries))
        if rule.fair and not isinstance(queries, LeftOut):
            pending = self._vote(queries, pending, k, rule, workers, result, widest=3 * self._width(k, rule))
            if len(pending):
                self.merged(workers)._vote(queries, pending, k, rule, workers, result)
        else:
            self._vote(queries, pending, k, rule, workers, result)
        if not result.any(axis=1).all():
            result[~result.any(axis=1)] = self.classes.priors
        return result

    def shares(
        self, queries: Floats, k: int, rule: VotingRule, count: int, workers: Workers
    ) -> tuple[Integers, Floats, Floats]:
        shape = len(queries), min(count, len(self.labels))
        rows, (shares, gaps) = np.empty(shape, np.int64), np.empty((2, *shape))

        def settle(batch: Integers, distances: Floats, found: Integers) -> NDArray[np.bool_]:
            ballots, votes = self._ballots(distances, found, k, rule, None), np.zeros(found.shape)
            # Each neighbour stands as a class of its own, and the earlier wins a tie.
            ballots.precedence = np.arange(found.shape[1])
            ballots.labels, settled = (
                np.tile(ballots.precedence, (len(batch), 1)),
                np.empty(len(batch), np.int64),
            )
            elect(ballots, k, votes, settled)
            rows[batch], shares[batch], gaps[batch] = largest_shares(found, votes, distances, count)
            return settled > 0

        width, pending = max(self._width(k, rule), count), np.arange(len(queries))
        search_until_settled(self.index, queries, pending, width, len(self.labels), workers, settle)
        return rows, shares, gaps

    def leave_one_out(self, greatest_k: int, rule: VotingRule, workers: Workers) -> Floats:
        """Return the mean error and Brier score of every k, by [k - 1, kind], from one search."""
        if self.samples.is_sharded:
            setting = self.classes, self.space, workers
            return self.samples.tuned(
                lambda part: Electorate(part, *setting).leave_one_out(greatest_k, rule, workers)
            )[0]
        greatest_k = min(greatest_k, max(int(self.samples.size / NEARLY) - 1, 1))
        voters = self.merged(workers) if rule.fair else self
        rows, losses = np.arange(len(voters.labels)), np.zeros((greatest_k, 2))
        importance = voters.samples.mass_of() * self.classes.factors[voters.labels]

        def settle(batch: Integers, distances: Floats, found: Integers) -> NDArray[np.bool_]:
            settled, votes = np.empty(len(batch), np.int64), np.zeros(len(self.classes.names))
            ballots = voters._ballots(distances, found, greatest_k, rule, LeftOut(batch))
            score_every_k(ballots, voters.labels[batch], importance[batch], votes, losses, settled)
            return settled > 0

        if len(rows) > 1:
            width = voters._width(greatest_k, rule)
            search_until_settled(voters.index, LeftOut(rows), rows, width, len(rows) - 1, workers, settle)
        return losses / importance.sum()

    def _width(self, k: int, rule: VotingRule) -> int:
        # The fair rule looks at one more, to see whether it is level with the k-th.
        return (k if callable(rule.weights) else math.ceil(k * self.rows_per_sample)) + rule.fair

    def _vote(
        self,
        queries: Any,
        pending: Integers,
        k: int,
        rule: VotingRule,
        workers: Workers,
        result: Floats,
        widest: float = math.inf,
    ) -> Integers:
        def settle(batch: Integers, distances: Floats, rows: Integers) -> NDArray[np.bool_]:
            votes, settled = np.zeros((len(batch), result.shape[1])), np.empty(len(batch), np.int64)
            own = queries[batch] if isinstance(queries, LeftOut) else None
            elect(self._ballots(distances, rows, k, rule, own), k, votes, settled)
            result[batch] = votes
            return settled > 0

        widest = min(widest, len(self.labels) - isinstance(queries, LeftOut))
        return search_until_settled(
            self.index, queries, pending, self._width(k, rule), int(widest), workers, settle
        )

    def _ballots(
        self, distances: Floats, rows: Integers, k: int, rule: VotingRule, own: LeftOut | None
    ) -> Ballots:
        masses = np.ones(rows.shape) if self.samples.masses is None else self.samples.masses[rows]
        if own is not None and np.any(self.samples.mass_left(own.rows) > 0):
            masses = np.c_[self.samples.mass_left(own.rows), masses]
            distances, rows = np.c_[np.zeros(len(rows)), distances], np.c_[own.rows, rows]
        elif own is not None:
            return self._cast(distances, rows, masses, k, rule, len(self.labels) - 1)
        return self._cast(distances, rows, masses, k, rule, len(self.labels))

    def _cast(
        self, distances: Floats, rows: Integers, masses: Floats, k: int, rule: VotingRule, available: int
    ) -> Ballots:
        labels = self.labels[rows]
        # Rows lighter than one sample can put more than k of them in the vote.
        columns = k if self.samples.shares is None else rows.shape[1]
        strengths = rule.strengths(distances, masses, columns) * self.classes.factors[labels]
        precedence = self.precedence if rule.fair else np.arange(len(self.precedence))
        return Ballots(
            distances, labels, masses, strengths, precedence, rule.fair, rows.shape[1] == available
        )


def _precedence(samples: Samples, count: int) -> Integers:
    """Rank the classes by size, then by where they lie: by nothing that row order or names can change."""

    def corners_of(part: Samples) -> Floats:
        assert part.labels is not None
        corners, X = np.full((3, count), np.inf), part.X
        for corner, values in zip(corners, [X[:, -1], X.sum(axis=1, dtype=float), X[:, 0]], strict=True):
            np.minimum.at(corner, part.labels, values.astype(float))
        return corners

    corners = np.min(samples.each(corners_of), axis=0)
    sizes = np.round(samples.class_masses(count) / samples.size, 12)
    return np.argsort(np.lexsort([*corners, -sizes])).astype(np.int64)
