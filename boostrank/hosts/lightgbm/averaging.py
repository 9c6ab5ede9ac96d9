"""Join several LightGBM models into one, by writing their trees into one model's text."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from boostrank.forest.lightgbm_text import DEFAULT_LEFT, NAN_IS_MISSING, TREE_START, TREES_END
from boostrank.hosts.averaging import Member, StepFunction
from boostrank.hosts.contract import TrainingSettings, TreeModel
from boostrank.hosts.lightgbm.model import Model
from boostrank.hosts.lightgbm.params import parameters

_Tree: TypeAlias = dict[str, str]  # The text of each field

_FIELDS_OF_SCORES = ("leaf_value", "internal_value", "leaf_const", "leaf_coeff")


class _Text(NamedTuple):
    """The parts of a model file."""

    header: str
    trees: list[_Tree]
    footer: str

    @classmethod
    def of(cls, model: TreeModel) -> Self:
        body, _, footer = model.to_bytes().decode().partition(TREES_END)
        header, *trees = body.split(TREE_START)
        return cls(header, [_fields_of(tree) for tree in trees], footer)

    def model_with(self, trees: list[_Tree]) -> Model:
        """Return the model with other trees in place of its own."""
        lines = [line for line in self.header.split("\n") if not line.startswith("tree_sizes=")]
        for number, tree in enumerate(trees):
            lines += [f"Tree={number}", *(f"{name}={text}" for name, text in tree.items()), "", ""]
        return Model.from_bytes(("\n".join(lines) + TREES_END + self.footer).encode())


def why_not_averaged(settings: TrainingSettings) -> str | None:
    """Name the setting, if any, under which a model is not the plain sum of its trees."""
    boosting = str(parameters(settings).get("boosting", "")).strip().lower()
    return f"boosting={boosting}" if boosting in ("rf", "random_forest") else None


def averaged(members: Sequence[Member]) -> Model:
    """Return one model whose score is the weighted sum of the members' scaled scores."""
    texts = [_Text.of(member.model) for member in members]
    trees = []
    for member, text in zip(members, texts, strict=True):
        factors = dict.fromkeys(_FIELDS_OF_SCORES, member.weight * member.scale)
        factors["split_gain"] = member.gain_factor()
        trees += [_scaled(tree, factors) for tree in text.trees]
    return texts[0].model_with(trees)


def model_of_steps(functions: Sequence[StepFunction], like: TreeModel) -> Model:
    """Return a model with a tree for each function, and with the features of another."""
    return _Text.of(like).model_with([_tree_of(function) for function in functions])


def _fields_of(tree: str) -> _Tree:
    lines = (line.partition("=") for line in tree.split("\n"))
    return {name: text for name, equals, text in lines if equals}


def _scaled(tree: _Tree, factors: dict[str, float]) -> _Tree:
    scaled = dict(tree)
    for name in tree.keys() & factors.keys():
        scaled[name] = _joined(float(number) * factors[name] for number in tree[name].split())
    return scaled


def _tree_of(function: StepFunction) -> _Tree:
    nodes = function.nodes()
    splits = [node for node in nodes if not node.is_leaf]
    leaves = [node for node in nodes if node.is_leaf]
    # LightGBM numbers splits from 0 upwards, and leaves from -1 downwards.
    is_leaf = np.array([node.is_leaf for node in nodes])
    numbers = np.where(is_leaf, -np.cumsum(is_leaf), np.cumsum(~is_leaf) - 1)
    # It sends a value left if that equals the threshold.
    thresholds = np.array([split.threshold for split in splits], np.float32)
    thresholds = np.nextafter(thresholds, np.float32(-np.inf))
    missing_type = 0 if function.missing_step is None else NAN_IS_MISSING
    directions = [DEFAULT_LEFT if split.missing_goes_left else 0 for split in splits]
    fields: dict[str, Iterable[float]] = {
        "num_leaves": [len(leaves)],
        "num_cat": [0],
        "split_feature": [function.feature] * len(splits),
        "split_gain": [split.gain for split in splits],
        "threshold": thresholds.tolist(),
        "decision_type": [missing_type | direction for direction in directions],
        "left_child": [numbers[split.left] for split in splits],
        "right_child": [numbers[split.right] for split in splits],
        "leaf_value": [leaf.value for leaf in leaves],
        "leaf_weight": [leaf.n_rows for leaf in leaves],
        "leaf_count": [leaf.n_rows for leaf in leaves],
        "internal_value": [split.value for split in splits],
        "internal_weight": [split.n_rows for split in splits],
        "internal_count": [split.n_rows for split in splits],
        "is_linear": [0],
        "shrinkage": [1],
    }
    return {name: _joined(values) for name, values in fields.items()}


def _joined(numbers: Iterable[float]) -> str:
    return " ".join(map(str, numbers))
