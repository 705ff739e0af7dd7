"""Regression under a Parzen window.

A mean (`summed_means.py`) or a line (`summed_lines.py`) comes from the engine's sums wherever those are
accurate enough. The other queries are fitted row by row (`local_fit.py`).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from parzen._bandwidth.rules import choose_bandwidth, read_bandwidth
from parzen._data.checks import check_rtol, is_number
from parzen._data.dataset import DataSet, map_rows
from parzen._data.moments import constant_columns, deviations
from parzen._data.queries import query_method
from parzen._data.samples import Batch, Samples
from parzen._data.space import Space, read_metric, read_space
from parzen._engine import Floats, Index, Integers, Workers
from parzen._estimators.base import fitted
from parzen._estimators.explanation import Shares
from parzen._estimators.neighbors.weight_groups import WeightGroup, group_by_weight, window_shares
from parzen._estimators.no_answer import OUT_OF_REACH, warn_of_nan
from parzen._estimators.regress import intervals
from parzen._estimators.regress.base import Regressor, as_columns, no_predictions
from parzen._estimators.regress.local_fit import HeldOut, LocalFit
from parzen._estimators.regress.residuals import Observations, Residuals
from parzen._estimators.regress.summed_lines import SummedLines
from parzen._estimators.regress.summed_means import SummedMeans
from parzen._estimators.regress.usual_range import UsualRange, usual_ranges
from parzen._estimators.regress.width import choose_width
from parzen._estimators.state import State
from parzen._smoothing.smoother import Bandwidth, Smoother, make_smoother, read_window, space_for
from parzen.metrics._norms import _Norm
from parzen.windows import Window

LEVERAGE_NATS = 7.0  # A line looks further than a mean, since far rows pull harder on it.
RESIDUALS_RTOL = 1e-6
GREATEST_OWN_SHARE = 0.2  # A row with more of its own prediction is left out by fitting again.


@dataclass(eq=False)
class _Model:
    """The samples under a smoother. Each index is made when it is first needed."""

    samples: Samples
    smoother: Smoother
    degree: int
    n_jobs: int | None

    @cached_property
    def index(self) -> Index:
        """An index whose weights are the sample weights."""
        return self.smoother.space.index(self.samples.X, Workers(self.n_jobs), self.samples.weights)

    @cached_property
    def ranges(self) -> list[UsualRange]:
        return usual_ranges(self.samples)

    @cached_property
    def sums(self) -> SummedLines | SummedMeans:
        if self.degree:
            return SummedLines(self.samples, self.smoother, self.index, self.ranges)
        return SummedMeans(self.samples, self.smoother, self.index, self.ranges, Workers(self.n_jobs))

    @cached_property
    def local_fit(self) -> LocalFit:
        nats = LEVERAGE_NATS * self.degree + max(usual.nats for usual in self.ranges)
        return LocalFit(self.samples, self.index, self.smoother.window, self.degree, nats)

    @cached_property
    def weight_groups(self) -> list[WeightGroup]:
        samples = self.samples
        space = self.smoother.space
        ones = map_rows(lambda labels: np.ones(len(labels)), samples.labels)
        return group_by_weight(samples.X, ones, samples.weights, space, self.index, Workers(self.n_jobs))

    def predict(self, queries: Floats, rtol: float, workers: Workers) -> Floats:
        """Return predictions of shape (n_queries, n_outputs), with NaN where no row is in reach."""
        predictions = self.sums.predict(queries, rtol, workers).predictions
        is_left = np.isnan(predictions[:, 0])
        if is_left.any():
            width = self.smoother.width
            predictions[is_left] = self.local_fit.predict(queries[is_left], width, rtol, workers)
        return predictions

    def predict_left_out(self, rows: Integers, workers: Workers) -> Floats:
        """Return predictions at some samples, each without one observation of itself."""
        samples = self.samples
        rest = samples.weight_left(rows)
        predictions, leverages = self.sums.predict(self.index.points[rows], RESIDUALS_RTOL, workers)
        # In least squares, leaving a row out divides its residual by one less its share.
        shares = leverages * (samples.weight_of(rows) - rest)
        is_left = ~(shares <= GREATEST_OWN_SHARE)
        shares[is_left] = 0
        targets = as_columns(samples.labels)[rows]
        predictions = targets - (targets - predictions) / (1 - shares[:, None])
        if is_left.any() and len(samples.X) > 1:
            held_out = HeldOut(rows[is_left], rest[is_left])
            predictions[is_left] = self.local_fit.predict(
                held_out, self.smoother.width, RESIDUALS_RTOL, workers
            )
        elif is_left.any():
            predictions[:] = np.nan
        return predictions

    @cached_property
    def residuals_space(self) -> Space:
        """The space in which residuals are near. The noise may follow a feature that the mean ignores."""
        space = self.smoother.space
        if np.ndim(self.smoother.bandwidth) != 1 or space.matrix is not None:
            return space
        spans = np.array([_spread(column) for column in self.samples.X.T])
        is_unused = False if space.units is None else np.isinf(space.units)
        return replace(space, units=np.where(is_unused, np.inf, spans))

    @cached_property
    def residuals(self) -> Residuals:
        workers = Workers(self.n_jobs)
        observations = Observations.of(self.samples, self.residuals_space, workers)
        merged = replace(self, samples=observations.samples)
        predictions = merged.predict_left_out(observations.rows, workers)[:, 0]
        return Residuals(observations, predictions, self.residuals_space, workers)


def _spread(values: Floats) -> float:
    """Return a feature's scale, which neither copies nor a wild cell can change."""
    low, high = np.quantile(np.unique(values).astype(float), [0.1, 0.9])
    return high - low or 1.0


