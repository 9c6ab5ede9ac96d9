"""Say which features made one row overtake another."""

from collections.abc import Mapping
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from boostrank.core.cuda.arrays import on_host
from boostrank.core.typing import Features
from boostrank.estimators.features.columns import columns_of
from boostrank.estimators.fitted import FittedRanker
from boostrank.evaluation.review.models import as_ranker
from boostrank.evaluation.review.orders import Swap

_MOST_FEATURES = 5
_ROUNDING = 1e-5  # As a share of the largest score. It allows for scores kept in float32 or text.


class Account(NamedTuple):
    """How one model sees a swap."""

    margins: pd.Series  # By feature, what it adds to the risen row's lead over the fallen one.
    cells: dict[str, tuple[object, object]]  # By feature, the fallen and the risen row's values.
    spread: float  # The standard deviation of the query's scores.


class Mover(NamedTuple):
    """A feature's values for the fallen and the risen row, and its margin in each model."""

    feature: str
    cells: tuple[object, object] | None
    margins: list[float]  # NaN for a model that lacks the feature.


class Explainer:
    """One system's model, with the features of all the compared rows."""

    def __init__(self, system: str, model: object, X: Features, n_rows: int) -> None:
        self.system = system
        self.ranker = as_ranker(model, f"models[{system!r}]")
        self.columns = columns_of(X)
        if self.columns.n_rows != n_rows:
            raise ValueError(
                f"X has {self.columns.n_rows} rows, but {n_rows} were compared. Pass the features "
                "of the same rows, in the same order."
            )
        self.obstacle = self._find_obstacle()  # Why the model cannot be explained, if it cannot.

    def account(self, rows: np.ndarray, scores: np.ndarray, swap: Swap, query: str) -> Account:
        """Explain a swap in the query that has these rows of ``X``, and these compared scores."""
        ranker = cast(FittedRanker, self.ranker)  # Any other has an `obstacle`.
        columns = self.columns.take(rows)
        own_scores = on_host(ranker.predict(columns, qid=np.zeros(len(rows), int)))
        if not _have_one_order(scores, own_scores):
            raise ValueError(
                f"On X, the model of {self.system!r} orders {query} otherwise than the scores that "
                "were compared, so it cannot explain them. Pass the model that gave those scores, "
                "and X with its rows in the same order."
            )
        pair = columns.take(np.array(swap))
        if ranker.needs_qid:  # Relative features depend on the whole query.
            explained = ranker.explain(columns, qid=np.zeros(len(rows), int))
            fallen, risen = np.asarray(explained)[list(swap)]
        else:
            fallen, risen = np.asarray(ranker.explain(pair, qid=np.zeros(2, int)))
        schema = ranker.schema_
        cells = {}
        for name, index in zip(schema.names, schema.locate(pair), strict=True):
            fallen_cell, risen_cell = pair.cells(index)
            cells[name] = (fallen_cell, risen_cell)
        return Account(pd.Series(risen - fallen, schema.names), cells, float(own_scores.std()))

    def _find_obstacle(self) -> str | None:
        if not isinstance(self.ranker, FittedRanker):
            return f"{self.system} is a cascade, whose order is no sum over features."
        first_row = self.columns.take(np.arange(1))
        self.ranker.predict(first_row, qid=[0])  # A fault in X is an error, and not an obstacle.
        try:
            self.ranker.explain(first_row, qid=[0])
        except ValueError as error:
            return f"{self.system} cannot be explained. {error}"
        return None


def movers(accounts: Mapping[str, Account], baseline: str) -> list[Mover]:
    """Return the features that did most for the swap, then the sum of the others, and of all.

    Two models' scores have different scales, so each is divided by its spread to compare them.
    """
    margins = pd.DataFrame({name: account.margins for name, account in accounts.items()})
    blame = pd.Series(0.0, margins.index)
    cells: dict[str, tuple[object, object]] = {}
    for name, account in accounts.items():
        sign = -1 if name == baseline else 1
        blame += sign * margins[name].fillna(0) / (account.spread or 1)
        cells |= account.cells
    chosen = blame[blame > 0].nlargest(_MOST_FEATURES).index
    rows = [Mover(name, cells[name], margins.loc[name].tolist()) for name in chosen]
    if len(chosen) < len(margins):
        rows.append(Mover("Other features", None, margins.drop(index=chosen).sum().tolist()))
    return [*rows, Mover("All features", None, margins.sum().tolist())]


def _have_one_order(compared: np.ndarray, own: np.ndarray) -> bool:
    """Whether a model's scores could have become the compared ones, as by a sigmoid or rounding."""
    is_retrieved = np.isfinite(compared)
    compared = compared[is_retrieved]
    own = own[is_retrieved]
    rising = own[np.lexsort([own, compared])]
    shortfalls = np.maximum.accumulate(rising) - rising
    return bool((shortfalls <= _ROUNDING * np.abs(own).max(initial=0)).all())
