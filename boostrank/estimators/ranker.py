"""The scikit-learn ranker."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from boostrank.core.alignment import check_aligned
from boostrank.core.atomic_write import PathLike
from boostrank.core.cuda.arrays import is_on_device, on_host
from boostrank.core.cuda.device import device_of, working_beside
from boostrank.core.gains import expected_grades
from boostrank.core.propensities import DEFAULT_CLIP
from boostrank.core.queries import Queries
from boostrank.core.runtime.interrupts import kept_interrupts
from boostrank.core.runtime.threads import Threads
from boostrank.core.value import Value
from boostrank.estimators.base import (
    FIT_METADATA,
    VALIDATION_METADATA,
    BaseRanker,
    unlabelled_queries,
)
from boostrank.estimators.features.columns import columns_of, query_ids, require_ids
from boostrank.estimators.host_arguments import refuses_unknown
from boostrank.estimators.saving.export import export
from boostrank.estimators.selection.selectors import called_by_selector, refuse_moving_id_column
from boostrank.estimators.training.fit_data import Rows, encode
from boostrank.estimators.training.fitting import Fit, feature_type
from boostrank.estimators.training.settings import seed_of
from boostrank.metrics.metric import Metric
from boostrank.objectives.pointwise import Logistic, Multiclass
from boostrank.objectives.registry import resolve


def _gives_probabilities(ranker: "Ranker") -> bool:
    objective = getattr(ranker, "objective_", ranker.objective)
    return isinstance(objective, Logistic | Multiclass) or objective in ("logistic", "multiclass")


class Ranker(BaseRanker):
    """Learn to rank with LightGBM, XGBoost or a linear model.

    ``X`` may be NumPy, CuPy, SciPy sparse, pandas, polars or pyarrow, with missing values and text
    columns. Query ids may have any type and any order. A setting left at None is chosen from the
    data's size, and recorded in ``settings_``.

    Parameters
    ----------
    objective : Objective or str, default "auto"
        One of boostrank's, its name, or a built-in such as ``"lightgbm:lambdarank"``.
    backend : {"lightgbm", "xgboost", "linear"}, optional
        By default LightGBM, or the host of a built-in objective, or XGBoost for a GPU.
    n_estimators, learning_rate : optional
        The most boosting rounds, and the shrinkage of each.
    num_leaves, max_depth : int, optional
        Limits on trees, which grow best leaf first. A depth of -1 is no limit.
    min_child_weight, reg_alpha, reg_lambda : float, optional
        The least sum of Hessians in a leaf, and L1 and L2 penalties on leaf values.
    subsample, colsample_bytree : float, optional
        The shares of rows and of features that each tree sees.
    max_bin : int, optional
        The most histogram bins per feature.
    monotone_constraints : dict or sequence, optional
        1, 0 or -1, by feature name or for each feature.
    C : float, optional
        For the linear backend, which minimises ``|w|**2 / 2 + C * loss``. The default is 1.
    early_stopping_rounds : int, "auto" or None, default "auto"
        Stop this long after the best validation score, and cut the model to that round. "auto"
        does so only with 500 or more validation queries, since fewer mostly pick noise.
    validation_fraction : float, optional
        The share of queries to hold out when ``X_val`` is not given. By default a tenth if
        ``early_stopping_rounds`` is a number, or if the data is large and ``n_estimators`` is None.
    eval_metric : str or Metric, optional
        The metric of validation and of `score`. By default NDCG@10, with the objective's gain, or a
        linear one for labels that are not grades; pair accuracy for pairs or negative labels.
    relative_features : bool, default False
        Add each numeric feature's percentile within its query. `predict` then needs ids.
    qid_column : str or int, optional
        The column of ``X`` that holds query ids. It is never a feature.
    allow_perfect_features : bool or list, default False
        A feature that orders the labels of every query without a mistake, or nearly equals them,
        was most likely computed from them, so `fit` refuses it. List the columns that are sound,
        or allow all with True. A listed column is also kept if it equals the ids or positions.
    propensities : sequence, optional
        With ``position=``, the known chance that display ranks 1, 2, ... are examined.
    propensity_clip : float, default 0.02
        The floor on propensities, known or learned.
    params : dict, optional
        Other parameters for the host. One that is unknown or would have no effect raises.
    callbacks : list, optional
        The host's own callbacks. They see the validation set as ``"valid"``.
    device : {"cpu", "cuda", "cuda:N"}, optional
        Where to train; by default on the CPU. A GPU needs XGBoost and the ``[cuda]`` extra. The
        fitted model needs neither a GPU nor the extra.
    n_jobs : int, optional
        Threads to use. By default, every core.
    random_state : int, default 0
        Seeds the host, the validation split, and an objective given by name.
    verbose : bool, default False
        Show a progress bar.

    Attributes
    ----------
    booster_ : the host's model, which takes the matrix that `encode` returns
    best_iteration_ : int, the number of rounds that the model has
    evals_result_ : dict, ``{"valid": {metric: [value after each round]}}``
    feature_importances_ : ndarray, each feature's share of the total gain
    feature_names_ : list, the features used, in order
    categories_ : dict, each text feature's known values
    coef_, intercept_ : for the linear backend, in the features' own units
    propensities_ : ndarray or None, the propensity of display ranks 1, 2, ...
    metric_ : Metric, what validation and `score` measure
    objective_, backend_, settings_ : what the options resolved to

    Examples
    --------
    >>> X, y, ids = [[0.0], [1.0], [2.0], [0.5]], [0, 1, 2, 0], ["a", "a", "b", "b"]
    >>> Ranker(backend="linear").fit(X, y, qid=ids).rank(X, qid=ids).tolist()
    [2, 1, 1, 2]
    """

    objective: Any
    eval_metric: str | Metric | None
    metric_: Metric

    __metadata_request__fit = dict.fromkeys(
        [*FIT_METADATA, *VALIDATION_METADATA, "init_model"], True
    )
    __metadata_request__predict_proba = {"qid": True}  # noqa: RUF012

    @refuses_unknown
    def __init__(
        self,
        objective: Any = "auto",
        *,
        backend: str | None = None,
        n_estimators: int | None = None,
        learning_rate: float | None = None,
        num_leaves: int | None = None,
        max_depth: int | None = None,
        min_child_weight: float | None = None,
        subsample: float | None = None,
        colsample_bytree: float | None = None,
        reg_alpha: float | None = None,
        reg_lambda: float | None = None,
        max_bin: int | None = None,
        monotone_constraints: Any = None,
        C: float | None = None,
        early_stopping_rounds: int | str | None = "auto",
        validation_fraction: float | None = None,
        eval_metric: Any = None,
        relative_features: bool = False,
        qid_column: str | int | None = None,
        allow_perfect_features: bool | Sequence[str | int] = False,
        propensities: Any = None,
        propensity_clip: float = DEFAULT_CLIP,
        params: dict[str, Any] | None = None,
        callbacks: list[Any] | None = None,
        device: str | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        arguments = locals()
        for name in Ranker._get_param_names():
            setattr(self, name, arguments[name])

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters; with ``deep``, also ``objective__k`` and its like."""
        params = super().get_params(deep)
        if deep and isinstance(self.objective, Value):
            params |= {f"objective__{name}": v for name, v in self.objective.options().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. ``objective__k`` and its like set a changed copy of the objective."""
        nested = [name for name in params if name.startswith("objective__")]
        options = {name.removeprefix("objective__"): params.pop(name) for name in nested}
        super().set_params(**params)
        if options:
            objective = resolve(self.objective, seed_of(self.random_state))
            if unknown := sorted(options.keys() - objective.options().keys()):
                raise ValueError(
                    f"{objective!r} has no option {unknown[0]!r}. It has "
                    f"{list(objective.options())}."
                )
            self.objective = replace(objective, **options)
        return self

    def fit(
        self,
        X: Any,
        y: Any = None,
        qid: Any = None,
        *,
        sample_weight: Any = None,
        position: Any = None,
        row_id: Any = None,
        pairs: Any = None,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        qid_val: Any = None,
        sample_weight_val: Any = None,
        position_val: Any = None,
        row_id_val: Any = None,
        pairs_val: Any = None,
        groups_val: Any = None,
        init_model: Any = None,
        **unknown: object,
    ) -> Self:
        """Train. If anything fails, the ranker stays as it was.

        Parameters
        ----------
        X, y, qid : array-like
            Features, labels and query ids. A column of ``X`` that holds the values of ``y``,
            ``qid`` or ``position`` is not a feature, unless ``allow_perfect_features`` lists it.
        sample_weight : array-like, optional
            One weight per row. A query whose rows all weigh zero is dropped.
        position : array-like, optional
            The display rank, from 1, at which each row was shown. Corrects clicks for it.
        pairs, row_id : Pairs and array-like, optional
            Explicit preferences, and the ids by which they name rows. ``y`` may then be None.
        groups : array-like, optional
            A unit coarser than the query, which the validation split keeps whole.
        X_val, y_val, qid_val, ... : optional
            A validation set, to use in place of ``validation_fraction``.
        init_model : Ranker or path, optional
            A fitted model to add rounds to. It is left unchanged.
        """
        self._refuse_unknown(Ranker.fit, unknown)
        refuse_moving_id_column(self.qid_column)
        if isinstance(init_model, str | os.PathLike):
            from boostrank.estimators.saving.model_file import load

            init_model = load(init_model)
        rows = Rows(X, y, qid, sample_weight, position, row_id, pairs, groups)
        validation = Rows(
            X_val,
            y_val,
            qid_val,
            sample_weight_val,
            position_val,
            row_id_val,
            pairs_val,
            groups_val,
        )
        rows.check_aligned()
        validation.check_aligned("_val")
        with kept_interrupts():  # The update frees the old booster, which can swallow Ctrl-C too.
            self.__dict__.update(Fit(self, init_model).run(rows, validation))
        return self

    def predict(self, X: Any, qid: Any = None, **unknown: object) -> np.ndarray:
        """Return a score for each row, in the order given. Only ``relative_features`` needs ids.

        For ``X`` on a GPU, the scores are a CuPy array on that GPU.
        """
        self._refuse_unknown(Ranker.predict, unknown)
        scores = self._raw_scores(X, qid)
        if scores.ndim == 2:
            with working_beside(scores):
                scores = expected_grades(scores)
        return device_of(X).put(scores) if is_on_device(X) else scores

    @available_if(_gives_probabilities)
    def predict_proba(self, X: Any, qid: Any = None) -> np.ndarray:
        """Return the probability of each grade; for ``logistic``, of irrelevant and of relevant."""
        scores = on_host(self._raw_scores(X, qid))
        if scores.ndim == 1:
            scores = np.column_stack([np.zeros(len(scores)), scores])
        return special.softmax(scores, axis=1)

    def encode(self, X: Any, qid: Any = None) -> Any:
        """Return the matrix of numbers that ``booster_``, or an exported model, takes."""
        matrix, queries = self._encode(X, qid)
        return matrix if queries is None else queries.restore(matrix)

    def explain(self, X: Any, qid: Any = None) -> np.ndarray:
        """Return SHAP contributions centred within each query, one column per ``feature_names_``.

        A row's values add up to its score minus its query's mean score.
        """
        qid = require_ids(query_ids(X, qid, self.qid_column), "explain")
        matrix = on_host(self.encode(X, qid))
        if self.settings_["n_outputs"] > 1:
            raise ValueError("A multiclass model's expected grade is no sum of contributions.")
        queries = unlabelled_queries(qid, matrix.shape[0])
        values = queries.arrange(self._by_feature(self.model_.contributions(matrix, self._threads)))
        return queries.restore(
            values - queries.spread(queries.sums(values) / queries.sizes[:, None])
        )

    def export(self, path: PathLike, to: str | None = None, *, codes: bool = False) -> None:
        """Write the model for another runtime, after checking that it scores rows alike.

        Parameters
        ----------
        path : path
        to : {"lightgbm", "xgboost", "onnx"}, optional
            By default the ranker's own backend. The model takes ``feature_names_`` in order.
        codes : bool, default False
            Allow features that the model does not take as they are: text, which it takes as indices
            into ``categories_``, and values too fine for float32. `encode` gives both.
        """
        self._check_fitted()
        export(self, path, to or self.backend_, codes)

    def _encode(self, X: Any, qid: Any) -> tuple[Any, Queries | None]:
        self._check_fitted()
        columns, dtype = columns_of(X), feature_type(self.backend_)
        if not self.relative_:
            return self.schema_.encode(columns, dtype), None
        check_aligned(X=X, qid=qid)
        qid = require_ids(
            query_ids(columns, qid, self.qid_column), "With relative_features, predict"
        )
        return encode(
            self.schema_,
            columns,
            [unlabelled_queries(qid, columns.n_rows)],
            dtype,
            True,
            self.n_jobs,
        )[0]

    def _raw_scores(self, X: Any, qid: Any) -> np.ndarray:
        matrix, queries = self._encode(X, qid)
        if self.backend_ != "xgboost":  # No other host reads a matrix on a GPU.
            matrix = on_host(matrix)
        scores = self.model_.predict(matrix, self._threads)
        return scores if queries is None else queries.restore(scores)

    def _by_feature(self, values: np.ndarray) -> np.ndarray:
        """Credit each standing to the feature that it came from."""
        width = len(self.schema_.names)
        own = values[..., :width].astype(np.float64)
        if self.relative_:
            own[..., self.schema_.numeric] += values[..., width:]
        return own

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This Ranker is not fitted yet. Call fit first.")

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    @property
    def _threads(self) -> int:
        return Threads(self.n_jobs).count

    @property
    def _reports_every_column(self) -> bool:
        """Whether to describe all the columns that `fit` was given, features or not.

        A selector applies the importances to those columns. Anyone else pairs them with
        ``feature_names_``.
        """
        schema = self.schema_
        knows_columns = not schema.by_name or schema.input_names is not None
        return knows_columns and len(schema.names) < schema.input_width and called_by_selector()

    @property
    def needs_qid(self) -> bool:
        return bool(getattr(self, "relative_", self.relative_features))

    @property
    def booster_(self) -> Any:
        self._check_fitted()
        return self.model_.booster

    @property
    def feature_importances_(self) -> np.ndarray:
        self._check_fitted()
        gains = self._by_feature(self.model_.importances())
        shares = gains / (gains.sum() or 1)
        if not self._reports_every_column:
            return shares
        by_column = np.zeros(self.schema_.input_width)
        by_column[self.schema_.indices] = shares
        return by_column

    @property
    def feature_names_(self) -> list[str]:
        return list(self.schema_.names)

    @property
    def feature_names_in_(self) -> np.ndarray:
        if not self.schema_.by_name:
            raise AttributeError("The ranker was fitted without column names.")
        names = self.schema_.input_names if self._reports_every_column else self.schema_.names
        return np.array(names, object)

    @property
    def n_features_in_(self) -> int:
        return len(self.feature_names_in_) if self.schema_.by_name else self.schema_.input_width

    @property
    def categories_(self) -> dict[str, list[str]]:
        return {
            self.schema_.names[f]: list(values) for f, values in self.schema_.vocabularies.items()
        }

    @property
    def coef_(self) -> np.ndarray:
        coef = self._linear_model().coef
        one_per_column = coef.shape[-1] == len(self.schema_.numeric) == self.n_features_in_
        if not one_per_column and called_by_selector():
            # A selector would take them for the columns' own. It now reads feature_importances_.
            raise AttributeError("The coefficients do not match the columns of X one to one.")
        return coef

    @property
    def intercept_(self) -> Any:
        return self._linear_model().intercept

    def _linear_model(self) -> Any:
        if self.backend_ != "linear":
            raise AttributeError('Only backend="linear" has coefficients.')
        return self.model_
