"""Kernels on the unit sphere, whose radius is an angle.

A ring at the angle t has the length 2 pi sin(t), so a kernel's mass is one integral, and is the same
everywhere: Hall, Watson and Cabrera (1987), Kernel density estimation with spherical data. Points are
(latitude, longitude) in radians, and densities are per steradian.
"""

import math

import numpy as np

from parzen._engine import Floats
from parzen.windows import Window

NEGLIGIBLE_NATS = 100.0
N_PIECES = 200
N_NODES = 12
SAMPLING_PIECES = 20_000


def _edges(window: Window, width: float, count: int) -> Floats:
    """Return radii, in widths, that cut the kernel into rings. They are densest at its centre and edge."""
    end = min(math.pi / width, window.reach)
    if window._log_height(end * (1 - 1e-9)) < window._log_height(0.0) - NEGLIGIBLE_NATS:
        end = min(end, window._radius_at(window._log_height(0.0) - NEGLIGIBLE_NATS))
    return np.sinh(math.asinh(end) * np.sin(np.linspace(0, math.pi / 2, count + 1)) ** 2)


def _ring_masses(window: Window, width: float, edges: Floats, n_nodes: int) -> Floats:
    """Return the mass between each two edges, over 2 pi width**2 times the kernel's peak."""
    nodes, weights = np.polynomial.legendre.leggauss(n_nodes)
    lengths = np.diff(edges)
    radii = edges[:-1, None] + lengths[:, None] * (nodes + 1) / 2
    heights = np.exp(window._log_heights(radii.ravel()) - window._log_height(0.0)).reshape(radii.shape)
    return (heights * radii * np.sinc(radii * width / math.pi)) @ weights * lengths / 2


def log_mass(window: Window, width: float) -> float:
    """Return the log integral of the kernel over the sphere."""
    masses = _ring_masses(window, width, _edges(window, width, N_PIECES), N_NODES)
    return math.log(2 * math.pi * masses.sum()) + 2 * math.log(width) + window._log_height(0.0)


def log_cap_areas(angles: Floats) -> Floats:
    """Return the log area of the points within each angle of a pole."""
    return math.log(4 * math.pi) + 2 * np.log(np.sin(angles / 2))


def scatter(centres: Floats, window: Window, width: float, random: np.random.RandomState) -> Floats:
    """Draw a point from the kernel on each of the centres, of shape (n, 2). Longitudes stay near theirs."""
    edges = _edges(window, width, SAMPLING_PIECES)
    cumulative = np.r_[0, np.cumsum(_ring_masses(window, width, edges, 1))]
    angles = width * np.interp(random.uniform(0, cumulative[-1], len(centres)), cumulative, edges)
    return travel(centres, angles, random.uniform(0, 2 * math.pi, len(centres)))


def travel(centres: Floats, angles: Floats, bearings: Floats) -> Floats:
    """Return the points at some angles from the centres, on bearings that turn from north to east."""
    latitudes, longitudes = centres.T
    northwards = np.sin(angles) * np.cos(bearings)
    # In a frame that is turned to the centre's longitude.
    outwards = np.cos(latitudes) * np.cos(angles) - np.sin(latitudes) * northwards
    eastwards = np.sin(angles) * np.sin(bearings)
    upwards = np.sin(latitudes) * np.cos(angles) + np.cos(latitudes) * northwards
    return np.c_[
        np.arctan2(upwards, np.hypot(outwards, eastwards)), longitudes + np.arctan2(eastwards, outwards)
    ]


def box_around(points: Floats, angle: float) -> Floats:
    """Return the ends of the latitudes and longitudes within an angle of some points, of shape (2, 2)."""
    points = points.astype(float)
    ends = np.c_[points.min(axis=0), points.max(axis=0)]
    farthest = np.abs(ends[0]).max()
    has_pole = farthest + angle >= math.pi / 2
    ends[0] = np.clip(ends[0] + [-angle, angle], -math.pi / 2, math.pi / 2)
    ends[1] += np.array([-1, 1]) * (math.pi if has_pole else math.asin(math.sin(angle) / math.cos(farthest)))
    if np.ptp(ends[1]) > 2 * math.pi:
        ends[1] = ends[1].mean() + np.array([-math.pi, math.pi])
    return ends
