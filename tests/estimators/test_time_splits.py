"""Splits that test on later rows. The data is synthetic."""

import datetime
import re
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, cross_val_score

import boostrank as br


def random_log(rng):
    """Shuffled rows, of queries that may last and tie, and of users who may return."""
    n_queries = rng.integers(2, 60)
    sizes = rng.integers(1, 5, n_queries)
    query = np.repeat(np.arange(n_queries), sizes)
    starts = rng.integers(rng.choice([3, 12, 500]), size=n_queries)
    users = rng.integers(rng.choice([3, 20, 1000]), size=n_queries)
    time = starts[query] + rng.integers(rng.choice([1, 1, 3, 40]), size=len(query))
    log = pd.DataFrame({"query": query, "user": users[query], "time": time})
    return log.sample(frac=1, random_state=rng, ignore_index=True)


def are_whole(part, log):
    return log["query"].isin(part["query"]).sum() == len(part)


def possible_cuts(log):
    spans = log.groupby("query")["time"].agg(["min", "max"])
    return set(spans["min"][spans["min"] > spans["max"].min()])


@pytest.mark.parametrize("by_user", [False, True])
def test_no_test_row_precedes_a_training_row_and_no_loss_is_silent(rng, by_user):
    n_split = 0
    for _ in range(200):
        log = random_log(rng)
        options = {"qid": log["query"], "time": log["time"], "test_size": rng.uniform(0.05, 0.7)}
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                train, test = br.train_test_split(
                    log, groups=log["user"] if by_user else None, **options
                )
            except ValueError as error:
                assert re.match("No query ends before|Holding out", str(error))
                assert by_user or not possible_cuts(log)
                continue
        n_split += 1
        assert train["time"].max() < test["time"].min()
        assert are_whole(train, log) and are_whole(test, log)
        assert not by_user or set(train["user"]).isdisjoint(test["user"])
        lost = log.drop(train.index).drop(test.index)
        said = [re.search(r"left out (\d+) of", str(each.message))[1] for each in caught]
        assert said == ([str(len(lost))] if len(lost) else [])
        # Only what spans the cut is lost.
        units = log.groupby("user" if by_user else "query")["time"]
        spans = units.transform("min") < units.transform("max")
        assert spans[lost.index].all()
        assert (units.transform("max")[lost.index] > train["time"].max()).all()
        assert (units.transform("min")[lost.index] < test["time"].min()).all()
    assert n_split > 150


