"""The rules for categories, for files and data frames alike: spellings, missing cells and limits.

The reader gives each category of a file one spelling: `category_key` tells which texts are the same, such
as "New York" and " new  york". A value in a data frame was made by a program, so nothing is merged there.
`spell_levels` gives the text that the encoder stores for each category, which it calls a *level*.

Model files hold levels, so a change to any rule here changes what stored models answer.
"""

import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from parzen._engine import Integers

MOST_CLASSES = 1000
"""Of a target. Scores take memory in proportion to rows times classes."""
MOST_LEVELS = 40
"""Of one feature. Each level is a column of the encoded table."""
FEW_LEVELS = 8
"""A feature with more is also given to the base models by its number, for up to `MOST_CODES` levels."""
MOST_CODES = 10_000

MISSING_CATEGORY = frozenset(
    ["", "?", "na", "n/a", "n.a.", "nan", "nat", "null", "<na>", "#n/a", "#na", "\\n"]
)
"""In a file, in lower case. Among the categories of a data frame, no text is missing."""

# "1,000" may be a thousand, so a comma takes at most two zeros.
_WHOLE_NUMBER = re.compile(r"(?P<digits>[-+]?(0|[1-9]\d{0,14}))([.,]0{1,2}|\.0+)?")
_IDENTIFIER_NAME = re.compile(
    r"(.*[\W_])?(id|uuid|key)|id[\W_].*|(row|index|idx|no|nr|#)\.?|unnamed.*|__index.*|"
    r"(sample|row|record|serial|case|subject|patient|customer|order)[\W_]?(number|num|no|nr)\.?|"
    r".*(sample|row|record|case|subject|patient|cust|customer|client|user|member|emp|employee|student|person"
    r"|passenger|account|order|product|item|loan|transaction|session|object)id",
    re.IGNORECASE,
)
_WITHOUT_SPACES = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff]")  # Thai to Chinese.
_ID_IN_CAMEL_CASE = re.compile(r".*([a-z\d]ID|[^\W_]Id)")  # Unlike PAID and HUMID.


def spell(value: Any) -> str:
    """Return a typed value as text, and NaN as "".

    1 and 1.0 are spelt alike, because one missing cell turns a column of whole numbers into floats.
    """
    if isinstance(value, float | np.floating):
        if np.isnan(value):
            return ""
        return repr(float(value) + 0.0).removesuffix(".0")  # Adding 0 turns -0.0 into 0.0.
    if isinstance(value, bytes):
        text = value.decode(errors="surrogateescape")
        return text if " ".join(text.split()).isprintable() else value.hex()  # As a binary identifier needs.
    return str(value.tolist() if isinstance(value, np.ndarray) else value)  # NumPy would shorten an array.


def category_key(text: str, keep_case: bool) -> str:
    """Return the text that all spellings of a file's category share.

    It ignores runs of spaces, Unicode's variant forms, and zeros after a whole number's decimal mark.
    """
    if whole := _WHOLE_NUMBER.fullmatch(text):
        return str(int(whole["digits"]))
    text = " ".join(text.split())
    if keep_case:
        return unicodedata.normalize("NFC", text)
    return unicodedata.normalize("NFKC", text).casefold()


def is_identifier_name(name: str) -> bool:
    """Tell whether a column's name suggests that it identifies rows, like "id" or "Sample no."."""
    return bool(_IDENTIFIER_NAME.fullmatch(name) or _ID_IN_CAMEL_CASE.fullmatch(name))


def words_of(name: object) -> list[str]:
    """Return the words of a column's name, such as "pickup_lat" or "pickupLat", in lower case."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", str(name))]


def count_words(text: str) -> float:
    """Count a text's words. In a script that has no spaces, two characters count as one."""
    return max(len(text.split()), len(_WITHOUT_SPACES.findall(text)) / 2)


def without_serial_numbers(cells: pd.Series) -> pd.Series:
    """Return names less their last part: "ann_2" gives "ann", and "N1A2" gives "N1A"."""
    return cells.astype("string").str.replace(r"[\W_]+[^\W_]*$|(?<=\D)\d+$", "", regex=True)


def holds_collections(cells: pd.Series) -> bool:
    """Tell whether some cells are lists, arrays or the like, which pandas cannot compare."""
    is_mixed = cells.dtype == object and infer_dtype(cells).startswith("mixed")
    return is_mixed and any(isinstance(cell, list | tuple | set | dict | np.ndarray) for cell in cells)


def spell_levels(cells: pd.Series) -> pd.Series:
    """Return the level of each cell of a data frame's column; a missing cell stays missing."""
    codes, distinct = pd.factorize(cells.map(spell, "ignore") if holds_collections(cells) else cells)
    levels = np.array([*map(_spell_level, distinct), None], object)  # A missing cell has the code -1.
    return pd.Series(levels[codes], name=cells.name)


def _spell_level(value: Any) -> str:
    """Return `spell` of a value, except for three rare kinds that stored encoders spell otherwise."""
    if isinstance(value, float):
        if abs(value) >= 1e16 and value.is_integer():
            return str(int(value))  # Like the integer, and not as "1e+16".
    elif isinstance(value, np.floating):
        return str(value)  # The float32 0.1 is not widened to "0.10000000149011612".
    elif isinstance(value, bytes):
        return value.decode(errors="backslashreplace")  # Different invalid bytes stay different.
    return spell(value)


def level_codes(cells: pd.Series, levels: list[str]) -> Integers:
    """Return each cell's position among `levels`, or -1 if it is missing or none of them."""
    index = pd.Index(levels)
    codes = index.get_indexer(spell_levels(cells))
    if infer_dtype(cells) == "bytes":  # Model files may spell such a level as "b'text'".
        codes = np.maximum(codes, index.get_indexer(cells.map(str)))
    return codes


def common_levels(cells: pd.Series, most: int = MOST_LEVELS) -> list[str]:
    """Return, sorted, the `most` commonest levels that can tell rows apart.

    A level that all rows have cannot. Nor can one that occurs once, unless there are very few rows.
    """
    least_count = 2 if len(cells) >= 20 else 1
    counts = spell_levels(cells).value_counts()
    counts = counts.sort_index().sort_values(ascending=False, kind="stable")  # Ties go by the alphabet.
    useful = counts[(counts >= least_count) & (counts < len(cells))]
    return sorted(useful.index[:most])


def share_outside(cells: pd.Series, levels: list[str]) -> float:
    """Return the share of the cells that have a level other than `levels`."""
    return float(np.mean((level_codes(cells, levels) < 0) & cells.notna()))
