"""Checks whose errors name the argument and the remedy."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from pandas.api.types import infer_dtype
from sklearn import utils

from parzen._data.dataset import dataset_of
from parzen._engine import Floats, Workers
from parzen._engine.tolerance import GREATEST_RTOL, NEARLY_ONE

LARGEST_VALUE = 1e300  # Gaps between larger numbers could overflow.
SCHEDULES = {"sqrt": math.sqrt, "log": math.log}  # The named rules that make k from n.


def are_finite(X: NDArray[Any]) -> bool:
    """Return whether `check_finite` accepts some rows."""
    return float(X.min()) >= -LARGEST_VALUE and float(X.max()) <= LARGEST_VALUE


def check_finite(X: NDArray[Any], names: Any = None, argument: str = "X") -> None:
    """Refuse NaN, infinity and huge values in rows of shape (n, d). `names` are the columns'."""
    if are_finite(X):
        return
    row, column = np.argwhere(~(np.abs(X, dtype=float) <= LARGEST_VALUE))[0]
    where = f"in row {row}, column {column if names is None else repr(names[column])}"
    if np.isnan(X[row, column]):
        raise ValueError(f"{argument} contains NaN {where}. Drop or impute the missing values first.")
    if np.isinf(X[row, column]):
        raise ValueError(f"{argument} contains infinity {where}. Drop or clip such values first.")
    raise ValueError(f"{argument} contains a value beyond ±{LARGEST_VALUE:g} {where}. Rescale the column.")


def check_unmasked(name: str, values: Any) -> None:
    """Refuse a masked array that hides a cell, since NumPy would use the hidden value."""
    if np.ma.is_masked(values):
        row, *columns = np.argwhere(np.atleast_1d(np.ma.getmaskarray(values)))[0]
        where = f"in row {row}" + "".join(f", column {column}" for column in columns)
        raise ValueError(f"{name} has a masked cell {where}. Drop or impute the missing values first.")


def check_labels(y: Any) -> None:
    """Refuse the labels that scikit-learn's checks would misread or misname."""
    check_unmasked("y", y)
    labels = np.asarray(y, object if isinstance(y, list | tuple) else None).ravel()
    if labels.dtype.kind in "OMm" and y is not None and pd.isna(labels).any():
        row = pd.isna(labels).argmax()
        raise ValueError(f"y has missing labels (NaN), first in row {row}. Drop such rows first.")
    if labels.dtype.kind == "S" or (labels.dtype.kind == "O" and infer_dtype(labels) == "bytes"):
        raise ValueError("y holds bytes. Decode the labels to text, as with numpy.asarray(y).astype(str).")


def check_declared(labels: Any, declared: NDArray[Any]) -> None:
    """Refuse labels that are not among the `classes` that `partial_fit` was given."""
    unknown = set(np.unique(labels).tolist()) - set(declared.tolist())
    if unknown:
        raise ValueError(f"y has the labels {sorted(unknown)}, which are not in classes={declared.tolist()}.")


def check_in_memory(X: Any, purpose: str) -> None:
    """Refuse a Dask collection."""
    if not dataset_of(X).is_in_memory:
        raise ValueError(f"{purpose} needs its rows in memory. Pass X.compute(), or a sample of X.")


def check_appendable(X: Any, earlier_rows: Any) -> None:
    """Refuse `partial_fit` with a Dask collection, or after one."""
    if not (dataset_of(X).is_in_memory and dataset_of(earlier_rows).is_in_memory):
        raise ValueError("partial_fit does not combine with Dask. Concatenate the collections, and call fit.")


def is_number(value: Any) -> bool:
    """Return whether a value is a real number, and no flag or duration."""
    if type(value) in (int, float):  # The abstract class takes far longer to ask.
        return True
    return isinstance(value, Real) and not isinstance(value, bool | np.timedelta64)


def check_positive(name: str, value: Any) -> float:
    """Return a finite number above 0."""
    if not (is_number(value) and 0 < value < math.inf):
        raise ValueError(f"{name} must be a finite number above 0; got {value!r}.")
    return float(value)


