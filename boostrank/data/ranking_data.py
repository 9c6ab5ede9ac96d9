"""The value that holds a ranking data set."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from boostrank.core.ids import group_sizes

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class RankingData:
    """A data set with one row for each result of each query.

    Attributes
    ----------
    X : ndarray or DataFrame
        The features of each row.
    y : ndarray
        The label of each row.
    qid : ndarray
        The query id of each row.
    weight : ndarray or None
        The weight of each row, if there are weights.
    position : ndarray or None
        The rank, counted from 1, at which each row was shown, if that is known.
    """

    X: "np.ndarray | pd.DataFrame"
    y: np.ndarray
    qid: np.ndarray
    weight: np.ndarray | None = None
    position: np.ndarray | None = None

    @property
    def group(self) -> np.ndarray:
        """The number of rows in each query, as LightGBM and XGBoost take it.

        Reading it raises `ValueError` if a query's rows are not next to each other.
        """
        return group_sizes(self.qid)

    def take(self, rows: np.ndarray | slice) -> "RankingData":
        """Return some of the rows.

        Parameters
        ----------
        rows : ndarray or slice
            The rows to keep, as row numbers, a boolean mask or a slice.

        Returns
        -------
        RankingData
            The features, labels, ids, weights and positions of those rows.
        """
        return RankingData(
            X=self.X.iloc[rows] if hasattr(self.X, "iloc") else self.X[rows],
            y=self.y[rows],
            qid=self.qid[rows],
            weight=None if self.weight is None else self.weight[rows],
            position=None if self.position is None else self.position[rows],
        )
