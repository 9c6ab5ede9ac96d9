"""Synthetic rankers whose features are hard to export, and rows that are hard for them."""

from functools import cache
from typing import NamedTuple

import lightgbm as lgb
import numpy as np
import pandas as pd
import xgboost as xgb

import boostrank as br
from boostrank.forest.engines import lightgbm_file
from boostrank.forest.engines.catalogue import ENGINES
from boostrank.forest.engines.numbers import AS_GOOD_AS_ZERO
from boostrank.forest.engines.plain_trees import Split

NUMERIC = ["bm25", "price", "stars", "change", "pagerank", "age"]
TEXT = ["genre", "brand"]
GENRES = ["drama", "comedy", 'the "best"', "sci-fi, fantasy", "war", "noir"]
HOSTS = ["lightgbm", "xgboost"]


@cache
def training_data():
    """Return features, grades and query ids."""
    rng = np.random.default_rng(0)
    n_rows = 3000
    X = pd.DataFrame(
        {
            "bm25": rng.gamma(2, 3, n_rows),
            "price": rng.integers(1, 40, n_rows) - 0.01,  # XGBoost's thresholds are these values.
            "stars": rng.integers(-3, 3, n_rows) + 0.5,  # Solr cannot spell a threshold of -1.
            "change": np.round(rng.normal(size=n_rows)),
            "pagerank": rng.lognormal(-22, 1, n_rows),  # Far below Solr's 1e-6
            "age": rng.integers(0, 300, n_rows).astype(float),
            "genre": rng.choice(GENRES, n_rows),
            "brand": rng.choice([f"brand {number}" for number in range(20)], n_rows),
        }
    )
    merit = X["bm25"] / 4 + np.sin(X["price"] / 5) + X["stars"] / 2 + X["change"].abs()
    merit += np.log(X["pagerank"]) - X["age"] / 150 + X["genre"].isin(GENRES[::2])
    merit += X["brand"].str[-1].astype(int) / 6 + rng.normal(size=n_rows) / 2
    for column, effect in [("bm25", -2), ("age", -1), ("stars", 2), ("genre", 1)]:
        is_missing = rng.random(n_rows) < 0.1
        X.loc[is_missing, column] = np.nan
        merit[is_missing] += effect
    grades = np.digitize(merit, np.quantile(merit, [0.4, 0.7, 0.9]))
    return X, grades, np.arange(n_rows) // 30


def fit(X, backend="lightgbm", **options):
    """Return a ranker of the training data's grades."""
    _, grades, qid = training_data()
    defaults = {"n_estimators": 40, "num_leaves": 15, "early_stopping_rounds": None, "n_jobs": 1}
    return br.Ranker(backend=backend, **defaults | options).fit(X, grades, qid=qid)


@cache
def ranker_of(backend, with_text=False):
    """Return a ranker that tests share."""
    X, _, _ = training_data()
    if not with_text:
        return fit(X[NUMERIC], backend)
    return fit(X, backend, text_encoding={"genre": "categories", "brand": "statistics"})


@cache
def ranker_with_missing_number(number):
    """Return an imported XGBoost model that reads a number as missing."""
    X, grades, _ = training_data()
    model = xgb.XGBRegressor(n_estimators=10, max_depth=3, missing=number, n_jobs=1)
    return br.Ranker.from_booster(model.fit(X[NUMERIC].fillna(number), grades))


def chain(depth):
    """Return a ranker of one tree, which has a split on "age" at each of its levels."""
    tree = 0.0
    for level in range(depth):
        tree = Split(0, float(level), True, tree, (level + 1) / 100)
    text = lightgbm_file.write([tree], {0: 0}, n_columns=1)
    return br.Ranker.from_booster(lgb.Booster(model_str=text), names=["age"])


def ranker_for(kind, backend):
    """Return the ranker for one kind of case in the tests on real engines."""
    if kind == "unusual":
        return chain(128) if backend == "lightgbm" else ranker_with_missing_number(0)
    return ranker_of(backend, with_text=kind == "text")


def hard_rows(ranker, n_rows=600, smallest=0.0):
    """Return training rows in which many values are missing, or lie on or beside a threshold.

    Thresholds whose size is below ``smallest`` are left out.
    """
    rng = np.random.default_rng(1)
    X, _, _ = training_data()
    rows = X[ranker.feature_names_].sample(n_rows, random_state=1, ignore_index=True)
    nodes = ranker.model_.forest.nodes
    for feature, name in enumerate(ranker.feature_names_):
        if name in TEXT:
            rows.loc[rng.random(n_rows) < 0.1, name] = "never seen"
        else:
            thresholds = nodes.threshold[nodes.is_numeric & (nodes.feature == feature)]
            is_usable = (np.abs(thresholds) >= smallest) & (np.abs(thresholds) < 1e30)
            on = thresholds[is_usable].astype(np.float32)
            beside = [np.nextafter(on, np.float32(side)) for side in (-np.inf, np.inf)]
            values = np.concatenate([on, *beside, [0, 1e-12, -1e-12]])
            is_replaced = rng.random(n_rows) < 0.5
            rows.loc[is_replaced, name] = rng.choice(values, is_replaced.sum())
        rows.loc[rng.random(n_rows) < 0.1, name] = np.nan
    return rows


def engine_inputs(rows, exported):
    """Return rows as the manual says to give them to an engine."""
    inputs = rows[list(exported.names)].copy()
    for column, values in exported.categories.items():
        inputs[column] = rows[column].map({value: code for code, value in enumerate(values)})
        if exported.runs_on == "RankLib" or " before " in exported.runs_on:
            inputs[column] = inputs[column].fillna(len(values))  # It would read no value as 0.
    return inputs.rename(columns=exported.names)


def expected_scores(ranker, rows, exported):
    """Return the scores that an export promises."""
    if exported.missing_as_zero:
        rows = rows.fillna(dict.fromkeys(rows.select_dtypes("number"), 0))
    return ranker.predict(rows) + exported.shift


class Case(NamedTuple):
    """A file, the rows to score with it, and the scores to find."""

    exported: object
    inputs: pd.DataFrame
    expected: np.ndarray

    def check(self, scores):
        """Compare an engine's scores with the ranker's, one by one."""
        np.testing.assert_allclose(scores, self.expected, rtol=0, atol=1e-5)
        assert np.ptp(self.expected) > 0.5

    def documents(self):
        """Return the rows as documents, which lack the fields that have no value."""
        records = self.inputs.to_dict("records")
        return [{name: value for name, value in row.items() if pd.notna(value)} for row in records]


def export_case(ranker, path, to, **options):
    """Export a ranker, and return what to test the file with."""
    exported = ranker.export(path, to, **options)
    # Beside 0, Solr cannot tell values apart that are nearer than 1.2e-13.
    rows = hard_rows(ranker, smallest=AS_GOOD_AS_ZERO if to == "solr" else 0.0)
    return Case(exported, engine_inputs(rows, exported), expected_scores(ranker, rows, exported))


def read_back(case, path, to, version=None):
    """Score a case's rows with our reading of an engine's rules, which the live tests confirm."""
    engine = ENGINES[to]
    inputs = {name: column.to_numpy() for name, column in case.inputs.items()}
    return engine.scores(path.read_text(), inputs, engine.releases_of(version).missing)
