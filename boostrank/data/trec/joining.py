"""Join TREC runs to their relevance judgments, as trec_eval does."""

import re
import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import overload

import numpy as np

from boostrank.core.atomic_write import PathLike
from boostrank.data.trec.parsing import ByQuery, read_qrels, read_run

_PADDING = re.compile(r"(?<![\d.])0+(?=\d)|\.0$")  # Leading zeros, or a trailing ".0".
_LARGEST_SCORE = 1e308  # Stands in for infinity, since metrics take only finite scores.


@dataclass(frozen=True)
class TrecRun:
    """A run joined to its judgments, with a row for each document that is in either.

    Attributes
    ----------
    y : ndarray
        The label of each row. It is 0 for a document that has no judgment.
    scores : ndarray
        The run's score for each row. It is NaN for a document that the run did not retrieve.
    qid : ndarray
        The query id of each row, as text.
    doc_id : ndarray
        The document id of each row, as text.
    retrieved : ndarray
        Whether the run retrieved each row. Pass it on to `evaluate`.
    """

    y: np.ndarray
    scores: np.ndarray
    qid: np.ndarray
    doc_id: np.ndarray
    retrieved: np.ndarray


@dataclass(frozen=True)
class TrecRuns:
    """Several runs joined to their judgments on the same rows, ready for `compare`.

    Attributes
    ----------
    y : ndarray
        The label of each row. It is 0 for a document that has no judgment.
    scores : dict of ndarray
        Each run's scores, by its name. They are NaN for documents that it did not retrieve.
    qid : ndarray
        The query id of each row, as text.
    doc_id : ndarray
        The document id of each row, as text.
    retrieved : dict of ndarray
        Whether each run retrieved each row, by its name. Pass it on to `compare`.
    """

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
    """Join a qrels file and one or more run files, as trec_eval does.

    Unjudged documents and negative judgments get label 0. Each query's rows are sorted by
    descending document id, which is how trec_eval breaks ties. Queries with no judgment are left
    out, and so are lines that start with ``#``. Files may be compressed with gzip, bzip2 or xz.

    Parameters
    ----------
    qrels : path
        The judgments, as lines of ``query iteration document label``, or as BEIR's three columns
        under their header.
    run : path or dict
        The run, as lines of ``query Q0 document rank score tag``. To compare several, give a dict
        of their paths by name. A query that any of them answers is kept, and the others retrieve
        nothing for it.
    complete : bool, default False
        Whether to keep the judged queries that no run answered, as ``trec_eval -c`` does.

    Returns
    -------
    TrecRun or TrecRuns
        The arrays ``y``, ``scores``, ``qid``, ``doc_id`` and ``retrieved``. If ``run`` is a dict,
        then so are ``scores`` and ``retrieved``.
    """
    if isinstance(run, list | tuple):
        raise TypeError('Give several runs by name, as in {"bm25": path, "dense": path}.')
    labels = read_qrels(qrels)
    if isinstance(run, Mapping):
        return join_runs(labels, qrels, run, complete)
    joined = join_runs(labels, qrels, {"run": run}, complete)
    return TrecRun(
        y=joined.y,
        scores=joined.scores["run"],
        qid=joined.qid,
        doc_id=joined.doc_id,
        retrieved=joined.retrieved["run"],
    )


def join_runs(
    labels: ByQuery, qrels: PathLike, paths: Mapping[str, PathLike], complete: bool
) -> TrecRuns:
    """Read runs, and join them to the labels that were read from ``qrels``."""
    runs = {name: read_run(path) for name, path in paths.items()}
    for name, run in runs.items():
        _check_ids(labels, run, f"{qrels} and {paths[name]}")

    qid: list[str] = []
    doc_id: list[str] = []
    for query in sorted(labels):
        answers = [run[query] for run in runs.values() if query in run]
        if answers or complete:
            documents = sorted(set(labels[query]).union(*answers), reverse=True)
            qid += [query] * len(documents)
            doc_id += documents

    scores = {}
    for name, run in runs.items():
        values = _look_up(run, qid, doc_id, missing=np.nan)
        scores[name] = values.clip(-_LARGEST_SCORE, _LARGEST_SCORE)
    return TrecRuns(
        y=np.maximum(_look_up(labels, qid, doc_id, missing=0.0), 0),
        scores=scores,
        qid=np.array(qid, object),
        doc_id=np.array(doc_id, object),
        retrieved={name: ~np.isnan(values) for name, values in scores.items()},
    )


def _look_up(values: ByQuery, qid: list[str], doc_id: list[str], missing: float) -> np.ndarray:
    rows = zip(qid, doc_id, strict=True)
    return np.array([values.get(query, {}).get(document, missing) for query, document in rows])


def _check_ids(labels: ByQuery, run: ByQuery, files: str) -> None:
    """Raise if queries or documents would not match only because of how their ids are written."""
    _check_spellings(labels, run, f"{files} write a query")
    common_queries = [query for query in run if query in labels]
    if not common_queries:
        raise ValueError(f"{files} have no query in common. Check their ids.")
    # In a collection of words or hashes, 007 and 7 may be two documents. Then others will match.
    if all(labels[query].keys().isdisjoint(run[query]) for query in common_queries):
        for query in common_queries:
            _check_spellings(labels[query], run[query], f"{files} write a document")
        _warn_if_unrelated(labels, run, common_queries[0], files)


def _warn_if_unrelated(labels: ByQuery, run: ByQuery, query: str, files: str) -> None:
    """Warn if no document is in both files. It cannot raise, since a run may really be so bad."""
    judged_documents = set().union(*labels.values())
    if all(judged_documents.isdisjoint(retrieved) for retrieved in run.values()):
        warnings.warn(
            f"{files} have no document in common, so the run scores 0. Check their ids: query "
            f"{query!r} has {min(labels[query])!r} in one and {min(run[query])!r} in the other.",
            stacklevel=5,
        )


def _check_spellings(qrels_ids: Collection[str], run_ids: Collection[str], subject: str) -> None:
    """Raise if an id that only the run has is another spelling of one that only the qrels have."""
    unmatched = {_plain_id(name): name for name in qrels_ids if name not in run_ids}
    for name in run_ids:
        if name not in qrels_ids and _plain_id(name) in unmatched:
            raise ValueError(
                f"{subject} as {unmatched[_plain_id(name)]!r} and as {name!r}. Write its id the "
                "same way in both."
            )


def _plain_id(name: str) -> str:
    """Spell 09, 9 and 9.0 alike, and Q01 and q1."""
    return _PADDING.sub("", name.casefold())
