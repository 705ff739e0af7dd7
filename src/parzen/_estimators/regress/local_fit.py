"""Weighted means and lines, fitted afresh to the rows that each query's kernel reaches.

See Fan (1992), Design-adaptive nonparametric regression. A line adds a correction to the weighted mean: its
slope times the query's offset from the rows' weighted centre. Where the rows hardly spread in the direction
of that offset, the correction is mostly noise. So once the offset passes `FARTHEST_OFFSET` of the rows' own
standard deviations, the correction fades, and it never exceeds so many standard deviations of their targets.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from parzen._data.samples import Samples
from parzen._engine import Floats, Index, Integers, LeftOut, Workers
from parzen._estimators.neighbors.widening import Within, within_in_batches
from parzen._estimators.regress.base import as_columns
from parzen._jit.entry_points import compiled
from parzen._jit.lanes import load, total
from parzen._jit.structs import Compiled
from parzen.windows import Window

FARTHEST_OFFSET = 10.0
RIDGE = 1e-11  # Added to each scaled variance. It is only there so that collinear rows can be solved for.
LEAST_RTOL = 1e-16
TILE = 64
MOMENTS_AT_ONCE = 2_000_000
MOST_PAIRS = 16_000_000  # In a batch, even if its queries reach far more rows than those before them did.
FEW_QUERIES = 16  # Smaller batches would spend their time on the calls.


class HeldOut(NamedTuple):
    """Queries that are the samples at `rows`, each with only the `rest` of its own weight."""

    rows: Integers
    rest: Floats


@dataclass(frozen=True)
class LocalFit:
    """Labelled samples in an index, with the kernel and the degree to fit.

    The kernel is followed until it has fallen by `spare_nats` more than the tolerance asks.
    """

    samples: Samples
    index: Index
    window: Window
    degree: int
    spare_nats: float = 0.0

    def predict(self, queries: Floats | HeldOut, width: float, rtol: float, workers: Workers) -> Floats:
        """Return predictions of shape (n_queries, n_outputs), with NaN where no row is in reach."""
        asked: Any = LeftOut(queries.rows) if isinstance(queries, HeldOut) else queries
        positions = np.asarray(
            self.index.points[asked.rows] if isinstance(queries, HeldOut) else queries, float
        )
        distances, rows = self.index.nearest(asked, 1, workers)
        nearest = distances[:, 0]
        with np.errstate(over="ignore"):
            log_peaks = self.window._compiled_log_heights(nearest / width)
            # Beyond these radii, all the weight would add under rtol of the nearest row's weight.
            nats = np.log(self.samples.size / self._least_weight(rows[:, 0]) / max(rtol, LEAST_RTOL))
            nats += self.spare_nats
            radii = np.where(log_peaks > -np.inf, width * self.window._radii_at(log_peaks - nats), 0)
        radii = np.maximum(radii, nearest) * (1 + 1e-12)
        n_columns = positions.shape[1] * self.degree + 1
        most = max(MOMENTS_AT_ONCE // n_columns**2, 1)
        most = min(most, max(MOST_PAIRS // len(self.index.points), FEW_QUERIES))
        parts = []
        for found in within_in_batches(self.index, asked, radii, workers, most):
            weights = self.samples.weight_of(found.rows)
            if isinstance(queries, HeldOut):
                found, weights = found.with_own_rows(
                    queries.rows[found.span], queries.rest[found.span], weights
                )
            parts.append(
                self._fit(
                    found, self._weights(found, weights, width, workers), positions[found.span], workers
                )
            )
        return np.concatenate(parts)

    def _least_weight(self, rows: Integers) -> Floats | float:
        """Return the weight of one observation of each row, so that counts reach as far as copies would."""
        return 1.0 if self.samples.are_counts else self.samples.weight_of(rows)

    def _weights(self, found: Within, sample_weights: Floats, width: float, workers: Workers) -> Floats:
        """Return the rows' weights, of which each query's greatest is about 1, however far it is."""
        weights = np.empty(len(sample_weights))
        sample_weights = np.ascontiguousarray(sample_weights)

        def weigh(span: slice) -> None:
            offsets = found.offsets[span.start : span.stop + 1]
            _weigh(
                self.window,
                self.window.reach == math.inf,
                width,
                found.distances,
                sample_weights,
                offsets,
                weights,
            )

        n_queries = len(found.offsets) - 1
        workers.spans(weigh, n_queries, 10 * len(sample_weights) / n_queries + 1)
        return weights

    def _fit(self, found: Within, weights: Floats, positions: Floats, workers: Workers) -> Floats:
        rows = found.rows
        points = self.index.points
        targets = self.samples.labels
        if not isinstance(points, np.ndarray):  # Fetch from the shards only the rows that are needed.
            needed, rows = np.unique(rows, return_inverse=True)
            points = points[needed]
            targets = targets[needed]
        d = positions.shape[1] * self.degree
        moments = _Moments(points, np.ascontiguousarray(as_columns(targets)), d, rows, weights, found.offsets)
        size = moments.means.shape[1]

        def add_up(span: slice) -> None:
            _add_up(moments, span.start, span.stop, np.zeros((size + 1, TILE)))

        workers.spans(add_up, len(positions), (size + d * size) * len(rows) / len(positions) + 1)
        means = moments.origins[:, d:] + moments.means[:, d:]
        if not d:
            return means
        offsets = positions[:, :d] - moments.origins[:, :d] - moments.means[:, :d]
        return means + _corrections(offsets, moments.products)


def _corrections(offsets: Floats, products: Floats) -> Floats:
    """Return the lines' rises over `offsets`, of shape (n_queries, d), given the weighted covariances."""
    d = offsets.shape[1]
    diagonal = np.arange(d)
    with np.errstate(all="ignore"):  # No row in reach, or an overflow, gives NaN and so no correction.
        units = np.hypot(np.sqrt(products[:, diagonal, diagonal]), offsets)
        units[units == 0] = 1
        covariances = np.triu(products[:, :, :d]) / units[:, None, :] / units[:, :, None]
        covariances = np.nan_to_num(
            covariances + np.triu(covariances, 1).transpose(0, 2, 1), posinf=0, neginf=0
        )
        covariances[:, diagonal, diagonal] += RIDGE
        offsets = np.nan_to_num(offsets / units)
        solved = np.linalg.solve(covariances, offsets[:, :, None])[:, :, 0]
        squared_offsets = np.einsum("ij,ij->i", solved, offsets)
        rises = np.einsum("ij,ijk->ik", solved / units, products[:, :, d:])
        fading = np.minimum(FARTHEST_OFFSET**2 / squared_offsets, 1)[:, None]
        return np.nan_to_num(rises * fading, posinf=0, neginf=0)


