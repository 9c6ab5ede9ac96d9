"""What the models of both tree hosts share: their trees as a `Forest`, and the fast scorer."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from boostrank.core.typing import Matrix
from boostrank.forest.forest import Forest, UnsupportedModelError
from boostrank.forest.scoring.scorer import Scorer


class _Reading(NamedTuple):
    """What was read from one version of a booster."""

    version: object
    scorer: Scorer | None
    why_unsupported: str = ""


class BoostedTrees(ABC):
    """A model whose booster users can reach, and may edit or replace."""

    # One attribute, so that no thread sees a version with another version's trees.
    _last_reading = _Reading(version=None, scorer=None)

    @property
    def forest(self) -> Forest:
        """The trees. `UnsupportedModelError` is raised for a model that only its host can score."""
        reading = self._reading()
        if reading.scorer is None:
            raise UnsupportedModelError(reading.why_unsupported)
        return reading.scorer.forest

    def prepare(self, dtype: DTypeLike = np.float32) -> None:
        """Read the trees and load the kernel for rows of ``dtype``, so that no request waits."""
        scorer = self._reading().scorer
        if scorer is not None:
            scorer.prepare(dtype)

    def predict(self, X: Matrix, n_threads: int) -> np.ndarray:
        """Return the host's raw scores, as float64."""
        scorer = self._reading().scorer
        if scorer is None:
            return self._predict_with_host(X, n_threads)
        return scorer.predict(X, n_threads)

    def split_points(self) -> tuple[np.ndarray, np.ndarray]:
        """Return every numeric split's feature and threshold."""
        scorer = self._reading().scorer
        if scorer is None:
            return self._written_split_points()
        nodes = scorer.forest.nodes
        return nodes.feature[nodes.is_numeric], nodes.threshold[nodes.is_numeric]

    @abstractmethod
    def _version(self) -> object:
        """Return something that changes whenever the booster does."""

    @abstractmethod
    def _read_forest(self) -> Forest:
        """Return the booster's trees, or raise `UnsupportedModelError`."""

    @abstractmethod
    def _written_split_points(self) -> tuple[np.ndarray, np.ndarray]:
        """Return `split_points` from the host's file, for a model that is no `Forest`."""

    @abstractmethod
    def _predict_with_host(self, X: Matrix, n_threads: int) -> np.ndarray:
        """Return raw scores from the booster itself."""

    def _reading(self) -> _Reading:
        version = self._version()
        reading = self._last_reading
        if reading.version != version:
            try:
                reading = _Reading(version, Scorer(self._read_forest()))
            except UnsupportedModelError as error:
                reading = _Reading(version, None, str(error))
            self._last_reading = reading
        return reading
