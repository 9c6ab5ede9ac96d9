"""The last pass over an objective's results: weigh them, check them and, if asked, sample them."""

from typing import NamedTuple

import numpy as np

from boostrank.core.runtime.jit import inlined
from boostrank.core.runtime.query_loop import for_each_stripe
from boostrank.core.runtime.threads import Threads
from boostrank.core.simd.lanes import Lanes
from boostrank.objectives.sampling import RowSampler, SampleScratch, sample_stripe


class _Job(NamedTuple):
    grad: np.ndarray  # A row for each output
    hess: np.ndarray
    weights: np.ndarray  # Empty if there are none
    found_fault: np.ndarray


@inlined
def is_valid(grad: Lanes, hess: Lanes) -> Lanes:
    """Whether a host can take these terms. They may be numbers, arrays or a GPU's symbols."""
    return (abs(grad) < np.inf) & (hess >= 0) & (hess < np.inf)


def finish(
    grad: np.ndarray,
    hess: np.ndarray,
    weights: np.ndarray | None,
    sampler: RowSampler | None,
    threads: Threads,
) -> bool:
    """Finish the terms in place, and return whether all are valid.

    With several outputs, they have a column for each, and are in column order.
    """
    job = _Job(
        grad=grad.T.reshape(-1, len(grad)),
        hess=hess.T.reshape(-1, len(hess)),
        weights=np.empty(0, grad.dtype) if weights is None else weights,
        found_fault=np.zeros(1, bool),
    )
    if sampler is None:
        for_each_stripe(_weigh_and_check, job, len(grad), threads)
    else:
        for_each_stripe(_weigh_check_and_sample, (job, sampler), len(grad), threads, SampleScratch)
    return not job.found_fault[0]


@inlined
def _weigh_and_check(job: _Job, stripe: int, start: int, stop: int, scratch: None) -> bool:
    all_valid = True
    weights = job.weights[start:stop]
    for output in range(len(job.grad)):
        grad = job.grad[output][start:stop]
        hess = job.hess[output][start:stop]
        for row in range(len(weights)):
            grad[row] *= weights[row]
            hess[row] *= weights[row]
        for row in range(len(grad)):
            all_valid &= is_valid(grad[row], hess[row])
    if not all_valid:
        job.found_fault[0] = True
    return all_valid


def _weigh_check_and_sample(
    job_and_sampler: tuple[_Job, RowSampler],
    stripe: int,
    start: int,
    stop: int,
    scratch: SampleScratch,
) -> None:
    job, sampler = job_and_sampler
    if _weigh_and_check(job, stripe, start, stop, None):
        sample_stripe(sampler, job.grad, job.hess, stripe, start, stop, scratch)
