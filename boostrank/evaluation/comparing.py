"""Tell a real difference between systems from noise."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from boostrank.core.alignment import check_aligned
from boostrank.core.checks import choice, job_count
from boostrank.core.cuda.arrays import on_host
from boostrank.core.pairs import Pairs, judged_queries
from boostrank.core.queries import Queries
from boostrank.core.runtime.threads import Threads
from boostrank.evaluation.evaluating import (
    PerQuery,
    check_arguments,
    clean_confidence,
    describe_intervals,
    query_groups,
    score_queries,
)
from boostrank.evaluation.intervals import NEGLIGIBLE, Estimate, unit_sums
from boostrank.evaluation.statistics import holm, randomisation_p_values, t_test_p_value
from boostrank.metrics.definitions import Range, value_range
from boostrank.metrics.metric import Metric
from boostrank.metrics.metric import metric as make_metric

_TESTS = {"t": "t", "randomization": "randomization", "randomisation": "randomization"}


@dataclass(frozen=True, repr=False)
class Comparison:
    """The result of `compare`.

    Attributes
    ----------
    table : DataFrame
        Per system: its ``mean``; its paired ``difference`` from the baseline, with the interval
        ``low`` to ``high``; ``p_value``, ``p_holm`` and ``significant``; the queries it ``wins``,
        ``ties`` and ``losses``; and ``seed_std``, the spread of the mean over seeds.
    per_query : DataFrame
        Each system's value by query id, averaged over seeds.
    n_groups : int or None
        How many groups the tests and intervals rest on, if ``groups=`` was given.
    """

    table: pd.DataFrame
    per_query: pd.DataFrame
    baseline: str
    metric: Metric
    test: str
    confidence: float
    n_groups: int | None = None

    def is_worse(self, system: str) -> bool:
        """Whether a system is significantly behind the baseline."""
        line = self.table.loc[choice("system", system, self.per_query)]
        return bool(line["significant"] and line["difference"] < 0)

    def worst_queries(self, system: str, n: int = 10) -> pd.DataFrame:
        """Return the queries on which a system falls furthest behind the baseline."""
        ours = self.per_query[choice("system", system, self.per_query)]
        theirs = self.per_query[self.baseline]
        both = pd.DataFrame({"baseline": theirs, "system": ours, "difference": ours - theirs})
        return both[both["difference"] < -NEGLIGIBLE].nsmallest(n, "difference")

    def __repr__(self) -> str:
        return (
            f"{self.table.to_string(float_format='{:.4f}'.format, index_names=False, na_rep='-')}\n"
            f"{self.metric.name} against {self.baseline}; paired {self.test} test, "
            f"{describe_intervals(self.confidence, self.n_groups)}; {self.metric.conventions}"
        )


def compare(
    systems: Mapping[str, ArrayLike],
    y: ArrayLike | None,
    *,
    qid: ArrayLike | None = None,
    group: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    baseline: str | None = None,
    metric: str | Metric = "ndcg@10",
    test: str = "t",
    confidence: float = 0.95,
    weight: ArrayLike | None = None,
    retrieved: ArrayLike | Mapping[str, ArrayLike] | None = None,
    position: ArrayLike | None = None,
    pairs: Pairs | None = None,
    row_id: ArrayLike | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
    **conventions: Any,
) -> Comparison:
    """Compare systems with a baseline, query by query.

    Parameters
    ----------
    systems : dict
        Each system's scores by name, all for the same rows. For several seeds, give a list of
        score arrays.
    y, qid, group, weight, position, pairs, row_id, confidence, n_jobs, **conventions
        As in `evaluate`.
    groups : array-like, optional
        One id per row for a unit that holds several queries, such as a search term or a user. The
        tests and intervals then treat these units as independent, and not the queries.
    baseline : str, optional
        By default the first system.
    metric : str or Metric, default "ndcg@10"
        A name as in `metric`, or a metric.
    test : {"t", "randomization"}, default "t"
        The paired test. Its p-values are corrected for the number of systems by Holm's method.
    retrieved : array-like of bool, or dict, optional
        False marks a row that was never returned. Give one mask for all systems, or each system's
        by its name, as `read_trec` does. A system with several seeds may have a mask for each.
    random_state : int, default 0
        The seed of the randomization test.

    Examples
    --------
    >>> result = compare({"live": [0, 1, 1, 0], "new": [1, 0, 1, 0]}, [1, 0, 1, 0], group=[2, 2])
    >>> result.table.loc["new", ["wins", "ties", "losses"]].tolist()
    [1, 1, 0]
    """
    check_arguments(compare, conventions)
    if not isinstance(systems, Mapping) or len(systems) < 2:
        raise ValueError(
            'compare needs two or more systems, as in {"live": scores, "new": scores}.'
        )
    if not isinstance(metric, str | Metric):
        raise TypeError(f"metric must be one metric, not {metric!r}. Call compare once for each.")
    baseline = next(iter(systems)) if baseline is None else choice("baseline", baseline, systems)
    masks = _masks_by_system(retrieved, systems)
    check_aligned(
        y=y,
        qid=qid,
        groups=groups,
        weight=weight,
        position=position,
        row_id=row_id,
        **_each_array("systems", systems),
        **_each_array("retrieved", masks),
    )
    queries = judged_queries(
        y, qid, group=group, weight=weight, position=position, row_id=row_id, pairs=pairs
    )
    measure = make_metric(metric, **conventions)
    threads = Threads(job_count(n_jobs))
    by_seed = {
        name: _score_seeds(name, scores, masks[name], measure, queries, threads)
        for name, scores in systems.items()
    }
    return compare_values(
        {name: np.array([seed.values for seed in seeds]) for name, seeds in by_seed.items()},
        by_seed[baseline][0].weights,  # Weights depend on the labels, and not on the scores.
        queries.ids,
        baseline,
        measure,
        groups=query_groups(groups, queries),
        test=test,
        confidence=confidence,
        random_state=random_state,
    )


def _masks_by_system(
    retrieved: ArrayLike | Mapping[str, ArrayLike] | None, systems: Mapping[str, ArrayLike]
) -> Mapping[str, ArrayLike | None]:
    if not isinstance(retrieved, Mapping):
        if len(_split_seeds(retrieved)) > 1:
            raise ValueError("retrieved must be one mask, or a dict of masks by system.")
        return dict.fromkeys(systems, retrieved)
    for name in systems:
        if name not in retrieved:
            raise ValueError(f"retrieved has no mask for system {name!r}. Give one for each.")
    return retrieved


def _each_array(argument: str, by_system: Mapping[str, ArrayLike | None]) -> dict[str, object]:
    """Return the array of every system and seed, named as the caller would write it."""
    arrays = {}
    for system in by_system:
        seeds = _split_seeds(by_system[system])
        for number, seed in enumerate(seeds):
            which_seed = f"[{number}]" if len(seeds) > 1 else ""
            arrays[f"{argument}[{system!r}]{which_seed}"] = seed
    return arrays


def _score_seeds(
    name: str,
    scores: ArrayLike,
    retrieved: ArrayLike | None,
    measure: Metric,
    queries: Queries,
    threads: Threads,
) -> list[PerQuery]:
    seeds = _split_seeds(scores)
    if any(np.ndim(seed) == 0 or len(seed) != queries.n_rows for seed in seeds):
        raise ValueError(
            f"System {name!r} must have one score for each of the {queries.n_rows} rows, or a list "
            "of such arrays. To put TREC runs on the same rows, read them together: "
            'read_trec(qrels, {"a": path, "b": path}).'
        )
    masks = _split_seeds(retrieved)
    if len(masks) == 1:
        masks = masks * len(seeds)
    if len(masks) != len(seeds):
        raise ValueError(f"System {name!r} has {len(seeds)} seed(s), but {len(masks)} masks.")
    return [
        score_queries([measure], queries, seed, mask, threads)[measure]
        for seed, mask in zip(seeds, masks, strict=True)
    ]


def _split_seeds(values: Any) -> list[Any]:
    """Return one array per seed. A single column is one seed's."""
    if isinstance(values, list | tuple):
        has_seeds = len(values) > 0 and np.size(values[0]) > 1
        return list(values) if has_seeds else [values]
    has_seeds = np.ndim(values) == 2 and np.shape(values)[1] > 1
    return list(np.asarray(on_host(values))) if has_seeds else [values]


