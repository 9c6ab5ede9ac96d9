"""Sort 32-bit integers with a bitonic network, which has no branch that depends on them.

The network doubles the length of the sorted stretches again and again. To merge two stretches,
each key first meets its mirror image in the other one. Then keys meet partners at half that
distance, at a quarter, and so on. At every meeting the smaller key goes first.

Meetings within a *tile* of a few vectors are written out in full, and stay in registers.
"""

import numpy as np
from llvmlite import ir
from numba.core import types

from boostrank.core.runtime.jit import inlined
from boostrank.core.runtime.processor import WIDTH
from boostrank.core.runtime.scratch import SPARE_VECTORS
from boostrank.core.simd.lane_moves import address_of, load, store
from boostrank.core.simd.lanes import Emit, Emitter, Lanes, native

_TILE = SPARE_VECTORS * WIDTH
_LARGEST_KEY = 2**31 - 1


@inlined
def sort_integers(keys: np.ndarray, n_keys: int) -> None:
    """Sort the first ``n_keys`` of a scratch buffer, which must be a whole number of vectors."""
    for spare in range(0, _TILE, WIDTH):
        store(keys, n_keys + spare, _LARGEST_KEY)
    for tile in range(0, n_keys, _TILE):
        _sort_tile(keys, tile)
    # A partner past the end would be the larger key and stay where it is, so it is skipped.
    n_sorted = _TILE
    while n_sorted < n_keys:
        for middle in range(n_sorted, n_keys, 2 * n_sorted):
            for right in range(middle, min(middle + n_sorted, n_keys), WIDTH):
                left = 2 * middle - WIDTH - right
                left_keys = load(keys, left)
                right_keys = _reverse_lanes(load(keys, right))
                store(keys, left, np.minimum(left_keys, right_keys))
                store(keys, right, _reverse_lanes(np.maximum(left_keys, right_keys)))
        distance = n_sorted // 2
        while distance >= _TILE:
            right = distance
            while right < n_keys:
                left_keys = load(keys, right - distance)
                right_keys = load(keys, right)
                store(keys, right - distance, np.minimum(left_keys, right_keys))
                store(keys, right, np.maximum(left_keys, right_keys))
                right = (right + WIDTH) | distance  # The next vector whose index has this bit
            distance //= 2
        for tile in range(0, n_keys, _TILE):
            _finish_merging_tile(keys, tile)
        n_sorted *= 2


def _halving_stages(n_keys: int) -> list[int]:
    """Return the stages that end a merge within groups of ``n_keys``."""
    return [] if n_keys == 1 else [n_keys // 2, *_halving_stages(n_keys // 2)]


def _sorting_stages(n_keys: int) -> list[int]:
    """Return the stages that sort groups of ``n_keys``."""
    if n_keys == 1:
        return []
    meet_mirror_image = n_keys - 1
    return [*_sorting_stages(n_keys // 2), meet_mirror_image, *_halving_stages(n_keys // 2)]


def _tile_network(stages: list[int]) -> Emit:
    """In each stage, key ``i`` of a tile meets key ``i ^ stage``."""

    def emit(code: Emitter) -> None:
        builder = code.builder
        array, start = code.values
        tile_type = ir.VectorType(ir.IntType(32), _TILE)
        mask_type = ir.VectorType(ir.IntType(1), _TILE)
        first = address_of(code, code.kinds[0], array, start, start.type(_TILE))
        address = builder.bitcast(first, tile_type.as_pointer())
        keys = builder.load(address, align=1, typ=tile_type)
        for stage in stages:
            partners = code.shuffle(keys, [key ^ stage for key in range(_TILE)])
            smaller = code.intrinsic("smin.{}", tile_type, keys, partners)
            larger = code.intrinsic("smax.{}", tile_type, keys, partners)
            comes_first = mask_type([int(key < key ^ stage) for key in range(_TILE)])
            keys = builder.select(comes_first, smaller, larger)
        builder.store(keys, address, align=1)

    return emit


@native(lambda *_: types.none, _tile_network(_sorting_stages(_TILE)))
def _sort_tile(keys: np.ndarray, start: int) -> None:
    keys[start : start + _TILE].sort()


@native(lambda *_: types.none, _tile_network(_halving_stages(_TILE)))
def _finish_merging_tile(keys: np.ndarray, start: int) -> None:
    keys[start : start + _TILE].sort()


@native(lambda keys: keys, lambda code: code.shuffle(code.values[0], range(WIDTH)[::-1]))
def _reverse_lanes(keys: Lanes) -> Lanes:
    return keys[::-1]
