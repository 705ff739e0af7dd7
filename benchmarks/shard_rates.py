"""What one core does with one shard of rows that have no structure: the worst case for pruning."""

from timeit import timeit

import numpy as np

from parzen import KernelDensity, NearestNeighbors

X, Q = np.split(np.random.default_rng(0).normal(size=(2_002_000, 16)), [2_000_000])
for model, method in (NearestNeighbors(10), "kneighbors"), (KernelDensity(1.0), "score_samples"):
    ask = getattr(model.set_params(n_jobs=1).fit(X[:100_000]), method)
    ask(Q)  # Loads the kernels.
    indexing = timeit(lambda: (model.fit(X), ask(Q[:16])), number=1)  # noqa: B023
    querying = timeit(lambda: ask(Q), number=1) / len(Q)  # noqa: B023
    print(f"{model}: {indexing:.1f} s to index {len(X):,} rows, {querying * 1000:.2f} ms a query")
