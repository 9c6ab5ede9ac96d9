"""From logs of what users did to training data, and a simulator of such logs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from boostrank.core.alignment import check_aligned
from boostrank.core.checks import check_length, choice, finite_array, number, whole_number
from boostrank.core.gains import can_be_grades, gains
from boostrank.core.ids import id_array
from boostrank.core.pairs import Pairs
from boostrank.core.queries import Queries
from boostrank.core.runtime.threads import Threads
from boostrank.core.simd.ranking import rank_queries

MAX_LOGGED_PAIRS = 200_000_000
MAX_SIMULATED_ROWS = 200_000_000


def grades_from_events(
    impressions: Any,
    events: Any,
    *,
    on: Sequence[str],
    event: str = "event",
    order: Sequence[str] = ("click", "cart", "purchase"),
) -> np.ndarray:
    """Grade each impression by the strongest event on it: 0 for none, then 1, 2, ... by ``order``.

    Parameters
    ----------
    impressions, events : DataFrame
        One row per result shown, and one per thing that a user did.
    on : sequence of str
        The columns, in both, that identify an impression, such as the search and the item.
    event : str, default "event"
        The column of ``events`` that names what happened.
    order : sequence of str
        Every kind of event, weakest first.

    Examples
    --------
    >>> shown = pd.DataFrame({"item": ["a", "b"]})
    >>> done = pd.DataFrame({"item": ["b", "b"], "event": ["cart", "click"]})
    >>> grades_from_events(shown, done, on=["item"]).tolist()
    [0, 2]
    """
    keys = [on] if isinstance(on, str) else list(on)
    shown, done = (_keys(table, keys) for table in (impressions, events))
    kinds = np.asarray(events[event], object)
    strength = pd.Index(order).get_indexer(kinds) + 1
    if not strength.all():
        raise ValueError(
            f"The event {kinds[strength.argmin()]!r} is not in order={order!r}. Add it or drop it."
        )
    codes, distinct = shown.factorize()
    targets = distinct.get_indexer(done)
    if (targets < 0).any():
        raise ValueError(
            f"The event on {done[targets.argmin()]} matches no impression. Check that {keys} have "
            "the same types in both tables, or drop such events."
        )
    grades = np.zeros(len(distinct), np.int64)
    np.maximum.at(grades, targets, strength)
    return grades[codes]


def _keys(table: Any, names: list[str]) -> pd.MultiIndex:
    keys = pd.MultiIndex.from_arrays([np.asarray(table[name]) for name in names])
    for name, codes in zip(names, keys.codes, strict=True):
        if (codes < 0).any():
            raise ValueError(
                f"{name} is null in row {codes.argmin()}. Fill it in or drop that row."
            )
    return keys


def skip_above_pairs(clicks: Any, *, qid: Any, row_id: Any, position: Any) -> Pairs:
    """Return pairs in which a clicked result beats each one skipped above it (Joachims 2002).

    ``qid`` names one list as it was shown. Every pair contradicts the shown order, so train on
    them together with the clicks as labels, or the model learns to reverse the old ranking.

    Examples
    --------
    >>> skip_above_pairs([0, 1, 0], qid=[7, 7, 7], row_id=list("abc"), position=[1, 2, 3]).loser
    array(['a'], dtype=object)
    """
    check_aligned(clicks=clicks, qid=qid, row_id=row_id, position=position)
    queries = Queries.build(clicks, qid=qid, position=position)
    if queries.positions is None:
        raise ValueError("skip_above_pairs needs each row's position.")
    names = np.asarray(id_array(row_id, "row_id"))
    check_length("row_id", names, queries.n_rows)
    rows, shown_at = rank_queries(queries, -queries.positions.astype(np.float64), Threads())
    places = queries.places()
    if (clash := (shown_at[1:] == shown_at[:-1]) & (places[1:] > 0)).any():
        raise ValueError(
            f"Two rows of {queries.name_of(int(clash.argmax()))} share a position. Give each "
            "shown list its own id."
        )
    skipped = queries.labels[rows] <= 0
    skips_before = np.cumsum(skipped) - skipped
    first_skip = queries.spread(skips_before[queries.offsets[:-1]])
    counts = np.where(skipped, 0, skips_before - first_skip)
    if counts.sum() > MAX_LOGGED_PAIRS:
        raise ValueError(f"This log gives over {MAX_LOGGED_PAIRS:,} pairs. Sample its queries.")
    clicked = np.repeat(np.arange(queries.n_rows), counts)
    turns = np.arange(len(clicked)) - np.repeat(np.cumsum(counts) - counts, counts)
    losers = np.flatnonzero(skipped)[first_skip[clicked] + turns]
    names = queries.arrange(names)[rows]
    return Pairs(queries.spread(queries.ids)[clicked], names[clicked], names[losers])


def simulate_clicks(
    y: Any,
    scores: Any,
    *,
    qid: Any,
    model: str = "position",
    sessions: int = 20,
    shown: int = 10,
    bias: float = 1.0,
    click_noise: float = 0.1,
    ranking_noise: float = 0.5,
    random_state: int = 0,
) -> pd.DataFrame:
    """Simulate users who click on lists ranked by ``scores``, over data with grades ``y``.

    An examined row is clicked with chance ``click_noise``, rising with its gain to 1 for the
    highest grade.

    Parameters
    ----------
    model : {"position", "cascade"}
        In the first, display rank ``r`` is examined with chance ``r**-bias``. In the second, users
        read down the list, and after each click go on with chance ``2**-bias``.
    sessions, shown : int
        How often each query is asked, and how many rows it shows.
    bias : float, default 1.0
        The strength of the bias. 0 is none.
    ranking_noise : float, default 0.5
        How much the list varies between sessions, in standard deviations of a query's scores.

    Returns
    -------
    DataFrame
        Each impression's ``session``, ``qid``, ``row`` of the input, ``position`` and ``click``.
    """
    check_aligned(y=y, scores=scores, qid=qid)
    queries = Queries.build(y, qid=qid)
    rng = np.random.default_rng(random_state)
    cascades = choice("model", model, ["position", "cascade"]) == "cascade"
    bias, floor = (
        number("bias", bias, zero=True),
        number("click_noise", click_noise, zero=True, most=1),
    )
    if whole_number("sessions", sessions) * queries.n_rows > MAX_SIMULATED_ROWS:
        raise ValueError(
            f"sessions times rows can be at most {MAX_SIMULATED_ROWS:,}. Lower sessions."
        )
    if not can_be_grades(queries.labels):
        raise ValueError(
            "simulate_clicks takes grades such as 0 to 4, and these labels look like amounts. "
            "Bin them first, as with numpy.digitize."
        )
    worth = gains(queries.labels, "exp")
    appeal = floor + (1 - floor) * worth / (worth.max() or 1)
    scores = queries.arrange(finite_array("Scores", scores, queries.n_rows))
    scores = scores - queries.spread(queries.sums(scores) / queries.sizes)
    spread = queries.spread(np.sqrt(queries.sums(scores**2) / queries.sizes))
    jitter = number("ranking_noise", ranking_noise, zero=True) * np.where(spread > 0, spread, 1)
    visible = queries.places() < whole_number("shown", shown)
    position, query = (
        queries.places()[visible] + 1,
        queries.spread(np.arange(len(queries)))[visible],
    )
    logs = []
    for session in range(sessions):
        rows = rank_queries(
            queries, scores + jitter * rng.normal(size=len(scores)), Threads(1)
        ).rows[visible]
        click, luck = rng.random(len(rows)) < appeal[rows], rng.random(len(rows))
        if cascades:
            leaves = click & (luck >= 2**-bias)
            left_before = np.cumsum(leaves) - leaves
            click &= left_before == left_before[np.arange(len(rows)) - position + 1]
        else:
            click &= luck < position**-bias
        log = {
            "session": query * sessions + session,
            "qid": queries.ids[query],
            "row": queries.rows[rows],
        }
        logs.append(pd.DataFrame({**log, "position": position, "click": click.astype(np.int64)}))
    return pd.concat(logs).sort_values("session", kind="stable", ignore_index=True)
