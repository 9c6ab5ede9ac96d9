"""XGBoost validates on a plain matrix or on a quantised one, which must not change the result."""

import numpy as np
import pytest
import xgboost as xgb

import boostrank as br
from boostrank.hosts.xgboost import matrices, training


@pytest.mark.parametrize("effort", ["fast", "balanced"])
def test_both_kinds_of_matrix_give_the_same_curve(monkeypatch, rng, effort):
    data = br.make_ranking(200, n_features=10)
    X = np.where(rng.random(data.X.shape) < 0.1, np.nan, data.X)
    kinds = []

    def recorded(*arguments, **options):
        evals = matrices.validation_matrices(*arguments, **options)
        kinds.extend(type(matrix) for matrix, _ in evals)
        return evals

    def curve():
        ranker = br.Ranker(
            backend="xgboost", effort=effort, n_estimators=15, early_stopping_rounds=15
        )
        return ranker.fit(X, data.y, data.qid).evals_result_["valid"]["ndcg@10"]

    monkeypatch.setattr(training, "validation_matrices", recorded)
    plain = curve()
    monkeypatch.setattr(matrices, "_MOST_PLAIN_VALIDATION_CELLS", 100)
    assert curve() == plain
    assert kinds == [xgb.DMatrix, xgb.QuantileDMatrix]
