"""Train a candidate on every fold, and keep what the choice of an average needs."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np

from boostrank.core.cuda.arrays import on_host
from boostrank.estimators.training.best.candidates import RANDOMNESS_PARAMETERS, Candidate
from boostrank.estimators.training.best.folds import Fold
from boostrank.estimators.training.best.linear_member import train_linear
from boostrank.estimators.training.best.weights import Judge
from boostrank.estimators.training.datasets.local import LocalSets
from boostrank.estimators.training.pipeline import plan_of_refit
from boostrank.estimators.training.plan import Plan, make_plan
from boostrank.estimators.training.result import Trained
from boostrank.hosts.contract import Encoded, ParameterValue, TreeModel
from boostrank.hosts.monitor import Deadline
from boostrank.hosts.row_subset import gathered
from boostrank.objectives.base import Objective
from boostrank.objectives.registry import resolve

FINISHED = "finished"
OUT_OF_TIME = "out of time"
REFUSED = "refused"  # The reason follows it.

_SHOWN_SETTINGS = ("num_leaves", "learning_rate", "reg_lambda", "colsample_bytree", "subsample")
_SEED = re.compile(r"(, )?random_state=\d+")  # Each trial has its own, which says nothing.


@dataclass
class Trial:
    """A candidate, and what became of it."""

    candidate: Candidate
    plan: Plan  # Once the rounds are chosen, it is the plan of a training on all the queries.
    status: str = OUT_OF_TIME
    seconds: float = 0.0
    first_fold: Trained | None = None
    refit_seconds: float = 0.0  # An estimate
    # Of the validation rows of all the folds, if it finished
    scores: np.ndarray = field(default_factory=lambda: np.zeros(0))
    merit: float = -np.inf  # Of those scores. Higher is better.
    scale: float = 1.0  # The factor that brings its scores to the scale of the first trial's
    weight: float = 0.0  # In the final model

    @property
    def n_rounds(self) -> int:
        """The rounds that it would add to the average."""
        return self.plan.settings.common["n_estimators"]

    def record(self, judge: Judge) -> dict[str, ParameterValue]:
        """Return its row of ``trials_``, as plain values."""
        objective = self.plan.objective
        if not isinstance(objective, str):
            objective = repr(objective)
        is_finished = self.status == FINISHED
        return {
            "model": "linear" if self.candidate.is_linear else "trees",
            "objective": _SEED.sub("", objective),
            **self._shown_settings(),
            "rounds": self.n_rounds if is_finished or self.weight else None,
            judge.name: judge.signed(self.merit) if is_finished else None,
            "seconds": self.seconds,
            "weight": self.weight,
            "status": self.status,
        }

    def _shown_settings(self) -> dict[str, ParameterValue]:
        settings = {} if self.candidate.is_linear else self.plan.reported_settings()
        names = (*_SHOWN_SETTINGS, RANDOMNESS_PARAMETERS[self.plan.options.backend])
        return {name: settings.get(name) for name in names}


class TrialRunner:
    """Runs the trials of one search. The first must be of the plain `Candidate`."""

    def __init__(
        self, folds: list[Fold], plain_plan: Plan, other_labels: np.ndarray, n_features: int
    ) -> None:
        self._folds = folds
        self._plain_plan = plain_plan
        self._other_labels = other_labels
        self._n_features = n_features
        self._latest_trees: TreeModel | None = None  # A linear model takes their form.

    def new_trial(self, candidate: Candidate) -> Trial:
        """Return a trial that shows what the candidate asks for, even if it is then refused."""
        plan = self._plain_plan
        if candidate == Candidate():
            return Trial(candidate, plan)
        if plan.options.objective_is_open:
            plan = replace(plan, objective=_objective_of(candidate, plan.options.seed))
        return Trial(candidate, candidate.applied_to(plan, self._n_features))

    def plan_of(self, candidate: Candidate, number: int) -> Plan:
        """Return the plan of a candidate's first fold. Each trial's ``number`` gives it a seed."""
        plan = self._plain_plan
        if number == 0:
            return plan
        options = replace(plan.options, seed=(plan.options.seed + number) % 2**31)
        if options.objective_is_open:
            # Whatever the objective predicts, only the order counts.
            objective = _objective_of(candidate, options.seed)
            options = replace(options, objective=objective, eval_metric=plan.metric)
        sets = self._folds[0].activate()
        plan = make_plan(options, sets.survey, sets.summary(), None, self._other_labels)
        return candidate.applied_to(plan, self._n_features)

    def run(self, trial: Trial, deadline: Deadline, stopwatch: Callable[[], float]) -> None:
        """Train on each fold until the deadline, and fill in the trial."""
        started = stopwatch()
        scores = self._validation_scores(trial, deadline, stopwatch)
        if scores is not None:
            trial.scores = scores
            trial.status = FINISHED
        trial.seconds = stopwatch() - started

    def train(self, candidate: Candidate, plan: Plan, sets: LocalSets) -> Trained:
        """Train one model, scoring its rounds only if it stops early."""
        if candidate.is_linear:
            return train_linear(plan, sets.training, cast(TreeModel, self._latest_trees))
        if plan.patience is None:
            sets = replace(sets, validation=None)
        trained = sets.train(plan)
        self._latest_trees = cast(TreeModel, trained.model)
        return trained

    def _validation_scores(
        self, trial: Trial, deadline: Deadline, stopwatch: Callable[[], float]
    ) -> np.ndarray | None:
        """Return the scores of all the folds' validation rows, or None if time ran out."""
        plan = replace(trial.plan, deadline=deadline)
        scores_by_fold = []
        for fold in self._folds:
            sets = fold.activate()
            fold_started = stopwatch()
            trained = self.train(trial.candidate, plan, sets)
            if trial.first_fold is None:
                _note_first_fold(trial, trained, sets, stopwatch() - fold_started)
                plan = plan.for_refit(trained.best_round)  # It chooses for the other folds.
            if trained.ran_out_of_time:
                return None
            X_val = gathered(cast(Encoded, sets.validation).X)
            scores_by_fold.append(on_host(trained.model.predict(X_val, plan.settings.n_threads)))
        rows = np.concatenate([fold.rows for fold in self._folds])
        return np.concatenate(scores_by_fold)[np.argsort(rows)]


def _objective_of(candidate: Candidate, seed: int) -> Objective:
    return resolve(candidate.objective or "auto", seed)


def _note_first_fold(trial: Trial, trained: Trained, sets: LocalSets, seconds: float) -> None:
    """Settle the rounds of the refit, and work out how long it will take."""
    trial.first_fold = trained
    if trained.validation_scores:
        trial.plan = plan_of_refit(trial.plan, trained, sets.summary())
        seconds_of_spare_rounds = (
            trained.round_seconds[-1] - trained.round_seconds[trial.n_rounds - 1]
        )
        seconds -= seconds_of_spare_rounds
    elif trained.ran_out_of_time:
        trial.plan = trial.plan.for_refit(trial.n_rounds)
    else:
        trial.plan = trial.plan.for_refit(trained.best_round)
    if sets.source.validation is None:  # Or else this model has seen all the queries.
        row_growth = sets.source.matrix.queries.n_rows / sets.training.queries.n_rows
        trial.refit_seconds = seconds * row_growth
