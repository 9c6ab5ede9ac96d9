"""What every objective shares: checking its input, weighing its results and checking those."""

import warnings
from copy import copy
from functools import cached_property, partial
from typing import ClassVar, NamedTuple

import numpy as np

from boostrank.core.alignment import check_aligned
from boostrank.core.callbacks import traps
from boostrank.core.callbacks.host_call import HostCall, QueryCache
from boostrank.core.checks import job_count
from boostrank.core.cuda.arrays import is_on_device, on_host
from boostrank.core.cuda.device import Device, device_of, working_beside
from boostrank.core.cuda.fallback import NotOnDevice, warn_of_fallback
from boostrank.core.queries import Queries
from boostrank.core.runtime.row_passes import finite_scores
from boostrank.core.runtime.threads import Threads
from boostrank.core.typing import Column
from boostrank.core.value import Value
from boostrank.objectives.callbacks.host_callback import Gradients, HostCallback
from boostrank.objectives.callbacks.native_start import started_gradients
from boostrank.objectives.cuda.plan import DeviceObjective, DevicePlan
from boostrank.objectives.finishing import finish, is_valid
from boostrank.objectives.sampling import RowSampler
from boostrank.objectives.start_score import Parts, best_constant, target_sums


class Terms(NamedTuple):
    """Per-row results. A query's loss is the sum of its rows' ``values``, which may be empty."""

    grad: np.ndarray
    hess: np.ndarray
    values: np.ndarray


class Request(NamedTuple):
    """One evaluation of an objective, on scores in query order that `clean_scores` returned."""

    queries: Queries
    scores: np.ndarray
    threads: Threads
    precise: bool = False  # Work in float64, and compute the loss too.
    held_scores: np.ndarray | None = None  # Ranks and random draws follow these, if given.
    sampler: RowSampler | None = None

    @property
    def dtype(self) -> type:
        return np.float64 if self.precise else np.float32

    @property
    def ranked_by(self) -> np.ndarray:
        return self.scores if self.held_scores is None else self.held_scores

    def blank_terms(self) -> Terms:
        """Allocate results, in column order. Only ``values`` starts at zero."""
        return Terms(
            grad=np.empty(self.scores.shape, self.dtype, order="F"),
            hess=np.empty(self.scores.shape, self.dtype, order="F"),
            values=np.zeros(self.queries.n_rows if self.precise else 0),
        )


class LabelTotals(NamedTuple):
    """Sums over a whole training set, which add up across the machines that hold it."""

    n_queries: float
    n_ordered_queries: float
    n_single_queries: float  # Those with several rows, of which one has a label other than 0
    n_rows: float
    labels: float
    squares: float

    @classmethod
    def of(cls, queries: Queries) -> "LabelTotals":
        n_relevant = queries.sums((queries.labels != 0).astype(np.int32))
        is_single = (n_relevant == 1) & queries.has_different_labels
        return cls(
            n_queries=len(queries),
            n_ordered_queries=queries.count_ordered(),
            n_single_queries=is_single.sum(),
            n_rows=queries.n_rows,
            labels=queries.labels.sum(),
            squares=np.square(queries.labels).sum(),
        )

    @property
    def ordered_share(self) -> float:
        """The share of the queries that have an order to learn."""
        return float(self.n_ordered_queries / self.n_queries)


