"""One file for a fitted ranker, with no pickle in it. docs/model-format.md describes it."""

import json
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from boostrank import __version__
from boostrank.core.atomic_write import PathLike, write_atomically
from boostrank.core.gains import DEFAULT_GAIN
from boostrank.core.value import Value
from boostrank.estimators.cascade import CascadeRanker
from boostrank.estimators.features.schema import Schema
from boostrank.estimators.ranker import Ranker
from boostrank.estimators.saving.probes import Probes, model_scores, same_scores
from boostrank.hosts.contract import Model, host
from boostrank.objectives.pairs.selections import EVERY_RANK

FORMAT_VERSION = 2
_FIRST_LINE = re.compile(rb"boostrank-model (\d{1,9}) (\S*)\r?\n")
_RESULTS = (
    "backend_",
    "objective_",
    "settings_",
    "relative_",
    "best_iteration_",
    "evals_result_",
    "propensities_",
)
_RESULTS_SINCE_FORMAT_2 = ("metric_",)  # They are None in a model of format 1.


def save(ranker: Any, path: PathLike) -> None:
    """Write a fitted `Ranker` or `CascadeRanker`."""
    check_is_fitted(ranker)
    is_cascade = isinstance(ranker, CascadeRanker)
    stages = [ranker.first_, ranker.second_] if is_cascade else [ranker]
    models = [stage.model_.to_bytes() for stage in stages]
    header = {
        "format": FORMAT_VERSION,
        "written_by": __version__,
        "keep": int(ranker.keep) if is_cascade else None,
        "stages": [
            _describe(stage, len(model)) for stage, model in zip(stages, models, strict=True)
        ],
    }
    body = b"".join([json.dumps(header).encode(), b"\n", *models])
    first_line = f"boostrank-model {FORMAT_VERSION} {sha256(body).hexdigest()}\n"
    write_atomically(path, first_line.encode() + body)


def load(path: PathLike) -> Any:
    """Return the `Ranker` or `CascadeRanker` that ``save`` wrote.

    A file that is cut short, changed or from a newer release raises `ValueError`. So does a model
    to which the installed LightGBM or XGBoost gives other scores than the one that saved it.
    """
    with Path(path).open("rb") as file:
        first_line = _FIRST_LINE.fullmatch(file.readline(128))
        if not first_line:
            raise ValueError(f"{path} is not a boostrank model, or its start is damaged.")
        version = int(first_line[1])
        if not 1 <= version <= FORMAT_VERSION:
            raise ValueError(
                f"{path} has model format {version}, which is newer than this "
                f"boostrank's {FORMAT_VERSION}, or damaged. Upgrade boostrank."
            )
        body = file.read()
    # The hosts' parsers can crash on a damaged model, so they never see one.
    if sha256(body).hexdigest().encode() != first_line[2]:
        raise ValueError(
            f"{path} is truncated or altered: its checksum differs. Copy it again, as binary."
        )
    text, _, models = body.partition(b"\n")
    try:
        header = json.loads(text)
        if header.get("format", 1) != version:  # The checksum does not cover the first line.
            raise ValueError(f"{path} is altered: its first line names the wrong format.")
        stages = []
        for stage in header["stages"]:
            stages.append(_rebuild(stage, models[: stage["model_bytes"]], version, path))
            models = models[stage["model_bytes"] :]
        if header["keep"] is None:
            return stages[0]
        cascade = CascadeRanker(stages[0], stages[1], header["keep"])
    except (KeyError, IndexError, TypeError, AttributeError, json.JSONDecodeError) as error:
        raise ValueError(f"{path} is not a valid model for this boostrank: {error!r}") from error
    cascade.first_, cascade.second_ = stages
    return cascade


def _describe(ranker: Ranker, model_bytes: int) -> dict[str, Any]:
    params = {name: getattr(ranker, name) for name in Ranker._get_param_names()}
    results = {name: getattr(ranker, name) for name in _RESULTS}
    results |= {name: getattr(ranker, name, None) for name in _RESULTS_SINCE_FORMAT_2}
    probes = Probes.draw(ranker.model_, ranker.schema_)
    return {
        "params": _encode({**params, "callbacks": None}),
        "results": _encode(results),
        "schema": _encode(asdict(ranker.schema_)),
        "model_bytes": model_bytes,
        "host_version": _host_version(ranker.backend_),
        "probes": probes.to_json(),
        "probe_scores": model_scores(ranker.model_, ranker.backend_, probes.matrix()).tolist(),
    }


