import importlib.util
import sys
from pathlib import Path

import pytest

from boostrank.core.cuda import device as devices
from boostrank.hosts.xgboost import cuda as xgboost_cuda

sys.path.insert(0, str(Path(__file__).parent))  # For the simulator and the offline compiler

from simulator import Simulator


def real_gpu():
    if importlib.util.find_spec("cupy") is None:
        pytest.skip("CuPy is not installed")
    try:
        return devices.find_device("cuda")
    except RuntimeError:
        pytest.skip("there is no GPU")


@pytest.fixture
def simulator(monkeypatch):
    simulated = Simulator()
    monkeypatch.setattr(devices, "_numbered", lambda number: simulated)
    monkeypatch.setattr(xgboost_cuda, "is_built_for_cuda", lambda: True)
    return simulated


@pytest.fixture
def gpu():
    return real_gpu()


@pytest.fixture(params=["simulator", "gpu"])
def device(request):
    return request.getfixturevalue(request.param)
