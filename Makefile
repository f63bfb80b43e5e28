PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint install ngspice

demo: install
	$(BIN)/cosim sweep studies/scenarios/uav.toml --out results/demo

test: install
	$(BIN)/pytest -n auto -q

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed ngspice

.venv/installed: pyproject.toml
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "swipt-cosim needs Python 3.11 or later: run make PYTHON=python3.11")'
	$(PYTHON) -c 'import ensurepip' 2>/dev/null || sh scripts/system-package.sh venv
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

ngspice: .venv/installed
	@$(BIN)/python -c 'import netlists; netlists.find_library()' 2>/dev/null || sh scripts/system-package.sh ngspice
