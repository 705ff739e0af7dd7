"""Reading the column that holds the predictions of the user's own model."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from parzen._engine import Floats
from parzen._tables.columns.kinds import read_numbers
from parzen._tables.columns.table import Table
from parzen._tables.columns.target import read_target_like
from parzen._tables.messages import listed, quoted
from parzen._tables.read.categories import respell_categories
from parzen._tables.read.chunk import Chunk, as_text
from parzen._tables.read.column import Context, Format
from parzen._tables.read.options import Options
from parzen._tables.read.typer import convert_values, kind_of


def read_rival_column(whole: Chunk, position: int, table: Table, options: Options) -> NDArray[Any]:
    """Read the column at a position, in those of the rows that the table has kept.

    Return numbers for a numeric target. For classes, return their positions, with -1 for none; or floats,
    which are the probabilities of one of two classes.
    """
    rows = whole.rows(np.isin(whole.lines, table.lines))
    name = rows.names[position]
    context = table.schema.context(options, delimiter=table.schema.delimiter)
    classes = [] if table.is_numeric else np.unique(table.labels).tolist()
    texts = respell_categories(as_text(rows.columns[position]), list(map(str, classes)), context.options)
    if texts.null_count == len(texts):
        raise ValueError(f"the rival's column {quoted(name)} is empty.")
    usual = table.schema.format_of(table.schema.target_name, context)
    if table.is_numeric:
        return _read_numbers(rows, position, usual, context)

    filled, labels, _ = read_target_like(rows, position, context, table.labels, usual)
    is_filled = np.isin(rows.lines, filled.lines)
    codes = np.full(len(rows.lines), -1)
    codes[is_filled] = pd.Index(classes, dtype=object).get_indexer(labels)
    is_wrong = is_filled & (codes < 0)
    if not is_wrong.any():
        return codes
    if len(classes) == 2 and kind_of(rows, position, context) == "number":
        chances = _read_numbers(rows, position, usual, context)
        is_outside = (chances < 0) | (chances > 1)
        if not is_outside.any():
            return chances
        is_wrong = is_wrong & is_outside if np.any(is_wrong & is_outside) else is_wrong
    line, cells = rows.row(int(is_wrong.argmax()))
    raise ValueError(
        f"line {line} has {quoted(cells[position])} in the rival's column {quoted(name)}. It must hold the "
        f"classes, {listed(classes)}{', or probabilities from 0 to 1' * (len(classes) == 2)}."
    )


def _read_numbers(rows: Chunk, position: int, usual: Format, context: Context) -> Floats:
    converted: Any = convert_values(rows, position, usual, context, is_required=True)
    return read_numbers(pd.Series(converted.values)).values


def fit_the_other_class(chances: Floats, is_positive: NDArray[np.bool_]) -> bool:
    """Tell whether probabilities are plainly those of the class that is not the positive one.

    A model of 0 and 1 gives the probability of 1, even where 0 is the rarer class.
    """
    # How much each row's Brier score would rise if they were taken for the other class's.
    rises = ((2 * chances - 1) * np.where(is_positive, 1, -1))[~np.isnan(chances)]
    return bool(rises.mean() < -2 * rises.std() / np.sqrt(len(rises)))
