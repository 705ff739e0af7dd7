"""From `n_neighbors` to k."""

import math
from typing import Any

from parzen._data.checks import check_choice, check_count, is_number
from parzen._engine.tolerance import NEARLY_ONE

SCHEDULES = {"sqrt": math.sqrt, "log": math.log}


def read_k(n_neighbors: Any, n: float, other_rules: tuple[str, ...] = ()) -> int:
    """Return k for `n` samples. `other_rules` are the caller's own, which an error should name too."""
    if isinstance(n_neighbors, str):
        rule = check_choice(
            "n_neighbors", n_neighbors, [*SCHEDULES, *other_rules], ", a number, or a callable of n"
        )
        return max(round(SCHEDULES[rule](n)), 1)
    if callable(n_neighbors):
        k = n_neighbors(int(n) if n == int(n) else n)
        if not (is_number(k) and 0 < k < math.inf):
            raise ValueError(
                f"The n_neighbors callable must return a number above 0; got {k!r} for n = {n:g}."
            )
        return max(round(float(k)), 1)
    return check_count("n_neighbors", n_neighbors)


def check_enough(k: int, n: float) -> None:
    """Refuse a k that `n` samples cannot fill."""
    if k * NEARLY_ONE > n:
        raise ValueError(
            f"n_neighbors = {k} is more than the samples to choose from (n_samples = {n:g}). "
            "Lower n_neighbors or add rows."
        )
