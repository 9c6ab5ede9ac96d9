"""What every objective shares: the host callback, weights and the checks on results."""

import warnings
from copy import copy
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from boostrank.core.alignment import check_aligned
from boostrank.core.callbacks import traps
from boostrank.core.callbacks.host_call import HostCall, QueryCache
from boostrank.core.checks import finite_array
from boostrank.core.cuda.arrays import is_on_device, on_host
from boostrank.core.cuda.device import Device, device_of, working_beside
from boostrank.core.cuda.fallback import NotOnDevice, warn_of_fallback
from boostrank.core.queries import Queries
from boostrank.core.runtime.threads import Threads
from boostrank.core.value import Value
from boostrank.objectives.cuda.plan import DeviceObjective, Plan
from boostrank.objectives.native_start import started_gradients
from boostrank.objectives.start_score import Parts, best_constant, target_sums

Gradients = tuple[np.ndarray, np.ndarray]


class Terms(NamedTuple):
    """Per-row results. A query's loss is the sum of its rows' ``values``, which may be empty."""

    grad: np.ndarray
    hess: np.ndarray
    values: np.ndarray


class Request(NamedTuple):
    """One evaluation of an objective, on scores in query order that `clean` returned."""

    queries: Queries
    scores: np.ndarray
    threads: Threads
    precise: bool = False  # Work in float64, and compute the loss too.
    held_scores: np.ndarray | None = None  # Ranks and random draws follow these, if given.

    @property
    def dtype(self) -> type:
        return np.float64 if self.precise else np.float32

    @property
    def ranked_by(self) -> np.ndarray:
        return self.scores if self.held_scores is None else self.held_scores

    def blank_terms(self) -> Terms:
        """Allocate results. Only ``values`` starts at zero."""
        n_rows = self.queries.n_rows
        both: np.ndarray = np.empty((2, n_rows), self.dtype)
        return Terms(both[0], both[1], np.zeros(n_rows if self.precise else 0))


class LabelTotals(NamedTuple):
    """Sums over a whole training set, which add up across the machines that hold it."""

    n_queries: float
    n_rows: float
    labels: float
    squares: float

    @classmethod
    def of(cls, queries: Queries) -> "LabelTotals":
        return cls(
            len(queries), queries.n_rows, queries.labels.sum(), np.square(queries.labels).sum()
        )


