"""The seven labelled real sets, each split into training and test queries.

A set with a time is tested on its latest 30% of queries. movie-search is tested on its first fold.
The small sets have too few queries for one test, so each third of them is tested in turn.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from common import DATA, MOVIE_NON_FEATURES, SMALL_SETS, movie_rows

LARGE = ("tafeng", "ranklens", "clara2-clicks", "movie-search")
SMALL = tuple(SMALL_SETS)

_TEST_SHARE = 0.3
_SMALL_FOLDS = 3


class RealSet(NamedTuple):
    """Every frame has the columns ``qid`` and ``label``, and is in the order of ``qid``."""

    splits: list[tuple[pd.DataFrame, pd.DataFrame]]  # Training rows and test rows
    numbers: list[str]
    text: list[str]
    time: str | None = None
    related_by: str | None = None  # The column that ties queries together, for the intervals

    @property
    def test_rows(self) -> pd.DataFrame:
        return pd.concat([test for _, test in self.splits])


def split_off_latest(rows: pd.DataFrame, share: float) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the earlier queries and the latest ones. Ids rise with time, if there is one."""
    ids = np.unique(rows["qid"])
    is_late = rows["qid"] >= ids[round(len(ids) * (1 - share))]
    return rows[~is_late], rows[is_late]


@cache
def real_set(name: str) -> RealSet:
    if name in SMALL:
        return _small_set(name)
    if name == "movie-search":
        return _movie_search()
    rows = pd.read_parquet(DATA / name / "rows.parquet")
    numbers = list(rows.select_dtypes("float32"))
    text = [column for column in rows if pd.api.types.is_string_dtype(rows[column])]
    split = split_off_latest(rows.astype(dict.fromkeys(text, "category")), _TEST_SHARE)
    # tafeng has one query for each customer, and ranklens does not name its users.
    related_by = "query_id" if name == "clara2-clicks" else None
    return RealSet([split], numbers, text, "time", related_by)


def _movie_search() -> RealSet:
    rows = movie_rows().astype({"genre": "category"})
    numbers = list(rows.drop(columns=[*MOVIE_NON_FEATURES, "genre"]))
    # With this order, the latest queries are about other films than the earlier ones.
    rows = rows.sort_values(["fold", "film", "query_id"], kind="stable")
    rows = rows.assign(qid=pd.factorize(rows["query_id"])[0], label=rows["grade"])
    is_test = rows["fold"] == 0
    return RealSet([(rows[~is_test], rows[is_test])], numbers, ["genre"], related_by="film")


def _small_set(name: str) -> RealSet:
    data = SMALL_SETS[name]()
    features = pd.DataFrame(data.X).add_prefix("feature_")
    rows = pd.concat([features, pd.DataFrame({"qid": data.qid, "label": data.y})], axis=1)
    folds = rows["qid"] % _SMALL_FOLDS
    splits = [(rows[folds != fold], rows[folds == fold]) for fold in range(_SMALL_FOLDS)]
    return RealSet(splits, list(features), text=[])
