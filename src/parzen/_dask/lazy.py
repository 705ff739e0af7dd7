"""Lazy answers to Dask queries: the estimator's own method, on each block of them."""

import copy
from collections.abc import Callable
from dataclasses import astuple, is_dataclass
from itertools import accumulate
from operator import is_, itemgetter
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import dask.array as da
import numpy as np

from parzen._dask.alignment import has_shuffle
from parzen._dask.array import ShardedArray
from parzen._dask.checksums import checksums_of, unchanged
from parzen._dask.reading import between, blocks_of, check_order, counting_from, read_sources
from parzen._dask.scheduler import Scheduler, current_client, send, task


class _Sent(NamedTuple):
    """A model's `delayed` copy on a cluster, with the client and the attributes that it was made from."""

    state: list[Any]
    delayed: Any


SHARED = {"q"}  # The arguments that are lists, yet the same for every query.
_sent: WeakKeyDictionary[Any, _Sent] = WeakKeyDictionary()


def answer_lazily(model: Any, method: str, X: Any, arguments: dict[str, Any], empty: Any) -> Any:
    """Return Dask arrays in the form of `empty`: one array, or a tuple or dataclass of them."""
    blocks, sizes = blocks_of(X)
    # The answers have no index, so they belong to the queries by their order alone.
    if has_shuffle(X):
        raise ValueError(
            "X comes from a shuffle, as in a merge, so the answers would be in another order than its rows. "
            "Persist the data frame first, or write it to Parquet."
        )
    for position, expected in enumerate(checksums_of(X, blocks)):
        blocks[position] = task(unchanged, blocks[position], expected, "X")
    sent = _send(model)
    empty_arrays = _arrays(empty)

    def answer(model: Any, block: Any, start: float, arguments: dict[str, Any]) -> list[Any]:
        if not len(block):
            return empty_arrays
        with counting_from(start):
            return _arrays(getattr(model, method)(block, **arguments))

    answers = [
        task(answer, sent, block, start, _for_block(arguments, start, size, sum(sizes)))
        for block, start, size in zip(blocks, accumulate(sizes, initial=0), sizes, strict=False)
    ]
    arrays = []
    for position, meta in enumerate(empty_arrays):
        chunks = [
            da.from_delayed(task(itemgetter(position), found), (size, *meta.shape[1:]), meta=meta)
            for found, size in zip(answers, sizes, strict=True)
        ]
        arrays.append(da.concatenate(chunks))
    if isinstance(empty, tuple):
        return tuple(arrays)
    return type(empty)(*arrays) if is_dataclass(empty) else arrays[0]  # type: ignore[misc]


def each_block(function: Callable[..., Any], model: Any, X: Any, y: Any, weights: Any) -> list[Any]:
    """Return ``function(model, X, y, weights)`` of each block of rows, computed where the block lies."""
    scheduler = Scheduler()
    sources = read_sources(scheduler, X, y, weights)

    def on_block(model: Any, start: int, X: Any, y: Any, weights: Any) -> Any:
        check_order(X, y, weights)
        with counting_from(start):
            return function(model, X, y, weights)

    sent = _send(model)
    results = []
    for shard, start in sources.X.starts.items():
        parts = [between(source, start, start + sources.X.sizes[shard]) for source in sources]
        results.append(task(on_block, sent, start, *parts))
    return scheduler.compute(results)


def _arrays(result: Any) -> list[Any]:
    if isinstance(result, tuple):
        return list(result)
    return list(astuple(result)) if is_dataclass(result) else [result]  # type: ignore[arg-type]


def _for_block(arguments: dict[str, Any], start: Any, size: Any, n_queries: Any) -> dict[str, Any]:
    """Cut to one block the arguments that have an entry for each query. Unknown sizes are NaN."""
    per_query = {name: value for name, value in arguments.items() if np.ndim(value) and name not in SHARED}
    for name, value in per_query.items():
        if np.shape(value) != (n_queries,):
            raise ValueError(f"{name} must be one number, or one for each query in chunks of known sizes.")
    return arguments | {name: value[start : start + size] for name, value in per_query.items()}


def _send(model: Any) -> Any:
    """Return the model as it is now, as a delayed value. Until it changes, a cluster gets it only once."""
    client = current_client()
    state = [client, *vars(model).values()]
    earlier = _sent.get(model)
    if earlier and len(earlier.state) == len(state) and all(map(is_, earlier.state, state)):
        return earlier.delayed
    # The anchors keep the shards within the scheduler's reach, should the caller drop the model.
    rows = model._training_data().X if hasattr(model, "_training_data") else None
    anchors = rows.scheduler.anchors if isinstance(rows, ShardedArray) else None
    delayed = send(client, copy.copy(model), anchors)
    if client is not None:
        _sent[model] = _Sent(state, delayed)
    return delayed
