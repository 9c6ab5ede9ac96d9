"""Simulate the clicks of users who look mostly at the top of a list."""

from typing import Literal

import numpy as np
import pandas as pd

from boostrank.core.alignment import check_aligned
from boostrank.core.checks import choice, finite_array, number, whole_number
from boostrank.core.gains import can_be_grades, gains
from boostrank.core.queries import Queries
from boostrank.core.runtime.threads import Threads
from boostrank.core.simd.ranking import rank_queries
from boostrank.core.typing import Column

MAX_SIMULATED_ROWS = 200_000_000


def simulate_clicks(
    y: Column,
    scores: Column,
    *,
    qid: Column,
    model: Literal["position", "cascade"] = "position",
    sessions: int = 20,
    shown: int = 10,
    bias: float = 1.0,
    click_noise: float = 0.1,
    ranking_noise: float = 0.5,
    random_state: int = 0,
) -> pd.DataFrame:
    """Simulate users who click on lists that are ranked by ``scores``.

    A user clicks on a row only after examining it. The chance of that click rises with the gain of
    the row's grade, from ``click_noise`` for grade 0 to 1 for the highest grade.

    Parameters
    ----------
    y : array-like
        The true grade of each row, such as 0 to 4.
    scores : array-like
        The score that the logging ranker gives each row. Higher scores are shown first.
    qid : array-like
        The query id of each row.
    model : {"position", "cascade"}, default "position"
        Which rows users examine. With ``"position"``, they examine rank ``r`` with chance
        ``r**-bias``. With ``"cascade"``, they read down the list, and after each click they go on
        with chance ``2**-bias``.
    sessions : int, default 20
        The number of times that each query is asked.
    shown : int, default 10
        The number of rows that a list shows at most.
    bias : float, default 1.0
        The strength of the position bias. With 0, users examine every row that is shown.
    click_noise : float, default 0.1
        The chance that a user clicks on an examined row of grade 0.
    ranking_noise : float, default 0.5
        How much the scores vary between sessions, in standard deviations of a query's scores.
    random_state : int, default 0
        The seed. The same arguments always give the same log.

    Returns
    -------
    DataFrame
        One row for each impression. The columns are its ``session``, its ``qid``, the number of its
        ``row`` in the input, its ``position`` from 1, and ``click``, which is 0 or 1.
    """
    check_aligned(y=y, scores=scores, qid=qid)
    queries = Queries.build(y, qid=qid)
    model = choice("model", model, ["position", "cascade"])
    sessions = whole_number("sessions", sessions)
    shown = whole_number("shown", shown)
    bias = number("bias", bias, zero=True)
    click_noise = number("click_noise", click_noise, zero=True, most=1)
    ranking_noise = number("ranking_noise", ranking_noise, zero=True)
    if sessions * queries.n_rows > MAX_SIMULATED_ROWS:
        raise ValueError(
            f"sessions times rows can be at most {MAX_SIMULATED_ROWS:,}. Lower sessions."
        )

    attractiveness = _attractiveness(queries.labels, click_noise)
    centred_scores = queries.arrange(finite_array("Scores", scores, queries.n_rows))
    centred_scores = centred_scores - _query_means(queries, centred_scores)
    deviation = np.sqrt(_query_means(queries, centred_scores**2))
    noise_scale = ranking_noise * np.where(deviation > 0, deviation, 1)

    is_shown = queries.places() < shown
    position = queries.places()[is_shown] + 1
    query = queries.query_numbers()[is_shown]

    rng = np.random.default_rng(random_state)
    logs = []
    for session in range(sessions):
        noisy_scores = centred_scores + noise_scale * rng.normal(size=queries.n_rows)
        rows = rank_queries(queries, noisy_scores, Threads(1)).rows[is_shown]
        is_attractive = rng.random(len(rows)) < attractiveness[rows]
        if model == "cascade":
            is_examined = _examined_in_cascade(is_attractive, position, bias, rng)
        else:
            is_examined = rng.random(len(rows)) < position**-bias
        log = {
            "session": query * sessions + session,
            "qid": queries.ids[query],
            "row": queries.rows[rows],
            "position": position,
            "click": (is_examined & is_attractive).astype(np.int64),
        }
        logs.append(pd.DataFrame(log))
    return pd.concat(logs).sort_values("session", kind="stable", ignore_index=True)


def _attractiveness(grades: np.ndarray, click_noise: float) -> np.ndarray:
    """Return the chance that each row is clicked, once it is examined."""
    if not can_be_grades(grades):
        raise ValueError(
            "simulate_clicks takes grades such as 0 to 4, and these labels look like amounts. "
            "Bin them first, as with numpy.digitize."
        )
    gain = gains(grades, "exp")
    highest_gain = gain.max() or 1
    return click_noise + (1 - click_noise) * gain / highest_gain


def _query_means(queries: Queries, values: np.ndarray) -> np.ndarray:
    """Return, for each row, the mean of the values in its query."""
    return queries.spread(queries.sums(values) / queries.sizes)


def _examined_in_cascade(
    is_attractive: np.ndarray, position: np.ndarray, bias: float, rng: np.random.Generator
) -> np.ndarray:
    """Mark the rows that users reach, in lists that are laid end to end."""
    rows = np.arange(len(position))
    would_leave = is_attractive & (rng.random(len(rows)) >= 2**-bias)
    n_exits_before = np.searchsorted(np.flatnonzero(would_leave), rows)
    top_of_list = rows - (position - 1)
    return n_exits_before == n_exits_before[top_of_list]
