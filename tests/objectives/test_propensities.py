"""The propensity curve, and how items are recognised. The logs are synthetic."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from scipy import sparse
from sklearn.linear_model import PoissonRegressor

import boostrank as br

RANKS = np.arange(1, 11)
CURVE = 1 / RANKS
QUIET = {"verbose": -1, "metric": "None"}
NOT_IDENTIFIED = "does not identify the propensities"


def simulated(seed=0, n_queries=150, logger=None, **options):
    """Return the data and a log. By default the logging ranker is good, and is a feature."""
    data = br.make_ranking(n_queries, n_features=6, mean_size=20, random_state=seed)
    scores = data.X[:, 0] if logger is None else logger(data)
    options = {"sessions": 30, "random_state": seed, **options}
    return data, br.simulate_clicks(data.y, scores, qid=data.qid, **options)


@pytest.fixture(scope="module")
def logged():
    data, log = simulated()
    return data.X[log["row"]], log


def estimate(log, **options):
    options = {"position": log["position"], "item": log["row"], **options}
    return br.estimate_propensities(log["click"], **options)


def fitted_curve(X, log, ranker=None, **arguments):
    ranker = ranker or br.Ranker(n_estimators=1, n_jobs=1)
    ranker.fit(X, log["click"], log["session"], position=log["position"], **arguments)
    return ranker.propensities_


def worst_factor(curve, truth=CURVE):
    return np.exp(np.abs(np.log(curve / truth)).max())


def test_a_good_ranker_is_not_taken_for_bias_and_the_intervals_cover():
    covered = []
    for seed in range(8):
        _, log = simulated(seed, logger=lambda data: data.y + data.X[:, 3])
        found = estimate(log)
        click_rates = log.groupby("position")["click"].mean().to_numpy()
        assert worst_factor(click_rates / click_rates[0]) > 1.5
        assert worst_factor(found.curve) < 1.5
        covered += list((found.table["low"] <= CURVE) & (found.table["high"] >= CURVE))
        assert found.table["high"][10] < 2.2 * found.table["low"][10]
    assert np.mean(covered) > 0.9


def test_with_many_clicks_it_is_poisson_regression_on_items_and_ranks(rng):
    """The curve is no power law: it peaks at rank 2, and has a step."""
    truth = np.array([0.8, 1, 0.9, 0.85, 0.3, 0.28])
    item = rng.integers(30, size=400_000)
    rank = np.clip(item // 6 + rng.integers(-1, 3, len(item)), 0, 5)
    clicks = rng.random(len(item)) < truth[rank] * (0.9 - item / 40)
    cells = pd.Series(clicks).groupby([item, rank]).agg(["mean", "size"])
    design = pd.get_dummies(cells.index.to_frame(name=["item", "rank"]).astype(str))
    oracle = PoissonRegressor(alpha=1e-9, solver="newton-cholesky", tol=1e-10)
    by_rank = oracle.fit(design, cells["mean"], cells["size"]).coef_[-6:]
    found = br.estimate_propensities(clicks, position=rank + 1, item=item).curve
    np.testing.assert_allclose(found, np.exp(by_rank - by_rank.max()), rtol=2e-3)
    np.testing.assert_allclose(found, truth, rtol=0.05)


def test_shuffled_lists_need_no_items_whatever_their_lengths(rng):
    sizes = rng.choice([3, 10], 20_000)
    qid = np.repeat(np.arange(len(sizes)), sizes)
    position = np.concatenate([np.arange(1, size + 1) for size in sizes])
    relevance = np.where(sizes[qid] == 3, 0.8, 0.2)
    clicks = rng.random(len(qid)) < relevance / position
    found = br.estimate_propensities(clicks, position=position, qid=qid)
    assert worst_factor(found.curve) < 1.2
    assert "random order" in repr(found)
    is_long = sizes[qid] == 10
    assert (
        worst_factor(br.estimate_propensities(clicks[is_long], position=position[is_long]).curve)
        < 1.2
    )


def test_the_table_counts_the_evidence(logged):
    _, log = logged
    found = estimate(log)
    has_moved = log.groupby("row")["position"].transform("nunique") > 1
    by_rank = log.assign(moved=has_moved).groupby("position")
    assert found.identifying_share == pytest.approx(has_moved.mean())
    np.testing.assert_allclose(found.table["identifying_share"], by_rank["moved"].mean())
    assert found.table["clicks"].tolist() == by_rank["click"].sum().tolist()
    assert found.table["measured"].all()
    assert f"{has_moved.mean():.0%} of the impressions" in found._repr_html_()


def test_the_plot_draws_the_curve(logged):
    figure = pytest.importorskip("matplotlib.figure").Figure()
    found = estimate(logged[1])
    ax = found.plot(figure.add_subplot())
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), np.column_stack([RANKS, found.curve]))


def test_row_order_the_form_of_ids_and_the_unit_of_weights_do_not_matter(logged):
    _, log = logged
    expected = estimate(log).table
    mixed = log.sample(frac=1, random_state=0)
    spanning = pd.DataFrame({"term": mixed["qid"].astype(str), "doc": mixed["row"] % 1000})
    found = estimate(mixed, item=spanning, qid=mixed["session"], weight=np.full(len(log), 1e-6))
    pd.testing.assert_frame_equal(found.table, expected, rtol=1e-5)
    is_kept = log["qid"] % 2 == 0
    np.testing.assert_allclose(estimate(log, weight=is_kept).curve, estimate(log[is_kept]).curve)


def test_long_lists_with_gaps_get_a_value_for_every_rank(rng):
    position = rng.choice([2, 3, 5, 40, 700, 100_000], 60_000)
    clicks = rng.random(len(position)) < position**-0.3
    curve = br.estimate_propensities(clicks, position=position).curve
    assert len(curve) == 100_000
    assert curve.max() == 1
    assert worst_factor(curve[1:], (np.arange(2, 100_001) / 2) ** -0.3) < 1.5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda log: {"item": np.arange(len(log))}, "no item was shown at more than one rank"),
        (lambda log: {"item": log["row"].where(log["position"] < 3, -log.index - 1)}, "rank 3"),
        (lambda log: {"weight": log["session"] < 6}, "ranks unmeasured"),
        (lambda log: {"position": log["position"] - 1}, "add 1 if yours count from 0"),
        (lambda log: {"item": [1, 2]}, "item has 2"),
    ],
)
def test_what_cannot_be_measured_is_refused(logged, change, message):
    _, log = logged
    with pytest.raises(ValueError, match=message):
        estimate(log, **change(log))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix, pd.DataFrame])
@pytest.mark.parametrize("options", [{}, {"n_estimators": 9, "validation_fraction": 0.2}])
def test_a_fit_has_that_curve_whatever_its_rounds(logged, container, options):
    X, log = logged
    rows = np.random.default_rng(0).permutation(len(log))
    ranker = br.Ranker(**{"n_estimators": 1, "n_jobs": 1, **options})
    found = fitted_curve(container(X[rows]), log.iloc[rows].reset_index(), ranker)
    np.testing.assert_allclose(found, estimate(log).curve, rtol=1e-5)


def test_weight_on_clicks_is_no_evidence_but_weight_on_sampled_skips_is(logged, rng):
    X, log = logged
    expected = estimate(log).curve
    found = fitted_curve(X, log, sample_weight=1 + 9 * log["click"])
    np.testing.assert_allclose(found, expected, rtol=0.02)
    is_kept = ((log["click"] == 1) | (rng.random(len(log)) < 0.5)).to_numpy()
    sampled = log[is_kept]
    assert worst_factor(fitted_curve(X[is_kept], sampled), expected) > 1.2
    found = fitted_curve(X[is_kept], sampled, sample_weight=2 - sampled["click"])
    assert worst_factor(found, expected) < 1.2


def test_text_and_relative_features_do_not_hide_an_item(logged):
    X, log = logged
    frame = pd.DataFrame(X).add_prefix("f").assign(brand=(log["row"] % 200).map("b{}".format))
    ranker = br.Ranker(n_estimators=1, relative_features=True, text_encoding="statistics")
    np.testing.assert_allclose(fitted_curve(frame, log, ranker), estimate(log).curve, rtol=1e-5)


def test_ids_name_items_whose_features_change(logged, rng):
    X, log = logged
    X = np.column_stack([X, rng.random(len(X))])
    expected = estimate(log)
    # The same id names other items under other search terms.
    doc = log["row"] - log.groupby("qid")["row"].transform("min")
    found = fitted_curve(X, log, row_id=doc, groups=log["qid"])
    np.testing.assert_allclose(found, expected.curve, rtol=1e-5)
    with pytest.warns(UserWarning, match="pass the terms as groups="):
        np.testing.assert_allclose(fitted_curve(X, log, row_id=log["row"]), found, rtol=1e-5)
    given = br.Ranker(n_estimators=1, propensities=expected)
    np.testing.assert_array_equal(fitted_curve(X, log, given), expected.curve)


def test_ids_that_only_number_a_list_give_way_to_the_features(logged):
    X, log = logged
    found = fitted_curve(X, log, row_id=log["position"], groups=log["qid"])
    np.testing.assert_allclose(found, estimate(log).curve, rtol=1e-5)


def test_new_items_with_the_same_features_are_not_one_item(logged):
    X, log = logged
    is_new = (log["qid"] < 8).to_numpy()
    found = fitted_curve(np.where(is_new[:, None], np.nan, X), log)
    np.testing.assert_allclose(found, estimate(log[~is_new]).curve, rtol=1e-5)
    with pytest.warns(UserWarning, match="cannot be told from another row of their own list"):
        assert fitted_curve(np.sign(X[:, :3]), log) is None


def test_a_query_may_hold_all_the_lists_of_a_search_term(logged):
    X, log = logged
    found = fitted_curve(X, log.assign(session=log["qid"]))
    np.testing.assert_allclose(found, estimate(log).curve, rtol=1e-5)


@pytest.mark.parametrize("options", [{"validation_fraction": 0.3}, {"effort": "best"}])
def test_a_fixed_order_gives_no_curve_and_no_correction(options):
    data, log = simulated(n_queries=30, sessions=5, ranking_noise=0)
    X = data.X[log["row"]]
    ranker = br.Ranker(n_estimators=3, n_jobs=1, **options)
    plain = ranker.fit(X, log["click"], log["session"]).predict(X)
    with pytest.warns(UserWarning, match=f"(?s){NOT_IDENTIFIED}.*row_id=.*propensities=.*shuffle"):
        assert fitted_curve(X, log, ranker) is None
    np.testing.assert_array_equal(ranker.predict(X), plain)
    with pytest.raises(ValueError, match="if its log identified them"):
        ranker.score(X, log["click"], log["session"], position=log["position"])


def train_natively(how, objective, X, log):
    sizes = br.group_sizes(log["session"])
    if how == "LGBMRanker":
        ranker = lgb.LGBMRanker(objective=objective, n_estimators=2, **QUIET)
        return ranker.fit(X, log["click"], group=sizes).booster_.predict(X)
    if how == "lightgbm":
        rows = lgb.Dataset(X, log["click"], group=sizes)
        return lgb.train({**QUIET, "objective": objective}, rows, 2).predict(X)
    rows = getattr(xgb, how)(X, log["click"], group=sizes)
    return xgb.train({}, rows, 2, obj=objective).inplace_predict(X)


@pytest.mark.parametrize("how", ["lightgbm", "LGBMRanker", "DMatrix", "QuantileDMatrix"])
def test_debiased_finds_the_items_in_the_hosts_own_data(logged, how):
    X, log = logged
    objective = br.Debiased(position=log["position"])
    scores = train_natively(how, objective, X, log)
    np.testing.assert_allclose(objective.propensities_, estimate(log).curve, rtol=0.01)
    # Looking for the items leaves the training as it would be without.
    given = br.Debiased(position=log["position"], propensities=objective.propensities_)
    np.testing.assert_array_equal(train_natively(how, given, X, log), scores)


@pytest.mark.parametrize("how", ["lightgbm", "DMatrix"])
def test_debiased_takes_ids_and_invents_nothing_without_them(logged, how, rng):
    X, log = logged
    X = X + rng.normal(size=X.shape)
    named = br.Debiased(position=log["position"], row_id=log["row"], groups=log["qid"])
    train_natively(how, named, X, log)
    np.testing.assert_allclose(named.propensities_, estimate(log).curve, rtol=1e-5)
    unnamed = br.Debiased(position=log["position"])
    with pytest.warns(UserWarning, match=NOT_IDENTIFIED):
        scores = train_natively(how, unnamed, X, log)
    assert unnamed.propensities_ is None
    np.testing.assert_array_equal(scores, train_natively(how, br.Auto(), X, log))


def test_looking_for_items_leaves_lightgbm_as_talkative_as_it_was(logged, capfd):
    X, log = logged
    rows = lgb.Dataset(X, log["click"], group=br.group_sizes(log["session"]))
    params = {"objective": br.Debiased(position=log["position"]), "min_gain_to_split": 1e9}
    lgb.train({**params, "verbosity": 0}, rows, 1)
    assert capfd.readouterr().out.count("No further splits") == 1


@pytest.mark.parametrize("objective", ["auto", "lambdarank"])
def test_most_of_the_loss_to_a_useless_ranker_is_recovered(objective, host):
    data = br.make_ranking(500, n_features=8, random_state=3)
    X = np.column_stack([data.X, np.random.default_rng(0).normal(size=len(data.y))])
    rows = data.qid < 150

    def ndcg(bias, is_corrected):
        log = br.simulate_clicks(data.y[rows], X[rows, -1], qid=data.qid[rows], bias=bias)
        position = log["position"] if is_corrected else None
        ranker = br.Ranker(objective, backend=host, n_estimators=60, n_jobs=1)
        ranker.fit(X[log["row"]], log["click"], log["session"], position=position)
        return ranker.score(X[~rows], data.y[~rows], data.qid[~rows])

    uncorrected = ndcg(bias=1, is_corrected=False)
    loss = ndcg(bias=0, is_corrected=False) - uncorrected
    assert loss > 0.1
    assert ndcg(bias=1, is_corrected=True) - uncorrected > 0.75 * loss


def test_features_that_match_by_chance_give_no_curve_for_a_fixed_order(rng):
    data, log = simulated(n_queries=600, sessions=10, ranking_noise=0, logger=lambda data: data.y)
    X = rng.normal(size=(len(data.y), 3))[log["row"]]
    with pytest.warns(UserWarning, match="match only in unrelated lists"):
        assert fitted_curve(X.round(1), log) is None
    objective = br.Debiased(position=log["position"])
    with pytest.warns(UserWarning, match="match only in unrelated lists"):
        train_natively("lightgbm", objective, X[:, :2], log)  # It is the bins that match.
    assert objective.propensities_ is None


def test_a_few_chance_matches_do_not_spoil_items_that_really_moved(logged, rng):
    _, log = logged
    X = rng.normal(size=(log["row"].max() + 1, 3)).round(1)[log["row"]]
    assert worst_factor(fitted_curve(X, log), estimate(log).curve) < 1.15


def test_features_of_the_document_alone_name_an_item_only_within_its_term(logged, rng):
    _, log = logged
    catalogue = rng.normal(size=(600, 3))
    rows = log[["qid", "row"]].drop_duplicates().set_index("row")["qid"]
    doc = rows.groupby(rows).transform(lambda term: rng.choice(600, len(term), replace=False))
    X = catalogue[doc[log["row"]]]
    found = fitted_curve(X, log, groups=log["qid"])
    np.testing.assert_allclose(found, estimate(log).curve, rtol=1e-5)
    with pytest.warns(UserWarning, match="pass the terms as groups="):
        assert fitted_curve(X, log) is not None


@pytest.mark.parametrize("kept", ["clicks", "down to the last click"])
def test_a_log_without_its_skipped_results_gives_no_curve(logged, kept):
    X, log = logged
    last_click = (log["position"] * log["click"]).groupby(log["session"]).transform("max")
    is_kept = log["click"] > 0 if kept == "clicks" else log["position"] <= last_click
    cut = log[is_kept]
    for options in ({}, {"qid": cut["session"]}):
        with pytest.raises(ValueError, match="every result that was shown"):
            estimate(cut, **options)
    with pytest.warns(UserWarning, match="every result that was shown"):
        assert fitted_curve(X[is_kept], cut.assign(click=cut["click"] * cut["position"])) is None
    # Dropping whole lists that have no click is common, and does little harm.
    assert worst_factor(fitted_curve(X[last_click > 0], log[last_click > 0])) < 1.5


def test_an_item_that_names_the_whole_list_is_explained(logged):
    _, log = logged
    with pytest.raises(ValueError, match=r"100% of the rows cannot be told.*Name each result"):
        estimate(log, item=log["qid"], qid=log["session"])
