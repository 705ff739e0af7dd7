"""Keeping each row with its label and weight, where Dask has shuffled the rows.

A merge, a sort or a grouping lists a partition's rows in another order each time that it is computed,
and Dask optimises X and y apart, into two shuffles. So they are joined into one computation.
"""

import re
from typing import Any

import dask
import numpy as np
import pandas as pd
from dask.task_spec import Task

from parzen._dask.array import is_dask
from parzen._dask.scheduler import task

SHUFFLE = re.compile(r"(disk|task|simple|p2p)shuffle-|hashjoinp2p-")


def is_shuffled(given: dict[str, Any]) -> bool:
    """Return whether the collections come from a shuffle; refuse them unless it is the same one."""
    shuffles = [_shuffles(value) for value in given.values() if is_dask(value) or np.ndim(value)]
    if any(found != shuffles[0] for found in shuffles):
        raise ValueError(
            "X and y, or the weights, do not come from the same shuffle, as in a merge, so their rows would "
            "be in different orders. Pass columns of one Dask data frame, or persist that frame first."
        )
    return bool(shuffles[0])


def has_shuffle(collection: Any) -> bool:
    """Return whether computing a collection involves a shuffle."""
    return bool(_shuffles(collection))


def _shuffles(value: Any) -> set[str]:
    """Return the names of the shuffles that are still to be computed."""
    if not is_dask(value):
        return set()
    steps = dict(value.__dask_graph__()).items()
    names = {str(key[0]) for key, step in steps if isinstance(key, tuple) and isinstance(step, Task | tuple)}
    return set(filter(SHUFFLE.match, names))


def joint_blocks(frames: list[Any]) -> list[list[Any]]:
    """Return the delayed partitions of each data frame or series, from one computation of them all."""
    import dask.dataframe as dd

    if len({frame.npartitions for frame in frames}) > 1:
        raise ValueError(
            "X and y, or the weights, are shuffled and in different partitions. Persist them first."
        )
    options = {"meta": (None, object), "align_dataframes": False, "enforce_metadata": False}
    # This kind of shuffle gives the same order again, when a lost worker's rows are made anew.
    with dask.config.set({"dataframe.shuffle.method": "tasks"}):
        packs = dd.map_partitions(_packed, *frames, **options).to_delayed()
    return [[task(_unpacked, pack, i) for pack in packs] for i in range(len(frames))]


def _packed(*partitions: Any) -> pd.Series:
    return pd.Series(np.fromiter([partitions], object))


def _unpacked(pack: pd.Series, position: int) -> Any:
    return pack.iloc[0][position]
