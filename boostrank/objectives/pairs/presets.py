"""The pair objectives: presets of a loss, a weighting and a selection."""

from dataclasses import replace
from functools import cached_property

from boostrank.core.checks import choice, flag, number, optional, whole_number
from boostrank.core.gains import DEFAULT_GAIN, MAX_GRADE_LIMIT, Gain, clean_gain
from boostrank.core.runtime.jit import Function
from boostrank.objectives.base import Objective, Request, Terms
from boostrank.objectives.cuda.plan import DevicePlan
from boostrank.objectives.pairs.losses import (
    LOSSES,
    HingeLoss,
    LogisticLoss,
    PairLoss,
    SquaredHingeLoss,
)
from boostrank.objectives.pairs.recipe import PairRecipe
from boostrank.objectives.pairs.selections import AllPairs, NoisyNeighbours, Selection, TopK
from boostrank.objectives.pairs.user_parts import UserLoss, UserWeighting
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
    """An objective whose work is all done by the `PairRecipe` that its options stand for."""

    random_state: int = 0

    def __post_init__(self) -> None:
        # Subclasses check their own options before they call this, since it builds the recipe.
        super().__post_init__()
        self._check_option("random_state", whole_number, least=0)
        self._recipe  # noqa: B018  # Building it checks the options.

    def _build_recipe(self) -> PairRecipe:
        raise NotImplementedError

    @cached_property
    def _recipe(self) -> PairRecipe:
        recipe = self._build_recipe()._replace(seed=self.random_state)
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

    @property
    def odds_scale(self) -> float:
        return self._recipe.loss.odds_scale or 1.0

    def as_true_loss(self) -> Objective:
        if self._recipe.damps:
            return replace(self, normalize=False)  # type: ignore
        return self

    def derive(self, request: Request) -> Terms:
        terms, _ = self._recipe.derive(request)
        return terms

    def _derive_and_check(self, request: Request) -> tuple[Terms, bool]:
        if type(self).derive is not _Pairwise.derive:  # A subclass may change the kernels' results.
            return super()._derive_and_check(request)
        return self._recipe.derive(request)

    def add_to_plan(self, plan: DevicePlan, share: float) -> None:
        self._recipe.add_to_plan(plan, share)


class _Unweighted(_Pairwise):
    """The options of the objectives in which every pair has the same weight."""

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
    """Logistic loss over pairs of rows (Burges et al. 2005).

    Two rows of a query form a pair if row ``i`` has a higher label than row ``j``. With scores
    ``s``, the pair costs::

        log(1 + exp(-sigma * (s_i - s_j)))

    Any labels will do, since only their order matters, and `Pairs` can be given too. The Hessian is
    the exact diagonal.

    Parameters
    ----------
    sigma : float, default 1.0
        The steepness of the loss.
    normalize : bool, default True
        Multiply the loss of a query with ``P`` pairs by ``log2(1 + P) / P``, so that long queries
        do not dominate.
    selection : Selection, optional
        Which pairs count: `SampledPairs`, `TopK` or `LambdaEx` in place of `AllPairs`.
    random_state : int, default 0
        The seed of a random selection.
    n_jobs : int, optional
        The number of threads. By default it is the host's own number, or else every core.

    Examples
    --------
    >>> RankNet().gradients([1, 0], [0, 0], group=[2])[0].tolist()
    [-0.5, 0.5]
    """

    sigma: float = 1.0

    def __post_init__(self) -> None:
        self._check_option("sigma", number)
        super().__post_init__()

    def _build_recipe(self) -> PairRecipe:
        return self._with_loss(LogisticLoss(sigma=self.sigma))


