# Needs only Python 3.11 or later. Each target makes the environment, and adds what it uses.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PENGUINS := examples/penguins.csv

.PHONY: demo run-demo learn test test-oldest lint bench

demo: $(VENV)/.has-gramian
	@$(MAKE) --no-print-directory run-demo

# The demo alone, with whatever is installed in VENV.
run-demo:
	$(BIN)/gramian regress $(PENGUINS) --target body_mass_g
	@echo
	$(BIN)/gramian classify $(PENGUINS) --target species
	@echo
	$(BIN)/gramian reduce $(PENGUINS) --ignore year
	@echo
	$(BIN)/gramian cluster $(PENGUINS)

learn: $(VENV)/.has-book
	$(BIN)/gramian learn $(ARGS)

test: $(VENV)/.has-test
	$(BIN)/pytest $(ARGS)

# The tests on the lowest version of each dependency that pyproject.toml allows.
test-oldest:
	@mkdir -p $(VENV)-oldest
	sed -nE 's/.*"([a-z0-9-]+)(\[.*\])?>=([0-9.]+)".*/\1==\3/p' pyproject.toml > $(VENV)-oldest/pins
	PIP_CONSTRAINT=$(VENV)-oldest/pins NUMBA_CACHE_DIR=$(abspath $(VENV)-oldest/cache) \
		$(MAKE) test VENV=$(VENV)-oldest

lint: $(VENV)/.has-lint $(VENV)/.has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.has-bench
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"gramian needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-gramian: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(addprefix $(VENV)/.has-,book test lint bench): $(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@ $(VENV)/.has-gramian
