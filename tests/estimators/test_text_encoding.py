"""The choice of how to read each text column, on synthetic queries."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb

import boostrank as br
from boostrank.core.queries import Queries
from boostrank.estimators.training.text.target_statistics import TargetStatistics

N_QUERIES = 400
QID = np.repeat(np.arange(N_QUERIES), 15)
CHOICES = {
    "row": "drop",
    "user": "drop",
    "noise": "drop",
    "ticker": "drop",
    "sector": "drop",
    "brand": "statistics",
    "colour": "categories",
    "device": "categories",
}


def sample(seed):
    """Return rows in which brand and colour always matter, and ticker and sector for a while."""
    rng = np.random.default_rng(seed)
    n_rows = len(QID)
    codes = {
        "row": np.arange(n_rows),
        "user": rng.integers(100, size=N_QUERIES)[QID],
        "noise": rng.integers(500, size=n_rows),
        "ticker": rng.integers(100, size=n_rows),
        "sector": rng.integers(8, size=n_rows),
        "brand": rng.integers(150, size=n_rows),
        "colour": rng.integers(4, size=n_rows),
        "device": rng.integers(3, size=N_QUERIES)[QID],
    }
    X = pd.DataFrame(rng.normal(size=(n_rows, 2)), columns=["a", "b"])
    is_late = (QID >= N_QUERIES // 2).astype(int)
    relevance = X["a"].to_numpy() + rng.normal(size=n_rows)
    relevance += np.sin(codes["brand"] * 7.0) * 1.5 + codes["colour"] % 2
    relevance += rng.normal(size=(8, 100))[QID // 50, codes["ticker"]] / 2
    relevance += (codes["sector"] + is_late) % 2 / 2
    for name, values in codes.items():
        X[name] = [f"v{value}" for value in values]
    return X, np.digitize(relevance, [1, 2, 3])


X, Y = sample(0)
X_TEST, Y_TEST = sample(1)


def fit(columns=X.columns, y=Y, arguments=None, **params):
    if params.get("backend") != "linear":
        params.setdefault("n_estimators", 60)
    return br.Ranker(n_jobs=1, **params).fit(X[list(columns)], y, QID, **(arguments or {}))


@pytest.mark.parametrize(
    "params",
    [{}, {"backend": "xgboost"}, {"effort": "fast"}, {"objective": "mse"}],
    ids=str,
)
def test_each_kind_of_column_gets_its_encoding_and_survives_saving(params, tmp_path):
    model = fit(**params)
    assert model.text_encodings_ == CHOICES
    assert model.feature_names_ == list(X)
    importances = dict(zip(X, model.feature_importances_, strict=True))
    assert all(importances[name] == 0 for name in CHOICES if CHOICES[name] == "drop")
    without = fit(text_encoding={"brand": "drop"}, **params)
    assert model.score(X_TEST, Y_TEST, QID) > without.score(X_TEST, Y_TEST, QID) + 0.05

    shares = model.explain(X_TEST, QID)
    assert np.asarray(shares)[:, list(X).index("brand")].any()

    model.save(tmp_path / "model")
    loaded = br.load(tmp_path / "model")
    assert loaded.text_encodings_ == CHOICES
    np.testing.assert_array_equal(loaded.predict(X_TEST), model.predict(X_TEST))


def test_the_linear_backend_has_a_weight_for_each_value_and_zero_for_dropped_ones():
    model = fit(["a", "brand", "noise"], backend="linear")
    assert model.text_encodings_ == {"brand": "categories", "noise": "drop"}
    assert model.coef_[1:151].all()
    np.testing.assert_array_equal(model.coef_[151:], np.zeros(len(model.categories_["noise"])))


def test_dropped_columns_change_no_score():
    with_ids = fit(["a", "b", "row", "user", "ticker"])
    np.testing.assert_array_equal(with_ids.predict(X_TEST), fit(["a", "b"]).predict(X_TEST))


def test_a_long_list_of_ids_is_not_kept():
    frame = pd.concat([X[["a"]], X_TEST[["a"]]], ignore_index=True)
    frame["row"] = [f"row{number}" for number in frame.index]
    qid = np.append(QID, QID + N_QUERIES)
    model = br.Ranker(n_estimators=3, n_jobs=1).fit(frame, np.append(Y, Y_TEST), qid)
    assert model.categories_ == {"row": []}
    assert np.isnan(model.encode(frame)[:, 1]).all()


def test_a_row_statistic_reads_no_label_of_its_own_query_or_a_later_one():
    rng = np.random.default_rng(0)
    queries = Queries.build(Y, qid=QID)
    codes = rng.integers(50, size=len(QID))
    targets = rng.normal(size=len(QID))
    changed = np.where(QID >= 300, 9.0, targets)
    before = TargetStatistics(codes, 50, targets, queries).of_rows()
    after = TargetStatistics(codes, 50, changed, queries).of_rows()
    np.testing.assert_array_equal(before[QID <= 300], after[QID <= 300])
    assert (after[QID == 399] > before[QID == 399]).all()


def test_validation_rows_are_scored_as_predict_would_and_teach_nothing():
    validated = fit(arguments={"X_val": X_TEST, "y_val": Y_TEST, "qid_val": QID})
    assert validated.categories_ == fit().categories_
    (scores,) = validated.evals_result_["valid"].values()
    assert scores[-1] == pytest.approx(validated.score(X_TEST, Y_TEST, QID), abs=1e-6)


@pytest.mark.parametrize("backend", ["lightgbm", "xgboost"])
def test_an_export_takes_each_index_in_categories(backend, tmp_path):
    model = fit(["a", "brand", "ticker", "colour"], backend=backend)
    rows = X_TEST[model.feature_names_].head(50).copy()
    rows.loc[0, "brand"] = "new"
    rows.loc[1, "brand"] = None
    coded = rows.copy()
    for name, values in model.categories_.items():
        coded[name] = rows[name].map({value: code for code, value in enumerate(values)})
    matrix = coded.to_numpy(np.float32)
    assert model.text_encodings_["ticker"] == "drop"
    np.testing.assert_array_equal(model.encode(rows), coded.assign(ticker=np.nan).astype("float32"))
    if backend == "lightgbm":
        model.export(tmp_path / "model.txt", codes=True)
        scores = lgb.Booster(model_file=tmp_path / "model.txt").predict(matrix)
    else:
        model.export(tmp_path / "model.json", codes=True)
        scores = xgb.Booster(model_file=tmp_path / "model.json").inplace_predict(matrix)
    np.testing.assert_allclose(scores, model.predict(rows), atol=1e-5)


def test_statistics_follow_weights_and_pairs():
    expected = np.sin(np.arange(150) * 7.0)

    def agreement(model):
        order = [int(value[1:]) for value in model.categories_["brand"]]
        return np.corrcoef(expected[order], np.arange(150))[0, 1]

    is_flipped = QID % 3 > 0
    weights = {"sample_weight": np.where(is_flipped, 1e-3, 1)}
    assert agreement(fit(["a", "brand"], np.where(is_flipped, 3 - Y, Y), weights)) > 0.7

    rows = np.flatnonzero((QID[1:] == QID[:-1]) & (Y[1:] != Y[:-1]))
    is_first_better = Y[rows] > Y[rows + 1]
    winners = np.where(is_first_better, rows, rows + 1)
    losers = np.where(is_first_better, rows + 1, rows)
    pairs = {"pairs": br.Pairs(QID[rows], winners, losers), "row_id": np.arange(len(Y))}
    assert agreement(fit(["a", "brand"], None, pairs, objective="ranknet")) > 0.7


def test_added_rounds_keep_the_encodings():
    first = fit()
    more = X_TEST.assign(brand=X_TEST["brand"].replace("v1", "new"))
    second = br.Ranker(n_estimators=10, n_jobs=1).fit(more, Y_TEST, QID, init_model=first)
    assert second.text_encodings_ == CHOICES
    assert second.categories_["brand"] == first.categories_["brand"]
    assert second.feature_importances_[list(X).index("ticker")] == 0
    with pytest.raises(ValueError, match="cannot change to 'categories'"):
        fit(text_encoding="categories", arguments={"init_model": first})


def test_the_choice_can_be_overruled_and_never_leaves_no_feature():
    model = fit(text_encoding={"ticker": "categories", "colour": "statistics"})
    assert model.text_encodings_ == CHOICES | {"ticker": "categories", "colour": "statistics"}
    assert fit(["ticker"]).text_encodings_ == {"ticker": "categories"}


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"text_encoding": "target"}, "text_encoding"),
        ({"text_encoding": {"a": "drop"}}, "A text column in text_encoding"),
        ({"text_encoding": "statistics", "backend": "linear"}, "needs a tree backend"),
        ({"text_encoding": "drop", "columns": ["brand"]}, "drops every feature"),
    ],
)
def test_a_choice_that_cannot_be_followed_raises(params, message):
    with pytest.raises(ValueError, match=message):
        fit(**params)


def test_a_column_that_is_dropped_on_request_meets_no_checks(table):
    leak = "grade " + table["label"].astype(str)
    prices = (table["a"].round(2).astype(str)).mask(table.index == 3, "unknown")
    for column in (leak, prices):
        X = table.assign(extra=column)
        with pytest.raises(ValueError, match="'extra'"):
            br.Ranker(n_estimators=2, qid_column="query").fit(X, X["label"])
        ranker = br.Ranker(n_estimators=2, qid_column="query", text_encoding={"extra": "drop"})
        assert ranker.fit(X, X["label"]).text_encodings_["extra"] == "drop"
