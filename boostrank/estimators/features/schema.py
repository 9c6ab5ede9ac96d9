"""Which columns a model reads, and how they become a matrix of numbers."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from boostrank.estimators.features import column_order, precision
from boostrank.estimators.features.categories import Vocabulary, as_text, refuse_numbers_as_text
from boostrank.estimators.features.columns import (
    Columns,
    DeviceColumns,
    column_name,
    infinity_error,
)

_CELLS_AT_ONCE = 1 << 19


class Exclusion(NamedTuple):
    """Why a column is not a feature."""

    role: str  # What it holds, such as "labels".
    is_named: bool  # Whether the user pointed at it by its name, or it was found by its values.


class Summary(NamedTuple):
    """What some training rows hold, by feature. Each part of a dataset gives its own."""

    n_rows: int
    categories: dict[int, Counter[str]]  # With the number of rows of each.
    samples: dict[int, np.ndarray]  # Of the features that float32 may blur.
    deciles: list[list[float]]


@dataclass(frozen=True)
class Schema:
    """A model's features: found by name if it was fitted on a data frame, or else by index."""

    names: list[str]
    by_name: bool
    indices: list[int]
    input_width: int
    vocabularies: dict[int, list[str]]  # For each text feature, the value of each code.
    # The defaults below are what a model saved without these fields has always done.
    input_names: list[str] | None = None  # Every column given to fit, features or not.
    matches_spellings: bool = False  # Whether "Yes" finds the category "yes", and 2 finds "002".
    knots: dict[int, list[float]] = field(default_factory=dict)  # See precision.py.
    large: list[int] = field(default_factory=list)  # Features with more digits than float32.
    deciles: list[list[float]] = field(default_factory=list)  # Of each numeric feature.
    read_as: dict[str, Any] = field(default_factory=dict)  # How `boostrank train` read its file.
    left_out: dict[int, str] = field(default_factory=dict)  # Why each other column is no feature.
    # The kind of each left-out column that still has a number. See column_numbers.py.
    still_numbered: dict[int, str] = field(default_factory=dict)

    @classmethod
    def learn(cls, columns: Columns, excluded: Mapping[int, Exclusion] | None = None) -> Self:
        """Describe training data."""
        outline = cls.outline(columns, excluded or {})
        return outline.completed([outline.summarise(columns)], columns)

    @classmethod
    def outline(cls, columns: Columns, excluded: Mapping[int, Exclusion]) -> Self:
        """Describe training data by its columns' names and types alone."""
        indices = [index for index in range(columns.width) if index not in excluded]
        if not indices:
            raise ValueError("X has no feature columns.")
        for index in indices:
            if columns.kinds[index] not in ("number", "text"):
                raise ValueError(
                    f"Column {columns.label(index)} holds {columns.kinds[index]} values, which "
                    "cannot be a feature. Convert it to numbers or text, or drop it."
                )
        text = [feature for feature, index in enumerate(indices) if columns.kinds[index] == "text"]
        return cls(
            names=[column_name(columns.names, index) for index in indices],
            by_name=bool(columns.names),
            indices=indices,
            input_width=columns.width,
            vocabularies={feature: [] for feature in text},
            input_names=columns.names,
            matches_spellings=True,
            left_out={index: why.role for index, why in excluded.items()},
            still_numbered={
                index: columns.kinds[index] for index, why in excluded.items() if not why.is_named
            },
        )

    def summarise(self, columns: Columns) -> Summary:
        """Read what `completed` needs from some of the training rows."""
        sources = self.locate(columns)
        categories = {
            feature: _count_categories(columns, sources[feature]) for feature in self.vocabularies
        }
        feature_at = {sources[feature]: feature for feature in self.numeric}
        at_risk = precision.samples_at_risk(columns, list(feature_at))
        samples = {feature_at[index]: sample for index, sample in at_risk.items()}
        deciles = column_order.deciles(columns, list(feature_at)).tolist() if self.by_name else []
        return Summary(columns.n_rows, categories, samples, deciles)

    def completed(self, parts: Sequence[Summary], columns: Columns) -> Self:
        """Fill in an outline. Only the types of ``columns`` are read."""
        vocabularies = {}
        for feature in self.vocabularies:
            counts: Counter[str] = Counter()
            for part in parts:
                counts.update(part.categories[feature])
            if not columns.is_categorical(self.indices[feature]):
                refuse_numbers_as_text(self.names[feature], counts)
            vocabularies[feature] = sorted(counts)
        knots = {}
        large = []
        for feature in sorted(set().union(*(part.samples for part in parts))):
            sample = np.concatenate([part.samples.get(feature, []) for part in parts])
            if chosen := precision.choose_knots(sample):
                knots[feature] = chosen
            if chosen or precision.is_large(sample):
                large.append(feature)
        deciles = max(parts, key=lambda part: part.n_rows).deciles
        return replace(self, vocabularies=vocabularies, knots=knots, large=large, deciles=deciles)

    def extended(self, columns: Columns) -> Self:
        """Add the categories that are new in this data. Existing codes keep their meaning."""
        sources = self.locate(columns)
        vocabularies = {
            feature: known + self._lookups[feature].new_among(columns.distinct(sources[feature])[1])
            for feature, known in self.vocabularies.items()
        }
        return replace(self, vocabularies=vocabularies)

    @cached_property
    def numeric(self) -> list[int]:
        return [feature for feature in range(len(self.names)) if feature not in self.vocabularies]

    @cached_property
    def _lookups(self) -> dict[int, Vocabulary]:
        return {
            feature: Vocabulary(self.names[feature], categories, self.matches_spellings)
            for feature, categories in self.vocabularies.items()
        }

    @cached_property
    def _scales(self) -> dict[int, precision.Scale]:
        return {feature: precision.Scale(knots) for feature, knots in self.knots.items()}

    @cached_property
    def _names_are_numbers(self) -> bool:
        """Whether the fitted frame only numbered its columns, as pandas and polars do unasked."""
        return all(
            name in (str(index), f"column_{index}")
            for name, index in zip(self.names, self.indices, strict=True)
        )

    def locate(self, columns: Columns) -> list[int]:
        """Return the index of each feature in this data."""
        if self.by_name and columns.names == self.names:
            return list(range(len(self.names)))
        if self.by_name and columns.names:
            index_of = {name: index for index, name in enumerate(columns.names)}
            if missing := [name for name in self.names if name not in index_of]:
                raise ValueError(
                    f"X lacks the columns {missing[:20]}, which the model was fitted on."
                )
            return [index_of[name] for name in self.names]
        if self.by_name and columns.width == len(self.names):
            return list(range(columns.width))
        if columns.width != self.input_width:
            raise ValueError(
                f"X has {columns.width} features, but Ranker is expecting {self.input_width} "
                "features as input."
            )
        return self.indices

    def encode(
        self, columns: Columns, dtype: type, order: np.ndarray | None = None, spare: int = 0
    ) -> Any:
        """Return the features as a matrix, making at most one copy.

        ``order`` is a permutation of the rows. ``spare`` columns are left blank on the right.
        Unknown categories become missing values.
        """
        sources = self.locate(columns)
        scales = self._scales if dtype is np.float32 else {}
        if self.vocabularies and sparse.issparse(columns.data):
            raise ValueError("The model has text columns, which a sparse matrix cannot hold.")
        for feature in scales:
            if columns.is_float32(sources[feature]):
                raise ValueError(
                    f"X has {self.names[feature]!r} as float32, which cannot hold the differences "
                    "that the model learned from. Pass its original values, as float64 or "
                    "integers. To serve float32, cast the column to float32 before fit."
                )
        if self.vocabularies and columns.array_type == dtype:
            self._refuse_codes(columns, sources)
        if self.by_name != bool(columns.names):
            self._check_order(columns, sources)
        if sparse.issparse(columns.data):
            return _encode_sparse(columns, sources, scales, dtype, order)
        recoded = self._recoded(columns, sources, scales)
        if isinstance(columns, DeviceColumns) and not spare and not recoded:
            return columns.matrix(sources, order, dtype)
        is_plain = order is None and not spare and not recoded
        if is_plain and columns.width == len(sources) and _takes_as_is(columns.data, dtype):
            return columns.data
        numeric = [sources[feature] for feature in self.numeric]
        step = max(_CELLS_AT_ONCE // len(sources), 1)
        blocks = [slice(first, first + step) for first in range(0, columns.n_rows, step)]
        if is_plain and len(blocks) == 1:
            return columns.numbers(blocks[0], numeric, dtype)
        matrix = np.empty((columns.n_rows, len(sources) + spare), dtype)
        slots = None if order is None else np.empty_like(order)
        if slots is not None:
            slots[order] = np.arange(len(slots))
        for rows in blocks:
            block = numbers = columns.numbers(rows, numeric, dtype)
            if recoded:
                block = np.empty((len(numbers), len(sources)), dtype)
                block[:, self.numeric] = numbers
                for feature, values in recoded.items():
                    block[:, feature] = values[rows]
            matrix[rows if slots is None else slots[rows], : len(sources)] = block
        return matrix

    def _recoded(
        self, columns: Columns, sources: list[int], scales: dict[int, precision.Scale]
    ) -> dict[int, np.ndarray]:
        """Return the features that the model does not read as they are given."""
        recoded = {}
        for feature, vocabulary in self._lookups.items():
            places, values = columns.distinct(sources[feature])
            recoded[feature] = np.array([*vocabulary.codes(values), np.nan], np.float32)[places]
        for feature, scale in scales.items():
            recoded[feature] = scale.places(columns.exact([sources[feature]])[:, 0])
        return recoded

    def _refuse_codes(self, columns: Columns, sources: list[int]) -> None:
        """Raise for an array that `encode` may have returned, since it would be encoded twice."""
        present = {feature: columns.distinct(sources[feature])[1] for feature in self._lookups}
        if not all(self._lookups[feature].has_codes(present[feature]) for feature in present):
            return
        for feature, codes in present.items():
            if self._lookups[feature].differ_as_codes(codes):
                raise ValueError(
                    f"X seems to be encoded already: it holds codes for {self.names[feature]!r}, "
                    "in place of categories. Pass the original data. What encode() returns is for "
                    "booster_ or an export."
                )

    def _check_order(self, columns: Columns, sources: list[int]) -> None:
        """Warn that columns are taken in order, and raise if their values show that to be wrong."""
        if not self.by_name:
            warnings.warn(
                "The model was fitted without names, so columns are taken in order.", stacklevel=6
            )
            return
        is_dense = not sparse.issparse(columns.data)
        if self.deciles and is_dense and columns.n_rows >= column_order.MIN_ROWS:
            given = column_order.deciles(columns, [sources[feature] for feature in self.numeric])
            if misplaced := column_order.find_misplaced(np.array(self.deciles), given):
                place, source = (self.numeric[at] for at in misplaced)
                raise ValueError(
                    f"X has no feature names, and its columns seem out of order: column "
                    f"{sources[place]} should be {self.names[place]!r}, but its values look like "
                    f"{self.names[source]!r}. Pass a data frame, whose columns are found by name."
                )
        if not self._names_are_numbers:
            warnings.warn(
                "X does not have valid feature names, but Ranker was fitted with feature names. "
                "Its columns are taken in the order of fit. Pass a data frame to be sure.",
                stacklevel=6,
            )


def _count_categories(columns: Columns, index: int) -> Counter[str]:
    places, values = columns.distinct(index)
    counts: Counter[str] = Counter()
    for value, count in zip(values, np.bincount(places[places >= 0]).tolist(), strict=True):
        counts[as_text(value)] += count
    return counts


def _takes_as_is(X: Any, dtype: type) -> bool:
    if type(X) is not np.ndarray or X.dtype != dtype or not X.flags.c_contiguous:
        return False
    cells = X.ravel()
    return not any(
        np.isinf(cells[at : at + _CELLS_AT_ONCE]).any()
        for at in range(0, len(cells), _CELLS_AT_ONCE)
    )


def _encode_sparse(
    columns: Columns,
    sources: list[int],
    scales: dict[int, precision.Scale],
    dtype: type,
    order: np.ndarray | None,
) -> Any:
    matrix = sparse.csr_matrix(columns.data)
    matrix = matrix if order is None else matrix[order]
    matrix = matrix if len(sources) == columns.width else matrix[:, sources]
    if scales:
        matrix = matrix.astype(np.float64)
        matrix.sum_duplicates()
        for feature, scale in scales.items():
            entries = (matrix.indices == feature) & np.isfinite(matrix.data)
            matrix.data[entries] = scale.places(matrix.data[entries])
    with np.errstate(over="ignore"):
        matrix = matrix.astype(dtype, copy=not matrix.has_canonical_format)
    matrix.sum_duplicates()
    if np.isinf(matrix.data).any():
        raise infinity_error(columns, sources[matrix.indices[np.isinf(matrix.data).argmax()]])
    return matrix
