"""Time reading, `boostrank train` and `boostrank predict` beside pandas, as whole processes.

The rows are synthetic, with MSLR's 136 features, a label and an id. Linux only. Run it on an idle
machine. It exits with 1 if a target is missed.
"""

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

N_FEATURES = 136
MEMORY_TARGET = 3.0  # Times the float32 matrix,
MEMORY_TARGET_ROWS = 1_000_000  # from this size on. Below it, the imports outweigh the data.

# The peak memory of a process counts that of its parent, so this one never loads the data.
WRITE = """
import boostrank as br, polars as pl
data = br.make_ranking({n_rows} // 110, n_features={n_features}, mean_size=120)
data = data.take(slice({n_rows}))
assert len(data.y) == {n_rows}
rows = pl.DataFrame(data.X).cast(pl.Float64).select(pl.all().round(6))
rows = rows.with_columns(qid=data.qid, label=data.y.astype(int))
rows.write_csv("rows.csv")
rows.write_csv("commas.csv", separator=";", decimal_comma=True)
rows.to_pandas().to_parquet("rows.parquet")
"""
READ = "from boostrank.data.loading import Layout, load_file; load_file({name!r}, Layout())"
PEER_READS = {
    "rows.csv": "import pandas as pd; rows = pd.read_csv('rows.csv')",
    "commas.csv": "import pandas as pd; rows = pd.read_csv('commas.csv', sep=';', decimal=',')",
    "rows.parquet": "import pandas as pd; rows = pd.read_parquet('rows.parquet')",
}
PEER_TRAIN = """
import lightgbm as lgb
ranker = lgb.LGBMRanker(n_estimators=100, colsample_bytree=0.5, max_bin=63, verbose=-1)
ranker.fit(rows.iloc[:, :-2], rows["label"], group=rows.groupby("qid", sort=False).size())
ranker.booster_.save_model("peer.txt")
"""
PEER_PREDICT = """
import lightgbm as lgb
scores = rows[["qid"]].assign(score=lgb.Booster(model_file="peer.txt").predict(rows.iloc[:, :-2]))
scores["rank"] = scores.groupby("qid")["score"].rank(method="first", ascending=False).astype(int)
scores.to_csv("scores.csv", index=False)
"""
TREES = "--n-estimators 100 --num-leaves 31 --set colsample_bytree=0.5 --set max_bin=63"


class Race(NamedTuple):
    """Two sets of arguments to Python, and the most that ours may take of the peer's time."""

    work: str
    name: str
    ours: list[str]
    peer: list[str]
    target: float


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int


def races() -> Iterator[Race]:
    for name, peer_read in PEER_READS.items():
        yield Race("read", name, ["-c", READ.format(name=name)], ["-c", peer_read], 1.0)
    for name in ("rows.csv", "rows.parquet"):
        train = f"-m boostrank train {name} -o model.brk {TREES}"
        yield Race("train", name, train.split(), ["-c", PEER_READS[name] + PEER_TRAIN], 1.5)
        predict = f"-m boostrank predict model.brk {name} -o scores.csv"
        yield Race("predict", name, predict.split(), ["-c", PEER_READS[name] + PEER_PREDICT], 1.0)


def run(arguments: list[str], folder: Path) -> Cost:
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(
            [sys.executable, *arguments], cwd=folder, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            output.seek(0)
            raise SystemExit(output.read())
    return Cost(time.perf_counter() - started, usage.ru_maxrss * 1024)


def measure(race: Race, n_rows: int, turns: int, folder: Path) -> bool:
    """Print one row of the table, and return whether it meets its targets."""
    costs = [(run(race.ours, folder), run(race.peer, folder)) for _ in range(turns)]
    ours, peer = zip(*costs, strict=True)
    seconds = [median(cost.seconds for cost in side) for side in (ours, peer)]
    matrix_bytes = 4 * n_rows * N_FEATURES
    peaks = [max(cost.peak_bytes for cost in side) / matrix_bytes for side in (ours, peer)]
    ratio = seconds[0] / seconds[1]
    is_met = ratio <= race.target and (n_rows < MEMORY_TARGET_ROWS or peaks[0] < MEMORY_TARGET)
    print(
        f"| {n_rows:,} | {race.work} `{race.name}` | {seconds[0]:.2f} | {seconds[1]:.2f} "
        f"| {ratio:.2f} | {race.target} | {peaks[0]:.1f} | {peaks[1]:.1f} "
        f"| {'yes' if is_met else 'NO'} |",
        flush=True,
    )
    return is_met


def compile_kernels(folder: Path) -> None:
    """Fill numba's cache, and write the models that `predict` needs."""
    race = next(race for race in races() if race.work == "train")
    run(race.ours, folder)
    run(race.peer, folder)
    run(next(race for race in races() if race.work == "predict").ours, folder)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--only", nargs="+", choices=["read", "train", "predict"])
    parser.add_argument("--turns", type=int, default=3, help="runs of each, for the median")
    args = parser.parse_args()
    print(
        "| Rows | Work | Ours, s | pandas, s | Ratio | Target | Our peak / matrix "
        "| pandas' peak / matrix | Met |\n" + "|---" * 9 + "|"
    )
    # pip compiles what it installs, as it did the peers. A source tree may have no bytecode.
    compileall.compile_dir(Path(__file__).parents[1] / "boostrank", quiet=1)
    met = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for n_rows in args.rows:
            run(["-c", WRITE.format(n_rows=n_rows, n_features=N_FEATURES)], folder)
            if n_rows == args.rows[0] and args.only != ["read"]:
                compile_kernels(folder)
            for race in races():
                if not args.only or race.work in args.only:
                    met.append(measure(race, n_rows, args.turns, folder))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
