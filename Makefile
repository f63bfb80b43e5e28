PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint ngspice

demo: ngspice
	$(BIN)/cosim sweep studies/scenarios/uav.toml --out results/demo

test: .venv/developing ngspice
	$(BIN)/pytest -n auto --dist worksteal -q

lint: .venv/developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "swipt-cosim needs Python 3.11 or later: run make PYTHON=python3.11")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || sh scripts/system-package.sh venv
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	@touch $@

# torch goes first, so that the extra does not pull in another build of it.
.venv/developing: .venv/installed
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable '.[dev,learn]'
	@touch $@

# The solvers use the library. The tests also run the program, as their independent check.
ngspice: .venv/installed
	@{ command -v ngspice && $(BIN)/python -c 'import netlists; netlists.find_library()'; } >/dev/null 2>&1 \
		|| sh scripts/system-package.sh ngspice
