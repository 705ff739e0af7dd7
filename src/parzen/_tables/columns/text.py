"""Features of free text and names: their n-grams, and a few measurements such as their length."""

import math
import re
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

from parzen._data.categories import spell_levels
from parzen._engine import Floats, Integers, sample_rows
from parzen._tables.columns.ngrams import choose_orders, count_ngrams
from parzen._tables.columns.wide import Projection, commonest, select, singular_vectors

SAMPLED_TEXTS = 1000
LEARNED_TEXTS = 20_000
COMPONENT_LIMITS = (4, 24)

_NUMBER = re.compile(r"[0-9]{1,15}(\.[0-9]+)?")


def _first_number(text: str) -> float:
    found = _NUMBER.search(text)
    return math.log1p(float(found[0])) if found else -1.0


MEASURES = {
    "length": lambda text: math.log1p(len(text)),
    "digits": lambda text: sum(map(str.isdigit, text)) / (len(text) or 1),
    "capitals": lambda text: sum(map(str.isupper, text)) / (len(text) or 1),
    "first number": _first_number,
}
"""By their names in model files, so their formulas must never change."""


@dataclass(frozen=True)
class Text:
    """The `measures` of the texts in a `column`, and the TF-IDF weights of their n-grams of some `orders`.

    A missing cell is an empty text.
    """

    stored_as: ClassVar[str] = "text"

    column: int
    measures: list[str]
    orders: list[int]
    projection: Projection

    @property
    def width(self) -> int:
        return len(self.measures) + self.projection.components.shape[1]

    def __call__(self, cells: pd.Series) -> tuple[Floats, Any]:
        """Return the dense features, of shape (n, width), and the sparse ones."""
        positions, texts = _distinct_texts(cells)
        features = _tf_idf(count_ngrams(texts, self.orders), self.projection.kept, self.projection.weights)
        measured = [list(map(MEASURES[name], texts)) for name in self.measures]
        return np.column_stack([*measured, self.projection.reduced(features)])[positions], features[positions]


def learn_text(column: int, cells: pd.Series) -> Text | None:
    """Return how to encode a column of text, or None if its texts have nothing in common."""
    _, texts = _distinct_texts(cells)
    texts = [texts[row] for row in sample_rows(len(texts), LEARNED_TEXTS)]
    sample = [texts[row] for row in sample_rows(len(texts), SAMPLED_TEXTS)]
    orders = choose_orders(sample, len(cells))
    counts = count_ngrams(texts, orders)
    kept, n_texts = commonest(counts)
    if not len(kept):
        return None
    weights = 1 + np.log(len(texts) / n_texts)
    n_components = int(np.clip(np.sqrt(len(texts)) / 5, *COMPONENT_LIMITS))
    components = singular_vectors(_tf_idf(counts, kept, weights), n_components)
    measures = [name for name, measure in MEASURES.items() if len(set(map(measure, sample))) > 1]
    return Text(column, measures, orders, Projection(kept, weights, components))


def _distinct_texts(cells: pd.Series) -> tuple[Integers, list[str]]:
    """Return each cell's position among the distinct texts. They are sorted, whatever the rows' order."""
    positions, texts = pd.factorize(spell_levels(cells).fillna(""), sort=True)
    return positions, texts.tolist()


def _tf_idf(counts: Any, kept: Integers, weights: Floats) -> Any:
    """Damp the counts by their logarithm, weigh them, and give each row unit length."""
    counts.data = 1 + np.log(counts.data)
    return normalize(select(counts, kept, weights), copy=False)
