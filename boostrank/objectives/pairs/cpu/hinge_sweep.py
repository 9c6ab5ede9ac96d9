"""All pairs of a hinge loss in O(n log n), for long queries.

The pairs that fall short of the margin are those whose scores are close enough, so in score order
they form a window that only grows. Running sums by label level turn that window into the count,
mean and spread of each row's margins. Over that window a hinge is at most quadratic, so its value
at the mean margin gives the exact sums.
"""

from boostrank.core.label_order import add_at_level, sum_below_level
from boostrank.core.runtime.jit import Function
from boostrank.core.runtime.query_loop import Scratch
from boostrank.core.simd.lane_moves import filled, is_double, lane
from boostrank.objectives.pairs.cpu.loop import PairJob, Work

_JUST_UNDER_ONE = 1 - 2**-52  # Rounding must not lift a mean margin out of its window.
LONG_QUERY = 2048  # Below this, SIMD over all pairs is faster.


def sweep_long_queries(loss: Function, visit_all: Function) -> Function:
    """Sweep long queries, which must be ranked by their scores. Leave others to ``visit_all``."""

    def visit(job: PairJob, work: Work, depth: int, scratch: Scratch) -> tuple[float, float]:
        if depth < LONG_QUERY:
            return visit_all(job, work, depth, scratch)
        n, wanted, levels, ranked = work.n, job.loss[0], work.rows.level, scratch.doubles[0]
        counts, sums, squares = scratch.doubles[1], scratch.doubles[2], scratch.doubles[3]
        losses, best = 0.0, ranked[0]
        for sign in (
            1,
            -1,
        ):  # Each row as the winner; then, with everything mirrored, as the loser.
            origin, entered = (0 if sign > 0 else n - 1), 0
            scratch.doubles[1:4, :n] = 0
            for step in range(n):
                place = origin + sign * step
                score = sign * (ranked[place] - best)
                while entered < n:
                    other = origin + sign * entered
                    rival = sign * (ranked[other] - best)
                    if score - rival >= wanted:
                        break
                    level = origin + sign * int(levels[other])
                    add_at_level(counts, n, level, 1.0)
                    add_at_level(sums, n, level, rival)
                    if is_double(levels):
                        add_at_level(squares, n, level, rival * rival)
                    entered += 1
                level = origin + sign * int(levels[place])
                count = sum_below_level(counts, level)
                if count == 0:
                    continue
                mean = sum_below_level(sums, level) / count
                margin = filled(min(score - mean, wanted * _JUST_UNDER_ONE), ranked)
                value, slope, curvature = loss(job.loss, margin, margin)
                work.grad[place] += sign * count * lane(slope, 0)
                work.hess[place] += count * lane(curvature, 0)
                if is_double(levels) and sign > 0:
                    scatter = sum_below_level(squares, level) - count * mean * mean
                    bend = lane(loss(job.loss, margin - 1, margin)[1] - slope, 0)
                    losses += count * lane(value, 0) - 0.5 * bend * scatter
        return losses, 0.0

    return visit
