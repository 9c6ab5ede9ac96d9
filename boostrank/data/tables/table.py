"""What CSV and Parquet tables share: finding columns, and giving each one its type."""

import re
import warnings
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from boostrank.core.atomic_write import PathLike
from boostrank.core.checks import job_count
from boostrank.core.runtime.threads import Threads
from boostrank.data.layout import Layout
from boostrank.data.pieces import MAX_PARSING_THREADS
from boostrank.data.tables import format_1
from boostrank.data.tables.batches import Gathered
from boostrank.data.tables.spelled_numbers import Notation, TextColumn

# Text is parsed once, both to tell what it holds and to read it. Other types stay as they are.
ParsedColumn: TypeAlias = "TextColumn | pa.Array"

_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
# What pandas and Dask call an index that has no name, once it is saved or read back.
_UNNAMED_INDEX = re.compile(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__|__null_dask_index__")


@dataclass(frozen=True)
class ColumnRequest:
    """Which columns to read, and as what. A column may be in several of these."""

    features: Sequence[str]
    # A feature that is in neither of the next two is typed by its content.
    text: Collection[str]  # Features that are categories.
    numbers: Collection[str]  # Features that must be numbers.
    float64: Collection[str]  # Features that must not be rounded to float32.
    measures: Sequence[str]  # Labels, weights and positions.
    verbatim: Sequence[str]  # Ids, and columns to be written out again.

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.features, *self.measures, *self.verbatim]))

    @property
    def maybe_numbers(self) -> list[str]:
        return [name for name in (*self.features, *self.measures) if name not in self.text]

    @property
    def float32_candidates(self) -> set[str]:
        return set(self.features).difference(self.text, self.float64, self.measures, self.verbatim)


@dataclass
class Cells:
    """The columns that were asked for."""

    features: pd.DataFrame
    measures: dict[str, np.ndarray] = field(default_factory=dict)
    verbatim: dict[str, pa.Array] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    durations: list[str] = field(default_factory=list)  # Features that were made seconds.
    notation: Notation = field(default_factory=Notation)
    misread: dict[str, str] = field(default_factory=dict)  # Why, for a model of format 1.
    dates: list[str] = field(default_factory=list)  # They are not among ``features``.


