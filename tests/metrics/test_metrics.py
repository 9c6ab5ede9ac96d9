"""The metrics against their definitions, and against other libraries' figures."""

import itertools
import pickle

import lightgbm as lgb
import numpy as np
import pytest
import pytrec_eval
import xgboost as xgb
from scipy import stats
from sklearn import metrics as sk

import boostrank as br
from boostrank.metrics.definitions import DEFINITIONS
from objectives import pairwise

NAMES = [*DEFINITIONS, *(f"{kind}@3" for kind, known in DEFINITIONS.items() if known.has_cutoff)]


def one_query(y, scores, name="ndcg@10", **options):
    return br.evaluate(y, scores, group=[len(y)], metrics=name, **options)[name]


@pytest.fixture
def scores(data, rng):
    return np.round(data.y + 2 * rng.normal(size=len(data.y)))  # Many ties.


@pytest.fixture
def y(data):
    return np.where(data.qid % 9, data.y, 0)  # Some queries are empty.


def test_values_worked_by_hand():
    all_tied = one_query([1, 0, 0], [0, 0, 0])
    assert all_tied == pytest.approx(0.7103, abs=1e-4)
    assert one_query([0, 0, 1], [0, 0, 0]) == all_tied
    assert one_query([1, 3], [1, 0]) == pytest.approx(0.7098, abs=1e-4)
    assert one_query([1, 3], [1, 0], gain="linear") == pytest.approx(0.7967, abs=1e-4)
    assert one_query([1], [0]) == 1
    assert one_query([0, 1], [1, 1 + 2**-52]) == 1


@pytest.mark.parametrize(("empty", "expected"), [("skip", 1), ("one", 1), ("zero", 0.5)])
def test_an_empty_query_beside_a_perfect_one(empty, expected):
    result = br.evaluate([1, 0, 1, 0, 0, 0], [2, 0, 1, 0, 1, 2], group=[3, 3], empty=empty)
    assert result["ndcg@10"] == expected


@pytest.mark.parametrize(
    "name", [name for name in NAMES if name not in ("kendall_tau", "spearman")]
)
def test_averaged_ties_are_the_mean_over_every_order_and_worst_is_the_least(name, rng):
    orders = np.array(list(itertools.permutations(range(6))))
    for _ in range(8):
        y = rng.permutation([0, 3, *rng.integers(3, size=4)])
        scores = rng.integers(3, size=6)
        every_order = (y[orders].ravel(), scores[orders].ravel())
        options = {"group": [6] * len(orders), "metrics": name}
        each = br.evaluate(*every_order, **options, ties="order").per_query[name]
        averaged = br.evaluate(*every_order, **options).per_query[name]
        np.testing.assert_allclose(averaged, each.mean(), atol=1e-12)
        assert one_query(y, scores, name, ties="worst") == pytest.approx(each.min())


def test_err_and_pair_accuracy_against_their_definitions(rng):
    y = rng.integers(5, size=40)
    scores = rng.normal(size=40)
    assert one_query(y, scores, "err") == pytest.approx(
        pairwise.expected_reciprocal_rank(y[np.argsort(-scores)])
    )
    assert one_query(y, scores, "pair_accuracy") == pytest.approx(
        (pairwise.gaps(scores) > 0)[pairwise.gaps(y) > 0].mean()
    )


@pytest.mark.parametrize("name", ["ndcg", "map"])
def test_the_lightgbm_preset(name, data, y, scores):
    params = {"objective": "lambdarank", "metric": name, "eval_at": [1, 5, 100], "verbose": -1}
    booster = lgb.Booster(params, lgb.Dataset(data.X, y, group=data.group, init_score=scores))
    theirs = {metric: value for _, metric, value, *_ in booster.eval_train()}
    ours = br.evaluate(y, scores, qid=data.qid, metrics=list(theirs), preset="lightgbm")
    assert dict(ours) == pytest.approx(theirs, abs=1e-6)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("ndcg@5", "ndcg@5"),
        ("map@5", "map@5"),
        ("precision@5", "pre@5"),
        ("precision@30", "pre@30"),
    ],
)
def test_the_xgboost_preset(ours, theirs, data, y, scores):
    y = y if "ndcg" in ours else y > 1
    matrix = xgb.DMatrix(data.X, y, group=data.group, base_margin=scores)
    params = {"objective": "rank:ndcg", "eval_metric": theirs, "eta": 0}
    expected = float(xgb.train(params, matrix, 1).eval(matrix).split(":")[-1])
    result = br.evaluate(y, scores, qid=data.qid, metrics=ours, preset="xgboost")
    assert result[ours] == pytest.approx(expected, abs=1e-6)


