PYTHON ?= python3

.PHONY: demo test lint docs clean

demo: .venv-demo/ready
	.venv-demo/bin/boostrank bench

# Tests run in parallel, so idle OpenMP threads must sleep, not spin.
test: .venv-test/ready
	OMP_WAIT_POLICY=passive .venv-test/bin/python -m pytest -n auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: .venv-test/ready
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy

# The source folder is the whole repository, so the pages' relative links work in the site too.
docs: .venv-test/ready
	.venv-test/bin/python -m sphinx --fail-on-warning --fresh-env --quiet --conf-dir docs . build/docs
	@echo "The manual is at build/docs/index.html"

clean:
	rm -rf .venv-demo .venv-test build

EXTRAS_demo = xgboost-cpu,plot
EXTRAS_test = test,lint,docs

.venv-%/ready: pyproject.toml
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/python -m pip install --quiet --disable-pip-version-check --editable ".[$(EXTRAS_$*)]"
	touch $@
