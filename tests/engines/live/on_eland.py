"""eland accepts our models, and what it would send to Elasticsearch has the ranker's scores."""

from unittest import mock

import numpy as np
import pytest
import xgboost as xgb
from eland.ml import MLModel
from eland.ml.ltr import LTRModelConfig, QueryFeatureExtractor
from elasticsearch import Elasticsearch

from boostrank.forest.engines.numbers import AS_GOOD_AS_ZERO
from tests.engines.cases import (
    HOSTS,
    NUMERIC,
    Case,
    engine_inputs,
    expected_scores,
    hard_rows,
    ranker_of,
)


def uploaded(model, feature_names):
    """Return the ensemble that eland uploads, to a client that only records it."""
    client = mock.MagicMock(spec=Elasticsearch)
    client.ml = mock.Mock()
    client._eland_es_version = (9, 2, 0)  # eland keeps the server's version here.
    config = LTRModelConfig([QueryFeatureExtractor(name, {}) for name in feature_names])
    MLModel.import_ltr_model(
        client, "films", model, config, es_if_exists="replace", es_compress_model_definition=False
    )
    return client.ml.put_trained_model.call_args.kwargs["definition"]["trained_model"]["ensemble"]


def ensemble_score(ensemble, row):
    """Score a row by Elasticsearch's description of a trained model: in float64."""
    total = 0.0
    for member in ensemble["trained_models"]:
        nodes = {node["node_index"]: node for node in member["tree"]["tree_structure"]}
        node = nodes[0]
        while "leaf_value" not in node:
            value = row[ensemble["feature_names"][node["split_feature"]]]
            if np.isnan(value):
                goes_left = node["default_left"]
            elif node["decision_type"] == "lte":
                goes_left = value <= node["threshold"]
            else:
                goes_left = value < node["threshold"]
            node = nodes[node["left_child" if goes_left else "right_child"]]
        total += np.sum(node["leaf_value"])
    return total


@pytest.mark.parametrize("backend", HOSTS)
@pytest.mark.parametrize("with_text", [False, True])
def test_to_eland_is_exact(backend, with_text):
    ranker = ranker_of(backend, with_text)
    feature_names = ["unused", "title_bm25", *ranker.feature_names_[:0:-1]]
    model = ranker.to_eland(feature_names, names={"bm25": "title_bm25"}, codes=with_text)
    ensemble = uploaded(model, feature_names)
    rows = hard_rows(ranker, 200)
    exported = model.export_
    case = Case(exported, engine_inputs(rows, exported), expected_scores(ranker, rows, exported))
    case.check([ensemble_score(ensemble, row) for row in case.inputs.to_dict("records")])


def test_an_xgboost_export_is_accepted_as_an_xgbranker(tmp_path):
    ranker = ranker_of("xgboost")
    ranker.export(tmp_path / "model.json")
    model = xgb.XGBRanker()
    model.load_model(tmp_path / "model.json")
    ensemble = uploaded(model, NUMERIC[::-1])
    # On this route eland rounds the thresholds to nine digits, so the rows stay clear of them.
    rows = hard_rows(ranker, 200, smallest=AS_GOOD_AS_ZERO) * 1.0001
    scores = [ensemble_score(ensemble, row) for row in rows.to_dict("records")]
    np.testing.assert_allclose(scores, ranker.predict(rows), rtol=0, atol=1e-5)
