PYTHON ?= python3
VENV ?= .venv

.PHONY: train test test-slurm lint

train: $(VENV)/.installed
	$(VENV)/bin/python train.py model=efficientnet_b4 task=collision_time $(ARGS)

test: $(VENV)/.installed
	OMP_NUM_THREADS=1 $(VENV)/bin/python -m pytest -q -n auto --maxprocesses 4 --dist worksteal $(ARGS)

test-slurm: $(VENV)/.installed
	PYTHON=$(VENV)/bin/python .ci/slurm $(ARGS)

lint: $(VENV)/.installed
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

$(VENV)/.installed: pyproject.toml
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --editable '.[all]'
	touch $@
