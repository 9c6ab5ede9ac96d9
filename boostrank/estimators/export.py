"""Hand a fitted model to other runtimes, and only if they give the same scores."""

from pathlib import Path
from typing import Any

import numpy as np

from boostrank.core.checks import choice, require
from boostrank.core.files import PathLike, write_atomically

FORMATS = ("lightgbm", "xgboost", "onnx")
_PROBE_ROWS = 2000
_TOLERANCE = 1e-4  # Of the largest score. ONNX Runtime adds trees up in float32.


def export(ranker: Any, path: PathLike, to: str, codes: bool) -> None:
    """Write a model after comparing it with the ranker row by row."""
    _refuse_unfaithful(ranker, choice("to", to, FORMATS), codes)
    model, rows = ranker.model_, _probe_rows(ranker)
    if to == "onnx":
        runtime, converter = require("onnxruntime", "onnx"), require("onnxmltools", "onnx")
        features = converter.convert.common.data_types.FloatTensorType([None, rows.shape[1]])
        content = model.to_onnx([("features", features)]).SerializeToString()
        session = runtime.InferenceSession(content, providers=["CPUExecutionProvider"])
        theirs = session.run(None, {"features": rows})[0].ravel()
    else:
        as_json = to == "xgboost" and Path(path).suffix.lower() == ".json"
        content = model.to_bytes("json") if as_json else model.to_bytes()
        theirs = model.plain_predict(rows)
    ours = model.predict(rows.astype(np.float64) if ranker.backend_ == "linear" else rows, 1)
    if not np.allclose(theirs, ours, rtol=0, atol=_TOLERANCE * np.abs(ours).max() + 1e-12):
        raise ValueError(
            f"Nothing was written: with objective {ranker.objective_!r} and params "
            f"{ranker.params!r}, {to} gives scores up to {np.abs(theirs - ours).max():.3g} away "
            "from the ranker's. Use save() and boostrank.load()."
        )
    write_atomically(path, content)


def _refuse_unfaithful(ranker: Any, to: str, codes: bool) -> None:
    if to not in (ranker.backend_, "onnx"):
        raise ValueError(
            f"A model with backend={ranker.backend_!r} cannot be exported to {to}. Try onnx."
        )
    if ranker.relative_:
        raise ValueError(
            "A model with relative_features=True cannot be exported: other runtimes score one row "
            "at a time and cannot compute them. Use save(), or fit without them."
        )
    if ranker.settings_["n_outputs"] > 1:
        raise ValueError("A multiclass model cannot be exported: its expected grade would be lost.")
    if ranker.categories_ and not codes:
        raise ValueError(
            f"The text columns {list(ranker.categories_)} cannot be exported as text. Pass "
            "codes=True (--codes) for a model that takes each value's index in categories_."
        )


def _probe_rows(ranker: Any) -> np.ndarray:
    """Rows on and beside the model's thresholds, with zeros, missing values and all categories."""
    rng, schema = np.random.default_rng(0), ranker.schema_
    features, thresholds = ranker.model_.split_points()
    rows = np.empty((_PROBE_ROWS, len(schema.names)), np.float32)
    for feature in range(rows.shape[1]):
        if feature in schema.vocabularies:
            values = np.arange(len(schema.vocabularies[feature]), dtype=np.float32)
        else:
            # LightGBM reads anything within 1e-35 of zero as zero, and has thresholds there.
            points = thresholds[(features == feature) & (np.abs(thresholds) > 1e-30)]
            points = np.clip(points, -1e38, 1e38).astype(np.float32)
            values = np.concatenate(
                [
                    points,
                    *(
                        np.nextafter(points, side)
                        for side in np.array([-np.inf, np.inf], np.float32)
                    ),
                ]
            )
        rows[:, feature] = rng.choice(np.append(values, [0, 1, np.nan]), _PROBE_ROWS)
    return rows
