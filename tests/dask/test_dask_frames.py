"""Data frames as Dask's optimiser and shuffles hand them over, with a cluster and without."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from clusters import a_shard_for_each_chunk, client  # noqa: F401
from numpy.testing import assert_allclose, assert_array_equal

from parzen import KernelDensity, KNeighborsClassifier, NearestNeighbors, ParzenClassifier

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame(RNG.normal(size=(2000, 17))).add_prefix("c").assign(id=RNG.permutation(2000))
LABELS = pd.DataFrame({"id": ROWS.id, "y": np.where(ROWS.c0 > 0, "up", "down"), "w": 1 + (ROWS.c1 > 0)})
FEATURES = ["c0", "c1", "c2"]


@pytest.fixture(params=["cluster", "local"])
def scheduler(request, client):  # noqa: F811
    local = {"scheduler": "threads", "dataframe.shuffle.method": "disk"}
    with dask.config.set(local if request.param == "local" else {}):
        yield


@pytest.fixture
def stored(tmp_path):
    dd.from_pandas(ROWS, npartitions=8).to_parquet(tmp_path / "rows")
    return dd.read_parquet(tmp_path / "rows")


def merged(rows):
    return rows.merge(dd.from_pandas(LABELS.sample(frac=1, random_state=0), npartitions=5), on="id")


@pytest.mark.usefixtures("scheduler")
@pytest.mark.parametrize("then", [lambda f: f, lambda f: f.sort_values("w"), lambda f: f.persist()])
def test_rows_keep_their_labels_after_a_shuffle(stored, then):
    frame = then(merged(stored))
    model = KNeighborsClassifier(1).fit(frame[FEATURES], frame.y, frame.w)
    assert_array_equal(model.predict(ROWS[FEATURES]), LABELS.y)
    assert model.score(frame[FEATURES], frame.y, frame.w) == 1


@pytest.mark.usefixtures("scheduler")
def test_labels_from_another_shuffle_are_refused(stored):
    frame = merged(stored)
    for X, y in (frame[FEATURES].values, frame.w.values), (frame[FEATURES], LABELS.y.to_numpy()):
        with pytest.raises(ValueError, match="same shuffle"):
            KNeighborsClassifier(1).fit(X, y)


@pytest.mark.usefixtures("scheduler")
def test_a_few_columns_of_a_parquet_folder(stored):
    assert NearestNeighbors().fit(stored[FEATURES]).kneighbors(ROWS[FEATURES][7:8])[1][0, 0] == 7
    model = KNeighborsClassifier(1).fit(stored[FEATURES], stored.id % 2)
    assert_array_equal(model.predict(stored[FEATURES]).compute(), ROWS.id % 2)


def test_times_keep_their_unit():
    days = pd.DataFrame({"t": pd.date_range("2024-01-01", periods=50, unit="s")})
    model = NearestNeighbors(1).fit(dd.from_pandas(days, npartitions=3))
    assert model.kneighbors(days.astype("M8[ns]")[7:8])[1].tolist() == [[7]]


def test_long_ties_are_voted_and_explained_as_on_one_machine():
    table = (ROWS[FEATURES] > 0).astype(float).assign(y=np.where(ROWS.c3 > 1, "rare", "common"))
    frame = dd.from_pandas(table, npartitions=4)
    spread, local = (KNeighborsClassifier(priors="uniform").fit(t[FEATURES], t.y) for t in (frame, table))
    assert_allclose(spread.predict_proba(None), local.predict_proba(None))
    assert_array_equal(*(model.explain(table[FEATURES][:9]).rows for model in (spread, local)))


def test_a_sample_of_shards_keeps_rare_classes_and_heavy_rows(monkeypatch):
    monkeypatch.setattr("parzen._data.samples.SAMPLED_ROWS", (500, 500))
    rng = np.random.default_rng(0)
    y = np.arange(20_000) >= 19_990
    table = pd.DataFrame(rng.normal(size=(20_000, 2)) + 2.5 * y[:, None], columns=["a", "b"]).assign(y=y)
    frame = dd.from_pandas(table.assign(w=np.where(y, 1.5, 1e-5)), npartitions=4)
    fresh = pd.DataFrame(rng.normal(2.5, 1, (300, 2)), columns=["a", "b"])
    assert ParzenClassifier(priors="uniform").fit(frame[["a", "b"]], frame.y).predict(fresh).mean() > 0.8
    level = KernelDensity("nrd0").fit(frame[["a"]], sample_weight=frame.w).bandwidth_
    assert level == pytest.approx(
        KernelDensity("nrd0").fit(table[["a"]], None, np.where(y, 1.5, 1e-5)).bandwidth_, rel=0.5
    )


@pytest.mark.usefixtures("scheduler")
def test_partitions_that_are_mixed_at_random_are_refused_until_persisted():
    rows = dd.from_pandas(ROWS[FEATURES].assign(y=LABELS.y), npartitions=3)
    frame = rows.map_partitions(lambda part: part.sample(frac=1, ignore_index=True))
    with pytest.raises(ValueError, match="another order"):
        KNeighborsClassifier(1).fit(frame[FEATURES], frame.y)
    kept = frame.persist()
    model = KNeighborsClassifier(1).fit(kept[FEATURES], kept.y)
    assert_array_equal(model.predict(kept[FEATURES]).compute(), kept.y.compute())
    for queries in frame[FEATURES], frame[FEATURES].to_dask_array(lengths=True):
        with pytest.raises(ValueError, match="another order"):
            model.predict(queries).compute()


@pytest.mark.usefixtures("scheduler")
def test_lazy_answers_to_a_shuffle_are_refused_until_it_is_persisted(stored):
    model = KNeighborsClassifier(1).fit(ROWS[FEATURES], LABELS.y)
    with pytest.raises(ValueError, match="Persist"):
        model.predict(merged(stored)[FEATURES])
    kept = merged(stored).persist()
    assert_array_equal(model.predict(kept[FEATURES]).compute(), kept.y.compute())


def test_a_model_does_not_follow_a_file_that_changes(tmp_path, monkeypatch):
    monkeypatch.setattr("parzen._dask.scheduler.KEPT_BYTES", 0)
    X = ROWS.to_numpy()
    np.save(path := tmp_path / "rows.npy", X)
    with dask.config.set(scheduler="threads"):
        model = NearestNeighbors(1).fit(da.from_delayed(dask.delayed(np.load)(path), X.shape, float))
        assert model.kneighbors(X[:1])[1].tolist() == [[0]]
        np.save(path, X[::-1])
        with pytest.raises(ValueError, match="source has changed"):
            model.kneighbors(X[:1])


@pytest.mark.usefixtures("scheduler", "a_shard_for_each_chunk")
@pytest.mark.parametrize("scored", [100_000, 700], ids=["all scored", "a sample scored"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32], ids=["copies", "near copies"])
def test_level_leaves_out_copies_in_other_shards(dtype, scored, monkeypatch):
    monkeypatch.setattr("parzen._estimators.density.calibration.CALIBRATION_ROWS", scored)
    X, fresh = np.random.default_rng(0).normal(size=(2, 1000, 6))
    model = KernelDensity(0.5).fit(da.from_array(np.r_[X, X.astype(dtype)], chunks=(1000, 6)))
    assert np.mean(model.pdf(fresh) >= model.level(0.9)) == pytest.approx(0.9, abs=0.04)
