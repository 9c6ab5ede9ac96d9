"""Objectives and metrics inside the hosts' own entry points."""

import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from sklearn.model_selection import GroupKFold

import boostrank as br

QUIET = {"verbose": -1, "metric": "None"}
NDCG = br.metric("ndcg@10", preset="lightgbm")


def dataset(data, **options):
    return lgb.Dataset(data.X, data.y, **{"group": data.group, **options})


def train(objective, data, rounds=3, params=None, **options):
    return lgb.train({**QUIET, "objective": objective, **(params or {})}, data, rounds, **options)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_first_tree_is_the_built_ins_on_real_data(mslr, weighted, rng):
    weight = rng.uniform(0.5, 2, len(mslr.y)) if weighted else None
    ours, theirs = (
        train(o, dataset(mslr, weight=weight), 1).trees_to_dataframe()
        for o in (br.LambdaRank(), "lambdarank")
    )
    splits = ["split_feature", "threshold", "count"]
    assert len(ours) == 61 and ours[splits].equals(theirs[splits])
    np.testing.assert_allclose(ours["value"], theirs["value"], atol=1e-5)


def test_long_runs_rank_as_well_as_the_built_in(mslr):
    def final(objective):
        history = lgb.cv(
            {**QUIET, "objective": objective}, dataset(mslr), 40, folds=GroupKFold(3), feval=NDCG
        )
        return np.mean(history["valid ndcg@10-mean"][20:])

    assert final(br.LambdaRank()) == pytest.approx(final("lambdarank"), abs=0.015)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (br.LambdaRank(), {"objective": "lambdarank"}),
        (
            br.LambdaRank(k=5, sigma=2, normalize=False),
            {
                "objective": "lambdarank",
                "lambdarank_truncation_level": 5,
                "sigmoid": 2,
                "lambdarank_norm": False,
            },
        ),
        (
            br.LambdaRank(gain=[0, 1, 2, 5, 5]),
            {"objective": "lambdarank", "label_gain": [0, 1, 2, 5, 5]},
        ),
        (br.MSE(), {"objective": "regression"}),
        (br.Logistic(), {"objective": "binary"}),
    ],
)
def test_a_round_from_random_scores_is_the_built_ins(ours, theirs, data, rng):
    start = rng.normal(size=len(data.y))
    model = train(ours, dataset(data, init_score=start), 1)
    built_in = train(None, dataset(data, init_score=start), 1, theirs)
    expected = built_in.predict(data.X, raw_score=True)
    np.testing.assert_allclose(model.predict(data.X, raw_score=True), expected, atol=1e-4)


def test_xgboost_agrees_with_its_built_in_whose_hessian_is_doubled(data, rng):
    matrix = xgb.DMatrix(data.X, data.y, group=data.group, base_margin=rng.normal(size=len(data.y)))
    params = {"lambda": 0, "min_child_weight": 0, "max_depth": 3}
    theirs = xgb.train({**params, "objective": "rank:ndcg", "eta": 0.2}, matrix, 1)
    ours = xgb.train({**params, "eta": 0.1}, matrix, 1, obj=br.LambdaRank(k=32))
    np.testing.assert_allclose(ours.predict(matrix), theirs.predict(matrix), atol=1e-5)


def test_every_entry_point_passes_labels_groups_and_weights(data, rng):
    objective = br.LambdaRank()
    scores = rng.normal(size=len(data.y)).astype(np.float32)
    per_query = rng.integers(1, 4, len(data.group))
    weight = np.repeat(per_query, data.group)
    expected = br.LambdaRank().gradients(data.y, scores, group=data.group, weight=weight)
    evaluation = br.evaluate(data.y, scores, group=data.group, weight=weight, preset="lightgbm")
    value = evaluation["ndcg@10"]
    native = dataset(data, weight=weight).construct()
    matrix = xgb.DMatrix(data.X, data.y, group=data.group, weight=per_query)
    for arguments in ((scores, native), (scores, matrix), (data.y, scores, weight, data.group)):
        assert np.array_equal(objective(*arguments), expected)
        assert NDCG(*arguments)[:2] == ("ndcg@10", pytest.approx(value))


def test_lgbmranker_trains_the_same_model_quietly(data, capfd):
    ranker = lgb.LGBMRanker(objective=br.LambdaRank(), metric="None", n_estimators=3)
    ranker.fit(
        data.X,
        data.y,
        group=data.group,
        eval_set=[(data.X, data.y)],
        eval_group=[data.group],
        eval_metric=NDCG,
    )
    assert np.array_equal(
        ranker.booster_.predict(data.X), train(br.LambdaRank(), dataset(data)).predict(data.X)
    )
    assert len(ranker.evals_result_["training"]["ndcg@10"]) == 3
    assert "Unknown parameter" not in capfd.readouterr().out


