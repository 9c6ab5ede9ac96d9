"""Encode and train on rows that stay on the workers of a Dask cluster."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Self, TypeVar

import numpy as np

from boostrank.core.queries import Queries
from boostrank.estimators.features import role_columns
from boostrank.estimators.features.columns import Columns, columns_of
from boostrank.estimators.features.schema import Exclusion, Schema
from boostrank.estimators.training.datasets.weights import WeightScale
from boostrank.estimators.training.label_scale import label_digest
from boostrank.estimators.training.matrices import encode
from boostrank.estimators.training.options import Options
from boostrank.estimators.training.plan import Plan, SetsSummary
from boostrank.estimators.training.result import Trained
from boostrank.estimators.training.survey import Survey
from boostrank.estimators.training.text.encodings import with_cluster_encodings
from boostrank.estimators.training.value_loss import ValueLoss
from boostrank.hosts.contract import Encoded, TreeModel
from boostrank.hosts.dask.cluster import Client
from boostrank.hosts.dask.encoded import EncodedPartitions
from boostrank.hosts.dask.frames import FrameWithRoles
from boostrank.hosts.dask.partitions import HashRange, Partition, Partitions
from boostrank.hosts.dask.training import ClusterTraining, train
from boostrank.hosts.monitor import EarlyStopping
from boostrank.objectives.base import Objective

T = TypeVar("T")

_CONTENT_OF_ROLE = {
    "qid": role_columns.IDS,
    "label": role_columns.LABELS,
    "weight": "weights",
    "group": "groups",
}


@dataclass(frozen=True)
class ClusterRows:
    """The training rows. To a survey, each partition is a part."""

    partitions: Partitions
    columns: Columns
    not_features: dict[int, Exclusion]
    id_column: int | None

    @classmethod
    def of(cls, client: Client, source: FrameWithRoles, qid_column: str | int | None) -> Self:
        """Compute the frame, and find the columns that hold a role."""
        partitions = _weighted_partitions(client, source)
        if source.has("group"):
            partitions.gather(Partition.check_groups)
        names = list(source.example.columns)
        id_column = None
        not_features = {}
        if qid_column in names:
            id_column = names.index(qid_column)
            not_features[id_column] = Exclusion(role_columns.IDS, is_named=True)
        # A Series' name alone is not enough, since it survives arithmetic.
        equal_by_part = partitions.gather(partial(_roles_equal_to_namesakes, source.namesakes))
        column_of_role = dict(source.named_columns)
        for role, index in source.namesakes.items():
            if all(role in equal for equal in equal_by_part):
                column_of_role[role] = index
        for role, index in column_of_role.items():
            not_features[index] = Exclusion(_CONTENT_OF_ROLE[role], is_named=True)
        return cls(partitions, columns_of(source.example), not_features, id_column)

    def map_parts(self, function: Callable[[Columns, Queries], T]) -> list[T]:
        """Return the function's result for each partition."""
        return self.partitions.gather(
            lambda partition: function(columns_of(partition.X), partition.queries())
        )


@dataclass(frozen=True)
class ClusterSets:
    """The training set, and the validation set if there is one."""

    training: EncodedPartitions
    validation: EncodedPartitions | None
    survey: Survey
    is_weighted: bool

    def summary(self) -> SetsSummary:
        """Return what a plan needs to know of the sets."""
        validation = self.validation
        return SetsSummary(
            n_validation_queries=0 if validation is None else validation.n_queries,
            validation_labels=np.zeros(0) if validation is None else labels_of(validation),
            has_only_pairs=False,
            training=None,
            runs_every_round=True,
        )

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
        return Trained(model, scores, round_seconds=[], propensities=None)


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
        validation = None
        if fraction > 0:
            training = partitions.encoded(encode_part, only=HashRange(fraction, 1, options.seed))
            validation = partitions.encoded(encode_part, only=HashRange(0, fraction, options.seed))
        else:
            training = partitions.encoded(encode_part)
        if self.validation is not None:
            validation = encode_frame(partitions.client, self.validation, schema)
        return ClusterSets(training, validation, replace(survey, schema=schema), self.is_weighted)


def encode_frame(client: Client, source: FrameWithRoles, schema: Schema) -> EncodedPartitions:
    """Encode all of a frame's queries, to be scored."""
    return _weighted_partitions(client, source).encoded(partial(_encode_partition, schema))


def labels_of(encoded: EncodedPartitions) -> np.ndarray:
    """Return a `label_digest` of all the parts."""
    return np.concatenate(encoded.gather(lambda part: label_digest(part.queries.labels)))


def _weighted_partitions(client: Client, source: FrameWithRoles) -> Partitions:
    """Return the partitions, with any weights normalised as they are on one machine."""
    partitions = Partitions.of(client, source)
    if not source.has("weight"):
        return partitions
    scales = partitions.gather(lambda partition: WeightScale.of(partition.given_weights()))
    return partitions.reweighted(WeightScale.of_parts(scales).normalised)


def _roles_equal_to_namesakes(namesakes: Mapping[str, int], partition: Partition) -> set[str]:
    columns = columns_of(partition.X)
    return {
        role
        for role, index in namesakes.items()
        if role_columns.same_values(columns.values(index), partition.values(role))
    }


def _encode_partition(schema: Schema, partition: Partition) -> Encoded:
    columns = columns_of(partition.X)
    (encoded,) = encode(schema, columns, [partition.queries()], np.float32, relative=False)
    return encoded


def _validated(
    model: TreeModel, validation: EncodedPartitions, plan: Plan
) -> tuple[TreeModel, list[float]]:
    """Return the model and its scores by round, as if training had stopped when it should."""
    scores = validation.mean_by_round(model, plan.metric)
    if plan.patience is None:
        return model, scores
    losses = None
    if plan.stops_by_loss:
        losses = validation.mean_by_round(model, ValueLoss(plan.objective, raw_scores=True))
    stopping = EarlyStopping(plan.patience)
    seen = []
    for index, score in enumerate(scores):
        seen.append(score)
        if stopping.record(score, None if losses is None else losses[index]):
            break
    return model.cut(stopping.best_round), seen
