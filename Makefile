PYTHON ?= python3
BIN := .venv/bin

.PHONY: serve test test-deep soak lint openapi bench compile

serve: compile
	$(BIN)/manyway serve

test: .venv/installed-dev compile
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --ignore tests/deep

# These need PostgreSQL and Chromium installed, and start an S3 server and a Dask cluster.
test-deep: .venv/installed-dev compile
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile tests/deep

soak: .venv/installed-dev compile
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

bench: .venv/installed-dev compile .venv-peers/installed
	$(BIN)/python -m benchmarks --only '$(ONLY)' $(if $(CHART),--chart $(CHART)) $(if $(BOOSTERS),--boosters $(BOOSTERS))

# So that no training job waits for the compiler. With the code already on disk, this takes seconds.
compile: .venv/installed
	$(BIN)/python -c "from manyway.engine.warm_up import warm_up; warm_up()"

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
