"""From a table with categories, dates and missing cells to finite numbers.

Categories are one-hot encoded, and a missing number takes the median, much as scikit-learn's
`OneHotEncoder` and `SimpleImputer(add_indicator=True)` would do.
"""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import check_array

from parzen._data.categories import (
    FEW_LEVELS,
    MOST_CODES,
    MOST_LEVELS,
    common_levels,
    level_codes,
    share_outside,
)
from parzen._data.frames import TimeUnits, check_time_unit, foreign_frame, with_masks
from parzen._engine import Floats, Integers
from parzen._tables.columns import set_aside
from parzen._tables.columns.kinds import NEGLIGIBLE_SHARE, is_category, read_numbers
from parzen._tables.messages import listed
from parzen._tables.read.column import Format

REMEDIES = {
    set_aside.IDENTIFIER: " (convert it to floats or to the type 'category' to use it)",
    set_aside.INDEX_OF_DATES: " (pass them as time=, or as numbers to use them)",
}
MOST_NAMED = 20
"""Columns in one note."""


@dataclass(frozen=True)
class Feature:
    """How one column of the table is encoded.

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
        The levels that `Encoder.codes` numbers, if the category has more than a few.
    format
        How the numbers or the times were written, if they were text.
    """

    column: int
    fill: float = 0.0
    levels: list[str] | None = None
    marks_missing: bool = False
    coded_levels: list[str] | None = None
    format: Format | None = None

    @property
    def width(self) -> int:
        """The number of encoded columns."""
        if self.levels is not None:
            return len(self.levels)
        return 2 if self.marks_missing else 1


@dataclass(frozen=True)
class Encoder:
    """The columns of a table that are used, in order. With none, it gives one column of zeros."""

    features: list[Feature]

    def __call__(self, table: pd.DataFrame, time_units: TimeUnits | None = None) -> Floats:
        """Return the table as numbers, of shape (n_rows, n_encoded).

        With the training table's `time_units`, refuse times where it had another kind of value.
        """
        width = max(sum(feature.width for feature in self.features), 1)
        encoded = np.zeros((len(table), width), order="F")  # It is filled a column at a time.
        start = 0
        for feature in self.features:
            cells = table.iloc[:, feature.column]
            if feature.levels is None:
                values, time_unit, _ = read_numbers(cells, feature.format or Format())
                missing = np.isnan(values)
                if time_unit and time_units is not None and not missing.all():
                    check_time_unit(cells.name, time_unit, time_units.get(feature.column))
                encoded[:, start] = np.where(missing, feature.fill, values)
                if feature.marks_missing:
                    encoded[:, start + 1] = missing
            else:
                codes = level_codes(cells, feature.levels)
                rows = np.flatnonzero(codes >= 0)
                encoded[rows, start + codes[rows]] = 1
            start += feature.width
        return np.ascontiguousarray(encoded)

    def codes(self, table: pd.DataFrame) -> Integers:
        """Return the level of each category of many, or -1 for another, of shape (n_rows, n_coded)."""
        coded = self.coded_features()
        codes = np.empty((len(table), len(coded)), np.int64)
        for position, feature in enumerate(coded):
            codes[:, position] = level_codes(table.iloc[:, feature.column], feature.coded_levels or [])
        return codes

    def columns(self) -> list[int]:
        """Return the positions of the table's columns that are read, ascending."""
        return [feature.column for feature in self.features]

    def free_text(self) -> list[int]:
        """Return the positions of those that hold free text or vectors."""
        return []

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

    def notes(self, table: pd.DataFrame, with_codes: bool, times: Floats | None = None) -> list[str]:
        """Name the columns of the training table that are set aside, wholly or in good part.

        `with_codes` tells whether the model reads the `codes` too. The column of the `times` needs no note.
        """
        features = {feature.column: feature for feature in self.features}
        names_by_reason: dict[str, list[Any]] = {}
        for column, (name, cells) in enumerate(table.items()):
            is_time = column not in features and _holds_the_times(cells, times)
            if not is_time and (reason := _note_on(cells, features.get(column), with_codes)):
                names_by_reason.setdefault(reason, []).append(name)
        return [f"{reason}: {listed(names, MOST_NAMED, repr)}." for reason, names in names_by_reason.items()]

    def sources(self) -> Integers:
        """Return the table's column behind each encoded one, of shape (n_encoded,)."""
        columns = [feature.column for feature in self.features for _ in range(feature.width)]
        return np.array(columns or [0])

    def indicators(self) -> NDArray[np.bool_]:
        """Tell which encoded columns hold only 0 and 1, of shape (n_encoded,)."""
        flags = []
        for feature in self.features:
            if feature.levels is not None:
                flags += [True] * len(feature.levels)
            else:
                flags += [False, True] if feature.marks_missing else [False]
        return np.array(flags or [True])


