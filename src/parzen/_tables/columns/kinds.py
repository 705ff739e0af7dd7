"""Whether a data frame's column holds categories, and reading it as numbers if it does not."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from parzen._data.categories import (
    MOST_LEVELS,
    common_levels,
    holds_collections,
    share_outside,
)
from parzen._data.checks import check_finite
from parzen._data.frames import ticks, times_of
from parzen._engine import Floats
from parzen._tables.columns.dates import in_seconds, notation_of
from parzen._tables.read.chunk import Chunk, cells_of
from parzen._tables.read.column import Context, Format
from parzen._tables.read.notes import Notes
from parzen._tables.read.options import Options
from parzen._tables.read.typer import as_series, convert_values

NEGLIGIBLE_SHARE = 0.05
"""Of a column's cells, how many may have a level too rare to be encoded before that matters."""
FEWEST_STEPS = 10
_BIRTH = re.compile(r"birth|born|\bdob\b", re.IGNORECASE)


class Converted(NamedTuple):
    """A column as floats, of shape (n_rows,), with NaN where a cell is missing.

    Times are in seconds, and have a `time_unit`, which tells dates, zoned dates and durations apart.
    A column of text has the `format` in which it was written.
    """

    values: Floats
    time_unit: str | None = None
    format: Format | None = None


def is_category(cells: pd.Series) -> bool:
    """Tell whether a column holds categories.

    Text does, unless the table reader would take it for dates, times or numbers. A few whole numbers that
    were given as text are codes, and so are categories still.
    """
    if not _is_text(cells):
        return isinstance(cells.dtype, pd.CategoricalDtype)
    if holds_collections(cells):
        return True
    try:
        values, time_unit, _ = read_numbers(cells)
    except ValueError:
        return True
    known = values[~np.isnan(values)]
    are_codes = time_unit is None and np.all(known % 1 == 0) and len(np.unique(known)) <= MOST_LEVELS
    return bool(are_codes and share_outside(cells, common_levels(cells)) <= NEGLIGIBLE_SHARE)


def read_numbers(cells: pd.Series, usual: Format | None = None) -> Converted:
    """Return a column of numbers or times, or of text that spells them; or else raise ValueError.

    After training, text is read in the `usual` format, and must have the usual unit.
    """
    try:
        numbers = _convert(cells, usual)
    except (TypeError, ValueError) as error:
        reason = str(error).removesuffix(".")
        raise ValueError(f"Column {cells.name!r} of X must hold real numbers or times: {reason}.") from error
    check_finite(np.where(np.isnan(numbers.values), 0, numbers.values)[:, None], [cells.name])
    return numbers


def as_feature(cells: pd.Series, kind: str) -> pd.Series:
    """Return a column that the reader typed as floats or declared categories, which are never typed again."""
    if kind == "category":
        return cells.astype("category")
    return cells if cells.dtype == float else pd.Series(_convert(cells, None).values, name=cells.name)


def dates_in(cells: pd.Series) -> Floats | None:
    """Return a column of dates in seconds, or None if it holds other things."""
    if notation := notation_of(cells):
        return in_seconds(cells.to_numpy(float, na_value=np.nan), notation)
    if cells.dtype.kind in "biufm" or is_category(cells):
        return None
    values, time_unit, _ = read_numbers(cells)
    return values if time_unit and time_unit.startswith("datetime") else None


def tells_of_birth(name: object) -> bool:
    """Tell whether a column's name says that its dates describe the rows, whichever order those are in."""
    return bool(_BIRTH.search(str(name)))


def indexes_the_rows(values: Floats) -> bool:
    """Tell whether the rows are in the order of many different values, or in its reverse, but for a few."""
    known = values[~np.isnan(values)]
    steps = np.diff(known)
    n_rises = np.count_nonzero(steps > 0)
    n_falls = np.count_nonzero(steps < 0)
    if max(n_rises, n_falls) < FEWEST_STEPS or min(n_rises, n_falls) > (n_rises + n_falls) / 20:
        return False
    # A few long steps back would be a fresh start, as for each subject of a panel.
    return bool(np.abs(steps).sum() < 2 * np.ptp(known))


def _is_text(cells: pd.Series) -> bool:
    return infer_dtype(cells) in ("string", "bytes", "mixed", "mixed-integer")


def _convert(cells: pd.Series, usual: Format | None) -> Converted:
    """Convert a column according to its type."""
    if cells.dtype.kind == "c" or infer_dtype(cells) == "complex":
        raise TypeError("Complex data not supported")
    if cells.dtype.kind in "biuf":
        return Converted(cells.to_numpy(float, na_value=np.nan))
    if found := times_of(cells):
        times, time_unit = found
        return Converted(ticks(times, f"{times.dtype.kind}8[s]"), time_unit)
    if isinstance(cells.dtype, pd.PeriodDtype):
        return _convert(cells.dt.start_time, None)
    if _is_text(cells) or isinstance(cells.dtype, pd.CategoricalDtype):
        return _parse(cells, usual)
    return Converted(pd.to_numeric(cells).to_numpy(float, na_value=np.nan))


def _parse(cells: pd.Series, usual: Format | None) -> Converted:
    """Have the table reader convert text. A program wrote it, so its decimal mark is the point."""
    chunk = Chunk([str(cells.name)], True, [cells_of(cells.astype(object))], np.arange(len(cells)) + 1)
    context = Context(Options(decimal="."), Notes(), is_training=usual is None)
    converted = convert_values(chunk, 0, usual or Format(), context, is_required=usual is not None)
    if converted is None:
        raise ValueError("it holds other text")
    values, found, units = converted
    if units is not None:
        raise ValueError("its units vary")
    if values.dtype.kind == "f":
        return Converted(values, None, found)
    return _convert(as_series(chunk.names[0], values, chunk.columns[0]), None)._replace(format=found)
