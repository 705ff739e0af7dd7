"""From a table with categories, dates, text and missing cells to finite numbers.

Categories are one-hot encoded, and a missing number takes the median, much as scikit-learn's
`OneHotEncoder` and `SimpleImputer(add_indicator=True)` would do. `choice.py` fits an encoder.
"""

import warnings
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array

from parzen._data.categories import level_codes
from parzen._data.frames import TimeUnits, check_time_unit, foreign_frame, with_masks
from parzen._engine import Floats, Integers
from parzen._tables.columns.dates import Calendar, Gap, in_seconds
from parzen._tables.columns.kinds import read_numbers
from parzen._tables.columns.text import Text
from parzen._tables.columns.vectors import Vector, as_one_column
from parzen._tables.read.column import Format

WIDEST_MADE_DENSE = 1000  # Columns of a sparse matrix.

Derived = Calendar | Gap | Text | Vector
"""Features that are worked out from a column's cells."""


class Rows(NamedTuple):
    """Encoded rows.

    Attributes
    ----------
    X : ndarray of shape (n, d)
        Finite numbers, not yet scaled.
    codes : ndarray of shape (n, n_coded)
        The level of each category that has many, or -1 for another.
    sparse : sparse array of shape (n, n_sparse)
        The n-grams of texts, and long vectors. It usually has no columns.
    """

    X: Floats
    codes: Integers
    sparse: Any

    def take(self, rows: Integers | slice) -> "Rows":
        return Rows(self.X[rows], self.codes[rows], self.sparse[rows])


@dataclass(frozen=True)
class Feature:
    """How a column is encoded as a plain number or a category.

    Attributes
    ----------
    column
        Its position in the table.
    fill
        What stands in for a missing number.
    levels
        None for a number. A category gets a 0/1 column for each; a cell that is missing, or of
        another level, has 0 in them all.
    marks_missing
        Whether a number is followed by a 0/1 column that says where it was missing.
    coded_levels
        The levels that `Rows.codes` numbers, if the category has more than a few.
    format
        How the numbers or the times were written, if they were text.
    limits
        Dates are clipped to these, so that a trend is followed only a little beyond the training rows.
    is_time
        Whether these dates are the rows' times, so that new rows are expected to be later.
    notation
        How dates are written if they are plain numbers: a key of `dates.NOTATIONS`.
    """

    column: int
    fill: float = 0.0
    levels: list[str] | None = None
    marks_missing: bool = False
    coded_levels: list[str] | None = None
    format: Format | None = None
    limits: tuple[float, float] | None = None
    is_time: bool = False
    notation: str | None = None

    @property
    def is_date(self) -> bool:
        return self.limits is not None

    @property
    def width(self) -> int:
        """The number of encoded columns."""
        if self.levels is not None:
            return len(self.levels)
        return 2 if self.marks_missing else 1


