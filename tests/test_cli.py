import json

import numpy as np
import pytest
from click.testing import CliRunner
from data import shared
from sklearn.datasets import load_iris

from parzen._cli import main

X, Y = load_iris(return_X_y=True)
ROWS = [[*map(str, row), str(label)] for row, label in zip(X, Y, strict=True)]
HEADER = ["a", "b", "c", "d", "kind"]


def text(rows, end="\n"):
    return "".join(",".join(row) + end for row in rows)


def run(*arguments, stdin=None):
    return CliRunner().invoke(main, ["evaluate", *map(str, arguments)], input=stdin, catch_exceptions=False)


def scores(*arguments, stdin=None):
    return json.loads(run(*arguments, "--json", stdin=stdin).stdout)


def test_an_example():
    result = run("example:wine")
    assert [line.split()[0] for line in result.stdout.splitlines()[-3:]] == ["knn", "parzen", "pnn"]
    assert "178 rows" in result.stderr
    assert min(method["accuracy"] for method in scores("example:wine")["methods"].values()) > 0.9


def test_optdigits():
    result = scores(shared("optdigits.tra"), "--test", shared("optdigits.tes"))
    assert result["test_rows"] == 1797
    assert min(method["accuracy"] for method in result["methods"].values()) > 0.96


@pytest.mark.parametrize(
    ("content", "arguments"),
    [
        (text([HEADER, *ROWS]), []),
        ("\ufeff" + text([HEADER, *ROWS, [""] * 5], "\r\n\r\n"), []),
        (text([list("01234"), *ROWS]), []),
        (text([["1990", "1991", "1992", "1993", "kind"], *ROWS]), []),
        (text([[*row[:4], f'" class, {row[4]}"'] for row in ROWS]), []),
        (text([[*row[:4], row[4] + ".0" * (i % 2)] for i, row in enumerate(ROWS)]), []),
        (text([row[4:] + row[:4] for row in ROWS]), ["--target", "0"]),
        (text([row[4:] + row[:4] for row in [HEADER, *ROWS]]), ["--target", "kind"]),
    ],
    ids=range(8),
)
def test_the_same_table_saved_in_other_ways(content, arguments):
    assert scores("-", *arguments, stdin=content.encode()) == scores("-", stdin=text(ROWS))


def test_tuning_never_sees_the_test_rows(tmp_path):
    results = []
    for factor in 1, 1000:
        np.savetxt(tmp_path / "test.csv", np.c_[X * [factor, 1, 1, 1], Y], delimiter=",")
        results.append(scores("-", "--test", tmp_path / "test.csv", stdin=text(ROWS)))
    assert results[0]["methods"]["knn"]["accuracy"] > results[1]["methods"]["knn"]["accuracy"]
    for name in "knn", "parzen", "pnn":
        assert results[0]["methods"][name]["setting"] == results[1]["methods"][name]["setting"]


def test_test_columns_are_matched_by_name(tmp_path):
    for name, order in ("same", [0, 1, 2, 3, 4]), ("shuffled", [4, 2, 0, 3, 1]):
        (tmp_path / name).write_text(text([[row[i] for i in order] for row in [HEADER, *ROWS]]))
    train = tmp_path / "same"
    assert scores(train, "--test", train) == scores(train, "--test", tmp_path / "shuffled")


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        ("", [], "0 rows"),
        ("1;2\n3;4\n", [], "one column"),
        ("1,2,a\n3,b\n", [], "line 2: 2 cells"),
        ("x,y,kind\n1,2,a\n\n3,oops,b\n", [], "line 4, column y: 'oops'"),
        ("?,2,a\n3,4,a\n", [], "line 1, column 0"),
        ("1,2,a\n3,4,\n", [], "label is missing"),
        (text([HEADER, *ROWS]), ["--target", "knid"], "Did you mean 'kind'"),
        (text(ROWS), ["--target", "9"], "position from 0 to 4"),
        (text(ROWS), ["--target", "0"], "continuous"),
        (text(ROWS[:50]), [], "only one class"),
        (text(ROWS), ["--test", "nowhere.csv"], "nowhere.csv: No such file"),
        (text(ROWS), ["--test", "example:wine"], "13 features"),
        (text(ROWS), ["--test", "example:nope"], "no example"),
        (b"\xff\xfe1\x00", [], "UTF-8"),
    ],
    ids=range(14),
)
def test_a_mistake_gives_a_message(content, arguments, message):
    result = run("-", *arguments, stdin=content)
    assert result.exit_code == 1
    assert message in result.stderr.splitlines()[-1]
    assert not result.stdout
