"""The rows of a benchmark: our objectives, the hosts' built-ins, and CatBoost."""

import importlib.util
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from boostrank.bench.catboost_fit import fit_catboost
from boostrank.bench.fits import BenchmarkFit, fit_ranker
from boostrank.bench.plan import RankerParams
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
# With this after its name, one of our objectives trains on a sample of the rows, in LightGBM.
SAMPLED = "+sampled"
_SAMPLE = 0.1
_SAMPLED_BY_DEFAULT = ("auto" + SAMPLED, "lambdarank" + SAMPLED)


@dataclass(frozen=True)
class Contender:
    """One row of a benchmark. The harness needs nothing else, so any function can be one.

    Attributes
    ----------
    objective : str
        What the table calls it. A built-in carries its host, as in ``lightgbm:lambdarank``.
    backend : str
        The package that trains it, or ``"linear"``.
    fit : callable
        ``fit(split, settings)`` trains one model. ``settings`` are keyword arguments of `Ranker`.
    baseline : str
        The name of the contender that it is compared with.
    """

    objective: str
    backend: str
    fit: Callable[[Split, RankerParams], BenchmarkFit]
    baseline: str

    @property
    def name(self) -> str:
        """The objective, and the backend where the objective does not name it."""
        return self.objective if _host_of(self.objective) else f"{self.objective} ({self.backend})"

    @property
    def is_installed(self) -> bool:
        """Whether its backend can be imported."""
        return self.backend == "linear" or importlib.util.find_spec(self.backend) is not None


def contenders(objectives: Sequence[str] | None, backends: Sequence[str] | None) -> list[Contender]:
    """Return the contenders for some objectives and backends, each baseline before its own.

    By default they are all the objectives and built-ins, on both hosts, and two on sampled rows.
    """
    named = [_known_objective(name) for name in objectives or ()]
    objectives = named or [*BUILT_INS, *_SAMPLED_BY_DEFAULT, *OBJECTIVES]
    # A built-in brings its own host, unless it is only a default and the backends were chosen.
    backends = _backends(backends or list(BASELINES), named if backends else objectives)
    # The linear model and CatBoost have no baseline of their own, so they share the first host's.
    first_host = next((backend for backend in backends if backend in BASELINES), "lightgbm")

    by_name: dict[str, Contender] = {}
    for backend in backends:
        baseline = BASELINES.get(backend, BASELINES[first_host])
        for objective in [baseline, *_that_run_on(backend, objectives)]:
            contender = _contender(objective, _host_of(objective) or backend, baseline)
            by_name.setdefault(contender.name, contender)
    return sorted(by_name.values(), key=lambda contender: contender.baseline)


def _contender(objective: str, backend: str, baseline: str) -> Contender:
    if backend == "catboost":
        fit = partial(fit_catboost, loss=objective.removeprefix("catboost:"))
    elif objective.endswith(SAMPLED):
        own_name = objective.removesuffix(SAMPLED)
        fit = partial(fit_ranker, objective=own_name, backend=backend, sample=_SAMPLE)
    else:
        fit = partial(fit_ranker, objective=objective, backend=backend)
    return Contender(objective, backend, fit, baseline)


def _host_of(objective: str) -> str | None:
    """Return the host of a built-in, or None for one of our objectives."""
    host, colon, _ = objective.partition(":")
    return host if colon and host else None


def _only_backend(objective: str) -> str | None:
    """Return the one backend that can train an objective, or None if all of ours can."""
    return "lightgbm" if objective.endswith(SAMPLED) else _host_of(objective)


def _known_objective(name: str) -> str:
    host = _host_of(name)
    if host is None:
        choice("objective", name.lower().removesuffix(SAMPLED), OBJECTIVES)
        return name.lower()
    if name.endswith(SAMPLED):
        raise ValueError(f"Only boostrank's objectives can sample rows, not {name!r}.")
    choice("A built-in's host", host, [*BASELINES, "catboost"])
    return name


def _backends(chosen: Sequence[str], objectives: Sequence[str]) -> list[str]:
    """Return the chosen backends, and then any that an objective needs, each once."""
    backends = [choice("backend", name, [*BACKENDS, "catboost"]) for name in chosen]
    backends += [host for host in map(_only_backend, objectives) if host is not None]
    return list(dict.fromkeys(backends))


def _that_run_on(backend: str, objectives: Sequence[str]) -> list[str]:
    """Return a backend's own built-ins, and our objectives unless it is CatBoost."""
    hosts = [backend] if backend == "catboost" else [backend, None]
    return [objective for objective in objectives if _only_backend(objective) in hosts]
