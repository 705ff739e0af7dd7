"""A file or a data frame, read for a report."""

import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from parzen._data.frames import foreign_frame
from parzen._engine import Integers
from parzen._tables.columns.table import Table, table_of
from parzen._tables.messages import naming_source, quoted
from parzen._tables.read.chunk import Chunk, cells_of, chunk_of_frame
from parzen._tables.read.closing import whole_table
from parzen._tables.read.options import FILE_ORDER, Options, find_column
from parzen._tables.read.sources import Source
from parzen._tables.report.rival import read_rival_column


@dataclass(frozen=True)
class Given:
    """A `table` with a target, and what a report needs to account for the other rows and columns.

    Attributes
    ----------
    source
        The file, or None for a data frame.
    lines
        Those of all the rows, with a target or without. A data frame's rows are numbered from 0.
    unused
        By name, the role of each column that the user has kept out of the features.
    rival
        The predictions of the user's own model, as `read_rival_column` gives them.
    shows_identifiers
        Whether the user has asked for them on the page.
    """

    table: Table
    source: str | None
    lines: Integers
    unused: dict[str, str]
    rival: NDArray[Any] | None
    shows_identifiers: bool


def read_file(name: str, options: Options, rival: str | None) -> Given:
    """Read a table as the commands do."""
    with naming_source(name):
        source = Source(name, options, in_memory=True)
        return _read(whole_table(source, options, source.notes), source, options, rival)


def read_given(
    data: Any, roles: dict[str, Any], lists: dict[str, Any], numeric: bool | None
) -> tuple[Given, Any]:
    """Read a path or a data frame, and return it too if it is one, as pandas's.

    The `roles` are the target, the group, the time and the rival. Each is None, a column's name, or a value
    for each row. The `lists` are the columns to drop and to keep, each a name or several.
    """
    if isinstance(data, str | os.PathLike):
        source = Source(os.fspath(data), Options(), in_memory=True)
        with naming_source(source.name):
            whole = whole_table(source, source.options, source.notes)
            return _read_roles(whole, source, None, roles, lists, numeric), None
    frame = data if isinstance(data, pd.DataFrame) else foreign_frame(data)
    if frame is None:
        raise TypeError(f"table must be a data frame or a path; got {type(data).__name__}.")
    with naming_source("The table"):
        if frame.empty:
            raise ValueError("it is empty.")
        return _read_roles(chunk_of_frame(frame, rows_before=-1), None, frame, roles, lists, numeric), frame


def _read_roles(
    whole: Chunk,
    source: Source | None,
    frame: Any,
    roles: dict[str, Any],
    lists: dict[str, Any],
    numeric: bool | None,
) -> Given:
    """Give the roles that are arrays columns of their own, and read the rows as if flags had named them."""
    names = {}
    for role, given in roles.items():
        cells = _cells_of_role(role, given, frame, len(whole.lines))
        if cells is None:
            names[role] = None if given is None else str(given).strip()
            continue
        name = role if cells.name is None else str(cells.name).strip()
        is_in_frame = frame is not None and name in whole.names
        if not (is_in_frame and cells.equals(frame.iloc[:, whole.names.index(name)].reset_index(drop=True))):
            name += " (given)" * (name in whole.names)
            whole = replace(whole, names=[*whole.names, name], columns=[*whole.columns, cells_of(cells)])
        names[role] = name
        if role == "target" and numeric is None:
            numeric = _is_numeric(cells)
    rival = names.pop("rival")
    flags: Any = names | {flag: _as_names(given, whole.names) for flag, given in lists.items()}
    return _read(whole, source, Options(**flags, numeric=numeric), rival)


def _as_names(given: Any, names: list[str]) -> tuple[str, ...]:
    is_one_name = not np.iterable(given) or isinstance(given, str) or str(given) in names
    return tuple(str(name).strip() for name in ([given] if is_one_name else given) if name is not None)


def _cells_of_role(role: str, given: Any, frame: Any, n_rows: int) -> pd.Series | None:
    """Return a frame's column or index level of that name, or the given values; or None for another name."""
    if given is None:
        return None
    if np.isscalar(given) or (isinstance(given, tuple) and len(given) != n_rows):
        if frame is not None and list(frame.columns).count(given) == 1:
            return frame.iloc[:, list(frame.columns).index(given)].reset_index(drop=True)
        if frame is not None and given in frame.index.names:
            return pd.Series(frame.index.get_level_values(given))
        return None
    if np.shape(given) != (n_rows,):
        raise ValueError(
            f"{role} must be a column's name, or have one entry for each of the {n_rows:,} rows; "
            f"its shape is {np.shape(given)}."
        )
    if isinstance(given, pd.Series) and frame is not None and given.index.is_unique:
        # The same rows in another order are matched by their labels, as pandas would.
        given = given.reindex(frame.index) if frame.index.isin(given.index).all() else given
    cells = pd.Series(given if isinstance(given, pd.Series | pd.Index) else np.asarray(given))
    return cells.reset_index(drop=True)


def _is_numeric(target: pd.Series) -> bool | None:
    """Tell whether a target's type makes it a number, or classes. Return None if its values must decide.

    One missing cell turns whole numbers into floats, so only fractions show that floats were meant.
    """
    if isinstance(target.dtype, pd.CategoricalDtype):
        return False
    has_fractions = target.dtype.kind == "f" and np.any(np.modf(target.dropna().to_numpy(float))[0])
    return True if has_fractions and target.nunique() > 2 else None


def _read(whole: Chunk, source: Source | None, options: Options, rival_name: str | None) -> Given:
    names = whole.names
    time = None if options.time == FILE_ORDER and FILE_ORDER not in names else options.time
    roles = [
        *((name, "left out") for name in options.drop),
        (options.identifier, "names the rows"),
        (options.group, "gives the groups"),
        (time, "gives the times"),
        (rival_name, "the rival's predictions"),
    ]
    unused = {names[find_column(names, name)]: role for name, role in roles if name is not None}
    position = None if rival_name is None else find_column(names, rival_name)
    if rival_name is not None:
        # Predictions are often added at the end, after the target.
        is_last = len(names) > 1 and position == len(names) - 1
        target = names[-2] if options.target is None and is_last else options.target
        if find_column(names, "-1" if target is None else target) == position:
            raise ValueError(f"the column {quoted(rival_name)} cannot be both the target and the rival.")
        options = replace(options, target=target, drop=(*options.drop, rival_name))
    table = table_of(whole, options, source, labelled=True)
    rival = None if position is None else read_rival_column(whole, position, table, options)
    unused = {
        name: role for name, role in unused.items() if name not in (*table.typed, table.schema.target_name)
    }
    path = source.name if source else None
    if path and os.path.exists(path):  # The working folder may change before the page is saved.
        path = os.path.abspath(path)
    return Given(table, path, whole.lines, unused, rival, options.identifier is not None)
