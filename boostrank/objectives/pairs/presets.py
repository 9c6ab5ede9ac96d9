"""The pair objectives: presets of a loss, a weighting and a selection."""

from dataclasses import replace
from functools import cached_property

from boostrank.core.checks import choice, flag, number, optional, whole_number
from boostrank.core.gains import DEFAULT_GAIN, MAX_GRADE_LIMIT, Gain, clean_gain
from boostrank.core.runtime.jit import Function
from boostrank.objectives.base import Objective, Request, Terms
from boostrank.objectives.cuda.plan import Plan
from boostrank.objectives.pairs.losses import (
    LOSSES,
    HingeLoss,
    LogisticLoss,
    PairLoss,
    SquaredHingeLoss,
)
from boostrank.objectives.pairs.recipe import PairRecipe
from boostrank.objectives.pairs.selections import AllPairs, NoisyNeighbours, Selection, TopK
from boostrank.objectives.pairs.user_parts import UserWeighting
from boostrank.objectives.pairs.weightings import (
    ERRSwap,
    MAPSwap,
    MRRSwap,
    NDCGBound,
    NDCGSwap,
    Uniform,
    Weighting,
)

_METRICS = ("ndcg", "map", "mrr", "err")


class _Pairwise(Objective):
    random_state: int = 0

    def __post_init__(self) -> None:
        # Subclasses check their own options before they call this, since it builds the recipe.
        super().__post_init__()
        self._check_option("random_state", whole_number, least=0)
        self._recipe  # noqa: B018  # Building it checks the options.

    def recipe(self) -> PairRecipe:
        raise NotImplementedError

    @cached_property
    def _recipe(self) -> PairRecipe:
        recipe = self.recipe()._replace(seed=self.random_state)
        if not isinstance(recipe.selection, Selection):
            raise TypeError(
                "selection must be AllPairs(), TopK(k=...), LambdaEx(k=...) or SampledPairs(), "
                f"not {recipe.selection!r}."
            )
        if recipe.noise and not recipe.follows_ranks:
            raise ValueError(
                "noise only changes ranks, which neither this weighting nor this selection reads. "
                "Remove it, or set k or a weighting."
            )
        return recipe

    @property
    def follows_ranks(self) -> bool:
        return self._recipe.follows_ranks

    def as_true_loss(self) -> Objective:
        return replace(self, normalize=False) if self._recipe.damps else self  # type: ignore

    def derive(self, request: Request) -> Terms:
        return self._recipe.derive(request)

    def add_to_plan(self, plan: Plan, share: float) -> None:
        self._recipe.add_to_plan(plan, share)


class _Unweighted(_Pairwise):
    normalize: bool = True
    selection: Selection | None = None

    def __post_init__(self) -> None:
        self._check_option("normalize", flag)
        super().__post_init__()

    @property
    def takes_pairs(self) -> bool:
        return True

    def _with_loss(self, loss: PairLoss) -> PairRecipe:
        selection = AllPairs() if self.selection is None else self.selection
        return PairRecipe(loss, Uniform(), selection, self.normalize)


class RankNet(_Unweighted):
    """``log(1 + exp(-sigma * margin))`` over pairs (Burges et al. 2005).

    Only the order of labels matters. The Hessian is the exact diagonal.

    Parameters
    ----------
    sigma : float, default 1.0
        Steepness of the loss.
    normalize : bool, default True
        Multiply a query with ``P`` pairs by ``log2(1 + P) / P``, so long ones do not dominate.
    selection : Selection, optional
        `SampledPairs`, `TopK` or `LambdaEx` in place of `AllPairs`.
    random_state : int, default 0
        Seed of a random selection.

    Examples
    --------
    >>> RankNet().gradients([1, 0], [0, 0], group=[2])[0].tolist()
    [-0.5, 0.5]
    """

    sigma: float = 1.0

    def __post_init__(self) -> None:
        self._check_option("sigma", number)
        super().__post_init__()

    def recipe(self) -> PairRecipe:
        return self._with_loss(LogisticLoss(sigma=self.sigma))


