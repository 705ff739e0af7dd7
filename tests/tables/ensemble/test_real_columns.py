"""The self-tuning estimators on what real tables hold: timestamps, text, vectors, places and prices."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from stored_models import listings

import parzen
from parzen._engine import Workers
from parzen._tables.columns.encoder import Rows
from parzen._tables.ensemble import (
    cross_validate,
    forward_splits,
    permutation_importances,
    read_task,
    shuffled_splits,
)
from parzen._tables.ensemble.base_models import sparse_linear
from parzen._tables.ensemble.base_models.inputs import Inputs
from parzen._tables.ensemble.base_models.learned import FeatureSearch, Space


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def score(kind, X, y):
    """Return the score on a third of the rows, after learning from the others."""
    is_known = np.random.default_rng(9).random(len(y)) < 2 / 3
    y = np.asarray(y)
    return kind().fit(X[is_known], y[is_known]).score(X[~is_known], y[~is_known])


def test_the_hour_and_the_weekday_of_sorted_timestamps(rng):
    when = pd.date_range("2024", periods=1200, freq="h")
    y = np.isin(when.hour, [8, 17]) * (when.day_of_week < 5) + rng.normal(size=len(when)) / 30
    assert score(parzen.AutoRegressor, pd.DataFrame({"when": when}), y) > 0.9


def test_the_calendar_of_the_times_stays_a_feature(rng):
    table = pd.DataFrame({"when": pd.date_range("2024", periods=800, freq="h"), "x": rng.normal(size=800)})
    y = np.sin(table.when.dt.hour / 2) + rng.normal(size=800) / 10
    assert parzen.AutoRegressor().fit(table[:600], y[:600], time="when").score(table[600:], y[600:]) > 0.9


def test_the_gap_between_two_timestamps(rng):
    start = pd.Timestamp("2024") + pd.to_timedelta(rng.integers(10**7, size=300), "s")
    minutes = rng.integers(60, size=300)
    table = pd.DataFrame({"start": start, "end": start + pd.to_timedelta(minutes, "min")})
    assert score(parzen.AutoRegressor, table, minutes + rng.normal(size=300)) > 0.98


@pytest.mark.parametrize(("first", "space"), [(ord("a"), " "), (ord("а"), " "), (0x4E00, "")])
def test_one_word_of_a_text_in_any_script(rng, first, space):
    words = ["".join(map(chr, first + rng.integers(24, size=4))) for _ in range(200)]
    y = rng.integers(2, size=450)
    texts = [space.join(rng.permutation([words[label], *rng.choice(words[2:], 6)])) for label in y]
    assert score(parzen.AutoClassifier, pd.DataFrame({"text": texts}), y) > 0.97


def test_text_is_read_where_the_classes_are_too_many_for_boosting(rng, tmp_path):
    words = ["".join(rng.choice(list("abcdefghijklmnop"), 5)) for _ in range(300)]
    y = np.arange(800) % 40
    table = pd.DataFrame({"text": [" ".join([*rng.choice(words[40:], 4), words[label]]) for label in y]})
    parzen.save(parzen.AutoClassifier().fit(table[:600], y[:600]), tmp_path / "model")
    assert parzen.load(tmp_path / "model").score(table[600:], y[600:]) > 0.95


def test_text_is_read_where_the_groups_are_few(rng):
    words = np.array(["".join(rng.choice(list("abcdefghijklmnop"), 5)) for _ in range(120)])
    chosen = rng.integers(120, size=(900, 3))
    table, y = pd.DataFrame({"text": list(map(" ".join, words[chosen]))}), (chosen % 2).sum(axis=1)
    model = parzen.AutoRegressor().fit(table[:700], y[:700], groups=np.arange(700) % 3)
    assert model.score(table[700:], y[700:]) > 0.9


def test_a_long_vector(rng):
    vectors = rng.normal(size=(900, 100))
    y = vectors.sum(axis=1)
    assert score(parzen.AutoRegressor, pd.DataFrame({"embedding": list(vectors)}), y) > 0.9


def test_a_wide_sparse_matrix(rng, tmp_path):
    X = sparse.csr_array(rng.random((900, 1500)) < 0.01, dtype=float)
    y = X[:, :70].sum(axis=1) > 0
    parzen.save(parzen.AutoClassifier().fit(X[:750], y[:750]), tmp_path / "model")
    model = parzen.load(tmp_path / "model")
    assert model.n_features_in_ == 1500 and model.score(X[750:], y[750:]) > 0.8
    assert_array_equal(model.predict_proba(X[750:].toarray()), model.predict_proba(X[750:].tocsc()))
    with pytest.raises(ValueError, match="1500 features"):
        model.predict(X[:, :1200])


def test_a_narrow_sparse_matrix_gives_the_dense_answers(rng):
    X = rng.poisson(0.5, size=(100, 6)).astype(float)
    dense, given = (parzen.AutoRegressor().fit(form(X), X[:, 0]) for form in (np.asarray, sparse.csr_matrix))
    assert_array_equal(dense.predict(X), given.predict(sparse.csr_matrix(X)))


def test_a_slope_that_differs_with_the_level(rng):
    shops, x = rng.integers(60, size=1800), rng.normal(size=(1800, 4))
    y = rng.normal(size=60)[shops] * x[:, 2] + rng.normal(size=1800) / 3
    assert (
        score(
            parzen.AutoRegressor, pd.DataFrame(x, columns=list("abcd")).assign(shop=pd.Categorical(shops)), y
        )
        > 0.8
    )


def test_sharp_rules_are_learned_as_well_as_by_plain_boosting(rng):
    X = rng.normal(size=(7000, 8))
    truth = 2.0 * (X[:, 0] > 0.3) * (X[:, 1] < 0.2) - (X[:, 2] > -0.2) * (X[:, 3] < 0.4)
    y = truth[:2000] + rng.normal(size=2000) / 5
    models = parzen.AutoRegressor(), HistGradientBoostingRegressor(early_stopping=True, random_state=0)
    ours, plain = (
        np.square(model.fit(X[:2000], y).predict(X[2000:]) - truth[2000:]).mean() for model in models
    )
    assert ours < plain


def test_a_threshold_on_a_ratio(rng):
    size = rng.lognormal(0, 2, 900)
    table = pd.DataFrame(
        {"rooms": size * rng.lognormal(0, 0.1, 900), "homes": size, "x": rng.normal(size=900)}
    )
    assert score(parzen.AutoClassifier, table, table.rooms > table.homes) > 0.93


def test_the_sparse_model_reaches_the_ridge_solution(rng, monkeypatch):
    features = sparse.csr_array(rng.normal(size=(200, 10)).astype(np.float32) / 3)
    targets = features @ rng.normal(size=(10, 2))
    monkeypatch.setattr(sparse_linear, "PATIENCE", 99)
    monkeypatch.setattr(sparse_linear, "MOST_FITS", 1)
    model, _ = sparse_linear.fit_sparse_linear(features, targets, np.empty((200, 0)), np.arange(200) % 4)
    expected = Ridge(sparse_linear.PENALTY).fit(features.toarray(), targets).coef_
    assert_allclose(model.slopes.T, expected, atol=0.02)


def test_the_sparse_model_cannot_memorise_noise(rng):
    features = sparse.random_array((400, 3000), density=0.01, format="csr", dtype=np.float32, rng=0)
    targets = rng.normal(size=(400, 1)) + features[:, :1500].sum(axis=1)[:, None] / 10
    _, outputs = sparse_linear.fit_sparse_linear(features, targets, np.empty((400, 0)), np.arange(400) % 4)
    assert np.mean(outputs * targets) <= 0.15 * outputs.std()


def test_a_rows_neighbours_come_from_the_other_folds(rng):
    points, targets, folds = rng.normal(size=(120, 2)), rng.normal(size=(120, 1)), np.arange(120) % 4
    codes = np.empty((120, 0), np.int64)
    rows, inputs = Rows(points, codes, sparse.csr_array((120, 0))), Inputs(points, points, codes)
    search = FeatureSearch(rows, inputs, targets, targets, np.zeros(2), folds, rng, Workers(1))
    learned, values = search.learn({}, Space(np.arange(2), np.ones(2)))
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    of_others = np.where(folds[:, None] == folds, np.inf, distances)
    assert_allclose(values[:, 0], targets[np.argsort(of_others)[:, :2], 0].mean(axis=1))
    assert_allclose(
        learned(rows, inputs, Workers(1))[:, 0], targets[np.argsort(distances)[:, :2], 0].mean(axis=1)
    )


@pytest.fixture(scope="module")
def prices():
    """Return a model of skewed prices whose noise also grows with the last column, and fresh rows."""
    rng = np.random.default_rng(1)
    X = rng.normal(size=(6000, 3))
    y = 100 * np.exp(X[:, 0] + rng.normal(size=6000) * np.where(X[:, 2] > 0, 0.4, 0.1))
    return parzen.AutoRegressor().fit(X[:2000], y[:2000]), X[2000:], y[2000:]


def test_prices_are_never_negative(prices):
    model, X, _ = prices
    assert min(model.predict(3 * X).min(), model.predict_interval(3 * X, 0.99).min()) >= 0


def test_intervals_hold_in_every_fifth_of_the_rows(prices):
    model, X, y = prices
    low, high = model.predict_interval(X, 0.9).T
    is_held = pd.Series((low <= y) & (y <= high))
    assert is_held.mean() == pytest.approx(0.9, abs=0.025)
    for values in X[:, 0], X[:, 2]:
        assert is_held.groupby(pd.qcut(values, 5, labels=False)).mean().between(0.84, 0.97).all()


def test_quantiles_are_in_order_and_hold_their_shares(prices):
    model, X, y = prices
    shares = [0.05, 0.3, 0.5, 0.9]
    found = model.predict_quantiles(X, shares)
    assert np.diff(found).min() >= 0 and model.predict_quantiles(X, 0.5).shape == (len(X), 1)
    assert_allclose(np.mean(y[:, None] <= found, axis=0), shares, atol=0.035)
    for wrong in 1.5, [], [[0.5]], "half":
        with pytest.raises(ValueError, match="q must be"):
            model.predict_quantiles(X, wrong)


def test_every_kind_of_column_is_stored_without_pickle(tmp_path):
    (table, y), (queries, _) = listings(200, 2), listings(20, 3)
    model, queries = parzen.AutoRegressor().fit(pd.DataFrame(table), y), pd.DataFrame(queries)
    expected = model.predict_interval(queries)
    parzen.save(model, tmp_path / "model")
    for copy in parzen.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(copy.predict_interval(queries), expected)
        assert_array_equal(copy.explain(queries).rows, model.explain(queries).rows)
    assert_allclose(model.predict_interval(queries[3:4]), expected[3:4], rtol=1e-4)


def stacked_of(task, splits, is_forward):
    held_out = cross_validate(task, splits, np.random.default_rng(0), Workers(1), lambda *_: None)
    return held_out, held_out.stack_by_fold(is_forward)


def test_later_rows_do_not_change_the_predictions_of_earlier_ones(rng):
    X = rng.normal(size=(360, 3))
    y = X[:, 0] * X[:, 1] + np.arange(360) / 100 + rng.normal(size=360) / 3
    is_late = np.arange(360) >= 300
    found = []
    for features, target in (X, y), (X + 5 * is_late[:, None], np.where(is_late, 50 * y, y)):
        task = read_task(features, target, time=np.arange(360), is_numeric=True)
        held_out, stacked = stacked_of(task, forward_splits(task, 999, np.random.default_rng(0)), True)
        found.append(
            task.target_scale.restore(stacked.predictions[stacked.is_predicted & (held_out.rows < 300)])
        )
    assert_allclose(*found, atol=1e-3)


def test_importances_cover_every_column_and_see_text_and_missing_cells(rng):
    table = pd.DataFrame(rng.normal(size=(400, 20)))
    is_missing, is_red = rng.random((2, 400)) < 0.4
    table[3] = table[3].mask(is_missing)
    table[20] = [f"{'red' if red else 'blue'} {''.join(rng.choice(list('abcdefg'), 5))}" for red in is_red]
    task = read_task(table, 2 * is_missing + is_red + rng.normal(size=400) / 9, is_numeric=True)
    importances = permutation_importances(*stacked_of(task, shuffled_splits(task, 3, 400, rng), False))
    assert len(importances) == 21 and importances.index[:2].tolist() == [3, 20]
    assert importances.iloc[2] < importances.iloc[1] / 10
