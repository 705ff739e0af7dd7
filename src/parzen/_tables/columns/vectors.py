"""Features of a column with a vector in each cell, such as an embedding.

A cell is a list or an array of numbers; or text such as "[0.5, 1.2]", as files hold it. A wide sparse matrix
is one such column too, whose cells are `SparseRow`s.
"""

import re
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from parzen._engine import Floats, sample_rows
from parzen._tables.columns.wide import Projection, commonest, select, singular_vectors

LONGEST_UNPROJECTED = 64  # A longer vector is projected, to at most as many components.
ROWS_PER_COMPONENT = 20
PROBED_CELLS = 200

_WRITTEN = re.compile(r"\s*\[([-+\d.eEna,\s]+)\]\s*")


class SparseRow(NamedTuple):
    """The `values` at some `indices` of a vector of a given `length`."""

    indices: NDArray[Any]
    values: NDArray[Any]
    length: int


def as_one_column(X: Any) -> pd.DataFrame:
    """Return a matrix as a table of one column, whose cells are its rows."""
    matrix = sparse.csr_array(X, dtype=float, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    ends = matrix.indptr[1:-1]
    parts = zip(np.split(matrix.indices, ends), np.split(matrix.data, ends), strict=True)
    rows = [SparseRow(indices, values, matrix.shape[1]) for indices, values in parts]
    return pd.Series(rows, dtype=object).to_frame()


@dataclass(frozen=True)
class Vector:
    """The vectors of one `length` in a `column`. A missing one is all zeros.

    With no `projection`, each entry is a feature. If it `is_whole_row`, the table was a sparse matrix.
    """

    stored_as: ClassVar[str] = "vector"

    column: int
    length: int
    projection: Projection | None
    is_whole_row: bool = False

    @property
    def width(self) -> int:
        return self.length if self.projection is None else self.projection.components.shape[1]

    def __call__(self, cells: pd.Series) -> tuple[Floats, Any]:
        """Return the dense features, of shape (n, width), and the sparse ones or None."""
        matrix = _as_matrix(cells, self.length)
        if self.projection is None:
            return matrix.toarray(), None
        features = select(matrix, self.projection.kept, self.projection.weights)
        return self.projection.reduced(features), features


def vector_length(cells: pd.Series) -> int | None:
    """Return the length of a column's vectors; or None if it holds other things, or lists of any length."""
    if cells.dtype.kind != "O":
        return None
    known = cells.dropna()
    lengths = set()
    for cell in known.iloc[sample_rows(len(known), PROBED_CELLS)]:
        if (row := _as_row(cell)) is None:
            return None
        lengths.add(row.length)
    return lengths.pop() if len(lengths) == 1 else None


def learn_vector(column: int, cells: pd.Series, length: int) -> Vector | None:
    """Return how to encode a column of vectors, or None if no two have an entry in common."""
    if length <= LONGEST_UNPROJECTED:
        return Vector(column, length, None)
    matrix = _as_matrix(cells, length)
    kept, counts = commonest(matrix)
    if not len(kept):
        return None
    # Each feature's usual size becomes the same, and a row's usual length 1.
    sizes = abs(matrix[:, kept]).sum(axis=0) / counts
    weights = np.sqrt(len(cells) / counts.sum()) / np.maximum(sizes, 1e-90)
    n_components = int(np.clip(len(cells) // ROWS_PER_COMPONENT, 2, LONGEST_UNPROJECTED))
    components = singular_vectors(select(matrix, kept, weights), n_components)
    return Vector(column, length, Projection(kept, weights, components), isinstance(cells.iloc[0], SparseRow))


def _as_row(cell: Any) -> SparseRow | None:
    """Return a cell's vector, or None if it holds none."""
    if isinstance(cell, SparseRow):
        return cell
    if isinstance(cell, str) and (written := _WRITTEN.fullmatch(cell)):
        cell = written[1].replace(",", " ").split()
    if not isinstance(cell, list | tuple | np.ndarray):
        return None
    try:
        values = np.asarray(cell, float).ravel()
    except (TypeError, ValueError):
        return None
    indices = np.flatnonzero(values).astype(np.int32)
    return SparseRow(indices, values[indices], len(values)) if len(values) else None


def _as_matrix(cells: pd.Series, length: int) -> Any:
    """Return a column's vectors as a sparse array, or raise ValueError. A missing entry is 0."""
    nothing = SparseRow(np.empty(0, np.int32), np.empty(0), length)
    rows = []
    for position, (cell, is_missing) in enumerate(zip(cells, cells.isna(), strict=True)):
        row = nothing if is_missing else _as_row(cell)
        if row is None or row.length != length or np.isinf(row.values).any():
            raise ValueError(
                f"Column {cells.name!r} of X must hold vectors of {length} finite numbers; "
                f"row {position} does not."
            )
        rows.append(row)
    indices, values, _ = zip(*rows, strict=True)
    ends = np.cumsum([0, *map(len, values)], dtype=np.int32)
    entries = np.nan_to_num(np.concatenate(values, dtype=float), copy=False)
    return sparse.csr_array((entries, np.concatenate(indices), ends), (len(rows), length))
