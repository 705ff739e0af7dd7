"""Refusing a collection that gives other rows when it is computed again.

Dask computes X, y and a lazy answer apart, and computes again whatever it has no room for or has lost. If a
file has changed meanwhile, or a partition is mixed at random, rows would get the wrong labels or answers.
"""

import zlib
from typing import Any

import numpy as np
import pandas as pd


def checksum(block: Any) -> int:
    """Return a number that depends on a block's cells and their order."""
    if isinstance(block, np.ndarray) and block.dtype == object:
        block = pd.Series(block.ravel())
    if isinstance(block, pd.DataFrame | pd.Series):
        block = pd.util.hash_pandas_object(block, index=False).to_numpy()
    if not isinstance(block, np.ndarray):  # Such as a sparse block, which the estimator refuses by name.
        return 0
    return zlib.crc32(np.ascontiguousarray(np.ma.filled(block, 0)).reshape(-1).view(np.uint8).data)


def length_and_checksum(block: Any) -> tuple[int, int]:
    return block.shape[0], checksum(block)


def unchanged(block: Any, expected: int, name: str) -> Any:
    """Return the block, if it has the `expected` checksum. `name` is the argument that it is a part of."""
    if checksum(block) != expected:
        raise ValueError(
            f"{name} gave other rows, or another order, when it was computed again: its source has changed, "
            "or a step of it is random. Persist it or write it to Parquet, and use that."
        )
    return block


def checksums_of(frame: Any) -> list[Any]:
    """Return each partition's delayed checksum. Dask fuses it into a computation of the frame of its own."""
    parts = frame.map_partitions(lambda part: pd.Series([checksum(part)]), meta=(None, "i8"))
    return [part.iloc[0] for part in parts.to_delayed()]
