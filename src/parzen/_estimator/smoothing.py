"""From `kernel` and `bandwidth` to a window of a certain size in a certain space."""

import copy
import math
import warnings
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from .. import metrics, windows
from .._engine import Floats, Workers
from .checks import check_array_argument, check_choice, check_positive, is_number
from .moments import constant_columns, deviations, quantiles
from .samples import Samples
from .space import Space, whitening

WINDOWS = {name.lower(): getattr(windows, name)() for name in windows.__all__ if name != "Window"}
RULES = ("auto", "scott", "silverman")
Bandwidth = float | Floats


@dataclass(frozen=True)
class Smoother:
    """The window ``profile(distance / width)``, with distances taken in `space`."""

    window: windows.Window
    space: Space
    width: float
    bandwidth: Bandwidth  # As the user sees it.

    def log_mass(self, d: int) -> float:
        unit_mass = _log_unit_mass(self.window, self.space.norm("a density"), d)
        return unit_mass + d * math.log(self.width) + self.space.log_cell_volume()

    def sample(self, random: np.random.RandomState, n: int, d: int) -> Floats:
        directions = self.space.norm("sampling")._sample_directions(random, n, d)
        return self.space.to_data_units(
            directions * (self.width * self.window._sample_radii(random, n, d))[:, None]
        )


def read_window(kernel: Any) -> windows.Window:
    if not isinstance(kernel, windows.Window):
        return WINDOWS[
            check_choice("kernel", kernel, WINDOWS, ", or an instance of a parzen.windows.Window subclass")
        ]
    kernel._check()
    return copy.copy(kernel)


def space_for(window: windows.Window, space: Space) -> Space:
    if isinstance(window, windows.Hypercube):
        space.norm("the hypercube window")
        return replace(space, metric=metrics.Chebyshev())
    return space


def read_bandwidth(bandwidth: Any, d: int) -> Any:
    """Return a rule's name, a callable, or checked numbers."""
    if isinstance(bandwidth, str):
        return check_choice("bandwidth", bandwidth, RULES, ", numbers, or a callable of (n, d)")
    if callable(bandwidth):
        return bandwidth
    if np.ndim(bandwidth) == 0:
        return check_positive(
            "bandwidth", bandwidth if is_number(bandwidth) else np.asarray(bandwidth).item()
        )
    shape = (d,) if np.ndim(bandwidth) == 1 else (d, d)
    values = check_array_argument(
        "bandwidth", bandwidth, shape, "a width for each feature or a covariance matrix"
    )
    if (values if values.ndim == 1 else np.diag(values)).min() <= 0:
        raise ValueError(f"bandwidth must be above 0 for every feature; got {bandwidth!r}.")
    return values


def make_smoother(
    bandwidth: Any, window: windows.Window, space: Space, samples: Samples, workers: Workers
) -> Smoother:
    d = samples.X.shape[1]
    value = read_bandwidth(bandwidth, d)
    if callable(value):
        value = read_bandwidth(value(int(samples.size) if samples.shares is None else samples.size, d), d)
    if isinstance(value, str):
        norm = space.norm(f"bandwidth={value!r}")
        widths = _apply_rule(value, replace(samples, X=space.coordinates(samples.X, workers)))
        widths = widths * equivalent_width(window, norm, d)
        value = float(widths[0]) if d == 1 else widths
    if isinstance(value, float):
        return Smoother(window, space, value, value)
    space.norm("a bandwidth for each feature")
    if value.ndim == 2 and np.any(value != np.diag(np.diag(value))):
        return Smoother(window, space.multiplied(whitening("bandwidth", value, d), samples.X), 1.0, value)
    widths = value if value.ndim == 1 else np.sqrt(np.diag(value))
    if np.all(widths == widths[0]):
        return Smoother(window, space, float(widths[0]), value)
    return Smoother(window, space.divided(widths), 1.0, value)


def _apply_rule(rule: str, samples: Samples) -> Floats:
    """Return the Gaussian window's width for each feature."""
    n, d = samples.size, samples.X.shape[1]
    constant, spreads = constant_columns(samples), deviations(samples)
    if constant.all():
        raise ValueError(
            f"bandwidth={rule!r} needs rows that differ, but X is constant (n_samples = {len(samples.X)}). "
            "Give the bandwidth as a number."
        )
    if rule == "auto":
        ranges = np.array([np.diff(quantiles(x, samples.masses, [0.25, 0.75]))[0] for x in samples.X.T])
        spreads = np.where(ranges > 1e-6 * spreads, np.minimum(spreads, ranges / 1.349), spreads)
    if constant.any():
        columns = np.flatnonzero(constant).tolist()
        spreads[constant] = np.exp(np.log(spreads[~constant]).mean())
        message = f"Columns {columns} are constant; they take the other columns' typical bandwidth."
        warnings.warn(message, UserWarning, stacklevel=2)
    return spreads * (n if rule == "scott" else n * (d + 2) / 4) ** (-1 / (d + 4))


def equivalent_width(window: windows.Window, norm: metrics._Norm, d: int) -> float:
    """Return the width at which a window balances bias and variance as the Gaussian does at width 1."""
    if isinstance(window, windows.Gaussian) and (norm.p == 2 or d == 1):
        return 1.0
    log_variance = window._log_moment(d + 2) - window._log_moment(d) + norm._log_direction_variance(d)
    log_roughness = _log_squared_moment(window, d) - window._log_moment(d) - _log_unit_mass(window, norm, d)
    return math.exp((log_roughness - 2 * log_variance + d / 2 * math.log(4 * math.pi)) / (d + 4))


def _log_unit_mass(window: windows.Window, norm: metrics._Norm, d: int) -> float:
    return math.log(d) + norm._log_ball_volume(d) + window._log_moment(d)


class _Squared(windows.Window):
    def __init__(self, window: windows.Window) -> None:
        self.window, self.reach = window, window.reach

    def _level(self, r: float) -> float:
        return 2 * self.window._level(r)


def _log_squared_moment(window: windows.Window, d: int) -> float:
    name = type(window).__name__.lower()
    return (
        _built_in_squared_moment(name, d) if WINDOWS.get(name) == window else _Squared(window)._log_moment(d)
    )


@cache
def _built_in_squared_moment(name: str, d: int) -> float:
    return _Squared(WINDOWS[name])._log_moment(d)
