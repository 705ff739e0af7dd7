"""Totals that contain a numeric target, and other identities that tie it to a few columns.

A strong predictor is no leak, so a good fit is not enough. An identity holds exactly on most rows. A total
is in the target's own units: its parts have coefficients of 1, and what they leave of it is not negative.
"""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from parzen._engine import Floats, Integers, sample_rows
from parzen._tables.ensemble import Task

FEWEST_ROWS = 60
FEWEST_VALUES = 12  # Of the target.
SAMPLED_ROWS = 2000
MOST_COLUMNS = 500
MOST_TERMS = 8
MOST_TOTALS = 3
N_ROUNDS = 6
HOLDING_SHARE = 0.75  # The other rows may break an identity.
CONTAINED_SHARE = 0.85
UNIT_TOLERANCE = 0.25
MOST_FEES = 8  # A remainder that takes so few values on most rows is a list of fees, not noise.
NEAR_ZERO = 6  # In spreads. Amounts that start at 0 have their median within so many of it.
# What is left over, as shares of the target's spread.
EXACT = 0.003
SMALL_REMAINDER = 0.25
REMAINDER = 0.6

_SAYS_TOTAL = re.compile(r"total|gross|(?<![a-z])(sum|tot)(?![a-z])", re.IGNORECASE)


class _Fit(NamedTuple):
    """The positions of a few `terms`, their `slopes`, and each row's residual."""

    terms: Integers
    slopes: Floats
    residuals: Floats


def totals_of_target(task: Task, names: pd.Index) -> list[int]:
    """Return the positions of the columns that are the target plus something, given all their `names`."""
    y, X, sources = _numbers(task)
    if not X.size:
        return []
    slack = EXACT * _usual_deviation(y)
    contains = (np.mean(y[:, None] - slack <= X, axis=0) >= CONTAINED_SHARE) & (
        np.mean(y >= 0) >= CONTAINED_SHARE
    )
    likeness = pd.DataFrame(X[:, contains]).rank().corrwith(pd.Series(y).rank()).to_numpy()
    totals = []
    for total in np.flatnonzero(contains)[np.argsort(-likeness)[:MOST_TOTALS]]:
        parts, remainder = _less_parts(X[:, total] - y, np.delete(X, total, axis=1))
        if _SAYS_TOTAL.search(str(names[sources[total]])) or _are_fees(remainder, y):
            most = REMAINDER
        else:  # Without a part, it may as well be a list price or a capacity.
            is_near_zero = np.median(remainder) <= NEAR_ZERO * _usual_deviation(remainder) + slack
            most = SMALL_REMAINDER if len(parts) and is_near_zero else 0
        if np.mean(remainder >= -slack) >= CONTAINED_SHARE and _usual_deviation(
            remainder
        ) < most * _usual_deviation(y):
            totals.append(int(sources[total]))
    return sorted(set(totals))


def terms_of_target(task: Task) -> list[int]:
    """Return the positions of a few columns of which the target is a sum, a weighted sum or a product."""
    y, X, sources = _numbers(task)
    if not X.size:
        return []
    forms = [(y, X, sources)]
    is_positive = np.mean(X > 0, axis=0) >= CONTAINED_SHARE
    rows = (y > 0) & np.all(X[:, is_positive] > 0, axis=1)
    if is_positive.any() and rows.mean() >= HOLDING_SHARE:
        forms.append((np.log(y[rows]), np.log(X[rows][:, is_positive]), sources[is_positive]))
    for target, values, columns in forms:
        terms = _robust_fit(target, values).terms
        if _is_identity(target, values[:, terms]):
            for term in terms[::-1]:  # Least squares also takes up columns that only fit the rounding.
                if _is_identity(target, values[:, terms[terms != term]]):
                    terms = terms[terms != term]
            return sorted(set(columns[terms].tolist()))
    parts, remainder = _less_parts(y, X)
    is_sum = np.mean(remainder >= -EXACT * _usual_deviation(y)) >= CONTAINED_SHARE and _are_fees(remainder, y)
    if len(parts) > 1 and is_sum and _usual_deviation(remainder) < SMALL_REMAINDER * _usual_deviation(y):
        return sorted(set(sources[parts].tolist()))
    return []


def _is_identity(y: Floats, X: Floats) -> bool:
    """Say whether a linear function of some columns is the target on most rows.

    One column must be so on more, since last year's price, say, is often this year's too.
    """
    if not X.size:
        return False
    fit = _robust_fit(y, X)
    misses = np.abs(fit.residuals)
    n_terms = np.sum(np.mean(X[:, fit.terms] != 0, axis=0) > 1 - CONTAINED_SHARE)
    greatest = np.quantile(misses, HOLDING_SHARE if n_terms > 1 else CONTAINED_SHARE)
    return bool(greatest < EXACT * _usual_deviation(y[misses <= greatest]))


