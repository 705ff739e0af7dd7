"""Training rows, and what their weights mean."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._engine import Floats, Integers


@dataclass(frozen=True)
class Batch:
    """Rows as the user gave them."""

    X: NDArray[Any]
    y: NDArray[Any] | None
    weights: Floats | None

    def __len__(self) -> int:
        return len(self.X)


def concatenate(batches: Sequence[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    y = weights = None
    if batches[0].y is not None:
        y = np.concatenate([batch.y for batch in batches])
    if any(batch.weights is not None for batch in batches):
        weights = np.concatenate([np.ones(len(b)) if b.weights is None else b.weights for b in batches])
    return Batch(np.concatenate([batch.X for batch in batches]), y, weights)


@dataclass(frozen=True)
class Samples:
    """The rows that have weight.

    Attributes
    ----------
    masses
        How many samples each row stands for; None for one each.
    shares
        How much of a row's mass is one observation, which leave-one-out removes; None for 1.
    """

    X: NDArray[Any]
    masses: Floats | None = None
    shares: Floats | None = None
    labels: Integers | None = None

    @property
    def size(self) -> float:
        """The n of the formulas."""
        return len(self.X) if self.masses is None else float(self.masses.sum())

    def mass_of(self, rows: Any = slice(None)) -> Floats:
        return np.broadcast_to(1.0 if self.masses is None else self.masses, len(self.X))[rows]

    def mass_left(self, rows: Any = slice(None)) -> Floats:
        """Return what remains of each row when one observation of it is left out."""
        return self.mass_of(rows) - (1.0 if self.shares is None else self.shares[rows])

    def merged(self) -> "Samples":
        """Return the same samples with the copies of a row, and its label, as one heavier row."""
        table = np.ascontiguousarray(self.X if self.labels is None else np.c_[self.X, self.labels]) + 0.0
        as_bytes = table.view(np.dtype((np.void, table[0].nbytes)))[:, 0]
        _, firsts, kinds, copies = np.unique(
            as_bytes, return_index=True, return_inverse=True, return_counts=True
        )
        if len(firsts) == len(table):
            return self
        order = np.argsort(firsts)
        rows, masses = firsts[order], np.bincount(kinds, self.mass_of()).astype(float)[order]
        shares = None if self.shares is None else masses / copies[order]
        return Samples(self.X[rows], masses, shares, None if self.labels is None else self.labels[rows])


def weighted_rows(batch: Batch) -> Any:
    """Return the index that drops the rows of zero weight."""
    if batch.weights is None or batch.weights.min() > 0:
        return slice(None)
    if batch.weights.max() == 0:
        raise ValueError(
            "Every sample weight is zero; at least one number in sample_weight must be above zero."
        )
    return np.flatnonzero(batch.weights)


def weigh(batch: Batch, labels: Integers | None = None) -> Samples:
    """Read whole-number weights as counts, and rescale others to sum to Kish's effective size."""
    rows = weighted_rows(batch)
    if batch.weights is None or np.all(batch.weights[rows] == 1):
        return Samples(batch.X[rows], labels=labels)
    weights = batch.weights[rows]
    if weights.max() <= 2**53 and np.all(weights == np.round(weights)):
        return Samples(batch.X[rows], weights, labels=labels)
    weights = weights / weights.max()
    masses = np.maximum(weights * (weights.sum() / np.square(weights).sum()), np.finfo(float).tiny)
    return Samples(batch.X[rows], masses, masses, labels)
