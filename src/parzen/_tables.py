"""Reading a labelled table: comma-separated numbers, or one of scikit-learn's examples."""

import csv
import difflib
import io
import math
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import datasets

from ._engine import Floats

EXAMPLES = ("breast_cancer", "digits", "iris", "wine")
MISSING = {"", "?", "na", "n/a", "nan", "null"}


@dataclass(frozen=True)
class Table:
    X: Floats
    labels: NDArray[np.str_]
    features: list[str]
    target: str
    has_header: bool


def read_table(source: str, target: str | None, like: Table | None = None) -> Table:
    """Read a file, ``-`` or ``example:NAME``.

    The target is a name or a position. By default it is the column named as in `like`, or the last.
    """
    lines = (
        _example_lines(source.removeprefix("example:"))
        if source.startswith("example:")
        else _csv_lines(source)
    )
    if len(lines) < 2:
        raise ValueError(f"{source} has {len(lines)} rows; a table needs at least 2.")
    first = next(iter(lines.values()))
    if len(first) < 2:
        raise ValueError(f"{source} has one column. It needs features and a target, separated by commas.")
    for number, cells in lines.items():
        if len(cells) != len(first):
            raise ValueError(
                f"{source}, line {number}: {len(cells)} cells, but the first row has {len(first)}."
            )
    if like is not None and like.has_header and like.target in first:
        column = first.index(like.target)
    else:
        column = _find_target(source, first, target)
    has_header = _starts_with_header(list(lines.values()), column)
    names = first if has_header else [str(i) for i in range(len(first))]
    features = [i for i in range(len(names)) if i != column]
    body = list(lines.items())[has_header:]
    X = np.array([[_number(cells[i]) for i in features] for _, cells in body])
    for row, i in np.argwhere(~np.isfinite(X))[:1]:
        cell = body[row][1][features[i]]
        raise ValueError(
            f"{source}, line {body[row][0]}, column {names[features[i]]}: {cell!r} is not a finite number."
        )
    for number, cells in body:
        if cells[column].lower() in MISSING:
            raise ValueError(
                f"{source}, line {number}, column {names[column]}: the label is missing ({cells[column]!r})."
            )
    labels = _read_labels([cells[column] for _, cells in body], names[column])
    return Table(X, labels, [names[i] for i in features], names[column], has_header)


def aligned(test: Table, train: Table) -> Floats:
    """Return the test table's features in the training table's order."""
    if len(test.features) != len(train.features):
        raise ValueError(
            f"The test table has {len(test.features)} features, "
            f"but the training table has {len(train.features)}."
        )
    if not (test.has_header and train.has_header) or test.features == train.features:
        return test.X
    if lacking := [name for name in train.features if name not in test.features]:
        raise ValueError(f"The test table lacks the columns {lacking}.")
    if len(set(train.features)) < len(train.features):
        raise ValueError(
            "The tables order their columns differently, and repeat a name, so they cannot be matched."
        )
    return test.X[:, [test.features.index(name) for name in train.features]]


def _example_lines(name: str) -> dict[int, list[str]]:
    if name not in EXAMPLES:
        raise ValueError(f"There is no example {name!r}. Choose from {', '.join(EXAMPLES)}.")
    bunch = getattr(datasets, f"load_{name}")()
    rows = [[*row, bunch.target_names[label]] for row, label in zip(bunch.data, bunch.target, strict=True)]
    return {
        number: list(map(str, row)) for number, row in enumerate([[*bunch.feature_names, "target"], *rows], 1)
    }


def _csv_lines(source: str) -> dict[int, list[str]]:
    """Return the cells of each line that has any, by line number."""
    content = sys.stdin.buffer.read() if source == "-" else Path(source).read_bytes()
    try:
        reader = csv.reader(io.StringIO(content.decode("utf-8-sig"), newline=""), skipinitialspace=True)
        lines = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
        return {number: cells for number, cells in lines if any(cells)}
    except (UnicodeDecodeError, csv.Error) as error:
        raise ValueError(
            f"{source} is not comma-separated UTF-8 text ({error}). Save it as CSV in UTF-8."
        ) from error


def _number(cell: str) -> float:
    try:
        return math.nan if "_" in cell else float(cell)
    except ValueError:
        return math.nan


def _is_text(cell: str) -> bool:
    return math.isnan(_number(cell)) and cell.lower() not in MISSING


def _find_target(source: str, first: list[str], target: str | None) -> int:
    if target is None:
        return len(first) - 1
    is_position = target.removeprefix("-").isdecimal()
    if is_position and -len(first) <= int(target) < len(first):
        return int(target) % len(first)
    if first.count(target) == 1:
        return first.index(target)
    if target in first:
        raise ValueError(f"{source} has more than one column named {target!r}. Give the target's position.")
    close: Any = [] if is_position else difflib.get_close_matches(target, first, 1)
    hint = (
        f"Did you mean {close[0]!r}?"
        if close
        else f"Give a name from the header, or a position from 0 to {len(first) - 1}."
    )
    raise ValueError(f"{source} has no column {target!r}. {hint}")


def _starts_with_header(rows: list[list[str]], target: int) -> bool:
    first, label = rows[0], rows[0][target]
    features = first[:target] + first[target + 1 :]
    numbered = len(first) > 2 and first == [str(i) for i in range(len(first))]
    names_target = _is_text(label) and all(row[target] != label for row in rows[1:])
    return numbered or names_target or sum(map(_is_text, features)) * 2 > len(features)


def _read_labels(cells: list[str], name: str) -> NDArray[np.str_]:
    """Spell equal numbers alike, so that 1 and 1.0 are one class."""
    numbers = {cell: _number(cell) for cell in set(cells)}
    if all(map(math.isfinite, numbers.values())):
        values = set(numbers.values())
        if len(values) > max(20, len(cells) / (2 if all(map(float.is_integer, values)) else 20)):
            raise ValueError(
                f"The target, column {name}, has {len(values)} different numbers: "
                "it is continuous, not a set of classes."
            )
    spellings = {
        cell: repr(n + 0.0).removesuffix(".0") if abs(n) < 2**53 else cell for cell, n in numbers.items()
    }
    return np.array([spellings[cell] for cell in cells])
