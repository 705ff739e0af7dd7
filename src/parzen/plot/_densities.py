"""Pictures of a density estimate."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from parzen._engine import Floats
from parzen._estimators.density.kernel import KernelDensity
from parzen.plot._fitted import as_queries, feature_names, window_centres, window_widths
from parzen.plot._style import ACCENT, DARK, MAIN, RUG_HEIGHT, styled_axes
from parzen.plot._view import note_rows_beyond, range_to_show, rows_to_show

MOST_GRID_POINTS = 4096
"""Along a feature. A picture cannot show more."""
ZOOMED_POINTS = 200
"""Those added along a feature of which only a part is in view."""


class DensityGrid(NamedTuple):
    """A density of one or two features, ready to be drawn.

    Attributes
    ----------
    axes
        The coordinates along each feature.
    values
        The density, with one dimension for each feature.
    limits
        "xlim" and "ylim" for `Axes.set`, where the view leaves out far rows.
    """

    axes: list[Floats]
    values: Floats
    limits: dict[str, tuple[float, float]]


def density_grid(model: KernelDensity, rows: Floats) -> DensityGrid:
    """Evaluate a density on its own grid, made finer where the view is narrowed to most of the `rows`."""
    axes, values = model.grid()
    if len(axes[0]) > MOST_GRID_POINTS:
        axes, values = model.grid(MOST_GRID_POINTS)
    limits = {}
    for feature, width in enumerate(window_widths(model)):
        low, high = range_to_show(rows[:, feature])
        if high - low < np.ptp(rows[:, feature]):
            margin = max(3 * width, 0.03 * (high - low))
            limits[["xlim", "ylim"][feature]] = (low - margin, high + margin)
            in_view = np.linspace(low - margin, high + margin, ZOOMED_POINTS)
            axis = axes[feature]
            axes[feature] = np.union1d(axis, np.clip(in_view, axis[0], axis[-1]))
    if limits:
        points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
        queries = as_queries(model, points.reshape(-1, len(axes)))
        values = model.pdf(queries).reshape(points.shape[:-1])
    return DensityGrid(axes, values, limits)


def density(
    model: Any,
    *,
    rug: bool = True,
    band: bool = False,
    counts: bool = False,
    masses: Sequence[float] = (0.5, 0.8, 0.95),
    ax: Axes | None = None,
) -> Axes:
    """Draw a density of one feature as a curve, or of two as highest-density regions.

    If far rows would squeeze the others into a sliver, the view leaves them out and says so.

    Parameters
    ----------
    model : KernelDensity or array-like
        A fitted estimate, or rows to estimate it from.
    rug : bool, default=True
        Whether to mark the samples.
    band : bool, default=False
        Whether to shade a 95% bootstrap band around the curve.
    counts : bool, default=False
        Whether the band takes the sample weights as counts of rows, as in `KernelDensity.band`.
    masses : sequence of float, default=(0.5, 0.8, 0.95)
        The shares of fresh rows that the regions hold.
    ax : matplotlib.axes.Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if not hasattr(model, "fit"):
        model = KernelDensity().fit(np.reshape(model, (-1, 1)) if np.ndim(model) == 1 else model)
    if not hasattr(model, "grid"):
        raise ValueError(f"plot.density draws a KernelDensity; got {type(model).__name__}.")
    X = window_centres(model)
    n_features = X.shape[1]
    if n_features > 2:
        raise ValueError(f"A picture holds one or two features, but there are {n_features}. Take a marginal.")
    shown = X[rows_to_show(len(X))]
    rows = X if isinstance(X, np.ndarray) else shown  # Rows on Dask's workers are judged by a sample.
    grid = density_grid(model, rows.astype(float))
    ax = styled_axes(ax)
    if n_features == 1:
        _draw_curve(ax, model, grid, band, counts, shown if rug else None)
    else:
        _draw_regions(ax, model, grid, masses, shown if rug else None)
    note_rows_beyond(ax, rows)
    return ax


def _draw_curve(
    ax: Axes, model: KernelDensity, grid: DensityGrid, band: bool, counts: bool, rug: Floats | None
) -> None:
    (x,) = grid.axes
    # A second curve on the same axes takes the next colour.
    (curve,) = ax.plot(x, grid.values, color=None if ax.lines else MAIN)
    colour = curve.get_color()
    if band:
        lower, upper = model.band(as_queries(model, x[:, None]), random_state=0, counts=counts)
        ax.fill_between(x, lower, upper, color=colour, alpha=0.2, linewidth=0)
    if rug is not None:
        along_bottom = ax.get_xaxis_transform()
        ax.vlines(rug[:, 0], 0, RUG_HEIGHT, transform=along_bottom, color=colour, alpha=0.4, linewidth=0.7)
    ax.set(xlabel=feature_names(model)[0], ylabel="density", **grid.limits)
    _, top = ax.get_ylim()
    ax.set_ylim(0, max(top, 1.05 * grid.values.max()))


def _draw_regions(
    ax: Axes, model: KernelDensity, grid: DensityGrid, masses: Sequence[float], rug: Floats | None
) -> None:
    masses_falling = np.unique(masses)[::-1]
    # contourf needs levels that rise strictly, and a level of 0 would fill the whole plane.
    levels, distinct = np.unique(np.maximum(model.level(masses_falling), 1e-300), return_index=True)
    above_all = 2 * max(grid.values.max(), levels[-1])
    shades = colormaps["Blues"](np.linspace(0.25, 0.75, len(levels)))
    x, y = grid.axes
    ax.contourf(x, y, grid.values.T, [*levels, above_all], colors=shades)
    patches = [Patch(color=shade) for shade in shades]
    ax.legend(patches, [f"{100 * mass:g}%" for mass in masses_falling[distinct]], handlelength=1)
    if rug is not None:
        ax.plot(rug[:, 0], rug[:, 1], ".", color=DARK, markersize=2, alpha=0.5)
    xlabel, ylabel = feature_names(model)
    ax.set(xlabel=xlabel, ylabel=ylabel, **grid.limits)


def bandwidth_curve(model: KernelDensity, *, ax: Axes | None = None) -> Axes:
    """Draw the cross-validated loss against the bandwidth, and mark the chosen one.

    Parameters
    ----------
    model : KernelDensity
        Fitted with a rule that keeps a curve, such as "loo" or "lscv".
    ax : matplotlib.axes.Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if getattr(model, "bandwidth_curve_", None) is None:
        raise ValueError(
            "The model has no bandwidth curve. Fit a KernelDensity with bandwidth='loo' or 'lscv'."
        )
    curve = model.bandwidth_curve_
    factors, losses = curve[np.argsort(curve[:, 0])].T
    if model.n_features_in_ == 1:
        chosen = model.bandwidth_
        xlabel = "bandwidth"
    else:
        chosen = 1.0
        xlabel = "factor on the chosen bandwidth"
    x = factors * chosen
    ax = styled_axes(ax)
    ax.plot(x, losses, ".-", color=MAIN)
    # The great losses of narrow kernels would flatten the rest, so the view leaves them out.
    least = losses.min()
    rise = np.quantile(losses[np.isfinite(losses)], 0.6) - least
    if rise > 0:
        _, top = ax.set_ylim(least - 0.1 * rise, least + 1.5 * rise)
        first_shown = np.argmax(losses <= top)
        ax.set_xlim(x[max(first_shown - 1, 0)] / 1.1, x[-1] * 1.1)
    ax.axvline(chosen, color=ACCENT, linestyle=":", label="chosen")
    ax.set(xscale="log", xlabel=xlabel, ylabel="cross-validated loss")
    ax.legend()
    return ax
