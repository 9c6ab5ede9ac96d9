"""Turn a Dask DataFrame into encoded parts that hold whole queries, and stay on the workers."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from boostrank.core.checks import check_rows, finite_array
from boostrank.core.ids import number_ids
from boostrank.core.queries import Queries
from boostrank.estimators.features import role_columns
from boostrank.estimators.features.columns import columns_of, require_ids
from boostrank.estimators.features.leaks import (
    Evidence,
    gather_evidence,
    listed_columns,
    refuse_leaks,
)
from boostrank.estimators.features.schema import Exclusion, Schema, Summary
from boostrank.estimators.training.fit_data import Encoded, encode
from boostrank.estimators.training.label_scale import label_digest
from boostrank.hosts import dask as cluster
from boostrank.objectives.base import LabelTotals

_QID = "__qid__"
_LABEL = "__label__"
_WEIGHT = "__weight__"
_GROUP = "__group__"
_SCALED_WEIGHT = "__scaled_weight__"
_HOLDS = {_QID: role_columns.IDS, _LABEL: role_columns.LABELS, _WEIGHT: "weights", _GROUP: "groups"}
_ALL_QUERIES = (0.0, 1.0)


class Roles(NamedTuple):
    """The per-row arguments. Each is the name of a column, a Dask Series, or None."""

    qid: Any
    label: Any
    weight: Any = None
    group: Any = None


class Source(NamedTuple):
    """A user's frame, with a column added for each role."""

    frame: Any
    example: pd.DataFrame  # Made-up rows, with the user's own columns and types.
    not_features: dict[int, Exclusion]
    id_column: int | None
    namesakes: dict[str, int]  # For a role given as a Series, the column that has its name.

    @classmethod
    def of(cls, X: Any, roles: Roles, qid_column: str | int | None) -> "Source":
        """Check the roles. Nothing is computed yet."""
        if not cluster.is_frame(X):
            raise TypeError("DaskRanker.fit takes a Dask DataFrame. For other data, use Ranker.")
        require_ids(roles.qid, "DaskRanker")
        names = list(X.columns)
        not_features = {}
        id_column = None
        if qid_column in names:
            id_column = names.index(qid_column)
            not_features[id_column] = Exclusion(role_columns.IDS, is_named=True)
        added = {}
        namesakes = {}
        for role, given in zip(_HOLDS, roles, strict=True):
            if given is None and role != _LABEL:
                continue
            if isinstance(given, str) and given in names:
                added[role] = X[given]
                not_features[names.index(given)] = Exclusion(_HOLDS[role], is_named=True)
            elif hasattr(given, "dask") and hasattr(given, "to_frame"):
                added[role] = given
                if given.name in names:
                    namesakes[role] = names.index(given.name)
            else:
                raise ValueError(
                    f"The {role.strip('_')} must be a column's name or a Dask Series, not "
                    f"{given!r:.60}."
                )
        return cls(X.assign(**added), X._meta_nonempty, not_features, id_column, namesakes)

    @property
    def is_weighted(self) -> bool:
        return _WEIGHT in self.frame.columns

    def partitions(self, client: Any) -> list[Any]:
        """Return futures of the non-empty partitions, after moving each query onto one."""
        count = max(self.frame.npartitions, 2 * len(client.nthreads()))
        futures = client.compute(self.frame.shuffle(on=_QID, npartitions=count).to_delayed())
        futures = _non_empty(client, futures)
        if not futures:
            raise ValueError("X has no rows.")
        return _with_normalised_weights(client, futures) if self.is_weighted else futures


def _non_empty(client: Any, partitions: list[Any]) -> list[Any]:
    lengths = client.gather(client.map(len, partitions))
    return [future for future, length in zip(partitions, lengths, strict=True) if length]


def _with_normalised_weights(client: Any, partitions: list[Any]) -> list[Any]:
    """Drop the queries of weight zero, and scale the other weights to a mean of 1."""
    total, count = np.sum(client.gather(client.map(_positive_weights, partitions)), axis=0)
    if not count:
        raise ValueError("Every weight is zero. At least one must be positive.")
    return _non_empty(client, client.map(_reweighted, partitions, mean=total / count))


def _positive_weights(frame: pd.DataFrame) -> tuple[float, int]:
    weights = finite_array("Weights", frame[_WEIGHT])
    check_rows("Weights", weights, weights >= 0, "0 or more")
    return weights.sum(), int(np.count_nonzero(weights))