class RankSVM(_Unweighted):
    """``max(0, margin - z)**2`` over pairs with score difference ``z`` (Joachims 2002).

    Only the order of labels matters. The Hessian is the exact diagonal. All pairs of a long query
    take O(n log n). Other options are those of `RankNet`.

    Parameters
    ----------
    margin : float, default 1.0
        The lead at which a pair costs nothing.
    squared : bool, default True
        False gives the plain hinge, with Hessian ``1 / margin`` for each pair that falls short.

    Examples
    --------
    >>> RankSVM().gradients([1, 0], [0, 0], group=[2])[0].tolist()
    [-2.0, 2.0]
    """

    margin: float = 1.0
    squared: bool = True

    def __post_init__(self) -> None:
        self._check_option("margin", number)
        self._check_option("squared", flag)
        super().__post_init__()

    def recipe(self) -> PairRecipe:
        loss = SquaredHingeLoss if self.squared else HingeLoss
        return self._with_loss(loss(margin=self.margin))


class _Weighted(_Pairwise):
    k: int | None = 30
    gain: Gain = DEFAULT_GAIN
    normalize: bool | str = True
    noise: float = 0.0
    selection: Selection | None = None

    def __post_init__(self) -> None:
        self._check_option("k", optional(whole_number))
        self._check_option("gain", clean_gain)
        self._check_option("normalize", choice, options=(True, False, "query"))
        self._check_option("noise", number, zero=True)
        super().__post_init__()

    def _with_parts(self, loss: PairLoss | Function, weighting: Weighting) -> PairRecipe:
        selection = TopK(k=self.k) if self.selection is None else self.selection
        return PairRecipe(loss, weighting, selection, self.normalize, self.noise)

    def _refuse_if_set(self, option: str, where: str) -> None:
        value = getattr(self, option)
        means_the_default = option == "gain" and value == "exp"
        if value != getattr(type(self), option) and not means_the_default:
            raise ValueError(f"{option} has no effect {where}. Remove it.")

    def _swap(self, metric: str, threshold: float | None = None, max_grade: float = 4) -> Weighting:
        return {
            "ndcg": NDCGSwap(k=self.k, gain=self.gain),
            "map": MAPSwap(threshold=threshold),
            "mrr": MRRSwap(threshold=threshold),
            "err": ERRSwap(max_grade=max_grade),
        }[metric]


class LambdaRank(_Weighted):
    """RankNet's derivatives, each pair weighted by what a swap does to a metric (Burges 2010).

    With no arguments this is LightGBM's ``lambdarank``. Labels must be 0 or more. The Hessian is
    the diagonal with the weights held fixed.

    Parameters
    ----------
    k : int or None, default 30
        A pair needs a row in the top ``k``, and the ideal DCG is cut there. None means all pairs.
    sigma : float, default 1.0
        Steepness of the loss.
    gain : {"grades", "exp", "linear", "shifted"} or sequence, default "grades"
        ``2**label - 1`` for labels that can be grades; the same for any label; the label itself;
        the label minus its query's lowest; or a table by grade.
    normalize : {True, "query", False}, default True
        "query" multiplies a query by ``log2(1 + S) / S``, where ``S`` is twice the sum of its
        pairs' pulls. True also divides each pair by ``0.01 + |margin|``.
    metric : {"ndcg", "map", "mrr", "err"}, default "ndcg"
        The metric to aim at.
    threshold : float, optional
        For MAP and MRR, the lowest relevant label. By default any above 0 is relevant.
    max_grade : float, default 4
        For ERR, the top of the label scale.
    noise : float, default 0.0
        Rank by the scores plus logistic noise of this scale, drawn afresh each round.
    selection : Selection, optional
        `LambdaEx`, `SampledPairs` or `AllPairs` in place of ``TopK(k=k)``.
    random_state : int, default 0
        Seed of the noise and of a random selection.

    Examples
    --------
    >>> grad, hess = LambdaRank(normalize=False).gradients([1, 0], [0, 0], group=[2])
    >>> print(grad.round(5), hess.round(5))
    [-0.18454  0.18454] [0.09227 0.09227]
    """

    sigma: float = 1.0
    metric: str = "ndcg"
    threshold: float | None = None
    max_grade: float = 4.0

    def __post_init__(self) -> None:
        self._check_option("sigma", number)
        self._check_option("metric", choice, options=_METRICS)
        self._check_option("threshold", optional(number))
        self._check_option("max_grade", number, most=MAX_GRADE_LIMIT)
        super().__post_init__()

    def recipe(self) -> PairRecipe:
        applies_to = {"gain": ["ndcg"], "threshold": ["map", "mrr"], "max_grade": ["err"]}
        for option, metrics in applies_to.items():
            if self.metric not in metrics:
                self._refuse_if_set(option, f"with metric={self.metric!r}")
        weighting = self._swap(self.metric, self.threshold, self.max_grade)
        return self._with_parts(LogisticLoss(sigma=self.sigma), weighting)


