"""Refuse a damaged model. Compiled code, ours and the hosts', follows every index on trust."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from boostrank.forest.forest import NONE, Forest, UnsupportedModelError


class DamagedModelError(ValueError):
    """The model is not one that a host could have written."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.cause = cause

    def __str__(self) -> str:
        return f"The model is damaged: {self.cause}."


def require(is_sound: bool | np.bool_, cause: str) -> None:
    """Raise `DamagedModelError` for this cause, unless the model is sound."""
    if not is_sound:
        raise DamagedModelError(cause)


def are_within(values: np.ndarray, start: np.ndarray | int, stop: np.ndarray | int) -> bool:
    """Whether every value is at least its ``start``, and below its ``stop``."""
    return bool(((values >= start) & (values < stop)).all())


@contextmanager
def reading_fields() -> Iterator[None]:
    """Report a field that is absent, or that has the wrong type or shape, as damage."""
    try:
        yield
    except (DamagedModelError, UnsupportedModelError):
        raise
    except KeyError as error:
        raise DamagedModelError(f"it lacks the field {error}") from None
    except (IndexError, TypeError, AttributeError, OverflowError, ValueError) as error:
        raise DamagedModelError(f"a field cannot be read ({error})") from None


def check_forest(forest: Forest) -> None:
    """Raise unless the nodes form trees, and every index is in range. Any order of nodes passes."""
    nodes = forest.nodes
    sizes = np.diff(forest.tree_starts)
    require((sizes > 0).all(), "a tree has no nodes")
    require(forest.tree_outputs.shape == sizes.shape, "not every tree has one output")
    require(forest.n_outputs > 0, "it has no outputs")
    require(are_within(forest.tree_outputs, 0, forest.n_outputs), "a tree adds to no output")
    require(all(field.shape == (sizes.sum(),) for field in nodes), "a tree's lists are uneven")
    _check_links(forest)

    features = nodes.feature[~nodes.is_leaf]
    require(
        are_within(features, 0, forest.n_features),
        f"a split reads a feature that is not among its {forest.n_features}",
    )
    require(not np.isnan(nodes.threshold).any(), "a threshold is not a number")
    sets = nodes.category_set[nodes.is_categorical]
    require(are_within(sets, 0, len(forest.category_sets)), "a split lacks its set of categories")


def _check_links(forest: Forest) -> None:
    """If no root has a parent, and no node has two, then every walk from a root ends at a leaf."""
    nodes = forest.nodes
    for field in (nodes.right, nodes.feature, nodes.category_set):
        require((field[nodes.is_leaf] == NONE).all(), "a split has only one child")
    is_split = ~nodes.is_leaf
    children = np.stack([nodes.left[is_split], nodes.right[is_split]])
    tree = forest.tree_of_node[is_split]
    require(
        are_within(children, forest.tree_starts[tree] + 1, forest.tree_starts[tree + 1]),
        "a split leads to its tree's root, or out of its tree",
    )
    require(np.bincount(children.ravel()).max(initial=0) <= 1, "a node has two parents")
