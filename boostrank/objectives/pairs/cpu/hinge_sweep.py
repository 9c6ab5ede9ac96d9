"""All pairs of a hinge loss in O(n log n), for long queries.

Going down the ranking, the rivals that a row does not lead by the wanted margin are all those above
it and a few below it, so they form a window that only grows. Running sums by label level give the
count, mean and spread of the scores of its lower-labelled rivals in that window. Over the window a
hinge is at most quadratic, so its value at the mean margin gives the exact sums.

That finds each row's terms as a winner. Its terms as a loser come from the same sweep in a mirror:
from the bottom up, with scores negated and levels reversed.
"""

from boostrank.core.label_order import add_at_level, sum_below_level
from boostrank.core.runtime.jit import Function
from boostrank.core.simd.lane_moves import filled, is_double, lane
from boostrank.objectives.pairs.cpu.top_pairs import PairedQuery, TopScratch
from boostrank.objectives.pairs.losses import Odds

LONG_QUERY = 2048  # Below this, SIMD over all pairs is faster.
_JUST_UNDER_ONE = 1 - 2**-52  # Rounding must not lift a mean margin out of its window.
_AS_WINNERS = 1
_AS_LOSERS = -1


def sweep(loss: Function) -> Function:
    """Return a kernel that sweeps a query in one direction, and returns its pairs' total loss."""

    def one_direction(query: PairedQuery, sign: int, scratch: TopScratch) -> float:
        rows, grad, hess = query.columns
        scores = query.scores
        n_rows = len(scores)
        constants = query.options.loss
        (wanted,) = constants
        # Levels, like places, run from 0 to n_rows - 1, so one mirror serves both.
        origin = 0 if sign == _AS_WINNERS else n_rows - 1
        scratch.counts[:n_rows] = 0
        scratch.score_sums[:n_rows] = 0
        scratch.square_sums[:n_rows] = 0
        n_in_window = 0
        total_loss = 0.0
        for step in range(n_rows):
            place = origin + sign * step
            score = sign * (scores[place] - scores[0])
            while n_in_window < n_rows:
                rival = origin + sign * n_in_window
                rival_score = sign * (scores[rival] - scores[0])
                if score - rival_score >= wanted:
                    break
                rival_level = origin + sign * int(rows.level[rival])
                add_at_level(scratch.counts, n_rows, rival_level, 1.0)
                add_at_level(scratch.score_sums, n_rows, rival_level, rival_score)
                if is_double(grad):
                    add_at_level(scratch.square_sums, n_rows, rival_level, rival_score**2)
                n_in_window += 1

            level = origin + sign * int(rows.level[place])
            n_pairs = sum_below_level(scratch.counts, level)
            if n_pairs == 0:
                continue
            mean_rival = sum_below_level(scratch.score_sums, level) / n_pairs
            margin = filled(min(score - mean_rival, wanted * _JUST_UNDER_ONE), scores)
            no_odds = Odds(margin, margin)  # A hinge does not read them.
            value, slope, curvature = loss(constants, margin, no_odds)
            grad[place] += sign * n_pairs * lane(slope, 0)
            hess[place] += n_pairs * lane(curvature, 0)
            if is_double(grad):
                # The plain hinge reports a curvature that it does not have, so find the true one.
                _, slope_before, _ = loss(constants, margin - 1, no_odds)
                true_curvature = lane(slope - slope_before, 0)
                squares = sum_below_level(scratch.square_sums, level)
                squared_deviations = squares - n_pairs * mean_rival**2
                total_loss += n_pairs * lane(value, 0) + 0.5 * true_curvature * squared_deviations
        return total_loss

    return one_direction


def sweep_long_queries(one_direction: Function, top_pairs: Function) -> Function:
    """Sweep long queries, which must be ranked by their scores. Leave others to ``top_pairs``."""

    def visit(query: PairedQuery, depth: int, scratch: TopScratch) -> tuple[float, float]:
        if depth < LONG_QUERY:
            return top_pairs(query, depth, scratch)
        total_loss = 0.0
        for sign in (_AS_LOSERS, _AS_WINNERS):
            total_loss = one_direction(query, sign, scratch)  # Either direction sees every pair.
        return total_loss, 0.0  # Only a weighted objective needs the total slope.

    return visit
