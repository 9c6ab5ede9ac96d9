"""`Ranker` for data that lives on a Dask cluster."""

from __future__ import annotations

import inspect
from functools import partial
from typing import Self, cast

import numpy as np

from boostrank.core.typing import Column, Features
from boostrank.core.value import Value
from boostrank.estimators.base import FIT_METADATA, VALIDATION_METADATA
from boostrank.estimators.features.columns import columns_of, require_ids
from boostrank.estimators.ranker import Ranker
from boostrank.estimators.training.datasets.cluster import (
    ClusterData,
    ClusterRows,
    encode_frame,
    labels_of,
)
from boostrank.estimators.training.measures.readings import signed
from boostrank.estimators.training.pipeline import run_pipeline
from boostrank.estimators.training.result import FitResult
from boostrank.hosts.dask.cluster import current_client, run_watched
from boostrank.hosts.dask.frames import (
    DaskColumn,
    DaskFrame,
    DaskIds,
    DaskSeries,
    FrameWithRoles,
    Roles,
    example_rows,
    is_frame,
    lazy_scores,
)
from boostrank.metrics.metric import Metric

_ARGUMENTS_OF_RANKER_FIT = {*FIT_METADATA, *VALIDATION_METADATA, "init_model"}


def _with_ranker_parameters(cls: type[DaskRanker]) -> type[DaskRanker]:
    """Append the Parameters and Attributes of `Ranker`'s docstring, which hold here too."""
    if cls.__doc__ and Ranker.__doc__:  # Python's -OO removes docstrings.
        text = inspect.cleandoc(Ranker.__doc__)
        sections = text[text.index("Parameters\n") : text.index("Examples\n")]
        cls.__doc__ = f"{inspect.cleandoc(cls.__doc__)}\n\n{sections.rstrip()}\n"
    return cls


