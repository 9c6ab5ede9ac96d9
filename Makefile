PYTHON ?= python3

.PHONY: demo test test-engines lint docs clean

demo: .venv-demo/ready
	.venv-demo/bin/boostrank bench

# Tests run in parallel, so idle OpenMP threads must sleep, not spin.
test: .venv-test/ready
	OMP_WAIT_POLICY=passive .venv-test/bin/python -m pytest -n auto --maxprocesses 4 --dist loadfile $(ARGS)

# The exports, on the search engines themselves. It needs Java 17, Maven and micromamba.
# OpenSearch runs too if OPENSEARCH_LTR_PLUGIN is the zip of its plugin, for the version below.
ENGINES = build/engines
SOLR_VERSION = 9.10.1
OPENSEARCH_VERSION = 3.5.0
ELAND_VERSION = 9.2.0
ELASTICSEARCH_CLIENT_VERSION = 9.6.2
LIVE = solr libraries eland $(if $(OPENSEARCH_LTR_PLUGIN),opensearch)
SOLR = $(ENGINES)/solr-$(SOLR_VERSION)
OPENSEARCH = $(ENGINES)/opensearch-$(OPENSEARCH_VERSION)
ELAND = $(ENGINES)/eland-$(ELAND_VERSION)

test-engines: .venv-test/ready $(SOLR)/ready $(ENGINES)/jars/ready $(ELAND)/ready \
		$(if $(OPENSEARCH_LTR_PLUGIN),$(OPENSEARCH)/ready)
	OMP_WAIT_POLICY=passive SOLR_PREFIX=$(SOLR) OPENSEARCH_PREFIX=$(OPENSEARCH) \
		ENGINE_JARS=$(ENGINES)/jars PYTHONPATH=$(ELAND) \
		.venv-test/bin/python -m pytest $(LIVE:%=tests/engines/live/on_%.py) $(ARGS)

$(SOLR)/ready:
	rm -rf $(@D)
	micromamba create --quiet --yes --no-deps --prefix $(CURDIR)/$(@D) -c conda-forge apache-solr=$(SOLR_VERSION)
	touch $@

$(OPENSEARCH)/ready:
	rm -rf $(@D)
	micromamba create --quiet --yes --prefix $(CURDIR)/$(@D) -c conda-forge opensearch=$(OPENSEARCH_VERSION) openjdk=21
	touch $@

$(ENGINES)/jars/ready: tests/engines/live/pom.xml
	rm -rf $(@D)
	mvn --batch-mode --quiet --file $< dependency:copy -DoutputDirectory=$(CURDIR)/$(@D)
	touch $@

# eland would downgrade pandas, so it stays out of the environment.
$(ELAND)/ready: | .venv-test/ready
	rm -rf $(@D)
	.venv-test/bin/python -m pip install --quiet --disable-pip-version-check --target $(@D) elasticsearch==$(ELASTICSEARCH_CLIENT_VERSION)
	.venv-test/bin/python -m pip install --quiet --disable-pip-version-check --target $(@D) --no-deps eland==$(ELAND_VERSION)
	touch $@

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
