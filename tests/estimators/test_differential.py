"""A seeded minute of `differential.py`, which `make soak` runs for longer."""

import differential
import draws
import laws
import numpy as np
import pytest

import parzen

SEED = 1


pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("case", range(60))
def test_a_call_drawn_at_random(case):
    checks = differential.AGAINST_THE_ORACLE
    checks[case % len(checks)](np.random.default_rng([SEED, case]), differential.print_details)


@pytest.mark.parametrize(
    ("law", "estimator"),
    [(law, estimator) for law, estimators in laws.LAWS.items() for estimator in estimators],
    ids=lambda each: each.__name__,
)
def test_each_estimator_keeps_each_law(law, estimator):
    metrics = ["euclidean", "cosine", None]  # Each other one would compile kernels of its own.
    for draw in range(3):
        law(np.random.default_rng([SEED, draw]), differential.print_details, estimator, metrics=metrics)


@pytest.mark.parametrize("metric", laws.METRICS)
def test_each_metric_keeps_each_law(metric):
    for draw, law in enumerate(laws.LAWS):
        if law is not laws.sparse_rows or metric in laws.OF_SPARSE_ROWS:
            rng = np.random.default_rng([SEED, draw])
            law(rng, differential.print_details, parzen.KNeighborsClassifier, metric=metric)


def test_the_draws_know_the_thresholds():
    assert {8, 512, 10_000, 32_768, 100_000, 524_288, 1_000_000} <= set(draws.THRESHOLDS)
