"""Test NDCG@10 of `auto` and of the ranker's defaults on four real sets, through the harness.

A fifth of each set takes no part in choosing the defaults. Each set is reported twice:
cross-validated on the other four fifths, and tested on that fifth.
"""

import argparse
import sys
from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
from common import SMALL_SETS, movie_search, print_row
from peers import SHIPPED

from boostrank.bench.contenders import Contender, contenders
from boostrank.bench.fits import BenchmarkFit, fit_ranker
from boostrank.bench.harness import default_cache, run_benchmark
from boostrank.bench.plan import BenchmarkPlan, RankerParams
from boostrank.bench.results import Results
from boostrank.data.folds import Folds, Split, parts_by_query, rotation

BASELINE = "lightgbm:lambdarank"
BUILT_INS = (BASELINE, "lightgbm:rank_xendcg", "lightgbm:regression")
AUTO = "auto (lightgbm)"
DEFAULTS = "boostrank:Ranker"
RELATIVE = "boostrank:relative_features"
SET_ASIDE_PART = 4
VALIDATION_PART = 0  # For the fit that is tested on the part set aside.


def default_ranker(split: Split, settings: RankerParams, **options: object) -> BenchmarkFit:
    """Train a ranker that chooses its own tree settings."""
    names = ["random_state", "n_jobs"]
    if settings["n_estimators"] == 1:  # The harness's warm-up must stay short.
        names.append("n_estimators")
    return fit_ranker(split, {name: settings[name] for name in names}, **options)


def all_contenders() -> list[Contender]:
    with_equal_trees = contenders(["auto", *BUILT_INS], ["lightgbm"])
    peers = [Contender(name, name.split(":")[0], fit, BASELINE) for name, fit in SHIPPED.items()]
    our_fits = {
        DEFAULTS: default_ranker,
        RELATIVE: partial(default_ranker, relative_features=True),
        "boostrank:built-in objective": partial(default_ranker, objective=BASELINE),
    }
    ours = [Contender(name, "lightgbm", fit, BASELINE) for name, fit in our_fits.items()]
    return with_equal_trees + peers + ours


def protocols(name: str) -> dict[str, Folds]:
    """Return the two ways in which a set is split."""
    group_of_query = None
    if name == "movie-search":
        data, parts, group_of_query = movie_search()
    else:
        data = SMALL_SETS[name]()
        parts = parts_by_query(data.qid)
    is_set_aside = parts == SET_ASIDE_PART
    is_validation = parts == VALIDATION_PART

    def set_aside_split() -> Split:
        return Split(
            train=data.take(~is_set_aside & ~is_validation),
            valid=data.take(is_validation),
            test=data.take(is_set_aside),
        )

    loaders = {
        "cross-validated": rotation(data.take(~is_set_aside), parts[~is_set_aside]),
        "set aside": [set_aside_split],
    }
    content = pd.DataFrame(data.X).assign(y=data.y, qid=data.qid, part=parts)
    fingerprint = pd.util.hash_pandas_object(content).sum()
    return {
        protocol: Folds(name, protocol, f"{fingerprint} {protocol}", each, group_of_query)
        for protocol, each in loaders.items()
    }


def print_lead(title: str, runs: dict[str, Results], ours: str, peers: Mapping[str, str]) -> None:
    """Print how far one contender is ahead of each set's peer, and the mean over the sets."""
    leads = []
    cells = []
    for name, results in runs.items():
        peer = peers[name]
        row = results.compare([peer, ours], baseline=peer).table.loc[ours]
        lead = 100 * row["difference"]
        star = "*" if row["significant"] else ""
        leads.append(lead)
        cells.append(f"{lead:+.2f}{star}")
    print_row(title, *cells, f"{np.mean(leads):+.2f}")


def report(protocol: str, runs: dict[str, Results]) -> None:
    print(f"\nTest NDCG@10 x 100, {protocol}. * marks p < 0.05.\n")
    print_row("", *runs, "mean", header=True)
    scores = 100 * pd.DataFrame({name: results.table["ndcg@10"] for name, results in runs.items()})
    for name, row in scores.iterrows():
        print_row(name, *(f"{value:.2f}" for value in row), f"{row.mean():.2f}")
    for built_in in BUILT_INS:
        print_lead(f"`auto` - {built_in}", runs, AUTO, dict.fromkeys(runs, built_in))
    best_peers = scores[scores.index.isin(SHIPPED)].idxmax().to_dict()
    for ours in (DEFAULTS, RELATIVE):
        print_lead(f"{ours} - each set's best peer", runs, ours, best_peers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--sets", nargs="+", default=[*SMALL_SETS, "movie-search"])
    args = parser.parse_args()
    plan = BenchmarkPlan(seeds=args.seeds, n_jobs=1)
    by_protocol: dict[str, dict[str, Results]] = {}
    for name in args.sets:
        show_progress = partial(print, name, file=sys.stderr)
        for protocol, folds in protocols(name).items():
            results = run_benchmark(folds, all_contenders(), plan, default_cache(), show_progress)
            by_protocol.setdefault(protocol, {})[name] = results
    for protocol, runs in by_protocol.items():
        report(protocol, runs)


if __name__ == "__main__":
    main()
