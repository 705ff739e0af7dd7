"""Stored samples, and the choice of route to each answer."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..metrics import Euclidean, Metric, Minkowski, _FusedEuclidean, _Norm
from ..windows import Hypercube, Tophat, Window
from .arrays import Floats, Integers, extent
from .nearest import find_nearest
from .scaling import Dividing, Multiplying, Scaling
from .sums import SumRequest, Sums, edge_key
from .threads import Workers
from .tiles import TiledTree
from .walk import Walk
from .within import find_within

Built = TypeVar("Built")
NO_SLOTS = np.empty(0, np.int64)
SAFE_SIZES = 1e-100, 1e100  # Numbers whose squares, and sums of them, stay far from both ends of float64.
FEW_ROWS = 512  # So few that sums are made exact: there is nothing to save.


@dataclass(frozen=True)
class LeftOut:
    """As queries: stored rows, each of which is left out of its own answer."""

    rows: Integers

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: Any) -> "LeftOut":
        return LeftOut(self.rows[which])


Queries = NDArray[Any] | LeftOut


class Index:
    """Answers questions about `points`. It builds what a question needs when first asked.

    Parameters
    ----------
    points : ndarray of shape (n, d)
        Finite float32 or float64 coordinates, which the caller must not change afterwards.
    metric : Metric
    workers : Workers
    units : ndarray of shape (d,), optional
        What each feature's gaps are divided by.
    weights : ndarray of shape (n,), optional
        Positive weights for the sums.
    groups : ndarray of shape (n,), optional
        The sum that each row belongs to, numbered from 0 with none missing.
    """

    def __init__(
        self,
        points: NDArray[Any],
        metric: Metric,
        workers: Workers,
        units: Floats | None = None,
        weights: Floats | None = None,
        groups: Integers | None = None,
    ) -> None:
        self.points = np.require(points, None, ["C", "A"])
        # On a line all the norms agree, and the Euclidean one has the most routes.
        self.metric = Euclidean() if isinstance(metric, _Norm) and points.shape[1] == 1 else metric
        self.units, self.weights, self.groups = units, weights, groups
        self.low, self.high = extent(self.points, workers)
        self.factors = np.ones(points.shape[1]) if units is None else 1 / units
        self.span = float(np.max((self.high - self.low) * self.factors))
        self._built: dict[Any, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_built": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Arrays that come from a memory map need not be aligned.
        align = {
            name: np.require(value, None, ["C", "A", "E"])
            for name, value in state.items()
            if isinstance(value, np.ndarray)
        }
        vars(self).update(state | align)

    def nearest(self, queries: Queries, k: int, workers: Workers) -> tuple[Floats, Integers]:
        """Return the distances and rows of each query's `k` nearest, equal distances in row order."""
        distances, rows = find_nearest(self._walk(queries, self._safe_metric(), workers), k)
        if self.metric == Euclidean() and distances[:, -1].max() == math.inf:
            far = distances[:, -1] == math.inf
            distances[far], rows[far] = find_nearest(self._walk(queries[far], Minkowski(2), workers), k)
        return distances, rows

    def within(
        self, queries: Queries, radii: Floats, sort: bool, workers: Workers
    ) -> tuple[Floats, Integers, Integers]:
        """Return the distances and rows up to each query's radius, and where each query's run begins."""
        return find_within(self._walk(queries, self._safe_metric(radii.max()), workers), radii, sort)

    def log_sums(
        self,
        queries: Queries,
        window: Window,
        width: float,
        rtol: float,
        workers: Workers,
        pooled: bool = False,
    ) -> Floats:
        """Return log(sum of weight * profile(distance / width)) by [query, group]; see `SumRequest`."""
        if len(self.points) <= FEW_ROWS:
            rtol, pooled = 0.0, False
        return self._walk_sums(queries, SumRequest(window, float(width), float(rtol), pooled), workers)

    def _walk_sums(self, queries: Queries, request: SumRequest, workers: Workers) -> Floats:
        metric, units = self.metric, self.units
        if isinstance(metric, _Norm) and not SAFE_SIZES[0] < request.width < SAFE_SIZES[1]:
            units = request.width * (np.ones(len(self.factors)) if units is None else units)
            request = replace(request, width=1.0)
        if metric == Euclidean() and request.window.reach == math.inf:
            metric = _FusedEuclidean()
        scaling = _scaling(units, exact=isinstance(request.window, Tophat | Hypercube))
        walk = self._walk(queries, metric, workers, scaling)
        tree = walk.search.tree
        weights = self._once((tree, "weights"), lambda: self._weights_by_slot(tree.rows))
        masses, edge = self._once("masses", self._masses), edge_key(metric, request.window, request.width)
        out = np.empty((len(walk.order), len(masses)))
        walk.run(lambda search: Sums(search, request, edge, weights, masses, out))
        return out

    def _walk(
        self, queries: Queries, metric: Metric, workers: Workers, scaling: Scaling | None = None
    ) -> Walk:
        route = self._once("tree", lambda: TiledTree(self.points, self.factors, self.groups, workers))
        own_slots = NO_SLOTS
        if isinstance(queries, LeftOut):
            slots = self._once((route.tree, "slots"), route.tree.slots)
            own_slots = slots[queries.rows]
            queries = self.points[queries.rows]
        scaling = scaling or self._once("scaling", lambda: _scaling(self.units, exact=False))
        return route.walk(metric, scaling, np.require(queries, np.float64, ["C", "A"]), own_slots, workers)

    def _safe_metric(self, radius: float = 0.0) -> Metric:
        """Return the metric, in a slower form if squares could overflow or underflow."""
        extreme = 0 < self.span < SAFE_SIZES[0] or self.span > SAFE_SIZES[1] or radius > SAFE_SIZES[1]
        return Minkowski(2) if extreme and self.metric == Euclidean() else self.metric

    def _weights_by_slot(self, rows: Integers) -> Floats:
        return np.ones(len(rows)) if self.weights is None else self.weights[rows]

    def _masses(self) -> Floats:
        if self.groups is not None:
            return np.bincount(self.groups, self.weights).astype(float)
        return np.array([len(self.points) if self.weights is None else self.weights.sum()], float)

    def _once(self, name: Any, build: Callable[[], Built]) -> Built:
        # No lock, which a fork could leave held: at worst two threads build the same thing.
        return self._built[name] if name in self._built else self._built.setdefault(name, build())


def _scaling(units: Floats | None, exact: bool) -> Scaling:
    return Scaling() if units is None else Dividing(units) if exact else Multiplying(units)