@compiled
def _weigh(
    window: Window,
    has_tail: bool,
    width: float,
    distances: Floats,
    sample_weights: Floats,
    offsets: Integers,
    weights: Floats,
) -> None:
    for query in range(len(offsets) - 1):
        top = -math.inf
        for i in range(offsets[query], offsets[query + 1]):
            weights[i] = window._log_height(distances[i] / width)
            top = max(top, weights[i])
        for i in range(offsets[query], offsets[query + 1]):
            # If even the log of a kernel with a tail underflows, only the nearest rows were found: all count.
            weights[i] = sample_weights[i] * (
                math.exp(weights[i] - top) if top > -math.inf else 1.0 * has_tail
            )


class _Moments(Compiled):
    """Each query's weighted `means` of `d` features and then of the targets, and their covariances.

    The means are counted from the `origins`. The `products` are those of each feature with itself and with
    all that follow.
    """

    def __init__(
        self, points: Floats, targets: Floats, d: int, rows: Integers, weights: Floats, offsets: Integers
    ) -> None:
        self.points = points
        self.targets = targets
        self.d = d
        self.rows = rows
        self.weights = weights
        self.offsets = offsets
        self.means = np.zeros((len(offsets) - 1, d + targets.shape[1]))
        self.origins = np.zeros_like(self.means)
        self.products = np.zeros((len(offsets) - 1, d, self.means.shape[1]))

    def value(self, row: int, column: int) -> float:
        return self.points[row, column] if column < self.d else self.targets[row, column - self.d]


@compiled
def _add_up(moments: _Moments, first_query: int, last_query: int, tile: Floats) -> None:
    """Fill some queries' moments. `tile` is scratch space for `TILE` rows' columns, then their weights."""
    size = len(tile) - 1
    for query in range(first_query, last_query):
        start = moments.offsets[query]
        stop = moments.offsets[query + 1]
        means = moments.means[query]
        origins = moments.origins[query]
        total_weight = 0.0
        heaviest = start
        for i in range(start, stop):
            total_weight = total_weight + moments.weights[i]
            heaviest = i if moments.weights[i] > moments.weights[heaviest] else heaviest
        if total_weight == 0:
            for column in range(size):
                means[column] = math.nan
            continue
        for column in range(size):
            # Summing gaps from one of the rows means that an offset costs no digits, and equal values give 0.
            origin = moments.value(moments.rows[heaviest], column)
            shift = 0.0
            for i in range(start, stop):
                shift = shift + moments.weights[i] * (moments.value(moments.rows[i], column) - origin)
            origins[column] = origin
            means[column] = shift / total_weight
        for first in range(start, stop if moments.d else start, TILE):
            for lane in range(TILE):
                i = min(first + lane, stop - 1)
                tile[size, lane] = moments.weights[i] / total_weight if first + lane < stop else 0.0
                for column in range(size):
                    tile[column, lane] = (
                        moments.value(moments.rows[i], column) - origins[column] - means[column]
                    )
            for feature in range(moments.d):
                weighted = load(tile, feature * TILE, TILE) * load(tile, size * TILE, TILE)
                for column in range(feature, size):
                    moments.products[query, feature, column] += total(
                        weighted * load(tile, column * TILE, TILE)
                    )
