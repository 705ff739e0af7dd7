"""Fitting the base models on a task's rows, stage by stage."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from parzen._engine import Floats, Workers, sample_rows
from parzen._tables.columns.dates import Calendar, Gap
from parzen._tables.columns.encoder import Feature
from parzen._tables.ensemble.base_models.additive import Additive
from parzen._tables.ensemble.base_models.additive_fit import fit_additive
from parzen._tables.ensemble.base_models.boosting import (
    FEWEST_ROWS_TO_STOP_EARLY,
    BoostingData,
    BoostingFit,
    tree_size,
)
from parzen._tables.ensemble.base_models.glm import Response
from parzen._tables.ensemble.base_models.inputs import InputMaker, Inputs, learn_inputs
from parzen._tables.ensemble.base_models.learned import FeatureSearch, LearnedFeatures, Space
from parzen._tables.ensemble.base_models.link import Link, log_link, standardising_link, suits_logs
from parzen._tables.ensemble.base_models.models import (
    ADDITIVE,
    BOOSTING,
    LINEAR,
    LOG_ADDITIVE,
    LOG_BOOSTING,
    MEDIAN_BOOSTING,
    NEIGHBOR_BOOSTING,
    RESIDUAL_BOOSTING,
    BaseModel,
    BaseModels,
)
from parzen._tables.ensemble.base_models.sparse_linear import SparseLinear, fit_sparse_linear
from parzen._tables.ensemble.folds import assign_folds, assign_periods, subsample
from parzen._tables.ensemble.metric_learning import natural_width
from parzen._tables.ensemble.task import MOST_CLASSES_FOR_BASE_MODELS, Task

MOST_CELLS = 12_000_000  # The base models learn from a sample of a larger table, or of a longer one.
MOST_ROWS = 100_000
N_FOLDS = 24  # For cross-fitting. With many, a training row has nearly as many neighbours as a new one.
STOPPING_FOLDS = 8  # Each boosting takes another as its validation set.
SPARSE_FOLDS = 4
ROWS_PER_PROJECTED_COLUMN = 30
HEAVY_TAILS = 0.7  # The mean miss over the root mean squared one. For normal residuals it is 0.8.
MOST_EMBEDDED_COLUMNS = 12
LEAST_IMPORTANCE = 0.03  # As a share of the greatest.
NO_FEATURES = LearnedFeatures([], [], np.empty(0, np.int64))


def fit_base_models(
    task: Task,
    random: np.random.Generator,
    workers: Workers,
    is_final: bool,
    names: Collection[str] | None = None,
) -> BaseModels | None:
    """Fit those that suit the task, or at least the named ones. Return None if there are none.

    There are none if only one class has rows; or if the classes are too many, and no column is text.
    Unlike a fold's, the final boosting also learns from the rows that stopped it early.
    """
    has_too_many_classes = task.n_outputs > MOST_CLASSES_FOR_BASE_MODELS
    if not np.ptp(task.labels) or (has_too_many_classes and not task.sparse.shape[1]):
        return None
    most_rows = int(np.clip(MOST_CELLS // task.X.shape[1], 2000, MOST_ROWS))
    if len(task.X) > most_rows:
        task = task.subset(subsample(task, np.arange(len(task.X)), most_rows))
    fitter = _Fitter(task, random, workers, is_final, names)
    return fitter.sparse_model_alone() if has_too_many_classes else fitter.all_models()


class _Fitter:
    """Keeps what the stages share.

    Attributes
    ----------
    linear_link, main_link
        The link that only standardises the target, and the one under which features are learned. That is the
        logarithm for a price or a count, and otherwise the same.
    """

    def __init__(
        self,
        task: Task,
        random: np.random.Generator,
        workers: Workers,
        is_final: bool,
        names: Collection[str] | None,
    ) -> None:
        self.task = task
        self.random = random
        self.workers = workers
        self.is_final = is_final
        self.names = names
        self.maker: InputMaker = learn_inputs(task)
        classes, self.labels = np.unique(task.labels, return_inverse=True)
        self.classes = classes if task.y is None else None
        self.folds = assign_folds(self.labels, task.groups, N_FOLDS, random)
        self.random_folds = self.folds % STOPPING_FOLDS
        if task.times is not None and task.groups is None:  # Later rows will have no neighbours in time.
            self.folds = assign_periods(task.times, np.arange(1, N_FOLDS) / N_FOLDS)
        if not np.ptp(self.folds):  # The rows have one group or one time.
            self.folds = assign_folds(self.labels, None, N_FOLDS, random)
        self.linear_link = self.main_link = Link()
        if task.y is not None:
            self.linear_link = self.main_link = standardising_link(task.y)
            zero = task.target_scale.zero
            if suits_logs(task.y, zero) or {LOG_ADDITIVE, LOG_BOOSTING} & set(names or ()):
                self.main_link = log_link(task.y, zero)

    def response(self, link: Link) -> Response:
        return Response(self.labels, None if self.task.y is None else link.targets_for(self.task.y))

    def sparse_model_alone(self) -> BaseModels:
        task = self.task
        only_first_fold = np.where(self.random_folds == 0, 0, -1)
        model, _ = fit_sparse_linear(
            task.sparse, self.response(Link()).targets, task.X[:, :0], only_first_fold
        )
        return BaseModels(self.maker, self.classes, task.n_outputs, model, NO_FEATURES, {}, None)

    def all_models(self) -> BaseModels:
        task = self.task
        level_counts = task.encoder.level_counts()
        sparse_linear, inputs = self._inputs()
        linear, additive = fit_additive(inputs, self.response(self.linear_link), level_counts)
        models = {
            ADDITIVE: BaseModel(additive, link=self.linear_link),
            LINEAR: BaseModel(linear, link=self.linear_link),
        }
        response = self.response(self.main_link)
        leader = (
            additive
            if self.main_link is self.linear_link
            else fit_additive(inputs, response, level_counts)[1]
        )
        outputs = leader(inputs)
        if leader is not additive:
            models[LOG_ADDITIVE] = BaseModel(leader, link=self._unbiased(outputs))

        sample = inputs.take(sample_rows(len(task.X), 2000))
        hints = leader.importances(sample)
        residuals = response.fit_of(outputs, noise=1.0).gradients
        search = FeatureSearch(
            task.rows, inputs, response.targets, residuals, hints, self.folds, self.random, self.workers
        )
        learned, values = search.learn(self._quantities(), self._place())

        data = BoostingData(inputs, values, response, level_counts, self.folds, hints)
        # Neighbours blur sharp rules, and so does sampling the features. So the first boosting does neither.
        n_of_neighbors = sum(each.width for each in learned.neighbors)
        first = self._boost(
            data, self.response(self.linear_link), 0, n_ignored=n_of_neighbors, max_features=1.0
        )
        models[BOOSTING] = BaseModel(None, first.model, self.linear_link)
        if learned.neighbors if self.names is None else NEIGHBOR_BOOSTING in self.names:
            second = self._boost(data, self.response(self.linear_link), 4)
            models[NEIGHBOR_BOOSTING] = BaseModel(None, second.model, self.linear_link)
        if task.y is not None:
            misses = task.y - self.linear_link(additive(inputs)[:, 0])
            models |= self._further_boosting(data, leader, outputs, _has_heavy_tails(misses))

        importances = hints / (hints.sum() or 1) + first.gains / (first.gains.sum() or 1)
        factors = _embedding_factors(importances, additive(sample))
        found = BaseModels(self.maker, self.classes, task.n_outputs, sparse_linear, learned, models, factors)
        return replace(found, embedding_factors=factors / natural_width(found.embedded_inputs(sample)))

    def _further_boosting(
        self, data: BoostingData, additive: Additive, outputs: Floats, has_heavy_tails: bool
    ) -> dict[str, BaseModel]:
        """Boost a numeric target in more ways. The `additive` model has the main link."""
        names = self.names
        if names is None:
            names = [RESIDUAL_BOOSTING] + [LOG_BOOSTING] * (self.main_link is not self.linear_link)
        response = self.response(self.main_link)
        models = {}
        if LOG_BOOSTING in names:
            found = self._boost(data, response, 1)
            models[LOG_BOOSTING] = BaseModel(None, found.model, self._unbiased(found.outputs))
        if RESIDUAL_BOOSTING in names:  # What is left is interactions, which need larger trees.
            residuals = Response(self.labels, (response.targets - outputs)[:, 0])
            found = self._boost(data, residuals, 2, max_leaf_nodes=2 * tree_size(len(outputs)))
            models[RESIDUAL_BOOSTING] = BaseModel(
                additive, found.model, self._unbiased(outputs + found.outputs)
            )
        # With heavy tails the median is far from the mean, and a goal for the absolute error needs it.
        if MEDIAN_BOOSTING in names or (has_heavy_tails and not self.is_final):
            found = self._boost(data, response, 3, loss="absolute_error")
            models[MEDIAN_BOOSTING] = BaseModel(None, found.model, self.main_link)
        return models

    def _boost(self, data: BoostingData, response: Response, fold: int, **settings: Any) -> BoostingFit:
        stops = (self.random_folds == fold) & (len(self.labels) >= FEWEST_ROWS_TO_STOP_EARLY)
        # With times, a fold's model must be the very one that would have been made at that time.
        return data.fit(response, stops, self.is_final or self.task.times is not None, **settings)

    def _unbiased(self, outputs: Floats) -> Link:
        return self.main_link.unbiased(outputs[:, 0], np.asarray(self.task.y))

    def _inputs(self) -> tuple[SparseLinear | None, Inputs]:
        """Return any model of the sparse features, and the inputs with its cross-fitted outputs."""
        task = self.task
        inputs = self.maker(task.X, task.codes)
        if not task.sparse.shape[1]:
            return None, inputs
        others = inputs.ranks[:, task.encoder.of_kind(Feature, Calendar, Gap)[self.maker.columns]]
        others = others[:, : len(others) // ROWS_PER_PROJECTED_COLUMN]
        folds = np.unique(self.folds, return_inverse=True)[1] % SPARSE_FOLDS
        model, outputs = fit_sparse_linear(task.sparse, self.response(self.main_link).targets, others, folds)
        scale = float(outputs.std())
        if scale < 1e-9:
            return None, inputs
        model = replace(model, intercept=model.intercept / scale, slopes=model.slopes / scale)
        return model, inputs.followed_by(outputs / scale)

    def _quantities(self) -> dict[int, int]:
        """Return, by input, the encoded column of each plain number and of each gap between dates."""
        encoder = self.task.encoder
        is_date = np.isin(
            encoder.sources(), [feature.column for feature in encoder.features if feature.is_date]
        )
        is_quantity = (encoder.of_kind(Feature) & ~is_date) | encoder.of_kind(Gap)
        return {at: column for at, column in enumerate(self.maker.columns.tolist()) if is_quantity[column]}

    def _place(self) -> Space | None:
        """Return the inputs that put rows on the map, in their own units, so that distances are true."""
        sources = self.task.encoder.sources()[self.maker.columns]
        if not (self.task.place and np.isin(self.task.place, sources).all()):
            return None
        columns = np.array([np.argmax(sources == column) for column in self.task.place])
        return Space(columns, self.maker.scale[columns] / self.maker.scale[columns].max())


def _has_heavy_tails(residuals: Floats) -> bool:
    return bool(np.abs(residuals).mean() < HEAVY_TAILS * np.sqrt(np.square(residuals).mean()))


def _embedding_factors(importances: Floats, outputs: Floats) -> Floats:
    """Weigh the leading columns, so that together they have as much variance as the model's `outputs`."""
    least = max(np.sort(importances)[-MOST_EMBEDDED_COLUMNS:][0], LEAST_IMPORTANCE * importances.max())
    kept = np.where(importances >= least, importances, 0)
    of_outputs = 1 / np.sqrt(outputs.var(axis=0).sum() + 1e-6)
    return np.r_[np.sqrt(kept / (kept.sum() or 1)), np.full(outputs.shape[1], of_outputs)]
