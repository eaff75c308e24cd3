PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/has-example
	$(BIN)/python -m examples.flights.demo

# Many tests start mlci afresh, and may not write bytecode themselves.
test: .venv/has-dev
	$(BIN)/python -m compileall -q mlci
	$(BIN)/python -m pytest -n auto --dist worksteal

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Each peer gets an environment of its own; SystemDS also needs Java.
bench: export DO_NOT_TRACK := 1
bench: export WHYLOGS_NO_ANALYTICS := True
bench: .venv/has-bench
	$(BIN)/python benchmarks/data_checks.py
	$(BIN)/python benchmarks/commands.py
	$(BIN)/python benchmarks/csv_files.py
	$(BIN)/python benchmarks/scale.py .venv/scale --rows 20000000
	$(BIN)/python benchmarks/labels.py
	$(BIN)/python benchmarks/assertions.py
	$(BIN)/python benchmarks/drift.py speed
	$(BIN)/python benchmarks/drift.py delay
	$(BIN)/python -m benchmarks.serving cost "$$($(BIN)/python benchmarks/peers.py whylogs)"
	$(BIN)/python benchmarks/fairness.py "$$($(BIN)/python benchmarks/peers.py aequitas)"
	$(BIN)/python benchmarks/slices.py "$$($(BIN)/python benchmarks/peers.py slices)"

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@
