"""Laying the findings out as one self-contained page."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from parzen import __version__, plot
from parzen._engine import Integers
from parzen._storage.atomic import replacing
from parzen._tables.messages import counted
from parzen._tables.report import wording
from parzen._tables.report.bins import FEWEST_OF_A_NAMED_LEVEL, Bins, bins_of
from parzen._tables.report.charts import (
    draw_precision_and_recall,
    draw_predictions,
    draw_shares,
    draw_target,
    inline_svg,
    shortened,
)
from parzen._tables.report.findings import Findings
from parzen._tables.report.thresholds import thresholds_of
from parzen._tables.verdict.scores import SCORE_NAMES, amount, shown
from parzen.plot._style import MOST_NAMED, PALETTE, colours

MOST_SUSPECTS = 200
MOST_FEATURES_DRAWN = 6
MOST_BARS = 8  # Ranges of a number, or levels of a category.
BAR_INCHES = 0.17


class Chart(NamedTuple):
    """The target against a `column`, or against a `part` of its dates."""

    column: str
    part: str
    svg: Markup


def page_of(findings: Findings) -> str:
    """Return the page. It shows identifiers only if the user has asked for them."""
    audit = findings.audit()
    source = findings.given.source
    parts = _numeric_parts(findings) if findings.table.is_numeric else _class_parts(findings)
    return _template().render(
        found=findings,
        table=findings.table,
        result=findings.result,
        rival=findings.checked.rival,
        notes=[getattr(note, "discreet", note) for note in findings.table.notes],
        name=findings.score_name,
        score_names=SCORE_NAMES,
        n_scored=len(findings.checked.assessment.rows),
        source="a data frame" if source is None else "standard input" if source == "-" else Path(source).name,
        version=__version__,
        headline=wording.headline(findings),
        warnings=wording.warning_texts(findings),
        n_doubts=wording.n_doubts(findings),
        limitations=wording.limitations(findings),
        conclusions=wording.conclusions(findings),
        other_notes=wording.other_notes(findings),
        scale_start=_scale_start(findings, parts["by_guessing"]),
        curve=inline_svg(lambda ax: plot.learning_curve(findings.result, ax=ax)),
        charts=list(islice(_charts(findings, [name for name, _ in parts["legend"]]), MOST_FEATURES_DRAWN)),
        audit=audit,
        suspects=audit.suspects[:MOST_SUSPECTS],
        **parts,
    )


def write_page(findings: Findings, page: str, path: str) -> None:
    """Write the findings' page to a file that is no more readable than the table's."""
    sources = list(filter(None, [findings.given.source]))
    with replacing(path, "w", sources, encoding="utf-8", errors="replace") as file:
        file.write(page)


def _class_parts(findings: Findings) -> dict[str, Any]:
    class_sizes = pd.Series(findings.table.labels).value_counts()
    drawn_classes = sorted(class_sizes.index[: len(PALETTE)].tolist())  # The largest.
    if len(class_sizes) == 2:
        drawn_classes = [findings.result.positive]
    predictions: Any = findings.checked.figures.performances[0].predictions
    draw = partial(draw_precision_and_recall, predictions=predictions, goals=findings.goals)
    return {
        "n_classes": len(class_sizes),
        "by_guessing": np.bincount(predictions.labels).max() / len(predictions.labels),
        "n_positive": np.sum(predictions.labels == predictions.positive),
        "thresholds": thresholds_of(predictions),
        "score_chart": inline_svg(draw, height=2.9),
        "confusion": _confusion_chart(findings) if len(class_sizes) <= MOST_NAMED else None,
        "legend": list(zip(drawn_classes, colours(len(drawn_classes)), strict=True)),
    }


def _numeric_parts(findings: Findings) -> dict[str, Any]:
    found = findings.checked.assessment
    restore = found.task.target_scale.restore
    truths = restore(np.asarray(found.task.y)[found.rows])
    draw = partial(draw_predictions, truths=truths, predictions=restore(found.predictions[:, 0]))
    return {
        "by_guessing": 0.0,
        "spread": wording.in_units(findings, 1.0),
        "score_chart": inline_svg(draw, height=2.9),
        "legend": [],
    }


def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("parzen._tables.report", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["percent"] = "{:.1%}".format
    environment.filters["counted"] = counted
    environment.filters["amount"] = amount
    environment.filters["thousands"] = "{:,}".format
    environment.filters["as_score"] = lambda score, name: "none" if math.isnan(score) else shown(name, score)
    return environment.get_template("page.html")


def _scale_start(findings: Findings, by_guessing: float) -> float:
    """Return where the scale begins: the tenth below the range, the goal, the rival and plain guessing."""
    lowest = min(1 - findings.result.upper, by_guessing, findings.goals.get(findings.score_name, 1))
    if rival := findings.checked.rival:
        lowest = min(lowest, rival.scores[findings.score_name])
    return max(math.floor(10 * lowest - 0.01), 0) / 10


def _confusion_chart(findings: Findings) -> Markup:
    found = findings.checked.assessment
    truths: Any = found.task.class_names[found.task.labels[found.rows]]
    predictions: Any = found.task.class_names[found.predictions.argmax(axis=1)]
    if truths.dtype == object:
        short = _short_names(np.unique(np.concatenate([truths, predictions])).tolist())
        truths = [short[name] for name in truths]
        predictions = [short[name] for name in predictions]
    return inline_svg(lambda ax: plot.confusion_matrix(truths, predictions, ax=ax), height=3.3)


def _short_names(names: list[str]) -> dict[str, str]:
    """Shorten the classes' names, and number them if two would otherwise be the same."""
    short = {name: shortened(name, 14) for name in names}
    if len(set(short.values())) == len(names):
        return short
    return {name: f"{number:2}. {shortened(name, 11)}" for number, name in enumerate(names, 1)}


