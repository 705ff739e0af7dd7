"""The form that an encoder takes in a model file. Its keys are the fields of its parts."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from parzen._estimators.state import State, checked_floats, checked_integers, require
from parzen._tables.columns.dates import NOTATIONS, PARTS, Calendar, Gap
from parzen._tables.columns.encoder import Derived, Encoder, Feature
from parzen._tables.columns.ngrams import LONGEST_ORDER, N_BUCKETS
from parzen._tables.columns.schema import restore_format
from parzen._tables.columns.text import MEASURES, Text
from parzen._tables.columns.vectors import LONGEST_UNPROJECTED, Vector
from parzen._tables.columns.wide import Projection

PART = "encoding"


def fields_of(part: Any) -> Any:
    """Return the state of a dataclass whose fields are named as its keys are; or None, for None."""
    return part and {field.name: getattr(part, field.name) for field in fields(part)}


def export_encoder(encoder: Encoder) -> State:
    derived = [{"kind": each.stored_as, **fields_of(each)} for each in encoder.derived]
    for state in derived:
        if "projection" in state:
            state["projection"] = fields_of(state["projection"])
    features = [fields_of(each) | {"format": fields_of(each.format)} for each in encoder.features]
    return {"features": features, "derived": derived}


def restore_encoder(state: State, n_columns: int) -> Encoder:
    """Return the encoder of a table with `n_columns` columns, or raise ValueError."""
    for each in state["features"] + state["derived"]:
        require(type(each["column"]) is int and 0 <= each["column"] < n_columns, PART)
    features = list(map(_restore_feature, state["features"]))
    dates = {feature.column for feature in features if feature.is_date and feature.levels is None}
    return Encoder(features, [_restore_derived(dict(each), dates) for each in state["derived"]])


def _are_finite(*values: Any) -> bool:
    return all(isinstance(value, float) and np.isfinite(value) for value in values)


def _restore_feature(state: State) -> Feature:
    feature = replace(Feature(**state), format=state["format"] and restore_format(state["format"]))
    require(
        _are_finite(feature.fill, *(feature.limits or ()))
        and (not feature.limits or len(feature.limits) == 2),
        PART,
    )
    require(isinstance(feature.marks_missing, bool) and isinstance(feature.is_time, bool), PART)
    require(feature.notation in (None, *NOTATIONS), PART)
    for texts in feature.levels, feature.coded_levels:
        if texts is not None:
            require(isinstance(texts, list) and all(isinstance(text, str) for text in texts), PART)
            require(0 < len(texts) == len(set(texts)), PART)
    return feature


def _restore_derived(state: State, dates: set[int]) -> Derived:
    kind = state.pop("kind")
    if kind == Calendar.stored_as:
        require(state["column"] in dates and state["parts"] and set(state["parts"]) <= PARTS.keys(), PART)
        checked_floats(state["fills"], (len(state["parts"]),), PART)
        return Calendar(**state)
    if kind == Gap.stored_as:
        require({state["column"], state["start"]} <= dates and _are_finite(state["fill"]), PART)
        return Gap(**state)
    if kind == Text.stored_as:
        require(set(state["measures"]) <= MEASURES.keys(), PART)
        require(all(type(order) is int and 0 < order <= LONGEST_ORDER for order in state["orders"]), PART)
        return replace(Text(**state), projection=_restore_projection(state["projection"], N_BUCKETS))
    require(kind == Vector.stored_as and type(state["length"]) is int and state["length"] > 0, PART)
    if state["length"] <= LONGEST_UNPROJECTED:
        return Vector(state["column"], state["length"], None)
    return replace(Vector(**state), projection=_restore_projection(state["projection"], state["length"]))


def _restore_projection(state: State, n_features: int) -> Projection:
    n_kept = len(state["kept"])
    n_decomposed, n_components = state["components"].shape
    require(0 < n_decomposed <= n_kept, PART)
    return Projection(
        checked_integers(state["kept"], (n_kept,), PART, 0, n_features),
        checked_floats(state["weights"], (n_kept,), PART),
        checked_floats(state["components"], (n_decomposed, n_components), PART),
    )
