"""Columns that hold, or give away, the labels, ids and positions. The data is synthetic."""

from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import boostrank as br
from boostrank.cli.main import main

FEATURES = list("abcdef")


def quick(**options):
    return br.Ranker(n_estimators=3, n_jobs=1, **options)


@pytest.fixture
def frame(data):
    rows = pd.DataFrame(data.X.astype(float), columns=FEATURES).assign(query=data.qid, label=data.y)
    return rows.sample(frac=1, random_state=0)


@pytest.mark.parametrize(
    "passed",
    [
        lambda column: column.to_numpy(),
        lambda column: column.tolist(),
        lambda column: column.to_frame(),
        lambda column: column.rename("other").astype("float32"),
    ],
)
@pytest.mark.parametrize("container", [lambda rows: rows, pl.from_pandas, pa.Table.from_pandas])
def test_labels_and_ids_are_recognised_by_value(frame, passed, container):
    X = container(frame.assign(copy=frame["label"], name=frame["query"].astype(str)))
    ranker = quick().fit(X, passed(frame["label"]), passed(frame["query"]))
    assert ranker.feature_names_ == FEATURES


@pytest.mark.parametrize("as_id", [lambda query: UUID(int=query), lambda query: (query, "en")])
def test_ids_may_be_objects_that_could_not_be_features(frame, as_id):
    expected = quick(qid_column="query").fit(frame, frame["label"]).predict(frame)
    frame["query"] = [as_id(query) for query in frame["query"].tolist()]
    by_name = quick(qid_column="query").fit(frame, frame["label"])
    by_value = quick().fit(frame, frame["label"], frame["query"])
    np.testing.assert_array_equal(by_name.predict(frame), expected)
    np.testing.assert_array_equal(by_value.predict(frame), expected)
    with pytest.raises((TypeError, ValueError), match=r"'query' holds (UUID|tuple) values"):
        quick().fit(frame, frame["label"], np.arange(len(frame)) // 10)


@pytest.mark.parametrize("container", [np.float32, np.float64, sparse.csr_array, pd.DataFrame])
def test_a_matrix_loses_them_too_and_still_predicts(data, container):
    labels = data.y / 3  # Not exact in float32.
    X = container(np.column_stack([labels, data.X, data.qid]))
    ranker = quick().fit(X, labels, data.qid)
    expected = quick().fit(data.X, labels, data.qid).predict(data.X)
    assert np.array_equal(ranker.predict(X), expected)


@pytest.mark.parametrize("first", [0, 1])
def test_positions_are_recognised_from_0_or_1(frame, first):
    position = frame.groupby("query").cumcount().to_numpy() + 1
    X = frame[FEATURES].assign(shown=position - 1 + first)
    ranker = quick(propensities=np.ones(position.max()))
    ranker.fit(X, (frame["label"] > 1).astype(int), frame["query"], position=position)
    assert ranker.feature_names_ == FEATURES


def test_a_name_is_enough_on_a_few_rows(frame):
    few = frame[frame["query"] == 0].head(12)
    numbered = few.set_axis(range(8), axis=1)
    nested = pd.concat({"x": few[FEATURES], "y": few[["query", "label"]]}, axis=1)
    for X, y, qid in (
        (numbered, numbered[7], numbered[6]),
        (nested, nested["y", "label"], nested["y", "query"]),
        (few, few[["label"]], few[["query"]]),
    ):
        assert len(br.Ranker(backend="linear").fit(X, y, qid).feature_names_) == 6


@pytest.mark.parametrize("passed", [lambda column: column, lambda column: column.to_numpy()])
def test_a_listed_column_is_kept_though_it_holds_a_role(frame, passed):
    X = frame.assign(shown=frame.groupby("query").cumcount() + 1)

    def features(allowed, **options):
        ranker = quick(allow_perfect_features=allowed, propensities=np.ones(len(X)), **options)
        ranker.fit(X, passed(X["label"]), passed(X["query"]), position=passed(X["shown"]))
        return ranker.feature_names_

    assert features(["shown", "query"]) == [*FEATURES, "query", "shown"]
    assert features(["shown", "query"], qid_column="query") == [*FEATURES, "shown"]
    assert features(True) == FEATURES


def changed(values, share, rng):
    """Swap a share of the values among themselves."""
    values = np.array(values, float)
    rows = rng.choice(len(values), int(share * len(values)), replace=False)
    values[rows] = np.roll(values[rows], 1)
    return values


def one_lowered(values):
    values = np.array(values, float)
    values[values.argmax()] = 0
    return values


NEAR_COPIES = {  # Each gives the column and the labels.
    "one row": lambda y, amount, rng: (y, one_lowered(y)),
    "one row in a hundred": lambda y, amount, rng: (y, changed(y, 0.01, rng)),
    "scaled": lambda y, amount, rng: ((y - y.mean()) / y.std(), one_lowered(y)),
    "filled": lambda y, amount, rng: (
        np.where(amount > 4, np.nan, y),
        np.where(amount > 4, 1, y),
    ),
    "rounded": lambda y, amount, rng: (amount.round(2).astype(np.float32), amount),
    "cut to whole numbers": lambda y, amount, rng: (amount.astype(int), amount),
    "rounded and cleaned": lambda y, amount, rng: (amount.round(1), one_lowered(amount)),
}


@pytest.mark.parametrize("copy", NEAR_COPIES)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix, pl.DataFrame])
def test_the_labels_before_cleaning_are_refused(data, rng, copy, container):
    column, y = NEAR_COPIES[copy](data.y, rng.lognormal(size=len(data.y)), rng)
    rows = rng.permutation(len(y))
    X = container(np.column_stack([data.X, column])[rows])
    name = "column_6" if container is pl.DataFrame else "x6"
    with pytest.raises(ValueError, match=f"'{name}' equals the labels, but for"):
        quick().fit(X, y[rows], data.qid[rows])
    ranker = quick(allow_perfect_features=[name]).fit(X, y[rows], data.qid[rows])
    assert name in ranker.feature_names_


