"""Evaluation, the LETOR reader and start-up. Tables are timed in speed_files.py."""

import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytrec_eval
import xgboost as xgb
from common import Timing, mslr_sized, on_threads, race, run_python, write_letor
from scipy import stats
from sklearn.metrics import roc_auc_score

import boostrank as br

TREC_NAMES = {
    "ndcg@10": "ndcg_cut.10",
    "map": "map",
    "mrr": "recip_rank",
    "precision@10": "P.10",
    "recall@10": "recall.10",
}


def evaluation() -> Iterator[Timing]:
    data, rng = mslr_sized(), np.random.default_rng(6)
    scores = data.y + 2 * rng.normal(size=len(data.y))
    queries = np.split(np.arange(len(scores)), np.cumsum(data.group)[:-1])
    qrels = {str(q): {str(row): int(data.y[row]) for row in rows} for q, rows in enumerate(queries)}
    run = {str(q): {str(row): float(scores[row]) for row in rows} for q, rows in enumerate(queries)}
    peer = partial(pytrec_eval.RelevanceEvaluator(qrels, set(TREC_NAMES.values())).evaluate, run)
    ours = partial(br.evaluate, data.y, scores, metrics=list(TREC_NAMES))
    names = pd.Series(data.qid).astype(str)
    for name, options in {
        "1 thread": {"qid": data.qid, "n_jobs": 1},
        "2 threads": {"qid": data.qid},
        "string ids": {"qid": names},
    }.items():
        yield Timing(
            f"`evaluate`, five metrics, {name}",
            "pytrec_eval",
            *race(partial(ours, **options), peer),
        )
    ours = partial(br.evaluate, data.y, scores, qid=data.qid)
    yield Timing(
        "`evaluate`, `err@10` and `hit_rate@10`",
        "pytrec_eval, five metrics",
        *race(partial(ours, metrics=["err@10", "hit_rate@10"]), peer),
    )
    mixed = [rows for rows in queries if 0 < (data.y[rows] > 0).mean() < 1]
    loops = {
        "kendall_tau": (
            "SciPy, per query",
            lambda: [stats.kendalltau(data.y[r], scores[r]) for r in mixed],
        ),
        "spearman": (
            "SciPy, per query",
            lambda: [stats.spearmanr(data.y[r], scores[r]) for r in mixed],
        ),
        "auc": (
            "scikit-learn, per query",
            lambda: [roc_auc_score(data.y[r] > 0, scores[r]) for r in mixed],
        ),
    }
    for name, (library, loop) in loops.items():
        yield Timing(
            f"`evaluate`, `{name}`", library, *race(partial(ours, metrics=name), loop, turns=1)
        )
    yield from _comparisons(rng)


def _comparisons(rng: np.random.Generator) -> Iterator[Timing]:
    qid = np.repeat(np.arange(30_000), 24)
    y = rng.choice(mslr_sized().y, len(qid))
    systems = {f"system {number}": y + 2 * rng.normal(size=len(y)) for number in range(5)}
    ours = partial(br.compare, systems, y, qid=qid)
    (taken,) = race(partial(ours, test="t"), turns=3)
    yield Timing("`compare`, 5 systems, 30,000 queries, t test", "none", taken, None)
    (taken,) = race(partial(ours, test="randomization"), turns=3)
    yield Timing("`compare`, 5 systems, 30,000 queries, randomization test", "none", taken, None)
    review = partial(ours, metric=["ndcg@10", "mrr", "map"], segments=qid % 100)
    (taken,) = race(review, turns=3)
    yield Timing("`compare`, the same with 3 metrics and 100 segments, t test", "none", taken, None)


def readers() -> Iterator[Timing]:
    data = mslr_sized().take(slice(320_000))
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # XGBoost has deprecated its text loader.
        text = Path(folder, "train.txt")
        write_letor(data, text)
        for threads in (1, 2):
            times = race(
                partial(br.read_letor, text, n_jobs=threads),
                partial(xgb.DMatrix, f"{text}?format=libsvm", nthread=2),
                turns=3,
            )
            yield Timing(
                f"`read_letor`, {text.stat().st_size / 1e6:.0f} MB, {on_threads(threads)}",
                "XGBoost's loader, 2 threads",
                *times,
            )
        grown, arrays = run_python(
            "import boostrank as br, common; before = common.peak_memory(); d = "
            f"br.read_letor({str(text)!r});"
            "print(common.peak_memory() - before, d.X.nbytes + d.y.nbytes + d.qid.nbytes)"
        )
        print(
            f"read_letor's peak memory grew by {grown / arrays:.2f} times the arrays returned.",
            file=sys.stderr,
        )


def _command(*words: str) -> partial:
    return partial(subprocess.run, [sys.executable, *words], check=True, capture_output=True)


def start_up() -> Iterator[Timing]:
    code = (
        "import time; started = time.perf_counter(); import boostrank as br;"
        "br.LambdaRank().gradients([1, 0], [0, 0], group=[2]); print(time.perf_counter() - started)"
    )
    with tempfile.TemporaryDirectory() as folder:
        cold, *warm = (run_python(code, NUMBA_CACHE_DIR=folder)[0] for _ in range(6))
    yield Timing("Import and first gradient, with nothing compiled", "none", cold, None)
    yield Timing("Import and first gradient, from the cache", "none", float(np.median(warm)), None)
    (taken,) = race(_command("-m", "boostrank", "--help"))
    yield Timing("`boostrank --help`", "none", taken, None)