class Objective(Value):
    """Base of all objectives. Pass one to LightGBM or XGBoost, or call `gradients`.

    Parameters
    ----------
    n_jobs : int, optional
        Threads to use. By default LightGBM's ``num_threads``, or else every core.
    """

    n_jobs: int | None = None

    by_query: ClassVar[bool] = True
    score_dimensions: ClassVar[int] = 1
    scores_log_odds: ClassVar[bool] = True

    @property
    def follows_ranks(self) -> bool:
        """Whether the loss itself changes with the current ranking or with random draws."""
        return False

    @property
    def takes_pairs(self) -> bool:
        """Whether it learns from explicit preference pairs."""
        return False

    def calibrated_parts(self) -> Parts:
        """Return the terms of the loss that give scores a level, each with its weight."""
        return []

    def start_score(self, queries: Queries, n_outputs: int = 1) -> np.ndarray:
        """Return the constant score with the least loss: a scalar, or one value for each class.

        It is 0 for an objective that only compares rows.
        """
        parts = self.calibrated_parts()
        if not parts:
            return np.zeros(())
        return best_constant(parts, target_sums(parts, queries, n_outputs))

    def as_true_loss(self) -> "Objective":
        """Return the closest objective whose gradient is that of its loss, ranks held fixed."""
        return self

    def given_totals(self, totals: LabelTotals) -> "Objective":
        """Return the objective with whatever it would read from the whole dataset fixed."""
        return self

    def for_clicks(self, mean_propensity: float) -> "Objective":
        """Return the objective to use when log-propensities are added to the scores."""
        if not self.scores_log_odds:
            raise ValueError(
                f"{self!r} cannot be corrected for position, since its scores are not log-odds. "
                'Use "auto", a pair objective, ListNet or Logistic.'
            )
        return self

    def __call__(self, first: Any, second: Any, weight: Any = None, group: Any = None) -> Gradients:
        """Serve as a host's callback. `LGBMRanker` passes groups only to exactly four arguments."""
        call = HostCall.read(first, second, weight, group)
        traps.check_training(call, by_query=self.by_query, debiased=False)
        queries = self._cache.of_call(call, self.n_jobs)
        gradients_at = partial(self.for_host, queries)
        return started_gradients(call, second, self.calibrated_parts(), queries, gradients_at)

    def for_host(self, queries: Queries, scores: Any, host: str) -> Gradients:
        """Return gradients for a host's scores, which are in query order."""
        terms = self.terms(
            Request(queries, self.clean(scores, queries), Threads(self.n_jobs, host))
        )
        if self.by_query and queries.pairs is None:
            queries.derived(_warn_if_nothing_to_learn)
        return terms.grad, terms.hess

    def gradients(
        self, y: Any, scores: Any, *, group: Any = None, qid: Any = None, weight: Any = None
    ) -> Gradients:
        """Return each row's gradient and Hessian as float32, in the order given.

        For scores on a GPU, they are computed there and returned as CuPy arrays.

        Parameters
        ----------
        y, scores : array-like
            One label and one score per row.
        group : array-like, optional
            The size of each query, for rows that are in query order.
        qid : array-like, optional
            Instead of ``group``, one query id per row, of any type and in any order.
        weight : array-like, optional
            Multiplies each row's finished gradient and Hessian.
        """
        with working_beside(scores):
            request = self.request(y, scores, group, qid, weight)
            grad, hess, _ = self.terms(request)
            return request.queries.restore(grad), request.queries.restore(hess)

    def loss(
        self, y: Any, scores: Any, *, group: Any = None, qid: Any = None, weight: Any = None
    ) -> float:
        """Return the loss summed over queries. The arguments are those of `gradients`.

        Pair weights and normalisations that depend on the scores are held at their current values.
        Except for pointwise objectives, weights must be constant within each query.
        """
        with working_beside(scores):
            request = self.request(y, scores, group, qid, weight)._replace(precise=True)
            return float(self.terms(request).values.sum())

    def request(self, y: Any, scores: Any, group: Any, qid: Any, weight: Any) -> Request:
        """Check and arrange a user's arguments."""
        check_aligned(y=y, scores=scores, qid=qid, weight=weight)
        queries = self._cache.queries(y, group, weight, qid)
        return Request(queries, queries.arrange(self.clean(scores, queries)), Threads(self.n_jobs))

    def clean(self, scores: Any, queries: Queries) -> np.ndarray:
        """Return scores as finite float64. Those on a GPU stay there, and are checked later."""
        if is_on_device(scores):
            scores = device_of(scores).put_scores(scores)
            if self.score_dimensions == 1 and scores.shape[1:] == (1,):
                scores = scores[:, 0]
            if scores.ndim == self.score_dimensions and len(scores) == queries.n_rows:
                return scores
        return finite_array("Scores", scores, queries.n_rows, self.score_dimensions)

    def terms(self, request: Request) -> Terms:
        """Return weighted, checked results in query order."""
        queries = request.queries
        if self.by_query:
            queries.require_groups(self)
        if queries.pairs is not None and not self.takes_pairs:
            raise ValueError(f"{self!r} would ignore the pairs. Use RankNet or RankSVM.")
        if request.precise and self.by_query:
            queries.derived(Queries.even_weights)
        if is_on_device(request.scores):
            return self._terms_on_device(request)
        terms = self.derive(request)
        if queries.weights is not None:
            weights = queries.derived(_weights_as, request.dtype)
            for result in terms if request.precise else terms[:2]:
                np.multiply(result.T, weights, out=result.T)
        self._check(terms, queries)
        return terms

    def derive(self, request: Request) -> Terms:
        """Return unweighted results. Each objective implements this."""
        raise NotImplementedError

    def add_to_plan(self, plan: Plan, share: float) -> None:
        """Add the steps by which a GPU computes ``share`` times what `derive` returns."""
        raise NotOnDevice("it has no GPU driver")

    def _terms_on_device(self, request: Request) -> Terms:
        scores = request.scores
        device = device_of(scores)
        with device.active():
            # The queries keep the key, so it is a copy that does not keep the queries in turn.
            key = copy(self), device, scores.shape, scores.dtype, request.precise
            compute = request.queries.derived(_device_objective, *key)
            results = None if compute is None else compute(scores)
            if results is None:  # Where the GPU found a fault, the CPU finds it too, and names it.
                checked = self.clean(on_host(scores), request.queries)
                results = tuple(map(device.put, self.terms(request._replace(scores=checked))))
        return Terms(*results)

    def _check(self, terms: Terms, queries: Queries) -> None:
        grad, hess, _ = terms
        if np.isfinite([grad.min(), grad.max(), hess.max()]).all() and hess.min() >= 0:
            return
        where = tuple(np.argwhere(~(np.isfinite(grad) & np.isfinite(hess) & (hess >= 0)))[0])
        raise ValueError(
            f"{self!r} gave gradient {grad[where]:g} and Hessian {hess[where]:g} in "
            f"{queries.name_of(where[0])}. Both must be finite, and the Hessian not negative. "
            "Rescale huge labels, scores or weights; test your own loss with check_objective."
        )

    @cached_property
    def _cache(self) -> QueryCache:
        return QueryCache()


def _device_objective(
    queries: Queries,
    objective: Objective,
    device: Device,
    shape: tuple[int, ...],
    score_dtype: np.dtype,
    precise: bool,
) -> DeviceObjective | None:
    try:
        plan = Plan(device, queries, shape, score_dtype, precise)
        objective.add_to_plan(plan, 1.0)
    except NotOnDevice as reason:
        warn_of_fallback(objective, reason)
        return None
    return plan.finish()


def _weights_as(queries: Queries, dtype: type) -> np.ndarray:
    return np.asarray(queries.weights, dtype)


def _warn_if_nothing_to_learn(queries: Queries) -> None:
    if not queries.has_contrast.any():
        warnings.warn(
            "No query has two different labels, so there is no order to learn. "
            "Check the labels and the groups.",
            stacklevel=2,
        )
