"""Signs that rows come in groups, such as one subject's, or are near copies.

A column groups the rows if those that share its value are alike in other features too: Fisher's intraclass
correlation. That is also true of an ordinary category, such as a car's model, whose levels new rows will
share. So a column must be named like a subject, or fix the label, or its rows must repeat their measurements.
With no such column, groups show as clusters, whose rows lie far closer to each other than to the next row.
On the harm, see Roberts and others (2017), Cross-validation strategies for data with temporal,
spatial, hierarchical, or phylogenetic structure.
"""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from parzen._data.categories import holds_collections, is_identifier_name, without_serial_numbers, words_of
from parzen._engine import Floats, Integers, LeftOut, LocalIndex, Workers, find_duplicates, sample_rows
from parzen._tables.columns.kinds import indexes_the_rows
from parzen._tables.verdict.assessment import Assessment
from parzen._tables.verdict.leakage.given_columns import (
    LEAST_HARM,
    GivenColumns,
    largest_classes,
    less_class_means,
    linear_predictions,
    plain_inputs,
    targets_of,
)
from parzen.metrics import Euclidean

FEWEST_GROUPS = 8
FEWEST_NUMBERS = 20  # Of a column of numbers whose name does not say that it identifies.
MOST_PAIRS = 30  # Of each group, so that no large one decides.
LARGEST_GROUP = 0.3  # As a share of the rows.
LEAST_GROUPED = 0.1  # The share of the rows that are not alone in their group.
SAMPLED_ROWS = 20_000
MOST_FEATURES = 32
MOST_CANDIDATES = 60
LEAST_CORRELATION = 0.15
ALIKE_SHARE = 0.34  # The correlation is that of the most alike third of the features.
REPEATED_CORRELATION = 0.5  # That of most measurements, where they are repeated.
REPEATED_SHARE = 0.66
FIXED_SHARE = 0.3  # A level fixes a number if this share of its rows are equal in it, beyond chance.
PURE_CORRELATION = 0.9  # That of a label that belongs to the group.

_SUBJECT = re.compile(
    r"subj(ect)?|patient|participant|person|individual|volunteer|respondent|user|customer|client|member|student"
    r"|employee|player|speaker|writer|author|donor|animal|household|family|session|device|specimen|batch|group"
)
_CATEGORY = re.compile(
    r"model|make|brand|type|class|category|kind|grade|age|year|neighbou?rhood|zone|district|region|area|borough"
    r"|city|town|county|state|country|zip|zipcode|postcode|postal|location"
)

CLUSTER_NEIGHBORS = 40
CLUSTER_SURPRISE = 7.0  # The negative log of the chance of a gap.
PROBED_ROWS = 1000
MOST_CLUSTERED_ROWS = 200_000
DISCRETE_VALUES = 12


class Grouping(NamedTuple):
    """Each row's group, of shape (n,), and the position of the `column` that shows them, if one does."""

    groups: Integers
    column: int | None = None
    is_prefix: bool = False


def grouping_column(found: Assessment, given: GivenColumns) -> Grouping | None:
    """Return the grouping by the column under which the rows are most alike, if they are enough so."""
    task = found.task
    maker = found.held_out.inputs
    rows = sample_rows(len(task.X), SAMPLED_ROWS)
    used = plain_inputs(found, given)
    used = used[sample_rows(len(used), MOST_FEATURES)]
    ranks = maker(task.X[rows], task.codes[rows]).ranks[:, used]
    features = less_class_means(ranks, task, rows)
    is_measured = np.array([len(np.unique(knots)) > DISCRETE_VALUES for knots in maker.knots[used]], bool)
    sources = task.encoder.sources()[maker.columns[used]]
    targets = targets_of(task, rows)
    is_attribute = _are_attributes(ranks, rows, given)
    # In a time series, the rows that share a reading are alike only because they are close in time.
    is_series = any(map(indexes_the_rows, given.dates.values()))
    best = None
    best_rank = (False, False, 0.0)
    for grouping in _candidates(given):
        groups = grouping.groups[rows]
        name, is_other = str(given.table.columns[grouping.column]), sources != grouping.column
        is_number = given.table.dtypes.iloc[grouping.column].kind in "fiu"
        correlations = _intraclass_correlations(features, groups)
        most_alike = np.sort(correlations[is_other])[-math.ceil(ALIKE_SHARE * is_other.sum()) :]
        likeness = most_alike.mean() if len(most_alike) else 0.0
        of_target = _intraclass_correlations(targets, groups).max()
        words = words_of(name)
        is_category = any(map(_CATEGORY.fullmatch, words))
        is_identifier = not is_category and (is_identifier_name(name) or grouping.is_prefix)
        is_subject = is_identifier or (not is_category and any(map(_SUBJECT.fullmatch, words[-1:])))
        if is_identifier and grouping.column in task.encoder.columns():
            likeness = max(likeness, of_target)  # A model can memorise each group's target.
        is_repeated = _are_repeated(correlations[is_other & is_measured & ~is_attribute])
        if is_subject:
            is_related = True
        elif is_number:  # It may stand for a recipe, say, whose other ingredients recur with it.
            is_related = (
                not (is_category or is_series or is_attribute[~is_other].any())
                and groups.max() >= FEWEST_NUMBERS
                and is_repeated
                and _have_alike_residuals(found, grouping.groups)
            )
        else:
            has_own_label = task.y is None and of_target > PURE_CORRELATION
            is_related = not is_category and (has_own_label or is_repeated)
        rank = (is_subject, not is_number, likeness)  # Of two that fit, a subject's name is the likelier.
        if is_related and likeness > LEAST_CORRELATION and rank > best_rank:
            best, best_rank = grouping, rank
    return best


