"""Time boostrank against XGBoost's own rank:ndcg on one GPU. Needs the [cuda] extra.

    python benchmarks/gpu.py [rounds] [fits] [shapes]

The data is synthetic: MSLR-size, repeated with fresh noise on the features. Trees have depth 6.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import cupy
import numpy as np
import xgboost as xgb
from common import mslr_sized, print_row, race, seconds

import boostrank as br

SIZES = (725_000, 2_300_000, 12_000_000)
ROUNDS = 40
WARM_UP_ROUNDS = 2
TREES = {"max_depth": 6, "learning_rate": 0.1, "max_bin": 256, "device": "cuda"}
# XGBoost's defaults, where the ranker has others.
RANKER = {**TREES, "colsample_bytree": 1.0, "min_child_weight": 1.0, "reg_lambda": 1.0}


class Data(NamedTuple):
    X: cupy.ndarray
    y: cupy.ndarray
    qid: cupy.ndarray
    sizes: np.ndarray


def mslr_like_sizes(n_rows: int) -> np.ndarray:
    """Repeat the MSLR-size set's query lengths, until they hold nearly this many rows."""
    base = mslr_sized()
    sizes = np.tile(base.group, n_rows // len(base.y) + 1)
    return sizes[np.cumsum(sizes) <= n_rows]


def synthetic(sizes: np.ndarray, n_features: int = 136) -> Data:
    """Fill queries of these lengths with the MSLR-size set's rows, and add noise to some."""
    base = mslr_sized()
    rows = cupy.arange(sizes.sum()) % len(base.y)
    X = cupy.asarray(base.X[:, :n_features])[rows]
    X[:, ::3] += 0.1 * cupy.random.RandomState(0).standard_normal(X[:, ::3].shape, np.float32)
    qid = cupy.asarray(np.repeat(np.arange(len(sizes)), sizes))
    return Data(X, cupy.asarray(base.y, np.float32)[rows], qid, sizes)


def synchronised(work: Callable[[], object]) -> Callable[[], None]:
    """Make work include the wait for the GPU."""

    def wait() -> None:
        work()
        cupy.cuda.runtime.deviceSynchronize()

    return wait


class Clock(xgb.callback.TrainingCallback):
    """Keeps the median time from the end of one round to the end of the next."""

    def __init__(self) -> None:
        self.ends: list[float] = []

    def after_iteration(self, model: xgb.Booster, epoch: int, evals_log: dict) -> bool:
        cupy.cuda.runtime.deviceSynchronize()
        self.ends.append(time.perf_counter())
        return False

    @property
    def median(self) -> float:
        return float(np.median(np.diff(self.ends[WARM_UP_ROUNDS:])))


def native_round(matrix: xgb.DMatrix, objective: str | br.Objective) -> float:
    clock = Clock()
    if isinstance(objective, str):
        xgb.train({**TREES, "objective": objective}, matrix, ROUNDS, callbacks=[clock])
    else:
        xgb.train(TREES, matrix, ROUNDS, obj=objective, callbacks=[clock])
    return clock.median


def ranker_round(data: Data, objective: str) -> float:
    clock = Clock()
    ranker = br.Ranker(objective, n_estimators=ROUNDS, callbacks=[clock], **RANKER)
    ranker.fit(data.X, data.y, data.qid)
    return clock.median


def trees_alone(matrix: xgb.DMatrix, data: Data) -> float:
    """The part of a round that XGBoost spends on the tree, which no objective can shorten."""
    booster = xgb.Booster({**TREES, "base_score": 0}, [matrix])
    objective = br.Auto()
    times = []
    for epoch in range(ROUNDS):
        scores = cupy.asarray(booster.predict(matrix, output_margin=True, training=True))
        grad, hess = objective.gradients(data.y, scores, group=data.sizes)
        grow_tree = partial(booster.boost, matrix, epoch, grad=grad, hess=hess)
        times.append(seconds(synchronised(grow_tree)))
    return float(np.median(times[WARM_UP_ROUNDS:]))


def built_in_gradients(data: Data, scores: cupy.ndarray, objective: str = "rank:ndcg") -> float:
    """A round of stumps on one feature, less the same round under squared error."""
    matrix = xgb.QuantileDMatrix(data.X[:, :1].copy(), data.y, group=data.sizes, base_margin=scores)
    works = []
    for name in (objective, "reg:squarederror"):
        booster = xgb.Booster({**TREES, "max_depth": 1, "objective": name}, [matrix])
        works.append(synchronised(partial(booster.update, matrix, 0)))
    ranking, regression = race(*works)
    return ranking - regression


def our_gradients(data: Data, scores: cupy.ndarray, objective: br.Objective) -> float:
    work = synchronised(partial(objective.gradients, data.y, scores, group=data.sizes))
    (median,) = race(work, turns=15)
    return median


def random_scores(data: Data) -> cupy.ndarray:
    return cupy.random.RandomState(1).standard_normal(len(data.y), np.float32)


def report(work: str, data: Data, ours: float, theirs: float, peer: str = "`rank:ndcg`") -> None:
    times = [f"{1000 * value:,.2f}" for value in (ours, theirs)]
    print_row(f"{len(data.y):,}", work, peer, *times, f"{theirs / ours:.2f}x")


def rounds() -> None:
    for n_rows in SIZES:
        data = synthetic(mslr_like_sizes(n_rows))
        matrix = xgb.QuantileDMatrix(data.X, data.y, group=data.sizes)
        theirs = native_round(matrix, "rank:ndcg")
        report("XGBoost's tree alone", data, trees_alone(matrix, data), theirs)
        for name in ("auto", "lambdarank"):
            report(f'A round in `Ranker("{name}")`', data, ranker_round(data, name), theirs)
        ours = native_round(matrix, br.LambdaRank())
        report("A round through `obj=LambdaRank()`", data, ours, theirs)
        scores = random_scores(data)
        theirs = built_in_gradients(data, scores)
        for objective in (br.Auto(), br.LambdaRank()):
            report(f"`{objective}.gradients`", data, our_gradients(data, scores, objective), theirs)


def fits() -> None:
    fits_without_validation()
    fit_with_validation()


def fits_without_validation() -> None:
    data = synthetic(mslr_like_sizes(SIZES[1]))
    for kind, convert in (("CuPy", cupy.asarray), ("NumPy", cupy.asnumpy)):
        X, y, qid = map(convert, (data.X, data.y, data.qid))
        ours = br.Ranker(n_estimators=200, **RANKER)
        theirs = xgb.XGBRanker(n_estimators=200, **TREES)
        works = [synchronised(partial(model.fit, X, y, qid=qid)) for model in (ours, theirs)]
        report(f"`Ranker.fit` on {kind}, 200 rounds", data, *race(*works, turns=1), "`XGBRanker`")


def fit_with_validation() -> None:
    base = mslr_sized()
    train = base.take(base.qid < 4000)
    valid = base.take((base.qid >= 4000) & (base.qid < 5000))
    test = base.take(base.qid >= 5000)
    X = cupy.asarray(train.X)
    X_val = cupy.asarray(valid.X)
    held_out = {"X_val": X_val, "y_val": valid.y, "qid_val": valid.qid}
    eval_set = {"eval_set": [(X_val, valid.y)], "eval_qid": [valid.qid], "verbose": False}
    ours = br.Ranker(n_estimators=200, early_stopping_rounds=None, **RANKER)
    theirs = xgb.XGBRanker(n_estimators=200, eval_metric="ndcg@10", **TREES)
    times = race(
        synchronised(partial(ours.fit, X, train.y, qid=train.qid, **held_out)),
        synchronised(partial(theirs.fit, X, train.y, qid=train.qid, **eval_set)),
        turns=1,
    )
    scores = [cupy.asnumpy(model.predict(cupy.asarray(test.X))) for model in (ours, theirs)]
    quality = [br.evaluate(test.y, given, qid=test.qid)["ndcg@10"] for given in scores]
    work = "`Ranker.fit` with validation (test NDCG@10 {:.4f} against {:.4f})".format(*quality)
    report(work, Data(X, train.y, train.qid, train.group), *times, "`XGBRanker`")


def own_loss(margin: float) -> tuple[float, float, float]:
    """A smooth hinge, with its first and second derivatives."""
    shortfall = 1 - margin
    root = np.sqrt(shortfall**2 + 1)
    return shortfall + root, -1 - shortfall / root, 1 / root**3


def shapes() -> None:
    rng = np.random.default_rng(2)
    all_sizes = {
        "50 queries": rng.integers(5, 60, 50),
        "1,000,000 queries of 2-10": rng.integers(2, 11, 1_000_000),
        "20 queries of 9,999 among 20,000 of 15": rng.permutation([9999] * 20 + [15] * 20_000),
        "2 queries of a million": np.array([1_000_000] * 2),
    }
    for name, sizes in all_sizes.items():
        data = synthetic(sizes, n_features=1)
        scores = random_scores(data)
        ours = our_gradients(data, scores, br.LambdaRank())
        report(f"`LambdaRank().gradients`, {name}", data, ours, built_in_gradients(data, scores))
    data = synthetic(mslr_like_sizes(SIZES[1]), n_features=1)
    scores = random_scores(data)
    theirs = built_in_gradients(data, scores)
    names = ("lambdaloss", "ranknet", "ranksvm", "listnet", "xendcg", "query_mse", "mse")
    objectives = {name: br.objective(name) for name in names}
    objectives["a user's loss"] = br.PairObjective(pair_loss=own_loss, weighting="ndcg", k=30)
    for name, objective in objectives.items():
        report(f"Gradients of {name}", data, our_gradients(data, scores, objective), theirs)


if __name__ == "__main__":
    gpu = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
    print(f"{gpu}, XGBoost {xgb.__version__}, CuPy {cupy.__version__}\n")
    print_row("Rows", "Work", "Peer", "Ours, ms", "Peer, ms", "Ratio", header=True)
    sections = {"rounds": rounds, "fits": fits, "shapes": shapes}
    for name in sys.argv[1:] or sections:
        sections[name]()
