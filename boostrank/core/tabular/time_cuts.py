"""Cut whole queries at a time, so that every training row is earlier than every test row.

Times are ranks, as `time_ranks` gives them. A *cut* is the earliest time that may be tested. A
query that starts before a cut, and ends at it or later, *spans* it and fits neither side.
"""

from typing import NamedTuple, Self

import numpy as np

from boostrank.core.tabular.splits import RandomGenerator, count_held_out

# The fixes that the splitters' messages offer.
FOR_LASTING_QUERIES = (
    "If a query lasts throughout, as a user does, give each period its own id, as in "
    'frame[["user", "week"]].'
)
FOR_RETURNING_GROUPS = "To test on groups that return, leave out groups=."


class Spans(NamedTuple):
    """The time of each query's first row and of its last."""

    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def of(cls, query_of_row: np.ndarray, n_queries: int, times: np.ndarray) -> Self:
        """Find the spans of queries that are numbered from 0."""
        starts = np.full(n_queries, len(times))
        ends = np.zeros(n_queries, np.int64)
        np.minimum.at(starts, query_of_row, times)
        np.maximum.at(ends, query_of_row, times)
        return cls(starts, ends)


class _Cuts(NamedTuple):
    """The cuts that leave a query on each side, from the earliest, and their counts of queries."""

    times: np.ndarray
    n_after: np.ndarray
    n_spanning: np.ndarray

    @classmethod
    def of(cls, spans: Spans) -> Self:
        times, n_started = np.unique(np.sort(spans.starts), return_index=True)
        n_ended = np.searchsorted(np.sort(spans.ends), times)
        is_possible = n_ended > 0
        n_after = len(spans.starts) - n_started
        n_spanning = n_started - n_ended
        return cls(times[is_possible], n_after[is_possible], n_spanning[is_possible])

    def best(self, n_wanted: int, slack: float, among: slice = slice(None)) -> int:
        """Return the index of the cut that comes closest to having so many queries after it.

        It may miss by up to ``slack`` queries, if at least as many then no longer span it. So a
        cut through the queries of one week moves to the week's edge.
        """
        indices = np.arange(len(self.times))[among]
        misses = np.abs(self.n_after[among] - n_wanted)
        is_near = misses <= max(slack, misses.min())
        indices = indices[is_near]
        n_spanning = self.n_spanning[indices]
        return int(indices[np.lexsort([n_spanning, misses[is_near] + n_spanning])[0]])


def latest_queries(spans: Spans, fraction: float) -> tuple[np.ndarray, np.ndarray]:
    """Mark the queries to train on, and the latest share to test on, with all that tie."""
    n_queries = len(spans.starts)
    first_start = np.sort(spans.starts)[-count_held_out(fraction, n_queries)]
    n_wanted = np.count_nonzero(spans.starts >= first_start)
    cuts = _Cuts.of(spans)
    if not len(cuts.times):
        raise _no_cut_error()
    slack = min(n_wanted, n_queries - n_wanted) / 2
    cut = cuts.times[cuts.best(int(n_wanted), slack)]
    return spans.ends < cut, spans.starts >= cut


def latest_groups(
    spans: Spans, group_of_query: np.ndarray, fraction: float, rng: RandomGenerator
) -> tuple[np.ndarray, np.ndarray]:
    """Mark earlier queries to train on, and later queries of other groups to test on.

    The share of the groups whose queries are latest on average is tested. A group that returns
    over time loses its queries on the other side of the cut, so the cut goes where the product
    of the two parts' sizes is largest.
    """
    sizes = np.bincount(group_of_query)
    n_groups = len(sizes)
    mean_starts = np.bincount(group_of_query, spans.starts) / sizes
    in_time_order = np.lexsort([rng.permutation(n_groups), mean_starts])
    is_tested = np.isin(group_of_query, in_time_order[-count_held_out(fraction, n_groups) :])

    cuts, n_started = np.unique(np.sort(spans.starts[is_tested]), return_index=True)
    n_test = np.count_nonzero(is_tested) - n_started
    n_training = np.searchsorted(np.sort(spans.ends[~is_tested]), cuts)
    if not n_training.any():
        raise _no_cut_error()
    cut = cuts[np.argmax(n_training * n_test)]

    is_before = spans.ends < cut
    is_after = spans.starts >= cut
    # A group with nothing on its own side can join the other, and need not be lost.
    has_earlier = np.isin(group_of_query, group_of_query[is_before])
    has_later = np.isin(group_of_query, group_of_query[is_after])
    is_tested = np.where(has_earlier & has_later, is_tested, has_later)
    return is_before & ~is_tested, is_after & is_tested


def walking_cuts(spans: Spans, n_folds: int) -> list[int]:
    """Return rising cuts that divide the queries into ``n_folds + 1`` parts of similar size."""
    cuts = _Cuts.of(spans)
    if not len(cuts.times):
        raise _no_cut_error()
    if len(cuts.times) < n_folds:
        raise ValueError(
            f"{n_folds} splits need as many times at which a query starts after another has ended, "
            f"but there are {len(cuts.times)}. Lower n_splits, or give finer times."
        )
    fold_size = len(spans.starts) // (n_folds + 1)
    chosen = []
    first = 0
    for n_folds_left in range(n_folds, 0, -1):
        leaving_enough = slice(first, len(cuts.times) - n_folds_left + 1)
        index = cuts.best(n_folds_left * fold_size, fold_size / 2, leaving_enough)
        chosen.append(int(cuts.times[index]))
        first = index + 1
    return chosen


def _no_cut_error() -> ValueError:
    return ValueError(
        "No query ends before the test period, wherever that begins. Check time. "
        + FOR_LASTING_QUERIES
    )
