"""Give an imported model the rows of a LETOR file as its host would have read them.

boostrank counts features from 1, rounds to float32 and takes an omitted feature for 0. The hosts'
own readers count from 0, LightGBM keeps every digit, and XGBoost takes an omission for missing.
"""

from collections.abc import Sequence

import numpy as np

from boostrank.core.atomic_write import PathLike
from boostrank.core.tabular.float32 import as_float32
from boostrank.data.loaded_file import LoadedFile
from boostrank.estimators.features.schema import Schema
from boostrank.hosts.contract import Model


def as_host_reads(
    data: LoadedFile, schema: Schema, model: Model, path: PathLike, zero_based: bool | None
) -> np.ndarray:
    """Return the rows to score, or raise if the file could mean either of two things."""
    X = np.asarray(data.X)
    used = np.flatnonzero(model.importances())
    # Without the option, the file's id 1 was put in column 0, and the last column was padded.
    if zero_based is None and 0 not in used and not X[:, -1].any():
        raise ValueError(
            f"The model never uses its feature 0, so id 1 in {path} could be its feature 0 or its "
            f"feature 1. Pass --zero-based if {schema.imported_from} itself read the training "
            "file, and otherwise --no-zero-based."
        )
    if schema.imported_from == "xgboost" and schema.missing_value is None:
        _refuse_omissions(X, data.n_written, used, path)
    if schema.large:
        raise ValueError(
            f"The model reads more digits of {schema.names[schema.large[0]]!r} than are kept of "
            f"a LETOR file such as {path}. Score those rows in Python, as float64."
        )
    return _with_written_digits(X, model) if schema.learned_float64 else X


def _refuse_omissions(
    X: np.ndarray, n_written: Sequence[int], used: np.ndarray, path: PathLike
) -> None:
    """Raise if any line omits a feature that the model uses."""
    counts = np.zeros(X.shape[1], int)  # The file may be narrower than the model, or wider.
    counts[: len(n_written)] = n_written[: len(counts)]
    if (counts[used] == len(X)).all():
        return
    writes_zeros = any(counts[feature] > np.count_nonzero(X[:, feature]) for feature in used)
    if writes_zeros:  # With missing=0, those would be missing too.
        if_sparse = "write each omitted feature with the value nan"
    else:
        if_sparse = "do the same with missing=0"
    raise ValueError(
        f"{path} omits some features, which the XGBoost model could have learned as zeros or as "
        "missing. If it learned from dense rows, save it with Ranker.from_booster(model, "
        f"missing=numpy.nan).save(path). If it learned from sparse rows or a file, {if_sparse}."
    )


def _with_written_digits(X: np.ndarray, model: Model) -> np.ndarray:
    """Undo the rounding of the values that lie on a threshold, which alone could cross one.

    0.15 is below the threshold between 0.1 and 0.2, but as float32 it is above. The shortest
    decimal that rounds to a float32 is the one that was written, if that had at most seven digits.
    """
    exact = X.astype(np.float64)
    features, thresholds = model.split_points()
    for feature in np.unique(features):
        rounded = as_float32(thresholds[features == feature])
        rows = np.flatnonzero(np.isin(X[:, feature], rounded))
        exact[rows, feature] = X[rows, feature].astype(str).astype(np.float64)
    return exact
