"""What position debiasing recovers, on simulated clicks, scored on held-out true grades.

The logging ranker is a linear model fitted on two queries. Every row of the table has the same
clicks and the same trees.
"""

import argparse

import lightgbm as lgb
import numpy as np
import pandas as pd
import xgboost as xgb
from common import SMALL_SETS, print_row
from sklearn.base import clone

import boostrank as br

SESSIONS = {"mslr-sample": 100, "mq2008": 25}
BIASES = (0, 0.5, 1, 2)
ROUNDS = 120
TREES = {
    "learning_rate": 0.15,
    "colsample_bytree": 0.5,
    "reg_lambda": 3,
    "max_bin": 63,
    "min_child_weight": 1e-3,
}
OWN = {"lightgbm": {"extra_trees": True}, "xgboost": None}


def models(X, log: pd.DataFrame, bias: float) -> dict:
    """Return each method's prediction function."""
    clicks, ids, position = log["click"], log["session"], log["position"]
    sizes, found = br.group_sizes(ids), {}
    for backend, params in OWN.items():
        ranker = br.Ranker(
            backend=backend, n_estimators=ROUNDS, num_leaves=7, params=params, n_jobs=1, **TREES
        )
        found[f"{backend}: no correction"] = clone(ranker).fit(X, clicks, ids).predict
        found[f"{backend}: learned"] = clone(ranker).fit(X, clicks, ids, position=position).predict
        ranker.set_params(propensities=np.arange(1.0, 11) ** -bias)
        found[f"{backend}: given"] = ranker.fit(X, clicks, ids, position=position).predict
    params = {
        **TREES,
        **OWN["lightgbm"],
        "objective": "lambdarank",
        "num_leaves": 7,
        "verbose": -1,
        "num_threads": 1,
    }
    found["LightGBM's `position=`"] = lgb.train(
        params, lgb.Dataset(X, clicks, group=sizes, position=position), ROUNDS
    ).predict
    trees = {"max_leaves": 7, "max_depth": 0, "grow_policy": "lossguide", "nthread": 1}
    params = {**TREES, **trees, "objective": "rank:ndcg", "lambdarank_unbiased": True}
    found["XGBoost's `lambdarank_unbiased`"] = xgb.train(
        params, xgb.DMatrix(X, clicks, group=sizes), ROUNDS
    ).inplace_predict
    return found


def measure(name: str, seeds: int, ranking_noise: float) -> pd.DataFrame:
    data, lines = SMALL_SETS[name](), []
    for seed in range(100, 100 + seeds):
        for fold, rows in enumerate(
            br.QueryKFold(5, random_state=seed).split(data.X, qid=data.qid)
        ):
            train, test = map(data.take, rows)
            judged = np.random.default_rng([seed, fold]).choice(
                np.unique(train.qid[train.y > 0]), 2, replace=False
            )
            few = train.take(np.isin(train.qid, judged))
            logger = br.Ranker("mse", backend="linear").fit(few.X, few.y, few.qid)
            for bias in BIASES:
                options = {
                    "sessions": SESSIONS[name],
                    "bias": bias,
                    "ranking_noise": ranking_noise,
                    "random_state": 5 * seed + fold,
                }
                log = br.simulate_clicks(train.y, logger.predict(train.X), qid=train.qid, **options)
                for method, predict in {
                    "logging ranker": logger.predict,
                    **models(train.X[log["row"]], log, bias),
                }.items():
                    lines.append(
                        (
                            method,
                            bias,
                            100 * br.evaluate(test.y, predict(test.X), qid=test.qid)["ndcg@10"],
                        )
                    )
    return pd.DataFrame(lines, columns=["method", "bias", "ndcg"]).pivot_table(
        "ndcg", "method", "bias", sort=False
    )


def report(name: str, table: pd.DataFrame) -> None:
    print(f"\n{name}: NDCG@10 x 100, and the share of the loss to bias that is recovered\n")
    print_row("", *(f"bias {bias}" for bias in BIASES), header=True)
    for method, line in table.iterrows():
        naive = table.loc[
            ("xgboost" if "xgboost" in method.lower() else "lightgbm") + ": no correction"
        ]
        corrects = "no correction" not in method and method != "logging ranker"
        shares = [
            f" ({(line[b] - naive[b]) / (naive[0] - naive[b]):.0%})" if b and corrects else ""
            for b in BIASES
        ]
        print_row(
            method,
            *(f"{line[bias]:.2f}{share}" for bias, share in zip(BIASES, shares, strict=True)),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=SESSIONS, default=list(SESSIONS))
    parser.add_argument(
        "--seeds", type=int, default=2, help="repeats of five-fold cross-validation"
    )
    parser.add_argument(
        "--ranking-noise", type=float, default=0.5, help="0 always shows the same list"
    )
    args = parser.parse_args()
    for name in args.sets:
        report(name, measure(name, args.seeds, args.ranking_noise))
