"""Two rankers in a row."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_is_fitted

from boostrank.core.checks import whole_number
from boostrank.core.cuda.arrays import is_on_device
from boostrank.core.cuda.device import device_of, working_beside
from boostrank.core.gains import Gain
from boostrank.core.ids import id_array
from boostrank.estimators.base import FIT_METADATA, BaseRanker, ranks_within
from boostrank.estimators.features.columns import query_ids, require_ids
from boostrank.estimators.ranker import Ranker
from boostrank.estimators.training.label_scale import weighted_digest
from boostrank.metrics.metric import Metric
from boostrank.objectives.base import Objective

_PER_ROW = ("X", "y", "qid", "sample_weight", "position", "groups")


class CascadeRanker(BaseRanker):
    """A cheap ranker keeps each query's best rows, and a costly one reorders only those.

    The second is trained on the rows that the first keeps. Rows that tie at the cut are kept in
    row order.

    Parameters
    ----------
    first, second : Ranker
        They are cloned, and fitted as ``first_`` and ``second_``.
    keep : int, default 100
        How many rows of each query reach the second ranker.
    """

    __metadata_request__fit = dict.fromkeys([*_PER_ROW[2:], *(f"{n}_val" for n in _PER_ROW)], True)

    needs_qid = True

    def __init__(self, first: Ranker, second: Ranker, keep: int = 100) -> None:
        self.first, self.second, self.keep = first, second, keep

    @property
    def qid_column(self) -> str | int | None:  # type: ignore[override]
        return self.first.qid_column

    @property
    def eval_metric(self) -> str | Metric | None:
        """The second ranker makes the final order, so its metric judges the cascade."""
        return self.second.eval_metric

    @property
    def objective(self) -> Objective | str:
        return self.second.objective

    @property
    def metric_(self) -> Metric:
        return self.second_.metric_

    @property
    def _default_gain(self) -> Gain | None:
        return self.second_._default_gain

    def fit(self, X: Any, y: Any, qid: Any = None, **metadata: Any) -> Self:
        """Fit both rankers. The arguments are those of `Ranker.fit`, except for pairs.

        If anything fails, the cascade stays as it was.
        """
        whole_number("keep", self.keep)
        if metadata.get("pairs") is not None or metadata.get("pairs_val") is not None:
            raise ValueError("CascadeRanker learns from labels, not from pairs.")
        if self.first.qid_column != self.second.qid_column:
            raise ValueError("Give both rankers the same qid_column, or one would learn from ids.")
        given = {"X": X, "y": y, "qid": qid, **metadata}
        first = clone(self.first).fit(**given)
        second = clone(self.second)
        for suffix in ("", "_val") if given.get("X_val") is not None else ("",):
            # The second ranker's metric judges all the rows, not only those that it trains on.
            labels = weighted_digest(given.get("y" + suffix), given.get("sample_weight" + suffix))
            second._other_labels = np.append(second._other_labels, labels)
            ids = query_ids(given["X" + suffix], given.get("qid" + suffix), self.qid_column)
            kept = np.flatnonzero(first.rank(given["X" + suffix], ids) <= self.keep)
            for name in (name + suffix for name in ("X", "y", *FIT_METADATA)):
                if given.get(name) is not None:
                    given[name] = _rows_of(given[name], kept)
        second.fit(**given)
        # One update, so that a failure or an interrupt never leaves stages from different fits.
        self.__dict__.update(first_=first, second_=second)
        return self

    def predict(self, X: Any, qid: Any = None, **unknown: object) -> np.ndarray:
        """Return minus each row's final rank, since the two rankers' scores share no scale."""
        self._refuse_unknown(CascadeRanker.predict, unknown)
        check_is_fitted(self)
        qid = require_ids(query_ids(X, qid, self.qid_column), "CascadeRanker.predict")
        ranks = self.first_.rank(X, qid)
        kept = np.flatnonzero(ranks <= self.keep)
        kept = kept[np.argsort(ranks[kept], kind="stable")]  # The first ranker breaks ties.
        ids = id_array(qid)[kept]
        ranks[kept] = ranks_within(self.second_.predict(_rows_of(X, kept), qid=ids), ids)
        scores = -ranks.astype(np.float64)
        return device_of(X).put(scores) if is_on_device(X) else scores

    def export(self, *args: Any, **kwargs: Any) -> None:
        """Refuse, since no other runtime runs two models in a row."""
        raise ValueError(
            "A CascadeRanker cannot be exported. Export first_ and second_ one by one."
        )


def _rows_of(values: Any, rows: np.ndarray) -> Any:
    with working_beside(values):
        return _safe_indexing(values, rows)
