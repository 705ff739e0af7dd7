"""What it costs to find the positive class, at a few thresholds on its probability."""

from typing import NamedTuple

import numpy as np

from parzen._tables.verdict.scores import ClassPredictions

THRESHOLDS = (0.9, 0.7, 0.5, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 0.001)
LOWEST = 0.2  # Times the class's share of the rows. Below it, nearly every row would be flagged.


class Threshold(NamedTuple):
    """The scored rows that are `flagged` when their probability passes a `threshold`.

    If it `is_usual`, the flagged rows are those whose most probable class is the positive one. With more than
    two classes no threshold does that, so it is None.
    """

    threshold: float | None
    flagged: int
    recall: float
    precision: float
    false_alarms: int
    is_usual: bool


def thresholds_of(predictions: ClassPredictions) -> list[Threshold]:
    """Return the thresholds that flag more and more rows, with the decisions behind the page's scores."""
    is_positive = predictions.labels == predictions.positive
    if not is_positive.any():
        return []
    probabilities = predictions.probabilities
    usual = 0.5 if probabilities.shape[1] == 2 else None
    found: dict[int | None, Threshold] = {}
    for threshold in [usual, *(each for each in THRESHOLDS if each >= LOWEST * is_positive.mean())]:
        if threshold is None or threshold == usual:
            is_flagged = probabilities.argmax(axis=1) == predictions.positive
        else:
            is_flagged = probabilities[:, predictions.positive] > threshold
        flagged, hits = int(is_flagged.sum()), int(np.sum(is_flagged & is_positive))
        if flagged or threshold == usual:
            recall, precision = hits / is_positive.sum(), hits / max(flagged, 1)
            row = Threshold(threshold, flagged, recall, precision, flagged - hits, threshold == usual)
            found.setdefault(None if threshold is None else flagged, row)  # The same rows are given once.
    return sorted(found.values(), key=lambda row: -(row.threshold or 1))
