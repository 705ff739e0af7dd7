"""BoostingFit trees as arrays, so that their answers do not depend on the version of scikit-learn."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from parzen._engine import Floats, Integers, Workers
from parzen._jit.entry_points import compiled, run_or_interpret
from parzen._jit.structs import Compiled

LEAF = -1
WORK_PER_TREE = 20
PLAIN_SECONDS_PER_TREE = 3e-6


@dataclass
class Trees(Compiled):
    """All the nodes of all the trees. A node's children come after it.

    Attributes
    ----------
    baseline : ndarray of shape (n_outputs,)
    roots : ndarray of shape (n_trees,)
        The trees add to the outputs in turn.
    features, values, lefts, rights : ndarray of shape (n_nodes,)
        A row goes left if its feature is at most the value. The feature of a leaf is `LEAF`, and its value
        is added to the output.
    """

    baseline: Floats
    roots: Integers
    features: Integers
    values: Floats
    lefts: Integers
    rights: Integers


def outputs_of(trees: Trees, X: Floats, workers: Workers) -> Floats:
    """Return the sums of the leaves that rows of shape (n, d) reach, of shape (n, n_outputs)."""
    X = np.ascontiguousarray(X)
    outputs = np.tile(trees.baseline, (len(X), 1))

    def add(rows: slice) -> None:
        seconds = PLAIN_SECONDS_PER_TREE * len(trees.roots) * len(outputs[rows])
        run_or_interpret(_add_leaves, seconds, trees, X[rows], outputs[rows])

    workers.spans(add, len(X), WORK_PER_TREE * len(trees.roots) + 1, size=512)
    return outputs


@compiled
def _add_leaves(trees: Trees, X: Floats, outputs: Floats) -> None:
    for tree in range(len(trees.roots)):
        output = tree % outputs.shape[1]
        for row in range(len(X)):
            node = trees.roots[tree]
            while trees.features[node] != LEAF:
                goes_left = X[row, trees.features[node]] <= trees.values[node]
                node = trees.lefts[node] if goes_left else trees.rights[node]
            outputs[row, output] += trees.values[node]


def read_trees(model: Any) -> tuple[Trees, Floats]:
    """Return a histogram gradient booster's trees, and each feature's total gain, of shape (d,).

    scikit-learn has no public view of them. The tests compare these trees' outputs with its own.
    """
    parts = [tree.nodes for iteration in model._predictors for tree in iteration]
    sizes = [len(part) for part in parts]
    roots = np.cumsum([0, *sizes[:-1]], dtype=np.int64)
    nodes = np.concatenate(parts)
    is_leaf = nodes["is_leaf"].astype(bool)
    offsets = np.repeat(roots, sizes)
    trees = Trees(
        baseline=np.array(model._baseline_prediction, float).ravel(),
        roots=roots,
        features=np.where(is_leaf, LEAF, nodes["feature_idx"].astype(np.int64)),
        values=np.where(is_leaf, nodes["value"], nodes["num_threshold"]),
        lefts=offsets + nodes["left"],
        rights=offsets + nodes["right"],
    )
    gains = np.bincount(trees.features[~is_leaf], nodes["gain"][~is_leaf], model.n_features_in_)
    return trees, gains.astype(float)
