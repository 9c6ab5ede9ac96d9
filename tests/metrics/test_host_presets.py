"""Every ranking metric that a host has, with and without weights: its figure, or a refusal."""

import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb

import boostrank as br

SIZES = [1, 2, 5, 20, 32]


def rows(sizes, rng, top_grade=1):
    """Return labels with one empty query, and scores with many ties."""
    y = rng.integers(top_grade + 1, size=sum(sizes))
    y[0] = 0
    return y, np.round(y + 2 * rng.normal(size=len(y)))


def ours(name, preset, y, scores, sizes, weights=None):
    weight = None if weights is None else np.repeat(weights, sizes)
    return br.evaluate(y, scores, group=sizes, metrics=name, preset=preset, weight=weight)[name]


def xgboost_value(name, y, scores, sizes, weights=None):
    matrix = xgb.DMatrix(scores[:, None], y, group=sizes, base_margin=scores, weight=weights)
    params = {"objective": "rank:ndcg", "eval_metric": name.replace("precision", "pre"), "eta": 0}
    return float(xgb.train(params, matrix, 1).eval(matrix).split(":")[-1])


def lightgbm_value(name, y, scores, sizes, weights=None):
    kind, k = name.split("@")
    weight = None if weights is None else np.repeat(weights, sizes)
    dataset = lgb.Dataset(scores[:, None], y, group=sizes, init_score=scores, weight=weight)
    params = {"objective": "lambdarank", "metric": kind, "eval_at": int(k), "verbose": -1}
    [(_, _, value, *_)] = lgb.Booster(params, dataset).eval_train()
    return value


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("preset", "name"),
    [
        *(
            ("xgboost", kind + k)
            for kind in ("ndcg", "map", "precision")
            for k in ("", "@3", "@50")
        ),
        *(("lightgbm", kind + k) for kind in ("ndcg", "map") for k in ("@3", "@50")),
    ],
)
def test_a_preset_gives_the_hosts_figure(preset, name, weighted, rng):
    is_graded = preset == "lightgbm" or "ndcg" in name
    y, scores = rows(SIZES, rng, top_grade=4 if is_graded else 1)
    weights = None
    if weighted:
        weights = [0.5, 3, 1, 2, 4]
        y[1] = 1
        y[0] = 1 if "ndcg" in name else 0  # The hosts misweigh an empty query in NDCG alone.
    theirs = {"xgboost": xgboost_value, "lightgbm": lightgbm_value}[preset]
    expected = theirs(name, y, scores, SIZES, weights)
    assert ours(name, preset, y, scores, SIZES, weights) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", ["ndcg", "map", "precision"])
def test_xgboosts_bare_names_are_refused_where_its_versions_disagree(name, rng):
    sizes = [*SIZES, 90]
    y, scores = rows(sizes, rng)
    with pytest.raises(ValueError, match=f"Write {name}@32 for the former, or {name}@90"):
        ours(name, "xgboost", y, scores, sizes)
    is_old = tuple(map(int, xgb.__version__.split(".")[:2])) < (3, 5)
    advised = f"{name}@32" if is_old else f"{name}@90"
    expected = xgboost_value(name, y, scores, sizes)
    assert ours(advised, "xgboost", y, scores, sizes) == pytest.approx(expected, abs=1e-6)


def test_xgboost_cannot_tell_scores_apart_beyond_float32():
    y = np.array([0, 1])
    scores = np.array([1, 1 + 1e-9])
    assert ours("map@2", "xgboost", y, scores, [2]) == xgboost_value("map@2", y, scores, [2]) == 0.5
    assert ours("map@2", "lightgbm", y, scores, [2]) == lightgbm_value("map@2", y, scores, [2]) == 1


def test_the_hosts_auc_is_refused(host, rng):
    with pytest.raises(ValueError, match=f"preset='{host}' cannot reproduce auc"):
        ours("auc", host, *rows(SIZES, rng), SIZES)


def test_a_weighted_ndcg_with_an_empty_query_is_refused(host, rng):
    y, scores = rows(SIZES, rng)
    weights = [0.1] * len(SIZES)
    assert lightgbm_value("ndcg@3", y, scores, SIZES, weights) > 1
    with pytest.raises(ValueError, match="cannot reproduce a weighted ndcg"):
        ours("ndcg@3", host, y, scores, SIZES, weights)
