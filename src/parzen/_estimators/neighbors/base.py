"""What the estimators share that search for neighbours: their rows may be sparse, bits, or distances."""

import math
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from parzen._data.checks import check_choice, check_finite, check_hints
from parzen._data.dataset import DataSet, Selection
from parzen._data.handles import HandleSpace, sparse_rows
from parzen._data.samples import Batch, Samples
from parzen._data.space import read_space
from parzen._engine import Floats, Index, Integers, LeftOut, Queries, SparseRows, power_of
from parzen._estimators.base import AS_FLOATS, Estimator, fitted
from parzen.metrics import Metric
from parzen.metrics._base import NAMED
from parzen.metrics._bits import BitMetric
from parzen.metrics._names import read_metric
from parzen.metrics._pairs import Function

NAME_BY_POWER = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}


@dataclass(eq=False)
class Searchable:
    """What a search needs of a model.

    Attributes
    ----------
    space : Space or HandleSpace
    n_rows
        How many rows were given, those of zero weight included.
    indexed
        Which of them are in the index.
    """

    space: Any
    index: Index
    n_rows: int
    indexed: Selection


SearchModel = TypeVar("SearchModel", bound=Searchable)


class Searcher(Estimator[SearchModel]):
    """Reads `metric`, `p` and `metric_params`, and whichever kind of rows goes with them."""

    p: float
    metric: Any
    metric_params: dict[str, Any] | None
    n_samples_fit_ = fitted("n_rows")

    def _set_search(
        self,
        metric: Any,
        p: float,
        metric_params: dict[str, Any] | None,
        algorithm: str,
        leaf_size: int,
        n_jobs: int | None,
    ) -> None:
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.n_jobs = n_jobs

    def _is_precomputed(self) -> bool:
        return isinstance(self.metric, str) and self.metric == "precomputed"

    def _metric(self) -> Metric | None:
        return None if self._is_precomputed() else read_metric(self.metric, self.p, self.metric_params)

    # Reading rows.

    def _validation(self) -> dict[str, Any]:
        is_of_bits = isinstance(self.metric, str) and issubclass(NAMED.get(self.metric, Metric), BitMetric)
        dtypes = AS_FLOATS["dtype"] + [np.bool_, np.uint8] * is_of_bits
        return AS_FLOATS | {"dtype": dtypes, "accept_sparse": self._is_precomputed() or "csr"}

    def _keep(self, dataset: DataSet, rows: Any) -> Any:
        metric = self._metric()
        if metric is None and not dataset.is_in_memory:
            raise ValueError("Precomputed distances must be in memory. Pass X.compute().")
        if sparse.issparse(rows):
            return _checked_sparse(rows, is_graph=metric is None)
        if metric is None:
            _check_distances(rows)
        elif metric._allows_nan:
            return self._with_nan(rows.copy())
        return super()._keep(dataset, rows)

    def _checked_queries(self, queries: Any) -> Any:
        space = self._model.space
        metric = space.metric
        if sparse.issparse(queries):
            if isinstance(space, HandleSpace):
                return _checked_sparse(queries, is_graph=metric is None)
            queries = queries.toarray()  # They are no wider than the dense training rows.
        if metric is None:
            _check_distances(queries)
        elif metric._allows_nan:
            return self._with_nan(queries)
        return super()._checked_queries(queries)

    def _with_nan(self, rows: NDArray[Any]) -> NDArray[Any]:
        check_finite(np.where(np.isnan(rows), 0, rows), getattr(self, "feature_names_in_", None))
        return rows

    def _check_rows(self, rows: Any) -> None:
        check_hints(self)
        metric = self._metric()
        if metric is None:
            if self.__sklearn_is_fitted__() or rows.shape[0] != rows.shape[1]:
                raise ValueError(f"Precomputed distances must be one square matrix; got shape {rows.shape}.")
        elif not isinstance(rows, SparseRows):
            metric._check(rows)
        elif not isinstance(metric, Function):
            moves_rows = (
                self.metric in ("seuclidean", "mahalanobis")
                or (self.metric_params or {}).get("w") is not None
            )
            if moves_rows or power_of(metric) is None:
                raise ValueError(
                    f"Metric {self.metric!r} not valid for sparse input. Use the cosine, a Minkowski metric "
                    "without weights, or a callable; or pass X.toarray()."
                )

    # Building on them.

    def _handle_space(self, batch: Batch) -> HandleSpace | None:
        is_dense = not (self._is_precomputed() or isinstance(batch.X, SparseRows))
        return None if is_dense else HandleSpace(batch.X, self._metric())

    def _with_handles(self, batch: Batch) -> Batch:
        """Return the batch with dense rows, from which samples can be made."""
        space = self._handle_space(batch)
        return batch if space is None else replace(batch, X=space.handles())

    def _space(self, batch: Batch, samples: Samples) -> Any:
        return self._handle_space(batch) or read_space(self.metric, self.p, self.metric_params, samples)

    def _searchable(self, batch: Batch) -> Searchable:
        """Return an index of all the rows."""
        space = self._space(batch, Samples(batch.X))
        index = (
            space.whole_index()
            if isinstance(space, HandleSpace)
            else space.search_index(batch.X, self._workers())
        )
        return Searchable(space, index, len(batch), slice(None))

    def _placed(self, X: ArrayLike | None) -> Queries:
        """Return the queries in the index's coordinates. None stands for the training rows, each left out."""
        model = self._model
        if X is not None:
            return model.space.place(self._queries(X), self._workers())
        if not isinstance(model.indexed, slice):
            raise ValueError("X=None is not supported after a fit with zero weights. Pass the rows as X.")
        return LeftOut(np.arange(model.n_rows))

    def _graph(self, distances: Floats, rows: Integers, offsets: Integers, mode: str) -> sparse.csr_matrix:
        entries = distances if check_mode(mode) == "distance" else np.ones(len(rows))
        return sparse.csr_matrix((entries, rows, offsets), shape=(len(offsets) - 1, self.n_samples_fit_))

    # The attributes that scikit-learn's users read.

    @property
    def effective_metric_(self) -> Any:
        """The metric in use, by its plainest name."""
        self._model  # noqa: B018  Refuses an unfitted estimator.
        fitted_as = self._as_fitted()
        params = fitted_as.metric_params or {}
        if fitted_as.metric == "minkowski" and params.get("w") is None:
            return NAME_BY_POWER.get(params.get("p", fitted_as.p), "minkowski")
        return fitted_as.metric

    @property
    def effective_metric_params_(self) -> dict[str, Any]:
        """Its parameters."""
        is_minkowski = self.effective_metric_ == "minkowski"
        fitted_as = self._as_fitted()
        params = dict(fitted_as.metric_params or {})
        if is_minkowski:
            return {"p": fitted_as.p, "w": None} | params
        return {} if fitted_as.metric == "minkowski" else params

    @property
    def _fit_X(self) -> Any:
        X = self._training_data().X
        return X.matrix if isinstance(X, SparseRows) else X

    @property
    def _y(self) -> Any:
        return self._training_data().y

    # The stored form.

    def _export_rows(self, X: Any) -> Any:
        if not isinstance(X, SparseRows):
            return super()._export_rows(X)
        return {name: getattr(X.matrix, name) for name in ("data", "indices", "indptr", "shape")}

    def _restore_rows(self, state: Any) -> Any:
        if not isinstance(state, dict):
            return state
        return sparse.csr_array((state["data"], state["indices"], state["indptr"]), state["shape"])


def check_mode(mode: Any) -> str:
    """Return what a graph's entries are."""
    return check_choice("mode", mode, ["connectivity", "distance"])


def _checked_sparse(matrix: Any, is_graph: bool) -> SparseRows:
    rows = sparse_rows(matrix, is_graph)
    if is_graph:
        _check_distances(rows.matrix.data)
    return rows


def _check_distances(distances: NDArray[Any]) -> None:
    if distances.size and distances.min() < 0:
        raise ValueError(
            "Negative values in data passed to precomputed distance matrix. Distances are 0 or more."
        )