@pytest.mark.filterwarnings("error")
def test_groups_that_do_not_return_are_split_as_asked():
    qid = np.repeat(np.arange(100), 2)
    train, test = br.train_test_split(qid, qid=qid, groups=qid // 5, time=-np.arange(200))
    assert (set(test), len(train)) == (set(range(20)), 160)


def test_users_who_return_every_week_leave_a_test_of_the_right_share():
    log = pd.MultiIndex.from_product([range(50), range(10)]).to_frame(False, ["user", "week"])
    with pytest.warns(UserWarning, match="250 of 500 rows.*leave out groups="):
        train, test = br.train_test_split(log, qid=log, groups=log["user"], time=log["week"])
    assert (len(train), len(test), test["user"].nunique()) == (200, 50, 10)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("test_size", [0.2, 0.23, 0.27, 0.33])
def test_a_cut_moves_to_the_edge_of_a_week_whose_queries_all_overlap(rng, test_size):
    week = np.repeat(np.arange(10), 60)
    qid = np.arange(600) // 2
    time = week + np.tile([0, 0.5], 300) + rng.uniform(0, 0.5, 600)
    train, test = br.train_test_split(week, qid=qid, time=time, test_size=test_size)
    assert len(train) + len(test) == 600
    assert len(test) / 600 == pytest.approx(test_size, abs=0.1)


def test_one_time_cannot_be_split():
    with pytest.raises(ValueError, match="No query ends before the test period"):
        br.train_test_split([1, 2], qid=[1, 2], time=[5, 5])


@pytest.mark.parametrize("gap", [0, 3])
def test_rows_that_are_queries_are_split_as_scikit_learn_does(gap):
    rows = np.arange(47)
    ours = br.QueryTimeSplit(4, gap).split(rows, qid=rows, time=rows)
    for split, expected in zip(ours, TimeSeriesSplit(4, gap=gap).split(rows), strict=True):
        assert [part.tolist() for part in split] == [part.tolist() for part in expected]


@pytest.mark.filterwarnings("ignore:A split trains on only")
@pytest.mark.parametrize("by_user", [False, True])
def test_each_split_trains_on_all_that_has_ended_and_each_later_query_is_tested_once(rng, by_user):
    n_split = 0
    for _ in range(200):
        log = random_log(rng)
        n_splits = rng.integers(1, 5)
        gap = rng.choice([0, 0, 1, 2.5])
        cv = br.QueryTimeSplit(n_splits, gap, qid_column="query", time_column="time")
        try:
            splits = list(cv.split(log, groups=log["user"] if by_user else None))
        except ValueError:
            assert gap or by_user or len(possible_cuts(log)) < n_splits
            continue
        n_split += 1
        assert len(splits) == n_splits
        times = log.groupby("query")["time"]
        cuts = [log["time"][test].min() for _, test in splits]
        for (train, test), cut in zip(splits, cuts, strict=True):
            is_expected = times.transform("max") < cut - gap
            if by_user:
                is_expected &= ~log["user"].isin(log["user"][test])
            assert len(train) and train.tolist() == log.index[is_expected].tolist()
            assert are_whole(log.iloc[test], log)
        tested = np.concatenate([test for _, test in splits])
        assert sorted(tested) == log.index[times.transform("min") >= cuts[0]].tolist()
        assert cuts == sorted(set(cuts))
    assert n_split > 80


def test_uneven_weeks_each_get_a_split():
    week = np.repeat(np.arange(5), [1, 2, 90, 3, 1])
    splits = br.QueryTimeSplit(4).split(week, groups=np.arange(97), time=week)
    assert [set(week[test]) for _, test in splits] == [{1}, {2}, {3}, {4}]


DAYS = np.array([0, 1, 2, 3, 8, 9, 10, 11, 12, 13, 14, 15])
STAMPS = pd.Series(pd.to_datetime(DAYS, unit="D"))


@pytest.mark.parametrize(
    ("time", "gap"),
    [
        (DAYS, 7),
        (DAYS.tolist(), 7.5),
        (DAYS.astype(np.uint8), np.int64(7)),
        (1_700_000_000_000_000_001 + DAYS, 7.0),
        (pd.Categorical(DAYS, ordered=True), 7),
        (STAMPS, "7D"),
        (STAMPS.dt.tz_localize("Asia/Tokyo"), datetime.timedelta(weeks=1)),
        (STAMPS.astype(str), "168h"),
        (list(STAMPS.dt.date), "7 days 12:00:00"),
        (STAMPS.to_numpy().astype("datetime64[D]"), np.timedelta64(1, "W")),
        (STAMPS.dt.to_period("D"), 7),
        (pd.to_timedelta(DAYS, "D"), pd.Timedelta(days=7)),
        (pl.Series(list(STAMPS.dt.date)), "7D"),
        (pl.Series(list(STAMPS.dt.date)), "7d"),
        (pl.Series(list(STAMPS.dt.date)), "1w"),
        (pa.array(STAMPS), pd.DateOffset(weeks=1)),
        (STAMPS, pd.offsets.Week()),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_gap_is_in_the_times_own_terms(time, gap):
    ((train, test),) = br.QueryTimeSplit(1, gap).split(DAYS, qid=DAYS, time=time)
    assert (DAYS[train].max(), DAYS[test].min()) == (2, 10)


@pytest.mark.parametrize("gap", ["7D", pd.offsets.Hour(168), pd.DateOffset(weeks=1)])
@pytest.mark.parametrize("first", ["2024-01-01 00:00", "2024-01-06 23:30"])
def test_a_gap_of_a_week_leaves_out_one_week_when_the_clocks_change(gap, first):
    weeks = pd.date_range(first, periods=52, freq="7D").tz_localize("Europe/Paris")
    for n_weeks in range(6, 52):
        rows = np.arange(n_weeks)
        *_, (train, test) = br.QueryTimeSplit(2, gap).split(rows, qid=rows, time=weeks[:n_weeks])
        assert test.min() - train.max() == 2


@pytest.mark.parametrize("cut", ["2024-04-01 02:30", "2024-10-28 02:30"])
def test_a_gap_may_begin_at_a_time_that_the_clocks_skip_or_repeat(cut):
    time = pd.to_datetime(["2024-01-01 00:00", cut]).tz_localize("Europe/Paris")
    splitter = br.QueryTimeSplit(1, pd.DateOffset(days=1))
    ((train, test),) = splitter.split([[0], [0]], qid=[0, 1], time=time)
    assert (train.tolist(), test.tolist()) == ([0], [1])


@pytest.mark.parametrize("gap", [-1, "-1D", "7", "1M", "soon", "NaT", np.timedelta64(7), True, [7]])
def test_a_gap_that_is_no_length_is_refused(gap):
    with pytest.raises(ValueError, match="gap must be a number"):
        br.QueryTimeSplit(gap=gap)


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"gap": 7}, {"time": STAMPS}, "give the gap a unit"),
        ({"gap": "7D"}, {}, "give a plain number"),
        ({"gap": 300}, {"time": DAYS.astype(np.uint8)}, "Lower gap or n_splits"),
        ({}, {"time": None}, "needs times"),
        ({}, {"qid": None}, "needs query ids"),
        ({"time_column": "day"}, {"time": None}, "no column 'day', which time_column names"),
        ({}, {"time": DAYS[1:]}, "time has 11 values for 12 rows"),
        ({}, {"time": DAYS // 8}, "there are 1. Lower n_splits"),
        ({}, {"qid": np.arange(12) % 2}, "give each period its own id"),
        ({}, {"groups": DAYS % 2}, "leave out groups="),
    ],
)
def test_a_split_that_cannot_be_made_says_why(options, arguments, message):
    splitter = br.QueryTimeSplit(2, **options)
    with pytest.raises(ValueError, match=message):
        list(splitter.split(DAYS[:, None], **{"qid": DAYS, "time": DAYS, **arguments}))


def test_a_split_that_leaves_out_most_of_its_past_warns():
    users = [0, 1, 1, 1, 1, 1, 1, 2, 3, 4, 5, 6]
    with pytest.warns(UserWarning, match="only 1 of its 6 earlier queries.*leave out groups="):
        list(br.QueryTimeSplit(1).split(DAYS, qid=DAYS, groups=users, time=DAYS))


def test_warnings_of_queries_that_last_do_not_blame_groups():
    users = [0, 1, 2, 3, 4, 5, 6, 1, 2, 3, 4, 5]
    with pytest.warns(UserWarning, match="only 1 of its 3 earlier queries.*its own id"):
        list(br.QueryTimeSplit(1).split(DAYS, qid=users, time=DAYS))
    for groups in (None, users):
        with pytest.warns(UserWarning, match="left out 10 of 12 rows.*its own id"):
            br.train_test_split(DAYS, qid=users, groups=groups, time=DAYS)


def test_searches_reproduce_a_loop_with_and_without_routing(table):
    y = table.pop("label")
    numbers = table.pop("query").astype(int)
    X = table.assign(user=numbers // 4, week=numbers % 4)
    X["day"] = pd.to_datetime(7 * X["week"], unit="D")
    columns = {"qid_column": ["user", "week"], "time_column": "day"}
    ranker = br.Ranker("ranknet", n_estimators=3, **columns)
    expected = []
    for week in (1, 2, 3):
        ranker.fit(X[X["week"] < week], y[X["week"] < week])
        expected.append(ranker.score(X[X["week"] == week], y[X["week"] == week]))
    cv = br.QueryTimeSplit(3, "1D", **columns)
    assert cross_val_score(ranker, X, y, cv=cv).tolist() == expected
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(br.Ranker("ranknet"), {"n_estimators": [3]}, cv=br.QueryTimeSplit(3))
        search.fit(X, y, qid=X[["user", "week"]], time=X["day"])
    assert search.best_score_ == pytest.approx(np.mean(expected))
