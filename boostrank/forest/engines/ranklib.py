"""RankLib's LambdaMART ensemble.

Features are numbered from 1. A row goes left if ``x <= threshold``, in float32, and a missing value
is 0.
"""

import json
from collections.abc import Iterator
from xml.etree.ElementTree import Element, fromstring

import numpy as np

from boostrank.forest.engines.model import EngineModel, Missing
from boostrank.forest.engines.numbers import float32_text
from boostrank.forest.engines.plain_trees import Node
from boostrank.forest.engines.reading import Rows, as_engine_reads, sum_of_trees

_COMMENT = "##"


def write(model: EngineModel) -> str:
    """Return the model file. Its comments say which feature each number stands for."""
    lines = [f"{_COMMENT} LambdaMART"]
    for feature, number in model.names.items():
        # As JSON, a name has no line break with which to leave its comment.
        lines.append(f"{_COMMENT} Feature {number} = {json.dumps(model.labels[feature])}")
    lines += ["", "<ensemble>"]
    for tree_id, root in enumerate(model.trees, start=1):
        lines += [f'<tree id="{tree_id}" weight="1">', *_lines(model, root, "<split>"), "</tree>"]
    return "\n".join([*lines, "</ensemble>", ""])


def scores(text: str, rows: Rows, missing: Missing) -> np.ndarray:
    """Score rows as RankLib would with this file. It reads a split's parts by their order."""
    features = as_engine_reads(rows, missing)

    def leaf_value(node: Element) -> float | None:
        return None if node[0].tag == "feature" else float(str(node[0].text))

    def branch(split: Element, reached: np.ndarray) -> tuple[np.ndarray, Element, Element]:
        feature, threshold, left, right = split
        values = features[str(feature.text)][reached]
        return values <= np.float32(threshold.text), left, right

    xml = "".join(line for line in text.split("\n") if not line.startswith(_COMMENT))
    roots = [tree[0] for tree in fromstring(xml)]
    return sum_of_trees(roots, leaf_value, branch, rows, np.float32)


def _lines(model: EngineModel, node: Node, opening_tag: str) -> Iterator[str]:
    yield opening_tag
    if isinstance(node, float):
        yield f"<output>{float32_text(node)}</output>"
    else:
        yield f"<feature>{model.names[node.feature]}</feature>"
        yield f"<threshold>{float32_text(node.threshold)}</threshold>"
        yield from _lines(model, node.left, '<split pos="left">')
        yield from _lines(model, node.right, '<split pos="right">')
    yield "</split>"
