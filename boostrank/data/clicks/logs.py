"""Turn logs of what users did into grades and pairs."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from boostrank.core.alignment import check_aligned
from boostrank.core.checks import check_length
from boostrank.core.ids import id_array, offsets_of
from boostrank.core.pairs import Pairs
from boostrank.core.queries import Queries
from boostrank.core.runtime.threads import Threads
from boostrank.core.simd.ranking import rank_queries
from boostrank.core.typing import Column, Frame

MAX_LOGGED_PAIRS = 200_000_000


def grades_from_events(
    impressions: Frame,
    events: Frame,
    *,
    on: Sequence[str],
    event: str = "event",
    order: Sequence[str] = ("click", "cart", "purchase"),
) -> np.ndarray:
    """Grade each impression by the strongest event that happened to it.

    Parameters
    ----------
    impressions : DataFrame
        One row for each result that was shown.
    events : DataFrame
        One row for each thing that a user did with a result.
    on : sequence of str
        The columns of both tables that identify an impression, such as the search and the item.
    event : str, default "event"
        The column of ``events`` that names what happened.
    order : sequence of str, default ("click", "cart", "purchase")
        Every kind of event, with the weakest first.

    Returns
    -------
    ndarray
        A grade for each row of ``impressions``. It is 0 if nothing happened, 1 for the first kind
        of event in ``order``, 2 for the second, and so on.

    Examples
    --------
    >>> shown = pd.DataFrame({"item": ["a", "b"]})
    >>> done = pd.DataFrame({"item": ["b", "b"], "event": ["cart", "click"]})
    >>> grades_from_events(shown, done, on=["item"]).tolist()
    [0, 2]
    """
    key_columns = [on] if isinstance(on, str) else list(on)
    impression_keys = _keys(impressions, key_columns)
    event_keys = _keys(events, key_columns)

    kinds = np.asarray(events[event], object)
    place_in_order = pd.Index(order).get_indexer(kinds)
    is_unknown = place_in_order < 0
    if is_unknown.any():
        raise ValueError(
            f"The event {kinds[is_unknown.argmax()]!r} is not in order={order!r}. Add it or drop "
            "it."
        )

    key_of_impression, distinct_keys = impression_keys.factorize()
    key_of_event = distinct_keys.get_indexer(event_keys)
    is_unmatched = key_of_event < 0
    if is_unmatched.any():
        raise ValueError(
            f"The event on {event_keys[is_unmatched.argmax()]} matches no impression. Check that "
            f"{key_columns} have the same types in both tables, or drop such events."
        )
    grade_of_key = np.zeros(len(distinct_keys), np.int64)
    np.maximum.at(grade_of_key, key_of_event, place_in_order + 1)
    return grade_of_key[key_of_impression]


def _keys(table: Frame, names: list[str]) -> pd.MultiIndex:
    """Return each row's values in the named columns. Raise if one is missing."""
    keys = pd.MultiIndex.from_arrays([np.asarray(table[name]) for name in names])
    for name, codes in zip(names, keys.codes, strict=True):
        is_null = codes < 0
        if is_null.any():
            raise ValueError(
                f"{name} is null in row {is_null.argmax()}. Fill it in or drop that row."
            )
    return keys


def skip_above_pairs(clicks: Column, *, qid: Column, row_id: Column, position: Column) -> Pairs:
    """Return pairs in which a clicked result beats each one skipped above it (Joachims 2002).

    Every such pair contradicts the order that was shown. So train on the pairs together with the
    clicks as labels, or the model will learn to reverse the old ranking.

    Parameters
    ----------
    clicks : array-like
        For each row, a number above 0 if it was clicked, and otherwise 0.
    qid : array-like
        For each row, the id of the list in which it was shown. Each showing needs its own id.
    row_id : array-like
        The id by which the pairs name each row, such as its item.
    position : array-like
        The rank, counted from 1, at which each row was shown.

    Returns
    -------
    Pairs
        The pairs, with the clicked row as the winner and the skipped row as the loser.

    Examples
    --------
    >>> skip_above_pairs([0, 1, 0], qid=[7, 7, 7], row_id=list("abc"), position=[1, 2, 3]).loser
    array(['a'], dtype=object)
    """
    check_aligned(clicks=clicks, qid=qid, row_id=row_id, position=position)
    queries = Queries.build(clicks, qid=qid, position=position)
    if queries.positions is None:
        raise ValueError("skip_above_pairs needs each row's position.")
    row_ids = np.asarray(id_array(row_id, "row_id"))
    check_length("row_id", row_ids, queries.n_rows)

    shown_order = _shown_order(queries, queries.positions)
    winners, losers = _clicks_over_skips(queries, is_skipped=queries.labels[shown_order] <= 0)
    shown_ids = queries.arrange(row_ids)[shown_order]
    return Pairs(queries.spread(queries.ids)[winners], shown_ids[winners], shown_ids[losers])


def _shown_order(queries: Queries, positions: np.ndarray) -> np.ndarray:
    """Return each query's rows from the top of the page down. Raise if two share a position."""
    ranking = rank_queries(queries, -positions.astype(np.float64), Threads())
    continues_query = queries.places()[1:] > 0
    repeats_position = continues_query & (ranking.scores[1:] == ranking.scores[:-1])
    if repeats_position.any():
        raise ValueError(
            f"Two rows of {queries.name_of(int(repeats_position.argmax()))} share a position. Give "
            "each shown list its own id."
        )
    return ranking.rows


def _clicks_over_skips(queries: Queries, is_skipped: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each pair's clicked row and skipped row, for rows that are in shown order."""
    skipped_rows = np.flatnonzero(is_skipped)
    clicked_rows = np.flatnonzero(~is_skipped)
    # The skips above a click are a slice of skipped_rows: from its query's start up to the click.
    query_starts = queries.spread(queries.offsets[:-1])[clicked_rows]
    first_skips = np.searchsorted(skipped_rows, query_starts)
    n_skips_above = np.searchsorted(skipped_rows, clicked_rows) - first_skips
    if n_skips_above.sum() > MAX_LOGGED_PAIRS:
        raise ValueError(f"This log gives over {MAX_LOGGED_PAIRS:,} pairs. Sample its queries.")

    click_of_pair = np.repeat(np.arange(len(clicked_rows)), n_skips_above)
    place_in_slice = np.arange(len(click_of_pair)) - offsets_of(n_skips_above)[click_of_pair]
    return clicked_rows[click_of_pair], skipped_rows[first_skips[click_of_pair] + place_in_slice]
