"""Judge from the labels whether a fit is about races, so that no other fit pays for calibration."""

from typing import NamedTuple, Self

import numpy as np

from boostrank.core.label_order import label_levels
from boostrank.core.queries import Queries
from boostrank.core.tabular.finishing_places import PlaceCounts, winners
from boostrank.estimators.training.survey import TrainingRows
from boostrank.objectives.goals.labels import count_places

_MOST = 0.5
_NEARLY_ALL = 0.9  # Dead heats are rare. Click logs have more queries with several clicks.
_MOST_POINTS = 100  # For a win, unless they count the runners


def refuse_places(rows: TrainingRows, other_labels: np.ndarray) -> None:
    """Raise if the labels may be finishing places. `run_pipeline` describes ``other_labels``."""
    if len(other_labels) and other_labels.min() < 1:
        return  # A cascade's second ranker sees each query's best rows, whose grades may be 1 to n.
    parts = rows.map_parts(lambda _, queries: count_places(queries))
    for name in parts[0]:
        PlaceCounts(*np.sum([counts[name] for counts in parts], axis=0)).refuse_places(name)


class WinnerCounts(NamedTuple):
    """Counts of queries, each a subset of the one before. They add up across a dataset's parts."""

    n_races: int  # Those with two different labels
    n_won: int = 0  # Those whose highest label is on one row
    n_graded: int = 0  # Those where that label is a grade, and not an amount such as a price
    n_placed: int = 0  # Those with one runner-up too, above some other row

    @classmethod
    def of(cls, queries: Queries) -> Self:
        """Count the queries of one part."""
        n_races = int(queries.has_different_labels.sum())
        is_won = queries.sums(winners(queries)) == 1
        highest = queries.maxima(queries.labels)
        is_whole = highest == np.floor(highest)
        is_graded = is_won & is_whole & (np.abs(highest) <= max(queries.longest, _MOST_POINTS))
        counts = cls(n_races, int(is_won.sum()), int(is_graded.sum()))
        if not counts.has_graded_winners:  # Most labels end here, before any sort.
            return counts
        levels = queries.derived(label_levels)
        is_runner_up = (levels == queries.spread(queries.sizes - 2)) & (levels > 0)
        return counts._replace(n_placed=int((is_graded & queries.maxima(is_runner_up)).sum()))

    @property
    def has_winners(self) -> bool:
        """Whether the chance of being the one winner means something."""
        return self.n_won > _MOST * self.n_races

    @property
    def has_graded_winners(self) -> bool:
        """Whether these may be races. They may as well be searches that have one right answer."""
        return self.n_graded > _MOST * self.n_races

    @property
    def has_finishing_order(self) -> bool:
        """Whether these are surely races."""
        return self.n_placed > _MOST * self.n_races

    @property
    def always_has_one_winner(self) -> bool:
        """Whether nearly every query has exactly one winner."""
        return self.has_graded_winners and self.n_graded >= _NEARLY_ALL * self.n_races
