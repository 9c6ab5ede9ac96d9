"""The files for search engines, without Java. ``make test-engines`` runs the engines themselves."""

import json
from dataclasses import replace
from xml.etree import ElementTree

import lightgbm as lgb
import numpy as np
import pytest

import boostrank as br
from boostrank.cli.arguments import EXPORT_FORMATS
from boostrank.cli.main import main
from boostrank.estimators.saving import engine_plan
from boostrank.estimators.saving.export import FORMATS
from boostrank.estimators.saving.probes import Probes
from boostrank.forest.engines import numbers, plain_trees
from boostrank.forest.engines.catalogue import ENGINES
from boostrank.forest.engines.numbers import (
    AS_GOOD_AS_ZERO,
    positive_shift,
    thresholds_before_rounding,
)
from boostrank.forest.engines.stretches import stretches_of_splits
from boostrank.forest.forest import float32_thresholds
from tests.engines.cases import (
    HOSTS,
    NUMERIC,
    Case,
    chain,
    export_case,
    fit,
    hard_rows,
    ranker_of,
    read_back,
    training_data,
)
from tests.forest import boosters

X, GRADES, QID = training_data()
FOLLOWING = [
    ("opensearch", "3.2"),
    ("opensearch", "3.8.0"),
    ("elasticsearch", "8.11.4"),
    ("solr", "9.10.1"),
    ("vespa", None),
]
READING_ZERO = [
    ("opensearch", "2.19"),
    ("elasticsearch", "7.17.28"),
    ("solr", "9.1"),
    ("ranklib", None),
]


@pytest.mark.parametrize("backend", HOSTS)
@pytest.mark.parametrize(("to", "version"), FOLLOWING + READING_ZERO)
def test_rows_on_thresholds_with_categories_and_gaps(backend, to, version, tmp_path):
    path = tmp_path / "model.json"
    as_zero = (to, version) in READING_ZERO
    options = {"version": version, "codes": to != "vespa", "missing_as_zero": as_zero}
    case = export_case(ranker_of(backend, with_text=True), path, to, **options)
    scores = read_back(case, path, to, version)
    case.check(scores)
    assert case.exported.missing_as_zero == as_zero
    assert bool(case.exported.derived_features) == (version == "3.2")
    if to == "vespa":
        assert case.exported.shift == 0
    else:
        assert scores.min() > 0


def plain_score(node, row):
    while not isinstance(node, float):
        value = row[node.feature]
        goes_left = node.missing_left if np.isnan(value) else value <= node.threshold
        node = node.left if goes_left else node.right
    return node


@pytest.mark.parametrize("goes_right", [False, True])
@pytest.mark.parametrize("as_zero", [False, True])
@pytest.mark.parametrize(
    ("backend", "params"),
    [
        ("lightgbm", {"num_leaves": 8}),
        ("lightgbm", {"num_leaves": 12, "zero_as_missing": True}),
        ("lightgbm", {"min_gain_to_split": 1e9}),
        ("xgboost", {"max_depth": 3}),
        ("xgboost", {"max_cat_to_onehot": 1000}),
    ],
)
def test_plain_trees_score_as_the_host_does(backend, params, as_zero, goes_right):
    model = boosters.trained(backend, params, n_rounds=6)
    forest = model.forest
    rows = np.clip(boosters.hard_rows(forest, 400), -3e38, 3e38)
    stretches = stretches_of_splits(forest, lambda _, values: float32_thresholds(values), {})
    zero_filled = range(forest.n_features) if as_zero else ()
    trees = plain_trees.PlainTrees(forest, stretches, {}, zero_filled, goes_right).build()
    assert not goes_right or not any(split.missing_left for split in plain_trees.splits_of(trees))
    scores = [sum(plain_score(tree, row) for tree in trees) for row in rows.tolist()]
    expected = boosters.host_scores(model, np.nan_to_num(rows) if as_zero else rows)
    np.testing.assert_allclose(scores + forest.base_scores[0], expected, atol=1e-5)


def test_float64_values_are_parted_as_their_rounding_is(rng):
    thresholds = np.array([0, 16777216, 16777218, *rng.normal(size=50)], np.float32)
    wide = thresholds_before_rounding(thresholds.astype(np.float64))
    np.testing.assert_array_equal(wide.astype(np.float32), thresholds)
    assert (np.nextafter(wide, np.inf).astype(np.float32) > thresholds).all()