def _charts(findings: Findings, classes: list[Any]) -> Iterator[Chart]:
    """Yield a chart of each feature but free text and vectors, first those that lead by either measure."""
    table = findings.table
    encoder = findings.checked.assessment.task.encoder
    positions = {table.schema.names[at]: at for at in {*encoder.columns()} - {*encoder.unstructured()}}
    figures = np.nan_to_num([[each.importance, each.alone] for each in findings.importances])
    strengths = (figures / np.maximum(figures.max(axis=0), 1e-12)).sum(axis=1)
    for number in np.argsort(-strengths, kind="stable"):
        column, _, _, part, _ = findings.importances[number]
        if column not in positions:
            continue
        ways = bins_of(table.features[column], table.schema.kinds[positions[column]], MOST_BARS)
        codes, names = _bars(next(bins for bins in ways if bins.part == part))
        draw = partial(draw_shares, codes=codes, names=names, labels=table.labels, classes=classes)
        if table.is_numeric:
            draw = partial(draw_target, codes=codes, names=names, y=table.labels)
        if len(names) > 1:
            inches = 0.55 + len(names) * BAR_INCHES * (0.75 if len(names) > 2 * MOST_BARS else 1)
            yield Chart(column, part, inline_svg(draw, height=inches))


def _bars(bins: Bins) -> tuple[Integers, list[str]]:
    """Return each row's bar, and the names of the bars. Of many levels, the rarer ones share one."""
    codes = bins.codes
    n_named = bins.n_known
    if bins.kind == "levels" and bins.n_known > MOST_BARS + 1:
        n_named = int(np.sum(np.bincount(codes)[:MOST_BARS] >= FEWEST_OF_A_NAMED_LEVEL))
        codes = np.where(codes < bins.n_known, np.minimum(codes, n_named), codes)
    filled, codes = np.unique(codes, return_inverse=True)
    names = [bins.describe(code).discreet for code in filled.tolist()]
    if n_named < bins.n_known:
        names[n_named] = f"{bins.n_known - n_named:,} others" if n_named else "filled in"
    return codes, [shortened(name, 22) if bins.kind == "levels" else name for name in names]
