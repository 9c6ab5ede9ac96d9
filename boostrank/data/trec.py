"""Read TREC relevance judgments and runs."""

import csv
from dataclasses import dataclass

import numpy as np
import pandas as pd

from boostrank.core.files import PathLike


@dataclass(frozen=True)
class TrecRun:
    """One row per document that was retrieved or judged. Pass ``retrieved`` on to `evaluate`."""

    y: np.ndarray
    scores: np.ndarray
    qid: np.ndarray
    doc_id: np.ndarray
    retrieved: np.ndarray


def read_trec(qrels: PathLike, run: PathLike, *, complete: bool = False) -> TrecRun:
    """Join a qrels file and a run file as trec_eval does.

    Unjudged documents and negative judgments get label 0. Rows are sorted by descending document
    id, which is how trec_eval breaks ties. Queries with no judgment are left out.

    Parameters
    ----------
    qrels, run : path
        Lines of ``query iteration document label``, and of ``query Q0 document rank score tag``.
    complete : bool, default False
        Keep judged queries that the run never answered, as ``trec_eval -c`` does.
    """
    judged = _read(qrels, ["query", "iteration", "document", "label"], "label")
    ranked = _read(run, ["query", "Q0", "document", "rank", "score", "tag"], "score")
    ranked = ranked[ranked["query"].isin(judged["query"])]
    if ranked.empty:
        raise ValueError(f"{qrels} and {run} have no query in common. Check their ids.")
    if not complete:
        judged = judged[judged["query"].isin(ranked["query"])]
    rows = ranked.merge(judged, how="outer").sort_values(
        ["query", "document"], ascending=[True, False]
    )
    labels, scores = (rows[name].fillna(0).to_numpy(float) for name in ("label", "score"))
    qid, doc_id = (rows[name].to_numpy(object) for name in ("query", "document"))
    return TrecRun(np.maximum(labels, 0), scores, qid, doc_id, rows["score"].notna().to_numpy())


def _read(path: PathLike, fields: list[str], value: str) -> pd.DataFrame:
    layout = f"Each line must be: {' '.join(fields)}."
    try:
        table = pd.read_csv(
            path, sep=r"\s+", header=None, dtype=str, na_filter=False, quoting=csv.QUOTE_NONE
        )
        table.columns = pd.Index(fields)
    except ValueError as error:
        raise ValueError(f"Cannot read {path}: {str(error).strip()}. {layout}") from None
    numbers = pd.to_numeric(table[value], errors="coerce")
    faults = {
        f"has no finite {value}. {layout}": ~np.isfinite(numbers),
        "repeats a document of its query. Keep one.": table.duplicated(["query", "document"]),
    }
    for fault, rows in faults.items():
        if rows.any():
            raise ValueError(f"{path}: {' '.join(table[rows].iloc[0])!r} {fault}")
    # to_numeric may be a digit off, which could split a tie.
    return table[["query", "document"]].assign(
        **{value: table[value].to_numpy(object).astype(float)}
    )
