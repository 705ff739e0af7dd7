"""Distances between rows.

Estimators take an instance of one of these classes, or its name, as ``metric``. Feature weights,
standardising and the Mahalanobis distance are a change of coordinates under one of them, and are
asked for by name: see the manual's page on metrics.
"""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._compile.functions import exp2, log2
from ._compile.lanes import fma, maximum, minimum, where
from ._compile.structs import Compiled
from ._compile.vectors import Lanes

__all__ = ["Chebyshev", "Cosine", "Euclidean", "Haversine", "Manhattan", "Metric", "Minkowski"]


class Metric(Compiled):
    """Base class of the metrics. Call one to measure distances.

    Examples
    --------
    >>> Manhattan()([0, 0], [[3, 4], [1, 1]])
    array([7., 2.])
    """

    # A metric folds the gaps between two rows, one feature at a time, into a *key* that grows with
    # the distance. Searches compare keys, and the same fold over the gaps to a box bounds them.
    # Methods that take `Lanes` are compiled into the kernels.

    _error: ClassVar[float] = 0.0
    """How far, relatively, a key can be from that of `_measure`."""

    def _start(self, zero: Lanes) -> Any:
        return zero

    def _fold(self, state: Any, gap: Lanes) -> Any:
        raise NotImplementedError

    def _key(self, state: Any) -> Lanes:
        return state

    def _distance(self, key: Lanes) -> Lanes:
        return key

    def _key_at(self, distance: float) -> float:
        return distance

    def _radius(self, key: Lanes, inverse_width: float) -> Lanes:
        return self._distance(key) * inverse_width

    def _measure(self, pair: Any, row: int, query: int) -> float:
        """Return the distance that ranks neighbours, whichever way they were found."""
        state = self._start(0.0)
        for feature in range(pair.queries.shape[1]):
            state = self._fold(state, pair.gap(row, query, feature))
        return self._distance(self._key(state))

    def _check(self, X: NDArray[Any]) -> None:
        """Refuse rows that the metric is not defined for."""

    def _place(self, X: NDArray[Any]) -> NDArray[Any]:
        """Return the coordinates whose gaps are folded."""
        return X

    def _length(self, gaps: NDArray[Any]) -> NDArray[Any]:
        raise NotImplementedError

    def __call__(self, a: ArrayLike, b: ArrayLike) -> NDArray[np.float64]:
        """Return the distances between the rows of `a` and the matching rows of `b`.

        Parameters
        ----------
        a, b : array-like of shape (..., n_features)
            They are broadcast against each other.

        Returns
        -------
        ndarray of shape (...)
        """
        return self._length(self._place(np.asarray(a, float)) - self._place(np.asarray(b, float)))


class _Norm(Metric):
    """A Minkowski norm. It has a ball of known volume, so it can carry a density."""

    p: float

    def _length(self, gaps: NDArray[Any]) -> NDArray[Any]:
        top = np.abs(gaps).max(axis=-1, keepdims=True)
        unit = np.where(top > 0, top, 1.0)
        return unit[..., 0] * np.linalg.norm(gaps / unit, self.p, axis=-1)

    def _log_ball_volume(self, d: int) -> float:
        return d * (math.log(2) + math.lgamma(1 + 1 / self.p)) - math.lgamma(1 + d / self.p)

    def _log_direction_variance(self, d: int) -> float:
        """Return the log variance of one coordinate of `_sample_directions`."""
        if self.p == math.inf:
            return math.log((d + 2) / (3 * d))
        return sum(sign * math.lgamma(n / self.p) for sign, n in [(1, 3), (1, d), (-1, 1), (-1, d + 2)])

    def _sample_directions(self, random: np.random.RandomState, n: int, d: int) -> NDArray[np.float64]:
        """Draw points of length 1 in the directions of uniform points of the ball."""
        points = random.uniform(-1, 1, (n, d))
        if self.p < math.inf:
            # Independent coordinates with density exp(-|x|**p); in logs, as 1/p may be large.
            logs = np.log(random.gamma(1 + 1 / self.p, size=(n, d))) / self.p
            points *= np.exp(logs - logs.max(axis=1, keepdims=True))
        return points / self._length(points)[:, None]


@dataclass(frozen=True)
class Euclidean(_Norm):
    """The straight-line distance: Minkowski's with p = 2."""

    p = 2.0

    def _fold(self, state: Lanes, gap: Lanes) -> Lanes:
        return state + gap * gap  # Not fused: gaps (a, b) and (b, a) must tie.

    def _distance(self, key: Lanes) -> Lanes:
        return math.sqrt(key)

    def _key_at(self, distance: float) -> float:
        return distance * distance

    def _radius(self, key: Lanes, inverse_width: float) -> Lanes:
        return math.sqrt(key * (inverse_width * inverse_width))


