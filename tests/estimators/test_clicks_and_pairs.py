import pickle

import lightgbm as lgb
import numpy as np
import pytest
import sklearn
import xgboost as xgb
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, cross_val_score, cross_validate

import boostrank as br

CURVE = 1 / np.arange(1, 11)
QUIET = {"verbose": -1, "metric": "None"}


@pytest.fixture(scope="module")
def log(data):
    """Clicks under a ranker that follows a feature with no bearing on relevance."""
    decoy = np.random.default_rng(1).normal(size=len(data.y))
    log = br.simulate_clicks(
        np.minimum(data.y, 2), decoy, qid=data.qid, sessions=30, ranking_noise=0.7
    )
    features = np.column_stack([data.X, decoy])
    return log, features[log["row"]], features


@pytest.mark.parametrize("propensities", [None, CURVE], ids=["learned", "given"])
def test_debiasing_unlearns_the_old_ranker(log, data, host, propensities, tmp_path):
    clicks, X, features = log
    rows = np.random.default_rng(0).permutation(len(X))
    arguments = X[rows], clicks["click"][rows], clicks["session"][rows]
    naive = br.Ranker(backend=host, n_estimators=60).fit(*arguments)
    ranker = (
        clone(naive)
        .set_params(propensities=propensities)
        .fit(*arguments, position=clicks["position"][rows])
    )
    assert ranker.score(features, data.y, data.qid) > naive.score(features, data.y, data.qid) + 0.02
    assert ranker.feature_importances_[-1] < 0.75 * naive.feature_importances_[-1]
    np.testing.assert_allclose(ranker.propensities_, CURVE, atol=0.12)
    ranker.save(tmp_path / "model.brk")
    assert np.array_equal(br.load(tmp_path / "model.brk").propensities_, ranker.propensities_)
    known = {"qid": clicks["session"], "position": clicks["position"]}
    scorer = br.scorer(propensities=CURVE)
    assert naive.score(X, clicks["click"], clicks["session"]) > ranker.score(
        X, clicks["click"], clicks["session"]
    )
    assert scorer(naive, X, clicks["click"], **known) < scorer(ranker, X, clicks["click"], **known)


def test_positions_survive_cross_validation_and_weigh_early_stopping(log):
    clicks, X, _ = log
    known = {"qid": clicks["session"], "position": clicks["position"], "groups": clicks["qid"]}
    ranker = br.Ranker(n_estimators=12, early_stopping_rounds=5)
    with sklearn.config_context(enable_metadata_routing=True):
        result = cross_validate(
            ranker,
            X,
            clicks["click"],
            cv=br.QueryKFold(2),
            params=known,
            return_estimator=True,
            return_indices=True,
        )
    for model, rows, score in zip(
        result["estimator"], result["indices"]["test"], result["test_score"], strict=True
    ):
        held = clicks.iloc[rows]
        expected = br.evaluate(
            held["click"],
            model.predict(X[rows]),
            qid=held["session"],
            position=held["position"],
            propensities=model.propensities_,
        )
        assert score == pytest.approx(expected["ndcg@10"])
        assert model.propensities_[-1] < 0.3
    validation = {
        "X_val": X,
        "y_val": clicks["click"],
        "qid_val": clicks["session"],
        "position_val": clicks["position"],
    }
    ranker.set_params(propensities=CURVE).fit(
        X, clicks["click"], clicks["session"], position=clicks["position"], **validation
    )
    assert max(ranker.evals_result_["valid"]["ndcg@10"]) == pytest.approx(
        ranker.score(X, clicks["click"], clicks["session"], position=clicks["position"])
    )


def test_debiased_in_the_native_apis(log):
    clicks, X, _ = log
    arguments = {"label": clicks["click"], "group": br.group_sizes(clicks["session"])}
    objective = br.Debiased(position=clicks["position"])
    params = {**QUIET, "objective": objective}
    data = lgb.Dataset(X, **arguments, position=clicks["position"])
    first, second = (lgb.train(params, data, 12).predict(X) for _ in range(2))
    assert np.array_equal(first, second)
    for train in (
        lambda: lgb.cv(params, data, 12, folds=GroupKFold(2)),
        lambda: xgb.train({}, xgb.DMatrix(X, **arguments), 12, obj=objective),
    ):
        del objective.propensities_
        train()
        np.testing.assert_allclose(
            pickle.loads(pickle.dumps(objective)).propensities_, CURVE, atol=0.12
        )
    with pytest.raises(ValueError, match=r"xgb\.cv hides"):
        xgb.cv({}, xgb.DMatrix(X, **arguments), 2, obj=objective)


def test_propensities_are_clipped_and_unseen_ranks_filled_in(data):
    position = np.arange(len(data.y)) % 2 * 3 + 2
    ranker = br.Ranker(n_estimators=2, propensities=[2, 1, 1, 1, 0], propensity_clip=0.1).fit(
        data.X, data.y, data.qid, position=position
    )
    assert ranker.propensities_.tolist() == [1, 0.5, 0.5, 0.5, 0.1]
    twice = data.take(np.tile(np.arange(len(data.y)), 2))
    swapped = np.append(position, 7 - position)
    learned = ranker.set_params(propensities=None).fit(
        twice.X, twice.y, twice.qid, position=swapped
    )
    learned = learned.propensities_
    assert len(learned) == 5
    np.testing.assert_allclose(learned, 1, atol=1e-6)


@pytest.mark.parametrize(
    "options", [{"objective": "mse"}, {"objective": "lightgbm:lambdarank"}, {"backend": "linear"}]
)
def test_positions_are_never_ignored(data, options):
    with pytest.raises(ValueError, match="position"):
        br.Ranker(**options).fit(data.X, data.y, data.qid, position=np.ones(len(data.y)))


