"""Gradients and callback metrics, timed inside each host's own training loop."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import lightgbm as lgb
import numpy as np
import xgboost as xgb
from common import Timing, mslr_sized, race, seconds

import boostrank as br

TURNS = 9


class Shape(NamedTuple):
    """Synthetic labels and query sizes, with random scores."""

    name: str
    y: np.ndarray
    sizes: np.ndarray
    weight: np.ndarray | None = None

    @property
    def scores(self) -> np.ndarray:
        return np.random.default_rng(1).normal(size=len(self.y))

    @property
    def column(self) -> np.ndarray:
        return np.arange(len(self.y), dtype=np.float32)[:, None] * 7 % 3


def shapes() -> dict[str, Shape]:
    rng, data = np.random.default_rng(2), mslr_sized()

    def drawn(name: str, sizes: np.ndarray) -> Shape:
        return Shape(name, rng.choice(data.y, sizes.sum()), sizes)

    made = [
        Shape("MSLR-size", data.y, data.group),
        Shape("binary labels", (data.y > 1).astype(float), data.group),
        Shape("weights", data.y, data.group, np.repeat(rng.uniform(0.5, 2, 6000), data.group)),
        drawn("50 queries", rng.integers(5, 60, 50)),
        drawn("1,000,000 queries of 2-10", rng.integers(2, 11, 1_000_000)),
        drawn("skewed: 20 of 9,999, 20,000 of 15", rng.permutation([9999] * 20 + [15] * 20_000)),
    ]
    return {shape.name: shape for shape in made}


class Timed:
    """Wraps a callback, and keeps its median time."""

    def __init__(self, callback: Any) -> None:
        self.callback, self.times = callback, []

    def __call__(self, scores: np.ndarray, data: Any) -> Any:
        results = []
        self.times.append(seconds(lambda: results.append(self.callback(scores, data))))
        return results[0]

    def __deepcopy__(self, memo: Any) -> "Timed":
        return self

    @property
    def median(self) -> float:
        return float(np.median(self.times[1:]))


def _stump_data(shape: Shape, **extra: Any) -> lgb.Dataset:
    return lgb.Dataset(
        shape.column,
        shape.y,
        group=shape.sizes,
        weight=shape.weight,
        init_score=shape.scores,
        **extra,
    )


def _stumps(threads: int) -> dict[str, Any]:
    return {
        "num_leaves": 2,
        "learning_rate": 1e-6,
        "num_threads": threads,
        "verbose": -1,
        "metric": "None",
        "force_col_wise": True,
    }


def in_lightgbm(objective: Any, shape: Shape, threads: int) -> float:
    timed = Timed(objective)
    lgb.train({**_stumps(threads), "objective": timed}, _stump_data(shape), 4 * TURNS)
    return timed.median


def lightgbm_built_in(shape: Shape, threads: int, **params: Any) -> float:
    """A round of stumps on one feature, less the same with `regression`."""
    boosters = [
        lgb.Booster({**_stumps(threads), **p}, _stump_data(shape))
        for p in ({"objective": "lambdarank", **params}, {"objective": "regression"})
    ]
    ranking, regression = race(*(booster.update for booster in boosters), turns=TURNS)
    return ranking - regression


def _matrix(shape: Shape) -> xgb.DMatrix:
    return xgb.DMatrix(shape.column, shape.y, group=shape.sizes, base_margin=shape.scores)


def in_xgboost(objective: Any, shape: Shape, threads: int) -> float:
    timed = Timed(objective)
    xgb.train(
        {"max_depth": 1, "eta": 1e-6, "nthread": threads}, _matrix(shape), 4 * TURNS, obj=timed
    )
    return timed.median


def xgboost_built_in(shape: Shape, threads: int) -> float:
    def one_round(objective: str) -> Any:
        data = _matrix(shape)
        booster = xgb.Booster(
            {"objective": objective, "max_depth": 1, "eta": 1e-6, "nthread": threads}, [data]
        )
        return lambda: booster.update(data, 0)

    ranking, regression = race(one_round("rank:ndcg"), one_round("reg:squarederror"), turns=TURNS)
    return ranking - regression


def own_logistic(margin):
    odds = np.exp(margin)
    upset = 1 / (1 + odds)
    return np.log1p(1 / odds), -upset, upset * (1 - upset)


def own_ndcg(upper, lower):
    return abs(upper.gain - lower.gain) * (upper.discount - lower.discount)


def gradients() -> Iterator[Timing]:
    inputs = shapes()
    big = inputs["MSLR-size"]
    for shape in inputs.values():
        for threads in (1, 2):
            ours = in_lightgbm(br.LambdaRank(), shape, threads)
            yield Timing(
                f"`LambdaRank` in `lgb.train`, {shape.name}, {threads} thr",
                "`lambdarank`",
                ours,
                lightgbm_built_in(shape, threads),
            )
    for threads in (1, 2):
        ours = in_xgboost(br.LambdaRank(n_jobs=threads), big, threads)
        yield Timing(
            f"`LambdaRank` in `xgb.train`, {threads} thr",
            "`rank:ndcg`",
            ours,
            xgboost_built_in(big, threads),
        )

    truncated, scores = lightgbm_built_in(big, 1), big.scores
    objective, jittered = (
        br.LambdaRank(n_jobs=1),
        big.y + np.random.default_rng(3).random(len(big.y)),
    )
    names = np.char.add("q", mslr_sized().qid.astype(str)).astype(object)
    calls = {
        "`group=`": lambda: objective.gradients(big.y, scores, group=big.sizes),
        "float labels": lambda: objective.gradients(jittered, scores, group=big.sizes),
        "string ids": lambda: objective.gradients(big.y, scores, qid=names),
    }
    for name, call in calls.items():
        yield Timing(f"`LambdaRank.gradients`, {name}", "`lambdarank`", race(call)[0], truncated)
    relatives = {
        "A user's LambdaRank": br.PairObjective(pair_loss=own_logistic, weighting=own_ndcg, k=30),
        "`auto`": br.Auto(),
        "`LambdaLoss`": br.LambdaLoss(),
        "`LambdaRank` for ERR": br.LambdaRank(metric="err"),
        "`LambdaRank` with `LambdaEx(k=10)`": br.LambdaRank(selection=br.LambdaEx(k=10)),
        "`YetiRank`": br.YetiRank(),
    }
    for name, objective in relatives.items():
        yield Timing(name, "`lambdarank`", in_lightgbm(objective, big, 1), truncated)
    untruncated = lightgbm_built_in(big, 1, lambdarank_truncation_level=10_000)
    for objective in (br.RankNet(), br.RankSVM(), br.RankNet(selection=br.SampledPairs())):
        yield Timing(
            f"`{objective}`",
            "untruncated `lambdarank`",
            in_lightgbm(objective, big, 1),
            untruncated,
        )
    xendcg = lightgbm_built_in(big, 1, objective="rank_xendcg")
    for objective in (br.XENDCG(), br.ListNet(), br.QueryMSE()):
        yield Timing(f"`{objective}`", "`rank_xendcg`", in_lightgbm(objective, big, 1), xendcg)
    yield from _debiasing(big)
    yield from _callback_metrics(big)


def _debiasing(big: Shape) -> Iterator[Timing]:
    """Means, since the propensities are updated only in some rounds."""
    log = br.simulate_clicks(big.y, big.scores, qid=mslr_sized().qid, sessions=12)
    clicks = Shape("clicks", log["click"].to_numpy(float), br.group_sizes(log["session"]))
    timed = [Timed(br.Debiased(br.LambdaRank(), position=log["position"])), Timed(br.LambdaRank())]
    for objective in timed:
        lgb.train({**_stumps(1), "objective": objective}, _stump_data(clicks), 101)
    yield Timing(
        "`Debiased(LambdaRank())` on a click log",
        "our `LambdaRank`",
        *(np.mean(t.times[1:]) for t in timed),
    )


def _callback_metrics(big: Shape) -> Iterator[Timing]:
    for name in ("ndcg", "map"):
        for threads in (1, 2):
            params = {**_stumps(threads), "objective": "regression", "eval_at": [10]}
            ours, theirs = (
                lgb.Booster({**params, "metric": own}, _stump_data(big)) for own in ("None", name)
            )
            measure = br.metric(f"{name}@10")
            times = race(lambda: ours.eval_train(measure), theirs.eval_train, turns=TURNS)  # noqa: B023
            yield Timing(f"`{name}@10` as `feval`, {threads} thr", f"LightGBM's `{name}`", *times)