def check_share(name: str, value: Any) -> float:
    """Return a number strictly between 0 and 1."""
    if not (is_number(value) and 0 < value < 1):
        raise ValueError(f"{name} must be a number between 0 and 1; got {value!r}.")
    return float(value)


def check_shares(name: str, values: Any) -> list[float]:
    """Return one share, or a list of them, as a list."""
    shares = np.array(values, object)
    if shares.ndim > 1 or not shares.size:
        raise ValueError(f"{name} must be a share from 0 to 1, or a list of them; got {values!r}.")
    return [check_share(name, share) for share in shares.ravel().tolist()]


def check_flag(name: str, value: Any) -> bool:
    """Return True or False."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def check_random_state(seed: Any) -> np.random.RandomState:
    """Return scikit-learn's source of randomness, from NumPy's newer generators too."""
    is_generator = isinstance(seed, np.random.Generator)
    return np.random.RandomState(seed.bit_generator) if is_generator else utils.check_random_state(seed)


def check_count(name: str, value: Any, least: int = 1) -> int:
    """Return a whole number."""
    if not (isinstance(value, Integral) and is_number(value) and int(value) >= least):
        raise ValueError(f"{name} must be a whole number, at least {least}; got {value!r}.")
    return int(value)


def check_rtol(rtol: Any) -> float:
    """Return the tolerance to work to. The error bounds hold up to GREATEST_RTOL."""
    if not (is_number(rtol) and 0 <= rtol < math.inf):
        raise ValueError(f"rtol must be a number from 0 up, such as 1e-6; got {rtol!r}.")
    return min(float(rtol), GREATEST_RTOL)


def check_choice(name: str, value: Any, choices: Collection[str], others: str = "") -> str:
    """Return one of the `choices`. `others` ends the error's list of what is allowed."""
    if not (isinstance(value, str) and value in choices):
        raise ValueError(
            f"{name}={value!r} is not supported. Use one of {', '.join(map(repr, choices))}{others}."
        )
    return value


def check_array_argument(name: str, value: Any, shape: tuple[int, ...], meaning: str) -> Floats:
    """Return a finite array of the given shape. `meaning` says in an error what it should hold."""
    check_unmasked(name, value)
    try:
        array = np.array(value, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers, {meaning}; got {value!r}.") from error
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, {meaning}; got shape {array.shape}.")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} contains NaN or infinity; it must hold finite numbers.")
    return array


def check_weights(sample_weight: ArrayLike | None, n: int) -> Floats | None:
    """Return `n` weights, none negative, or None."""
    if sample_weight is None:
        return None
    check_unmasked("sample_weight", sample_weight)
    given = [sample_weight] * n if is_number(sample_weight) else np.asarray(sample_weight)
    weights = check_array_argument("sample_weight", given, (n,), "one weight for each row of X")
    if weights.min() < 0:
        raise ValueError(f"sample_weight is negative in row {weights.argmin()}; weights must be 0 or more.")
    return weights


def check_priors(priors: Any, count: int) -> Floats:
    """Return `count` probabilities that sum to exactly 1."""
    values = check_array_argument("priors", priors, (count,), "one for each class in order")
    if values.min() < 0 or abs(values.sum() - 1) > 1e-6:
        raise ValueError(f"priors must be 0 or more and sum to 1; got {values.tolist()}.")
    return values / values.sum()


def read_workers(n_jobs: Any) -> Workers:
    """Return the threads that `n_jobs` asks for."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a whole number other than 0; got {n_jobs!r}.")
    return Workers(None if n_jobs is None else int(n_jobs))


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


def check_hints(estimator: Any) -> None:
    """Check the arguments that are accepted for scikit-learn's sake and change nothing."""
    check_choice("algorithm", estimator.algorithm, ["auto", "ball_tree", "kd_tree", "brute"])
    check_count("leaf_size", estimator.leaf_size)


def make_generator(random_state: Any) -> np.random.Generator:
    """Read a `random_state` argument. None is a fixed seed, so that runs repeat."""
    if random_state is None:
        return np.random.default_rng(0)
    return np.random.default_rng(check_random_state(random_state).randint(2**31))
