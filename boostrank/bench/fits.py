"""Train one model on one fold of a benchmark."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from boostrank.bench.plan import RankerParams
from boostrank.core.typing import Features
from boostrank.data.folds import Split
from boostrank.estimators.ranker import Ranker


class BenchmarkFit(NamedTuple):
    """One finished fit.

    Attributes
    ----------
    predict : callable
        ``predict(X, qid)`` returns one score per row.
    rounds : int
        How many rounds the model kept.
    curve, round_seconds : sequence of float
        The validation score after each round, and the seconds from the start of the fit until then.
    """

    predict: Callable[[Features, np.ndarray], np.ndarray]
    rounds: int
    curve: Sequence[float] = ()
    round_seconds: Sequence[float] = ()


def fit_ranker(split: Split, settings: RankerParams, **options: object) -> BenchmarkFit:
    """Train a `Ranker`, stopping early on the validation part. ``options`` override settings."""
    train, valid, _ = split
    is_linear = options.get("backend") == "linear"  # It has no trees to set, and no rounds to stop.
    if is_linear:
        settings = {name: settings[name] for name in ("n_jobs", "random_state")}
    params: RankerParams = {**settings, **options}
    if options.get("backend") == "lightgbm":
        # The baseline is to be the published one, and the other hosts have no random thresholds.
        params["params"] = {"extra_trees": False}
    ranker = Ranker(**params)
    if is_linear:
        ranker.fit(train.X, train.y, train.qid)
        return BenchmarkFit(ranker.predict, ranker.best_iteration_)
    ranker.fit(train.X, train.y, train.qid, X_val=valid.X, y_val=valid.y, qid_val=valid.qid)
    (curve,) = ranker.evals_result_["valid"].values()
    return BenchmarkFit(ranker.predict, ranker.best_iteration_, curve, ranker.round_seconds_)
