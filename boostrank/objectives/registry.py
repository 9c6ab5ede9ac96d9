"""Objectives by name."""

from collections.abc import Callable
from typing import Any

from boostrank.core.checks import choice
from boostrank.objectives.auto import Auto
from boostrank.objectives.base import Objective
from boostrank.objectives.listwise import XENDCG, ListNet, QueryMSE
from boostrank.objectives.pairs.presets import LambdaLoss, LambdaRank, RankNet, RankSVM, YetiRank
from boostrank.objectives.pointwise import MSE, Logistic, Multiclass

OBJECTIVES: dict[str, Callable[..., Objective]] = {
    "auto": Auto,
    "mse": MSE,
    "logistic": Logistic,
    "multiclass": Multiclass,
    "query_mse": QueryMSE,
    "ranknet": RankNet,
    "ranksvm": RankSVM,
    "lambdarank": LambdaRank,
    "lambdaloss": LambdaLoss,
    "listnet": ListNet,
    "xendcg": XENDCG,
    "yetirank": YetiRank,
}


def objective(name: str, **options: Any) -> Objective:
    """Return an objective by name.

    Parameters
    ----------
    name : str
        One of ``"auto"``, which is recommended, ``"lambdarank"``, ``"lambdaloss"``, ``"yetirank"``,
        ``"ranknet"``, ``"ranksvm"``, ``"listnet"``, ``"xendcg"``, ``"query_mse"``, ``"mse"``,
        ``"logistic"`` and ``"multiclass"``. Case does not matter.
    **options : dict
        The options of the objective's class, such as ``k`` for `LambdaRank`.

    Returns
    -------
    Objective
        The object that calling the class would give.

    Examples
    --------
    >>> objective("lambdarank", k=10)
    LambdaRank(k=10)
    """
    name = choice("objective", str(name).lower(), OBJECTIVES)
    return OBJECTIVES[name](**options)


def resolve(given: Objective | str, random_state: int | None = None) -> Objective:
    """Return an objective as it is, or make it from its name with a seed if it takes one."""
    if isinstance(given, Objective):
        return given
    if not isinstance(given, str):
        raise TypeError(
            f"objective must be a name or an object such as LambdaRank(), not {given!r}. "
            "For your own loss, use PairObjective."
        )
    default = objective(given)
    if random_state is not None and "random_state" in default.options():
        return objective(given, random_state=random_state)
    return default
