"""Verdicts and reports on text, vectors, and dates that are written as numbers."""

import numpy as np
import pandas as pd
import pytest

import parzen
from parzen._tables.report.bins import bins_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
N = 400
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=N)
LABELS = X + RANDOM.normal(size=N) > 0


def test_a_note_that_only_one_class_has_is_a_leak():
    notes = [" ".join(RANDOM.choice(["too", "dear", "slow", "moved", "away", "rude"], 6)) for _ in range(N)]
    result = parzen.bayes_error(pd.DataFrame({"x": X, "note": pd.Series(notes).where(LABELS)}), LABELS)
    assert [(each.kind, each.columns) for each in result.warnings] == [("leak", ["note"])]


def test_the_date_of_a_smooth_series_is_no_leak():
    table = pd.DataFrame({"when": pd.date_range("2024", periods=N), "x": X})
    result = parzen.noise_floor(table, np.cumsum(np.cumsum(X[::-1])))
    assert [each.kind for each in result.warnings] == ["order"]


def test_few_rows_of_long_vectors_rule_no_goal_out():
    table = pd.DataFrame({"x": X, "embedding": list(RANDOM.normal(size=(N, 300)))})
    assert parzen.bayes_error(table, LABELS).verdict(0.99) == "cannot tell"


def test_the_report_shows_the_hour_of_a_unix_time():
    seconds = 1_700_000_000 + RANDOM.integers(10**7, size=N)
    table = pd.DataFrame(
        {"created_at": seconds, "row": np.arange(N), "y": 3 * (seconds % 86_400 < 21_600) + X}
    )
    importances = parzen.report(table, "y", keep="row").importances
    assert importances.part["created_at"] == "hour" and not importances.note["row"]


def test_a_page_shows_no_sentences_without_spaces_and_no_numbers_of_patients():
    sentences = pd.Series([f"我今天在{chr(0x4E00 + at % 20)}医院看病" for at in range(N)], name="remark")
    patients = pd.Series(np.arange(N) % 9 + 5000.0, name="patient_id")
    for cells, kind in (sentences, "category"), (patients, "number"):
        assert bins_of(cells, kind, 10)[0].describe(0).discreet == "value 1"
