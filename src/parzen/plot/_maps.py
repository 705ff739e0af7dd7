"""The frame of a map: which part of the sphere it shows, and its axes in degrees."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from parzen._engine import Floats
from parzen._smoothing import sphere
from parzen._smoothing.domain import Axis
from parzen.plot._view import range_to_show

TURN = 2 * math.pi
SECTORS = 12
"""A map of all longitudes is cut in the middle of one of these."""


def frame(rows: Floats, margin: float | None) -> tuple[Floats, Floats]:
    """Return the places with their longitudes in one piece, and the view's ends, of shape (2, 2).

    All are (latitude, longitude) in radians. The view reaches an angle beyond the places: the `margin`, or a
    tenth of their extent.
    """
    places = rows.copy()
    east = _east_of(rows[:, 1], -math.pi)
    cut = Axis(-math.pi, math.pi, periodic=True).cut(east)
    places[:, 1] = np.where(east <= cut, east + TURN, east)
    corners = np.transpose([range_to_show(values) for values in places.T])
    if margin is None:
        height, width = np.ptp(corners, axis=0)
        margin = 0.1 * max(height, width * math.cos(corners[:, 0].mean())) or math.radians(1)
    ends = sphere.box_around(corners, margin)
    if np.ptp(ends[1]) > 0.9 * TURN:
        west = _sparse_meridian(east)
        places[:, 1] = _east_of(east, west)
        ends[1] = west, west + TURN
    return places, ends


def _east_of(longitudes: Floats, west: float) -> Floats:
    return (longitudes - west) % TURN + west


def _sparse_meridian(longitudes: Floats) -> float:
    """Return where to cut a map of all longitudes: the date line, unless another is clearly emptier."""
    sectors = np.rint((longitudes + math.pi) * SECTORS / TURN).astype(int) % SECTORS
    counts = np.bincount(sectors, minlength=SECTORS)
    is_usual = counts[0] <= 1.5 * counts.min() + 4 * math.sqrt(counts.min())
    return -math.pi + (0 if is_usual else int(counts.argmin()) * TURN / SECTORS)


def label_map(ax: Axes, ends: Floats) -> None:
    """Show a view whose `ends` are in radians, with shapes that are true at its middle latitude."""
    latitudes, longitudes = np.degrees(ends)
    ax.set(xlabel="longitude", ylabel="latitude", xlim=longitudes, ylim=latitudes)
    ax.set_aspect(1 / math.cos(ends[0].mean()))
    shape = np.ptp(longitudes) * math.cos(ends[0].mean()) / np.ptp(latitudes)
    for axis, intervals in (ax.xaxis, 4 * shape), (ax.yaxis, 12 / shape):
        axis.set_major_locator(MaxNLocator(int(np.clip(intervals, 2, 6)), steps=[1, 2, 3, 5, 6, 10]))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda x, _: _in_degrees((x + 180) % 360 - 180, "WE")))
    ax.yaxis.set_major_formatter(FuncFormatter(lambda y, _: _in_degrees(y, "SN")))


def _in_degrees(angle: float, sides: str) -> str:
    size = round(abs(angle), 8)
    return f"{size:.10g}°" + ("" if size in (0, 180) else sides[int(angle > 0)])
