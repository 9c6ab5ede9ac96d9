"""An imported model scores as its host did, which is the oracle. The data is synthetic."""

import json
import pickle
import tracemalloc

import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xgboost as xgb
from scipy import sparse, special
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import boostrank as br

from_booster = br.Ranker.from_booster

N_ROWS = 600
QID = np.arange(N_ROWS) // 20
GENRES = ["western", "drama", "Drama", "drama ", "comedy"]  # They are in no sorted order.
SIZES = ["small", "medium", "large"]
LIGHTGBM = {"n_estimators": 12, "min_child_samples": 5, "n_jobs": 1, "verbose": -1}
XGBOOST = {"n_estimators": 12, "max_depth": 4, "n_jobs": 1, "enable_categorical": True}
STORES_CATEGORIES = hasattr(xgb.Booster, "get_categories")


def draw(seed):
    """Return a frame and its grades. Every column matters."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "unit price": rng.integers(0, 20, N_ROWS) / 10,
            "genre": pd.Categorical(rng.choice(GENRES, N_ROWS), GENRES),
            "bm25": rng.normal(size=N_ROWS),
            "size": pd.Categorical(rng.choice(SIZES, N_ROWS), SIZES, ordered=True),
            "shop": pd.Categorical(rng.choice([30, 10, 20, 0], N_ROWS), [30, 10, 20, 0]),
        }
    )
    codes = {name: frame[name].cat.codes for name in ("genre", "size", "shop")}
    merit = frame["unit price"] + frame["bm25"] + codes["size"]
    merit += 2 * (codes["genre"] % 2) + codes["shop"] % 2 + rng.normal(size=N_ROWS)
    frame.loc[::7, "bm25"] = np.nan
    frame.loc[::11, "genre"] = np.nan
    return frame, pd.qcut(merit, 4, labels=False).to_numpy()


FRAME, GRADES = draw(0)
NEW_FRAME, NEW_GRADES = draw(1)
NEW_FRAME["unit price"] += 0.05  # These lie on LightGBM's thresholds.
NUMBERS = ["unit price", "bm25"]
X = FRAME[NUMBERS].to_numpy()
NEW_X = NEW_FRAME[NUMBERS].to_numpy()


def fit_ranker(host, rows=FRAME, **options):
    if host == "lightgbm":
        return lgb.LGBMRanker(**LIGHTGBM).fit(rows, GRADES, group=br.group_sizes(QID), **options)
    return xgb.XGBRanker(**XGBOOST).fit(rows, GRADES, qid=QID, **options)


def booster_of(estimator):
    return estimator.booster_ if isinstance(estimator, lgb.LGBMModel) else estimator.get_booster()


def raw_scores(estimator, rows):
    if isinstance(estimator, lgb.LGBMModel):
        return estimator.predict(rows, raw_score=True)
    return estimator.predict(rows, output_margin=True)


def assert_same(found, expected):
    assert np.ptp(expected) > 0
    np.testing.assert_array_equal(found, expected)


@pytest.fixture(scope="module", params=["lightgbm", "xgboost"])
def estimator(request):
    if request.param == "xgboost" and not STORES_CATEGORIES:
        pytest.skip("XGBoost stores categories from 3.1")
    return fit_ranker(request.param)


def test_an_estimator_a_booster_and_their_files_score_as_before(estimator, tmp_path):
    booster = booster_of(estimator)
    models = [estimator, booster]
    for suffix in ["txt"] if isinstance(booster, lgb.Booster) else ["json", "ubj"]:
        booster.save_model(tmp_path / f"model.{suffix}")
        models.append(tmp_path / f"model.{suffix}")
    for model in models:
        ranker = from_booster(model)
        assert_same(ranker.predict(NEW_FRAME), estimator.predict(NEW_FRAME))
        assert ranker.categories_ == {
            "genre": GENRES,
            "size": SIZES,
            "shop": ["30", "10", "20", "0"],
        }


def test_columns_and_categories_are_found_by_name_in_every_container(estimator):
    ranker = from_booster(estimator)
    plain = NEW_FRAME.astype({"genre": object, "size": object, "shop": int}).iloc[:, ::-1]
    recoded = plain.astype({"genre": "category", "size": "category", "shop": "category"})
    for rows in (plain, recoded, pl.from_pandas(plain), pa.table(plain), plain.to_dict("records")):
        assert_same(ranker.predict(rows), estimator.predict(NEW_FRAME))


@pytest.mark.parametrize("unseen", ["horror", "COMEDY", " comedy"])
def test_an_unseen_category_is_missing_however_like_a_known_one(estimator, unseen):
    missing = NEW_FRAME.assign(genre=pd.Categorical([None] * N_ROWS, GENRES))
    scores = from_booster(estimator).predict(NEW_FRAME.assign(genre=unseen))
    assert_same(scores, estimator.predict(missing))


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_an_array_holds_codes_as_it_did_for_the_host(estimator):
    codes = {name: NEW_FRAME[name].cat.codes for name in ("genre", "size", "shop")}
    array = NEW_FRAME.assign(**codes)[1:11].to_numpy()  # No category is missing in these rows.
    assert_same(from_booster(estimator).predict(array), estimator.predict(NEW_FRAME[1:11]))


def test_the_users_model_is_neither_changed_nor_shared(estimator):
    before = pickle.dumps(estimator)
    attributes = set(vars(booster_of(estimator)))
    ranker = from_booster(estimator)
    br.Ranker(backend=ranker.backend_, n_estimators=2).fit(FRAME, GRADES, QID, init_model=ranker)
    assert ranker.booster_ is not booster_of(estimator)
    assert set(vars(booster_of(estimator))) == attributes
    assert pickle.dumps(estimator) == before


def test_it_does_all_that_a_fitted_ranker_does(estimator, tmp_path):
    ranker = from_booster(estimator)
    expected = estimator.predict(NEW_FRAME)
    ranker.save(tmp_path / "model.brk")
    for copy in (br.load(tmp_path / "model.brk"), pickle.loads(pickle.dumps(ranker))):
        assert_same(copy.predict(NEW_FRAME), expected)

    by_query = pd.Series(expected).groupby(QID)
    assert_same(ranker.rank(NEW_FRAME, QID), by_query.rank(method="first", ascending=False))
    ndcg = br.evaluate(NEW_GRADES, expected, qid=QID)["ndcg@10"]
    assert ranker.score(NEW_FRAME, NEW_GRADES, QID) == pytest.approx(ndcg)
    centred = expected - by_query.transform("mean")
    np.testing.assert_allclose(ranker.explain(NEW_FRAME, QID).sum(axis=1), centred, atol=1e-5)
    assert ranker.feature_importances_.sum() == pytest.approx(1)
    assert ranker.best_iteration_ == 12

    ranker.export(tmp_path / "model.onnx", to="onnx", codes=True)
    session = pytest.importorskip("onnxruntime").InferenceSession(tmp_path / "model.onnx")
    (found,) = session.run(None, {"features": ranker.encode(FRAME).astype(np.float32)})
    np.testing.assert_allclose(found.ravel(), estimator.predict(FRAME), atol=1e-5)


@pytest.mark.parametrize("engine", ["opensearch", "elasticsearch", "solr", "vespa"])
def test_it_goes_to_a_search_engine_with_its_names(estimator, engine, tmp_path):
    """The export itself compares the file with the ranker, under the engine's rules."""
    ranker = from_booster(estimator, names=FRAME.columns)
    options = {"names": {"unit price": "price"}, "codes": True, "missing_as_zero": True}
    exported = ranker.export(tmp_path / "model.json", to=engine, **options)
    assert list(exported.names.values()) == ["price", "genre", "bm25", "size", "shop"]


