"""Hand a fitted model to other runtimes, and only if they give the same scores."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from boostrank.core.atomic_write import PathLike, check_writable, write_atomically
from boostrank.core.checks import choice, flag, require
from boostrank.estimators.saving.engine_export import for_engine
from boostrank.estimators.saving.export_terms import (
    Export,
    ExportOptions,
    by_column,
    categories_of,
    file_names,
    refuse_recoded_features,
    refuse_what_needs_boostrank,
)
from boostrank.estimators.saving.probes import EXPORT_ROWS, Probes, model_scores
from boostrank.estimators.training.result import FitResult
from boostrank.forest.engines.catalogue import ENGINES
from boostrank.hosts.contract import ParameterValue, TreeModel

if TYPE_CHECKING:
    from boostrank.hosts import xgboost

FORMATS = ("lightgbm", "xgboost", "onnx", *ENGINES)
# ONNX Runtime adds trees up in float32.
_TOLERANCE_OF_RANGE = 1e-4
_TOLERANCE_OF_LEVEL = 1e-5


class _Exported(NamedTuple):
    content: bytes
    names: dict[int, str]
    scores: np.ndarray  # What the other runtime gives the probe rows.


def export(
    fitted: FitResult,
    params: Mapping[str, ParameterValue] | None,
    path: PathLike,
    options: ExportOptions,
) -> Export:
    """Write a model after comparing it with the ranker row by row. Errors quote its ``params``."""
    _check_options(options, fitted.backend)
    refuse_what_needs_boostrank(fitted, options)
    check_writable(path)
    if options.to in ENGINES:
        text, terms = for_engine(fitted, options, model_name=Path(path).stem)
        write_atomically(path, text)
        return terms

    features = range(len(fitted.schema.names))
    refuse_recoded_features(fitted, features, options.codes)
    rows = Probes.draw(fitted.model, fitted.schema, EXPORT_ROWS).matrix()
    if options.to == "onnx":
        exported = _as_onnx(fitted, options, rows)
    else:
        exported = _as_native(fitted, options, rows, path)
    ours = model_scores(fitted.model, fitted.backend, rows)
    tolerance = _TOLERANCE_OF_RANGE * np.ptp(ours) + _TOLERANCE_OF_LEVEL * np.abs(ours).max()
    if not np.allclose(exported.scores, ours, rtol=0, atol=tolerance + 1e-12):
        largest_gap = np.abs(exported.scores - ours).max()
        raise ValueError(
            f"Nothing was written: with objective {fitted.objective!r} and params {params!r}, "
            f"{options.to} gives scores up to {largest_gap:.3g} away from the ranker's. Use save() "
            "and boostrank.load()."
        )
    write_atomically(path, exported.content)
    return Export(by_column(fitted.schema, exported.names), categories_of(fitted.schema, features))


def _check_options(options: ExportOptions, backend: str) -> None:
    to = choice("to", options.to, FORMATS)
    if to not in (backend, "onnx", *ENGINES):
        raise ValueError(f"A model with backend={backend!r} cannot be exported to {to}. Try onnx.")
    missing_as_zero = flag("missing_as_zero", options.missing_as_zero)
    if to not in ENGINES and (missing_as_zero or options.version is not None):
        raise ValueError(f"version= and missing_as_zero are for search engines, not for {to}.")
    if to != "solr" and options.store is not None:
        raise ValueError(f"store= names a feature store of Solr, and {to} takes none.")


def _as_onnx(fitted: FitResult, options: ExportOptions, rows: np.ndarray) -> _Exported:
    runtime = require("onnxruntime", "onnx")
    converter = require("onnxmltools", "onnx")
    names = file_names(fitted.schema, options)
    input_type = converter.convert.common.data_types.FloatTensorType([None, rows.shape[1]])
    graph = fitted.model.to_onnx([("features", input_type)])
    # The input is one matrix, so its columns can be named only in the metadata.
    graph.metadata_props.add(key="feature_names", value=json.dumps(list(names.values())))
    content = graph.SerializeToString()
    session = runtime.InferenceSession(content, providers=["CPUExecutionProvider"])
    (scores,) = session.run(None, {"features": rows})
    return _Exported(content, names, scores.ravel())


def _as_native(
    fitted: FitResult, options: ExportOptions, rows: np.ndarray, path: PathLike
) -> _Exported:
    model = cast(TreeModel, fitted.model)
    # Without names, XGBoost goes on taking a DMatrix that has none.
    has_names = fitted.schema.by_name or bool(options.names)
    if fitted.backend == "lightgbm":
        from boostrank.hosts.lightgbm import files

        names = file_names(fitted.schema, options, files.NOT_IN_NAMES)
        text = files.with_plain_objective(model.to_bytes().decode())
        if has_names:
            text = files.with_names(text, list(names.values()))
        content = text.encode()
        unnamed = "Column_{}"
    else:
        from boostrank.hosts.xgboost import exporting

        names = file_names(fitted.schema, options, exporting.NOT_IN_NAMES)
        content = exporting.model_file(
            cast("xgboost.Model", model),
            names=list(names.values()) if has_names else None,
            as_ranker=fitted.objective != "xgboost:reg:squarederror",
            raw_format="json" if Path(path).suffix.lower() == ".json" else "ubj",
        )
        unnamed = "f{}"
    if not has_names:
        names = {feature: unnamed.format(feature) for feature in names}
    return _Exported(content, names, model.from_bytes(content).plain_predict(rows))
