"""Features of dates: the parts of the calendar, and the gap between two dates.

A date's trend is the date itself, as a plain number. Dates with a time zone are taken in UTC.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from parzen._data.categories import spell, words_of
from parzen._data.frames import ticks
from parzen._engine import Floats

DAY = 86_400.0
YEAR = 365.2425 * DAY
MOST_PAIRED = 5  # Of more dates, only each and the next have a gap.

NOTATIONS = {
    "yyyymmdd": (1900_01_01, 2100_01_01),
    "unix seconds": (1e8, 4e9),
    "unix milliseconds": (1e11, 4e12),
}
"""The ways in which a number may be a date, by their names in model files, and the range that each has."""

_WORD_FOR_A_DATE = re.compile(r"(date|time|unix)+(stamp)?|epoch|created|updated|ts|dt|day|at|utc")


def notation_of(cells: pd.Series) -> str | None:
    """Return the key of `NOTATIONS` in which a column gives dates as numbers, if its name says so too."""
    is_named = any(map(_WORD_FOR_A_DATE.fullmatch, words_of(cells.name)))
    if cells.dtype.kind not in "fiu" or not is_named or not cells.count():
        return None
    known = cells.dropna().to_numpy(float)
    for notation, (least, greatest) in NOTATIONS.items():
        if (
            least <= known.min()
            and known.max() <= greatest
            and not np.isnan(in_seconds(known, notation)).any()
        ):
            return notation
    return None


def in_seconds(values: Floats, notation: str | None) -> Floats:
    """Return dates that are numbers in some notation as seconds since 1970, or NaN if they are no dates."""
    if notation != "yyyymmdd":
        return values / 1000 if notation == "unix milliseconds" else values
    positions, distinct = pd.factorize(values, use_na_sentinel=False)
    dates = pd.to_datetime(list(map(spell, distinct)), format="%Y%m%d", errors="coerce")
    return ticks(dates.to_numpy(), "M8[s]")[positions]


class Part(NamedTuple):
    """A function `of` dates in seconds. Over less than `least_days`, it would only repeat the trend."""

    of: Callable[[Floats], Floats]
    least_days: float


def _weekday(seconds: Floats) -> Floats:
    return (seconds // DAY + 3) % 7  # 1 January 1970 was a Thursday, and Monday is 0.


def _day_within(unit: str) -> Callable[[Floats], Floats]:
    def count(seconds: Floats) -> Floats:
        days = np.clip(seconds // DAY, -1e9, 1e9).astype("M8[D]")
        return (days - days.astype(f"M8[{unit}]")).astype(float)

    return count


def _wave(function: Callable[[Floats], Floats], period: float) -> Callable[[Floats], Floats]:
    """Return a coordinate on a circle, so that the end of a period is next to its start."""
    return lambda seconds: function(2 * np.pi * (seconds % period) / period)


PARTS = {
    "hour": Part(lambda seconds: seconds % DAY / 3600, 1.5),
    "hour, cosine": Part(_wave(np.cos, DAY), 1.5),
    "hour, sine": Part(_wave(np.sin, DAY), 1.5),
    "weekday": Part(_weekday, 10),
    "weekend": Part(lambda seconds: (_weekday(seconds) >= 5).astype(float), 10),
    "day of month": Part(_day_within("M"), 75),
    "day of year": Part(_day_within("Y"), 400),
    "season, cosine": Part(_wave(np.cos, YEAR), 400),
    "season, sine": Part(_wave(np.sin, YEAR), 400),
}
"""By their names in model files, so their formulas must never change."""


@dataclass(frozen=True)
class Calendar:
    """Some `parts` of the dates in a `column`. A missing date takes the `fills`, one for each part."""

    stored_as: ClassVar[str] = "calendar"

    column: int
    parts: list[str]
    fills: Floats

    @property
    def columns(self) -> tuple[int, ...]:
        return (self.column,)

    @property
    def width(self) -> int:
        return len(self.parts)

    def __call__(self, seconds: Floats) -> Floats:
        """Return the parts of dates in seconds, of shape (n, width)."""
        parts = np.transpose([PARTS[name].of(np.nan_to_num(seconds)) for name in self.parts])
        return np.where(np.isnan(seconds)[:, None], self.fills, parts)


@dataclass(frozen=True)
class Gap:
    """The seconds from the date in the column `start` to that in `column`, or `fill` if one is missing."""

    stored_as: ClassVar[str] = "gap"
    width: ClassVar[int] = 1

    column: int
    start: int
    fill: float

    @property
    def columns(self) -> tuple[int, ...]:
        return self.column, self.start

    def __call__(self, ends: Floats, starts: Floats) -> Floats:
        """Return the gaps, of shape (n, 1)."""
        return np.nan_to_num(ends - starts, nan=self.fill)[:, None]


def learn_date_features(dates: dict[int, Floats]) -> list[Calendar | Gap]:
    """Return the features that vary, given each column of dates in seconds, by its position."""
    features: list[Calendar | Gap] = []
    for column, seconds in dates.items():
        known = seconds[~np.isnan(seconds)]
        parts = {
            name: part.of(known) for name, part in PARTS.items() if np.ptp(known) >= part.least_days * DAY
        }
        if parts := {name: values for name, values in parts.items() if np.ptp(values) > 1e-6}:
            features.append(Calendar(column, list(parts), np.median(list(parts.values()), axis=1)))
    in_order = sorted(dates, key=lambda column: np.nanmedian(dates[column]))
    for start, end in combinations(in_order, 2) if len(dates) <= MOST_PAIRED else pairwise(in_order):
        gaps = dates[end] - dates[start]
        known = gaps[~np.isnan(gaps)]
        if len(known) and np.ptp(known):
            features.append(Gap(end, start, float(np.median(known))))
    return features
