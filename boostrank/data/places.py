"""Turn finishing places, where lower is better, into grades, where higher is."""

import numpy as np
import pandas as pd

from boostrank.core.alignment import check_aligned
from boostrank.core.checks import check_rows, finite_array
from boostrank.core.cuda.arrays import on_host
from boostrank.core.label_order import label_levels
from boostrank.core.queries import Queries
from boostrank.core.typing import Column

# The usual scale of relevance. With a grade for each runner, the exponential gain would teach only
# the first few places of a large field, and refuse one of over 32.
_WINNING_GRADE = 4
_MOST_SHOWN = 8  # Of the values that are not numbers


def grades_from_places(places: Column, *, qid: Column) -> np.ndarray:
    """Turn finishing places into labels to train on.

    A row's grade is ``4 * beaten / beaten_by_winner``, where ``beaten`` counts the rows of its
    query that finished behind it. So it depends only on the order within that query.

    Parameters
    ----------
    places : array-like
        Each row's place, where 1 is the best. Equal places are a dead heat, and gaps do not matter.
        A missing value marks a row that did not finish. Such rows tie for the last place.
    qid : array-like
        Each row's query id, such as its race. The rows may be in any order.

    Returns
    -------
    numpy.ndarray
        Each row's grade, from 4 for a winner down to 0 for the last. A query in which nobody beat
        anybody has only 0.

    Raises
    ------
    ValueError
        If a place is text other than a number, such as ``"PU"``, or is below 1. A 0 could mean a
        winner, or a row that did not finish.

    Examples
    --------
    >>> grades_from_places([2, 1, 2, None, 5], qid=["race"] * 5).tolist()
    [2.0, 4.0, 2.0, 0.0, 1.0]
    """
    check_aligned(places=places, qid=qid)
    if qid is None:
        raise ValueError("Places count within a race. Pass qid= with each row's race.")
    queries = Queries.build(-_clean_places(places), qid=qid)
    n_beaten = label_levels(queries)
    n_beaten_by_winner = queries.spread(np.maximum(queries.maxima(n_beaten), 1))
    return queries.restore(_WINNING_GRADE * n_beaten / n_beaten_by_winner)


def _clean_places(places: Column) -> np.ndarray:
    """Return finite places, in which the rows that did not finish come after all others."""
    given = np.asarray(on_host(places))
    if given.dtype.kind == "b":
        raise ValueError("places holds True and False. Train on those as they are: True wins.")
    numbers = _as_numbers(given.ravel()).reshape(given.shape)
    has_finished = numbers < np.inf  # NaN is not.
    last = np.max(numbers, where=has_finished, initial=1)
    cleaned = finite_array("places", np.where(has_finished, numbers, 2 * last))
    rule = "1 or more (add 1 if yours count from 0, and use NaN for a row that did not finish)"
    check_rows("places", cleaned, cleaned >= 1, rule)
    return cleaned


def _as_numbers(places: np.ndarray) -> np.ndarray:
    """Return floats, with NaN for any missing value. Only the user knows what a code stands for."""
    is_missing = pd.isna(places)
    numbers = np.full(len(places), np.nan)
    try:
        numbers[~is_missing] = places[~is_missing].astype(np.float64)
    except (TypeError, ValueError):
        is_code = pd.isna(pd.to_numeric(places.astype(str), errors="coerce")) & ~is_missing
        codes = pd.unique(places[is_code].astype(str))[:_MOST_SHOWN].tolist()
        raise ValueError(
            f"places must be numbers, but holds {', '.join(map(repr, codes))}, first in row "
            f"{is_code.argmax()}. Write a place such as '1st' or '=2' as its number, use a missing "
            "value for a row that did not finish, and drop the rows that did not start."
        ) from None
    return numbers
