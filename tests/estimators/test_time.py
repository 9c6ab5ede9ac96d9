"""Times: their types, the queries that they hold out, and the order that they give to text."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from scipy import sparse
from sklearn.model_selection import cross_val_score

import boostrank as br
from boostrank.cli.main import main
from boostrank.core.tabular.splits import SplitUnits
from boostrank.core.tabular.times import time_ranks
from boostrank.estimators.training import defaults

DAYS = np.array([40, 9, 400, 9, 10])
STAMPS = pd.Series(pd.Timestamp("2023-12-01") + pd.to_timedelta(DAYS, "D"))
ZONED = STAMPS.dt.tz_localize("Europe/Paris")
MONTHS = ["Jan", "Feb", "Mar", "Apr"]
TIMES = {
    "integers": DAYS,
    "nanoseconds that a float would merge": 1_700_000_000_000_000_000 + DAYS,
    "a list of floats": (DAYS / 7).tolist(),
    "datetimes": STAMPS,
    "zoned datetimes": ZONED,
    "dates": list(STAMPS.dt.date),
    "numpy days": STAMPS.to_numpy().astype("datetime64[D]"),
    "periods": STAMPS.dt.to_period("D"),
    "durations": pd.to_timedelta(DAYS, "D"),
    "polars dates": pl.Series(list(STAMPS.dt.date)),
    "polars zoned datetimes": pl.from_pandas(ZONED),
    "arrow dates": pa.array(list(STAMPS.dt.date)),
    "arrow zoned datetimes": pa.chunked_array([pa.array(ZONED)]),
    "ISO text": STAMPS.astype(str),
    "categories of numbers": pd.Categorical(DAYS, categories=[400, 10, 40, 9]),
    "ordered categories": pd.Categorical(["Mar", "Jan", "Apr", "Jan", "Feb"], MONTHS, True),
}


@pytest.mark.parametrize("kind", TIMES)
def test_times_of_any_type_are_put_in_order(kind):
    assert time_ranks(TIMES[kind]).tolist() == [2, 0, 3, 0, 1]


def test_text_is_ordered_by_its_moment_and_not_by_its_letters():
    assert time_ranks(["2024-01-01T10:00+09:00", "2024-01-01T03:00Z"]).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("time", "message"),
    [
        ([1, None, 3], "null in row 1"),
        (STAMPS.where(DAYS != 400), "null in row 2"),
        (pl.Series([datetime.date(2024, 1, 1), None]), "null in row 1"),
        (["2024-01-01", ""], "null in row 1"),
        (["01/02/2024", "02/01/2024"], "is text"),
        (["9", "10"], "is text"),
        (pd.Categorical(MONTHS), "is text"),
        ([1, "two"], "is text"),
        ([STAMPS[0].to_pydatetime(), ZONED[1].to_pydatetime()], "cannot be put in order"),
    ],
)
def test_times_without_a_clear_order_are_refused(time, message):
    with pytest.raises(ValueError, match=message):
        time_ranks(time)


@pytest.mark.parametrize(
    ("time", "n_held_out"),
    [(range(20), 2), ([0] * 16 + [1] * 4, 4), ([0] * 11 + [1] * 9, 2), ([7] * 20, 2)],
)
def test_ties_are_held_out_together_unless_they_double_the_share(time, n_held_out, rng):
    time = np.array(time)
    is_held_out = SplitUnits(np.arange(20)).hold_out_validation(0.1, time, rng)
    assert is_held_out.sum() == n_held_out
    assert time[is_held_out].min() >= time[~is_held_out].max()


def test_ties_never_take_all_the_queries(rng):
    assert SplitUnits(np.arange(20)).hold_out_validation(0.6, np.zeros(20), rng).sum() == 12


@pytest.fixture
def dated(table):
    """Each query has a day of its own, in no order of ids, and its rows are a second apart."""
    days = table["query"].astype(int) * 37 % 80
    seconds = days * 86_400 + table.groupby("query").cumcount()
    return table.assign(when=pd.to_datetime(seconds, unit="s", utc=True))


def stopped(**options):
    shared = {"n_estimators": 8, "early_stopping_rounds": 8, "qid_column": "query"}
    return br.Ranker("ranknet", **shared, **options)


@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_the_latest_queries_are_held_out(dated, container, tmp_path):
    # The defaults follow the number of rows in X, which differs between the two fits.
    trees = {"reg_lambda": 2, "learning_rate": 0.2, "num_leaves": 7, "colsample_bytree": 0.8}
    ranker = stopped(time_column="when", validation_fraction=0.25, **trees)
    ranker.fit(container(dated), dated["label"])
    plain = dated.drop(columns="when")
    is_late = dated["when"] >= pd.to_datetime(60, unit="D", utc=True)
    early = plain[~is_late]
    late = plain[is_late]
    expected = stopped(**trees)
    expected.fit(early, early["label"], X_val=late, y_val=late["label"])
    assert ranker.evals_result_ == expected.evals_result_
    ranker.save(tmp_path / "model.brk")
    loaded = br.load(tmp_path / "model.brk")
    assert loaded.time_column == "when"
    assert np.array_equal(loaded.predict(plain), expected.predict(plain))


def test_a_time_is_no_feature_however_it_is_given(dated, data):
    numbered = dated.assign(when=time_ranks(dated["when"]))
    unzoned = dated.assign(when=dated["when"].dt.tz_localize(None))
    for frame in (dated, unzoned, numbered, dated.astype({"when": str})):
        for time in (frame["when"], frame["when"].to_numpy(), frame["when"].tolist()):
            ranker = stopped().fit(frame, frame["label"], time=time)
            assert ranker.feature_names_ == [*"abcdef", "kind"]
    ranker = stopped().fit(numbered, numbered["label"], time=numbered["when"] + 1)
    assert "when" in ranker.feature_names_
    with pytest.raises(ValueError, match="name it as time_column"):
        stopped().fit(dated, dated["label"])
    X = np.column_stack([-data.qid, data.X])
    ranker = br.Ranker(n_estimators=2, time_column=0).fit(X, data.y, data.qid)
    assert ranker.feature_names_ == ["x1", "x2", "x3", "x4", "x5", "x6"]
    for matrix in (X, sparse.csr_matrix(X)):
        ranker = br.Ranker(n_estimators=2).fit(matrix, data.y, data.qid, time=-data.qid)
        assert ranker.feature_names_ == ["x1", "x2", "x3", "x4", "x5", "x6"]


@pytest.mark.filterwarnings("ignore:The fit leaves out")
@pytest.mark.parametrize("users_return", [True, False])
def test_with_groups_the_latest_queries_of_those_that_end_last_validate(dated, users_return):
    days = dated["when"].dt.floor("D")
    users = (dated["query"].astype(int) if users_return else time_ranks(days)) // 4
    users = pd.Series(users)
    trees = {"reg_lambda": 2, "learning_rate": 0.2, "num_leaves": 7, "colsample_bytree": 0.8}
    trees["params"] = {"min_data_in_leaf": 20}
    ranker = stopped(validation_fraction=0.25, **trees)
    ranker.fit(dated, dated["label"], groups=users, time=dated["when"])
    is_held_out = users.isin(days.groupby(users).max().nlargest(5).index)
    last_day = np.unique(days[~is_held_out])[45 if users_return else 59]
    plain = dated.drop(columns="when")
    early = plain[~is_held_out & (days <= last_day)]
    late = plain[is_held_out & (days > last_day)]
    expected = stopped(**trees).fit(early, early["label"], X_val=late, y_val=late["label"])
    assert ranker.evals_result_ == expected.evals_result_


def test_a_cut_model_counts_the_queries_that_returning_groups_cost_it(dated):
    users = dated["query"].astype(int) // 4
    ranker = stopped(validation_fraction=0.25, time_column="when")
    with pytest.warns(UserWarning, match="leaves out 27 of 80 queries and validates on 7"):
        ranker.fit(dated, dated["label"], groups=users)


@pytest.mark.filterwarnings("error")
def test_returning_groups_cost_a_default_fit_no_query(monkeypatch):
    monkeypatch.setattr(defaults, "QUERIES_TO_STOP_ON", 20)
    data = br.make_ranking(300)
    ranker = br.Ranker("ranknet", learning_rate=0.5)
    ranker.fit(data.X, data.y, data.qid, groups=data.qid % 30, time=data.qid // 30)
    on_all = br.Ranker("ranknet", learning_rate=0.5, validation_fraction=0)
    on_all.fit(data.X, data.y, data.qid)
    assert np.array_equal(ranker.predict(data.X), on_all.predict(data.X))


def test_queries_of_weight_zero_take_their_times_with_them(dated):
    is_kept = dated["query"] < "060"
    ranker = stopped(time_column="when")
    weighted = sklearn.clone(ranker).fit(dated, dated["label"], sample_weight=is_kept.astype(float))
    ranker.fit(dated[is_kept], dated["label"][is_kept])
    assert weighted.evals_result_ == ranker.evals_result_


def test_text_statistics_come_from_queries_that_are_earlier_in_time(dated):
    def scores(frame, **arguments):
        ranker = br.Ranker("mse", n_estimators=5, text_encoding="statistics", colsample_bytree=1)
        ranker.fit(frame[["a", "kind"]], frame["label"], frame["query"], **arguments)
        return ranker.predict(dated)

    expected = scores(dated.sort_values("when"))
    assert scores(dated, time=dated["when"]) == pytest.approx(expected)
    assert scores(dated) != pytest.approx(expected)


def test_wrong_times_are_refused_by_fit(dated):
    with pytest.raises(ValueError, match="no column 'day', which time_column names"):
        stopped(time_column="day").fit(dated, dated["label"])
    with pytest.raises(ValueError, match="time has 3"):
        stopped().fit(dated, dated["label"], time=[1, 2, 3])


def test_times_are_routed_to_each_fold(data):
    def scores(**metadata):
        ranker = br.Ranker(n_estimators=5, early_stopping_rounds=5, validation_fraction=0.5)
        params = {"qid": data.qid, **metadata}
        return cross_val_score(ranker, data.X, data.y, cv=br.QueryKFold(2), params=params)

    with sklearn.config_context(enable_metadata_routing=True):
        assert np.array_equal(scores(time=data.qid), scores(time=10 * data.qid))
        assert not np.array_equal(scores(time=data.qid), scores(time=-data.qid))


def test_a_cascade_gives_both_rankers_the_times(dated):
    timed = stopped(time_column="when")
    by_column = br.CascadeRanker(timed, timed, keep=8).fit(dated, dated["label"])
    by_argument = br.CascadeRanker(stopped(), stopped(), keep=8)
    by_argument.fit(dated, dated["label"], time=dated["when"])
    assert by_column.second_.evals_result_ == by_argument.second_.evals_result_
    with pytest.raises(ValueError, match="same time_column"):
        br.CascadeRanker(timed, stopped()).fit(dated, dated["label"])


@pytest.mark.parametrize("name", ["dates.csv", "dates.parquet", "numbers.csv"])
def test_the_train_command_reads_times(dated, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dated.to_csv("dates.csv", index=False)
    dated.to_parquet("dates.parquet")
    dated.assign(when=time_ranks(dated["when"])).to_csv("numbers.csv", index=False)
    options = "--objective ranknet --n-estimators 8 --early-stopping-rounds 8"
    assert main(f"train {name} --qid query --time when {options} -o model.brk".split()) == 0
    expected = stopped(time_column="when").fit(dated, dated["label"])
    assert br.load("model.brk").evals_result_ == expected.evals_result_
    assert main(f"evaluate model.brk {name}".split()) == 0
