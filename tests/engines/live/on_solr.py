"""Solr, with its ranking module, gives every document the ranker's score."""

import json

import numpy as np
import pytest

from tests.engines.cases import HOSTS, NUMERIC, export_case, ranker_for
from tests.engines.live.manual import recipe, run_recipe
from tests.engines.live.servers import Client, free_port, installed, running

SCHEMA = """<schema name="test" version="1.7">
  <fieldType name="string" class="solr.StrField"/>
  <fieldType name="float" class="solr.FloatPointField"/>
  <fieldType name="text" class="solr.TextField">
    <analyzer><tokenizer name="standard"/></analyzer>
  </fieldType>
  <field name="id" type="string"/>
  <field name="batch" type="string"/>
  <field name="title" type="text"/>
  <dynamicField name="*" type="float"/>
  <uniqueKey>id</uniqueKey>
</schema>"""
CONFIG = """<config>
  <luceneMatchVersion>9.12</luceneMatchVersion>
  <schemaFactory class="ClassicIndexSchemaFactory"/>
  <requestHandler name="/query" class="solr.SearchHandler"/>
  {}
</config>"""


@pytest.fixture(scope="module")
def solr(tmp_path_factory):
    home = tmp_path_factory.mktemp("solr")
    conf = home / "films" / "conf"
    conf.mkdir(parents=True)
    (conf.parent / "core.properties").touch()
    (conf / "schema.xml").write_text(SCHEMA)
    (conf / "solrconfig.xml").write_text(CONFIG.format(recipe("engines-solr.md", "xml")))
    port = free_port()
    program = installed("SOLR_PREFIX") / "libexec" / "apache-solr" / "bin" / "solr"
    # Without --force, Solr does not start for root.
    command = [program, "start", "-f", "--force", "-p", str(port), "--solr-home", home]
    environment = {
        "SOLR_JETTY_HOST": "127.0.0.1",
        "SOLR_HOST": "127.0.0.1",
        "STOP_PORT": str(free_port()),
        "SOLR_MODULES": "ltr",
        "SOLR_LOGS_DIR": str(home / "logs"),
        "SOLR_PID_DIR": str(home),
        "SOLR_OPTS": "-XX:TieredStopAtLevel=1",
    }
    url = f"http://127.0.0.1:{port}/solr/films"
    with running(command, environment, home / "output.txt", f"{url}/query?q=*:*"):
        yield Client(url)


def reranked(solr, case, path, default_value):
    """Index a case's rows, upload its model to the store of the same name, and rerank them all."""
    batch = path.stem
    names = list(case.inputs)
    defaults = {} if default_value is None else {"defaultValue": default_value}
    features = [
        {
            "store": batch,
            "name": name,
            "class": "org.apache.solr.ltr.feature.FieldValueFeature",
            "params": {"field": f"f{names.index(name)}", **defaults},
        }
        for name in names
    ]
    documents = []
    for row, values in enumerate(case.documents()):
        fields = {f"f{names.index(name)}": value for name, value in values.items()}
        documents.append({"id": f"{batch}-{row}", "batch": batch, **fields})
    solr("POST", "/update?commit=true", json=documents)
    solr("PUT", "/schema/feature-store", json=features)
    solr("PUT", "/schema/model-store", data=path.read_bytes())
    query = {
        "q": f"batch:{batch}",
        "rq": f"{{!ltr model={batch} reRankDocs={len(documents)}}}",
        "fl": "id,score",
        "rows": len(documents),
    }
    hits = solr("GET", "/query", params=query)["response"]["docs"]
    score_of = {hit["id"]: hit["score"] for hit in hits}
    return np.array([score_of[document["id"]] for document in documents])


@pytest.mark.parametrize("backend", HOSTS)
@pytest.mark.parametrize(
    ("name", "options", "default_value"),
    [
        ("plain", {}, "NaN"),
        ("text", {"codes": True}, "NaN"),
        ("zero", {"missing_as_zero": True}, "NaN"),
        ("unusual", {}, "NaN"),
        ("old", {"missing_as_zero": True, "version": "8.11"}, None),
        ("names", {"names": dict(zip(NUMERIC, ['"', "<&>", "a b", "é"], strict=False))}, "NaN"),
    ],
)
def test_every_score(solr, backend, name, options, default_value, tmp_path):
    path = tmp_path / f"{backend}_{name}.json"
    ranker = ranker_for(name, backend)
    case = export_case(ranker, path, "solr", store=path.stem, **options)
    if name != "unusual":
        assert any("norm" in feature for feature in json.loads(path.read_text())["features"])
    scores = reranked(solr, case, path, default_value)
    case.check(scores)
    assert scores.min() > 0


def test_the_recipe_in_the_manual(solr, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    variables = run_recipe("engines-solr.md", "http://localhost:8983/solr/films", solr.url)
    assert len(set(variables["scores"])) > 3  # The page itself compares them with the ranker's.
    assert len(variables["hits"]) > 10
