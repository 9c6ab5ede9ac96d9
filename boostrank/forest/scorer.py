"""Score rows with a forest, to the same bits as its host."""

import numpy as np

from boostrank.core.runtime.jit import kernel
from boostrank.core.typing import Matrix
from boostrank.forest.forest import ZERO, Forest, starts_of

_CELLS_AT_ONCE = 1 << 24


class Scorer:
    """A forest, laid out for scoring."""

    def __init__(self, forest: Forest) -> None:
        self.forest = forest
        sets = forest.category_sets
        self._set_starts = starts_of(np.array([len(codes) for codes in sets], int))
        self._codes = np.concatenate([np.zeros(0, int), *sets])

    def prepare(self) -> None:
        """Load the kernel."""
        self.predict(np.zeros((1, self.forest.n_features), np.float32), 1)

    def predict(self, X: Matrix, n_threads: int) -> np.ndarray:
        """Return raw scores."""
        forest = self.forest
        if X.ndim != 2 or X.shape[1] != forest.n_features:
            raise ValueError(
                f"The model takes a matrix with {forest.n_features} columns, but this one has "
                f"shape {X.shape}."
            )
        if not isinstance(X, np.ndarray):
            step = max(_CELLS_AT_ONCE // X.shape[1], 1)
            firsts = range(0, max(X.shape[0], 1), step)
            return np.concatenate([self.predict(X[i : i + step].toarray(), 1) for i in firsts])
        dtype = np.float64 if X.dtype == np.float64 and not forest.reads_float32 else np.float32
        scores = np.tile(forest.base_scores, (len(X), 1))
        _walk(
            forest.nodes,
            forest.roots,
            forest.tree_outputs,
            self._set_starts,
            self._codes,
            forest.truncates_negatives,
            np.require(X, dtype, "C"),
            scores,
        )
        return (scores[:, 0] if forest.n_outputs == 1 else scores).astype(np.float64)


@kernel
def _walk(nodes, roots, outputs, set_starts, codes, truncates, X, scores):  # type: ignore[no-untyped-def]
    for tree in range(len(roots)):
        for row in range(len(X)):
            node = roots[tree]
            while nodes.left[node] >= 0:
                x = X[row, nodes.feature[node]]
                index = nodes.category_set[node]
                if np.isnan(x) or (nodes.zero_is_missing[node] and abs(x) <= ZERO):
                    goes_left = nodes.missing_left[node]
                elif index < 0:
                    goes_left = x <= nodes.threshold[node]
                else:
                    goes_left = False
                    for code in codes[set_starts[index] : set_starts[index + 1]]:
                        goes_left |= np.trunc(x) == code and (truncates or x >= 0)
                node = nodes.left[node] if goes_left else nodes.right[node]
            scores[row, outputs[tree]] += nodes.value[node]
