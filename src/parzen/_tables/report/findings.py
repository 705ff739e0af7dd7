"""Everything that the report finds in a table."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from parzen._data.categories import category_key
from parzen._engine import Integers
from parzen._tables.analysis.tasks import task_of
from parzen._tables.columns.table import Table
from parzen._tables.ensemble import Progress
from parzen._tables.messages import listed, quoted
from parzen._tables.report.bins import Bins, bins_of, only_missing
from parzen._tables.report.given import Given
from parzen._tables.report.goals import CLASS_GOALS, NUMERIC_GOALS
from parzen._tables.report.importances import Importance, importances_of
from parzen._tables.report.rival import fit_the_other_class
from parzen._tables.report.segments import Segment, worst_segments
from parzen._tables.verdict.audit import Audit, audit_of
from parzen._tables.verdict.bayes import bayes_error_of
from parzen._tables.verdict.checked import CheckedAssessment, assess_and_check
from parzen._tables.verdict.goals import Verdict
from parzen._tables.verdict.leakage.given_columns import given_columns
from parzen._tables.verdict.noise import noise_floor_of

SEGMENT_RANGES = 10


class Method(NamedTuple):
    """A `kind` of model: its best `rule`, that one's accuracy or R², and the kind's share of the ensemble."""

    kind: str
    rule: str
    score: float
    share: float


@dataclass(frozen=True)
class Findings:
    """A table's assessment, the `result` that `bayes_error` or `noise_floor` gives, and the user's goals."""

    given: Given
    goals: dict[str, float]
    seed: int
    checked: CheckedAssessment
    result: Any
    rival_note: str | None

    @property
    def table(self) -> Table:
        return self.given.table

    @property
    def notes(self) -> list[str]:
        """Those of the result, and any on how the rival was read."""
        return [*self.result.notes, *filter(None, [self.rival_note])]

    @property
    def score_name(self) -> str:
        return "r2" if self.table.is_numeric else "accuracy"

    @cached_property
    def verdict(self) -> Verdict | None:
        return self.result.verdict(**self.goals) if self.goals else None

    @cached_property
    def methods(self) -> list[Method]:
        """The kinds of model, the best first."""
        found = self.checked.assessment
        task = found.task
        held_out = found.held_out
        variance = 1.0 if task.y is None else max(task.y[found.rows].var(), 1e-12)
        methods = []
        for candidate, share, scores in zip(
            held_out.candidates, found.stacked.shares().tolist(), held_out.scores, strict=True
        ):
            score = 1 - float(task.errors(scores[found.stacked.is_predicted], found.rows).mean() / variance)
            rule = f"{candidate.rule}; {held_out.describe_view(candidate)}" if candidate.learner else ""
            methods.append(Method(candidate.family, rule, score, share))
        best: dict[str, Method] = {}
        for method in sorted(methods, key=lambda method: (-method.score, -method.share)):
            share = sum(other.share for other in methods if other.kind == method.kind)
            best.setdefault(method.kind, method._replace(share=share))
        return list(best.values())

    @cached_property
    def importances(self) -> list[Importance]:
        """Those of all the columns, the greatest first."""
        return importances_of(self.given, self.checked.assessment, self._firsts)

    @cached_property
    def segments(self) -> list[Segment]:
        """The conditions under which the model does worst."""
        found = self.checked.assessment
        losses = found.errors()
        if self.table.is_numeric:
            losses = found.task.target_scale.scale * np.sqrt(losses)
        rows = self._firsts[found.rows]
        return worst_segments(self._all_bins(), rows, losses, found.sampling_units, self.table.is_numeric)

    @cached_property
    def _firsts(self) -> Integers:
        """The table's row for each of the assessed ones, among which copies count once."""
        return np.unique(self.checked.positions, return_index=True)[1]

    def _all_bins(self) -> Iterator[tuple[str, Bins]]:
        free_text = self.checked.assessment.task.encoder.unstructured()
        for position, (name, cells) in enumerate(self.table.features.items()):
            kind = self.table.schema.kinds[position]
            for bins in (
                [only_missing(cells)] if position in free_text else bins_of(cells, kind, SEGMENT_RANGES)
            ):
                yield name, bins

    def audit(self) -> Audit:
        """Return the audit of the scored rows, from the one round of scores that there is."""
        return audit_of([self.checked.assessment.held_out], self.checked.positions)

    def summary(self) -> dict[str, Any]:
        """Return what ``report --json`` prints."""
        result = self.result
        summary = {
            name: getattr(result, name) for name in ("lower", "estimate", "upper", "scores", "warnings")
        }
        summary |= {"notes": self.notes, "caveats": self.checked.caveats}
        summary |= {"deviation": result.deviation} if self.table.is_numeric else {"positive": result.positive}
        summary["best_model"] = self.methods[0].kind
        if self.checked.rival is not None:
            summary["rival"] = self.checked.rival
        if self.verdict is not None:
            summary["verdict"] = {
                "goal": self.goals,
                "answer": str(self.verdict),
                "reason": self.verdict.reason,
            }
        return _without_nan(summary)


def _without_nan(value: Any) -> Any:
    """Put None in place of a score that could not be measured, since JSON has no NaN."""
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_without_nan, value))
    return None if isinstance(value, float) and math.isnan(value) else value


def investigate(
    given: Given,
    goals: dict[str, float],
    positive: str | None,
    dismiss: Sequence[str],
    seed: int,
    progress: Progress,
) -> Findings:
    """Assess a table. A goal with no name is an accuracy, or an R²."""
    table = given.table
    goals = {name or ("r2" if table.is_numeric else "accuracy"): goal for name, goal in goals.items()}
    if table.is_numeric and (positive is not None or goals.keys() - {*NUMERIC_GOALS}):
        raise ValueError(
            "The target is a number, so the goals are r2, rmse and mae, and no class is positive. "
            "Or pass --classes."
        )
    if not table.is_numeric and (others := sorted(goals.keys() - {*CLASS_GOALS})):
        raise ValueError(
            f"The target holds classes, which have no {others[0]}. Give another goal, or pass --numeric."
        )
    label = None if positive is None else _find_label(table, positive)
    rival, note = given.rival, None
    if rival is not None and not table.is_numeric and rival.dtype.kind == "f":
        classes, sizes = np.unique(table.labels, return_counts=True)
        first, second = classes.tolist()
        rarer, commoner = (first, second) if sizes[0] < sizes[1] else (second, first)
        label = rarer if label is None else label
        if fit_the_other_class(rival, table.labels == label):
            other = commoner if label == rarer else rarer
            rival = 1 - rival
            note = f"The rival's probabilities fit the class {quoted(other)}, so they are read as its."
    columns = given_columns(table.typed)
    checked = assess_and_check(
        task_of(table), columns, label, seed, progress, None, rival=rival, dismiss=dismiss
    )
    result = noise_floor_of(checked) if table.is_numeric else bayes_error_of(checked)
    return Findings(given, goals, seed, checked, result, note)


def _find_label(table: Table, text: str) -> Any:
    labels = pd.unique(table.labels).tolist()
    keep_case = table.schema.keep_case
    for label in labels:
        if category_key(str(label), keep_case) == category_key(text, keep_case):
            return label
    raise ValueError(f"--positive: there is no class {quoted(text)}. The classes are {listed(labels)}.")
