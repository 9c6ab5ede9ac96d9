"""Tell what kind of file a path names."""

import re
from pathlib import Path

from boostrank.core.atomic_write import PathLike

TABLE_NAMES = "A table is UTF-8 text or Parquet, and its name ends in .csv, .tsv or .parquet."
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
SIGNATURE_BYTES = 4  # How much of a file's start `require_text` needs.
MODEL_START_BYTES = 256  # How much of it `host_of_model` needs.

_TEXT_TABLES = (".csv", ".tsv", ".tab")
_PARQUET = (".parquet", ".pq")
_MODEL_START = b"boostrank-model "
_BLANK = rb"(?:\xef\xbb\xbf)?\s*"  # With or without a byte order mark
_START_BY_HOST = {
    "lightgbm": re.compile(_BLANK + rb"tree\s+version=v\d"),
    # JSON with its keys in either order, or UBJSON, which writes a key's length before it
    "xgboost": re.compile(_BLANK + rb'\{\s*(?:"learner"|"version"\s*:\s*\[|.{2,9}learner)', re.S),
}
# How other files start that users take for a host's model
_MISTAKEN_MODELS = {
    _MODEL_START: "is a boostrank model. Open it with boostrank.load",
    rb"\x80[\x02-\x05]": "is a pickle, which could run any code. If you trust it, unpickle it "
    "yourself, and pass the model to Ranker.from_booster",
    _BLANK + rb'\{\s*"name"\s*:\s*"tree"': "was written by LightGBM's dump_model, and cannot be "
    "loaded. Write the model with save_model",
    _BLANK + rb'\[\s*\{\s*"nodeid"|booster\[0\]:': "was written by XGBoost's dump_model, and "
    "cannot be loaded. Write the model with save_model",
    rb"binf|bs64": "is in XGBoost's old binary format. Load it with the XGBoost that wrote it, and "
    "save it as JSON",
}
_UTF_16 = "is UTF-16 text. Save it as UTF-8"
_SIGNATURES = {
    b"\xff\xfe": _UTF_16,
    b"\xfe\xff": _UTF_16,
    b"PK\x03\x04": "is an Excel workbook or a zip file. Save it as UTF-8 CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "is an Excel workbook. Save it as UTF-8 CSV",
    b"\x1f\x8b": "is compressed with gzip. End its name in .gz",
    b"BZh9": "is compressed with bzip2. Unpack it",
    b"PAR1": "is a Parquet file, not text. A Parquet table's name must end in .parquet",
}


def is_table(path: PathLike) -> bool:
    """Whether a file's name says that it is a table. Anything else is LETOR text."""
    name = Path(path).name.lower().removesuffix(".gz")
    return name.endswith(_TEXT_TABLES) or is_parquet(path)


def is_parquet(path: PathLike) -> bool:
    """Whether a path names a Parquet file, or a folder of them."""
    return Path(path).suffix.lower() in _PARQUET or bool(parquet_parts(path))


def parquet_parts(folder: PathLike) -> list[Path]:
    """Return the Parquet files in a folder, without hidden ones such as Spark's ``_temporary``."""
    parts = []
    for file in Path(folder).rglob("*"):
        if file.suffix.lower() not in _PARQUET or not file.is_file():
            continue
        is_hidden = any(name.startswith(("_", ".")) for name in file.relative_to(folder).parts)
        if not is_hidden:
            parts.append(file)
    # By length first, so that part.10 follows part.9.
    return sorted(parts, key=lambda file: (file.parent, len(file.name), file.name))


def is_model(path: PathLike) -> bool:
    """Whether a file starts as a model does, of boostrank or of a host."""
    return is_host_model(path) or _start_of(path).startswith(_MODEL_START)


def is_host_model(path: PathLike) -> bool:
    """Whether a file starts as a host's model does, even if in a form that cannot be loaded."""
    start = _start_of(path)
    if start.startswith(_MODEL_START):
        return False
    return host_of_model(start) is not None or _mistaken_model(start) is not None


def host_of_model(start: bytes) -> str | None:
    """Return the host whose ``save_model`` writes files that start so, if any."""
    return next((host for host, mark in _START_BY_HOST.items() if mark.match(start)), None)


def why_not_a_host_model(start: bytes) -> str | None:
    """Say what a file that starts so is instead, if that is known."""
    if start.startswith(b"\x1f\x8b"):
        return "is compressed with gzip. Unpack it"
    return _UTF_16 if _SIGNATURES.get(start[:2]) == _UTF_16 else _mistaken_model(start)


def _mistaken_model(start: bytes) -> str | None:
    return next((cause for mark, cause in _MISTAKEN_MODELS.items() if re.match(mark, start)), None)


def _start_of(path: PathLike) -> bytes:
    if not Path(path).is_file():  # Looking into a pipe would use it up.
        return b""
    with Path(path).open("rb") as file:
        return file.read(MODEL_START_BYTES)


def require_exists(path: PathLike) -> None:
    """Raise if there is nothing at a path."""
    if not Path(path).exists():
        raise FileNotFoundError(f"There is no file {path}.")


def require_readable(path: PathLike) -> None:
    """Raise if a path holds neither a table nor LETOR text, as far as its first bytes show."""
    require_exists(path)
    file = Path(path)
    if is_parquet(path):
        return
    if file.is_dir():
        raise ValueError(f"{path} is a folder with no Parquet files in it. Name a file.")
    if file.suffix.lower() in WORKBOOKS:
        raise ValueError(f"{path} is an Excel workbook or the like. Save it as UTF-8 CSV.")
    if file.is_file() and file.suffix.lower() != ".gz":  # Looking into a pipe would use it up.
        with file.open("rb") as stream:
            require_text(stream.read(SIGNATURE_BYTES), path)


def require_text(start: bytes, path: object) -> None:
    """Raise if a file's first bytes show that it is not UTF-8 text."""
    for signature, cause in _SIGNATURES.items():
        if start.startswith(signature):
            raise ValueError(f"{path} {cause}.")
    if b"\0" in start[:2]:
        raise ValueError(f"{path} is binary, or UTF-16 text. Save it as UTF-8 text.")
