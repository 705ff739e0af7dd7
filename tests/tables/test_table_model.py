"""A model from the command line prepares a table's rows in every method that takes any."""

import copy
import inspect
import pickle
from dataclasses import astuple, is_dataclass
from functools import cache

import dask
import dask.dataframe as dd
import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import issparse
from stored_models import TABLE, as_read, table_density, table_model

import parzen
from parzen import plot
from parzen._tables.model import TableModel

pytestmark = pytest.mark.filterwarnings("ignore:No row can be flagged")
KINDS = {
    "knn": parzen.KNeighborsClassifier,
    "parzen": parzen.ParzenClassifier,
    "pnn": parzen.PNNClassifier,
    "auto": parzen.AutoClassifier,
    "density": parzen.KernelDensity,
    "outliers": parzen.DensityOutlierDetector,
}
# The columns are in another order and there is one more, so that unprepared rows cannot pass.
QUERIES = TABLE.iloc[:12, ::-1]
OTHER_ARGUMENTS = {"y": QUERIES.kind, "reject_cost": 0.4, "coverage": 0.9, "random_state": 0}


@cache
def model_of(kind):
    if kind == "density":
        return table_density(["y"])
    if kind == "outliers":
        table = as_read(TABLE, labelled=False, columns=["x", "y"])
        return TableModel(table.schema, parzen.DensityOutlierDetector(0.2).fit(table.features))
    return table_model(kind)


def prepared_queries(model):
    return model.prepared(as_read(TABLE, labelled=True).features[model.schema.names][:12])


def parameters_of(kind, name):
    return list(inspect.signature(getattr(KINDS[kind], name)).parameters)[1:]


PUBLIC_METHODS = [
    (kind, name)
    for kind, estimator in KINDS.items()
    for name, _ in inspect.getmembers(estimator, inspect.isfunction)
    if not name.startswith(("_", "set_", "get_"))
]
ROW_METHODS = [
    (kind, name) for kind, name in PUBLIC_METHODS if parameters_of(kind, name)[:1] in (["X"], ["x"])
]
QUERY_METHODS = [(kind, name) for kind, name in ROW_METHODS if "fit" not in name]


def other_arguments(kind, name):
    return {key: value for key, value in OTHER_ARGUMENTS.items() if key in parameters_of(kind, name)}


def assert_same(found, expected):
    if is_dataclass(expected):
        assert_same(tuple(vars(found).values()), astuple(expected))
    elif isinstance(expected, tuple):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif dask.is_dask_collection(found):
        assert_same(found.compute(scheduler="sync"), expected)
    elif issparse(expected):
        assert_same(found.toarray(), expected.toarray())
    elif np.asarray(expected).dtype.kind == "f":
        assert_allclose(found, expected, rtol=1e-5)
    else:
        assert found.tolist() == expected.tolist()


def test_no_method_that_takes_rows_reaches_the_estimator_unprepared():
    for kind in *KINDS.values(), parzen.AutoRegressor, parzen.KNeighborsRegressor, parzen.ParzenRegressor:
        for name, method in inspect.getmembers(kind, inspect.isfunction):
            takes_rows = {"X", "x"} & set(inspect.signature(method).parameters)
            assert name in vars(TableModel) or name.startswith("_") or not takes_rows


def test_the_other_public_methods_take_no_rows():
    others = {name for _, name in set(PUBLIC_METHODS) - set(ROW_METHODS)}
    assert others == {"conditional", "grid", "level", "marginal", "modes", "quantile", "sample"}
    assert_same(model_of("density").quantile([0.1, 0.5]), model_of("density").estimator.quantile([0.1, 0.5]))
    assert model_of("density").cdf(np.inf) == 1


def test_a_density_from_the_command_line_has_modes_and_a_picture():
    model = model_of("density")
    x, values = plot.density(model, ax=Figure().subplots()).lines[0].get_data()
    assert model.modes()[0, 0] == pytest.approx(x[values.argmax()], abs=x[1] - x[0])


@pytest.mark.parametrize(("kind", "name"), QUERY_METHODS)
def test_every_method_prepares_its_rows(kind, name):
    model = model_of(kind)
    others = other_arguments(kind, name)
    method = getattr(model, name)
    expected = getattr(model.estimator, name)(prepared_queries(model), **others)
    assert_same(method(QUERIES, **others), expected)
    assert_same(method(**{parameters_of(kind, name)[0]: QUERIES}, **others), expected)
    assert_same(method(dd.from_pandas(QUERIES, 2), **others), expected)


@pytest.mark.parametrize(("kind", "name"), sorted(set(ROW_METHODS) - set(QUERY_METHODS)))
def test_new_training_rows_are_prepared_too(kind, name, tmp_path):
    model = copy.deepcopy(model_of(kind))
    bare = copy.deepcopy(model.estimator)
    getattr(bare, name)(prepared_queries(model), QUERIES.kind)
    getattr(model, name)(QUERIES, QUERIES.kind)
    parzen.save(model, tmp_path / "model")
    question = "predict_proba" if hasattr(bare, "classes_") else "score_samples"
    found = getattr(parzen.load(tmp_path / "model"), question)(QUERIES)
    assert_same(found, getattr(bare, question)(prepared_queries(model)))
    with pytest.raises(ValueError, match="in memory"):
        getattr(model, name)(dd.from_pandas(QUERIES, 2), QUERIES.kind)


def test_no_rows_mean_the_training_rows():
    model = model_of("knn")
    assert_same(model.kneighbors(), model.estimator.kneighbors())
    assert_same(model.predict_proba(None), model.estimator.predict_proba(None))
    assert_array_equal(model.loo_errors_, model.estimator.loo_errors_)


def test_chained_calls_and_pickles_keep_the_preparation():
    model = pickle.loads(pickle.dumps(model_of("parzen")))
    assert model.set_params(n_jobs=1) is model
    assert_same(model.predict_proba(QUERIES), model_of("parzen").predict_proba(QUERIES))


def test_a_table_without_names_is_read_by_position():
    model = model_of("knn")
    assert_same(model.predict_proba(TABLE[:12].to_numpy()), model.predict_proba(QUERIES))
