"""Finding the two columns that say where a row is."""

import re

import pandas as pd

# The words for the northward and the eastward coordinate, with their usual misspellings.
_AXES = [
    (r"latt?(itud[eo]?)?", r"lo?ng?|long(t?itud[eo]?)"),
    (r"northing", r"easting"),
]
FEWEST_VALUES = 10


def find_place(table: pd.DataFrame) -> tuple[int, int] | None:
    """Return the positions of the first latitude and longitude, or northing and easting, by their names."""
    for patterns in _AXES:
        north, east = (_first_named(table, pattern) for pattern in patterns)
        if north is not None and east is not None and north != east:
            return north, east
    return None


def _first_named(table: pd.DataFrame, pattern: str) -> int | None:
    for position, (name, dtype) in enumerate(table.dtypes.items()):
        words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", str(name))
        is_named = any(re.fullmatch(pattern, word.lower()) for word in words)
        if is_named and dtype.kind in "fiu" and table.iloc[:, position].nunique() >= FEWEST_VALUES:
            return position
    return None
