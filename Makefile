PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint mutation docs bench scaling agreement clean

demo: .venv/has-regfit
	$(BIN)/regfit fit sample_data/cherry_blossom.csv --y bloom_doy --x temp_feb,temp_mar
	$(BIN)/regfit select sample_data/cherry_blossom.csv --y bloom_doy --method all-subsets

test: lint
	$(BIN)/pytest -q -n auto

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

mutation: .venv/has-dev
	$(BIN)/python tests/mutation/mutate.py $(ARGS)

docs: .venv/has-dev
	$(BIN)/python tests/cli/manual.py
	$(BIN)/python tests/cli/combinations.py

bench scaling agreement: .venv/has-bench
	$(BIN)/python -m compileall -q src
	$(BIN)/python -m benchmarks$(if $(filter bench,$@),,.$@) $(ARGS)

clean:
	rm -rf .venv .bench .mutation dist

.venv/has-regfit: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/has-dev .venv/has-bench: .venv/has-%: .venv/has-regfit
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
