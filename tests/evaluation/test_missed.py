"""Relevant items that retrieval never found, against trec_eval and the competitions' MAP@k."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
import pytrec_eval

import boostrank as br
from boostrank.metrics.definitions import DEFINITIONS

TREC = {
    "ndcg": "ndcg",
    "ndcg@5": "ndcg_cut_5",
    "map": "map",
    "map@5": "map_cut_5",
    "mrr": "recip_rank",
    "precision@20": "P_20",
    "precision": "set_P",
    "recall@5": "recall_5",
    "recall": "set_recall",
    "hit_rate@1": "success_1",
}


@pytest.fixture
def items(rng):
    """Shuffled items of 60 users, some of whom have no candidate, or no relevant item."""
    frame = pd.DataFrame({"user": rng.integers(60, size=900), "score": rng.normal(size=900)})
    frame["label"] = rng.choice([0, 0, 0, 1, 2], 900) * (frame["user"] % 11 > 0)
    frame["found"] = (rng.random(900) < 0.6) & (frame["user"] % 7 > 0)
    frame["user"] = "u" + frame["user"].astype(str)
    return frame


def evaluated(items, **options):
    found = items[items["found"]]
    lost = items[~items["found"] & (items["label"] > 0)]
    missed = (lost["user"], lost["label"])
    return br.evaluate(found["label"], found["score"], qid=found["user"], missed=missed, **options)


def test_every_metric_that_trec_eval_has(items):
    def by_user(rows, column):
        return {user: own[column].rename(str).to_dict() for user, own in rows.groupby("user")}

    evaluator = pytrec_eval.RelevanceEvaluator(by_user(items, "label"), set(TREC.values()))
    theirs = pd.DataFrame(evaluator.evaluate(by_user(items[items["found"]], "score"))).T
    ours = evaluated(items, metrics=list(TREC), preset="trec_eval").per_query
    unanswered = ours.index.difference(theirs.index)
    assert len(unanswered) == 8
    assert not ours.loc[unanswered].to_numpy().any()
    np.testing.assert_allclose(ours.loc[theirs.index], theirs[list(TREC.values())], atol=1e-6)


def average_precision(bought, recommended, k):
    hits = 0
    total = 0.0
    for rank, item in enumerate(recommended[:k], start=1):
        if item in bought:
            hits += 1
            total += hits / rank
    return total / min(len(bought), k) if bought else 0.0


@pytest.mark.parametrize("k", [1, 3, 12])
def test_the_competitions_map(items, k):
    def by_hand(items):
        values = {}
        for user, own in items.groupby("user"):
            ranked = own[own["found"]].sort_values("score", ascending=False, kind="stable")
            bought = set(own.index[own["label"] > 0])
            if bought or len(ranked):
                values[user] = (average_precision(bought, list(ranked.index), k), bool(bought))
        return pd.DataFrame(values.values(), columns=["value", "bought"])

    name = f"map@{k}"
    buyers = by_hand(items).query("bought")
    assert evaluated(items, metrics=name)[name] == pytest.approx(buyers["value"].mean())
    tied = items.assign(score=items["score"].round())
    result = evaluated(tied, metrics=name, preset="kaggle")
    assert result[name] == pytest.approx(by_hand(tied)["value"].mean())


def test_missed_items_are_rows_that_were_not_retrieved(items):
    metrics = [name for name in DEFINITIONS if name != "winner_log_loss"]
    rows = items[items["found"] | (items["label"] > 0)]
    options = {"qid": rows["user"], "retrieved": rows["found"], "metrics": metrics}
    expected = br.evaluate(rows["label"], rows["score"], **options)
    pd.testing.assert_frame_equal(evaluated(items, metrics=metrics).table, expected.table)


def recall(missed, **options):
    options = {"qid": [7, 7, 8, 8], "metrics": "recall", **options}
    return br.evaluate([1, 0, 1, 1], [4, 3, 2, 1], missed=missed, **options)


def test_missed_beside_the_other_arguments():
    assert recall(([], []))["recall"] == 1
    assert recall((pl.Series([7.0]), 1), weight=[3, 3, 1, 1])["recall"] == (3 * 0.5 + 1) / 4
    assert recall(([7], 1), retrieved=[1, 1, 1, 0])["recall"] == 0.5
    assert recall(([1, 1], 1), qid=None, group=[2, 2])["recall"] == 0.75
    result = recall(([9, 7], [1, 1]), segment=[*"aabb"], groups=[0, 0, 0, 0])
    assert result.per_query["recall"].to_dict() == {7: 0.5, 8: 1, 9: 0}
    assert result.by_segment["mean"].tolist() == [0.5, 1, 0]
    assert "over 2 groups" in repr(result)
    assert "missed items: 2, queries with no candidate: 1" in result._repr_html_()
    assert recall(([9], 1), segment=["a", "a", None, None]).by_segment["mean"].tolist() == [1, 0.5]
    pairs = {"pairs": br.Pairs([8], ["c"], ["d"]), "row_id": [*"abcd"], "metrics": "pair_accuracy"}
    assert recall(([7, 9], 1), **pairs)["pair_accuracy"] == 0.75


@pytest.mark.parametrize(
    ("missed", "options", "message"),
    [
        ([7, 8], {}, "must be a pair"),
        (pd.DataFrame({"user": [7], "label": [1]}), {}, "must be a pair"),
        ((["7"], [1]), {}, "such as '7', but qid has such as 7"),
        (([7, "8"], 1), {}, "such as '8', but qid has such as 7"),
        (([7, 8], [1]), {}, "1 values for 2 rows"),
        (([7, None], 1), {}, "null in row 1"),
        (([7], [np.nan]), {}, "must be finite"),
        (([9], 1), {"weight": [1, 1, 2, 2]}, "query 9, which has no candidate"),
        (([7], 1), {"position": [1, 2, 1, 2], "propensities": [1, 0.5]}, "never shown"),
    ],
)
def test_mistakes_are_named(missed, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        recall(missed, **options)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_ids_may_span_columns(frame):
    qid = pd.DataFrame({"user": [7, 7, 7, 7], "week": [1, 1, 2, 2]})
    lost = frame({"user": [8, 7], "week": [1, 1]})
    per_query = recall((lost, 1), qid=qid).per_query
    assert per_query.index.names == ["user", "week"]
    assert per_query["recall"].to_dict() == {(7, 1): 0.5, (7, 2): 1, (8, 1): 0}
    assert recall((lost[:0], 1), qid=qid)["recall"] == 1
    with pytest.raises(ValueError, match="Order them as qid does"):
        recall((lost[["week", "user"]], 1), qid=qid)
    with pytest.raises(ValueError, match="the same types"):
        recall((lost["user"], 1), qid=qid)


MONDAYS = [datetime.date(2024, 1, day) for day in (1, 1, 8, 8, 15)]
WEEKS = {
    "dates": pd.Series(MONDAYS),
    "nanoseconds": pd.Series(MONDAYS).astype("datetime64[ns]"),
    "polars dates": pl.Series(MONDAYS),
    "polars datetimes": pl.Series(MONDAYS).cast(pl.Datetime("ms")),
}


def with_user(weeks):
    frame = pl.DataFrame if isinstance(weeks, pl.Series) else pd.DataFrame
    return frame({"user": ["ann"] * len(weeks), "week": weeks})


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("ids_of", [with_user, lambda weeks: weeks])
@pytest.mark.parametrize("of_rows", WEEKS)
@pytest.mark.parametrize("of_missed", WEEKS)
def test_a_date_matches_its_midnight_in_either_library(of_rows, of_missed, ids_of):
    qid = ids_of(WEEKS[of_rows][:4])
    lost = ids_of(WEEKS[of_missed])
    assert recall((lost[3:], 1), qid=qid).per_query["recall"].tolist() == [1, 2 / 3, 0]
    assert recall((lost[4:], 1), qid=qid).per_query["recall"].tolist() == [1, 1, 0]


def test_periods_of_another_length_are_refused():
    days = WEEKS["nanoseconds"][:4].dt
    with pytest.raises(ValueError, match="the same types"):
        recall((days.to_period("D"), 1), qid=days.to_period("W"))


@pytest.mark.parametrize(
    "lost", [np.array([2**63 + 1, 2**63 + 2], np.uint64), np.array([7.0, 8.0])]
)
def test_large_ids_stay_exact_beside_numbers_of_another_type(lost):
    known = [2**62 + 1, 2**62 + 2]
    per_query = recall((lost, 1), qid=np.repeat(known, 2)).per_query
    assert per_query.index.tolist() == known + lost.tolist()


@pytest.mark.filterwarnings("error")
def test_ids_of_other_weeks_or_spellings_warn_and_some_new_users_do_not():
    log = pd.DataFrame([(f"{user:03}", week) for week in range(4) for user in range(60)])
    log.columns = ["user", "week"]
    last_week = log[log["week"] == 3]

    def measure(lost):
        return br.evaluate(np.ones(35), np.ones(35), qid=last_week[:35], missed=(lost, 1))

    assert len(measure(last_week).per_query) == 60
    with pytest.warns(UserWarning, match="205 of the 240 queries in missed have no candidate"):
        measure(log)
    with pytest.warns(UserWarning, match=r"One is \('0', 3\), while qid has such as \('000', 3\)"):
        measure(last_week[:30].assign(user=np.arange(30).astype(str)))
