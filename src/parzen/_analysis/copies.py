"""Telling copied rows, which flatter any held-out score, from those that discrete features make recur."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from .._auto.task import Task
from .._engine import Floats, Integers

FEW_LEVELS = 20


def _column_hashes(X: Floats, column: int) -> Integers:
    return pd.util.hash_array(pd.util.hash_array(X[:, column] + 0.0) + np.uint64(column))


def _hashes(X: Floats) -> Integers:
    return sum(_column_hashes(X, column) for column in range(X.shape[1]))  # type: ignore[return-value]


def are_copies(X: Floats, labels: Integers, kinds: Integers, firsts: Integers) -> bool:
    """Return whether rows repeat with the same label, and more often than their features explain."""
    sizes, random = np.bincount(kinds), np.random.default_rng(0)
    repeated = np.count_nonzero(sizes > 1)
    if len(np.unique(kinds[labels != labels[firsts][kinds]])) > 0.1 * repeated:
        return False
    distinct = X[firsts]
    # Chance makes twins among shuffled discrete features, and makes rows that differ in just one.
    if len(distinct) - len(np.unique(_hashes(random.permuted(distinct, axis=0)))) >= 0.2 * repeated:
        return False
    whole = _hashes(distinct)
    discrete = [j for j in range(X.shape[1]) if len(pd.unique(distinct[:, j])) <= FEW_LEVELS]
    near = sum(len(distinct) - len(pd.unique(whole - _column_hashes(distinct, j))) for j in discrete)
    return bool(near < 0.5 * repeated)


def without_copies(task: Task) -> tuple[Task, Integers, str | None]:
    """Return the task with one of each copied row, each given row's place in it, and a note."""
    n, kinds = len(task.X), pd.factorize(_hashes(task.X))[0]
    firsts = np.unique(kinds, return_index=True)[1]
    if len(firsts) == n:
        return task, np.arange(n), None
    repeats = "1 row repeats" if n - len(firsts) == 1 else f"{n - len(firsts):,} rows repeat"
    if not are_copies(task.X, task.labels, kinds, firsts):
        note = f"{repeats} earlier features, as chance explains; repeats are kept."
        return task, np.arange(n), note
    stand_ins = pd.factorize(kinds * len(task.names) + task.labels)[0]
    kept = np.unique(stand_ins, return_index=True)[1]
    groups = kinds if len(kept) > len(firsts) else None
    if task.groups is not None:  # A copy in two groups joins them.
        links = coo_matrix((np.ones(n), (kinds, n + task.groups)), shape=(2 * n, 2 * n))
        groups = connected_components(links, directed=False)[1][kinds].astype(np.int64)
    note = f"{repeats} earlier rows. Copies would flatter any score, so each row counts once."
    return replace(task, groups=groups).rows(kept), stand_ins, note
