PYTHONS := $(or $(PYTHON),python3 python3.14 python3.13 python3.12 python3.11)
USABLE := -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 11))' 2>/dev/null
BIN := .venv/bin
PINNED := -q --disable-pip-version-check -c constraints.txt

.PHONY: demo install test test-slow lint generate benchmark packages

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

packages: .venv/.live  ## A deb for Debian 13 and an RPM for EL9, into dist/; needs nfpm
	$(BIN)/python -m tools.packages

# An environment that an older Python left behind is replaced.
.venv/.python:
	@$(BIN)/python $(USABLE) && [ -x $(BIN)/pip ] && exit; \
	for python in $(PYTHONS); do $$python $(USABLE) && exec $$python -m venv --clear .venv; done; \
	echo 'condor-triage needs Python 3.11 or later with venv: `dnf install python3.11` or `apt install python3-venv`' >&2; \
	exit 2
	@touch $@

.venv/.analyze: pyproject.toml constraints.txt | .venv/.python
	$(BIN)/pip install $(PINNED) -e .
	@touch $@

.venv/.live: pyproject.toml constraints.txt | .venv/.python
	$(BIN)/pip install $(PINNED) -e '.[live,s3]'
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | .venv/.python
	$(BIN)/pip install $(PINNED) -e '.[live,s3,dev]'
	@touch $@
