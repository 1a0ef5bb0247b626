PYTHON ?= python3
JOBS ?= 2
BIN := .venv/bin
# The baselines need other releases of our dependencies, so each has an environment of its own. .ci shares the folder.
TOOLS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/unlearn-guard-ci

.PHONY: demo test lint install performance
.DELETE_ON_ERROR:

demo: .venv/product
	$(BIN)/unlearn-guard demo $(ARGS)

test: .venv/development
	$(BIN)/pytest -q --numprocesses $(JOBS) --dist loadfile $(ARGS)

lint: .venv/development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/product

performance: .venv/product $(TOOLS)/litellm/.installed $(TOOLS)/llm-guard/.installed
	$(BIN)/python -m benchmarks.performance --litellm $(TOOLS)/litellm/bin/litellm \
		--llm-guard-python $(TOOLS)/llm-guard/bin/python $(ARGS)

$(TOOLS)/litellm/.installed: PACKAGE := litellm[proxy]==1.108.22
$(TOOLS)/llm-guard/.installed: PACKAGE := llm-guard==0.3.16
$(TOOLS)/%/.installed:
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --no-compile --constraint constraints.txt '$(PACKAGE)'
	echo '$(PACKAGE)' >$@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/product: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --constraint constraints.txt --editable .
	touch $@

.venv/development: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@ .venv/product
