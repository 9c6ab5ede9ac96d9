"""Ids and other outcomes are not learned from, and ordinary features are left alone."""

import numpy as np
import pandas as pd
import pytest

import boostrank as br
from boostrank.data.layout import Layout
from boostrank.data.loading import load_file
from boostrank.data.tables.columns.non_features import find_label_copies

N = 1000


@pytest.fixture
def log(rng):
    """Synthetic: 100 queries of 10 rows."""
    frame = pd.DataFrame({"qid": np.arange(N) // 10, "x": rng.normal(size=N)})
    return frame.assign(label=(frame["x"] + rng.normal(size=N) > 1).astype(int))


@pytest.fixture(params=["csv", "parquet"])
def load(request, tmp_path):
    def load(frame, **layout):
        path = tmp_path / f"rows.{request.param}"
        getattr(frame, f"to_{request.param}")(path)
        return load_file(path, Layout(**layout))

    return load


def test_identifiers_are_left_out_with_a_reason(load, log, rng):
    ids = {
        "propId": np.concatenate([rng.permutation(50)[:10] for _ in range(100)]),
        "title": [f"film {n}" for n in range(N)],
        "n": np.arange(N) + 7,
        "terms": "about " + log["qid"].astype(str),
        "relevance": rng.integers(3, size=N),
        "target": log["label"],
    }
    loaded = load(log.assign(**ids))
    assert list(loaded.X) == ["x"]
    assert {note.split("--include ")[1] for note in loaded.notes} == {f"{name}." for name in ids}
    assert list(load(log.assign(**ids), include=["propId"]).X) == ["x", "propId"]
    assert list(load(log.assign(**ids), features=["n"]).X) == ["n"]


def test_a_row_number_is_left_out_after_a_shuffle(load, log):
    assert list(load(log.assign(n=np.arange(N)).sample(frac=1, random_state=0)).X) == ["x"]


def test_ordinary_features_stay(load, log, rng):
    features = {
        "category_id": rng.integers(8, size=N),
        "country_id": log["qid"] % 7,
        "paid": rng.integers(2, size=N),
        "views": rng.choice(10**6, N, replace=False),
        "sales_rank": rng.permutation(N) + 1,
        "n_words": rng.choice(2 * N, N, replace=False),
        "engine_rank": np.arange(N) % 10,
        "rare_match": log["label"] * (np.arange(N) < 40),
        "matches": np.maximum(log["label"], rng.integers(2, size=N)),
        "clicks": rng.poisson(1 + log["label"]),
        "constant": 0,
    }
    assert list(load(log.assign(**features)).X) == ["x", *features]


@pytest.mark.parametrize(("unset", "value"), [(0, 1), (np.nan, 99.5), (-1, 30), ("no", "yes")])
def test_another_outcome_stops_training(load, log, rng, unset, value):
    log["later"] = np.where((log["label"] == 1) & (rng.random(N) < 0.5), value, unset)
    with pytest.raises(ValueError, match=r"'later' is set on.*--exclude later.*--include later"):
        load(log)
    assert list(load(log, exclude=["later"]).X) == ["x"]
    assert list(load(log, include=["later"]).X) == ["x", "later"]


def test_clicks_beside_bookings(load, log, rng):
    log["click_bool"] = np.maximum(log["label"], rng.random(N) < 0.1)
    with pytest.raises(ValueError, match="'click_bool' is named like an outcome"):
        load(log)


@pytest.mark.parametrize(
    ("name", "others"),
    [
        ("clara2-clicks/rows.parquet", "qid label position time query_id url_id grade"),
        ("ranklens/rows.parquet", "qid label position time"),
        ("tafeng/rows.parquet", "qid label time"),
        ("movie-search/features.parquet", "query_id query doc_id grade fold"),
    ],
)
def test_real_tables_keep_exactly_their_features(real, name, others):
    expected = pd.read_parquet(real / name).drop(columns=others.split())
    X = load_file(real / name, Layout()).X
    assert list(X) == list(expected)
    assert list(X.select_dtypes("category")) == list(expected.select_dtypes(exclude="number"))


@pytest.mark.parametrize(
    "name",
    ["mslr-sample/mslr-162-queries.txt.gz", "mq2008/S1.txt.gz", "lightgbm-example/rank.train"],
)
def test_real_benchmarks_keep_every_feature(real, tmp_path, name):
    data = br.read_letor(real / name)
    frame = pd.DataFrame(data.X).add_prefix("f").assign(qid=data.qid, label=data.y)
    frame.to_parquet(tmp_path / "rows.parquet")
    assert np.array_equal(load_file(tmp_path / "rows.parquet", Layout()).X, data.X)


def test_label_copies_are_found_in_any_type_and_near_copies_are_not(rng):
    labels = rng.random(600).round(2)
    late_change = labels.copy()
    late_change[-1] -= 1
    X = pd.DataFrame(
        {
            "exact": labels,
            "rounded": labels.astype(np.float32),
            "category": pd.Categorical(labels.astype(object)),
            "late_change": late_change,
            "words": pd.Categorical(["a", "b"] * 300),
        }
    )
    assert find_label_copies(X, list(X), labels) == ["exact", "rounded", "category"]
    assert find_label_copies(X, [], labels) == []
