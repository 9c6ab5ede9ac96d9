"""`Ranker.top` against the fastest of several ways to do the same in polars. Synthetic data.

Both sides start from one polars frame and the same scores, so scoring, which they share, is left
out. Both return the same rows and ranks, which is checked. polars may return them in any order, and
is told when the ids are sorted.

    python benchmarks/speed_top.py [--rows N] [--query-size N] [--turns N] [--only WORD ...]
"""

import argparse
from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
from common import Timing, print_row, race, seconds

from boostrank.estimators.base import BaseRanker

K = 12
ID_KINDS = ("integer", "large integer", "text", "two integers", "text and integer")
ORDERS = ("sorted", "shuffled")


class GivenScores(BaseRanker):
    """A ranker whose scores are a column, so that only `top` is timed."""

    def __init__(self, qid_column: list[str]) -> None:
        self.qid_column = qid_column

    def predict(self, X: pl.DataFrame, qid: object = None) -> np.ndarray:
        return X["score"].to_numpy()


def candidates(n_rows: int, query_size: int, kind: str, order: str) -> pl.DataFrame:
    """Return rows whose columns are the ids, ``item`` and ``score``."""
    rng = np.random.default_rng(0)
    query = np.arange(n_rows) // query_size
    if order == "shuffled":
        rng.shuffle(query)
    numbers = np.sort(rng.integers(2**62, size=query.max() + 1))
    names = pl.Series([f"{number:016x}" for number in numbers])
    ids = {
        "integer": lambda: {"user": query},
        "large integer": lambda: {"user": numbers[query]},
        "text": lambda: {"user": names[query]},
        "two integers": lambda: {"user": query // 8, "week": query % 8},
        "text and integer": lambda: {"user": names[query // 8], "week": query % 8},
    }[kind]()
    rows = pl.DataFrame({**ids, "item": rng.integers(100_000, size=n_rows)})
    rows = rows.with_columns(score=rng.random(n_rows))
    return rows.set_sorted("user") if order == "sorted" else rows


def by_window(rows: pl.LazyFrame, ids: list[str]) -> pl.LazyFrame:
    rank = pl.col("score").rank("ordinal", descending=True).over(ids)
    return rows.with_columns(rank=rank).filter(pl.col("rank") <= K)


def by_top_k(rows: pl.LazyFrame, ids: list[str]) -> pl.LazyFrame:
    best = rows.group_by(ids).agg(pl.col("item", "score").top_k_by("score", K))
    return _exploded(best)


def by_sorted_groups(rows: pl.LazyFrame, ids: list[str]) -> pl.LazyFrame:
    best = pl.col("item", "score").sort_by("score", descending=True).head(K)
    return _exploded(rows.group_by(ids).agg(best))


def by_sort(rows: pl.LazyFrame, ids: list[str]) -> pl.LazyFrame:
    ordered = rows.sort("score", descending=True)
    return _exploded(ordered.group_by(ids).agg(pl.col("item", "score").head(K)))


def _exploded(lists: pl.LazyFrame) -> pl.LazyFrame:
    ranks = pl.int_ranges(1, pl.col("item").list.len() + 1)
    return lists.with_columns(rank=ranks).explode("item", "score", "rank")


def polars_ways(rows: pl.DataFrame, ids: list[str]) -> dict[str, Callable[[], pl.DataFrame]]:
    ways = {
        "rank().over()": by_window,
        "top_k_by": by_top_k,
        "sort_by().head()": by_sorted_groups,
        "sort, then head": by_sort,
    }
    return {
        f"{name}, {engine}": partial(way(rows.lazy(), ids).collect, engine=engine)
        for (name, way), engine in product(ways.items(), ("in-memory", "streaming"))
    }


def check_same(ours: pd.DataFrame, theirs: pl.DataFrame) -> None:
    theirs = theirs.sort("score")
    ours = ours.sort_values("score")
    assert np.array_equal(ours["row_id"], theirs["item"])
    assert np.array_equal(ours["rank"], theirs["rank"])


def timing(rows: pl.DataFrame, work: str, turns: int) -> Timing:
    """Try every way of polars once, and race against the fastest."""
    ids = rows.columns[:-2]
    ways = polars_ways(rows, ids)
    peer = min(ways, key=lambda name: seconds(ways[name]))
    top = partial(GivenScores(ids).top, rows, K, row_id=rows["item"])
    check_same(top(), ways[peer]())
    return Timing(work, peer, *race(top, ways[peer], turns=turns))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--query-size", type=int, default=100)
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--only", nargs="+", default=[], help="Such as: text shuffled")
    options = parser.parse_args()
    print_row(
        "Ids and rows", "Fastest in polars", "Ours, ms", "Theirs, ms", "Speed-up", header=True
    )
    for kind, order in product(ID_KINDS, ORDERS):
        if all(word in (kind, order) for word in options.only):
            rows = candidates(options.rows, options.query_size, kind, order)
            print_row(*timing(rows, f"{kind}, {order}", options.turns).cells())


if __name__ == "__main__":
    main()
