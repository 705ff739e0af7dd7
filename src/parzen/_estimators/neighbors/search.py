"""Exact neighbour search."""

from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_matrix
from sklearn import neighbors

from parzen._data.counting import check_enough, read_k
from parzen._data.dataset import selected
from parzen._data.queries import query_method
from parzen._data.samples import Batch
from parzen._engine import Floats, Integers
from parzen._estimators.neighbors.base import Searchable, Searcher, SearchModel
from parzen._estimators.neighbors.widening import check_present


def _no_neighbors(model: Any, n_neighbors: Any, return_distance: bool) -> Any:
    shape = (0, model._k(n_neighbors))
    rows = np.empty(shape, np.int64)
    return (np.empty(shape), rows) if return_distance else rows


def _no_lists(model: Any, return_distance: bool, **_: Any) -> Any:
    lists = np.empty(0, object)
    return (lists, lists) if return_distance else lists


def _no_graph(model: Any, **_: Any) -> csr_matrix:
    return csr_matrix((0, model.n_samples_fit_))


class NeighborSearch(Searcher[SearchModel]):
    """The k-nearest methods, which the estimators built on neighbours have too."""

    n_neighbors: Any

    def _default_k(self) -> int:
        return read_k(self.n_neighbors, self.n_samples_fit_)

    def _k(self, n_neighbors: Any) -> int:
        return self._default_k() if n_neighbors is None else read_k(n_neighbors, self.n_samples_fit_)

    @query_method(_no_neighbors)
    def kneighbors(
        self, X: ArrayLike | None = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Find each query's nearest training rows.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), optional
            The queries. By default, the training rows, none of which is its own neighbour.
        n_neighbors : int, optional
            How many rows to find, in place of the estimator's own number.
        return_distance : bool, default=True
            Whether to return the distances too.

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            In ascending order. Only if `return_distance`.
        rows : ndarray of shape (n_queries, n_neighbors)
            Row numbers in the training data. Equal distances come in row order.
        """
        model = self._model
        queries = self._placed(X)
        k = self._k(n_neighbors)
        check_enough(k, len(model.index.points) - (X is None))
        distances, rows = model.index.nearest(queries, k, self._workers())
        check_present(rows)
        rows = selected(model.indexed, rows)
        return (distances, rows) if return_distance else rows

    @query_method(_no_graph)
    def kneighbors_graph(
        self, X: ArrayLike | None = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> csr_matrix:
        """Return the result of `kneighbors` as a sparse matrix.

        Parameters
        ----------
        X, n_neighbors
            As in `kneighbors`.
        mode : {"connectivity", "distance"}, default="connectivity"
            Whether the entries are ones or distances.

        Returns
        -------
        scipy.sparse.csr_matrix of shape (n_queries, n_samples_fit_)
        """
        distances, rows = self.kneighbors(X, n_neighbors)
        offsets = np.arange(len(rows) + 1) * rows.shape[1]
        return self._graph(distances.ravel(), rows.ravel(), offsets, mode)


class RadiusSearch(Searcher[SearchModel]):
    """The methods that search within a radius."""

    radius: Any

    def _within(
        self, X: ArrayLike | None, radius: ArrayLike | None, sort: bool
    ) -> tuple[Floats, Integers, Integers]:
        queries = self._placed(X)
        radii = read_radii(self.radius if radius is None else radius, len(queries))
        distances, rows, offsets = self._model.index.within(queries, radii, bool(sort), self._workers())
        return distances, selected(self._model.indexed, rows), offsets

    @query_method(_no_lists)
    def radius_neighbors(
        self,
        X: ArrayLike | None = None,
        radius: ArrayLike | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """Find the training rows within a radius of each query, the boundary included.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), optional
            The queries. By default, the training rows, none of which is its own neighbour.
        radius : float or array-like of shape (n_queries,), optional
            In place of the estimator's own radius.
        return_distance : bool, default=True
            Whether to return the distances too.
        sort_results : bool, default=False
            Whether to sort by distance, and equal distances by row.

        Returns
        -------
        distances : ndarray of shape (n_queries,)
            An array of distances for each query. Only if `return_distance`.
        rows : ndarray of shape (n_queries,)
            An array of row numbers for each query.
        """
        distances, rows, offsets = self._within(X, radius, sort_results)
        if return_distance:
            return _split(distances, offsets), _split(rows, offsets)
        return _split(rows, offsets)

    @query_method(_no_graph)
    def radius_neighbors_graph(
        self,
        X: ArrayLike | None = None,
        radius: ArrayLike | None = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> csr_matrix:
        """Return the result of `radius_neighbors` as a sparse matrix.

        Parameters
        ----------
        X, radius, sort_results
            As in `radius_neighbors`.
        mode : {"connectivity", "distance"}, default="connectivity"
            Whether the entries are ones or distances.

        Returns
        -------
        scipy.sparse.csr_matrix of shape (n_queries, n_samples_fit_)
        """
        return self._graph(*self._within(X, radius, sort_results), mode)


class NearestNeighbors(NeighborSearch[Searchable], RadiusSearch[Searchable], neighbors.NearestNeighbors):
    """Exact search for the k nearest rows, or for all within a radius.

    Parameters
    ----------
    n_neighbors : int, {"sqrt", "log"} or callable, default=5
        How many neighbours `kneighbors` finds, or a rule that makes it from the number of rows.
    radius : float, default=1.0
        How far `radius_neighbors` reaches.
    p : float, default=2
        The power of Minkowski's distance: any number above 0, or ``inf``.
    metric : str, callable or parzen.metrics.Metric, default="minkowski"
        Any name that scikit-learn takes, such as "euclidean", "manhattan", "cosine", "haversine", "hamming"
        or "jaccard"; or a function of two rows. With "precomputed", each row is its distances to the
        training rows, and a sparse one holds only its neighbours'.
    metric_params : dict, optional
        Feature weights ``w``, variances or a covariance matrix ``V``, or its inverse ``VI``; or a function's
        keyword arguments.
    algorithm, leaf_size
        Accepted for scikit-learn's sake. They change nothing.
    n_jobs : int, optional
        The number of threads. By default, all the cores that the process may use.

    Attributes
    ----------
    n_samples_fit_ : int
        The number of training rows.
    effective_metric_, effective_metric_params_
        As in scikit-learn.

    Examples
    --------
    >>> NearestNeighbors(n_neighbors=2).fit([[0], [3], [7]]).kneighbors([[4]])
    (array([[1., 3.]]), array([[1, 2]]))
    """

    _stored_as = "nearest-neighbors"

    def __init__(
        self,
        n_neighbors: Any = 5,
        radius: float = 1.0,
        p: float = 2,
        *,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self._set_search(metric, p, metric_params, algorithm, leaf_size, n_jobs)

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Keep a copy of the rows to search.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        return self._fit(X, None, None)

    def _build(self, batch: Batch) -> Searchable:
        if self.n_neighbors is not None:
            read_k(self.n_neighbors, len(batch))
        if self.radius is not None:
            read_radii(self.radius, 1)
        return self._searchable(batch)


def read_radii(radius: Any, count: int) -> Floats:
    """Return a radius for each of `count` queries."""
    radii = np.asarray(radius)
    if radii.dtype.kind not in "iuf" or radii.shape not in [(), (count,)] or not np.all(radii >= 0):
        raise ValueError(f"radius must be a number from 0 up, or one for each query; got {radius!r}.")
    return np.full(count, radii, float)


def _split(values: NDArray[Any], offsets: Integers) -> NDArray[np.object_]:
    """Return an array of each query's run of the values."""
    runs = (values[start:stop] for start, stop in pairwise(offsets.tolist()))
    return np.fromiter(runs, object, len(offsets) - 1)
