PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs installs everything ngspice

demo: ngspice
	$(BIN)/cosim sweep studies/scenarios/uav.toml --out results/demo

test: .venv/developing ngspice
	$(BIN)/pytest -n auto --dist worksteal -q

lint: .venv/developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# With SPHINXOPTS='-D plot_gallery=0' the gallery's scripts are not run. One is run again only
# once it has changed, or after docs/generated is deleted.
docs: .venv/developing ngspice
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --doctree-dir build/doctrees $(SPHINXOPTS) docs build/site

installs: .venv/developing ngspice
	$(BIN)/python scripts/check_installs.py

# What the last few tests need, which skip without it. ns-3's bindings take minutes to compile.
everything: .venv/developing
	@command -v c++ >/dev/null || sh scripts/system-package.sh compiler
	@{ kpsewhich booktabs.sty && kpsewhich lmodern.sty && command -v pdftotext; } >/dev/null 2>&1 \
		|| sh scripts/system-package.sh latex
	$(BIN)/pip install --quiet --editable '.[ns3]'
	$(BIN)/python -c 'import cppyy'
	$(BIN)/python scripts/fetch_sky130.py

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "swipt-cosim needs Python 3.11 or later: run make PYTHON=python3.11")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || sh scripts/system-package.sh venv
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	$(BIN)/python -m compileall -q netlists link learning cosim studies
	@touch $@

# torch goes first, so that the extra does not pull in another build of it.
.venv/developing: .venv/installed
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable '.[dev,docs,learn,cluster,swarm,video]'
	@touch $@

# The solvers use the library. The tests also run the program, as their independent check.
ngspice: .venv/installed
	@{ command -v ngspice && $(BIN)/python -c 'import netlists; netlists.find_library()'; } >/dev/null 2>&1 \
		|| sh scripts/system-package.sh ngspice
