"""What the labels mean under a set of conventions. All of it is computed once per dataset."""

import weakref
from functools import cached_property

import numpy as np

from boostrank.core.gains import discounts, relevance, row_gains, stop_chances
from boostrank.core.label_order import label_levels
from boostrank.core.propensities import propensities_at
from boostrank.core.queries import Queries
from boostrank.core.tabular.finishing_places import winners
from boostrank.metrics.conventions import Conventions


class Judgments:
    """Facts about rows, queries and places that do not depend on scores."""

    def __init__(self, queries: Queries, conventions: Conventions) -> None:
        # The queries own this object. A cycle would keep their arrays until a full collection.
        self.queries: Queries = weakref.proxy(queries)
        self.conventions = conventions
        # By cut-off, and by whether the gains were divided by propensities.
        self.ideal_dcgs: dict[tuple[int | None, bool], np.ndarray] = {}

    @cached_property
    def gains(self) -> np.ndarray:
        return row_gains(self.queries, self.conventions.gain)

    @cached_property
    def relevance(self) -> np.ndarray:
        return relevance(self.queries.labels, self.conventions.threshold)

    @cached_property
    def n_relevant(self) -> np.ndarray:
        return self.queries.sums(self.relevance)

    @cached_property
    def debiased_gains(self) -> np.ndarray:
        return self._debias(self.gains)

    @cached_property
    def debiased_relevance(self) -> np.ndarray:
        return self._debias(self.relevance)

    @cached_property
    def debiased_n_relevant(self) -> np.ndarray:
        return self.queries.sums(self.debiased_relevance)

    @cached_property
    def stop_chances(self) -> np.ndarray:
        return stop_chances(self.queries.labels, self.conventions.max_grade)

    @cached_property
    def total_stop_chances(self) -> np.ndarray:
        return self.queries.sums(self.stop_chances)

    @cached_property
    def label_levels(self) -> np.ndarray:
        return self.queries.derived(label_levels).astype(np.float64)

    @cached_property
    def n_label_pairs(self) -> np.ndarray:
        """Each query's number of pairs with different labels."""
        return self.queries.sums(self.label_levels)

    @cached_property
    def centred_label_ranks(self) -> np.ndarray:
        """Each label's rank less its query's mean rank. Equal labels share the mean of theirs."""
        queries = self.queries
        levels = queries.derived(label_levels)
        ties = queries.spread(queries.offsets[:-1]) + levels
        tie_sizes = np.bincount(ties)[ties]
        return levels + (tie_sizes - queries.spread(queries.sizes)) / 2

    @cached_property
    def label_rank_norms(self) -> np.ndarray:
        return np.sqrt(self.queries.sums(self.centred_label_ranks**2))

    @cached_property
    def winners(self) -> np.ndarray:
        return self.queries.derived(winners).astype(np.float64)

    @cached_property
    def n_winners(self) -> np.ndarray:
        return self.queries.sums(self.winners)

    @cached_property
    def n_relevance_pairs(self) -> np.ndarray:
        """Each query's number of pairs of a relevant row and an irrelevant one."""
        return self.n_relevant * (self.queries.sizes - self.n_relevant)

    @cached_property
    def relevance_levels(self) -> np.ndarray:
        """The levels that rows would have if their relevance were their label."""
        n_irrelevant = self.queries.spread(self.queries.sizes - self.n_relevant)
        return np.where(self.relevance > 0, n_irrelevant, 0.0)

    @cached_property
    def reciprocal_ranks(self) -> np.ndarray:
        return 1 / np.arange(1, self.queries.longest + 1)

    @cached_property
    def discounts(self) -> np.ndarray:
        return discounts(np.arange(1, self.queries.longest + 1))

    @cached_property
    def unit_discounts(self) -> np.ndarray:
        return np.ones(self.queries.longest)

    @cached_property
    def propensities(self) -> np.ndarray | None:
        curve = self.conventions.propensities
        positions = self.queries.positions
        if curve is None and positions is None:
            return None
        if curve is None or positions is None:
            raise ValueError(
                "Propensity weighting needs both position= and propensities=. A Ranker fitted "
                "with positions has the latter as propensities_, if its log identified them. "
                "boostrank.estimate_propensities measures them."
            )
        return propensities_at(positions, curve, self.conventions.clip)

    def _debias(self, values: np.ndarray) -> np.ndarray:
        """Divide by each row's propensity, if there is one."""
        return values if self.propensities is None else values / self.propensities
