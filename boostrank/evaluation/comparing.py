"""Compare several systems' scores for the same rows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias, Unpack

import numpy as np
import pandas as pd

from boostrank.core.alignment import check_aligned
from boostrank.core.checks import choice, job_count
from boostrank.core.cuda.arrays import on_host
from boostrank.core.ids import id_index
from boostrank.core.pairs import Pairs, build_queries
from boostrank.core.queries import Queries
from boostrank.core.runtime.threads import Threads
from boostrank.core.typing import Column, Frame
from boostrank.evaluation.arguments import check_keywords, distinct_metrics, query_groups
from boostrank.evaluation.comparison import Comparison
from boostrank.evaluation.missed import Missed, describe_missed, with_missed, with_own_groups
from boostrank.evaluation.paired import Measured, PairedTest
from boostrank.evaluation.per_query import score_queries
from boostrank.evaluation.review.findings import Findings
from boostrank.evaluation.review.orders import RankedRows
from boostrank.evaluation.review.segments import argument_name, find_segments, named_columns
from boostrank.metrics.conventions import ConventionOptions
from boostrank.metrics.metric import Metric, PerQuery
from boostrank.metrics.metric import metric as make_metric

# One value for each row, or one such column for each seed that a system was trained with.
SeedColumns: TypeAlias = "Column | Sequence[Column]"
# What the caller gave in place of an array, from whichever library, before it has been checked.
Unchecked: TypeAlias = Any
# What one seed of one system scored.
SeedValues: TypeAlias = dict[Metric, PerQuery]


def compare(
    systems: Mapping[str, SeedColumns],
    y: Column | None,
    *,
    qid: Column | None = None,
    group: Column | None = None,
    groups: Column | None = None,
    baseline: str | None = None,
    metric: str | Metric | Sequence[str | Metric] = "ndcg@10",
    segments: Column | Frame | Mapping[str, Column] | None = None,
    test: str = "t",
    confidence: float = 0.95,
    weight: Column | None = None,
    retrieved: Column | Mapping[str, SeedColumns] | None = None,
    missed: Missed | None = None,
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
    qid : array-like or data frame, optional
        One query id per row, which may span columns. The rows may be in any order. Give either
        this or ``group``.
    group : array-like, optional
        The number of rows in each query, as in LightGBM, for rows that are in query order.
    groups : array-like, optional
        One id per row for a unit that holds several queries, such as a search term or a user. The
        tests and intervals then treat these units as independent, and not the queries.
    baseline : str, optional
        The system that the others are compared with. By default it is the first.
    metric : str, Metric or list of them, default "ndcg@10"
        What to measure, by any of the names that `evaluate` takes. Put the main one first.
    segments : array-like, data frame or dict, optional
        One value per row, such as a country, that is the same throughout each query. The systems
        are then also tested within each value. Each column of a frame, or each entry of a dict,
        divides the queries in its own way.
    test : {"t", "randomization"}, default "t"
        Student's paired test, or one that flips the signs of the differences 9,999 times. Both
        are two-sided. Holm's method corrects the p-values for all systems, metrics and segments
        together.
    confidence : float, default 0.95
        The level of the intervals. A difference is significant if its corrected p-value is below
        ``1 - confidence``.
    weight : array-like, optional
        One weight per row. A query weighs the mean of its rows. By default all weigh the same.
    retrieved : array-like of bool, or dict, optional
        False marks a row that was never returned. Give one mask for all systems, or each system's
        by its name, as `read_trec` does. A system with several seeds may have a mask for each. By
        default every system returned every row.
    missed : tuple of (ids, labels), optional
        The relevant items that retrieval never found, as in `evaluate`. They count against every
        system alike.
    position : array-like, optional
        The rank at which each row was shown, from 1. With ``propensities=``, clicks are corrected
        for it.
    pairs : Pairs, optional
        Explicit preferences between rows, for ``metric="pair_accuracy"``.
    row_id : array-like, optional
        Each row's id within its query. ``pairs`` and the report name rows by it.
    random_state : int, default 0
        The seed of the randomization test.
    n_jobs : int, optional
        How many threads to use, where -1 means all cores. By default all are used, unless
        ``OMP_NUM_THREADS`` sets a limit.
    **conventions : dict
        How the metrics that are given by name are computed. `metric` describes each option. The
        defaults are ``gain="grades"``, ``ties="average"``, ``empty="skip"``, ``threshold=None``,
        ``max_grade=4``, ``propensities=None``, ``clip=0.02`` and ``preset=None``.

    Returns
    -------
    Comparison
        Its ``table`` has each system's mean, and its difference from the baseline with an
        interval and a p-value. It also has a ``verdict``, a ``plot`` and a ``report``.

    See Also
    --------
    evaluate : Measure one system.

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
    is_list = isinstance(metric, Iterable) and not isinstance(metric, str)
    listed: Unchecked = metric if is_list else [metric]
    metrics = distinct_metrics([make_metric(each, **conventions) for each in listed], "metric")
    baseline = next(iter(systems)) if baseline is None else choice("baseline", baseline, systems)
    masks = _masks_by_system(retrieved, systems)
    segment_columns = named_columns(segments)
    per_row = {
        "y": y,
        "qid": qid,
        "groups": groups,
        "weight": weight,
        "position": position,
        "row_id": row_id,
        **{argument_name("segments", name): column for name, column in segment_columns.items()},
        **_named_arrays("systems", systems),
        **_named_arrays("retrieved", masks),
    }
    check_aligned(**per_row)
    candidates = build_queries(
        y, qid, group=group, weight=weight, position=position, row_id=row_id, pairs=pairs
    )
    queries = with_missed(candidates, missed, qid)
    group_numbers = with_own_groups(query_groups(groups, candidates), queries)
    paired_test = PairedTest.checked(baseline, test, confidence, group_numbers, random_state)
    found_segments = find_segments(segment_columns, candidates, queries)

    threads = Threads(job_count(n_jobs))
    by_seed = {
        name: _score_seeds(name, scores, masks[name], metrics, queries, threads, candidates.n_rows)
        for name, scores in systems.items()
    }
    measured = [_measured(each, by_seed, baseline) for each in metrics]
    rows = RankedRows(
        replace(candidates),  # The copy lets go of all that the metrics derived from the labels.
        {name: _first_scores(systems[name], masks[name], candidates) for name in systems},
        row_id,
        _pandas_index(per_row.values()),
    )
    ids = id_index(queries.ids, qid)
    missed_note = describe_missed(candidates, queries)
    findings = Findings(measured, ids, paired_test, found_segments, missed_note)
    return Comparison(findings, rows, is_by_metric=is_list)


def _measured(metric: Metric, by_seed: Mapping[str, list[SeedValues]], baseline: str) -> Measured:
    values = {
        name: np.array([seed[metric].values for seed in seeds]) for name, seeds in by_seed.items()
    }
    weights = by_seed[baseline][0][metric].weights  # They depend on the labels, not on the scores.
    return Measured(metric, values, weights)


def _first_scores(
    scores: SeedColumns, retrieved: SeedColumns | None, queries: Queries
) -> np.ndarray:
    """Copy the first seed's scores into query order, with minus infinity where there is none."""
    first = np.asarray(on_host(_split_seeds(scores)[0])).ravel()
    mask = _split_seeds(retrieved)[0]
    if mask is not None:
        first = np.where(np.asarray(on_host(mask)).ravel(), first, -np.inf)
    return queries.arrange(first.astype(np.float64))


