"""Cross-validating a task: every candidate's scores on held-out rows, and the ensemble's predictions.

Whatever is learned from the labels is learned again in each fold, so no candidate is judged on rows that it
has seen. Only the choice among five scalings is made once.
"""

import math
import threading
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from parzen._engine import Floats, Integers, Workers
from parzen._tables.ensemble.base_models import LINEAR, BaseModels, fit_base_models
from parzen._tables.ensemble.base_models.inputs import InputMaker, learn_inputs
from parzen._tables.ensemble.candidates import (
    BASE_MODEL_CANDIDATES,
    DESCRIPTIONS,
    EMBEDDING,
    FOR_CLASSES,
    FOR_REGRESSION,
    Candidate,
)
from parzen._tables.ensemble.ensemble import Ensemble, Member
from parzen._tables.ensemble.folds import Split
from parzen._tables.ensemble.learners import NeighborLearner, TrainingSet
from parzen._tables.ensemble.progress import Progress
from parzen._tables.ensemble.stacking import Stack, fit_stack
from parzen._tables.ensemble.task import Task
from parzen._tables.ensemble.view_maker import LearnedMetrics, ViewMaker, average_metrics

RTOL = 0.05  # Rough kernel sums are enough to weigh the learners.
SIDE_BY_SIDE_CELLS = (20_000, 10_000_000)
"""Folds run on threads between these sizes. Smaller ones would wait for the GIL, and larger fill memory."""
MOST_LEADING = 8
LEADING_SHARE = 0.04


def cross_validate(
    task: Task,
    splits: list[Split],
    random: np.random.Generator,
    workers: Workers,
    progress: Progress,
    only: list[Candidate] | None = None,
) -> "HeldOut":
    """Fit the candidates on each split's training rows, and score its held-out ones.

    It tries all the candidates, or `only` some of them and the base models.
    """
    progress(0.0, "trying scalings")
    views = ViewMaker(task, splits, random, workers)
    unscored = HeldOut(task, views, learn_inputs(task, views.standard), random, workers, folds=[])
    return unscored.score_again([splits], progress, only)[0]


class Fold(NamedTuple):
    """What was learned from a `split`'s training rows, and the held-out rows' `scores`."""

    split: Split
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
    """The scored `folds` of a task, and what they share: the `views`, and the base models' `inputs`."""

    task: Task
    views: ViewMaker
    inputs: InputMaker
    random: np.random.Generator
    workers: Workers
    folds: list[Fold]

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
        train = self.task.subset(split.train)
        held_out = self.task.subset(split.held_out)
        base_models = fit_base_models(train, self.inputs, random, is_final=False)
        candidates = self._neighbor_candidates()
        if only is not None and base_models:
            candidates = [each for each in candidates if each in only]
        groups = _by_view_and_learner(candidates)
        metrics = self.views.learn_metrics(split.train, random, groups)
        views = self.views.views(metrics)
        scores: dict[Candidate, Floats] = {}
        for name, by_learner in groups.items():
            if name != EMBEDDING:
                points, queries = (views[name](part.X, workers) for part in (train, held_out))
            elif base_models:
                points, queries = (
                    base_models.embedded(self.inputs(part.X, part.codes)) for part in (train, held_out)
                )
            else:
                continue
            training = TrainingSet(points, train.labels, train.n_classes, self.views.width(name), train.y)
            for learner, group in by_learner.items():
                settings = [learner.rules[each.rule] for each in group]
                tables = learner(training, workers).scores(queries, settings, RTOL, workers)
                scores.update(zip(group, tables, strict=True))
        if base_models:
            inputs = self.inputs(held_out.X, held_out.codes)
            scores |= {each: base_models.scores(each.rule, inputs, workers) for each in BASE_MODEL_CANDIDATES}
        return Fold(split, metrics, base_models, scores)

    # From the scores to predictions, and to a model.

    def stack_by_fold(self, is_forward: bool) -> Stacked:
        """Predict each fold with weights that are fitted on the other folds, or only on the earlier ones.

        This is the cross-validated super learner of van der Laan, Polley and Hubbard (2007), with one set of
        folds for both levels. If it `is_forward`, the first of several folds is not predicted.
        """
        folds = np.repeat(np.arange(len(self.folds)), [len(fold.split.held_out) for fold in self.folds])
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
        return stacked.predictions[:, 0]

    def ensemble(self, stack: Stack, fold: Fold | None = None) -> Ensemble:
        """Return the ensemble of the candidates that have weight, as one `fold` learned them.

        By default it learns from all the rows: the views average the folds' metrics, and the base models are
        fitted again.
        """
        weights = dict(zip(self.candidates, stack.weights.tolist(), strict=True))
        chosen = [each for each in self.candidates if weights[each] > 0]
        base_weights = {each.rule: weights[each] for each in chosen if each.learner is None}
        train = self.task if fold is None else self.task.subset(fold.split.train)
        metrics = [each.metrics for each in ([fold] if fold else self.folds)]
        views = self.views.views(average_metrics(metrics)) if metrics else {"scaled": self.views.reduced}
        base_models = None
        if base_weights or any(each.view == EMBEDDING for each in chosen):
            base_models = (
                fold.base_models if fold else fit_base_models(train, self.inputs, self.random, is_final=True)
            )
        members = []
        for name, by_learner in _by_view_and_learner(chosen).items():
            width = self.views.width(name)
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
            leading = None if base_models else self.views.reduced, 1.0
        rows = train.X, train.codes, train.labels, train.n_classes, train.y
        return Ensemble(members, base_models, base_weights, *rows, *leading)


def _by_view_and_learner(
    candidates: list[Candidate],
) -> dict[str, dict[type[NeighborLearner], list[Candidate]]]:
    """Group the neighbour learners' candidates by the work that they share."""
    groups: dict[str, dict[type[NeighborLearner], list[Candidate]]] = {}
    for each in candidates:
        if each.view and each.learner:
            groups.setdefault(each.view, {}).setdefault(each.learner, []).append(each)
    return groups
