"""Prepare a dataset for the pair kernel, compose that kernel, and run it."""

from typing import Any, NamedTuple

import numpy as np

from boostrank.core.cuda.fallback import NotOnDevice
from boostrank.core.gains import discounts
from boostrank.core.label_order import label_levels
from boostrank.core.queries import Queries
from boostrank.core.runtime.jit import Function, compose
from boostrank.core.runtime.noise import noisy_scores
from boostrank.core.runtime.query_loop import for_each_query
from boostrank.core.simd.lane_moves import aligned_zeros
from boostrank.core.simd.lanes import WIDTH
from boostrank.objectives.base import Request, Terms
from boostrank.objectives.cuda import pairs as cuda_pairs
from boostrank.objectives.cuda.plan import Plan
from boostrank.objectives.pairs import user_parts
from boostrank.objectives.pairs.cpu import loop as pair_loop
from boostrank.objectives.pairs.cpu.bundles import SHORT_QUERY, bundle_short_queries, pair_bundle
from boostrank.objectives.pairs.cpu.hinge_sweep import LONG_QUERY, sweep_long_queries
from boostrank.objectives.pairs.formula import PairOptions, by_label, weighted_loss
from boostrank.objectives.pairs.losses import HingeLoss, PairLoss, Settings, SquaredHingeLoss
from boostrank.objectives.pairs.selections import EVERY_RANK, Selection, pick_given
from boostrank.objectives.pairs.weightings import Uniform, Weighting

MAX_PAIRS_PER_QUERY = 2_000_000_000
MAX_ROWS_PER_QUERY = 16_000_000  # Ranks must be exact in float32.


class PairRecipe(NamedTuple):
    """The parts of a pair objective. A user's ``weight`` replaces the weighting's formula."""

    loss: PairLoss | Function
    weighting: Weighting
    selection: Selection
    normalize: bool | str = False
    noise: float = 0.0
    seed: int = 0
    weight: Function | None = None

    @property
    def is_uniform(self) -> bool:
        return isinstance(self.weighting, Uniform)

    @property
    def follows_ranks(self) -> bool:
        return not self.is_uniform or self.selection.depth != EVERY_RANK

    @property
    def damps(self) -> bool:
        return bool(self.normalize) and not self.is_uniform

    @property
    def _divides_by_gap(self) -> bool:
        return self.damps and self.normalize is True

    @property
    def _loss_settings(self) -> Settings:
        return tuple(self.loss.options().values()) if isinstance(self.loss, PairLoss) else ()

    @property
    def _sigma(self) -> float:
        return getattr(self.loss, "sigma", 0.0)

    def derive(self, request: Request) -> Terms:
        """Run the kernel."""
        queries = request.queries
        sweeps = self._sweeps(queries)
        depths = queries.derived(_depths, self.selection.depth, sweeps)
        ranked_by = request.ranked_by if self.follows_ranks else request.scores
        if self.noise and self.follows_ranks:
            ranked_by = noisy_scores(queries, ranked_by, self.noise, self.seed, request.threads)
        bundles = queries.derived(bundle_short_queries) if self._bundles(request) else None
        job = pair_loop.PairJob(
            scores=request.scores,
            ranked_by=ranked_by,
            reranks=ranked_by is not request.scores,
            labels=queries.labels,
            levels=queries.derived(label_levels),
            gains=queries.derived(_row_gains, self.weighting, request.dtype),
            by_place=queries.derived(_by_place, request.dtype),
            depths=depths,
            scales=self._scales(queries),
            loss=self._loss_settings,
            sigma=self._sigma,
            weighting=self.weighting.settings,
            selected=self.selection.data(queries),
            given=queries.pairs or (),
            is_random=self.selection.is_random,
            seed=self.seed,
            shortest=SHORT_QUERY + 1 if bundles else 0,
            divides_by_gap=self._divides_by_gap,
            damps=self.damps,
            out=request.blank_terms(),
        )
        one_query, one_bundle = self._kernels(sweeps, queries.pairs is not None)
        scratch: dict[str, Any] = {**pair_loop.SCRATCH, "dtype": request.dtype}
        if queries.longest >= job.shortest:
            for_each_query(one_query, job, queries, request.threads, **scratch)
        if bundles:
            by_cell, depth = queries.derived(_by_cell), min(self.selection.depth, SHORT_QUERY)
            task = job, bundles.members, bundles.starts, by_cell, depth
            for_each_query(one_bundle, task, bundles.units, request.threads, **scratch)
        return job.out

    def add_to_plan(self, plan: Plan, share: float) -> None:
        """Add the steps of the GPU's driver."""
        queries = plan.queries
        self._check_fits_device(queries)
        if isinstance(self.loss, PairLoss):
            loss = type(self.loss).terms
        else:
            loss = user_parts.device_loss(self.loss)
        weight = type(self.weighting).weight
        if self.weight:
            weight = user_parts.device_weight(self.weight)
        options = PairOptions(
            loss=self._loss_settings,
            weighting=self.weighting.settings,
            sigma=self._sigma,
            exp_per_pair=True,  # A GPU computes one faster than it reads two factors.
            divides_by_gap=self._divides_by_gap,
        )
        _, discounts_by_place, adjacencies = queries.derived(_by_place, plan.dtype)
        task = cuda_pairs.PairTask(
            judge=by_label(weighted_loss(loss, weight)),
            options=options,
            follows_ranks=self.follows_ranks,
            damps=self.damps,
            noise=self.noise,
            seed=self.seed,
            levels=queries.derived(label_levels),
            gains=queries.derived(_row_gains, self.weighting, plan.dtype),
            labels=queries.labels if self.weighting.reads_labels else None,
            discounts=discounts_by_place,
            adjacencies=adjacencies[WIDTH:],
            depths=queries.derived(_depths, self.selection.depth, False),
            scales=self._scales(queries),
        )
        cuda_pairs.pairs(plan, plan.adder(share), task)

    def _check_fits_device(self, queries: Queries) -> None:
        if self.selection.pick is not None or queries.pairs is not None:
            raise NotOnDevice("pairs that are sampled, listed or given have no GPU driver")
        if self.weighting.has_running_sums:
            raise NotOnDevice("MAP, MRR and ERR weightings have no GPU driver")
        most_pairs = queries.longest * (queries.longest - 1) / 2
        if self._sweeps(queries) and most_pairs > MAX_PAIRS_PER_QUERY:
            raise NotOnDevice(f"the CPU's sweep is faster for a query of {queries.longest:,} rows")

    def _sweeps(self, queries: Queries) -> bool:
        hinged = isinstance(self.loss, HingeLoss | SquaredHingeLoss)
        return hinged and not self.follows_ranks and queries.longest > LONG_QUERY

    def _scales(self, queries: Queries) -> np.ndarray:
        return queries.derived(_scales, bool(self.normalize) and self.is_uniform)

    def _bundles(self, request: Request) -> bool:
        """Whether short queries can go side by side, which lists and running sums cannot."""
        unlisted = self.selection.pick is None and request.queries.pairs is None
        return unlisted and not self.weighting.has_running_sums and not request.precise

    def _kernels(self, sweeps: bool, has_pairs: bool) -> tuple[Function, Function]:
        weighting = type(self.weighting)
        loss = (
            type(self.loss).terms
            if isinstance(self.loss, PairLoss)
            else user_parts.loss_part(self.loss)
        )
        weight = user_parts.weight_part(self.weight) if self.weight else weighting.weight
        formula = compose(weighted_loss, loss, weight)
        judge = compose(by_label, formula)
        top = compose(pair_loop.top_pairs, judge)
        if sweeps:
            top = compose(sweep_long_queries, loss, top)
        listed = [
            compose(pair_loop.listed_pairs, formula, pick) if pick else pair_loop.no_listed_pairs
            for pick in (type(self.selection).pick, pick_given if has_pairs else None)
        ]
        one_query = compose(pair_loop.pair_query, weighting.describe, top, *listed)
        return one_query, compose(pair_bundle, weighting.describe, judge)


