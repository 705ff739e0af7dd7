"""The fitted base models, and their scores for new rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from parzen._engine import Floats, Integers, Workers
from parzen._tables.columns.encoder import Rows
from parzen._tables.ensemble.base_models.additive import Additive
from parzen._tables.ensemble.base_models.boosting import Boosting
from parzen._tables.ensemble.base_models.inputs import InputMaker, Inputs
from parzen._tables.ensemble.base_models.learned import LearnedFeatures
from parzen._tables.ensemble.base_models.link import Link
from parzen._tables.ensemble.base_models.sparse_linear import SparseLinear
from parzen._tables.ensemble.learners import softened

BOOSTING = "gradient boosting"
ADDITIVE = "additive model"
LINEAR = "linear model"
NEIGHBOR_BOOSTING = "gradient boosting, with the targets of neighbours"
RESIDUAL_BOOSTING = "gradient boosting, after the additive model"
LOG_BOOSTING = "gradient boosting, of logarithms"
MEDIAN_BOOSTING = "gradient boosting, of the median"
LOG_ADDITIVE = "additive model, of logarithms"
SPARSE_LINEAR = "linear model, of n-grams and vectors"
BASE_MODELS = (
    BOOSTING,
    ADDITIVE,
    LINEAR,
    NEIGHBOR_BOOSTING,
    RESIDUAL_BOOSTING,
    LOG_BOOSTING,
    MEDIAN_BOOSTING,
    LOG_ADDITIVE,
    SPARSE_LINEAR,
)
"""Their names in `trials_` and in model files. The kind of model comes before any comma."""
SHARPNESS = 10.0  # Turns least-squares estimates of the classes' indicators into logits.


class BaseModel(NamedTuple):
    """One base model: the sum of the parts that it has, and the `link` that turns that into predictions."""

    additive: Additive | None = None
    boosting: Boosting | None = None
    link: Link = Link()


@dataclass(frozen=True)
class BaseModels:
    """The fitted `models`, by name, and what makes their inputs.

    Attributes
    ----------
    classes : ndarray or None
        The positions of the classes that had rows to learn from. None for a numeric target.
    n_outputs
        As in `Task`.
    sparse_linear
        Its outputs are inputs of the `models`. With too many classes for those, it stands alone.
    embedding_factors : ndarray of shape (d + n_additive_outputs,) or None
        The supervised embedding's factor for each normal score, and then for each additive output.
    """

    maker: InputMaker
    classes: Integers | None
    n_outputs: int
    sparse_linear: SparseLinear | None
    learned: LearnedFeatures
    models: dict[str, BaseModel]
    embedding_factors: Floats | None

    @property
    def names(self) -> list[str]:
        return list(self.models) or [SPARSE_LINEAR]

    def scores(self, names: Iterable[str], rows: Rows, workers: Workers) -> list[Floats]:
        """Return the named models' scores, of shape (n, n_outputs), in the form of a neighbour learner's."""
        if not self.models and self.sparse_linear:
            return [self._as_scores(SHARPNESS * self.sparse_linear(rows.sparse)) for _ in names]
        inputs = self._inputs(rows)
        learned = self.learned(rows, inputs, workers)
        scores = []
        for name in names:
            additive, boosting, link = self.models[name]
            outputs = (additive(inputs) if additive else 0) + (
                boosting(inputs, learned, workers) if boosting else 0
            )
            scores.append(self._as_scores(link(np.asarray(outputs))))
        return scores

    def embedded(self, rows: Rows) -> Floats:
        """Return rows in the supervised embedding, which is scaled for a kernel of width 1."""
        return self.embedded_inputs(self._inputs(rows))

    def embedded_inputs(self, inputs: Inputs) -> Floats:
        factors = np.asarray(self.embedding_factors)
        used = np.flatnonzero(factors)
        additive: Any = self.models[ADDITIVE].additive
        return np.ascontiguousarray(np.hstack([inputs.ranks, additive(inputs)])[:, used] * factors[used])

    def _inputs(self, rows: Rows) -> Inputs:
        inputs = self.maker(rows.X, rows.codes)
        return inputs.followed_by(self.sparse_linear(rows.sparse)) if self.sparse_linear else inputs

    def _as_scores(self, outputs: Floats) -> Floats:
        if self.classes is None:
            return outputs
        logits = np.full((len(outputs), self.n_outputs), -np.inf)
        logits[:, self.classes] = (
            np.c_[np.zeros(len(outputs)), outputs] if len(self.classes) == 2 else outputs
        )
        return softened(logits)