@dataclass(frozen=True)
class Encoder:
    """The plain `features` of a table, and after them the `derived` ones. With none, it gives zeros."""

    features: list[Feature]
    derived: list[Derived] = field(default_factory=list)

    def __call__(self, table: pd.DataFrame) -> Floats:
        """Return the table's `Rows.X`."""
        return self.encode(table).X

    def encode(self, table: pd.DataFrame, time_units: TimeUnits | None = None) -> Rows:
        """Return the table's rows, encoded.

        With the training table's `time_units`, refuse times where it had another kind of value.
        """
        if self.takes_whole_rows and table.shape[1] > 1:
            table = as_one_column(table.to_numpy(float))
        X = np.zeros((len(table), len(self.sources())), order="F")  # It is filled a column at a time.
        blocks = iter(np.split(X, np.cumsum([each.width for each in self._parts()]), axis=1))
        numbers = {}
        for feature, block in zip(self.features, blocks, strict=False):
            cells = table.iloc[:, feature.column]
            if feature.levels is None:
                numbers[feature.column] = _encode_numbers(feature, cells, time_units, block)
            else:
                levels = level_codes(cells, feature.levels)
                block[np.flatnonzero(levels >= 0), levels[levels >= 0]] = 1
        matrices = [sparse.csr_array((len(table), 0), dtype=np.float32)]
        for each, block in zip(self.derived, blocks, strict=False):
            if isinstance(each, Calendar | Gap):
                block[:] = each(*(numbers[column] for column in each.columns))
            else:
                block[:], matrix = each(table.iloc[:, each.column])
                matrices += [] if matrix is None else [matrix]
        codes = np.empty((len(table), len(self.coded_features())), np.int64)
        for position, feature in enumerate(self.coded_features()):
            codes[:, position] = level_codes(table.iloc[:, feature.column], feature.coded_levels or [])
        joined = matrices[-1] if len(matrices) <= 2 else sparse.hstack(matrices, "csr")
        return Rows(np.ascontiguousarray(X), codes, joined)

    def _parts(self) -> list[Feature | Derived]:
        return [*self.features, *self.derived]

    @property
    def takes_whole_rows(self) -> bool:
        """Whether the training table was a wide sparse matrix, whose rows are one column of vectors."""
        return any(isinstance(each, Vector) and each.is_whole_row for each in self.derived)

    # What is read.

    def columns(self) -> list[int]:
        """Return the positions of the table's columns that are read, ascending."""
        return sorted({each.column for each in self._parts()})

    def unstructured(self) -> list[int]:
        """Return the positions of those that are no number, date or category: free text, and vectors."""
        return sorted(set(self.columns()) - {feature.column for feature in self.features})

    def texts(self) -> set[int]:
        """Return the positions of those that are read by their n-grams. Some are categories as well."""
        return {each.column for each in self.derived if isinstance(each, Text)}

    def coded_features(self) -> list[Feature]:
        """Return the categories of many levels."""
        return [feature for feature in self.features if feature.coded_levels]

    def level_counts(self) -> list[int]:
        """Return how many levels each of those has."""
        return [len(feature.coded_levels or []) for feature in self.coded_features()]

    def time_units(self, table: pd.DataFrame) -> TimeUnits:
        """Return the unit of each used column that holds times."""
        time_units = {}
        for feature in self.features:
            if feature.levels is None and (
                time_unit := read_numbers(table.iloc[:, feature.column], feature.format).time_unit
            ):
                time_units[feature.column] = time_unit
        return time_units

    def without(self, columns: Collection[int]) -> "Encoder":
        """Return the encoder of what does not depend on some of the table's columns."""
        return Encoder(
            [each for each in self.features if each.column not in columns],
            [each for each in self.derived if not _depends_on(each, columns)],
        )

    # Where the encoded columns come from.

    def sources(self) -> Integers:
        """Return the table's column behind each of `Rows.X`, of shape (d,)."""
        return np.array([each.column for each in self._parts() for _ in range(each.width)] or [0])

    def depending_on(self, columns: Collection[int]) -> tuple[NDArray[np.bool_], ...]:
        """Tell which columns of each array of `Rows` depend on some of the table's."""
        wide = self._wide()
        return (
            self._mark([_depends_on(each, columns) for each in self._parts()]),
            np.array([each.column in columns for each in self.coded_features()], bool),
            np.repeat(np.array([column in columns for column in wide], bool), list(wide.values())),
        )

    def n_sparse(self) -> int:
        """Return the number of columns of `Rows.sparse`."""
        return sum(self._wide().values())

    def _wide(self) -> dict[int, int]:
        """Return, by the table's column, how many sparse features it has."""
        wide = [each for each in self.derived if isinstance(each, Text | Vector)]
        return {each.column: len(each.projection.kept) for each in wide if each.projection}

    def of_kind(self, *kinds: type) -> NDArray[np.bool_]:
        """Tell which columns of `Rows.X` are made by some classes of feature."""
        return self._mark([isinstance(each, kinds) for each in self._parts()])

    def indicators(self) -> NDArray[np.bool_]:
        """Tell which columns of `Rows.X` mark a level or a missing cell."""
        flags = []
        for feature in self.features:
            flags += [feature.levels is not None, *[True] * (feature.width - 1)]
        return np.array(flags + [False] * sum(each.width for each in self.derived) or [True])

    def _mark(self, flags: list[bool]) -> NDArray[np.bool_]:
        """Repeat a flag of each feature for each of its encoded columns."""
        return np.repeat(flags or [False], [each.width for each in self._parts()] or [1])


def _depends_on(feature: Feature | Derived, columns: Collection[int]) -> bool:
    return feature.column in columns or (isinstance(feature, Gap) and feature.start in columns)


def _encode_numbers(
    feature: Feature, cells: pd.Series, time_units: TimeUnits | None, block: Floats
) -> Floats:
    """Fill a number's `block` of encoded columns. Return its values unclipped, with NaN where missing."""
    values, time_unit, _ = read_numbers(cells, feature.format or Format())
    missing = np.isnan(values)
    if time_unit and time_units is not None and not missing.all():
        check_time_unit(cells.name, time_unit, time_units.get(feature.column))
    values = in_seconds(values, feature.notation)
    if feature.notation and (is_wrong := np.isnan(values) & ~missing).any():
        raise ValueError(
            f"Column {cells.name!r} of X must hold dates as {feature.notation}; "
            f"row {is_wrong.argmax()} does not."
        )
    block[:, 0] = np.where(
        missing, feature.fill, np.clip(values, *feature.limits) if feature.limits else values
    )
    if feature.marks_missing:
        block[:, 1] = missing
    return values


def warn_of(notes: list[str], stacklevel: int = 3) -> None:
    """Issue each note as a warning, by default at the line that called the caller."""
    for note in notes:
        warnings.warn(note, UserWarning, stacklevel=stacklevel)


def as_table(X: Any, encoder: Encoder | None = None) -> pd.DataFrame:
    """Return any array-like as a data frame in which each cell keeps its type; masked ones are missing.

    A sparse matrix becomes one column of vectors if it is wide, or if that is what a fitted `encoder` takes.
    """
    if isinstance(X, pd.DataFrame) and X.size:
        return X
    if (frame := foreign_frame(X)) is not None:
        return frame
    X = with_masks(X)
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US":
        X = np.array(X, object)  # NumPy would turn the numbers beside text into text.
    array = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False, input_name="X")
    if sparse.issparse(array):
        if encoder.takes_whole_rows if encoder else array.shape[1] > WIDEST_MADE_DENSE:
            return as_one_column(array)
        array = array.toarray()
    if array.dtype.kind == "S":
        array = array.astype(object)
    table = pd.DataFrame(array, copy=False)
    return table.mask(np.ma.getmaskarray(X)) if np.ma.is_masked(X) else table
