"""Finishing places: turning them into grades, and refusing to train on them as they are."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xgboost as xgb
from scipy import stats

import boostrank as br
from boostrank.cli.main import main
from boostrank.core.queries import Queries
from boostrank.core.tabular.finishing_places import PlaceCounts

QUICK = {"n_estimators": 20, "n_jobs": 1}


def make_races(rng, sizes):
    """Return shuffled features, ids and times. The first feature makes a runner fast."""
    qid = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    X = rng.normal(size=(len(qid), 3))
    return X, qid, pd.Series(rng.normal(size=len(qid)) - X[:, 0])


def are_places(labels, qid):
    return PlaceCounts.of(Queries.build(labels, qid=qid)).are_places


def test_grades_follow_their_definition(rng):
    _, qid, times = make_races(rng, rng.integers(1, 30, 60))
    places = times.round(1).groupby(qid).rank(method="min").mask(rng.random(len(qid)) < 0.2)
    grades = br.grades_from_places(3 * places, qid=qid)
    for race in range(60):
        own = places[qid == race].fillna(np.inf).to_numpy()
        n_beaten = (own > own[:, None]).sum(axis=1)
        np.testing.assert_allclose(grades[qid == race], 4 * n_beaten / max(n_beaten.max(), 1))


@pytest.mark.parametrize("wrap", [list, pl.Series, pa.array, lambda x: pd.Series(x, dtype="Int64")])
def test_any_column_with_missing_values_serves(wrap):
    grades = br.grades_from_places(wrap([1, None, 2, None, 1]), qid=[*"aaabc"])
    assert grades.tolist() == [4, 0, 2, 0, 0]


@pytest.mark.parametrize(
    "places",
    [
        ["2", "10", None, "1"],
        pd.Series(["2.0", " 10", pd.NA, "01"], dtype="string"),
        pd.Series(["2", "10", None, "1"], dtype="category"),
        pd.to_timedelta([61, 70, None, 60], unit="s"),
    ],
)
def test_text_and_times_are_ordered_as_numbers(places):
    assert br.grades_from_places(places, qid=[7] * 4) == pytest.approx([8 / 3, 4 / 3, 0, 4])


@pytest.mark.parametrize(
    ("places", "message"),
    [
        ([0, 1, 2], "row 0 is 0"),
        ([1, 2, -1], "row 2 is -1"),
        (["1", "2", "DNF"], "holds 'DNF', first in row 2.*missing value"),
        ([None, "1st", "=2"], "holds '1st', '=2', first in row 1.*as its number"),
        (pl.Series(["1", "", ""]), "holds '', first in row 1"),
        (np.ones((3, 2)), "1-d"),
        ([True, False, False], "True wins"),
        ([1, 2], "3 values for 2 rows"),
    ],
)
def test_bad_places_are_named(places, message):
    with pytest.raises(ValueError, match=message):
        br.grades_from_places(places, qid=[7, 7, 7])


@pytest.mark.parametrize("sizes", [[3] * 200, [3, 8, 20, 40] * 15, [3000, 3, 500]])
def test_grades_train_the_right_way_and_can_be_evaluated(sizes, rng):
    X, qid, times = make_races(rng, sizes)
    grades = br.grades_from_places(times.groupby(qid).rank(), qid=qid)
    ranker = br.Ranker(**QUICK).fit(X, grades, qid)
    fresh = rng.normal(size=(500, 3))
    assert stats.spearmanr(ranker.predict(fresh), fresh[:, 0]).statistic > 0.85
    assert br.evaluate(grades, -times, qid=qid)["ndcg@10"] == pytest.approx(1)


RESULTS = {
    "plain": lambda ranks, chance: ranks("first"),
    "dead heats": lambda ranks, chance: ranks("min"),
    "dense dead heats": lambda ranks, chance: ranks("dense"),
    "shared places": lambda ranks, chance: ranks("average"),
    "dropped rows": lambda ranks, chance: ranks("min")[chance > 0.08],
    "0 for a non-finisher": lambda ranks, chance: ranks("min", chance < 0.08).fillna(0),
    "99 for a non-finisher": lambda ranks, chance: ranks("min", chance < 0.3).fillna(99),
    "only a podium": lambda ranks, chance: ranks("first").clip(upper=4),
}


@pytest.mark.parametrize("field", [(5, 15), (30, 60)])
@pytest.mark.parametrize("kind", RESULTS)
def test_real_results_are_seen_and_both_ways_out_pass(kind, field, rng):
    _, qid, times = make_races(rng, rng.integers(*field, 200))
    chance = rng.random(len(qid))
    if kind.startswith("0"):
        chance *= field[0] / 5  # Otherwise every race has a 0, as grades that count from 0 do.

    def ranks(method, is_out=None):
        finished = times if is_out is None else times.mask(is_out)
        return finished.round(2).groupby(qid).rank(method=method)

    places = RESULTS[kind](ranks, chance)
    qid = qid[places.index]
    assert are_places(places, qid)
    assert not are_places(places - 1, qid)
    assert not are_places(br.grades_from_places(places.where(places > 0), qid=qid), qid)


@pytest.mark.parametrize("size", [2, 3, 4, 5, 8, 30])
@pytest.mark.parametrize("scale", [(1, 2), (1, 3), (1, 4), (1, 5), (1, 10), (0, 4)])
def test_ordinary_grades_pass(scale, size, rng):
    for n_queries in (30, 1000):
        labels = rng.integers(scale[0], scale[1] + 1, n_queries * size)
        assert not are_places(labels, np.arange(len(labels)) // size)


@pytest.mark.parametrize("grades", [[1, 1, 3], [1, 1, 5, 1, 1], [10] + [1] * 9])
def test_one_top_grade_among_ones_is_no_dead_heat(grades):
    assert not are_places(grades * 50, np.arange(50).repeat(len(grades)))


def test_small_cases():
    assert are_places([1, 2, 3, 3, 1, 2], [*"aaabbb"])
    assert are_places([1, 2, 2, 1, 1, 2], [*"aabbcc"])  # The results of matches
    assert not are_places([1, 2, 3], [*"aaa"])
    assert not are_places([1, 2, 2, 1], [*"aabb"])
    assert not are_places([1] * 8, [*"aaaabbbb"])
    assert not are_places([1] * 8, range(8))


@pytest.fixture
def results(rng):
    X, qid, times = make_races(rng, [6] * 40)
    in_order = np.argsort(qid)
    return X[in_order], times.groupby(qid).rank().to_numpy()[in_order], qid[in_order]


@pytest.mark.parametrize(
    "ranker",
    [
        br.Ranker(),
        br.Ranker("mse", backend="linear"),
        br.Ranker("lightgbm:lambdarank"),
        br.Ranker(effort="best"),
        br.CascadeRanker(br.Ranker(), br.Ranker(), keep=3),
    ],
    ids=repr,
)
def test_every_ranker_refuses_places(ranker, results):
    with pytest.raises(ValueError, match=r"40 of 40 queries.*grades_from_places.*subtract 1"):
        ranker.fit(*results)


@pytest.mark.filterwarnings("error")
def test_judging_on_places_warns_except_for_correlations(results):
    X, places, qid = results
    with pytest.warns(UserWarning, match="look like finishing places"):
        br.evaluate(places, X[:, 0], qid=qid)
    with pytest.warns(UserWarning, match="look like finishing places"):
        br.compare({"live": X[:, 1], "new": X[:, 0]}, places, qid=qid)
    br.evaluate(places, X[:, 0], qid=qid, metrics=["spearman", "kendall_tau"])
    br.evaluate(br.grades_from_places(places, qid=qid), X[:, 0], qid=qid)


def test_validation_labels_are_checked_too(results):
    X, places, qid = results
    with pytest.raises(ValueError, match="y_val"):
        br.Ranker(**QUICK).fit(X, 6 - places, qid, X_val=X, y_val=places, qid_val=qid)


def test_a_cascade_may_keep_rows_whose_grades_are_1_to_n(results):
    X, places, qid = results
    X = np.column_stack([X, -places])
    stage = br.Ranker(allow_perfect_features=True, **QUICK)
    cascade = br.CascadeRanker(stage, stage, keep=5).fit(X, 6 - places, qid)
    assert cascade.rank(X, qid).tolist() == places.tolist()


def test_the_command_line_refuses_places(results, tmp_path, capsys):
    X, places, qid = results
    pd.DataFrame(X, columns=[*"abc"]).assign(qid=qid, label=places).to_csv(
        tmp_path / "races.csv", index=False
    )
    assert main(["train", str(tmp_path / "races.csv"), "-o", str(tmp_path / "model.brk")])
    assert "finishing places" in capsys.readouterr().err
    assert not (tmp_path / "model.brk").exists()


def test_the_hosts_own_apis_refuse_places_for_a_ranking_objective(results):
    X, places, _ = results
    group = [6] * 40

    def in_lightgbm(objective, y):
        lgb.train({"objective": objective, "verbose": -1}, lgb.Dataset(X, y, group=group), 1)

    def in_xgboost(objective, y):
        xgb.train({}, xgb.DMatrix(X, y, group=group), 1, obj=objective)

    def in_lgbm_ranker(objective, y):
        lgb.LGBMRanker(objective=objective, n_estimators=1, verbose=-1).fit(X, y, group=group)

    for train in (in_lightgbm, in_xgboost, in_lgbm_ranker):
        with pytest.raises(ValueError, match="finishing places"):
            train(br.LambdaRank(), places)
        train(br.LambdaRank(), places - 1)
    in_lightgbm(br.MSE(), places)  # It predicts the place, as it was asked to.
