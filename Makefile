PYTHON ?= python3

.PHONY: demo test lint clean

demo: .venv-demo/ready
	.venv-demo/bin/boostrank bench

# Tests run in parallel, so idle OpenMP threads must sleep, not spin.
test: .venv-test/ready
	OMP_WAIT_POLICY=passive .venv-test/bin/python -m pytest -n auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: .venv-test/ready
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy

clean:
	rm -rf .venv-demo .venv-test

EXTRAS_demo = xgboost-cpu
EXTRAS_test = test,lint

.venv-%/ready: pyproject.toml
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/python -m pip install --quiet --disable-pip-version-check --editable ".[$(EXTRAS_$*)]"
	touch $@
