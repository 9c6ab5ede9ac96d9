"""Compare several systems' scores for the same rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, Unpack

import numpy as np

from boostrank.core.alignment import check_aligned
from boostrank.core.checks import choice, job_count
from boostrank.core.cuda.arrays import on_host
from boostrank.core.pairs import Pairs, build_queries
from boostrank.core.queries import Queries
from boostrank.core.runtime.threads import Threads
from boostrank.core.typing import Column
from boostrank.evaluation.arguments import check_keywords, query_groups
from boostrank.evaluation.paired import Comparison, compare_values
from boostrank.evaluation.per_query import score_queries
from boostrank.metrics.conventions import ConventionOptions
from boostrank.metrics.metric import Metric, PerQuery
from boostrank.metrics.metric import metric as make_metric

# One value for each row, or one such column for each seed that a system was trained with.
SeedColumns: TypeAlias = "Column | Sequence[Column]"
# What the caller gave in place of an array, from whichever library, before it has been checked.
Unchecked: TypeAlias = Any


def compare(
    systems: Mapping[str, SeedColumns],
    y: Column | None,
    *,
    qid: Column | None = None,
    group: Column | None = None,
    groups: Column | None = None,
    baseline: str | None = None,
    metric: str | Metric = "ndcg@10",
    test: str = "t",
    confidence: float = 0.95,
    weight: Column | None = None,
    retrieved: Column | Mapping[str, SeedColumns] | None = None,
    position: Column | None = None,
    pairs: Pairs | None = None,
    row_id: Column | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
    **conventions: Unpack[ConventionOptions],
) -> Comparison:
    """Compare systems with a baseline, query by query, and tell real differences from noise.

    Parameters
    ----------
    systems : dict
        Two or more systems' scores by name, all for the same rows. For a system that was trained
        with several seeds, give a list of score arrays. Each query is averaged over the seeds.
    y : array-like or None
        One label per row, where higher is better. It may be None if ``pairs`` is given.
    qid : array-like, optional
        One query id per row. The rows may be in any order. Give either this or ``group``.
    group : array-like, optional
        The number of rows in each query, as in LightGBM, for rows that are in query order.
    groups : array-like, optional
        One id per row for a unit that holds several queries, such as a search term or a user. The
        tests and intervals then treat these units as independent, and not the queries.
    baseline : str, optional
        The system that the others are compared with. By default it is the first.
    metric : str or Metric, default "ndcg@10"
        One metric, or any of the names that `evaluate` takes.
    test : {"t", "randomization"}, default "t"
        Student's paired test, or one that flips the signs of the differences 9,999 times. Both
        are two-sided. The p-values are corrected for the number of systems by Holm's method.
    confidence : float, default 0.95
        The level of the intervals. A difference is significant if its corrected p-value is below
        ``1 - confidence``.
    weight : array-like, optional
        One weight per row. A query weighs the mean of its rows. By default all weigh the same.
    retrieved : array-like of bool, or dict, optional
        False marks a row that was never returned. Give one mask for all systems, or each system's
        by its name, as `read_trec` does. A system with several seeds may have a mask for each. By
        default every system returned every row.
    position : array-like, optional
        The rank at which each row was shown, from 1. With ``propensities=``, clicks are corrected
        for it.
    pairs : Pairs, optional
        Explicit preferences between rows, for ``metric="pair_accuracy"``.
    row_id : array-like, optional
        The id by which ``pairs`` names each row within its query.
    random_state : int, default 0
        The seed of the randomization test.
    n_jobs : int, optional
        How many threads to use, where -1 means all cores. By default all are used, unless
        ``OMP_NUM_THREADS`` sets a limit.
    **conventions : dict
        How the metric is computed, if it is given by name. `metric` describes each option. The
        defaults are ``gain="grades"``, ``ties="average"``, ``empty="skip"``, ``threshold=None``,
        ``max_grade=4``, ``propensities=None``, ``clip=0.02`` and ``preset=None``.

    Returns
    -------
    Comparison
        Its ``table`` has each system's mean, and its difference from the baseline with an
        interval and a p-value. Its ``per_query`` has each query's values.

    See Also
    --------
    evaluate : Measure one system, by several metrics.

    Examples
    --------
    >>> result = compare({"live": [0, 1, 1, 0], "new": [1, 0, 1, 0]}, [1, 0, 1, 0], group=[2, 2])
    >>> result.table.loc["new", ["wins", "ties", "losses"]].tolist()
    [1, 1, 0]
    """
    check_keywords(compare, conventions)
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
        **_named_arrays("systems", systems),
        **_named_arrays("retrieved", masks),
    )
    queries = build_queries(
        y, qid, group=group, weight=weight, position=position, row_id=row_id, pairs=pairs
    )
    metric = make_metric(metric, **conventions)
    threads = Threads(job_count(n_jobs))
    by_seed = {
        name: _score_seeds(name, scores, masks[name], metric, queries, threads)
        for name, scores in systems.items()
    }
    return compare_values(
        {name: np.array([seed.values for seed in seeds]) for name, seeds in by_seed.items()},
        by_seed[baseline][0].weights,  # Weights depend on the labels, and not on the scores.
        queries.ids,
        baseline,
        metric,
        groups=query_groups(groups, queries),
        test=test,
        confidence=confidence,
        random_state=random_state,
    )


def _masks_by_system(
    retrieved: Column | Mapping[str, SeedColumns] | None, systems: Mapping[str, SeedColumns]
) -> Mapping[str, SeedColumns | None]:
    if not isinstance(retrieved, Mapping):
        if len(_split_seeds(retrieved)) > 1:
            raise ValueError("retrieved must be one mask, or a dict of masks by system.")
        return dict.fromkeys(systems, retrieved)
    for name in systems:
        if name not in retrieved:
            raise ValueError(f"retrieved has no mask for system {name!r}. Give one for each.")
    return retrieved


def _named_arrays(argument: str, by_system: Mapping[str, SeedColumns | None]) -> dict[str, Column]:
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
    scores: SeedColumns,
    retrieved: SeedColumns | None,
    metric: Metric,
    queries: Queries,
    threads: Threads,
) -> list[PerQuery]:
    """Return the metric's values for each seed of one system."""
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
        score_queries([metric], queries, seed, mask, threads)[metric]
        for seed, mask in zip(seeds, masks, strict=True)
    ]


def _split_seeds(values: Unchecked) -> list[Unchecked]:
    """Return one array per seed. A single column is one seed's."""
    if isinstance(values, list | tuple):
        has_seeds = len(values) > 0 and np.size(values[0]) > 1
        return list(values) if has_seeds else [values]
    has_seeds = np.ndim(values) == 2 and np.shape(values)[1] > 1
    return list(np.asarray(on_host(values))) if has_seeds else [values]