def learn_encoder(table: pd.DataFrame, times: Floats | None = None) -> Encoder:
    """Fit an encoder. It drops what cannot help: constant columns, and levels that occur once.

    Unless nothing else is left, it also drops what `why_set_aside` names, and the column of the rows'
    `times`: every later row would lie beyond them.
    """
    features = []
    useful = []
    for column, (_, cells) in enumerate(table.items()):
        if feature := _learn_feature(column, cells):
            features.append(feature)
            if not (_holds_the_times(cells, times) or set_aside.why_set_aside(cells)):
                useful.append(feature)
    return Encoder(useful or features)


def _holds_the_times(cells: pd.Series, times: Floats | None) -> bool:
    return times is not None and not is_category(cells) and np.array_equal(read_numbers(cells).values, times)


def _learn_feature(column: int, cells: pd.Series) -> Feature | None:
    """Return how to encode a column, or None if it is of no use."""
    if is_category(cells):
        levels = common_levels(cells)
        coded_levels = common_levels(cells, MOST_CODES) if len(levels) > FEW_LEVELS else None
        return Feature(column, levels=levels, coded_levels=coded_levels) if levels else None
    values, _, written = read_numbers(cells)
    known = values[~np.isnan(values)]
    # That a cell is missing can say something only if enough are, and enough are not.
    marks_missing = min(len(values) - len(known), len(known)) >= max(0.02 * len(values), 3)
    varies = len(known) > 0 and known.min() < known.max()
    if not (marks_missing or varies):
        return None
    return Feature(column, fill=float(np.median(known)), marks_missing=marks_missing, format=written)


def _note_on(cells: pd.Series, feature: Feature | None, with_codes: bool) -> str | None:
    """Return the opening of the note on a column, or None if nearly all of it is used."""
    if feature is None:
        reason = set_aside.why_set_aside(cells) or "having too few values that recur or differ"
        return f"Set aside as {reason}{REMEDIES.get(reason, '')}"
    levels = (with_codes and feature.coded_levels) or feature.levels
    if levels is not None and share_outside(cells, levels) > NEGLIGIBLE_SHARE:
        most = MOST_CODES if with_codes else MOST_LEVELS
        return f"Read as categories, of which those seen once or after the {most:,} commonest are set aside"
    return None


def warn_of(notes: list[str], stacklevel: int = 3) -> None:
    """Issue each note as a warning, by default at the line that called the caller."""
    for note in notes:
        warnings.warn(note, UserWarning, stacklevel=stacklevel)


def as_table(X: Any) -> pd.DataFrame:
    """Return any array-like as a data frame in which each cell keeps its type; masked ones are missing."""
    if isinstance(X, pd.DataFrame) and X.size:
        return X
    if (frame := foreign_frame(X)) is not None:
        return frame
    X = with_masks(X)
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US":
        X = np.array(X, object)  # NumPy would turn the numbers beside text into text.
    array = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
    if array.dtype.kind == "S":
        array = array.astype(object)
    table = pd.DataFrame(array, copy=False)
    return table.mask(np.ma.getmaskarray(X)) if np.ma.is_masked(X) else table