def test_training_continues_from_its_scores(estimator):
    earlier = from_booster(estimator)
    options = {"n_estimators": 5, "n_jobs": 1}
    idle = br.Ranker(learning_rate=1e-9, **options).fit(FRAME, GRADES, QID, init_model=earlier)
    np.testing.assert_allclose(idle.predict(NEW_FRAME), estimator.predict(NEW_FRAME), atol=1e-5)
    later = br.Ranker(**options).fit(NEW_FRAME, NEW_GRADES, QID, init_model=earlier)
    assert later.best_iteration_ == 17
    assert later.score(NEW_FRAME, NEW_GRADES, QID) > earlier.score(NEW_FRAME, NEW_GRADES, QID)


def test_a_hosts_model_in_place_of_a_ranker_is_sent_to_from_booster(estimator, tmp_path):
    path = tmp_path / "model.json"
    booster_of(estimator).save_model(path)
    with pytest.raises(ValueError, match="from_booster"):
        br.load(path)
    for init_model in (path, estimator):
        with pytest.raises((TypeError, ValueError), match="from_booster"):
            br.Ranker().fit(FRAME, GRADES, QID, init_model=init_model)


def test_training_on_the_other_host_is_told_which_to_use(host):
    earlier = from_booster(fit_ranker(host, X))
    other = "xgboost" if host == "lightgbm" else "lightgbm"
    with pytest.raises(ValueError, match=f"Set backend='{host}'"):
        br.Ranker(backend=other).fit(X, GRADES, QID, init_model=earlier)


