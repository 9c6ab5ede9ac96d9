"""Each metric, as a formula and what it is divided by."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from boostrank.core.label_order import ideal_ranking
from boostrank.core.queries import RowPairs
from boostrank.core.simd.ranking import rank_queries
from boostrank.metrics import formulas, parity
from boostrank.metrics.conventions import Conventions
from boostrank.metrics.run import Run

WINNER_LOG_LOSS = "winner_log_loss"


class Ratio(NamedTuple):
    """Each query's value, as a fraction. A query whose denominator is 0 is *empty*."""

    numerator: np.ndarray
    denominator: np.ndarray
    # For a metric whose denominator is weighted by propensities, the denominator without them.
    plain_denominator: np.ndarray | None = None


def _one_unless_empty(totals: np.ndarray) -> np.ndarray:
    """Return the denominator of a metric that is not divided by anything."""
    return np.where(totals > 0, 1.0, 0.0)


def _ideal_dcg(run: Run, k: int | None, *, debiased: bool) -> np.ndarray:
    judgments = run.judgments
    queries = judgments.queries
    debiased = debiased and judgments.propensities is not None
    if (k, debiased) not in judgments.ideal_dcgs:
        if debiased:
            gains = judgments.debiased_gains
            ranking = rank_queries(queries, gains, run.threads)
        else:
            gains = judgments.gains
            ranking = ideal_ranking(queries)
        ideal = Run(judgments, ranking, queries.sizes, averages_ties=False, threads=run.threads)
        judgments.ideal_dcgs[k, debiased] = ideal.discounted_sums(gains, k, judgments.discounts)
    return judgments.ideal_dcgs[k, debiased]


def _discounted_gains(run: Run, k: int | None) -> np.ndarray:
    return run.discounted_sums(run.judgments.debiased_gains, k, run.judgments.discounts)


def _dcg(run: Run, k: int | None) -> Ratio:
    return Ratio(_discounted_gains(run, k), _one_unless_empty(_ideal_dcg(run, k, debiased=False)))


def _ndcg(run: Run, k: int | None) -> Ratio:
    parity.check_cutoff("ndcg", k, run.judgments)
    ideal = _ideal_dcg(run, k, debiased=True)
    parity.check_weights_of_empty_queries(ideal == 0, run.judgments)
    dcg = np.minimum(_discounted_gains(run, k), ideal)  # Rounding could lift NDCG above 1.
    return Ratio(dcg, ideal, _ideal_dcg(run, k, debiased=False))


def _hits(run: Run, k: int | None) -> np.ndarray:
    """Count each query's relevant rows in the top ``k``."""
    judgments = run.judgments
    return run.discounted_sums(judgments.debiased_relevance, k, judgments.unit_discounts)


def _precision(run: Run, k: int | None) -> Ratio:
    parity.check_cutoff("precision", k, run.judgments)
    n_places = np.maximum(run.n_retrieved, 1)
    if k is not None and run.judgments.conventions.preset == "xgboost":
        n_places = np.minimum(n_places, k)
    elif k is not None:
        n_places = np.full(len(n_places), k)
    return Ratio(_hits(run, k), np.where(run.judgments.n_relevant > 0, n_places, 0.0))


def _recall(run: Run, k: int | None) -> Ratio:
    return Ratio(_hits(run, k), run.judgments.debiased_n_relevant, run.judgments.n_relevant)


def _map(run: Run, k: int | None) -> Ratio:
    parity.check_cutoff("map", k, run.judgments)
    preset = run.judgments.conventions.preset
    formula = formulas.threshold_precision_sum if preset == "sklearn" else formulas.precision_sum
    n_relevant = run.judgments.n_relevant
    if k is not None and preset != "trec_eval":
        n_relevant = np.minimum(n_relevant, k)
    return Ratio(run.apply(formula, run.judgments.relevance, k), n_relevant)


def _mrr(run: Run, k: int | None) -> Ratio:
    judgments = run.judgments
    values = run.apply(formulas.first_hit, judgments.relevance, k, judgments.reciprocal_ranks)
    return Ratio(values, _one_unless_empty(judgments.n_relevant))


def _hit_rate(run: Run, k: int | None) -> Ratio:
    values = run.apply(formulas.first_hit, run.judgments.relevance, k)
    return Ratio(values, _one_unless_empty(run.judgments.n_relevant))


def _err(run: Run, k: int | None) -> Ratio:
    values = run.apply(formulas.expected_reciprocal_rank, run.judgments.stop_chances, k)
    return Ratio(values, _one_unless_empty(run.judgments.total_stop_chances))


def _concordant_share(run: Run, levels: np.ndarray, n_pairs: np.ndarray) -> Ratio:
    """Return the share of pairs of different levels that are in order. A tie counts as half."""
    n_concordant = (n_pairs + run.apply(formulas.pair_balance, levels)) / 2
    return Ratio(n_concordant, n_pairs)


