"""Small models of every kind, and the record of them that each version of the file format keeps.

    python tests/io/stored_models.py

writes the files and answers that `models/<version>` lacks. It never changes those that are there.
"""

import json
import warnings
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import parzen
from parzen._app.analysis.tuning import tune
from parzen._app.analysis.unlabelled import estimate_density
from parzen._io.models import container
from parzen._io.tables.options import Options
from parzen._io.tables.table import read_table

MODELS = Path(__file__).parent / "models"
RANDOM = np.random.default_rng(0)
Y = np.array(["a", "b", "c"])[np.arange(45) % 3]
X = (RANDOM.normal(size=(45, 2)) + (Y == "a")[:, None]).round(2)
COUNTS = np.r_[0, RANDOM.integers(1, 4, 44)]
TABLE = pd.DataFrame({"x": X[:, 0], "y": 1000 * X[:, 1], "site": RANDOM.choice(["N", "S"], 45), "kind": Y})
QUERIES = [[-0.29, 1.57], [-0.43, -0.74]]
TABLE_QUERIES = {"site": ["N", "W"], "x": [0.5, -1.0], "y": [1000, -500]}


def as_read(frame, **named):
    """Return a data frame as the command line reads it from a file."""
    with TemporaryDirectory() as folder:
        frame.to_csv(f"{folder}/table.csv", index=False)
        return read_table(f"{folder}/table.csv", Options(), **named)


def table_classifier(method):
    return next(tune(as_read(TABLE, labelled=True), [method], 0, lambda *_: None)).model


def table_density(columns):
    return estimate_density(as_read(TABLE, labelled=False, columns=columns), "auto", "gaussian")


@cache
def fitted_models():
    """Return the models by name. Between them they fill every optional part of a state."""
    density = parzen.KernelDensity("loo", parzen.windows.Gaussian(), adaptive=True)
    knn = parzen.KNeighborsClassifier("auto", metric=parzen.metrics.Minkowski(3))
    with warnings.catch_warnings(action="ignore"):
        return {
            "kernel-density": density.fit(X, sample_weight=COUNTS),
            "k-neighbors-density": parzen.KNeighborsDensity().fit(X),
            "density-outlier-detector": parzen.DensityOutlierDetector().fit(X),
            "nearest-neighbors": parzen.NearestNeighbors(2).fit(X),
            "parzen-classifier": parzen.ParzenClassifier(priors={"a": 0.5, "b": 0.3, "c": 0.2}).fit(X, Y),
            "pnn-classifier": parzen.PNNClassifier().partial_fit(X, Y, classes=["a", "b", "c", "d"]),
            "k-neighbors-classifier": knn.fit(X, Y.astype(object)),
            "auto-classifier": parzen.load(MODELS / "1" / "auto-every-rule.parzen"),
            "table-auto": table_classifier("auto"),
            "table-knn": table_classifier("knn"),
        }


def queries_for(name):
    return TABLE_QUERIES if name.startswith("table") else QUERIES


def answers(model, queries):
    method = next(
        name
        for name in ("predict_proba", "score_samples", "predict", "kneighbors", "radius_neighbors_graph")
        if hasattr(model, name)
    )
    found = getattr(model, method)(pd.DataFrame(queries) if isinstance(queries, dict) else queries)
    return found.toarray() if hasattr(found, "toarray") else np.array(found)


def recorded_answers(folder):
    path = folder / "answers.json"
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


if __name__ == "__main__":
    folder = MODELS / str(container.VERSION)
    folder.mkdir(exist_ok=True)
    recorded = recorded_answers(folder)
    for name, model in fitted_models().items():
        if name not in recorded:
            parzen.save(model, folder / f"{name}.parzen")
            queries = queries_for(name)
            recorded[name] = {"queries": queries, "answers": answers(model, queries).round(8).tolist()}
    lines = [f"  {json.dumps(name)}: {json.dumps(entry)}" for name, entry in recorded.items()]
    (folder / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