def compare_values(
    values: Mapping[str, np.ndarray],
    weights: np.ndarray,
    ids: ArrayLike,
    baseline: str,
    measure: Metric,
    *,
    groups: np.ndarray | None = None,
    test: str = "t",
    confidence: float = 0.95,
    random_state: int = 0,
) -> Comparison:
    """Compare per-query values, given for each system as one row per seed.

    ``weights``, ``ids`` and ``groups`` have one entry per query, and groups are numbers.
    """
    test = _TESTS[choice("test", test, _TESTS)]
    confidence = clean_confidence(confidence)
    scored = weights > 0
    if not scored.any():
        raise ValueError(f"No query can be scored by {measure.name}. Check the labels.")
    index = pd.Index(ids, name="qid", tupleize_cols=False)
    per_query = pd.DataFrame({name: seeds.mean(axis=0) for name, seeds in values.items()}, index)

    weights = weights[scored]
    groups = None if groups is None else groups[scored]
    differences = per_query.sub(per_query[baseline], axis=0).to_numpy().T[:, scored]
    differences[np.abs(differences) <= NEGLIGIBLE] = 0
    allowed = value_range(measure.kind, measure.conventions)
    # Where nearly every query is perfect, or nearly none, unequal systems can tie on all of them.
    baseline_mean = Estimate.of(per_query[baseline].to_numpy()[scored], weights, groups)
    ties_may_be_chance = baseline_mean.is_near_a_bound(allowed)
    lines = []
    for (name, seeds), difference in zip(values.items(), differences, strict=True):
        means = np.average(seeds[:, scored], axis=1, weights=weights)
        estimate = Estimate.of(difference, weights, groups)
        low = high = 0.0
        if difference.any() or (ties_may_be_chance and name != baseline):
            low, high = estimate.interval(confidence, Range(-allowed.width, allowed.width))
        lines.append(
            {
                "mean": means.mean(),
                "difference": estimate.mean,
                "low": low,
                "high": high,
                "p_value": t_test_p_value(estimate),
                "p_holm": np.nan,
                "significant": False,
                "wins": int((difference > 0).sum()),
                "ties": int((difference == 0).sum()),
                "losses": int((difference < 0).sum()),
                "seed_std": means.std(ddof=1) if len(means) > 1 else np.nan,
            }
        )

    table = pd.DataFrame(lines, pd.Index(list(values), name="system"))
    others = table.index != baseline
    if test == "randomization":
        totals = [unit_sums(difference, weights, groups)[0] for difference in differences[others]]
        table.loc[others, "p_value"] = randomisation_p_values(np.array(totals), random_state)
    table.loc[~others, "p_value"] = np.nan
    table.loc[others, "p_holm"] = holm(table.loc[others, "p_value"].to_numpy())
    table["significant"] = table["p_holm"] < 1 - confidence
    n_groups = None if groups is None else len(np.unique(groups))
    return Comparison(table, per_query, baseline, measure, test, confidence, n_groups)
