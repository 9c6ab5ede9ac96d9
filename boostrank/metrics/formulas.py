"""What is computed for one ranked query.

Each formula walks the ranking a tie at a time, and returns the exact mean over all orders of the
tied rows. A tie covers the places ``first:end``. Where ties are not averaged, every row is a tie of
its own.
"""

from typing import NamedTuple

import numpy as np

from boostrank.core.label_order import add_at_level, sum_below_level
from boostrank.core.runtime.jit import inlined

# ERR stops once the share of readers left is too small to change a float64 sum.
_FEWEST_READERS = 1e-18
_LOG_OF_FEWEST_READERS = -40


class RankedQuery(NamedTuple):
    """One query, best row first."""

    rows: np.ndarray
    scores: np.ndarray  # The scores of those rows.
    values: np.ndarray  # For every row of the dataset, its gain, relevance or the like.
    depth: int  # How many places count.
    averages_ties: bool
    discounts: np.ndarray  # By place.
    scratch: np.ndarray  # Work space, which is longer than the query.


@inlined
def _tie(query: RankedQuery, first: int) -> tuple[int, float]:
    """Return the place after the tie that starts at ``first``, and the sum of its values."""
    end = first + 1
    total = float(query.values[query.rows[first]])
    if query.averages_ties:
        while end < len(query.rows) and query.scores[end] == query.scores[first]:
            total += query.values[query.rows[end]]
            end += 1
    return end, total


def discounted_sum(query: RankedQuery) -> float:
    """Return DCG; or, with every discount 1, the number of relevant rows found."""
    total = 0.0
    first = 0
    while first < query.depth:
        end, tie_total = _tie(query, first)
        if end == first + 1:  # Most rows tie with none, and a division is slow.
            total += tie_total * query.discounts[first]
        else:
            for place in range(first, min(end, query.depth)):
                total += tie_total / (end - first) * query.discounts[place]
        first = end
    return total


def first_hit(query: RankedQuery) -> float:
    """Return the first relevant row's discount: the reciprocal rank, or 1 for the hit rate."""
    first = 0
    while first < query.depth:
        end, n_relevant = _tie(query, first)
        if n_relevant > 0:
            latest_place = end - int(n_relevant)  # With the relevant rows last in their tie.
            expected = 0.0
            chance_of_none_yet = 1.0
            for place in range(first, min(latest_place + 1, query.depth)):
                chance_here = n_relevant / (end - place)
                expected += chance_of_none_yet * chance_here * query.discounts[place]
                chance_of_none_yet *= 1 - chance_here
            return expected
        first = end
    return 0.0


def precision_sum(query: RankedQuery) -> float:
    """Return the sum of the precisions at the relevant rows."""
    total = 0.0
    n_found = 0.0
    first = 0
    while first < query.depth:
        end, n_relevant = _tie(query, first)
        if n_relevant > 0:
            size = end - first
            chance_relevant = n_relevant / size
            # If one place holds a relevant row, this is the chance that another place does too.
            chance_of_another = (n_relevant - 1) / max(size - 1, 1)
            for place in range(first, min(end, query.depth)):
                n_found_here = n_found + 1 + (place - first) * chance_of_another
                total += chance_relevant * n_found_here / (place + 1)
        n_found += n_relevant
        first = end
    return total


def threshold_precision_sum(query: RankedQuery) -> float:
    """Return scikit-learn's `precision_sum`, in which tied rows have the precision at their end."""
    total = 0.0
    n_found = 0.0
    first = 0
    while first < query.depth:
        end, n_relevant = _tie(query, first)
        n_found += n_relevant
        share_within_depth = (min(end, query.depth) - first) / (end - first)
        total += share_within_depth * n_relevant * n_found / end
        first = end
    return total