class LambdaLoss(_Weighted):
    """NDCG-Loss2++ (Wang et al. 2018): `LambdaRank` with extra weight on nearby ranks.

    For rows ``d`` ranks apart, ``mu * (discount(d) - discount(d + 1))`` is added to their
    difference in discount. Labels, the Hessian and other options are as in `LambdaRank`.

    Examples
    --------
    >>> print(LambdaLoss(normalize=False).gradients([1, 0], [0, 0], group=[2])[0].round(4))
    [-1.1072  1.1072]
    """

    sigma: float = 1.0
    mu: float = 5.0

    def __post_init__(self) -> None:
        self._check_option("sigma", number)
        self._check_option("mu", number, zero=True)
        super().__post_init__()

    def recipe(self) -> PairRecipe:
        weighting = NDCGBound(k=self.k, gain=self.gain, mu=self.mu)
        return self._with_parts(LogisticLoss(sigma=self.sigma), weighting)


class YetiRank(_Pairwise):
    """RankNet on the neighbours in several noisy rankings (Gulin et al. 2011).

    Any labels will do. The Hessian is the diagonal with the pairs held fixed.

    Parameters
    ----------
    draws : int, default 10
        How many rankings to draw each round.
    decay : float, default 0.85
        Neighbours at ranks ``t`` and ``t + 1`` weigh ``decay**(t - 1)`` times their label gap.
    random_state : int, default 0
        Seed of the noise.

    Examples
    --------
    >>> print(YetiRank().gradients([2, 0], [0, 0], group=[2])[0].round(4))
    [-1.  1.]
    """

    draws: int = 10
    decay: float = 0.85

    def __post_init__(self) -> None:
        self._check_option("draws", whole_number)
        self._check_option("decay", number, most=1)
        super().__post_init__()

    def recipe(self) -> PairRecipe:
        neighbours = NoisyNeighbours(draws=self.draws, decay=self.decay)
        return PairRecipe(LogisticLoss(), Uniform(), neighbours)


class PairObjective(_Weighted):
    """Your own mix of a pair loss, a weighting and a selection, compiled into one loop.

    Other options are those of `LambdaRank`, except that ``k`` is None by default. With no
    weighting, ``normalize`` is that of `RankNet`.

    Parameters
    ----------
    pair_loss : {"logistic", "squared_hinge", "hinge"} or function, default "logistic"
        A function takes the margin and returns the loss, its slope and its curvature.
    weighting : {None, "ndcg", "map", "mrr", "err"} or function, default None
        A function takes ``(upper, lower)``, the higher- and the lower-ranked row, each with
        ``label``, ``gain``, ``rank`` and ``discount``, and returns the pair's weight.

    Examples
    --------
    >>> PairObjective(pair_loss="hinge").gradients([1, 0], [0, 0], group=[2])[0].tolist()
    [-1.0, 1.0]
    """

    pair_loss: str | Function = "logistic"
    weighting: str | Function | None = None
    k: int | None = None

    @property
    def takes_pairs(self) -> bool:
        return self.weighting is None

    def recipe(self) -> PairRecipe:
        own = self.pair_loss
        loss = own if callable(own) else LOSSES[choice("pair_loss", own, LOSSES)]()
        if self.weighting is None:
            self._refuse_ndcg_options()
            return self._with_parts(loss, Uniform())
        if callable(self.weighting):
            recipe = self._with_parts(loss, UserWeighting(k=self.k, gain=self.gain))
            return recipe._replace(weight=self.weighting)
        metric = choice("weighting", self.weighting, _METRICS)
        if metric != "ndcg":
            self._refuse_ndcg_options()
        return self._with_parts(loss, self._swap(metric))

    def _refuse_ndcg_options(self) -> None:
        where = f"with weighting={self.weighting!r}"
        self._refuse_if_set("gain", where)
        # With no ideal DCG to cut, k only picks the pairs, and a selection does that in its place.
        if self.selection is not None and getattr(self.selection, "k", None) != self.k:
            self._refuse_if_set("k", f"beside selection={self.selection!r} {where}")
