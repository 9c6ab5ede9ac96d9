"""Write a file whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]


def check_writable(path: PathLike) -> None:
    """Raise now, before any long work, if a file cannot be created."""
    target = Path(path)
    if target.is_dir():
        raise IsADirectoryError(f"Cannot write {target}: it is a folder. Give a file name.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {target}: its folder does not exist. Create it.")


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path that replaces ``path`` once the block has succeeded."""
    check_writable(path)
    if Path(path).exists() and not Path(path).is_file():  # A pipe or device cannot be replaced.
        yield Path(path)
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        draft.touch()
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: PathLike, content: bytes | str) -> None:
    """Write bytes, or text as UTF-8."""
    with replacing(path) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
