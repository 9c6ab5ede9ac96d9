"""Tell which host a user's model belongs to, and have that host copy it."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from boostrank.core.atomic_write import PathLike
from boostrank.data.file_kinds import MODEL_START_BYTES, host_of_model, why_not_a_host_model
from boostrank.hosts.contract import host
from boostrank.hosts.plain_model import PlainModel

if TYPE_CHECKING:
    from boostrank.hosts.lightgbm.importing import PlainLightGBM
    from boostrank.hosts.xgboost.importing import PlainXGBoost


def read_plain_model(model: object) -> PlainModel:
    """Copy a booster or an estimator, or read the file at a path."""
    if isinstance(model, str | os.PathLike):
        return _read_file(model)
    for parent in type(model).__mro__:  # A user's subclass lives in another package.
        package = parent.__module__.partition(".")[0]
        if package in ("lightgbm", "xgboost"):
            return _reader(package).from_object(model)
    raise TypeError(
        "from_booster takes a booster or an estimator of LightGBM or XGBoost, or the path of its "
        f"file, not a {type(model).__name__}. From a search pass best_estimator_, and from a "
        "pipeline its last step."
    )


def _read_file(path: PathLike) -> PlainModel:
    if "\n" in str(path):
        raise ValueError(
            "from_booster takes a path, not a model's text. Pass lightgbm.Booster(model_str=text)."
        )
    content = Path(path).read_bytes()
    start = content[:MODEL_START_BYTES]
    backend = host_of_model(start)
    if backend is None:
        cause = why_not_a_host_model(start) or "is not a model that save_model wrote"
        raise ValueError(f"{path} {cause}.")
    return _reader(backend).from_file(content, str(path))


def _reader(backend: str) -> "type[PlainLightGBM | PlainXGBoost]":
    """Import only the host that is needed, since XGBoost is optional."""
    host(backend)
    if backend == "lightgbm":
        from boostrank.hosts.lightgbm.importing import PlainLightGBM

        return PlainLightGBM
    from boostrank.hosts.xgboost.importing import PlainXGBoost

    return PlainXGBoost
