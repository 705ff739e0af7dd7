"""The form that the base models take in a model file.

Compiled functions trust every shape, so each is checked as it is restored.
"""

from typing import Any

import numpy as np

from parzen._estimators.state import State, checked_floats, checked_integers, require
from parzen._tables.columns.encoder import Encoder
from parzen._tables.columns.stored import fields_of
from parzen._tables.ensemble.base_models.additive import BASIS_SIZES, N_COLUMNS, Additive, Term
from parzen._tables.ensemble.base_models.boosting import Boosting
from parzen._tables.ensemble.base_models.inputs import InputMaker
from parzen._tables.ensemble.base_models.learned import LearnedFeatures, NeighborTargets, Ratio, Space
from parzen._tables.ensemble.base_models.link import Link
from parzen._tables.ensemble.base_models.models import ADDITIVE, BASE_MODELS, BaseModel, BaseModels
from parzen._tables.ensemble.base_models.sparse_linear import SparseLinear
from parzen._tables.ensemble.base_models.trees import LEAF, Trees

PART = "base model"


def export_base_models(models: BaseModels) -> State:
    learned = models.learned
    return {
        "inputs": fields_of(models.maker),
        "classes": models.classes,
        "sparse_linear": fields_of(models.sparse_linear),
        "learned": {
            "ratios": list(map(fields_of, learned.ratios)),
            "neighbors": [
                {**each.space._asdict(), "points": each.points, "targets": each.targets}
                for each in learned.neighbors
            ],
            "sparse_columns": learned.sparse_columns,
        },
        "models": [
            {
                "name": name,
                "link": fields_of(link),
                "additive": additive and _export_additive(additive),
                "boosting": boosting and export_boosting(boosting),
            }
            for name, (additive, boosting, link) in models.models.items()
        ],
        "embedding_factors": models.embedding_factors,
    }


def _export_additive(model: Additive) -> State:
    return fields_of(model) | {
        "terms": [
            [kind, list(columns), coefficients] for (kind, columns), coefficients in model.terms.items()
        ],
        "level_slopes": [[*pair, slopes] for pair, slopes in model.level_slopes.items()],
    }


def export_boosting(model: Boosting) -> State:
    return fields_of(model) | {"trees": fields_of(model.trees)}


def restore_base_models(state: State, encoder: Encoder, n_classes: int | None) -> BaseModels:
    """Return the base models for `n_classes` classes or, with None, for a numeric target."""
    maker = restore_inputs(state["inputs"], encoder)
    classes = None
    n_outputs = 1
    if n_classes is not None:
        classes = _positions(state["classes"], n_classes)
        require(len(classes) > 1, PART)
        n_outputs = 1 if len(classes) == 2 else len(classes)
    sparse_linear = state["sparse_linear"] and _restore_sparse_linear(
        state["sparse_linear"], encoder, n_outputs
    )
    d = len(maker.columns) + (n_outputs if sparse_linear else 0)
    learned = _restore_learned(state["learned"], encoder, d)
    models = {}
    for each in state["models"]:
        require(each["name"] in BASE_MODELS and (each["additive"] or each["boosting"]), PART)
        models[each["name"]] = BaseModel(
            each["additive"] and _restore_additive(each["additive"], encoder, d, n_outputs),
            each["boosting"] and restore_boosting(each["boosting"], encoder, d + learned.width, n_outputs),
            _restore_link(each["link"]),
        )
    factors = None
    if models or not sparse_linear:
        factors = checked_floats(state["embedding_factors"], (d + n_outputs,), PART)
        require(factors.any() and models[ADDITIVE].additive, PART)
    return BaseModels(maker, classes, n_classes or 1, sparse_linear, learned, models, factors)


def _positions(array: Any, count: int) -> Any:
    return checked_integers(array, (len(array),), PART, 0, count)


def _checked_tables(tables: list[Any], encoder: Encoder, n_outputs: int) -> list[Any]:
    """Return a table for each coded category, with a row for each level and one for any other."""
    pairs = zip(tables, encoder.level_counts(), strict=True)
    return [checked_floats(table, (count + 1, n_outputs), PART) for table, count in pairs]


