"""Whatever fits is scored, and searched, by the metric that validation used. Data is synthetic."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.pipeline import Pipeline

import boostrank as br
from boostrank.estimators.training.label_scale import gain_for, label_digest

QUICK = {"n_estimators": 15, "n_jobs": 1}


@pytest.fixture
def labels(data, rng):
    noise = rng.normal(size=len(data.y))
    prices = data.y * 20 * np.exp(0.5 * noise)
    return {
        "grades": data.y,
        "half grades": data.y / 2,
        "prices": prices,
        "cents": np.round(100 * prices),
        "millions": prices / 1e6,
        "returns": (data.y - 2 + noise) / 100,
    }


def evaluated(measure, y, scores, qid):
    return br.evaluate(y, scores, qid=qid, metrics=measure)[measure.name]


@pytest.mark.parametrize(
    ("kind", "options", "expected"),
    [
        ("grades", {}, br.metric("ndcg@10")),
        ("half grades", {}, br.metric("ndcg@10")),
        ("grades", {"eval_metric": "map@5"}, br.metric("map@5")),
        (
            "grades",
            {"objective": br.LambdaRank(gain="linear")},
            br.metric("ndcg@10", gain="linear"),
        ),
        (
            "grades",
            {"objective": br.Blend({br.ListNet(gain="linear"): 1}), "eval_metric": "ndcg@3"},
            br.metric("ndcg@3", gain="linear"),
        ),
        ("prices", {}, br.metric("ndcg@10", gain="linear")),
        ("prices", {"objective": br.Auto(gain="exp")}, br.metric("ndcg@10", gain="exp")),
        ("prices", {"objective": br.LambdaRank(metric="map")}, br.metric("ndcg@10", gain="linear")),
        ("cents", {"objective": "lambdarank"}, br.metric("ndcg@10", gain="linear")),
        ("cents", {"objective": "lightgbm:regression"}, br.metric("ndcg@10", gain="linear")),
        ("millions", {"objective": "ranknet"}, br.metric("ndcg@10", gain="linear")),
        ("returns", {}, br.metric("pair_accuracy")),
        ("returns", {"eval_metric": "ndcg@5"}, br.metric("ndcg@5", gain="shifted")),
    ],
)
def test_score_is_the_validation_metric(data, labels, tmp_path, kind, options, expected):
    X = data.X
    y = labels[kind]
    qid = data.qid
    ranker = br.Ranker(**options, **QUICK).fit(X, y, qid, X_val=X, y_val=y, qid_val=qid)
    ranker.save(tmp_path / "model.brk")
    right = pytest.approx(evaluated(expected, y, ranker.predict(X), qid))
    assert ranker.metric_ == expected
    assert ranker.evals_result_["valid"][expected.name][-1] == right
    assert ranker.score(X, y, qid) == right
    assert br.load(tmp_path / "model.brk").score(X, y, qid) == right


@pytest.mark.parametrize("kind", ["prices", "returns"])
def test_neither_the_unit_nor_the_level_of_amounts_matters(data, labels, small, kind):
    rate = {} if small["backend"] == "linear" else {"learning_rate": 0.05}

    def predictions(y):
        ranker = br.Ranker(**small, **rate, n_jobs=1)
        return ranker.fit(data.X, y, data.qid).predict(data.X)

    plain = predictions(labels[kind])
    assert br.evaluate(data.y, plain, qid=data.qid)["ndcg@10"] > 0.6
    for factor in (2.0**-40, 2.0**-6, 2.0**40):  # Powers of two leave the digits as they are.
        np.testing.assert_allclose(predictions(factor * labels[kind]), plain, atol=1e-6)
    raised = predictions(labels[kind] + 1e7)
    assert np.corrcoef(raised, plain)[0, 1] > 0.97  # Rounding changes the noise.


@pytest.mark.parametrize(("kind", "stray"), [("grades", -1), ("grades", 99), ("prices", -7)])
def test_a_label_that_the_metric_cannot_take_is_named(data, labels, kind, stray):
    ranker = br.Ranker(**QUICK).fit(data.X, labels[kind], data.qid)
    y = np.append(stray, labels[kind][1:])
    for score in (br.Ranker.score, br.scorer()):
        with pytest.raises(ValueError, match=f"cannot take these labels.* {stray}"):
            score(ranker, data.X, y, qid=data.qid)
    assert br.scorer("ndcg@10", gain="shifted")(ranker, data.X, y, qid=data.qid) > 0.5
    others = data.qid > 0
    without = ranker.score(data.X[others], y[others], data.qid[others])
    assert ranker.score(data.X, y, data.qid, sample_weight=others) == pytest.approx(without)


@pytest.mark.parametrize("eval_metric", [None, "map"])
def test_a_few_small_amounts_keep_the_gain_of_the_fit(data, labels, tmp_path, eval_metric):
    y = 9 * labels["prices"] / labels["prices"].max()
    ranker = br.Ranker(eval_metric=eval_metric, **QUICK).fit(data.X, y, data.qid)
    ranker.save(tmp_path / "model.brk")
    X = data.X[:100]
    y = y[:100]
    qid = data.qid[:100]
    assert gain_for(y) == "grades"
    right = evaluated(br.metric("ndcg@10", gain="linear"), y, ranker.predict(X), qid)
    for model in (ranker, br.load(tmp_path / "model.brk")):
        assert br.scorer()(model, X, y, qid=qid) == pytest.approx(right)


@pytest.mark.parametrize("wrap", ["bare", "pipeline", "cascade", "search"])
@pytest.mark.parametrize(
    ("stray", "common"),
    [(-1, br.metric("pair_accuracy")), (99, br.metric("ndcg@10", gain="linear"))],
)
def test_all_folds_share_the_metric_of_all_labels(data, wrap, stray, common):
    frame = pd.DataFrame(data.X).add_prefix("f").assign(q=data.qid)
    y = np.append(data.y[:-1], stray)
    cv = br.QueryKFold(2, qid_column="q")
    ranker = br.Ranker(qid_column="q", n_estimators=3, n_jobs=1)
    model = {
        "bare": ranker,
        "pipeline": Pipeline([("rank", ranker)]),
        "cascade": br.CascadeRanker(ranker, ranker, 5),
        "search": GridSearchCV(ranker, {"num_leaves": [2]}, cv=cv, error_score="raise"),
    }[wrap]
    np.testing.assert_allclose(
        cross_val_score(model, frame, y, cv=cv, error_score="raise"),
        cross_val_score(model, frame, y, cv=cv, scoring=br.scorer(common)),
    )


def test_a_folds_model_forgets_the_other_labels_when_it_is_fitted_again(data, labels):
    frame = pd.DataFrame(data.X).add_prefix("f").assign(q=data.qid)
    cv = br.QueryKFold(2, qid_column="q")
    ranker = br.Ranker(qid_column="q", **QUICK)
    folds = cross_validate(ranker, frame, labels["returns"], cv=cv, return_estimator=True)
    for model in (ranker, folds["estimator"][0], clone(folds["estimator"][1])):
        assert model.fit(frame, data.y).metric_ == br.metric("ndcg@10")


def test_a_cascade_scores_labels_that_its_second_ranker_never_saw(data):
    first = br.Ranker("ranknet", backend="linear")
    y = data.y.astype(float)
    y[first.fit(data.X, y, data.qid).rank(data.X, data.qid).argmax()] = -1
    cascade = br.CascadeRanker(first, br.Ranker(**QUICK), 3).fit(data.X, y, data.qid)
    assert cascade.metric_ == br.metric("pair_accuracy")
    assert cascade.score(data.X, y, data.qid) > 0.5


@pytest.mark.parametrize("unjudged", [-1, 99])
def test_queries_of_weight_zero_count_for_nothing(data, unjudged):
    frame = pd.DataFrame(data.X).add_prefix("f").assign(q=data.qid)
    judged = data.qid % 10 > 0
    y = np.where(judged, data.y, unjudged)
    ranker = br.Ranker(qid_column="q", **QUICK).fit(frame, y, sample_weight=judged)
    dropped = clone(ranker).fit(frame[judged], y[judged])
    assert ranker.metric_ == br.metric("ndcg@10")
    np.testing.assert_array_equal(ranker.predict(frame), dropped.predict(frame))
    cv = br.QueryKFold(2, qid_column="q")
    folds = cross_validate(
        ranker, frame, y, cv=cv, params={"sample_weight": judged}, return_estimator=True
    )
    assert {model.metric_ for model in folds["estimator"]} == {br.metric("ndcg@10")}
    assert folds["test_score"].min() > 0.5


@pytest.mark.parametrize("kind", ["cents", "returns"])
def test_a_cascade_is_scored_like_its_second_ranker(data, labels, kind):
    y = labels[kind]
    cascade = br.CascadeRanker(br.Ranker(**QUICK), br.Ranker(**QUICK, eval_metric="ndcg@3"), 8)
    cascade.fit(data.X, y, data.qid)
    measure = br.metric("ndcg@3", gain=gain_for(y))
    right = evaluated(measure, y, cascade.predict(data.X, data.qid), data.qid)
    assert cascade.score(data.X, y, data.qid) == pytest.approx(right)


@pytest.mark.parametrize("eval_metric", ["err", br.metric("ndcg", gain=[0, 1])])
def test_a_metric_that_cannot_take_the_labels_is_refused_by_fit(data, labels, eval_metric):
    with pytest.raises(ValueError, match=r"max_grade|gain table"):
        br.Ranker(eval_metric=eval_metric).fit(data.X, labels["cents"], data.qid)


@pytest.mark.parametrize(
    ("kind", "base", "grid", "common"),
    [
        ("grades", {}, {"rank__objective__gain": ["exp", "linear"]}, br.metric("ndcg@10")),
        ("grades", {}, {"rank__eval_metric": ["mrr", "map"]}, br.metric("ndcg@10")),
        (
            "grades",
            {},
            {"rank": [br.Ranker(eval_metric=m, qid_column="q", **QUICK) for m in ("mrr", "map")]},
            br.metric("ndcg@10"),
        ),
        (
            "grades",
            {"objective": br.Auto(gain="linear"), "eval_metric": "ndcg@3"},
            {"rank__objective": ["mse", "auto"]},
            br.metric("ndcg@3", gain="linear"),
        ),
        ("cents", {}, {"rank__objective": ["mse", "auto"]}, br.metric("ndcg@10", gain="linear")),
        ("returns", {}, {"rank__objective": ["mse", "auto"]}, br.metric("pair_accuracy")),
    ],
)
def test_all_candidates_of_a_search_share_one_metric(data, labels, kind, base, grid, common):
    frame = pd.DataFrame(data.X).add_prefix("f").assign(q=data.qid)
    model = Pipeline([("rank", br.Ranker(qid_column="q", **base, **QUICK))])
    search = GridSearchCV(model, grid, cv=br.QueryKFold(2, qid_column="q"), error_score="raise")
    explicit = clone(search).set_params(scoring=br.scorer(common))
    np.testing.assert_allclose(
        search.fit(frame, labels[kind]).cv_results_["mean_test_score"],
        explicit.fit(frame, labels[kind]).cv_results_["mean_test_score"],
    )


@pytest.mark.parametrize("objective", ["lightgbm:rank_xendcg", "lightgbm:xe_ndcg"])
def test_a_built_in_that_would_take_the_power_of_amounts_is_refused(data, labels, objective):
    ranker = br.Ranker(objective, **QUICK)
    assert ranker.fit(data.X, data.y, data.qid).score(data.X, data.y, data.qid) > 0.6
    for kind in ("prices", "millions", "returns"):
        with pytest.raises(ValueError, match="needs grades"):
            ranker.fit(data.X, labels[kind], data.qid)


def test_digests_of_parts_choose_the_gain_of_the_whole(labels):
    rare = [np.append(np.arange(500) % 4, last) for last in (-1, 12.5, 31, 32)]
    for y in [*labels.values(), *rare, np.arange(128) / 50, np.arange(129) / 50]:
        merged = np.concatenate([label_digest(part) for part in np.array_split(y, 3)])
        assert gain_for(merged) == gain_for(y)
    assert [gain_for(y) for y in rare] == ["shifted", "linear", "grades", "linear"]