@pytest.fixture(scope="module")
def implied(data):
    """The pairs that the labels imply, and row ids that repeat across queries."""
    names = np.array([f"d{place}" for size in data.group for place in range(size)])
    better, worse = np.nonzero((data.qid[:, None] == data.qid) & (data.y[:, None] > data.y))
    return br.Pairs(data.qid[better], names[better], names[worse]), names


@pytest.mark.parametrize("objective", ["ranknet", "ranksvm"])
def test_pairs_train_like_the_labels_that_imply_them(data, implied, small, objective):
    pairs, names = implied
    rows = np.random.default_rng(0).permutation(len(data.y))
    mixed = data.take(rows)
    options = dict(small)
    if small["backend"] != "linear":
        options.update(n_estimators=3, validation_fraction=0.2)
    expected = br.Ranker(objective, eval_metric="pair_accuracy", **options).fit(
        mixed.X, mixed.y, mixed.qid
    )
    ranker = br.Ranker(objective, **options).fit(
        mixed.X, qid=mixed.qid, row_id=names[rows], pairs=pairs
    )
    np.testing.assert_allclose(ranker.predict(data.X), expected.predict(data.X), atol=1e-4)
    assert ranker.evals_result_ == expected.evals_result_


def test_pairs_survive_cross_validation(data, implied):
    pairs, names = implied
    ranker = br.Ranker("ranknet", backend="linear")
    with sklearn.config_context(enable_metadata_routing=True):
        options = {
            "cv": br.QueryKFold(3),
            "scoring": br.scorer("pair_accuracy"),
            "error_score": "raise",
        }
        expected = cross_val_score(ranker, data.X, data.y, params={"qid": data.qid}, **options)
        values = cross_val_score(
            ranker, data.X, params={"qid": data.qid, "row_id": names, "pairs": pairs}, **options
        )
    np.testing.assert_allclose(values, expected, atol=1e-3)


def test_pairs_in_the_native_apis(data, implied):
    pairs, names = implied
    explicit = br.WithPairs("ranknet", pairs, qid=data.qid, row_id=names)
    results = []
    for objective, y in ((explicit, 0 * data.y), (br.RankNet(), data.y)):
        folds = lgb.cv(
            {**QUIET, "objective": objective},
            lgb.Dataset(data.X, y, group=data.group),
            1,
            folds=GroupKFold(2),
            return_cvbooster=True,
        )
        booster = xgb.train(
            {"max_depth": 3}, xgb.DMatrix(data.X, y, group=data.group), 2, obj=objective
        )
        results.append([*folds["cvbooster"].predict(data.X), booster.inplace_predict(data.X)])
    np.testing.assert_allclose(*results, atol=1e-5)


def gradient(pairs, y=(0, 0, 0), scores=(0, 0, 0), row_id="abc", objective=None):
    bound = br.WithPairs(
        objective or br.RankNet(normalize=False), pairs, qid=["q"] * 3, row_id=list(row_id)
    )
    return bound(np.array(y), np.array(scores), None, [3])[0].tolist()


def pairs(*texts, **options):
    """Return pairs in one query. The text "ab" says that row a beats row b."""
    winners, losers = zip(*texts, strict=True)
    return br.Pairs(["q"] * len(texts), list(winners), list(losers), **options)


def test_weights_soft_targets_duplicates_cycles_and_labels():
    assert gradient(pairs("ab", "ab")) == gradient(pairs("ab", weight=[2])) == [-1, 1, 0]
    assert (
        gradient(pairs("ab", "ba"))
        == gradient(pairs("ab", target=[0.5]))
        == gradient(pairs("ab", "bc", "ca"))
        == [0, 0, 0]
    )
    assert gradient(pairs("ca", target=[0.75]), scores=[0, 0, np.log(3)]) == pytest.approx(
        [0, 0, 0], abs=1e-6
    )
    assert gradient(pairs("bc"), y=[1, 0, 0]) == [-1, 0, 1]
    accuracy = br.evaluate(
        None,
        [2, 1, 1],
        qid=["q"] * 3,
        row_id=list("abc"),
        pairs=pairs("ab", "bc", "ca", weight=[2, 1, 1]),
        metrics="pair_accuracy",
    )
    assert accuracy["pair_accuracy"] == 2.5 / 4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pairs("ab", "bb"), r"Pair 1 \('b' over 'b' in query 'q'\).*itself"),
        (lambda: gradient(pairs("ab", "az")), "Pair 1 .* names row 'z'"),
        (lambda: gradient(pairs("ab"), row_id="aba"), "'a' appears twice"),
        (lambda: gradient(br.Pairs([1], ["a"], ["b"])), "No pair belongs"),
        (lambda: gradient(pairs("ab"), objective=br.LambdaRank()), "would ignore the pairs"),
        (lambda: pairs("ab", target=[2]), "from 0 to 1"),
    ],
)
def test_bad_pairs_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_an_estimate_given_as_propensities_survives_saving(data, tmp_path):
    log = br.simulate_clicks(data.y, data.X[:, 3], qid=data.qid)
    estimate = br.estimate_propensities(log["click"], position=log["position"], item=log["row"])
    rows = (data.X[log["row"]], log["click"], log["session"])
    ranker = br.Ranker(n_estimators=1, propensities=estimate).fit(*rows, position=log["position"])
    ranker.save(tmp_path / "m.brk")
    refitted = br.load(tmp_path / "m.brk").fit(*rows, position=log["position"])
    np.testing.assert_array_equal(refitted.propensities_, ranker.propensities_)
