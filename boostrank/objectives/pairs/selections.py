"""Pair selections: which pairs of a query are visited."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from boostrank.core.label_order import ideal_ranking
from boostrank.core.queries import Queries
from boostrank.core.runtime.jit import Function, part
from boostrank.core.runtime.noise import add_logistic_noise, random_bits, uniform
from boostrank.core.simd.lanes import WIDTH
from boostrank.core.simd.ranking import rank_rows
from boostrank.core.value import Value

EVERY_RANK = 2**62
FINISHED = -1
_NEGLIGIBLE = 1e-8  # Below float32's resolution beside the first pair's weight.


class Listing(NamedTuple):
    """One query, and room for as many pairs as it has rows. Rows count from its start."""

    query: int
    start: int
    scores: np.ndarray
    levels: np.ndarray
    order: np.ndarray
    stream: np.uint64
    winners: np.ndarray
    losers: np.ndarray
    weights: np.ndarray
    spare_integers: np.ndarray  # two rows
    spare_doubles: np.ndarray  # three rows


@part
def _list_pair(listing: Listing, count: int, one: int, other: int, weight: float) -> int:
    """Append a pair unless its labels are equal, and return the new count."""
    lead = listing.levels[one] - listing.levels[other]
    listing.winners[count] = one if lead > 0 else other
    listing.losers[count] = other if lead > 0 else one
    listing.weights[count] = weight
    return count + (lead != 0)


class Selection(Value):
    """All pairs that touch the top ``depth`` ranks, and any others that ``pick`` lists.

    ``pick(data, listing, turn)`` is called with turns 0, 1, ... It returns how many pairs it has
    listed, or `FINISHED`.
    """

    pick: ClassVar[Function | None] = None
    is_random: ClassVar[bool] = False

    @property
    def depth(self) -> int:
        return 0

    def data(self, queries: Queries) -> tuple[Any, ...]:
        """Return the first argument of ``pick``."""
        return ()


class TopK(Selection):
    """Pairs with at least one row in the current top ``k``. None means all pairs."""

    k: int | None = 30

    @property
    def depth(self) -> int:
        return self.k or EVERY_RANK


class AllPairs(Selection):
    """Every pair of rows with different labels."""

    @property
    def depth(self) -> int:
        return EVERY_RANK


class LambdaEx(TopK):
    """`TopK`, plus all pairs of rows that belong in the ideal top ``k`` but are ranked below it.

    Among rows whose label ties at the cut-off, the better ranked belong. From Lambda-eX
    (Marcuzzi et al. 2023).
    """

    def data(self, queries: Queries) -> tuple[Any, ...]:
        return (self.depth,)

    @staticmethod
    def pick(data: Any, listing: Listing, turn: int) -> int:
        (k,), n = data, len(listing.scores)
        if n <= k:
            return FINISHED
        missed, visited = listing.spare_integers[0], listing.spare_integers[1]
        if turn == 0:
            _find_missed(listing.levels, listing.order, k, missed)
            visited[:n] = 0
        row, count = missed[turn], 0
        if row == FINISHED:
            return FINISHED
        visited[row] = 1
        for other in listing.order[k:n]:
            if not visited[other]:
                count = _list_pair(listing, count, row, other, 1.0)
        return count


@part
def _find_missed(levels: np.ndarray, order: np.ndarray, k: int, missed: np.ndarray) -> None:
    n = len(levels)
    cutoff, vacancies, count = 0, k, 0
    for level in levels:
        if level > n - k:
            vacancies -= 1
        else:
            cutoff = max(cutoff, level)
    for place in range(n):
        level = levels[order[place]]
        vacancies -= level == cutoff
        if place >= k and (level > cutoff or (level == cutoff and vacancies >= 0)):
            missed[count] = order[place]
            count += 1
    missed[count] = FINISHED


class SampledPairs(Selection):
    """Each round, every row draws ``per_row`` partners among those with another label.

    Pairs are weighted so that the expected gradient is that of `AllPairs`.
    """

    per_row: int = 8

    is_random: ClassVar[bool] = True

    def data(self, queries: Queries) -> tuple[Any, ...]:
        return self.per_row, queries.derived(ideal_ranking).rows

    @staticmethod
    def pick(data: Any, listing: Listing, turn: int) -> int:
        (per_row, by_label), start, n = data, listing.start, len(listing.scores)
        if turn == per_row:
            return FINISHED
        count = 0
        n_higher = 0
        n_equal = 0
        for place in range(n):
            row = by_label[start + place] - start
            if place == n_higher + n_equal:  # The first row of the next label
                n_higher = place
                n_equal = n - place - listing.levels[row]
            n_candidates = n - n_equal
            if n_candidates == 0:  # Only explicit pairs bring a query of one label here.
                break
            draw = int(uniform(listing.stream, turn * n + place) * n_candidates)
            if draw >= n_higher:
                draw += n_equal
            other = by_label[start + draw] - start
            count = _list_pair(listing, count, row, other, n_candidates / (2 * per_row))
        return count


class NoisyNeighbours(Selection):
    """YetiRank's pairs: neighbours in ``draws`` rankings of the scores plus logistic noise.

    Neighbours at ranks ``t`` and ``t + 1`` weigh ``decay**(t - 1)`` times their difference in
    label, averaged over the draws.
    """

    draws: int = 10
    decay: float = 0.85

    is_random: ClassVar[bool] = True

    def data(self, queries: Queries) -> tuple[Any, ...]:
        return self.draws, self.decay, queries.labels

    @staticmethod
    def pick(data: Any, listing: Listing, turn: int) -> int:
        (draws, decay, labels), n = data, len(listing.scores)
        if turn == draws:
            return FINISHED
        noisy, order = listing.spare_doubles[2], listing.spare_integers[0]
        add_logistic_noise(listing.scores, 1.0, random_bits(listing.stream, turn), noisy)
        rank_rows(noisy[:n], listing.spare_integers, listing.spare_doubles)
        labels, count, importance = labels[listing.start :], 0, 1.0
        for place in range(n - 1):
            one, other = order[place], order[place + 1]
            weight = importance * abs(labels[one] - labels[other]) / draws
            count = _list_pair(listing, count, one, other, weight)
            importance *= decay
            if importance < _NEGLIGIBLE:
                break
        return count


def pick_given(pairs: Any, listing: Listing, turn: int) -> int:
    """List a query's explicit `RowPairs`, as many at a time as there is room for."""
    room = len(listing.winners) - WIDTH
    first = pairs.offsets[listing.query] + turn * room
    count = min(room, pairs.offsets[listing.query + 1] - first)
    winners, losers, weights = pairs.winners[first:], pairs.losers[first:], pairs.weights[first:]
    for index in range(count):
        listing.winners[index], listing.losers[index] = winners[index], losers[index]
        listing.weights[index] = weights[index]
    return count if count > 0 else FINISHED
