"""What every engine's writer is given, and what their readers have in common."""

import json
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache
from typing import TypeVar

import numpy as np

from boostrank.forest.engines.plain_trees import LARGEST, Node
from boostrank.forest.forest import Forest, float32_thresholds

FileNode = TypeVar("FileNode")  # A node as a file's parser returns it
Rows = Mapping[str, np.ndarray]  # Each feature's values, by its name in the file


class Missing(Enum):
    """What an engine does with a feature that has no value."""

    FOLLOWS_FILE = auto()  # Each split says which way it goes.
    GOES_RIGHT = auto()  # It fails every comparison.
    BECOMES_ZERO = auto()


@dataclass(frozen=True)
class EngineModel:
    """Plain trees whose sum is the score, and all else that an engine's file holds."""

    trees: list[Node]
    names: dict[int, str]  # By feature. It lacks the text features that no tree reads.
    missing: Missing
    model_name: str = ""
    store: str | None = None  # Solr's feature store
    vocabularies: dict[int, list[str]] = field(default_factory=dict)  # For `TextSplit`
    labels: dict[int, str] = field(default_factory=dict)  # For people, where `names` are numbers


def positive_shift(forest: Forest) -> float:
    """Return a round number that makes every possible score positive, or 0 if they all are."""
    nodes = forest.nodes
    smallest_leaves = np.minimum.reduceat(
        np.where(nodes.is_leaf, nodes.value, np.inf), forest.roots
    )
    largest_leaves = np.maximum.reduceat(
        np.where(nodes.is_leaf, nodes.value, -np.inf), forest.roots
    )
    lowest = float(forest.base_scores[0] + smallest_leaves.sum(dtype=np.float64))
    spread = float((largest_leaves - smallest_leaves).sum(dtype=np.float64))
    # A needlessly large shift would cost the scores their last digits. One step of at least a
    # hundredth of their size is left to spare, for the rounding of the engine's sum.
    size = max(spread, -lowest) or 1.0
    n_decimals = 1 - math.floor(math.log10(size))
    step = 10.0**-n_decimals
    if lowest >= step:
        return 0.0
    return round((math.ceil(-lowest / step) + 1) * step, n_decimals)


def float32_text(value: float) -> str:
    """Spell a number in the fewest digits that Java reads back as the nearest float32."""
    return str(np.float32(value)).replace("inf", "Infinity")


@lru_cache(maxsize=1 << 16)
def next_float32(threshold: float) -> float:
    """Return the limit for which ``x < limit`` is ``x <= threshold``, among finite float32."""
    if threshold >= LARGEST:
        return LARGEST
    return float(np.nextafter(np.float32(threshold), np.float32(np.inf)))


def thresholds_before_rounding(thresholds: np.ndarray) -> np.ndarray:
    """Return thresholds that part float64 values as these part their nearest float32.

    A ranker rounds its features to float32. An engine that does not must have its thresholds
    halfway between two float32, or a price of 9.99 would go one way here and the other way there.
    """
    below = float32_thresholds(thresholds)
    with np.errstate(over="ignore"):
        above = np.nextafter(below, np.float32(np.inf))
        halfway = (below.astype(np.float64) + above) / 2
        rounds_up = halfway.astype(np.float32) > below
    return np.where(rounds_up & np.isfinite(halfway), np.nextafter(halfway, -np.inf), halfway)


def compact_json(document: object) -> str:
    """Return JSON without spaces, in ASCII, so that no client can mistake its encoding."""
    return json.dumps(document, separators=(",", ":"), allow_nan=False)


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
