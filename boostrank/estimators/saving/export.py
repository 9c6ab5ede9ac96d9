"""Hand a fitted model to other runtimes, and only if they give the same scores."""

import json
import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from boostrank.core.atomic_write import PathLike, check_writable, write_atomically
from boostrank.core.checks import choice, require
from boostrank.estimators.features.schema import Schema
from boostrank.estimators.importing.exporting import (
    missing_number,
    refuse_lost_digits,
    refuse_missing_number,
)
from boostrank.estimators.saving.engine_export import for_engine
from boostrank.estimators.saving.export_terms import (
    Export,
    ExportOptions,
    by_column,
    categories_of,
    file_names,
    refuse_text,
    refuse_what_needs_boostrank,
)
from boostrank.estimators.saving.probes import EXPORT_ROWS, Probes, check_export, model_scores
from boostrank.estimators.training.result import FitResult
from boostrank.forest.engines.catalogue import ENGINES
from boostrank.hosts.contract import Model, ParameterValue, TreeModel

if TYPE_CHECKING:
    from boostrank.hosts import xgboost

FORMATS = ("lightgbm", "xgboost", "onnx", *ENGINES)
_INTEGER = re.compile(r"-?[0-9]{1,18}")  # It fits in int64.
_TOLERANCE_OF_RANGE = 1e-4  # ONNX Runtime adds trees up in float32.


class _Exported(NamedTuple):
    content: bytes
    names: dict[int, str]
    predict: Callable[[np.ndarray], np.ndarray]  # As the other runtime does, from that content


def default_format(path: PathLike, backend: str) -> str:
    """Return the format to write if none was asked for."""
    suffix = Path(path).suffix.lower()
    if suffix == ".brk":
        raise ValueError(
            f"{path} is named as boostrank's own files are, which save() writes. For another "
            "format under that name, state it with to=."
        )
    return "onnx" if suffix == ".onnx" else backend


def export(
    fitted: FitResult,
    params: Mapping[str, ParameterValue] | None,
    path: PathLike,
    options: ExportOptions,
) -> Export:
    """Write a model after comparing it with the ranker row by row. Errors quote its ``params``."""
    _check_options(options, fitted.backend)
    refuse_what_needs_boostrank(fitted)
    check_writable(path)
    if options.to in ENGINES:
        text, terms = for_engine(fitted, options, model_name=Path(path).stem)
        write_atomically(path, text)
        return terms

    schema = fitted.schema
    _refuse_recoded_features(fitted, options.codes)
    probes = Probes.draw(fitted.model, schema, EXPORT_ROWS)
    if options.to == "onnx":
        exported = _as_onnx(fitted, options, probes.width)
        if schema.reads_float64:
            probes = probes.with_decimals(fitted.model)
    else:
        exported = _as_native(fitted, options, path)
    check_export(
        probes.scores(exported.predict),
        probes.scores(partial(model_scores, fitted.model, fitted.backend)),
        f"with objective {fitted.objective!r} and params {params!r}, {options.to}",
        share_of_range=_TOLERANCE_OF_RANGE,
    )
    write_atomically(path, exported.content)
    recoded = sorted(schema.knots) if missing_number(schema) is None else schema.numeric
    return Export(
        names=by_column(schema, exported.names),
        categories=categories_of(schema, schema.vocabularies),
        needs_encode=[schema.names[feature] for feature in recoded],
    )


def _check_options(options: ExportOptions, backend: str) -> None:
    to = choice("to", options.to, FORMATS)
    if to not in (backend, "onnx", *ENGINES):
        raise ValueError(f"A model with backend={backend!r} cannot be exported to {to}. Try onnx.")
    if to not in ENGINES and (options.missing_as_zero or options.version is not None):
        raise ValueError(f"version= and missing_as_zero are for search engines, not for {to}.")
    if to != "solr" and options.store is not None:
        raise ValueError(f"store= names a feature store of Solr, and {to} takes none.")
    if to != "ranklib" and options.zero_based is not None:
        raise ValueError(f"zero_based numbers the features of RankLib, and not those of {to}.")


