"""Time ``Ranker.predict`` as a web service calls it: on a few rows, and first after ``load``.

The models have 500 trees of 31 leaves, on 20 synthetic features. Everything runs on one thread,
and every time is in microseconds.

    python benchmarks/speed_serving.py
"""

import os
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from common import print_row, run_python, seconds

import boostrank as br

HOSTS = ("lightgbm", "xgboost")
NAMES = [f"feature_{number}" for number in range(20)]
GENRES = ["comedy", "drama", "horror", "western"]
# Every setting is stated, so that the models stay the same when Ranker's defaults change.
TREE_SETTINGS = {
    "objective": "mse",
    "n_estimators": 500,
    "learning_rate": 0.05,
    "num_leaves": 31,
    "max_depth": -1,
    "min_child_weight": 0,
    "subsample": 1.0,
    "colsample_bytree": 0.8,
    "reg_alpha": 0.0,
    "reg_lambda": 3.0,
    "max_bin": 255,
    "early_stopping_rounds": None,
}
HOST_PARAMS = {
    "lightgbm": {"extra_trees": False, "min_data_in_leaf": 20, "min_data_in_bin": 1},
    "xgboost": {"tree_method": "hist", "grow_policy": "lossguide", "colsample_bynode": 1.0},
}
CONTAINERS = {
    "array": lambda frame: np.ascontiguousarray(frame, np.float32),
    "dicts": lambda frame: frame.to_dict("records"),
    "pandas": lambda frame: frame.copy(),
    "polars": pl.from_pandas,
    "Arrow": pa.Table.from_pandas,
}


def features() -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    data = br.make_ranking(100, n_features=len(NAMES), mean_size=40)
    return pd.DataFrame(data.X.astype(np.float64), columns=NAMES), data.y, data.qid


def save_models(folder: Path, host: str) -> None:
    """Save a model that knows its columns' names, and the same trees for arrays."""
    frame, labels, ids = features()
    ranker = br.Ranker(backend=host, params=HOST_PARAMS[host], n_jobs=1, **TREE_SETTINGS)
    ranker.fit(frame.to_numpy(np.float32), labels, ids).save(folder / f"{host}-array.brk")
    ranker.export(folder / f"{host}.onnx", to="onnx")
    ranker.fit(frame, labels, ids).save(folder / f"{host}-named.brk")


def model_path(folder: Path, host: str, container: str) -> Path:
    return folder / f"{host}-{'array' if container == 'array' else 'named'}.brk"


def microseconds(predict: Callable[[object], object], requests: list[object]) -> float:
    """Return the time of one request in the best of many runs, since others can only add time."""
    times = timeit.repeat(lambda: list(map(predict, requests)), number=1, repeat=10)
    return 1e6 * min(times) / len(requests)


def peers(folder: Path, host: str) -> dict[str, Callable[[np.ndarray], object]]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / f"{host}.onnx", options)
    booster = br.load(model_path(folder, host, "array")).booster_
    return {
        "ONNX Runtime": lambda array: session.run(None, {"features": array}),
        "host": booster.inplace_predict if host == "xgboost" else booster.predict,
    }


def steady_requests(folder: Path) -> None:
    frame, _, _ = features()
    print_row("Model", "Rows", *CONTAINERS, "ONNX Runtime, array", "Host, array", header=True)
    for host in HOSTS:
        rankers = {name: br.load(model_path(folder, host, name)) for name in CONTAINERS}
        others = peers(folder, host)
        # Every request has other rows, or the processor would learn each row's path by heart.
        for n_rows, n_requests in [(1, 100), (100, 10)]:
            parts = [
                frame[first : first + n_rows] for first in range(0, n_rows * n_requests, n_rows)
            ]
            requests = {name: list(map(make, parts)) for name, make in CONTAINERS.items()}
            times = [microseconds(rankers[name].predict, requests[name]) for name in CONTAINERS]
            times += [microseconds(predict, requests["array"]) for predict in others.values()]
            print_row(host, n_rows, *(f"{time:,.0f}" for time in times))


def untidy_dicts() -> None:
    """Time only the reading of dicts that have text, gaps and keys that are no features."""
    frame, labels, ids = features()
    rng = np.random.default_rng(0)
    for name in NAMES[:4]:
        frame[name] = rng.choice(GENRES, len(frame))
    ranker = br.Ranker(n_estimators=1, text_encoding="categories", n_jobs=1).fit(frame, labels, ids)
    rows = frame[:100].assign(id=range(100), title="Heat").to_dict("records")
    for row in rows:
        del row[rng.choice(NAMES)]
    time = microseconds(ranker.encode, [rows] * 10)
    print(
        f"\nEncoding 100 dicts with 4 text features, 2 other keys and a gap in each: {time:.0f}\n"
    )


def time_first_request(path: str, container: str, n_rows: int) -> None:
    """Print the times of a new process's first request, and of its second."""
    rng = np.random.default_rng(0)
    frames = [pd.DataFrame(rng.normal(size=(n_rows, len(NAMES))), columns=NAMES) for _ in range(2)]
    requests = list(map(CONTAINERS[container], frames))
    ranker = br.load(path)
    print(*(1e6 * seconds(partial(ranker.predict, X)) for X in requests))


def first_requests(folder: Path, n_rows: int) -> None:
    print_row("Model", "Rows", "Input", "First request", "Second", "Ratio", header=True)
    for host in HOSTS:
        for container in ("array", "dicts", "pandas"):
            arguments = (str(model_path(folder, host, container)), container, n_rows)
            code = f"import speed_serving; speed_serving.time_first_request{arguments}"
            first, second = run_python(code)
            cells = [f"{first:,.0f}", f"{second:,.0f}", f"{first / second:.1f}"]
            print_row(host, n_rows, container, *cells)


def main() -> None:
    if os.environ.get("OMP_NUM_THREADS") != "1":  # The hosts read it when they are loaded.
        os.execve(sys.executable, sys.orig_argv, os.environ | {"OMP_NUM_THREADS": "1"})
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for host in HOSTS:
            save_models(folder, host)
        steady_requests(folder)
        untidy_dicts()
        for n_rows in (1, 100):
            first_requests(folder, n_rows)
            print()


if __name__ == "__main__":
    main()