@pytest.mark.filterwarnings("ignore:No positive class")
def test_the_sklearn_preset_and_scipy(data, y, scores):
    oracles = {
        "ndcg@5": lambda y, s: sk.ndcg_score([y], [s], k=5),
        "dcg": lambda y, s: sk.dcg_score([y], [s]),
        "map": lambda y, s: sk.average_precision_score(y > 0, s),
        "auc": lambda y, s: sk.roc_auc_score(y > 0, s) if 0 < np.mean(y > 0) < 1 else 0,
        "kendall_tau": lambda y, s: np.nan_to_num(stats.kendalltau(y, s).statistic),
    }
    ours = br.evaluate(y, scores, qid=data.qid, metrics=list(oracles), preset="sklearn").per_query
    for query in np.flatnonzero(data.group > 1):
        rows = data.qid == query
        assert dict(ours.loc[query]) == pytest.approx(
            {name: f(y[rows], scores[rows]) for name, f in oracles.items()}, abs=1e-6
        )


TREC = {
    "ndcg": "ndcg",
    "ndcg@10": "ndcg_cut_10",
    "map": "map",
    "map@5": "map_cut_5",
    "mrr": "recip_rank",
    "precision@30": "P_30",
    "precision": "set_P",
    "recall@10": "recall_10",
    "hit_rate@1": "success_1",
}


def test_the_trec_eval_preset_with_unretrieved_and_unjudged_documents(
    data, y, scores, rng, tmp_path
):
    scores = scores + 1e-3 * rng.integers(2, size=len(y))
    rows = range(len(y))
    judged = [row for row in rows if rng.random() < 0.7]
    retrieved = [row for row in rows if rng.random() < 0.7]
    qrels_lines = [f"q{data.qid[row]} 0 d{row} {int(y[row])}\n" for row in judged]
    run_lines = [f"q{data.qid[row]} Q0 d{row} 0 {scores[row]} tag\n" for row in retrieved]
    (tmp_path / "qrels").write_text("".join(qrels_lines))
    (tmp_path / "run").write_text("".join(run_lines))
    qrels = pytrec_eval.parse_qrel(qrels_lines)
    run = pytrec_eval.parse_run(run_lines)
    theirs = pytrec_eval.RelevanceEvaluator(qrels, set(TREC.values())).evaluate(run)
    joined = br.read_trec(tmp_path / "qrels", tmp_path / "run")
    ours = br.evaluate(
        joined.y,
        joined.scores,
        qid=joined.qid,
        retrieved=joined.retrieved,
        metrics=list(TREC),
        preset="trec_eval",
    ).per_query
    assert set(ours.index) == set(theirs)
    for query, values in ours.rename(columns=TREC).iterrows():
        assert dict(values) == pytest.approx(theirs[query], abs=1e-6)


@pytest.mark.parametrize(
    ("qrels", "output", "threshold"),
    [("qrels.test", "out.test.aq", 1), ("qrels.rel_level", "out.test.aql", 2)],
)
def test_trec_evals_own_expected_output(real, qrels, output, threshold):
    run = br.read_trec(real / "trec-eval" / qrels, real / "trec-eval" / "results.test")
    ours = br.evaluate(
        run.y,
        run.scores,
        qid=run.qid,
        retrieved=run.retrieved,
        metrics=list(TREC),
        preset="trec_eval",
        threshold=threshold,
    )
    expected = {}
    for line in (real / "trec-eval" / output).read_text().splitlines():
        measure, query, *_, value = line.split()
        expected[measure, query] = value
    for name, theirs in TREC.items():
        for query, value in {**ours.per_query[name], "all": ours[name]}.items():
            assert f"{value:.4f}" == expected[theirs, query]


@pytest.mark.parametrize("name", NAMES)
def test_callback_scorer_and_evaluate_agree(name, data, y, scores):
    class Echo:
        def predict(self, X):
            return X

    weight = 1 + data.qid % 3
    result = br.evaluate(y, scores, qid=data.qid, weight=weight, metrics=name)
    values = result.per_query[name].dropna()
    assert result[name] == pytest.approx(np.average(values, weights=1 + values.index % 3))
    expected = pytest.approx(result[name])
    callback = pickle.loads(pickle.dumps(br.metric(name)))
    is_loss = name == "winner_log_loss"
    assert callback(y, scores, weight, data.group) == (name, expected, not is_loss)
    score = br.scorer(name)(Echo(), scores, y, qid=data.qid, sample_weight=weight)
    assert (-score if is_loss else score) == expected


