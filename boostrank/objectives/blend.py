"""A weighted sum of objectives."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import field
from typing import NamedTuple

import numpy as np

from boostrank.core.checks import number
from boostrank.core.queries import Queries
from boostrank.core.runtime.jit import inlined
from boostrank.core.runtime.query_loop import for_each_stripe
from boostrank.objectives.base import LabelTotals, Objective, Request, Terms
from boostrank.objectives.cuda.plan import DevicePlan
from boostrank.objectives.start_score import Parts


class Blend(Objective):
    """A weighted sum of objectives.

    Parameters
    ----------
    parts : sequence of (Objective, float), or mapping
        Each objective with its weight, which must be above 0. `Multiclass` cannot be among them.
    n_jobs : int, optional
        The number of threads, for all the parts. By default it is the host's own number, or else
        every core.

    Examples
    --------
    >>> from boostrank import MSE, RankNet
    >>> Blend([(RankNet(), 1), (MSE(), 0.5)]).gradients([1, 0], [0, 0], group=[2])[0].tolist()
    [-1.0, 0.5]
    """

    parts: Iterable[tuple["Objective", float]] = field(kw_only=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        given = self.parts.items() if isinstance(self.parts, Mapping) else self.parts
        given = list(given) if isinstance(given, Iterable) else []
        if not given or not all(map(_is_weighted_objective, given)):
            raise TypeError(
                "Blend takes (objective, weight) pairs, such as [(LambdaRank(), 1), (MSE(), 0.1)], "
                f"and Multiclass cannot be among them. It was given {self.parts!r}."
            )
        self._set("parts", tuple((part, number("A weight", weight)) for part, weight in given))

    @property
    def by_query(self) -> bool:  # type: ignore[override]
        """Whether any part compares the rows of a query."""
        return any(part.by_query for part, _ in self.parts)

    @property
    def follows_ranks(self) -> bool:
        return any(part.follows_ranks for part, _ in self.parts)

    @property
    def takes_pairs(self) -> bool:
        return all(part.takes_pairs for part, _ in self.parts)

    @property
    def odds_scale(self) -> float:
        scales = {part.odds_scale for part, _ in self.parts}
        return scales.pop() if len(scales) == 1 else 1.0

    def calibrated_parts(self) -> Parts:
        return [
            (inner, weight * inner_weight)
            for part, weight in self.parts
            for inner, inner_weight in part.calibrated_parts()
        ]

    def as_true_loss(self) -> Objective:
        return self._with_each(lambda part: part.as_true_loss())

    def given_totals(self, totals: LabelTotals) -> Objective:
        return self._with_each(lambda part: part.given_totals(totals))

    def for_clicks(self, mean_propensity: float) -> Objective:
        return self._with_each(lambda part: part.for_clicks(mean_propensity))

    def _with_each(self, change: Callable[[Objective], Objective]) -> Objective:
        return Blend([(change(part), weight) for part, weight in self.parts], n_jobs=self.n_jobs)

    def derive(self, request: Request) -> Terms:
        queries = request.queries
        if queries.weights is None or queries.derived(_all_have_weight):
            return self._sum_of_parts(request)
        # Random draws depend on a query's number, which those of weight zero must not shift.
        weighted, rows = queries.derived(_weighted_part)
        held = None if request.held_scores is None else request.held_scores[rows]
        request_for_rows = request._replace(
            queries=weighted, scores=request.scores[rows], held_scores=held
        )
        terms = request.blank_terms()
        for result, computed in zip(terms, self._sum_of_parts(request_for_rows), strict=True):
            if len(result):
                result.fill(0)
                result[rows] = computed
        return terms

    def add_to_plan(self, plan: DevicePlan, share: float) -> None:
        plan.draw_numbers = np.cumsum(plan.queries.query_weights > 0) - 1  # As in `derive`
        for part, weight in self.parts:
            part.add_to_plan(plan, share * weight)

    def _sum_of_parts(self, request: Request) -> Terms:
        """Add the other parts to the first one's arrays. The first addition scales those too."""
        (first, sum_weight), *others = self.parts
        sums = first.derive(request)
        if not others:  # Adding nothing still applies the weight.
            _add(sums, sum_weight, sums, 0.0, request)
        for part, weight in others:
            _add(sums, sum_weight, part.derive(request), weight, request)
            sum_weight = 1.0
        return sums


class _Addition(NamedTuple):
    sums: Terms
    sum_weight: np.floating
    addend: Terms
    weight: np.floating


def _add(sums: Terms, sum_weight: float, addend: Terms, weight: float, request: Request) -> None:
    """Set ``sums`` to ``sum_weight * sums + weight * addend``."""
    job = _Addition(sums, request.dtype(sum_weight), addend, request.dtype(weight))
    for_each_stripe(_add_stripe, job, request.queries.n_rows, request.threads)


def _add_stripe(job: _Addition, stripe: int, start: int, stop: int, scratch: None) -> None:
    _add_array(job, job.sums.grad[start:stop], job.addend.grad[start:stop])
    _add_array(job, job.sums.hess[start:stop], job.addend.hess[start:stop])
    _add_array(job, job.sums.values[start:stop], job.addend.values[start:stop])


@inlined
def _add_array(job: _Addition, sums: np.ndarray, addend: np.ndarray) -> None:
    for row in range(len(sums)):
        sums[row] = job.sum_weight * sums[row] + job.weight * addend[row]


def _all_have_weight(queries: Queries) -> bool:
    return bool(queries.query_weights.all())


def _weighted_part(queries: Queries) -> tuple[Queries, np.ndarray]:
    """Return the queries whose weight is not zero, and the places of their rows among all."""
    return queries.without_zero_weight(), np.flatnonzero(queries.spread(queries.query_weights > 0))


def _is_weighted_objective(item: object) -> bool:
    if not isinstance(item, tuple | list) or len(item) != 2:
        return False
    objective, _ = item
    return isinstance(objective, Objective) and objective.score_dimensions == 1
