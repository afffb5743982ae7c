PYTHON ?= python3
VENV ?= .venv
LOWEST ?= .venv-lowest

.PHONY: train test test-processes test-slurm test-lowest lint

train: $(VENV)/.installed
	$(VENV)/bin/python train.py model=efficientnet_b4 task=collision_time $(ARGS)

test: $(VENV)/.installed
	OMP_NUM_THREADS=1 $(VENV)/bin/python -m pytest -q -n auto --maxprocesses 4 --dist worksteal $(ARGS)

# Those that start, kill and resume other processes, each of which first imports torch.
test-processes:
	$(MAKE) test ARGS='-m processes $(ARGS)'

test-slurm: $(VENV)/.installed
	PYTHON=$(VENV)/bin/python .ci/slurm $(ARGS)

# The tests in an environment of its own, with the lowest version of each declared dependency.
test-lowest:
	mkdir -p $(LOWEST) && $(PYTHON) .ci/lowest > $(LOWEST)/constraints.txt
	$(MAKE) test test-processes VENV=$(LOWEST) PIP_OPTIONS='--constraint $(LOWEST)/constraints.txt'

lint: $(VENV)/.installed
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports --no-cache

$(VENV)/.installed: pyproject.toml
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install $(PIP_OPTIONS) --editable '.[all]'
	touch $@
