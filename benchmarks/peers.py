"""Other libraries' rankers as they ship, with early stopping added."""

from functools import partial

import lightgbm as lgb
import xgboost as xgb

from boostrank.bench.catboost_fit import fit_catboost
from boostrank.bench.fits import BenchmarkFit
from boostrank.bench.plan import RankerParams
from boostrank.data.folds import Split


def lgbm_ranker(split: Split, settings: RankerParams) -> BenchmarkFit:
    train, valid, _ = split
    model = lgb.LGBMRanker(
        n_estimators=settings["n_estimators"],
        random_state=settings["random_state"],
        n_jobs=settings["n_jobs"],
        verbose=-1,
    )
    model.fit(
        train.X,
        train.y,
        group=train.group,
        eval_X=valid.X,
        eval_y=valid.y,
        eval_group=[valid.group],
        eval_at=[10],
        callbacks=[lgb.early_stopping(settings["early_stopping_rounds"], verbose=False)],
    )
    return BenchmarkFit(lambda X, qid: model.predict(X), model.best_iteration_)


def xgb_ranker(split: Split, settings: RankerParams) -> BenchmarkFit:
    train, valid, _ = split
    model = xgb.XGBRanker(
        n_estimators=settings["n_estimators"],
        early_stopping_rounds=settings["early_stopping_rounds"],
        random_state=settings["random_state"],
        n_jobs=settings["n_jobs"],
        eval_metric="ndcg@10",
        enable_categorical=True,
    )
    model.fit(
        train.X,
        train.y,
        group=train.group,
        eval_set=[(valid.X, valid.y)],
        eval_group=[valid.group],
        verbose=False,
    )
    return BenchmarkFit(lambda X, qid: model.predict(X), model.best_iteration + 1)


SHIPPED = {
    "lightgbm:LGBMRanker": lgbm_ranker,
    "xgboost:XGBRanker": xgb_ranker,
    "catboost:YetiRank": partial(fit_catboost, as_shipped=True),
}
