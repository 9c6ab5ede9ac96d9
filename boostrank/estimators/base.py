"""What all rankers share: ranking, scoring and saving."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from boostrank.core.files import PathLike
from boostrank.core.queries import Queries
from boostrank.core.ranking import rank_queries
from boostrank.core.threads import Threads
from boostrank.estimators.columns import query_ids, require_ids
from boostrank.estimators.scoring import SCORE_METADATA, Scorer
from boostrank.metrics.metric import Metric, metric

FIT_METADATA = (*SCORE_METADATA, "groups")
VALIDATION_METADATA = tuple(f"{name}_val" for name in ("X", "y", *FIT_METADATA))


class BaseRanker(BaseEstimator):
    """Subclasses supply ``fit``, ``predict(X, qid=)`` and ``qid_column``."""

    __metadata_request__predict = {"qid": True}  # noqa: RUF012
    __metadata_request__score = dict.fromkeys(SCORE_METADATA, True)

    qid_column: Any

    def predict(self, X: Any, qid: Any = None) -> np.ndarray:
        raise NotImplementedError

    def rank(self, X: Any, qid: Any = None) -> np.ndarray:
        """Return each row's rank in its query, from 1. Tied rows keep their order."""
        qid = require_ids(query_ids(X, qid, self.qid_column), "rank")
        return ranks_within(self.predict(X, qid=qid), qid)

    def score(
        self,
        X: Any,
        y: Any = None,
        qid: Any = None,
        sample_weight: Any = None,
        position: Any = None,
        row_id: Any = None,
        pairs: Any = None,
    ) -> float:
        """Return NDCG@10, or with no labels pair accuracy, under ``eval_metric``'s conventions."""
        measure = self._score_metric(
            "ndcg@10" if y is not None or pairs is None else "pair_accuracy"
        )
        metadata = {"sample_weight": sample_weight, "position": position, "row_id": row_id}
        return Scorer(measure)(self, X, y, qid=qid, pairs=pairs, **metadata)

    def _score_metric(self, name: str) -> Metric:
        own = getattr(self, "eval_metric", None)
        return replace(metric(name), conventions=metric(own or name).conventions)

    def save(self, path: PathLike) -> None:
        """Write the fitted model to one file, atomically. `load` reads it."""
        from boostrank.estimators.model_file import save

        save(self, path)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def unlabelled_queries(qid: Any, n_rows: int) -> Queries:
    """Arrange rows by query where there are no labels."""
    return Queries.build(np.zeros(n_rows), qid=qid)


def ranks_within(scores: np.ndarray, qid: Any) -> np.ndarray:
    """Return each score's rank in its query, from 1."""
    queries = unlabelled_queries(qid, len(scores))
    ranks = np.empty(len(scores), np.int64)
    ranks[rank_queries(queries, queries.arrange(scores), Threads()).rows] = queries.places() + 1
    return queries.restore(ranks)
