"""Goals and plain functions with the scores on the device, against the CPU."""

import numpy as np
import pytest

import boostrank as br

DATA = br.make_ranking(60, n_features=4, mean_size=10)
TREES = {"backend": "xgboost", "n_estimators": 3, "max_depth": 3}


def assert_trains_as_on_the_cpu(y, **options):
    models = [br.Ranker(device=device, **TREES, **options) for device in ("cuda", "cpu")]
    for model in models:
        model.fit(DATA.X, y, DATA.qid, X_val=DATA.X, y_val=y, qid_val=DATA.qid)
    on_device, on_cpu = models
    np.testing.assert_allclose(on_device.predict(DATA.X), on_cpu.predict(DATA.X), atol=1e-5)
    for name, curve in on_cpu.evals_result_["valid"].items():
        np.testing.assert_allclose(on_device.evals_result_["valid"][name], curve, atol=1e-5)


@pytest.mark.filterwarnings("error")
def test_goals_need_no_fallback(simulator):
    y = {"grade": DATA.y, "rare": np.arange(len(DATA.y)) % 41 == 0}
    assert_trains_as_on_the_cpu(y, objective="lambdarank", goals={"grade": 2, "rare": 1})


def test_functions_get_arrays_in_main_memory(simulator):
    def squared(y_true, y_pred):
        assert type(y_pred) is np.ndarray
        return y_pred - y_true, np.ones_like(y_pred)

    def error(y_true, y_pred):
        return "error", np.abs(squared(y_true, y_pred)[0]).mean(), False

    with pytest.warns(UserWarning, match="runs on the CPU"):
        assert_trains_as_on_the_cpu(DATA.y, objective=squared, eval_metric=error)
