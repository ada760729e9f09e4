PYTHON ?= python3
NEWEST_PYTHON ?= python3.13
BIN := .venv/bin
EXTRAS := postgres sqlite s3 dask delta duckdb study

.PHONY: demo test test-slow test-lowest test-newest lint install

demo: .venv/core
	@$(BIN)/lvqfro run examples/flights.csv --target arrival --output out/flights --holdout 0.2
	@$(BIN)/python examples/score_flights.py out/flights

test: .venv/dev
	$(BIN)/pytest -n 2 --dist loadfile -m 'not slow'

test-slow: .venv/dev
	$(BIN)/pytest -n 2 --dist loadfile -m slow
	LVQFRO_FULL_TEACHER=1 $(BIN)/pytest -n 2 -m 'not slow' tests/estimators/test_samplers.py tests/tasks/test_guarantees.py tests/synthesis/constraints

# Our own dependencies at their lowest allowed versions, and the test tools at their newest.
test-lowest: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --system-certs --python $(BIN)/python --resolution lowest-direct \
		--no-deps $(EXTRAS:%=--extra %) pyproject.toml --output-file .venv/lowest.txt
	$(call test_in,lowest,$(BIN)/python,.venv/lowest.txt)

test-newest: $(BIN)/uv
	$(call test_in,newest,$(NEWEST_PYTHON),constraints.txt)

define test_in
	$(BIN)/uv venv --quiet --seed --clear --system-certs --python $(2) .venv/$(1)
	$(BIN)/uv pip install --quiet --system-certs --compile-bytecode --python .venv/$(1) \
		--constraints $(3) --editable '.[dev]'
	.venv/$(1)/bin/pytest -n 2 --dist loadfile
endef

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
