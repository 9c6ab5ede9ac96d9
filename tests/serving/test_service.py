"""The manual's web service, and a ranker's readiness after loading. The data is synthetic."""

import json
import os
import pickle
import re
import shlex
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import pytest

import boostrank as br

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "deploying.md").read_text()


@pytest.fixture
def ranker(table, host, tmp_path):
    model = br.Ranker(backend=host, n_estimators=10, text_encoding="categories", n_jobs=1)
    model.fit(table, table["label"], table["query"]).save(tmp_path / "model.brk")
    return model


@contextmanager
def running_service(folder):
    """Run the manual's code with the manual's command, on a free port. Yield that port."""
    (code,) = re.findall(r"```py\n(from flask.*?)```", PAGE, re.DOTALL)
    (folder / "service.py").write_text(code)
    (command,) = re.findall(r"^gunicorn .*", PAGE, re.MULTILINE)
    search_path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    environment = {
        "PYTHONPATH": search_path,
        "OMP_NUM_THREADS": "2",
        "XDG_RUNTIME_DIR": str(folder),
    }
    with socket.create_server(("127.0.0.1", 0)) as listener:
        words = shlex.split(command.replace("127.0.0.1:8000", f"fd://{listener.fileno()}"))
        # Each worker is soon replaced, and the log shows which one answered.
        words += ["--max-requests=3", "--access-logfile=workers.log", "--access-logformat=%(p)s"]
        server = subprocess.Popen(
            [sys.executable, "-m", *words],
            cwd=folder,
            env=os.environ | environment,
            pass_fds=[listener.fileno()],
        )
        _, port = listener.getsockname()
    try:
        yield port
    finally:
        server.terminate()
        server.wait()


def post(port, body):
    with closing(HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        connection.request("POST", "/rank", json.dumps(body), {"Content-Type": "application/json"})
        response = connection.getresponse()
        return response.status, json.load(response)


def test_the_manuals_service_answers_from_forked_workers(ranker, table, tmp_path):
    queries = [rows for _, rows in table.groupby("query")][:16]
    bodies = [rows.astype(object).where(rows.notna(), None).to_dict("records") for rows in queries]
    with running_service(tmp_path) as port, ThreadPoolExecutor(4) as clients:
        answers = list(clients.map(partial(post, port), bodies))
        assert post(port, []) == (200, {"scores": [], "best_first": []})
        row = bodies[0][0]
        for bad_body in (row, [row | {"a": "high"}], [{"a": 1}], [row, 5], None, "text", [1, 2]):
            status, answer = post(port, bad_body)
            assert status == 400
            assert answer["error"]
    for rows, (status, answer) in zip(queries, answers, strict=True):
        assert status == 200
        assert answer["scores"] == ranker.predict(rows).tolist()
        assert answer["best_first"] == np.argsort(ranker.rank(rows, rows["query"])).tolist()
    assert len(set((tmp_path / "workers.log").read_text().split())) > 4


def test_threads_can_share_a_ranker(ranker, table):
    requests = [rows.to_dict("records") for _, rows in table.groupby("query")] * 3
    with ThreadPoolExecutor(4) as threads:
        answers = list(threads.map(ranker.predict, requests))
    for rows, scores in zip(requests, answers, strict=True):
        np.testing.assert_array_equal(scores, ranker.predict(rows))


FIRST_REQUESTS = """
import pickle, sys, threading
import pandas as pd, pyarrow as pa
from numba.core.dispatcher import Dispatcher
import boostrank as br
from boostrank.hosts.lightgbm import Model as LightGBMModel
from boostrank.hosts.xgboost import Model as XGBoostModel

row = dict.fromkeys("abcdef", 0.5) | {"kind": "good"}
requests = [[row], [row | {"kind": "new"}] * 100]
requests += [pd.DataFrame(rows) for rows in requests] + [pa.Table.from_pylist([row])]
ranker = OPEN
assert threading.active_count() == 1

modules = set(sys.modules)
Dispatcher.compile = LightGBMModel._read_forest = XGBoostModel._read_forest = None
for X in requests:
    ranker.predict(X)
    ranker.rank(X, ["q"] * len(X))
assert set(sys.modules) == modules
"""


def test_a_first_request_loads_no_module_kernel_or_trees(ranker, host, python, tmp_path):
    """One host is loaded and the other unpickled, since each new process takes seconds."""
    opening = f"br.load({str(tmp_path / 'model.brk')!r})"
    if host == "xgboost":
        (tmp_path / "model.pickle").write_bytes(pickle.dumps(ranker))
        opening = f"pickle.load(open({str(tmp_path / 'model.pickle')!r}, 'rb'))"
    python(FIRST_REQUESTS.replace("OPEN", opening))
