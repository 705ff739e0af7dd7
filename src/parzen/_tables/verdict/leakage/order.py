"""Signs that the rows follow time.

Either each row is like the one before, or the features drift, or the way in which the target depends on them
does. The last shows in the held-out residuals: Zeileis and Hornik (2007), Generalized M-fluctuation tests for
parameter instability. Sorting a table by its target, a feature or its places can mimic these signs, so the
file's order is first checked for that.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import chi2

from parzen._data.categories import holds_collections
from parzen._engine import Floats, Integers, sample_rows
from parzen._tables.columns.kinds import indexes_the_rows, tells_of_birth
from parzen._tables.ensemble import Task
from parzen._tables.verdict.assessment import Assessment
from parzen._tables.verdict.leakage.given_columns import (
    GivenColumns,
    largest_classes,
    less_class_means,
    linear_predictions,
    plain_inputs,
    targets_of,
)

FEWEST_ROWS = 60
FEWEST_TIMES = 10
MOST_COLUMNS = 2
MOST_FEATURES = 32
CONSECUTIVE_ROWS = 20_000
STRONG_CORRELATION = 0.5  # Between one row and the next, in half of the measurements.
N_PERIODS = 6
FAR_SHARE = 0.25  # Of a measurement's variance, that between the periods.
FAR_RESIDUAL_SHARE = 0.08
SIGNIFICANCE = 1e-3
# A large table shows drift that is too slight to harm a score.
LEAST_SHARE = 0.015  # Of a variance, that between the periods.
LEAST_CORRELATION = 0.15  # Between one residual and the next.
SAME_ORDER = 0.95  # The correlation at which a second column of times adds nothing.
BACKWARD_SHARE = 0.1  # Of the steps of a column that is sorted in runs. A series falls about as often as not.
TURNING_SHARE = 0.02  # Or of its steps that change direction.
LABEL_RUNS = 10  # Of each class, in a file that is sorted by its label.
NEARBY = 0.25  # The usual step between places in a file that they sort, over that between any two.

_TIME = r"date|time|timestamp|datetime|epoch|day|week|month|year|period|step|t|ts"
_IS_TIME = re.compile(r"date|timestamp|datetime|(unix|epoch)[\W_]?time|time|day|week|period", re.IGNORECASE)
_MENTIONS_TIME = re.compile(rf"(.*[\W_])?({_TIME}|hour|minute|second|index|id)s?([\W_].*)?", re.IGNORECASE)


class Ordering(NamedTuple):
    """Each row's time, of shape (n,), and the `column` that holds it, if one does.

    If it `is_certain`, the signs are so strong that no score is needed to confirm them.
    """

    times: Floats
    column: int | None
    is_certain: bool


def suspect_orderings(found: Assessment, given: GivenColumns, groups: Integers | None) -> Iterator[Ordering]:
    """Yield the orders in which the rows may follow time. Only one row of each group is used."""
    task = found.task
    n = len(task.X)
    rows = np.arange(n) if groups is None else np.sort(np.unique(groups, return_index=True)[1])
    if len(rows) < FEWEST_ROWS:
        return
    columns = _time_columns(task, given)
    features = _features(found, given, list(columns))
    is_sorted = _is_sorted_by_target(task) or _is_sorted_by_place(given)
    tried: list[Floats] = []
    for column, times in columns.items():
        only_counts_rows = is_sorted and column not in given.dates and indexes_the_rows(times)
        is_known = any(abs(np.corrcoef(times, other)[0, 1]) > SAME_ORDER for other in tried)
        if only_counts_rows or is_known or len(tried) == MOST_COLUMNS:
            continue
        tried.append(times)
        is_certain = _is_autocorrelated(features, times, rows)
        is_certain |= indexes_the_rows(times) and _shifts_strongly(found, features, times, rows)
        if is_certain or _drifts(found, features, times, rows, is_read=column in task.encoder.columns()):
            yield Ordering(times, column, is_certain)
    if is_sorted or any(map(indexes_the_rows, columns.values())):
        return

    runs = _runs_of_sorted_features(task, given, list(columns))
    positions = _positions_in_file(task)
    # Where dates are given and do not sort the file, its order is seldom that of time.
    may_drift = runs is None and not any(column in given.dates for column in columns)
    is_certain = _is_autocorrelated(features, np.arange(float(n)), rows, runs)
    if may_drift and indexes_the_rows(positions):
        is_certain |= _shifts_strongly(found, features, positions, rows)
    if is_certain or (may_drift and _drifts(found, features, positions, rows, is_read=False)):
        is_by_class = np.count_nonzero(np.diff(task.labels)) <= 2 * task.n_classes
        yield Ordering(positions if is_by_class or not is_certain else np.arange(float(n)), None, is_certain)


def _time_columns(task: Task, given: GivenColumns) -> dict[int, Floats]:
    """Return the columns that may tell when a row was made."""
    columns = {}
    read = set(task.encoder.columns())
    for column, (name, cells) in enumerate(given.table.items()):
        values = given.dates.get(column)
        is_time = values is not None and not tells_of_birth(name)
        if values is None and cells.dtype.kind in "fiu" and column in read:
            values = cells.to_numpy(float, na_value=np.nan)
            is_counter = np.ptp(np.diff(values)) == 0 or _MENTIONS_TIME.fullmatch(str(name))
            is_time = bool((is_counter and indexes_the_rows(values)) or _IS_TIME.fullmatch(str(name)))
        if is_time and values is not None and len(pd.unique(values)) >= FEWEST_TIMES:
            columns[column] = np.where(np.isnan(values), np.nanmedian(values), values)
    return columns


def _is_sorted_in_runs(values: Floats) -> bool:
    """Say whether numbers nearly always step the same way, or hardly ever turn."""
    steps = np.diff(values[~np.isnan(values)])
    rises = steps[steps != 0] > 0
    if len(rises) < FEWEST_TIMES:
        return len(rises) > 0 and bool(rises.all() or not rises.any())
    return bool(min(rises.mean(), 1 - rises.mean()) < BACKWARD_SHARE or np.diff(rises).mean() < TURNING_SHARE)


def _is_sorted_by_target(task: Task) -> bool:
    return task.y is not None and _is_sorted_in_runs(task.y)


def _is_sorted_by_place(given: GivenColumns) -> bool:
    if given.place is None:
        return False
    points = given.table.iloc[:, list(given.place)].dropna().to_numpy(float)
    shuffled = np.random.default_rng(0).permutation(points)
    near, far = (np.abs(np.diff(each, axis=0)) for each in (points, shuffled))
    return len(near) > 0 and bool(np.any(np.median(near, axis=0) < NEARBY * np.median(far, axis=0)))


def _runs_of_sorted_features(task: Task, given: GivenColumns, times: list[int]) -> Integers | None:
    """Return each row's run of equal values in the features that sort the file, or None if none does."""
    changes = []
    for column in set(task.encoder.columns()) - set(times):
        cells = given.table.iloc[:, column]
        if holds_collections(cells):
            continue
        codes = pd.factorize(cells)[0]
        is_number = cells.dtype.kind in "fiu"
        if _comes_in_runs(codes) or (
            is_number and _is_sorted_in_runs(cells.to_numpy(float, na_value=np.nan))
        ):
            # A feature whose values hardly recur makes no runs, only a trend.
            changes.append((np.diff(codes) != 0) & (codes.max() < len(codes) / 2))
    return np.r_[0, np.cumsum(np.any(changes, axis=0))] if changes else None