def test_cross_validation_with_one_object_equals_a_fresh_one_each_call(data):
    def fresh(scores, rows):
        return br.LambdaRank()(scores, rows)

    matrix = xgb.DMatrix(data.X, data.y, group=data.group)

    def in_lightgbm(objective):
        params = {**QUIET, "objective": objective}
        return lgb.cv(params, dataset(data), 4, folds=GroupKFold(3), feval=NDCG)

    def in_xgboost(objective):
        params = {"disable_default_eval_metric": 1}
        return xgb.cv(params, matrix, 4, obj=objective, custom_metric=NDCG, as_pandas=False)

    shared = br.LambdaRank()
    assert in_lightgbm(shared) == in_lightgbm(fresh)
    history = in_xgboost(shared)
    assert history == in_xgboost(fresh)
    assert len(history["test-ndcg@10-mean"]) == 4


def test_changed_labels_are_noticed(data):
    objective = br.RankNet()
    scores = np.zeros(len(data.y))
    rows = dataset(data).construct()
    before = objective(scores, rows)[0]
    assert np.array_equal(objective(scores, rows.set_label(4 - data.y))[0], -before)
    rows.get_label()[:] = data.y
    assert np.array_equal(objective(scores, rows)[0], before)


def test_every_change_to_a_dmatrix_is_noticed(data, rng):
    objective = br.RankNet()
    scores = rng.normal(size=len(data.y))
    matrix = xgb.DMatrix(data.X, data.y, group=data.group)

    def check(y, group, weight=None):
        expected = br.RankNet().gradients(y, scores, group=group, weight=weight)
        np.testing.assert_allclose(objective(scores, matrix), expected, rtol=1e-6)

    check(data.y, data.group)
    matrix.set_label(4 - data.y)
    check(4 - data.y, data.group)
    group = data.group[::-1].copy()
    matrix.set_group(group)
    check(4 - data.y, group)
    for _ in range(2):
        query_weights = rng.uniform(0.5, 2, len(group))
        matrix.set_weight(query_weights)
        check(4 - data.y, group, np.repeat(query_weights, group))


@pytest.mark.parametrize("stratified", [True, False])
def test_lgb_cv_may_not_cut_queries_apart(data, stratified):
    with pytest.raises(ValueError, match="GroupKFold"):
        lgb.cv({**QUIET, "objective": br.LambdaRank()}, dataset(data), 2, stratified=stratified)
    with pytest.raises(ValueError, match="GroupKFold"):
        lgb.cv(
            {**QUIET, "objective": br.MSE()}, dataset(data), 2, stratified=stratified, feval=NDCG
        )


def test_lightgbms_traps_raise(data):
    with pytest.raises(ValueError, match="bagging_by_query"):
        train(
            br.LambdaRank(),
            dataset(data),
            params={"bagging_by_query": True, "bagging_fraction": 0.5, "bagging_freq": 1},
        )
    placed = dataset(data, position=np.arange(len(data.y)) % 5)
    with pytest.raises(ValueError, match="Debiased"):
        train(br.LambdaRank(), placed)
    with pytest.raises(ValueError, match="Debiased"):
        lgb.cv({**QUIET, "objective": br.LambdaRank()}, placed, 2, folds=GroupKFold(2))
    rows = dataset(data)
    with pytest.raises(ValueError, match="dart"), pytest.warns(UserWarning, match="dart"):
        train(br.LambdaRank(), rows, params={"boosting": "dart"}, valid_sets=[rows], feval=NDCG)


@pytest.mark.parametrize(
    ("name", "value"),
    [("lambdarank_truncation_level", 5), ("use_quantized_grad", True), ("sigmoid", 2)],
)
def test_lightgbms_doubtful_parameters_warn(data, name, value):
    with pytest.warns(UserWarning, match=name):
        train(br.LambdaRank(), dataset(data), params={name: value})


def test_only_pointwise_objectives_take_data_without_groups(data):
    for rows in (dataset(data, group=None).construct(), xgb.DMatrix(data.X, data.y)):
        assert np.array_equal(br.MSE()(np.zeros(len(data.y)), rows)[0], -data.y)
        for callback in (br.RankNet(), NDCG):
            with pytest.raises(ValueError, match="no groups"):
                callback(np.zeros(len(data.y)), rows)


def test_labels_with_no_order_warn(data):
    with pytest.warns(UserWarning, match="no order to learn"):
        train(br.LambdaRank(), lgb.Dataset(data.X, data.qid % 3, group=data.group))


def test_multiclass_runs_in_both_hosts(data):
    in_lightgbm = train(br.Multiclass(), dataset(data), 10, {"num_class": 5}).predict(data.X)
    params = {"objective": "multi:softprob", "num_class": 5}
    in_xgboost = xgb.train(
        params, xgb.DMatrix(data.X, data.y), 10, obj=br.Multiclass()
    ).inplace_predict(data.X)
    for scores in (in_lightgbm, in_xgboost):
        assert np.mean(scores.argmax(axis=1) == data.y) > 0.7


def test_a_change_to_one_of_many_labels_is_seen():
    """So many labels are read in place, and compared on several threads."""
    n_rows = 1_600_000
    labels = np.arange(n_rows) % 2
    matrix = xgb.DMatrix(np.zeros((n_rows, 1), np.float32), labels, group=[2] * (n_rows // 2))
    objective = br.MSE(n_jobs=2)
    for changed in (0, n_rows - 1):
        labels[changed] = 3
        matrix.set_label(labels)
        grad, _ = objective(np.zeros(n_rows), matrix)
        np.testing.assert_array_equal(grad, -labels)
