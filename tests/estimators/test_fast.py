"""``effort="fast"`` and ``sample`` go with the rest of a ranker, and cost little quality."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import boostrank as br
from boostrank.estimators.training.fast import recipe as fast_recipe
from boostrank.estimators.training.fast.redundancy import distinct_share


@pytest.fixture(scope="module")
def large():
    """Synthetic data with just enough rows and features to be both thinned and sampled."""
    return br.make_ranking(2000, n_features=45, mean_size=60)


@pytest.fixture(scope="module")
def clicks():
    """Synthetic data in which about 3% of the rows are positives."""
    data = br.make_ranking(1500, n_features=8, mean_size=60)
    return data.X, np.greater(data.y, 2).astype(float), data.qid


def fast(objective="auto", **options):
    return br.Ranker(objective, **{"effort": "fast", "n_estimators": 4, **options})


def shares(ranker):
    return ranker.settings_["kept_share"], ranker.settings_["sample"]


def rows_in_roots(ranker):
    trees = ranker.booster_.dump_model()["tree_info"]
    return [tree["tree_structure"]["internal_count"] for tree in trees]


def test_settings_show_the_rows_that_the_trees_saw(large):
    ranker = fast().fit(large.X, large.y, large.qid)
    kept_share, sample = shares(ranker)
    assert kept_share < 0.8
    assert sample < 0.5
    assert ranker.settings_["learning_rate"] == 0.15
    first, *later = rows_in_roots(ranker)
    assert first == round(kept_share * len(large.y))  # LightGBM skips no row in its first round.
    assert later == pytest.approx([sample * first] * 3, rel=0.02)


def test_the_default_effort_keeps_every_row(large):
    ranker = br.Ranker(n_estimators=3).fit(large.X, large.y, large.qid)
    assert rows_in_roots(ranker) == [len(large.y)] * 3
    assert "sample" not in ranker.settings_


def test_it_repeats_at_any_number_of_threads(large, host):
    def scores(**options):
        ranker = fast(backend=host, validation_fraction=0.1, **options)
        return ranker.fit(large.X, large.y, large.qid).predict(large.X[:2000])

    assert np.array_equal(scores(n_jobs=1), scores(n_jobs=3))
    assert not np.array_equal(scores(n_jobs=1), scores(n_jobs=1, random_state=1))


def test_it_ranks_about_as_well_as_the_default(large, host):
    train = large.take(large.qid < 1700)
    test = large.take(large.qid >= 1700)

    def score(effort):
        ranker = br.Ranker(backend=host, effort=effort, n_estimators=40, learning_rate=0.2)
        return ranker.fit(train.X, train.y, train.qid).score(test.X, test.y, test.qid)

    assert score("fast") > score("balanced") - 0.015


@pytest.mark.parametrize(
    ("objective", "is_thinned", "is_sampled"),
    [
        ("listnet", True, True),
        ("multiclass", True, True),
        (br.Blend([(br.RankNet(), 1), (br.MSE(), 1)]), False, True),
        ("lightgbm:lambdarank", True, False),
        ("lightgbm:quantile", False, False),
        ("xgboost:rank:ndcg", True, False),
    ],
)
def test_rows_are_left_out_only_where_the_objective_allows(
    large, objective, is_thinned, is_sampled
):
    ranker = fast(objective).fit(large.X, large.y, large.qid)
    kept_share, sample = shares(ranker)
    assert (kept_share < 1, sample < 1) == (is_thinned, is_sampled)
    assert np.corrcoef(ranker.predict(large.X), large.y)[0, 1] > 0.2


def test_probabilities_keep_their_level_without_most_negatives(clicks, host):
    X, y, qid = clicks
    ranker = fast("logistic", backend=host, n_estimators=40).fit(X, y, qid)
    assert ranker.settings_["kept_share"] < 0.3
    assert ranker.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.05)


@pytest.mark.parametrize(
    ("options", "is_thinned"),
    [
        ({"subsample": 1}, False),
        ({"sample": 1}, False),
        ({"params": {"bagging": 0.5}}, False),
        ({"params": {"boosting": "dart"}}, True),
        ({"params": {"data_sample_strategy": "goss"}}, True),
        ({"params": {"use_quantized_grad": True}}, True),
    ],
)
def test_a_users_own_sampling_wins(large, options, is_thinned):
    kept_share, sample = shares(fast(**options).fit(large.X, large.y, large.qid))
    assert sample == 1
    assert (kept_share < 1) == is_thinned


def test_a_users_rate_is_the_true_one_however_it_is_given(large):
    def first_tree(**options):
        ranker = fast(n_estimators=1, colsample_bytree=1, **options).fit(
            large.X, large.y, large.qid
        )
        return ranker.predict(large.X[:500])

    expected = pytest.approx(first_tree(learning_rate=0.125) * 4, rel=1e-4)
    assert first_tree(learning_rate=0.5) == expected
    assert first_tree(params={"eta": 0.5}) == expected
    assert first_tree(callbacks=[lgb.reset_parameter(learning_rate=[0.5])]) == expected


def test_it_waits_less_for_progress_unless_told_how_long(clicks):
    def rounds_waited(**options):
        ranker = fast(n_estimators=None, validation_fraction=0.5, **options).fit(*clicks)
        return len(ranker.evals_result_["valid"]["ndcg@10"]) - ranker.best_iteration_

    assert rounds_waited() == 15
    assert rounds_waited(params={"eta": 0.075}) == 30
    assert rounds_waited(colsample_bytree=0.25) == 30
    assert rounds_waited(early_stopping_rounds=4) == 4


def test_text_weights_a_validation_set_and_an_earlier_model(large, host, tmp_path):
    frame = pd.DataFrame(large.X).add_prefix("f")
    frame["shop"] = np.array(["a", "b", "c"])[np.arange(len(frame)) % 3]
    arguments = {
        "sample_weight": 1 + large.qid % 3,
        "X_val": frame[:30_000],
        "y_val": large.y[:30_000],
        "qid_val": large.qid[:30_000],
    }
    options = {"backend": host, "early_stopping_rounds": None}
    first = fast(**options).fit(frame, large.y, large.qid, **arguments)
    second = fast(**options).fit(frame, large.y, large.qid, init_model=first, **arguments)
    assert second.best_iteration_ == 8
    final_score = second.evals_result_["valid"]["ndcg@10"][-1]
    assert final_score > first.evals_result_["valid"]["ndcg@10"][-1]
    assert final_score == pytest.approx(
        second.score(frame[:30_000], large.y[:30_000], large.qid[:30_000])
    )

    second.save(tmp_path / "model.brk")
    loaded = br.load(tmp_path / "model.brk")
    assert loaded.effort == "fast"
    assert loaded.settings_ == second.settings_
    assert np.array_equal(loaded.predict(frame[:500]), second.predict(frame[:500]))
    second.export(tmp_path / "exported", codes=True)  # It checks the exported model's scores.


def test_sparse_rows_give_the_model_of_dense_ones(large, host):
    def scores(X):
        return fast(backend=host).fit(X, large.y, large.qid).predict(large.X[:500])

    assert scores(sparse.csr_matrix(large.X)) == pytest.approx(scores(large.X))


def test_positions_and_pairs_keep_every_row_but_are_sampled(large):
    row_id = np.arange(len(large.y))
    position = 1 + row_id - np.searchsorted(large.qid, large.qid)
    with_positions = fast(propensities=np.linspace(1, 0.8, position.max()))
    with_positions.fit(large.X, np.greater(large.y, 1), large.qid, position=position)
    winners = np.flatnonzero((np.diff(large.qid) == 0) & (np.diff(large.y) < 0))
    pairs = br.Pairs(large.qid[winners], winners, winners + 1)
    with_pairs = fast("ranknet").fit(large.X, qid=large.qid, row_id=row_id, pairs=pairs)
    for ranker in (with_positions, with_pairs):
        assert ranker.settings_["kept_share"] == 1
        assert rows_in_roots(ranker)[-1] < len(large.y) / 2
        assert np.corrcoef(ranker.predict(large.X), large.y)[0, 1] > 0.2


def test_small_data_keeps_every_row_and_needs_fewer_rounds(data, host):
    ranker = br.Ranker(backend=host, effort="fast").fit(data.X, data.y, data.qid)
    assert shares(ranker) == (1, 1)
    assert ranker.best_iteration_ < 200


def test_a_linear_model_is_the_same_under_both_efforts(data):
    fits = [br.Ranker("mse", backend="linear", effort=effort) for effort in ("fast", "balanced")]
    one, other = (ranker.fit(data.X, data.y, data.qid).coef_ for ranker in fits)
    assert np.array_equal(one, other)


def test_a_cascade_takes_fast_rankers(large):
    cascade = br.CascadeRanker(fast(), fast(), keep=10).fit(large.X, large.y, large.qid)
    assert cascade.first_.settings_["sample"] < 1
    assert cascade.second_.settings_["sample"] == 1
    assert np.corrcoef(cascade.predict(large.X, large.qid), large.y)[0, 1] > 0.1


def test_sample_alone_changes_nothing_else(large):
    sampled = br.Ranker(sample=0.2, n_estimators=2).fit(large.X, large.y, large.qid)
    plain = br.Ranker(n_estimators=2).fit(large.X, large.y, large.qid)
    assert sampled.settings_ == plain.settings_ | {"sample": 0.2}
    assert rows_in_roots(sampled) == pytest.approx([len(large.y), 0.2 * len(large.y)], rel=0.03)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"effort": "most"}, "effort must be"),
        ({"sample": 0.95}, "sample must be from"),
        ({"sample": 0.2, "backend": "xgboost"}, "sample needs backend"),
        ({"sample": 0.2, "objective": "lightgbm:lambdarank"}, "since it is built in"),
        ({"sample": 0.2, "subsample": 0.5}, "does not go with sampled rows"),
        ({"sample": 0.2, "params": {"data_sample_strategy": "goss"}}, "set it themselves"),
    ],
)
def test_options_that_conflict(data, options, message):
    with pytest.raises(ValueError, match=message):
        br.Ranker(**options).fit(data.X, data.y, data.qid)


@pytest.mark.parametrize("n_copies", [1, 2, 5])
def test_features_count_once_however_often_they_are_rescaled(rng, n_copies):
    distinct = rng.normal(size=(3000, 12))
    copies = [np.exp(distinct * (1 + copy)) for copy in range(n_copies)]
    without_order = np.tile([7, np.nan], (3000, 1))
    X = np.hstack([*copies, without_order])
    assert distinct_share(X) == pytest.approx(1 / n_copies, rel=0.02)


def test_trees_see_all_of_very_few_features(data, host):
    ranker = fast(backend=host).fit(data.X[:, :2], data.y, data.qid)
    assert ranker.settings_["colsample_bytree"] == 1


def test_trees_see_fewer_features_only_if_others_stand_in_for_them(rng):
    qid = np.arange(20_000) // 10
    independent = rng.normal(size=(20_000, 136))
    y = np.greater(independent[:, 0] + rng.normal(size=20_000), 1)

    def share(X, **options):
        return fast(**options).fit(X, y, qid).settings_["colsample_bytree"]

    assert share(independent) == 0.5
    assert share(np.tile(independent[:, :8], 17)) == 0.2
    assert share(np.tile(independent[:, :8], 5)) == 0.5  # A fifth would be too few to interact.
    assert share(np.tile(independent[:, :8], 5), colsample_bytree=0.7) == 0.7


def test_trees_see_more_rows_of_more_data_and_all_rows_of_narrow_data():
    sizes = np.geomspace(100_000, 100_000_000, 30)
    assert (np.diff([n * fast_recipe.sampled_share(n, 136) for n in sizes]) > 0).all()
    assert {fast_recipe.sampled_share(n, 10) for n in sizes} == {1}


@pytest.mark.parametrize("objective", ["mse", "logistic"])
def test_the_mean_prediction_is_right_on_the_negatives_that_were_left_out(rng, host, objective):
    X = rng.normal(size=(60_000, 6)).astype(np.float32)
    y = (X[:, 0] + rng.normal(size=len(X)) > 3.5).astype(float)
    ranker = br.Ranker(objective, backend=host, effort="fast", n_jobs=1)
    ranker.fit(X, y, qid=np.arange(len(X)) // 30)
    assert ranker.settings_["kept_share"] < 0.5
    predicted = ranker.predict(X) if objective == "mse" else ranker.predict_proba(X)[:, 1]
    assert predicted.mean() == pytest.approx(y.mean(), rel=0.025)


def test_few_labelled_queries_keep_all_their_negatives(rng):
    qid = np.arange(60_000) // 30
    y = np.where((qid % 40 == 0) & (np.arange(len(qid)) % 30 == 0), 1, 0)
    ranker = br.Ranker(effort="fast", n_estimators=1).fit(rng.normal(size=(len(y), 3)), y, qid=qid)
    assert ranker.settings_["kept_share"] == 1 / 40
