"""Finding the two columns that say where a row is."""

import re

import pandas as pd

from parzen._data.categories import words_of

# The words for the northward and the eastward coordinate, with their usual misspellings.
_AXES = [
    (r"latt?(itud[eo]?)?", r"lng|lon|long(t?itud[eo]?)"),
    (r"northing", r"easting"),
]
FEWEST_VALUES = 10


def find_place(table: pd.DataFrame) -> tuple[int, int] | None:
    """Return the positions of the first latitude and longitude, or northing and easting, by their names.

    The rest of their names must agree, as in "pickup_lat" and "pickup_lon".
    """
    for north, east in _AXES:
        norths, easts = _named(table, north), _named(table, east)
        if shared := [rest for rest in norths if rest in easts]:
            return norths[shared[0]], easts[shared[0]]
    return None


def _named(table: pd.DataFrame, axis: str) -> dict[tuple[str, ...], int]:
    """Return the first column of numbers that has a word for an axis, by the other words of its name."""
    positions: dict[tuple[str, ...], int] = {}
    for position, (name, dtype) in enumerate(table.dtypes.items()):
        words = words_of(name)
        rest = tuple(word for word in words if not re.fullmatch(axis, word))
        if (
            len(rest) < len(words)
            and dtype.kind in "fiu"
            and table.iloc[:, position].nunique() >= FEWEST_VALUES
        ):
            positions.setdefault(rest, position)
    return positions