def _numbers(task: Task) -> tuple[Floats, Floats, Integers]:
    """Return a sample of the target, the numbers that vary, and their columns.

    The target and the numbers are divided by the target's standard deviation, so sums of them still hold.
    """
    rows = sample_rows(len(task.X), SAMPLED_ROWS)
    if task.y is None or len(rows) < FEWEST_ROWS or len(np.unique(task.y[rows])) < FEWEST_VALUES:
        return np.empty(0), np.empty((0, 0)), np.empty(0, np.int64)
    encoder = task.encoder
    used = np.flatnonzero(~encoder.indicators() & ~np.isin(encoder.sources(), encoder.unstructured()))
    centre, scale = task.target_scale.centre, task.target_scale.scale
    with np.errstate(over="ignore"):
        X = np.clip(task.X[np.ix_(rows, used[:MOST_COLUMNS])] / scale, -1e100, 1e100)
    varies = np.ptp(X, axis=0) > 1e-100
    return task.y[rows] + centre / scale, X[:, varies], encoder.sources()[used[:MOST_COLUMNS]][varies]


def _usual_deviation(values: Floats) -> float:
    """Return the mean distance from the median, without the farthest rows."""
    distances = np.sort(np.abs(values - np.median(values)))
    return float(distances[: int(CONTAINED_SHARE * len(values)) + 1].mean())


def _are_fees(remainder: Floats, y: Floats) -> bool:
    """Say whether a few values cover most of the remainder, though far less of the target."""
    of_remainder, of_target = (
        pd.Series(values).round(6).value_counts(normalize=True).iloc[:MOST_FEES].sum()
        for values in (remainder, y)
    )
    return bool(of_remainder >= HOLDING_SHARE and of_target < HOLDING_SHARE / 1.5)


def _less_parts(whole: Floats, X: Floats) -> tuple[Integers, Floats]:
    """Return the columns that are parts of a `whole`, and what they leave of it."""
    fit = _robust_fit(whole, X)
    parts = fit.terms[np.abs(fit.slopes - 1) < UNIT_TOLERANCE]
    remainder = whole - X[:, parts].sum(axis=1)
    # A slope may be near 1 by chance, so the parts must account for much of the whole.
    if _usual_deviation(remainder) > 0.95 * _usual_deviation(whole):
        return parts[:0], whole
    return parts, remainder


def _robust_fit(y: Floats, X: Floats) -> _Fit:
    """Fit a few columns by reweighted least squares, which rows that are extreme or do not fit cannot sway.

    It is a generalised M-estimator, with Mallows' weights for leverage and Cauchy's for the residuals.
    """
    table = np.c_[X, y] - np.median(np.c_[X, y], axis=0)
    scales = np.quantile(np.abs(table), 0.9, axis=0)
    scales = np.where(scales > 0, scales, np.abs(table).max(axis=0) + 1e-300)
    table = np.clip(table / scales, -1e50, 1e50)
    by_leverage = 1 / np.maximum(np.square(table).max(axis=1) / 4, 1)
    weights = by_leverage
    for _ in range(N_ROUNDS):
        terms = _select(table, weights)
        design = np.c_[table[:, terms], np.ones(len(y))]
        for _ in range(N_ROUNDS):
            roots = np.sqrt(weights)
            slopes = np.linalg.lstsq(design * roots[:, None], table[:, -1] * roots)[0]
            residuals = table[:, -1] - design @ slopes
            usual = np.median(np.abs(residuals)) + 1e-6
            weights = by_leverage / (1 + np.square(residuals / (3 * usual)))
    is_needed = np.abs(slopes[:-1]) > max(usual, EXACT)
    terms = terms[is_needed]
    return _Fit(terms, slopes[:-1][is_needed] * scales[-1] / scales[terms], residuals * scales[-1])


def _select(table: Floats, weights: Floats) -> Integers:
    """Return the few columns that best explain the last one, by forward selection."""
    left = (table - np.average(table, axis=0, weights=weights)) * np.sqrt(weights)[:, None]
    floors = 1e-12 * np.square(left).sum(axis=0)[:-1] + 1e-300
    terms = []
    for _ in range(min(MOST_TERMS, table.shape[1] - 1)):
        sizes = np.square(left[:, :-1]).sum(axis=0)
        gains = np.where(sizes > floors, np.square(left[:, -1] @ left[:, :-1]) / np.maximum(sizes, floors), 0)
        best = int(gains.argmax())
        if not gains[best]:
            break
        terms.append(best)
        left = left - np.outer(left[:, best], left[:, best] @ left / sizes[best])
    return np.array(terms, np.int64)
