"""The draws of `boostrank.core.runtime.noise`, bit for bit, on a GPU."""

import numpy as np

from boostrank.core.cuda.plain_functions import on_symbols
from boostrank.core.cuda.segments import Segments
from boostrank.core.cuda.tracing import Buffer, Symbol, cast, variable
from boostrank.core.runtime import noise

uniform = on_symbols(noise.uniform)


def query_streams(rows: Segments, scores: Buffer, seed: int, numbers: np.ndarray) -> Buffer:
    """Add steps that start each query's stream from its number and its scores."""
    program = rows.program
    rounded = scores
    if scores.dtype != np.float32:
        rounded = program.buffer(rows.n_items, np.float32)

        @program.for_each(rows.n_items)
        def round_score(row: Symbol) -> None:
            rounded[row] = scores[row]

    score_bits = Buffer(rounded.array.view(np.uint32))

    def digest_term(row: Symbol, query: Symbol) -> Symbol:
        return on_symbols(noise.digest_term)(score_bits[row], row - rows.offsets[query])

    digests = rows.sums(digest_term, np.uint64)
    query_numbers = program.constant(numbers, np.int32)
    streams = program.buffer(len(rows), np.uint64)

    @program.for_each(len(rows))
    def start_stream(query: Symbol) -> None:
        start = on_symbols(noise.start_stream)
        streams[query] = start(variable(seed, np.uint64), query_numbers[query], digests[query])

    return streams


def noisy_scores(rows: Segments, scores: Buffer, scale: float, streams: Buffer) -> Buffer:
    """Add steps that return the scores plus this round's logistic noise."""
    quantiles = rows.program.constant(noise.LOGISTIC_QUANTILES, np.float32)
    noisy = rows.program.buffer(rows.n_items, np.float64)

    @rows.program.for_each(rows.n_items)
    def add_noise(row: Symbol) -> None:
        query = rows.owner[row]
        index = row - rows.offsets[query]
        # Several rows share one draw, and each reads its own bits of it.
        slot = index % noise.ROWS_PER_DRAW
        draw = on_symbols(noise.random_bits)(streams[query], index - slot)
        bits = draw >> cast(slot * noise.BITS_PER_ROW, np.uint64)
        quantile = quantiles[bits & (len(noise.LOGISTIC_QUANTILES) - 1)]
        noisy[row] = scores[row] + variable(scale, np.float64) * quantile

    return noisy
