PYTHON ?= python3
VENV ?= .venv

.PHONY: train test lint

train: $(VENV)/.installed
	$(VENV)/bin/python train.py model=efficientnet_b4 task=collision_time $(ARGS)

test: $(VENV)/.installed
	$(VENV)/bin/python -m pytest -q $(ARGS)

lint: $(VENV)/.installed
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

$(VENV)/.installed: pyproject.toml
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --editable '.[all]'
	touch $@
