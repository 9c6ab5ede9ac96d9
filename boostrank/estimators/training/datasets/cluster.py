"""Encode and train on rows that stay on the workers of a Dask cluster."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Self, TypeVar, cast

import numpy as np
import pandas as pd

from boostrank.core.queries import Queries
from boostrank.core.tabular.splits import SplitUnits, end_of_training, hashed_places
from boostrank.core.tabular.times import time_ranks
from boostrank.estimators.features import role_columns
from boostrank.estimators.features.columns import Columns, columns_of, listed_id_columns
from boostrank.estimators.features.schema import Exclusion, Schema
from boostrank.estimators.training.datasets.weights import WeightScale
from boostrank.estimators.training.label_scale import label_digest
from boostrank.estimators.training.matrices import encode_queries
from boostrank.estimators.training.measures.readings import signed
from boostrank.estimators.training.options import Options
from boostrank.estimators.training.plan import Plan, SetsSummary
from boostrank.estimators.training.result import Trained
from boostrank.estimators.training.survey import Survey
from boostrank.estimators.training.text.encodings import blank_dropped, with_cluster_encodings
from boostrank.estimators.training.value_loss import ValueLoss
from boostrank.hosts.contract import Encoded, TreeModel
from boostrank.hosts.dask.cluster import Client
from boostrank.hosts.dask.encoded import EncodedPartitions
from boostrank.hosts.dask.frames import FrameWithRoles, Source
from boostrank.hosts.dask.partitions import HeldOut, Partition, Partitions
from boostrank.hosts.dask.training import ClusterTraining, train
from boostrank.metrics.metric import Metric
from boostrank.objectives.base import Objective

T = TypeVar("T")

_CONTENT_OF_ROLE = {
    "qid": role_columns.IDS,
    "label": role_columns.LABELS,
    "weight": "weights",
    "group": "groups",
    "time": role_columns.TIMES,
}


@dataclass(frozen=True)
class ClusterRows:
    """The training rows. To a survey, each partition is a part."""

    partitions: Partitions
    columns: Columns
    not_features: dict[int, Exclusion]
    reserved_columns: set[int]
    has_time: bool

    @classmethod
    def of(cls, client: Client, source: FrameWithRoles, options: Options) -> Self:
        """Compute the frame, and find the columns that hold a role."""
        partitions = _weighted_partitions(client, source)
        if source.has("group"):
            partitions.gather(Partition.check_groups)
        if source.has("time"):
            partitions.gather(Partition.check_times)
        names = list(source.example.columns)
        id_names = listed_id_columns(options.qid_column)
        reserved = role_columns.reserved_columns(
            qid_indices=[names.index(name) for name in id_names if name in names],
            time_index=names.index(options.time_column) if options.time_column in names else None,
        )
        not_features = dict(reserved)
        # A Series' name alone is not enough, since it survives arithmetic.
        equal_by_part = partitions.gather(partial(_equal_to_namesakes, source.namesakes))
        sources = dict(source.named_columns)
        for added, namesake in source.namesakes.items():
            if all(added in equal for equal in equal_by_part):
                sources[added] = namesake
        for role, index in sources.values():
            not_features[index] = Exclusion(_CONTENT_OF_ROLE[role], is_named=True)
        columns = columns_of(source.example)
        return cls(partitions, columns, not_features, set(reserved), source.has("time"))

    def map_parts(self, function: Callable[[Columns, Queries], T]) -> list[T]:
        """Return the function's result for each partition."""
        return self.partitions.gather(
            lambda partition: function(columns_of(partition.X), partition.queries())
        )

    def hold_out(self, fraction: float, seed: int) -> HeldOut:
        """Return what marks the groups or queries to validate on: the latest, or random ones."""
        if not self.has_time:
            return partial(_by_hash, fraction, seed)
        ends = pd.concat(self.partitions.gather(Partition.ends))
        rng = np.random.RandomState(seed)
        times = time_ranks(ends)
        is_held_out = SplitUnits(ends.index).hold_out_validation(fraction, times, rng)
        end = end_of_training(times[is_held_out], times[~is_held_out], fraction)
        end_time = ends.iloc[np.argmax(times == end)]
        return partial(_by_time, ends.index[is_held_out].unique(), end_time)


