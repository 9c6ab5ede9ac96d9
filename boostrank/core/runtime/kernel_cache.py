"""numba's disk cache, made safe against damaged files and full disks.

numba runs whatever machine code it finds in a cache file. Here every file ends in a checksum. One
that does not match counts as absent, so the kernel is compiled again and the file is replaced.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from io import BytesIO
from pathlib import Path

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

_CHECKSUM_BYTES = sha256().digest_size


class KernelCache(FunctionCache):
    """One kernel's cache. Making it raises RuntimeError if there is nowhere to write."""

    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(function)
        source_stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, source_stamp)

    def save_overload(self, signature: object, compiled: object) -> None:
        with suppress(OSError):  # On a full disk, the kernel still serves this process.
            super().save_overload(signature, compiled)


class _CheckedFiles(IndexDataCacheFile):
    """An index file, and one data file for each set of argument types."""

    def save(self, key: object, data: object) -> None:
        super().save(key, (key, data))

    def load(self, key: object) -> object:
        entry = super().load(key)
        if entry is None:
            return None
        # Data files are numbered, and the index is written first. After a failed write, or two
        # processes writing at once, it can point to the code for other argument types.
        saved_key, data = entry
        return data if saved_key == key else None

    def _load_index(self) -> dict[object, str]:
        return super()._load_index() if _is_intact(self._index_path) else {}

    def _load_data(self, name: str) -> object:
        return super()._load_data(name) if _is_intact(self._data_path(name)) else None

    @contextmanager
    def _open_for_write(self, path: str) -> Iterator[BytesIO]:
        buffer = BytesIO()
        yield buffer
        content = buffer.getvalue()
        with super()._open_for_write(path) as file:
            file.write(content + _checksum(content))  # Unpickling ignores what follows a pickle.


def _is_intact(path: str) -> bool:
    try:
        content = Path(path).read_bytes()
    except OSError:
        return False
    saved_checksum = content[-_CHECKSUM_BYTES:]
    return saved_checksum == _checksum(content[:-_CHECKSUM_BYTES])


def _checksum(content: bytes) -> bytes:
    # With the version in it, a file from another numba is never unpickled.
    return sha256(numba.__version__.encode() + content).digest()