def _depths(queries: Queries, depth: int, sweeps: bool) -> np.ndarray:
    """How many top rows of each query meet all the rows below them."""
    sizes = queries.sizes
    depths = np.minimum(sizes - 1, depth) * queries.has_contrast
    pairs = np.zeros(len(sizes)) if sweeps else depths * (sizes - (depths + 1) / 2)
    too_large = (pairs > MAX_PAIRS_PER_QUERY) | (sizes > MAX_ROWS_PER_QUERY)
    if too_large.any():
        query = too_large.argmax()
        raise ValueError(
            f"Too many pairs: {queries.name_of(queries.offsets[query])} has {sizes[query]:,} rows, "
            f"and the limits are {MAX_PAIRS_PER_QUERY:,} pairs and {MAX_ROWS_PER_QUERY:,} rows in "
            "one query. Sample the pairs with selection=boostrank.SampledPairs(), or set a small k."
        )
    return depths


def _scales(queries: Queries, by_pair_count: bool) -> np.ndarray:
    pairs = queries.sums(queries.derived(label_levels).astype(np.float64))
    if queries.pairs is not None:
        pairs += queries.pairs.distinct
    return np.log2(1 + pairs) / np.maximum(pairs, 1) if by_pair_count else np.minimum(pairs, 1)


def _row_gains(queries: Queries, weighting: Weighting, dtype: type) -> np.ndarray:
    return weighting.row_gains(queries).astype(dtype)


def _by_place(queries: Queries, dtype: type) -> np.ndarray:
    table = aligned_zeros((3, (queries.longest // WIDTH + 3) * WIDTH), dtype)
    ranks = np.arange(1.0, table.shape[1] + 1)
    table[0], table[1] = ranks, discounts(ranks)
    table[2, WIDTH + 1 :] = -np.diff(discounts(ranks[:-WIDTH]))
    return table


def _by_cell(queries: Queries) -> np.ndarray:
    return np.repeat(queries.derived(_by_place, np.float32)[:2, :SHORT_QUERY], WIDTH, axis=1)
