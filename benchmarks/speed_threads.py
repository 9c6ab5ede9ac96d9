"""How much of a callback is serial, and how it speeds up with threads. The data is synthetic."""

import argparse
import time
from collections.abc import Callable
from unittest import mock

import numpy as np
from common import print_row
from speed_gradients import Shape, in_lightgbm, in_xgboost, mslr_shape

import boostrank as br
from boostrank.core.runtime import query_loop

HOSTS = {"LightGBM": in_lightgbm, "XGBoost": in_xgboost}


def serial_share(train: Callable[..., float], objective: br.Objective, shape: Shape) -> float:
    """Return the share of a one-thread callback that is spent outside the threaded loop."""
    in_loops = []
    shares = []
    compiled = query_loop.compiled

    def timed_loop(function: Callable[..., None]) -> Callable[..., None]:
        loop = compiled(function)

        def run(*arguments: object) -> None:
            started = time.perf_counter()
            loop(*arguments)
            in_loops.append(time.perf_counter() - started)

        return run

    def callback(scores: np.ndarray, data: object) -> object:
        in_loops.clear()
        started = time.perf_counter()
        results = objective(scores, data)
        shares.append(1 - sum(in_loops) / (time.perf_counter() - started))
        return results

    with mock.patch.object(query_loop, "compiled", timed_loop):
        train(callback, shape, 1)
    return float(np.median(shares))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", nargs="+", type=int, default=[2])
    parser.add_argument("--copies", type=int, default=1, help="times the size of MSLR-WEB10K")
    arguments = parser.parse_args()
    mslr = mslr_shape()
    shape = Shape("", np.tile(mslr.y, arguments.copies), np.tile(mslr.sizes, arguments.copies))
    headings = [f"Speed-up on {count} threads" for count in arguments.threads]
    print_row("Host", "Objective", "Serial share", "1 thread, ms", *headings, header=True)
    for host, train in HOSTS.items():
        for objective in (br.LambdaRank(), br.Auto()):
            share = serial_share(train, objective, shape)
            alone = train(objective, shape, 1)
            speed_ups = [alone / train(objective, shape, count) for count in arguments.threads]
            cells = [f"{speed_up:.1f}x" for speed_up in speed_ups]
            print_row(host, f"`{objective}`", f"{share:.1%}", f"{1000 * alone:.1f}", *cells)
