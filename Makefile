PYTHON ?= python3
BIN := .venv/bin
PINNED := -q --disable-pip-version-check -c constraints.txt

.PHONY: demo install test test-slow lint generate benchmark

demo: .venv/.analyze  ## Diagnose a bundled recording of real daemons
	$(BIN)/condor-triage analyze examples/hung-shadows.tar.xz --timezone UTC

install: .venv/.live  ## Everything that watch and the services need

test: .venv/.dev
	$(BIN)/pytest -q -n 2 --dist loadfile --durations 10

test-slow: .venv/.dev  ## Hours of real daemons and brokers
	$(BIN)/pytest -m slow

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

generate: .venv/.dev  ## schemas/, docs/kinds.md and docs/configuration.md, from the code
	$(BIN)/python -m tools.generate

benchmark: .venv/.dev
	$(BIN)/python -m benchmarks $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.analyze: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install $(PINNED) -e .
	@touch $@

.venv/.live: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install $(PINNED) -e '.[live,s3]'
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install $(PINNED) -e '.[live,s3,dev]'
	@touch $@
