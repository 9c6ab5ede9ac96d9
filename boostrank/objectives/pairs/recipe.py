"""Join a loss, a weighting and a selection, and hand them to the driver for a CPU or a GPU."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from boostrank.core.cuda.fallback import NotOnDevice
from boostrank.core.label_order import label_levels
from boostrank.core.queries import Queries
from boostrank.core.runtime.jit import Function, compose
from boostrank.core.runtime.noise import noisy_scores
from boostrank.core.runtime.processor import WIDTH
from boostrank.core.runtime.query_loop import for_each_query
from boostrank.objectives.base import Request, Terms
from boostrank.objectives.cuda import pairs as cuda_pairs
from boostrank.objectives.cuda.plan import DevicePlan
from boostrank.objectives.pairs import dataset
from boostrank.objectives.pairs.cpu.bundles import (
    SHORT_QUERY,
    BundleJob,
    Bundles,
    BundleScratch,
    bundle_short_queries,
    pair_bundle,
)
from boostrank.objectives.pairs.cpu.hinge_sweep import LONG_QUERY, sweep, sweep_long_queries
from boostrank.objectives.pairs.cpu.job import PairJob
from boostrank.objectives.pairs.cpu.listed_pairs import listed_pairs, no_listed_pairs
from boostrank.objectives.pairs.cpu.listed_rows import listed_rows
from boostrank.objectives.pairs.cpu.loop import QueryScratch, pair_query
from boostrank.objectives.pairs.cpu.top_pairs import specialised, top_pairs
from boostrank.objectives.pairs.formula import PairOptions, higher_label_wins, weighted_loss
from boostrank.objectives.pairs.losses import PairLoss
from boostrank.objectives.pairs.pickers import pick_given
from boostrank.objectives.pairs.selections import EVERY_RANK, Selection
from boostrank.objectives.pairs.weightings import Weighting


class PairRecipe(NamedTuple):
    """The parts of a pair objective, and the options that are not any one part's."""

    loss: PairLoss
    weighting: Weighting
    selection: Selection
    normalize: bool | str = False
    noise: float = 0.0
    seed: int = 0

    @property
    def follows_ranks(self) -> bool:
        """Whether the weights or the choice of pairs depend on the current ranking."""
        return not self.weighting.is_uniform or self.selection.depth != EVERY_RANK

    @property
    def damps(self) -> bool:
        """Whether a query is normalised by its gradients. With no weighting, it is by its pairs."""
        return bool(self.normalize) and not self.weighting.is_uniform

    def derive(self, request: Request) -> tuple[Terms, bool]:
        """Run the CPU's kernels. Return their results, and whether all of those are valid."""
        queries = request.queries
        threads = request.threads
        prepared = queries.derived(_prepare, self, request.dtype)
        ranked_by = request.ranked_by if prepared.follows_ranks else request.scores
        if self.noise:
            ranked_by = noisy_scores(queries, ranked_by, self.noise, self.seed, threads)
        job = prepared.job(
            out=request.blank_terms(),
            found_fault=np.zeros(1, bool),
            scores=request.scores,
            ranked_by=ranked_by,
            is_ranked_by_scores=ranked_by is request.scores,
        )
        kernels = prepared.kernels
        if queries.longest >= job.min_rows:
            for_each_query(kernels.one_query, job, queries, threads, QueryScratch, request.dtype)
        bundles = prepared.bundles
        if bundles:
            depth = min(self.selection.depth, SHORT_QUERY)
            bundle_job = BundleJob(job, bundles.queries, bundles.first_rows, depth)
            bundles.schedule.run(kernels.one_bundle, bundle_job, threads, BundleScratch)
        return job.out, not job.found_fault[0]

    def add_to_plan(self, plan: DevicePlan, share: float) -> None:
        """Add the steps of the GPU's driver."""
        queries = plan.queries
        self._check_fits_device(queries)
        pair_terms = weighted_loss(self.loss.gpu_formula(), self.weighting.gpu_formula())
        task = cuda_pairs.PairTask(
            labelled_pair=higher_label_wins(pair_terms),
            # A GPU computes an exponential faster than it reads two factors.
            options=self._options(exp_per_pair=True),
            follows_ranks=self.follows_ranks,
            noise=self.noise,
            seed=self.seed,
            levels=queries.derived(label_levels),
            gains=queries.derived(dataset.weighting_gains, self.weighting, plan.dtype),
            labels=queries.labels if self.weighting.reads_labels else None,
            discounts=queries.derived(dataset.discounts_by_place, plan.dtype),
            adjacencies=queries.derived(dataset.adjacencies, plan.dtype)[WIDTH:],
            depths=queries.derived(dataset.depths, self.selection.depth, False),
            scales=queries.derived(dataset.scales, self._scales_by_pair_count),
        )
        cuda_pairs.pairs(plan, plan.adder(share), task)

    def _options(self, exp_per_pair: bool) -> PairOptions:
        return PairOptions(
            loss=self.loss.constants,
            weighting=self.weighting.constants,
            odds_scale=self.loss.odds_scale,
            exp_per_pair=exp_per_pair,
            divides_by_gap=self.damps and self.normalize != "query",
            damps=self.damps,
        )

    @property
    def _scales_by_pair_count(self) -> bool:
        return bool(self.normalize) and self.weighting.is_uniform

    def _sweeps(self, queries: Queries) -> bool:
        return self.loss.is_hinge and not self.follows_ranks and queries.longest > LONG_QUERY

    def _lists_pairs(self, queries: Queries) -> bool:
        return self.selection.picker is not None or queries.pairs is not None

    def _bundles(self, queries: Queries, dtype: type) -> Bundles | None:
        """Put short queries side by side, unless they need lists, running sums or a loss."""
        if self._lists_pairs(queries) or self.weighting.has_running_sums or dtype is np.float64:
            return None
        return queries.derived(bundle_short_queries)

    def _check_fits_device(self, queries: Queries) -> None:
        if self._lists_pairs(queries):
            raise NotOnDevice("pairs that are sampled, listed or given have no GPU driver")
        if self.weighting.has_running_sums:
            raise NotOnDevice("MAP, MRR and ERR weightings have no GPU driver")
        most_pairs = queries.longest * (queries.longest - 1) / 2
        if self._sweeps(queries) and most_pairs > dataset.MAX_PAIRS_PER_QUERY:
            raise NotOnDevice(f"the CPU's sweep is faster for a query of {queries.longest:,} rows")


