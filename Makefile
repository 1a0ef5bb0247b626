PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint install
.DELETE_ON_ERROR:

demo: .venv/product
	$(BIN)/unlearn-guard demo $(ARGS)

test: .venv/development
	$(BIN)/pytest -q $(ARGS)

lint: .venv/development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/product

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/product: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --constraint constraints.txt --editable .
	touch $@

.venv/development: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@ .venv/product
