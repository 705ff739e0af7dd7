"""Cross-validating a task: every candidate's scores on held-out rows, and the ensemble's predictions.

Whatever is learned from the labels is learned again in each fold, so no candidate is judged on rows that it
has seen. Only the choice among five scalings is made once. With times, that choice rests on the earliest
rows, and each fold makes its own views, so that no model learns from later rows.
"""

import math
import threading
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from parzen._engine import Floats, Integers, Workers
from parzen._tables.ensemble.base_models.fitting import fit_base_models
from parzen._tables.ensemble.base_models.inputs import InputMaker, learn_inputs
from parzen._tables.ensemble.base_models.models import LINEAR, BaseModels
from parzen._tables.ensemble.candidates import (
    DESCRIPTIONS,
    EMBEDDING,
    FOR_CLASSES,
    FOR_REGRESSION,
    Candidate,
)
from parzen._tables.ensemble.ensemble import Ensemble, Member
from parzen._tables.ensemble.folds import Split, tuning_splits
from parzen._tables.ensemble.learners import NeighborLearner, TrainingSet
from parzen._tables.ensemble.progress import Progress
from parzen._tables.ensemble.stacking import Stack, fit_stack, median_predictor
from parzen._tables.ensemble.task import Task
from parzen._tables.ensemble.view_maker import LearnedMetrics, ViewMaker, average_metrics, choose_scaling
from parzen._tables.ensemble.views import learn_scalings

RTOL = 0.05  # Rough kernel sums are enough to weigh the learners.
SIDE_BY_SIDE_CELLS = (20_000, 10_000_000)
"""Folds run on threads between these sizes. Smaller ones would wait for the GIL, and larger fill memory."""
MOST_LEADING = 8
LEADING_SHARE = 0.04
FEWEST_FOR_MEDIANS = 100  # From fewer held-out rows, the mean is the better guess at the median too.


def cross_validate(
    task: Task,
    splits: list[Split],
    random: np.random.Generator,
    workers: Workers,
    progress: Progress,
    only: list[Candidate] | None = None,
) -> "HeldOut":
    """Fit the candidates on each split's training rows, and score its held-out ones.

    It tries all the candidates, or `only` some of them and the first base models.
    """
    progress(0.0, "trying scalings")
    known, compared = task, splits
    if task.times is not None and splits:
        known = task.as_then_known(splits[0].train)
        compared = tuning_splits(known, random)
    scaling = choose_scaling(known, learn_scalings(known), compared, random, workers)
    unscored = HeldOut(task, ViewMaker(task, scaling, workers), random, workers, folds=[])
    return unscored.score_again([splits], progress, only)[0]


class Fold(NamedTuple):
    """What was learned from a `split`'s training rows, and the held-out rows' `scores`."""

    split: Split
    views: ViewMaker
    metrics: LearnedMetrics
    base_models: BaseModels | None
    scores: dict[Candidate, Floats]


class Stacked(NamedTuple):
    """The ensemble's predictions for the rows of a `HeldOut`, each by weights that were fitted on others.

    Attributes
    ----------
    is_predicted : ndarray of shape (n_held_out,)
    predictions : ndarray of shape (n_held_out, n_outputs)
        Probabilities, or standardised values.
    stacks
        By the fold's number, the weights that predicted its rows.
    """

    is_predicted: NDArray[np.bool_]
    predictions: Floats
    stacks: dict[int, Stack]
    candidates: list[Candidate]

    def shares(self) -> Floats:
        """Return each candidate's mean share of the ensemble."""
        return np.mean([stack.shares for stack in self.stacks.values()], axis=0)

    def leading_candidates(self) -> list[Candidate]:
        """Return the few candidates that carry most of the ensemble."""
        shares = self.shares()
        order = np.argsort(-shares, kind="stable")[:MOST_LEADING]
        return [self.candidates[position] for position in order if shares[position] >= LEADING_SHARE]


