"""Choose the few rows that a round's tree will see, so that its sums stay unbiased.

A ranking gradient sits on few rows. A row is kept with the chance ``min(1, c * importance)``, where
its importance is ``sqrt(grad**2 + (step * hess)**2)``, and its gradient and Hessian are divided by
that chance. The other rows get zeros. ``step`` stands for the value of a typical leaf. This is
minimal variance sampling (Ibragimov and Gusev 2019).

Each stripe of rows has its own ``c``, and keeps the same number of rows. So no thread waits for a
total, and the sample does not depend on the number of threads.

The only way to make LightGBM skip rows is its GOSS, which keeps those whose ``|grad * hess|`` is in
the top share of each thread's stripes. A few *fillers* in every stripe get the same negligible
terms. GOSS's cut then always falls among the fillers, and since they tie it keeps all of them. So
it keeps exactly the rows that are not zero, however the stripes are dealt to its threads.
"""

from numbers import Real
from typing import NamedTuple

import numpy as np

from boostrank.core.runtime.jit import inlined
from boostrank.core.runtime.noise import query_stream, uniform
from boostrank.core.runtime.processor import WIDTH
from boostrank.core.runtime.query_loop import STRIPE_ROWS
from boostrank.core.runtime.scratch import Floats, Integers
from boostrank.core.simd.lane_moves import convert, filled, load, load_padded, store, total

FEWEST_ROWS = 5000  # Trees that see fewer are mostly noise, so small data keeps a larger share.
_SMALLEST_SHARE = 0.01
_LARGEST_SHARE = 0.9
_N_FILLERS = 3
_CUT_AMONG_FILLERS = 2.25  # With a quarter, no count of rows times GOSS's share is a whole number.
_NEGLIGIBLE = np.float32(1e-18)  # Its square is still a normal float32.
_SMALLEST_MEAN = 1e-30
_CHANCE_BITS = 20  # Chances are whole multiples of 2**-20, so that they add up exactly.
_CERTAIN = 1 << _CHANCE_BITS
_MOST_REFINEMENTS = 6
_IS_CHOSEN = -1
_STEP_SHARE = 0.5  # Gradients partly cancel in a leaf, so its value is less than a row's step.


def checked_share(sample: object) -> float:
    """Return the share of the rows that a user asked to sample, which is 1 for all of them."""
    if isinstance(sample, Real) and not isinstance(sample, bool):
        share = float(sample)
        if share == 1 or _SMALLEST_SHARE <= share <= _LARGEST_SHARE:
            return share
    raise ValueError(
        f"sample must be from {_SMALLEST_SHARE} to {_LARGEST_SHARE}, or 1 for every row, "
        f"not {sample!r}."
    )


class RowSampler(NamedTuple):
    """How to sample the rows of one dataset."""

    rows_per_stripe: int
    goss_share: float  # What LightGBM's ``top_rate`` must be
    gradient_scale: float  # A factor on every gradient, which can stand in for the learning rate
    seed: int

    @classmethod
    def of(cls, share: float, n_rows: int, gradient_scale: float, seed: int) -> "RowSampler":
        """Return a sampler that keeps about this share of the rows."""
        share = min(max(share, FEWEST_ROWS / n_rows), _LARGEST_SHARE)
        rows_per_stripe = round(share * STRIPE_ROWS)
        goss_share = (rows_per_stripe + _CUT_AMONG_FILLERS) / STRIPE_ROWS
        return cls(rows_per_stripe, goss_share, gradient_scale, seed)


class SampleScratch(NamedTuple):
    """The buffers of `sample_stripe`."""

    importances: Floats
    chances: Integers  # In units of 2**-20
    chosen: Integers
    factors: Floats  # For each chosen row
    kept: Floats


@inlined
def sample_stripe(
    sampler: RowSampler,
    grad: np.ndarray,
    hess: np.ndarray,
    stripe: int,
    start: int,
    stop: int,
    scratch: SampleScratch,
) -> None:
    """Sample a stripe in place. ``grad`` and ``hess`` are finite, with a row for each output."""
    n_rows = stop - start
    n_sampled, n_nonzero = _quotas(sampler, n_rows)
    _find_importances(grad, hess, start, stop, scratch.importances)
    _find_chances(n_rows, n_sampled, scratch)
    stream = query_stream(sampler.seed, stripe, scratch.importances[:n_rows])
    n_chosen = _choose(n_rows, uniform(stream, 0), scratch)
    _add_fillers(n_chosen, n_nonzero, scratch)
    chosen = scratch.chosen[:n_nonzero]
    for output in range(len(grad)):
        _keep_only(chosen, grad[output][start:stop], sampler.gradient_scale, scratch)
        _keep_only(chosen, hess[output][start:stop], 1.0, scratch)


