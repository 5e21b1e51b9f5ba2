PYTHON ?= python3
BIN := .venv/bin

.PHONY: serve test lint openapi

serve: .venv/installed
	$(BIN)/manyway serve

test: .venv/installed-dev
	$(BIN)/pytest

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

openapi: .venv/installed
	$(BIN)/python -c "import json, pathlib; from manyway.api.app import openapi_document; \
	pathlib.Path('openapi/openapi.json').write_text(json.dumps(openapi_document(), indent=2) + '\n')"

# The solvers are compiled here, once, so that the first training job does not wait for it.
.venv/installed: pyproject.toml
	@$(PYTHON) -c "import sys; sys.version_info >= (3, 11) or sys.exit('Manyway needs Python 3.11 or newer: add PYTHON=python3.11 to the make command.')"
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --editable .
	$(BIN)/python -c "from manyway.engine.warm_up import warm_up; warm_up()"
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/python -m pip install --editable ".[dev]"
	touch $@
