"""Distances between rows.

Estimators take an instance of one of these classes, or its name, as ``metric``. Feature weights,
standardising and the Mahalanobis distance are a change of coordinates under one of them, and are
asked for by name: see the manual's page on metrics.
"""

from ._base import Metric
from ._norms import Chebyshev, Euclidean, Manhattan, Minkowski
from ._sphere import Cosine, Haversine

__all__ = ["Chebyshev", "Cosine", "Euclidean", "Haversine", "Manhattan", "Metric", "Minkowski"]