def test_an_imported_lightgbm_model_keeps_its_float64_thresholds(tmp_path):
    tenths = (X[["age"]].fillna(0) % 30 / 10).assign(kind=X["genre"].factorize()[0] + 1)
    data = lgb.Dataset(tenths, GRADES, categorical_feature=["kind"])
    booster = lgb.train({"verbose": -1, "num_threads": 1}, data, 5)
    rows = tenths.assign(age=(tenths["age"] + 0.05).round(2))  # As float32, some would cross.
    assert not np.allclose(booster.predict(rows), booster.predict(rows.astype(np.float32)))
    path = tmp_path / "model.json"
    case = Case(br.Ranker.from_booster(booster).export(path, "vespa"), rows, booster.predict(rows))
    np.testing.assert_allclose(read_back(case, path, "vespa"), case.expected, atol=1e-12)


@pytest.mark.parametrize(("scale", "base"), [(1, 0), (1e-6, 0), (1e6, 0), (1, -1e4), (1, 1e4)])
def test_the_shift_is_enough_and_little_more(scale, base):
    forest = ranker_of("lightgbm").model_.forest
    nodes = forest.nodes._replace(value=forest.nodes.value * scale)
    leaves = [nodes.value[nodes.is_leaf & (forest.tree_of_node == tree)] for tree in range(40)]
    lowest = base + sum(map(min, leaves))
    shift = positive_shift(replace(forest, nodes=nodes, base_scores=np.array([base])))
    assert lowest + shift > 0
    assert shift <= max(-2 * lowest, 0)


@pytest.mark.parametrize("backend", HOSTS)
@pytest.mark.parametrize(("to", "version"), READING_ZERO)
def test_a_learned_way_for_missing_values_is_not_dropped_unasked(backend, to, version, tmp_path):
    with pytest.raises(ValueError, match=r"as 0.*'stars'.*missing_as_zero=True"):
        ranker_of(backend).export(tmp_path / "model", to, version=version)
    assert not list(tmp_path.iterdir())


def test_missing_values_that_always_go_right_are_learned_too(tmp_path):
    best_are_missing = X[["price"]].mask(GRADES[:, None] > 1)
    ranker = fit(best_are_missing, "xgboost", n_estimators=2, num_leaves=2)
    assert not ranker.model_.forest.nodes.missing_left[ranker.model_.forest.roots].any()
    with pytest.raises(ValueError, match="missing_as_zero"):
        ranker.export(tmp_path / "model", "ranklib")


@pytest.mark.parametrize("backend", HOSTS)
def test_a_model_of_complete_rows_needs_no_option(backend, tmp_path):
    fit(X[NUMERIC].fillna(0), backend).save(tmp_path / "model.brk")
    path = tmp_path / "model.txt"
    case = export_case(br.load(tmp_path / "model.brk"), path, "ranklib")
    assert case.exported.missing_as_zero
    case.check(read_back(case, path, "ranklib"))


def definition_in(path):
    return json.loads(json.loads(path.read_text())["model"]["model"]["definition"])


@pytest.mark.parametrize("backend", HOSTS)
@pytest.mark.parametrize("as_zero", [False, True])
@pytest.mark.parametrize("has_room", [True, False])
def test_the_default_file_is_right_on_every_opensearch(
    backend, as_zero, has_room, tmp_path, monkeypatch
):
    if not has_room:
        monkeypatch.setattr(engine_plan, "_MOST_NODES_WITH_COPIES", 100)
    path = tmp_path / "model.json"
    case = export_case(ranker_of(backend), path, "opensearch", missing_as_zero=as_zero)
    assert bool(case.exported.derived_features) != has_room
    for version in ["3.5", "3.8", "2.19"] if as_zero else ["3.5", "3.8"]:
        case.check(read_back(case, path, "opensearch", version))


@pytest.mark.parametrize("to", ["opensearch", "elasticsearch"])
def test_releases_that_read_zero_are_barred_only_if_they_would_score_otherwise(to, tmp_path):
    path = tmp_path / "model.json"
    ranker_of("lightgbm").export(path, to)
    assert definition_in(path)["objective"] == "rank:ndcg"  # They refuse that objective.
    ranker_of("lightgbm").export(path, to, missing_as_zero=True)
    assert isinstance(definition_in(path), list)
    fit(X[NUMERIC].fillna(0), n_estimators=3).export(path, to)
    assert isinstance(definition_in(path), list)


def test_versions_are_compared_as_numbers():
    assert ENGINES["opensearch"].releases_of("3.10").title == "OpenSearch 3.8 or later"


