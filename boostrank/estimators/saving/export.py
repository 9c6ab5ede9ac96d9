"""Hand a fitted model to other runtimes, and only if they give the same scores."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from boostrank.core.atomic_write import PathLike, write_atomically
from boostrank.core.checks import choice, require
from boostrank.estimators.saving.probes import Probes, model_scores
from boostrank.estimators.training.result import FitResult
from boostrank.hosts.contract import Model, ParameterValue, TreeModel

if TYPE_CHECKING:
    from boostrank.hosts import xgboost

FORMATS = ("lightgbm", "xgboost", "onnx")
_PROBE_ROWS = 2000
# ONNX Runtime adds trees up in float32.
_TOLERANCE_OF_RANGE = 1e-4
_TOLERANCE_OF_LEVEL = 1e-5


class _Exported(NamedTuple):
    content: bytes
    scores: np.ndarray  # What the other runtime gives the probe rows.


def export(
    fitted: FitResult,
    params: Mapping[str, ParameterValue] | None,
    path: PathLike,
    to: str,
    codes: bool,
) -> None:
    """Write a model after comparing it with the ranker row by row. Errors quote its ``params``."""
    choice("to", to, FORMATS)
    _refuse_what_cannot_run(fitted, to)
    _refuse_recoded_features(fitted, codes)
    rows = Probes.draw(fitted.model, fitted.schema, _PROBE_ROWS).matrix()
    if to == "onnx":
        exported = _as_onnx(fitted.model, rows)
    else:
        exported = _as_native(cast(TreeModel, fitted.model), rows, to, path)
    ours = model_scores(fitted.model, fitted.backend, rows)
    tolerance = _TOLERANCE_OF_RANGE * np.ptp(ours) + _TOLERANCE_OF_LEVEL * np.abs(ours).max()
    if not np.allclose(exported.scores, ours, rtol=0, atol=tolerance + 1e-12):
        largest_gap = np.abs(exported.scores - ours).max()
        raise ValueError(
            f"Nothing was written: with objective {fitted.objective!r} and params {params!r}, "
            f"{to} gives scores up to {largest_gap:.3g} away from the ranker's. Use save() and "
            "boostrank.load()."
        )
    write_atomically(path, exported.content)


def _as_onnx(model: Model, rows: np.ndarray) -> _Exported:
    runtime = require("onnxruntime", "onnx")
    converter = require("onnxmltools", "onnx")
    input_type = converter.convert.common.data_types.FloatTensorType([None, rows.shape[1]])
    content = model.to_onnx([("features", input_type)]).SerializeToString()
    session = runtime.InferenceSession(content, providers=["CPUExecutionProvider"])
    (scores,) = session.run(None, {"features": rows})
    return _Exported(content, scores.ravel())


def _as_native(model: TreeModel, rows: np.ndarray, backend: str, path: PathLike) -> _Exported:
    if backend == "xgboost" and Path(path).suffix.lower() == ".json":
        content = cast("xgboost.Model", model).to_bytes("json")
    else:
        content = model.to_bytes()
    return _Exported(content, model.plain_predict(rows))


def _refuse_what_cannot_run(fitted: FitResult, to: str) -> None:
    if to not in (fitted.backend, "onnx"):
        raise ValueError(
            f"A model with backend={fitted.backend!r} cannot be exported to {to}. Try onnx."
        )
    if fitted.relative_features:
        raise ValueError(
            "A model with relative_features=True cannot be exported: other runtimes score one row "
            "at a time and cannot compute them. Use save(), or fit without them."
        )
    if fitted.n_outputs > 1:
        raise ValueError("A multiclass model cannot be exported: its expected grade would be lost.")


def _refuse_recoded_features(fitted: FitResult, codes: bool) -> None:
    """Raise for features that the model does not take as they are, unless ``codes`` allows it."""
    schema = fitted.schema
    text = [schema.names[feature] for feature in schema.vocabularies]
    if text and not codes:
        raise ValueError(
            f"The text columns {text} cannot be exported as text. Pass "
            "codes=True (--codes) for a model that takes each value's index in categories_."
        )
    too_fine = [schema.names[feature] for feature in schema.knots]
    if too_fine and (not codes or fitted.backend == "linear"):
        raise ValueError(
            f"The values of {too_fine} differ by less than float32 can hold, and an exported model "
            "reads float32. Before fit, subtract a base from them, or cast them to float32 if "
            "those differences do not matter. Or, for trees, pass codes=True (--codes) for a model "
            "that takes what encode() returns."
        )