@dataclass(frozen=True)
class HeldOut:
    """The scored `folds` of a task, and the `views` of all its rows."""

    task: Task
    views: ViewMaker
    random: np.random.Generator
    workers: Workers
    folds: list[Fold]

    @cached_property
    def inputs(self) -> InputMaker:
        """Gives the standardised values and the normal scores of the task's rows."""
        return learn_inputs(self.task)

    @cached_property
    def candidates(self) -> list[Candidate]:
        """Those that every fold has scored."""
        if not self.folds:
            return self._neighbor_candidates()[:1]
        return [each for each in self.folds[0].scores if all(each in fold.scores for fold in self.folds)]

    @cached_property
    def rows(self) -> Integers:
        """The rows that were scored, fold after fold, of shape (n_held_out,)."""
        return np.concatenate([np.empty(0, np.int64), *(fold.split.held_out for fold in self.folds)])

    @cached_property
    def scores(self) -> Floats:
        """Their scores, of shape (n_candidates, n_held_out, n_outputs)."""
        if not self.folds:
            return np.empty((1, 0, self.task.n_outputs))
        return np.array([np.vstack([fold.scores[each] for fold in self.folds]) for each in self.candidates])

    @cached_property
    def _fold_of_row(self) -> Integers:
        return np.repeat(np.arange(len(self.folds)), [len(fold.split.held_out) for fold in self.folds])

    def linear_scores(self) -> Floats | None:
        """Return the linear model's scores, of shape (n_held_out, n_outputs), if every fold had one."""
        return dict(zip(self.candidates, self.scores, strict=True)).get(Candidate(LINEAR))

    def describe_view(self, candidate: Candidate) -> str:
        """Return a candidate's view in words."""
        note = candidate.learner.view_note if candidate.learner else ""
        return DESCRIPTIONS[candidate.view].format(scaling=self.views.scaling) + note

    def _neighbor_candidates(self) -> list[Candidate]:
        return FOR_CLASSES if self.task.y is None else FOR_REGRESSION

    # Scoring.

    def score_again(
        self, plans: list[list[Split]], progress: Progress, only: list[Candidate] | None = None
    ) -> list["HeldOut"]:
        """Cross-validate the same task, under the same scaling, on each of several lists of splits."""
        splits = [split for plan in plans for split in plan]
        generators = self.random.spawn(len(splits))  # So that the threads' order does not matter.
        sizes = [len(split.train) + 100 for split in splits]
        folds: dict[int, Fold] = {}
        lock = threading.Lock()

        def run(number: int) -> None:
            fold = self._score_fold(splits[number], generators[number], only)
            with lock:
                folds[number] = fold
                progress(sum(sizes[done] for done in folds) / sum(sizes), "scoring models on held-out rows")

        progress(0.0, "scoring models on held-out rows")
        fewest, most = SIDE_BY_SIDE_CELLS
        self.workers.each(run, range(len(splits)), math.inf if fewest < self.task.X.size < most else 0)
        in_order = (folds[number] for number in range(len(splits)))
        return [replace(self, folds=[next(in_order) for _ in plan]) for plan in plans]

    def _score_fold(self, split: Split, random: np.random.Generator, only: list[Candidate] | None) -> Fold:
        workers = self.workers
        train, maker = self.task.subset(split.train), self.views
        if self.task.times is not None:
            train = self.task.as_then_known(split.train)
            maker = ViewMaker(train, maker.scaling, workers)
        held_out = self.task.subset(split.held_out)
        names = None if only is None else [each.rule for each in only if each.learner is None]
        base_models = fit_base_models(train, random, workers, is_final=False, names=names)
        candidates = self._neighbor_candidates()
        if only is not None and base_models:
            candidates = [each for each in candidates if each in only]
        groups = _by_view_and_learner(candidates)
        metrics = maker.learn_metrics(train, random, groups)
        views = maker.views(metrics)
        scores: dict[Candidate, Floats] = {}
        for name, by_learner in groups.items():
            if name != EMBEDDING:
                points, queries = (views[name](part.X, workers) for part in (train, held_out))
            elif base_models and base_models.models:
                points, queries = (base_models.embedded(part.rows) for part in (train, held_out))
            else:
                continue
            training = TrainingSet(points, train.labels, train.n_classes, maker.width(name), train.y)
            for learner, group in by_learner.items():
                settings = [learner.rules[each.rule] for each in group]
                tables = learner(training, workers).scores(queries, settings, RTOL, workers)
                scores.update(zip(group, tables, strict=True))
        if base_models:
            tables = base_models.scores(base_models.names, held_out.rows, workers)
            scores.update(zip(map(Candidate, base_models.names), tables, strict=True))
        elif only is not None:  # The rows of one class teach no base model. Scores of 0 favour no answer.
            nothing = np.zeros((len(held_out.X), train.n_outputs))
            scores = dict.fromkeys(only or [Candidate(LINEAR)], nothing) | scores
        return Fold(split, maker, metrics, base_models, scores)

    # From the scores to predictions, and to a model.

    def stack_by_fold(self, is_forward: bool) -> Stacked:
        """Predict each fold with weights that are fitted on the other folds, or only on the earlier ones.

        This is the cross-validated super learner of van der Laan, Polley and Hubbard (2007), with one set of
        folds for both levels. If it `is_forward`, the first of several folds is not predicted.
        """
        folds = self._fold_of_row
        predictions = np.zeros(self.scores.shape[1:])

        def predict(rows: NDArray[np.bool_], others: NDArray[np.bool_]) -> Stack:
            stack = fit_stack(self.task, self.scores[:, others], self.rows[others])
            predictions[rows] = stack.predict(self.scores[:, rows])
            return stack

        if len(self.folds) == 1:  # Each half of a single fold is predicted with the other half's weights.
            units = self.rows if self.task.groups is None else self.task.groups[self.rows]
            is_first = self.random.random(units.max() + 1)[units] < 0.5
            predict(is_first, ~is_first)
            stacks = {0: predict(~is_first, is_first)}
        else:
            stacks = {
                fold: predict(folds == fold, folds < fold if is_forward else folds != fold)
                for fold in range(is_forward, len(self.folds))
            }
        return Stacked(np.isin(folds, list(stacks)), predictions, stacks, self.candidates)

    def medians(self, stacked: Stacked) -> Floats:
        """Return each row's predicted median, standardised, of shape (n_held_out,)."""
        medians = stacked.predictions[:, 0].copy()
        folds = self._fold_of_row
        if len(self.folds) == 1:  # Each half is predicted with the other half's weights.
            folds = np.arange(len(folds)) % 2
        for fold in np.unique(folds):
            others = folds != fold if self.task.times is None else folds < fold
            if others.sum() >= FEWEST_FOR_MEDIANS:
                predict = median_predictor(self.task, self.scores[:, others], self.rows[others])
                medians[folds == fold] = predict(self.scores[:, folds == fold])[:, 0]
        return medians

    def ensemble(self, stack: Stack, fold: Fold | None = None) -> Ensemble:
        """Return the ensemble of the candidates that have weight, as one `fold` learned them.

        By default it learns from all the rows: the views average the folds' metrics, and the base models are
        fitted again.
        """
        weights = dict(zip(self.candidates, stack.weights.tolist(), strict=True))
        chosen = [each for each in self.candidates if weights[each] > 0]
        base_weights = {each.rule: weights[each] for each in chosen if each.learner is None}
        train = self.task if fold is None else self.task.subset(fold.split.train)
        maker = fold.views if fold else self.views
        groups = _by_view_and_learner(chosen)
        metrics = [each.metrics for each in ([fold] if fold else self.folds)]
        if not fold and self.folds and train.times is not None:  # The folds' metrics are of other views.
            metrics = [maker.learn_metrics(train, self.random, groups)]
        views = maker.views(average_metrics(metrics)) if metrics else {"scaled": maker.reduced}
        base_models = None
        if base_weights or EMBEDDING in groups:
            base_models = (
                fold.base_models
                if fold
                else fit_base_models(train, self.random, self.workers, True, base_weights)
            )
        members = []
        for name, by_learner in groups.items():
            width = maker.width(name)
            for learner, group in by_learner.items():
                settings = [learner.rules[each.rule] for each in group]
                members.append(
                    Member(learner, views.get(name), width, settings, [weights[each] for each in group])
                )

        # `explain` looks for neighbours in the view that counts most. The embedding is the base models' view.
        with_distances = [member for member in members if member.learner.uses_distances]
        leader = max(with_distances, key=lambda member: sum(member.weights), default=None)
        base_share = stack.shares[[each.learner is None for each in self.candidates]].sum()
        if leader and base_share <= 0.5:
            leading = leader.view, leader.width
        else:
            leading = None if base_models and base_models.models else maker.reduced, 1.0
        embedded = None
        if base_models and base_models.sparse_linear and base_models.models:
            embedded = base_models.embedded(train.rows)
        return Ensemble(
            members=members,
            base_models=base_models,
            base_weights=base_weights,
            rows=train.rows._replace(sparse=train.sparse[:, :0]),
            embedded=embedded,
            labels=train.labels,
            n_classes=train.n_classes,
            y=train.y,
            leading_view=leading[0],
            leading_width=leading[1],
        )


def _by_view_and_learner(
    candidates: list[Candidate],
) -> dict[str, dict[type[NeighborLearner], list[Candidate]]]:
    """Group the neighbour learners' candidates by the work that they share."""
    groups: dict[str, dict[type[NeighborLearner], list[Candidate]]] = {}
    for each in candidates:
        if each.view and each.learner:
            groups.setdefault(each.view, {}).setdefault(each.learner, []).append(each)
    return groups
