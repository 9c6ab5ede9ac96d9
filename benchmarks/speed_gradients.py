"""Gradients and callback metrics, timed inside each host's own training loop."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import lightgbm as lgb
import numpy as np
import xgboost as xgb
from common import Timing, mslr_sized, on_threads, race, seconds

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


@cache
def mslr_shape() -> Shape:
    data = mslr_sized()
    return Shape("MSLR-size", data.y, data.group)


def _with_mslr_grades(name: str, sizes: np.ndarray) -> Shape:
    return Shape(name, np.random.default_rng(2).choice(mslr_shape().y, sizes.sum()), sizes)


def _with_clicks(name: str, sizes: np.ndarray, click_rate: float) -> Shape:
    is_clicked = np.random.default_rng(2).random(sizes.sum()) < click_rate
    return Shape(name, is_clicked.astype(float), sizes)


def _short_queries() -> Shape:
    sizes = np.random.default_rng(2).integers(2, 11, 1_000_000)
    return _with_mslr_grades("a million queries of 2 to 10 rows", sizes)


def _product_pages() -> Shape:
    sizes = np.random.default_rng(2).integers(20, 49, 20_000)
    return _with_clicks("20 to 48 rows a query, 10% clicked", sizes, 0.1)


def _other_shapes() -> list[Shape]:
    rng = np.random.default_rng(2)
    big = mslr_shape()
    query_weights = rng.uniform(0.5, 2, len(big.sizes))
    skewed = rng.permutation([9999] * 20 + [15] * 20_000)
    return [
        Shape("MSLR-size, binary labels", (big.y > 1).astype(float), big.sizes),
        Shape("MSLR-size, with weights", big.y, big.sizes, np.repeat(query_weights, big.sizes)),
        _with_mslr_grades("50 queries", rng.integers(5, 60, 50)),
        _with_mslr_grades("20 queries of 9,999 rows among 20,000 of 15", skewed),
        _with_mslr_grades("700 queries of 1,000 rows", np.full(700, 1000)),
        _product_pages(),
        _with_clicks("200 rows a query, 1% clicked", np.full(3500, 200), 0.01),
    ]


class Timed:
    """Wraps a callback, and keeps its median time."""

    def __init__(self, callback: Any) -> None:
        self.callback = callback
        self.times = []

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
    chance_wrong = 1 / (1 + odds)
    return np.log1p(1 / odds), -chance_wrong, chance_wrong * (1 - chance_wrong)


def own_ndcg(upper, lower):
    return abs(upper.gain - lower.gain) * (upper.discount - lower.discount)


def _lambdarank_in_lightgbm(shape: Shape, threads: int) -> Timing:
    return Timing(
        f"`LambdaRank` in `lgb.train`, {shape.name}, {on_threads(threads)}",
        "`lambdarank`",
        in_lightgbm(br.LambdaRank(), shape, threads),
        lightgbm_built_in(shape, threads),
    )


def headline() -> Iterator[Timing]:
    for shape in (mslr_shape(), _short_queries()):
        for threads in (1, 2):
            yield _lambdarank_in_lightgbm(shape, threads)
    for threads in (1, 2):
        yield Timing(
            f"`LambdaRank` in `xgb.train`, MSLR-size, {on_threads(threads)}",
            "`rank:ndcg`",
            in_xgboost(br.LambdaRank(), mslr_shape(), threads),
            xgboost_built_in(mslr_shape(), threads),
        )


def other_shapes() -> Iterator[Timing]:
    for shape in _other_shapes():
        for threads in (1, 2):
            yield _lambdarank_in_lightgbm(shape, threads)

    big = mslr_shape()
    built_in = lightgbm_built_in(big, 1)
    gradients = partial(br.LambdaRank(n_jobs=1).gradients, scores=big.scores)
    fractions = big.y + np.random.default_rng(3).random(len(big.y))
    names = np.char.add("q", mslr_sized().qid.astype(str)).astype(object)
    calls = {
        "`group=`": partial(gradients, big.y, group=big.sizes),
        "fractional labels": partial(gradients, fractions, group=big.sizes),
        "ids as text": partial(gradients, big.y, qid=names),
    }
    for name, call in calls.items():
        (taken,) = race(call)
        yield Timing(f"`LambdaRank.gradients`, {name}", "`lambdarank`", taken, built_in)


def objectives() -> Iterator[Timing]:
    """Time each objective beside the closest of LightGBM's own."""
    top_pairs = {
        "LambdaRank from plain functions": br.PairObjective(
            pair_loss=own_logistic, weighting=own_ndcg, k=30
        ),
        "`Auto`": br.Auto(),
        "`LambdaLoss`": br.LambdaLoss(),
        "`LambdaRank` for ERR": br.LambdaRank(metric="err"),
        "`LambdaRank` with `LambdaEx(k=10)`": br.LambdaRank(selection=br.LambdaEx(k=10)),
        "`YetiRank`": br.YetiRank(),
    }
    all_pairs = {
        "`RankNet`": br.RankNet(),
        "`RankSVM`": br.RankSVM(),
        "`RankNet` with `SampledPairs`": br.RankNet(selection=br.SampledPairs()),
    }
    lists = {"`XENDCG`": br.XENDCG(), "`ListNet`": br.ListNet(), "`QueryMSE`": br.QueryMSE()}
    families = [
        (top_pairs, "`lambdarank`", {}),
        (all_pairs, "`lambdarank` on all pairs", {"lambdarank_truncation_level": 10_000}),
        (lists, "`rank_xendcg`", {"objective": "rank_xendcg"}),
    ]
    for shape in (mslr_shape(), _product_pages()):
        for family, peer, peer_params in families:
            built_in = lightgbm_built_in(shape, 1, **peer_params)
            for name, objective in family.items():
                ours = in_lightgbm(objective, shape, 1)
                yield Timing(f"{name}, {shape.name}", peer, ours, built_in)
    yield _debiasing(mslr_shape())


def _debiasing(big: Shape) -> Timing:
    """Compare means, since the propensities are updated only in some rounds."""
    log = br.simulate_clicks(big.y, big.scores, qid=mslr_sized().qid, sessions=12)
    clicks = Shape("clicks", log["click"].to_numpy(float), br.group_sizes(log["session"]))

    def mean_time(objective: Any) -> float:
        timed = Timed(objective)
        lgb.train({**_stumps(1), "objective": timed}, _stump_data(clicks), 101)
        return float(np.mean(timed.times[1:]))

    return Timing(
        "`Debiased(LambdaRank())` on a click log",
        "our `LambdaRank`",
        mean_time(
            br.Debiased(
                br.LambdaRank(), position=log["position"], row_id=log["row"], groups=log["qid"]
            )
        ),
        mean_time(br.LambdaRank()),
    )


def callback_metrics() -> Iterator[Timing]:
    for shape in (mslr_shape(), _product_pages(), _short_queries()):
        for name in ("ndcg", "map"):
            for threads in (1, 2):
                params = {**_stumps(threads), "objective": "regression", "eval_at": [10]}
                ours = lgb.Booster({**params, "metric": "None"}, _stump_data(shape))
                theirs = lgb.Booster({**params, "metric": name}, _stump_data(shape))
                evaluate = partial(ours.eval_train, br.metric(f"{name}@10"))
                yield Timing(
                    f"`{name}@10` as `feval`, {shape.name}, {on_threads(threads)}",
                    f"LightGBM's `{name}`",
                    *race(evaluate, theirs.eval_train, turns=TURNS),
                )