def restore_inputs(state: State, encoder: Encoder) -> InputMaker:
    d, n_knots = state["knots"].shape
    require(d and n_knots and state["scale"].min() > 0, PART)
    return InputMaker(
        columns=checked_integers(state["columns"], (d,), PART, 0, len(encoder.sources())),
        centre=checked_floats(state["centre"], (d,), PART, np.inf),
        scale=checked_floats(state["scale"], (d,), PART, np.inf),
        knots=checked_floats(state["knots"], (d, n_knots), PART),
        knot_values=checked_floats(state["knot_values"], (d, n_knots), PART),
    )


def _restore_link(state: State) -> Link:
    link = Link(**state)
    checked_floats(np.array([link.centre, link.scale, link.origin or 0.0, link.greatest]), (4,), PART)
    return link


def _restore_sparse_linear(state: State, encoder: Encoder, n_outputs: int) -> SparseLinear:
    columns = _positions(state["columns"], encoder.n_sparse())
    intercept = checked_floats(state["intercept"], (n_outputs,), PART)
    return SparseLinear(columns, intercept, checked_floats(state["slopes"], (len(columns), n_outputs), PART))


def _restore_learned(state: State, encoder: Encoder, d: int) -> LearnedFeatures:
    ratios = []
    for each in state["ratios"]:
        columns = checked_integers(each["columns"], (2,), PART, 0, len(encoder.sources()))
        require(each["shifts"].min() > 0, PART)
        ratios.append(Ratio(columns, checked_floats(each["shifts"], (2,), PART, np.inf)))
    neighbors = []
    for each in state["neighbors"]:
        columns = _positions(each["columns"], 2 * d)
        n, n_targets = each["targets"].shape
        require(n and len(columns), PART)
        space = Space(columns, checked_floats(each["factors"], columns.shape, PART))
        points = checked_floats(each["points"], (n, len(columns)), PART)
        neighbors.append(
            NeighborTargets(space, points, checked_floats(each["targets"], (n, n_targets), PART))
        )
    return LearnedFeatures(ratios, neighbors, _positions(state["sparse_columns"], encoder.n_sparse()))


def _restore_additive(state: State, encoder: Encoder, d: int, n_outputs: int) -> Additive:
    terms = {}
    for kind, columns, coefficients in state["terms"]:
        checked_integers(np.array(columns), (N_COLUMNS[kind],), PART, 0, d)
        terms[Term(kind, tuple(columns))] = checked_floats(coefficients, (BASIS_SIZES[kind], n_outputs), PART)
    effects = _checked_tables(state["effects"], encoder, n_outputs)
    level_slopes = {}
    for category, column, slopes in state["level_slopes"]:
        require(category in range(len(effects)) and type(column) is int and column in range(d), PART)
        level_slopes[category, column] = checked_floats(slopes, effects[category].shape, PART)
    return Additive(
        intercept=checked_floats(state["intercept"], (n_outputs,), PART),
        slopes=checked_floats(state["slopes"], (2 * d, n_outputs), PART),
        terms=terms,
        effects=effects,
        level_slopes=level_slopes,
    )


def restore_boosting(state: State, encoder: Encoder, n_numbers: int, n_outputs: int) -> Boosting:
    """Return a model whose features are `n_numbers` numbers, and the categories' encodings."""
    tables = _checked_tables(state["tables"], encoder, n_outputs)
    columns = _positions(state["columns"], n_numbers + len(tables) * n_outputs)
    return Boosting(_restore_trees(state["trees"], len(columns), n_outputs), columns, tables)


def _restore_trees(state: State, n_features: int, n_outputs: int) -> Trees:
    n_nodes = len(state["features"])
    trees = Trees(
        baseline=checked_floats(state["baseline"], (n_outputs,), PART),
        roots=checked_integers(state["roots"], (len(state["roots"]),), PART, 0, n_nodes),
        features=checked_integers(state["features"], (n_nodes,), PART, LEAF, n_features),
        values=checked_floats(state["values"], (n_nodes,), PART),
        lefts=checked_integers(state["lefts"], (n_nodes,), PART, 0, n_nodes),
        rights=checked_integers(state["rights"], (n_nodes,), PART, 0, n_nodes),
    )
    splits = np.flatnonzero(trees.features != LEAF)
    require(np.all(np.minimum(trees.lefts, trees.rights)[splits] > splits), PART)  # So that every walk ends.
    return trees