def _pandas_index(arguments: Iterable[object]) -> pd.Index | None:
    indexed = (each for each in arguments if isinstance(each, pd.Series | pd.DataFrame))
    return next((each.index for each in indexed), None)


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
    metrics: Sequence[Metric],
    queries: Queries,
    threads: Threads,
    n_rows: int,
) -> list[SeedValues]:
    """Return the metrics' values for each seed of one system."""
    seeds = _split_seeds(scores)
    if any(np.ndim(seed) == 0 or len(seed) != n_rows for seed in seeds):
        raise ValueError(
            f"System {name!r} must have one score for each of the {n_rows} rows, or a list "
            "of such arrays. To put TREC runs on the same rows, read them together: "
            'read_trec(qrels, {"a": path, "b": path}).'
        )
    masks = _split_seeds(retrieved)
    if len(masks) == 1:
        masks = masks * len(seeds)
    if len(masks) != len(seeds):
        raise ValueError(f"System {name!r} has {len(seeds)} seed(s), but {len(masks)} masks.")
    return [
        score_queries(metrics, queries, seed, mask, threads, n_rows, f"The scores of {name!r}")
        for seed, mask in zip(seeds, masks, strict=True)
    ]


def _split_seeds(values: Unchecked) -> list[Unchecked]:
    """Return one array per seed. A single column is one seed's."""
    if isinstance(values, list | tuple):
        has_seeds = len(values) > 0 and np.size(values[0]) > 1
        return list(values) if has_seeds else [values]
    has_seeds = np.ndim(values) == 2 and np.shape(values)[1] > 1
    return list(np.asarray(on_host(values))) if has_seeds else [values]
