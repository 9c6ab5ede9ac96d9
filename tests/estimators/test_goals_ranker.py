"""``Ranker(goals=...)`` and `trade_off`. The data is synthetic."""

import pickle

import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import special
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline

import boostrank as br

WEIGHTS = {"click": 1, "booking": 3, "revenue": 1}
FEATURES = ["appeal", "fit", "price", "noise"]
SIZE = 10


def make_log(n_queries, seed=0, booking_bar=2.3):
    """Clicks follow appeal, bookings follow fit, and the rows are in no order."""
    rng = np.random.default_rng(seed)
    log = pd.DataFrame(rng.normal(size=(n_queries * SIZE, 4)), columns=FEATURES)
    log["query"] = rng.permutation(len(log)) // SIZE
    log["click"] = log["appeal"] + rng.normal(size=len(log)) > 1
    log["booking"] = (log["fit"] + rng.normal(size=len(log)) > booking_bar).astype(int)
    log["revenue"] = log["booking"] * np.exp(log["price"]).round(1).clip(0.1, 9)
    return log


LOG = make_log(300)
TEST = make_log(300, seed=1)
VALIDATION = {"X_val": TEST[FEATURES], "y_val": TEST, "qid_val": TEST["query"]}


def ranker(objective="auto", goals=WEIGHTS, **options):
    defaults = {} if options.get("backend") == "linear" else {"n_estimators": 15}
    return br.Ranker(objective, goals=goals, n_jobs=1, **defaults | options)


def fit(model, log=LOG, **arguments):
    return model.fit(log[FEATURES], log[list(WEIGHTS)], log["query"], **arguments)


def amounts_of(labels, qid):
    """For each row, its query's largest label. Of n, none exceeds that of rank cbrt(n)."""
    largest = labels.astype(float).groupby(qid).max()
    cap = largest.nlargest(round(np.cbrt((largest > 0).sum()))).min()
    return qid.map(largest.clip(upper=cap))


def by_goal(scores, log=TEST, metric="ndcg@10", weight=1, **options):
    options = {"qid": log["query"], "metrics": metric, "gain": "linear"} | options
    values = {}
    for goal in WEIGHTS:
        amounts = amounts_of(log[goal] * (weight > 0), log["query"])
        values[goal] = br.evaluate(log[goal], scores, weight=weight * amounts, **options)[metric]
    return values


def weighted(values, weights=WEIGHTS):
    return np.average([values[goal] for goal in weights], weights=list(weights.values()))


def score(model, log=TEST, **arguments):
    return model.score(log[FEATURES], log, log["query"], **arguments)


@pytest.fixture(scope="module")
def fitted():
    return fit(ranker(), **VALIDATION)


def test_every_backend_follows_the_weights(backend):
    clicks, bookings = (
        by_goal(fit(ranker(goals=goals, backend=backend)).predict(TEST))
        for goals in ({"click": 4, "booking": 1}, {"click": 1, "booking": 4})
    )
    assert clicks["click"] > bookings["click"] + 0.05
    assert bookings["booking"] > clicks["booking"] + 0.05


@pytest.mark.parametrize("metric", ["ndcg@10", "dcg@3"])
@pytest.mark.parametrize("factor", [1000, 0.001])
def test_the_unit_of_a_goal_changes_nothing(host, metric, factor):
    """These revenues are small and few, so that alone they would pass for grades."""
    models = []
    for unit in (1, factor):
        log, test = (each.assign(revenue=each["revenue"] * unit) for each in (LOG, TEST))
        model = fit(ranker(backend=host, eval_metric=metric), log, **VALIDATION | {"y_val": test})
        models.append(model)
        assert score(model, test) == pytest.approx(score(models[0]))
    first, second = models
    np.testing.assert_array_equal(first.predict(TEST), second.predict(TEST))
    for name, curve in first.evals_result_["valid"].items():
        np.testing.assert_allclose(second.evals_result_["valid"][name], curve)


def test_a_rare_goal_is_not_drowned():
    log = make_log(1500, booking_bar=3.5)
    assert log["click"].sum() > 25 * log["booking"].sum()
    model = fit(ranker(goals={"click": 1, "booking": 1}, backend="linear"), log)
    appeal, suitability, *_ = model.coef_
    assert 0.8 < suitability / appeal < 3  # A rare event is the easier to predict.
    summed = br.Ranker(backend="linear").fit(
        log[FEATURES], log.eval("click + booking"), log["query"]
    )
    assert summed.coef_[1] / summed.coef_[0] < 0.2
    values = by_goal(model.predict(log), log)
    assert score(model, log) == pytest.approx((values["click"] + values["booking"]) / 2)


