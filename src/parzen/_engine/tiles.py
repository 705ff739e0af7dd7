"""The tree route: each leaf is one tile, laid out [feature, lane], and measured in float64."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._compile.kernels import kernel
from .._compile.lanes import load, lowest_bit, splat
from ..metrics import Metric
from .arrays import Floats, Integers, aligned_zeros
from .scaling import Scaling
from .threads import Workers
from .tree import START, STOP, Tree, measure
from .walk import TILE, Rule, Search, Walk, first_bits


class TiledTree:
    def __init__(
        self, points: NDArray[Any], factors: Floats, groups: Integers | None, workers: Workers
    ) -> None:
        self.points, self.factors = points, factors
        self.tree = measure(Tree(points, factors, groups, TILE, workers), points, workers)
        self.tiles = lay_out(points, self.tree.rows, np.float64, workers)

    def walk(
        self, metric: Metric, scaling: Scaling, queries: Floats, own_slots: Integers, workers: Workers
    ) -> Walk:
        shared = self.tree, metric, scaling, self.points, queries, queries, own_slots, workers.stop
        return Walk(lambda: TileSearch(self.tiles, *shared), self.factors, workers)


def lay_out(table: NDArray[Any], rows: Integers, dtype: type, workers: Workers) -> NDArray[Any]:
    """Return the `rows` of a table by [tile, column, lane]. Empty slots hold zeros."""
    tiles, rows = aligned_zeros((len(rows) // TILE, table.shape[1], TILE), dtype), rows.reshape(-1, TILE)
    workers.spans(
        lambda span: _lay_out(table, rows[span], tiles[span]), len(tiles), TILE * (table.shape[1] + 4)
    )
    return tiles


@kernel
def _lay_out(table: NDArray[Any], rows: Integers, tiles: NDArray[Any]) -> None:
    for tile in range(len(tiles)):
        for lane in range(TILE):
            row = rows[tile, lane]
            if row >= 0:
                for column in range(table.shape[1]):
                    tiles[tile, column, lane] = table[row, column]


class TileSearch(Search):
    lanes = kin = 16
    keys_are_exact = True

    def __init__(self, tiles: Floats, *shared: Any) -> None:
        super().__init__(*shared)
        self.tiles = tiles

    def visit(self, rule: Rule, group: int, leaf: int, active: int) -> None:
        tiles, queries, first_slot = self.tiles, self.queries, self.tree.nodes[leaf, START]
        present, d = first_bits(self.tree.nodes[leaf, STOP] - first_slot), tiles.shape[1]
        while active:
            lane, active = lowest_bit(active), active & (active - 1)
            query, state = self.ids[lane], self.metric._start(splat(0.0, TILE))
            for feature in range(d):
                gap = load(tiles, first_slot * d + feature * TILE, TILE) - queries[query, np.uintp(feature)]
                state = self.metric._fold(state, self.scaling.scale(gap, feature))
            rule.absorb(
                self, group, lane, first_slot, self.metric._key(state), self.others(lane, first_slot, present)
            )
