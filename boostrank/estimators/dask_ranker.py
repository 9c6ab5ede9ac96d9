"""`Ranker` for data that lives on a Dask cluster."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from boostrank.core.queries import Queries
from boostrank.core.threads import Threads
from boostrank.estimators import defaults
from boostrank.estimators.columns import columns_of, require_ids
from boostrank.estimators.fit_data import Encoded, encode
from boostrank.estimators.fitting import Fit
from boostrank.estimators.ranker import Ranker
from boostrank.estimators.schema import Schema
from boostrank.estimators.validation import validation_metric
from boostrank.hosts import dask as cluster
from boostrank.hosts.monitor import Monitor
from boostrank.metrics.metric import Metric
from boostrank.objectives.base import LabelTotals, Objective, Request

_QID, _LABEL, _WEIGHT, _GROUP = _ROLES = ("__qid__", "__label__", "__weight__", "__group__")


class DaskRanker(Ranker):
    """A `Ranker` that trains on a Dask DataFrame, on the current client's cluster.

    Rows may be in any order and partitioning, and never gather on the client. It takes the same
    parameters and saves the same file. Positions, pairs, ``relative_features``, ``init_model``,
    ``callbacks`` and the linear backend are refused. Early stopping cuts the model to the same
    round as on one machine, but only after all ``n_estimators`` rounds have run.
    """

    def fit(  # type: ignore[override]
        self,
        X: Any,
        y: Any = None,
        qid: Any = None,
        *,
        sample_weight: Any = None,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        qid_val: Any = None,
        sample_weight_val: Any = None,
        **unsupported: Any,
    ) -> Self:
        """Train. Each per-row argument is the name of a column of ``X``, or a Dask Series.

        A name applies to ``X_val`` too, unless its ``_val`` twin is given.
        """
        fit, client = Fit(self), cluster.current_client()
        options = {
            "relative_features": self.relative_features or None,
            "callbacks": self.callbacks,
            "propensities": self.propensities,
        }
        refused = [name for name, value in (unsupported | options).items() if value is not None]
        if refused or fit.backend == "linear":
            raise ValueError(
                f"DaskRanker does not support {(refused or ['the linear backend'])[0]}. Use "
                "Ranker, on one machine."
            )
        given = [self.qid_column if qid is None else qid, y, sample_weight]
        frame, features = _with_roles(X, [*given, groups], self.qid_column)
        held = None
        if X_val is not None:
            twins = zip((qid_val, y_val, sample_weight_val), given, strict=True)
            roles = [
                own if own is not None or not isinstance(name, str) else name for own, name in twins
            ]
            held = _with_roles(X_val, roles, self.qid_column)[0]
        self.__dict__.update(
            cluster.watched(client, lambda: _train(client, fit, frame, features, held))
        )
        return self

    def predict(self, X: Any, qid: Any = None, **unknown: object) -> Any:
        """Return a lazy Series for a Dask DataFrame, and an array for anything else."""
        self._refuse_unknown(DaskRanker.predict, unknown)
        if not cluster.is_frame(X):
            return super().predict(X, qid)
        self._check_fitted()
        self.schema_.locate(columns_of(X._meta_nonempty))
        return X.map_partitions(partial(_predict, ranker=self), meta=("score", "f8"))

    def score(self, X: Any, y: Any = None, qid: Any = None, sample_weight: Any = None) -> float:  # type: ignore[override]
        """Return NDCG@10 over all workers' queries. The arguments are as in `fit`."""
        if not cluster.is_frame(X):
            return super().score(X, y, qid, sample_weight)
        self._check_fitted()
        client, roles = (
            cluster.current_client(),
            [self.qid_column if qid is None else qid, y, sample_weight],
        )
        frames = _whole_queries(client, _with_roles(X, roles, self.qid_column)[0])
        parts = _encoded_parts(client, frames, self.schema_)
        return float(
            _staged_means(client, parts, self.model_, self._score_metric("ndcg@10"), False)[0]
        )


class _Survey(NamedTuple):
    """What one partition tells the client."""

    totals: LabelTotals
    lowest: float
    highest: float
    vocabularies: dict[int, list[str]]


def _with_roles(X: Any, roles: list[Any], qid_column: Any) -> tuple[Any, list[str]]:
    """Return the frame with a column for each role, and the names of its features."""
    if not cluster.is_frame(X):
        raise TypeError("DaskRanker.fit takes a Dask DataFrame. For other data, use Ranker.")
    require_ids(roles[0], "DaskRanker")
    columns, taken = {}, {qid_column}
    for role, given in zip(_ROLES, roles, strict=False):
        if given is None and role != _LABEL:
            continue
        if not (given in X.columns if isinstance(given, str) else hasattr(given, "dask")):
            raise ValueError(
                f"The {role.strip('_')} must be a column's name or a Dask Series, not "
                f"{given!r:.60}."
            )
        columns[role] = X[given] if isinstance(given, str) else given
        taken.add(columns[role].name)
    return X.assign(**columns), [name for name in X.columns if name not in taken]


