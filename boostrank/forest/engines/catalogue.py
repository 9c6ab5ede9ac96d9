"""The engines, and what each of their releases does with a missing feature."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from boostrank.forest.engines import ltr_plugin, ranklib, solr, vespa
from boostrank.forest.engines.model import EngineModel, Missing
from boostrank.forest.engines.reading import Rows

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
    holds_float64: bool = False  # Whether a feature keeps more digits than a query's score does
    compares_text: bool = False


class Engine(NamedTuple):
    """A search engine's file format."""

    write: Callable[[EngineModel], str]
    scores: Callable[[str, Rows, Missing], np.ndarray]
    history: list[Releases]  # From the oldest
    evaluator: Evaluator = Evaluator()
    unstated: Releases | None = None  # Those to write for without a version, if not the newest
    major_versions: range = range(1000)  # Any other is a number of some other product.

    def releases_of(self, version: str | None) -> Releases:
        """Return the releases that a version belongs to. None stands for the default."""
        if version is None:
            return self.unstated or self.history[-1]
        spelled = _VERSION.fullmatch(version) if isinstance(version, str) else None
        if spelled is None:
            raise ValueError(
                f'version must be text with at least two numbers, such as "3.10", not {version!r}.'
            )
        numbers = tuple(map(int, spelled["numbers"].split(".")))
        if numbers[0] not in self.major_versions:
            raise ValueError(
                f"{version} is not a version of this engine, whose releases include "
                f"{self.history[-1].title}. Give the server's own number, and not a plugin's or "
                "one that it reports for compatibility with another product."
            )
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
        # A file that sends every missing value right is read alike by the later releases.
        unstated=Releases((3, 2), "OpenSearch 3.2 or later", Missing.GOES_RIGHT),
        major_versions=range(1, 7),  # For old clients, it can pose as Elasticsearch 7.10.2.
    ),
    "elasticsearch": Engine(
        ltr_plugin.write,
        ltr_plugin.scores,
        [
            Releases((), "Elasticsearch before 8.11.4", Missing.BECOMES_ZERO),
            Releases((8, 11, 4), "Elasticsearch 8.11.4 or later", Missing.FOLLOWS_FILE),
        ],
        major_versions=range(5, 1000),
    ),
    "solr": Engine(
        solr.write,
        solr.scores,
        [
            Releases((), "Solr before 9.2", Missing.BECOMES_ZERO),
            Releases((9, 2), "Solr 9.2 or later", Missing.FOLLOWS_FILE),
        ],
        major_versions=range(6, 1000),
    ),
    "vespa": Engine(
        vespa.write,
        vespa.scores,
        [Releases((), "Vespa", Missing.FOLLOWS_FILE)],
        Evaluator(
            needs_positive_scores=False,
            compares_float64=True,
            holds_float64=True,
            compares_text=True,
        ),
    ),
    # The plugins of OpenSearch and Elasticsearch read this format too, and need positive scores.
    "ranklib": Engine(
        ranklib.write, ranklib.scores, [Releases((), "RankLib", Missing.BECOMES_ZERO)]
    ),
}
