"""The k best rows of one query, for kernels that offer the rows in ascending order.

It is a binary heap with the worst on top: Williams (1964), Algorithm 232. A later row never beats an equal
distance, so a row need be offered only if it is nearer than the top.
"""

import numpy as np

from parzen._engine.arrays import Floats, Integers
from parzen._jit.calls import helper

NO_ROW = 1 << 52  # And all above it. It comes after every row, as a float too.


def empty_heaps(n_queries: int, k: int) -> tuple[Floats, Integers]:
    """Return the distances and the rows, of shape (n_queries, k)."""
    return np.full((n_queries, k), np.inf), np.full((n_queries, k), NO_ROW)


@helper
def replace_worst(distances: Floats, rows: Integers, size: int, distance: float, row: int) -> None:
    """Put a row in place of the top of the heap that the first `size` entries make."""
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        other = min(child + 1, size - 1)
        is_level = distances[other] == distances[child]
        child = (
            other
            if (distances[other] > distances[child]) | (is_level & (rows[other] > rows[child]))
            else child
        )
        if distances[child] < distance or (distances[child] == distance and rows[child] < row):
            break
        distances[at] = distances[child]
        rows[at] = rows[child]
        at = child
    distances[at] = distance
    rows[at] = row


@helper
def sort_heap(distances: Floats, rows: Integers) -> None:
    """Leave the nearest first, and equal distances in row order."""
    for size in range(len(rows) - 1, 0, -1):
        worst_distance = distances[0]
        worst_row = rows[0]
        replace_worst(distances, rows, size, distances[size], rows[size])
        distances[size] = worst_distance
        rows[size] = worst_row
