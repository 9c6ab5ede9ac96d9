"""A metric as a value: callable by both hosts, and the source of every reported figure."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from boostrank.core.callbacks import traps, xgboost_traps
from boostrank.core.callbacks.host_call import HostCall, QueryCache
from boostrank.core.checks import choice, finite_array, job_count, optional, whole_number
from boostrank.core.cuda.arrays import is_on_device
from boostrank.core.cuda.device import Device, device_of
from boostrank.core.cuda.fallback import warn_of_fallback
from boostrank.core.gains import expected_grades
from boostrank.core.queries import Queries
from boostrank.core.runtime.threads import Threads
from boostrank.core.value import Value
from boostrank.metrics import presets
from boostrank.metrics.conventions import Conventions, conventions
from boostrank.metrics.cuda import DeviceRun
from boostrank.metrics.definitions import DEFINITIONS, Run, rank_run
from boostrank.metrics.judgments import Judgments

PerQuery = tuple[np.ndarray, np.ndarray]  # Values and weights.


class Metric(Value):
    """A metric at a cut-off, with its conventions. Make one with `metric`. Higher is better."""

    kind: str
    k: int | None = None
    conventions: Conventions = Conventions()
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_option("k", optional(whole_number))
        self._set("n_jobs", job_count(self.n_jobs))
        if not isinstance(self.conventions, Conventions):
            raise TypeError(
                f"conventions must be a Conventions object, not {self.conventions!r}. "
                'To give them by name, write metric("ndcg@10", ties="order").'
            )
        definition = DEFINITIONS[choice("metric", self.kind, DEFINITIONS)]
        if self.k is not None and not definition.has_cutoff:
            raise ValueError(f"{self.kind} looks at the whole list. Remove @{self.k}.")
        if self.conventions.propensities is not None and not definition.adds_up_clicks:
            raise ValueError(
                f"{self.kind} has no propensity-weighted form. Use ndcg, dcg, precision or recall."
            )

    @property
    def name(self) -> str:
        return self.kind if self.k is None else f"{self.kind}@{self.k}"

    def __repr__(self) -> str:
        options = {**self.conventions.options(), "n_jobs": self.n_jobs}
        defaults = {
            **conventions(self.conventions.preset).options(),
            "preset": None,
            "n_jobs": None,
        }
        changed = [f", {key}={value!r}" for key, value in options.items() if value != defaults[key]]
        return f"metric({self.name!r}{''.join(changed)})"

    def with_propensities(self, curve: Any, queries: Queries) -> "Metric":
        """Return this metric weighted by a model's clipped curve, unless it has its own.

        Display ranks that the model never saw count as its last one.
        """
        if curve is None or queries.positions is None or self.conventions.propensities is not None:
            return self
        curve = np.pad(curve, (0, max(queries.positions.max() - len(curve), 0)), "edge")
        return replace(
            self, conventions=replace(self.conventions, propensities=curve, clip=curve.min())
        )

    def __call__(self, first: Any, second: Any, weight: Any = None, group: Any = None) -> Any:
        """Serve as ``feval``, ``eval_metric`` or ``custom_metric``."""
        xgboost_traps.refuse_xgbranker()
        call = HostCall.read(first, second, weight, group).with_class_scores(second)
        traps.check_scoring(call)
        queries = self._cache.of_call(call, self.n_jobs)
        scores = _mean_grades(call.scores) if call.has_class_probabilities else call.scores
        value = self.mean(queries, call.on_its_device(scores), call.host)
        if call.host == "lightgbm":
            return self.name, value, True
        xgboost_traps.maximize_in_early_stopping(self, self.name, value)
        return self.name, value

    def mean(self, queries: Queries, scores: Any, host: str | None = None) -> float:
        """Return the mean over queries, for scores in query order."""
        return float(self.divide(*self.sums(queries, scores, host)))

    def sums(self, queries: Queries, scores: Any, host: str | None = None) -> tuple[float, float]:
        """Return the weighted sum of the queries' values, and the sum of their weights."""
        queries.require_groups(self.name)
        if np.ndim(scores) == 2 and np.shape(scores)[1] > 1:
            scores = expected_grades(scores)
        on_device = self._per_query_on_device(queries, scores) if is_on_device(scores) else None
        values, weights = on_device or self._per_query_on_host(queries, scores, host)
        return (np.nan_to_num(values) * weights).sum(), weights.sum()

    def _per_query_on_host(self, queries: Queries, scores: Any, host: str | None) -> PerQuery:
        scores = finite_array("Scores", scores, queries.n_rows)
        run = rank_run(queries, scores, self.conventions, Threads(self.n_jobs, host))
        return self.per_query(run)

    def _per_query_on_device(self, queries: Queries, scores: Any) -> PerQuery | None:
        """Return None where the CPU must take over, if only to say what is wrong."""
        device = device_of(scores)
        with device.active():
            scores = presets.stored_scores(device.put_scores(scores), self.conventions)
            run = queries.derived(_device_run, replace(self), device, scores.dtype)
            if run is None or scores.shape != (queries.n_rows,) or not np.isfinite(scores).all():
                return None
            with run.lock:
                run.rank(scores)
                return self.per_query(run)

    def divide(self, total: Any, weight: float) -> Any:
        """Turn `sums` into a mean."""
        if not weight:
            raise ValueError(
                f"{self.name} is undefined: no query has a relevant row or a pair to order. "
                'Check the labels, add queries, or count such queries with empty="zero".'
            )
        return total / weight

    def per_query(self, run: Run | DeviceRun) -> PerQuery:
        """Return each query's value and weight. A skipped query has NaN and 0."""
        definition = DEFINITIONS[self.kind]
        weighted = run.judged.propensities is not None
        earned, possible, unweighted = definition.compute(run, self.k)
        if_empty = {"skip": np.nan, "zero": 0.0, "one": float(not definition.zero_when_empty)}
        values = np.full(len(earned), if_empty[self.conventions.empty])
        np.divide(earned, possible, out=values, where=possible > 0)
        weights = run.judged.queries.query_weights * ~np.isnan(values)
        if weighted and unweighted is not None:
            weights *= np.divide(possible, unweighted, out=np.ones(len(values)), where=possible > 0)
        return values, weights

    @cached_property
    def _cache(self) -> QueryCache:
        return QueryCache()


