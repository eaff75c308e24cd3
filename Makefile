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
# For a part: make bench ARGS="drift --size 1000000 --through polars"
bench: .venv/has-bench
	$(BIN)/python -m benchmarks.speed $(ARGS)
	$(if $(ARGS),,$(BIN)/python benchmarks/commands.py)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@