def _auc(run: Run, k: None) -> Ratio:
    parity.check_auc(run.judgments.conventions)
    return _concordant_share(run, run.judgments.relevance_levels, run.judgments.n_relevance_pairs)


def _pair_accuracy(run: Run, k: None) -> Ratio:
    implied = _concordant_share(run, run.judgments.label_levels, run.judgments.n_label_pairs)
    pairs = run.judgments.queries.pairs
    if pairs is None:
        return implied
    given = _given_pair_accuracy(run, pairs)
    return Ratio(implied.numerator + given.numerator, implied.denominator + given.denominator)


def _given_pair_accuracy(run: Run, pairs: RowPairs) -> Ratio:
    """Return the weighted share of each query's explicit pairs that are in order."""
    queries = run.judgments.queries
    scores = np.empty(queries.n_rows)
    scores[run.ranking.rows] = run.ranking.scores
    query = np.repeat(np.arange(len(queries)), np.diff(pairs.offsets))
    starts = queries.offsets[query]
    margins = scores[starts + pairs.winners] - scores[starts + pairs.losers]
    credit = np.where(margins > 0, 1.0, 0.0)
    ties = run.judgments.conventions.ties
    if ties == "average":
        credit[margins == 0] = 0.5
    elif ties == "order":
        credit[(margins == 0) & (pairs.winners < pairs.losers)] = 1.0
    return Ratio(
        np.bincount(query, pairs.weights * credit, len(queries)),
        np.bincount(query, pairs.weights, len(queries)),
    )


def _kendall_tau(run: Run, k: None) -> Ratio:
    """Return tau-b. A query whose scores all tie counts as 0, and is not empty."""
    levels = run.judgments.label_levels
    untied_by_label = run.judgments.n_label_pairs
    untied_by_score = np.maximum(run.apply(formulas.untied_pairs, levels), 1)
    balance = run.apply(formulas.pair_balance, levels)
    return Ratio(balance, np.sqrt(untied_by_label * untied_by_score))


def _spearman(run: Run, k: None) -> Ratio:
    """Return the correlation of the ranks. A query whose scores all tie counts as 0."""
    norms = run.judgments.label_rank_norms
    projections = run.apply(formulas.rank_projection, run.judgments.centred_label_ranks)
    return Ratio(projections.clip(-norms, norms), norms)  # Rounding could lift it above 1.


def _winner_log_loss(run: Run, k: None) -> Ratio:
    """Return minus the log of the winner's softmax. A dead heat takes its winners' mean."""
    return Ratio(run.apply(formulas.softmax_loss, run.judgments.winners), run.judgments.n_winners)


class Range(NamedTuple):
    """The values that a query can have."""

    lowest: float
    highest: float

    @property
    def width(self) -> float:
        return self.highest - self.lowest


def value_range(kind: str, conventions: Conventions) -> Range:
    """Return the range of a metric."""
    if kind in ("kendall_tau", "spearman"):
        return Range(-1.0, 1.0)
    if kind == WINNER_LOG_LOSS:
        return Range(0.0, math.inf)
    # Dividing clicks by propensities can lift a query's precision above 1.
    if kind == "dcg" or (kind == "precision" and conventions.propensities is not None):
        return Range(0.0, math.inf)
    return Range(0.0, 1.0)


class Definition(NamedTuple):
    """A metric and what it supports."""

    compute: Callable[..., Ratio]  # Takes the run and the cut-off.
    has_cutoff: bool = True
    # Whether it uses only `discounted_sums`. Only then can a GPU compute it, and only then does
    # dividing clicks by their propensities remove the bias.
    is_discounted_sum: bool = False
    zero_when_empty: bool = False  # Whether an empty query is 0 even under empty="one".
    higher_is_better: bool = True


DEFINITIONS = {
    "ndcg": Definition(_ndcg, is_discounted_sum=True),
    "dcg": Definition(_dcg, is_discounted_sum=True, zero_when_empty=True),
    "map": Definition(_map),
    "mrr": Definition(_mrr),
    "err": Definition(_err),
    "precision": Definition(_precision, is_discounted_sum=True, zero_when_empty=True),
    "recall": Definition(_recall, is_discounted_sum=True),
    "hit_rate": Definition(_hit_rate),
    "pair_accuracy": Definition(_pair_accuracy, has_cutoff=False),
    "auc": Definition(_auc, has_cutoff=False),
    "kendall_tau": Definition(_kendall_tau, has_cutoff=False),
    "spearman": Definition(_spearman, has_cutoff=False),
    WINNER_LOG_LOSS: Definition(
        _winner_log_loss, has_cutoff=False, zero_when_empty=True, higher_is_better=False
    ),
}
