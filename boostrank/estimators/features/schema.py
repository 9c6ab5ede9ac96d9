"""Which columns a model reads, and what it has learned about each."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple, Self, TypeAlias, TypeGuard

import numpy as np

from boostrank.core.tabular.float32 import is_coarse
from boostrank.core.typing import Matrix
from boostrank.estimators.features import column_order, precision
from boostrank.estimators.features.categories import Vocabulary, as_text
from boostrank.estimators.features.columns import (
    NUMBER,
    TEXT,
    ArrayColumns,
    Columns,
    RecordColumns,
    SparseColumns,
    column_name,
    find_by_name,
)
from boostrank.estimators.features.encoding import Encoder
from boostrank.estimators.features.numbers_as_text import refuse_numbers_as_text
from boostrank.estimators.importing.host_encoder import HostEncoder

JsonValue: TypeAlias = Any  # Whatever the model file can hold.

# The ways to read a text feature. training/text/encodings.py describes them, and chooses.
CATEGORIES = "categories"
STATISTICS = "statistics"
DROP = "drop"
ORDERED = "ordered"  # Only an imported model has it. The trees read the codes as numbers.

_FEW_CELLS = 1 << 16
_USER_STACK_LEVEL = 6  # From `Schema._check_order` up to whoever called `Ranker.predict`.


class Exclusion(NamedTuple):
    """Why a column is not a feature."""

    role: str  # What it holds, such as "labels".
    is_named: bool  # Whether the user pointed at it by its name, or it was found by its values.


class Summary(NamedTuple):
    """What some training rows hold, by feature. Each part of a dataset gives its own."""

    n_rows: int
    categories: dict[int, Counter[str]]  # With the number of rows of each.
    category_types: dict[int, set[str]]  # Those of the values, as in `Schema.category_types`.
    samples: dict[int, np.ndarray]  # Of the features that float32 may blur.
    deciles: list[list[float]]


@dataclass(frozen=True)
class Schema:
    """A model's features: found by name if it was fitted on a data frame, or else by index.

    A *feature* counts the model's inputs from 0. An *index* counts the columns of ``X``, some of
    which are not features. The defaults suit a model that was saved without those fields.

    Attributes
    ----------
    names : list of str
        The name of each feature. Those of an array are x0, x1, ..., after their indices.
    by_name : bool
        Whether the model was fitted on a data frame.
    indices : list of int
        The index of each feature in the ``X`` given to ``fit``.
    input_width : int
        The number of columns given to ``fit``, features or not.
    vocabularies : dict
        For each text feature, the category that each code stands for.
    input_names : list of str or None
        The name of every column given to ``fit``.
    matches_spellings : bool
        Whether "Yes" finds the category "yes", and 2 finds "002".
    knots : dict
        For each feature that float32 would blur, the knots of its `precision.KnotScale`.
    large : list of int
        The features with more digits than float32 holds.
    deciles : list of lists
        The deciles of each numeric feature, which show columns that come in another order.
    read_as : dict
        How ``boostrank train`` read its file.
    left_out : dict
        For the index of each column that is no feature, what it holds.
    still_numbered : dict
        For the index of each left-out column that settings still count, its kind. See
        `column_numbers`.
    text_encodings : dict
        For each text feature, how the model reads its codes. By default they are categories.
    imported_from : str or None
        The host of a model that ``from_booster`` took. It reads its input as that host does.
    missing_value : float or None
        The number that an imported model reads as missing.
    integer_categories : dict
        For each numeric feature whose whole numbers an imported model reads as categories, how many
        it knows of.
    exact_text : list of int
        The text features of an imported model in which a word must match its category exactly.
    learned_float64 : bool
        Whether an imported model learned from numbers that float32 cannot hold.
    category_types : dict
        For each text feature, "text" or "integer" if its values in training were exactly its
        categories in that type, or else "other". A host needs the type to find them in a frame.
    """

    names: list[str]
    by_name: bool
    indices: list[int]
    input_width: int
    vocabularies: dict[int, list[str]]
    input_names: list[str] | None = None
    matches_spellings: bool = False
    knots: dict[int, list[float]] = field(default_factory=dict)
    large: list[int] = field(default_factory=list)
    deciles: list[list[float]] = field(default_factory=list)
    read_as: dict[str, JsonValue] = field(default_factory=dict)
    left_out: dict[int, str] = field(default_factory=dict)
    still_numbered: dict[int, str] = field(default_factory=dict)
    text_encodings: dict[int, str] = field(default_factory=dict)
    imported_from: str | None = None
    missing_value: float | None = None
    integer_categories: dict[int, int] = field(default_factory=dict)
    exact_text: list[int] = field(default_factory=list)
    learned_float64: bool = False
    category_types: dict[int, str] = field(default_factory=dict)

    @classmethod
    def learn(cls, columns: Columns, excluded: Mapping[int, Exclusion] | None = None) -> Self:
        """Describe training data that is all in one place. A cluster takes the steps itself."""
        outline = cls.outline(columns, excluded or {})
        return outline.completed([outline.summarise(columns)], columns)

    @classmethod
    def outline(cls, columns: Columns, excluded: Mapping[int, Exclusion]) -> Self:
        """Describe training data by its columns' names and types alone."""
        indices = [index for index in range(columns.width) if index not in excluded]
        if not indices:
            raise ValueError("X has no feature columns.")
        for index in indices:
            if columns.kinds[index] not in (NUMBER, TEXT):
                raise ValueError(
                    f"Column {columns.quoted_name(index)} holds {columns.kinds[index]} values, "
                    "which cannot be a feature. Convert it to numbers or text, or drop it. If it "
                    "says when each query was made, name it as time_column."
                )
        text = [feature for feature, index in enumerate(indices) if columns.kinds[index] == TEXT]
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
        categories = {}
        types = {}
        for feature in self.vocabularies:
            value_of_row, distinct = columns.factorize(sources[feature])
            categories[feature] = _count_categories(value_of_row, distinct)
            types[feature] = set(map(_category_type, distinct))
        numeric_sources = [sources[feature] for feature in self.numeric]
        feature_at = dict(zip(numeric_sources, self.numeric, strict=True))
        at_risk = precision.samples_at_risk(columns, numeric_sources)
        samples = {feature_at[index]: sample for index, sample in at_risk.items()}
        deciles = column_order.deciles(columns, numeric_sources).tolist() if self.by_name else []
        return Summary(columns.n_rows, categories, types, samples, deciles)

    def completed(self, parts: Sequence[Summary], columns: Columns) -> Self:
        """Fill in an outline from the summaries. Only the types of ``columns`` are read."""
        declared_categorical = columns.categorical_columns()
        vocabularies = {}
        category_types = {}
        for feature in self.vocabularies:
            counts: Counter[str] = Counter()
            for part in parts:
                counts.update(part.categories[feature])
            is_dropped = self.text_encoding(feature) == DROP
            if not is_dropped and self.indices[feature] not in declared_categorical:
                refuse_numbers_as_text(self.names[feature], counts)
            vocabularies[feature] = sorted(counts)
            types = {kind for part in parts for kind in part.category_types[feature]}
            category_types[feature] = types.pop() if len(types) == 1 else "other"
        knots = {}
        large = []
        for feature in sorted({feature for part in parts for feature in part.samples}):
            sample = np.concatenate([part.samples.get(feature, []) for part in parts])
            if precision.needs_knots(sample):
                knots[feature] = precision.choose_knots(sample)
            if feature in knots or is_coarse(sample).any():
                large.append(feature)
        deciles = max(parts, key=lambda part: part.n_rows).deciles
        return replace(
            self,
            vocabularies=vocabularies,
            category_types=category_types,
            knots=knots,
            large=large,
            deciles=deciles,
        )

    def extended(self, columns: Columns) -> Self:
        """Add the categories that are new in this data. Existing codes keep their meaning.

        Codes that are sorted by statistic have no place for a new value, so it stays missing.
        """
        sources = self.locate(columns)
        if self.imported_from and isinstance(columns, ArrayColumns):  # It holds codes.
            return self
        vocabularies = dict(self.vocabularies)
        for feature in self.text_features(CATEGORIES):
            new = self._vocabulary(feature).new_among(columns.distinct(sources[feature]))
            vocabularies[feature] = self.vocabularies[feature] + new
        return replace(self, vocabularies=vocabularies)

    @cached_property
    def numeric(self) -> list[int]:
        """The features that are not text."""
        return [feature for feature in range(len(self.names)) if feature not in self.vocabularies]

    @property
    def reads_float64(self) -> bool:
        """Whether the trees compare values without rounding them, as imported LightGBM's do."""
        return self.imported_from == "lightgbm"

    def text_encoding(self, feature: int) -> str:
        """Return how the model reads a text feature."""
        return self.text_encodings.get(feature, CATEGORIES)

    def text_features(self, encoding: str) -> list[int]:
        """Return the text features that the model reads in this way."""
        return [feature for feature in self.vocabularies if self.text_encoding(feature) == encoding]

    def locate(self, columns: Columns) -> list[int]:
        """Return the index of each feature in this data."""
        if self.by_name and columns.names == self.names:
            return list(range(len(self.names)))
        are_dicts = isinstance(columns, RecordColumns)  # The order of their keys means nothing.
        if are_dicts and not self.by_name and not set(self.names).issubset(columns.names or ()):
            raise ValueError(
                "The model was fitted without names, so a dict must have the keys of "
                f"feature_names_, such as {self.names[0]!r}. Or pass each row as a list."
            )
        if are_dicts or (self.by_name and columns.names):
            spaces_were_replaced = self.imported_from == "lightgbm"
            return find_by_name(columns, self.names, spaces_were_replaced)
        if self.by_name and columns.width == len(self.names):
            return list(range(columns.width))
        if columns.width != self.input_width:
            raise ValueError(
                f"X has {columns.width} features, but Ranker is expecting {self.input_width} "
                "features as input."
            )
        return self.indices

    def encode(
        self, columns: Columns, dtype: type, order: np.ndarray | None = None, n_blank: int = 0
    ) -> Matrix:
        """Return the features as a matrix, making at most one copy.

        ``order`` is a permutation of the rows. ``n_blank`` more columns are left for the caller to
        fill, on the right. Unknown categories become missing values. An imported model gets the
        precision that its host would use, whatever the ``dtype``.
        """
        sources = self.locate(columns)
        encoder = self._encoder_for(dtype)
        encoder.check(columns, sources)
        if self.by_name != bool(columns.names) and not isinstance(columns, RecordColumns):
            self._check_order(columns, sources)
        return encoder.encode(columns, sources, order, n_blank)

    def needs_no_copy(self, columns: Columns, dtype: type) -> bool:
        """Whether `encode` would return ``X`` itself, if its rows were to stay in their order."""
        return self._encoder_for(dtype).needs_no_copy(columns)

    def is_ready(self, X: object, dtype: type) -> TypeGuard[np.ndarray]:
        """Whether ``X`` is a small array that `encode` would return as it is.

        This shortcut matters for one row, which the trees score in a few microseconds.
        """
        if type(X) is not np.ndarray or X.shape[1:] != self._shape_of_ready_row:
            return False
        is_own_type = X.dtype == dtype or (self.reads_float64 and X.dtype == np.float64)
        if not is_own_type or X.size > _FEW_CELLS or not X.flags.c_contiguous:
            return False
        return True not in np.isinf(X).tobytes()  # For one row, NumPy's `any` takes far longer.

    @cached_property
    def _shape_of_ready_row(self) -> tuple[int] | None:
        """It is None for a model that has something to check or to change in every array."""
        has_other_columns = len(self.names) != self.input_width
        recodes = self.vocabularies or self.knots or self.missing_value is not None
        return None if self.by_name or has_other_columns or recodes else (self.input_width,)

    def _encoder_for(self, dtype: type) -> Encoder | HostEncoder:
        if self._host_encoder is not None:
            return self._host_encoder
        return self._float32_encoder if dtype is np.float32 else self._float64_encoder

    @cached_property
    def _host_encoder(self) -> HostEncoder | None:
        if self.imported_from is None:
            return None
        vocabularies = {feature: self._vocabulary(feature) for feature in self.vocabularies}
        widest = np.float64 if self.reads_float64 else np.float32
        return HostEncoder(self.names, vocabularies, self.imported_from, widest, self.missing_value)

    @cached_property
    def _float32_encoder(self) -> Encoder:
        scales = {feature: precision.KnotScale(knots) for feature, knots in self.knots.items()}
        return self._encoder(scales, np.float32)

    @cached_property
    def _float64_encoder(self) -> Encoder:
        return self._encoder({}, np.float64)

    def _encoder(self, scales: dict[int, precision.KnotScale], dtype: type) -> Encoder:
        vocabularies = {feature: self._vocabulary(feature) for feature in self.vocabularies}
        return Encoder(self.names, vocabularies, scales, dtype, self.text_features(DROP))

    def _vocabulary(self, feature: int) -> Vocabulary:
        return Vocabulary(
            self.names[feature],
            self.vocabularies[feature],
            self.matches_spellings,
            is_exact=feature in self.exact_text,
        )

    def _check_order(self, columns: Columns, sources: list[int]) -> None:
        """Warn that columns are taken in order, and raise if their values show that to be wrong."""
        if not self.by_name:
            warnings.warn(
                "The model was fitted without names, so columns are taken in order.",
                stacklevel=_USER_STACK_LEVEL,
            )
            return
        is_sparse = isinstance(columns, SparseColumns)
        if self.deciles and not is_sparse and columns.n_rows >= column_order.MIN_ROWS:
            self._refuse_misplaced(columns, sources)
        if not self._names_are_numbers:
            warnings.warn(
                "X does not have valid feature names, but Ranker was fitted with feature names. "
                "Its columns are taken in the order of fit. Pass a data frame to be sure.",
                stacklevel=_USER_STACK_LEVEL,
            )

    def _refuse_misplaced(self, columns: Columns, sources: list[int]) -> None:
        given = column_order.deciles(columns, [sources[feature] for feature in self.numeric])
        misplaced = column_order.find_misplaced(np.array(self.deciles), given)
        if misplaced is not None:
            expected = self.numeric[misplaced.column]
            resembled = self.numeric[misplaced.resembles]
            raise ValueError(
                f"X has no feature names, and its columns seem out of order: column "
                f"{sources[expected]} should be {self.names[expected]!r}, but its values look like "
                f"{self.names[resembled]!r}. Pass a data frame, whose columns are found by name."
            )

    @cached_property
    def _names_are_numbers(self) -> bool:
        """Whether the fitted frame only numbered its columns, as pandas and polars do unasked."""
        return all(
            name in (str(index), f"column_{index}")
            for name, index in zip(self.names, self.indices, strict=True)
        )


def _category_type(value: object) -> str:
    if isinstance(value, str) and value == as_text(value):
        return "text"
    return "integer" if isinstance(value, Integral) and not isinstance(value, bool) else "other"


def _count_categories(value_of_row: np.ndarray, distinct: Sequence[object]) -> Counter[str]:
    """Count each category's rows. Several values may be one category, as 7 and "7" are."""
    rows_per_value = np.bincount(value_of_row[value_of_row >= 0]).tolist()
    counts: Counter[str] = Counter()
    for value, n_rows in zip(distinct, rows_per_value, strict=True):
        counts[as_text(value)] += n_rows
    return counts
