"""Arrays as kernels need them, and whole-array passes that NumPy makes slowly or on one core."""

import ctypes
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from parzen._engine.threads import CHUNKS, Workers
from parzen._jit.kernels import kernel
from parzen._jit.lanes import load, maximum, minimum, scratch, store

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
CACHE_LINE = 64
NO_WEIGHTS = np.empty(0)
"""In a kernel, it stands for weights of 1."""

NUMBERS_PER_RUN = 1 << 16
RUNS_PER_TASK = 16  # At most. They fill whole huge pages, so that two threads never wait for the same one.

FEW_NUMBERS = 20_000  # NumPy finds their extent in less time than it takes to start a kernel.
FEW_COLUMNS = 8  # NumPy reduces so few one number at a time.
RUN = 32
RUN_NUMBERS = RUN * FEW_COLUMNS


def for_kernels(array: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """Return an aligned, C-contiguous array of a type, copying only if need be."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.aligned else array.copy()


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Return zeros that start on a cache line, so that no vector straddles two."""
    return _aligned(np.zeros, shape, dtype)


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Return such an array with whatever its memory holds."""
    return _aligned(np.empty, shape, dtype)


def _aligned(allocate: Callable[..., NDArray[Any]], shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    memory = allocate(math.prod(shape) * np.dtype(dtype).itemsize + CACHE_LINE, np.uint8)
    return np.ndarray(
        shape, dtype, memory, -ctypes.addressof(ctypes.c_char.from_buffer(memory.data)) % CACHE_LINE
    )


def in_runs(task: Callable[[slice], object], shape: tuple[int, ...], work: float, workers: Workers) -> None:
    """Call `task` on runs of a table's rows that stay in the cache. `work` is that of one number."""
    n, d = shape
    run = max(NUMBERS_PER_RUN // d, 1)

    def each_run(span: slice) -> None:
        for first in range(span.start, span.stop, run):
            task(slice(first, min(first + run, span.stop)))

    workers.spans(each_run, n, work * d, size=run * min(max(n // (run * CHUNKS), 1), RUNS_PER_TASK))


def copy_and_test(
    rows: NDArray[Any], test: Callable[[NDArray[Any]], bool], workers: Workers
) -> tuple[NDArray[Any], bool]:
    """Return an aligned copy of an array of shape (n, d), and whether every run of its rows passes a test."""
    copy = aligned_empty(rows.shape, rows.dtype)
    verdicts = []

    def task(span: slice) -> None:
        copy[span] = rows[span]
        verdicts.append(test(copy[span]))

    in_runs(task, rows.shape, rows.itemsize / 2, workers)
    return copy, all(verdicts)


def extent(rows: NDArray[Any], workers: Workers) -> tuple[Floats, Floats]:
    """Return each column's least and greatest value, each of shape (d,)."""
    n, d = rows.shape
    if rows.size < FEW_NUMBERS or rows.dtype.kind != "f":
        columns = rows.T.copy() if d <= FEW_COLUMNS else rows.T
        return columns.min(axis=1).astype(float), columns.max(axis=1).astype(float)
    found = []

    def measure(span: slice) -> None:
        if d == 1 or d > FEW_COLUMNS:
            found.extend([rows[span].min(axis=0), rows[span].max(axis=0)])
        else:
            ends = np.array([rows[span.start]] * 2, float)
            _widen_extent(rows[span], ends)
            found.extend(ends)

    workers.spans(measure, n, d)
    return np.min(found, axis=0).astype(float), np.max(found, axis=0).astype(float)


@kernel
def _widen_extent(rows: NDArray[Any], ends: Floats) -> None:
    """Widen `ends`, of shape (2, d), to hold the rows. `RUN` rows at a time are read as one flat array."""
    n, d = rows.shape
    lows = scratch(RUN_NUMBERS, np.float64)
    highs = scratch(RUN_NUMBERS, np.float64)
    for i in range(RUN * d):
        lows[i] = ends[0, i % d]
        highs[i] = ends[0, i % d]
    for first in range(0, n - RUN + 1, RUN):
        for at in range(0, RUN * d, RUN):
            values = load(rows, first * d + at, RUN)
            store(lows, at, minimum(load(lows, at, RUN), values))
            store(highs, at, maximum(load(highs, at, RUN), values))
    for i in range(RUN * d):
        column = i % d
        left_over = rows[max(n - 1 - i // d, 0), column]  # The last rows need not fill a run.
        ends[0, column] = minimum(ends[0, column], minimum(lows[i], left_over))
        ends[1, column] = maximum(ends[1, column], maximum(highs[i], left_over))