class Table(ABC):
    """An open table. A column with an empty name cannot be read.

    An unnamed index is given an empty name, unless the layout asks for it.
    """

    has_header = True
    is_typed = False  # Whether the file itself says which columns are text.
    index_names: Collection[str] = ()  # pandas' index.
    category_names: Collection[str] = ()

    def __init__(self, path: PathLike, columns: list[str], layout: Layout) -> None:
        self.path = path
        self.columns = [name if _is_shown(name, layout) else "" for name in columns]
        self.layout = layout
        n_jobs = job_count(layout.n_jobs) or pa.cpu_count()
        self.n_threads = min(Threads(n_jobs).count, MAX_PARSING_THREADS)
        self.names = [name for name in self.columns if name]
        self._exact = set(self.names)
        folded = {name.strip().casefold(): name for name in self.names}
        # A LightGBM model has an underscore for each space in a column's name.
        self._folded = {key.replace(" ", "_"): name for key, name in folded.items()} | folded
        if len(self._exact) < len(self.names):
            name, count = Counter(self.names).most_common(1)[0]
            raise ValueError(f"{path} has {count} columns named {name!r}. Rename or drop one.")

    def find(self, *candidates: str) -> str | None:
        """Return the first candidate's column, in the file's own spelling, whatever its case."""
        for name in candidates:
            if name in self._exact:
                return name
            folded = name.strip().casefold()
            if folded in self._folded:
                return self._folded[folded]
        return None

    def require(self, *candidates: str, advice: str = "") -> str:
        """Like `find`, but raise if there is none."""
        name = self.find(*candidates)
        if name is None:
            wanted = " or ".join(map(repr, candidates))
            raise ValueError(
                f"{self.path} has no column {wanted}. It has {self.names[:40]}. {advice}".strip()
            )
        return name

    def named_or_numbered(self, given: str, advice: str = "") -> str:
        """Return the column that a user means by a name, or by a number from 0."""
        if not self.find(given) and given.isdecimal() and int(given) < len(self.columns):
            given = self.columns[int(given)] or given
        return self.require(given, advice=advice)

    def all_named_or_numbered(self, given: Iterable[str]) -> set[str]:
        """Return the columns that a user means by some names or numbers."""
        return {self.named_or_numbered(name) for name in given}

    def read(self, request: ColumnRequest) -> Cells:
        """Return the columns, each with its type."""
        gathered, notation = self._gather(request)
        if gathered is None:
            raise ValueError(f"{self.path} has no data rows.")
        if gathered.need_float64:
            request = replace(request, float64={*request.float64, *gathered.need_float64})
            del gathered  # Or two copies of the table would be held.
            return self.read(request)
        features = pd.DataFrame(gathered.matrix, columns=gathered.matrix_names, copy=False)
        cells = Cells(features, notation=notation)
        for name in request.verbatim:
            cells.verbatim[name] = gathered.arrays[name].combine_chunks()
        for name in request.measures:
            array = gathered.arrays[name].combine_chunks()
            cells.measures[name], _ = self._numbers(name, _parsed(array), notation, "Correct it.")
        for place, name in enumerate(request.features):
            if name in gathered.arrays:
                array = gathered.arrays.pop(name).combine_chunks()
                values = self._feature_values(name, array, request, cells)
                if values is None:
                    cells.dates.append(name)
                else:
                    add_column(features, place - len(cells.dates), name, values)
        pa.default_memory_pool().release_unused()
        return cells

    @abstractmethod
    def _gather(self, request: ColumnRequest) -> tuple[Gathered | None, Notation]:
        """Read the columns, and say how any numbers that came as text are written."""

    def _feature_values(
        self, name: str, array: pa.Array, request: ColumnRequest, cells: Cells
    ) -> np.ndarray | pd.Categorical | None:
        """Return numbers or categories, or None for dates. Note in ``cells`` how they were read."""
        if pa.types.is_nested(array.type):
            raise ValueError(
                f"{self.path}: column {name!r} holds {array.type} values, which cannot be a "
                "feature. List it in --exclude, or spread it over columns of numbers or text."
            )
        if self.layout.is_format_1 and name in request.numbers:
            array, fault = format_1.numeric_cells(array)
            if fault:
                cells.misread[name] = fault
        if name in request.text:
            return self._categories(array)

        column = _parsed(array)
        if name in request.numbers:
            advice = "Correct it."
        elif _holds_dates(column):
            return None
        elif self._holds_categories(column):
            return self._categories(array)
        else:
            advice = "Correct it, or list the column in --exclude, or in --text for categories."
        values, unit = self._numbers(name, column, cells.notation, advice)
        if unit:
            cells.units[name] = unit
        if pa.types.is_duration(array.type):
            cells.durations.append(name)
        return values

    def _holds_categories(self, column: ParsedColumn) -> bool:
        if isinstance(column, TextColumn):
            return not column.holds_numbers(is_declared_text=self.is_typed)
        return getattr(column.type, "extension_name", None) == "arrow.uuid"

    def _categories(self, array: pa.Array) -> pd.Categorical:
        if not self.is_typed:
            array = pc.if_else(pc.equal(array, ""), None, array)
        codes, values = pd.factorize(array.to_pandas(integer_object_nulls=True))
        return pd.Categorical.from_codes(codes, pd.Index(np.asarray(values, object)))

    def _numbers(
        self, name: str, column: ParsedColumn, notation: Notation, advice: str
    ) -> tuple[np.ndarray, str]:
        """Return a column's numbers, and their unit, which is empty if they have none."""
        where = f"{self.path}: column {name!r}"
        if isinstance(column, TextColumn):
            return column.numbers(notation, where, advice)
        array = column
        if pa.types.is_decimal(array.type):
            array = array.cast(pa.string()).cast(pa.float64())  # The direct cast rounds wrongly.
        if pa.types.is_duration(array.type):
            ticks = array.cast(pa.int64()).to_numpy(zero_copy_only=False)
            return ticks / _TICKS_PER_SECOND[array.type.unit], "seconds"
        try:
            return array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False), ""
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            raise ValueError(f"{where} holds {array.type} values, not numbers. {advice}") from None


def is_unnamed_index(name: str) -> bool:
    """Whether a column's name is one that a library made up for a frame's index."""
    return bool(_UNNAMED_INDEX.fullmatch(name))


def _is_shown(name: str, layout: Layout) -> bool:
    """Whether a column keeps its name. An unnamed index does so only if it is asked for."""
    if not is_unnamed_index(name):
        return True
    asked = [*(layout.features or ()), *layout.include, *layout.exclude, *layout.keep]
    asked += layout.roles.values()
    for names in layout.remembered.roles.values():
        asked += names
    return name in asked


def add_column(frame: pd.DataFrame, place: int, name: str, values: object) -> None:
    """Insert a column without copying the others. pandas would warn, and advise that copy."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.PerformanceWarning)
        frame.insert(place, name, values)


def _parsed(array: pa.Array) -> ParsedColumn:
    return TextColumn(array) if is_text(array.type) else array


def _holds_dates(column: ParsedColumn) -> bool:
    if isinstance(column, TextColumn):
        return column.holds_dates()
    return pa.types.is_temporal(column.type) and not pa.types.is_duration(column.type)


def is_text(kind: pa.DataType) -> bool:
    """Whether an Arrow type is one of the kinds of string."""
    return kind in (pa.string(), pa.large_string())
