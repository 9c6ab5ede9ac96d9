"""Scores that the ranking plugins of OpenSearch and Elasticsearch gave to our files.

``recorded/`` has a model of each host, trained on synthetic rows. Beside it are rows on and beside
its thresholds, and each plugin's scores for them. docs/engines.md says what ran.
"""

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


@pytest.mark.parametrize("model", ["lightgbm.txt", "xgboost.json"])
@pytest.mark.parametrize("release", ["opensearch 3.5", "opensearch 3.8", "elasticsearch 9.0.8"])
def test_todays_file_has_the_recorded_scores(model, release, tmp_path):
    path = RECORDED / model
    table = pd.read_csv(RECORDED / f"{path.stem}-scores.csv", dtype=np.float32)
    ranker = br.Ranker.from_booster(path, categories={"kind": None})
    to, version = release.split()
    exported = ranker.export(tmp_path / "model.json", to, version=version)

    engine = ENGINES[to]
    text = (tmp_path / "model.json").read_text()
    rows = table[ranker.feature_names_]
    scores = engine.scores(text, dict(rows.items()), engine.releases_of(version).missing)
    np.testing.assert_array_equal(scores, table[release])
    expected = host_scores(path, rows.to_numpy()) + exported.shift
    np.testing.assert_allclose(table[release], expected, rtol=0, atol=1e-5)