def _reweighted(frame: pd.DataFrame, mean: float) -> pd.DataFrame:
    # The hosts keep float32. Further digits would differ with the original scale.
    weights = (frame[_WEIGHT].to_numpy(np.float64) / mean).astype(np.float32)
    query, _ = number_ids(frame[_QID])
    has_weight = np.bincount(query, weights) > 0
    return frame.assign(**{_SCALED_WEIGHT: weights})[has_weight[query]]


def _queries(frame: pd.DataFrame) -> Queries:
    return Queries.build(frame[_LABEL], qid=frame[_QID], weight=frame.get(_SCALED_WEIGHT))


class Survey(NamedTuple):
    """What the client learns about the training rows."""

    schema: Schema
    totals: LabelTotals
    labels: np.ndarray  # A `label_digest`.


class _RoleSurvey(NamedTuple):
    """What one partition holds in its roles, and which columns hold the same."""

    totals: LabelTotals
    labels: np.ndarray
    equal_namesakes: set[str]  # The roles that equal the column of their name.
    copies: dict[str, set[int]]


def survey(client: Any, source: Source, partitions: list[Any], allow_perfect: object) -> Survey:
    """Choose the features as one machine would, raising if one gives the labels away."""
    example = columns_of(source.example)
    parts = client.gather(
        client.map(_survey_roles, partitions, width=example.width, namesakes=source.namesakes)
    )
    totals = LabelTotals(*np.sum([part.totals for part in parts], axis=0))
    labels = np.concatenate([part.labels for part in parts])
    named = dict(source.not_features)
    for role, index in source.namesakes.items():
        if all(role in part.equal_namesakes for part in parts):
            named[index] = Exclusion(_HOLDS[role], is_named=True)
    excluded = role_columns.with_copies(
        named,
        {role: set.intersection(*(p.copies[role] for p in parts)) for role in parts[0].copies},
        width=example.width,
        n_rows=int(totals.n_rows),
        n_queries=int(totals.n_queries),
        labels_vary=bool(np.ptp(labels) > 0),
        kept=listed_columns(allow_perfect, example) - {source.id_column},
    )
    outline = Schema.outline(example, excluded)
    found = client.gather(client.map(_survey_features, partitions, outline=outline))
    schema = outline.completed([summary for summary, _ in found], example)
    refuse_leaks(schema, [evidence for _, evidence in found], allow_perfect)
    return Survey(schema, totals, labels)


def _survey_roles(frame: pd.DataFrame, width: int, namesakes: Mapping[str, int]) -> _RoleSurvey:
    queries = _queries(frame)
    if _GROUP in frame:
        queries.one_per_query(queries.arrange(number_ids(frame[_GROUP], "groups")[0]), "groups")
    columns = columns_of(frame.iloc[:, :width])
    equal_namesakes = {
        role
        for role, index in namesakes.items()
        if role_columns.same_values(columns.values(index), frame[role])
    }
    copies = role_columns.copies(columns, queries)
    return _RoleSurvey(
        LabelTotals.of(queries), label_digest(queries.labels), equal_namesakes, copies
    )


def _survey_features(frame: pd.DataFrame, outline: Schema) -> tuple[Summary, Evidence]:
    columns = columns_of(frame)
    return outline.summarise(columns), gather_evidence(outline, columns, _queries(frame))


def encoded_parts(
    client: Any,
    partitions: list[Any],
    schema: Schema,
    band: tuple[float, float] = _ALL_QUERIES,
    seed: int = 0,
) -> list[cluster.Part]:
    """Encode the queries whose hash, a number between 0 and 1, falls in a band."""
    futures = client.map(_encode, partitions, schema=schema, band=band, seed=seed)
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
    if band != _ALL_QUERIES:
        hashes = pd.util.hash_pandas_object(frame.get(_GROUP, frame[_QID]), index=False).to_numpy()
        shares = (pd.util.hash_array(hashes + np.uint64(seed)) >> np.uint64(11)) * 2.0**-53
        frame = frame[(band[0] <= shares) & (shares < band[1])]
    if not len(frame):
        return None
    return encode(schema, columns_of(frame), [_queries(frame)], np.float32, False)[0]


def labels_of(client: Any, parts: list[cluster.Part]) -> np.ndarray:
    """Return a `label_digest` of encoded parts."""
    futures = [part.future for part in parts]
    digests = client.gather(client.map(lambda part: label_digest(part.queries.labels), futures))
    return np.concatenate([[], *digests])
