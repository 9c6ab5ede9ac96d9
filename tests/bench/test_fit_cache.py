import sys
import threading
from dataclasses import replace
from functools import partial

import platformdirs
import pytest

from boostrank.bench.contenders import Contender
from boostrank.bench.fit_cache import contender_digest
from boostrank.bench.fits import BenchmarkFit
from boostrank.bench.harness import default_cache, run_benchmark
from boostrank.bench.plan import BenchmarkPlan
from boostrank.data.folds import Folds, parts_by_query, rotation

SCRIPT = """
import numpy as np
RATE = 0.1

def helper(n):
    return helper(n - 1) if n else np.sqrt(RATE)

class Model:
    def __call__(self):
        return "first"

def make(depth):
    def fit(split, settings, leaves=7):
        return [helper(3) for _ in range(depth)], Model()
    return fit

fit = make(4)
"""


def contender(fit):
    return Contender("mine", "lightgbm", fit, "mine (lightgbm)")


def digest_of(script):
    variables = {"__name__": "notebook"}
    exec(script, variables)
    return contender_digest(contender(variables["fit"]))


def by_column(split, settings, column):
    return BenchmarkFit(lambda X, qid: X[:, column], 1)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("helper(3)", "helper(2)"),
        ("RATE = 0.1", "RATE = 0.2"),
        ("np.sqrt", "np.exp"),
        ("leaves=7", "leaves=8"),
        ("make(4)", "make(5)"),
        ('"first"', '"second"'),
    ],
)
def test_any_change_that_a_fit_depends_on_changes_its_digest(old, new):
    assert digest_of(SCRIPT.replace(old, new)) not in (None, digest_of(SCRIPT))


def test_comments_and_unrelated_code_do_not():
    assert digest_of("# A comment.\nOTHER = 1\n" + SCRIPT) == digest_of(SCRIPT)


def test_digests_are_the_same_in_every_process(python):
    code = (
        "from boostrank.bench.contenders import contenders\n"
        "from boostrank.bench.fit_cache import contender_digest\n"
        "print(*map(contender_digest, contenders(['mse'], None)))"
    )
    first = python(code, PYTHONHASHSEED="1").split()
    assert first == python(code, PYTHONHASHSEED="2").split()
    assert len(set(first)) == 4


def test_a_changed_contender_is_fitted_again(data, tmp_path):
    folds = Folds("synthetic", "one split", "same", rotation(data, parts_by_query(data.qid))[:1])

    def run(row):
        messages = []
        table = run_benchmark(folds, [row], BenchmarkPlan(), tmp_path, messages.append).table
        return "earlier run" in messages[0], table["ndcg@10"].item()

    row = contender(partial(by_column, column=0))
    was_reused, score = run(row)
    assert not was_reused
    assert run(row) == (True, score)
    was_reused, other_score = run(replace(row, fit=partial(by_column, column=1)))
    assert not was_reused
    assert other_score != score

    lock = threading.Lock()

    def cannot_be_described(split, settings):
        with lock:
            return by_column(split, settings, 0)

    for _ in range(2):
        assert run(replace(row, fit=cannot_be_described)) == (False, score)


def test_a_chosen_cache_folder_is_followed_where_the_system_has_its_own(monkeypatch, tmp_path):
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda *args, **kwargs: tmp_path / "own")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert default_cache() == tmp_path / "boostrank" / "bench"
    monkeypatch.setenv("XDG_CACHE_HOME", "")
    assert default_cache() == tmp_path / "own" / "bench"


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have other folders")
def test_the_cache_is_in_the_home_folder_by_default(monkeypatch, tmp_path):
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert default_cache() == tmp_path / ".cache" / "boostrank" / "bench"
