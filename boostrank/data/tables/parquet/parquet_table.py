"""Read a Parquet file, or a folder of them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from boostrank.core.atomic_write import PathLike
from boostrank.data.file_kinds import parquet_parts
from boostrank.data.layout import Layout
from boostrank.data.tables import format_1
from boostrank.data.tables.batches import Gathered
from boostrank.data.tables.parquet.stored_text import gather_stored
from boostrank.data.tables.spelled_numbers import Notation
from boostrank.data.tables.table import ColumnRequest, Table, is_unnamed_index

_CELLS_AT_ONCE = 1 << 20
_MOST_PASSES = 32  # Each pass over the columns opens every file.
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class ParquetTable(Table):
    """In a folder, a subfolder such as ``fold=3`` adds a column of text to the files in it."""

    is_typed = True

    def __init__(self, path: PathLike, layout: Layout) -> None:
        parts = parquet_parts(path) if Path(path).is_dir() else [Path(path)]
        _require_one_table(path, parts)
        self._partitions = {part: _partition_of(part, Path(path)) for part in parts}
        self._footers: dict[Path, pq.FileMetaData] = {}
        self._ranges: dict[Path, dict[str, range]] = {}
        schemas = [self._schema_of(part) for part in parts]
        self._stored_names = _names_of_model(schemas[0].names, layout)
        aliases = {stored: name for name, stored in self._stored_names.items()}
        columns = [aliases.get(name, name) for name in schemas[0].names]
        super().__init__(path, columns, layout)
        self._schema = self._joint_schema(parts, schemas)
        pandas_metadata = schemas[0].pandas_metadata or {}
        indexes = [*pandas_metadata.get("index_columns", ()), *self._ranges[parts[0]]]
        self.index_names = [name for name in indexes if name in self.names]
        self.category_names = {
            column["name"]
            for column in pandas_metadata.get("columns", ())
            if column["pandas_type"] == "categorical"
        }

    def _schema_of(self, part: Path) -> pa.Schema:
        """Read a file's footer. Its schema gains any columns that are implied but not stored."""
        with _opened(part) as file:
            schema = file.schema_arrow
            self._footers[part] = file.metadata
        fields = [field.with_type(_plain_type(field.type)) for field in schema]
        self._ranges[part] = _named_ranges(schema, self._footers[part].num_rows)
        fields += [pa.field(name, pa.int64()) for name in self._ranges[part]]
        keys = [key for key in self._partitions[part] if key not in schema.names]
        fields += [pa.field(key, pa.string()) for key in keys]
        return pa.schema(fields, schema.metadata)

    def _joint_schema(self, parts: list[Path], schemas: list[pa.Schema]) -> pa.Schema:
        for part, schema in zip(parts, schemas, strict=True):
            unshared = set(schema.names) ^ set(schemas[0].names)
            # pandas stores the index of some parts, and only describes that of others.
            ignored = {name for name in unshared if is_unnamed_index(name)} - set(self.names)
            odd = sorted(unshared - ignored)
            if odd:
                raise ValueError(f"Only one of {parts[0]} and {part} has the column {odd[0]!r}.")
        try:
            return pa.unify_schemas(schemas, promote_options="permissive")
        except pa.ArrowException as error:
            raise ValueError(f"The files in {self.path} differ in their types. {error}") from None

    def _gather(self, request: ColumnRequest) -> tuple[Gathered | None, Notation]:
        n_rows = sum(footer.num_rows for footer in self._footers.values())
        if not n_rows:
            return None, Notation()
        columns = self._columns(request.names, n_rows)
        return gather_stored(columns, request, n_rows, self.layout, self.path)

    def _columns(self, names: list[str], n_rows: int) -> Iterator[tuple[str, pa.ChunkedArray]]:
        """Read a few columns at a time, so that their memory is used again."""
        step = max(_CELLS_AT_ONCE // n_rows, len(names) // _MOST_PASSES, self.n_threads)
        for first in range(0, len(names), step):
            some = names[first : first + step]
            stored_names = [self._stored_names.get(name, name) for name in some]
            tables = [self._read_part(part, stored_names) for part in self._footers]
            for name, stored in zip(some, stored_names, strict=True):
                kind = self._schema.field(stored).type
                chunks = []
                for table in tables:
                    chunks += table[stored].cast(kind).chunks
                yield name, pa.chunked_array(chunks, kind)

    def _read_part(self, part: Path, names: list[str]) -> pa.Table:
        footer = self._footers[part]
        with _opened(part, footer) as file:
            table = file.read(names, use_threads=self.n_threads > 1)
        for name, index in self._ranges[part].items():
            if name in names:
                table = _with_column(table, name, pa.array(index, pa.int64()))
        for key, value in self._partitions[part].items():
            if key in names and key not in table.column_names:
                cells = pa.repeat(pa.scalar(value, pa.string()), footer.num_rows)
                table = _with_column(table, key, cells)
        return table


@contextmanager
def _opened(part: Path, footer: pq.FileMetaData | None = None) -> Iterator[pq.ParquetFile]:
    try:
        with (
            pa.OSFile(str(part)) as stream,
            pq.ParquetFile(stream, metadata=footer, pre_buffer=False) as file,
        ):
            yield file
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"Cannot read {part} as Parquet. {error}") from None


def _plain_type(kind: pa.DataType) -> pa.DataType:
    """Return one type for the several ways in which Arrow may hold the same values."""
    if pa.types.is_dictionary(kind):
        return _plain_type(kind.value_type)
    if kind in (pa.large_string(), pa.string_view()):
        return pa.string()
    return pa.float32() if kind == pa.float16() else kind


def _names_of_model(stored: list[str], layout: Layout) -> dict[str, str]:
    """Return the stored name of each feature that a model of format 1 knows by another."""
    if not layout.is_format_1:
        return {}
    lacking = set(layout.features or ()).difference(stored)
    pairs = zip(format_1.parquet_names(stored), stored, strict=True)
    return {name: written for name, written in pairs if name in lacking}


def _with_column(table: pa.Table, name: str, cells: pa.Array) -> pa.Table:
    return pa.table([*table.columns, cells], [*table.column_names, name])


def _named_ranges(schema: pa.Schema, n_rows: int) -> dict[str, range]:
    """Return pandas' index if it has a name, and the file only describes it as a range."""
    ranges = {}
    for index in (schema.pandas_metadata or {}).get("index_columns", ()):
        is_range = isinstance(index, dict)  # An index that is stored is listed by its name.
        if not is_range or not isinstance(index["name"], str):
            continue
        values = range(index["start"], index["stop"], index["step"])
        if index["name"] not in schema.names and len(values) == n_rows:
            ranges[index["name"]] = values
    return ranges


def _partition_of(part: Path, folder: Path) -> dict[str, str | None]:
    """Return the columns that subfolders such as ``fold=3`` give a file."""
    partition = {}
    for name in part.relative_to(folder).parent.parts:
        if "=" in name:
            key, value = name.split("=", 1)
            partition[key] = None if value == _NULL_PARTITION else unquote(value)
    return partition


def _require_one_table(folder: PathLike, parts: list[Path]) -> None:
    if not parts:
        raise ValueError(f"{folder} holds no Parquet files.")
    purposes = set()
    for part in parts:
        purposes.update(re.findall("^(?:train|test|vali)", str(part.relative_to(folder)).lower()))
    if len(purposes) > 1:
        raise ValueError(f"{folder} holds both training and held-out files. Name one of them.")
