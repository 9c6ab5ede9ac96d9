"""What a `Ranker` does with its model once it has one: score, explain and export."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from scipy import special
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from boostrank.core.alignment import check_aligned
from boostrank.core.atomic_write import PathLike
from boostrank.core.cuda.arrays import is_on_device, on_host
from boostrank.core.cuda.device import device_of, working_beside
from boostrank.core.gains import expected_grades
from boostrank.core.queries import Queries
from boostrank.core.runtime.threads import Threads
from boostrank.core.typing import Column, Features, Matrix
from boostrank.estimators.base import (
    NO_LABELS,
    BaseRanker,
    unlabelled_queries,
)
from boostrank.estimators.features.columns import columns_of, has_no_rows, query_ids, require_ids
from boostrank.estimators.features.columns.labelled import labelled_like
from boostrank.estimators.features.schema import Schema
from boostrank.estimators.importing.adoption import UsersCategories, adopt
from boostrank.estimators.saving.engine_export import for_eland
from boostrank.estimators.saving.export import default_format, export
from boostrank.estimators.saving.export_terms import Export, ExportOptions, Names
from boostrank.estimators.selection.selectors import called_by_selector
from boostrank.estimators.training.matrices import encode_queries, feature_type
from boostrank.estimators.training.measures.readings import Measure
from boostrank.estimators.training.races.outcome import Calibration, link_of
from boostrank.estimators.training.races.softmax import softmax
from boostrank.estimators.training.result import FitResult
from boostrank.estimators.warm_up import warm_up
from boostrank.hosts.contract import Booster, Model, ParameterValue
from boostrank.objectives.base import Objective
from boostrank.objectives.pointwise import Logistic, Multiclass

if TYPE_CHECKING:
    from boostrank.hosts import linear
    from boostrank.hosts.lightgbm.regressor import FittedRegressor

_ROWS_WORTH_THREADS = 128  # For fewer rows, counting the cores is a large share of the work.


def _gives_probabilities(ranker: FittedRanker) -> bool:
    objective = getattr(ranker, "objective_", ranker.objective)
    return isinstance(objective, Logistic | Multiclass) or objective in ("logistic", "multiclass")


class FittedRanker(BaseRanker):
    """All of `Ranker` that needs no training data. `Ranker` adds the parameters and ``fit``."""

    __metadata_request__predict_proba = {"qid": True}  # noqa: RUF012

    # The fields of a `FitResult`. `_set_result` writes them, and `_result` reads them.
    model_: Model
    schema_: Schema
    backend_: str
    objective_: Objective | str
    metric_: Measure | None
    settings_: dict[str, ParameterValue]
    relative_: bool
    best_iteration_: int
    evals_result_: dict[str, dict[str, list[float]]]
    propensities_: np.ndarray | None
    round_seconds_: list[float]
    trial_records_: list[dict[str, ParameterValue]]
    calibration_: Calibration

    # The parameters that are read after the fit.
    relative_features: bool
    params: dict[str, ParameterValue] | None
    n_jobs: int | None

    @classmethod
    def from_booster(
        cls,
        model: Booster | PathLike,
        *,
        names: Iterable[str] | None = None,
        categories: UsersCategories | None = None,
        missing: float | None = None,
    ) -> Self:
        """Return a fitted ranker that scores as a plain LightGBM or XGBoost model does.

        ``predict`` gives the raw scores, before any sigmoid or exponential, from the rounds that
        ``model`` itself predicts with. ``model`` is copied, and never changed.

        Parameters
        ----------
        model : booster, estimator or path
            A model with one score for each row, or the file that its ``save_model`` wrote.
        names : list of str, optional
            The name of every feature, in the model's order. By default they are the model's own.
        categories : dict, optional
            For a column whose categories the model has not stored, those categories in the order of
            their codes. None in place of a list says that the column holds the codes themselves.
        missing : float, optional
            The number that stands for a missing value in XGBoost. By default it is an estimator's
            own ``missing``. A booster or a file does not record one.

        Returns
        -------
        Ranker
            A ranker that can do all that a fitted one can.

        Raises
        ------
        ValueError
            If the model's scores cannot be matched, or its file is damaged.
        """
        params, result = adopt(model, names, categories, missing)
        ranker = cls(**params)
        ranker._set_result(result)
        ranker._warm_up()
        return ranker

    def predict(self, X: Features, qid: Column | None = None, **unknown: object) -> np.ndarray:
        """Return a score for each row, in the order given.

        Parameters
        ----------
        X : array-like, data frame or list of dicts
            The rows to score, with the features that ``fit`` was given. There may be none.
        qid : array-like, optional
            Each row's query id, which only ``relative_features`` needs. By default the ids are
            read from ``qid_column``.
        **unknown : object
            Any other argument raises a ``TypeError`` that says what to write instead.

        Returns
        -------
        ndarray
            The scores. Within a query, a higher one ranks first. A multiclass model gives the
            expected grade. For ``X`` on a GPU, the scores are a CuPy array on that GPU.
        """
        if unknown:
            self._refuse_unknown(FittedRanker.predict, unknown)
        scores = self._raw_scores(X, qid)
        if scores.ndim == 2:
            with working_beside(scores):
                scores = expected_grades(scores)
        return device_of(X).put(scores) if is_on_device(X) else scores

    @available_if(_gives_probabilities)
    def predict_proba(self, X: Features, qid: Column | None = None) -> np.ndarray:
        """Return probabilities. Only the objectives ``logistic`` and ``multiclass`` have them.

        Parameters
        ----------
        X : array-like, data frame or list of dicts
            The rows to score, with the features that ``fit`` was given.
        qid : array-like, optional
            Each row's query id, which only ``relative_features`` needs.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The probability of each grade. For ``logistic``, the two columns are for an irrelevant
            and for a relevant row.
        """
        logits = on_host(self._raw_scores(X, qid))
        if logits.ndim == 1:  # A logistic score is the log odds against a class whose logit is 0.
            logits = np.column_stack([np.zeros(len(logits)), logits])
        return special.softmax(logits, axis=1)

    def win_probability(self, X: Features, qid: Column | None = None) -> np.ndarray:
        """Return each row's chance of having the highest label of its query.

        The chances rise with the scores, by a curve that ``fit`` chose on held-out queries.

        Parameters
        ----------
        X : array-like, data frame or list of dicts
            Every row of each query, with the features that ``fit`` was given.
        qid : array-like, optional
            Each row's query id. By default the ids are read from ``qid_column``.

        Returns
        -------
        ndarray
            The chances, in the order of the rows. They add up to 1 in each query.

        Raises
        ------
        ValueError
            If ``fit`` could not calibrate them, or had no reason to. The message says which.
        """
        self._check_fitted()
        link = link_of(self.calibration_)
        if has_no_rows(X):
            return np.zeros(0)
        scores = on_host(FittedRanker.predict(self, X, qid)).astype(np.float64)
        qid = require_ids(query_ids(X, qid, self.qid_column), "win_probability")
        queries = unlabelled_queries(qid, len(scores))
        return queries.restore(softmax(queries, link.logits(queries.arrange(scores))))

    def encode(self, X: Features, qid: Column | None = None) -> Matrix:
        """Return the matrix of numbers that ``booster_``, or an exported model, takes.

        Parameters
        ----------
        X : array-like, data frame or list of dicts
            The rows to encode, with the features that ``fit`` was given.
        qid : array-like, optional
            Each row's query id, which only ``relative_features`` needs.

        Returns
        -------
        ndarray or sparse matrix
            A column for each of ``feature_names_``, followed by any relative features. Text
            becomes its index in ``categories_``.
        """
        matrix, queries = self._encode(X, qid)
        return matrix if queries is None else queries.restore(matrix)

    def explain(self, X: Features, qid: Column | None = None) -> Any:
        """Return what each feature adds to each row's score, compared with the rest of its query.

        Parameters
        ----------
        X : array-like, data frame or list of dicts
            The rows to explain, with the features that ``fit`` was given.
        qid : array-like, optional
            Each row's query id. By default the ids are read from ``qid_column``.

        Returns
        -------
        data frame or ndarray of shape (n_rows, n_features)
            SHAP contributions, centred within each query, with a column for each of
            ``feature_names_``. A row's values add up to its score minus its query's mean score.
            A pandas, polars or Arrow frame gives one of its own kind, and pandas keeps its index.
            Any other ``X`` gives an array.
        """
        contributions = self._centred_contributions(X, qid)
        return labelled_like(X, contributions, self.feature_names_)

    def export(
        self,
        path: PathLike,
        to: str | None = None,
        *,
        names: Names | None = None,
        codes: bool = False,
        version: str | None = None,
        missing_as_zero: bool = False,
        store: str | None = None,
        zero_based: bool | None = None,
    ) -> Export:
        """Write the model for another runtime, after checking that it scores rows alike.

        Parameters
        ----------
        path : str or path
            Where to write. An XGBoost model is JSON if the name ends in ``.json``, or else UBJSON.
            In a search engine, the model is named after the file, without its suffix.
        to : str, optional
            The format: "lightgbm", "xgboost" or "onnx", which take the features in the order of
            ``feature_names_``, or the search engine "opensearch", "elasticsearch", "solr", "vespa"
            or "ranklib". By default it is "onnx" for a name that ends in ``.onnx``, and otherwise
            the ranker's own backend.
        names : dict, optional
            What the file calls some of ``feature_names_``. The others keep their names. RankLib
            reads features by number, which may be given here too.
        codes : bool, default False
            Whether to allow text features, which the model then takes as indices into
            ``categories_``. Without it, Vespa takes text as text. For a host's own format and for
            ONNX, it also allows numbers that the model takes only as ``encode`` returns them.
        version : str, optional
            The search engine's version, such as "3.5", which decides how it treats a missing
            feature. By default the file is for the newest releases, and an older one refuses it if
            it cannot follow the model. For OpenSearch, a stated version gives a smaller file.
        missing_as_zero : bool, default False
            Whether the search engine is to score a missing number as ``predict`` scores 0. By
            default it scores it as ``predict`` scores NaN, and an engine that cannot is refused a
            model that learned from missing values. Such an engine also reads a missing text as the
            first category, so give it the code after the last one instead.
        store : str, optional
            The feature store of Solr that has the features. By default it is Solr's default store.
        zero_based : bool, optional
            Whether RankLib's feature numbers are the model's own, counted from 0, as they are if a
            host read the training file itself. By default they count from 1, or as those of the
            file that ``boostrank train`` read. It must be stated where either could be right.

        Returns
        -------
        Export
            The names in the file, the shift of its scores, and all else that its use needs.
        """
        self._check_fitted()
        to = to or default_format(path, self.backend_)
        options = ExportOptions(to, names, codes, version, missing_as_zero, store, zero_based)
        return export(self._result(), self.params, path, options)

    def to_eland(
        self,
        feature_names: Sequence[str],
        *,
        names: Names | None = None,
        codes: bool = False,
        missing_as_zero: bool = False,
    ) -> FittedRegressor:
        """Return the trees as an estimator that eland uploads to Elasticsearch's own ranking.

        Parameters
        ----------
        feature_names : list of str
            The features that eland will be told of, in its order, such as those of an
            ``LTRModelConfig``. Each of the ranker's features is found among them by name.
        names : dict, optional
            What Elasticsearch calls some of ``feature_names_``. The others keep their names.
        codes : bool, default False
            Whether to allow text features, as indices into ``categories_``.
        missing_as_zero : bool, default False
            Whether a missing number is to be scored as ``predict`` scores 0.

        Returns
        -------
        lightgbm.LGBMRegressor
            The model, from either backend. Its ``export_`` is an `Export`, which has the shift.
        """
        self._check_fitted()
        options = ExportOptions("eland", names, codes, missing_as_zero=missing_as_zero)
        return for_eland(self._result(), options, feature_names)

    @property
    def needs_qid(self) -> bool:
        """Whether ``predict`` needs query ids, as it does with ``relative_features``."""
        return bool(getattr(self, "relative_", self.relative_features))

    @property
    def booster_(self) -> Booster:
        """The host's own model, which takes the matrix that ``encode`` returns."""
        self._check_fitted()
        return self.model_.booster

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the total gain, in the order of ``feature_names_``."""
        self._check_fitted()
        gains = self._by_feature(self.model_.importances())
        total = gains.sum()
        shares = gains / total if total else gains
        if not self._reports_every_column:
            return shares
        by_column = np.zeros(self.schema_.input_width)
        by_column[self.schema_.indices] = shares
        return by_column

    @property
    def feature_names_(self) -> list[str]:
        """The names of the features that the model uses, in order."""
        return list(self.schema_.names)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the features, as scikit-learn reads them, after a fit on named columns."""
        if not self.schema_.by_name:
            raise AttributeError("The ranker was fitted without column names.")
        names = self.schema_.input_names if self._reports_every_column else self.schema_.names
        return np.array(names, object)

    @property
    def n_features_in_(self) -> int:
        """The number of columns that ``predict`` needs."""
        return len(self.feature_names_in_) if self.schema_.by_name else self.schema_.input_width

    @property
    def categories_(self) -> dict[str, list[str]]:
        """The known values of each text feature, in the order of their codes."""
        names = self.schema_.names
        vocabularies = self.schema_.vocabularies
        return {names[feature]: list(values) for feature, values in vocabularies.items()}

    @property
    def text_encodings_(self) -> dict[str, str]:
        """How the model reads each text feature: "categories", "statistics" or "drop".

        An imported model may have "ordered" too, for codes that its trees read as numbers.
        """
        schema = self.schema_
        return {
            schema.names[feature]: schema.text_encoding(feature) for feature in schema.vocabularies
        }

    @property
    def coef_(self) -> np.ndarray:
        """The linear backend's weights in the features' own units, then one for each category."""
        coef = self._linear_model().coef
        is_one_per_column = coef.shape[-1] == len(self.schema_.numeric) == self.n_features_in_
        if not is_one_per_column and called_by_selector():
            # A selector would take them for the columns' own. It now reads feature_importances_.
            raise AttributeError("The coefficients do not match the columns of X one to one.")
        return coef

    @property
    def intercept_(self) -> np.ndarray:
        """The linear backend's constant term, or for ``multiclass``, one for each grade."""
        return self._linear_model().intercept

    def _set_result(self, result: FitResult) -> None:
        """Set the fitted attributes in one update, so that an interrupt cannot mix two fits."""
        self.__dict__.update(
            model_=result.model,
            schema_=result.schema,
            backend_=result.backend,
            objective_=result.objective,
            metric_=result.metric,
            settings_=result.settings,
            relative_=result.relative_features,
            best_iteration_=result.best_iteration,
            evals_result_=result.evals_result,
            propensities_=result.propensities,
            round_seconds_=result.round_seconds,
            trial_records_=result.trials,
            calibration_=result.calibration,
            _other_labels=NO_LABELS,  # They were meant for this fit only.
        )

    def _result(self) -> FitResult:
        return FitResult(
            model=self.model_,
            schema=self.schema_,
            backend=self.backend_,
            objective=self.objective_,
            metric=self.metric_,
            settings=self.settings_,
            relative_features=self.relative_,
            best_iteration=self.best_iteration_,
            evals_result=self.evals_result_,
            propensities=self.propensities_,
            round_seconds=self.round_seconds_,
            trials=self.trial_records_,
            calibration=self.calibration_,
        )

    def _encode(self, X: Features, qid: Column | None) -> tuple[Matrix, Queries | None]:
        """Return the matrix, and the queries if its rows had to be put in their order."""
        self._check_fitted()
        dtype = feature_type(self.backend_)
        if has_no_rows(X):
            n_relative = len(self.schema_.numeric) if self.relative_ else 0
            return np.empty((0, len(self.schema_.names) + n_relative), dtype), None
        columns = columns_of(X)
        if not self.relative_:
            return self.schema_.encode(columns, dtype), None
        check_aligned(X=X, qid=qid)
        qid = query_ids(columns, qid, self.qid_column)
        qid = require_ids(qid, "With relative_features, predict")
        queries = unlabelled_queries(qid, columns.n_rows)
        matrix = encode_queries(
            self.schema_, columns, queries, dtype, relative=True, n_jobs=self.n_jobs
        )
        return matrix, queries

    def _raw_scores(self, X: Features, qid: Column | None) -> np.ndarray:
        self._check_fitted()
        if not self.relative_ and self.schema_.is_ready(X, feature_type(self.backend_)):
            return self.model_.predict(X, self._n_threads_for(len(X)))
        matrix, queries = self._encode(X, qid)
        if self.backend_ != "xgboost":  # No other host reads a matrix on a GPU.
            matrix = on_host(matrix)
        scores = self.model_.predict(matrix, self._n_threads_for(matrix.shape[0]))
        return scores if queries is None else queries.restore(scores)

    def _centred_contributions(self, X: Features, qid: Column | None) -> np.ndarray:
        if has_no_rows(X):
            return self._by_feature(self.encode(X))
        qid = require_ids(query_ids(X, qid, self.qid_column), "explain")
        matrix = on_host(self.encode(X, qid))
        if self.settings_["n_outputs"] > 1:
            raise ValueError("A multiclass model's expected grade is no sum of contributions.")
        queries = unlabelled_queries(qid, matrix.shape[0])
        contributions = self._by_feature(self.model_.contributions(matrix, self._n_threads))
        contributions = queries.arrange(contributions)
        query_means = queries.sums(contributions) / queries.sizes[:, None]
        return queries.restore(contributions - queries.spread(query_means))

    def _n_threads_for(self, n_rows: int) -> int:
        return self._n_threads if n_rows > _ROWS_WORTH_THREADS else 1

    def _by_feature(self, values: np.ndarray) -> np.ndarray:
        """Add the value of each relative feature to that of the feature that it came from."""
        n_features = len(self.schema_.names)
        by_feature = values[..., :n_features].astype(np.float64)
        if self.relative_:
            by_feature[..., self.schema_.numeric] += values[..., n_features:]
        return by_feature

    def _linear_model(self) -> linear.Model:
        if self.backend_ != "linear":
            raise AttributeError('Only backend="linear" has coefficients.')
        return cast("linear.Model", self.model_)

    @property
    def _n_threads(self) -> int:
        return Threads(self.n_jobs).count

    @property
    def _reports_every_column(self) -> bool:
        """Whether to describe all the columns that `fit` was given, features or not.

        A selector applies the importances to those columns. Anyone else pairs them with
        ``feature_names_``.
        """
        schema = self.schema_
        knows_columns = not schema.by_name or schema.input_names is not None
        has_other_columns = len(schema.names) < schema.input_width
        return knows_columns and has_other_columns and called_by_selector()

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This Ranker is not fitted yet. Call fit first.")

    def _warm_up(self) -> None:
        """Get ready for the first request. A subclass's own ``predict`` may take other rows."""
        warm_up(self.schema_, self.model_, partial(FittedRanker.predict, self))

    def __setstate__(self, state: dict[str, object]) -> None:
        super().__setstate__(state)
        if self.__sklearn_is_fitted__():
            self._warm_up()

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)
