"""Time `Ranker.predict` beside the hosts, ONNX Runtime, TL2cgen and lleaves, on one thread.

The data is synthetic. The peers are given rows that are encoded already. For the model with text
columns, "Ours" is the scorer alone on those rows, and "Ours, pandas" includes the encoding.

TL2cgen and lleaves compile each model, so they run on two models only, and their builds are kept in
``--builds``. lleaves needs an older llvmlite than numba does, so it runs in a process of its own:

    pip install tl2cgen
    pip install --no-deps --target lleaves-site lleaves llvmlite==0.43.0
    python benchmarks/speed_scoring.py --lleaves lleaves-site
"""

import argparse
import hashlib
import inspect
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from common import print_row, run_python
from scipy import sparse

import boostrank as br
from boostrank.core.runtime.processor import HAS_AVX512

PEERS = ("host", "ONNX Runtime", "TL2cgen", "lleaves")
BATCH_SIZES = (1, 100, 10_000)
N_QUERIES = 100  # Of about 120 rows
UNPENALISED = {"min_child_weight": 1, "reg_lambda": 0}  # Lets large trees reach their size.
# Every setting is stated, so that the models stay the same when Ranker's defaults change.
TREE_SETTINGS = {
    "learning_rate": 0.05,
    "min_child_weight": 1e-3,
    "subsample": 1.0,
    "colsample_bytree": 0.25,
    "reg_alpha": 0.0,
    "reg_lambda": 3.0,
    "early_stopping_rounds": None,
    "text_encoding": "categories",
}
LIGHTGBM_PARAMS = {"extra_trees": True, "min_data_in_leaf": 5, "min_data_in_bin": 1}
# The thresholds are the best ones, and a split by category takes one category at a time.
MIXED_PARAMS = LIGHTGBM_PARAMS | {"extra_trees": False, "max_cat_to_onehot": 65}

Predict = Callable[[Any], np.ndarray]


@cache
def numbers(n_features: int = 136) -> tuple[Any, np.ndarray, np.ndarray]:
    data = br.make_ranking(N_QUERIES, n_features=n_features, mean_size=120)
    return data.X.astype(np.float32), data.y, data.qid


