PYTHON ?= python3
BIN := .venv/bin

.PHONY: serve test test-deep soak lint openapi bench

serve: .venv/compiled
	$(BIN)/manyway serve

test: .venv/installed-dev .venv/compiled
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --ignore tests/deep

# These need PostgreSQL and Chromium installed, and start an S3 server and a Dask cluster.
test-deep: .venv/installed-dev .venv/compiled
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile tests/deep

soak: .venv/installed-dev .venv/compiled
	$(BIN)/python -m tests.soak
	$(BIN)/python -m tests.soak --shared

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

openapi: .venv/installed
	$(BIN)/python -c "import json, pathlib; from manyway.api.app import openapi_document; \
	pathlib.Path('openapi/openapi.json').write_text(json.dumps(openapi_document(), indent=2) + '\n')"

bench: .venv/installed-dev .venv/compiled .venv-peers/installed
	$(BIN)/python -m benchmarks --only '$(ONLY)' $(if $(CHART),--chart $(CHART))

# Compiled here so that no training job waits for it, and afresh because Numba notices a change only in the
# file of a function, not in those of the functions it calls.
.venv/compiled: .venv/installed $(wildcard app/manyway/engine/*.py)
	rm -f app/manyway/engine/__pycache__/*.nb[ci]
	$(BIN)/python -c "from manyway.engine.warm_up import warm_up; warm_up()"
	touch $@

.venv/installed: pyproject.toml
	@$(PYTHON) -c "import sys; sys.version_info >= (3, 11) or sys.exit('Manyway needs Python 3.11 or newer: add PYTHON=python3.11 to the make command.')"
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/python -m pip install --editable ".[dev]"
	touch $@

.venv-peers/installed: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --requirement $<
	touch $@
