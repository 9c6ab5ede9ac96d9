"""Read MSLR, LETOR, SVMlight and RankLib files."""

import codecs
import gzip
import re
import zipfile
import zlib
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from boostrank.core.atomic_write import PathLike
from boostrank.core.checks import job_count, whole_number
from boostrank.core.ids import group_sizes
from boostrank.core.runtime.threads import Threads, thread_pool
from boostrank.data.file_kinds import require_text
from boostrank.data.letor import parser
from boostrank.data.letor.parser import MAX_FEATURE_ID
from boostrank.data.letor.side_files import Source, read_side_files
from boostrank.data.tables.written_ids import refuse_lost_ids

_PIECE_BYTES = 1 << 21
_MAX_LINE_BYTES = 1 << 24
_FREE_CELLS, _CELLS_PER_BYTE = 1 << 26, 25
_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_FAULTS = {
    parser.BAD_LABEL: (
        "a line starts with a finite numeric label. Put # before any other text, or if this is a "
        "table, end its name in .csv or .tsv"
    ),
    parser.BAD_QID: "the query id is missing. Write qid:7, with no space",
    parser.BAD_FEATURE: "features are written id:value, with a decimal point and no commas",
    parser.BAD_VALUE: "a value must be a number within float32's range, or nan",
    parser.HUGE_ID: f"feature ids go up to {MAX_FEATURE_ID:,}. Renumber the features",
    parser.ZERO_ID: "feature ids count from 1. If yours count from 0, pass zero_based=True",
    parser.REPEATED_ID: "this feature is already on the line. Keep one value",
    parser.HASH_IN_QID: "# may be part of this id or start a comment. Put a space before a comment",
}


@dataclass(frozen=True)
class RankingData:
    """Features, labels and query ids, one per row, and any weights and display ranks."""

    X: Any
    y: np.ndarray
    qid: np.ndarray
    weight: np.ndarray | None = None
    position: np.ndarray | None = None

    @property
    def group(self) -> np.ndarray:
        """The size of each query. Raises if a query's rows are not together."""
        return group_sizes(self.qid)

    def take(self, rows: np.ndarray | slice) -> "RankingData":
        """Return some rows, given by number or by mask."""
        return RankingData(
            X=getattr(self.X, "iloc", self.X)[rows],
            y=self.y[rows],
            qid=self.qid[rows],
            weight=None if self.weight is None else self.weight[rows],
            position=None if self.position is None else self.position[rows],
        )


def read_letor(
    path: PathLike | zipfile.Path,
    *,
    n_features: int | None = None,
    zero_based: bool = False,
    n_jobs: int | None = None,
) -> RankingData:
    """Read a ranking file, plain or gzipped, keeping the order of its rows.

    Query ids come from ``qid:`` fields, or from the sizes in a ``.query`` file beside it. They are
    integers if all are written as such, and text otherwise. An omitted feature is 0; ``nan`` and
    ``NULL`` are missing. A ``.weight`` or ``.position`` file beside it is read too, and a ``.init``
    file is refused.

    Parameters
    ----------
    path : path
        The file, which may be a `zipfile.Path`.
    n_features : int, optional
        The width of ``X``. By default, the highest feature id in the file.
    zero_based : bool, default False
        Whether feature ids count from 0. It is never guessed: a file that happens to omit
        feature 0 would have all its columns shifted.
    n_jobs : int, optional
        Threads to use. By default, every core.

    Returns
    -------
    RankingData
        With ``X`` (dense float32), ``y``, ``qid`` and ``group``. ``weight`` and ``position`` are
        None without their side files. Pass them on to ``fit``.
    """
    source = path if isinstance(path, zipfile.Path) else Path(path)
    width = 0 if n_features is None else whole_number("n_features", n_features, 1, MAX_FEATURE_ID)
    table = _Table(source, width)
    threads = min(Threads(job_count(n_jobs)).count, 8)
    with _opened(source) as stream, thread_pool(threads) as pool:
        waiting: deque[Future[_Piece]] = deque()
        for text in _whole_lines(stream, source):
            waiting.append(pool.submit(_parse_piece, text, int(not zero_based), table.width))
            if len(waiting) > threads or not table.width:
                table.append(waiting.popleft().result(), n_features)
        for piece in waiting:
            table.append(piece.result(), n_features)
    return table.finish()


@contextmanager
def _opened(source: Source) -> Iterator[IO[bytes]]:
    try:
        with source.open("rb") as raw, gzip.open(raw) as unzipped:
            yield unzipped if source.suffix.lower() == ".gz" else raw  # type: ignore[misc]
    except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{source} is damaged or cut short ({error}). Fetch it again.") from None


def _whole_lines(stream: IO[bytes], source: Source) -> Iterator[bytes]:
    rest = stream.read(4)
    require_text(rest, source)
    rest = rest.removeprefix(codecs.BOM_UTF8)
    while fresh := stream.read(_PIECE_BYTES):
        end = (fresh.rfind(b"\n") + 1) or (fresh.rfind(b"\r", 0, -1) + 1)
        if end:
            yield b"".join([rest, memoryview(fresh)[:end]])
        rest = fresh[end:] if end else rest + fresh
        if len(rest) > _MAX_LINE_BYTES:
            raise ValueError(
                f"{source} has a line over {_MAX_LINE_BYTES:,} bytes. Is it LETOR text?"
            )
    yield rest + b"\n"


