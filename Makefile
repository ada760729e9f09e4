PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint install

demo: .venv/core
	@$(BIN)/lvqfro run examples/hypothyroid.csv --target diagnosis --output out/hypothyroid

test: .venv/dev
	$(BIN)/pytest -n 2 --dist loadfile

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

install: .venv/dev

$(BIN)/uv:
	@echo "Installing into .venv, which takes a minute or two the first time."
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --disable-pip-version-check uv

INSTALL := $(BIN)/uv pip install --quiet --system-certs --compile-bytecode --python $(BIN)/python \
	--constraints constraints.txt --editable

.venv/core: pyproject.toml constraints.txt | $(BIN)/uv
	@$(INSTALL) .
	@touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/uv
	@$(INSTALL) '.[dev]'
	@touch $@ .venv/core
