"""Rank on a GPU, for the metrics that are discounted sums: NDCG, DCG, precision and recall."""

import threading

import numpy as np

from boostrank.core.cuda.arrays import on_host
from boostrank.core.cuda.device import Device, DeviceArray
from boostrank.core.cuda.program import Program
from boostrank.core.cuda.ranking import first_failing, rank_rows
from boostrank.core.cuda.segments import Segments
from boostrank.core.cuda.tracing import Buffer, Symbol
from boostrank.core.runtime.threads import Threads
from boostrank.metrics.judgments import Judgments


class DeviceRun:
    """Stands in for a `Run` in one metric's definition, round after round.

    Only one number for each query leaves the device. Hold ``lock`` from `set_scores` to
    `discounted_sums`.
    """

    def __init__(self, device: Device, judgments: Judgments, score_dtype: np.dtype) -> None:
        self.judgments = judgments
        self.n_retrieved = judgments.queries.sizes
        self.threads = Threads()
        self.lock = threading.Lock()
        self._program = Program(device)
        self._scores = self._program.buffer(judgments.queries.n_rows, score_dtype)
        self._sums: Buffer | None = None

    def set_scores(self, scores: DeviceArray) -> None:
        """Take new scores, which are finite and in query order."""
        self._scores.array[...] = scores

    def discounted_sums(
        self, values: np.ndarray, k: int | None, discounts: np.ndarray
    ) -> np.ndarray:
        """Return each query's `discounted_sum`. The arguments must be the same every time."""
        if self._sums is None:
            self._sums = self._add_steps(values, discounts[:k])
        self._program.run()
        return on_host(self._sums.array)

    def _add_steps(self, values: np.ndarray, discounts: np.ndarray) -> Buffer:
        program = self._program
        scores = self._scores
        longest = self.judgments.queries.longest
        rows = Segments(program, self.n_retrieved)
        order = rank_rows(rows, scores)
        row_values = program.constant(values, np.float64)
        # The total discount of the places before each place. Those past the cut-off have none.
        totals = np.cumsum(np.append(0, discounts))
        totals = np.pad(totals, (0, longest - len(discounts)), "edge")
        discount_before = program.constant(totals, np.float64)

        def discounted_value(index: Symbol, query: Symbol) -> Symbol:
            start, stop = rows.bounds(query)
            row = order[index]
            first = index  # The row's tie covers first:end.
            end = index + 1
            if self.judgments.conventions.ties == "average":
                score = scores[row]
                first = first_failing(start, index + 1, lambda i: scores[order[i]] > score, longest)
                end = first_failing(index, stop, lambda i: scores[order[i]] == score, longest)
            # Over all orders of a tie, each of its rows gets the mean of its discounts.
            total_discount = discount_before[end - start] - discount_before[first - start]
            return row_values[row] * total_discount / (end - first)

        return rows.sums(discounted_value)
