"""Find the winners among labels, and tell finishing places from grades.

Places run backwards, since 1 is the best. No single query gives them away: three rows can have one,
two and three stars. So the queries that look like a race are counted, and must be nearly all.
"""

from typing import NamedTuple, Self

import numpy as np

from boostrank.core.label_order import label_levels
from boostrank.core.queries import Queries

# Dead heats, non-finishers and dropped rows leave a race with fewer places than runners.
_LEAST_SHARE_OF_PLACES = 0.7
_SMALLEST_IRREGULAR_FIELD = 4  # Places. With fewer, grades would often pass for them by chance.
_PODIUM = (1, 2, 3)
_LEAST_SHARE_OF_RACES = 0.7  # Random grades of 1 and 2, in queries of two rows, reach a half.
# Grades that count from 0 have a 0 in every query. Places have one only where it marks a runner
# that did not finish.
_LEAST_SHARE_FROM_ONE = 0.25
_FEWEST_EXACT_ROWS = 6
_FEWEST_IRREGULAR_ROWS = 20


def winners(queries: Queries) -> np.ndarray:
    """Mark the rows with their query's highest label. A query of equal labels has no winner."""
    is_highest = queries.labels == queries.spread(queries.maxima(queries.labels))
    return is_highest & queries.spread(queries.has_different_labels)


class PlaceCounts(NamedTuple):
    """How much some labels look like places. The counts add up across the parts of a dataset."""

    n_queries: int  # Those with two rows or more, as in all the counts
    n_rows: int
    n_from_one: int  # Queries whose lowest label is 1
    n_exact: int  # Queries in which each label is 1 more than the number of lower labels
    n_races: int  # Those, and the queries that would be so but for a few rows

    @classmethod
    def of(cls, queries: Queries) -> Self:
        """Count the queries of one part."""
        is_counted = queries.sizes > 1
        n_queries = int(is_counted.sum())
        n_rows = int(queries.sizes[is_counted].sum())
        n_from_one = int((is_counted & (queries.minima(queries.labels) == 1)).sum())
        # Most labels end here, before any sort. One part may have less than its share.
        no_races = cls(n_queries, n_rows, n_from_one, n_exact=0, n_races=0)
        if n_from_one <= _LEAST_SHARE_FROM_ONE / 2 * n_queries:
            return no_races
        # Grades that count from 1 mostly have several rows at 1. In races that is a rare dead heat.
        has_one_winner = is_counted & (queries.sums(queries.labels == 1) == 1)
        if has_one_winner.sum() <= _LEAST_SHARE_OF_RACES / 2 * n_queries:
            return no_races
        levels = queries.derived(label_levels)
        is_exact = queries.minima(queries.labels == levels + 1) & queries.has_different_labels
        is_race = is_exact | _has_most_places(queries, levels) | _has_podium(queries)
        return cls(n_queries, n_rows, n_from_one, int(is_exact.sum()), int(is_race.sum()))

    @property
    def are_places(self) -> bool:
        """Whether the labels are too much like places to be grades by chance."""
        if self.n_exact == self.n_queries:
            return self.n_rows >= _FEWEST_EXACT_ROWS
        if self.n_rows < _FEWEST_IRREGULAR_ROWS:
            return False
        largest_standard_error = 0.5 / np.sqrt(self.n_queries)
        needed_share = min(_LEAST_SHARE_OF_RACES + largest_standard_error, 1)
        counts_from_one = self.n_from_one >= _LEAST_SHARE_FROM_ONE * self.n_queries
        return counts_from_one and self.n_races >= needed_share * self.n_queries

    def refuse_places(self, name: str) -> None:
        """Raise if the labels, which the user knows by this name, may run backwards."""
        if self.are_places:
            raise ValueError(
                f"{name} run from 1 to about the number of rows in {self.n_races:,} of "
                f"{self.n_queries:,} queries, as finishing places do. A higher label is better, so "
                "the winner would count as the worst. Say which way is better. If 1 is the best, "
                "use boostrank.grades_from_places(places, qid=ids) as the labels. If 1 is the "
                "worst, subtract 1 from every label."
            )


def _has_most_places(queries: Queries, levels: np.ndarray) -> np.ndarray:
    """Whether each query has a 1, and nearly as many different places as rows."""
    labels = queries.labels
    last_places = np.ceil(queries.sizes / _LEAST_SHARE_OF_PLACES)  # Dropped rows leave gaps.
    is_whole_or_half = 2 * labels == np.floor(2 * labels)  # A dead heat may share its places.
    is_place = (labels >= 1) & (labels <= queries.spread(last_places)) & is_whole_or_half
    # Equal labels have one level, so they mark the same one of their query's rows.
    is_marked = np.zeros(queries.n_rows, bool)
    is_marked[(queries.spread(queries.offsets[:-1]) + levels)[is_place]] = True
    n_places = queries.sums(is_marked)
    needed = np.maximum(_LEAST_SHARE_OF_PLACES * queries.sizes, _SMALLEST_IRREGULAR_FIELD)
    return queries.maxima(labels == 1) & (n_places >= needed)


def _has_podium(queries: Queries) -> np.ndarray:
    """Whether each query has one first, one second and one third, whatever became of the rest."""
    return np.all([queries.sums(queries.labels == place) == 1 for place in _PODIUM], axis=0)
