"""A metric as a value: callable by both hosts, and the source of every reported figure."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from boostrank.core.callbacks import traps, xgboost_traps
from boostrank.core.callbacks.host_call import HostCall, QueryCache
from boostrank.core.checks import choice, job_count, optional, whole_number
from boostrank.core.cuda.arrays import is_on_device
from boostrank.core.cuda.device import Device, DeviceArray, device_of
from boostrank.core.cuda.fallback import warn_of_fallback
from boostrank.core.gains import expected_grades, mean_grades
from boostrank.core.propensities import extended_to
from boostrank.core.queries import Queries
from boostrank.core.runtime.row_passes import finite_scores
from boostrank.core.runtime.threads import Threads
from boostrank.core.value import Value
from boostrank.metrics import parity
from boostrank.metrics.conventions import ConventionOptions, Conventions, conventions
from boostrank.metrics.cuda import DeviceRun
from boostrank.metrics.definitions import DEFINITIONS
from boostrank.metrics.judgments import Judgments
from boostrank.metrics.run import Run, rank_run


class PerQuery(NamedTuple):
    """A metric's value and weight for each query. A skipped query has NaN and 0."""

    values: np.ndarray
    weights: np.ndarray


class Metric(Value):
    """A ranking metric at a cut-off, with its conventions.

    Make one with `metric`. Pass it to LightGBM or XGBoost, which call it after each round, or to
    `Ranker`, `evaluate` or `compare` in place of a metric's name. The methods that take ``queries``
    or a ``run`` are the steps by which those compute it, and a program seldom needs them.

    Attributes
    ----------
    kind : str
        The metric's name without its cut-off, such as ``"ndcg"``.
    k : int or None
        How many ranks count. None means the whole list.
    conventions : Conventions
        The gain, the treatment of ties and the other options of `metric`, as attributes.
    n_jobs : int or None
        The number of threads.
    """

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
        if self.conventions.propensities is not None and not definition.is_discounted_sum:
            raise ValueError(
                f"{self.kind} has no propensity-weighted form. Use ndcg, dcg, precision or recall."
            )

    @property
    def name(self) -> str:
        """The name with its cut-off, such as ``"ndcg@10"``."""
        return self.kind if self.k is None else f"{self.kind}@{self.k}"

    @property
    def higher_is_better(self) -> bool:
        """Whether a higher value is better, as it is for all but ``winner_log_loss``."""
        return DEFINITIONS[self.kind].higher_is_better

    @property
    def sign(self) -> int:
        """The factor, 1 or -1, that makes a value or a difference higher if it is better."""
        return 1 if self.higher_is_better else -1

    def __repr__(self) -> str:
        """Return the shortest call of `metric` that makes this one."""
        arguments = [repr(self.name)]
        implied = conventions(self.conventions.preset).options()
        implied["preset"] = None  # A preset implies other options, but must itself be named.
        for name, value in self.conventions.options().items():
            if value != implied[name]:
                arguments.append(f"{name}={value!r}")
        if self.n_jobs is not None:
            arguments.append(f"n_jobs={self.n_jobs}")
        return f"metric({', '.join(arguments)})"

    def __call__(
        self,
        first: np.ndarray,
        second: object,
        weight: ArrayLike | None = None,
        group: ArrayLike | None = None,
    ) -> tuple[str, float, bool] | tuple[str, float]:
        """Serve as a host's ``feval``, ``eval_metric`` or ``custom_metric``.

        Parameters
        ----------
        first : numpy.ndarray
            The scores, from a host's ``train`` or ``cv``; or the labels, from ``LGBMRanker``.
        second : lightgbm.Dataset, xgboost.DMatrix or numpy.ndarray
            The data, from a host's ``train`` or ``cv``; or the scores, from ``LGBMRanker``.
        weight : array-like, optional
            Each row's weight, from ``LGBMRanker``.
        group : array-like, optional
            Each query's size, from ``LGBMRanker``.

        Returns
        -------
        tuple
            The metric's name and its mean over queries. For LightGBM a third item says whether
            higher is better.
        """
        xgboost_traps.refuse_xgbranker()
        call = HostCall.read(first, second, weight, group).with_class_scores()
        traps.check_scoring(call)
        queries = self._cache.of_call(call, call.threads(self.n_jobs))
        scores = mean_grades(call.scores) if call.has_class_probabilities else call.scores
        value = self.mean(queries, call.on_its_device(scores), call.host)
        return traps.metric_result(call, self, self.name, value, self.higher_is_better)

    def with_propensities(self, curve: ArrayLike | None, queries: Queries) -> Metric:
        """Return this metric weighted by a model's propensities, unless it has its own.

        Parameters
        ----------
        curve : array-like or None
            The model's propensities by display rank, already clipped. Display ranks that the model
            never saw count as its last one.
        queries : Queries
            The rows that will be scored.

        Returns
        -------
        Metric
            The weighted metric; or this one, if there is no curve or the rows have no positions.
        """
        if curve is None or queries.positions is None or self.conventions.propensities is not None:
            return self
        extended = extended_to(queries.positions, curve)
        weighted = replace(self.conventions, propensities=tuple(extended), clip=extended.min())
        return replace(self, conventions=weighted)

    def mean(
        self, queries: Queries, scores: np.ndarray | DeviceArray, host: str | None = None
    ) -> float:
        """Return the weighted mean over queries.

        Parameters
        ----------
        queries : Queries
            The labels and weights, arranged by query.
        scores : numpy.ndarray or cupy.ndarray
            One score for each row, or one for each grade of each row, in query order.
        host : {"lightgbm", "xgboost"}, optional
            The host that is calling, whose threads are then used.

        Returns
        -------
        float
            The metric's value.
        """
        total, weight = self.sums(queries, scores, host)
        return float(self.divide(total, weight))

    def sums(
        self, queries: Queries, scores: np.ndarray | DeviceArray, host: str | None = None
    ) -> tuple[float, float]:
        """Return the two sums behind `mean`, which add up across the parts of a dataset.

        Parameters
        ----------
        queries : Queries
            The labels and weights, arranged by query.
        scores : numpy.ndarray or cupy.ndarray
            One score for each row, or one for each grade of each row, in query order.
        host : {"lightgbm", "xgboost"}, optional
            The host that is calling, whose threads are then used.

        Returns
        -------
        total : float
            The weighted sum of the queries' values.
        weight : float
            The sum of their weights.
        """
        queries.require_groups(self.name)
        if np.ndim(scores) == 2 and np.shape(scores)[1] > 1:
            scores = expected_grades(scores)
        result = self._per_query_on_device(queries, scores) if is_on_device(scores) else None
        if result is None:
            threads = Threads(self.n_jobs, host)
            scores = finite_scores(scores, queries.n_rows, 1, threads)
            result = self.per_query(rank_run(queries, scores, self.conventions, threads))
        return np.nansum(result.values * result.weights), result.weights.sum()

    def divide(self, total: float, weight: float) -> float:
        """Turn `sums` into a mean, or raise if no query counts.

        Parameters
        ----------
        total : float
            The weighted sum of the queries' values.
        weight : float
            The sum of their weights.

        Returns
        -------
        float
            The metric's value.
        """
        if not weight:
            raise ValueError(
                f"{self.name} is undefined: no query has a relevant row or a pair to order. "
                'Check the labels, add queries, or count such queries with empty="zero".'
            )
        return total / weight

    def per_query(self, run: Run | DeviceRun) -> PerQuery:
        """Return each query's value and weight.

        Parameters
        ----------
        run : Run or DeviceRun
            Every query's rows, ranked under this metric's conventions.

        Returns
        -------
        values : numpy.ndarray
            Each query's value, which is NaN if the query is skipped.
        weights : numpy.ndarray
            Each query's weight in the mean, which is 0 if the query is skipped.
        """
        is_debiased = run.judgments.propensities is not None
        ratio = DEFINITIONS[self.kind].compute(run, self.k)
        not_empty = ratio.denominator > 0
        values = np.full(len(not_empty), self._value_when_empty)
        np.divide(ratio.numerator, ratio.denominator, out=values, where=not_empty)
        weights = np.where(np.isnan(values), 0.0, run.judgments.queries.query_weights)
        if is_debiased and ratio.plain_denominator is not None:
            # A query's propensities cancel between its numerator and its denominator: wholly, if
            # it has one click. This factor puts them back.
            weights[not_empty] *= ratio.denominator[not_empty] / ratio.plain_denominator[not_empty]
        return PerQuery(values, weights)

    @property
    def _value_when_empty(self) -> float:
        if self.conventions.empty == "skip":
            return np.nan
        if self.conventions.empty == "zero" or DEFINITIONS[self.kind].zero_when_empty:
            return 0.0
        return 1.0

    def _per_query_on_device(self, queries: Queries, scores: DeviceArray) -> PerQuery | None:
        """Return None where the CPU must take over, if only to say what is wrong."""
        device = device_of(scores)
        with device.active():
            scores = parity.stored_scores(device.put_scores(scores), self.conventions)
            # The queries keep the key, so it is a copy, without the cache that keeps the queries.
            run = queries.derived(_device_run, replace(self), device, scores.dtype)
            if run is None or scores.shape != (queries.n_rows,) or not np.isfinite(scores).all():
                return None
            with run.lock:
                run.set_scores(scores)
                return self.per_query(run)

    @cached_property
    def _cache(self) -> QueryCache:
        return QueryCache()