@pytest.mark.parametrize("metric", ["ndcg@10", "mrr", "winner_log_loss"])
def test_the_history_has_each_rounds_own_score_of_each_goal(host, metric):
    options = {"n_estimators": 200, "learning_rate": 0.6, "early_stopping_rounds": 4}
    if host == "lightgbm":
        options["params"] = {"extra_trees": False}  # Its default depends on the rounds.
    model = fit(ranker(backend=host, eval_metric=metric, **options), **VALIDATION)
    history = model.evals_result_["valid"]
    assert list(history) == [metric, *WEIGHTS]
    merits = br.metric(metric).sign * np.array(history[metric])
    assert model.best_iteration_ == merits.argmax() + 1 == len(merits) - 4
    assert score(model) == pytest.approx(merits.max())
    longer = fit(clone(model).set_params(n_estimators=len(merits), early_stopping_rounds=None))
    values = by_goal(longer.predict(TEST), metric=metric)
    assert merits[-1] < merits.max()
    assert history[metric][-1] == pytest.approx(weighted(values))
    assert {goal: history[goal][-1] for goal in WEIGHTS} == pytest.approx(values)


def test_the_history_of_one_label_has_each_rounds_own_score(host):
    model = br.Ranker(backend=host, n_estimators=25, learning_rate=0.8, n_jobs=1)
    model.fit(LOG[FEATURES], LOG["click"], LOG["query"], **VALIDATION | {"y_val": TEST["click"]})
    expected = [by_goal(scores)["click"] for scores in model.model_.stages(model.encode(TEST))]
    assert (np.diff(expected) < 0).any()
    np.testing.assert_allclose(model.evals_result_["valid"]["ndcg@10"], expected, atol=1e-6)


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        pa.RecordBatch.from_pandas,
        lambda y: y.to_dict("list"),
        lambda y: dict(y.items()),
        lambda y: y.convert_dtypes()[list(y)[::-1]],
    ],
)
def test_labels_may_be_any_frame(fitted, convert):
    validation = VALIDATION | {"y_val": convert(TEST)}
    X = LOG[[*FEATURES, *WEIGHTS]]
    model = ranker().fit(X, convert(LOG[list(WEIGHTS)]), LOG["query"], **validation)
    assert model.feature_names_ == FEATURES
    assert model.evals_result_ == fitted.evals_result_
    assert model.score(TEST, convert(TEST), TEST["query"]) == score(fitted)


def test_only_the_ratios_of_the_weights_matter_and_zero_only_measures(fitted):
    goals = {goal: 7 * weight for goal, weight in WEIGHTS.items()} | {"price": 0, "never": 0}
    log, test = LOG.assign(never=0), TEST.assign(never=0)
    model = ranker(goals=goals, allow_perfect_features=["price"])
    model.fit(log[FEATURES], log, log["query"], **VALIDATION | {"y_val": test})
    np.testing.assert_array_equal(model.predict(TEST), fitted.predict(TEST))
    history = model.evals_result_["valid"]
    shifted = TEST["price"] - TEST.groupby("query")["price"].transform("min")
    signed = by_goal(model.predict(TEST), TEST.assign(revenue=shifted))
    assert history["price"][-1] == pytest.approx(signed["revenue"])
    assert np.isnan(history["never"]).all()


def test_row_weights_count_in_training_and_in_the_metric(fitted):
    is_kept = LOG["query"] < 200
    model = fit(ranker(), sample_weight=5 * is_kept)
    kept = LOG[is_kept]
    np.testing.assert_array_equal(model.predict(TEST), fit(ranker(), kept).predict(TEST))
    weights = TEST["query"] % 3
    expected = weighted(by_goal(fitted.predict(TEST), weight=weights))
    assert score(fitted, sample_weight=weights) == pytest.approx(expected)