class RankSVM(_Unweighted):
    """Hinge loss over pairs of rows, squared by default (Joachims 2002).

    Two rows of a query form a pair if row ``i`` has a higher label than row ``j``. With scores
    ``s``, the pair costs::

        max(0, margin - (s_i - s_j))**2

    Any labels will do, since only their order matters, and `Pairs` can be given too. The Hessian of
    the squared hinge is the exact diagonal. All the pairs of a long query take O(n log n) time.

    Parameters
    ----------
    margin : float, default 1.0
        The difference in score at which a pair costs nothing.
    squared : bool, default True
        False gives the plain hinge. That has no curvature, so each pair that falls short of the
        margin reports a Hessian of ``1 / margin``.
    normalize : bool, default True
        Multiply the loss of a query with ``P`` pairs by ``log2(1 + P) / P``, so that long queries
        do not dominate.
    selection : Selection, optional
        Which pairs count: `SampledPairs`, `TopK` or `LambdaEx` in place of `AllPairs`.
    random_state : int, default 0
        The seed of a random selection.
    n_jobs : int, optional
        The number of threads. By default it is the host's own number, or else every core.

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

    def _build_recipe(self) -> PairRecipe:
        loss = SquaredHingeLoss if self.squared else HingeLoss
        return self._with_loss(loss(margin=self.margin))


class _Weighted(_Pairwise):
    """The options of the objectives that weight a pair by the labels and ranks of its rows."""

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

    def for_clicks(self, mean_propensity: float) -> Objective:
        if not self._recipe.damps or mean_propensity == 1:
            return self
        # Dividing by the gap in score would favour the pairs whose offsets happen to cancel it.
        # Noise keeps the few clicks far down from deciding which pairs count.
        return replace(self, normalize="query", noise=self.noise or 1 - mean_propensity)

    @property
    def takes_click_rate(self) -> bool:
        # The regression takes scores for plain log-odds, and labels for what rows are worth.
        reads_gains = isinstance(self._recipe.weighting, NDCGSwap) and self.gain != "shifted"
        return self._recipe.damps and self.odds_scale == 1 and reads_gains

    def _with_parts(self, loss: PairLoss, weighting: Weighting) -> PairRecipe:
        selection = TopK(k=self.k) if self.selection is None else self.selection
        return PairRecipe(loss, weighting, selection, self.normalize, self.noise)

    def _refuse_if_set(self, option: str, where: str) -> None:
        """Raise if an option that would be ignored has been changed from its default."""
        value = getattr(self, option)
        means_the_default = option == "gain" and value == "exp"
        if value != getattr(type(self), option) and not means_the_default:
            raise ValueError(f"{option} has no effect {where}. Remove it.")

    def _swap_weighting(
        self, metric: str, threshold: float | None = None, max_grade: float = 4
    ) -> Weighting:
        if metric == "ndcg":
            return NDCGSwap(k=self.k, gain=self.gain)
        if metric == "map":
            return MAPSwap(threshold=threshold)
        if metric == "mrr":
            return MRRSwap(threshold=threshold)
        return ERRSwap(max_grade=max_grade)


class LambdaRank(_Weighted):
    """RankNet, with each pair weighted by what swapping its rows does to a metric (Burges 2010).

    Two rows of a query form a pair if row ``i`` has a higher label than row ``j``. With scores
    ``s`` and current ranks ``r``, the pair costs, for NDCG::

        weight * log(1 + exp(-sigma * (s_i - s_j)))
        weight = (gain_i - gain_j) / ideal_dcg * abs(discount(r_i) - discount(r_j))
        discount(r) = 1 / log2(1 + r)

    With no arguments this is LightGBM's ``lambdarank``. Labels must be 0 or more, unless the gain
    is ``"shifted"``. The Hessian is the diagonal with the weights held fixed.

    Parameters
    ----------
    k : int or None, default 30
        A pair counts only if one of its rows is in the top ``k``, and the ideal DCG is cut there.
        None means all pairs.
    sigma : float, default 1.0
        The steepness of the loss.
    gain : {"grades", "exp", "linear", "shifted"} or sequence, default "grades"
        What a label counts for in NDCG. ``"grades"`` is ``2**label - 1`` for whole labels up to 31
        or any labels up to 10, and refuses others. ``"exp"`` is the same without that check.
        ``"linear"`` is the label itself, and ``"shifted"`` is the label minus its query's lowest. A
        sequence gives the gain of each grade from 0.
    normalize : {True, "query", False}, default True
        ``"query"`` multiplies a query by ``log2(1 + S) / S``, where ``S`` is twice the sum of its
        pairs' absolute gradients. True, as in LightGBM, also divides each weight by
        ``0.01 + abs(s_i - s_j)``. False gives the textbook form.
    metric : {"ndcg", "map", "mrr", "err"}, default "ndcg"
        The metric whose change weights the pairs.
    threshold : float, optional
        For MAP and MRR, the lowest relevant label. By default any label above 0 is relevant.
    max_grade : float, default 4.0
        For ERR, the top of the label scale.
    noise : float, default 0.0
        Rank by the scores plus logistic noise of this scale, drawn afresh each round.
    selection : Selection, optional
        Which pairs count: `LambdaEx`, `SampledPairs` or `AllPairs` in place of ``TopK(k=k)``.
    random_state : int, default 0
        The seed of the noise and of a random selection.
    n_jobs : int, optional
        The number of threads. By default it is the host's own number, or else every core.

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

    def _build_recipe(self) -> PairRecipe:
        applies_to = {"gain": ["ndcg"], "threshold": ["map", "mrr"], "max_grade": ["err"]}
        for option, metrics in applies_to.items():
            if self.metric not in metrics:
                self._refuse_if_set(option, f"with metric={self.metric!r}")
        weighting = self._swap_weighting(self.metric, self.threshold, self.max_grade)
        return self._with_parts(LogisticLoss(sigma=self.sigma), weighting)


