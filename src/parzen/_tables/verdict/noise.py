"""How good any model of a numeric target can be on a table."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import ArrayLike
from sklearn.utils import Bunch

from parzen._tables.columns.encoder import as_table
from parzen._tables.ensemble import read_task
from parzen._tables.verdict.checked import CheckedAssessment, Figures, assess_and_check
from parzen._tables.verdict.goals import Verdict, read_goals
from parzen._tables.verdict.leakage.given_columns import given_columns


@dataclass(frozen=True)
class NoiseFloor:
    """The share of the target's variance that no model can explain, as far as a table shows it.

    Attributes
    ----------
    lower, estimate, upper : float
        The interval and the point estimate. The best possible R² is 1 minus the share.
    held_out_error : float
        The share that `AutoRegressor` left on rows that it had not learned from.
    deviation : float
        The target's standard deviation. The RMSE at a share is ``deviation * sqrt(share)``.
    learning_curve : list of (int, float)
        The number of training rows, and the held-out share after learning from them.
    scores : dict
        The held-out ``r2``, ``rmse`` and ``mae``. The last is that of the predicted medians.
    warnings, notes
        As in the result of `bayes_error`.
    """

    lower: float
    estimate: float
    upper: float
    held_out_error: float
    deviation: float
    learning_curve: list[tuple[int, float]] = field(repr=False)
    notes: list[str]
    scores: Bunch
    warnings: list[Bunch]
    _figures: Figures = field(repr=False, compare=False)

    def verdict(
        self, r2: float | None = None, *, rmse: float | None = None, mae: float | None = None
    ) -> Verdict:
        """Say whether goals can be reached with these features.

        Parameters
        ----------
        r2 : float, optional
            A goal, from 0 to 1.
        rmse, mae : float, optional
            Goals in the target's own units. The worst of all the goals' verdicts is returned.

        Returns
        -------
        str
            "reachable", "unlikely" or "cannot tell". Its attribute ``reason`` says why.
        """
        return self._figures.judge(read_goals(r2=r2, rmse=rmse, mae=mae))


def noise_floor(
    X: ArrayLike,
    y: ArrayLike,
    groups: ArrayLike | None = None,
    random_state: Any = None,
    *,
    time: Any = None,
    dismiss: str | Iterable[str] = (),
    verbose: Any = False,
    n_jobs: int | None = None,
) -> NoiseFloor:
    """Estimate the share of a numeric target's variance that no model can explain, on rows like these.

    Parameters
    ----------
    X, y, groups, time
        As in `AutoRegressor.fit`. Neither a group nor the copies of a row are ever split.
    dismiss : str or list of str, optional
        The kinds of warning that you have checked, and that do not apply. They are not looked for.
    random_state, verbose, n_jobs
        As in `AutoClassifier`.

    Returns
    -------
    NoiseFloor
        With ``lower``, ``estimate``, ``upper``, ``scores``, ``warnings``, ``learning_curve``, ``notes`` and
        ``verdict(r2)``.

    Examples
    --------
    >>> import numpy as np
    >>> random = np.random.default_rng(0)
    >>> X = random.normal(size=(1000, 2))
    >>> result = noise_floor(X, 2 * X[:, 0] + random.normal(size=1000))  # The truth is 0.2.
    >>> result.lower < 0.2 < result.upper, result.verdict(0.9)
    (True, 'unlikely')
    """
    task = read_task(X, y, groups, time, is_numeric=True)
    checked = assess_and_check(
        task, given_columns(as_table(X)), None, random_state, verbose, n_jobs, dismiss=dismiss
    )
    checked.warn()
    return noise_floor_of(checked)


def noise_floor_of(checked: CheckedAssessment) -> NoiseFloor:
    """Return the result for a table with a numeric target."""
    return NoiseFloor(deviation=checked.figures.performances[0].deviation, **checked.result_fields())