def test_one_code_in_place_of_a_word_is_refused(estimator):
    row = NEW_FRAME[1:2].assign(genre=1)
    for rows in (row, row.to_dict("records")):
        with pytest.raises(ValueError, match="Pass the text itself"):
            from_booster(estimator).predict(rows)


def test_linear_trees_say_that_they_cannot_be_explained():
    model = lgb.LGBMRegressor(**LIGHTGBM, linear_tree=True).fit(X, GRADES)
    with pytest.raises(ValueError, match="linear_tree"):
        from_booster(model).explain(X, QID)


def test_our_note_of_complete_rows_is_not_believed_in_a_model_that_comes_back():
    booster = booster_of(fit_ranker("xgboost", X))
    booster.set_attr(saw_missing_values="no")
    assert from_booster(booster).booster_.attr("saw_missing_values") is None


def test_lightgbm_keeps_every_digit():
    model = fit_ranker("lightgbm", X)
    rounded = NEW_X.astype(np.float32)
    assert (model.booster_.predict(NEW_X) != model.booster_.predict(rounded)).any()
    ranker = from_booster(model)
    for rows in (NEW_X, rounded, sparse.csr_matrix(NEW_X), NEW_X.tolist()):
        assert_same(ranker.predict(rows), model.booster_.predict(rows))
    for rows in (NEW_X.astype(">f8"), np.ascontiguousarray(NEW_X)):
        assert_same(ranker.predict(rows), model.booster_.predict(NEW_X))


def test_timestamps_score_exactly_and_go_only_to_runtimes_that_can_hold_them(rng, tmp_path):
    frame = pd.DataFrame({"time": 1_700_000_000 + rng.integers(0, 3000, N_ROWS)})
    frame["views"] = rng.integers(0, 10**9, N_ROWS)
    model = fit_ranker("lightgbm", frame)
    ranker = from_booster(model)
    for rows in (frame, frame.to_dict("records")):
        assert_same(ranker.predict(rows), model.predict(frame))
    with pytest.warns(UserWarning, match="feature names"):  # LightGBM rounds an array of integers.
        assert_same(ranker.predict(frame.to_numpy()), model.booster_.predict(frame.to_numpy()))
    with pytest.raises(ValueError, match=r"\['time'\] more finely than float32"):
        ranker.export(tmp_path / "model.onnx", to="onnx")
    ranker.export(tmp_path / "model.txt")
    assert_same(lgb.Booster(model_file=tmp_path / "model.txt").predict(frame), model.predict(frame))
    from_booster(fit_ranker("lightgbm", frame[["views"]])).export(tmp_path / "views", to="onnx")


