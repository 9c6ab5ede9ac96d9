"""What the readers of the engines' files have in common."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

import numpy as np

from boostrank.forest.engines.model import Missing

FileNode = TypeVar("FileNode")  # A node as a file's parser returns it
Rows = Mapping[str, np.ndarray]  # The values of the features that the trees read, by name


def sum_of_trees(
    roots: Iterable[FileNode],
    leaf_value: Callable[[FileNode], float | None],
    branch: Callable[[FileNode, np.ndarray], tuple[np.ndarray, FileNode, FileNode]],
    rows: Rows,
    dtype: type,
) -> np.ndarray:
    """Score rows with a parsed file, adding tree by tree in the engine's own type.

    ``leaf_value`` returns None for a split. ``branch`` takes a split and the numbers of the rows
    that reach it, and returns which of them go left, the left child and the right child.
    """
    n_rows = len(next(iter(rows.values())))
    scores: np.ndarray = np.zeros(n_rows, dtype)
    tree_scores = np.empty_like(scores)
    for root in roots:
        waiting = [(root, np.arange(n_rows))]
        while waiting:
            node, reached = waiting.pop()
            value = leaf_value(node)
            if value is not None:
                tree_scores[reached] = value
            elif len(reached):
                goes_left, left, right = branch(node, reached)
                waiting += [(left, reached[goes_left]), (right, reached[~goes_left])]
        scores += tree_scores
    return scores


def as_engine_reads(rows: Rows, missing: Missing) -> dict[str, np.ndarray]:
    """Return features as Lucene's engines hold them: in float32, and perhaps with 0 for NaN."""
    features = {name: np.asarray(values, np.float32) for name, values in rows.items()}
    if missing is not Missing.BECOMES_ZERO:
        return features
    return {name: np.where(np.isnan(values), 0, values) for name, values in features.items()}
