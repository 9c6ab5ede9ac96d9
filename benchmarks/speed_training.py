"""Whole rounds, whole fits and predictions, through each interface."""

import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import xgboost as xgb
from common import Timing, mslr_sized, on_threads, race

import boostrank as br

ROUNDS = 20
TREES = {"num_leaves": 31, "verbose": -1, "metric": "None"}


class Clock(xgb.callback.TrainingCallback):
    """A callback for all three hosts that keeps the median time of a round."""

    def __init__(self, carry_on: bool = False) -> None:
        self.ticks = []
        self.carry_on = carry_on

    def after_iteration(self, *_: Any, **__: Any) -> bool:
        self.ticks.append(time.perf_counter())
        return self.carry_on

    __call__ = after_iteration

    @property
    def median(self) -> float:
        return float(np.median(np.diff(self.ticks)))


def _lightgbm_round(data: lgb.Dataset, objective: Any, threads: int, **params: Any) -> float:
    clock = Clock()
    params = {**TREES, "objective": objective, "num_threads": threads, **params}
    lgb.train(params, data, ROUNDS, callbacks=[clock])
    return clock.median


def sampled_rounds() -> Iterator[Timing]:
    data = mslr_sized()
    binned = lgb.Dataset(data.X, data.y, group=data.group, params=TREES, free_raw_data=False)
    for threads in (1, 2):
        sampled = br.lightgbm_params(br.LambdaRank(), sample=0.1)
        yield Timing(
            f"Round of `LambdaRank` with `sample=0.1`, `lgb.train`, {on_threads(threads)}",
            "`lambdarank`",
            _lightgbm_round(binned, threads=threads, **sampled),
            _lightgbm_round(binned, "lambdarank", threads),
        )


def _xgboost_round(data: xgb.DMatrix, objective: Any, threads: int) -> float:
    clock = Clock()
    built_in = isinstance(objective, str)
    params = {"nthread": threads, **({"objective": objective} if built_in else {"base_score": 0})}
    xgb.train(params, data, ROUNDS, obj=None if built_in else objective, callbacks=[clock])
    return clock.median


def _catboost_round(loss: str, **pool: Any) -> float:
    import catboost  # Only these rows need it.

    clock = Clock(carry_on=True)
    options = {"thread_count": 2, "verbose": False, "allow_writing_files": False}
    catboost.CatBoostRanker(loss_function=loss, iterations=ROUNDS, **options).fit(
        catboost.Pool(**pool), callbacks=[clock]
    )
    return clock.median


def rounds() -> Iterator[Timing]:
    data = mslr_sized()
    binned = lgb.Dataset(data.X, data.y, group=data.group, params=TREES, free_raw_data=False)
    matrix = xgb.QuantileDMatrix(data.X, data.y, group=data.group)
    for threads in (1, 2):
        times = (_lightgbm_round(binned, o, threads) for o in (br.LambdaRank(), "lambdarank"))
        yield Timing(
            f"Round of `LambdaRank`, `lgb.train`, {on_threads(threads)}", "`lambdarank`", *times
        )
        times = (
            _xgboost_round(matrix, o, threads) for o in (br.LambdaRank(n_jobs=threads), "rank:ndcg")
        )
        yield Timing(
            f"Round of `LambdaRank`, `xgb.train`, {on_threads(threads)}", "`rank:ndcg`", *times
        )
    clocks = Clock(), Clock()
    for objective, clock in zip((br.LambdaRank(), "lambdarank"), clocks, strict=True):
        lgb.LGBMRanker(objective=objective, n_estimators=ROUNDS, n_jobs=2, **TREES).fit(
            data.X, data.y, group=data.group, callbacks=[clock]
        )
    yield Timing(
        "Round of `LambdaRank`, `LGBMRanker`", "`lambdarank`", *(clock.median for clock in clocks)
    )
    for ours, theirs in {
        "mse": "regression",
        "logistic": "binary",
        "xendcg": "rank_xendcg",
        "multiclass": "multiclass",
    }.items():
        classes = 5 if ours == "multiclass" else 1
        times = (
            _lightgbm_round(binned, o, 2, num_class=classes) for o in (br.objective(ours), theirs)
        )
        yield Timing(f"Round of `{ours}`, `lgb.train`", f"`{theirs}`", *times)
    times = (_xgboost_round(matrix, o, 2) for o in (br.RankNet(), "rank:pairwise"))
    yield Timing("Round of `ranknet`, `xgb.train`", "`rank:pairwise`", *times)
    yield Timing(
        "Round of `yetirank`, `lgb.train`",
        "CatBoost `YetiRank`",
        _lightgbm_round(binned, br.YetiRank(), 2),
        _catboost_round("YetiRank", data=data.X, label=data.y, group_id=data.qid),
    )
    yield _explicit_pairs(binned)