def _are_repeated(correlations: Floats) -> bool:
    """Say whether most of several measurements are much alike within groups."""
    return len(correlations) > 1 and bool(np.mean(correlations > REPEATED_CORRELATION) >= REPEATED_SHARE)


def _are_attributes(values: Floats, rows: Integers, given: GivenColumns) -> NDArray[np.bool_]:
    """Tell which of some rows' numbers a category's level tends to fix, as a car's model does its engine."""
    shuffled = np.random.default_rng(0).permutation(len(rows))
    by_chance = np.mean(np.diff(values[shuffled], axis=0) != 0, axis=0)
    is_attribute = np.zeros(values.shape[1], bool)
    for groups, column, _ in _candidates(given):
        if given.table.dtypes.iloc[column].kind == "O":
            order = shuffled[np.argsort(groups[rows][shuffled], kind="stable")]
            in_one_group = np.diff(groups[rows][order]) == 0
            n_changes = np.count_nonzero(np.diff(values[order], axis=0)[in_one_group], axis=0)
            is_attribute |= n_changes < (1 - FIXED_SHARE) * by_chance * in_one_group.sum()
    return is_attribute


def _have_alike_residuals(found: Assessment, groups: Integers) -> bool:
    """Say whether a group's rows are alike in what a linear model misses, as they must to inflate a score."""
    residuals = targets_of(found.task, found.rows) - linear_predictions(found)
    correlations = _intraclass_correlations(residuals, groups[found.rows])
    return bool(np.average(correlations, weights=residuals.var(axis=0) + 1e-12) > 0)


def _candidates(given: GivenColumns) -> Iterator[Grouping]:
    """Yield the groupings by columns whose values recur, and by the starts of names that do not."""
    dtypes = given.table.dtypes
    order = sorted(
        range(len(dtypes)),
        key=lambda at: (not is_identifier_name(str(dtypes.index[at])), dtypes.iloc[at].kind in "fiu"),
    )
    for column in order[:MOST_CANDIDATES]:
        cells = given.table.iloc[:, column]
        if column in given.dates or column in (given.place or ()) or holds_collections(cells):
            continue
        groups = _numbered(cells)
        is_prefix = cells.dtype.kind == "O" and cells.nunique() >= 0.9 * cells.count()
        if is_prefix:
            groups = _numbered(without_serial_numbers(cells))
        # In a measurement, a few values recur by rounding.
        if _is_grouping(groups) and (cells.dtype.kind != "f" or groups.max() < len(groups) * 0.6):
            yield Grouping(groups, column, is_prefix)


def _numbered(cells: pd.Series) -> Integers:
    """Return each row's group, in the order of the values if they are numbers. A missing cell is alone."""
    groups, values = pd.factorize(cells, sort=cells.dtype.kind in "fiu")
    groups[groups < 0] = len(values) + np.arange(np.sum(groups < 0))
    return groups.astype(np.int64)


def _is_grouping(groups: Integers) -> bool:
    sizes = np.bincount(groups)
    n = len(groups)
    is_shared = sizes > 1
    return (
        is_shared.sum() >= FEWEST_GROUPS
        and sizes.max() <= LARGEST_GROUP * n
        and sizes[is_shared].sum() >= LEAST_GROUPED * n
    )