class _FusedEuclidean(Euclidean):
    """Faster by a third, for smooth windows, where a distance's last bit decides nothing."""

    def _fold(self, state: Lanes, gap: Lanes) -> Lanes:
        return fma(gap, gap, state)


@dataclass(frozen=True)
class Manhattan(_Norm):
    """The sum of the gaps: Minkowski's distance with p = 1."""

    p = 1.0

    def _fold(self, state: Lanes, gap: Lanes) -> Lanes:
        return state + abs(gap)


@dataclass(frozen=True)
class Chebyshev(_Norm):
    """The largest gap: Minkowski's distance with p = inf."""

    p = math.inf

    def _fold(self, state: Lanes, gap: Lanes) -> Lanes:
        return maximum(state, abs(gap))


@dataclass(frozen=True)
class Minkowski(_Norm):
    """The distance (sum of abs(gap) ** p) ** (1 / p), free of overflow and underflow.

    Parameters
    ----------
    p : float
        Any positive power. Below 1 the triangle inequality fails, but searches stay exact.
    """

    p: float
    _error = 1e-10

    def __post_init__(self) -> None:
        if not (isinstance(self.p, Real) and self.p > 0):
            raise ValueError(f"p must be a number above 0, such as 1, 2 or inf; got {self.p!r}.")
        object.__setattr__(self, "p", float(self.p))

    def _start(self, zero: Lanes) -> Any:
        return zero, zero

    def _fold(self, state: Any, gap: Lanes) -> Any:
        # The sum is held in units of the largest gap so far, so it lies between 1 and d.
        top, powers = state
        size = abs(gap)
        low, high = minimum(size, top), maximum(size, top)
        ratio = exp2(log2(where(low < high, low / high, 1.0)) * self.p)
        return high, where(size > top, fma(powers, ratio, 1.0), powers + ratio)

    def _key(self, state: Any) -> Lanes:
        return state[0] * exp2(minimum(log2(state[1]) * (1 / self.p), 1023.0))

    def _measure(self, pair: Any, row: int, query: int) -> float:
        # The plain formula wherever it is in range, since it keeps the ties of whole numbers.
        top = powers = 0.0
        for feature in range(pair.queries.shape[1]):
            size = abs(pair.gap(row, query, feature))
            top, powers = maximum(top, size), powers + size**self.p
        if 1e-290 < powers < math.inf or top == 0.0 or top == math.inf:
            return powers ** (1 / self.p)
        powers = 0.0
        for feature in range(pair.queries.shape[1]):
            powers += (abs(pair.gap(row, query, feature)) / top) ** self.p
        return top * powers ** (1 / self.p)


class _OnSphere(Metric):
    """A function of the chord between unit vectors, which loses no digits at small angles."""

    def _fold(self, state: Lanes, gap: Lanes) -> Lanes:
        return state + gap * gap

    def _length(self, gaps: NDArray[Any]) -> NDArray[Any]:
        return self._distance((gaps * gaps).sum(axis=-1))


@dataclass(frozen=True)
class Cosine(_OnSphere):
    """One minus the cosine of the angle between two rows.

    A row of zeros is at distance 1 from every row that is not. The triangle inequality fails, but
    searches stay exact.
    """

    def _place(self, X: NDArray[Any]) -> NDArray[Any]:
        X = np.asarray(X, float, order="C")
        top = np.abs(X).max(axis=-1, keepdims=True)
        # Rows of zeros get an axis of their own, at right angles to all the others.
        points = np.concatenate([X / np.where(top > 0, top, 1.0), top == 0], axis=-1)
        return points / np.sqrt((points * points).sum(axis=-1, keepdims=True))

    def _distance(self, key: Lanes) -> Lanes:
        return key * 0.5

    def _key_at(self, distance: float) -> float:
        return 2 * distance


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
        latitude, longitude = X[..., 0].astype(float), X[..., 1].astype(float)
        ring = np.cos(latitude)
        return np.stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)], axis=-1)

    def _distance(self, key: Lanes) -> Lanes:
        return np.arcsin(minimum(np.sqrt(key) * 0.5, 1.0)) * 2.0

    def _key_at(self, distance: float) -> float:
        return 4 * math.sin(distance / 2) ** 2 if distance < math.pi else math.inf


def _of_power(p: float) -> _Norm:
    """Return the fastest form of Minkowski's distance."""
    general = Minkowski(p)
    return {1.0: Manhattan(), 2.0: Euclidean(), math.inf: Chebyshev()}.get(general.p, general)
