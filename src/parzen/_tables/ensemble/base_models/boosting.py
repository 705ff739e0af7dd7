"""Gradient boosting, by scikit-learn: Friedman (2001), Greedy function approximation.

It sees the numbers' normal scores, the target encoding of each category of many levels, and the learned
features. Of a wide table it sees only the columns that a short first run, or the additive model, used.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from parzen._engine import Floats, Integers, Workers, sample_rows
from parzen._tables.ensemble.base_models.glm import Response
from parzen._tables.ensemble.base_models.inputs import Inputs
from parzen._tables.ensemble.base_models.trees import Trees, outputs_of, read_trees
from parzen._tables.ensemble.serial import serial_openmp

MOST_COLUMNS = 48
MOST_SCREENED = 400
SCREENED_CELLS = 1_000_000
SCREENING_TREES = 30
MOST_TREES = 900
ROWS_PER_TREE = 25  # So that the effort is in proportion to the table.
FEWEST_ROUNDS = 15
FEWEST_ROWS_TO_STOP_EARLY = 400  # Fewer cannot spare any, and get a fixed number of small trees.
FEW_TREES = 24
FEATURE_SHARE = 0.4  # Each split chooses among this share of the features.
N_QUANTILES = 222  # With the even steps, they make as many bins as scikit-learn allows.
N_STEPS = 32
BINNED_ROWS = 20_000
PRIOR_ROWS = 5  # Target encoding smooths each level's mean with this many rows of the overall mean.


@dataclass(frozen=True)
class Boosting:
    """The `trees`, the `columns` of the features that they were grown on, and the categories' encodings."""

    trees: Trees
    columns: Integers
    tables: list[Floats]

    def __call__(self, inputs: Inputs, learned: Floats, workers: Workers) -> Floats:
        """Return the logits, or the standardised predictions, of shape (n, n_outputs)."""
        features = np.hstack([inputs.ranks, look_up(self.tables, inputs.codes), learned])
        return outputs_of(self.trees, features[:, self.columns], workers)


class BoostingFit(NamedTuple):
    """A `model`, its `outputs` for the training rows, and the `gains` of its splits on each of the inputs."""

    model: Boosting
    outputs: Floats
    gains: Floats


class BoostingData:
    """Prepares the training rows' features, and then fits any number of models on them.

    Parameters
    ----------
    learned : ndarray of shape (n, m)
        The cross-fitted values of the `LearnedFeatures`.
    folds : ndarray of shape (n,)
        For target encoding.
    hints : ndarray of shape (d,)
        Another model's importances.
    """

    def __init__(
        self,
        inputs: Inputs,
        learned: Floats,
        response: Response,
        level_counts: list[int],
        folds: Integers,
        hints: Floats,
    ) -> None:
        self.tables, cross_fitted = encode_targets(inputs.codes, level_counts, response.targets, folds)
        features = np.hstack([inputs.ranks, cross_fitted, learned])
        n, width = features.shape
        self.width = width
        self.d = len(hints)
        self.columns = np.arange(width)
        if width > MOST_COLUMNS and features.size > SCREENED_CELLS / 5 and n >= FEWEST_ROWS_TO_STOP_EARLY:
            self.columns = _screen(features, response, np.r_[hints, np.zeros(width - self.d)])
        self.features = features[:, self.columns]

    def fit(
        self, response: Response, stops: NDArray[np.bool_], refits: bool, n_ignored: int = 0, **settings: Any
    ) -> BoostingFit:
        """Stop early by the rows marked in `stops`, if any. A model that `refits` then learns from those too.

        It does not see the last `n_ignored` of the learned features. The `settings` are scikit-learn's.
        """
        model = _booster_for(response).set_params(**settings)
        stops = stops & np.isin(response.labels, response.labels[~stops])
        is_seen = self.columns < self.width - n_ignored
        is_seen[0] = True  # scikit-learn needs one.
        columns, features = self.columns[is_seen], self.features[:, is_seen]
        trees, gains = _grow(model, features, response, stops)
        if refits and stops.any():
            trees, gains = _grow(model.set_params(max_iter=model.n_iter_), features, response, stops & False)
        of_inputs: Any = np.bincount(columns, gains, self.d)[: self.d]
        return BoostingFit(
            Boosting(trees, columns, self.tables),
            outputs_of(trees, features, Workers(1)),
            of_inputs,
        )


