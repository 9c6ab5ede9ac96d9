"""Each metric, as a formula and what it is divided by."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from boostrank.core.label_order import ideal_ranking
from boostrank.core.queries import Queries
from boostrank.core.runtime.jit import Function, compose
from boostrank.core.runtime.query_loop import for_each_query
from boostrank.core.runtime.threads import Threads
from boostrank.core.simd.ranking import Ranking, rank_queries
from boostrank.metrics import formulas, presets
from boostrank.metrics.conventions import Conventions
from boostrank.metrics.judgments import Judgments


class Run(NamedTuple):
    """One system's ranking of every query. ``lengths`` counts the rows that it retrieved."""

    judged: Judgments
    ranking: Ranking
    lengths: np.ndarray
    averages_ties: bool
    threads: Threads

    def apply(
        self,
        formula: Function,
        values: np.ndarray,
        k: int | None = None,
        discounts: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return a formula's result for each query."""
        queries = self.judged.queries
        depths = self.lengths if k is None else np.minimum(self.lengths, k)
        table = self.judged.no_discounts if discounts is None else discounts
        job = self.ranking, values, depths, self.averages_ties, table, np.empty(len(queries))
        for_each_query(
            compose(formulas.score_query, formula), job, queries, self.threads, doubles=1
        )
        return job[-1]


def rank_run(
    queries: Queries,
    scores: np.ndarray,
    conventions: Conventions,
    threads: Threads,
    retrieved: np.ndarray | None = None,
) -> Run:
    """Rank finite scores that are in query order."""
    lengths = queries.sizes
    scores = presets.stored_scores(scores, conventions)
    if retrieved is not None:
        lengths = queries.sums(retrieved.astype(np.int64))
        scores = np.where(retrieved, scores, np.finfo(np.float64).min)
    if conventions.ties == "worst":
        worst_first = queries.derived(_lowest_labels_first)
        rows, ranked = rank_queries(queries, scores[worst_first], threads)
        ranking = Ranking(worst_first[rows], ranked)
    else:
        ranking = rank_queries(queries, scores, threads)
    judged = queries.derived(Judgments, conventions)
    return Run(judged, ranking, lengths, conventions.ties == "average", threads)


def _lowest_labels_first(queries: Queries) -> np.ndarray:
    return rank_queries(queries, -queries.labels, Threads(1)).rows


class Outcome(NamedTuple):
    """Per query, ``earned / possible``. A query where nothing is possible is empty."""

    earned: np.ndarray
    possible: np.ndarray
    # What is possible without propensity weighting. Weighting each query by the ratio of the two
    # keeps its propensities from cancelling between what is earned and what is possible.
    unweighted: np.ndarray | None = None


def _ideal_dcg(run: Run, k: int | None, debiased: bool) -> np.ndarray:
    judged, queries = run.judged, run.judged.queries
    debiased = debiased and judged.propensities is not None
    if (k, debiased) not in judged.ideal_dcgs:
        gains = judged.debias(judged.gains) if debiased else judged.gains
        best = rank_queries(queries, gains, run.threads) if debiased else ideal_ranking(queries)
        ideal = Run(judged, best, queries.sizes, False, run.threads)
        judged.ideal_dcgs[k, debiased] = ideal.apply(
            formulas.discounted_sum, gains, k, judged.discounts
        )
    return judged.ideal_dcgs[k, debiased]


def _dcg(run: Run, k: int | None) -> Outcome:
    judged = run.judged
    earned = run.apply(formulas.discounted_sum, judged.debias(judged.gains), k, judged.discounts)
    return Outcome(earned, np.sign(_ideal_dcg(run, k, False)))


def _ndcg(run: Run, k: int | None) -> Outcome:
    presets.check_cutoff("ndcg", k, run.judged)
    ideal = _ideal_dcg(run, k, True)
    presets.check_weights_of_empty_queries(ideal == 0, run.judged)
    return Outcome(np.minimum(_dcg(run, k).earned, ideal), ideal, _ideal_dcg(run, k, False))


def _hits(run: Run, k: int | None) -> np.ndarray:
    return run.apply(formulas.discounted_sum, run.judged.debias(run.judged.relevance), k)


def _precision(run: Run, k: int | None) -> Outcome:
    presets.check_cutoff("precision", k, run.judged)
    shown = np.maximum(run.lengths, 1)
    if k is not None:
        shown = np.minimum(shown, k) if run.judged.conventions.preset == "xgboost" else k
    return Outcome(_hits(run, k), np.sign(run.judged.n_relevant) * shown)


def _recall(run: Run, k: int | None) -> Outcome:
    judged = run.judged
    return Outcome(
        _hits(run, k), judged.queries.sums(judged.debias(judged.relevance)), judged.n_relevant
    )


def _map(run: Run, k: int | None) -> Outcome:
    presets.check_cutoff("map", k, run.judged)
    preset, possible = run.judged.conventions.preset, run.judged.n_relevant
    formula = formulas.threshold_precision_sum if preset == "sklearn" else formulas.precision_sum
    if k is not None and preset != "trec_eval":
        possible = np.minimum(possible, k)
    return Outcome(run.apply(formula, run.judged.relevance, k), possible)


def _mrr(run: Run, k: int | None) -> Outcome:
    earned = run.apply(formulas.first_hit, run.judged.relevance, k, run.judged.reciprocal_ranks)
    return Outcome(earned, np.sign(run.judged.n_relevant))


def _hit_rate(run: Run, k: int | None) -> Outcome:
    earned = run.apply(formulas.first_hit, run.judged.relevance, k)
    return Outcome(earned, np.sign(run.judged.n_relevant))


def _err(run: Run, k: int | None) -> Outcome:
    chances = run.judged.stop_chances
    earned = run.apply(formulas.expected_reciprocal_rank, chances, k)
    return Outcome(earned, np.sign(run.judged.queries.sums(chances)))


def _ordered_share(run: Run, levels: np.ndarray) -> Outcome:
    pairs = run.judged.queries.sums(levels)
    return Outcome((pairs + run.apply(formulas.pair_balance, levels)) / 2, pairs)


def _auc(run: Run, k: None) -> Outcome:
    presets.check_auc(run.judged.conventions)
    return _ordered_share(run, run.judged.relevance_levels)


def _pair_accuracy(run: Run, k: None) -> Outcome:
    queries = run.judged.queries
    earned, possible, _ = _ordered_share(run, run.judged.label_levels)
    if queries.pairs is None:
        return Outcome(earned, possible)
    scores, ties = np.empty(queries.n_rows), run.judged.conventions.ties
    scores[run.ranking.rows] = run.ranking.scores
    query = np.repeat(np.arange(len(queries)), np.diff(queries.pairs.offsets))
    _, _, winners, losers, weights = queries.pairs
    lead = scores[queries.offsets[query] + winners] - scores[queries.offsets[query] + losers]
    if_tied = winners < losers if ties == "order" else 0.5 if ties == "average" else 0.0
    credit = np.where(lead == 0, if_tied, lead > 0)
    earned = earned + np.bincount(query, weights * credit, len(queries))
    return Outcome(earned, possible + np.bincount(query, weights, len(queries)))


def _kendall_tau(run: Run, k: None) -> Outcome:
    levels = run.judged.label_levels
    ordered = np.maximum(run.apply(formulas.ordered_pairs, levels), 1)
    possible = np.sqrt(run.judged.queries.sums(levels) * ordered)
    return Outcome(run.apply(formulas.pair_balance, levels), possible)


class Range(NamedTuple):
    """The values that a query can have."""

    lowest: float
    highest: float

    @property
    def width(self) -> float:
        return self.highest - self.lowest


def value_range(kind: str, conventions: Conventions) -> Range:
    """Return the range of a metric."""
    if kind == "kendall_tau":
        return Range(-1.0, 1.0)
    # Dividing clicks by propensities can lift a query's precision above 1.
    if kind == "dcg" or (kind == "precision" and conventions.propensities is not None):
        return Range(0.0, math.inf)
    return Range(0.0, 1.0)


class Definition(NamedTuple):
    """A metric and what it supports."""

    compute: Callable[..., Outcome]
    has_cutoff: bool = True
    adds_up_clicks: bool = False  # Only then does dividing by propensities remove the bias.
    zero_when_empty: bool = False


DEFINITIONS = {
    "ndcg": Definition(_ndcg, adds_up_clicks=True),
    "dcg": Definition(_dcg, adds_up_clicks=True, zero_when_empty=True),
    "map": Definition(_map),
    "mrr": Definition(_mrr),
    "err": Definition(_err),
    "precision": Definition(_precision, adds_up_clicks=True, zero_when_empty=True),
    "recall": Definition(_recall, adds_up_clicks=True),
    "hit_rate": Definition(_hit_rate),
    "pair_accuracy": Definition(_pair_accuracy, has_cutoff=False),
    "auc": Definition(_auc, has_cutoff=False),
    "kendall_tau": Definition(_kendall_tau, has_cutoff=False),
}
