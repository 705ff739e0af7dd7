"""Labels, priors and costs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._engine import Floats
from .._estimator.checks import check_array_argument, check_choice, check_priors
from .._estimator.samples import Batch, Samples, weigh, weighted_rows
from .._shards.column import each, kept, mapped

TIE = 1e-12  # Relative differences that are rounding error.


@dataclass(frozen=True)
class Classes:
    """The classes, by their position in `names`."""

    names: NDArray[Any]
    priors: Floats
    factors: Floats
    """What a class's masses are multiplied by, to turn its share of the samples into its prior."""
    costs: Floats | None

    def decide(self, probabilities: Floats) -> NDArray[Any]:
        if self.costs is None:
            return self.names[probabilities.argmax(axis=1)]
        risks = np.einsum("qi,ij->qj", probabilities, self.costs)
        least = risks <= risks.min(axis=1, keepdims=True) + TIE * np.abs(risks).max(axis=1, keepdims=True)
        return self.names[np.where(least, probabilities, -1).argmax(axis=1)]


def label(batch: Batch, declared: NDArray[Any] | None, priors: Any, costs: Any) -> tuple[Samples, Classes]:
    assert batch.y is not None
    y = batch.y[weighted_rows(batch)]
    names = np.unique(np.concatenate(each(np.unique, y))) if declared is None else declared
    labels = kept(mapped(lambda some: np.searchsorted(names, some).astype(np.int64), y))
    samples, count = weigh(batch, labels), len(names)
    shares = samples.class_masses(count) / samples.size
    if costs is not None:
        costs = check_array_argument(
            "costs", costs, (count, count), "a row for each true class and a column for each decision"
        )
    if priors is None:
        return samples, Classes(names, shares, np.ones(count), costs)
    priors = _read_priors(priors, names)
    if not priors[shares > 0].any():
        raise ValueError("priors gives 0 to every class that has samples.")
    return samples, Classes(
        names, priors, np.divide(priors, shares, np.zeros(count), where=shares > 0), costs
    )


def _read_priors(priors: Any, names: NDArray[Any]) -> Floats:
    if isinstance(priors, str):
        check_choice("priors", priors, ["uniform"], ", a probability for each class, or None")
        return np.full(len(names), 1 / len(names))
    if isinstance(priors, Mapping):
        if set(priors) != set(names.tolist()):
            raise ValueError(f"priors names the classes {list(priors)}, but they are {names.tolist()}.")
        priors = [priors[name] for name in names.tolist()]
    return check_priors(priors, len(names))
