"""Reading a user's goals. The command line imports this, so it must not import NumPy."""

import math
import re
from collections.abc import Mapping
from typing import Any

CLASS_GOALS = ("accuracy", "balanced_accuracy", "auc", "average_precision", "recall", "precision", "log_loss")
NUMERIC_GOALS = ("r2", "rmse", "mae")
ERRORS = ("rmse", "mae", "log_loss")
"""The goals that are amounts to stay under. The others are shares to reach."""

_BEFORE_A_NAME = re.compile(r",(?=[^,=]*=)")
_WITH_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_ADVICE = f"give goals such as auc=0.9, each once, for: {', '.join(CLASS_GOALS + NUMERIC_GOALS)}."


def read_share(value: object) -> float:
    """Return a number above 0 and at most 1, which may be given as 0.95, 95% or 95."""
    text = str(value).strip()
    share = _number(text.removesuffix("%"))
    if share > 1 or text.endswith("%"):
        share /= 100
    if not 0 < share <= 1:
        raise ValueError(f"{value} is not a share, such as 0.95 or 95%.")
    return share


def parse_goals(given: Any) -> dict[str, float]:
    """Return each goal by its score's name, from a number, a mapping, or text such as "auc=0.9,recall=80%".

    A bare share has the name "".
    """
    if given is None:
        return {}
    if isinstance(given, Mapping):
        pairs = list(given.items())
    elif "=" in str(given):
        pairs = [part.partition("=")[::2] for part in _BEFORE_A_NAME.split(str(given))]
    else:
        try:
            return {"": read_share(given)}
        except ValueError as error:
            raise ValueError(f"{error} An error needs its name, as in mae=1500.") from None
    goals = {}
    for written, value in pairs:
        name = re.sub("[- ]", "_", str(written).strip().lower()).replace("²", "2").replace("logl", "log_l")
        if name not in CLASS_GOALS + NUMERIC_GOALS or name in goals:
            raise ValueError(_ADVICE)
        if name not in ERRORS and "," in str(value):
            raise ValueError(_ADVICE)
        goals[name] = _read_error(name, value) if name in ERRORS else read_share(value)
    return goals


def _read_error(name: str, value: object) -> float:
    text = str(value).strip()
    error = _number(text.replace(",", "") if _WITH_THOUSANDS.fullmatch(text) else text)
    if not 0 < error < math.inf:
        raise ValueError(f"{name} must be an amount above 0, such as 0.25 or 1500; got {text!r}.")
    return error


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
