"""Stored files keep opening: each folder here holds a release's model files, with their answers."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import record

import parzen

STORED = sorted(Path(__file__).parent.glob("*/*.parzen"))


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


def test_the_first_release_is_on_record():
    assert sum(path.parent.name == "9fa90c3" for path in STORED) == 15


@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_stored_model_gives_its_answers(path, tmp_path):
    recorded = read(path.parent / "answers.json")[path.stem]
    parzen.save(parzen.load(path), saved_again := tmp_path / "model")
    for file in path, saved_again:
        if path.stem in record.COMMANDS:
            found, expected = (pd.read_csv(io.StringIO(text)) for text in (record.predicted(file), recorded))
            pd.testing.assert_frame_equal(found, expected, atol=1e-5)
            continue
        found = record.answers(parzen.load(file), record.models()[path.stem][2])
        for question, expected in recorded.items():
            if np.asarray(expected).dtype.kind == "f":
                np.testing.assert_allclose(found[question], expected, rtol=0, atol=1e-5, err_msg=question)
            else:
                assert found[question] == expected
