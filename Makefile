PYTHON ?= python3
BIN := .venv/bin
# A folder of tables for `make bench`; without one, generated tables are used.
TABLES ?=

.PHONY: install demo test lint generated bench clean

install: .venv/installed

.venv/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	$(BIN)/python -m compileall -q kb
	touch $@

.venv/developing: .venv/installed
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

# Only `lint` needs Node. package.json pins each tool, so there is no lock file.
node_modules/.installed: package.json
	npm install --silent --no-package-lock --ignore-scripts
	touch $@

demo: install
	@PATH="$(CURDIR)/$(BIN):$$PATH" sh examples/demo.sh

# The kernels are compiled first, so that the workers do not each compile the same ones.
test: .venv/developing
	$(BIN)/kb compile
	$(BIN)/python -m pytest --quiet --numprocesses auto --maxprocesses 4 --dist worksteal

lint: .venv/developing node_modules/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	node_modules/.bin/biome lint --error-on-warnings
	node_modules/.bin/tsc

# Rewrites schemas/ and docs/commands.md from the code.
generated: .venv/developing
	$(BIN)/python -m tests.generated

# The peers get an environment of their own, so that they never hold back our versions.
.venv-peers/installed: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet --requirement $<
	touch $@

bench: .venv/developing .venv-peers/installed
	$(BIN)/python -m benchmarks --peers .venv-peers/bin/python $(TABLES)

clean:
	rm -rf .venv .venv-peers node_modules build dist