def test_lightgbm_stops_at_its_best_iteration():
    train = lgb.Dataset(X, GRADES)
    booster = lgb.train(
        {"verbose": -1, "num_threads": 1, "learning_rate": 0.8},
        train,
        valid_sets=[lgb.Dataset(NEW_X, NEW_GRADES, reference=train)],
        callbacks=[lgb.early_stopping(5, verbose=False)],
        keep_training_booster=True,
    )
    assert booster.best_iteration < booster.current_iteration()
    assert_same(from_booster(booster).predict(NEW_X), booster.predict(NEW_X))


def test_an_xgboost_estimator_stops_at_its_best_iteration_and_a_booster_does_not(tmp_path):
    model = xgb.XGBRegressor(**XGBOOST, learning_rate=0.9, early_stopping_rounds=3)
    model.fit(X, GRADES, eval_set=[(NEW_X, NEW_GRADES)], verbose=False)
    booster = model.get_booster()
    best = model.predict(NEW_X)
    every_round = booster.inplace_predict(NEW_X)
    assert (best != every_round).any()
    for source, expected in [(model, best), (booster, every_round)]:
        source.save_model(tmp_path / "model.json")
        assert_same(from_booster(source).predict(NEW_X), expected)
        assert_same(from_booster(tmp_path / "model.json").predict(NEW_X), expected)
    later = br.Ranker(backend="xgboost", n_estimators=2)
    later.fit(X, GRADES, QID, init_model=from_booster(booster))
    assert later.best_iteration_ == booster.num_boosted_rounds() + 2


VARIETIES = {
    "poisson": lgb.LGBMRegressor(**LIGHTGBM, objective="poisson"),
    "square root": lgb.LGBMRegressor(**LIGHTGBM, reg_sqrt=True),
    "steep sigmoid": lgb.LGBMClassifier(**LIGHTGBM, sigmoid=2),
    "own objective": lgb.LGBMRegressor(**LIGHTGBM, objective=br.MSE()),
    "dart": lgb.LGBMRegressor(**LIGHTGBM, boosting_type="dart", drop_rate=0.5),
    "zero as missing": lgb.LGBMRegressor(**LIGHTGBM, zero_as_missing=True),
    "no missing values": lgb.LGBMRegressor(**LIGHTGBM, use_missing=False),
    "linear trees": lgb.LGBMRegressor(**LIGHTGBM, linear_tree=True),
    "xgboost poisson": xgb.XGBRegressor(**XGBOOST, objective="count:poisson"),
    "xgboost base score": xgb.XGBClassifier(**XGBOOST, base_score=0.1),
    "xgboost logitraw": xgb.XGBClassifier(**XGBOOST, objective="binary:logitraw"),
    "xgboost median": xgb.XGBRegressor(**XGBOOST, objective="reg:absoluteerror"),
    "xgboost dart": xgb.XGBClassifier(**XGBOOST, booster="dart", rate_drop=0.3),
    "xgboost forest": xgb.XGBRFRegressor(**XGBOOST),
    "xgboost pruned": xgb.XGBRegressor(n_estimators=5, tree_method="exact", gamma=3, n_jobs=1),
}


@pytest.mark.parametrize("name", VARIETIES)
def test_every_variety_gives_and_exports_its_raw_scores(name, tmp_path):
    model = VARIETIES[name]
    model.fit(X, GRADES > 1 if hasattr(model, "predict_proba") else GRADES)
    rows = np.vstack([X, NEW_X])
    ranker = from_booster(model)
    assert_same(ranker.predict(rows), raw_scores(model, rows))
    assert (ranker.objective == "auto") == (name == "own objective")
    ranker.export(tmp_path / "model.json")
    if ranker.backend_ == "lightgbm":
        exported = lgb.Booster(model_file=tmp_path / "model.json").predict(rows)
    else:
        exported = xgb.Booster(model_file=tmp_path / "model.json").inplace_predict(rows)
    assert_same(exported, raw_scores(model, rows))


