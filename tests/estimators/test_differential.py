"""A seeded minute of `differential.py`, which `make soak` runs for longer."""

import differential
import draws
import pytest

SEED = 1


@pytest.mark.parametrize("case", range(60))
def test_a_call_drawn_at_random(case):
    differential.run_case(SEED, case)


def test_the_draws_know_the_thresholds():
    assert {8, 512, 10_000, 32_768, 100_000, 524_288, 1_000_000} <= set(draws.THRESHOLDS)