def test_one_huge_tie_takes_no_quadratic_work(rng):
    y = rng.integers(2, size=300_000)
    result = br.evaluate(y, np.zeros(len(y)), group=[len(y)], metrics=list(DEFINITIONS))
    assert result["auc"] == 0.5
    assert result["map"] == pytest.approx(0.5, abs=0.01)
    assert result["err"] == pytest.approx(np.log(32) / 31, abs=0.001)


def test_propensity_weighting_recovers_the_unbiased_value(data):
    curve = 1 / np.arange(1, 11)
    results = {}
    for bias in (0, 1):
        log = br.simulate_clicks(
            data.y, data.X[:, 1], qid=data.qid, sessions=300, bias=bias, ranking_noise=0
        )
        known = {"position": log["position"], "propensities": curve**bias}
        results[bias] = br.evaluate(
            log["click"],
            data.y[log["row"]],
            qid=log["session"],
            metrics=["dcg@3", "precision@3"],
            empty="zero",
            **known,
        )
    assert dict(results[1]) == pytest.approx(dict(results[0]), rel=0.04)


def test_propensities_do_not_cancel_in_a_query_with_one_click():
    arguments = {
        "group": [2, 2],
        "position": [1, 2, 1, 2],
        "propensities": [1, 0.25],
        "metrics": "ndcg@1",
    }
    clicks = [1, 0, 0, 1]
    scores = [0, 1, 0, 1]
    assert br.evaluate(clicks, scores, **arguments)["ndcg@1"] == pytest.approx(0.8)
    assert br.evaluate(clicks, scores, clip=0.5, **arguments)["ndcg@1"] == pytest.approx(2 / 3)


@pytest.mark.parametrize(("ties", "credit"), [("average", 0.5 * 6), ("order", 2), ("worst", 0)])
def test_pair_accuracy_on_given_pairs_with_tied_scores(ties, credit):
    # The first pair is in order, the next two are tied, and the last is out of order.
    pairs = br.Pairs(["q"] * 4, winner=list("abcd"), loser=list("bcba"), weight=[1, 2, 4, 8])
    rows = {"qid": ["q"] * 4, "row_id": list("abcd"), "pairs": pairs}
    result = br.evaluate(None, [2, 1, 1, 0], **rows, metrics="pair_accuracy", ties=ties)
    assert result["pair_accuracy"] == pytest.approx((1 + credit) / 15)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "ndgc"}, "one of 'ndcg'"),
        ({"name": "ndcg@ten"}, "whole number"),
        ({"name": "ndcg@0"}, "at least 1"),
        ({"name": "auc@3"}, "whole list"),
        ({"ties": "best"}, "one of 'average'"),
        ({"y": [-1, 0]}, "0 or more"),
        ({"y": [2000, 0]}, "cannot be represented"),
        ({"y": [5, 0], "name": "err"}, "max_grade"),
        ({"position": [1, 2]}, "needs both"),
        ({"position": [1, 3], "propensities": [1, 0.5]}, "shown at 3"),
        (
            {"position": [1, 2], "propensities": [1, 0.5], "name": "map"},
            "no propensity-weighted form",
        ),
    ],
)
def test_bad_requests_are_explained(options, message):
    with pytest.raises(ValueError, match=message):
        one_query(**{"y": [1, 0], "scores": [0, 1], **options})


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_callback_checks_long_arrays_of_scores(dtype, rng):
    group = np.full(3000, 100)
    y = rng.integers(0, 3, group.sum())
    scores = rng.normal(size=len(y)).astype(dtype)
    ndcg = br.metric("ndcg@10", n_jobs=2)
    _, value, _ = ndcg(y, scores, None, group)
    assert value == pytest.approx(
        sk.ndcg_score(2 ** y.reshape(-1, 100) - 1, scores.reshape(-1, 100), k=10, ignore_ties=True)
    )
    with pytest.raises(ValueError, match="299999 values for 300000 rows"):
        ndcg(y, scores[1:], None, group)
    scores[-1] = np.inf
    with pytest.raises(ValueError, match="Scores must be finite, but row 299999 is inf"):
        ndcg(y, scores, None, group)
