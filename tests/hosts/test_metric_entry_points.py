"""Our metrics are right, or say why not, wherever a user hands them over. Data is synthetic."""

import pytest
import xgboost as xgb
from scipy.special import softmax

import boostrank as br


@pytest.mark.parametrize("objective", ["multi:softmax", "multi:softprob"])
def test_xgboosts_classes_are_ranked_by_expected_grade(data, objective):
    rows = xgb.DMatrix(data.X, data.y, group=data.group)
    history = {}
    booster = xgb.train(
        {"objective": objective, "num_class": 5, "nthread": 1, "max_depth": 2},
        rows,
        3,
        evals=[(rows, "train")],
        custom_metric=br.metric("ndcg@10"),
        evals_result=history,
        verbose_eval=False,
    )
    grades = softmax(booster.predict(rows, output_margin=True), axis=1) @ range(5)
    right = br.evaluate(data.y, grades, qid=data.qid)["ndcg@10"]
    assert history["train"]["ndcg@10"][-1] == pytest.approx(right, abs=1e-5)


def test_xgbranker_is_pointed_to_what_works(data):
    X, y, qid = data.X, data.y, data.qid
    theirs = xgb.XGBRanker(n_estimators=1, n_jobs=1, eval_metric=br.metric("mrr"))
    with pytest.raises(ValueError, match="XGBRanker cannot use"):
        theirs.fit(X, y, qid=qid, eval_set=[(X, y)], eval_qid=[qid], verbose=False)
    ours = br.Ranker("xgboost:rank:ndcg", n_estimators=1, n_jobs=1, eval_metric=br.metric("mrr"))
    assert ours.fit(X, y, qid).score(X, y, qid) > 0.5


def test_score_and_rank_explain_the_hosts_group(data):
    ranker = br.Ranker(n_estimators=1, n_jobs=1).fit(data.X, data.y, data.qid)
    with pytest.raises(TypeError, match=r"^score does not take group=.*qid="):
        ranker.score(data.X, data.y, group=data.group)
    with pytest.raises(TypeError, match=r"^rank does not take group=.*qid="):
        ranker.rank(data.X, group=data.group)
