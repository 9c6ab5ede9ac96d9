"""Read a Parquet file, or a folder of them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from boostrank.core.files import PathLike
from boostrank.data.batches import Gathered, gather
from boostrank.data.file_kinds import parquet_parts
from boostrank.data.layout import Layout
from boostrank.data.spelled_numbers import Notation, decimal_mark
from boostrank.data.tables import Request, Table, is_text

_BATCH_CELLS = 1 << 20
_BUFFER_BYTES = 1 << 16
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class ParquetTable(Table):
    """In a folder, a subfolder such as ``fold=3`` adds a column of text to the files in it."""

    is_typed = True

    def __init__(self, path: PathLike, layout: Layout) -> None:
        parts = parquet_parts(path) if Path(path).is_dir() else [Path(path)]
        _require_one_table(path, parts)
        self._partitions = {part: _partition_of(part, Path(path)) for part in parts}
        self._n_rows = 0
        schemas = [self._schema_of(part) for part in parts]
        columns = ["" if _UNNAMED_INDEX.fullmatch(name) else name for name in schemas[0].names]
        super().__init__(path, columns, layout)
        self._schema = self._joint_schema(parts, schemas)
        pandas = schemas[0].pandas_metadata or {}
        self.index_names = [name for name in pandas.get("index_columns", ()) if name in columns]
        self.category_names = {
            column["name"]
            for column in pandas.get("columns", ())
            if column["pandas_type"] == "categorical"
        }

    def _schema_of(self, part: Path) -> pa.Schema:
        with _opened(part) as file:
            schema = file.schema_arrow
            self._n_rows += file.metadata.num_rows
        fields = [field.with_type(_plain_type(field.type)) for field in schema]
        keys = [key for key in self._partitions[part] if key not in schema.names]
        return pa.schema([*fields, *((key, pa.string()) for key in keys)], schema.metadata)

    def _joint_schema(self, parts: list[Path], schemas: list[pa.Schema]) -> pa.Schema:
        for part, schema in zip(parts, schemas, strict=True):
            names = {name for name in schema.names if not _UNNAMED_INDEX.fullmatch(name)}
            if odd := sorted(names ^ set(self.names)):
                raise ValueError(f"Only one of {parts[0]} and {part} has the column {odd[0]!r}.")
        try:
            return pa.unify_schemas(schemas, promote_options="permissive")
        except pa.ArrowException as error:
            raise ValueError(f"The files in {self.path} differ in their types. {error}") from None

    def _gather(self, request: Request) -> tuple[Gathered | None, Notation]:
        batches = self._batches(request.names)
        gathered = gather(batches, request.names, request.may_narrow, self._n_rows)
        if self.layout.decimal or gathered is None:
            return gathered, Notation(self.layout.decimal or ".", is_stated=True)
        texts = (
            (name, array.combine_chunks())
            for name, array in gathered.arrays.items()
            if is_text(array.type) and name in request.maybe_numbers
        )
        usual = self.layout.remembered.decimal
        mark = decimal_mark(texts, ",", usual, self.path) or "."
        return gathered, Notation(mark, is_stated=mark == usual)

    def _batches(self, names: list[str]) -> Iterator[pa.RecordBatch]:
        schema = pa.schema([self._schema.field(name).with_nullable(True) for name in names])
        for part, partition in self._partitions.items():
            with _opened(part) as file:
                present = set(file.schema_arrow.names)
                stored = [name for name in names if name in present]
                size = _BATCH_CELLS // len(names) + 1
                for batch in file.iter_batches(
                    size, columns=stored, use_threads=self.n_threads > 1
                ):
                    for key in partition.keys() & set(names) - present:
                        value = pa.scalar(partition[key], pa.string())
                        batch = batch.append_column(key, pa.repeat(value, batch.num_rows))
                    batch = batch.select(names)
                    yield batch if batch.schema.equals(schema) else batch.cast(schema)


@contextmanager
def _opened(part: Path) -> Iterator[pq.ParquetFile]:
    try:
        with (
            pa.OSFile(str(part)) as stream,
            pq.ParquetFile(stream, buffer_size=_BUFFER_BYTES, pre_buffer=False) as file,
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


def _partition_of(part: Path, folder: Path) -> dict[str, str | None]:
    pairs = (name.split("=", 1) for name in part.relative_to(folder).parent.parts if "=" in name)
    return {key: None if value == _NULL_PARTITION else unquote(value) for key, value in pairs}


def _require_one_table(folder: PathLike, parts: list[Path]) -> None:
    if not parts:
        raise ValueError(f"{folder} holds no Parquet files.")
    starts = (re.match("train|test|vali", str(part.relative_to(folder)).lower()) for part in parts)
    if len({start[0] for start in starts if start}) > 1:
        raise ValueError(f"{folder} holds both training and held-out files. Name one of them.")
