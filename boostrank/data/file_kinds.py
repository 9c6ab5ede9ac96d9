"""Tell what kind of file a path names."""

from pathlib import Path

from boostrank.core.atomic_write import PathLike

TABLE_NAMES = "A table is UTF-8 text or Parquet, and its name ends in .csv, .tsv or .parquet."
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
SIGNATURE_BYTES = 4  # How much of a file's start `require_text` needs.

_TEXT_TABLES = (".csv", ".tsv", ".tab")
_PARQUET = (".parquet", ".pq")
_MODEL_START = b"boostrank-model "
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
    """Whether a file starts as a saved model does."""
    if not Path(path).is_file():  # Looking into a pipe would use it up.
        return False
    with Path(path).open("rb") as file:
        return file.read(len(_MODEL_START)) == _MODEL_START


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
