"""Write and read the model file, which has no pickle in it. docs/model-format.md describes it."""

import io
import json
import re
import sys
from collections.abc import Collection
from dataclasses import dataclass, fields
from hashlib import sha256
from pathlib import Path

import numpy as np

from boostrank import __version__
from boostrank.core.atomic_write import PathLike, write_atomically
from boostrank.data.file_kinds import is_host_model
from boostrank.estimators.features.schema import Schema
from boostrank.estimators.saving import format_1, names
from boostrank.estimators.saving.json_values import Decoded, Json, fields_from_json, fields_to_json
from boostrank.estimators.saving.probes import Probes, model_scores, same_scores
from boostrank.estimators.training.result import FitResult
from boostrank.hosts.contract import Model, host

FORMAT_VERSION = 2
_FIRST_LINE = re.compile(rb"boostrank-model (?P<version>\d{1,9}) (?P<checksum>\S*)\r?\n")
_LONGEST_FIRST_LINE = 128


@dataclass(frozen=True)
class SavedStage:
    """One fitted `Ranker`: the arguments of its constructor, and what its fit returned."""

    params: dict[str, Decoded]
    result: FitResult


@dataclass(frozen=True)
class SavedModel:
    """What a file holds: one stage, or a cascade's two stages and its ``keep``."""

    stages: list[SavedStage]
    keep: int | None

    @property
    def is_cascade(self) -> bool:
        """Whether this is a `CascadeRanker`."""
        return self.keep is not None


def write_model(path: PathLike, saved: SavedModel) -> None:
    """Write a model file atomically."""
    models = []
    stages = []
    for stage in saved.stages:
        model = stage.result.model.to_bytes()
        models.append(model)
        stages.append(_stage_to_json(stage, len(model)))
    header = {
        "format": FORMAT_VERSION,
        "written_by": __version__,
        "keep": saved.keep,
        "stages": stages,
    }
    body = b"".join([json.dumps(header).encode(), b"\n", *models])
    first_line = f"boostrank-model {FORMAT_VERSION} {sha256(body).hexdigest()}\n"
    write_atomically(path, first_line.encode() + body)


def read_model(path: PathLike) -> SavedModel:
    """Read a model file of any format so far, raising `ValueError` unless it is sound."""
    version, body = _checked_body(path)
    stream = io.BytesIO(body)
    try:
        header = json.loads(stream.readline())
        if header.get("format", 1) != version:  # The checksum does not cover the first line.
            raise ValueError(f"{path} is altered: its first line names the wrong format.")
        if version == 1:
            header = format_1.as_format_2(header)
        stages = [
            _stage_from_json(stage, stream.read(stage["model_bytes"]), path)
            for stage in header["stages"]
        ]
        saved = SavedModel(stages, header["keep"])
    except (KeyError, IndexError, TypeError, AttributeError, json.JSONDecodeError) as error:
        raise ValueError(f"{path} is not a valid model for this boostrank: {error!r}") from error
    if len(stages) != (2 if saved.is_cascade else 1):
        raise ValueError(f"{path} is not a valid model: it has {len(stages)} stages.")
    return saved


def _checked_body(path: PathLike) -> tuple[int, bytes]:
    """Return a file's format, and all that follows its first line."""
    with Path(path).open("rb") as file:
        first_line = _FIRST_LINE.fullmatch(file.readline(_LONGEST_FIRST_LINE))
        if not first_line and is_host_model(path):
            raise ValueError(
                f"{path} is not a boostrank model. If save_model of LightGBM or XGBoost wrote it, "
                "open it with Ranker.from_booster."
            )
        if not first_line:
            raise ValueError(f"{path} is not a boostrank model, or its start is damaged.")
        version = int(first_line["version"])
        if not 1 <= version <= FORMAT_VERSION:
            raise ValueError(
                f"{path} has model format {version}, which is newer than this "
                f"boostrank's {FORMAT_VERSION}, or damaged. Upgrade boostrank."
            )
        body = file.read()
    # The hosts' parsers can crash on a damaged model, so they never see one.
    if sha256(body).hexdigest().encode() != first_line["checksum"]:
        raise ValueError(
            f"{path} is truncated or altered: its checksum differs. Copy it again, as binary."
        )
    return version, body


def _stage_to_json(stage: SavedStage, model_bytes: int) -> Json:
    """Describe a stage. A field that names.py lacks raises, so that none is lost in silence."""
    result = stage.result
    params = {name: value for name, value in stage.params.items() if name != "callbacks"}
    results = _field_values(result, without=("model", "schema", "round_seconds"))
    schema = _field_values(result.schema, without=("read_as",))
    probes = Probes.draw(result.model, result.schema)
    return {
        "params": fields_to_json(params, names.PARAMETERS),
        "results": fields_to_json(results, names.RESULT_FIELDS),
        "schema": fields_to_json(schema, names.SCHEMA_FIELDS),
        "read_as": fields_to_json(result.schema.read_as, names.READING_FIELDS),
        "model_bytes": model_bytes,
        "host_version": _host_version(result.backend),
        "probes": probes.to_json(),
        "probe_scores": model_scores(result.model, result.backend, probes.matrix()).tolist(),
    }


def _field_values(record: FitResult | Schema, without: Collection[str]) -> dict[str, object]:
    kept = [field.name for field in fields(record) if field.name not in without]
    return {name: getattr(record, name) for name in kept}


def _stage_from_json(stage: Json, model: bytes, path: PathLike) -> SavedStage:
    params = fields_from_json(stage["params"], names.PARAMETERS)
    results = fields_from_json(stage["results"], names.RESULT_FIELDS)
    if isinstance(results["metric"], str):  # It was code. The ranker's eval_metric says so too.
        results["metric"] = None
    schema = Schema(
        **fields_from_json(stage["schema"], names.SCHEMA_FIELDS),
        read_as=fields_from_json(stage["read_as"], names.READING_FIELDS),
    )
    checked_model = _checked_model(stage, model, path)
    return SavedStage(params, FitResult(model=checked_model, schema=schema, **results))


def _checked_model(stage: Json, content: bytes, path: PathLike) -> Model:
    """Have the host read its model, and check that it gives the saved scores."""
    backend = stage["results"]["backend"]
    model_type = host(backend).Model
    installed = f"{backend} {_host_version(backend)}"
    advice = f"Install {backend} {stage.get('host_version', 'as it was')}, which saved it."
    try:
        model = model_type.from_bytes(content)
    except Exception as error:  # Each host has its own kind of error.
        raise ValueError(f"{installed} cannot read the model in {path}. {advice}") from error
    if "probes" in stage:  # Format 1 has none.
        scores = model_scores(model, backend, Probes.from_json(stage["probes"]).matrix())
        if not same_scores(scores, np.array(stage["probe_scores"])):
            raise ValueError(
                f"{installed} gives the model in {path} other scores than it had when it was "
                f"saved. {advice}"
            )
    return model


def _host_version(backend: str) -> str:
    """Return the version of a host that is loaded. The linear backend is boostrank's own."""
    return __version__ if backend == "linear" else sys.modules[backend].__version__
