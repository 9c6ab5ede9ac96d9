"""How time and memory grow with the length of a query, and with ten times MSLR-WEB10K's rows.

The data is synthetic. The second part writes 10 GB to a temporary folder, and needs Linux.
"""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from common import mslr_sized, peak_memory, print_row, race, run_python, seconds, write_letor

import boostrank as br
from boostrank.metrics.definitions import DEFINITIONS


def one_run(path: str, fraction: float) -> None:
    """Print the rows, three times and two peaks. It needs a process of its own."""
    warm, files = br.make_ranking(2100, n_features=2, mean_size=120), []
    br.Ranker(n_estimators=1, validation_fraction=0.1).fit(warm.X, warm.y, warm.qid)
    reading = seconds(lambda: files.append(br.read_letor(path)))
    data, after_reading = files[0], peak_memory()
    ranker = br.Ranker(n_estimators=30, validation_fraction=fraction)
    fitting = seconds(lambda: ranker.fit(data.X, data.y, data.qid))
    scores, metrics = ranker.predict(data.X), ["ndcg@10", "map", "mrr"]
    (evaluating,) = race(
        partial(br.evaluate, data.y, scores, qid=data.qid, metrics=metrics), turns=3
    )
    peaks = np.array([after_reading, peak_memory()]) / data.X.nbytes
    print(len(data.y), reading, fitting, evaluating, *peaks)


def long_queries() -> None:
    rng = np.random.default_rng(0)
    y, scores = (
        rng.choice(5, 1_000_000, p=[0.52, 0.32, 0.13, 0.02, 0.01]),
        rng.normal(size=1_000_000),
    )
    objectives = [
        br.objective(name)
        for name in ("lambdarank", "auto", "ranksvm", "listnet", "xendcg", "query_mse", "yetirank")
    ]
    works = {repr(o): o.gradients for o in [*objectives, br.RankNet(selection=br.SampledPairs())]}
    works["All 11 metrics"] = partial(br.evaluate, metrics=list(DEFINITIONS))
    print_row("One query", "100,000 rows, ms", "1,000,000 rows, ms", "Growth", header=True)
    for name, work in works.items():
        short, long = (
            race(partial(work, y[:n], scores[:n], group=[n]), turns=3)[0]
            for n in (100_000, 1_000_000)
        )
        print_row(name, f"{1000 * short:.1f}", f"{1000 * long:.0f}", f"{long / short:.1f}x")


def ten_times() -> None:
    data = mslr_sized()
    print()
    print_row(
        "Rows",
        "Held out",
        "Read, s",
        "Fit 30 rounds, s",
        "Evaluate, s",
        "Peak after reading",
        "Peak overall",
        header=True,
    )
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.txt"), Path(folder, "large.txt")
        write_letor(data, small)
        for copy in range(10):
            write_letor(replace(data, qid=data.qid + 6000 * copy), large)
        for fraction in (0, 0.1):
            runs = np.array(
                [
                    run_python(f"import scale; scale.one_run({str(path)!r}, {fraction})")
                    for path in (small, large)
                ]
            )
            for rows, *times, after_reading, overall in runs:
                print_row(
                    f"{rows:,.0f}",
                    fraction,
                    *(f"{t:.3f}" for t in times),
                    f"{after_reading:.2f} X",
                    f"{overall:.2f} X",
                )
            print_row(
                "Growth", "", *(f"{ratio:.1f}x" for ratio in runs[1, 1:4] / runs[0, 1:4]), "", ""
            )


if __name__ == "__main__":
    long_queries()
    ten_times()
