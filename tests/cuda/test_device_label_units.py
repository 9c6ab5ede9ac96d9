"""Tiny labels train on the device as on the CPU. Data is synthetic."""

import numpy as np
import pytest

import boostrank as br


@pytest.mark.parametrize("objective", ["mse", "query_mse"])
def test_tiny_labels_give_the_cpus_model(simulator, data, objective):
    def predictions(device):
        ranker = br.Ranker(objective, backend="xgboost", device=device, n_estimators=3)
        return ranker.fit(data.X, data.y * 1e-6, data.qid).predict(data.X) * 1e6

    on_device = predictions("cuda")
    assert on_device.std() > 0.01
    np.testing.assert_allclose(on_device, predictions("cpu"), atol=1e-4)