@dataclass(frozen=True)
class ClusterSets:
    """The training set, and the validation set if there is one."""

    training: EncodedPartitions
    validation: EncodedPartitions | None
    survey: Survey
    is_weighted: bool
    split_partitions: Partitions | None  # All the rows, if the validation set was taken from them.

    def summary(self) -> SetsSummary:
        """Return what a plan needs to know of the sets."""
        validation = self.validation
        return SetsSummary(
            n_validation_queries=0 if validation is None else validation.n_queries,
            n_ordered_queries=0 if validation is None else _count_ordered(validation),
            validation_labels=np.zeros(0) if validation is None else labels_of(validation),
            has_only_pairs=False,
            training=None,
            runs_every_round=True,
            n_training_queries=self.training.n_queries,
            n_queries=self.survey.size.n_queries,
            is_held_out=self.split_partitions is not None,
        )

    def rejoined(self) -> Self:
        """Return every query as one training set."""
        assert self.split_partitions is not None
        training = self.split_partitions.encoded(partial(_encode_partition, self.survey.schema))
        return replace(self, training=training, validation=None, split_partitions=None)

    def train(self, plan: Plan) -> Trained:
        """Have the host train for all the rounds, and cut the model to the best one."""
        settings = plan.settings
        if isinstance(settings.objective, Objective):
            # Each worker would otherwise scale the labels by its own.
            objective = settings.objective.given_totals(self.survey.totals)
            settings = replace(settings, objective=objective)
        n_features = len(self.survey.schema.names)
        training = ClusterTraining(settings, self.training, n_features, self.is_weighted)
        model = train(plan.options.backend, training)
        scores: list[float] = []
        if self.validation is not None:
            model, scores = _validated(model, self.validation, plan)
        return Trained(
            model,
            validation_scores={plan.metric.name: scores} if scores else {},
            round_seconds=[],
            propensities=None,
            best_round=model.n_rounds,
            n_rounds_run=len(scores),
        )


@dataclass(frozen=True)
class ClusterData:
    """The arguments of ``DaskRanker.fit``. The validation set is computed as it is encoded."""

    rows: ClusterRows
    validation: FrameWithRoles | None
    is_weighted: bool

    @property
    def has_validation(self) -> bool:
        """Whether ``X_val`` was given."""
        return self.validation is not None

    def encode(self, survey: Survey, fraction: float, options: Options) -> ClusterSets:
        """Encode the sets, holding out a ``fraction`` of the queries if there is no ``X_val``."""
        partitions = self.rows.partitions
        schema = with_cluster_encodings(survey.schema, options, survey.size.n_queries)
        encode_part = partial(_encode_partition, schema)
        survey = replace(survey, schema=schema)
        if fraction > 0:
            marks = self.rows.hold_out(fraction, options.seed)
            training, held_out = partitions.split(encode_part, marks)
            return ClusterSets(training, held_out, survey, self.is_weighted, partitions)
        validation = None
        if self.validation is not None:
            validation = encode_frame(partitions.client, self.validation, schema)
        training = partitions.encoded(encode_part)
        return ClusterSets(training, validation, survey, self.is_weighted, split_partitions=None)


def encode_frame(client: Client, source: FrameWithRoles, schema: Schema) -> EncodedPartitions:
    """Encode all of a frame's queries, to be scored."""
    return _weighted_partitions(client, source).encoded(partial(_encode_partition, schema))


def labels_of(encoded: EncodedPartitions) -> np.ndarray:
    """Return a `label_digest` of all the parts."""
    return np.concatenate(encoded.gather(lambda part: label_digest(part.queries.labels)))


def _count_ordered(encoded: EncodedPartitions) -> int:
    return sum(encoded.gather(lambda part: part.queries.count_ordered()))


def _weighted_partitions(client: Client, source: FrameWithRoles) -> Partitions:
    """Return the partitions, with any weights normalised as they are on one machine."""
    partitions = Partitions.of(client, source)
    if not source.has("weight"):
        return partitions
    scales = partitions.gather(lambda partition: WeightScale.of(partition.given_weights()))
    return partitions.reweighted(WeightScale.of_parts(scales).normalised)


def _equal_to_namesakes(namesakes: Mapping[str, Source], partition: Partition) -> set[str]:
    columns = columns_of(partition.X)
    return {
        added
        for added, (_, index) in namesakes.items()
        if role_columns.same_values(columns.values(index), partition.rows[added])
    }


def _by_hash(fraction: float, seed: int, partition: Partition) -> tuple[np.ndarray, np.ndarray]:
    """Hashes lie evenly between 0 and 1, so each worker holds out its share without the others."""
    is_held_out = hashed_places(partition.units, seed) < fraction
    return is_held_out, ~is_held_out


def _by_time(
    held_out: pd.Index, end: object, partition: Partition
) -> tuple[np.ndarray, np.ndarray]:
    """Validate on these units from the ``end`` of training, and train on the others up to it."""
    is_held_out = partition.units.isin(held_out)
    times = partition.query_times()
    return is_held_out & (times >= end).to_numpy(bool), ~is_held_out & (times <= end).to_numpy(bool)


def _encode_partition(schema: Schema, partition: Partition) -> Encoded:
    queries = partition.queries()
    X = encode_queries(schema, columns_of(partition.X), queries, np.float32, relative=False)
    blank_dropped(schema, X, is_linear=False)
    return Encoded(X, queries)


def _validated(
    model: TreeModel, validation: EncodedPartitions, plan: Plan
) -> tuple[TreeModel, list[float]]:
    """Return the model and its scores by round, as if training had stopped when it should."""
    scores = validation.mean_by_round(model, cast(Metric, plan.metric))
    stopping = plan.early_stopping()
    if stopping is None:
        return model, scores
    losses = None
    if plan.stops_by_loss:
        losses = validation.mean_by_round(model, ValueLoss(plan.objective, raw_scores=True))
    seen = []
    for index, score in enumerate(scores):
        seen.append(score)
        if stopping.record(signed(plan.metric, score), None if losses is None else losses[index]):
            break
    return model.cut(stopping.best_round), seen