def test_a_random_forest_gives_the_mean_of_its_trees():
    model = lgb.LGBMRegressor(**LIGHTGBM, boosting_type="rf", subsample=0.5, subsample_freq=1)
    model.fit(X, GRADES)
    np.testing.assert_allclose(from_booster(model).predict(NEW_X), model.predict(NEW_X), rtol=1e-12)


@pytest.mark.parametrize("model", [lgb.LGBMClassifier(**LIGHTGBM), xgb.XGBClassifier(**XGBOOST)])
def test_a_classifier_keeps_its_probabilities(model):
    model.fit(X, GRADES > 2)
    ranker = from_booster(model)
    expected = model.predict_proba(NEW_X)
    np.testing.assert_allclose(ranker.predict_proba(NEW_X), expected, atol=1e-6)
    np.testing.assert_allclose(special.expit(ranker.predict(NEW_X)), expected[:, 1], atol=1e-6)


def test_scores_that_are_no_log_odds_offer_no_probabilities():
    model = lgb.LGBMClassifier(**LIGHTGBM, sigmoid=2).fit(X, GRADES > 2)
    assert not hasattr(from_booster(model), "predict_proba")


def test_xgboost_keeps_its_number_for_a_missing_value(tmp_path):
    rows = np.nan_to_num(X, nan=-999).astype(np.float32)
    model = xgb.XGBRegressor(**XGBOOST, missing=-999).fit(rows, GRADES + 5 * np.isnan(X[:, 1]))
    from_booster(model).save(tmp_path / "model.brk")
    for ranker in (
        br.load(tmp_path / "model.brk"),
        from_booster(model.get_booster(), missing=-999),
    ):
        assert_same(ranker.predict(rows), model.predict(rows))
        with pytest.raises(ValueError, match="-999 as a missing value"):
            ranker.export(tmp_path / "model.json")
    assert not np.isnan(rows).any()
    assert (from_booster(model.get_booster()).predict(rows) != model.predict(rows)).any()


@pytest.mark.skipif(not STORES_CATEGORIES, reason="XGBoost stores categories from 3.1")
def test_xgboost_applies_its_missing_number_to_codes_too():
    model = xgb.XGBRegressor(**XGBOOST, missing=0).fit(FRAME, GRADES)
    assert_same(from_booster(model).predict(NEW_FRAME), model.predict(NEW_FRAME))


def test_training_continues_with_a_classifiers_own_objective(host):
    model = lgb.LGBMClassifier(**LIGHTGBM) if host == "lightgbm" else xgb.XGBClassifier(**XGBOOST)
    earlier = from_booster(model.fit(X, GRADES > 2))
    built_in = "lightgbm:binary" if host == "lightgbm" else "xgboost:binary:logistic"
    for objective in (earlier.objective, built_in):
        later = br.Ranker(objective, backend=host, n_estimators=1, learning_rate=1e-9, n_jobs=1)
        later.fit(X, GRADES > 2, QID, init_model=earlier)
        np.testing.assert_allclose(later.predict(X), raw_scores(model, X), atol=1e-5)


def test_each_host_keeps_its_reading_of_an_omitted_entry(host):
    dense = np.where(X > 0.5, X, 0)
    dense[::2, 1] *= -1
    rows = sparse.csr_matrix(dense)
    model = fit_ranker(host, rows)
    ranker = from_booster(model)
    assert_same(ranker.predict(rows), model.predict(rows))
    assert_same(ranker.predict(dense), model.predict(dense))
    assert (model.predict(rows) != model.predict(dense)).any() == (host == "xgboost")


