"""The form that the self-tuning estimators' parts take in a model file.

These parts do not pass through `fit` again, so each is checked as it is restored. The encoder's form is in
`columns/stored.py`, and that of the base models in `base_models/stored.py`.
"""

from typing import Any

import numpy as np
from scipy import sparse

from parzen._estimators.state import LARGEST, State, checked_floats, checked_integers, require
from parzen._tables.columns.encoder import Encoder, Rows
from parzen._tables.columns.stored import fields_of
from parzen._tables.ensemble.base_models.stored import (
    PART,
    export_base_models,
    export_boosting,
    restore_base_models,
    restore_boosting,
    restore_inputs,
)
from parzen._tables.ensemble.ensemble import Ensemble, Member
from parzen._tables.ensemble.intervals import IntervalModel
from parzen._tables.ensemble.learners import LEARNERS
from parzen._tables.ensemble.views import View


def _checked_width(width: Any) -> float:
    """Return a stored unit of length if it is a positive float of moderate size."""
    require(isinstance(width, float) and 0 < width < LARGEST, "width")
    return width


def export_view(view: View) -> State:
    return fields_of(view)


def restore_view(state: State, encoder: Encoder) -> View:
    """Return a view of the rows that `encoder` makes."""
    d = len(encoder.indicators())
    centre = checked_floats(state["centre"], (d,), "scaling", np.inf)
    scale = checked_floats(state["scale"], (d,), "scaling", np.inf)
    require(scale.min() > 0, "scaling")
    knots = state["knots"]
    knot_values = state["knot_values"]
    if knots is not None or knot_values is not None:
        require(knots.size, "ranking")
        checked_floats(knots, (d, knots.shape[1]), "ranking")
        checked_floats(knot_values, knots.shape, "ranking")
    linear_map = state["linear_map"]
    if linear_map is not None:
        require(linear_map.size, "metric")
        checked_floats(linear_map, (d, *linear_map.shape[1:2]), "metric")
    return View(centre, scale, knots, knot_values, linear_map)


def export_ensemble(ensemble: Ensemble) -> State:
    """Return the keys that an ensemble adds to its estimator's state."""
    views = list(dict.fromkeys(member.view for member in ensemble.members if member.view))
    members = [
        {
            "learner": member.learner.stored_as,
            "view": member.view and views.index(member.view),
            "width": member.width,
            "settings": member.settings,
            "weights": np.array(member.weights),
        }
        for member in ensemble.members
    ]
    return {
        "ensemble": {
            "X": ensemble.rows.X,
            "codes": ensemble.rows.codes,
            "embedded": ensemble.embedded,
            "labels": ensemble.labels,
            "y": ensemble.y,
            "views": [export_view(view) for view in views],
            "members": members,
            "base_models": ensemble.base_models and export_base_models(ensemble.base_models),
            "base_weights": ensemble.base_weights,
        },
        "leading_view": ensemble.leading_view and export_view(ensemble.leading_view),
        "leading_width": ensemble.leading_width,
    }


def restore_ensemble(whole: State, encoder: Encoder) -> Ensemble:
    """Undo `export_ensemble`."""
    state = whole["ensemble"]
    labels = state["labels"]
    n = len(labels)
    n_classes = len(np.unique(labels))
    checked_integers(labels, (n,), "labelling", 0, n_classes)
    y = state["y"]
    if y is not None:
        checked_floats(y, (n,), "target")
    level_counts = encoder.level_counts()
    codes = state["codes"]
    checked_integers(codes, (n, len(level_counts)), "table", -1, max(level_counts, default=0))
    require(np.all(codes < level_counts), "table")
    views = [restore_view(view, encoder) for view in state["views"]]
    members = [_restore_member(member, views) for member in state["members"]]
    require(all(member.learner.is_regressor == (y is not None) for member in members), "ensemble member")
    leading_view = None if whole["leading_view"] is None else restore_view(whole["leading_view"], encoder)
    weights = dict(state["base_weights"])
    checked_floats(np.array(list(weights.values())), (len(weights),), PART)
    base_models = embedded = None
    is_embedded = leading_view is None or any(member.view is None for member in members)
    if weights or is_embedded:
        base_models = restore_base_models(state["base_models"], encoder, n_classes if y is None else None)
        require(weights.keys() <= set(base_models.names) and (base_models.models or not is_embedded), PART)
        if base_models.sparse_linear and base_models.models:
            shape = n, len(np.flatnonzero(np.asarray(base_models.embedding_factors)))
            embedded = checked_floats(state["embedded"], shape, PART)
    X = checked_floats(state["X"], (n, len(encoder.indicators())), "table", np.inf)
    return Ensemble(
        members=members,
        base_models=base_models,
        base_weights=weights,
        rows=Rows(X, codes, sparse.csr_array((n, 0))),
        embedded=embedded,
        labels=labels,
        n_classes=n_classes,
        y=y,
        leading_view=leading_view,
        leading_width=_checked_width(whole["leading_width"]),
    )


def _restore_member(state: State, views: list[View]) -> Member:
    if state["learner"] not in LEARNERS:
        raise ValueError(f"the learner {state['learner']!r} is unknown; a newer parzen may have it")
    learner = LEARNERS[state["learner"]]
    settings = list(state["settings"])
    require(settings and all(map(learner.accepts, settings)), "ensemble member")
    require(state["view"] is None or 0 <= state["view"] < len(views), "ensemble member")
    view = None if state["view"] is None else views[state["view"]]
    weights = checked_floats(state["weights"], (len(settings),), "ensemble member")
    return Member(learner, view, _checked_width(state["width"]), settings, weights.tolist())


def export_intervals(model: IntervalModel) -> State:
    return fields_of(model) | {
        "maker": fields_of(model.maker),
        "sizes": list(map(export_boosting, model.sizes)),
    }


def restore_intervals(state: State, encoder: Encoder) -> IntervalModel:
    maker = restore_inputs(state["maker"], encoder)
    sizes = [restore_boosting(each, encoder, len(maker.columns) + 1, 1) for each in state["sizes"]]
    shape = (len(state["residuals"]),)
    require(sizes and shape[0], "calibration")
    return IntervalModel(
        maker,
        sizes,
        *(checked_floats(state[key], shape, "calibration") for key in ("predictions", "residuals")),
    )