class Objective(Value, HostCallback):
    """The base of all objectives.

    Pass an objective to LightGBM, XGBoost or a `Ranker`, or call `gradients` and `loss` yourself.
    Its other methods are how the rest of boostrank drives it, and may change between releases.

    Parameters
    ----------
    n_jobs : int, optional
        The number of threads. By default it is the host's own number, or else every core.
    """

    n_jobs: int | None = None

    by_query: ClassVar[bool] = True  # Whether it compares the rows of a query
    score_dimensions: ClassVar[int] = 1
    scores_log_odds: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("n_jobs", job_count(self.n_jobs))

    def gradients(
        self,
        y: Column,
        scores: Column,
        *,
        group: "Column | None" = None,
        qid: "Column | None" = None,
        weight: "Column | None" = None,
    ) -> Gradients:
        """Return each row's gradient and Hessian.

        Parameters
        ----------
        y : array-like
            Each row's label.
        scores : array-like
            Each row's score. For scores on a GPU, the results are computed there, and are CuPy
            arrays.
        group : array-like, optional
            The size of each query, for rows that are in query order.
        qid : array-like, optional
            In place of ``group``, each row's query id. Ids may have any type and any order.
        weight : array-like, optional
            A factor on each row's finished gradient and Hessian.

        Returns
        -------
        grad : ndarray
            The derivative of the loss by each score, as float32, in the order of the rows given.
        hess : ndarray
            The second derivative, or what the objective uses in its place.
        """
        with working_beside(scores):
            request = user_request(self, y, scores, group, qid, weight)
            terms = self.terms(request)
            return request.queries.restore(terms.grad), request.queries.restore(terms.hess)

    def loss(
        self,
        y: Column,
        scores: Column,
        *,
        group: "Column | None" = None,
        qid: "Column | None" = None,
        weight: "Column | None" = None,
    ) -> float:
        """Return the loss, summed over the queries.

        Pair weights and normalisations that depend on the scores are held at their current values.

        Parameters
        ----------
        y : array-like
            Each row's label.
        scores : array-like
            Each row's score.
        group : array-like, optional
            The size of each query, for rows that are in query order.
        qid : array-like, optional
            In place of ``group``, each row's query id. Ids may have any type and any order.
        weight : array-like, optional
            Each row's weight. Except for pointwise objectives, a query's rows must weigh the same.

        Returns
        -------
        float
            The total loss, computed in float64.
        """
        with working_beside(scores):
            request = user_request(self, y, scores, group, qid, weight)._replace(precise=True)
            return float(self.terms(request).values.sum())

    @property
    def follows_ranks(self) -> bool:
        """Whether the loss itself changes with the current ranking or with random draws."""
        return False

    @property
    def takes_pairs(self) -> bool:
        """Whether it learns from explicit preference pairs."""
        return False

    @property
    def takes_click_rate(self) -> bool:
        """Whether a regression on the clicks is added to it, unless it is a part of a blend."""
        return False

    @property
    def odds_scale(self) -> float:
        """The factor that turns a difference of scores into log-odds, which is ``sigma``."""
        return 1.0

    def calibrated_parts(self) -> Parts:
        """Return the terms of the loss that give scores a level.

        Returns
        -------
        list of (Objective, float)
            Each such term with its weight. It is empty for an objective that only compares rows.
        """
        return []

    def start_score(self, queries: Queries, n_outputs: int = 1) -> np.ndarray:
        """Return the constant score with the least loss.

        Parameters
        ----------
        queries : Queries
            The training set's labels and weights.
        n_outputs : int, default 1
            The number of scores that a row has.

        Returns
        -------
        ndarray
            A scalar, or one value for each class. It is 0 for an objective that only compares rows.
        """
        parts = self.calibrated_parts()
        if not parts:
            return np.zeros(())
        return best_constant(parts, target_sums(parts, queries, n_outputs))

    def as_true_loss(self) -> "Objective":
        """Return the closest objective whose gradient is that of its loss, with ranks held fixed.

        Returns
        -------
        Objective
            This one, without any normalisation or correction that no loss has as its gradient.
        """
        return self

    def given_totals(self, totals: LabelTotals) -> "Objective":
        """Fix whatever the objective would read from the whole dataset, of which it may see a part.

        Parameters
        ----------
        totals : LabelTotals
            Sums over the whole dataset.

        Returns
        -------
        Objective
            One that treats a query alike in every part.
        """
        return self

    def for_clicks(self, mean_propensity: float) -> "Objective":
        """Return the objective to use when log-propensities are added to the scores.

        Parameters
        ----------
        mean_propensity : float
            The mean chance that a row of the log was looked at.

        Returns
        -------
        Objective
            One whose scores are log-odds.
        """
        if not self.scores_log_odds:
            raise ValueError(
                f"{self!r} cannot be corrected for position, since its scores are not log-odds. "
                'Use "auto", a pair objective, ListNet or Logistic.'
            )
        return self

    def for_host(
        self, queries: Queries, scores: np.ndarray, host: str, sampler: RowSampler | None = None
    ) -> Gradients:
        """Return the gradients for one round of a host.

        Parameters
        ----------
        queries : Queries
            The training set.
        scores : ndarray
            The host's scores, in query order. They are checked here.
        host : str
            The host's name. The work runs on its threads.
        sampler : RowSampler, optional
            Chooses the rows that keep a gradient.

        Returns
        -------
        tuple of ndarray
            The gradients and the Hessians.
        """
        return self._one_round(queries, Threads(self.n_jobs, host), sampler, scores)

    def terms(self, request: Request) -> Terms:
        """Return what `derive` does, weighted and checked.

        Parameters
        ----------
        request : Request
            The queries, the scores, and how to work.

        Returns
        -------
        Terms
            Each row's gradient, Hessian and share of the loss, in query order.
        """
        queries = request.queries
        if self.by_query:
            queries.require_groups(self)
        if queries.pairs is not None and not self.takes_pairs:
            raise ValueError(f"{self!r} would ignore the pairs. Use RankNet or RankSVM.")
        if request.precise and self.by_query:
            queries.derived(Queries.even_weights)
        if is_on_device(request.scores):
            return self._terms_on_device(request)
        terms, are_known_valid = self._derive_and_check(request)
        if are_known_valid and queries.weights is None and request.sampler is None:
            return terms
        weights = queries.derived(_weights_as, request.dtype)
        if request.precise and weights is not None:
            terms.values[:] *= weights
        if not finish(terms.grad, terms.hess, weights, request.sampler, request.threads):
            raise self._invalid_terms(terms, queries)
        return terms

    def derive(self, request: Request) -> Terms:
        """Compute the unweighted results on the CPU. Each objective implements this.

        Parameters
        ----------
        request : Request
            The queries, the scores, and how to work.

        Returns
        -------
        Terms
            New arrays, as ``request.blank_terms()`` allocates them.
        """
        raise NotImplementedError

    def add_to_plan(self, plan: DevicePlan, share: float) -> None:
        """Add the steps by which a GPU computes what `derive` returns.

        Parameters
        ----------
        plan : DevicePlan
            The program for one dataset.
        share : float
            This objective's weight in a blend.
        """
        raise NotOnDevice("it has no GPU driver")

    def _derive_and_check(self, request: Request) -> tuple[Terms, bool]:
        """Return what `derive` does, and whether its kernels have already found it all valid."""
        return self.derive(request), False

    def _respond(self, call: HostCall, sampler: RowSampler | None) -> Gradients:
        traps.check_training(call, by_query=self.by_query, debiased=False)
        threads = call.threads(self.n_jobs)
        queries = self._cache.of_call(call, threads)
        if self.by_query:
            traps.check_ranked_labels(call, queries)
        gradients_at = partial(self._one_round, queries, threads, sampler)
        return started_gradients(call, self.calibrated_parts(), queries, gradients_at)

    def _one_round(
        self, queries: Queries, threads: Threads, sampler: RowSampler | None, scores: np.ndarray
    ) -> Gradients:
        scores = clean_scores(self, scores, queries, threads)
        terms = self.terms(Request(queries, scores, threads, sampler=sampler))
        if self.by_query and queries.pairs is None:
            queries.derived(_warn_if_nothing_to_learn)
        return terms.grad, terms.hess

    def _terms_on_device(self, request: Request) -> Terms:
        scores = request.scores
        device = device_of(scores)
        with device.active():
            # The queries keep the key, so it is a copy that does not keep the queries in turn.
            key = copy(self), device, scores.shape, scores.dtype, request.precise
            compute = request.queries.derived(_device_objective, *key)
            results = None if compute is None else compute(scores)
            if results is None:  # Where the GPU found a fault, the CPU finds it too, and names it.
                checked = clean_scores(self, on_host(scores), request.queries, request.threads)
                results = tuple(map(device.put, self.terms(request._replace(scores=checked))))
        return Terms(*results)

    def _invalid_terms(self, terms: Terms, queries: Queries) -> ValueError:
        first = tuple(np.argwhere(~is_valid(terms.grad, terms.hess))[0])
        return ValueError(
            f"{self!r} gave gradient {terms.grad[first]:g} and Hessian {terms.hess[first]:g} in "
            f"{queries.name_of(first[0])}. Both must be finite, and the Hessian not negative. "
            "Rescale huge labels, scores or weights; test your own loss with check_objective."
        )

    @cached_property
    def _cache(self) -> QueryCache:
        return QueryCache()


