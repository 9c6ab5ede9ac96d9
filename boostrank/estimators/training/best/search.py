"""The course of a fit with ``effort="best"``.

1. Encode the rows once, and divide them into folds (folds.py).
2. Run trials (trials.py): of a fixed list (candidates.py), whose first has the settings of
   ``effort="balanced"``, and then of Optuna's suggestions, while there is time.
3. Choose the members of an average, and their weights (members.py, weights.py).
4. Train each member on all the queries, and write their trees into one model.
"""

import math
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
from tqdm.auto import tqdm

from boostrank.core.checks import one_line
from boostrank.estimators.training.best import suggestions
from boostrank.estimators.training.best.budget import Budget
from boostrank.estimators.training.best.candidates import FIXED_LIST, Candidate
from boostrank.estimators.training.best.folds import make_folds
from boostrank.estimators.training.best.linear_member import can_be_linear
from boostrank.estimators.training.best.members import (
    choose_members,
    seconds_to_join,
    seconds_to_save,
)
from boostrank.estimators.training.best.trials import FINISHED, REFUSED, Trial, TrialRunner
from boostrank.estimators.training.best.weights import Judge
from boostrank.estimators.training.datasets.local import LocalData, LocalSets
from boostrank.estimators.training.measures.readings import Measure
from boostrank.estimators.training.options import Options
from boostrank.estimators.training.pipeline import result_of, warn_if_constant
from boostrank.estimators.training.plan import Plan, make_plan
from boostrank.estimators.training.races.calibration import calibrate_by_scores
from boostrank.estimators.training.races.labels import refuse_places
from boostrank.estimators.training.races.outcome import Calibration, refusal
from boostrank.estimators.training.result import FitResult, Trained
from boostrank.estimators.training.survey import survey_rows
from boostrank.estimators.training.value_loss import ValueLoss, promises_values, with_true_mean
from boostrank.hosts.averaging import Member
from boostrank.hosts.contract import Training, TreeModel, host
from boostrank.hosts.monitor import Deadline, Monitor

MOST_TRIALS = 100  # More would only learn the noise of the validation queries.
_REFIT_PER_FOLD = 1.5  # How much longer a refit may take than a training on one fold
_SHARE_FOR_CHOICE = 0.03  # Of the budget, for choosing the weights
_LEAST_OF_USUAL_TIME = 0.6  # A trial that is given less of what others took is not started.


def search_best(
    options: Options, data: LocalData, other_labels: np.ndarray, budget: Budget
) -> FitResult:
    """Return an average of good models. `run_pipeline` describes ``other_labels``."""
    with budget.watching_the_compiler():
        search = _Search(options, data, other_labels, budget)
        n_trials = len(search.fixed_list) if options.time_budget is None else None
        with tqdm(total=n_trials, unit="trial", disable=not options.verbose) as bar:
            for trial in search.run_trials():
                bar.set_postfix(search.progress(trial), refresh=False)
                bar.update()
            bar.set_description("Training the average")
            sets = search.whole_sets()
            trained = search.train_average(sets)
    for note in search.notes:
        warnings.warn(note, stacklevel=3)  # The caller of fit
    warn_if_constant(trained)
    records = [trial.record(search.judge) for trial in search.trials]
    result = result_of(sets.survey, search.trials[0].plan, trained)
    return replace(result, trials=records, calibration=search.calibration(data))


class _TrainedMember(NamedTuple):
    """A member of the average, with its model of all the queries."""

    trial: Trial
    weight: float
    trained: Trained