class ParzenRegressor(Regressor[_Model]):
    """Predicts from a mean or a line that is fitted under a kernel on each query.

    Far from the data, a kernel with a tail gives the nearest row's target. Where no row is within the
    kernel's reach, the answer is NaN, with a warning. Where too few are to fix a line, it fades to the mean.

    Parameters
    ----------
    bandwidth : float, array-like, str or callable, default="auto"
        As in `KernelDensity`. "auto" is each feature's standard deviation, times the one factor that has
        the least leave-one-out squared error; a row's copies are left out with it.
    kernel, metric, metric_params, n_jobs
        As in `ParzenClassifier`.
    degree : {0, 1}, default=1
        0 is the Nadaraya-Watson estimate, and 1 is local linear.
    rtol : float, default=1e-6
        The greatest error in a prediction, as a share of the targets' range. Wild targets do not count
        towards that range, and have an error in proportion to their own part in the kernel's mean.

    Attributes
    ----------
    bandwidth_ : float or ndarray
        The bandwidth in use.

    Examples
    --------
    >>> X = [[0], [1], [2], [3]]
    >>> y = [10, 20, 30, 40]
    >>> [ParzenRegressor(1.0, degree=degree).fit(X, y).predict([[0]]).round(2) for degree in (0, 1)]
    [array([15.19]), array([10.])]
    """

    bandwidth_ = fitted("smoother.bandwidth")
    predict_interval = intervals.predict_interval
    predict_quantiles = intervals.predict_quantiles
    _voters = fitted("samples.X")
    _stored_as = "parzen-regressor"
    _tuned_arguments = ("bandwidth",)

    def __init__(
        self,
        bandwidth: Any = "auto",
        kernel: str | Window = "gaussian",
        metric: Any = "euclidean",
        degree: int = 1,
        *,
        rtol: float = 1e-6,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.kernel = kernel
        self.metric = metric
        self.degree = degree
        self.rtol = rtol
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def _read(self, X: ArrayLike, y: Any, dataset: DataSet) -> tuple[Any, Any]:
        rows, targets = self._rows_and_targets(X, y)
        rows = self._keep(rows, dataset)
        if not (is_number(self.degree) and self.degree in (0, 1)):
            raise ValueError(f"degree must be 0, for a mean, or 1, for a line; got {self.degree!r}.")
        check_rtol(self.rtol)
        read_window(self.kernel)
        read_bandwidth(self.bandwidth, rows.shape[1])
        read_metric(self.metric, 2, self.metric_params)._check(rows)
        return rows, targets

    def _export_tuned(self) -> State:
        return {"bandwidth": self.bandwidth_}

    def _build(self, batch: Batch) -> _Model:
        samples = self._samples(batch)
        unlabelled = Samples(*samples.arrays()[:-1])
        window = read_window(self.kernel)
        space = space_for(window, read_space(self.metric, 2, self.metric_params, unlabelled))
        is_auto = isinstance(self.bandwidth, str) and self.bandwidth == "auto"
        bandwidth = self._best_bandwidth(samples, space, window) if is_auto else self.bandwidth
        choice = choose_bandwidth(bandwidth, window, space, unlabelled, self._workers())
        return _Model(
            samples, make_smoother(choice.value, window, space, samples.X), int(self.degree), self.n_jobs
        )

    def _best_bandwidth(self, samples: Samples, space: Space, window: Window) -> Bandwidth:
        # A metric that is no norm, or that scales the features itself, takes one width.
        has_own_scales = (
            space.units is not None or space.matrix is not None or not isinstance(space.metric, _Norm)
        )
        if has_own_scales or samples.X.shape[1] == 1:
            return choose_width(samples, space, window, int(self.degree), self._workers())
        scales = np.where(constant_columns(samples), 1.0, deviations(samples))
        return scales * choose_width(
            samples, space.divided(scales), window, int(self.degree), self._workers()
        )

    def _placed(self, X: ArrayLike) -> Floats:
        return self._model.smoother.space.place(self._queries(X), self._workers())

    def _residuals(self, X: ArrayLike) -> tuple[Residuals, Floats, Floats]:
        model = self._model
        queries = self._placed(X)  # The residuals' space differs only in its units.
        return model.residuals, queries, model.predict(queries, check_rtol(self.rtol), self._workers())

    def _shares(self, X: ArrayLike, n_rows: int) -> Shares:
        model = self._model
        window = model.smoother.window
        width = model.smoother.width
        queries = self._placed(X)
        log_totals = model.index.log_sums(queries, window, width, check_rtol(self.rtol), self._workers())
        n_rows = min(n_rows, self._voter_count())
        return window_shares(model.weight_groups, queries, window, width, log_totals, n_rows, self._workers())

    @query_method(no_predictions)
    def predict(self, X: ArrayLike) -> Floats:
        """Return the fitted mean or line at each row.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The queries.

        Returns
        -------
        ndarray of shape (n_queries,) or (n_queries, n_outputs)
        """
        model = self._model
        predictions = model.predict(self._placed(X), check_rtol(self.rtol), self._workers())
        warn_of_nan(predictions, OUT_OF_REACH, "Raise the bandwidth, or use the Gaussian kernel.")
        return self._shaped(predictions)
