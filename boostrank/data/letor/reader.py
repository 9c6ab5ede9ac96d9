"""Read MSLR, LETOR, SVMlight and RankLib files."""

import codecs
import gzip
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import cast

import numpy as np

from boostrank.core.atomic_write import PathLike
from boostrank.core.checks import job_count, whole_number
from boostrank.core.runtime.threads import Threads
from boostrank.data.file_kinds import SIGNATURE_BYTES, require_text
from boostrank.data.letor.blocks import RowBlock, is_too_sparse, parse_block
from boostrank.data.letor.matrix_builder import MatrixBuilder, Slabs
from boostrank.data.letor.parser import MAX_FEATURE_ID
from boostrank.data.letor.side_files import Source, read_side_files
from boostrank.data.pieces import MAX_PARSING_THREADS, ByteStream, Pieces, end_of_lines, map_ahead
from boostrank.data.ranking_data import RankingData
from boostrank.data.tables.written_ids import refuse_lost_ids

_PIECE_BYTES = 1 << 21
_MAX_LINE_BYTES = 1 << 24
_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def read_letor(
    path: PathLike | zipfile.Path,
    *,
    n_features: int | None = None,
    zero_based: bool = False,
    n_jobs: int | None = None,
) -> RankingData:
    """Read a ranking file of LETOR text, plain or gzipped, and keep the order of its rows.

    Each line looks like ``2 qid:7 1:0.5 3:1e-2 # comment``. Query ids come from the ``qid:``
    fields, or from the sizes in a ``.query`` file beside the data. They are integers if all are
    written as such, and text otherwise. An omitted feature is 0, and ``nan`` and ``NULL`` are
    missing values. A ``.weight`` or ``.position`` file beside the data is read too, and a ``.init``
    file is refused.

    Parameters
    ----------
    path : path or zipfile.Path
        The file to read. It is taken to be gzipped if its name ends in ``.gz``.
    n_features : int, optional
        The number of columns in ``X``. By default, the highest feature id in the file decides it.
    zero_based : bool, default False
        Whether feature ids count from 0. It is never guessed, because a file that happens to omit
        feature 0 would have all its columns shifted.
    n_jobs : int, optional
        The number of threads that parse the file. By default every core is used, up to eight.

    Returns
    -------
    RankingData
        The dense float32 features ``X``, the labels ``y``, and the query ids ``qid``. Its
        ``weight`` and ``position`` are None unless there are side files. If there are, pass them on
        to ``fit``.
    """
    data, _ = read_and_count(path, n_features, zero_based, n_jobs)
    return data


def read_and_count(
    path: PathLike | zipfile.Path, n_features: int | None, zero_based: bool, n_jobs: int | None
) -> tuple[RankingData, np.ndarray]:
    """Return what `read_letor` does, and for each column the number of rows that do not omit it."""
    source = path if isinstance(path, zipfile.Path) else Path(path)
    if n_features is not None:
        n_features = whole_number("n_features", n_features, 1, MAX_FEATURE_ID)
    n_threads = min(Threads(job_count(n_jobs)).count, MAX_PARSING_THREADS)
    first_feature_id = 0 if zero_based else 1
    collector = _BlockCollector(source, n_features)
    with _opened(source) as stream:
        _parse_all(_pieces_of(stream, source), first_feature_id, collector, n_threads)
    return collector.finish(), collector.n_written[: collector.width]


@contextmanager
def _opened(source: Source) -> Iterator[ByteStream]:
    try:
        with source.open("rb") as file:
            if source.suffix.lower() == ".gz":
                with gzip.open(file) as unzipped:
                    yield unzipped
            else:
                yield cast(ByteStream, file)
    except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{source} is damaged or cut short ({error}). Fetch it again.") from None


def _pieces_of(stream: ByteStream, source: Source) -> Pieces:
    def end_of_rows(text: bytearray) -> int:
        end = end_of_lines(text)
        if len(text) - end > _MAX_LINE_BYTES:
            raise ValueError(
                f"{source} has a line over {_MAX_LINE_BYTES:,} bytes. Is it LETOR text?"
            )
        return end

    start = stream.read(SIGNATURE_BYTES)
    require_text(start, source)
    return Pieces(stream, _PIECE_BYTES, end_of_rows, start.removeprefix(codecs.BOM_UTF8))


