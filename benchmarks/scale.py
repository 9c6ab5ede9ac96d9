"""How time and memory grow with the length of a query, and with ten times MSLR-WEB10K's rows.

The data is synthetic. The second part writes 10 GB to a temporary folder, and needs Linux.
"""

import resource
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from common import mslr_sized, peak_memory, print_row, race, run_python, seconds, write_letor

import boostrank as br
from boostrank.metrics.definitions import DEFINITIONS


def one_fit(path: str) -> None:
    """Print the rows, two times and two peaks. It needs a process of its own."""
    small = br.make_ranking(2100, n_features=2, mean_size=120)
    br.Ranker(n_estimators=1, validation_fraction=0.1).fit(small.X, small.y, small.qid)
    data = br.read_letor(path)
    after_reading = peak_memory()
    # At the larger size, a default fit holds out this share too.
    ranker = br.Ranker(n_estimators=30, validation_fraction=0.1)
    fitting = seconds(lambda: ranker.fit(data.X, data.y, data.qid))
    scores = ranker.predict(data.X)
    metrics = ["ndcg@10", "map", "mrr"]
    (evaluating,) = race(
        partial(br.evaluate, data.y, scores, qid=data.qid, metrics=metrics), turns=3
    )
    peaks = np.array([after_reading, peak_memory()]) / data.X.nbytes
    print(len(data.y), fitting, evaluating, *peaks)


def one_read(path: str, tiny_path: str) -> None:
    """Print the seconds that a read takes in all, in the reader's own code, and in the system."""
    br.read_letor(tiny_path)
    before = resource.getrusage(resource.RUSAGE_SELF)
    elapsed = seconds(lambda: br.read_letor(path))
    after = resource.getrusage(resource.RUSAGE_SELF)
    print(elapsed, after.ru_utime - before.ru_utime, after.ru_stime - before.ru_stime)


def warm_up(path: Path) -> None:
    """Bring a file into the page cache, and use as much memory as its matrix will need.

    A virtual machine may be given each page of memory only when it first uses it.
    """
    subprocess.run(["cat", path], stdout=subprocess.DEVNULL, check=True)
    n_bytes = path.stat().st_size * 6 // 10
    subprocess.run([sys.executable, "-c", f"import numpy; numpy.ones({n_bytes}, 'u1')"], check=True)


def long_queries() -> None:
    rng = np.random.default_rng(0)
    y = rng.choice(5, 1_000_000, p=[0.52, 0.32, 0.13, 0.02, 0.01])
    scores = rng.normal(size=1_000_000)
    objectives = [
        br.objective(name)
        for name in ("lambdarank", "auto", "ranksvm", "listnet", "xendcg", "query_mse", "yetirank")
    ]
    works = {repr(o): o.gradients for o in [*objectives, br.RankNet(selection=br.SampledPairs())]}
    works[f"All {len(DEFINITIONS)} metrics"] = partial(br.evaluate, metrics=list(DEFINITIONS))
    print_row("One query", "100,000 rows, ms", "1,000,000 rows, ms", "Growth", header=True)
    for name, work in works.items():
        short, long = (
            race(partial(work, y[:n], scores[:n], group=[n]), turns=3)[0]
            for n in (100_000, 1_000_000)
        )
        print_row(name, f"{1000 * short:.1f}", f"{1000 * long:.0f}", f"{long / short:.1f}x")


def time_reading(small: Path, large: Path, tiny: Path) -> None:
    print()
    print_row("Machine", "File, GB", "Read, s", "Our code, s", "The system, s", header=True)
    for state in ("As it was", "Warmed up"):
        runs = []
        for path in (small, large):
            if state == "Warmed up":
                warm_up(path)
            runs.append(run_python(f"import scale; scale.one_read({str(path)!r}, {str(tiny)!r})"))
            print_row(state, f"{path.stat().st_size / 1e9:.1f}", *(f"{t:.2f}" for t in runs[-1]))
        print_row("Growth", "", *(f"{ratio:.1f}x" for ratio in np.divide(runs[1], runs[0])))


def time_fitting(small: Path, large: Path) -> None:
    print()
    headings = "Rows", "Fit 30 rounds, s", "Evaluate, s", "Peak after reading", "Peak overall"
    print_row(*headings, header=True)
    runs = []
    for path in (small, large):
        rows, *times, after_reading, overall = run_python(
            f"import scale; scale.one_fit({str(path)!r})"
        )
        runs.append(times)
        cells = [f"{t:.3f}" for t in times]
        print_row(f"{rows:,.0f}", *cells, f"{after_reading:.2f} X", f"{overall:.2f} X")
    print_row("Growth", *(f"{ratio:.1f}x" for ratio in np.divide(runs[1], runs[0])), "", "")


def ten_times() -> None:
    data = mslr_sized()
    with tempfile.TemporaryDirectory() as folder:
        tiny, small, large = (Path(folder, name) for name in ("tiny", "small", "large"))
        write_letor(data.take(slice(5)), tiny)
        write_letor(data, small)
        for copy in range(10):
            write_letor(replace(data, qid=data.qid + 6000 * copy), large)
        time_reading(small, large, tiny)
        time_fitting(small, large)


if __name__ == "__main__":
    long_queries()
    ten_times()