def _refuse_recoded_features(fitted: FitResult, codes: bool) -> None:
    """Raise if the model takes some feature only as ``encode`` gives it, without ``codes``."""
    schema = fitted.schema
    if not codes:
        refuse_missing_number(schema)
        refuse_text(schema, schema.vocabularies)
    if schema.knots and (not codes or fitted.backend == "linear"):
        too_fine = [schema.names[feature] for feature in schema.knots]
        raise ValueError(
            f"The values of {too_fine} differ by less than float32 can hold, and an exported model "
            "reads float32. Before fit, subtract a base from them, or cast them to float32 if "
            "those differences do not matter. Or, for trees, pass codes=True (--codes) for a model "
            "that takes what encode() returns."
        )


def _as_onnx(fitted: FitResult, options: ExportOptions, width: int) -> _Exported:
    refuse_lost_digits(fitted.schema, "ONNX")
    runtime = require("onnxruntime", "onnx")
    converter = require("onnxmltools", "onnx")
    names = file_names(fitted.schema, options)
    input_type = converter.convert.common.data_types.FloatTensorType([None, width])
    graph = _convertible(fitted).to_onnx([("features", input_type)])
    # The input is one matrix, so its columns can be named only in the metadata.
    graph.metadata_props.add(key="feature_names", value=json.dumps(list(names.values())))
    content = graph.SerializeToString()
    session = runtime.InferenceSession(content, providers=["CPUExecutionProvider"])

    def predict(rows: np.ndarray) -> np.ndarray:
        (scores,) = session.run(None, {"features": rows.astype(np.float32, copy=False)})
        return scores.ravel()

    return _Exported(content, names, predict)


def _convertible(fitted: FitResult) -> Model:
    """Return the model in a form that the converter to ONNX reads rightly, or raise."""
    model = cast(TreeModel, fitted.model)
    if fitted.backend == "xgboost":
        from boostrank.hosts.xgboost import exporting

        return exporting.without_dart(cast("xgboost.Model", model))
    if fitted.backend != "lightgbm":
        return fitted.model
    from boostrank.hosts.lightgbm import files

    text = model.to_bytes().decode()
    if files.takes_zero_as_missing(text):
        raise ValueError(
            "The model was trained with zero_as_missing, which the converter to ONNX ignores. "
            "Export it to lightgbm or to a search engine, or train it with NaN in place of 0."
        )
    if fitted.schema.reads_float64:
        return model.from_bytes(files.with_thresholds_for_decimals(text).encode())
    return model


def _as_native(fitted: FitResult, options: ExportOptions, path: PathLike) -> _Exported:
    model = cast(TreeModel, fitted.model)
    # Without names, XGBoost goes on taking a DMatrix that has none.
    has_names = fitted.schema.by_name or bool(options.names)
    if fitted.backend == "lightgbm":
        from boostrank.hosts.lightgbm import files

        names = file_names(fitted.schema, options, files.NOT_IN_NAMES)
        text = files.with_plain_objective(model.to_bytes().decode())
        if has_names:
            text = files.with_names(text, list(names.values()))
        content = files.with_categories(text, _frame_categories(fitted.schema)).encode()
        unnamed = "Column_{}"
    else:
        from boostrank.hosts.xgboost import exporting

        names = file_names(fitted.schema, options, exporting.NOT_IN_NAMES)
        content = exporting.model_file(
            cast("xgboost.Model", model),
            names=list(names.values()) if has_names else None,
            categories=_frame_categories(fitted.schema),
            as_ranker=fitted.objective != "xgboost:reg:squarederror",
            raw_format="json" if Path(path).suffix.lower() == ".json" else "ubj",
        )
        unnamed = "f{}"
    if not has_names:
        names = {feature: unnamed.format(feature) for feature in names}
    return _Exported(content, names, model.from_bytes(content).plain_predict)


def _frame_categories(schema: Schema) -> dict[int, list[str] | list[int] | None]:
    """Return each text feature's categories as the training frame held them, if that is known."""
    categories: dict[int, list[str] | list[int] | None] = {}
    for feature, texts in sorted(schema.vocabularies.items()):
        are_integers = all(_INTEGER.fullmatch(text) for text in texts)
        kind = schema.category_types.get(feature)
        if schema.imported_from is not None:
            kind = "text" if feature in schema.exact_text else "integer"
        if kind == "text":
            categories[feature] = texts
        elif kind == "integer" and are_integers:
            categories[feature] = list(map(int, texts))
        else:
            categories[feature] = None
    return categories
