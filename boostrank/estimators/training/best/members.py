"""Decide which trials make up the final model, within the limits on its size and on time."""

from collections.abc import Sequence

import numpy as np

from boostrank.estimators.training.best.candidates import FIXED_LIST
from boostrank.estimators.training.best.trials import FINISHED, Trial
from boostrank.estimators.training.best.weights import Judge, bagged_weights
from boostrank.hosts.monitor import Deadline

MOST_TREES = 3000
MOST_MEMBERS = 8
_MEMBERS_TO_FIT = 3
_MEMBERS_TO_SAVE_TIME_FOR = 5
_MOST_SUGGESTIONS_OFFERED = 8  # They resemble each other, and would crowd out the fixed list.
_TIME_MARGIN = 1.15
_SECONDS_TO_JOIN_A_ROUND = 0.0005


def seconds_to_join(trial: Trial) -> float:
    """Return the time to allow for writing a member's trees into the forest."""
    return _SECONDS_TO_JOIN_A_ROUND * trial.n_rounds


def seconds_to_finish(trial: Trial) -> float:
    """Return the time to allow for a member's refit, and for joining it to the others."""
    return _TIME_MARGIN * trial.refit_seconds + seconds_to_join(trial)


def seconds_to_save(trials: Sequence[Trial]) -> float:
    """Return the time that the likely members will need, which further trials must leave."""
    return sum(map(seconds_to_finish, _best_first(trials)[:_MEMBERS_TO_SAVE_TIME_FOR]))


def choose_members(
    trials: Sequence[Trial], judge: Judge, choice_deadline: Deadline, deadline: Deadline
) -> list[tuple[Trial, float]]:
    """Return trials with their weights, the heaviest first. Failing others, it is the first."""
    first = trials[0]
    listed = [trial for trial in trials if trial.candidate in FIXED_LIST]
    suggested = [trial for trial in trials if trial.candidate not in FIXED_LIST]
    offered = _best_first(listed) + _best_first(suggested)[:_MOST_SUGGESTIONS_OFFERED]
    if len(offered) < 2:
        return [(first, 1.0)]
    scores = [trial.scale * trial.scores for trial in offered]
    weights = bagged_weights(judge, scores, first.plan.options.seed, choice_deadline)
    kept = _affordable(offered, weights, _most_rounds(first), deadline.seconds_left())
    # An average makes up for the luck in its members' scores. A lone member has to earn its place.
    if not kept or (len(kept) == 1 and offered[kept[0]].merit <= first.merit):
        return [(first, 1.0)]
    return [(offered[index], float(weights[index])) for index in kept]


def _best_first(trials: Sequence[Trial]) -> list[Trial]:
    finished = [trial for trial in trials if trial.status == FINISHED]
    return sorted(finished, key=lambda trial: trial.merit, reverse=True)


def _most_rounds(first: Trial) -> int:
    """Return the limit on the forest. However long the members are, several must fit."""
    return max(MOST_TREES // first.plan.settings.n_outputs, _MEMBERS_TO_FIT * first.n_rounds)


def _affordable(
    trials: Sequence[Trial], weights: np.ndarray, rounds_left: int, seconds_left: float
) -> list[int]:
    """Return the indices of the heaviest trials that fit in the rounds and in the time."""
    kept = []
    for index in np.argsort(-weights, kind="stable"):
        trial = trials[index]
        seconds = seconds_to_finish(trial)
        if weights[index] > 0 and trial.n_rounds <= rounds_left and seconds <= seconds_left:
            kept.append(int(index))
            rounds_left -= trial.n_rounds
            seconds_left -= seconds
    return kept[:MOST_MEMBERS]