def _device_run(
    queries: Queries, measure: Metric, device: Device, score_dtype: np.dtype
) -> DeviceRun | None:
    if DEFINITIONS[measure.kind].adds_up_clicks and measure.conventions.ties != "worst":
        return DeviceRun(device, queries.derived(Judgments, measure.conventions), score_dtype)
    warn_of_fallback(measure, "it has no GPU driver")
    return None


def _mean_grades(probabilities: np.ndarray) -> np.ndarray:
    """Return each row's expected grade. One-against-all probabilities need not add up to 1."""
    grades = np.arange(probabilities.shape[1], dtype=np.float64)
    return (probabilities * grades).sum(axis=1) / probabilities.sum(axis=1, dtype=np.float64)


def metric(name: str | Metric, *, n_jobs: int | None = None, **options: Any) -> Metric:
    """Return a metric for ``feval``, ``eval_metric`` or ``custom_metric``.

    Parameters
    ----------
    name : str
        ``ndcg``, ``dcg``, ``map``, ``mrr``, ``err``, ``precision``, ``recall`` or ``hit_rate``,
        with an optional cut-off as in ``ndcg@10``; or ``pair_accuracy``, ``auc``, ``kendall_tau``.
    n_jobs : int, optional
        Threads to use, as for objectives.
    **options
        ``gain``, ``ties``, ``empty``, ``preset`` and the other `Conventions`.

    Examples
    --------
    >>> metric("NDCG@10", empty="one")
    metric('ndcg@10', empty='one')
    """
    if isinstance(name, Metric):
        if options:
            raise ValueError(f"{name!r} has its own conventions. Pass its name, or no options.")
        return name
    kind, at, cutoff = str(name).strip().lower().partition("@")
    if at and not cutoff.isdecimal():
        raise ValueError(f"The cut-off in {name!r} must be a whole number, as in 'ndcg@10'.")
    k = int(cutoff) if at else None
    return Metric(kind=kind, k=k, conventions=conventions(**options), n_jobs=n_jobs)
