"""The mark of a method that answers each query on its own, and so can take any kind of data set."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import numpy as np

from parzen._data.dataset import dataset_of
from parzen._engine import Floats

Method = TypeVar("Method", bound=Callable[..., Any])


def query_method(empty: Callable[..., Any]) -> Callable[[Method], Method]:
    """Let a method, written for queries in memory, answer a Dask collection lazily and block by block.

    `empty` takes the estimator and the method's arguments after the queries, by name. It returns the
    answer to no queries, which gives the lazy arrays their shapes and types.

    The method gains an attribute ``lazily(estimator, model, *arguments)``, which puts each block to the
    like method of a `model` that wraps the estimator.
    """

    def decorate(method: Method) -> Any:
        signature = inspect.signature(method)
        queries_name = list(signature.parameters)[1]

        def lazily(estimator: Any, model: Any, *arguments: Any, **named: Any) -> Any:
            given = signature.bind(estimator, *arguments, **named)
            given.apply_defaults()
            X = given.arguments[queries_name]
            options = dict(list(given.arguments.items())[2:])
            estimator._model  # noqa: B018  Refuses an unfitted estimator, and builds the model once.
            return dataset_of(X).answer(model, method.__name__, X, options, empty(estimator, **options))

        @wraps(method)
        def answer(self: Any, *arguments: Any, **named: Any) -> Any:
            X = arguments[0] if arguments else named.get(queries_name)
            if dataset_of(X).is_in_memory:
                return method(self, *arguments, **named)
            return lazily(self, self, *arguments, **named)

        vars(answer)["lazily"] = lazily
        return answer

    return decorate


def a_number(model: Any, **_: Any) -> Floats:
    """Return the empty answer of a method that gives a number for each query."""
    return np.empty(0)


def a_number_for_each_class(model: Any, **_: Any) -> Floats:
    """Return the empty answer of a method that gives shape (n_queries, n_classes)."""
    if isinstance(model.classes_, list):
        raise ValueError("With several outputs of labels, the queries must be in memory. Pass X.compute().")
    return np.empty((0, len(model.classes_)))
