import importlib.util
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import joblib
import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from threadpoolctl import threadpool_limits

import boostrank as br
from boostrank.core.runtime.threads import Threads

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="OpenMP is borrowed on Linux only")
two_cores = pytest.mark.skipif(joblib.cpu_count() < 2, reason="needs two cores")


def test_one_objective_serves_several_threads_and_processes(rng):
    objective = br.LambdaRank(n_jobs=2)
    cases = [(rng.integers(4, size=30_000), rng.normal(size=30_000)) for _ in range(4)]
    expected = [br.LambdaRank(n_jobs=1).gradients(*case, group=[100] * 300) for case in cases]
    with ThreadPoolExecutor(4) as pool:
        results = list(
            pool.map(lambda case: objective.gradients(*case, group=[100] * 300), cases * 10)
        )
    assert np.array_equal(results, expected * 10)
    calls = (joblib.delayed(objective.gradients)(*case, group=[100] * 300) for case in cases)
    assert np.array_equal(joblib.Parallel(2)(calls), expected)


@linux_only
@pytest.mark.parametrize("imported", ["import boostrank as br; br.LambdaRank", "pass"])
def test_a_forked_child_does_not_wait_for_its_parents_openmp_threads(python, imported):
    code = f"""
import os, signal, lightgbm as lgb, numpy as np
{imported}
rng = np.random.default_rng(0)
def train(objective, threads):
    data = lgb.Dataset(rng.random((30000, 2)), rng.integers(3, size=30000), group=[100] * 300)
    return lgb.train(dict(objective=objective, num_threads=threads, verbose=-1), data, 2)
train("lambdarank", 2)
if os.fork() == 0:
    signal.alarm(120)
    import boostrank as br
    os._exit(train(br.LambdaRank(n_jobs=2), 1).num_trees())
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert python(code) == "2\n"


@linux_only
def test_the_hosts_own_threads_run_the_work_and_errors_come_back(host):
    __import__(host)
    callers = []
    Threads(2, host).run(lambda: callers.append(sys._getframe(1).f_code.co_name), 2)
    assert sorted(callers) == ["_run_on_openmp", "task"]

    def fail_on(failing_thread_is_this_one, this_thread):
        if (threading.get_ident() == this_thread) == failing_thread_is_this_one:
            raise KeyboardInterrupt

    for is_this_one in (True, False):
        with pytest.raises(KeyboardInterrupt):
            Threads(2, host).run(partial(fail_on, is_this_one, threading.get_ident()), 2)


@pytest.mark.parametrize("threads", [1, 3])
def test_the_default_follows_the_hosts_own_setting(data, host, threads):
    seen = []

    def objective(scores, rows):
        seen.append(Threads(None, host).count)
        return br.MSE()(scores, rows)

    if host == "lightgbm":
        params = {"objective": objective, "num_threads": threads, "verbose": -1}
        lgb.train(params, lgb.Dataset(data.X, data.y), 1)
    else:
        xgb.train({"nthread": threads}, xgb.DMatrix(data.X, data.y), 1, obj=objective)
    assert seen == [threads]


@two_cores
@pytest.mark.skipif("OMP_NUM_THREADS" in os.environ, reason="the threads are limited already")
def test_threadpool_limits_hold_unless_n_jobs_is_given(data, host):
    br.Ranker(backend=host, n_estimators=1, n_jobs=1).fit(data.X, data.y, qid=data.qid)
    with threadpool_limits(1):
        assert Threads().count == 1
        assert Threads(None, host).count == 1
        assert Threads(2).count == 2
    with threadpool_limits(1, user_api="blas"):
        assert Threads().count > 1


@linux_only
@two_cores
def test_omp_proc_bind_leaves_every_core_in_use(python):
    code = """
import os
cores = os.sched_getaffinity(0)
import lightgbm, xgboost
from boostrank.core.runtime.threads import Threads, thread_pool
bound_to = os.sched_getaffinity(0)
with thread_pool(1) as pool:
    print(pool.submit(os.sched_getaffinity, 0).result() == cores)
print(len(bound_to), Threads().count, os.sched_getaffinity(0) == bound_to)
"""
    printed = python(code, OMP_PROC_BIND="true", OMP_NUM_THREADS="2")
    assert printed.split() == ["True", "1", "2", "True"]


@linux_only
@two_cores
@pytest.mark.parametrize("imports", ["torch, xgboost", "xgboost, torch"])
def test_xgboosts_threads_are_found_whenever_torch_is_imported(python, imports):
    if importlib.util.find_spec("torch") is None:
        pytest.skip("PyTorch is not installed")
    code = f"""
import {imports}, os, threading, numpy as np
from boostrank.core.runtime.threads import Threads
rows = xgboost.DMatrix(np.random.default_rng(0).random((5000, 4)), np.arange(5000) % 3, nthread=2)
xgboost.train(dict(nthread=2), rows, 2)
existing = set(map(int, os.listdir("/proc/self/task")))
used = set()
Threads(2, "xgboost").run(lambda: used.add(threading.get_native_id()), 2)
print(len(used), used <= existing)
"""
    assert python(code) == "2 True\n"
