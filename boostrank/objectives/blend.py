"""A weighted sum of objectives."""

from collections.abc import Callable, Mapping
from dataclasses import field
from typing import Any

import numpy as np

from boostrank.core.checks import number
from boostrank.core.queries import Queries
from boostrank.objectives.base import LabelTotals, Objective, Request, Terms
from boostrank.objectives.cuda.plan import Plan
from boostrank.objectives.start_score import Parts


class Blend(Objective):
    """A weighted sum of objectives, given as ``(objective, weight)`` pairs or as a mapping.

    The blend's ``n_jobs`` applies to all of them.

    Examples
    --------
    >>> from boostrank import MSE, RankNet
    >>> Blend([(RankNet(), 1), (MSE(), 0.5)]).gradients([1, 0], [0, 0], group=[2])[0].tolist()
    [-1.0, 0.5]
    """

    parts: Any = field(kw_only=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        given = list(self.parts.items() if isinstance(self.parts, Mapping) else self.parts)
        if not given or not all(map(_is_weighted_objective, given)):
            raise TypeError(
                "Blend takes (objective, weight) pairs, such as [(LambdaRank(), 1), (MSE(), 0.1)], "
                f"and Multiclass cannot be among them. It was given {self.parts!r}."
            )
        self._set("parts", tuple((part, number("A weight", weight)) for part, weight in given))

    @property
    def by_query(self) -> bool:  # type: ignore[override]
        return any(part.by_query for part, _ in self.parts)

    @property
    def follows_ranks(self) -> bool:
        return any(part.follows_ranks for part, _ in self.parts)

    @property
    def takes_pairs(self) -> bool:
        return all(part.takes_pairs for part, _ in self.parts)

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
        if queries.weights is None or queries.query_weights.all():
            return self._sum_of_parts(request)
        # Random draws depend on a query's number, which those of weight zero must not shift.
        counted, rows = queries.derived(_weighted_part)
        held = None if request.held_scores is None else request.held_scores[rows]
        partial = request._replace(queries=counted, scores=request.scores[rows], held_scores=held)
        terms = request.blank_terms()
        for result, computed in zip(terms, self._sum_of_parts(partial), strict=True):
            if len(result):
                result.fill(0)
                result[rows] = computed
        return terms

    def add_to_plan(self, plan: Plan, share: float) -> None:
        plan.draw_numbers = np.cumsum(plan.queries.query_weights > 0) - 1  # As in `derive`
        for part, weight in self.parts:
            part.add_to_plan(plan, share * weight)

    def _sum_of_parts(self, request: Request) -> Terms:
        sums, *others = (_scaled(part.derive(request), weight) for part, weight in self.parts)
        for terms in others:
            for result, addend in zip(sums, terms, strict=True):
                result += addend
        return sums


def _weighted_part(queries: Queries) -> tuple[Queries, np.ndarray]:
    """Return the queries whose weight is not zero, and the places of their rows among all."""
    return queries.with_weight(), np.flatnonzero(queries.spread(queries.query_weights > 0))


def _is_weighted_objective(item: Any) -> bool:
    is_pair = isinstance(item, tuple | list) and len(item) == 2
    return is_pair and isinstance(item[0], Objective) and item[0].score_dimensions == 1


def _scaled(terms: Terms, weight: float) -> Terms:
    if weight != 1:
        for result in terms:
            np.multiply(result, weight, out=result)
    return terms
