import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import boostrank as br

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module", autouse=True)
def restored_environment():
    """A Dask cluster leaves OMP_NUM_THREADS=1 behind, which would reach later files' tests."""
    with mock.patch.dict(os.environ):
        yield


@pytest.fixture(scope="session")
def real():
    folder = Path(os.environ.get("BOOSTRANK_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the real data sets are absent; set BOOSTRANK_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def mslr(real):
    return br.read_letor(real / "mslr-sample" / "mslr-162-queries.txt.gz")


@pytest.fixture(scope="session")
def movies(real):
    return pd.read_parquet(real / "movie-search" / "features.parquet")


@pytest.fixture(scope="session")
def data():
    """Synthetic: 80 queries of about 20 rows."""
    return br.make_ranking(80, n_features=6, mean_size=20)


@pytest.fixture
def table(data):
    """The same rows shuffled, with string ids, a text column that matters, and missing values."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(data.X.copy(), columns=list("abcdef"))
    frame["kind"] = np.where(
        data.y + rng.normal(size=len(frame)) > 1, "good", rng.choice(["x", "y"], len(frame))
    )
    frame.loc[::17, ["b", "kind"]] = np.nan
    frame = frame.assign(query=[f"{q:03}" for q in data.qid], label=data.y)
    return frame.sample(frac=1, random_state=0, ignore_index=True)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=["lightgbm", "xgboost"])
def host(request):
    return request.param


@pytest.fixture(params=["lightgbm", "xgboost", "linear"])
def backend(request):
    return request.param


@pytest.fixture
def small(backend):
    """Options for a quick fit."""
    return {"backend": backend, **({} if backend == "linear" else {"n_estimators": 20})}


@pytest.fixture(scope="session")
def python():
    """Run code in a new process, and return what it printed."""

    def run(code, cwd=ROOT, **environment):
        environment = {**os.environ, "PYTHONPATH": "", **environment}
        done = subprocess.run(
            [sys.executable, "-c", code],
            cwd=cwd,
            env=environment,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
