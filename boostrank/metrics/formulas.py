"""What is computed for one ranked query.

Each formula walks the ranking a tie at a time, and returns the exact mean over all orders of the
tied rows. Where ties are not averaged, every row is a tie of its own.
"""

from typing import Any, NamedTuple

import numpy as np

from boostrank.core.label_order import add_at_level, sum_below_level
from boostrank.core.runtime.jit import Function, part
from boostrank.core.runtime.query_loop import Scratch


class Ranked(NamedTuple):
    """One query, best row first. Only the first ``depth`` ranks earn anything."""

    rows: np.ndarray
    scores: np.ndarray
    values: np.ndarray  # What each of the dataset's rows is worth to this metric.
    depth: int
    averages_ties: bool
    discounts: np.ndarray
    spare: np.ndarray


def score_query(formula: Function) -> Function:
    """Fit a formula to the query loop."""

    def one_query(job: Any, query: int, start: int, stop: int, scratch: Scratch) -> None:
        ranking, values, depths, averages_ties, discounts, out = job
        rows, scores, spare = (
            ranking.rows[start:stop],
            ranking.scores[start:stop],
            scratch.doubles[0],
        )
        out[query] = formula(
            Ranked(rows, scores, values, depths[query], averages_ties, discounts, spare)
        )

    return one_query


@part
def _tie(ranked: Ranked, first: int) -> tuple[int, float]:
    """Return the place after the tie that starts at ``first``, and the sum of its values."""
    end, worth = first + 1, float(ranked.values[ranked.rows[first]])
    if ranked.averages_ties:
        while end < len(ranked.rows) and ranked.scores[end] == ranked.scores[first]:
            worth += ranked.values[ranked.rows[end]]
            end += 1
    return end, worth


def discounted_sum(ranked: Ranked) -> float:
    """DCG; or, with every discount 1, the number of relevant rows found."""
    first, earned = 0, 0.0
    while first < ranked.depth:
        end, worth = _tie(ranked, first)
        for place in range(first, min(end, ranked.depth)):
            earned += worth / (end - first) * ranked.discounts[place]
        first = end
    return earned


def first_hit(ranked: Ranked) -> float:
    """The discount of the first relevant row: the reciprocal rank, or 1 for the hit rate."""
    first = 0
    while first < ranked.depth:
        end, relevant = _tie(ranked, first)
        if relevant > 0:
            earned, none_yet = 0.0, 1.0
            for place in range(first, min(end - int(relevant) + 1, ranked.depth)):
                chance = relevant / (end - place)
                earned += none_yet * chance * ranked.discounts[place]
                none_yet *= 1 - chance
            return earned
        first = end
    return 0.0


def precision_sum(ranked: Ranked) -> float:
    """The sum of the precisions at relevant rows."""
    first, found, earned = 0, 0.0, 0.0
    while first < ranked.depth:
        end, relevant = _tie(ranked, first)
        if relevant > 0:
            size = end - first
            density = (relevant - 1) / max(size - 1, 1)  # Among a relevant row's companions.
            for place in range(first, min(end, ranked.depth)):
                earned += relevant / size * (found + 1 + (place - first) * density) / (place + 1)
        first, found = end, found + relevant
    return earned


def threshold_precision_sum(ranked: Ranked) -> float:
    """scikit-learn's `precision_sum`, in which tied rows share the precision at their end."""
    first, found, earned = 0, 0.0, 0.0
    while first < ranked.depth:
        end, relevant = _tie(ranked, first)
        share = (min(end, ranked.depth) - first) / (end - first)
        first, found = end, found + relevant
        earned += share * relevant * found / end
    return earned


def expected_reciprocal_rank(ranked: Ranked) -> float:
    """ERR, where values are the chances of stopping at each row."""
    first, reached, earned = 0, 1.0, 0.0
    while first < ranked.depth and reached > 1e-18:
        end, stopping = _tie(ranked, first)
        if stopping > 0:
            # Past this many of the tied rows, fewer than exp(-40) of readers are left.
            span = int(min(min(end, ranked.depth) - first, 1 + 40 * (end - first) / stopping))
            passes = ranked.spare
            _chances_of_passing(ranked, first, end, span, passes)
            for step in range(span):
                earned += reached * (passes[step] - passes[step + 1]) / (first + step + 1)
            reached *= passes[span]
        first = end
    return earned


@part
def _chances_of_passing(
    ranked: Ranked, first: int, end: int, span: int, passes: np.ndarray
) -> None:
    """For j up to ``span``, the chance of reading past j random rows of a tie."""
    size = 0
    for row in ranked.rows[first:end]:
        size += ranked.values[row] == 0
    passes[: span + 1] = 1.0
    for row in ranked.rows[first:end]:
        if ranked.values[row] > 0:
            size += 1
            for j in range(min(size, span), 0, -1):  # The new row is among the j, or it is not.
                with_row = j * (1 - ranked.values[row]) * passes[j - 1]
                passes[j] = ((size - j) * passes[j] + with_row) / size


def pair_balance(ranked: Ranked) -> float:
    """Pairs in the right order minus pairs in the wrong one, where values are label levels."""
    n, above = len(ranked.rows), ranked.spare
    above[:n] = 0
    first, balance = 0, 0.0
    while first < n:
        end, _ = _tie(ranked, first)
        for row in ranked.rows[first:end]:
            level = int(ranked.values[row])
            balance += first - sum_below_level(above, level + 1) - sum_below_level(above, level)
        for row in ranked.rows[first:end]:
            add_at_level(above, n, int(ranked.values[row]), 1.0)
        first = end
    return balance


def ordered_pairs(ranked: Ranked) -> float:
    """The number of pairs that are not tied."""
    first, pairs = 0, 0.0
    while first < len(ranked.rows):
        end, _ = _tie(ranked, first)
        pairs += first * (end - first)
        first = end
    return pairs