def _explicit_pairs(binned: lgb.Dataset) -> Timing:
    data = mslr_sized()
    rng = np.random.default_rng(4)
    one = rng.integers(len(data.y), size=9_500_000)
    other = np.searchsorted(data.qid, data.qid[one]) + rng.integers(data.group[data.qid[one]])
    sign = np.sign(data.y[one] - data.y[other])
    ends = np.where(sign > 0, [one, other], [other, one]).T[sign != 0][:5_000_000]
    assert len(ends) == 5_000_000
    pairs = br.Pairs(data.qid[ends[:, 0]], *ends.T)
    objective = br.WithPairs(br.RankNet(), pairs, qid=data.qid, row_id=np.arange(len(data.y)))
    ours = _lightgbm_round(binned.set_label(0 * data.y), objective, 2)
    theirs = _catboost_round("PairLogit", data=data.X, group_id=data.qid, pairs=ends)
    return Timing("Round on 5,000,000 explicit pairs", "CatBoost `PairLogit`", ours, theirs)


def _native_fit(ranker: br.Ranker, data: Any) -> Any:
    """The same training as a fitted ranker's, through the host's own API."""
    own = ranker.settings_
    objective = br.LambdaRank()
    shared = {
        name: own[name]
        for name in (
            "learning_rate",
            "colsample_bytree",
            "reg_lambda",
            "max_bin",
            "min_child_weight",
        )
    }
    if ranker.backend_ == "xgboost":
        trees = {
            "max_leaves": own["num_leaves"],
            "max_depth": 0,
            "grow_policy": "lossguide",
            "base_score": 0,
        }
        matrix = xgb.QuantileDMatrix(data.X, data.y, group=data.group, max_bin=own["max_bin"])
        return xgb.train(shared | trees, matrix, own["n_estimators"], obj=objective)
    params = {
        **TREES,
        **{name: value for name, value in own.items() if name not in ("n_estimators", "n_outputs")},
    }
    return lgb.train(
        {**params, "objective": objective, "force_col_wise": True},
        lgb.Dataset(data.X, data.y, group=data.group),
        own["n_estimators"],
    )


def fits() -> Iterator[Timing]:
    for size, data in {"MSLR-size": mslr_sized(), "300 queries": br.make_ranking()}.items():
        for backend in ("lightgbm", "xgboost"):
            ranker = br.Ranker("lambdarank", backend=backend, n_estimators=100)
            times = race(
                partial(ranker.fit, data.X, data.y, data.qid),
                partial(_native_fit, ranker, data),
                turns=2 if size == "MSLR-size" else 15,
            )
            yield Timing(
                f"`Ranker.fit`, {backend}, {size}, 100 rounds",
                "the native API, our objective",
                *times,
            )
    data = mslr_sized().take(np.random.default_rng(5).permutation(len(mslr_sized().y)))
    frame = pd.DataFrame(data.X).add_prefix("f")
    names = pd.Series(data.qid).astype(str)

    settings = {"n_estimators": 30, "learning_rate": 0.1, "colsample_bytree": 0.5, "max_bin": 63}

    def sort_and_fit() -> None:
        order = names.argsort(kind="stable").to_numpy()
        peer = lgb.LGBMRanker(**settings, **TREES)
        peer.fit(frame.iloc[order], data.y[order], group=br.group_sizes(names.iloc[order]))

    ranker = br.Ranker("lambdarank", num_leaves=TREES["num_leaves"], **settings)
    tables = {"pandas": frame, "polars": pl.from_pandas(frame)}
    *ours, theirs = race(
        *(partial(ranker.fit, table, data.y, names) for table in tables.values()),
        sort_and_fit,
        turns=1,
    )
    for name, taken in zip(tables, ours, strict=True):
        yield Timing(
            f"`Ranker.fit`, shuffled {name}, string ids, 30 rounds",
            "sort, then `LGBMRanker`",
            taken,
            theirs,
        )


def predictions() -> Iterator[Timing]:
    data = br.make_ranking(200, n_features=136, mean_size=120)
    numeric = pd.DataFrame(data.X).add_prefix("f")
    mixed = numeric.iloc[:, :14].assign(
        genre=pd.Categorical(np.char.add("g", (data.qid % 20).astype(str)))
    )
    for name, frame in {"136 numbers": numeric, "14 numbers and a category": mixed}.items():
        ranker = br.Ranker(n_estimators=100, num_leaves=31, n_jobs=1).fit(frame, data.y, data.qid)
        peer = lgb.LGBMRanker(n_estimators=1, n_jobs=1, verbose=-1).fit(
            frame, data.y, group=data.group
        )
        categories = peer.booster_.pandas_categorical
        peer.booster_.model_from_string(
            ranker.booster_.model_to_string()
        ).pandas_categorical = categories
        query = frame.iloc[:100].copy()
        assert np.array_equal(ranker.predict(query), peer.predict(query))
        for library, table in {"pandas": query, "polars": pl.from_pandas(query)}.items():
            times = race(partial(ranker.predict, table), partial(peer.predict, query), turns=500)
            yield Timing(
                f"`predict`, 100 rows of {library}, {name}", "`LGBMRanker` on pandas", *times
            )
