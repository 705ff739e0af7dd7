"""Columns that are of no use as features. Setting one aside loses information, so it takes firm evidence."""

import re

import numpy as np
import pandas as pd

from parzen._data.categories import count_words, holds_collections, is_identifier_name, spell
from parzen._engine import Floats, sample_rows
from parzen._tables.columns.kinds import is_category
from parzen._tables.columns.vectors import vector_length
from parzen._tables.read.header import YEARS

EMPTY = "empty"
CONSTANT = "constant"
IDENTIFIER = "an identifier"
SAMPLED_ROWS = 1000
FEWEST_NAMES = 10
NAMING_SHARE = 0.9  # Text of which more cells differ names the rows...
NAMING_SHARE_OF_AN_ID = 0.1  # ...or this share, under a name such as "id".
WORDS_IN_A_SENTENCE = 4

_ALSO_A_QUANTITY = re.compile(r"(.*[\W_])?key|index|no\.?|unnamed.*", re.IGNORECASE)
"""Names of identifiers that also name a musical key, a price index, nitric oxide, or nothing."""
_STEADY_QUANTITY = re.compile(
    r"(.*[\W_])?(year|month|week|day|hour|minute|second|time|step|age|depth|dose|distance)s?([\W_].*)?|[xt]\d*",
    re.IGNORECASE,
)
"""Names of quantities that may well rise by one with each row."""


def why_set_aside(cells: pd.Series) -> str | None:
    """Return why a column is of no use, or None if it is of use.

    Only integers and text can be identifiers, and only under a name. Floats and declared categories are taken
    as they are meant, which is how a user overrides this.
    """
    if cells.isna().all():
        return EMPTY
    if holds_collections(cells):
        return None
    if cells[:SAMPLED_ROWS].nunique(dropna=False) == 1 and cells.nunique(dropna=False) == 1:
        return CONSTANT
    if cells.dtype.kind == "f" or isinstance(cells.dtype, pd.CategoricalDtype):
        return None
    if cells.dtype.kind in "iu":
        return IDENTIFIER if isinstance(cells.name, str) and _numbers_the_rows(cells.name, cells) else None
    is_identifier = names_the_rows(cells) and (is_identifier_name(str(cells.name)) or are_codes(cells))
    return IDENTIFIER if is_identifier else None


def _numbers_the_rows(name: str, cells: pd.Series) -> bool:
    """Tell whether whole numbers are varied under a name such as "id", or count the rows."""
    if is_identifier_name(name):
        return bool(cells.nunique() > (0.95 if _ALSO_A_QUANTITY.fullmatch(name) else 0.25) * cells.count())
    values: Floats = cells.to_numpy(float, na_value=np.nan)
    are_years = YEARS[0] <= values.min() and values.max() <= YEARS[1]
    if len(values) < 10 or are_years or _STEADY_QUANTITY.fullmatch(name):
        return False
    # Rows that were dropped leave a few numbers out.
    return bool(np.diff(values).min() >= 1 and np.ptp(values) < 1.25 * len(values))


def names_the_rows(cells: pd.Series) -> bool:
    """Tell whether a column is short texts that mostly differ, such as codes or people's names."""
    if not is_category(cells):
        return False
    least_share = NAMING_SHARE_OF_AN_ID if is_identifier_name(str(cells.name)) else NAMING_SHARE
    if cells.nunique() <= max(least_share * cells.count(), FEWEST_NAMES) or vector_length(cells):
        return False
    return bool(_some_texts(cells).map(count_words).mean() < WORDS_IN_A_SENTENCE)


def are_codes(cells: pd.Series) -> bool:
    """Tell whether texts are serial numbers, such as "shop 12", or hashes. Their spelling means nothing."""
    texts = _some_texts(cells)
    n_words = texts.map(count_words).max()
    has_one_pattern = texts.str.replace(r"\d+", "0", regex=True).value_counts(normalize=True).max() >= 0.95
    if n_words > 1:
        return bool(
            has_one_pattern and n_words < WORDS_IN_A_SENTENCE and texts.str.count(r"\d+").median() <= 1
        )
    return bool(
        has_one_pattern or (texts.str.len().nunique() == 1 and texts.str.contains(r"\d").mean() >= 0.5)
    )


def _some_texts(cells: pd.Series) -> pd.Series:
    known = cells.dropna()
    return pd.Series(
        [spell(cell) for cell in known.iloc[sample_rows(len(known), SAMPLED_ROWS)]], dtype=object
    )
