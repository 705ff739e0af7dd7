"""The Parzen window estimate."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from parzen._bandwidth.rules import Choice, choose_bandwidth, read_bandwidth
from parzen._data.checks import (
    check_array_argument,
    check_count,
    check_flag,
    check_hints,
    check_random_state,
    check_rtol,
    check_share,
    check_unmasked,
    is_number,
)
from parzen._data.dataset import DataSet
from parzen._data.frames import TimeUnits, as_numbers
from parzen._data.queries import a_number, query_method
from parzen._data.samples import Batch, Samples, rows_with_weight, samples_of
from parzen._data.space import Space, read_metric, read_space
from parzen._engine import Floats, Workers
from parzen._estimators.base import fitted
from parzen._estimators.density import gaussian
from parzen._estimators.density.base import Density
from parzen._estimators.density.calibration import Calibration, calibrate
from parzen._estimators.density.cumulative import ABOVE, BELOW, Cumulative
from parzen._estimators.density.grid import check_ends, grid_axes, warn_of_missed_mass
from parzen._estimators.density.modes import find_modes
from parzen._estimators.state import State
from parzen._smoothing.adaptive import WIDENING, abramson_factors, read_adaptive
from parzen._smoothing.domain import read_domain
from parzen._smoothing.mixture import Mixture
from parzen._smoothing.smoother import make_smoother, read_window, space_for
from parzen.metrics import Metric
from parzen.windows import Window


@dataclass
class _Model:
    """A fitted mixture, with what is derived from it on first use."""

    mixture: Mixture
    choice: Choice
    rtol: float
    _calibration: Calibration | None = None

    def __getstate__(self) -> dict[str, Any]:
        # The distribution function may hold a closure, and is quick to make again.
        return {name: value for name, value in vars(self).items() if name != "cumulative"}

    @cached_property
    def cumulative(self) -> Cumulative:
        """The distribution function. Only for one feature."""
        return Cumulative(self.mixture)

    def calibration(self, workers: Workers) -> Calibration:
        """Return the samples' leave-one-out densities."""
        if self._calibration is None:
            self._calibration = calibrate(self.mixture, self.rtol, workers)
        return self._calibration


