"""Make sure that a file's labels run the right way, so that a higher one is better."""

import numpy as np

from boostrank.core.queries import Queries
from boostrank.core.tabular.finishing_places import PlaceCounts
from boostrank.data.places import grades_from_places


def rising_labels(
    labels: np.ndarray, qid: np.ndarray, are_places: bool | None, path: object
) -> np.ndarray:
    """Turn places into grades. Raise if the labels look like places and the user has not said."""
    if are_places:
        return grades_from_places(labels, qid=qid)
    if are_places is None and PlaceCounts.of(Queries.build(labels, qid=qid)).are_places:
        raise ValueError(
            f"The labels of {path} run from 1 to about the number of rows in most queries, as "
            "finishing places do. A higher label is better, so the winner would count as last. If "
            "1 is the best, pass --places. If it is the worst, subtract 1 from every label, or to "
            "evaluate or compare on them as they are, pass --no-places."
        )
    return labels
