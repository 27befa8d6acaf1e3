PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test lint

$(VENV)/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch $@

demo: export BOOKWHEEL_HOME = .demo
demo: $(VENV)/installed
	$(BIN)/bookwheel ingest data/docs
	$(BIN)/bookwheel search "How much notice do I have to give if I resign?" -k 1
	$(BIN)/bookwheel search "Why was the booking API slow in March?" -k 2
	$(BIN)/bookwheel search "What does a bicycle cost on the Holm route?" -k 2 --explain

test: $(VENV)/installed
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: $(VENV)/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
