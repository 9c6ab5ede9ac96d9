"""Score rows with a forest, to the same bits as its host and many times faster.

Rows go in blocks. A block's values first become bytes (`bins.py`, `binning.py`), so that every kind
of split is one comparison of a byte. Then each tree is swept (`sweep.py`) or walked (`walk.py`),
whichever is faster. Leaves are added in the host's order and precision.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from boostrank.core.runtime.jit import inlined, kernel
from boostrank.core.runtime.scratch import Floats, Integers, allocate
from boostrank.core.runtime.threads import map_on_threads
from boostrank.core.typing import Matrix
from boostrank.forest.forest import Forest
from boostrank.forest.scoring.binning import Rows, fill_columns
from boostrank.forest.scoring.bins import BinPlan, Scales
from boostrank.forest.scoring.matrices import MatrixReader
from boostrank.forest.scoring.sweep import MAX_LEAVES, Sweeps, plan_sweeps, sweep
from boostrank.forest.scoring.vectors import BLOCK_ROWS
from boostrank.forest.scoring.walk import MAX_WALKS, Walks, WalkScratch, plan_walks, walk

_VISITS_WORTH_THREADS = 2_000_000  # Rows times trees
_SHARES_PER_THREAD = 4
# One step of one walk takes about as long as so many splits of a sweep.
_SPLITS_PER_STEP = 0.7


class _Trees(NamedTuple):
    sweeps: Sweeps
    walks: Walks
    sum_starts: np.ndarray  # Where the sums of each tree's output start
    base_scores: np.ndarray
    rows_worth_sweeping: int


class _Scratch(NamedTuple):
    places: Integers
    columns: Annotated[np.ndarray, np.int8]
    leaves: Annotated[np.ndarray, np.int8]
    sums: Floats  # `BLOCK_ROWS` for each output
    walks: WalkScratch


class Scorer:
    """A forest, laid out for scoring. Several threads may use it at once."""

    def __init__(self, forest: Forest) -> None:
        self.forest = forest
        self._bins = BinPlan(forest)
        self._reader = MatrixReader(self._bins.features, forest.n_features)
        sweeps = plan_sweeps(forest, self._bins.tests)
        self._trees = _Trees(
            sweeps=sweeps,
            walks=plan_walks(forest, self._bins.tests),
            sum_starts=forest.tree_outputs * BLOCK_ROWS,
            base_scores=forest.base_scores,
            rows_worth_sweeping=_rows_worth_sweeping(sweeps.trees["n_leaves"]),
        )
        self._idle_scratch: list[tuple[object, ...]] = []

    def prepare(self, dtype: DTypeLike) -> None:
        """Load the kernel for rows of this type, and run all its parts once."""
        one_row = np.zeros(self.forest.n_features, dtype)
        for n_rows in (1, BLOCK_ROWS):
            self.predict(np.broadcast_to(one_row, (n_rows, len(one_row))), n_threads=1)

    def predict(self, X: Matrix, n_threads: int) -> np.ndarray:
        """Return raw scores as float64: one for each row, or a row of them for several outputs."""
        forest = self.forest
        if X.ndim != 2 or X.shape[1] != forest.n_features:  # The kernel would read past a row.
            raise ValueError(
                f"The model takes a matrix with {forest.n_features} columns, but this one has "
                f"shape {X.shape}."
            )
        n_rows = X.shape[0]
        scores = np.empty((n_rows, forest.n_outputs))
        if n_rows * forest.n_trees < _VISITS_WORTH_THREADS:
            n_threads = 1
        share = self._rows_per_share(n_rows, n_threads)

        def score_share(first: int) -> None:
            self._score(X, first, scores[first : first + share])

        firsts = range(0, n_rows, share)
        if n_threads == 1:
            for first in firsts:
                score_share(first)
        else:
            map_on_threads(score_share, firsts, n_threads)
        return scores[:, 0] if forest.n_outputs == 1 else scores

    def _rows_per_share(self, n_rows: int, n_threads: int) -> int:
        """Return how many rows one call of the kernel takes. Ctrl-C is noticed between calls."""
        most = self._reader.most_rows
        if n_threads == 1:
            return most
        n_blocks = math.ceil(n_rows / (BLOCK_ROWS * _SHARES_PER_THREAD * n_threads))
        return min(n_blocks * BLOCK_ROWS, most)

    def _score(self, X: Matrix, first: int, scores: np.ndarray) -> None:
        """Fill ``scores``, for the rows from ``first`` on."""
        if X.dtype == np.float64 and not self.forest.reads_float32:
            scales = self._bins.for_float64
        else:
            scales = self._bins.for_float32
        rows = self._reader.rows(X, first, len(scores), scales.keys.dtype)
        try:
            scratch = self._idle_scratch.pop()
        except IndexError:
            scratch = self._new_scratch()
        _score_blocks(scales, self._trees, rows, scratch, scores)
        self._idle_scratch.append(scratch)

    def _new_scratch(self) -> tuple[object, ...]:
        n_vectors = max(self._bins.n_columns, self.forest.n_outputs)
        length = max(n_vectors * BLOCK_ROWS, MAX_WALKS)
        return allocate(_Scratch, length, self.forest.base_scores.dtype)


def _rows_worth_sweeping(n_leaves: np.ndarray) -> int:
    """Return from how many rows on a sweep is faster. It takes as long for one as for a block."""
    n_leaves = n_leaves[n_leaves <= MAX_LEAVES]
    if len(n_leaves) == 0:
        return 1
    steps_per_walk = np.log2(n_leaves) + 3  # Starting and ending take steps too.
    return math.ceil(n_leaves.sum() / (steps_per_walk.sum() * _SPLITS_PER_STEP))


@kernel
def _score_blocks(
    scales: Scales, trees: _Trees, rows: Rows, scratch: _Scratch, scores: np.ndarray
) -> None:
    n_outputs = len(trees.base_scores)
    for first in range(0, len(scores), BLOCK_ROWS):
        n_rows = min(len(scores) - first, BLOCK_ROWS)
        fill_columns(scales, rows, first, n_rows, scratch.places, scratch.columns)
        for output in range(n_outputs):
            for row in range(BLOCK_ROWS):
                scratch.sums[output * BLOCK_ROWS + row] = trees.base_scores[output]
        _add_trees(trees, n_rows, scratch)
        for output in range(n_outputs):
            for row in range(n_rows):
                scores[first + row, output] = scratch.sums[output * BLOCK_ROWS + row]


@inlined
def _add_trees(trees: _Trees, n_rows: int, scratch: _Scratch) -> None:
    columns = scratch.columns
    is_worth_sweeping = n_rows >= trees.rows_worth_sweeping
    trees_per_walk = MAX_WALKS // n_rows
    tree = 0
    while tree < len(trees.sum_starts):
        if is_worth_sweeping and trees.sweeps.trees[tree]["n_leaves"] <= MAX_LEAVES:
            sums = scratch.sums[trees.sum_starts[tree] :]
            sweep(trees.sweeps, tree, columns, n_rows, scratch.leaves, sums)
            tree += 1
        else:
            sum_starts = trees.sum_starts[tree : tree + trees_per_walk]
            walk(trees.walks, tree, sum_starts, columns, n_rows, scratch.walks, scratch.sums)
            tree += trees_per_walk
