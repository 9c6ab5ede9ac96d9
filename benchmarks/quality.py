"""Test NDCG@10 of `auto` and of the ranker's defaults on four real sets, through the harness.

A fifth of each set was kept out of every experiment that chose the recipe. Each set is reported
twice: cross-validated on the other four fifths, and tested on that fifth.
"""

import argparse
import sys
from functools import partial

import numpy as np
import pandas as pd
from common import SMALL_SETS, movie_search, print_row
from peers import SHIPPED

from boostrank.bench.contenders import Contender, contenders
from boostrank.bench.fits import fit_ranker
from boostrank.bench.harness import Plan, default_cache, run_benchmark
from boostrank.data.folds import Folds, Split, parts_by_query, rotation

BUILT_IN, AUTO = "lightgbm:lambdarank", "auto (lightgbm)"
DEFAULTS, RELATIVE = "boostrank:Ranker", "boostrank:relative_features"
SET_ASIDE = 4


def as_shipped(split, settings, **options):
    names = ["random_state", "n_jobs"]
    if settings["n_estimators"] == 1:  # The harness's warm-up.
        names.append("n_estimators")
    return fit_ranker(split, {name: settings[name] for name in names}, **options)


def rows() -> list[Contender]:
    same_trees = contenders(["auto", "lightgbm:rank_xendcg", "lightgbm:regression"], ["lightgbm"])
    ours = {
        DEFAULTS: as_shipped,
        RELATIVE: partial(as_shipped, relative_features=True),
        "boostrank:built-in objective": partial(as_shipped, objective=BUILT_IN),
    }
    backends = {name: name.split(":")[0] for name in SHIPPED}
    return same_trees + [
        Contender(name, backends.get(name, "lightgbm"), fit, BUILT_IN)
        for name, fit in (SHIPPED | ours).items()
    ]


def protocols(name: str) -> dict[str, Folds]:
    group_of_query = None
    if name == "movie-search":
        data, parts, group_of_query = movie_search()
    else:
        data = SMALL_SETS[name]()
        parts = parts_by_query(data.qid)
    kept = parts != SET_ASIDE
    crossed = rotation(data.take(kept), parts[kept])

    def final() -> Split:
        return Split(data.take(kept & (parts != 0)), data.take(parts == 0), data.take(~kept))

    content = pd.DataFrame(data.X).assign(y=data.y, qid=data.qid, part=parts)
    fingerprint = pd.util.hash_pandas_object(content).sum()
    loaders = {"cross-validated": crossed, "set aside": [final]}
    return {
        protocol: Folds(name, protocol, f"{fingerprint} {protocol}", each, group_of_query)
        for protocol, each in loaders.items()
    }


def gap(results, ours: str, theirs: str) -> tuple[float, bool]:
    line = results.compare([theirs, ours], baseline=theirs).table.loc[ours]
    return 100 * line["difference"], line["significant"]


def report(protocol: str, runs: dict) -> None:
    print(f"\nTest NDCG@10 x 100, {protocol}. * marks p < 0.05.\n")
    print_row("", *runs, "mean", header=True)
    scores = 100 * pd.DataFrame({name: results.table["ndcg@10"] for name, results in runs.items()})
    for name, line in scores.iterrows():
        print_row(name, *(f"{value:.2f}" for value in (*line, line.mean())))
    best = scores.loc[scores.index.intersection(SHIPPED)].idxmax()
    questions = {
        f"`auto` - {other}": (AUTO, dict.fromkeys(runs, other))
        for other in (BUILT_IN, "lightgbm:rank_xendcg", "lightgbm:regression")
    }
    questions |= {f"{ours} - each set's best peer": (ours, best) for ours in (DEFAULTS, RELATIVE)}
    for question, (ours, theirs) in questions.items():
        gaps = [gap(results, ours, theirs[name]) for name, results in runs.items()]
        print_row(
            question,
            *(f"{points:+.2f}" + "*" * bool(sure) for points, sure in gaps),
            f"{np.mean([g[0] for g in gaps]):+.2f}",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--sets", nargs="+", default=[*SMALL_SETS, "movie-search"])
    args, by_protocol = parser.parse_args(), {}
    for name in args.sets:
        for protocol, folds in protocols(name).items():
            results = run_benchmark(
                folds,
                rows(),
                Plan(args.seeds, n_jobs=1),
                default_cache(),
                partial(print, name, file=sys.stderr),
            )
            by_protocol.setdefault(protocol, {})[name] = results
    for protocol, runs in by_protocol.items():
        report(protocol, runs)