def test_cleaned_labels_are_refused_as_words_too(frame):
    words = np.array(["bad", "poor", "fair", "good", "best"])[frame["label"].astype(int)]
    with pytest.raises(ValueError, match="'label' equals the labels"):
        quick(qid_column="query").fit(frame.assign(label=words), one_lowered(frame["label"]))


def test_rare_clicks_match_their_copy_but_not_a_column_of_zeros(rng):
    clicks = np.where(np.arange(6000) % 100 == 7, 1.0, 0.0)
    qid = np.arange(6000) // 20
    some_clicks = np.where(qid < 200, clicks, 0)
    X = np.column_stack([np.zeros(6000), np.roll(clicks, 1), some_clicks, rng.random(6000)])
    assert len(quick().fit(X, clicks, qid).feature_names_) == 4
    cleaned = clicks.copy()
    cleaned[0] = 1
    with pytest.raises(ValueError, match="feature 'x4' equals the labels"):
        quick().fit(np.column_stack([X, clicks]), cleaned, qid)


def test_strong_features_are_not_taken_for_the_labels(data, rng):
    second_judge = changed(data.y, 0.1, rng)
    known_for_a_few = np.where(rng.random(len(data.y)) < 0.3, data.y, np.nan)
    forecast = data.y + rng.normal(0, 0.25, len(data.y))
    exact_match = data.y == data.y.max()
    X = np.column_stack([second_judge, known_for_a_few, forecast, exact_match])
    assert len(quick().fit(X, data.y, data.qid).feature_names_) == 4
    price = rng.lognormal(4, 1, len(data.y))
    last_price = price * rng.normal(1, 0.02, len(price))
    X = np.column_stack([last_price.round(), last_price.round(2)])
    assert len(quick().fit(X, price, data.qid).feature_names_) == 2