def test_names_stay_text(tmp_path):
    ranker = ranker_of("lightgbm")
    path = tmp_path / "films.json"
    name = 'a"\\ <b>&\n</ensemble>é'
    ranker.export(path, "solr", names={"price": name}, store="shop")
    document = json.loads(path.read_text())
    assert (document["name"], document["store"]) == ("films", "shop")
    assert [feature["name"] for feature in document["features"]] == ["bm25", name, *NUMERIC[2:]]

    ranker.export(path, "elasticsearch", names={"bm25": name})
    body = json.loads(path.read_text())["model"]
    assert body["name"] == "films"
    assert json.dumps(name) in body["model"]["definition"]

    exported = ranker.export(path, "ranklib", names={"price": name, "age": 9}, missing_as_zero=True)
    assert list(exported.names.values()) == ["1", "2", "3", "4", "5", "9"]
    comments, _, xml = path.read_text().partition("\n\n")
    assert all(line.startswith("##") for line in comments.splitlines())
    assert json.dumps(name) in comments
    assert "9" in {feature.text for feature in ElementTree.fromstring(xml).iter("feature")}


@pytest.mark.parametrize(
    "name", ["attribute(a.b).count", "closeness(field, emb)", 'query("a b")', "f(g(x),-1).out"]
)
def test_vespa_takes_any_rank_feature(name, tmp_path):
    ranker_of("lightgbm").export(tmp_path / "model.json", "vespa", names={"bm25": name})
    assert json.loads((tmp_path / "model.json").read_text())["feature_names"][0] == name


@pytest.mark.parametrize(
    "name", ["a-b", "a b", "7", "true", "f(a)+f(b)", "f(a", "a,1,2)+if(b", "é", 'f(")', "f(a*b)"]
)
def test_vespa_refuses_a_name_that_is_an_expression(name, tmp_path):
    with pytest.raises(ValueError, match="one rank feature"):
        ranker_of("lightgbm").export(tmp_path / "model.json", "vespa", names={"bm25": name})


@pytest.mark.parametrize(("spell", "message"), [("{}\\", "backslash"), ("{}", "all numbers")])
def test_vespa_takes_odd_categories_only_as_codes(spell, message, tmp_path):
    kinds = X["genre"].factorize()[0]
    frame = X[["price"]].assign(kind=[spell.format(kind) for kind in kinds])
    ranker = fit(frame.astype({"kind": "category"}), text_encoding="categories")
    with pytest.raises(ValueError, match=rf"'kind'.*{message}.*codes=True"):
        ranker.export(tmp_path / "model.json", "vespa")
    assert "kind" in ranker.export(tmp_path / "model.json", "vespa", codes=True).categories


def test_text_needs_codes_only_if_a_tree_reads_it(tmp_path):
    with pytest.raises(ValueError, match=r"\['genre', 'brand'\].*codes=True"):
        ranker_of("lightgbm", with_text=True).export(tmp_path / "model", "solr")
    exported = fit(X, text_encoding="drop").export(tmp_path / "model", "solr")
    assert list(exported.names) == NUMERIC
    assert not exported.categories


def test_categories_that_would_swell_the_file_are_refused_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr(plain_trees, "_MOST_ADDED_NODES", 0)
    ranker_of("xgboost").export(tmp_path / "model", "solr")
    with pytest.raises(ValueError, match=r"\['genre'\].*statistics"):
        ranker_of("xgboost", with_text=True).export(tmp_path / "model", "solr", codes=True)


def test_a_tree_may_be_deep_but_not_too_deep_to_parse(tmp_path):
    path = tmp_path / "model"
    for to in ENGINES:
        case = export_case(chain(128), path, to, missing_as_zero=True)
        case.check(read_back(case, path, to))
    with pytest.raises(ValueError, match="max_depth"):
        chain(129).export(tmp_path / "model", "solr")


