"""Weighted statistics of the columns. Whole-number masses give what repeated rows give."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._engine import Floats
from .samples import Samples


def constant_columns(samples: Samples) -> NDArray[np.bool_]:
    # Not by the variance: that of thirty copies of 0.1 is not 0.
    return (samples.X[0] == samples.X).all(axis=0)


def means(samples: Samples) -> Floats:
    origin = samples.X[0].astype(float)
    return origin + np.einsum("i,ij->j", samples.mass_of(), samples.X - origin) / samples.size


def _scaled_gaps(samples: Samples) -> tuple[Floats, Floats]:
    """Return gaps from the mean in units that keep their squares in range, and those units."""
    gaps = samples.X - means(samples)
    units = np.maximum(np.abs(gaps).max(axis=0), np.finfo(float).tiny)
    gaps /= units
    return gaps, units


def _degrees_of_freedom(samples: Samples) -> float:
    return max(samples.size - 1, samples.size / 2)


def deviations(samples: Samples) -> Floats:
    gaps, units = _scaled_gaps(samples)
    return units * np.sqrt(
        np.einsum("i,ij,ij->j", samples.mass_of(), gaps, gaps) / _degrees_of_freedom(samples)
    )


def covariance(samples: Samples) -> Floats:
    gaps, units = _scaled_gaps(samples)
    products = np.einsum("ij,ik->jk", gaps * samples.mass_of()[:, None], gaps)
    return products / _degrees_of_freedom(samples) * np.outer(units, units)


def quantiles(
    values: NDArray[np.floating], masses: Floats | None, levels: ArrayLike, ordered: bool = False
) -> Floats:
    """Interpolate between order statistics, as NumPy and R do by default."""
    if masses is None and not ordered:
        return np.quantile(values.astype(float), np.asarray(levels))
    order = slice(None) if ordered else np.argsort(values)
    values = values[order]
    ends = np.arange(1.0, len(values) + 1) if masses is None else np.cumsum(masses[order])
    results = []
    # Unit by unit, the order statistic of rank r is the mean of the sorted values over [r, r + 1).
    for start in np.asarray(levels) * max(ends[-1] - 1, 0):
        first, last = np.searchsorted(ends, [start, start + 1])
        some = values[first : last + 1].astype(float)
        overlaps = np.diff(np.clip(ends[first : last + 1] - start, 0, 1), prepend=0)
        middle = some[overlaps.argmax()]
        results.append(middle + np.sum(overlaps * (some - middle)) / overlaps.sum())
    return np.array(results)