@pytest.mark.parametrize("missing", [np.nan, -1.0])
def test_xgboost_tells_omitted_entries_from_stored_zeros_throughout(missing, rng):
    dense = rng.choice([np.nan, 0, -1, 2], (N_ROWS, 2))
    stored = np.nonzero(~np.isnan(dense))
    rows = sparse.csr_matrix((dense[stored], stored), dense.shape)
    labels = np.isnan(dense).sum(axis=1) + 3 * (dense[:, 0] == 0)
    model = xgb.XGBRegressor(**XGBOOST, missing=missing).fit(rows, labels)
    ranker = from_booster(model)
    expected = model.predict(rows)
    for container in (sparse.csr_matrix, sparse.csr_array, sparse.csc_matrix):
        assert_same(ranker.predict(container(rows)), expected)
    np.testing.assert_array_equal(ranker.explain(rows, QID), ranker.explain(dense, QID))
    shuffled_ids = rng.permutation(QID)
    later = br.Ranker("mse", n_estimators=3, validation_fraction=0.2, n_jobs=1)
    on_sparse = later.fit(rows, GRADES, shuffled_ids, init_model=ranker).predict(rows)
    assert_same(on_sparse, later.fit(dense, GRADES, shuffled_ids, init_model=ranker).predict(dense))


def test_a_wide_model_is_never_given_dense_rows():
    width = 1 << 17
    rows = sparse.random(N_ROWS, 5, density=0.8, format="csr", random_state=0)
    rows.resize((N_ROWS, width))
    options = {"nthread": 1, "tree_method": "exact"}
    booster = xgb.train(options, xgb.DMatrix(rows, GRADES), 2)
    from_booster(fit_ranker("xgboost", X))  # Loading the kernels is not to be counted.
    tracemalloc.start()
    try:
        scores = from_booster(booster).predict(sparse.vstack([rows] * 20, "csr"))
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert_same(scores, np.tile(booster.inplace_predict(rows), 20))
    assert peak_bytes < 200 * width  # Most of it is each feature's name and number.


def test_integer_categories_stay_the_hosts_own(host, rng, tmp_path):
    codes = rng.choice([0, 1, 2, 5, 40], N_ROWS)
    rows = np.column_stack([codes, X])
    labels = GRADES + 3 * np.isin(codes, [1, 40])
    if host == "lightgbm":
        model = lgb.LGBMRegressor(**LIGHTGBM).fit(rows, labels, categorical_feature=[0])
    else:
        model = xgb.XGBRegressor(**XGBOOST, feature_types=["c", "q", "q"]).fit(rows, labels)
    new_rows = np.column_stack([rng.choice([0, 1, 1.5, 3, 40, 99, -1, np.nan], N_ROWS), NEW_X])
    ranker = from_booster(model)
    assert_same(ranker.predict(new_rows), model.predict(new_rows))
    for to in (host, "solr"):  # The column is passed as it is, so these need no codes=True.
        ranker.export(tmp_path / "model.json", to=to)

    later = br.Ranker("mse", backend=host, n_estimators=5, n_jobs=1)
    later.fit(rows, GRADES + 3 * np.isin(codes, [0, 5]), QID, init_model=ranker)
    nodes = later.model_.forest.nodes
    assert nodes.is_categorical[nodes.feature == 0].all()


def test_default_names_are_no_names(host):
    model = fit_ranker(host, X)
    assert from_booster(model).feature_names_ == ["x0", "x1"]
    named = from_booster(model, names=NUMBERS)
    assert_same(named.predict(NEW_FRAME.iloc[:, ::-1]), model.predict(NEW_X))


def test_names_can_be_restored_but_not_reordered():
    model = fit_ranker("lightgbm")
    assert from_booster(model).feature_names_[0] == "unit_price"
    assert from_booster(model, names=FRAME.columns).feature_names_[0] == "unit price"
    with pytest.raises(ValueError, match="'shop' as feature 0, but it is the model's feature 4"):
        from_booster(model, names=FRAME.columns[::-1])
    with pytest.raises(ValueError, match="has 5 features"):
        from_booster(model, names=NUMBERS)


