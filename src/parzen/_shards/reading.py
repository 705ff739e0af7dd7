"""From Dask collections, however they are chunked, to checked columns with the same shards."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd

from .._engine import Integers
from .column import Column, is_dask, remade
from .scheduler import Scheduler, task


def blocks_of(collection: Any) -> tuple[list[Any], list[float]]:
    """Return delayed blocks of whole rows, and their lengths, which are NaN if not known."""
    if isinstance(collection, da.Array) and collection.ndim:
        collection = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
        # Optimising would drop the futures of a persisted array, and with them its data.
        return list(collection.to_delayed(optimize_graph=False).ravel()), list(collection.chunks[0])
    if type(collection).__name__ in ("DataFrame", "Series"):
        blocks = collection.to_delayed()
        return blocks, [math.nan] * len(blocks)
    raise ValueError(f"Expected a Dask array or data frame of rows; got a {type(collection).__name__}.")


@contextmanager
def counting_from(start: float) -> Iterator[None]:
    """Make an error in one block name its row in the whole collection."""
    try:
        yield
    except ValueError as error:

        def renumbered(found: re.Match[str]) -> str:
            return f"{found[0]} of its partition" if math.isnan(start) else str(int(found[0]) + int(start))

        raise ValueError(re.sub(r"(?<=in row )\d+", renumbered, str(error))) from None


def read_shards(check: Callable[..., Any], X: Any, y: Any, sample_weight: Any) -> list[Any]:
    """Return the three as columns or None, with `check` applied to each shard, on a worker."""
    scheduler = Scheduler()
    given = {"X": X, "y": y, "sample_weight": sample_weight}
    sources = _measured(scheduler, {name: value for name, value in given.items() if is_dask(value)})
    n = len(sources["X"])
    if not n:
        raise ValueError("X has no rows; at least 1 sample is needed.")
    for name, value in given.items():
        if name not in sources and np.ndim(value):
            given[name] = value if hasattr(value, "iloc") else np.asarray(value)
        if np.ndim(given[name]) and len(found := sources.get(name, given[name])) != n:
            raise ValueError(f"{name} has {len(found):,} rows, but X has {n:,}.")

    def checked(start: int, *arrays: Any) -> Any:
        _check_order(*arrays)
        with counting_from(start):
            return check(*arrays)

    width = len(X.columns) if hasattr(X, "columns") else math.prod(X.shape[1:])
    edges = _edges(np.array([*sources["X"].sizes.values()]), 8 * width, scheduler).tolist()
    spans = dict(enumerate(zip(edges, edges[1:], strict=False)))
    sizes = {shard: stop - start for shard, (start, stop) in spans.items()}
    columns = [
        Column(scheduler, {s: _between(sources.get(name, value), *spans[s]) for s in spans}, sizes, [width])
        for name, value in given.items()
    ]
    return remade(checked, columns[0].with_pieces(edges[:-1]), *columns)


def _check_order(X: Any, *others: Any) -> None:
    indexes = [part.index for part in (X, *others) if isinstance(part, pd.DataFrame | pd.Series)]
    for index in indexes[1:]:
        if not index.equals(indexes[0]) and index.sort_values().equals(indexes[0].sort_values()):
            raise ValueError(
                "X and y, or the weights, list their rows in different orders, as they may after a shuffle. "
                "Persist the data frame first, or write it to Parquet."
            )


def _measured(scheduler: Scheduler, collections: dict[str, Any]) -> dict[str, Column]:
    """Return each collection as a column of its own blocks."""
    found = {name: blocks_of(collection) for name, collection in collections.items()}
    if any(np.isnan(sizes).any() for _, sizes in found.values()):
        if scheduler.on_cluster:  # Together, so that what they share is computed once.
            found = dict(zip(found, map(blocks_of, dask.persist(*collections.values())), strict=True))
        lengths = scheduler.compute(
            [task(list, [task(len, b) for b in blocks]) for blocks, _ in found.values()]
        )
        found = {name: (found[name][0], sizes) for name, sizes in zip(found, lengths, strict=True)}
    return {
        name: Column(scheduler, dict(enumerate(blocks)), dict(enumerate(map(int, sizes))), ())
        for name, (blocks, sizes) in found.items()
    }


def _edges(sizes: Integers, row_bytes: int, scheduler: Scheduler) -> Integers:
    """Join neighbouring chunks into a shard or a few for each thread: every shard costs a search."""
    ends, threads = np.cumsum(sizes), scheduler.threads
    count = threads * math.ceil(max(int(ends[-1]) * row_bytes, 1) / (scheduler.shard_bytes * threads))
    shards = np.floor((ends - sizes / 2) * (count / ends[-1]))
    return np.r_[0, ends[np.diff(shards, append=count) > 0]]


def _between(source: Any, start: int, stop: int) -> Any:
    if not isinstance(source, Column):
        return getattr(source, "iloc", source)[start:stop] if np.ndim(source) else source
    shards = [s for s, first in source.starts.items() if start - source.sizes[s] < first < stop]
    first = source.starts[shards[0]]
    return task(_joined, [source.pieces[shard] for shard in shards], start - first, stop - first)


def _joined(blocks: list[Any], start: int, stop: int) -> Any:
    if isinstance(blocks[0], pd.DataFrame | pd.Series):
        return pd.concat(blocks).iloc[start:stop]
    return np.concatenate(blocks)[start:stop]  # Always a copy.