def _parse_all(
    pieces: Pieces, first_feature_id: int, collector: "_BlockCollector", n_threads: int
) -> None:
    slabs = Slabs()

    def parse(piece: bytearray) -> RowBlock:
        block = parse_block(piece, first_feature_id, likely_width=collector.width, slabs=slabs)
        pieces.recycle(piece)
        return block

    remaining = iter(pieces)
    # The first piece shows the width, which spares parsing the others twice.
    for first_piece in islice(remaining, 1):
        collector.append(parse(first_piece))
    with closing(map_ahead(parse, remaining, n_threads)) as blocks:
        for block in blocks:
            collector.append(block)
    collector.append(parse(pieces.unfinished))


class _BlockCollector:
    """Checks a file's blocks in their order, and joins them."""

    def __init__(self, source: Source, n_features: int | None) -> None:
        self._source = source
        self._n_features = n_features
        self._features = MatrixBuilder(width=n_features or 0)
        self.n_written = np.zeros(MAX_FEATURE_ID + 1, np.int64)
        self._labels: list[np.ndarray] = []
        self._run_first_rows: list[np.ndarray] = []
        self._run_ids: list[bytes] = []
        self._n_lines = 0
        self._n_bytes = 0

    @property
    def width(self) -> int:
        return self._features.width

    def append(self, block: RowBlock) -> None:
        self._n_lines += block.n_lines
        self._n_bytes += block.n_bytes
        if block.error:
            raise ValueError(f"{self._source}, line {self._n_lines + 1}: {block.error}")
        if self._n_features is not None and block.n_columns > self._n_features:
            raise ValueError(
                f"{self._source} has at least {block.n_columns} features, but n_features is "
                f"{self._n_features}. Raise n_features or leave it out."
            )
        first_row = self._features.n_rows
        width = max(self.width, block.n_columns)
        n_cells = (first_row + len(block.labels)) * width
        if block.features is None or is_too_sparse(n_cells, self._n_bytes):
            raise ValueError(
                f"{self._source} is too sparse to hold as a dense matrix {width:,} features wide. "
                "Read it with sklearn.datasets.load_svmlight_file; Ranker takes sparse matrices."
            )
        self._features.append(block.features)
        self.n_written[: block.n_columns] += block.n_written
        self._labels.append(block.labels.copy())  # A view would keep its whole buffer alive.
        self._run_first_rows.append(first_row + block.run_first_rows)
        self._run_ids += block.run_ids

    def finish(self) -> RankingData:
        n_rows = self._features.n_rows
        if not n_rows:
            raise ValueError(f"{self._source} has no data rows.")
        written_qid = self._written_query_ids()
        side_values = read_side_files(self._source, n_rows, written_qid)
        qid = side_values.get("qid", written_qid)
        if qid is None:
            raise ValueError(
                f"{self._source} has no query ids. Put qid: after each label, or list the size of "
                f"each query in {self._source.name.removesuffix('.gz')}.query."
            )
        return RankingData(
            X=self._features.build(),
            y=np.concatenate(self._labels),
            qid=qid,
            weight=side_values.get("weight"),
            position=side_values.get("position"),
        )

    def _written_query_ids(self) -> np.ndarray | None:
        """Return each row's ``qid:`` field, or None if the file has none."""
        if not any(self._run_ids):
            return None
        first_rows = np.concatenate(self._run_first_rows)
        if not all(self._run_ids):
            row = first_rows[self._run_ids.index(b"")] + 1
            raise ValueError(f"{self._source}: data row {row} has no qid:, but others do. Add it.")
        run_sizes = np.diff(first_rows, append=self._features.n_rows)
        return np.repeat(_typed_ids(self._run_ids, self._source), run_sizes)


def _typed_ids(ids: list[bytes], source: Source) -> np.ndarray:
    """Return the ids as integers if all are written as such, and otherwise as text."""
    names = [name.decode(errors="surrogateescape") for name in ids]
    if all(_PLAIN_INTEGER.fullmatch(name) for name in names):
        return np.array([int(name) for name in names])
    refuse_lost_ids(list(dict.fromkeys(names)), str(source))
    return np.array(names, object)
