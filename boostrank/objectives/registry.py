"""Objectives by name, and the gains that they were given."""

from collections.abc import Callable
from typing import Any

from boostrank.core.checks import choice
from boostrank.core.gains import DEFAULT_GAIN, Gain
from boostrank.objectives.auto import Auto
from boostrank.objectives.base import Objective
from boostrank.objectives.blend import Blend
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


def gains_used(given: object) -> set[Gain]:
    """Return the gains that affect an objective. Some that take one aim at MAP, or at nothing."""
    if isinstance(given, Blend):
        return {gain for part, _ in given.parts for gain in gains_used(part)}
    if not isinstance(given, Objective):
        return set()
    options = given.options()
    if "gain" not in options:
        return set()
    # PairObjective calls what it aims at its weighting, and LambdaRank calls it its metric.
    aim = options.get("weighting", options.get("metric", "ndcg"))
    is_users_function = callable(aim)  # It is handed each row's gain.
    return {options["gain"]} if aim == "ndcg" or is_users_function else set()


def stated_gain(given: object) -> Gain | None:
    """Return the gain that the user gave an objective, unless the parts of a blend disagree."""
    stated = gains_used(given) - {DEFAULT_GAIN}
    return stated.pop() if len(stated) == 1 else None
