"""Hand a fitted model to other runtimes, and only if they give the same scores."""

from pathlib import Path
from typing import Any

import numpy as np

from boostrank.core.atomic_write import PathLike, write_atomically
from boostrank.core.checks import choice, require
from boostrank.estimators.saving.probes import Probes, model_scores

FORMATS = ("lightgbm", "xgboost", "onnx")
_PROBE_ROWS = 2000
# ONNX Runtime adds trees up in float32.
_TOLERANCE_OF_RANGE = 1e-4
_TOLERANCE_OF_LEVEL = 1e-5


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
    ours = model_scores(model, ranker.backend_, rows)
    tolerance = _TOLERANCE_OF_RANGE * np.ptp(ours) + _TOLERANCE_OF_LEVEL * np.abs(ours).max()
    if not np.allclose(theirs, ours, rtol=0, atol=tolerance + 1e-12):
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
    recoded = [ranker.schema_.names[feature] for feature in ranker.schema_.knots]
    if recoded and (not codes or ranker.backend_ == "linear"):
        raise ValueError(
            f"The values of {recoded} differ by less than float32 can hold, and an exported model "
            "reads float32. Before fit, subtract a base from them, or cast them to float32 if "
            "those differences do not matter. Or, for trees, pass codes=True (--codes) for a model "
            "that takes what encode() returns."
        )


def _probe_rows(ranker: Any) -> np.ndarray:
    return Probes.draw(ranker.model_, ranker.schema_, _PROBE_ROWS).matrix()
