"""Read CSV, TSV and Parquet as people save them."""

import glob
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

import duckdb
import pandas as pd

from boostrank.core.files import PathLike
from boostrank.data.spelled_numbers import as_numbers, decimal_mark, looks_numeric

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".parquet", ".pq")
_TITLE_ROWS = 100
_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none")
# Cells stay text until their column's role is known. Only a short row yields nulls.
_READ_CSV = """read_csv($path, header = false, all_varchar = true, null_padding = true,
    nullstr = chr(1), comment = '', quote = '"', parallel = false, hive_partitioning = false)"""


def is_table(path: PathLike) -> bool:
    """Whether a file's name says that it is a table. Anything else is LETOR text."""
    return Path(path).name.lower().removesuffix(".gz").endswith(TABLE_SUFFIXES)


def is_parquet(path: PathLike) -> bool:
    """Whether a file's name says that it is Parquet."""
    return Path(path).suffix.lower() in (".parquet", ".pq")


class Table:
    """An open table. Its header is the row that names the most ``expected`` columns."""

    def __init__(self, path: PathLike, expected: Collection[str]) -> None:
        self.path, self._typed = path, is_parquet(path)
        if not Path(path).is_file():
            raise FileNotFoundError(f"There is no file {path}.")
        self._db = duckdb.connect(
            config={"temp_directory": "", "autoinstall_known_extensions": False}
        )
        self._db.execute("SET enable_progress_bar = false")
        pattern = glob.escape(str(Path(path).resolve()))
        try:
            if self._typed:
                self._db.read_parquet(pattern, hive_partitioning=False).create_view("cells")
            else:
                self._db.execute(f"CREATE TABLE cells AS FROM {_READ_CSV}", {"path": pattern})
        except duckdb.Error as error:
            cause = " ".join(
                line for line in str(error).splitlines()[:3] if not line.startswith("Original")
            )
            raise ValueError(
                f"Cannot read {path}. Save it as Parquet, or as UTF-8 CSV with one kind of line "
                f"end. {cause}"
            ) from None
        columns = self._db.sql("FROM cells").columns
        names = columns if self._typed else self._take_header(columns, expected)
        quoted = ['"' + column.replace('"', '""') + '"' for column in columns]
        self._sql = {name: column for name, column in zip(names, quoted, strict=True) if name}

    @property
    def names(self) -> list[str]:
        return list(self._sql)

    def find(self, *candidates: str) -> str | None:
        """Return the first candidate's column, in the file's own spelling, whatever its case."""
        folded = {name.casefold(): name for name in self._sql}
        found = (
            name if name in self._sql else folded.get(name.strip().casefold())
            for name in candidates
        )
        return next(filter(None, found), None)

    def require(self, *candidates: str, advice: str = "") -> str:
        """Like `find`, but raise if there is none."""
        if (name := self.find(*candidates)) is None:
            wanted = " or ".join(map(repr, candidates))
            raise ValueError(
                f"{self.path} has no column {wanted}. It has {self.names[:40]}. {advice}".strip()
            )
        return name

    def read(
        self,
        names: Sequence[str],
        text: Collection[str] = (),
        numbers: Collection[str] = (),
        decimal: str | None = None,
    ) -> pd.DataFrame:
        """Return columns. Those in neither ``text`` nor ``numbers`` are typed by their content."""
        if self._typed:
            cells = ", ".join(self._sql[name] for name in names)
            return self._db.sql(f"SELECT {cells} FROM cells").df().set_axis(names, axis=1)
        frame = self._doubles([name for name in names if name not in text])
        unread = {
            name: self._strings(name)
            for name in frame
            if frame[name].hasnans and self._has_words(name)
        }
        mark = decimal or decimal_mark(unread, self.path)
        columns = dict(frame.items())
        for name in names:
            if name in text:
                columns[name] = self._text(name)
            elif name in unread or mark == ",":
                strings = unread[name] if name in unread else self._strings(name)
                columns[name] = self._convert(name, strings, mark, bool(decimal), name in numbers)
        return pd.DataFrame({name: columns[name] for name in names}, copy=False)

    def _doubles(self, names: list[str]) -> pd.DataFrame:
        casts = (f"coalesce(try_cast({self._sql[name]} AS DOUBLE), 'NaN')" for name in names)
        arrays = self._db.sql(f"SELECT {', '.join(casts)} FROM cells").fetchnumpy() if names else {}
        return pd.DataFrame(dict(zip(names, arrays.values(), strict=True)), copy=False)

    def _has_words(self, name: str) -> bool:
        cell = self._sql[name]
        is_word = f"try_cast({cell} AS DOUBLE) IS NULL AND lower(trim({cell})) NOT IN {_MISSING}"
        return bool(self._db.sql(f"SELECT 1 FROM cells WHERE {is_word} LIMIT 1").fetchall())

    def _text(self, name: str) -> pd.Series:
        cell = self._sql[name]
        return self._db.sql(f"SELECT nullif(trim({cell}), '') FROM cells").df().iloc[:, 0]

    def _take_header(self, columns: list[str], expected: Collection[str]) -> list[str]:
        top = [
            [(cell or "").strip() for cell in row]
            for row in self._db.table("cells").limit(_TITLE_ROWS).fetchall()
        ]
        wanted = {name.strip().casefold() for name in expected}
        if not top:
            raise ValueError(f"{self.path} is empty.")
        fit = [
            (len(wanted & {cell.casefold() for cell in row}), sum(map(bool, row))) for row in top
        ]
        at = fit.index(max(fit))
        header = top[at]
        name, count = Counter(filter(None, header)).most_common(1)[0] if any(header) else ("", 0)
        if not fit[at][0]:
            raise ValueError(
                f"No row of {self.path} is a header with any of the columns "
                f"{list(expected)[:10]}. Name yours with --qid and --label."
            )
        if count > 1:
            raise ValueError(f"{self.path} has {count} columns named {name!r}. Rename or drop one.")
        self._keep_data_rows(columns, header, at)
        return header

    def _keep_data_rows(self, columns: list[str], header: list[str], header_row: int) -> None:
        width = max(index for index, cell in enumerate(header) if cell) + 1
        blank = [f"coalesce(trim({column}), '') = ''" for column in columns]
        # CASE stops at a row's first filled cell, where AND would look at them all.
        is_blank = (
            "CASE " + " ".join(f"WHEN NOT ({test}) THEN false" for test in blank) + " ELSE true END"
        )
        self._db.execute(f"DELETE FROM cells WHERE rowid <= {header_row} OR {is_blank}")
        uneven = " OR ".join(
            [f"{columns[width - 1]} IS NULL", *(f"NOT ({test})" for test in blank[width:])]
        )
        for row in self._db.sql(f"FROM cells WHERE {uneven} LIMIT 1").fetchall():
            cells = [cell for cell in row if cell is not None]
            raise ValueError(
                f"{self.path}: the row that starts {cells[:3]} has {len(cells)} cells, but the "
                f"header has {width}. Complete it, quote cells that hold the separator, or delete "
                "it."
            )

    def _strings(self, name: str) -> pd.Series:
        strings = self._db.sql(f"SELECT trim({self._sql[name]}) FROM cells").df().iloc[:, 0]
        return strings.mask(strings.str.lower().isin(_MISSING)).str.replace("\N{MINUS SIGN}", "-")

    def _convert(
        self, name: str, strings: pd.Series, mark: str, grouped: bool, is_number: bool
    ) -> pd.Series:
        numbers = as_numbers(strings, mark, grouped)
        failed = strings[strings.notna() & numbers.isna()]
        if failed.empty:
            return numbers
        if is_number or looks_numeric(strings):
            raise ValueError(
                f"{self.path}: column {name!r} holds numbers, but data row {failed.index[0] + 1} "
                f"has {failed.iloc[0]!r}. Correct it, state the decimal mark with --decimal, or "
                "list the column in --text."
            )
        return self._text(name)