class _Search:
    """The state of one fit."""

    def __init__(
        self, options: Options, data: LocalData, other_labels: np.ndarray, budget: Budget
    ) -> None:
        options = replace(options, verbose=False)
        refuse_places(data.rows, other_labels)
        survey = survey_rows(data.rows, options, earlier=None)
        encoded = data.encoded(survey, options, is_split=not data.has_validation)
        if encoded.propensities is not None:  # Some of the other objectives cannot be corrected.
            options = replace(options, objective_is_open=False)
        self._folds, validation_queries = make_folds(encoded, data.rows, options)
        sets = self._folds[0].activate()
        plan = make_plan(options, sets.survey, sets.summary(), None, other_labels)
        _check_can_average(plan)
        self._options = options
        self._budget = budget
        self._deadline = budget.deadline
        self._needs_refit = not data.has_validation  # With X_val, a trial sees all the queries.
        self._seconds_for_choice = _SHARE_FOR_CHOICE * (options.time_budget or 0)
        self._runner = TrialRunner(self._folds, plan, other_labels, sets.survey.size.n_features)
        self._plain_plan = plan
        takes_linear = can_be_linear(plan, sets.training)
        self.fixed_list = [each for each in FIXED_LIST if takes_linear or not each.is_linear]
        self.judge = Judge(replace(plan.metric, n_jobs=plan.settings.n_threads), validation_queries)
        self.trials: list[Trial] = []
        self.notes: list[str] = []  # What the user must be warned of

    def run_trials(self) -> Iterator[Trial]:
        """Yield each trial when it is over, until there is no time or nothing left to try."""
        for candidate in self._candidates():
            trial = self._run(candidate)
            self.trials.append(trial)
            yield trial
            if not self._has_time_for_a_trial():
                break

    def progress(self, latest: Trial) -> dict[str, str]:
        """Return what the progress bar shows."""
        shown = {}
        best = max(trial.merit for trial in self.trials)
        for name, merit in (("last", latest.merit), ("best", best)):
            if math.isfinite(merit):
                shown[f"{name} {self.judge.name}"] = f"{self.judge.signed(merit):.4g}"
        if self._options.time_budget is not None:
            shown["left"] = f"{max(self._deadline.seconds_left(), 0):.0f}s"
        return shown

    def whole_sets(self) -> LocalSets:
        """Return all the training queries, as the final model reads them."""
        sets = self._folds[0].activate()
        return sets.rejoined() if self._needs_refit else sets

    def train_average(self, sets: LocalSets) -> Trained:
        """Choose the members, train them on all the queries, and join them."""
        choice_deadline = self._deadline.earlier_by(seconds_to_save(self.trials))
        chosen = choose_members(self.trials, self.judge, choice_deadline, self._deadline)
        finished = self._refit_members(chosen, sets)
        total_weight = sum(member.weight for member in finished)
        members = []
        for trial, weight, trained in finished:
            trial.weight = weight / total_weight
            trial.plan = trial.plan.with_rounds(trained.model.n_rounds)
            members.append(Member(cast(TreeModel, trained.model), trial.weight, trial.scale))
        heaviest = finished[0].trained
        first_fold = cast(Trained, self.trials[0].first_fold)
        chose_rounds_early = first_fold.ran_out_of_time and bool(first_fold.validation_scores)
        if heaviest.ran_out_of_time or chose_rounds_early:
            self.notes.append(
                "time_budget was too short to finish even one model, so the model has fewer rounds "
                'than it could use. Raise it, or use effort="fast".'
            )
        elif not any(trial.status == FINISHED for trial in self.trials[1:]):
            self.notes.append(self._why_nothing_was_compared())
        return Trained(self._joined(members, sets), {}, [], heaviest.propensities)

    def calibration(self, data: LocalData) -> Calibration:
        """Calibrate the chances of winning on the same average of the trials' held-out scores."""
        members = [trial for trial in self.trials if trial.weight]
        if any(trial.status != FINISHED for trial in members):
            return refusal("out_of_time")
        scores = np.sum([trial.weight * trial.scale * trial.scores for trial in members], axis=0)
        return calibrate_by_scores(data, self.judge.queries, scores, self._plain_plan)

    def _candidates(self) -> Iterator[Candidate]:
        yield from self.fixed_list
        options = self._options
        if options.time_budget is None:
            return
        if not suggestions.is_available():
            self.notes.append(
                "The fixed list of models left some of time_budget unused. To search further, "
                "install boostrank with its [search] extra."
            )
            return
        study = suggestions.Suggestions(options.seed, options.objective_is_open)
        while len(self.trials) < MOST_TRIALS:
            yield study.ask()
            worst = min(trial.merit for trial in self.trials if trial.status == FINISHED)
            study.tell(max(self.trials[-1].merit, worst))

    def _run(self, candidate: Candidate) -> Trial:
        is_first = not self.trials
        trial = self._runner.new_trial(candidate)
        try:
            trial.plan = self._runner.plan_of(candidate, number=len(self.trials))
            self._runner.run(trial, self._trial_deadline(), self._budget.working_time)
        except ValueError as error:  # The data may suit the user's objective, and not this one.
            if is_first:
                raise
            trial.status = f"{REFUSED}: {one_line(error)}"
        if is_first:
            self._budget.end_first_trial()
            self.judge = _suited_judge(self.judge, trial)
        if trial.status == FINISHED:
            trial.merit = self.judge.merit(trial.scores)
            if not is_first and not _has_meaningful_scale(self._plain_plan):
                trial.scale = self._scale_to_first(trial)
        return trial

    def _scale_to_first(self, trial: Trial) -> float:
        """Return the factor that gives a trial's scores the spread of the first trial's."""
        spread = self.judge.spread(trial.scores)
        wanted_spread = self.judge.spread(self.trials[0].scores)
        if spread == 0 or wanted_spread == 0:
            return 1.0
        return wanted_spread / spread

    def _why_nothing_was_compared(self) -> str:
        outcome = "No trial after the first finished, so the model is no average."
        for trial in self.trials:
            if trial.status.startswith(REFUSED):
                return f"{outcome} trials_ has the status of each. One was {trial.status}"
        return (
            f"{outcome} A second trial and its refit did not fit in time_budget. Raise it. Each "
            "objective is also compiled on its first use, so a first search gets less done."
        )

    def _trial_deadline(self) -> Deadline:
        """Leave time for the members so far, and for this trial's own refit."""
        deadline = self._deadline.earlier_by(
            seconds_to_save(self.trials) + self._seconds_for_choice
        )
        seconds_left = deadline.seconds_left()
        if not self._needs_refit or not 0 < seconds_left < math.inf:
            return deadline
        refit_share = _REFIT_PER_FOLD / (len(self._folds) + _REFIT_PER_FOLD)
        return deadline.earlier_by(refit_share * seconds_left)

    def _has_time_for_a_trial(self) -> bool:
        if self.trials[0].status != FINISHED:
            return False
        usual = np.median([trial.seconds for trial in self.trials if trial.status == FINISHED])
        return bool(self._trial_deadline().seconds_left() > _LEAST_OF_USUAL_TIME * usual)

    def _refit_members(
        self, chosen: list[tuple[Trial, float]], sets: LocalSets
    ) -> list[_TrainedMember]:
        """Add to each member its model of all the queries. Only the first may be unfinished."""
        # A linear model takes the form of trees that were trained on the same queries.
        chosen = sorted(chosen, key=lambda member: member[0].candidate.is_linear)
        if not self._needs_refit:
            return [
                _TrainedMember(trial, weight, cast(Trained, trial.first_fold))
                for trial, weight in chosen
            ]
        deadline = self._deadline
        if len(chosen) > 1:
            deadline = deadline.earlier_by(sum(seconds_to_join(trial) for trial, _ in chosen))
        finished: list[_TrainedMember] = []
        for trial, weight in chosen:
            is_first_member = not finished
            if not is_first_member and trial.refit_seconds > deadline.seconds_left():
                continue
            plan = replace(trial.plan, deadline=deadline)
            trained = self._runner.train(trial.candidate, plan, sets)
            if is_first_member or not trained.ran_out_of_time:
                finished.append(_TrainedMember(trial, weight, trained))
        return finished

    def _joined(self, members: list[Member], sets: LocalSets) -> TreeModel:
        if len(members) == 1:
            return members[0].model
        model = host(self._options.backend).averaged(members)
        X, queries = sets.training
        if queries.positions is not None:  # Such scores do not predict the clicks.
            return model
        training = Training(
            self._plain_plan.settings, X, queries, None, Monitor.without_validation()
        )
        return with_true_mean(model, training)


def _check_can_average(plan: Plan) -> None:
    setting = host(plan.options.backend).why_not_averaged(plan.settings)
    if setting is not None:
        raise ValueError(f'effort="best" cannot average models with {setting}. Remove one of them.')


def _has_meaningful_scale(plan: Plan) -> bool:
    """Whether scores predict values, wholly or in a part of a blend, and so must not be scaled."""
    return promises_values(plan.objective) or bool(plan.settings.calibrated_parts)


def _suited_judge(judge: Judge, first: Trial) -> Judge:
    """Judge values by their loss, and clicks by the propensities that every trial uses."""
    plan = first.plan
    queries = judge.queries
    propensities = cast(Trained, first.first_fold).propensities
    if propensities is not None:
        return replace(
            judge, measure=cast(Measure, judge.measure).with_propensities(propensities, queries)
        )
    if promises_values(plan.objective) and plan.options.eval_metric is None:
        loss = ValueLoss(plan.objective, plan.settings.n_threads, raw_scores=True)
        return replace(judge, measure=loss)
    return judge
