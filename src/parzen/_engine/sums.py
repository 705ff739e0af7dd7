"""The weighted sum of a window over each group's samples, in log space.

A sample is left out only if all the weight, placed at its distance, would add less than the
tolerance times the sum so far. Nothing is ever subtracted.
"""

import math
from dataclasses import dataclass

import numpy as np

from .._compile.functions import LOG2_E, ROUGH_ERROR, exp2, rough_exp2
from .._compile.lanes import bits, flags, largest, load, total, where
from .._compile.vectors import Lanes
from ..metrics import Metric
from ..windows import Window
from .arrays import Floats
from .walk import SLACK, TILE, Rule, Search

ROUNDING = 2.0**-53
HEADROOM = 40.0  # How many nats a term may exceed the scale before the sum is rescaled.
LOWEST = -float(np.finfo(float).max)


@dataclass(frozen=True)
class SumRequest:
    """What to sum, and how well.

    With `pooled`, each group's error is within `rtol` of all the groups' total, which is enough for
    class probabilities; otherwise of its own sum.
    """

    window: Window
    width: float
    rtol: float
    pooled: bool


def edge_key(metric: Metric, window: Window, width: float) -> float:
    """Return the greatest key inside the window, so that its edge falls where division puts it."""

    def inside(key: float) -> bool:
        radius = metric._distance(key) / width
        return radius <= window.reach if window._includes_edge else radius < window.reach

    key = float(metric._key_at(window.reach * width))
    if key == math.inf:
        return key
    low, high = key / SLACK, key * SLACK
    while low < (middle := low + (high - low) / 2) < high:
        low, high = (middle, high) if inside(middle) else (low, middle)
    return low


class Sums(Rule):
    """Holds each sum as `sums * exp(scales)`, with the scale near its largest term."""

    def __init__(
        self, search: Search, request: SumRequest, edge: float, weights: Floats, masses: Floats, out: Floats
    ) -> None:
        self.window, self.width, self.edge, self.pooled = request.window, request.width, edge, request.pooled
        self.weights, self.out = weights, out  # The weights are by slot.
        self.rough = request.rtol >= 10 * ROUGH_ERROR
        self.spare = max(0.8 * request.rtol, ROUNDING)
        self.masses = np.full(len(masses), masses.sum()) if request.pooled else masses
        shape = len(masses), search.lanes
        self.limits, self.sums, self.scales, self.milestones = np.zeros((4, *shape))

    def limits_at(self, group: int) -> int:
        return 0 if self.pooled else group * self.limits.shape[1]

    def begin(self, search: Search, count: int) -> None:
        for group in range(len(self.masses)):
            for lane in range(count):
                self.limits[group, lane] = self.edge
                self.scales[group, lane] = LOWEST if self.window._in_logs else 0.0
                self.sums[group, lane] = self.milestones[group, lane] = 0.0

    def absorb(self, search: Search, group: int, lane: int, first_slot: int, keys: Lanes, valid: int) -> None:
        row = 0 if self.pooled else group
        valid &= bits(keys <= self.limits[row, lane])
        if not valid:
            return
        terms = self.window._evaluate(search.metric._radius(keys, 1 / self.width))
        if self.window._in_logs:
            if valid & bits(terms > self.scales[group, lane] + HEADROOM):
                self.rescale(group, lane, largest(where(flags(valid, TILE), terms, LOWEST)))
            powers = (terms - self.scales[group, lane]) * LOG2_E
            terms = rough_exp2(powers) if self.rough else exp2(powers)
        terms = where(flags(valid, TILE), terms * load(self.weights, first_slot, TILE), 0.0)
        so_far = self.sums[group, lane] + total(terms)
        self.sums[group, lane] = so_far
        if self.window._in_logs and so_far > self.milestones[group, lane]:
            self.milestones[group, lane] = 1.5 * so_far
            level = math.log(self.spare * so_far / self.masses[group]) + self.scales[group, lane]
            limit = search.metric._key_at(self.window._radius_at(level) * self.width) * SLACK
            self.limits[row, lane] = min(self.limits[row, lane], limit)

    def rescale(self, group: int, lane: int, scale: float) -> None:
        self.sums[group, lane] *= math.exp(self.scales[group, lane] - scale)
        self.scales[group, lane], self.milestones[group, lane] = scale, 0.0

    def finish(self, search: Search, count: int) -> None:
        for lane in range(count):
            for group in range(len(self.masses)):
                self.out[search.ids[lane], group] = (
                    math.log(self.sums[group, lane]) + self.scales[group, lane]
                )