@_with_ranker_parameters
class DaskRanker(Ranker):
    """A ``Ranker`` that trains on a Dask DataFrame, on the current client's cluster.

    Rows may be in any order and partitioning, and never gather on the client. It takes the same
    parameters and saves the same file. Positions, pairs, ``goals``, ``relative_features``,
    ``init_model``, ``callbacks``, ``sample``, ``effort="best"``, a plain function as objective or
    metric, a GPU and the linear backend are refused. Early stopping follows the same rule as on one
    machine, but only after all ``n_estimators`` rounds have run. So by default it chooses among
    fewer rounds: the usual number for data of that size, or one and a half times as many if a refit
    follows.
    """

    def fit(  # type: ignore[override]
        self,
        X: DaskFrame,
        y: DaskColumn | None = None,
        qid: DaskIds | None = None,
        *,
        sample_weight: DaskColumn | None = None,
        groups: DaskIds | None = None,
        time: DaskColumn | None = None,
        X_val: DaskFrame | None = None,
        y_val: DaskColumn | None = None,
        qid_val: DaskIds | None = None,
        sample_weight_val: DaskColumn | None = None,
        **unsupported: object,
    ) -> Self:
        """Train on the cluster. If anything fails, the ranker stays as it was.

        Each argument with a value for each row is a Dask Series, or the name of a column of the
        frame. A column that is named is not a feature. Query ids and groups may span columns, as a
        list of names or a Dask DataFrame.

        Parameters
        ----------
        X : dask.dataframe.DataFrame
            The features, with a row for each item of each query.
        y : str or dask.dataframe.Series, optional
            Each row's label. Higher is better. Leaving it out raises a ``ValueError``.
        qid : str or dask.dataframe.Series, optional
            Each row's query id. By default the ids are read from ``qid_column``.
        sample_weight : str or dask.dataframe.Series, optional
            Each row's weight, for LightGBM only. A query whose rows all weigh zero is dropped.
        groups : str or dask.dataframe.Series, optional
            A unit coarser than the query, such as a user, which the validation split keeps whole.
        time : str or dask.dataframe.Series, optional
            When each row happened, as in ``Ranker.fit``. By default it is ``time_column``.
        X_val : dask.dataframe.DataFrame, optional
            The features of a validation set, to use in place of ``validation_fraction``.
        y_val, qid_val, sample_weight_val : str or dask.dataframe.Series, optional
            The labels, query ids and weights of ``X_val``. By default each is read from the column
            whose name was given for ``X``.
        **unsupported : object
            Any other argument of ``Ranker.fit`` raises a ``ValueError``, unless it is None.

        Returns
        -------
        DaskRanker
            This ranker, fitted.
        """
        self._refuse_unsupported(unsupported)
        options = self._options()
        client = current_client()
        if time is None:
            time = self.time_column
        roles = Roles(self._ids(qid), y, sample_weight, groups, time)
        training = _with_roles(X, roles)
        validation = None
        if X_val is not None:
            validation_roles = Roles(
                qid=_given_or_named(qid_val, roles.qid),
                label=_given_or_named(y_val, roles.label),
                weight=_given_or_named(sample_weight_val, roles.weight),
            )
            validation = _with_roles(X_val, validation_roles)

        def fit_on_cluster() -> FitResult:
            rows = ClusterRows.of(client, training, options)
            data = ClusterData(rows, validation, is_weighted=training.has("weight"))
            return run_pipeline(options, data, self._other_labels)

        self._set_result(run_watched(client, fit_on_cluster))
        return self

    def predict(
        self, X: DaskFrame | Features, qid: Column | None = None, **unknown: object
    ) -> DaskSeries | np.ndarray:
        """Return a score for each row, in the order given.

        Parameters
        ----------
        X : dask.dataframe.DataFrame, array-like or data frame
            The rows to score, with the features that ``fit`` was given.
        qid : array-like, optional
            Each row's query id. The scores do not depend on it.
        **unknown : object
            Any other argument raises a ``TypeError`` that says what to write instead.

        Returns
        -------
        dask.dataframe.Series or ndarray
            A lazy Series for a Dask DataFrame, and an array for anything else.
        """
        self._refuse_unknown(DaskRanker.predict, unknown)
        if not is_frame(X):
            return super().predict(X, qid)
        self._check_fitted()
        self.schema_.locate(columns_of(example_rows(X)))  # A missing column raises now, not later.
        return lazy_scores(X, partial(Ranker.predict, self))

    def score(  # type: ignore[override]
        self,
        X: DaskFrame | Features,
        y: DaskColumn | Column | None = None,
        qid: DaskIds | Column | None = None,
        sample_weight: DaskColumn | Column | None = None,
    ) -> float:
        """Return the mean of ``metric_`` over the queries of all the workers.

        For a Dask DataFrame, each of the other arguments is a Dask Series or the name of a column.
        For any other ``X`` they are arrays, as in ``Ranker.score``.

        Parameters
        ----------
        X : dask.dataframe.DataFrame, array-like or data frame
            The rows to score, with the features that ``fit`` was given.
        y : str, dask.dataframe.Series or array-like, optional
            Each row's label. Leaving it out raises a ``ValueError``.
        qid : str, dask.dataframe.Series or array-like, optional
            Each row's query id. By default the ids are read from ``qid_column``.
        sample_weight : str, dask.dataframe.Series or array-like, optional
            Each row's weight. A query counts by the mean weight of its rows.

        Returns
        -------
        float
            The metric's mean. Higher is better, so a loss is negated.
        """
        if not is_frame(X):
            return super().score(X, y, qid, sample_weight)
        self._check_fitted()
        client = current_client()
        source = _with_roles(X, Roles(self._ids(qid), y, sample_weight))
        encoded = encode_frame(client, source, self.schema_)
        measure = cast(Metric, self._metric_for(labels_of(encoded)))
        return signed(measure, encoded.mean(self.model_, measure))

    def _ids(self, qid: DaskIds | None) -> DaskIds | None:
        return self.qid_column if qid is None else qid

    def _refuse_unsupported(self, arguments: dict[str, object]) -> None:
        """Raise for the arguments of ``Ranker.fit``, and the options, that need one machine."""
        unknown = {
            name: value for name, value in arguments.items() if name not in _ARGUMENTS_OF_RANKER_FIT
        }
        self._refuse_unknown(DaskRanker.fit, unknown)
        is_used = {name: value is not None for name, value in arguments.items()}
        is_used |= {
            "goals": self.goals is not None,
            "a function as objective": _is_plain_function(self.objective),
            "a function as eval_metric": _is_plain_function(self.eval_metric),
            "relative_features": bool(self.relative_features),
            'effort="best"': self.effort == "best",
            "callbacks": self.callbacks is not None,
            "device": self.device not in (None, "cpu"),
            "sample": self.sample not in (None, 1),
            "propensities": self.propensities is not None,
            "the linear backend": self.backend == "linear",
        }
        for name, used in is_used.items():
            if used:
                raise ValueError(f"DaskRanker does not support {name}. Use Ranker, on one machine.")


def _is_plain_function(option: object) -> bool:
    return callable(option) and not isinstance(option, Value)


def _with_roles(X: DaskFrame, roles: Roles) -> FrameWithRoles:
    if not is_frame(X):
        raise TypeError("DaskRanker.fit takes a Dask DataFrame. For other data, use Ranker.")
    require_ids(roles.qid, "DaskRanker")
    return FrameWithRoles.of(X, roles)


def _given_or_named(given: DaskIds | None, of_training: DaskIds | None) -> DaskIds | None:
    """Return a validation argument, or else the column's name that training was given."""
    if given is None and isinstance(of_training, str | list | tuple):
        return of_training
    return given
