"""What the pictures share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from numpy.typing import NDArray

# After Okabe and Ito, whose colours stay apart for the colour-blind.
PALETTE = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#555555"
MAIN, ACCENT, FAINT = PALETTE[0], PALETTE[1], "#8a8a8a"
MOST_NAMED, MOST_POINTS = 20, 3000


def new_axes(rows: int = 1, columns: int = 1, **options: Any) -> Any:
    from matplotlib import pyplot  # Only here, so that drawing on given axes needs no window system.

    size = (5, 3.6) if rows == columns == 1 else (2.3 * columns + 0.4, 1.7 * rows + 0.3)
    return pyplot.subplots(rows, columns, figsize=size, layout="constrained", **options)[1]


def open_axes(ax: Axes | None) -> Axes:
    ax = new_axes() if ax is None else ax
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(text: Any) -> str:
    """Keep matplotlib from reading a user's text as mathematics."""
    return str(text).replace("$", r"\$")


def colours(count: int) -> list[str]:
    if count <= len(PALETTE):
        return list(PALETTE[:count])
    return list(map(to_hex, colormaps["turbo"](np.linspace(0.04, 0.96, count))))


def legend(ax: Axes, names: Sequence[Any] | NDArray[Any]) -> None:
    if len(names) <= MOST_NAMED:
        patches: list[Patch | Line2D] = [Patch(color=colour) for colour in colours(len(names))]
        ax.legend(patches, list(map(literal, names)), fontsize="small", handlelength=1)


def feature_names(model: Any) -> list[str]:
    names = getattr(model, "feature_names_in_", [f"feature {i}" for i in range(model.n_features_in_)])
    return list(map(literal, names))


def as_queries(model: Any, points: NDArray[Any]) -> Any:
    names = getattr(model, "feature_names_in_", None)
    return points if names is None else pd.DataFrame(points, columns=names)


def few(count: int) -> NDArray[np.int64]:
    """Choose the points to show, when all would blot the picture."""
    return np.random.default_rng(0).permutation(count)[:MOST_POINTS]
