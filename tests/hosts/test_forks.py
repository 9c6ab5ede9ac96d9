"""A forked child can do all that its parent can, although the parent has used OpenMP."""

import re
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="GNU OpenMP is the subject")

PARENT = """
import multiprocessing, os, pickle, signal
import numpy as np
from scipy import sparse
import boostrank as br

data = br.make_ranking(100, n_features=6)
path = os.path.join(FOLDER, "model.brk")

def new_ranker(**options):
    return br.Ranker("mse", backend=HOST, n_jobs=2, **{"n_estimators": 8, **options})

def fit(**options):
    return new_ranker().fit(data.X, data.y, data.qid, **options)

def in_child(name, work):
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join(120)
    child.kill()
    child.join()
    assert child.exitcode == 0, f"{name}: exit code {child.exitcode}"
    print("passed:", name)

fitted = fit()
fitted.save(path)
"""

EVERYTHING = """
loaded = br.load(path)
pickled = pickle.dumps(fitted)
scores = fit().predict(data.X)

def save_and_load():
    fitted.save(path)
    return br.load(path).predict(data.X)

def export():
    fitted.export(path + ".json")  # It compares the file with the ranker.
    return scores

works = {
    "fitted": lambda: fitted.predict(data.X),
    "loaded": lambda: loaded.predict(data.X),
    "load": lambda: br.load(path).predict(data.X),
    "sparse": lambda: loaded.predict(sparse.csr_matrix(data.X)),
    "unpickle": lambda: pickle.loads(pickled).predict(data.X),
    "pickle": lambda: pickle.loads(pickle.dumps(fitted)).predict(data.X),
    "save": save_and_load,
    "export": export,
    "explain": lambda: loaded.explain(data.X, data.qid),
    "fit": lambda: fit().predict(data.X),
    "continue": lambda: fit(init_model=path).predict(data.X),
}
for name, work in works.items():
    expected = work()
    in_child(name, lambda: np.testing.assert_array_equal(work(), expected))
"""

INTERRUPTED = """
def interrupt(*_):
    if not sent:
        sent.append(True)
        os.kill(os.getpid(), signal.SIGINT)

def endless_fit():
    callback = interrupt
    if HOST == "xgboost":
        import xgboost

        class Interrupt(xgboost.callback.TrainingCallback):
            after_iteration = interrupt

        callback = Interrupt()
    ranker = new_ranker(n_estimators=1_000_000, callbacks=[callback])
    signal.signal(signal.SIGINT, signal.default_int_handler)
    np.testing.assert_raises(KeyboardInterrupt, ranker.fit, data.X, data.y, data.qid)

sent = []
in_child("interrupted", endless_fit)
"""


def run(python, host, folder, script):
    names = f"HOST = {host!r}\nFOLDER = {str(folder)!r}\n"
    printed = python(names + PARENT + script, OMP_NUM_THREADS="2")
    return re.findall(r"passed: (\w+)", printed)


def test_a_child_gives_its_parents_results(python, host, tmp_path):
    assert len(run(python, host, tmp_path, EVERYTHING)) == 11


def test_ctrl_c_ends_a_fit_in_a_child(python, host, tmp_path):
    assert run(python, host, tmp_path, INTERRUPTED) == ["interrupted"]
