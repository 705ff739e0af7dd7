"""Bringing the tree of a version 3 file to version 4.

In version 4 an encoder has derived features, the base models are a dict with learned features, and a
regressor may know how its noise varies. A version 3 model has none of those, and answers as it did.
"""

from typing import Any

import numpy as np

PLAIN_LINK = {"centre": 0.0, "scale": 1.0, "origin": None, "greatest": 0.0}


def migrate(tree: Any) -> Any:
    """Change a model's tree in place, and return it."""
    state = tree.state
    if tree.name == "table":
        migrate(state["estimator"])
        if state["scaling"]:
            state["scaling"]["encoder"] = _encoder(state["scaling"]["encoder"])
    if tree.name in ("auto-classifier", "auto-regressor"):
        state["encoder"] = _encoder(state["encoder"])
        ensemble = state["ensemble"]
        old = ensemble.pop("witnesses", None)
        ensemble["base_models"] = old and _base_models(old)
        ensemble["base_weights"] = ensemble.pop("witness_weights", {})
        ensemble["y"] = ensemble.pop("amounts", None)
        ensemble["embedded"] = None
        ensemble.setdefault("codes", np.empty((len(ensemble["labels"]), 0), np.int64))
    if tree.name == "auto-regressor":
        state |= {"is_signed": True, "intervals": None}
    return tree


def _encoder(features: list[dict[str, Any]]) -> dict[str, Any]:
    defaults = {"coded_levels": None, "limits": None, "is_time": False, "notation": None}
    return {"features": [defaults | feature for feature in features], "derived": []}


def _base_models(old: dict[str, Any]) -> dict[str, Any]:
    boosting = {"trees": old["trees"], "columns": old["tree_columns"], "tables": old["target_encodings"]}
    parts = {
        "gradient boosting": {"additive": None, "boosting": boosting},
        "additive model": {"additive": old["additive"] | {"level_slopes": []}, "boosting": None},
        "linear model": {"additive": old["linear"] | {"level_slopes": []}, "boosting": None},
    }
    return {
        "inputs": old["inputs"],
        "classes": old["classes"],
        "sparse_linear": None,
        "learned": {"ratios": [], "neighbors": [], "sparse_columns": np.empty(0, np.int64)},
        "models": [{"name": name, "link": PLAIN_LINK, **each} for name, each in parts.items()],
        "embedding_factors": old["taught_factors"],
    }
