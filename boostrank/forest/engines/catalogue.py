"""The engines, and what each of their releases does with a missing feature."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from boostrank.forest.engines import ltr_plugin, ranklib, solr, vespa
from boostrank.forest.engines.model import EngineModel, Missing, Rows

_VERSION = re.compile(r"(?P<numbers>\d+(?:\.\d+)+)(?:-\w+)?")  # As in 3.5.0-SNAPSHOT


class Releases(NamedTuple):
    """The releases of an engine that treat a missing feature alike."""

    first: tuple[int, ...]
    title: str
    missing: Missing


class Evaluator(NamedTuple):
    """How an engine computes. The defaults are those of Lucene's engines."""

    needs_positive_scores: bool = True
    compares_float64: bool = False
    compares_text: bool = False


class Engine(NamedTuple):
    """A search engine's file format."""

    write: Callable[[EngineModel], str]
    scores: Callable[[str, Rows, Missing], np.ndarray]
    history: list[Releases]  # From the oldest
    evaluator: Evaluator = Evaluator()
    # Whether an older release accepts a file for a newer one, and scores it differently.
    misreads_newer_files: bool = False

    def releases_of(self, version: str | None) -> Releases:
        """Return the releases that a version belongs to. None stands for the newest."""
        if version is None:
            return self.history[-1]
        spelled = _VERSION.fullmatch(version) if isinstance(version, str) else None
        if spelled is None:
            raise ValueError(
                f'version must be text with at least two numbers, such as "3.10", not {version!r}.'
            )
        numbers = tuple(map(int, spelled["numbers"].split(".")))
        return [releases for releases in self.history if releases.first <= numbers][-1]


ENGINES = {
    "opensearch": Engine(
        ltr_plugin.write,
        ltr_plugin.scores,
        [
            Releases((), "OpenSearch before 3.2", Missing.BECOMES_ZERO),
            Releases((3, 2), "OpenSearch 3.2 to 3.7", Missing.GOES_RIGHT),
            Releases((3, 8), "OpenSearch 3.8 or later", Missing.FOLLOWS_FILE),
        ],
        misreads_newer_files=True,
    ),
    "elasticsearch": Engine(
        ltr_plugin.write,
        ltr_plugin.scores,
        [
            Releases((), "Elasticsearch before 8.11.4", Missing.BECOMES_ZERO),
            Releases((8, 11, 4), "Elasticsearch 8.11.4 or later", Missing.FOLLOWS_FILE),
        ],
        misreads_newer_files=True,
    ),
    "solr": Engine(
        solr.write,
        solr.scores,
        [
            Releases((), "Solr before 9.2", Missing.BECOMES_ZERO),
            Releases((9, 2), "Solr 9.2 or later", Missing.FOLLOWS_FILE),
        ],
    ),
    "vespa": Engine(
        vespa.write,
        vespa.scores,
        [Releases((), "Vespa", Missing.FOLLOWS_FILE)],
        Evaluator(needs_positive_scores=False, compares_float64=True, compares_text=True),
    ),
    # The plugins of OpenSearch and Elasticsearch read this format too, and need positive scores.
    "ranklib": Engine(
        ranklib.write, ranklib.scores, [Releases((), "RankLib", Missing.BECOMES_ZERO)]
    ),
}