def _booster_for(response: Response) -> Any:
    """Return a booster whose effort is in proportion to the table."""
    n, n_outputs = response.targets.shape
    if n < FEWEST_ROWS_TO_STOP_EARLY:
        n_rounds = max(FEW_TREES // n_outputs, 6)
        return _booster(response, n_rounds, 4, rate=min(5 / n_rounds, 0.5), least_rows=min(n // 8 + 1, 10))
    n_leaves = tree_size(n)
    if response.y is not None:  # A numeric target is less noisy than labels, and repays more trees.
        n_rounds = int(np.clip(n // 2, 300, MOST_TREES))
        model = _booster(response, n_rounds, n_leaves, 0.07, least_rows=8, patience=30)
    elif n_outputs == 1:  # A rare class needs small leaves, and patience, since it has few validation rows.
        n_leaves = int(np.clip(np.sqrt(n) / 5, 6, 31))
        model = _booster(response, int(np.clip(n // 5, 150, MOST_TREES)), n_leaves, 0.06, 10, patience=20)
    else:
        n_rounds = max(min(n // ROWS_PER_TREE, MOST_TREES) // n_outputs, FEWEST_ROUNDS)
        model = _booster(response, n_rounds, n_leaves, rate=0.1 + 0.025 * min(n_outputs, 8))
    return model.set_params(max_features=FEATURE_SHARE)


def tree_size(n_rows: int) -> int:
    """Return the usual number of leaves."""
    return int(np.clip(np.sqrt(n_rows) / 9, 6, 24))


def _screen(features: Floats, response: Response, hints: Floats) -> Integers:
    """Return the columns that matter most, ascending."""
    if features.shape[1] > MOST_SCREENED:  # scikit-learn has a fixed cost for each column.
        targets = response.targets - response.targets.mean(axis=0)
        associations = np.square(features.T @ targets).sum(axis=1) / (features.var(axis=0) + 1e-12)
        kept = np.sort(np.lexsort([-associations, hints == 0])[:MOST_SCREENED])
        return kept[_screen(features[:, kept], response, hints[kept])]
    rows = sample_rows(len(features), max(SCREENED_CELLS // features.shape[1], 1000))
    rows = np.union1d(rows, np.unique(response.labels, return_index=True)[1])
    part = Response(response.labels[rows], None if response.y is None else response.y[rows])
    model = _booster(part, max(SCREENING_TREES // part.n_outputs, 5), n_leaves=8, rate=0.3)
    _, gains = _grow(model, features[rows], part, np.zeros(len(rows), bool))
    shares = gains / (gains.sum() or 1) + hints / (hints.sum() or 1)
    order = np.argsort(-shares, kind="stable")
    # Where many columns matter a little, as an image's pixels do, more are kept.
    count = np.searchsorted(np.cumsum(shares[order]), 0.9 * shares.sum())
    return np.sort(order[: int(np.clip(count, MOST_COLUMNS, 2 * MOST_COLUMNS))])


def _booster(
    response: Response, n_rounds: int, n_leaves: int, rate: float, least_rows: int = 20, patience: int = 6
) -> Any:
    kind = HistGradientBoostingClassifier if response.y is None else HistGradientBoostingRegressor
    return kind(
        learning_rate=rate,
        max_iter=n_rounds,
        max_leaf_nodes=n_leaves,
        min_samples_leaf=least_rows,
        l2_regularization=1.0,
        categorical_features=None,
        n_iter_no_change=patience,
        tol=1e-4 if response.y is None else 1e-5,
        random_state=0,
    )


def _grow(model: Any, features: Floats, response: Response, stops: Any) -> tuple[Trees, Floats]:
    """Fit a booster, which stops early by the rows marked in `stops`, if there are any."""
    # Binning here spares scikit-learn its slow search for quantiles.
    edges = np.array([_bin_edges(values) for values in features[sample_rows(len(features), BINNED_ROWS)].T])
    bins = np.transpose([np.searchsorted(*pair) for pair in zip(edges, features.T, strict=True)]).astype(
        float
    )
    y = response.labels if response.y is None else response.y
    validation = {"X_val": bins[stops], "y_val": y[stops]} if stops.any() else {}
    with serial_openmp():
        model.set_params(early_stopping=bool(validation)).fit(bins[~stops], y[~stops], **validation)
    trees, gains = read_trees(model)
    splits = trees.features >= 0
    trees.values[splits] = edges[trees.features[splits], trees.values[splits].astype(int)]
    return trees, gains


def _bin_edges(values: Floats) -> Floats:
    """Return ascending edges, each halfway between two values. Some may be equal.

    Quantiles find a threshold closely where the rows are many, and even steps resolve the tails.
    """
    ordered = np.sort(values)
    distinct = np.unique(ordered)
    marks = distinct
    if len(distinct) > N_QUANTILES + N_STEPS:
        quantiles = ordered[np.arange(1, N_QUANTILES + 1) * len(ordered) // (N_QUANTILES + 1)]
        marks = np.sort(np.r_[quantiles, np.linspace(ordered[0], ordered[-1], N_STEPS)])
    below = np.searchsorted(distinct, marks, "right") - 1
    edges = (distinct[below] + distinct[np.minimum(below + 1, len(distinct) - 1)]) / 2
    return np.pad(edges, (0, N_QUANTILES + N_STEPS - len(edges)), "edge")


def encode_targets(
    codes: Integers, level_counts: list[int], targets: Floats, folds: Integers
) -> tuple[list[Floats], Floats]:
    """Encode `codes`, of shape (n, n_coded), by each level's mean of `targets`, of shape (n, n_outputs).

    Return each category's table, of shape (n_levels + 1, n_outputs), and the rows' features. A row gets the
    means of the other folds, so that its own target does not show in its feature. See Micci-Barreca (2001),
    A preprocessing scheme for high-cardinality categorical attributes.
    """

    def learn(rows: Integers) -> list[Floats]:
        centred = targets[rows] - targets[rows].mean(axis=0)
        tables = []
        for column, count in zip(codes[rows].T, level_counts, strict=True):
            levels = column % (count + 1)  # A code of -1 is the last.
            sums = np.array([np.bincount(levels, values, count + 1) for values in centred.T]).T
            tables.append(sums / (np.bincount(levels, minlength=count + 1) + PRIOR_ROWS)[:, None])
        return tables

    cross_fitted = np.zeros((len(codes), len(level_counts) * targets.shape[1]))
    for fold in np.unique(folds):
        others = np.flatnonzero(folds != fold)
        if len(others) and level_counts:
            cross_fitted[folds == fold] = look_up(learn(others), codes[folds == fold])
    return learn(np.arange(len(codes))), cross_fitted


def look_up(tables: list[Floats], codes: Integers) -> Floats:
    """Return the features of new rows, of shape (n, n_coded * n_outputs)."""
    parts = [table[column] for table, column in zip(tables, codes.T, strict=True)]
    return np.hstack([np.empty((len(codes), 0)), *parts])
