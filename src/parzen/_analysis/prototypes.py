"""Choosing which rows a nearest-neighbour rule should keep."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_X_y

from .._auto.task import generator
from .._classify.knn import KNeighborsClassifier
from .._engine import Integers
from ..metrics import Minkowski

BLOCK = 1024


def condense(
    X: ArrayLike, y: ArrayLike, *, p: float = 2, random_state: Any = None, return_indices: bool = False
) -> tuple[Any, ...]:
    """Keep a subset on which the 1-NN rule still labels every row rightly: Hart's condensing.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        The rows.
    y : array-like of shape (n_samples,)
        Their labels.
    p : float, default=2
        The power of Minkowski's distance.
    random_state : int, numpy.random.RandomState or numpy.random.Generator, optional
        Sets the order in which rows are tried. By default a fixed seed.
    return_indices : bool, default=False
        Whether to return the kept rows' positions too.

    Returns
    -------
    X, y
        The kept rows, in their order, as a resampler's ``fit_resample`` gives them.
    indices : ndarray
        Only with `return_indices`.

    Examples
    --------
    >>> len(condense([[0], [1], [2], [10], [11]], ["a", "a", "a", "b", "b"])[0])
    2
    """
    rows, names = check_X_y(X, y, dtype=float)
    labels, order = np.unique(names, return_inverse=True)[1], generator(random_state).permutation(len(rows))
    kept, metric, size = np.zeros(len(rows), bool), Minkowski(p), 0
    kept[order[np.unique(labels[order], return_index=True)[1]]] = True
    while size < kept.sum():
        size, others = kept.sum(), order[~kept[order]]
        for first in range(0, len(others), BLOCK):
            block, rule = (
                others[first : first + BLOCK],
                KNeighborsClassifier(1, p=p).fit(rows[kept], labels[kept]),
            )
            right = rule.predict_proba(rows[block])[np.arange(len(block)), labels[block]] == 1
            gaps = rule.kneighbors(rows[block])[0][:, 0]
            for i in range(len(block)):
                if not right[i]:
                    kept[block[i]] = True
                    new, agrees = metric(rows[block], rows[block[i]]), labels[block] == labels[block[i]]
                    right = np.where(new < gaps, agrees, right & (agrees | (new > gaps)))
                    gaps = np.minimum(gaps, new)
    return _subset(X, y, np.flatnonzero(kept), return_indices)


def edit(
    X: ArrayLike, y: ArrayLike, n_neighbors: int = 3, *, p: float = 2, return_indices: bool = False
) -> tuple[Any, ...]:
    """Drop the rows that their neighbours outvote: Wilson's editing.

    Parameters
    ----------
    X, y, p, return_indices
        As in `condense`.
    n_neighbors : int, default=3
        How many other rows vote on each.

    Returns
    -------
    X, y, indices
        As in `condense`.

    Examples
    --------
    >>> edit([[0], [1], [2], [3], [4]], ["a", "a", "b", "a", "a"])[1].tolist()
    ['a', 'a', 'a', 'a']
    """
    rule = KNeighborsClassifier(n_neighbors, p=p).fit(X, y)
    agrees = rule.classes_[rule.predict_proba(None).argmax(axis=1)] == np.ravel(y)
    return _subset(X, y, np.flatnonzero(agrees), return_indices)


def _subset(X: Any, y: Any, indices: Integers, with_indices: bool) -> tuple[Any, ...]:
    parts = [part.iloc[indices] if hasattr(part, "iloc") else np.asarray(part)[indices] for part in (X, y)]
    return (*parts, indices) if with_indices else tuple(parts)
