"""Read the training rows to learn their size, their labels and which columns are features.

The rows come in parts that hold whole queries: one in this process, or many on a cluster. Each
part gives a small summary, so the features are chosen alike wherever the rows are.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol, TypeAlias, TypeVar

import numpy as np

from boostrank.core.queries import Queries
from boostrank.estimators.features import role_columns
from boostrank.estimators.features.columns import Columns
from boostrank.estimators.features.leaks import (
    Evidence,
    gather_evidence,
    listed_columns,
    refuse_leaks,
)
from boostrank.estimators.features.schema import DROP, Exclusion, Schema, Summary
from boostrank.estimators.training.defaults import Size
from boostrank.estimators.training.label_scale import label_digest
from boostrank.estimators.training.options import Options
from boostrank.estimators.training.text.encodings import with_dropped_on_request
from boostrank.estimators.training.value_loss import promises_values
from boostrank.objectives.base import LabelTotals
from boostrank.objectives.goals.amounts import effective_count
from boostrank.objectives.goals.labels import GoalWeights, each_labelling

T = TypeVar("T")
_GoalEvidence: TypeAlias = dict[str | None, Evidence]  # A fit without goals has only None.


class TrainingRows(Protocol):
    """The rows that ``fit`` was given to learn from, before any are held out."""

    @property
    def columns(self) -> Columns:
        """The columns of ``X``. On a cluster, only their names and types are real."""

    @property
    def not_features(self) -> dict[int, Exclusion]:
        """The columns that the user pointed at as labels, ids and the like."""

    @property
    def reserved_columns(self) -> set[int]:
        """The indices of ``qid_column`` and ``time_column``, which nothing can make features."""

    def map_parts(self, function: Callable[[Columns, Queries], T]) -> list[T]:
        """Return the function's result for each part."""


@dataclass(frozen=True)
class Survey:
    """What the training rows hold."""

    schema: Schema
    totals: LabelTotals
    labels: np.ndarray  # A `label_digest`.
    learns_order: bool  # Whether the objective learns from the order within queries, not values.
    is_continued: bool  # Whether the schema is that of a model which training adds rounds to.

    @property
    def size(self) -> Size:
        """The numbers that the default settings depend on."""
        n_features = len(self.schema.names) - len(self.schema.text_features(DROP))
        useful_share = self.totals.ordered_share if self.learns_order else 1.0
        return Size(int(self.totals.n_queries), int(self.totals.n_rows), n_features, useful_share)


def survey_rows(rows: TrainingRows, options: Options, earlier: Schema | None) -> Survey:
    """Choose the features, or keep the ``earlier`` ones of a model that training continues.

    Raises if a feature gives the labels away.
    """
    summaries = rows.map_parts(partial(_summarise_labels, options.goals))
    totals_of_parts, digests = zip(*summaries, strict=True)
    totals = LabelTotals(*np.sum(totals_of_parts, axis=0))
    labels = np.concatenate(digests)
    if earlier is None:
        excluded = _excluded_columns(rows, totals, labels, options.allow_perfect_features)
        if options.goals is not None:
            rows.map_parts(partial(role_columns.refuse_dropped_goals, options.goals, excluded))
        outline = with_dropped_on_request(Schema.outline(rows.columns, excluded), options)
        schema, evidence = _learn_schema(rows, outline)
    else:
        schema = earlier.extended(rows.columns)
        evidence = rows.map_parts(partial(_evidence_by_goal, schema))
    for goal in evidence[0]:
        parts = [by_goal[goal] for by_goal in evidence]
        refuse_leaks(schema, parts, options.allow_perfect_features, goal)
    learns_order = not promises_values(options.objective)
    return Survey(schema, totals, labels, learns_order, is_continued=earlier is not None)


def _summarise_labels(
    goals: GoalWeights | None, _: Columns, queries: Queries
) -> tuple[LabelTotals, np.ndarray]:
    totals = LabelTotals.of(queries)
    if goals is not None:  # A rare goal leaves less to learn from, and so wants smaller trees.
        totals = totals._replace(n_ordered_queries=effective_count(queries, goals))
    return totals, label_digest(queries.labels)


def _excluded_columns(
    rows: TrainingRows,
    totals: LabelTotals,
    labels: np.ndarray,
    allow_perfect_features: bool | Sequence[str | int],
) -> dict[int, Exclusion]:
    """Add to the columns that the user pointed at those that copy the labels, ids or positions."""
    copies, *copies_in_other_parts = rows.map_parts(role_columns.copies)
    for other in copies_in_other_parts:
        copies = {role: indices & other[role] for role, indices in copies.items()}
    return role_columns.with_copies(
        rows.not_features,
        copies,
        width=rows.columns.width,
        n_rows=int(totals.n_rows),
        n_queries=int(totals.n_queries),
        labels_vary=bool(np.ptp(labels) > 0),
        kept=listed_columns(allow_perfect_features, rows.columns) - rows.reserved_columns,
    )


def _learn_schema(rows: TrainingRows, outline: Schema) -> tuple[Schema, Sequence[_GoalEvidence]]:
    """Return the schema, and each part's evidence of leaks, from one pass over the parts."""
    summaries, evidence = zip(*rows.map_parts(partial(_read_features, outline)), strict=True)
    return outline.completed(summaries, rows.columns), evidence


def _read_features(
    outline: Schema, columns: Columns, queries: Queries
) -> tuple[Summary, _GoalEvidence]:
    return outline.summarise(columns), _evidence_by_goal(outline, columns, queries)


def _evidence_by_goal(schema: Schema, columns: Columns, queries: Queries) -> _GoalEvidence:
    goals = each_labelling(queries).items()
    return {goal: gather_evidence(schema, columns, labelled) for goal, labelled in goals}
