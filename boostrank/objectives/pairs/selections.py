"""Pair selections: which pairs of a query are visited."""

from boostrank.core.checks import number, optional, whole_number
from boostrank.core.value import Value
from boostrank.objectives.pairs import pickers
from boostrank.objectives.pairs.pickers import Picker

EVERY_RANK = 2**62
_MOST_DRAWS = 10_000


class Selection(Value):
    """All pairs that touch the top `depth` ranks, and any others that a `picker` lists."""

    @property
    def depth(self) -> int:
        """How many top rows are paired with every row below them."""
        return 0

    @property
    def picker(self) -> Picker | None:
        """The kernel that lists further pairs one by one, if there are any."""
        return None


class TopK(Selection):
    """Visit the pairs that have at least one row in the current top ``k``.

    Parameters
    ----------
    k : int or None, default 30
        The number of top ranks. None means all pairs.

    Examples
    --------
    >>> from boostrank import RankNet
    >>> RankNet(selection=TopK(k=10))
    RankNet(selection=TopK(k=10))
    """

    k: int | None = 30

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_option("k", optional(whole_number))

    @property
    def depth(self) -> int:
        return self.k or EVERY_RANK


class AllPairs(Selection):
    """Visit every pair of rows with different labels."""

    @property
    def depth(self) -> int:
        return EVERY_RANK


class LambdaEx(TopK):
    """Visit the pairs of `TopK`, and those of the rows that are missing from the top ``k``.

    A row is missing if it belongs in the ideal top ``k`` but is ranked below it. Among rows whose
    label ties at the cut-off, the better ranked belong. This is Lambda-eX (Marcuzzi et al. 2023).

    Parameters
    ----------
    k : int or None, default 30
        The number of top ranks. None means all pairs.
    """

    @property
    def picker(self) -> Picker:
        return pickers.missing_rows(self.depth)


class SampledPairs(Selection):
    """Visit pairs that are drawn afresh each round, for queries too long to visit them all.

    Every row draws partners among the rows with another label. Pairs are weighted so that the
    expected gradient is that of `AllPairs`.

    Parameters
    ----------
    per_row : int, default 8
        How many partners each row draws.
    """

    per_row: int = 8

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_option("per_row", whole_number, most=_MOST_DRAWS)

    @property
    def picker(self) -> Picker:
        return pickers.random_partners(self.per_row)


class NoisyNeighbours(Selection):
    """YetiRank's pairs: neighbours in ``draws`` rankings of the scores plus logistic noise.

    Neighbours at ranks ``t`` and ``t + 1`` weigh ``decay**(t - 1)`` times their difference in
    label, averaged over the draws.
    """

    draws: int = 10
    decay: float = 0.85

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_option("draws", whole_number, most=_MOST_DRAWS)
        self._check_option("decay", number, most=1)

    @property
    def picker(self) -> Picker:
        return pickers.noisy_neighbours(self.draws, self.decay)
