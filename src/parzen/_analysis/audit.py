"""Finding the labels that are most likely to be wrong."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._auto.task import generator, portion, read_task, reporter, serial_blas
from .._engine import Floats, Integers
from .._estimator.checks import read_workers
from .copies import without_copies

LEAST_NOISE = 0.01  # The share of wrong labels that any table is supposed to have.
DOUBTFUL = 0.1


@dataclass(frozen=True)
class Audit:
    """The verdict on each label.

    Attributes
    ----------
    scores : ndarray of shape (n_samples,)
        The chance that each label is wrong; higher is more suspect.
    suspects : ndarray
        The rows that clearly belong to another class, most suspect first.
    suggested : ndarray of shape (n_samples,)
        Each row's most probable label, judged without its own.
    ambiguous : ndarray
        The other rows whose label is not the most probable: they lie where classes overlap.
    """

    scores: Floats
    suspects: Integers
    suggested: NDArray[Any]
    ambiguous: Integers


def audit_labels(
    X: ArrayLike, y: ArrayLike, random_state: Any = None, *, verbose: Any = False, n_jobs: int | None = None
) -> Audit:
    """Rank the labels by how likely they are to be wrong.

    Every row is scored by a blend that did not see it or its copies. A second round learns without
    the rows that the first found suspect.

    Parameters
    ----------
    X, y
        As in `AutoClassifier.fit`.
    random_state, verbose, n_jobs
        As in `AutoClassifier`.

    Returns
    -------
    Audit
        With ``scores``, ``suspects``, ``suggested`` and ``ambiguous``.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> y[7] = 2
    >>> audit = audit_labels(X, y)
    >>> int(audit.suspects[0]), int(audit.suggested[7])
    (7, 0)
    """
    task, stand_ins, _ = without_copies(read_task(X, y))
    random, workers, progress = generator(random_state), read_workers(n_jobs), reporter(verbose)
    own, wrong = (np.arange(len(task.X)), task.labels), np.zeros(len(task.X))
    for start in 0.0, 0.5:
        search = task.search(random, workers, portion(progress, start, start + 0.5))
        search.trusted = wrong < 0.6
        with serial_blas():
            found = search.run(every_row=True)
        blend, clean = found.recipe.blend, np.eye(len(task.names))[task.labels]
        clean[found.rows] = blend.clean(found.totals)
        noise = max(blend.noise, LEAST_NOISE)
        by_chance = noise * blend.shares[task.labels]
        wrong = by_chance * (1 - clean[own]) / (by_chance + (1 - noise) * clean[own])
    progress(1.0, "done")
    clean, scores, labels = clean[stand_ins], wrong[stand_ins], task.labels[stand_ins]
    order, differs = np.argsort(-scores, kind="stable"), clean.argmax(axis=1) != labels
    clear = differs & (scores > 0.5) & (clean[np.arange(len(labels)), labels] < DOUBTFUL)
    return Audit(
        scores, order[clear[order]], task.names[clean.argmax(axis=1)], order[(differs & ~clear)[order]]
    )
