"""Tell a real difference between systems from noise."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from boostrank.core.checks import choice, job_count
from boostrank.core.pairs import judged_queries
from boostrank.core.threads import Threads
from boostrank.evaluation.evaluating import clean_confidence, score_queries
from boostrank.evaluation.statistics import Estimate, holm, randomisation_p_values
from boostrank.metrics.metric import Metric
from boostrank.metrics.metric import metric as make_metric

_SAME = 1e-12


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
    """

    table: pd.DataFrame
    per_query: pd.DataFrame
    baseline: str
    metric: Metric
    test: str
    confidence: float

    def is_worse(self, system: str) -> bool:
        """Whether a system is significantly behind the baseline."""
        return bool(
            self.table.at[system, "significant"] and self.table.at[system, "difference"] < 0
        )

    def worst_queries(self, system: str, n: int = 10) -> pd.DataFrame:
        """Return the queries on which a system falls furthest behind the baseline."""
        ours, theirs = (
            self.per_query[choice("system", system, self.per_query)],
            self.per_query[self.baseline],
        )
        both = pd.DataFrame({"baseline": theirs, "system": ours, "difference": ours - theirs})
        return both[both["difference"] < -_SAME].nsmallest(n, "difference")

    def __repr__(self) -> str:
        return (
            f"{self.table.to_string(float_format='{:.4f}'.format, index_names=False, na_rep='-')}\n"
            f"{self.metric.name} against {self.baseline}; paired {self.test} test, "
            f"{self.confidence:.0%} intervals; {self.metric.conventions}"
        )


def compare(
    systems: Mapping[str, Any],
    y: Any,
    *,
    qid: Any = None,
    group: Any = None,
    baseline: str | None = None,
    metric: str | Metric = "ndcg@10",
    test: str = "t",
    confidence: float = 0.95,
    weight: Any = None,
    position: Any = None,
    pairs: Any = None,
    row_id: Any = None,
    random_state: int = 0,
    n_jobs: int | None = None,
    **conventions: Any,
) -> Comparison:
    """Compare systems with a baseline, query by query. Other arguments are those of `evaluate`.

    Parameters
    ----------
    systems : dict
        Each system's scores by name. For several seeds, give a list of score arrays.
    baseline : str, optional
        By default the first system.
    test : {"t", "randomization"}, default "t"
        The paired test. Its p-values are corrected for the number of systems by Holm's method.

    Examples
    --------
    >>> result = compare({"live": [0, 1, 1, 0], "new": [1, 0, 1, 0]}, [1, 0, 1, 0], group=[2, 2])
    >>> result.table.loc["new", ["wins", "ties", "losses"]].tolist()
    [1, 1, 0]
    """
    if not isinstance(systems, Mapping) or len(systems) < 2:
        raise ValueError(
            'compare needs two or more systems, as in {"live": scores, "new": scores}.'
        )
    queries = judged_queries(
        y, qid, group=group, weight=weight, position=position, row_id=row_id, pairs=pairs
    )
    measure, threads = make_metric(metric, **conventions), Threads(job_count(n_jobs))
    values = {}
    for name, scores in systems.items():
        given = np.asarray(scores)
        seeds = given if given.ndim == 2 and given.shape[1] > 1 else [given]
        results = [score_queries([measure], queries, s, None, threads)[measure] for s in seeds]
        values[name], weights = np.array([result[0] for result in results]), results[0][1]
    first = next(iter(systems)) if baseline is None else choice("baseline", baseline, systems)
    return compare_values(
        values, weights, queries.ids, first, measure, test, confidence, random_state
    )


def compare_values(
    values: Mapping[str, np.ndarray],
    weights: np.ndarray,
    ids: Any,
    baseline: str,
    measure: Metric,
    test: str = "t",
    confidence: float = 0.95,
    random_state: int = 0,
) -> Comparison:
    """Compare per-query values, given for each system as one row per seed."""
    test = choice("test", test.replace("isation", "ization"), ["t", "randomization"])
    confidence, scored = clean_confidence(confidence), weights > 0
    if not scored.any():
        raise ValueError(f"No query can be scored by {measure.name}. Check the labels.")
    index = pd.Index(ids, name="qid", tupleize_cols=False)
    per_query = pd.DataFrame({name: seeds.mean(axis=0) for name, seeds in values.items()}, index)
    differences = per_query.sub(per_query[baseline], axis=0).to_numpy().T[:, scored]
    differences[np.abs(differences) <= _SAME] = 0
    weights, rows = weights[scored], []
    for seeds, difference in zip(values.values(), differences, strict=True):
        means, estimate = (
            np.average(seeds[:, scored], axis=1, weights=weights),
            Estimate.of(difference, weights),
        )
        low, high = estimate.interval(confidence)
        rows.append(
            {
                "mean": means.mean(),
                "difference": estimate.mean,
                "low": low,
                "high": high,
                "p_value": estimate.p_value(),
                "p_holm": np.nan,
                "significant": False,
                "wins": int((difference > 0).sum()),
                "ties": int((difference == 0).sum()),
                "losses": int((difference < 0).sum()),
                "seed_std": means.std(ddof=1) if len(means) > 1 else np.nan,
            }
        )
    table = pd.DataFrame(rows, pd.Index(list(values), name="system"))
    others = table.index != baseline
    if test == "randomization":
        table.loc[others, "p_value"] = randomisation_p_values(
            differences[others] * weights, random_state
        )
    table.loc[~others, "p_value"] = np.nan
    table.loc[others, "p_holm"] = holm(table.loc[others, "p_value"].to_numpy())
    table["significant"] = table["p_holm"] < 1 - confidence
    return Comparison(table, per_query, baseline, measure, test, confidence)
