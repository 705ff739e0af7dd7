"""Finding the columns whose values have moved away from the training table's.

A column has moved if its distribution function differs from the training rows' by a wide margin beyond
chance: the two-sample statistic of Smirnov (1939), at fixed points so that only counts need be kept. It has
also moved if some of its values lie far outside the training range, or if many more of its cells are missing.
"""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from parzen._engine import Floats, sample_rows
from parzen._tables.columns.dates import Gap
from parzen._tables.columns.encoder import Encoder, Feature
from parzen._tables.columns.vectors import Vector
from parzen._tables.messages import listed
from parzen._tables.model import TableModel
from parzen._tables.verdict.scores import amount

TRAINING_CELLS = 2_000_000
PART_ROWS = 2000  # Of each part of a file.
N_POINTS = 41
LEAST_SHIFT = 0.2  # In the distribution function.
FALSE_ALARM_RATE = 1e-3
FAR_SHARE = 0.01
LEAST_MORE_MISSING = 0.05  # The rise in a column's share of missing cells.
MOST_DESCRIBED = 8


class Drift:
    """Compares rows, as they come, with a model's training rows. Both are in the model's own numbers."""

    def __init__(self, model: TableModel) -> None:
        self.model = model
        self.n_rows = 0
        self.n_sampled = 0
        self.missing_counts = np.zeros(len(model.schema.names))
        self.n_seen = 0
        X = model.training_numbers()
        self.can_compare = X is not None
        if X is None:
            return
        self.lows = X.min(axis=0).astype(float)
        self.highs = X.max(axis=0).astype(float)
        sample = X[sample_rows(len(X), max(TRAINING_CELLS // X.shape[1], 1000))]
        sample = sample.astype(float)
        self.n_training = len(sample)
        self.usually_missing = _missing_shares(model, model.in_own_units(sample))
        quantiles = np.quantile(sample, np.linspace(0, 1, N_POINTS), axis=0, method="lower").astype(float)
        # Also just below each quantile, since a value may recur.
        self.points = np.sort(np.vstack([quantiles, np.nextafter(quantiles, -np.inf)]), axis=0)
        self.expected = self._shares_up_to_points(sample)
        self.typical = np.median(sample, axis=0)
        self.counts = np.zeros(self.points.shape)
        self.far_counts = np.zeros(X.shape[1])
        self.medians = np.zeros(X.shape[1])  # Summed over the rows, of their parts.

    def _shares_up_to_points(self, X: Floats) -> Floats:
        columns = np.sort(X, axis=0).T
        counts = [
            np.searchsorted(column, points, "right")
            for column, points in zip(columns, self.points.T, strict=True)
        ]
        return np.array(counts).T / len(X)

    def add(self, features: pd.DataFrame) -> None:
        """Count some more rows, as the schema reads them."""
        if not self.can_compare:
            return
        self.missing_counts += features.isna().to_numpy().sum(axis=0)
        self.n_seen += len(features)
        X = self.model.numbers(features.iloc[sample_rows(len(features), PART_ROWS)])
        X = X[~np.isnan(X).any(axis=1)]
        if not len(X):
            return
        spans = self.highs - self.lows
        is_far = (self.lows - spans > X) | (self.highs + spans < X)
        self.counts += len(features) * self._shares_up_to_points(X)
        self.far_counts += len(features) * (is_far & (spans > 0)).mean(axis=0)
        self.medians += len(features) * np.median(X, axis=0)
        self.n_rows += len(features)
        self.n_sampled += len(X)

    def notes(self) -> Iterator[str]:
        """Yield a sentence on the columns that have gone missing, and one on those that have moved."""
        if self.n_seen:
            yield from self._notes_on_gaps()
        if not self.n_rows:
            return
        shifts = np.abs(self.counts / self.n_rows - self.expected).max(axis=0)
        surprise = math.log(2 * len(shifts) / FALSE_ALARM_RATE)
        by_chance = math.sqrt(surprise / 2 * (1 / self.n_sampled + 1 / self.n_training))
        least_far = min(FAR_SHARE + 3 / self.n_training + 2 / self.n_sampled, 0.9)
        has_moved = (shifts > LEAST_SHIFT + by_chance) | (self.far_counts / self.n_rows > least_far)
        if encoder := self.model.encoder:
            has_moved = self._allowing_for_kinds(has_moved, encoder)
        sources = self.model.sources()
        descriptions: dict[int, str] = {}
        for encoded in np.argsort(-shifts, kind="stable"):
            if has_moved[encoded] and sources[encoded] not in descriptions:
                is_first = encoded == 0 or sources[encoded - 1] != sources[encoded]
                is_told = is_first and len(descriptions) < MOST_DESCRIBED and shifts[encoded] > LEAST_SHIFT
                descriptions[sources[encoded]] = self._describe(
                    sources[encoded], encoded if is_told else None
                )
        if descriptions:
            yield (
                "Drift: these columns have moved away from the training table's: "
                f"{', '.join(descriptions.values())}. "
                "Check their units and meaning; the answers may be far less right than the model's score."
            )

    def _allowing_for_kinds(self, has_moved: NDArray[np.bool_], encoder: Encoder) -> NDArray[np.bool_]:
        """Pass over texts, which are always new, and dates within the training rows' span."""
        has_moved = has_moved & encoder.of_kind(Feature, Gap, Vector)
        for feature in filter(lambda feature: feature.is_date, encoder.features):
            at = np.argmax(encoder.sources() == feature.column)
            has_moved[at] = not (
                feature.is_time or self.lows[at] <= self.medians[at] / self.n_rows <= self.highs[at]
            )
        return has_moved

    def _notes_on_gaps(self) -> Iterator[str]:
        shares = self.missing_counts / self.n_seen
        usual = self.usually_missing
        by_chance = 3 * np.sqrt(usual * (1 - usual) * (1 / self.n_seen + 1 / self.n_training))
        columns = np.flatnonzero(shares > usual + LEAST_MORE_MISSING + by_chance)
        if len(columns):
            described = [f"{self.model.schema.names[i]!r} ({shares[i]:.0%})" for i in columns]
            yield (
                f"Far more cells are missing than in the training table, in {listed(described, spell=str)}. "
                "Check the file; those rows' answers may be far less right than the model's score."
            )

    def _describe(self, column: int, encoded: int | None) -> str:
        schema = self.model.schema
        name = repr(schema.names[column])
        features = self.model.encoder.features if self.model.encoder else []
        is_date = any(feature.is_date for feature in features if feature.column == column)
        if encoded is None or schema.kinds[column] != "number" or is_date:
            return name
        before, now = self.model.in_own_units(np.array([self.typical, self.medians / self.n_rows]))[
            :, encoded
        ]
        return (
            name
            if math.isclose(before, now, rel_tol=1e-3)
            else f"{name} (typically {amount(now)}, was {amount(before)})"
        )


def _missing_shares(model: TableModel, training_rows: Floats) -> Floats:
    """Return the share of each feature's cells that were missing in training; 1 for an unused column."""
    if model.encoder is None:
        return np.isnan(training_rows).mean(axis=0)
    shares = np.ones(len(model.schema.names))
    sources = model.sources()
    for feature in model.encoder.features:
        is_set = training_rows[:, sources == feature.column][:, : feature.width] > 0.5
        if feature.levels is not None:  # A rare level, like a missing cell, sets none of the indicators.
            shares[feature.column] = 1 - is_set.any(axis=1).mean()
        else:
            shares[feature.column] = is_set[:, 1].mean() if feature.marks_missing else 0.0
    return shares
