"""OpenSearch, with its ranking plugin, gives every document the ranker's score."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

from tests.engines.cases import HOSTS, export_case, ranker_for
from tests.engines.live.manual import run_recipe
from tests.engines.live.servers import Client, free_port, installed, running


@pytest.fixture(scope="module")
def opensearch():
    prefix = installed("OPENSEARCH_PREFIX")
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder) / "opensearch"
        shutil.copytree(prefix / "libexec" / "opensearch", home)
        (home / "plugins").mkdir(exist_ok=True)
        environment = {
            "OPENSEARCH_JAVA_HOME": str(prefix / "lib" / "jvm"),
            "OPENSEARCH_JAVA_OPTS": "-Xms512m -Xmx512m -XX:TieredStopAtLevel=1",
        }
        plugin = installed("OPENSEARCH_LTR_PLUGIN").as_uri()
        install = [home / "bin" / "opensearch-plugin", "install", "--batch", plugin]
        subprocess.run(install, env=os.environ | environment, check=True)
        port = free_port()
        settings = {
            "network.host": "127.0.0.1",
            "http.port": port,
            "transport.port": free_port(),
            "discovery.type": "single-node",
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        command = [home / "bin" / "opensearch"]
        command += [f"-E{name}={value}" for name, value in settings.items()]
        if os.geteuid() == 0:  # OpenSearch does not run as root.
            subprocess.run(["chown", "-R", "nobody", folder], check=True)
            command = ["runuser", "-u", "nobody", "--", *command]
        url = f"http://127.0.0.1:{port}"
        with running(command, environment, home / "output.txt", f"{url}/_cluster/health"):
            client = Client(url)
            client("PUT", "/_ltr")
            yield client


def plugin_version(opensearch):
    (plugin,) = opensearch("GET", "/_cat/plugins?format=json")
    return plugin["version"]


def field_feature(field):
    """Return a feature that is a field's value, and is missing where the field is."""
    query = {
        "query": {"exists": {"field": field}},
        "field_value_factor": {"field": field, "missing": 0},
        "boost_mode": "replace",
    }
    return {"name": field, "template": {"function_score": query}}


def reranked(opensearch, case, path):
    """Index a case's rows, upload its model, and rerank them all."""
    name = path.stem
    # A query's score cannot be negative, so each feature is the difference of two fields.
    fields = [f"{column}_{sign}" for column in case.inputs for sign in ("plus", "minus")]
    features = [field_feature(field) for field in fields]
    for column in reversed(case.inputs.columns):  # The model finds them by name.
        difference = f"{column}_plus - {column}_minus"
        features.append(
            {"name": column, "template_language": "derived_expression", "template": difference}
        )
    features += case.exported.derived_features

    documents = case.documents()
    lines = []
    for row, values in enumerate(documents):
        plus = {f"{column}_plus": max(0, value) for column, value in values.items()}
        minus = {f"{column}_minus": max(0, -value) for column, value in values.items()}
        lines += [json.dumps({"index": {"_id": row}}), json.dumps(plus | minus)]
    mapping = {"properties": {field: {"type": "float"} for field in fields}}
    opensearch("PUT", f"/{name}", json={"mappings": mapping})
    answer = opensearch("POST", f"/{name}/_bulk?refresh=true", data="\n".join(lines) + "\n")
    assert not answer["errors"]

    opensearch("POST", f"/_ltr/_featureset/{name}", json={"featureset": {"features": features}})
    opensearch("POST", f"/_ltr/_featureset/{name}/_createmodel", data=path.read_bytes())
    rescore = {"rescore_query": {"sltr": {"model": name, "params": {}}}, "query_weight": 0}
    search = {"size": len(documents), "rescore": {"window_size": len(documents), "query": rescore}}
    hits = opensearch("POST", f"/{name}/_search", json=search)["hits"]["hits"]
    score_of = {int(hit["_id"]): hit["_score"] for hit in hits}
    return np.array([score_of[row] for row in range(len(documents))])


@pytest.mark.parametrize("backend", HOSTS)
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("plain", {}),
        ("text", {"codes": True}),
        ("zero", {"missing_as_zero": True}),
        ("unusual", {}),
        ("unstated", {"version": None}),
    ],
)
def test_every_score(opensearch, backend, name, options, tmp_path):
    path = tmp_path / f"{backend}_{name}.json"
    ranker = ranker_for(name, backend)
    options = {"version": plugin_version(opensearch)} | options
    case = export_case(ranker, path, "opensearch", **options)
    scores = reranked(opensearch, case, path)
    case.check(scores)
    assert scores.min() > 0


def test_the_recipe_in_the_manual(opensearch, tmp_path, monkeypatch):
    opensearch("DELETE", "/_ltr")
    monkeypatch.chdir(tmp_path)
    variables = run_recipe("engines-opensearch.md", "http://localhost:9200", opensearch.url)
    assert len(set(variables["scores"])) > 3  # The page itself compares them with the ranker's.
    assert len(variables["hits"]) > 10
