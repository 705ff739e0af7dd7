"""Ways to keep neighbours in order of (distance, row)."""

from typing import Any

from numpy.typing import NDArray

from .._compile.lanes import flags, join, load, part, splat, store, where
from .._compile.options import helper
from .arrays import Floats

RUN = 8


@helper
def precedes(distance: Any, row: Any, other_distance: Any, other_row: Any) -> Any:
    return (distance < other_distance) | ((distance == other_distance) & (row < other_row))


@helper
def insert_sorted(
    distances: Floats, rows: Floats, start: int, stop: int, distance: float, row: float
) -> None:
    """Insert into a short sorted list, whose last entry falls off, with no branch to mispredict."""
    earlier_distances, earlier_rows, earlier_stays = splat(-1.0, RUN), splat(0.0, RUN), flags(-1, RUN)
    for at in range(start, stop, RUN):
        old_distances, old_rows = load(distances, at, RUN), load(rows, at, RUN)
        left_distances = part(join(earlier_distances, old_distances), 7, RUN)
        left_rows = part(join(earlier_rows, old_rows), 7, RUN)
        stays = precedes(old_distances, old_rows, distance, row)
        left_stays = part(join(earlier_stays, stays), 7, RUN)
        store(distances, at, where(stays, old_distances, where(left_stays, distance, left_distances)))
        store(rows, at, where(stays, old_rows, where(left_stays, row, left_rows)))
        earlier_distances, earlier_rows, earlier_stays = old_distances, old_rows, stays


@helper
def replace_top(distances: Floats, rows: NDArray[Any], at: int, size: int, distance: float, row: Any) -> None:
    """Put an entry in place of the one at `at` in a heap whose farthest entry is on top."""
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size:
            child += precedes(distances[child], rows[child], distances[child + 1], rows[child + 1])
        if not precedes(distance, row, distances[child], rows[child]):
            break
        distances[at], rows[at], at = distances[child], rows[child], child
    distances[at], rows[at] = distance, row


@helper
def heap_sort(distances: Floats, rows: NDArray[Any]) -> None:
    for at in range(len(rows) // 2 - 1, -1, -1):
        replace_top(distances, rows, at, len(rows), distances[at], rows[at])
    for end in range(len(rows) - 1, 0, -1):
        distance, row = distances[end], rows[end]
        distances[end], rows[end] = distances[0], rows[0]
        replace_top(distances, rows, 0, end, distance, row)
