"""Score rows with a forest, to the same bits as its host and many times faster.

Rows go in blocks. A block's values first become bytes (`bins.py`, `binning.py`), so that every kind
of split is one comparison of a byte. Then each tree is swept (`sweep.py`) or walked (`walk.py`),
whichever is faster. Leaves are added in the host's order and precision.
"""

import math
from collections.abc import Callable
from typing import Annotated, NamedTuple

import numba
import numpy as np
from numba.extending import is_jitted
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

_VISITS_WORTH_THREADS = 2_000_000  # Of a row to a tree or to a column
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


class _Route(NamedTuple):
    """How rows of one type are scored."""

    dtype: np.dtype
    scales: Scales
    score_blocks: Callable[..., None]


class Scorer:
    """A forest, laid out for scoring. Several threads may use it at once."""

    def __init__(self, forest: Forest) -> None:
        self.forest = forest
        self._n_outputs = forest.n_outputs
        self._bins = BinPlan(forest)
        self._reader = MatrixReader(self._bins.features)
        sweeps = plan_sweeps(forest, self._bins.tests)
        self._trees = _Trees(
            sweeps=sweeps,
            walks=plan_walks(forest, self._bins.tests),
            sum_starts=forest.tree_outputs * BLOCK_ROWS,
            base_scores=forest.base_scores,
            rows_worth_sweeping=_rows_worth_sweeping(sweeps.trees["n_leaves"]),
        )
        self._routes: dict[np.dtype, _Route] = {}
        self._idle_scratch: list[tuple[object, ...]] = []

    def prepare(self, dtype: DTypeLike) -> None:
        """Load the kernel for rows of this type, and run all its parts once."""
        one_row = np.zeros(self.forest.n_features, dtype)
        for n_rows in (1, BLOCK_ROWS):
            self.predict(np.broadcast_to(one_row, (n_rows, len(one_row))), n_threads=1)

    def predict(self, X: Matrix, n_threads: int) -> np.ndarray:
        """Return raw scores as float64: one for each row, or a row of them for several outputs."""
        n_features = self.forest.n_features
        shape = X.shape
        if len(shape) != 2 or shape[1] != n_features:  # The kernel would read past a row's end.
            raise ValueError(
                f"The model takes a matrix with {n_features} columns, but this one has shape "
                f"{shape}."
            )
        n_rows = shape[0]
        scores = np.empty((n_rows, self._n_outputs))
        if n_rows <= BLOCK_ROWS:
            self._score(X, 0, scores)
        else:
            self._score_in_shares(X, scores, n_threads)
        return scores.ravel() if self._n_outputs == 1 else scores

    def _score_in_shares(self, X: Matrix, scores: np.ndarray, n_threads: int) -> None:
        """Call the kernel for a bounded number of rows at a time. Ctrl-C is noticed in between."""
        n_rows = len(scores)
        n_visits = n_rows * (self.forest.n_trees + self._bins.n_columns)
        is_threaded = n_threads > 1 and n_visits >= _VISITS_WORTH_THREADS
        share = self._reader.most_rows
        if is_threaded:
            n_blocks = math.ceil(n_rows / (BLOCK_ROWS * _SHARES_PER_THREAD * n_threads))
            share = min(share, n_blocks * BLOCK_ROWS)

        def score_share(first: int) -> None:
            self._score(X, first, scores[first : first + share])

        firsts = range(0, n_rows, share)
        if is_threaded:
            map_on_threads(score_share, firsts, n_threads)
        else:
            for first in firsts:
                score_share(first)

    def _score(self, X: Matrix, first: int, scores: np.ndarray) -> None:
        """Fill ``scores``, for the rows from ``first`` on."""
        dtype, scales, score_blocks = self._routes.get(X.dtype) or self._add_route(X.dtype)
        rows = self._reader.rows(X, first, len(scores), dtype)
        try:
            scratch = self._idle_scratch.pop()
        except IndexError:
            scratch = self._new_scratch()
        score_blocks(scales, self._trees, rows, scratch, scores)
        self._idle_scratch.append(scratch)

    def _add_route(self, given: np.dtype) -> _Route:
        is_double = given.type is np.float64 and not self.forest.reads_float32
        dtype = np.dtype(np.float64 if is_double else np.float32)
        scales = self._bins.scales(dtype)
        no_rows = self._reader.rows(np.zeros((0, self.forest.n_features), dtype), 0, 0, dtype)
        no_scores = np.zeros((0, self._n_outputs))
        examples = (scales, self._trees, no_rows, self._new_scratch(), no_scores)
        self._routes[given] = _Route(dtype, scales, _compiled_for(examples))
        return self._routes[given]

    def _new_scratch(self) -> tuple[object, ...]:
        n_vectors = max(self._bins.n_columns, self._n_outputs)
        length = max(n_vectors * BLOCK_ROWS, MAX_WALKS)
        return allocate(_Scratch, length, self.forest.base_scores.dtype)


def _compiled_for(examples: tuple[object, ...]) -> Callable[..., None]:
    """Return the kernel for arguments of these very types, which it then takes on trust.

    For numba to look at the types would take as long as to score a row. It would also compile the
    kernel again for rows that are read-only.
    """
    if not is_jitted(_score_blocks):  # NUMBA_DISABLE_JIT is set.
        return _score_blocks
    signature = tuple(map(numba.typeof, examples))
    return _score_blocks.compile(signature)  # type: ignore[attr-defined]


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
