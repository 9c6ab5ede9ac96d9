"""Take a model from a user, whichever library trained it."""

from sklearn.utils.validation import check_is_fitted

from boostrank.estimators.base import BaseRanker
from boostrank.estimators.ranker import Ranker


def as_ranker(model: object, argument: str) -> BaseRanker:
    """Return a fitted ranker as it is, or make one of a host's own model."""
    if isinstance(model, BaseRanker):
        check_is_fitted(model)
        return model
    try:
        return Ranker.from_booster(model)
    except TypeError as error:
        raise TypeError(f"{argument} is not a Ranker, and {error}") from None
