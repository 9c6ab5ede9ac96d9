"""The files that LightGBM and XGBoost look for beside a data file, such as ``train.txt.query``."""

import re
import zipfile
from pathlib import Path

import numpy as np

Source = Path | zipfile.Path

_ROLE_OF_SUFFIX = {
    ".query": "qid",
    ".group": "qid",
    ".weight": "weight",
    ".position": "position",
    ".init": "start",
    ".base_margin": "start",
}
SIDE_SUFFIXES = tuple(_ROLE_OF_SUFFIX)


def find_side_files(source: Source) -> dict[str, Source]:
    """Return the side files by role. Raise for one that cannot be used."""
    found: dict[str, Source] = {}
    stems = dict.fromkeys([source.name, re.sub(r"(?i)\.gz$", "", source.name)])
    for suffix, role in _ROLE_OF_SUFFIX.items():
        for stem in stems:
            file: Source = source.parent / (stem + suffix)  # type: ignore[operator]
            if not file.is_file():
                continue
            first = found.setdefault(role, file)
            if first is not file and first.read_bytes() != file.read_bytes():
                raise ValueError(f"{first} and {file} disagree. Move one of them away.")
    if "start" in found:
        raise ValueError(
            f"{found['start']} holds initial scores, which boostrank cannot start from. Move it "
            "away, or make those scores a feature."
        )
    return found


def read_side_files(source: Source, n_rows: int, qid: np.ndarray | None) -> dict[str, np.ndarray]:
    """Return a value per row for each side file's role. ``qid`` is the data's own, if any."""
    files = find_side_files(source)
    values = {}
    if "qid" in files:
        qid = _query_ids(files["qid"], source, n_rows, qid)
        values["qid"] = qid
    if "weight" in files:
        values["weight"] = _weights(files["weight"], source, n_rows, qid)
    if "position" in files:
        values["position"] = _positions(files["position"], source, n_rows)
    return values


def _query_ids(file: Source, source: Source, n_rows: int, own: np.ndarray | None) -> np.ndarray:
    """Number the queries by their sizes. If the data has its ``own`` ids, they must agree."""
    sizes = _numbers(file, "query sizes, one whole number per line", whole=True)
    if sizes.sum() != n_rows:
        raise ValueError(
            f"The sizes in {file} add up to {sizes.sum():.0f}, but {source} has {n_rows} rows. "
            "Write both files from the same data."
        )
    ids = np.repeat(np.arange(len(sizes)), sizes.astype(np.int64))
    if own is None:
        return ids
    if not np.array_equal(_run_sizes(own), _run_sizes(ids)):
        raise ValueError(f"{file} gives other queries than the ids in {source}. Move it away.")
    return own


def _weights(file: Source, source: Source, n_rows: int, qid: np.ndarray | None) -> np.ndarray:
    weights = _numbers(file, "weights, one number of 0 or more per line", whole=False)
    if qid is not None:
        sizes = _run_sizes(qid)
        if len(weights) == len(sizes):  # XGBoost gives one weight to each query.
            return np.repeat(weights, sizes)
    return _one_per_row(weights, file, source, n_rows)


def _positions(file: Source, source: Source, n_rows: int) -> np.ndarray:
    positions = _numbers(file, "display ranks, one whole number per line", whole=True)
    positions = _one_per_row(positions, file, source, n_rows)
    return positions + 1 if positions.min() == 0 else positions  # LightGBM takes either start.


def _numbers(file: Source, meaning: str, whole: bool) -> np.ndarray:
    fault = ValueError(f"{file} must hold only {meaning}.")
    try:
        numbers = np.array(file.read_text(encoding="utf-8-sig").split(), float)
    except ValueError:
        raise fault from None
    if not np.isfinite(numbers).all() or (numbers < 0).any():
        raise fault
    if whole and (numbers % 1 != 0).any():
        raise fault
    return numbers


def _one_per_row(values: np.ndarray, file: Source, source: Source, n_rows: int) -> np.ndarray:
    if len(values) != n_rows:
        raise ValueError(
            f"{file} has {len(values)} values, but {source} has {n_rows} rows. Write both files "
            "from the same data."
        )
    return values


def _run_sizes(qid: np.ndarray) -> np.ndarray:
    """Return the length of each stretch of equal ids."""
    starts = np.flatnonzero(qid[1:] != qid[:-1]) + 1
    return np.diff(starts, prepend=0, append=len(qid))
