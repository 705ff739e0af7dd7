"""Features that are learned from the training targets, and that trees could not build for themselves.

They are the ratios of strong positive columns, the targets of the nearest training rows, and the strongest
sparse features. A training row's neighbours come from the other folds, so that its own target does not show.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from parzen._engine import Floats, Integers, LocalIndex, Workers, sample_rows
from parzen._tables.columns.encoder import Rows
from parzen._tables.ensemble.base_models.inputs import Inputs
from parzen.metrics import Euclidean

STRONG_COLUMNS = 8  # Ratios are sought among this many.
FEWEST_VALUES = 10  # Of a column in a ratio, or in a place.
MOST_RATIOS = 6
NEIGHBOR_COUNTS = (2, 6, 16, 50)
PAIRED_COLUMNS = 6  # A place with other names is sought among the pairs of this many.
NEIGHBOR_COLUMNS = (4, 8)  # Neighbours are tried in each of these numbers of the strongest columns.
PROBED_ROWS = 3000
PROBED_NEIGHBORS = 10
SIGNIFICANCE = 3.5  # In standard errors.
N_BINS = 12
MOST_SPARSE = 16


@dataclass(frozen=True)
class Ratio:
    """The logarithm of one encoded column over another. Each of the `shifts` keeps a column above 0."""

    columns: Integers
    shifts: Floats

    def __call__(self, X: Floats) -> Floats:
        return np.log(np.maximum(X[:, self.columns], 0) + self.shifts) @ np.array([1.0, -1.0])


class Space(NamedTuple):
    """Some `columns` of the inputs, each times its factor.

    Of d inputs, column j is the values of input j, and column d + j is its normal scores.
    """

    columns: Integers
    factors: Floats

    def __call__(self, inputs: Inputs) -> Floats:
        """Return the rows' points, of shape (n, len(columns))."""
        is_rank, positions = np.divmod(self.columns, inputs.values.shape[1])
        points = np.where(is_rank, inputs.ranks[:, positions], inputs.values[:, positions])
        return np.ascontiguousarray(points * self.factors)


@dataclass(frozen=True)
class NeighborTargets:
    """The training rows' `points` in a `space`, and their `targets`, of shape (n, m)."""

    space: Space
    points: Floats
    targets: Floats

    @property
    def counts(self) -> tuple[int, ...]:
        """The numbers of neighbours that are averaged. Many classes get fewer, since each adds features."""
        return NEIGHBOR_COUNTS if self.targets.shape[1] <= 2 else NEIGHBOR_COUNTS[2:3]

    @property
    def width(self) -> int:
        return len(self.counts) * self.targets.shape[1] + 1

    @cached_property
    def _index(self) -> LocalIndex:
        return LocalIndex(self.points, Euclidean(), Workers(1))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_index"}

    def __call__(self, queries: Floats, workers: Workers) -> Floats:
        """Return the mean targets of each count of neighbours, and the log of their mean distance."""
        k = min(self.counts[-1], len(self.points))
        distances, rows = self._index.nearest(queries, k, workers)
        means = [self.targets[rows[:, :count]].mean(axis=1) for count in self.counts]
        return np.column_stack([*means, np.log(distances.mean(axis=1) + 1e-6)])


@dataclass(frozen=True)
class LearnedFeatures:
    """The `ratios`, the targets of `neighbors`, and some `sparse_columns` as they are."""

    ratios: list[Ratio]
    neighbors: list[NeighborTargets]
    sparse_columns: Integers

    @property
    def width(self) -> int:
        return len(self.ratios) + len(self.sparse_columns) + sum(each.width for each in self.neighbors)

    def __call__(self, rows: Rows, inputs: Inputs, workers: Workers) -> Floats:
        """Return the features of new rows, of shape (n, width)."""
        near = [each(each.space(inputs), workers) for each in self.neighbors]
        return self.with_neighbors(rows, near)

    def with_neighbors(self, rows: Rows, near: list[Floats]) -> Floats:
        ratios = [ratio(rows.X) for ratio in self.ratios]
        return np.column_stack([*ratios, rows.sparse[:, self.sparse_columns].toarray(), *near]).astype(float)


