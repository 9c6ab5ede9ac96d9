"""Run models on the real sets, keep the results on disk, and print how they compare.

Every fit has one thread. A run that is cut short goes on where it stopped. A result is kept only
while its data, the code that made it and the libraries' versions stay the same.
"""

import argparse
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np
import pandas as pd
from careful_peers import Run
from common import print_row
from real_sets import LARGE, SMALL, RealSet, real_set

import boostrank as br
from boostrank.bench.harness import default_cache

_LIBRARIES = {"lightgbm", "xgboost", "xgboost-cpu", "catboost", "flaml", "optuna"}
_memory = joblib.Memory(default_cache() / "quality", verbose=0)

# Takes the set, the training rows, the test rows and a seed.
Fit = Callable[[RealSet, pd.DataFrame, pd.DataFrame, int], Run]


class System(NamedTuple):
    """A way to fit a model. ``recipe`` holds whatever its results depend on."""

    fit: Fit
    recipe: object


def ours(*, with_text: bool = True, **options: object) -> System:
    """Return a `Ranker` with these options, on the frame as it comes."""

    def fit(data: RealSet, train: pd.DataFrame, test: pd.DataFrame, seed: int) -> Run:
        features = data.numbers + data.text if with_text else data.numbers
        times = None if data.time is None else train[data.time]
        groups = train[data.related_by] if data.time is None and data.related_by else None
        ranker = br.Ranker(**options, random_state=seed, n_jobs=1)
        _load_kernels(ranker.effort)
        started = time.process_time()
        ranker.fit(train[features], train["label"], qid=train["qid"], time=times, groups=groups)
        seconds = time.process_time() - started
        return Run(ranker.predict(test[features]), seconds)

    return System(fit, (with_text, options, _our_code()))


@cache
def _load_kernels(effort: str) -> None:
    """Fit other data, of long and of short queries, so that no fit is charged for compiling."""
    for mean_size in (8, 100):
        data = br.make_ranking(300, mean_size=mean_size)
        ranker = br.Ranker(effort=effort, n_estimators=5, early_stopping_rounds=5)
        ranker.fit(data.X, data.y, qid=data.qid)


@cache
def _our_code() -> str:
    files = [*sorted(Path(br.__file__).parent.rglob("*.py")), Path(__file__)]
    return joblib.hash([path.read_text() for path in files])


@cache
def _versions() -> str:
    installed = {(each.name, each.version) for each in metadata.distributions()}
    versions = sorted(each for each in installed if each[0].lower() in _LIBRARIES)
    return joblib.hash(versions)


@cache
def _data_digest(name: str) -> list[object]:
    splits, *columns = real_set(name)
    hashes = [pd.util.hash_pandas_object(rows).to_numpy() for split in splits for rows in split]
    return [joblib.hash(hashes), *columns]


@_memory.cache(ignore=["fit"])
def _kept_run(fit: Fit, recipe: object, name: str, seed: int) -> Run:
    print(f"Fitting {name}, seed {seed}", file=sys.stderr)
    data = real_set(name)
    runs = [fit(data, train, test, seed) for train, test in data.splits]
    return Run(np.concatenate([run.scores for run in runs]), sum(run.seconds for run in runs))


class SetResults:
    """Several systems on one set, over several seeds."""

    def __init__(self, name: str, systems: Mapping[str, System], seeds: Sequence[int]) -> None:
        self._data = real_set(name)
        shared = _versions(), _data_digest(name)
        self._runs = {
            title: [_kept_run(fit, (recipe, shared), name, seed) for seed in seeds]
            for title, (fit, recipe) in systems.items()
        }

    def seconds(self, title: str) -> float:
        return float(np.mean([run.seconds for run in self._runs[title]]))

    def compared(self, title: str, baseline: str) -> pd.Series:
        """Return one system's row of a paired comparison with another."""
        test = self._data.test_rows
        groups = None if self._data.related_by is None else test[self._data.related_by]
        scores = {each: [run.scores for run in self._runs[each]] for each in (baseline, title)}
        result = br.compare(
            scores, test["label"], qid=test["qid"], groups=groups, baseline=baseline
        )
        return result.table.loc[title]


def print_leads(
    heading: str, results: Mapping[str, SetResults], pairs: Mapping[str, tuple[str, str]]
) -> None:
    """Print a row for each of ``pairs``: how far the first system is ahead of the second."""
    kinds = {"large": LARGE, "small": SMALL, "all": LARGE + SMALL}
    complete = {kind: names for kind, names in kinds.items() if set(names) <= results.keys()}
    print(f"\n{heading}, in NDCG@10 points. * marks p < 0.05.\n")
    print_row("", *results, *(f"mean of {kind}" for kind in complete), header=True)
    for title, pair in pairs.items():
        rows = pd.DataFrame({name: each.compared(*pair) for name, each in results.items()}).T
        leads = 100 * rows["difference"]
        stars = np.where(rows["significant"], "*", "")
        cells = [f"{lead:+.2f}{star}" for lead, star in zip(leads, stars, strict=True)]
        means = [f"{leads[list(names)].mean():+.2f}" for names in complete.values()]
        print_row(title, *cells, *means)


def print_seconds(results: Mapping[str, SetResults], titles: Sequence[str]) -> None:
    print("\nProcessor seconds for a fit. A small set's are for its three fits together.\n")
    print_row("", *results, header=True)
    for title in titles:
        print_row(title, *(f"{each.seconds(title):.1f}" for each in results.values()))


def argument_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--sets", nargs="+", choices=LARGE + SMALL, default=LARGE + SMALL)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    return parser
