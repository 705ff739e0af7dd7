"""What each column of a table adds to the model, and how much it explains alone."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.linear_model import Ridge

from parzen._engine import Floats, Integers, sample_rows
from parzen._tables.columns.set_aside import why_set_aside
from parzen._tables.columns.text import Text
from parzen._tables.columns.vectors import Vector
from parzen._tables.ensemble import Split, Task, serial_blas
from parzen._tables.report.bins import Bins, bins_of, only_missing
from parzen._tables.report.given import Given
from parzen._tables.verdict.assessment import Assessment

RANGES = (6, 40)  # The fewest and the most. Between them, the number grows as a histogram's bins do.
PRIOR_ROWS = 2.0  # Each bin's mean is shrunk as if so many average rows with a filled cell were added.
LEAST_SHARE = 0.005  # Where a date explains less, chance would choose its part.
MOST_RIDGE_ROWS = 5000
MOST_RIDGE_OUTPUTS = 30


class Importance(NamedTuple):
    """A column's permutation `importance`, and the share of the variance that it explains `alone`.

    `part` is the part of a date that explains most, and `note` says why a column was not used.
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
    splits = [found.held_out.folds[number].split for number in found.stacked.stacks]
    look = _DirectLook(found.task, splits)
    n_ranges = int(np.clip(1.5 * len(firsts) ** (1 / 3), *RANGES))
    read, free_text = set(encoder.columns()), set(encoder.unstructured())
    wide = {each.column for each in encoder.derived if isinstance(each, Text | Vector)}
    used = []
    unused = dict(given.unused)
    for position, (name, cells) in enumerate(table.typed.items()):
        if position not in read:
            unused.setdefault(name, f"set aside as {why_set_aside(cells) or 'having no values that recur'}")
            continue
        ways = [only_missing(cells)] * cells.hasnans  # Many bins of noise could drown what it says.
        if position not in free_text:
            feature, kind = table.features.iloc[:, position], table.schema.kinds[position]
            ways += bins_of(feature, kind, n_ranges)
            if kind != "category":  # A sharp step needs narrow ranges, and a faint slope wide ones.
                ways += [bins_of(feature, kind, count)[0] for count in (n_ranges // 3, 4 * n_ranges)]
        scores = [(look.by_bins(bins, firsts), bins.part) for bins in ways]
        scores += [(look.by_ridge(position), "")] if position in wide else []
        alone, part = max([(0.0, ""), *scores])
        used.append(Importance(name, float(found.importances[position]), alone, part * (alone > LEAST_SHARE)))
    used.sort(key=lambda each: (-each.importance, -each.alone))
    return used + [Importance(name, np.nan, np.nan, "", reason) for name, reason in unused.items()]


class _DirectLook:
    """Scores models of one column, by the share of the squared error of guessing that they remove."""

    def __init__(self, task: Task, splits: list[Split]) -> None:
        self.task = task
        self.splits = splits
        self.scored = np.concatenate([split.held_out for split in splits])
        self.total = 0.0
        for train, held_out in splits:
            sums, count = self._sums(np.zeros(len(task.X), np.int64), 1, train)
            guesses = np.broadcast_to(sums / count, (len(held_out), task.n_outputs))
            self.total += float(task.squared_errors(guesses, held_out).sum())

    def by_bins(self, bins: Bins, firsts: Integers) -> float:
        """Answer with the training rows' mean, or class shares, in each row's bin."""
        # The levels that no scored row has share a bin, since all levels times classes may be very many.
        codes = bins.codes[firsts]
        is_asked = np.bincount(codes[self.scored], minlength=bins.n_known + 1) > 0
        is_asked[-1] = True  # The missing cells stay last.
        codes = (is_asked.cumsum() * is_asked)[codes]
        left = len(self.scored) if self.task.y is None else np.square(self.task.y[self.scored]).sum()
        for train, held_out in self.splits:
            sums, counts = self._sums(codes, is_asked.sum() + 1, train)
            priors = np.tile(sums.sum(axis=0) / counts.sum(), (len(sums), 1))
            if counts[:-1].any():
                priors[:-1] = sums[:-1].sum(axis=0) / counts[:-1].sum()
            means = (sums + PRIOR_ROWS * priors) / (counts + PRIOR_ROWS)
            sums, counts = self._sums(codes, len(means), held_out)
            left += np.sum(means * (counts * means - 2 * sums))  # The square of (target - mean), expanded.
        return self._share(left)

    @serial_blas()
    def by_ridge(self, position: int) -> float:
        """Answer with a ridge regression on the n-grams of a text, or on the entries of vectors."""
        task = self.task
        in_X, _, in_sparse = task.encoder.depending_on([position])
        X: Any = task.X[:, in_X]
        if in_sparse.any() and task.n_outputs <= MOST_RIDGE_OUTPUTS:
            X = task.sparse[:, np.flatnonzero(in_sparse)]
        else:
            X = X / np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1)
        left = 0.0
        for train, held_out in self.splits:
            rows = train[sample_rows(len(train), MOST_RIDGE_ROWS)]
            Y = task.labels[rows, None] == np.arange(task.n_classes) if task.y is None else task.y[rows, None]
            model = Ridge(tol=1e-2).fit(X[rows], Y.astype(X.dtype))
            answers = model.predict(X[held_out]).reshape(len(held_out), -1)
            left += task.squared_errors(answers.clip(0, 1) if task.y is None else answers, held_out).sum()
        return self._share(left)

    def _share(self, left: float) -> float:
        return float(1 - left / self.total) if self.total else 0.0

    def _sums(self, codes: Integers, n_bins: int, rows: Integers) -> tuple[Floats, Any]:
        """Return each bin's sum of targets or count of each class, and its rows, of shape (n_bins, 1)."""
        task = self.task
        if task.y is None:
            cells = codes[rows] * task.n_classes + task.labels[rows]
            sums: Any = np.bincount(cells, minlength=n_bins * task.n_classes)
        else:
            sums = np.bincount(codes[rows], task.y[rows], n_bins)
        return sums.reshape(n_bins, -1), np.bincount(codes[rows], minlength=n_bins)[:, None]
