"""Pictures for the page and for files."""

import io
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib import rc_context, style
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import NDArray

from parzen import KernelDensity, plot
from parzen._engine import Floats, Integers, sample_rows
from parzen._storage.atomic import replacing
from parzen._tables.report.bins import written
from parzen._tables.verdict.scores import ClassPredictions
from parzen.plot._style import ACCENT, FAINT, MAIN, colours, literal, styled_axes

PAGE_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # Text stays text, which the browser draws in any script.
    "svg.hashsalt": "parzen",  # The same findings give the same bytes.
    "font.size": 9,
    "axes.edgecolor": FAINT,
}
NO_METADATA = {"Creator": None, "Date": None, "Format": None, "Type": None}
PAGE_CHART_INCHES = 3.9
"""The width at which a chart's text is legible on a phone."""
MOST_DOTS = 1200


def save_density(model: KernelDensity, path: str, sources: list[str]) -> None:
    """Write a picture of a density, in the format that the path's suffix names."""
    if model.n_features_in_ > 2:
        raise ValueError(
            f"--plot draws one or two columns, but there are {model.n_features_in_}. Choose with --columns."
        )
    figure = Figure((6.4, 4.4), layout="constrained")
    plot.density(model, band=model.n_features_in_ == 1, ax=figure.subplots())
    with replacing(path, sources=sources) as file:
        figure.savefig(file, format=Path(path).suffix[1:] or "png", dpi=130)


def inline_svg(draw: Callable[[Axes], object], height: float = 2.5) -> Markup:
    """Return what `draw` draws as an SVG element for the page."""
    # The user's own matplotlib settings must not change the page.
    with style.context("default"), rc_context(PAGE_STYLE), warnings.catch_warnings(action="ignore"):
        figure = Figure((PAGE_CHART_INCHES, height), layout="constrained")
        draw(figure.subplots())
        document = io.StringIO()
        figure.savefig(document, format="svg", metadata=NO_METADATA)
    # Without its prologue and its fixed size, the element takes the width of its column.
    _, _, element = document.getvalue().partition("<svg")
    attributes, _, content = element.partition(">")
    view_box = re.findall(r'viewBox="[^"]*"', attributes)[0]
    return Markup(f'<svg role="img" {view_box}>{content}')


def shortened(name: object, most: int = 18) -> str:
    """Return a name as text of no more than `most` characters."""
    text = str(name)
    return text if len(text) <= most else text[: most - 1] + "…"


def draw_precision_and_recall(ax: Axes, predictions: ClassPredictions, goals: dict[str, float]) -> None:
    """Draw the precision that each recall costs, with that of guessing, and any goal in these terms."""
    styled_axes(ax)
    thresholds = predictions.thresholds(np.ones(len(predictions.labels)))
    if thresholds.hits[-1]:
        recalls = np.linspace(0, 1, 201)
        positions = np.searchsorted(thresholds.recalls(), np.maximum(recalls, 1e-9))
        ax.plot(recalls, thresholds.precisions()[positions], color=MAIN, label="our model", clip_on=False)
    ax.axhline(
        np.mean(predictions.labels == predictions.positive), color=FAINT, linestyle=":", label="guessing"
    )
    if "recall" in goals and "precision" in goals:
        ax.plot(goals["recall"], goals["precision"], "o", color=ACCENT, label="your goal", clip_on=False)
    ax.set(
        xlabel="recall: the share that is found",
        ylabel="precision: flags that are right",
        xlim=(0, 1),
        ylim=(0, 1.02),
    )
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(frameon=False, loc="center left")


def draw_predictions(ax: Axes, truths: Floats, predictions: Floats) -> None:
    """Draw some held-out rows' targets against their predictions."""
    rows = sample_rows(len(truths), MOST_DOTS)
    styled_axes(ax).plot(
        predictions[rows], truths[rows], ".", color=MAIN, alpha=0.35, markersize=4, markeredgewidth=0
    )
    ends = [predictions[rows].min(), predictions[rows].max()]
    ax.plot(ends, ends, color=ACCENT, linewidth=1)
    ax.set(xlabel="predicted", ylabel="true")
    _plain_ticks(ax.xaxis, 4)
    _plain_ticks(ax.yaxis, 6)


def draw_target(ax: Axes, codes: Integers, names: list[str], y: Floats) -> None:
    """Draw a numeric target's mean and its middle half in each bin. The `codes` are positions in `names`."""
    by_bin = pd.Series(y).groupby(codes)
    places = np.arange(len(names))
    ax.hlines(places, by_bin.quantile(0.25), by_bin.quantile(0.75), color=MAIN, alpha=0.25, linewidth=5)
    ax.plot(by_bin.mean(), places, "o", color=MAIN, markersize=4)
    _plain_ticks(ax.xaxis, 3)
    _name_bins(ax, codes, names)


def draw_shares(
    ax: Axes, codes: Integers, names: list[str], labels: NDArray[Any], classes: list[Any]
) -> None:
    """Draw a bar for each bin, with the share of its rows that each of the `classes` has."""
    ends = np.zeros(len(names))
    for name, colour in zip(classes, colours(len(classes)), strict=True):
        shares = np.bincount(codes, labels == name) / np.bincount(codes)
        ax.barh(range(len(names)), shares, 0.7, ends, color=colour)
        ends = ends + shares
    ax.set_xlim(0, ends.max() or 1)
    ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(lambda share, _: f"{written(100 * share)}%")
    _name_bins(ax, codes, names)


def _name_bins(ax: Axes, codes: Integers, names: list[str]) -> None:
    """Write each bin's name on the left, and its number of rows on the right."""
    styled_axes(ax).spines["left"].set_visible(False)
    ax.set_yticks(range(len(names)), list(map(literal, names)))
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.tick_params("y", length=0)
    ax.set_axisbelow(True)
    ax.grid(axis="x", color="#e1e6eb")
    for place, count in enumerate(np.bincount(codes).tolist()):
        ax.text(1.03, place, f"{count:,}", transform=ax.get_yaxis_transform(), va="center", color=FAINT)
    ax.text(1.03, 1, "rows", transform=ax.transAxes, va="bottom", color=FAINT)


def _plain_ticks(axis: Axis, most: int) -> None:
    """Write an axis's ticks in full, with no power of ten or offset beside them."""
    axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(lambda value, _: written(value))
