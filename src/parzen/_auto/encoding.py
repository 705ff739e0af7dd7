"""From a table with categories, dates and missing cells to finite numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types
from sklearn.utils import check_array

from .._engine import Floats, Integers
from .._estimator.checks import check_finite

MOST_LEVELS = 40
SECOND = pd.Timedelta(seconds=1)


@dataclass(frozen=True)
class Feature:
    """A number with its `fill`, or a category with its `levels`. Other and missing levels match none."""

    column: int
    fill: float = 0.0
    levels: list[str] | None = None
    marks_missing: bool = False

    @property
    def width(self) -> int:
        return 1 + self.marks_missing if self.levels is None else len(self.levels)


@dataclass(frozen=True)
class Encoder:
    features: list[Feature]

    def __call__(self, table: pd.DataFrame) -> Floats:
        rows, at = np.zeros((len(table), max(sum(f.width for f in self.features), 1)), order="F"), 0
        for feature in self.features:
            cells = table.iloc[:, feature.column]
            if feature.levels is None:
                values = _numbers(cells)
                rows[:, at] = np.where(np.isnan(values), feature.fill, values)
                rows[:, at + 1 : at + feature.width] = np.isnan(values)[:, None]
            else:
                codes = pd.Index(feature.levels).get_indexer(spellings(cells))
                rows[np.flatnonzero(codes >= 0), at + codes[codes >= 0]] = 1
            at += feature.width
        return np.ascontiguousarray(rows)

    def sources(self) -> Integers:
        """Return the table's column behind each of the encoded ones."""
        return np.array([f.column for f in self.features for _ in range(f.width)] or [0])

    def indicators(self) -> NDArray[np.bool_]:
        return np.array(
            [f.levels is not None or i > 0 for f in self.features for i in range(f.width)] or [True]
        )


def as_table(X: Any) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame) and X.size:
        return X
    if hasattr(X, "to_dict") and hasattr(X, "schema"):  # Polars.
        return pd.DataFrame(X.to_dict(as_series=False))
    mixed = isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US"
    array = check_array(
        np.array(X, object) if mixed else X, dtype=None, ensure_all_finite=False, input_name="X"
    )
    return pd.DataFrame(array, copy=False)


def spellings(cells: pd.Series) -> pd.Series:
    """Spell categories as text, with 1 and 1.0 alike: a missing cell turns whole numbers into floats."""
    codes, levels = pd.factorize(cells)
    text = [str(int(x)) if isinstance(x, float) and x.is_integer() else str(x) for x in levels]
    return pd.Series(np.array([*text, None], object)[codes])


def _is_category(cells: pd.Series) -> bool:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return True
    return types.infer_dtype(cells) in ("string", "bytes", "mixed", "mixed-integer")


def _numbers(cells: pd.Series) -> Floats:
    kind = types.infer_dtype(cells)
    if kind in ("datetime64", "datetime", "date"):
        cells = (pd.to_datetime(cells, utc=True) - pd.Timestamp(0, tz="UTC")) / SECOND
    elif kind in ("timedelta64", "timedelta"):
        cells = pd.to_timedelta(cells) / SECOND
    try:
        if kind == "complex":
            raise TypeError("Complex data not supported")
        values = pd.to_numeric(cells).to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"Column {cells.name!r} of X must hold real numbers: {error}.") from error
    check_finite(np.where(np.isnan(values), 0, values)[:, None], [cells.name])
    return values


def learn_encoder(table: pd.DataFrame) -> Encoder:
    """Drop what cannot help: constant columns, and levels that occur once."""
    features = []
    for column in range(table.shape[1]):
        cells = table.iloc[:, column]
        if _is_category(cells):
            counts = spellings(cells).value_counts().sort_index().sort_values(ascending=False, kind="stable")
            common = counts[(counts > (len(table) >= 20)) & (counts < len(table))]
            if len(common):
                features.append(Feature(column, levels=sorted(common.index[:MOST_LEVELS])))
            continue
        values = _numbers(cells)
        known = values[~np.isnan(values)]
        marks = min(len(values) - len(known), len(known)) >= max(0.02 * len(values), 3)
        if marks or (len(known) and known.min() < known.max()):
            features.append(Feature(column, float(np.median(known)), None, marks))
    return Encoder(features)