def test_weights_and_groups_stay_features(frame):
    X = frame[FEATURES].assign(user=frame["query"] // 4, weight=1 + frame["query"] % 3)
    ranker = quick().fit(
        X, frame["label"], frame["query"], sample_weight=X["weight"], groups=X["user"]
    )
    assert ranker.feature_names_ == list(X)


LEAKS = {
    "rising": lambda y, noise: 10 * y + noise,
    "falling": lambda y, noise: -np.exp(y),
    "missing if irrelevant": lambda y, noise: np.where(y > 0, y + noise, np.nan),
    "missing if best": lambda y, noise: np.where(y < 4, y + noise, np.nan),
    "text": lambda y, noise: np.array([None, "poor", "fair", "good", "best"])[y.astype(int)],
}


@pytest.mark.parametrize("leak", LEAKS)
def test_a_perfect_feature_is_refused_unless_allowed(frame, rng, leak):
    y = frame["label"].to_numpy()
    X = frame.assign(outcome=LEAKS[leak](y, rng.random(len(y))))
    for allowed in (False, ["a"]):
        with pytest.raises(ValueError, match=r"'outcome' orders the labels.*allow_perfect"):
            quick(qid_column="query", allow_perfect_features=allowed).fit(X, y)
    for allowed in (True, ["outcome"]):
        ranker = quick(qid_column="query", allow_perfect_features=allowed).fit(X, y)
        assert ranker.feature_names_ == [*FEATURES, "outcome"]


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_grades_give_away_the_clicks_made_from_them(data, container):
    X = container(np.column_stack([data.X, data.y]))
    with pytest.raises(ValueError, match="'x6' orders"):
        quick().fit(X, data.y > 1, data.qid)
    assert len(quick(allow_perfect_features=[6]).fit(X, data.y > 1, data.qid).feature_names_) == 7


def test_an_order_within_queries_is_enough(data):
    X = np.column_stack([data.X, data.y + 100 * data.qid])
    with pytest.raises(ValueError, match="'x6' orders"):
        quick().fit(X, data.y, data.qid)


@pytest.mark.parametrize("mistake", [0.0, -1.0])
def test_one_tied_or_reversed_pair_clears_a_feature(data, rng, mistake):
    strong = data.y + rng.random(len(data.y))
    rows = np.flatnonzero(data.qid == 37)
    strong[rows[data.y[rows].argmax()]] = strong[rows].min() + mistake
    ranker = quick().fit(np.column_stack([data.X, strong]), data.y, data.qid)
    assert len(ranker.feature_names_) == 7


@pytest.mark.parametrize(("n_queries", "size"), [(1, 500), (10, 10), (30, 2)])
def test_toy_examples_fit(n_queries, size):
    y = np.tile(np.arange(size) % 3, n_queries)
    qid = np.repeat(np.arange(n_queries), size)
    for X in (y[:, None], 2.0 * y[:, None]):
        assert br.Ranker(backend="linear").fit(X, y, qid).score(X, y, qid) == pytest.approx(1)


def test_a_few_long_queries_are_evidence_enough(rng):
    y = rng.integers(3, size=3000)
    with pytest.raises(ValueError, match="all 6 queries"):
        quick().fit(np.column_stack([rng.random(3000), y + 1]), y, np.arange(3000) % 6)


def test_a_cascade_refuses_and_allows(frame):
    X = frame.assign(outcome=-frame["label"])
    stages = [quick(qid_column="query"), quick(qid_column="query")]
    with pytest.raises(ValueError, match="'outcome' orders"):
        br.CascadeRanker(*stages).fit(X, X["label"].to_numpy())
    for stage in stages:
        stage.set_params(allow_perfect_features=["outcome"])
    cascade = br.CascadeRanker(*stages, keep=10).fit(X, X["label"].to_numpy())
    assert cascade.second_.feature_names_ == [*FEATURES, "outcome"]


def test_the_command_line_refuses_and_allows(frame, tmp_path, capsys):
    rows = frame.rename(columns={"label": "stars"})  # A column named "label" would be left out.
    rows.assign(click=(rows["stars"] > 0).astype(int)).to_csv(tmp_path / "rows.csv", index=False)
    command = ["train", str(tmp_path / "rows.csv"), "-o", str(tmp_path / "model.brk")]
    command += ["--qid", "query", "--label", "click", "--n-estimators", "2"]
    assert main(command) == 1
    assert "'stars' is set on" in capsys.readouterr().err
    assert main([*command, "--set", "allow_perfect_features=true"]) == 0
    assert br.load(tmp_path / "model.brk").feature_names_ == [*FEATURES, "stars"]

    rows["stars"] += np.random.default_rng(0).uniform(0, 0.5, len(rows))
    rows.assign(click=(rows["stars"] >= 1).astype(int)).to_csv(tmp_path / "rows.csv", index=False)
    assert main(command) == 1
    assert "'stars' orders" in capsys.readouterr().err
    assert main([*command, "--set", "allow_perfect_features=true"]) == 0
    assert br.load(tmp_path / "model.brk").feature_names_ == [*FEATURES, "stars"]


def test_no_real_feature_is_left_out_or_refused(mslr):
    assert len(quick().fit(mslr.X, mslr.y, mslr.qid).feature_names_) == 136
