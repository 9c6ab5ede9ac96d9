"""`Ranker(effort="best")` beside FLAML's tuned ranker, given the same time, on seven real sets.

Both go by the wall clock, so each run needs a core to itself. FLAML tunes on the metric that it is
tested on. On a large set it validates on the latest training queries, and on a small one it
cross-validates. It gets the text columns if they help LightGBM on validation. Neither that trial
nor its final fit on all the training queries is charged to it.
"""

import inspect
import sys
import time
from functools import partial

import careful_peers
import numpy as np
import pandas as pd
from careful_peers import STOPPING_SHARE, Run, best_stopped
from quality_runs import SetResults, System, argument_parser, ours, print_leads, print_seconds
from real_sets import RealSet, split_off_latest

import boostrank as br

PEER = "FLAML"
BALANCED = "`Ranker()`"


def _loss(labels: pd.Series, scores: np.ndarray, qid: pd.Series) -> float:
    result = br.evaluate(np.asarray(labels), scores, qid=np.asarray(qid), metrics=["ndcg@10"])
    return 1 - float(result["ndcg@10"])


def _flaml_metric(X_val, y_val, estimator, *others) -> tuple[float, dict]:
    *_, qid_val, _qid_train = others
    return _loss(y_val, estimator.predict(X_val), qid_val), {}


def run_flaml(
    budget: float, data: RealSet, train: pd.DataFrame, test: pd.DataFrame, seed: int
) -> Run:
    from flaml import AutoML
    from sklearn.base import clone

    features = best_stopped("LightGBM `lambdarank`", data, train, seed).features
    earlier, latest = split_off_latest(train, STOPPING_SHARE)
    tuned_on = train
    validation = {"eval_method": "cv"}
    if len(data.splits) == 1:
        tuned_on = earlier
        validation = {
            "X_val": latest[features],
            "y_val": latest["label"],
            "groups_val": latest["qid"].to_numpy(),
        }
    search = AutoML()
    started = time.process_time()
    search.fit(
        tuned_on[features],
        tuned_on["label"],
        groups=tuned_on["qid"].to_numpy(),
        task="rank",
        metric=_flaml_metric,
        time_budget=budget,
        seed=seed,
        n_jobs=1,
        verbose=0,
        **validation,
    )
    seconds = time.process_time() - started
    model = clone(search.model.estimator)
    model.fit(train[features], train["label"], group=br.group_sizes(train["qid"]))
    return Run(model.predict(test[features]), seconds)


if __name__ == "__main__":
    parser = argument_parser(__doc__)
    parser.add_argument("--budget", type=float, default=300, help="in seconds")
    args = parser.parse_args()
    whole = f"`best` in {args.budget:g} s"
    quarter = f"`best` in {args.budget / 4:g} s"
    code = inspect.getsource(sys.modules[__name__]), inspect.getsource(careful_peers)
    systems = {
        PEER: System(partial(run_flaml, args.budget), (args.budget, code)),
        whole: ours(effort="best", time_budget=args.budget),
        quarter: ours(effort="best", time_budget=args.budget / 4),
        BALANCED: ours(),
    }
    results = {name: SetResults(name, systems, args.seeds) for name in args.sets}
    pairs = {title: (title, PEER) for title in (whole, quarter, BALANCED)}
    print_leads("The lead over FLAML", results, pairs)
    print_seconds(results, list(systems))
