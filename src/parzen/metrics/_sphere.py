"""Distances between directions."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from parzen._jit.lanes import minimum
from parzen._jit.vectors import Lanes
from parzen.metrics._base import Metric, named


class _OnSphere(Metric):
    """A distance between rows that are placed on the unit sphere.

    The reduced distance is the squared chord, which unlike a dot product loses no digits at small angles.
    """

    def _fold(self, state: Lanes, gap: Lanes) -> Lanes:
        return state + gap * gap

    def _length(self, gaps: NDArray[Any]) -> NDArray[Any]:
        return self._to_distance((gaps * gaps).sum(axis=-1))


@named("cosine")
@dataclass(frozen=True)
class Cosine(_OnSphere):
    """One minus the cosine of the angle between two rows.

    A row of zeros is at distance 1 from every row that is not. The triangle inequality fails, but
    searches stay exact.
    """

    def _place(self, X: NDArray[Any]) -> NDArray[Any]:
        points = np.empty((*X.shape[:-1], X.shape[-1] + 1))
        largest = np.abs(X).max(axis=-1, keepdims=True).astype(float)
        points[..., :-1] = X
        points[..., -1:] = largest == 0  # Rows of zeros get an axis of their own, across all the others.
        points /= np.where(largest > 0, largest, 1.0)  # So parallel rows tie.
        points *= 1 / _lengths(points)[..., None]
        return points

    def _to_distance(self, reduced: Lanes) -> Lanes:
        return reduced * 0.5

    def _to_reduced(self, distance: float) -> float:
        return 2 * distance


@named("correlation")
@dataclass(frozen=True)
class Correlation(Cosine):
    """One minus the correlation of two rows. A constant row is at distance 1 from every row that is not."""

    def _place(self, X: NDArray[Any]) -> NDArray[Any]:
        shifted = X - X[..., :1].astype(float)  # A constant row then has a mean of exactly 0.
        return super()._place(shifted - shifted.mean(axis=-1, keepdims=True))


def _lengths(points: NDArray[Any]) -> NDArray[Any]:
    """Return the rows' lengths, each with the same bits in any batch. That rules out BLAS."""
    if points.shape[-1] <= np.getbufsize():  # einsum may cut a longer row into pieces.
        return np.sqrt(np.einsum("...j,...j", points, points))
    return np.sqrt(np.square(points).sum(axis=-1))


@named("haversine")
@dataclass(frozen=True)
class Haversine(_OnSphere):
    """The angle between points on a sphere, given as (latitude, longitude) in radians."""

    def _check(self, X: NDArray[Any]) -> None:
        if X.shape[-1] != 2:
            raise ValueError(
                f"The haversine metric needs 2 columns, latitude and longitude; got {X.shape[-1]}."
            )
        if np.any(np.abs(X[..., 0]) > math.pi / 2 + 1e-6):
            raise ValueError(
                "The haversine metric needs latitudes within ±pi/2 in the first column. "
                "Put latitude first, and convert degrees with numpy.radians."
            )

    def _place(self, X: NDArray[Any]) -> NDArray[Any]:
        self._check(X)
        latitude = X[..., 0].astype(float)
        longitude = X[..., 1].astype(float)
        circle_radius = np.cos(latitude)
        return np.stack(
            [circle_radius * np.cos(longitude), circle_radius * np.sin(longitude), np.sin(latitude)], axis=-1
        )

    def _to_distance(self, reduced: Lanes) -> Lanes:
        return np.arcsin(minimum(np.sqrt(reduced) * 0.5, 1.0)) * 2.0

    def _to_reduced(self, distance: float) -> float:
        return 4 * math.sin(distance / 2) ** 2 if distance < math.pi else math.inf
