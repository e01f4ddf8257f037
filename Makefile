PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-slow test-long lint benchmark corpus evidence

# The rule is unsound, so hlocheck's exit code 1 is the demo's success.
demo: $(BIN)/hlocheck
	$(BIN)/hlocheck verify rules/log_pow.rule; test $$? -eq 1

# Hundreds of workers start, and each would compile the source if Python is set to write no bytecode.
PYTEST = $(BIN)/python -m compileall -q hlocheck && $(BIN)/pytest -q -n auto --maxprocesses 8 --dist worksteal

test: $(VENV)/installed
	$(PYTEST) -m 'not slow and not long'

# The judges, and the tests that read XLA's source from HLOCHECK_XLA.
test-slow: $(VENV)/installed
	$(PYTEST) -m 'slow and not long'

test-long: $(VENV)/installed
	$(PYTEST) -m long

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

benchmark: $(VENV)/installed
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/rule_growth.py
	$(BIN)/python benchmarks/module_growth.py
	$(BIN)/python benchmarks/against_z3.py
	$(BIN)/python benchmarks/confirmation.py
	$(BIN)/python benchmarks/tensor_ranks.py
	$(BIN)/python benchmarks/explain_model.py

# HLOCHECK_XLA names a clone of XLA.
corpus: $(VENV)/installed
	$(BIN)/python corpus/regenerate.py

# On the GPU too, if JAX has one.
evidence: $(VENV)/installed
	$(BIN)/python corpus/record.py

# The demo needs neither TensorFlow nor the tools of the tests, which take most of the time to install.
$(BIN)/hlocheck: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