@dataclass(frozen=True)
class FeatureSearch:
    """Looks for features that explain what a first model has missed.

    Attributes
    ----------
    targets, residuals : ndarray of shape (n, n_outputs)
        The training rows' targets, and what the first model leaves of them.
    importances : ndarray of shape (d,)
        That model's, for each of the inputs.
    folds : ndarray of shape (n,)
        A row has no neighbour in its own fold.
    """

    rows: Rows
    inputs: Inputs
    targets: Floats
    residuals: Floats
    importances: Floats
    folds: Integers
    random: np.random.Generator
    workers: Workers

    def learn(self, quantities: dict[int, int], place: Space | None) -> tuple[LearnedFeatures, Floats]:
        """Return the features, and their cross-fitted values for the training rows.

        `quantities` gives, by input, the columns of `Rows.X` that may be in a ratio.
        """
        found = [self._neighbor_targets(space) for space in self._spaces(place)] if np.ptp(self.folds) else []
        neighbors = [model for model, _ in found]
        features = LearnedFeatures(self._ratios(quantities), neighbors, self._sparse_columns())
        return features, features.with_neighbors(self.rows, [values for _, values in found])

    @cached_property
    def _strong(self) -> list[int]:
        """The inputs that matter at all, the most important first."""
        order = np.argsort(-self.importances, kind="stable")[: 4 * STRONG_COLUMNS]
        return order[self.importances[order] > 0].tolist()

    @cached_property
    def _measured(self) -> list[int]:
        """Those of them that have many values."""
        values = self.inputs.values[sample_rows(len(self.folds), PROBED_ROWS)]
        return [column for column in self._strong if len(np.unique(values[:, column])) >= FEWEST_VALUES]

    def _ratios(self, quantities: dict[int, int]) -> list[Ratio]:
        """Return the ratios that explain more than either of their columns does."""
        rows = sample_rows(len(self.folds), 3 * PROBED_ROWS)
        X, targets, residuals = self.rows.X[rows], self.targets[rows], self.residuals[rows]
        plain = [quantities[column] for column in self._measured if column in quantities]
        positive = [column for column in plain if X[:, column].min() >= 0][:STRONG_COLUMNS]
        shifts = {column: shift_for_logs(X[:, column]) for column in positive}
        alone = {column: explained_variance(X[:, column], targets) for column in positive}
        gains = []
        for a, b in combinations(positive, 2):
            ratio = Ratio(np.array([a, b]), np.array([shifts[a], shifts[b]]))
            values = ratio(X)
            gain = max(explained_variance(values, targets) - max(alone[a], alone[b]), 0)
            gains.append((gain / 4 + explained_variance(values, residuals), ratio))
        least = SIGNIFICANCE * np.sqrt(2 * N_BINS) / len(rows) * residuals.var(axis=0).sum()
        return [
            ratio for gain, ratio in sorted(gains, key=lambda pair: -pair[0])[:MOST_RATIOS] if gain > least
        ]

    def _spaces(self, place: Space | None) -> list[Space]:
        """Return the place, or else the best pair of columns; and the best set of the strongest ones."""
        d = len(self.importances)
        paired = [] if place else self._measured[:PAIRED_COLUMNS]
        pairs = [Space(d + np.array(pair), np.ones(2)) for pair in combinations(paired, 2)]
        leading = [np.array(self._strong[:count]) for count in NEIGHBOR_COLUMNS if self._strong[count // 2 :]]
        sets = [Space(d + columns, self.importances[columns] ** 0.25) for columns in leading]
        best = [place] if place else []
        for spaces in filter(None, [pairs, sets]):
            scores = [self._likeness_of_neighbors(space(self.inputs)) for space in spaces]
            if max(scores) > SIGNIFICANCE:
                best.append(spaces[np.argmax(scores)])
        return best

    def _likeness_of_neighbors(self, points: Floats) -> float:
        """Return how many standard errors the residuals' covariance with their neighbours' is above 0."""
        is_even = np.unique(self.folds, return_inverse=True)[1] % 2 == 0
        known, asked = (self.random.permutation(np.flatnonzero(half)) for half in (is_even, ~is_even))
        asked = asked[:PROBED_ROWS]
        index = LocalIndex(points[known], Euclidean(), self.workers)
        _, nearest = index.nearest(points[asked], min(PROBED_NEIGHBORS, len(known)), self.workers)
        products = np.sum(self.residuals[asked] * self.residuals[known[nearest]].mean(axis=1), axis=1)
        return float(products.sum() / (np.linalg.norm(products) + 1e-300))

    def _neighbor_targets(self, space: Space) -> tuple[NeighborTargets, Floats]:
        points = space(self.inputs)
        targets = np.hstack([self.targets, self.residuals]) if self.targets.shape[1] == 1 else self.targets
        order = self.random.permutation(
            len(points)
        )  # Ties go to the first rows, which may be sorted by target.
        model = NeighborTargets(space, points[order], targets[order])
        values = np.empty((len(points), model.width))
        for fold in np.unique(self.folds):
            others = order[self.folds[order] != fold]
            of_others = NeighborTargets(space, points[others], targets[others])
            values[self.folds == fold] = of_others(points[self.folds == fold], self.workers)
        return model, values

    def _sparse_columns(self) -> Integers:
        """Return the sparse features that correlate most with the targets."""
        features = self.rows.sparse
        covariances = features.T @ (self.targets - self.targets.mean(axis=0)).astype(np.float32)
        sizes = np.bincount(features.indices, np.square(features.data), features.shape[1])
        strengths = np.square(covariances).sum(axis=1) / (sizes + 1e-12)
        return np.sort(np.argsort(-strengths, kind="stable")[:MOST_SPARSE])


def shift_for_logs(values: Floats) -> float:
    """Return what to add to non-negative values before taking logs: next to nothing, unless some are 0."""
    positive = values[values > 0]
    least = float(np.quantile(positive, 0.01, method="lower")) if len(positive) else 1.0
    return least if len(positive) < len(values) else least / 100


def explained_variance(values: Floats, targets: Floats) -> float:
    """Return the variance of `targets`, of shape (n, m), that ranges of some values explain beyond chance."""
    edges = np.unique(np.quantile(values, np.arange(1, N_BINS) / N_BINS, method="lower"))
    ranges = np.searchsorted(edges, values)
    sizes = np.bincount(ranges)
    centred = targets - targets.mean(axis=0)
    between = sum(np.sum(np.square(np.bincount(ranges, each)) / np.maximum(sizes, 1)) for each in centred.T)
    return float(between - (np.count_nonzero(sizes) - 1) * centred.var(axis=0).sum()) / len(values)
