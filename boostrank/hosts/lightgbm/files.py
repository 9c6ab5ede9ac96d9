"""Edit the text of a LightGBM model, for what its API does not offer."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from boostrank.forest.engines.numbers import thresholds_for_decimals
from boostrank.forest.lightgbm_text import TREE_START, read_forest, round_down
from boostrank.hosts.plain_model import Category

# Spaces part the names in the file, and LightGBM's JSON dump escapes nothing.
NOT_IN_NAMES = re.compile(r'[\s"\\\x00-\x1f]')
_STORED_CATEGORIES = "\npandas_categorical:"
# LightGBM does not record whose list each one is. It ignores this line of ours, which does.
_FEATURES_OF_CATEGORIES = "\nfeatures_of_pandas_categorical:"


def with_names(text: str, names: list[str]) -> str:
    """Return a model whose features have these names, in its list of importances too."""
    header, _, rest = text.partition("\nfeature_names=")
    old_names, _, rest = rest.partition("\n")
    new_name = dict(zip(old_names.split(" "), names, strict=True))

    def renamed(line: re.Match[str]) -> str:
        return f"{new_name.get(line['name'], line['name'])}={line['count']}"

    trees, heading, ending = rest.partition("\nfeature_importances:\n")
    ending = re.sub(r"^(?P<name>\S+)=(?P<count>\d+)$", renamed, ending, flags=re.MULTILINE)
    return f"{header}\nfeature_names={' '.join(names)}\n{trees}{heading}{ending}"


def with_categories(text: str, categories: Mapping[int, Sequence[str | int] | None]) -> str:
    """Return a model that finds the codes of a frame's categorical columns, given in their order.

    None stands for a list that is not known. The model then stores no lists, so that LightGBM
    refuses such a frame. If it stored nothing at all, LightGBM would take the frame's own codes.
    """
    if not categories:
        return text
    trees, _, last_line = text.partition(_STORED_CATEGORIES)
    lists = list(categories.values())
    if None in lists:
        if last_line.lstrip().startswith("[["):  # An imported model has its own.
            return text
        return f"{trees}{_STORED_CATEGORIES}[]\n"
    features = json.dumps(list(categories))
    return f"{trees}{_FEATURES_OF_CATEGORIES}{features}{_STORED_CATEGORIES}{json.dumps(lists)}\n"


def categories_by_feature(text: str) -> dict[int, list[Category]]:
    """Return the lists that `with_categories` stored. Any other model has none."""
    _, found, ending = text.partition(_FEATURES_OF_CATEGORIES)
    if not found:
        return {}
    features, _, lists = ending.partition(_STORED_CATEGORIES)
    return dict(zip(json.loads(features), json.loads(lists), strict=True))


def with_thresholds_for_decimals(text: str) -> str:
    """Return a model that sends the float32 of a decimal where this one sends that decimal."""
    return without_tree_sizes(with_changed_numbers(text, "threshold", thresholds_for_decimals))


def takes_zero_as_missing(text: str) -> bool:
    """Whether any split sends 0 the way of a missing value, wherever its threshold is."""
    return "\nis_linear=1" not in text and bool(read_forest(text).nodes.zero_is_missing.any())


def with_plain_objective(text: str) -> str:
    """Return a model that names an objective, without which Vespa and others refuse its dump."""
    has_objective = re.search("^objective=(?!custom$)", text, flags=re.MULTILINE)
    return text if has_objective else as_regression(text)


def with_shifted_leaves(text: str, shifts: np.ndarray) -> str:
    """Return a model with a constant added to each output, in that output's first tree."""
    header, *trees = text.split(TREE_START)
    for output, shift in enumerate(shifts):
        for field in ("leaf_value", "leaf_const", "internal_value"):
            trees[output] = with_changed_numbers(trees[output], field, partial(np.add, shift))
    return TREE_START.join([without_tree_sizes(header), *trees])


def for_onnx_converter(text: str) -> str:
    """Return a model that onnxmltools converts without changing its scores."""
    # ONNX holds float32 thresholds, which the converter would round to the nearest.
    text = without_tree_sizes(with_changed_numbers(text, "threshold", round_down))
    return as_regression(text)  # The converter refuses a custom objective.


def as_regression(text: str) -> str:
    """Return a model as a regressor, whose predictions are its raw scores."""
    text = re.sub("^objective=.*\n", "", text, flags=re.MULTILINE)
    text = text.replace("\nfeature_names=", "\nobjective=regression\nfeature_names=", 1)
    return re.sub(r"\[objective: .*\]", "[objective: regression]", text)


def with_changed_numbers(text: str, field: str, change: Callable[[np.ndarray], np.ndarray]) -> str:
    """Apply ``change`` to the numbers on every line that reads ``field=1 2 3``."""

    def changed_line(line: re.Match[str]) -> str:
        numbers = change(np.array(line["numbers"].split(), float))
        return f"{field}=" + " ".join(map(repr, numbers.tolist()))

    return re.sub(f"^{field}=(?P<numbers>.*)", changed_line, text, flags=re.MULTILINE)


def without_tree_sizes(text: str) -> str:
    """Drop the optional line that counts each tree's bytes, which an edit makes wrong."""
    return re.sub("\ntree_sizes=.*", "", text)