def test_lightgbm_tells_listed_categories_from_integer_ones(rng):
    frame = FRAME[["genre", "bm25"]].assign(constant=pd.Categorical(["x"] * N_ROWS))
    frame.insert(0, "aisle", GRADES * 3 + rng.integers(0, 5, N_ROWS))
    model = fit_ranker("lightgbm", frame, categorical_feature=["aisle", "genre", "constant"])
    ranker = from_booster(model)
    assert list(ranker.categories_) == ["genre", "constant"]
    assert_same(ranker.predict(frame), model.predict(frame))
    with pytest.raises(ValueError, match=r"'aisle' is categorical, but .* has no categories"):
        ranker.predict(frame.astype({"aisle": "category"}))


def test_a_list_that_fits_two_features_must_be_placed_by_the_user(rng):
    frame = FRAME[["shop", "bm25"]].assign(aisle=rng.integers(0, 4, N_ROWS))
    model = fit_ranker("lightgbm", frame, categorical_feature=["shop", "aisle"])
    with pytest.raises(ValueError, match="those of 'shop' or of 'aisle'"):
        from_booster(model)
    ranker = from_booster(model, categories={"shop": frame["shop"].cat.categories})
    assert_same(ranker.predict(frame), model.predict(frame))


def test_categories_that_contradict_the_stored_ones_are_refused(estimator):
    for wrong in (sorted(GENRES), list("abcdef")):
        with pytest.raises(ValueError, match=r"given for 'genre' are not .* stored"):
            from_booster(estimator, categories={"size": SIZES, "genre": wrong})
    with pytest.raises(ValueError, match="A column in categories"):
        from_booster(estimator, categories={"gnere": GENRES})


def test_codes_from_an_encoder_can_be_given_their_words(host):
    rows = np.column_stack([FRAME["size"].cat.codes, X])
    model = fit_ranker(host, rows)
    ranker = from_booster(model, names=["size", *NUMBERS], categories={"size": SIZES})
    assert_same(ranker.predict(FRAME), model.predict(rows))
    assert ranker.text_encodings_ == {"size": "ordered"}


def test_an_older_xgboost_model_needs_its_categories(tmp_path):
    model = fit_ranker("xgboost")
    document = json.loads(model.get_booster().save_raw("json"))
    document["learner"]["gradient_booster"]["model"].pop("cats", None)
    path = tmp_path / "model.json"
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match="does not store the categories of 'genre'"):
        from_booster(path)
    lists = {name: FRAME[name].cat.categories for name in ("genre", "size", "shop")}
    expected = model.predict(NEW_FRAME)
    assert_same(from_booster(path, categories=lists).predict(NEW_FRAME), expected)
    with_codes = NEW_FRAME.assign(shop=NEW_FRAME["shop"].cat.codes)
    assert_same(from_booster(path, categories=lists | {"shop": None}).predict(with_codes), expected)
    with pytest.raises(ValueError, match="categories of 'genre', but categories= lists 1"):
        from_booster(path, categories=lists | {"genre": ["drama"]})


@pytest.mark.skipif(not STORES_CATEGORIES, reason="XGBoost stores categories from 3.1")
def test_accented_categories_are_never_misread(host):
    words = ["tea", "z", "éa"]  # XGBoost stores the last as "é", which is valid text.
    frame = FRAME[["size", "bm25"]].assign(size=FRAME["size"].cat.rename_categories(words))
    model = fit_ranker(host, frame)
    categories = None
    if host == "xgboost":
        with pytest.raises(ValueError, match="'size' are not ASCII"):
            from_booster(model)
        with pytest.raises(ValueError, match="not those that the model has stored"):
            from_booster(model, categories={"size": words[::-1]})
        categories = {"size": words}
    assert_same(from_booster(model, categories=categories).predict(frame), model.predict(frame))


