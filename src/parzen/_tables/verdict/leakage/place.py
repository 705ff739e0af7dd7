"""Signs that nearby rows are alike, and the regions that are then held out.

Such a model is sound for new rows among the known places, and promises too much for a new region: Roberts
and others (2017), Cross-validation strategies for data with temporal, spatial, hierarchical, or phylogenetic
structure.
"""

import math

import numpy as np

from parzen._engine import Floats, Integers, LeftOut, LocalIndex, sample_rows
from parzen._tables.verdict.assessment import Assessment
from parzen._tables.verdict.leakage.given_columns import GivenColumns, targets_of
from parzen.metrics import Euclidean

FEWEST_ROWS = 200
SAMPLED_ROWS = 5000
LEAST_CORRELATION = 0.1
MOST_HALVINGS = 6
FEWEST_HALVINGS = 4
REGION_ROWS = 100


def suspect_regions(found: Assessment, given: GivenColumns) -> Integers | None:
    """Return each row's region, if the nearest rows' targets are alike. A row with no place is alone."""
    if given.place is None:
        return None
    points = given.table.iloc[:, list(given.place)].to_numpy(float, na_value=np.nan)
    rows = np.flatnonzero(np.isfinite(points).all(axis=1))
    if len(rows) < FEWEST_ROWS:
        return None
    points = np.ascontiguousarray(points[rows])
    workers = found.held_out.workers
    probed = sample_rows(len(rows), SAMPLED_ROWS)
    _, nearest = LocalIndex(points, Euclidean(), workers).nearest(LeftOut(probed), 1, workers)
    targets = targets_of(found.task, rows)
    targets = targets - targets.mean(axis=0)
    correlation = np.sum(targets[probed] * targets[nearest[:, 0]]) / (
        np.square(targets[probed]).sum() + 1e-12
    )
    if correlation < max(LEAST_CORRELATION, 3 / math.sqrt(len(probed))):
        return None
    groups = len(found.task.X) + np.arange(len(found.task.X))
    groups[rows] = compact_regions(points)
    return np.unique(groups, return_inverse=True)[1]


def compact_regions(points: Floats) -> Integers:
    """Return each point's rectangle, as in a k-d tree. Each holds about as many points."""
    regions = np.zeros(len(points), np.int64)
    for _ in range(int(np.clip(math.log2(len(points) / REGION_ROWS), FEWEST_HALVINGS, MOST_HALVINGS))):
        regions *= 2
        for region in np.unique(regions):
            rows = np.flatnonzero(regions == region)
            values = points[rows, points[rows].std(axis=0).argmax()]
            middle = np.median(values)
            regions[rows] += values > middle if middle < values.max() else values == middle
    return regions
