"""The rows of a benchmark: our objectives, the hosts' built-ins, and CatBoost."""

import importlib.util
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from boostrank.bench.fits import Trained, fit_catboost, fit_ranker
from boostrank.core.checks import choice
from boostrank.data.folds import Split
from boostrank.hosts.contract import BACKENDS
from boostrank.objectives.registry import OBJECTIVES

BASELINES = {"lightgbm": "lightgbm:lambdarank", "xgboost": "xgboost:rank:ndcg"}
BUILT_INS = (
    "lightgbm:lambdarank",
    "lightgbm:rank_xendcg",
    "lightgbm:regression",
    "xgboost:rank:ndcg",
    "xgboost:rank:pairwise",
    "catboost:YetiRank",
)


@dataclass(frozen=True)
class Contender:
    """``fit(split, settings)`` trains one. ``settings`` are `Ranker` parameters."""

    objective: str
    backend: str
    fit: Callable[[Split, dict[str, Any]], Trained]
    baseline: str

    @property
    def name(self) -> str:
        return self.objective if ":" in self.objective else f"{self.objective} ({self.backend})"

    @property
    def is_installed(self) -> bool:
        return self.backend == "linear" or importlib.util.find_spec(self.backend) is not None


def contenders(objectives: Sequence[str] | None, backends: Sequence[str] | None) -> list[Contender]:
    """Return the rows for some objectives and backends, with each host's baseline first."""
    asked = [_known(name) for name in objectives or ()]
    names = asked or [*BUILT_INS, *OBJECTIVES]
    hosts = [choice("backend", name, [*BACKENDS, "catboost"]) for name in backends or BASELINES]
    hosts += filter(None, map(_host_of, asked if backends else names))
    fallback = BASELINES[next((host for host in hosts if host in BASELINES), "lightgbm")]
    rows = {}
    for backend in dict.fromkeys(hosts):
        baseline = BASELINES.get(backend, fallback)
        runs_here = [backend] if backend == "catboost" else [backend, ""]
        for name in (baseline, *(name for name in names if _host_of(name) in runs_here)):
            rows[name, _host_of(name) or backend] = baseline
    by_baseline = sorted(rows.items(), key=lambda item: item[1])
    return [Contender(*row, _fitter(*row), baseline) for row, baseline in by_baseline]


def _host_of(name: str) -> str:
    """The host of a built-in. Our objectives have none."""
    return name.partition(":")[0] if ":" in name else ""


def _known(name: str) -> str:
    if not _host_of(name):
        return choice("objective", name.lower(), OBJECTIVES)
    choice("A built-in's host", _host_of(name), [*BASELINES, "catboost"])
    return name


def _fitter(objective: str, backend: str) -> Callable[[Split, dict[str, Any]], Trained]:
    if backend == "catboost":
        return partial(fit_catboost, loss=objective.partition(":")[2])
    return partial(fit_ranker, objective=objective, backend=backend)
