"""The base models: gradient boosting, a linear model and a sparse additive one.

They do well where neighbours do badly: where a few of many columns matter through thresholds, where the
signal is spread over many columns, and where a category has many levels. They also define a *supervised
embedding*, which is a view for the neighbour learners: each column is weighted by its importance to the base
models, and the additive model's outputs are further features.

They are fitted in stages, in `fitting.py`. A linear model of any n-grams (`sparse_linear.py`) adds its
outputs to the inputs (`inputs.py`). The additive model is fitted on those, and shows which further features
are worth learning (`learned.py`). Boosting sees them all. A skewed target is also learned as a logarithm
(`link.py`). The result is in `models.py`, and its form in a model file in `stored.py`.
"""
