"""The rows of a benchmark: our objectives, the hosts' built-ins, and CatBoost."""

import importlib.util
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from boostrank.core.checks import choice
from boostrank.data.folds import Split
from boostrank.evaluation.fits import Trained, fit_catboost, fit_ranker
from boostrank.hosts.contract import BACKENDS
from boostrank.objectives.registry import OBJECTIVES

BASELINES = {"lightgbm": "lightgbm:lambdarank", "xgboost": "xgboost:rank:ndcg"}
CATBOOST = "catboost:YetiRank"
BUILT_INS = (
    "lightgbm:lambdarank",
    "lightgbm:rank_xendcg",
    "lightgbm:regression",
    "xgboost:rank:ndcg",
    "xgboost:rank:pairwise",
    CATBOOST,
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
    asked = [
        name if ":" in name else choice("objective", name.lower(), OBJECTIVES)
        for name in objectives or ()
    ]
    names = asked or [*BUILT_INS, *OBJECTIVES]
    hosts = [choice("backend", name, [*BACKENDS, "catboost"]) for name in backends or BASELINES]
    hosts += [
        choice("A built-in's host", name.split(":")[0], [*BASELINES, "catboost"])
        for name in (asked if backends else names)
        if ":" in name
    ]
    fallback = BASELINES[next((host for host in hosts if host in BASELINES), "lightgbm")]
    rows = {}
    for backend in dict.fromkeys(hosts):
        baseline = BASELINES.get(backend, fallback)
        own = [
            n
            for n in names
            if n.startswith(backend + ":") or (":" not in n and backend != "catboost")
        ]
        for name in (baseline, *own):
            owner = name.split(":")[0] if ":" in name else backend
            fit = (
                partial(fit_catboost, loss=name.partition(":")[2])
                if owner == "catboost"
                else partial(fit_ranker, objective=name, backend=owner)
            )
            rows[name, owner] = Contender(name, owner, fit, baseline)
    return list(rows.values())
