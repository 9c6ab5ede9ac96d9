"""Train CatBoost on one fold of a benchmark, as nearly like the other contenders as it allows."""

from __future__ import annotations

import math
import time
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from boostrank.bench.fits import BenchmarkFit
from boostrank.bench.plan import RankerParams
from boostrank.core.gains import DEFAULT_GAIN, Gain, row_gains
from boostrank.core.queries import Queries
from boostrank.core.typing import Features
from boostrank.data.folds import Split
from boostrank.estimators.features.columns import columns_of
from boostrank.estimators.features.schema import Schema
from boostrank.estimators.training.label_scale import gain_for

if TYPE_CHECKING:
    import catboost

_SHIPPED_ROUNDS = 1000
_MOST_DEPTH = 10
_MISSING_CATEGORY = -1


class _RoundClock:
    """A CatBoost callback that notes when each round ends."""

    def __init__(self) -> None:
        self._started = time.perf_counter()
        self.round_seconds: list[float] = []

    def after_iteration(self, info: object) -> bool:
        self.round_seconds.append(time.perf_counter() - self._started)
        return True  # Go on training.


def fit_catboost(
    split: Split, settings: RankerParams, loss: str = "YetiRank", as_shipped: bool = False
) -> BenchmarkFit:
    """Train CatBoost with the nearest settings that its symmetric trees have, or with its own."""
    import catboost

    clock = _RoundClock()
    schema = Schema.learn(columns_of(split.train.X))
    train = Queries.build(split.train.y, qid=split.train.qid)
    valid = Queries.build(split.valid.y, qid=split.valid.qid)
    gain = gain_for(np.concatenate([train.labels, valid.labels]))
    ndcg = "NDCG:top=10;type=Exp" if gain == DEFAULT_GAIN else "NDCG:top=10;type=Base"
    model = catboost.CatBoostRanker(
        loss_function=loss,
        eval_metric=ndcg,
        early_stopping_rounds=settings["early_stopping_rounds"],
        random_seed=settings["random_state"],
        thread_count=settings["n_jobs"],
        allow_writing_files=False,
        verbose=False,
        **_tree_settings(settings, as_shipped),
    )
    model.fit(
        _pool(schema, split.train.X, train, gain),
        eval_set=_pool(schema, split.valid.X, valid, gain),
        callbacks=[clock],
    )

    # CatBoost scores a query with no relevant row as 1. Take those out, as every other curve does.
    share_empty = np.mean(valid.sums(row_gains(valid, gain)) == 0)
    curve = (np.array(model.evals_result_["validation"][ndcg]) - share_empty) / (1 - share_empty)

    def predict(X: Features, qid: np.ndarray) -> np.ndarray:
        return model.predict(_features(schema, X))

    return BenchmarkFit(predict, model.tree_count_, curve.tolist(), clock.round_seconds)


def _tree_settings(settings: RankerParams, as_shipped: bool) -> dict[str, float]:
    if as_shipped:
        return {"iterations": min(settings["n_estimators"], _SHIPPED_ROUNDS)}
    return {
        "iterations": settings["n_estimators"],
        "learning_rate": settings["learning_rate"],
        "depth": min(math.ceil(math.log2(settings["num_leaves"])), _MOST_DEPTH),
        "rsm": settings["colsample_bytree"],
        "border_count": settings["max_bin"],
    }


def _pool(schema: Schema, X: Features, queries: Queries, gain: Gain) -> catboost.Pool:
    """Return CatBoost's dataset, whose rows must be in query order."""
    import catboost

    # CatBoost turns grades into gains itself. For other labels it is handed the gains.
    labels = queries.labels if gain == DEFAULT_GAIN else row_gains(queries, gain)
    return catboost.Pool(
        _features(schema, X, queries.order),
        labels,
        group_id=queries.query_numbers(),
        cat_features=list(schema.vocabularies),
    )


def _features(
    schema: Schema, X: Features, order: np.ndarray | None = None
) -> np.ndarray | pd.DataFrame:
    """Encode features. CatBoost wants categories as whole numbers, with none missing."""
    matrix = schema.encode(columns_of(X), np.float32, order)
    categorical = list(schema.vocabularies)
    if not categorical:
        return matrix
    frame = pd.DataFrame(matrix).fillna(dict.fromkeys(categorical, _MISSING_CATEGORY))
    return frame.astype(dict.fromkeys(categorical, int))
