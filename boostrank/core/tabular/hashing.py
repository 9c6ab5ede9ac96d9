"""Number millions of integers, and turn text into integers, faster than pandas and Arrow do.

Their tables are several times as large as these, so on rows in random order most of their time
goes in waiting for memory.
"""

import numpy as np

from boostrank.core.runtime.jit import inlined, kernel
from boostrank.core.tabular.id_columns import Container, is_polars_text

_FIRST_SLOTS = 1 << 16
_WORD_BYTES = 8
_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 divided by the golden ratio


def renumber(keys: np.ndarray, limit: int | None) -> int:
    """Replace each int64 key by its number in order of first appearance, and return their count.

    With a ``limit``, the keys are from 0 up to it, and each possible one has a slot of its own.
    """
    if limit is not None:
        return _renumber_directly(keys, np.zeros(limit, np.int32))
    n_slots = _FIRST_SLOTS
    distinct = np.zeros(0, np.int64)
    n_done = 0
    while n_done < len(keys):
        known = distinct
        slots = np.zeros(n_slots, np.int32)
        distinct = np.empty(n_slots // 4, np.int64)
        _, count = _renumber_by_hash(known, slots, distinct, 0)  # They keep their numbers.
        n_more, count = _renumber_by_hash(keys[n_done:], slots, distinct, count)
        distinct = distinct[:count]
        n_done += n_more
        n_slots *= 2
    return len(distinct)


@kernel
def _renumber_directly(keys: np.ndarray, slots: np.ndarray) -> int:
    """A slot holds its key's number plus 1, or 0 while it is empty."""
    count = 0
    for row, key in enumerate(keys):
        if slots[key] == 0:
            count += 1
            slots[key] = count
        keys[row] = slots[key] - 1
    return count


@kernel
def _renumber_by_hash(
    keys: np.ndarray, slots: np.ndarray, distinct: np.ndarray, count: int
) -> tuple[int, int]:
    """Stop when ``distinct`` is full. Return how many keys were replaced, and the new count."""
    last_slot = len(slots) - 1
    for row, key in enumerate(keys):
        slot = np.int64(_mixed(_mixed(np.uint64(key))) & np.uint64(last_slot))
        while slots[slot] != 0 and distinct[slots[slot] - 1] != key:
            slot = (slot + 1) & last_slot
        if slots[slot] == 0:
            if count == len(distinct):
                return row, count
            distinct[count] = key
            count += 1
            slots[slot] = count
        keys[row] = slots[slot] - 1
    return len(keys), count


def fingerprints(text: Container) -> np.ndarray:
    """Return an int64 for each text, which is equal for equal ones and almost never for others."""
    if is_polars_text(text):
        return text.hash().to_numpy().view(np.int64)
    offsets, letters = _packed(text)
    # One word starts at every byte, so the words overlap.
    n_words = max(len(letters) - _WORD_BYTES + 1, 0)
    words = np.ndarray(n_words, np.uint64, letters, strides=(1,))
    result = np.empty(len(text), np.int64)
    _fingerprint(offsets, letters, words, result)
    return result


def _packed(text: Container) -> tuple[np.ndarray, np.ndarray]:
    """Return where each text starts, and the bytes of them all, from NumPy or pandas on Arrow."""
    if isinstance(text, np.ndarray):
        return np.arange(len(text) + 1) * text.itemsize, np.ascontiguousarray(text).view(np.uint8)
    import pyarrow as pa

    array = text.__arrow_array__().cast(pa.large_string()).combine_chunks()
    _, offsets, letters = array.buffers()
    all_offsets = np.frombuffer(offsets, np.int64, array.offset + len(array) + 1)
    return all_offsets[array.offset :], np.frombuffer(letters or b"", np.uint8)


@kernel
def _fingerprint(
    offsets: np.ndarray, letters: np.ndarray, words: np.ndarray, result: np.ndarray
) -> None:
    for row in range(len(offsets) - 1):
        start = offsets[row]
        stop = offsets[row + 1]
        state = np.uint64(stop - start)
        if stop - start < _WORD_BYTES:
            for at in range(start, stop):
                state = (state << np.uint64(8)) | np.uint64(letters[at])
        else:
            state = _mixed(state)
            for at in range(start, stop - _WORD_BYTES, _WORD_BYTES):
                state = _mixed(_mixed(state ^ words[at]))
            state ^= words[stop - _WORD_BYTES]
        result[row] = np.int64(state)


@inlined
def _mixed(value: np.uint64) -> np.uint64:
    product = value * _ODD_MULTIPLIER
    return product ^ (product >> np.uint64(32))