def expected_reciprocal_rank(query: RankedQuery) -> float:
    """Return ERR, where the values are the chances that a reader stops at each row."""
    passing = query.scratch
    total = 0.0
    readers = 1.0  # The share that reaches the tie.
    first = 0
    while first < query.depth and readers > _FEWEST_READERS:
        end, stop_chance_sum = _tie(query, first)
        if stop_chance_sum > 0:
            # At most exp(-n * mean stop chance) of the readers pass n rows. Following them no
            # further than that matters keeps a huge tie from taking quadratic time.
            n_until_none_left = 1 - _LOG_OF_FEWEST_READERS * (end - first) / stop_chance_sum
            n_within_depth = min(end, query.depth) - first
            n_places = int(min(n_within_depth, n_until_none_left))
            _fill_chances_of_passing(query, first, end, passing[: n_places + 1])
            for n in range(n_places):
                chance_of_stopping = passing[n] - passing[n + 1]
                total += readers * chance_of_stopping / (first + n + 1)
            readers *= passing[n_places]
        first = end
    return total


@inlined
def _fill_chances_of_passing(query: RankedQuery, first: int, end: int, passing: np.ndarray) -> None:
    """Set ``passing[n]`` to the chance of reading past ``n`` random rows of a tie."""
    # Start from the rows that stop nobody, and bring in the others one at a time.
    size = 0
    for row in query.rows[first:end]:
        if query.values[row] == 0:
            size += 1
    passing[:] = 1.0
    for row in query.rows[first:end]:
        if query.values[row] > 0:
            size += 1
            for n in range(min(size, len(passing) - 1), 0, -1):
                # The new row is among the n with chance n / size.
                with_row = n * (1 - query.values[row]) * passing[n - 1]
                without_row = (size - n) * passing[n]
                passing[n] = (without_row + with_row) / size


def pair_balance(query: RankedQuery) -> float:
    """Return the concordant pairs minus the discordant ones, where the values are label levels."""
    n_rows = len(query.rows)
    ranked_above = query.scratch  # A Fenwick tree that counts the earlier ties' rows by level.
    ranked_above[:n_rows] = 0
    balance = 0.0
    first = 0
    while first < n_rows:
        end, _ = _tie(query, first)
        for row in query.rows[first:end]:
            level = int(query.values[row])
            n_better = first - sum_below_level(ranked_above, level + 1)
            n_worse = sum_below_level(ranked_above, level)
            balance += n_better - n_worse
        for row in query.rows[first:end]:
            add_at_level(ranked_above, n_rows, int(query.values[row]), 1.0)
        first = end
    return balance


def untied_pairs(query: RankedQuery) -> float:
    """Return the number of pairs whose rows are not in one tie."""
    n_pairs = 0.0
    first = 0
    while first < len(query.rows):
        end, _ = _tie(query, first)
        n_pairs += first * (end - first)  # Each tied row with each row above the tie.
        first = end
    return n_pairs


def rank_projection(query: RankedQuery) -> float:
    """Return the values' dot product with the scores' centred ranks, over those ranks' norm."""
    n_rows = len(query.rows)
    product = 0.0
    squared_norm = 0.0
    first = 0
    while first < n_rows:
        end, tie_total = _tie(query, first)
        centred_rank = (n_rows - first - end) / 2  # A tie's mean rank, counted up from the middle
        product += tie_total * centred_rank
        squared_norm += (end - first) * centred_rank**2
        first = end
    return product / np.sqrt(squared_norm) if squared_norm > 0 else 0.0


def softmax_loss(query: RankedQuery) -> float:
    """Return the sum of each value times minus the log of its row's share of the softmax."""
    best = query.scores[0]
    exp_sum = 0.0
    value_sum = 0.0
    shortfall = 0.0
    for place, row in enumerate(query.rows):
        exp_sum += np.exp(query.scores[place] - best)
        if query.values[row] > 0:
            value_sum += query.values[row]
            shortfall += query.values[row] * (best - query.scores[place])
    return value_sum * np.log(exp_sum) + shortfall
