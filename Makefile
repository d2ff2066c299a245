PYTHON ?= python3
NAME ?= coin_bias
BIN := .venv/bin
PYTEST := $(BIN)/python -m pytest -q -n auto --dist worksteal

.PHONY: study test test-long lint bench gallery schema compiled

study: .venv/installed
	@$(BIN)/python -m simulator run "$(NAME)" $(ARGS)

test: .venv/installed-dev compiled
	$(PYTEST) -m "not long" $(ARGS)

test-long: .venv/installed-dev compiled
	$(PYTEST) -m long $(ARGS)

lint: .venv/installed-dev
	$(BIN)/python -m ruff check .
	$(BIN)/python -m ruff format --check .
	$(BIN)/python -m mypy

bench: .venv/installed-dev compiled
	$(BIN)/python benchmarks/bench.py $(ARGS)

gallery: .venv/installed
	$(BIN)/python docs/gallery.py

schema: .venv/installed
	$(BIN)/python -m simulator.config.schema > configs/schema.json

compiled: .venv/installed-dev
	@$(BIN)/python -m compileall -q simulator

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@$(BIN)/python -m compileall -q simulator
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	@touch $@ .venv/installed
