"""The scikit-learn ranker."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from time import perf_counter
from typing import Self

import pandas as pd
from numpy.typing import ArrayLike

from boostrank.core.atomic_write import PathLike
from boostrank.core.pairs import Pairs
from boostrank.core.propensities import DEFAULT_CLIP
from boostrank.core.runtime.interrupts import kept_interrupts
from boostrank.core.typing import Column, Features
from boostrank.core.value import Value
from boostrank.estimators.base import FIT_METADATA, VALIDATION_METADATA
from boostrank.estimators.features.columns import QidColumn
from boostrank.estimators.fitted import FittedRanker
from boostrank.estimators.host_arguments import explains_unknown_arguments
from boostrank.estimators.saving.file_format import SavedModel, SavedStage, read_model
from boostrank.estimators.selection.selectors import refuse_moving_column
from boostrank.estimators.selection.splitting import Seed
from boostrank.estimators.training.best.budget import Budget
from boostrank.estimators.training.best.search import search_best
from boostrank.estimators.training.datasets.arguments import FitArguments
from boostrank.estimators.training.datasets.local import LocalData
from boostrank.estimators.training.measures.readings import EvalMetric
from boostrank.estimators.training.options import (
    MonotoneConstraints,
    Options,
    TextEncoding,
    TreeOptions,
    backend_and_objective,
    resolved_objective,
    seed_of,
    training_device,
)
from boostrank.estimators.training.pipeline import run_pipeline
from boostrank.estimators.training.result import FitResult
from boostrank.hosts.contract import ParameterValue, TrainingCallback
from boostrank.objectives.base import Objective
from boostrank.objectives.goals.labels import GoalWeights, LabelFrame
from boostrank.objectives.user_function import UserFunction

_OBJECTIVE_PREFIX = "objective__"


class Ranker(FittedRanker):
    """Learn to rank with LightGBM, XGBoost or a linear model.

    ``X`` may be NumPy, CuPy, SciPy sparse, pandas, polars or pyarrow, with missing values and text
    columns. Query ids may have any type and any order. A tree setting that is left at None is
    chosen from the data's size and from the settings that you give, and recorded in ``settings_``.

    Parameters
    ----------
    objective : Objective, str or callable, default "auto"
        One of boostrank's objectives, the name of one, or a host's built-in objective such as
        ``"lightgbm:lambdarank"``. As for ``LGBMRanker``, it may also be a function that returns
        ``(grad, hess)`` for ``(y_true, y_pred)``, and takes ``weight`` and ``group`` if it likes.
    goals : dict, optional
        To rank for several labels at once, the weight of each by its name, as in ``{"click": 1,
        "booking": 3}``. ``y`` is then a frame with those columns. A weight means the same whatever
        its label's unit or rarity, and a goal of weight 0 is only measured. Within a goal such as
        revenue, a query counts by its largest amount.
    backend : {"lightgbm", "xgboost", "linear"}, optional
        What learns the model. By default it is LightGBM, or the host of a built-in objective or
        of ``init_model``, or XGBoost for a GPU.
    effort : {"balanced", "fast", "best"}, default "balanced"
        What the settings that you leave open are chosen for. ``"fast"`` chooses them for time: it
        stops sooner, shows each tree fewer features, and on large data, fewer rows. A linear model
        is the same under both. ``"best"`` tries several objectives and settings on validation
        queries, and averages the good ones into one forest.
    time_budget : float, optional
        The seconds that a fit with ``effort="best"`` may take in all. Without it, that effort tries
        a short fixed list. To search beyond the list, it needs the ``[search]`` extra.
    n_estimators : int, optional
        The most boosting rounds. With ``effort="best"``, it limits each member of the average.
        Given few rounds, the default rate rises so that they suffice, and LightGBM takes the best
        thresholds, and not random ones.
    learning_rate : float, optional
        The factor by which each tree's values are shrunk. Unless the effort is ``"fast"``, a lower
        rate raises the default number of rounds.
    num_leaves : int, optional
        The most leaves in a tree. Trees grow best leaf first.
    max_depth : int, optional
        The most levels in a tree. By default it is -1, which sets no limit.
    min_child_weight : float, optional
        The least sum of Hessians in a leaf.
    subsample : float, optional
        The share of the rows that each tree sees, drawn uniformly at random.
    sample : float, optional
        The share of the rows that each tree sees, drawn by the size of their gradients, as in
        ``lightgbm_params``. A share below 1 needs LightGBM and one of boostrank's objectives. By
        default ``effort`` chooses. With this or ``subsample`` given, it leaves out no other rows.
    colsample_bytree : float, optional
        The share of the features that each tree sees.
    reg_alpha : float, optional
        The L1 penalty on leaf values.
    reg_lambda : float, optional
        The L2 penalty on leaf values.
    max_bin : int, optional
        The most histogram bins for each feature.
    monotone_constraints : dict or sequence, optional
        Makes the score only rise (1) or only fall (-1) with a feature, or leaves it free (0). Give
        a dict by feature name, or a value for each feature.
    C : float, optional
        The inverse of the penalty of the linear backend, which minimises
        ``|w|**2 / 2 + C * loss``. By default it is 1.
    early_stopping_rounds : int, "auto" or None, default "auto"
        Stop this many rounds after the best validation score, and cut the model to the best round.
        ``"auto"`` waits 50 rounds, or 15 with ``effort="fast"``. It stops only with 500 or more
        validation queries, since fewer mostly pick noise. If the ranker held those out itself,
        ``"auto"`` takes the best round of a smoothed curve and then trains again on all the
        queries, unless the effort is ``"fast"`` or there are callbacks. None never stops early.
    validation_fraction : float, optional
        The share of the queries to hold out when ``X_val`` is not given. By default it is a tenth
        if ``early_stopping_rounds`` is a number, or if the data is large and ``n_estimators`` is
        None. Otherwise nothing is held out, except with ``effort="best"``, which always holds out
        queries to compare its trials on.
    eval_metric : str, Metric or callable, optional
        The metric of validation and of ``score``. By default it is NDCG@10, with the objective's
        gain, or with a linear gain for labels that are not grades. For pairs or negative labels
        the default is pair accuracy. With ``goals``, it is measured on each and averaged by their
        weights. A function takes what an objective does, and returns ``(name, value,
        is_higher_better)``, or a list of those whose first is the metric.
    relative_features : bool, default False
        Whether to add each numeric feature's percentile within its query as another feature.
        ``predict`` then needs query ids.
    text_encoding : {"auto", "categories", "statistics", "drop"} or dict, default "auto"
        How the model reads text columns: as the host's own categories, by how good each value's
        rows were in earlier queries, or not at all. ``"auto"`` chooses for each column from the
        training rows. A dict by column name overrules the choice for those columns.
    qid_column : str, int or list of them, optional
        The column of ``X`` that holds the query ids, or the columns that they span, such as
        ``["user", "week"]``. They are never features.
    time_column : str or int, optional
        The column of ``X`` that holds what ``fit`` takes as ``time``. It is never a feature.
    allow_perfect_features : bool or list, default False
        A feature that orders the labels of every query without a mistake, or nearly equals them,
        was most likely computed from them, so ``fit`` refuses it. List the columns that are sound,
        or allow all with True. A listed column is also kept if it equals the ids or positions.
    propensities : array-like, optional
        For a fit with ``position=``, the known chance that display ranks 1, 2, ... are examined.
        By default they are estimated from the items that were shown at several ranks.
    propensity_clip : float, default 0.02
        The floor on propensities, known or estimated.
    params : dict, optional
        Other parameters for the host. One that is unknown, or would have no effect, raises.
    callbacks : list, optional
        The host's own callbacks. They see the validation set under the name ``"valid"``.
    device : {"cpu", "cuda", "cuda:N"}, optional
        Where to train. By default it is the CPU. A GPU needs XGBoost and the ``[cuda]`` extra, but
        the fitted model needs neither a GPU nor the extra.
    n_jobs : int, optional
        The number of threads. By default every core is used.
    random_state : int, RandomState or None, default 0
        The seed of the host, of the validation split, and of an objective that is given by name.
    verbose : bool, default False
        Whether to show a progress bar.

    Attributes
    ----------
    backend_ : str
        The backend that trained the model.
    objective_ : Objective or str
        The objective, with the gain that suited the labels. A built-in stays a name. With
        ``effort="best"``, this and ``settings_`` are those of the first trial.
    metric_ : Metric
        What validation and ``score`` measure. With ``goals``, it has the ``metric`` and the
        ``weights``. It is None in a model that was loaded from format 1, or that had a function.
    settings_ : dict
        The settings that the host was given, defaults included. With ``effort="fast"``,
        ``kept_share`` is the share of the training rows that the host was given, and
        ``sample`` is the share of those that each tree saw.
    best_iteration_ : int
        The number of rounds that the model has.
    evals_result_ : dict
        The validation score after each round, as ``{"valid": {metric: [values]}}``. It is empty
        if there was no validation set, and with ``effort="best"``, whose scores are in ``trials_``.
        After a refit, it is that of the first training. Each goal's own values follow, by its name.
    propensities_ : ndarray or None
        The propensity of display ranks 1, 2, ..., after a fit with ``position=``. If the log
        identifies none, there is a warning and no correction, and this is None.
    calibration_ : dict
        The curve by which ``win_probability`` turns scores into logits, and ``n_races``, the
        number of held-out queries that chose it. If the fit chose none, it has a ``refusal``.

    Examples
    --------
    >>> X, y, ids = [[0.0], [1.0], [2.0], [0.5]], [0, 1, 2, 0], ["a", "a", "b", "b"]
    >>> Ranker(backend="linear").fit(X, y, qid=ids).rank(X, qid=ids).tolist()
    [2, 1, 1, 2]
    """

    __metadata_request__fit = dict.fromkeys(
        [*FIT_METADATA, *VALIDATION_METADATA, "init_model"], True
    )

    _clock: Callable[[], float] = staticmethod(perf_counter)  # It measures time_budget.

    @explains_unknown_arguments
    def __init__(
        self,
        objective: Objective | UserFunction | str = "auto",
        *,
        goals: GoalWeights | None = None,
        backend: str | None = None,
        effort: str = "balanced",
        time_budget: float | None = None,
        n_estimators: int | None = None,
        learning_rate: float | None = None,
        num_leaves: int | None = None,
        max_depth: int | None = None,
        min_child_weight: float | None = None,
        subsample: float | None = None,
        sample: float | None = None,
        colsample_bytree: float | None = None,
        reg_alpha: float | None = None,
        reg_lambda: float | None = None,
        max_bin: int | None = None,
        monotone_constraints: MonotoneConstraints | None = None,
        C: float | None = None,
        early_stopping_rounds: int | str | None = "auto",
        validation_fraction: float | None = None,
        eval_metric: EvalMetric | None = None,
        relative_features: bool = False,
        text_encoding: TextEncoding = "auto",
        qid_column: QidColumn | None = None,
        time_column: str | int | None = None,
        allow_perfect_features: bool | Sequence[str | int] = False,
        propensities: ArrayLike | None = None,
        propensity_clip: float = DEFAULT_CLIP,
        params: dict[str, ParameterValue] | None = None,
        callbacks: list[TrainingCallback] | None = None,
        device: str | None = None,
        n_jobs: int | None = None,
        random_state: Seed = 0,
        verbose: bool = False,
    ) -> None:
        self.objective = objective
        self.goals = goals
        self.backend = backend
        self.effort = effort
        self.time_budget = time_budget
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.num_leaves = num_leaves
        self.max_depth = max_depth
        self.min_child_weight = min_child_weight
        self.subsample = subsample
        self.sample = sample
        self.colsample_bytree = colsample_bytree
        self.reg_alpha = reg_alpha
        self.reg_lambda = reg_lambda
        self.max_bin = max_bin
        self.monotone_constraints = monotone_constraints
        self.C = C
        self.early_stopping_rounds = early_stopping_rounds
        self.validation_fraction = validation_fraction
        self.eval_metric = eval_metric
        self.relative_features = relative_features
        self.text_encoding = text_encoding
        self.qid_column = qid_column
        self.time_column = time_column
        self.allow_perfect_features = allow_perfect_features
        self.propensities = propensities
        self.propensity_clip = propensity_clip
        self.params = params
        self.callbacks = callbacks
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def get_params(self, deep: bool = True) -> dict[str, ParameterValue]:
        """Return the ranker's parameters.

        Parameters
        ----------
        deep : bool, default True
            Whether to add the options of an objective that was given as an object, under names
            such as ``objective__k``.

        Returns
        -------
        dict
            The value of each parameter, by its name.
        """
        params = super().get_params(deep)
        if deep and isinstance(self.objective, Value):
            for name, value in self.objective.options().items():
                params[_OBJECTIVE_PREFIX + name] = value
        return params

    def set_params(self, **params: ParameterValue) -> Self:
        """Set some of the ranker's parameters.

        Parameters
        ----------
        **params : object
            The new values. A name such as ``objective__k`` sets an option on a copy of the
            objective, even if that was given by name.

        Returns
        -------
        Ranker
            This ranker.
        """
        own_params = {}
        objective_options = {}
        for name, value in params.items():
            if name.startswith(_OBJECTIVE_PREFIX):
                objective_options[name.removeprefix(_OBJECTIVE_PREFIX)] = value
            else:
                own_params[name] = value
        super().set_params(**own_params)
        if objective_options:
            objective = resolved_objective(self.objective, seed_of(self.random_state))
            known = list(objective.options())
            for name in sorted(objective_options):
                if name not in known:
                    raise ValueError(f"{objective!r} has no option {name!r}. It has {known}.")
            self.objective = replace(objective, **objective_options)
        return self

    def fit(
        self,
        X: Features,
        y: Column | LabelFrame | None = None,
        qid: Column | None = None,
        *,
        sample_weight: Column | None = None,
        position: Column | None = None,
        row_id: Column | None = None,
        pairs: Pairs | None = None,
        groups: Column | None = None,
        time: Column | None = None,
        X_val: Features | None = None,
        y_val: Column | LabelFrame | None = None,
        qid_val: Column | None = None,
        sample_weight_val: Column | None = None,
        position_val: Column | None = None,
        row_id_val: Column | None = None,
        pairs_val: Pairs | None = None,
        groups_val: Column | None = None,
        time_val: Column | None = None,
        init_model: Ranker | PathLike | None = None,
        **unknown: object,
    ) -> Self:
        """Train. If anything fails, the ranker stays as it was.

        Parameters
        ----------
        X : array-like or data frame
            The features, with a row for each item of each query. A column that holds the values of
            ``y``, ``qid`` or ``position`` is not a feature, unless ``allow_perfect_features``
            lists it.
        y : array-like, data frame or dict, optional
            Each row's label. Higher is better, so pass finishing places through
            `grades_from_places`. It may be left out if there are ``pairs``. With ``goals``, it has
            a column for each, and so does ``y_val``.
        qid : array-like or data frame, optional
            Each row's query id, which may span columns. By default the ids are read from
            ``qid_column``.
        sample_weight : array-like, optional
            Each row's weight. Only their ratios matter. A query whose rows all weigh zero is
            dropped.
        position : array-like, optional
            The display rank, from 1, at which each row was shown. Clicks are corrected for it.
        row_id : array-like, optional
            The ids by which ``pairs`` names the rows. With ``position``, the same id in the same
            group is the same item. Without these two, so are rows with identical features.
        pairs : Pairs, optional
            Explicit preferences between rows.
        groups : array-like, optional
            A unit coarser than the query, such as a user or a search term, which the validation
            split keeps whole.
        time : array-like, optional
            When each row happened, as numbers, dates, datetimes or ISO 8601 text. The queries that
            are held out are then the latest, or with ``groups``, the latest of the groups that end
            last. By default the times are read from ``time_column``, if that is set.
        X_val : array-like or data frame, optional
            The features of a validation set, to use in place of ``validation_fraction``.
        y_val, qid_val, sample_weight_val : array-like, optional
            The labels, query ids and weights of the rows of ``X_val``.
        position_val, row_id_val : array-like, optional
            The display ranks and ids of the rows of ``X_val``.
        pairs_val : Pairs, optional
            Preferences between rows of ``X_val``. Without these or ``y_val``, ``pairs`` is used.
        groups_val : array-like, optional
            The groups of the rows of ``X_val``. One that is also in ``groups`` raises.
        time_val : array-like, optional
            The times of the rows of ``X_val``. They are checked, but validation needs none.
        init_model : Ranker or path, optional
            A fitted or saved model to add rounds to. It is left unchanged.
        **unknown : object
            Any other argument raises a ``TypeError`` that says what to write instead.

        Returns
        -------
        Ranker
            This ranker, fitted.
        """
        self._refuse_unknown(Ranker.fit, unknown)
        refuse_moving_column("qid", self.qid_column)
        refuse_moving_column("time", self.time_column)
        training = FitArguments(X, y, qid, sample_weight, position, row_id, pairs, groups, time)
        validation = FitArguments(
            X_val,
            y_val,
            qid_val,
            sample_weight_val,
            position_val,
            row_id_val,
            pairs_val,
            groups_val,
            time_val,
        )
        with kept_interrupts():  # Freeing the old booster can swallow Ctrl-C too.
            earlier = None if init_model is None else _result_of(init_model)
            options = self._options(None if earlier is None else earlier.backend)
            budget = Budget(options)
            data = LocalData.of(training, validation, options)
            if options.effort != "best":
                result = run_pipeline(options, data, self._other_labels, earlier)
            elif earlier is None:
                result = search_best(options, data, self._other_labels, budget)
            else:
                raise ValueError(
                    'effort="best" builds a new forest. To add rounds to init_model, use another '
                    "effort, and no time_budget."
                )
            self._set_result(result)
        return self

    @property
    def trials_(self) -> pd.DataFrame:
        """What ``effort="best"`` tried, with a row for each trial and its weight in the model."""
        self._check_fitted()
        if not self.trial_records_:
            raise AttributeError('Only a ranker that was fitted with effort="best" has trials_.')
        trials = pd.DataFrame(self.trial_records_).rename_axis("trial")
        return trials.astype({"rounds": "Int64"})  # A trial that did not finish has none.

    def _options(self, earlier_backend: str | None = None) -> Options:
        """Return the parameters, checked. scikit-learn allows no checks before ``fit``."""
        seed = seed_of(self.random_state)
        backend, objective = backend_and_objective(
            self.backend, self.objective, self.device, seed, earlier_backend
        )
        trees = TreeOptions(
            n_estimators=self.n_estimators,
            learning_rate=self.learning_rate,
            num_leaves=self.num_leaves,
            max_depth=self.max_depth,
            min_child_weight=self.min_child_weight,
            subsample=self.subsample,
            colsample_bytree=self.colsample_bytree,
            reg_alpha=self.reg_alpha,
            reg_lambda=self.reg_lambda,
            max_bin=self.max_bin,
        )
        return Options(
            backend=backend,
            objective=objective,
            objective_is_open=isinstance(self.objective, str) and self.objective == "auto",
            goals=self.goals,
            effort=self.effort,
            time_budget=self.time_budget,
            clock=self._clock,
            trees=trees,
            sample=self.sample,
            monotone_constraints=self.monotone_constraints,
            C=self.C,
            early_stopping_rounds=self.early_stopping_rounds,
            validation_fraction=self.validation_fraction,
            eval_metric=self.eval_metric,
            relative_features=self.relative_features,
            text_encoding=self.text_encoding,
            qid_column=self.qid_column,
            time_column=self.time_column,
            allow_perfect_features=self.allow_perfect_features,
            propensities=self.propensities,
            propensity_clip=self.propensity_clip,
            params=self.params,
            callbacks=self.callbacks,
            device=training_device(self.device, backend, self.params),
            n_jobs=self.n_jobs,
            seed=seed,
            verbose=bool(self.verbose),
        )

    def _saved_stage(self) -> SavedStage:
        # A subclass may have other parameters, but it is loaded as a plain Ranker.
        params = {name: getattr(self, name) for name in Ranker._get_param_names()}
        return SavedStage(params, self._result())

    def _saved_model(self) -> SavedModel:
        return SavedModel([self._saved_stage()], keep=None)


def _result_of(init_model: Ranker | PathLike) -> FitResult:
    if isinstance(init_model, str | os.PathLike):
        saved = read_model(init_model)
        if not saved.is_cascade:
            return saved.stages[0].result
    elif isinstance(init_model, Ranker) and init_model.__sklearn_is_fitted__():
        return init_model._result()
    raise TypeError(
        "init_model must be a fitted Ranker, or the path of a saved one. For a model of LightGBM "
        "or XGBoost, pass Ranker.from_booster(model)."
    )