def _device_run(
    queries: Queries, measure: Metric, device: Device, score_dtype: np.dtype
) -> DeviceRun | None:
    if DEFINITIONS[measure.kind].is_discounted_sum and measure.conventions.ties != "worst":
        return DeviceRun(device, queries.derived(Judgments, measure.conventions), score_dtype)
    warn_of_fallback(measure, "it has no GPU driver")
    return None


def metric(
    name: str | Metric, *, n_jobs: int | None = None, **options: Unpack[ConventionOptions]
) -> Metric:
    """Return a metric for ``feval``, ``eval_metric`` or ``custom_metric``.

    Parameters
    ----------
    name : str or Metric
        One of ``ndcg``, ``dcg``, ``map``, ``mrr``, ``err``, ``precision``, ``recall`` and
        ``hit_rate``, with an optional cut-off as in ``ndcg@10``; or one of ``pair_accuracy``,
        ``auc``, ``kendall_tau``, ``spearman`` and ``winner_log_loss``, which look at the whole
        list. Only for the last is lower better. A `Metric` is returned as it is.
    n_jobs : int, optional
        The number of threads. By default it is the host's own number, or else every core.
    **options : dict
        The conventions by which the metric is computed.

        ``gain``, default ``"grades"``
            What a label counts for in NDCG and DCG. ``"grades"`` is ``2**label - 1`` for whole
            labels up to 31 or any labels up to 10, and refuses others. ``"exp"`` is the same
            without that check. ``"linear"`` is the label itself, and ``"shifted"`` is the label
            minus its query's lowest. A sequence gives the gain of each grade from 0.
        ``ties``, default ``"average"``
            How rows with equal scores are ranked. ``"average"`` is the exact mean over all their
            orders, ``"order"`` keeps the order of the rows, and ``"worst"`` puts the lowest labels
            first.
        ``empty``, default ``"skip"``
            Whether a query with no relevant row, or no pair, is left out (``"skip"``) or counts as
            ``"zero"`` or ``"one"``. Its DCG, precision and loss are 0 unless it is left out.
        ``threshold``, default None
            The lowest label that is relevant. By default any label above 0 is.
        ``max_grade``, default 4
            For ERR, the top of the label scale.
        ``propensities``, default None
            The chance that display ranks 1, 2, ... are examined. Clicks are divided by it.
        ``clip``, default 0.02
            Propensities below this are raised to it.
        ``preset``, default None
            Reproduce ``"lightgbm"``, ``"xgboost"``, ``"sklearn"``, ``"trec_eval"`` or the
            MAP@k of ``"kaggle"``, or raise where that tool's figure cannot be reproduced. Other
            options override its choices.

    Returns
    -------
    Metric
        An immutable object that both hosts can call.

    Examples
    --------
    >>> metric("NDCG@10", empty="one")
    metric('ndcg@10', empty='one')
    """
    if isinstance(name, Metric):
        if options:
            raise ValueError(f"{name!r} has its own conventions. Pass its name, or no options.")
        return name
    kind, at_sign, cutoff = str(name).strip().lower().partition("@")
    if at_sign and not cutoff.isdecimal():
        raise ValueError(f"The cut-off in {name!r} must be a whole number, as in 'ndcg@10'.")
    k = int(cutoff) if at_sign else None
    return Metric(kind=kind, k=k, conventions=conventions(**options), n_jobs=n_jobs)
