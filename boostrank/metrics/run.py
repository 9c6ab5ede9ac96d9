"""A run, in TREC's sense: one system's ranking of every query, to which formulas are applied."""

from typing import NamedTuple

import numpy as np

from boostrank.core.label_order import worst_ranking
from boostrank.core.queries import Queries
from boostrank.core.runtime.jit import Function, compose
from boostrank.core.runtime.query_loop import for_each_query
from boostrank.core.runtime.scratch import Doubles
from boostrank.core.runtime.threads import Threads
from boostrank.core.simd.ranking import Ranking, rank_queries
from boostrank.metrics import formulas, parity
from boostrank.metrics.conventions import Conventions
from boostrank.metrics.judgments import Judgments


class Run(NamedTuple):
    """One system's ranking of every query."""

    judgments: Judgments
    ranking: Ranking
    n_retrieved: np.ndarray  # For each query. Rows that were not retrieved are ranked last.
    averages_ties: bool
    threads: Threads

    def apply(
        self,
        formula: Function,
        values: np.ndarray,
        k: int | None = None,
        discounts: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return each query's result for one of `formulas`, given a value for each row."""
        queries = self.judgments.queries
        job = _FormulaJob(
            ranking=self.ranking,
            values=values,
            n_retrieved=self.n_retrieved,
            cutoff=queries.longest if k is None else k,
            averages_ties=self.averages_ties,
            discounts=self.judgments.unit_discounts if discounts is None else discounts,
            results=np.empty(len(queries)),
        )
        for_each_query(compose(_apply_formula, formula), job, queries, self.threads, _Scratch)
        return job.results

    def discounted_sums(
        self, values: np.ndarray, k: int | None, discounts: np.ndarray
    ) -> np.ndarray:
        """Return each query's `discounted_sum`, the one formula that a `DeviceRun` has too."""
        return self.apply(formulas.discounted_sum, values, k, discounts)


class _FormulaJob(NamedTuple):
    ranking: Ranking
    values: np.ndarray
    n_retrieved: np.ndarray
    cutoff: int
    averages_ties: bool
    discounts: np.ndarray
    results: np.ndarray


class _Scratch(NamedTuple):
    values: Doubles


def _apply_formula(formula: Function) -> Function:
    """Fit a formula to the query loop."""

    def one_query(job: _FormulaJob, query: int, start: int, stop: int, scratch: _Scratch) -> None:
        ranked = formulas.RankedQuery(
            rows=job.ranking.rows[start:stop],
            scores=job.ranking.scores[start:stop],
            values=job.values,
            depth=min(job.n_retrieved[query], job.cutoff),
            averages_ties=job.averages_ties,
            discounts=job.discounts,
            scratch=scratch.values,
        )
        job.results[query] = formula(ranked)

    return one_query


def rank_run(
    queries: Queries,
    scores: np.ndarray,
    conventions: Conventions,
    threads: Threads,
    retrieved: np.ndarray | None = None,
) -> Run:
    """Rank finite scores that are in query order. ``retrieved`` is False for rows with no score."""
    n_retrieved = queries.sizes
    scores = parity.stored_scores(scores, conventions)
    if retrieved is not None:
        n_retrieved = queries.sums(retrieved.astype(np.int64))
        scores = np.where(retrieved, scores, np.finfo(np.float64).min)
    if conventions.ties == "worst":
        # Ranking keeps tied rows in the order given, so they are given lowest label first.
        worst_first = queries.derived(_lowest_labels_first)
        reordered = rank_queries(queries, scores[worst_first], threads)
        ranking = Ranking(worst_first[reordered.rows], reordered.scores)
    else:
        ranking = rank_queries(queries, scores, threads)
    return Run(
        judgments=queries.derived(Judgments, conventions),
        ranking=ranking,
        n_retrieved=n_retrieved,
        averages_ties=conventions.ties == "average",
        threads=threads,
    )


def _lowest_labels_first(queries: Queries) -> np.ndarray:
    return worst_ranking(queries).rows