@pytest.mark.skipif(not STORES_CATEGORIES, reason="XGBoost stores categories from 3.1")
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int64"])
def test_xgboost_keeps_whole_number_categories_of_every_width(dtype):
    values = np.array([np.iinfo(dtype).max, 0, np.iinfo(dtype).min + 1], dtype)
    frame = FRAME[["bm25"]].assign(shop=pd.Categorical(values[FRAME["size"].cat.codes]))
    model = fit_ranker("xgboost", frame)
    assert_same(from_booster(model).predict(frame), model.predict(frame))


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (lgb.LGBMClassifier(**LIGHTGBM), "multiclass"),
        (xgb.XGBClassifier(**XGBOOST), "multiclass"),
        (xgb.XGBRegressor(objective="reg:quantileerror", quantile_alpha=[0.1, 0.9]), "2 scores"),
        (xgb.XGBRegressor(booster="gblinear", n_estimators=2), "gblinear"),
        (xgb.XGBRegressor(n_estimators=2, missing=np.inf), "missing=inf"),
    ],
)
def test_what_cannot_be_matched_is_refused_by_name(model, cause):
    with pytest.raises(ValueError, match=cause):
        from_booster(model.set_params(n_estimators=2, n_jobs=1).fit(X, GRADES))


def test_what_is_no_fitted_model_is_refused():
    for unfitted in (lgb.LGBMRanker(), xgb.XGBRanker()):
        with pytest.raises(NotFittedError):
            from_booster(unfitted)
    for other in (make_pipeline(lgb.LGBMRanker()), lgb.CVBooster(), None):
        with pytest.raises(TypeError, match=type(other).__name__):
            from_booster(other)
    with pytest.raises(ValueError, match="missing is for XGBoost"):
        from_booster(fit_ranker("lightgbm", X), missing=0)


def saved_bytes(estimator, form):
    booster = booster_of(estimator)
    if isinstance(booster, lgb.Booster):
        return booster.model_to_string().encode()
    return bytes(booster.save_raw(form))


def test_a_file_may_have_been_through_a_windows_editor(estimator, tmp_path):
    content = saved_bytes(estimator, "json")
    if content.startswith(b"{"):
        content = json.dumps(json.loads(content), indent=2).encode()
    (tmp_path / "model").write_bytes(b"\xef\xbb\xbf" + content.replace(b"\n", b" \r\n") + b"\r\n")
    assert_same(from_booster(tmp_path / "model").predict(NEW_FRAME), estimator.predict(NEW_FRAME))


@pytest.mark.parametrize("form", ["json", "ubj"])
def test_a_file_that_is_cut_short_is_refused(estimator, form, tmp_path):
    content = saved_bytes(estimator, form).rstrip()
    for length in [*range(100, len(content), len(content) // 15), len(content) - 1]:
        (tmp_path / "model").write_bytes(content[:length])
        with pytest.raises(ValueError, match="cut short"):
            from_booster(tmp_path / "model")


def test_a_binary_file_that_was_copied_as_text_is_refused(tmp_path):
    content = saved_bytes(fit_ranker("xgboost", X), "ubj")
    (tmp_path / "model.ubj").write_bytes(content.replace(b"\n", b"\r\n"))
    with pytest.raises(ValueError, match="damaged"):
        from_booster(tmp_path / "model.ubj")


def test_other_files_are_named_and_never_unpickled(estimator, tmp_path):
    path = tmp_path / "model"
    booster = booster_of(estimator)
    if isinstance(booster, lgb.Booster):
        path.write_text(json.dumps(booster.dump_model()))
    else:
        booster.dump_model(path, dump_format="json")
    with pytest.raises(ValueError, match="dump_model"):
        from_booster(path)
    from_booster(estimator).save(path)
    with pytest.raises(ValueError, match=r"boostrank\.load"):
        from_booster(path)
    path.write_bytes(pickle.dumps(estimator))
    with pytest.raises(ValueError, match="is a pickle"):
        from_booster(path)