@inlined
def _quotas(sampler: RowSampler, n_rows: int) -> tuple[int, int]:
    """Return the most rows to sample from a stripe, and that number with its fillers."""
    if n_rows == STRIPE_ROWS:
        return sampler.rows_per_stripe, sampler.rows_per_stripe + _N_FILLERS
    # This is the last stripe, which a thread of GOSS may have to itself. It keeps at least one row.
    n_kept_by_goss = int(n_rows * sampler.goss_share)
    if n_kept_by_goss < 2:
        return 1, 1
    return n_kept_by_goss - 1, n_kept_by_goss


@inlined
def _find_importances(
    grad: np.ndarray, hess: np.ndarray, start: int, stop: int, importances: np.ndarray
) -> None:
    """Fill whole vectors of importances, in a unit that keeps their squares within float32."""
    grad_sizes = filled(0, importances)
    hess_sizes = filled(0, importances)
    for output in range(len(grad)):
        for at in range(start, stop, WIDTH):
            grad_sizes += abs(load_padded(grad[output][:stop], at, 0)) * (1 / STRIPE_ROWS)
            hess_sizes += load_padded(hess[output][:stop], at, 0) * (1 / STRIPE_ROWS)
    # In units of their means, gradients and Hessians alike, the step of a typical row is 1.
    per_grad = 1 / max(total(grad_sizes), _SMALLEST_MEAN)
    per_hess = _STEP_SHARE / max(total(hess_sizes), _SMALLEST_MEAN)
    for at in range(start, stop, WIDTH):
        squares = filled(0, importances)
        for output in range(len(grad)):
            row_grad = load_padded(grad[output][:stop], at, 0) * per_grad
            row_hess = load_padded(hess[output][:stop], at, 0) * per_hess
            squares += row_grad * row_grad + row_hess * row_hess
        store(importances, at - start, np.sqrt(squares))


@inlined
def _find_chances(n_rows: int, n_sampled: int, scratch: SampleScratch) -> None:
    """Fill chances that add up to a little under ``n_sampled``.

    Rows whose chance would pass 1 leave some of that total to the others, so the factor ``c`` is
    refined a few times. It only grows, and never too far.
    """
    budget = n_sampled - 0.01  # This leaves room for rounding each chance up.
    factor = 0.0
    for _ in range(_MOST_REFINEMENTS):
        n_certain = filled(0, scratch.importances)
        uncertain_importance = filled(0, scratch.importances)
        for at in range(0, n_rows, WIDTH):
            importance = load(scratch.importances, at)
            is_certain = importance * factor >= 1
            n_certain += np.where(is_certain, 1, 0)
            uncertain_importance += np.where(is_certain, 0, importance)
        refined = (budget - total(n_certain)) / max(total(uncertain_importance), 1e-30)
        if refined < 1.01 * factor:
            break
        factor = refined
    for at in range(0, n_rows, WIDTH):
        importance = load(scratch.importances, at)
        units = np.minimum(importance * factor * _CERTAIN + 1, _CERTAIN)
        store(scratch.chances, at, convert(np.where(importance > 0, units, 0), scratch.chances))


@inlined
def _choose(n_rows: int, draw: float, scratch: SampleScratch) -> int:
    """List the chosen rows, and return how many there are.

    The chances are laid end to end from a random start, and a row is chosen if a whole number falls
    within its stretch. So each row has exactly its chance, and the count is all but fixed.
    """
    position = int(draw * _CERTAIN)
    for row in range(n_rows):
        # The last row to be written to a slot is the one whose stretch reaches the next slot.
        scratch.chosen[np.uint32(position >> _CHANCE_BITS)] = row
        position += scratch.chances[row]
    return position >> _CHANCE_BITS


@inlined
def _add_fillers(n_chosen: int, n_nonzero: int, scratch: SampleScratch) -> None:
    """Find the chosen rows' factors, and lengthen the list with other rows whose factor is 0."""
    for slot in range(n_chosen):
        row = scratch.chosen[slot]
        scratch.factors[slot] = _CERTAIN / scratch.chances[row]
        scratch.chances[row] = _IS_CHOSEN
    row = 0
    for slot in range(n_chosen, n_nonzero):
        while scratch.chances[row] == _IS_CHOSEN:
            row += 1
        scratch.chosen[slot] = row
        scratch.factors[slot] = 0
        row += 1


@inlined
def _keep_only(chosen: np.ndarray, terms: np.ndarray, scale: float, scratch: SampleScratch) -> None:
    """Scale the chosen rows' terms, keeping each clear of zero, and zero all the others."""
    for slot in range(len(chosen)):
        term = terms[chosen[slot]] * scratch.factors[slot] * scale
        scratch.kept[slot] = term if abs(term) > _NEGLIGIBLE else _NEGLIGIBLE
    terms[:] = 0
    for slot in range(len(chosen)):
        terms[chosen[slot]] = scratch.kept[slot]
