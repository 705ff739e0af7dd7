PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test lint install-check bench

demo: .venv/.runtime
	$(BIN)/parzen evaluate example:digits
	$(BIN)/parzen report example:wine --goal 0.95 -o report.html

test: .venv/.dev
	$(BIN)/pytest -q -n auto --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install-check: .venv/.dev
	bash .ci/install-check $(BIN)/python

# A missed target does not stop the other benchmarks.
bench: .venv-bench/.ready
	-.venv-bench/bin/python benchmarks/speed.py --chart .venv-bench/speed.png
	for name in peak scaling startup bandwidths bayes real_tables auto_cost streaming \
			cluster_speed cluster_memory shard_rates; do \
		.venv-bench/bin/python benchmarks/$$name.py; done

.venv-bench/.ready: pyproject.toml benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install -q -e ".[all]" -r benchmarks/requirements.txt
	touch $@

.venv/.runtime: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/.dev: .venv/.runtime
	$(BIN)/pip install -q -e ".[dev]"
	touch $@