def _train(client: Any, fit: Fit, frame: Any, features: list[str], held: Any) -> dict[str, Any]:
    frames = _whole_queries(
        client, frame[[*features, *(role for role in _ROLES if role in frame.columns)]]
    )
    schema = Schema.learn(columns_of(frame[features]._meta_nonempty), ())
    schema = replace(schema, vocabularies={feature: [] for feature in schema.vocabularies})
    surveys = client.gather(client.map(_survey, frames, schema=schema))
    vocabularies = {
        f: sorted({v for s in surveys for v in s.vocabularies[f]}) for f in schema.vocabularies
    }
    schema = replace(schema, vocabularies=vocabularies)
    totals = LabelTotals(*np.sum([survey.totals for survey in surveys], axis=0))
    size = defaults.Size(int(totals.n_queries), int(totals.n_rows), len(features))
    lowest, highest = min(s.lowest for s in surveys), max(s.highest for s in surveys)

    fraction = 0.0 if held is not None else fit.validation_fraction(size)
    train = _encoded_parts(client, frames, schema, (fraction, 1.0), fit.seed)
    valid = _encoded_parts(client, frames, schema, (0.0, fraction), fit.seed) if fraction else []
    if held is not None:
        valid = _encoded_parts(client, _whole_queries(client, held), schema)
    patience = fit.patience(sum(part.n_queries for part in valid))
    told = fit.settings(schema, size, highest, patience is not None)
    # Every round is paid for, so the default is the length used without early stopping.
    told = replace(told, common=fit.settings(schema, size, highest, False).common)
    if isinstance(told.objective, Objective):
        told = replace(told, objective=told.objective.given_totals(totals))
        # An error inside the host's training would leave the other workers waiting.
        client.gather(
            [
                client.submit(_try_objective, part.future, told.objective, told.n_outputs)
                for part in train
            ]
        )
    model = cluster.train(client, fit.backend, told, train, len(features), _WEIGHT in frame.columns)

    measure = validation_metric(fit.ranker.eval_metric, fit.objective, lowest, highest)
    monitor = Monitor(measure.name, measure.mean, patience, 0, False)  # type: ignore[arg-type]
    for value in _staged_means(client, valid, model, measure, True) if valid else ():
        if monitor.end_round(value):
            break
    model = model.cut(monitor.rounds_to_keep) if patience else model
    return fit.results(schema, told, model, monitor) | {"round_seconds_": []}


def _whole_queries(client: Any, frame: Any) -> list[Any]:
    """Return futures of the non-empty partitions, after moving each query onto one."""
    shuffled = frame.shuffle(
        on=_QID, npartitions=max(frame.npartitions, 2 * len(client.nthreads()))
    )
    futures = client.compute(shuffled.to_delayed())
    lengths = client.gather(client.map(len, futures))
    if not any(lengths):
        raise ValueError("X has no rows.")
    return [future for future, length in zip(futures, lengths, strict=True) if length]


def _queries(frame: pd.DataFrame) -> Queries:
    return Queries.build(frame[_LABEL], qid=frame[_QID], weight=frame.get(_WEIGHT))


def _survey(frame: pd.DataFrame, schema: Schema) -> _Survey:
    queries = _queries(frame)
    if _GROUP in frame:
        queries.one_per_query(queries.arrange(pd.factorize(frame[_GROUP])[0]), "groups")
    vocabularies = schema.extended(columns_of(frame)).vocabularies
    return _Survey(
        LabelTotals.of(queries), queries.labels.min(), queries.labels.max(), vocabularies
    )


def _encoded_parts(
    client: Any,
    frames: list[Any],
    schema: Schema,
    band: tuple[float, float] = (0.0, 1.0),
    seed: int = 0,
) -> list[cluster.Part]:
    """Encode the queries whose lot, a hash between 0 and 1, falls in a band."""
    futures = client.map(_encode, frames, schema=schema, band=band, seed=seed)
    sizes = client.gather(
        client.map(lambda part: part and (part.queries.n_rows, len(part.queries)), futures)
    )
    if not any(sizes):
        raise ValueError("There are too few queries or groups to hold some out. Pass X_val.")
    return [
        cluster.Part(future, *size) for future, size in zip(futures, sizes, strict=True) if size
    ]


def _encode(
    frame: pd.DataFrame, schema: Schema, band: tuple[float, float], seed: int
) -> Encoded | None:
    if band != (0.0, 1.0):
        hashes = pd.util.hash_pandas_object(frame.get(_GROUP, frame[_QID]), index=False).to_numpy()
        lots = (pd.util.hash_array(hashes + np.uint64(seed)) >> np.uint64(11)) * 2.0**-53
        frame = frame[(band[0] <= lots) & (lots < band[1])]
    return (
        encode(schema, columns_of(frame), [_queries(frame)], np.float32, False)[0]
        if len(frame)
        else None
    )


def _try_objective(part: Encoded, objective: Objective, n_outputs: int) -> None:
    shape = (part.queries.n_rows, n_outputs)[: objective.score_dimensions]
    objective.terms(Request(part.queries, np.zeros(shape), Threads(1)))


def _staged_means(
    client: Any, parts: list[cluster.Part], model: Any, measure: Metric, every_round: bool
) -> np.ndarray:
    """Return the metric over all parts, after every round or after the last."""
    shared = client.scatter(model, hash=False)
    futures = [
        client.submit(_staged_sums, part.future, shared, measure, every_round) for part in parts
    ]
    sums, weights = np.sum(client.gather(futures), axis=0).T
    return measure.divide(sums, weights[0])


def _staged_sums(
    part: Encoded, model: Any, measure: Metric, every_round: bool
) -> list[tuple[float, float]]:
    stages = model.stages(part.X) if every_round else [model.predict(part.X, Threads().count)]
    return [measure.sums(part.queries, scores) for scores in stages]


def _predict(frame: pd.DataFrame, ranker: Ranker) -> pd.Series:
    scores = Ranker.predict(ranker, frame) if len(frame) else np.zeros(0)
    return pd.Series(scores, frame.index, name="score")