def test_the_latest_groups_are_held_out_with_their_own_labels():
    model = ranker(validation_fraction=0.3, early_stopping_rounds=50)
    fit(model, time=LOG["query"] + 0.5, groups=LOG["query"] // 10)
    latest = LOG[LOG["query"] >= 210]
    assert max(model.evals_result_["valid"]["ndcg@10"]) == pytest.approx(score(model, latest))


@pytest.mark.parametrize(("booking_bar", "stops"), [(2.3, True), (4.2, False)])
def test_queries_are_held_out_only_if_enough_have_the_rare_goal(booking_bar, stops):
    model = br.Ranker(goals=WEIGHTS, effort="fast", eval_metric="dcg@10", n_jobs=1)
    fit(model, make_log(5000, booking_bar=booking_bar))
    assert bool(model.evals_result_) == stops
    assert by_goal(model.predict(TEST))["booking"] > by_goal(TEST["noise"])["booking"] + 0.1


def test_the_best_effort_judges_by_the_weighted_metric(fitted):
    model = fit(ranker(effort="best", n_estimators=8), **VALIDATION)
    assert (model.trials_["status"] == "finished").all()
    assert score(model) > model.trials_["ndcg@10"].median() > 0.7


def test_text_relative_features_and_added_rounds(host):
    log, test = (each.assign(fit=(each["fit"] * 9).round().astype(str)) for each in (LOG, TEST))
    options = {"backend": host, "text_encoding": "statistics", "relative_features": True}
    first = fit(ranker(**options), log)
    assert by_goal(first.predict(test, test["query"]))["booking"] > 0.65
    second = fit(ranker(goals={"click": 1}, **options), log, init_model=first)
    assert second.best_iteration_ == 30
    clicks = [by_goal(model.predict(test, test["query"]))["click"] for model in (first, second)]
    assert clicks[1] > clicks[0]


def test_a_cascade_gives_each_stage_its_goals(tmp_path):
    cascade = br.CascadeRanker(ranker(goals={"click": 1, "booking": 1}), ranker(), keep=5)
    cascade.fit(LOG[FEATURES], LOG.to_dict("list"), LOG["query"], **VALIDATION)
    cascade.save(tmp_path / "model")
    expected = weighted(by_goal(cascade.predict(TEST, TEST["query"])))
    assert score(br.load(tmp_path / "model")) == pytest.approx(expected)
    with pytest.raises(ValueError, match="both or to neither"):
        fit(br.CascadeRanker(br.Ranker(), ranker()))


def test_saving_export_and_explanation(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    for copy in br.load(tmp_path / "model"), pickle.loads(pickle.dumps(fitted)):
        assert (copy.goals, copy.metric_) == (WEIGHTS, fitted.metric_)
        assert copy.evals_result_ == fitted.evals_result_
        assert score(copy) == score(fitted) == score(fit(clone(copy)))
    scores = fitted.predict(TEST)
    fitted.export(tmp_path / "model.txt")
    exported = lgb.Booster(model_file=tmp_path / "model.txt")
    np.testing.assert_allclose(exported.predict(fitted.encode(TEST)), scores)
    centred = scores - pd.Series(scores).groupby(TEST["query"]).transform("mean")
    np.testing.assert_allclose(fitted.explain(TEST, TEST["query"]).sum(axis=1), centred, atol=1e-6)


def test_a_fit_can_start_from_what_an_earlier_one_resolved(fitted):
    goals = {"click": 1, "revenue": 1}
    log = LOG.assign(revenue=LOG["revenue"] - 1)
    model = fit(ranker(fitted.objective_, goals, eval_metric=fitted.metric_), log)
    assert score(model) == pytest.approx(score(fit(ranker(goals=goals))))


def test_scorers_weigh_a_frame_and_measure_one_column(fitted):
    scores = fitted.predict(TEST)
    values = by_goal(scores, metric="ndcg@3")
    arguments = {"estimator": fitted, "X": TEST, "qid": TEST["query"]}
    assert br.scorer("ndcg@3")(y=TEST, **arguments) == pytest.approx(weighted(values))
    alone = br.evaluate(TEST["revenue"], scores, qid=TEST["query"], metrics="ndcg@3", gain="linear")
    assert br.scorer("ndcg@3")(y=TEST["revenue"], **arguments) == pytest.approx(alone["ndcg@3"])
    own = {"click": 2, "revenue": 1}
    assert br.scorer("ndcg@3", goals=own)(y=TEST, **arguments) == pytest.approx(
        weighted(values, own)
    )


@pytest.mark.parametrize("scoring", [None, br.scorer("ndcg@10")])
def test_a_search_judges_all_candidates_by_the_same_goals(scoring):
    X = LOG[[*FEATURES, "query"]]
    y = LOG[list(WEIGHTS)]
    cv = br.QueryKFold(2, qid_column="query")
    model = ranker(goals={"booking": 1}, qid_column="query")
    grid = {"goals": [{"click": 1}, {"booking": 1}]}
    search = GridSearchCV(model, grid, cv=cv, scoring=scoring, error_score="raise").fit(X, y)
    for_clicks, for_bookings = search.cv_results_["mean_test_score"]
    assert for_clicks < 0.6
    assert for_bookings == pytest.approx(cross_val_score(model, X, y, cv=cv).mean())
    rivals = {"rank": [clone(model).set_params(goals=goals) for goals in grid["goals"]]}
    of_steps = GridSearchCV(Pipeline([("rank", model)]), rivals, cv=cv, scoring=scoring).fit(X, y)
    assert of_steps.cv_results_["mean_test_score"].tolist() == [for_clicks, for_bookings]
    search.estimator = clone(model).set_params(goals=None)
    with pytest.raises(ValueError, match="would not compare"):
        search.fit(X, y)


@pytest.mark.parametrize("goal", WEIGHTS)
def test_the_guards_cover_every_goal(goal):
    def fit_with(column):
        return ranker().fit(LOG[FEATURES].assign(extra=column), LOG, LOG["query"])

    assert fit_with(LOG[goal] * 1.0).feature_names_ == FEATURES
    with pytest.raises(ValueError, match=r"'extra' orders the '\w+' labels"):
        fit_with(np.log1p(LOG[goal] * 1.0) + 2)
    with pytest.raises(ValueError, match=f"'extra' equals the '{goal}' labels"):
        fit_with((LOG[goal] * 1.0).mask(LOG.index.isin(LOG.index[LOG[goal] > 0][:2]), 0))


def one_booking_each(n_queries, seed):
    log = make_log(n_queries, seed)
    noisy_fit = log["fit"] + np.random.default_rng(seed + 9).normal(size=len(log))
    log["booking"] = noisy_fit == noisy_fit.groupby(log["query"]).transform("max")
    log["revenue"] = log["booking"] * np.exp(log["price"])
    return log


def revenue_at_top(model, log):
    return log["revenue"][model.rank(log, log["query"]) == 1].sum() / log["revenue"].sum()


@pytest.mark.parametrize("has_typo", [False, True])
def test_revenue_differs_from_bookings_with_one_booking_a_search(backend, has_typo):
    log = one_booking_each(600, seed=0)
    test = one_booking_each(2000, seed=1)
    if has_typo:
        log.loc[log["booking"].idxmax(), "revenue"] = 1e9
    for_bookings, for_revenue = (
        fit(ranker(goals={goal: 1}, backend=backend), log) for goal in ("booking", "revenue")
    )
    assert revenue_at_top(for_revenue, test) > revenue_at_top(for_bookings, test) + 0.05


@pytest.mark.parametrize("metric", [None, "ndcg@3", "mrr", "dcg@3"])
def test_a_trade_off_sees_revenue_with_one_booking_a_search(metric):
    log = one_booking_each(1500, seed=0)
    model = ranker(goals=None, backend="linear", eval_metric=metric)
    y = log[["booking", "revenue"]]
    change = br.trade_off(model, log[FEATURES], y, log["query"], shares=2).table.diff().iloc[1]
    assert change["revenue"] > 0.03 and change["booking"] < -0.03


def test_dcg_is_the_share_of_the_total():
    log = one_booking_each(600, seed=0)
    model = fit(ranker(goals={"revenue": 1}, backend="linear", eval_metric="dcg@1"), log)
    assert model.coef_[2] > 0.5
    assert score(model, log) == pytest.approx(revenue_at_top(model, log))


@pytest.mark.parametrize("options", [{"gain": "exp"}, {"preset": "sklearn"}])
def test_a_metric_for_grades_counts_all_queries_the_same(fitted, options):
    measure = br.metric("ndcg@10", **options)
    plain = br.evaluate(TEST["revenue"], fitted.predict(TEST), qid=TEST["query"], metrics=measure)
    value = br.scorer(measure, goals={"revenue": 1})(fitted, TEST, TEST, qid=TEST["query"])
    assert value == pytest.approx(plain["ndcg@10"])


@pytest.mark.parametrize("name", ["price", "margin"])
def test_a_goal_that_may_be_known_in_advance_is_not_dropped_in_silence(name):
    y = {"click": LOG["click"], name: LOG["price"].to_numpy()}
    model = ranker(goals={"click": 1, name: 5})
    with pytest.raises(ValueError, match=rf"goal '{name}'.*allow_perfect_features=\['price'\]"):
        model.fit(LOG[FEATURES], y, LOG["query"])
    model.set_params(allow_perfect_features=["price"]).fit(LOG[FEATURES], y, LOG["query"])
    assert np.corrcoef(model.predict(TEST), TEST["price"])[0, 1] > 0.5
    only_measured = ranker(goals={"click": 1, name: 0}).fit(LOG[FEATURES], y, LOG["query"])
    assert "price" not in only_measured.feature_names_


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"goals": None}, LOG[["click", "booking"]], r"Ranker\(goals=\{'click': 1, 'booking': 1"),
        ({"goals": None}, {"click": LOG["click"]}, r"Ranker\(goals="),
        ({"goals": None}, pa.table(LOG), r"Ranker\(goals="),
        ({"goals": None}, LOG.to_numpy(float), r"Ranker\(goals="),
        ({}, LOG["click"], "must be a data frame"),
        ({}, LOG.to_numpy(), "must be a data frame"),
        ({}, LOG[["click", "booking"]], "no column for the goal 'revenue'"),
        ({}, LOG.assign(revenue=LOG["revenue"].replace(0, np.nan)), "'revenue' must be .* in 0"),
        ({}, LOG.assign(booking="yes"), "'booking' must be numbers"),
        ({}, LOG.assign(booking=0), "two different labels for the goal 'booking'"),
        ({}, LOG.assign(revenue=LOG.groupby("query")["fit"].rank()), "'revenue' labels run from 1"),
        ({}, LOG[:-1], "'click' has 2999 values"),
        ({}, dict(LOG[::-1].items()), "different orders"),
        ({"goals": ["click"]}, LOG, "must give a weight"),
        ({"goals": {"click": 0}}, LOG, "above 0"),
        ({"goals": {"click": 1, "booking": -1}}, LOG, "negate"),
        ({"objective": "ranknet"}, LOG, "RankNet.* cannot weigh goals"),
        ({"objective": "logistic"}, LOG, "Logistic.* cannot weigh goals"),
        ({"objective": "lightgbm:lambdarank"}, LOG, "cannot weigh goals"),
        ({"objective": lambda y, scores: (y, y)}, LOG, "cannot weigh goals"),
        ({"objective": br.Goals(WEIGHTS, LOG)}, LOG, "takes goals="),
        ({"eval_metric": lambda y, scores: ("m", 0, True)}, LOG, "cannot be averaged"),
    ],
)
def test_mistakes_are_named(options, y, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ranker(**options).fit(LOG[FEATURES], y, LOG["query"])


def test_other_refusals(fitted):
    with pytest.raises(ValueError, match="y must be a frame"):
        fitted.score(TEST, TEST["click"], TEST["query"])
    with pytest.raises(ValueError, match="undefined for the goal 'booking'"):
        score(fitted, TEST.assign(booking=0))
    with pytest.raises(ValueError, match="Pairs belong to no goal"):
        fit(ranker(), pairs=br.Pairs([0], [0], [1]), row_id=LOG.index)
    pytest.importorskip("distributed")
    with pytest.raises(ValueError, match="DaskRanker does not support goals"):
        br.DaskRanker(goals=WEIGHTS).fit(LOG, "click", "query")


@pytest.fixture(scope="module")
def biased():
    """Items, each with its true chances, and a log that shows the noisiest of them first."""
    rng = np.random.default_rng(0)
    items = make_log(150)
    items["click"] = special.expit(1.5 * items["appeal"] - 1)
    items["booking"] = items["click"] * special.expit(2 * items["fit"] - 2)
    items["revenue"] = items["booking"] * np.exp(items["price"])
    log = pd.concat(
        [items.assign(query=items["query"] * 8 + n) for n in range(8)], ignore_index=True
    )
    shown_by = log["noise"] + rng.normal(size=len(log))
    log["position"] = shown_by.groupby(log["query"]).rank(ascending=False)
    draws = rng.random(len(log)) * log["position"]  # Rank r is looked at with chance 1 / r.
    log["click"] = draws < log["click"]
    log["booking"] = draws < log["booking"]
    log["revenue"] = log["booking"] * np.exp(log["price"])
    return items, log.sort_values("query", ignore_index=True)


def test_every_goal_is_corrected_for_position(biased, host):
    items, log = biased
    model = fit(ranker(backend=host, n_estimators=30), log, position=log["position"])
    clicks = br.Ranker(n_estimators=1).fit(
        log[FEATURES], log["click"], log["query"], position=log["position"]
    )
    np.testing.assert_array_equal(model.propensities_, clicks.propensities_)
    corrected = by_goal(model.predict(items), items)
    naive = by_goal(fit(clone(model), log).predict(items), items)
    assert all(corrected[goal] > naive[goal] for goal in WEIGHTS)
    curve = {"position": log["position"], "propensities": model.propensities_}
    expected = weighted(by_goal(model.predict(log), log, **curve))
    assert score(model, log, position=log["position"]) == pytest.approx(expected)


def test_a_host_corrects_goals_as_the_ranker_does(biased):
    items, log = biased
    goals = br.Goals(WEIGHTS, log)
    # Without ids, LightGBM would know the items by its bins, which merge a few of them.
    shown = {"position": log["position"], "row_id": log["noise"].rank(method="dense")}
    shown["groups"] = log["query"] // 8
    debiased = br.Debiased(goals, **shown)
    values = []
    for objective in (goals, debiased):
        rows = lgb.Dataset(log[FEATURES], log["booking"], group=br.group_sizes(log["query"]))
        params = {"objective": objective, "num_leaves": 7, "lambda_l2": 5, "verbose": -1}
        booster = lgb.train(params | {"num_threads": 1}, rows, 30)
        values.append(weighted(by_goal(booster.predict(items[FEATURES]), items)))
    assert values[1] > values[0] + 0.01
    model = fit(ranker(n_estimators=1), log, **shown)
    np.testing.assert_allclose(debiased.propensities_, model.propensities_)


def test_a_goal_that_no_user_acted_on_is_not_corrected(biased):
    _, log = biased
    with pytest.raises(ValueError, match="'revenue' is not 0 in 100%"):
        fit(ranker(), log.assign(revenue=np.arange(len(log)) % 7 + 0.5), position=log["position"])


def test_a_trade_off_is_corrected_for_position(biased):
    _, log = biased
    arguments = {"position": log["position"], "time": log["query"] + 0.5, "shares": 2}
    y = log[["click", "booking"]]
    result = br.trade_off(ranker(goals=None), log[FEATURES], y, log["query"], **arguments)
    late = log[log["query"] >= 900]
    expected = score(result.rankers[1], late, position=late["position"])
    assert result.table.loc[1, "booking"] == pytest.approx(expected)


@pytest.fixture(scope="module")
def traced():
    arguments = {"between": ("click", "booking"), "shares": 3, "time": LOG["query"] + 0.5}
    return br.trade_off(ranker(), LOG[FEATURES], LOG, LOG["query"], **arguments)


def test_a_trade_off_is_what_separate_fits_score_on_the_latest_queries(traced):
    table = traced.table
    assert table["booking weight"].tolist() == [0, 2, 4] == table["click weight"].tolist()[::-1]
    assert table["click"].is_monotonic_decreasing and table["booking"].is_monotonic_increasing
    is_late = LOG["query"] >= 225
    model = fit(ranker(goals={"click": 2, "booking": 2, "revenue": 1}), LOG[~is_late])
    expected = by_goal(model.predict(LOG[is_late]), LOG[is_late])
    assert table.loc[1, list(WEIGHTS)].to_dict() == pytest.approx(expected)
    assert traced.n_queries["booking"] == LOG[is_late].groupby("query")["booking"].any().sum()


def test_a_trade_off_shows_names_as_they_are_written():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    y = {"<b>$": LOG["click"], r"$\bad{$": LOG["booking"]}
    model = br.Ranker(backend="linear", qid_column="query")
    result = br.trade_off(model, pl.from_pandas(LOG[[*FEATURES, "query"]]), y, shares=[1, 0.2])
    ax = result.plot()
    ax.figure.canvas.draw()
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), result.table[list(y)])
    pyplot.close("all")
    assert "&lt;b&gt;" in result._repr_html_() and "<b>" in repr(result)
    assert model.goals is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "between two goals"),
        ({"between": ("click", "click")}, "between two goals"),
        ({"between": ("click", "profit")}, "no column for the goal 'profit'"),
        ({"between": ("click", "booking"), "shares": [0, 3]}, "from 0 to 1"),
    ],
)
def test_mistakes_in_a_trade_off_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        br.trade_off(ranker(), LOG[FEATURES], LOG, LOG["query"], **arguments)