def _rebuild(stage: dict[str, Any], model: bytes, version: int, path: PathLike) -> Ranker:
    ranker = Ranker(**_decode(stage["params"], version))
    results = _decode(stage["results"], version)
    for name in _RESULTS:
        setattr(ranker, name, results[name])
    for name in _RESULTS_SINCE_FORMAT_2:
        setattr(ranker, name, results[name] if version >= 2 else None)
    ranker.schema_ = Schema(**_decode(stage["schema"], version))
    ranker.model_ = _checked_model(stage, model, ranker.backend_, path)
    return ranker


def _checked_model(stage: dict[str, Any], content: bytes, backend: str, path: PathLike) -> Model:
    """Have the host read its model, and check that it gives the saved scores."""
    model_type = host(backend).Model
    installed = f"{backend} {_host_version(backend)}"
    advice = f"Install {backend} {stage.get('host_version', 'as it was')}, which saved it."
    try:
        model = model_type.from_bytes(content)
    except Exception as error:  # Each host has its own kind of error.
        raise ValueError(f"{installed} cannot read the model in {path}. {advice}") from error
    if "probes" in stage:  # Format 1 has none.
        found = model_scores(model, backend, Probes.from_json(stage["probes"]).matrix())
        if not same_scores(found, np.array(stage["probe_scores"])):
            raise ValueError(
                f"{installed} gives the model in {path} other scores than it had when it was "
                f"saved. {advice}"
            )
    return model


def _host_version(backend: str) -> str:
    """The linear backend is boostrank's own."""
    return __version__ if backend == "linear" else sys.modules[backend].__version__


def _encode(value: Any) -> Any:
    """Turn a parameter into JSON. Every JSON object has one key, which names its type."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray) or hasattr(value, "iloc"):
        return {"array": np.asarray(value).tolist()}
    if isinstance(value, Mapping):
        return {"dict": [[_encode(key), _encode(item)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        items = list(map(_encode, value))
        return items if isinstance(value, list) else {"tuple": items}
    if type(value) in _value_types().values():
        encoded = {type(value).__name__: _encode(value.options())}
        if "<not saved" not in json.dumps(encoded):
            return encoded
    return f"<not saved: {value!r}>"  # Code is not data. Predicting does not need it.


def _decode(value: Any, version: int) -> Any:
    if isinstance(value, list):
        return [_decode(item, version) for item in value]
    if not isinstance(value, dict):
        return value
    kind, encoded = next(iter(value.items()))
    content = _decode(encoded, version)
    plain: dict[str, Any] = {"array": np.array, "dict": dict, "tuple": tuple}
    if kind in plain:
        return plain[kind](content)
    if version == 1 and content.get("gain") == "exp":  # That was the default gain's name.
        content["gain"] = DEFAULT_GAIN
    if version == 1 and kind == "PairObjective":
        content = _without_idle_options(content)
    return _value_types()[kind](**content)


def _without_idle_options(options: dict[str, Any]) -> dict[str, Any]:
    """Format 1 may hold options that a `PairObjective` ignored then, and refuses now."""
    selection = options["selection"]
    idle = set()
    if options["weighting"] != "ndcg":
        idle.add("gain")
        if selection is not None:
            idle.add("k")
    depth = options["k"] if selection is None else selection.depth
    if options["weighting"] is None and depth in (None, EVERY_RANK):
        idle.add("noise")
    return {name: value for name, value in options.items() if name not in idle}


def _value_types() -> dict[str, type]:
    def descendants(parent: Any) -> Iterator[type]:
        for child in parent.__subclasses__():
            yield child
            yield from descendants(child)

    return {
        kind.__name__: kind
        for kind in descendants(Value)
        if kind.__module__.startswith("boostrank.")
    }
