"""Other libraries' rankers as they ship, with early stopping added."""

from functools import partial

import lightgbm as lgb
import xgboost as xgb

from boostrank.bench.fits import Trained, fit_catboost
from boostrank.data.folds import Split


def lgbm_ranker(split: Split, settings: dict, **options) -> Trained:
    train, valid, _ = split
    shared = {"random_state": settings["random_state"], "n_jobs": settings["n_jobs"]}
    model = lgb.LGBMRanker(
        n_estimators=settings.get("n_estimators", 2000), verbose=-1, **shared, **options
    )
    stop = lgb.early_stopping(settings["early_stopping_rounds"], verbose=False)
    held = {"eval_X": valid.X, "eval_y": valid.y, "eval_group": [valid.group], "eval_at": [10]}
    model.fit(train.X, train.y, group=train.group, callbacks=[stop], **held)
    return Trained(lambda X, _: model.predict(X), model.best_iteration_)


def xgb_ranker(split: Split, settings: dict, **options) -> Trained:
    train, valid, _ = split
    shared = {name: settings[name] for name in ("random_state", "n_jobs", "early_stopping_rounds")}
    model = xgb.XGBRanker(
        n_estimators=settings.get("n_estimators", 2000),
        eval_metric="ndcg@10",
        enable_categorical=True,
        **shared,
        **options,
    )
    model.fit(
        train.X,
        train.y,
        group=train.group,
        eval_set=[(valid.X, valid.y)],
        eval_group=[valid.group],
        verbose=False,
    )
    return Trained(lambda X, _: model.predict(X), model.best_iteration + 1)


SHIPPED = {
    "lightgbm:LGBMRanker": lgbm_ranker,
    "xgboost:XGBRanker": xgb_ranker,
    "catboost:YetiRank": partial(fit_catboost, as_shipped=True),
}