def user_request(
    objective: Objective,
    y: Column,
    scores: Column,
    group: "Column | None",
    qid: "Column | None",
    weight: "Column | None",
) -> Request:
    """Check the arguments of `Objective.gradients`, and arrange them by query."""
    check_aligned(y=y, scores=scores, qid=qid, weight=weight)
    threads = Threads(objective.n_jobs)
    queries = objective._cache.queries(y, group, weight, threads, qid=qid)
    cleaned = clean_scores(objective, scores, queries, threads)
    return Request(queries, queries.arrange(cleaned), threads)


def clean_scores(
    objective: Objective, scores: Column, queries: Queries, threads: Threads
) -> np.ndarray:
    """Return scores as finite float64. Those on a GPU stay there, and are checked later."""
    n_dimensions = objective.score_dimensions
    if is_on_device(scores):
        cleaned = device_of(scores).put_scores(scores)
        if n_dimensions == 1 and cleaned.shape[1:] == (1,):
            cleaned = cleaned[:, 0]
        if cleaned.ndim == n_dimensions and len(cleaned) == queries.n_rows:
            return cleaned
    return finite_scores(scores, queries.n_rows, n_dimensions, threads)


def _device_objective(
    queries: Queries,
    objective: Objective,
    device: Device,
    shape: tuple[int, ...],
    score_dtype: np.dtype,
    precise: bool,
) -> DeviceObjective | None:
    try:
        plan = DevicePlan(device, queries, shape, score_dtype, precise)
        objective.add_to_plan(plan, 1.0)
    except NotOnDevice as reason:
        warn_of_fallback(objective, reason)
        return None
    return plan.finish()


def _weights_as(queries: Queries, dtype: type) -> np.ndarray | None:
    return None if queries.weights is None else np.asarray(queries.weights, dtype)


def _warn_if_nothing_to_learn(queries: Queries) -> None:
    if not queries.has_different_labels.any():
        warnings.warn(
            "No query has two different labels, so there is no order to learn. "
            "Check the labels and the groups.",
            stacklevel=2,
        )
