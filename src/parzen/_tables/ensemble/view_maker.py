"""Learning the views that the search tries: a choice of scaling, then feature weights or a metric on it."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from parzen._engine import Floats, Workers, sample_rows
from parzen._tables.columns.encoder import Feature
from parzen._tables.ensemble.folds import Split, subsample, tuning_splits
from parzen._tables.ensemble.learners import RankWeightedVote, TrainingSet
from parzen._tables.ensemble.metric_learning import MetricLearner, map_from_gram, natural_width
from parzen._tables.ensemble.task import Task, with_copies_grouped
from parzen._tables.ensemble.views import View, learn_scalings, with_principal_components

METRIC_LEARNING_ROWS = 12_000
SAMPLED_ROWS = 2000  # For a view's natural width, and its features' spreads.
SEARCHED_ROWS = 10_000  # `best_scaling` draws its folds from this many.
COMPARED_ROWS = 1500  # Scalings are compared on this many held-out rows, and as many training rows.
COMPARED_VOTES = ({"k": 6}, {"k": 20})
CLEAR_GAIN = 1.03  # The ratio of losses by which a scaling must beat the first.

Scaling = Callable[[Floats, Workers], Floats]
"""A `View`, or any other map from encoded rows to points."""


class LearnedMetrics(NamedTuple):
    """`feature_weights` of shape (d,), and a `gram` matrix on the components of the scaled view."""

    feature_weights: Floats
    gram: Floats


def average_metrics(learned: list[LearnedMetrics]) -> LearnedMetrics:
    """Return the metrics whose squared distances are the mean of the folds'."""
    squared_weights = [np.square(metrics.feature_weights) for metrics in learned]
    grams = [metrics.gram for metrics in learned]
    return LearnedMetrics(np.sqrt(np.mean(squared_weights, axis=0)), np.mean(grams, axis=0))


class ViewMaker:
    """Makes the views of each fold, on top of one scaling of a task's rows.

    Attributes
    ----------
    scaling
        The name of the chosen scaling.
    scaled, reduced, ranks
        The views that no fold changes: that scaling, its principal components, and normal scores.
    spreads : ndarray of shape (d,)
        The scaled features' standard deviations.
    """

    def __init__(self, task: Task, scaling: str, workers: Workers) -> None:
        self.task = task
        self.workers = workers
        self.scaling = scaling
        scalings = learn_scalings(task, [scaling, "rank"])
        if times := [feature.column for feature in task.encoder.features if feature.is_time]:
            # Among the training rows, the nearest in time are the most alike. Later rows have none so near.
            is_trend = np.isin(task.encoder.sources(), times) & task.encoder.of_kind(Feature)
            scalings = {name: view.then(np.where(is_trend, 0.0, 1.0)) for name, view in scalings.items()}
        self.scaled = scalings[scaling]
        self.ranks = scalings["rank"]
        self.reduced = self._reduce(self.scaled)
        n = len(task.X)
        self.natural_width = natural_width(self.reduced(task.X[sample_rows(n, SAMPLED_ROWS)], workers))
        self.spreads = self.scaled(task.X[subsample(task, np.arange(n), SAMPLED_ROWS)], workers).std(axis=0)

    def learn_metrics(
        self, train: Task, random: np.random.Generator, views: Collection[str]
    ) -> LearnedMetrics:
        """Learn from the labels of some rows. A metric that none of the `views` needs stays the identity."""
        part = train.subset(subsample(train, np.arange(len(train.X)), METRIC_LEARNING_ROWS))

        def learner_in(view: View) -> MetricLearner:
            points = view(part.X, self.workers)
            return MetricLearner(points, part.labels, part.groups, random, self.workers)

        feature_weights = np.ones(self.scaled.n_components)
        gram = np.eye(self.reduced.n_components)
        if "weighted" in views or "weighted ranks" in views:
            feature_weights = learner_in(self.scaled).feature_weights()
        if "learned metric" in views:
            gram = learner_in(self.reduced).gram_matrix(self.natural_width)
        return LearnedMetrics(feature_weights, gram)

    def views(self, metrics: LearnedMetrics) -> dict[str, View]:
        """Return every view, by its name in `candidates.py`."""
        # Normal scores have unit spread, so their weights start from each weighted feature's spread. Taking
        # the geometric mean with the greatest evens them out.
        importances = metrics.feature_weights * self.spreads
        return {
            "scaled": self.reduced,
            "ranks": self.ranks,
            "weighted": self._reduce(self.scaled.then(metrics.feature_weights)),
            "weighted ranks": self.ranks.then(np.sqrt(importances * importances.max())),
            "learned metric": self.reduced.then(map_from_gram(metrics.gram)),
        }

    def width(self, view: str) -> float:
        """Return a view's unit of length. Those that were learned are scaled for a kernel of width 1."""
        return self.natural_width if view == "scaled" else 1.0

    def _reduce(self, view: View) -> View:
        return with_principal_components(view, self.task.X, self.task.labels, self.workers)


def best_scaling(task: Task, scalings: Mapping[str, Scaling], seed: int) -> str:
    """Run `choose_scaling` by itself, on folds of a sample of the rows."""
    random = np.random.default_rng(seed)
    workers = Workers(None)
    sample = with_copies_grouped(task.subset(subsample(task, np.arange(len(task.X)), SEARCHED_ROWS)), workers)
    return choose_scaling(sample, scalings, tuning_splits(sample, random), random, workers)


def choose_scaling(
    task: Task,
    scalings: Mapping[str, Scaling],
    splits: list[Split],
    random: np.random.Generator,
    workers: Workers,
) -> str:
    """Name the scaling under which k-NN has the least held-out Brier score.

    The first is the default: it is chosen unless another is clearly better.
    """
    losses = dict.fromkeys(scalings, 0.0)
    n_scored = 0
    for split in splits:
        train = subsample(task, random.permutation(split.train), COMPARED_ROWS)
        held_out = subsample(task, split.held_out, COMPARED_ROWS - n_scored)
        if not len(held_out):
            continue
        n_scored += len(held_out)
        for name, scaling in scalings.items():
            losses[name] += _total_brier_score(task, scaling, Split(train, held_out), workers)
    default, *others = scalings
    for name in others:
        losses[name] *= CLEAR_GAIN
    return min([default, *others], key=lambda name: losses[name])


def _total_brier_score(task: Task, scaling: Scaling, split: Split, workers: Workers) -> float:
    points = scaling(task.X[split.train], workers)
    queries = scaling(task.X[split.held_out], workers)
    learner = RankWeightedVote(TrainingSet(points, task.labels[split.train], task.n_classes), workers)
    scores = learner.scores(queries, COMPARED_VOTES, 0.0, workers)
    residuals = softmax(np.sum(scores, axis=0), axis=1)
    residuals[np.arange(len(queries)), task.labels[split.held_out]] -= 1
    return float(np.square(residuals).sum())
