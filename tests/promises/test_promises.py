"""Programs keep working, and stored files keep opening: each folder here is a release's record."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import record

import parzen

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.json"))
STORED = [path for release in RELEASES for path in sorted(release.glob("*.parzen"))]


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


def takes_every_call(now, then):
    """Return whether arguments kept their names, places and defaults, and the new ones are optional.

    One that was required may have become optional.
    """
    relaxed = {argument.removesuffix(" required") for argument in then if argument.endswith(" required")}
    now = [f"{kept} required" if (kept := " ".join(each.split()[:2])) in relaxed else each for each in now]
    positional = [argument for argument in then if " POSITIONAL" in argument]
    optional = all(not argument.endswith(" required") for argument in set(now) - set(then))
    return now[: len(positional)] == positional and set(then) <= set(now) and optional


def test_the_first_release_is_on_record():
    assert RELEASES[0].name == "9fa90c3" and len(STORED) >= 15


def test_names_arguments_and_flags_are_all_there():
    now = record.surface()
    for release in RELEASES:
        promised = read(release / "surface.json")
        assert [name for name in promised if name not in now] == []
        assert [name for name, then in promised.items() if not takes_every_call(now[name], then)] == []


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
