"""Inputs, clocks and tables that the benchmarks share."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import boostrank as br
from boostrank.data.letor.reader import RankingData

DATA = Path(os.environ.get("BOOSTRANK_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


class Timing(NamedTuple):
    """One line of a speed table, in seconds. Some work has no peer."""

    work: str
    peer: str
    ours: float
    theirs: float | None

    def cells(self) -> list[str]:
        ours = _milliseconds(self.ours)
        if self.theirs is None:
            return [self.work, self.peer, ours, "", ""]
        speed_up = self.theirs / self.ours
        return [self.work, self.peer, ours, _milliseconds(self.theirs), f"{speed_up:.2f}x"]


def _milliseconds(seconds: float) -> str:
    decimals = 2 if seconds < 0.02 else 0
    return f"{1000 * seconds:,.{decimals}f}"


def on_threads(n_threads: int) -> str:
    return "1 thread" if n_threads == 1 else f"{n_threads} threads"


def print_row(*cells: Any, header: bool = False) -> None:
    """Print one row of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    if header:
        print("|" + "---|" * len(cells))


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def race(*works: Callable[[], object], turns: int = 7) -> list[float]:
    """Return each one's median time. They take turns, after one to warm up."""
    times = [[seconds(work) for work in works] for _ in range(turns + 1)]
    return np.median(times[1:], axis=0).tolist()


def run_python(code: str, **environment: str) -> list[float]:
    """Run code in a new process, and return the numbers on the last line that it prints."""
    done = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
        cwd=Path(__file__).parent,
    )
    return list(map(float, done.stdout.splitlines()[-1].split()))


def peak_memory() -> int:
    """Return this process's peak resident bytes. Linux only."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024


@cache
def mslr_sized(n_queries: int = 6000, random_state: int = 0) -> RankingData:
    """Synthetic data with MSLR-WEB10K Fold1's shape: about 723,000 x 136 in 6,000 queries."""
    return br.make_ranking(n_queries, n_features=136, mean_size=120, random_state=random_state)


def write_letor(data: RankingData, path: Path) -> None:
    """Append LETOR text as MSLR has it: every feature, whole numbers bare, others to 6 places."""
    import polars as pl

    with path.open("ab") as file:
        for first in range(0, len(data.y), 100_000):
            part = data.take(slice(first, first + 100_000))
            frame = (
                pl.DataFrame(part.X)
                .cast(pl.Float64)
                .with_columns(y=part.y.astype(int), qid=part.qid)
            )
            features = [
                pl.format(
                    f"{number}:{{}}", pl.col(name).round(6).cast(pl.String).str.strip_suffix(".0")
                )
                for number, name in enumerate(frame.columns[:-2], 1)
            ]
            lines = frame.select("y", pl.format("qid:{}", "qid").alias("id"), *features)
            lines.write_csv(file, separator=" ", include_header=False, quote_style="never")


MOVIE_NON_FEATURES = ["query_id", "query", "doc_id", "grade", "fold", "film"]


def movie_rows() -> pd.DataFrame:
    """Return movie-search in query order.

    Many queries are rewordings about one film. ``film`` is a query's lowest-numbered relevant
    one, which is also what the set's folds keep together.
    """
    rows = pd.read_parquet(DATA / "movie-search" / "features.parquet")
    rows = rows.sort_values("query_id", kind="stable", ignore_index=True)
    relevant = rows[rows["grade"] > 0]
    film_of_query = relevant.groupby("query_id")["doc_id"].min()
    return rows.assign(film=rows["query_id"].map(film_of_query))


def movie_search() -> tuple[RankingData, np.ndarray, dict[int, int]]:
    """Return movie-search, each row's fold, and each query's film."""
    rows = movie_rows()
    X = rows.drop(columns=MOVIE_NON_FEATURES).astype({"genre": "category"})
    qid, _ = pd.factorize(rows["query_id"])
    data = RankingData(X, rows["grade"].to_numpy(float), qid)
    return data, rows["fold"].to_numpy(), dict(zip(qid.tolist(), rows["film"], strict=True))


def pooled(*patterns: str, n_features: int | None = None) -> RankingData:
    """Read LETOR files as one set, numbering its queries from 0."""
    sets = [
        br.read_letor(path, n_features=n_features)
        for pattern in patterns
        for path in sorted(DATA.glob(pattern))
    ]
    if not sets:
        raise SystemExit(
            f"No {patterns[0]} in {DATA}. Set BOOSTRANK_TEST_DATA; see docs/benchmark.md."
        )
    sizes = np.concatenate([data.group for data in sets])
    X, y = (np.concatenate([getattr(data, name) for data in sets]) for name in "Xy")
    return RankingData(X, y, np.repeat(np.arange(len(sizes)), sizes))


SMALL_SETS = {
    "mslr-sample": lambda: pooled("mslr-sample/*.txt.gz"),
    "mq2008": lambda: pooled("mq2008/S*"),
    "lightgbm-example": lambda: pooled(
        "lightgbm-example/rank.train", "lightgbm-example/rank.test", n_features=300
    ),
}