class KernelDensity(Density[_Model]):
    """The Parzen window estimate of a density: the mean of one kernel on each sample.

    Parameters
    ----------
    bandwidth : float, array-like, str or callable, default="auto"
        The kernel's width: a number, one for each feature, a covariance matrix, a rule, or a
        callable of (n, d) that returns one of these. The rules are "auto", "scott", "silverman",
        "nrd0", "sj", "isj", "lscv", "loo", "diagonal" and "full".
    kernel : str or parzen.windows.Window, default="gaussian"
        Also "hypercube", "tophat", "epanechnikov", "exponential", "linear", "cosine", "biweight"
        and "triweight".
    metric : str or parzen.metrics.Metric, default="euclidean"
        Also "manhattan", "chebyshev", "minkowski", "seuclidean" and "mahalanobis". With "haversine",
        rows are (latitude, longitude) and the bandwidth is an angle, all in radians; densities are per
        steradian.
    rtol : float, default=1e-6
        Every density is within this relative error of the exact sum. 0 leaves rounding error only.
    bounds : (low, high) or list of them, optional
        Each feature's range, with None for an open end or an unbounded feature. One pair stands for
        every feature. Mass beyond a bound is reflected back.
    period : float or list, optional
        Each feature's period, or None for one that has none. One number stands for every feature.
    adaptive : bool or array-like of shape (n_samples,), default=False
        Whether kernels are wider where samples are sparse; or each sample's own width, which
        multiplies `bandwidth` unless that is "auto".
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
        The bandwidth in use. A rule gives a number for one feature, and otherwise a width for each
        feature or a covariance matrix.
    bandwidth_rule_ : str or None
        The rule that decided. "auto" can also end in "covariance": the shape of the data's own.
    bandwidth_curve_ : ndarray of shape (n_tried, 2) or None
        Factors on the chosen widths, and the cross-validated loss at each, if the rule has one.

    Examples
    --------
    >>> density = KernelDensity(bandwidth=1).fit([[0], [1], [3]])
    >>> density.score_samples([[1], [15]]).round(4)
    array([ -1.4626, -74.0176])
    """

    bandwidth_ = fitted("choice.value")
    bandwidth_rule_ = fitted("choice.rule")
    bandwidth_curve_ = fitted("choice.curve")
    _stored_as = "kernel-density"
    _tuned_arguments = ("bandwidth", "adaptive")

    def __init__(
        self,
        bandwidth: Any = "auto",
        kernel: str | Window = "gaussian",
        metric: str | Metric = "euclidean",
        rtol: float = 1e-6,
        bounds: Any = None,
        period: Any = None,
        adaptive: Any = False,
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
        self.bounds = bounds
        self.period = period
        self.adaptive = adaptive
        self.metric_params = metric_params
        self.algorithm = algorithm
        self.atol = atol
        self.breadth_first = breadth_first
        self.leaf_size = leaf_size
        self.n_jobs = n_jobs

    def _read(self, X: ArrayLike, y: None, dataset: DataSet) -> tuple[Any, None]:
        if not dataset.is_in_memory and (np.ndim(self.adaptive) or self.adaptive):
            raise ValueError("adaptive needs its rows in memory. Pass X.compute(), or a sample of X.")
        rows = self._keep(self._as_matrix(X), dataset)
        check_hints(self)
        check_rtol(self.rtol)
        if not (is_number(self.atol) and self.atol >= 0):
            raise ValueError(f"atol must be a number from 0 up; got {self.atol!r}.")
        read_window(self.kernel)
        read_bandwidth(self.bandwidth, rows.shape[1])
        space = Space(read_metric(self.metric, 2, self.metric_params))
        space.check_has_volumes(rows)
        if self.bounds is not None or self.period is not None or np.any(self.adaptive):
            space.norm("bounds, period or adaptive")
        read_domain(self.bounds, self.period, rows).check(rows)
        if np.ndim(self.adaptive) and self.__sklearn_is_fitted__():
            raise ValueError("partial_fit does not combine with one adaptive width for each row. Use fit.")
        read_adaptive(self.adaptive, len(rows))
        return rows, None

    def _build(self, batch: Batch) -> _Model:
        samples = samples_of(batch)
        window = read_window(self.kernel)
        workers = self._workers()
        domain = read_domain(self.bounds, self.period, samples.X)
        samples = replace(samples, X=domain.fold(samples.X))
        adaptive = read_adaptive(self.adaptive, len(batch))
        is_auto = isinstance(self.bandwidth, str) and self.bandwidth == "auto"
        factors = None if isinstance(adaptive, bool) else adaptive[rows_with_weight(batch)]
        bandwidth = 1.0 if is_auto and factors is not None else self.bandwidth
        unwrapped = replace(samples, X=domain.unwrap(samples.X))
        space = space_for(window, read_space(self.metric, 2, self.metric_params, unwrapped))
        choice = choose_bandwidth(bandwidth, window, space, samples, workers, domain)
        if adaptive is True and is_auto and self.n_features_in_ == 1:
            choice = replace(choice, value=choice.value * WIDENING)
        smoother = make_smoother(choice.value, window, space, samples.X)
        if adaptive is True:
            factors = abramson_factors(Mixture(samples, smoother, domain, workers), workers)
        return _Model(Mixture(samples, smoother, domain, workers, factors), choice, check_rtol(self.rtol))

    def _export_tuned(self) -> State:
        tuned = {"bandwidth": self.bandwidth_, "rule": self.bandwidth_rule_, "curve": self.bandwidth_curve_}
        factors = self._model.mixture.factors
        if factors is not None:
            batch = self._training_data()
            tuned["adaptive"] = np.ones(len(batch))
            tuned["adaptive"][rows_with_weight(batch)] = factors
        return tuned

    def _restore_tuned(self, tuned: State) -> None:
        self._model.choice = replace(self._model.choice, rule=tuned["rule"], losses=tuned["curve"])

    @property
    def width_factors_(self) -> Floats:
        """Each sample's width over `bandwidth_`, of shape (n_samples,); rows of zero weight have none."""
        mixture = self._model.mixture
        return mixture.factors_of(np.arange(len(mixture.samples.X)))

    @query_method(a_number)
    def score_samples(self, X: ArrayLike) -> Floats:
        """Return the log density at each row.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The queries.

        Returns
        -------
        ndarray of shape (n_queries,)
            Minus infinity only outside the bounds, or where no kernel reaches.
        """
        return self._model.mixture.log_density(self._queries(X), check_rtol(self.rtol), self._workers())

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
        mixture = self._model.mixture
        count = check_count("n_samples", n_samples, least=0)
        samples = mixture.samples
        random = check_random_state(random_state)
        chances = None if samples.weights is None else np.asarray(samples.weights) / samples.size
        rows = random.choice(len(samples.X), count, p=chances)
        return mixture.domain.fold(
            mixture.smoother.scatter(samples.X[rows], mixture.factors_of(rows), random)
        )

    def _read_one_feature(self, method: str, name: str, values: ArrayLike) -> Floats:
        """Check the argument `name` of a method for one feature, and return it with shape () or (n,)."""
        if self._model.mixture.d != 1:
            raise ValueError(
                f"{method} needs one feature, but there are {self.n_features_in_}. Take a marginal."
            )
        check_unmasked(name, values)
        array = np.asarray(values)
        if array.dtype.kind not in "biuf":
            array = as_numbers(array.reshape(-1, 1), self._time_units).reshape(array.shape)
        array = array.astype(float)
        if array.ndim > 2 or (array.ndim == 2 and array.shape[1] != 1):
            raise ValueError(f"{name} must be a number, a list or one column; got shape {array.shape}.")
        if np.isnan(array).any():
            raise ValueError(f"{name} contains NaN. Drop the missing values first.")
        return array.reshape(array.shape[:1])

    @query_method(a_number)
    def cdf(self, x: ArrayLike) -> Floats:
        """Return the mass below each point. Only for one feature.

        A period's mass is counted from 0, or from minus half the period if any sample is negative.

        Parameters
        ----------
        x : float or array-like of shape (n_queries,) or (n_queries, 1)
            The points.

        Returns
        -------
        float or ndarray of shape (n_queries,)
        """
        points = self._read_one_feature("cdf", "x", x)
        return _shaped_like(points, self._model.cumulative.mass(BELOW, points.ravel()))

    @query_method(a_number)
    def sf(self, x: ArrayLike) -> Floats:
        """Return the mass above each point, accurately however small it is. Only for one feature.

        Parameters
        ----------
        x : float or array-like of shape (n_queries,) or (n_queries, 1)
            The points.

        Returns
        -------
        float or ndarray of shape (n_queries,)
        """
        points = self._read_one_feature("sf", "x", x)
        return _shaped_like(points, self._model.cumulative.mass(ABOVE, points.ravel()))

    @query_method(a_number)
    def quantile(self, q: ArrayLike) -> Floats:
        """Return the points at which `cdf` reaches some probabilities. Only for one feature.

        Parameters
        ----------
        q : float or array-like of shape (n_quantiles,)
            From 0 to 1.

        Returns
        -------
        float or ndarray of shape (n_quantiles,)
        """
        probabilities = self._read_one_feature("quantile", "q", q)
        wrong = probabilities[(probabilities < 0) | (probabilities > 1)]
        if len(wrong):
            raise ValueError(f"q must be from 0 to 1; got {wrong[0]}.")
        return _shaped_like(probabilities, self._model.cumulative.quantile(probabilities.ravel()))

    def level(self, mass: ArrayLike, log: bool = False) -> Floats:
        """Return the density above which a share of fresh rows will fall.

        It bounds the highest-density region of Hyndman (1996). It comes from leave-one-out densities: a
        sample's own kernel, or its copies', would make the region too small.

        Parameters
        ----------
        mass : float or array-like
            The share that the highest-density region should hold, between 0 and 1.
        log : bool, default=False
            Whether to return the log density, which cannot underflow.

        Returns
        -------
        float or ndarray
        """
        shares = np.vectorize(lambda share: check_share("mass", share), otypes=[float])(mass)
        levels = self._model.calibration(self._workers()).level(shares)
        return levels if log else np.exp(levels)

    def modes(self) -> Floats:
        """Return the local maxima of the density, highest first.

        A row that lies apart from the others has a low mode of its own; `pdf` gives the heights. The kernel
        must be "gaussian", "biweight" or "triweight", and the metric Euclidean, with any weights or matrix,
        or "haversine". A density with a flat top is refused.

        Returns
        -------
        ndarray of shape (n_modes, n_features)

        Examples
        --------
        >>> KernelDensity(bandwidth=1).fit([[1], [2], [9]]).modes().round(3)
        array([[1.5],
               [9. ]])
        """
        return find_modes(self._model.mixture, self._workers())

    def grid(self, size: Any = None, limits: ArrayLike | None = None) -> tuple[list[Floats], Floats]:
        """Evaluate the density on a grid that holds its mass.

        The axes are even, unless there are no `limits` and even ones would miss the mass, as beside a
        far row. So integrate and draw with the axes themselves, as ``numpy.trapezoid`` and ``contour`` do.

        Parameters
        ----------
        size : int or sequence of int, optional
            The points along each feature. By default 512, 151 or 51, for one, two or three features,
            or up to 65,536, 601 or 121 where the kernels are too narrow for so few.
        limits : array-like of shape (n_features, 2), optional
            Each feature's range. By default the samples' and their kernels', within the bounds.

        Returns
        -------
        axes : list of ndarray
            The points along each feature.
        density : ndarray
            ``density[i, j]`` is the density at ``(axes[0][i], axes[1][j])``.
        """
        mixture = self._model.mixture
        ends = None
        if limits is not None:
            ends = np.asarray(as_numbers(np.atleast_2d(limits).T, self._time_units), float).T
            check_ends(ends, mixture.d, limits)
        axes = grid_axes(mixture, size, ends)
        points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
        logs = mixture.log_density(points.reshape(-1, mixture.d), check_rtol(self.rtol), self._workers())
        density = np.exp(logs).reshape(points.shape[:-1])
        if limits is None:
            areas = np.cos(axes[0])[:, None] if mixture.smoother.space.is_sphere else 1.0
            warn_of_missed_mass(axes, density * areas)
        return axes, density

    @query_method(lambda model, **_: (np.empty(0), np.empty(0)))
    def band(
        self,
        X: ArrayLike,
        confidence: float = 0.95,
        n_resamples: int = 200,
        random_state: Any = None,
        *,
        counts: bool = False,
    ) -> tuple[Floats, Floats]:
        """Return a pointwise bootstrap band, at the fitted widths.

        It shows the estimate's variance, not its bias: it covers the smoothed density.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The queries.
        confidence : float, default=0.95
            The share of the resampled estimates that lie in the band.
        n_resamples : int, default=200
            How many times the rows are resampled.
        random_state : int, numpy.random.RandomState or numpy.random.Generator, optional
            The source of randomness.
        counts : bool, default=False
            Whether the sample weights count repeated rows. Otherwise they are sampling weights, as in a
            survey, even if they are whole numbers, and the band is that of Kish's effective size.

        Returns
        -------
        lower, upper : ndarray of shape (n_queries,)
        """
        queries = self._queries(X)
        mixture = self._model.mixture
        workers = self._workers()
        samples = mixture.samples
        training_rows = np.asarray(samples.X)  # Refuses rows that are not in memory.
        random = check_random_state(random_state)
        beyond = (1 - check_share("confidence", confidence)) / 2
        if check_flag("counts", counts) and not samples.are_counts:
            raise ValueError("counts=True needs sample weights that are whole numbers. Leave it out.")
        shares = samples.weight_of() / samples.size
        size = round(samples.size if counts else 1 / np.square(shares).sum())
        estimates = []
        for _ in range(check_count("n_resamples", n_resamples, 2)):
            repeats = random.multinomial(size, shares)
            rows = np.flatnonzero(repeats)
            factors = None if mixture.factors is None else mixture.factors[rows]
            drawn = Samples(training_rows[rows], repeats[rows].astype(float))
            again = Mixture(drawn, mixture.smoother, mixture.domain, workers, factors)
            estimates.append(np.exp(again.log_density(queries, check_rtol(self.rtol), workers)))
        lower, upper = np.quantile(estimates, [beyond, 1 - beyond], axis=0)
        return lower, upper

    def marginal(self, features: Any) -> "KernelDensity":
        """Return the density of some features, with the others integrated out. Gaussian kernels only.

        Parameters
        ----------
        features : int, str or list of them
            The positions or names of the features to keep.

        Returns
        -------
        KernelDensity
        """
        return self._reduced(gaussian.marginal(self._model.mixture, self._positions(features)))

    def conditional(self, given: Mapping[Any, float]) -> "KernelDensity":
        """Return the density of the other features where some have known values. Gaussian kernels only.

        Parameters
        ----------
        given : dict
            From a feature's position or name to its value.

        Returns
        -------
        KernelDensity
        """
        mixture = self._model.mixture
        if not isinstance(given, Mapping) or len(given) >= mixture.d:
            raise ValueError(f"given must be a dict of some features' values, but not all; got {given!r}.")
        features = self._positions(list(given))
        row = as_numbers(pd.DataFrame([dict(given)]), self._time_units_of(features)).to_numpy()[0]
        values = check_array_argument("given", row, (len(given),), "one for each feature")
        return self._reduced(gaussian.conditional(mixture, features, values))

    def _time_units_of(self, features: list[int]) -> TimeUnits | None:
        """Return the time units of some features, numbered as in a model of only those."""
        if self._time_units is None:
            return None
        return {new: self._time_units[old] for new, old in enumerate(features) if old in self._time_units}

    def _positions(self, features: Any) -> list[int]:
        names = list(getattr(self, "feature_names_in_", []))
        d = self.n_features_in_
        positions = []
        for feature in features if np.ndim(features) else [features]:
            if not (feature in names or (isinstance(feature, Integral) and -d <= int(feature) < d)):
                raise ValueError(f"There is no feature {feature!r}. Use one of {names or list(range(d))}.")
            positions.append(names.index(feature) if feature in names else int(feature) % d)
        if not positions or len(set(positions)) < len(positions):
            raise ValueError(f"Name at least one feature, and each only once; got {features!r}.")
        return positions

    def _reduced(self, reduced: gaussian.Reduced) -> "KernelDensity":
        mixture = self._model.mixture
        axes = [mixture.domain.axes[feature] for feature in reduced.features]
        result = KernelDensity(reduced.bandwidth, rtol=self.rtol, n_jobs=self.n_jobs)
        if not all(axis.is_free for axis in axes):
            result.bounds = [None if axis.periodic else (axis.low, axis.high) for axis in axes]
            result.period = [axis.length if axis.periodic else None for axis in axes]
        result.adaptive = False if mixture.factors is None else mixture.factors
        result.fit(reduced.X, sample_weight=reduced.weights)
        result._time_units = self._time_units_of(reduced.features)
        if hasattr(self, "feature_names_in_"):
            result.feature_names_in_ = self.feature_names_in_[reduced.features]
        return result


def _shaped_like(given: Floats, answers: Floats) -> Floats:
    """Return a number for a number, and an array for an array."""
    return answers.reshape(given.shape)[()]