@pytest.mark.parametrize(
    ("to", "options", "message"),
    [
        ("solr", {"names": {"prise": "p"}}, r"\['prise'\].*no such"),
        ("solr", {"names": {"price": "age"}}, r"\['price', 'age'\] would all be called 'age'"),
        ("onnx", {"names": {"price": "p", "age": "p"}}, "would all be called 'p'"),
        ("solr", {"names": {"price": " "}}, "must give 'price' a name"),
        ("ranklib", {"names": {"price": 1}, "missing_as_zero": True}, "would all be called '1'"),
        ("ranklib", {"names": {"price": 0}, "missing_as_zero": True}, "from 1"),
        ("lightgbm", {"names": {"price": "a b"}}, "cannot hold ' '"),
        ("opensearch", {"names": {"bm25": "a-b"}, "version": "3.5"}, r"\['a-b'\]"),
        ("opensearch", {"names": {"age": "bm25_negated"}, "version": "3.5"}, r"\['bm25'\]"),
        ("opensearch", {"version": 3.1}, "must be text"),
        ("opensearch", {"version": "3"}, "two numbers"),
        ("opensearch", {"version": "7.10.2"}, "not a version of this engine"),
        ("elasticsearch", {"version": "2.19"}, "not a version of this engine"),
        ("solr", {"codes": "no"}, "codes"),
        ("solr", {"zero_based": True}, "RankLib"),
        ("opensearch", {"store": "shop"}, "Solr"),
        ("onnx", {"missing_as_zero": True}, "for search engines"),
    ],
)
def test_wrong_options_are_refused(to, options, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        ranker_of("lightgbm").export(tmp_path / "model", to, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backend": "linear"}, "backend='linear'"),
        ({"relative_features": True, "n_estimators": 2}, "relative_features"),
        ({"objective": "multiclass", "n_estimators": 2}, "multiclass"),
        ({"params": {"linear_tree": True}, "n_estimators": 2}, "linear_tree"),
    ],
)
def test_models_that_no_engine_can_run_are_refused_by_name(options, message, tmp_path):
    ranker = br.Ranker(n_jobs=1, **options).fit(X[NUMERIC], GRADES, qid=QID)
    with pytest.raises(ValueError, match=message):
        ranker.export(tmp_path / "model", "solr")


def test_a_file_that_scores_otherwise_replaces_nothing(tmp_path, monkeypatch):
    path = tmp_path / "model.json"
    path.write_text("the last model")
    monkeypatch.setattr("boostrank.forest.engines.ltr_plugin.next_float32", lambda value: value)
    with pytest.raises(ValueError, match="Nothing was written"):
        ranker_of("xgboost").export(path, "elasticsearch")
    assert path.read_text() == "the last model"


def test_the_check_sees_a_mistake_between_two_float32(tmp_path, monkeypatch):
    monkeypatch.setattr(numbers, "thresholds_before_rounding", float32_thresholds)
    with pytest.raises(ValueError, match="Nothing was written"):
        ranker_of("xgboost").export(tmp_path / "model.json", "vespa")
    with pytest.raises(ValueError, match="Nothing was written"):
        ranker_of("xgboost").to_eland(NUMERIC)


def test_the_probes_of_a_wide_model_are_scored_in_small_blocks():
    probes = Probes(width=1 << 19, features=[5], values=np.arange(100, dtype=np.float32)[:, None])
    sizes = []

    def predict(rows):
        sizes.append(rows.nbytes)
        return rows[:, 5].copy()

    np.testing.assert_array_equal(probes.scores(predict), np.arange(100))
    assert max(sizes) <= 1 << 24


@pytest.mark.parametrize("backend", HOSTS)
def test_the_estimator_for_eland_finds_features_by_name(backend):
    ranker = ranker_of(backend)
    rows = hard_rows(ranker, smallest=AS_GOOD_AS_ZERO)  # LightGBM reads smaller values as 0.
    order = NUMERIC[::-1]
    model = ranker.to_eland(order)
    scores = model.booster_.predict(rows[order].to_numpy())
    np.testing.assert_allclose(scores, ranker.predict(rows) + model.export_.shift, atol=1e-5)
    with pytest.raises(ValueError, match=r"\['bm25'\].*names="):
        ranker.to_eland(order[:-1])


def test_the_command_line(tmp_path, capsys, monkeypatch):
    assert EXPORT_FORMATS == FORMATS
    monkeypatch.chdir(tmp_path)
    ranker = ranker_of("lightgbm")
    ranker.save("model.brk")
    (tmp_path / "names.json").write_text('{"age": "days"}')
    command = ["export", "model.brk", "-o", "films.json", "--to"]
    names = ["--names", "bm25=closeness(a,b)", "--names", "names.json", "--names", '{"price": "p"}']
    assert main([*command, "solr", "--store", "shop", *names]) == 0
    printed = json.loads(capsys.readouterr().out)
    written = (tmp_path / "films.json").read_text()
    renamed = {"bm25": "closeness(a,b)", "age": "days", "price": "p"}
    exported = ranker.export("films.json", "solr", names=renamed, store="shop")
    assert (tmp_path / "films.json").read_text() == written
    assert (printed["shift"], printed["names"]) == (exported.shift, exported.names)

    assert main([*command, "opensearch", "--version", "2.19"]) == 1
    assert "--missing-as-zero" in capsys.readouterr().err
    assert main([*command, "ranklib", "--missing-as-zero"]) == 0
    assert main([*command, "solr", "--names", "age=a", "--names", "age=b"]) == 1
    assert "more than once" in capsys.readouterr().err
