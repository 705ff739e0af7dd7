"""The features of dates, text, vectors and sparse matrices, against plain Python."""

import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from parzen._tables.columns import ngrams
from parzen._tables.columns.choice import learn_encoder
from parzen._tables.columns.dates import PARTS
from parzen._tables.columns.encoder import as_table
from parzen._tables.columns.places import find_place
from parzen._tables.columns.set_aside import why_set_aside

RANDOM = np.random.default_rng(0)


def test_the_calendar_is_that_of_pandas():
    seconds = RANDOM.integers(-(10**9), 3 * 10**9, 500)
    dates = pd.to_datetime(seconds, unit="s")
    expected = {
        "hour": dates.hour + dates.minute / 60 + dates.second / 3600,
        "weekday": dates.day_of_week,
        "weekend": dates.day_of_week >= 5,
        "day of month": dates.day - 1,
        "day of year": dates.day_of_year - 1,
    }
    for name, values in expected.items():
        assert_allclose(PARTS[name].of(seconds.astype(float)), values)


def test_only_the_parts_that_recur_are_used():
    (daily,) = learn_encoder(pd.DataFrame({"day": pd.date_range("2024", periods=30)})).derived
    assert daily.parts == ["weekday", "weekend"]


@pytest.mark.parametrize("unit", ["s", "ms", None])
def test_dates_that_are_written_as_numbers(unit):
    dates = pd.Series(pd.date_range("2023-12-20", periods=90))
    numbers = dates.astype(f"M8[{unit}]").astype("int64") if unit else dates.dt.strftime("%Y%m%d").astype(int)
    tables = [pd.DataFrame({"sale_date": cells}) for cells in (dates, numbers)]
    assert_array_equal(*(learn_encoder(table)(table) for table in tables))
    assert not learn_encoder(pd.DataFrame({"lifetime_gross": numbers})).derived
    if unit is None:
        with pytest.raises(ValueError, match="'sale_date' of X must hold dates as yyyymmdd; row 1"):
            learn_encoder(tables[1])(pd.DataFrame({"sale_date": [np.nan, 20240231]}))


def test_a_gap_needs_both_dates_and_goes_with_either():
    start = pd.Series(pd.date_range("2024", periods=5, freq="min"))
    table = pd.DataFrame({"end": start + pd.to_timedelta([60, 90, None, 30, 600], "s"), "start": start})
    encoder = learn_encoder(table)
    assert encoder(table)[:, -1].tolist() == [60, 90, 75, 30, 600]
    assert not encoder.without([0]).derived and not encoder.without([1]).derived


def naive_ngrams(text, orders):
    padded = f" {' '.join(text.casefold().split())} "
    words = re.findall(r"[^\W_]+", padded)
    found = [padded[at : at + order] for order in orders for at in range(len(padded) - order + 1)]
    return Counter([*found, *zip(words), *zip(words, words[1:], strict=False)])


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.text("abAB1 .\n好жß😀", max_size=12), min_size=1, max_size=6), st.sets(st.integers(1, 5)))
def test_texts_share_as_many_hashed_ngrams_as_real_ones(texts, orders):
    counts = ngrams.count_ngrams(texts, sorted(orders))
    naive = [naive_ngrams(text, orders) for text in texts]
    expected = [[sum(one[key] * other[key] for key in one) for other in naive] for one in naive]
    used = counts[:, np.unique(counts.indices)].toarray()
    assert_array_equal(used @ used.T, expected)


def test_ngrams_do_not_depend_on_the_blocks(monkeypatch):
    texts = ["one two", "", "three " * 9, "four"]
    whole = ngrams.count_ngrams(texts, [2, 3])
    monkeypatch.setattr(ngrams, "BLOCK_CHARACTERS", 10)
    assert (ngrams.count_ngrams(texts, [2, 3]) != whole).nnz == 0


def test_a_larger_alphabet_gets_shorter_ngrams():
    def orders(alphabet):
        return ngrams.choose_orders(["".join(RANDOM.choice(alphabet, 30)) for _ in range(200)], 200)

    assert orders(list("abcdefghijklmnop  ")) == [2, 3, 4, 5]
    assert orders([chr(0x4E00 + at) for at in range(800)]) == [1, 2]


@pytest.mark.parametrize(
    ("spell", "reason"),
    [
        (lambda at: f"A-{7 * at}", "an identifier"),
        (lambda at: f"patient {at}", "an identifier"),
        (lambda at: f"{at * 2654435761 % 2**32:08x}", "an identifier"),
        (lambda at: f"{chr(65 + at % 26)}nn {chr(65 + at // 26)}ee", None),
        (lambda at: f"很{chr(0x4E00 + at)}的书", None),
        (lambda at: f"a flat of {at} square metres", None),
    ],
)
def test_codes_are_set_aside_and_names_are_read(spell, reason):
    cells = pd.Series(list(map(spell, range(100))), name="what")
    assert why_set_aside(cells) == reason
    assert learn_encoder(cells.to_frame().assign(x=RANDOM.normal(size=100))).unstructured() == [0] * (
        not reason
    )


@pytest.mark.parametrize("length", [3, 100])
def test_vectors_are_the_same_as_arrays_lists_and_text(length):
    vectors = RANDOM.normal(size=(60, length))
    encoder = learn_encoder(pd.DataFrame({"v": list(vectors)}))
    forms = list(vectors), vectors.tolist(), list(map(str, vectors.tolist()))
    arrays, lists, texts = (encoder(pd.DataFrame({"v": cells})) for cells in forms)
    assert_array_equal(arrays, lists)
    assert_array_equal(arrays, texts)
    assert length > 3 or np.array_equal(arrays, vectors)
    assert not encoder(pd.DataFrame({"v": [None, vectors[0]]}))[0].any()
    for wrong in [1.0, 2.0], "soon", np.full(length, np.inf):
        with pytest.raises(ValueError, match=f"'v' of X must hold vectors of {length} finite numbers; row 1"):
            encoder(pd.DataFrame({"v": [vectors[0], wrong]}))


def test_lists_of_tags_are_text():
    tags = [RANDOM.choice(list("abcdefghij"), RANDOM.integers(1, 6)).tolist() for _ in range(100)]
    table = pd.DataFrame({"tags": tags})
    assert learn_encoder(table).encode(table).sparse.nnz


def test_a_wide_sparse_matrix_stays_sparse():
    X = sparse.random_array((200, 10**6), density=2e-5, rng=0) + sparse.random_array(
        (200, 10**6), density=2e-5, rng=1
    )
    X = sparse.hstack([X, RANDOM.normal(size=(200, 3))], "coo")
    encoder = learn_encoder(as_table(X))
    rows = encoder.encode(as_table(X, encoder))
    assert rows.X.shape[1] <= 10 and 600 <= rows.sparse.nnz < X.nnz


def test_a_place_is_found_by_its_names():
    def find(*names):
        return find_place(pd.DataFrame(RANDOM.normal(size=(20, len(names))), columns=names))

    assert find("x", "pickup_Longitude", "pickupLat") == (2, 1) and find("easting", "northing") == (1, 0)
    assert find("ln_income", "long_term_debt", "latitude", "longitude") == (2, 3)
    assert find("flat", "long") is None and find("latency", "longest") is None
