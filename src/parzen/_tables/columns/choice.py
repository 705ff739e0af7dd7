"""Choosing how to encode each column of a training table, and saying which are set aside."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from parzen._data.categories import (
    FEW_LEVELS,
    MOST_CODES,
    MOST_LEVELS,
    common_levels,
    share_outside,
    spell_levels,
)
from parzen._engine import Floats
from parzen._tables.columns import set_aside
from parzen._tables.columns.dates import in_seconds, learn_date_features, notation_of
from parzen._tables.columns.encoder import Derived, Encoder, Feature
from parzen._tables.columns.kinds import NEGLIGIBLE_SHARE, is_category, read_numbers
from parzen._tables.columns.text import learn_text
from parzen._tables.columns.vectors import learn_vector, vector_length
from parzen._tables.messages import listed

MOST_NAMED = 20  # Columns in one note.
RARE_LEVEL = 5  # With fewer rows, a level's own mean says little, and its spelling is read too.
LEAST_RECURRING = 0.25  # The share of a text's cells that must recur for it to be a category too.
TREND_REACH = 0.3  # How far beyond the training dates a trend is followed, as a share of their span.


def learn_encoder(table: pd.DataFrame, times: Floats | None = None) -> Encoder:
    """Fit an encoder. It drops what cannot help: constant columns, and levels that occur once.

    Unless nothing else is left, it also drops what `why_set_aside` names, and a column of numbers that holds
    the rows' `times`: every later row would lie beyond them.
    """
    features: list[Feature] = []
    derived: list[Derived | None] = []
    dates = {}
    useless = []
    for column, (_, cells) in enumerate(table.items()):
        if length := vector_length(cells):
            derived.append(learn_vector(column, cells, length))
            continue
        if set_aside.why_set_aside(cells):
            useless.append(column)
        if is_category(cells):
            category, text = _learn_category(column, cells, may_be_text=column not in useless)
            features += [category] if category else []
            derived.append(text)
            continue
        feature, values = _learn_number(column, cells, times)
        features += [feature] if feature else []
        if feature and feature.is_date:
            dates[column] = values
        elif _are_the_times(values, times):
            useless.append(column)
    encoder = Encoder(features, [*learn_date_features(dates), *filter(None, derived)])
    useful = encoder.without(useless)
    return useful if useful.columns() else encoder


def _are_the_times(values: Floats, times: Floats | None) -> bool:
    # A command's dates have been rounded to microseconds.
    return times is not None and np.allclose(values, times, rtol=1e-14, atol=0)


def _learn_number(column: int, cells: pd.Series, times: Floats | None) -> tuple[Feature | None, Floats]:
    """Return how to encode a column of numbers or times, or None if it is of no use; and its values."""
    values, time_unit, written = read_numbers(cells)
    is_time = _are_the_times(values, times)
    notation = notation_of(cells)
    values = in_seconds(values, notation)
    known = values[~np.isnan(values)]
    # That a cell is missing can say something only if enough are, and enough are not.
    marks_missing = min(len(values) - len(known), len(known)) >= max(0.02 * len(values), 3)
    if not (marks_missing or (len(known) and known.min() < known.max())):
        return None, values
    feature = Feature(column, float(np.median(known)), marks_missing=marks_missing, format=written)
    if notation or (time_unit and time_unit.startswith("datetime")):
        reach = TREND_REACH * np.ptp(known)
        limits = float(known.min() - reach), float(known.max() + reach)
        feature = replace(feature, limits=limits, is_time=is_time, notation=notation)
    return feature, values


def is_text(cells: pd.Series) -> bool:
    """Tell whether a column of categories is read by its n-grams: many are rare, and they are no codes."""
    counts = spell_levels(cells).value_counts()
    has_rare_levels = counts[counts < RARE_LEVEL].sum() > NEGLIGIBLE_SHARE * counts.sum()
    return bool(has_rare_levels and len(counts) > set_aside.FEWEST_NAMES and not set_aside.are_codes(cells))


def _learn_category(
    column: int, cells: pd.Series, may_be_text: bool
) -> tuple[Feature | None, Derived | None]:
    """Return how to encode a column's levels, and how their spelling. Either may be None."""
    text = learn_text(column, cells) if may_be_text and is_text(cells) else None
    counts = spell_levels(cells).value_counts()
    levels = common_levels(cells)
    if not levels or (text and counts[counts > 1].sum() < LEAST_RECURRING * counts.sum()):
        return None, text
    coded_levels = common_levels(cells, MOST_CODES) if len(levels) > FEW_LEVELS else None
    return Feature(column, levels=levels, coded_levels=coded_levels), text


def notes_on(
    encoder: Encoder, table: pd.DataFrame, with_codes: bool, times: Floats | None = None
) -> list[str]:
    """Name the columns of the training table that are set aside, wholly or in good part.

    `with_codes` tells whether the model reads `Rows.codes` too. The column of the `times` needs no note.
    """
    features = {feature.column: feature for feature in encoder.features}
    derived = {each.column for each in encoder.derived}
    names_by_reason: dict[str, list[Any]] = {}
    for column, (name, cells) in enumerate(table.items()):
        is_unused_number = times is not None and column not in features and not is_category(cells)
        if column in derived or (is_unused_number and _are_the_times(read_numbers(cells).values, times)):
            continue
        if reason := _note_on(cells, features.get(column), with_codes):
            names_by_reason.setdefault(reason, []).append(name)
    return [f"{reason}: {listed(names, MOST_NAMED, repr)}." for reason, names in names_by_reason.items()]


def _note_on(cells: pd.Series, feature: Feature | None, with_codes: bool) -> str | None:
    """Return the opening of the note on a column, or None if nearly all of it is used."""
    if feature is None:
        reason = set_aside.why_set_aside(cells) or "having too few values that recur or differ"
        remedy = " (convert it to floats or to the type 'category' to use it)"
        return f"Set aside as {reason}{remedy if reason == set_aside.IDENTIFIER else ''}"
    levels = (with_codes and feature.coded_levels) or feature.levels
    if levels is not None and share_outside(cells, levels) > NEGLIGIBLE_SHARE:
        most = MOST_CODES if with_codes else MOST_LEVELS
        return f"Read as categories, of which those seen once or after the {most:,} commonest are set aside"
    return None
