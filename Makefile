PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: install demo test lint api

install: .venv/installed

.venv/installed: .python-version requirements.txt setup.cfg
	$(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/python tools/demo.py

test: install
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

api: install
	$(BIN)/pdoc --docformat google --math --output-directory site mmda.apis mmda.models mmda.engine mmda.evaluation mmda.analysis mmda.structures