class _Piece(NamedTuple):
    features: np.ndarray
    labels: np.ndarray
    id_rows: np.ndarray
    ids: list[bytes]
    columns: int
    n_lines: int
    n_bytes: int
    fault: str | None


def _parse_piece(text: bytes, first_id: int, width: int) -> _Piece:
    codes = np.frombuffer(text, np.uint8)
    n_lines = parser.count_lines(codes)
    most_rows = min(n_lines, len(text) // 2)
    if _too_sparse(most_rows * width, len(text)):  # Most of these lines may be blank: count first.
        width = 0
    while True:
        features = np.zeros((most_rows, width), np.float32)
        ids = np.empty((most_rows, 3), np.int64)
        out = parser.Parsed(
            features, np.empty(most_rows), ids, np.zeros(MAX_FEATURE_ID + 1, np.int32)
        )
        status, offset, most_rows, changes, columns = parser.parse(codes, first_id, out)
        if status != parser.OK or columns <= width or _too_sparse(most_rows * columns, len(text)):
            break
        width = columns
    fault = None
    if status != parser.OK:
        n_lines = parser.count_lines(codes[:offset])
        token = text[offset : offset + 30].split()[0].decode(errors="replace")
        fault = f"cannot read {token!r}: {_FAULTS[status]}."
    names = [text[start:end] for _, start, end in ids[:changes].tolist()]
    parsed = features[:most_rows, :columns], out.labels[:most_rows], ids[:changes, 0].copy(), names
    return _Piece(*parsed, columns, n_lines, len(text), fault)


def _too_sparse(cells: int, n_bytes: int) -> bool:
    return cells > _FREE_CELLS + _CELLS_PER_BYTE * n_bytes


class _Table:
    """Collects pieces. The matrix grows in place, so it is never held twice."""

    def __init__(self, source: Source, width: int) -> None:
        self.source, self.width = source, width
        self.features = np.zeros((0, width), np.float32)
        self.labels: list[np.ndarray] = []
        self.id_rows: list[np.ndarray] = []
        self.ids: list[bytes] = []
        self.n_lines = self.n_bytes = 0

    def append(self, piece: _Piece, n_features: int | None) -> None:
        self.n_lines += piece.n_lines
        self.n_bytes += piece.n_bytes
        if piece.fault:
            raise ValueError(f"{self.source}, line {self.n_lines + 1}: {piece.fault}")
        if n_features is not None and piece.columns > n_features:
            raise ValueError(
                f"{self.source} has at least {piece.columns} features, but n_features is "
                f"{n_features}. Raise n_features or leave it out."
            )
        first, width = len(self.features), max(self.width, piece.columns)
        n_rows = first + len(piece.labels)
        if _too_sparse(n_rows * width, self.n_bytes) or piece.features.shape[1] < piece.columns:
            raise ValueError(
                f"{self.source} is too sparse to hold as a dense matrix {width:,} features wide. "
                "Read it with sklearn.datasets.load_svmlight_file; Ranker takes sparse matrices."
            )
        self.features.resize((n_rows, width), refcheck=False)
        if width > self.width:
            self._spread_rows(first, width)
        self.features[first:, : piece.columns] = piece.features
        self.labels.append(piece.labels.copy())
        self.id_rows.append(piece.id_rows + first)
        self.ids += piece.ids

    def _spread_rows(self, n_rows: int, width: int) -> None:
        """Move rows, last first, from the old width to the new."""
        old = self.features.ravel()[: n_rows * self.width].reshape(n_rows, self.width)
        for stop in range(n_rows, 0, -4096):
            rows = slice(max(stop - 4096, 0), stop)
            self.features[rows] = np.pad(old[rows], [(0, 0), (0, width - self.width)])
        self.width = width

    def finish(self) -> RankingData:
        n_rows, starts = len(self.features), np.concatenate(self.id_rows)
        if not n_rows:
            raise ValueError(f"{self.source} has no data rows.")
        qid = None
        if all(self.ids):
            qid = np.repeat(_typed_ids(self.ids, self.source), np.diff(starts, append=n_rows))
        elif any(self.ids):
            row = starts[self.ids.index(b"")] + 1
            raise ValueError(f"{self.source}: data row {row} has no qid:, but others do. Add it.")
        beside = read_side_files(self.source, n_rows, qid)
        if qid is None and "qid" not in beside:
            raise ValueError(
                f"{self.source} has no query ids. Put qid: after each label, or list the size of "
                f"each query in {self.source.name.removesuffix('.gz')}.query."
            )
        return RankingData(
            X=self.features,
            y=np.concatenate(self.labels),
            qid=beside["qid"] if qid is None else qid,
            weight=beside.get("weight"),
            position=beside.get("position"),
        )


def _typed_ids(ids: list[bytes], source: Source) -> np.ndarray:
    names = [name.decode(errors="surrogateescape") for name in ids]
    if all(map(_PLAIN_INTEGER.fullmatch, names)):
        return np.array(list(map(int, names)))
    refuse_lost_ids(list(dict.fromkeys(names)), str(source))
    return np.array(names, object)
