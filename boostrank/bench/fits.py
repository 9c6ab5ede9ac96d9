"""Train one model on one fold of a benchmark."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from boostrank.core.gains import DEFAULT_GAIN, row_gains
from boostrank.core.queries import Queries
from boostrank.data.folds import Split
from boostrank.estimators.features.columns import columns_of
from boostrank.estimators.features.schema import Schema
from boostrank.estimators.ranker import Ranker
from boostrank.estimators.training.fit_data import encode
from boostrank.estimators.training.label_scale import gain_for

_CATBOOST_ROUNDS = 1000


class Trained(NamedTuple):
    """One finished fit, with its validation score and elapsed seconds after each round."""

    predict: Callable[[Any, Any], np.ndarray]
    rounds: int
    curve: Sequence[float] = ()
    clock: Sequence[float] = ()


def fit_ranker(split: Split, settings: dict[str, Any], **options: Any) -> Trained:
    """Train a `Ranker`, stopping early on the validation part."""
    train, valid, _ = split
    if options.get("backend") == "linear":
        ranker = Ranker(**options, n_jobs=settings["n_jobs"], random_state=settings["random_state"])
        return Trained(ranker.fit(train.X, train.y, train.qid).predict, ranker.best_iteration_)
    ranker = Ranker(**{**settings, **options})
    ranker.fit(train.X, train.y, train.qid, X_val=valid.X, y_val=valid.y, qid_val=valid.qid)
    (curve,) = ranker.evals_result_["valid"].values()
    return Trained(ranker.predict, ranker.best_iteration_, curve, ranker.round_seconds_)


def fit_catboost(
    split: Split, settings: dict[str, Any], loss: str = "YetiRank", as_shipped: bool = False
) -> Trained:
    """Train CatBoost with the nearest settings that its symmetric trees have, or with its own."""
    import catboost

    started = time.perf_counter()
    clock = []
    schema = Schema.learn(columns_of(split.train.X))
    text = list(schema.vocabularies)
    train, valid = (Queries.build(part.y, qid=part.qid) for part in (split.train, split.valid))
    # CatBoost turns grades into gains itself. For other labels it is handed the gains.
    gain = gain_for(np.concatenate([train.labels, valid.labels]))
    ndcg = "NDCG:top=10;type=Exp" if gain == DEFAULT_GAIN else "NDCG:top=10;type=Base"

    def features(matrix: np.ndarray) -> Any:
        if not text:
            return matrix
        return pd.DataFrame(matrix).fillna(dict.fromkeys(text, -1)).astype(dict.fromkeys(text, int))

    def pool(X: Any, queries: Queries) -> Any:
        matrix = encode(schema, columns_of(X), [queries], np.float32, False)[0].X
        labels = queries.labels if gain == DEFAULT_GAIN else row_gains(queries, gain)
        ids = queries.spread(np.arange(len(queries)))
        return catboost.Pool(features(matrix), labels, group_id=ids, cat_features=text)

    class Clock:
        def after_iteration(self, info: Any) -> bool:
            clock.append(time.perf_counter() - started)
            return True

    trees = {"iterations": min(settings["n_estimators"], _CATBOOST_ROUNDS)}
    if not as_shipped:
        trees = {
            "iterations": settings["n_estimators"],
            "learning_rate": settings["learning_rate"],
            "depth": min(math.ceil(math.log2(settings["num_leaves"])), 10),
            "rsm": settings["colsample_bytree"],
            "border_count": settings["max_bin"],
        }
    model = catboost.CatBoostRanker(
        loss_function=loss,
        eval_metric=ndcg,
        early_stopping_rounds=settings["early_stopping_rounds"],
        random_seed=settings["random_state"],
        thread_count=settings["n_jobs"],
        allow_writing_files=False,
        verbose=False,
        **trees,
    )
    model.fit(pool(split.train.X, train), eval_set=pool(split.valid.X, valid), callbacks=[Clock()])
    # CatBoost scores a query with no relevant row as 1. Take those out, as every other curve does.
    empty = (valid.sums(row_gains(valid, gain)) == 0).mean()
    theirs = np.array(model.evals_result_["validation"][ndcg])
    curve = (theirs - empty) / (1 - empty)
    return Trained(
        lambda X, _: model.predict(features(schema.encode(columns_of(X), np.float32))),
        model.tree_count_,
        curve.tolist(),
        clock,
    )
