import sys
from concurrent.futures import ThreadPoolExecutor

import joblib
import lightgbm as lgb
import numpy as np
import pytest

import boostrank as br
from boostrank.core.threads import Threads

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="OpenMP is borrowed on Linux only")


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
    calls = []
    Threads(2, host).run(lambda: calls.append(sys._getframe(1).f_code.co_name), 2)
    assert calls == ["task", "task"]

    def interrupted():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Threads(2, host).run(interrupted, 2)


@linux_only
@pytest.mark.parametrize("threads", [1, 3])
def test_the_default_follows_lightgbms_num_threads(data, threads):
    seen = []

    def objective(scores, dataset):
        seen.append(Threads(None, "lightgbm").count)
        return br.MSE()(scores, dataset)

    lgb.train(
        {"objective": objective, "num_threads": threads, "verbose": -1},
        lgb.Dataset(data.X, data.y),
        1,
    )
    assert seen == [threads]