def _intraclass_correlations(values: Floats, groups: Integers) -> Floats:
    """Return how much closer a row is to another of its group than to one of the next, less chance.

    Comparing with the next group, and not with any, leaves out what changes smoothly with a number.
    """
    shuffled = np.random.default_rng(0).permutation(len(groups))
    order = shuffled[np.argsort(groups[shuffled], kind="stable")]
    ordered = groups[order]
    ends = np.searchsorted(ordered, ordered, "right")
    positions = np.arange(len(order))
    firsts = np.flatnonzero((ends - positions > 1) & (ends - positions <= MOST_PAIRS) & (ends < len(order)))
    if len(firsts) < FEWEST_GROUPS:
        return np.zeros(values.shape[1])
    next_sizes = ends[ends[firsts]] - ends[firsts]
    in_next = ends[firsts] + firsts % next_sizes
    within = np.square(values[order[firsts]] - values[order[firsts + 1]]).mean(axis=0)
    between = np.square(values[order[firsts]] - values[order[in_next]]).mean(axis=0)
    return 1 - (within + 1e-9) / (between + 1e-9) * (1 + 4 / math.sqrt(len(firsts)))


def clusters(found: Assessment, given: GivenColumns) -> Grouping | None:
    """Return the groups of rows that lie far closer together than their neighbours, if there are many."""
    task = found.task
    maker = found.held_out.inputs
    workers = found.held_out.workers
    if not 2 * CLUSTER_NEIGHBORS <= len(task.X) <= MOST_CLUSTERED_ROWS:
        return None
    # Discrete features, and the attributes of a category, make clusters by nature.
    measured = plain_inputs(found, given)
    measured = measured[[len(np.unique(knots)) > DISCRETE_VALUES for knots in maker.knots[measured]]]
    measured = measured[sample_rows(len(measured), MOST_FEATURES)]
    rows = sample_rows(len(task.X), SAMPLED_ROWS)
    measured = measured[~_are_attributes(task.X[np.ix_(rows, maker.columns[measured])], rows, given)]
    if len(measured) < 2:
        return None
    columns = maker.columns[measured]
    firsts, numbers = find_duplicates(np.ascontiguousarray(task.X[:, columns]))
    if len(firsts) < 2 * CLUSTER_NEIGHBORS:
        return None
    points = np.ascontiguousarray(maker(task.X[firsts], task.codes[firsts]).ranks[:, measured])
    index = LocalIndex(points, Euclidean(), workers)
    if np.mean(_cluster_sizes(index, sample_rows(len(points), PROBED_ROWS), workers)[0] > 0) < LEAST_GROUPED:
        return None
    sizes, neighbors = _cluster_sizes(index, np.arange(len(points)), workers)
    rows, ranks = np.nonzero(np.arange(CLUSTER_NEIGHBORS) < sizes[:, None])
    links = coo_matrix((np.ones(len(rows)), (rows, neighbors[rows, ranks])), shape=(len(points),) * 2).tocsr()
    _, components = connected_components(links.multiply(links.T), directed=False)
    groups = components[numbers].astype(np.int64)
    are_groups = _is_grouping(components) and _is_grouping(groups) and _have_alike_residuals(found, groups)
    return Grouping(groups) if are_groups and _may_harm(found, groups) else None


def _may_harm(found: Assessment, groups: Integers) -> bool:
    """Say whether the score could fall much, if a few clustered rows did no better than a linear model."""
    is_clustered = np.bincount(groups)[groups[found.rows]] > 1
    targets = targets_of(found.task, found.rows)
    own, linear = (
        np.square(targets - predictions).sum(axis=1)
        for predictions in (found.predictions[:, largest_classes(found.task)], linear_predictions(found))
    )
    return bool(is_clustered.mean() > 0.5 or np.sum((linear - own)[is_clustered]) > LEAST_HARM * own.sum())


def _cluster_sizes(index: LocalIndex, rows: Integers, workers: Workers) -> tuple[Integers, Integers]:
    """Return how many neighbours of each row come before a surprising gap, or 0; and all its neighbours.

    Among independent rows of intrinsic dimension m, m j log(d[j + 1] / d[j]) is a standard exponential
    variable for every rank j: Levina and Bickel (2004), Maximum likelihood estimation of intrinsic dimension.
    """
    distances, neighbors = index.nearest(LeftOut(rows), CLUSTER_NEIGHBORS, workers)
    gaps = np.diff(np.log(distances + 1e-300), axis=1) * np.arange(1, CLUSTER_NEIGHBORS)
    surprises = gaps * math.log(2) / max(np.median(gaps), 1e-3)
    return np.where(surprises.max(axis=1) > CLUSTER_SURPRISE, surprises.argmax(axis=1) + 1, 0), neighbors