class _Kernels(NamedTuple):
    one_query: Function
    one_bundle: Function


class _Prepared(NamedTuple):
    """All that stays the same from round to round, for one recipe on one dataset."""

    job: Callable[..., PairJob]  # Takes the fields that depend on the scores.
    kernels: _Kernels
    bundles: Bundles | None
    follows_ranks: bool


def _prepare(queries: Queries, recipe: PairRecipe, dtype: type) -> _Prepared:
    sweeps = recipe._sweeps(queries)
    # This comes first, since it refuses a query that is too large.
    depths = queries.derived(dataset.depths, recipe.selection.depth, sweeps)
    bundles = recipe._bundles(queries, dtype)
    picker = recipe.selection.picker
    job = partial(
        PairJob,
        options=recipe._options(exp_per_pair=False),
        labels=queries.labels,
        levels=queries.derived(label_levels),
        gains=queries.derived(dataset.weighting_gains, recipe.weighting, dtype),
        depths=depths,
        scales=queries.derived(dataset.scales, recipe._scales_by_pair_count),
        discounts=queries.derived(dataset.discounts_by_place, dtype),
        adjacencies=queries.derived(dataset.adjacencies, dtype),
        selection_data=picker.data_for(queries) if picker else (),
        given_pairs=queries.pairs or (),
        is_random=picker is not None and picker.is_random,
        seed=recipe.seed,
        min_rows=SHORT_QUERY + 1 if bundles else 0,
    )
    kernels = _compose_kernels(
        loss=recipe.loss.cpu_formula(),
        weight=recipe.weighting.cpu_formula(),
        fill_columns=type(recipe.weighting).fill_columns,
        pick=picker.pick if picker else None,
        lists_rows=picker is not None and picker.lists_rows,
        has_given_pairs=queries.pairs is not None,
        sweeps=sweeps,
    )
    return _Prepared(job, kernels, bundles, recipe.follows_ranks)


@cache
def _compose_kernels(
    loss: Function,
    weight: Function,
    fill_columns: Function,
    pick: Function | None,
    lists_rows: bool,
    has_given_pairs: bool,
    sweeps: bool,
) -> _Kernels:
    pair_terms = compose(weighted_loss, loss, weight)
    labelled_pair = compose(higher_label_wins, pair_terms)
    top = compose(specialised, compose(top_pairs, labelled_pair))
    if sweeps:
        top = compose(sweep_long_queries, compose(sweep, loss), top)
    selected: Function = no_listed_pairs
    if pick and lists_rows:
        selected = compose(listed_rows, labelled_pair, pick)
    elif pick:
        selected = compose(listed_pairs, pair_terms, pick)
    given = compose(listed_pairs, pair_terms, pick_given) if has_given_pairs else no_listed_pairs
    return _Kernels(
        one_query=compose(pair_query, fill_columns, top, selected, given),
        one_bundle=compose(pair_bundle, fill_columns, labelled_pair),
    )
