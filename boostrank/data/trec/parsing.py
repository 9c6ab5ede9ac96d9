"""Parse one file of TREC judgments, or one run."""

import bz2
import gzip
import lzma
import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from boostrank.core.atomic_write import PathLike
from boostrank.data.file_kinds import SIGNATURE_BYTES, require_text

ByQuery = dict[str, dict[str, float]]  # Labels or scores, by query and then by document.

_OPENERS: dict[str, Callable[..., IO[str]]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_FIELD = re.compile(r"[^ \t\n]+")  # str.split would also cut an id at a no-break space.
_QRELS_FIELDS = ["query", "iteration", "document", "label"]
_RUN_FIELDS = ["query", "Q0", "document", "rank", "score", "tag"]
_BEIR_HEADER = ["query-id", "corpus-id", "score"]
_BEIR_FIELDS = ["query", "document", "label"]


def read_qrels(path: PathLike) -> ByQuery:
    """Return the labels in a file of TREC's four columns, or of BEIR's three under their header."""
    labels: ByQuery = {}
    beir_places = None
    for fields in _lines(path):
        header_places = _beir_places(fields)
        if header_places is not None:
            beir_places = header_places
            continue
        expected = _QRELS_FIELDS if beir_places is None else _BEIR_FIELDS
        if len(fields) < len(expected):
            raise _bad_line(path, fields, expected)
        if beir_places is None:
            query, _, document, label_text = fields[: len(expected)]
        else:
            query, document, label_text = (fields[place].strip('"') for place in beir_places)
        label = _number(label_text)
        # Words after the label are ignored. A number there may be the label itself, shifted along
        # by a space in an id.
        comment = fields[len(expected) :]
        is_shifted = bool(comment) and not math.isnan(_number(comment[0]))
        if not math.isfinite(label) or is_shifted:
            raise _bad_line(path, fields, expected)
        _add(labels, path, query, document, label)
    if not labels:
        raise ValueError(f"{path} holds no judgments.")
    return labels


def _beir_places(fields: list[str]) -> list[int] | None:
    """If a line is BEIR's header, return the places of the query, the document and the label."""
    names = [field.strip('"').casefold() for field in fields[: len(_BEIR_HEADER)]]
    if sorted(names) != sorted(_BEIR_HEADER):
        return None
    return [names.index(name) for name in _BEIR_HEADER]


def read_run(path: PathLike) -> ByQuery:
    """Return the scores in a run file."""
    scores: ByQuery = {}
    for fields in _lines(path):
        if len(fields) < len(_RUN_FIELDS):
            raise _bad_line(path, fields, _RUN_FIELDS)
        query, _q0, document, rank, score_text, _tag, *comment = fields
        score = _number(score_text)
        # Words after the tag are ignored, unless a space in an id has shifted the fields along.
        is_shifted = bool(comment) and not rank.isdecimal()
        if math.isnan(score) or is_shifted:
            raise _bad_line(path, fields, _RUN_FIELDS)
        _add(scores, path, query, document, score)
    if not scores:
        raise ValueError(f"{path} holds no results.")
    return scores


def _lines(path: PathLike) -> Iterator[list[str]]:
    """Yield the fields of each line that is neither blank nor a comment."""
    file = Path(path).expanduser()
    opener = _OPENERS.get(file.suffix.lower(), open)
    with opener(file, "rt", encoding="utf-8-sig", errors="surrogateescape") as lines:
        for number, line in enumerate(lines):
            if number == 0:
                require_text(line[:SIGNATURE_BYTES].encode(errors="surrogateescape"), path)
            fields = _FIELD.findall(line)
            if fields and not fields[0].startswith("#"):
                yield fields


def _number(text: str) -> float:
    """Return the number that a field spells, or NaN."""
    if "_" in text:  # Python alone reads 1_0 as 10.
        return math.nan
    try:
        return float(text)
    except ValueError:
        return math.nan


def _add(values: ByQuery, path: PathLike, query: str, document: str, value: float) -> None:
    by_document = values.setdefault(query, {})
    if document in by_document:
        raise ValueError(f"{path} repeats a document, {document!r} of query {query!r}. Keep one.")
    by_document[document] = value


def _bad_line(path: PathLike, fields: list[str], expected: list[str]) -> ValueError:
    if len(fields) < len(expected):
        fault = f"has only {len(fields)} of the {len(expected)} fields"
    elif "score" in expected:
        fault = "has no finite score in its place"
    else:
        fault = "has no finite label in its place"
    return ValueError(
        f"{path}: {' '.join(fields)[:200]!r} {fault}. Each line must be: {' '.join(expected)}."
    )