class LambdaLoss(_Weighted):
    """NDCG-Loss2++: LambdaRank with extra weight on rows of nearby ranks (Wang et al. 2018).

    Two rows of a query form a pair if row ``i`` has a higher label than row ``j``. With scores
    ``s`` and current ranks ``r`` that are ``d`` apart, the pair costs::

        weight * log(1 + exp(-sigma * (s_i - s_j)))
        weight = (gain_i - gain_j) / ideal_dcg * (abs(discount(r_i) - discount(r_j)) + mu * extra)
        extra = discount(d) - discount(d + 1)
        discount(r) = 1 / log2(1 + r)

    Labels must be 0 or more, unless the gain is ``"shifted"``. The Hessian is the diagonal with the
    weights held fixed.

    Parameters
    ----------
    mu : float, default 5.0
        How much extra weight rows of nearby ranks get. With 0, this is `LambdaRank`.
    k : int or None, default 30
        A pair counts only if one of its rows is in the top ``k``, and the ideal DCG is cut there.
        None means all pairs.
    sigma : float, default 1.0
        The steepness of the loss.
    gain : {"grades", "exp", "linear", "shifted"} or sequence, default "grades"
        What a label counts for: ``2**label - 1`` for labels that can be grades, the same for any
        labels, the label itself, or the label minus its query's lowest. A sequence gives the gain
        of each grade from 0.
    normalize : {True, "query", False}, default True
        ``"query"`` scales down queries whose gradients are large, and True also scales down pairs
        whose scores are far apart. `LambdaRank` gives both formulas. False does neither.
    noise : float, default 0.0
        Rank by the scores plus logistic noise of this scale, drawn afresh each round.
    selection : Selection, optional
        Which pairs count: `LambdaEx`, `SampledPairs` or `AllPairs` in place of ``TopK(k=k)``.
    random_state : int, default 0
        The seed of the noise and of a random selection.
    n_jobs : int, optional
        The number of threads. By default it is the host's own number, or else every core.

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

    def _build_recipe(self) -> PairRecipe:
        weighting = NDCGBound(k=self.k, gain=self.gain, mu=self.mu)
        return self._with_parts(LogisticLoss(sigma=self.sigma), weighting)


class YetiRank(_Pairwise):
    """RankNet on the neighbours in several noisy rankings (Gulin et al. 2011).

    Each round, a query is ranked ``draws`` times by its scores ``s`` plus logistic noise. The rows
    at ranks ``t`` and ``t + 1`` form a pair. If row ``i`` has the higher label ``y``, the pair
    costs::

        decay**(t - 1) * (y_i - y_j) * log(1 + exp(-(s_i - s_j))) / draws

    Any labels will do. The Hessian is the diagonal with the pairs held fixed.

    Parameters
    ----------
    draws : int, default 10
        How many rankings to draw each round.
    decay : float, default 0.85
        What a pair counts for, relative to one that is a rank higher. It is above 0 and at most 1.
    random_state : int, default 0
        The seed of the noise.
    n_jobs : int, optional
        The number of threads. By default it is the host's own number, or else every core.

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

    def _build_recipe(self) -> PairRecipe:
        neighbours = NoisyNeighbours(draws=self.draws, decay=self.decay)
        return PairRecipe(LogisticLoss(), Uniform(), neighbours)