def _comes_in_runs(codes: Integers, runs_per_value: float = 3) -> bool:
    """Say whether equal values stand together, but for a few."""
    n_values = len(np.unique(codes))
    by_chance = len(codes) * (1 - np.square(np.bincount(codes + 1) / len(codes)).sum())
    n_changes = np.count_nonzero(np.diff(codes))
    return n_values > 1 and bool(n_changes <= min(runs_per_value * n_values, by_chance / 2))


def _positions_in_file(task: Task) -> Floats:
    """Return each row's position in the file, or in its class if the classes come in runs."""
    if task.y is not None or not _comes_in_runs(task.labels, LABEL_RUNS):
        return np.arange(float(len(task.X)))
    ranks = pd.Series(task.labels).groupby(task.labels).cumcount().to_numpy()
    return (ranks + 0.5) / task.class_counts()[task.labels]


class _Features(NamedTuple):
    """Some features' normal `scores` less their classes' means, of shape (n, d); and which `are_measured`."""

    scores: Floats
    are_measured: NDArray[np.bool_]


def _features(found: Assessment, given: GivenColumns, without: list[int]) -> _Features:
    task = found.task
    maker = found.held_out.inputs
    used = plain_inputs(found, given)
    used = used[~np.isin(task.encoder.sources()[maker.columns[used]], without)]
    used = used[sample_rows(len(used), MOST_FEATURES)]
    rows = np.arange(len(task.X))
    parts = np.array_split(rows, len(rows) // CONSECUTIVE_ROWS + 1)
    ranks = np.vstack([maker(task.X[part], task.codes[part]).ranks[:, used] for part in parts])
    are_measured = np.array([len(np.unique(knots)) > 5 for knots in maker.knots[used]], bool)
    return _Features(less_class_means(ranks, task, rows), are_measured)


def _is_autocorrelated(
    features: _Features, times: Floats, rows: Integers, runs: Integers | None = None
) -> bool:
    """Say whether each row is much like the one before, beyond any slow trend and what its run shares."""
    rows = rows[np.argsort(times[rows], kind="stable")][:CONSECUTIVE_ROWS]
    values = features.scores[rows][:, features.are_measured]
    if runs is not None and values.size:
        values = values - pd.DataFrame(values).groupby(runs[rows]).transform("mean").to_numpy()
    # Comparing with rows a little further back leaves out a trend, such as comes from sorting.
    lag = max(len(rows) // 40, 5)
    near = np.square(values[1:] - values[:-1]).mean(axis=0)
    far = np.square(values[lag:] - values[:-lag]).mean(axis=0)
    varies = far > 0.05
    return bool(varies.any() and np.mean(near[varies] < (1 - STRONG_CORRELATION) * far[varies]) >= 0.5)


def _shifts_strongly(found: Assessment, features: _Features, times: Floats, rows: Integers) -> bool:
    """Say whether the mean of a measurement, or of a residual, changes much from one period to another."""
    positions = np.flatnonzero(np.isin(found.rows, rows))
    positions = positions[np.argsort(times[found.rows[positions]], kind="stable")]
    rows = found.rows[positions]
    if len(rows) < FEWEST_ROWS:
        return False
    residuals = targets_of(found.task, rows) - found.predictions[positions][:, largest_classes(found.task)]
    of_features = _shares_between_periods(features.scores[rows][:, features.are_measured])
    # A feature that is nearly all trend is a counter or a time, and no measurement.
    has_moved = np.any((of_features > FAR_SHARE) & (of_features < 0.85))
    return bool(has_moved or np.any(_shares_between_periods(residuals) > FAR_RESIDUAL_SHARE))


def _shares_between_periods(values: Floats) -> Floats:
    """Return the share of each column's variance that lies between the periods, less a margin for chance."""
    means = [period.mean(axis=0) for period in np.array_split(values, N_PERIODS)]
    return np.var(means, axis=0) / (values.var(axis=0) + 1e-12) - 25 / len(values)


def _drifts(found: Assessment, features: _Features, times: Floats, rows: Integers, is_read: bool) -> bool:
    """Say whether periods of time differ, by more than chance, in their features or their residuals.

    If the time `is_read`, the ensemble has learned the drift. The target and the linear model still show it.
    """
    task = found.task
    is_counted = np.isin(found.rows, rows)
    rows = found.rows[is_counted]
    if len(rows) < FEWEST_ROWS:
        return False
    scores, targets = features.scores[rows], targets_of(task, rows)
    predictions = (linear_predictions(found) if is_read else found.predictions[:, largest_classes(task)])[
        is_counted
    ]
    residuals = targets - predictions
    gradients = (residuals[:, :, None] * scores[:, None, :]).reshape(len(rows), -1)
    order = np.lexsort([np.random.default_rng(0).random(len(rows)), times[rows]])
    families = [scores, residuals, residuals * (predictions - predictions.mean(axis=0)), gradients]
    families += [targets] * is_read
    # Autocorrelated residuals show a lasting cause that is not among the features.
    ordered = residuals[order] - residuals.mean(axis=0)
    products = np.sum(ordered[1:] * ordered[:-1], axis=1)
    least = max(4 * np.sqrt(np.square(products).sum()), LEAST_CORRELATION * np.square(ordered).sum())
    return bool(products.sum() > least) or any(_periods_differ(family[order]) for family in families)


def _periods_differ(values: Floats) -> bool:
    """Say whether some column differs between periods by more than chance, and by enough to matter."""
    values = values - values.mean(axis=0)
    values = values[:, values.std(axis=0) > 1e-9]
    if not values.size:
        return False
    standard = values / values.std(axis=0)
    statistics = sum(np.square(part.sum(axis=0)) / len(part) for part in np.array_split(standard, N_PERIODS))
    by_chance = chi2.isf(SIGNIFICANCE / values.shape[1], N_PERIODS - 1)
    return bool(np.max(statistics) > max(by_chance, LEAST_SHARE * len(values)))
