"""Plain trees as a LightGBM model, which is how eland takes them to Elasticsearch.

eland passes on each threshold and each way for NaN as it finds them, and Elasticsearch compares in
float64. Only LightGBM's format keeps enough digits for that.
"""

from collections import defaultdict

from boostrank.forest.engines.plain_trees import Node

# The values of ``decision_type`` for a split by threshold, at which NaN is missing
_MISSING_RIGHT = 8
_MISSING_LEFT = 10


def write(trees: list[Node], column_of: dict[int, int], n_columns: int) -> str:
    """Return a model's text. ``column_of`` says which of its inputs each feature is."""
    lines = [
        "tree",
        "version=v4",
        "num_class=1",
        "num_tree_per_iteration=1",
        "label_index=0",
        f"max_feature_idx={n_columns - 1}",
        "objective=regression",
        "feature_names=" + " ".join(f"Column_{column}" for column in range(n_columns)),
        "feature_infos=" + " ".join(["none"] * n_columns),
        "",
    ]
    for number, root in enumerate(trees):
        fields: dict[str, list[float]] = defaultdict(list)
        _add(root, fields, column_of)
        lines += [f"Tree={number}", f"num_leaves={len(fields['leaf_value'])}", "num_cat=0"]
        for name, values in fields.items():
            lines.append(f"{name}=" + " ".join(map(repr, values)))
        lines += ["", ""]
    return "\n".join([*lines, "end of trees", ""])


def _add(node: Node, fields: dict[str, list[float]], column_of: dict[int, int]) -> int:
    """Append a subtree to a tree's fields. Return its split's number, or ``~leaf`` for a leaf."""
    if isinstance(node, float):
        fields["leaf_value"].append(node)
        return ~(len(fields["leaf_value"]) - 1)
    number = len(fields["split_feature"])
    fields["split_feature"].append(column_of[node.feature])
    fields["threshold"].append(node.threshold)
    fields["decision_type"].append(_MISSING_LEFT if node.missing_left else _MISSING_RIGHT)
    fields["left_child"].append(0)
    fields["right_child"].append(0)
    fields["left_child"][number] = _add(node.left, fields, column_of)
    fields["right_child"][number] = _add(node.right, fields, column_of)
    return number
