"""Where the model does worst: simple conditions on one column, under which its errors are larger."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import norm

from parzen._engine import Floats, Integers
from parzen._tables.messages import Quoting, quoted
from parzen._tables.report.bins import Bins

FEWEST_ROWS = 20
LEAST_RATIO = 1.2
FALSE_ALARM_RATE = 0.05  # For all the conditions together, by Bonferroni's rule.
MOST_SEGMENTS = 8


class Segment(NamedTuple):
    """The scored `rows` that meet a `condition`, their error rate or RMSE, and its `ratio` to the overall."""

    column: str
    condition: Quoting
    rows: int
    error: float
    ratio: float


class _Run(NamedTuple):
    """The bins from `first` to `last`, and by how many standard errors their mean loss is too high."""

    excess: float
    column: str
    bins: Bins
    first: int
    last: int


def worst_segments(
    columns: Iterable[tuple[str, Bins]], rows: Integers, losses: Floats, units: Integers, is_numeric: bool
) -> list[Segment]:
    """Return the segments that stand out beyond chance, the worst first.

    Each of the `rows` has a loss, which is its absolute error or whether its class is wrong, and a sampling
    unit. The tests use those, since a few large errors would rule their squares. A segment must also stand
    out from what the clearer ones lead one to expect, so that two do not report the same rows.
    """
    if not np.ptp(losses):
        return []
    magnitude = losses.max()  # Working in its units avoids overflow.
    losses = losses / magnitude

    def error(among: Any) -> float:
        return float(
            magnitude * np.sqrt(np.square(losses[among]).mean()) if is_numeric else losses[among].mean()
        )

    overall = error(slice(None))
    n_tried = 0
    runs = []
    for column, bins in columns:
        for run in _runs(column, bins, bins.codes[rows], losses):
            n_tried += 1
            if run.excess > 2:
                runs.append(run)
    least_excess = norm.isf(FALSE_ALARM_RATE / max(n_tried, 1))

    segments: list[Segment] = []
    cells = np.zeros(len(rows), np.int64)  # Rows that are in the same segments share a number.
    expected = np.full(len(rows), losses.mean())
    for run in sorted(runs, key=lambda run: -run.excess):
        if run.excess < least_excess or len(segments) == MOST_SEGMENTS:
            break
        codes = run.bins.codes[rows]
        is_in = (run.first <= codes) & (codes <= run.last)
        found = error(is_in)
        if found < LEAST_RATIO * overall or losses[is_in].sum() <= LEAST_RATIO * expected[is_in].sum():
            continue
        if min(_excess(each, is_in, units) for each in (losses, losses - expected)) >= least_excess:
            segments.append(Segment(run.column, _condition(run), int(is_in.sum()), found, found / overall))
            cells = 2 * cells + is_in
            expected = np.bincount(cells, losses)[cells] / np.bincount(cells)[cells]
    return sorted(segments, key=lambda segment: -segment.ratio)


def _runs(column: str, bins: Bins, codes: Integers, losses: Floats) -> Iterator[_Run]:
    """Yield each bin that is large enough and, if the bins are in order, each run of them."""
    counts = np.bincount(codes, minlength=bins.n_known + 1)
    sums = np.bincount(codes, losses - losses.mean(), len(counts))
    firsts = lasts = np.arange(len(counts))
    if bins.kind != "levels":
        firsts, lasts = (np.r_[ends, bins.n_known] for ends in np.triu_indices(bins.n_known))
    sizes, totals = (each.cumsum()[lasts] - each.cumsum()[firsts] + each[firsts] for each in (counts, sums))
    n = len(losses)
    is_tried = (
        (sizes >= FEWEST_ROWS) & (sizes <= n - FEWEST_ROWS) & (counts[firsts] > 0) & (counts[lasts] > 0)
    )
    excesses = totals[is_tried] / (losses.std() * np.sqrt(sizes * (1 - sizes / n))[is_tried])
    for excess, first, last in zip(excesses, firsts[is_tried], lasts[is_tried], strict=True):
        yield _Run(excess, column, bins, int(first), int(last))


def _excess(losses: Floats, is_in: NDArray[np.bool_], units: Integers) -> float:
    """Return by how many standard errors some rows' losses exceed the mean.

    It takes the greatest of three variances of their sum: by all the rows, by their own, and by their units.
    """
    own = losses[is_in] - losses[is_in].mean()
    variance = max(
        len(own) * losses.var(), np.square(own).sum(), np.square(np.bincount(units[is_in], own)).sum()
    )
    return float((losses[is_in] - losses.mean()).sum() / np.sqrt(variance * (1 - is_in.mean())))


def _condition(run: _Run) -> Quoting:
    bins = run.bins
    values = bins.describe(run.first, run.last)
    if run.first == bins.n_known:
        return Quoting(f"{run.column} is {values}", f"{run.column} is {values}")
    subject = f"{bins.part} of {run.column}" if bins.part else run.column
    text = f"{subject} is {quoted(values) if bins.kind == 'levels' else values}"
    return Quoting(text, f"{subject} is {values.discreet}" if bins.is_personal else text)
