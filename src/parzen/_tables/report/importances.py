"""What each column of a table adds to the model, and how much it explains alone."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV

from parzen._engine import Floats, Integers, sample_rows
from parzen._tables.columns.set_aside import why_set_aside
from parzen._tables.ensemble import Split, Task, serial_blas
from parzen._tables.report.bins import Bins, bins_of, only_missing
from parzen._tables.report.given import Given
from parzen._tables.verdict.assessment import Assessment

RANGES = (4, 40)  # The fewest and the most. Between them, the number grows as a histogram's bins do.
PRIOR_ROWS = 2.0  # Each bin's mean is shrunk as if so many average rows with a filled cell were added.
MOST_RIDGE_ROWS = 5000


class Importance(NamedTuple):
    """A column's permutation `importance`, and the share of the variance that it explains `alone`.

    `part` is the part of a date that explains most, and `note` says why a figure is lacking.
    """

    column: str
    importance: float
    alone: float
    part: str = ""
    note: str = ""


def importances_of(given: Given, found: Assessment, firsts: Integers) -> list[Importance]:
    """Return one for every column but the target, the greatest first.

    `firsts` has the table's row for each of the assessed ones, among which copies count once.
    """
    table = given.table
    encoder = found.task.encoder
    read, free_text = set(encoder.columns()), set(encoder.free_text())
    splits = [found.held_out.folds[number].split for number in found.stacked.stacks]
    n_ranges = int(np.clip(1.5 * len(firsts) ** (1 / 3), *RANGES))
    used = []
    unused = dict(given.unused)
    for position, (name, cells) in enumerate(table.typed.items()):
        if position not in read:
            unused.setdefault(name, f"set aside as {why_set_aside(cells) or 'having no values that recur'}")
            continue
        if position in free_text:
            scores = [(_explained_by_ridge(found.task, splits, position), "")]
        else:
            ways = bins_of(table.features.iloc[:, position], table.schema.kinds[position], n_ranges)
            ways += [only_missing(cells)] * cells.hasnans  # Many bins of noise could drown what it says.
            scores = [(_explained_by_bins(found.task, splits, bins, firsts), bins.part) for bins in ways]
        alone, part = max(scores)
        rise = float(found.importances.get(position, np.nan))
        used.append(Importance(name, rise, max(alone, 0.0), part, "not shuffled" * np.isnan(rise).item()))
    used.sort(key=lambda each: (-np.nan_to_num(each.importance, nan=-1), -each.alone))
    return used + [Importance(name, np.nan, np.nan, "", reason) for name, reason in unused.items()]


def _explained_by_bins(task: Task, splits: list[Split], bins: Bins, firsts: Integers) -> float:
    """Score the model that answers with the training rows' mean, or class shares, in each row's bin."""
    codes = bins.codes[firsts]

    def predictions() -> Iterator[Floats]:
        for train, held_out in splits:
            # Only the bins that are asked for are counted, since levels times classes may be very many.
            asked, positions = np.unique(codes[held_out], return_inverse=True)
            at = pd.Index(asked).get_indexer(codes[train])
            rows, at = train[at >= 0], at[at >= 0]
            sums = np.zeros((len(asked), task.n_outputs))
            if task.y is None:
                np.add.at(sums, (at, task.labels[rows]), 1.0)
            else:
                sums[:, 0] = np.bincount(at, task.y[rows], len(asked))
            counts = np.bincount(at, minlength=len(asked))[:, None]
            filled = train[codes[train] < bins.n_known]
            priors = np.where(
                asked[:, None] < bins.n_known,
                _mean(task, filled if len(filled) else train),
                _mean(task, train),
            )
            yield ((sums + PRIOR_ROWS * priors) / (counts + PRIOR_ROWS))[positions]

    return _explained(task, splits, predictions())


@serial_blas()
def _explained_by_ridge(task: Task, splits: list[Split], position: int) -> float:
    """Score a ridge regression on the encoded columns of free text or of vectors."""
    X = task.X[:, task.encoder.sources() == position]
    X = X / np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1)

    def predictions() -> Iterator[Floats]:
        for train, held_out in splits:
            rows = train[sample_rows(len(train), MOST_RIDGE_ROWS)]
            Y = task.labels[rows, None] == np.arange(task.n_classes) if task.y is None else task.y[rows, None]
            model = RidgeCV(np.logspace(0, 5, 6)).fit(X[rows], Y.astype(float))
            answers = model.predict(X[held_out]).reshape(len(held_out), -1)
            yield answers.clip(0, 1) if task.y is None else answers

    return _explained(task, splits, predictions())


def _explained(task: Task, splits: list[Split], predictions: Iterator[Floats]) -> float:
    """Return the share of the squared error of guessing that some predictions for each split remove."""
    left = total = 0.0
    for (train, held_out), answers in zip(splits, predictions, strict=True):
        left += task.squared_errors(answers, held_out).sum()
        total += task.squared_errors(np.broadcast_to(_mean(task, train), answers.shape), held_out).sum()
    return float(1 - left / total) if total else 0.0


def _mean(task: Task, rows: Integers) -> Floats:
    """Return the rows' mean target or class shares, of shape (n_outputs,)."""
    if task.y is not None:
        return task.y[rows].mean(keepdims=True)
    return np.bincount(task.labels[rows], minlength=task.n_classes) / len(rows)
