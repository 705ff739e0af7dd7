"""The Parzen window estimate."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_random_state

from .._engine import Floats, Index
from .._estimator.base import fitted
from .._estimator.checks import check_count, check_hints, check_rtol, is_number
from .._estimator.samples import Batch, Samples, weigh
from .._estimator.smoothing import Smoother, make_smoother, read_bandwidth, read_window, space_for
from .._estimator.space import Space, read_metric, read_space
from ..metrics import Metric
from ..windows import Window
from .base import Density


@dataclass
class _Mixture:
    samples: Samples
    smoother: Smoother
    index: Index
    log_mass: float


class KernelDensity(Density[_Mixture]):
    """The Parzen window estimate of a density: the mean of one window on each sample.

    Parameters
    ----------
    bandwidth : float, array-like, str or callable, default="auto"
        The window's width: a number, one for each feature, a covariance matrix, a rule ("auto",
        "scott" or "silverman"), or a callable of (n, d) that returns one of these.
    kernel : str or parzen.windows.Window, default="gaussian"
        Also "hypercube", "tophat", "epanechnikov", "exponential", "linear", "cosine", "biweight"
        and "triweight".
    metric : str or parzen.metrics.Metric, default="euclidean"
        Also "manhattan", "chebyshev", "minkowski", "seuclidean" and "mahalanobis".
    rtol : float, default=1e-6
        Every density is within this relative error of the exact sum. 0 leaves rounding error only.
    metric_params : dict, optional
        Minkowski's ``p``, feature weights ``w``, variances or a covariance matrix ``V``, or its
        inverse ``VI``.
    algorithm, atol, breadth_first, leaf_size
        Accepted for scikit-learn's sake. They change nothing.
    n_jobs : int, optional
        The number of threads. By default, all the cores that the process may use.

    Attributes
    ----------
    bandwidth_ : float or ndarray
        The bandwidth in use. A rule gives one width for each feature, or a number if there is one.

    Examples
    --------
    >>> density = KernelDensity(bandwidth=1).fit([[0], [1], [3]])
    >>> density.score_samples([[1], [15]]).round(4)
    array([ -1.4626, -74.0176])
    """

    bandwidth_ = fitted("smoother.bandwidth")

    def __init__(
        self,
        bandwidth: Any = "auto",
        kernel: str | Window = "gaussian",
        metric: str | Metric = "euclidean",
        rtol: float = 1e-6,
        *,
        metric_params: dict[str, Any] | None = None,
        algorithm: str = "auto",
        atol: float = 0,
        breadth_first: bool = True,
        leaf_size: int = 40,
        n_jobs: int | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.kernel = kernel
        self.metric = metric
        self.rtol = rtol
        self.metric_params = metric_params
        self.algorithm = algorithm
        self.atol = atol
        self.breadth_first = breadth_first
        self.leaf_size = leaf_size
        self.n_jobs = n_jobs

    def _check_rows(self, rows: NDArray[Any]) -> None:
        check_hints(self)
        check_rtol(self.rtol)
        if not (is_number(self.atol) and self.atol >= 0):
            raise ValueError(f"atol must be a number from 0 up; got {self.atol!r}.")
        read_window(self.kernel)
        read_bandwidth(self.bandwidth, rows.shape[1])
        Space(read_metric(self.metric, 2, self.metric_params)).norm("a density")

    def _build(self, batch: Batch) -> _Mixture:
        samples, window, workers = weigh(batch), read_window(self.kernel), self._workers()
        space = space_for(window, read_space(self.metric, 2, self.metric_params, samples))
        smoother = make_smoother(self.bandwidth, window, space, samples, workers)
        log_mass = smoother.log_mass(self.n_features_in_) + math.log(samples.size)
        return _Mixture(samples, smoother, smoother.space.index(samples.X, workers, samples.masses), log_mass)

    def score_samples(self, X: ArrayLike) -> Floats:
        """Return the log density at each row.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The queries.

        Returns
        -------
        ndarray of shape (n_queries,)
            Minus infinity only where no window reaches.
        """
        model, smoother, workers = self._model, self._model.smoother, self._workers()
        queries = smoother.space.place(self._queries(X), workers)
        sums = model.index.log_sums(queries, smoother.window, smoother.width, check_rtol(self.rtol), workers)
        sums -= model.log_mass
        return sums[:, 0]

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Floats:
        """Draw rows from the estimated density.

        Parameters
        ----------
        n_samples : int, default=1
            How many rows to draw.
        random_state : int, numpy.random.RandomState or numpy.random.Generator, optional
            The source of randomness.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
        """
        samples, count = self._model.samples, check_count("n_samples", n_samples, least=0)
        if isinstance(random_state, np.random.Generator):
            random_state = np.random.RandomState(random_state.bit_generator)
        random = check_random_state(random_state)
        chances = None if samples.masses is None else samples.masses / samples.size
        centres = samples.X[random.choice(len(samples.X), count, p=chances)]
        return centres + self._model.smoother.sample(random, count, self.n_features_in_)