def mixed() -> tuple[Any, np.ndarray, np.ndarray]:
    """18 numbers, of which a tenth are missing, and two categories."""
    X, y, qid = numbers(18)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(X).add_prefix("f").mask(rng.random(X.shape) < 0.1)
    for name, size in {"genre": 12, "brand": 60}.items():
        codes = (y.astype(int) + rng.integers(size // 2, size=len(y)) * 2) % size
        frame[name] = pd.Categorical(codes.astype(str))
    return frame, y, qid


def words() -> tuple[Any, np.ndarray, np.ndarray]:
    """About 40 of 50,000 words in each row, of which a few are common."""
    _, y, qid = numbers(18)
    rng = np.random.default_rng(0)
    rows = np.repeat(np.arange(len(y)), 40)
    columns = (50_000 ** rng.random(len(rows)) + y[rows]).astype(int) % 50_000
    counts = np.ones(len(rows), np.float32)
    return sparse.csr_matrix((counts, (rows, columns)), (len(y), 50_000)), y, qid


class Shape(NamedTuple):
    """A model, and the rows that it is fitted to and then scores."""

    data: Callable[[], tuple[Any, np.ndarray, np.ndarray]]
    options: dict[str, Any]
    has_compiled_peers: bool = False


def lightgbm(n_trees: int, n_leaves: int, **options: Any) -> dict[str, Any]:
    trees = {"n_estimators": n_trees, "num_leaves": n_leaves, "max_depth": -1, "max_bin": 255}
    return {"objective": "lightgbm:regression", "params": LIGHTGBM_PARAMS, **trees, **options}


def xgboost(n_trees: int, depth: int) -> dict[str, Any]:
    trees = {"n_estimators": n_trees, "max_depth": depth, "num_leaves": 2**depth}
    return {"objective": "xgboost:reg:squarederror", "backend": "xgboost", "max_bin": 256, **trees}


SHAPES = {
    "500x31": Shape(numbers, lightgbm(500, 31), has_compiled_peers=True),
    "100x255": Shape(numbers, lightgbm(100, 255, **UNPENALISED), has_compiled_peers=True),
    "xgboost-depth-6": Shape(numbers, xgboost(500, 6)),
    "xgboost-depth-12": Shape(partial(numbers, 40), xgboost(40, 12)),
    "40x1000": Shape(partial(numbers, 40), lightgbm(40, 1000, **UNPENALISED)),
    "3000x4": Shape(partial(numbers, 40), lightgbm(3000, 4)),
    "wide-20x15": Shape(partial(numbers, 600), lightgbm(20, 15)),
    "mixed-300x31": Shape(mixed, lightgbm(300, 31, params=MIXED_PARAMS)),
    "sparse-200x31": Shape(words, lightgbm(200, 31)),
}


def median_seconds(predict, batches):
    """Time calls for a fifth of a second. Each has other rows, as a branch predictor would meet."""
    predict(batches[0])
    times = []
    deadline = time.perf_counter() + 0.2
    while len(times) < 3 or time.perf_counter() < deadline:
        batch = batches[len(times) % len(batches)]
        started = time.perf_counter()
        predict(batch)
        times.append(time.perf_counter() - started)
    return np.median(times)


def batches_of(X, size):
    """Cut up to 500 batches from the rows."""
    rows = getattr(X, "iloc", X)
    firsts = range(0, X.shape[0] - size + 1, size)[:500]
    return [rows[first : first + size].copy() for first in firsts]


def host_predict(ranker: br.Ranker) -> Predict:
    if ranker.backend_ == "lightgbm":
        return partial(ranker.booster_.predict, num_threads=1)
    booster = ranker.booster_.copy()
    booster.set_param("nthread", 1)
    return booster.inplace_predict


def onnx_predict(ranker: br.Ranker) -> Predict:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        ranker.export(path, to="onnx", codes=True)
        session = onnxruntime.InferenceSession(path, options)
    name = session.get_inputs()[0].name
    return lambda X: session.run(None, {name: X})[0]


def tl2cgen_predict(model_file: Path) -> Predict:
    import tl2cgen
    import treelite

    library = model_file.with_suffix(".so")
    if not library.exists():
        model = treelite.frontend.load_lightgbm_model(model_file)
        tl2cgen.export_lib(model, "gcc", library, params={"parallel_comp": 16, "quantize": 1})
    predictor = tl2cgen.Predictor(library, nthread=1)
    return lambda X: predictor.predict(tl2cgen.DMatrix(X))


def lleaves_seconds(
    model_file: Path, X: np.ndarray, scores: np.ndarray, site: Path, inlines: bool
) -> list[float]:
    """Return its time for each of `BATCH_SIZES`."""
    rows_file = model_file.with_suffix(".npz")
    np.savez(rows_file, X=X.astype(np.float64), scores=scores)  # It would convert any other type.
    code = f"""
import time, lleaves, numpy as np
{inspect.getsource(median_seconds)}
{inspect.getsource(batches_of)}
model = lleaves.Model({str(model_file)!r})
model.compile(cache={str(model_file.with_suffix(".o"))!r}, finline={inlines})
saved = np.load({str(rows_file)!r})
predict = lambda X: model.predict(X, n_jobs=1)
np.testing.assert_allclose(predict(saved["X"]), saved["scores"], atol=1e-4)
print(*(median_seconds(predict, batches_of(saved["X"], size)) for size in {BATCH_SIZES}))
"""
    return run_python(code, PYTHONPATH=str(site.resolve()))


def saved_trees(ranker: br.Ranker, builds: Path) -> Path:
    """Write LightGBM's file under a name that changes with its trees."""
    text = ranker.booster_.model_to_string()
    trees, _, _ = text.partition("end of trees")
    builds.mkdir(parents=True, exist_ok=True)
    path = builds.resolve() / f"{hashlib.sha256(trees.encode()).hexdigest()[:16]}.txt"
    path.write_text(text)
    return path


def seconds_by_size(predict: Predict, X: Any) -> list[float]:
    return [median_seconds(predict, batches_of(X, size)) for size in BATCH_SIZES]


def peer_seconds(
    shape: Shape, ranker: br.Ranker, X: Any, arguments: argparse.Namespace
) -> dict[str, list[float]]:
    """Time each peer on rows that are encoded already, after checking its scores."""
    encoded = ranker.encode(X)
    scores = ranker.predict(X)
    peers = {"host": host_predict(ranker)}
    np.testing.assert_array_equal(scores, peers["host"](encoded))
    if not sparse.issparse(X) and find_spec("onnxruntime"):
        peers["ONNX Runtime"] = onnx_predict(ranker)
    if shape.has_compiled_peers and find_spec("tl2cgen"):
        peers["TL2cgen"] = tl2cgen_predict(saved_trees(ranker, arguments.builds))

    seconds = {}
    for name, predict in peers.items():
        np.testing.assert_allclose(predict(encoded[:500]).ravel(), scores[:500], atol=1e-4)
        seconds[name] = seconds_by_size(predict, encoded)
    if shape.has_compiled_peers and arguments.lleaves:
        model_file = saved_trees(ranker, arguments.builds)
        inlines = shape.options["num_leaves"] < 100  # To inline large trees takes many minutes.
        seconds["lleaves"] = lleaves_seconds(
            model_file, encoded, scores, arguments.lleaves, inlines
        )
    return seconds


def milliseconds(seconds: list[float] | None, index: int) -> str:
    return "" if seconds is None else f"{1000 * seconds[index]:.3g}"


def report(name: str, arguments: argparse.Namespace) -> None:
    shape = SHAPES[name]
    X, y, qid = shape.data()
    options = TREE_SETTINGS | shape.options
    ranker = br.Ranker(n_jobs=1, **options).fit(X, y, qid)
    peers = peer_seconds(shape, ranker, X, arguments)
    on_frame = None
    if isinstance(X, pd.DataFrame):
        on_frame = seconds_by_size(ranker.predict, X)
        # No array stands for text, so this is the scorer alone on the rows that the peers get.
        ours = seconds_by_size(partial(ranker.model_.predict, n_threads=1), ranker.encode(X))
    else:
        ours = seconds_by_size(ranker.predict, X)
    if isinstance(X, np.ndarray):
        frame = pd.DataFrame(X).add_prefix("f")
        with_names = br.Ranker(n_jobs=1, **options | {"n_estimators": 1}).fit(frame, y, qid)
        with_names.model_ = ranker.model_  # This saves growing the same trees again.
        on_frame = seconds_by_size(with_names.predict, frame)

    forest = ranker.model_.forest
    leaves_per_tree = forest.nodes.is_leaf.sum() / forest.n_trees
    for index, size in enumerate(BATCH_SIZES):
        fastest = min(seconds[index] for seconds in peers.values())
        print_row(
            name,
            f"{leaves_per_tree:.0f}",
            f"{size:,}",
            milliseconds(ours, index),
            milliseconds(on_frame, index),
            *(milliseconds(peers.get(peer), index) for peer in PEERS),
            f"{peers['host'][index] / ours[index]:.1f}x",
            f"{fastest / ours[index]:.1f}x",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--only", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--lleaves", type=Path, help="the folder that lleaves is installed in")
    parser.add_argument("--builds", type=Path, default=Path("build/scoring"))
    arguments = parser.parse_args()
    print(f"Milliseconds for a call, {'with' if HAS_AVX512 else 'without'} AVX-512.")
    is_present = {
        "ONNX Runtime": find_spec("onnxruntime"),
        "TL2cgen": find_spec("tl2cgen"),
        "lleaves": arguments.lleaves,
    }
    for peer, present in is_present.items():
        if not present:
            print(
                f"{peer} is skipped: it was not found. The top of this script says how to add it."
            )
    print()
    times = ["Ours", "Ours, pandas", *PEERS]
    print_row("Model", "Leaves", "Rows", *times, "Over the host", "Over the fastest", header=True)
    for name in arguments.only:
        report(name, arguments)


if __name__ == "__main__":
    main()
