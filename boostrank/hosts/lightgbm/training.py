"""Boost with LightGBM."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, cast

import lightgbm as lgb
import numpy as np
from scipy import sparse

from boostrank.core.callbacks.caller import calling_booster
from boostrank.core.typing import Matrix
from boostrank.hosts.contract import LightGBMCallback, Training, TrainingSettings, start_of_rows
from boostrank.hosts.forks import with_live_workers
from boostrank.hosts.lightgbm.model import Model
from boostrank.hosts.lightgbm.params import parameters
from boostrank.hosts.lightgbm.sampling import GOSS_PARAMS, conflict_with_sampling, sampler_for
from boostrank.hosts.lightgbm.spare_bins import reference_with_spare_bins
from boostrank.hosts.row_subset import RowSubset, gathered
from boostrank.objectives.sampling import RowSampler


@with_live_workers
def train(training: Training) -> Model:
    """Boost, and cut the model to the rounds worth keeping."""
    try:
        booster = _boost(training)
    except lgb.basic.LightGBMError as error:
        if "num_features()" not in str(error):
            raise
        raise ValueError("Every feature is constant, so there is nothing to split on.") from None
    n_earlier = _n_earlier_rounds(training)
    last_round = training.monitor.best_round
    if booster.best_iteration:  # A user's callback may ask for fewer.
        last_round = min(last_round, booster.best_iteration - n_earlier)
    n_rounds = n_earlier + training.monitor.rounds_added_by(last_round)
    return Model(booster).cut(n_rounds).shifted(training.start_score)


def why_not_sampled(settings: TrainingSettings) -> str | None:
    """Say what in these settings, if anything, rules out a `RowSampler`."""
    if settings.built_in:
        return f"lightgbm:{settings.built_in} does not go with sampled rows, since it is built in."
    params = parameters(settings)
    for name in GOSS_PARAMS:
        if name in params:
            return f"{name} does not go with sampled rows, which set it themselves."
    if str(params.get("device_type", "cpu")).lower() != "cpu":
        return "A GPU does not go with sampled rows."
    return conflict_with_sampling(params)


def _boost(training: Training) -> lgb.Booster:
    params = parameters(training.settings)
    share = training.settings.sampled_share
    if share < 1:
        params |= GOSS_PARAMS
        # To copy a sample out of a column that it stores sparsely, LightGBM reads the whole column.
        params.setdefault("is_enable_sparse", sparse.issparse(training.X))
    gradients = training.gradients
    if gradients is not None:
        params["objective"] = lambda scores, dataset: gradients(scores, "lightgbm", _sampler(share))
    train_set = _training_set(training, reference_with_spare_bins(training, params))
    round_end = _RoundEnd(training)
    earlier = training.earlier_model
    return lgb.train(
        params,
        train_set,
        training.settings.common["n_estimators"],
        valid_sets=_validation_sets(training, train_set),
        valid_names=["valid"],
        feval=round_end.metric,
        init_model=None if earlier is None else earlier.booster,
        callbacks=[round_end, *cast("Sequence[LightGBMCallback]", training.callbacks)],
        keep_training_booster=True,
    )


def _n_earlier_rounds(training: Training) -> int:
    return 0 if training.earlier_model is None else training.earlier_model.n_rounds


def _sampler(share: float) -> RowSampler | None:
    return sampler_for(calling_booster("lightgbm"), share) if share < 1 else None


def _training_set(training: Training, reference: lgb.Dataset | None) -> lgb.Dataset:
    queries = training.queries
    return lgb.Dataset(
        _readable(training.X, training),
        queries.labels,
        reference=reference,
        group=queries.sizes,
        weight=queries.weights,
        init_score=start_of_rows(training.start_score, queries.n_rows),
        categorical_feature=_categorical_feature(training),
    )


def _validation_sets(training: Training, train_set: lgb.Dataset) -> list[lgb.Dataset]:
    if training.X_val is None:
        return []
    n_rows = training.X_val.shape[0]
    valid_set = lgb.Dataset(
        _readable(training.X_val, training),
        np.zeros(n_rows),  # The monitor has the true labels.
        reference=train_set,
        init_score=start_of_rows(training.start_score, n_rows),
        categorical_feature=_categorical_feature(training),
    )
    return [valid_set]


def _readable(X: Matrix | RowSubset, training: Training) -> Matrix | list[np.ndarray]:
    """Return rows as a Dataset takes them. It can score an earlier model only on one matrix."""
    if isinstance(X, RowSubset) and training.init_model is None:
        return X.pieces()
    return gathered(X)


def _categorical_feature(training: Training) -> list[int] | Literal["auto"]:
    return list(training.settings.categories) or "auto"


class _RoundEnd:
    """A callback that reports each round to a training's `Monitor`."""

    def __init__(self, training: Training) -> None:
        self.monitor = training.monitor
        self.abandoned = training.abandoned
        self.n_model_rounds = _n_earlier_rounds(training)
        self.order = -1000  # LightGBM sorts by this, so it runs before a user's callback can stop.

    def metric(self, scores: np.ndarray, dataset: lgb.Dataset) -> tuple[str, float, bool]:
        """Score the validation set."""
        value = self.monitor.score(scores, "lightgbm")
        return self.monitor.name, value, self.monitor.higher_is_better

    def __call__(self, env: lgb.callback.CallbackEnv) -> None:
        results = env.evaluation_result_list or []
        value = None
        if results:
            _dataset_name, _metric_name, value, *_ = results[0]
        n_model_rounds = cast(lgb.Booster, env.model).current_iteration()
        added_trees = n_model_rounds > self.n_model_rounds
        self.n_model_rounds = n_model_rounds
        if self.monitor.end_round(value, added_trees) or self.abandoned.is_set():
            raise lgb.EarlyStopException(env.iteration, results)
