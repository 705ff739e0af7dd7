"""The neighbour learners and base models that the search kept, and their weighted sum of scores."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from parzen._engine import Floats, Integers, Workers
from parzen._tables.columns.encoder import Rows
from parzen._tables.ensemble.base_models.models import BaseModels
from parzen._tables.ensemble.learners import NeighborLearner, Setting, TrainingSet
from parzen._tables.ensemble.views import View

RTOL = 1e-5
BLOCK_NUMBERS = 3_000_000  # Queries are scored in blocks, which bounds the size of temporary arrays.
MOST_NEIGHBORS = 64  # The most that a learner finds for each query.


@dataclass(frozen=True)
class Member:
    """An ensemble member: a neighbour learner in one view, with a weight for each of its settings.

    Attributes
    ----------
    view
        None for the base models' supervised embedding.
    width
        The view's unit of length.
    """

    learner: type[NeighborLearner]
    view: View | None
    width: float
    settings: list[Setting]
    weights: list[float]


@dataclass(eq=False)
class Ensemble:
    """The members and the base models, with the rows that the members learn from, as in `Task`.

    The members' learners are fitted when first needed, and are left out of a pickle.

    Attributes
    ----------
    embedded
        The rows in the supervised embedding, if that needs their sparse features, which are too many to keep.
    leading_view, leading_width
        Where `explain` looks for neighbours, as a member's view, and the width of its kernel there.
    """

    members: list[Member]
    base_models: BaseModels | None
    base_weights: dict[str, float]
    rows: Rows
    embedded: Floats | None
    labels: Integers
    n_classes: int
    y: Floats | None
    leading_view: View | None
    leading_width: float
    _learners: list[NeighborLearner] | None = None

    @cached_property
    def ranges(self) -> Floats:
        """Each encoded column's least and greatest value, of shape (2, d)."""
        return np.array([self.rows.X.min(axis=0), self.rows.X.max(axis=0)])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_learners": None}

    def totals(self, rows: Rows, workers: Workers) -> Floats:
        """Return the weighted sum of the scores of encoded queries, of shape (n_queries, n_outputs)."""
        learners = self._fitted_learners(workers)
        totals = np.zeros((len(rows.X), self.n_classes if self.y is None else 1))
        for block in self._blocks(len(rows.X)):
            part = rows.take(block)
            queries = {view: self.points(view, part, workers) for view in self._views}
            for member, learner in zip(self.members, learners, strict=True):
                scores = learner.scores(queries[member.view], member.settings, RTOL, workers)
                for weight, table in zip(member.weights, scores, strict=True):
                    totals[block] += weight * table
            if self.base_models and self.base_weights:
                scores = self.base_models.scores(self.base_weights, part, workers)
                for weight, table in zip(self.base_weights.values(), scores, strict=True):
                    totals[block] += weight * table
        return totals

    def points(self, view: View | None, rows: Rows, workers: Workers) -> Floats:
        """Return encoded rows in a member's view."""
        if view is not None:
            return view(rows.X, workers)
        base_models: Any = self.base_models
        return np.vstack([base_models.embedded(rows.take(block)) for block in self._blocks(len(rows.X))])

    def training_points(self, view: View | None, workers: Workers) -> Floats:
        """Return the training rows in a member's view."""
        is_kept = view is None and self.embedded is not None
        return np.asarray(self.embedded) if is_kept else self.points(view, self.rows, workers)

    def _blocks(self, n_rows: int) -> list[slice]:
        step = max(BLOCK_NUMBERS // max(self.rows.X.shape[1], 4 * self.n_classes, MOST_NEIGHBORS), 1)
        return [slice(first, first + step) for first in range(0, n_rows, step)]

    @property
    def _views(self) -> set[View | None]:
        return {member.view for member in self.members}

    def _fitted_learners(self, workers: Workers) -> list[NeighborLearner]:
        if self._learners is None:
            points = {view: self.training_points(view, workers) for view in self._views}
            learners = []
            for member in self.members:
                training = TrainingSet(points[member.view], self.labels, self.n_classes, member.width, self.y)
                learners.append(member.learner(training, workers))
            self._learners = learners
        return self._learners