class PairObjective(_Weighted):
    """Your own mix of a pair loss, a weighting and a selection, compiled into one loop.

    Two rows of a query form a pair if row ``i`` has a higher label than row ``j``. With scores
    ``s``, each selected pair costs::

        weight * pair_loss(s_i - s_j)

    With no weighting, every weight is 1, any labels will do, and `Pairs` can be given too. With
    one, labels must be as for `LambdaRank`. The Hessian is the weighted sum of the loss's
    curvatures, with the weights held fixed. `check_objective` tests the derivatives of your own
    loss.

    Parameters
    ----------
    pair_loss : {"logistic", "squared_hinge", "hinge"} or callable, default "logistic"
        A function takes the margin ``s_i - s_j``, and returns the loss, its slope and its
        curvature.
    weighting : {"ndcg", "map", "mrr", "err"} or callable, optional
        A name weights each pair by what swapping its rows does to that metric. A function takes
        ``(upper, lower)``, the higher- and the lower-ranked row, and returns the pair's weight.
        Each row has a ``label``, ``gain``, ``rank`` and ``discount``, where ``gain`` is counted
        from the query's lowest and divided by its ideal DCG.
    k : int, optional
        A pair counts only if one of its rows is in the top ``k``, and the ideal DCG is cut there.
        By default all pairs count.
    gain : {"grades", "exp", "linear", "shifted"} or sequence, default "grades"
        What a label counts for, if the weighting is ``"ndcg"`` or a function. `LambdaRank`
        describes each choice.
    normalize : {True, "query", False}, default True
        With a weighting, this scales pairs and queries as in `LambdaRank`. With none, it multiplies
        a query with ``P`` pairs by ``log2(1 + P) / P``, as in `RankNet`. False turns it off.
    noise : float, default 0.0
        Rank by the scores plus logistic noise of this scale, drawn afresh each round.
    selection : Selection, optional
        Which pairs count: `LambdaEx`, `SampledPairs` or `AllPairs` in place of ``TopK(k=k)``.
    random_state : int, default 0
        The seed of the noise and of a random selection.
    n_jobs : int, optional
        The number of threads. By default it is the host's own number, or else every core.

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

    def _build_recipe(self) -> PairRecipe:
        loss: PairLoss
        if callable(self.pair_loss):
            loss = UserLoss(function=self.pair_loss)
        else:
            loss = LOSSES[choice("pair_loss", self.pair_loss, LOSSES)]()
        if self.weighting is None:
            self._refuse_ndcg_options()
            return self._with_parts(loss, Uniform())
        if callable(self.weighting):
            weighting = UserWeighting(function=self.weighting, k=self.k, gain=self.gain)
            return self._with_parts(loss, weighting)
        metric = choice("weighting", self.weighting, _METRICS)
        if metric != "ndcg":
            self._refuse_ndcg_options()
        return self._with_parts(loss, self._swap_weighting(metric))

    def _refuse_ndcg_options(self) -> None:
        where = f"with weighting={self.weighting!r}"
        self._refuse_if_set("gain", where)
        # With no ideal DCG to cut, k only picks the pairs, and a selection does that in its place.
        if self.selection is not None and getattr(self.selection, "k", None) != self.k:
            self._refuse_if_set("k", f"beside selection={self.selection!r} {where}")
