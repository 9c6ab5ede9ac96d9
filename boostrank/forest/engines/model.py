"""What every engine's writer is given."""

import json
from dataclasses import dataclass, field
from enum import Enum, auto

from boostrank.forest.engines.plain_trees import Node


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
    vocabularies: dict[int, list[str]] = field(default_factory=dict)  # For splits by text
    labels: dict[int, str] = field(default_factory=dict)  # For people, where `names` are numbers
    # Whether releases that read a missing feature as 0 must refuse the file
    bars_old_releases: bool = False


def compact_json(document: object) -> str:
    """Return JSON without spaces, in ASCII, so that no client can mistake its encoding."""
    return json.dumps(document, separators=(",", ":"), allow_nan=False)
