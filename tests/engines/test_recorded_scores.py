"""The files that the ranking plugins of OpenSearch and Elasticsearch scored, and their scores.

``recorded/`` has a model of each host, trained on synthetic rows. Beside it are rows on and beside
its thresholds, the request that each plugin was given, and that plugin's scores for the rows.
docs/engines.md says what ran. If a file changes, the plugins must score it again.
"""

import gzip
import json
from pathlib import Path

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb

import boostrank as br
from boostrank.forest.engines.catalogue import ENGINES

RECORDED = Path(__file__).with_name("recorded")


def host_scores(path, rows):
    if path.stem == "lightgbm":
        return lgb.Booster(model_file=path).predict(rows)
    return xgb.Booster(model_file=path).inplace_predict(rows)


def parsed(request):
    """Return a request's body, with the model inside it parsed too."""
    body = json.loads(request)
    model = body["model"]["model"]
    model["definition"] = json.loads(model["definition"])
    return body


@pytest.mark.parametrize("model", ["lightgbm.txt", "xgboost.json"])
@pytest.mark.parametrize("release", ["opensearch 3.5", "opensearch 3.8", "elasticsearch 9.0.8"])
@pytest.mark.parametrize("stated", [True, False])
def test_todays_file_is_the_one_that_was_scored(model, release, stated, tmp_path):
    path = RECORDED / model
    to, version = release.split()
    ranker = br.Ranker.from_booster(path, categories={"kind": None})
    exported = ranker.export(tmp_path / "model.json", to, version=version if stated else None)
    text = (tmp_path / "model.json").read_text()
    run = release if stated else f"{release} unstated"
    with gzip.open(RECORDED / f"{path.stem}-requests.json.gz") as file:
        recorded = json.load(file)[run]
    assert parsed(text) == parsed(recorded["request"])
    assert exported.derived_features == recorded["derived_features"]

    table = pd.read_csv(RECORDED / f"{path.stem}-scores.csv", dtype=np.float32)
    rows = table[ranker.feature_names_]
    expected = host_scores(path, rows.to_numpy()) + exported.shift
    np.testing.assert_allclose(table[run], expected, rtol=0, atol=1e-5)
    engine = ENGINES[to]
    our_reading = engine.scores(text, dict(rows.items()), engine.releases_of(version).missing)
    np.testing.assert_array_equal(our_reading, table[run])
