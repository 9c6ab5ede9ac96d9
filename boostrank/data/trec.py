"""Read TREC relevance judgments and runs."""

import bz2
import gzip
import lzma
import math
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, overload

import numpy as np

from boostrank.core.atomic_write import PathLike
from boostrank.data.file_kinds import require_text

Values = dict[str, dict[str, float]]  # Labels or scores, by query and then by document.

_OPENERS: dict[str, Callable[..., IO[str]]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_FIELD = re.compile(r"[^ \t\n]+")  # str.split would also cut an id at a no-break space.
_PADDING = re.compile(r"(?<![\d.])0+(?=\d)|\.0$")
_QRELS_FIELDS = ["query", "iteration", "document", "label"]
_RUN_FIELDS = ["query", "Q0", "document", "rank", "score", "tag"]
_BEIR_HEADER = ["query-id", "corpus-id", "score"]
_BEIR_FIELDS = ["query", "document", "label"]
_LARGEST_SCORE = 1e308  # Stands in for infinity, since metrics take only finite scores.


@dataclass(frozen=True)
class TrecRun:
    """One row per document that was retrieved or judged.

    A document that was not retrieved has the score NaN. Pass ``retrieved`` on to `evaluate`.
    """

    y: np.ndarray
    scores: np.ndarray
    qid: np.ndarray
    doc_id: np.ndarray
    retrieved: np.ndarray


@dataclass(frozen=True)
class TrecRuns:
    """Several runs on the same rows, for `compare`. ``scores`` and ``retrieved`` are by name."""

    y: np.ndarray
    scores: dict[str, np.ndarray]
    qid: np.ndarray
    doc_id: np.ndarray
    retrieved: dict[str, np.ndarray]


@overload
def read_trec(qrels: PathLike, run: PathLike, *, complete: bool = False) -> TrecRun: ...
@overload
def read_trec(
    qrels: PathLike, run: Mapping[str, PathLike], *, complete: bool = False
) -> TrecRuns: ...
def read_trec(
    qrels: PathLike, run: PathLike | Mapping[str, PathLike], *, complete: bool = False
) -> TrecRun | TrecRuns:
    """Join a qrels file and one or more run files as trec_eval does.

    Unjudged documents and negative judgments get label 0. Rows are sorted by descending document
    id, which is how trec_eval breaks ties. Queries with no judgment are left out, and so are
    lines that start with ``#``.

    Parameters
    ----------
    qrels : path
        Lines of ``query iteration document label``, or BEIR's three columns under their header.
    run : path or dict
        Lines of ``query Q0 document rank score tag``. For `compare`, give each run's path by its
        name. A query that any of them answers is kept, and the others retrieve nothing for it.
    complete : bool, default False
        Keep judged queries that no run answered, as ``trec_eval -c`` does.

    Returns
    -------
    TrecRun or TrecRuns
        ``y``, ``scores``, ``qid``, ``doc_id`` and ``retrieved``. If ``run`` is a dict, so are
        ``scores`` and ``retrieved``.
    """
    if isinstance(run, list | tuple):
        raise TypeError('Give several runs by name, as in {"bm25": path, "dense": path}.')
    if isinstance(run, Mapping):
        return _join(qrels, run, complete)
    joined = _join(qrels, {"run": run}, complete)
    return TrecRun(
        joined.y, joined.scores["run"], joined.qid, joined.doc_id, joined.retrieved["run"]
    )


def _join(qrels: PathLike, paths: Mapping[str, PathLike], complete: bool) -> TrecRuns:
    judged = _read_qrels(qrels)
    runs = {name: _read_run(path) for name, path in paths.items()}
    if not judged:
        raise ValueError(f"{qrels} holds no judgments.")
    for name, run in runs.items():
        if not run:
            raise ValueError(f"{paths[name]} holds no results.")
        _check_ids(judged, run, f"{qrels} and {paths[name]}")

    documents: dict[str, list[str]] = {}
    for query in sorted(judged):
        answers = [run[query] for run in runs.values() if query in run]
        if answers or complete:
            documents[query] = sorted(set(judged[query]).union(*answers), reverse=True)

    def column(values: Values, missing: float) -> np.ndarray:
        cells: list[float] = []
        for query, names in documents.items():
            known = values.get(query, {})
            cells.extend(known.get(name, missing) for name in names)
        return np.array(cells)

    scores = {
        name: column(run, np.nan).clip(-_LARGEST_SCORE, _LARGEST_SCORE)
        for name, run in runs.items()
    }
    return TrecRuns(
        y=np.maximum(column(judged, 0.0), 0),
        scores=scores,
        qid=np.array([query for query, names in documents.items() for _ in names], object),
        doc_id=np.array([name for names in documents.values() for name in names], object),
        retrieved={name: ~np.isnan(values) for name, values in scores.items()},
    )


def _check_ids(judged: Values, run: Values, files: str) -> None:
    """Raise if queries or documents would not match only because of how their ids are written."""
    _check_spellings(judged, run, f"{files} write a query")
    if judged.keys().isdisjoint(run):
        raise ValueError(f"{files} have no query in common. Check their ids.")
    # In a collection of words or hashes, 007 and 7 may be two documents. Then others match.
    common = [query for query in run if query in judged]
    if all(judged[query].keys().isdisjoint(run[query]) for query in common):
        for query in common:
            _check_spellings(judged[query], run[query], f"{files} write a document")
        _warn_if_unrelated(judged, run, common[0], files)


def _warn_if_unrelated(judged: Values, run: Values, query: str, files: str) -> None:
    """Warn if no document is in both files. It cannot raise, since a run may really be so bad."""
    known = set().union(*judged.values())
    if all(known.isdisjoint(found) for found in run.values()):
        warnings.warn(
            f"{files} have no document in common, so the run scores 0. Check their ids: query "
            f"{query!r} has {min(judged[query])!r} in one and {min(run[query])!r} in the other.",
            stacklevel=5,
        )


def _check_spellings(judged: Collection[str], run: Collection[str], subject: str) -> None:
    unanswered = {_plain_id(name): name for name in judged if name not in run}
    for name in run:
        if name not in judged and _plain_id(name) in unanswered:
            raise ValueError(
                f"{subject} as {unanswered[_plain_id(name)]!r} and as {name!r}. Write its id the "
                "same way in both."
            )


def _plain_id(name: str) -> str:
    """Spell 09, 9 and 9.0 alike, and Q01 and q1."""
    return _PADDING.sub("", name.casefold())


def _read_qrels(path: PathLike) -> Values:
    labels: Values = {}
    layout = _QRELS_FIELDS
    beir_order: list[int] = []
    for fields in _lines(path):
        names = [field.strip('"').casefold() for field in fields[: len(_BEIR_HEADER)]]
        if sorted(names) == sorted(_BEIR_HEADER):
            layout = _BEIR_FIELDS
            beir_order = [names.index(name) for name in _BEIR_HEADER]
            continue
        known = fields[: len(layout)]
        if len(known) == len(beir_order):
            known = [known[place].strip('"') for place in beir_order]
        comment = fields[len(layout) :]
        label = _number(known[-1])
        # Words after the label are ignored. A number there may be the label itself.
        is_pushed_along = bool(comment) and not math.isnan(_number(comment[0]))
        if len(known) < len(layout) or not math.isfinite(label) or is_pushed_along:
            raise _bad_line(path, fields, layout)
        _add(labels, path, query=known[0], document=known[-2], value=label)
    return labels


def _read_run(path: PathLike) -> Values:
    scores: Values = {}
    for fields in _lines(path):
        if len(fields) < len(_RUN_FIELDS):
            raise _bad_line(path, fields, _RUN_FIELDS)
        query, _, document, rank, text, _, *comment = fields
        score = _number(text)
        # Words after the tag are ignored, unless a space in an id has pushed the fields along.
        if math.isnan(score) or (comment and not rank.isdecimal()):
            raise _bad_line(path, fields, _RUN_FIELDS)
        _add(scores, path, query, document, score)
    return scores


def _lines(path: PathLike) -> Iterator[list[str]]:
    """Yield the fields of each line that is neither blank nor a comment."""
    opener = _OPENERS.get(Path(path).suffix.lower(), open)
    with opener(
        Path(path).expanduser(), "rt", encoding="utf-8-sig", errors="surrogateescape"
    ) as file:
        for number, line in enumerate(file):
            if number == 0:
                require_text(line[:4].encode(errors="surrogateescape"), path)
            fields = _FIELD.findall(line)
            if fields and not fields[0].startswith("#"):
                yield fields


def _number(text: str) -> float:
    try:
        return math.nan if "_" in text else float(text)  # Python alone reads 1_0 as 10.
    except ValueError:
        return math.nan


def _add(values: Values, path: PathLike, query: str, document: str, value: float) -> None:
    known = values.setdefault(query, {})
    if document in known:
        raise ValueError(f"{path} repeats a document, {document!r} of query {query!r}. Keep one.")
    known[document] = value


def _bad_line(path: PathLike, fields: list[str], layout: list[str]) -> ValueError:
    value = "score" if "score" in layout else "label"
    fault = f"has no finite {value} in its place"
    if len(fields) < len(layout):
        fault = f"has only {len(fields)} of the {len(layout)} fields"
    return ValueError(
        f"{path}: {' '.join(fields)[:200]!r} {fault}. Each line must be: {' '.join(layout)}."
    )
