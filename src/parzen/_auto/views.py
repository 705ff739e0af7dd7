"""Coordinates in which distances may suit the labels."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from .._engine import Floats, Workers, transform

SCALINGS = ("standard", "none", "range", "robust", "rank")
KNOTS = 65
FARTHEST = 1e6  # In scales. It keeps squares finite.
MOST_DIMENSIONS = 64
SAMPLED = 10_000


@dataclass(frozen=True)
class View:
    """Scales each feature, by `knots` and `scores` if it ranks, and then applies widths or a matrix."""

    centre: Floats
    scale: Floats
    knots: Floats | None = None
    scores: Floats | None = None
    map: Floats | None = None

    def __call__(self, X: Floats, workers: Workers) -> Floats:
        d = X.shape[1]
        result = np.empty((len(X), d if self.map is None else self.map.shape[-1]))
        for first in range(0, len(X), step := max(4_000_000 // d, 1)):
            with np.errstate(over="ignore"):
                rows = np.clip((X[first : first + step] - self.centre) / self.scale, -FARTHEST, FARTHEST)
            if self.knots is not None and self.scores is not None:
                for feature in range(d):
                    rows[:, feature] = np.interp(rows[:, feature], self.knots[feature], self.scores[feature])
            if self.map is not None:
                rows = (
                    rows * self.map if self.map.ndim == 1 else transform(rows, np.zeros(d), self.map, workers)
                )
            result[first : first + step] = rows
        return result

    def then(self, step: Floats) -> "View":
        if self.map is None:
            return replace(self, map=step)
        if step.ndim == 1:
            return replace(self, map=self.map * step)
        return replace(self, map=self.map[:, None] * step if self.map.ndim == 1 else self.map @ step)


def scaled(name: str, X: Floats, indicators: NDArray[np.bool_]) -> View:
    """Learn a scaling. Indicators are not standardised, which would make rare levels loom large."""
    X = X[:: -(-len(X) // SAMPLED)]
    centre = np.median(X, axis=0)
    tops = np.abs(X - centre).max(axis=0)
    tops[tops == 0] = np.abs(tops).max() or 1.0
    unit = (X - centre) / tops
    deviations = np.where(np.ptp(unit, axis=0) > 0, unit.std(axis=0), 1.0)
    if name == "none":
        common = (deviations * tops)[~indicators]
        scale = np.full(len(tops), common.max() if len(common) else 1.0)
    elif name == "range":
        scale = np.maximum(np.ptp(unit, axis=0), deviations) / 4 * tops
    elif name == "standard":
        scale = deviations * tops
    else:
        spans = np.diff(np.quantile(unit, [0.1, 0.9], axis=0), axis=0)[0] / 2.56
        scale = np.where(spans > 1e-9 * deviations, spans, deviations) * tops
    view = View(centre, np.where(indicators, 0.5, np.maximum(scale, 1e-300)))
    return _ranked(view, X, indicators) if name == "rank" else view


def _ranked(view: View, X: Floats, indicators: NDArray[np.bool_]) -> View:
    """Map each feature to normal scores; equal values take their middle rank."""
    ordered = np.sort(view(X, Workers(1)), axis=0).T
    knots = ordered[:, np.linspace(0, len(X) - 1, KNOTS).round().astype(int)]
    ranks = [
        np.searchsorted(x, at) + np.searchsorted(x, at, "right") for x, at in zip(ordered, knots, strict=True)
    ]
    scores = ndtri(np.clip(np.array(ranks) / (2 * len(X)), 0.004, 0.996))
    return replace(view, knots=knots, scores=np.where(indicators[:, None], knots, scores))


def reduced(view: View, X: Floats, workers: Workers) -> View:
    """Keep a wide view's principal components."""
    if X.shape[1] <= MOST_DIMENSIONS:
        return view
    rows = view(X[:: -(-len(X) // max(min(SAMPLED, 5_000_000 // X.shape[1]), 500))], workers)
    rows -= rows.mean(axis=0)
    if len(rows) < rows.shape[1]:
        return view.then(np.linalg.svd(rows, full_matrices=False)[2][:MOST_DIMENSIONS].T)
    return view.then(np.linalg.eigh(rows.T @ rows)[1][:, : -MOST_DIMENSIONS - 1 : -1])
