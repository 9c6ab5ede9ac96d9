"""Training with the scores on the device, against the same training on the CPU."""

import os
import warnings
from unittest import mock

import numpy as np
import pytest
import xgboost as xgb

import boostrank as br
from boostrank.cli.main import main
from boostrank.core.cuda.arrays import is_on_device, on_host
from boostrank.core.runtime.threads import Threads
from boostrank.hosts.xgboost import cuda

pytestmark = pytest.mark.filterwarnings("error")


def ranker(objective="auto", **options):
    defaults = {"backend": "xgboost", "device": "cuda", "n_estimators": 12, "max_depth": 3}
    return br.Ranker(objective, **{**defaults, **options})


@pytest.fixture(scope="module")
def parts():
    data = br.make_ranking(500, n_features=8, mean_size=20)
    return data.take(data.qid < 300), data.take(data.qid >= 300)


def fit(model, parts, put=np.asarray, **options):
    train, valid = parts
    arguments = {"X_val": valid.X, "y_val": valid.y, "qid_val": valid.qid}
    arguments |= {"X": train.X, "y": train.y, "qid": train.qid}
    return model.fit(**{name: put(values) for name, values in arguments.items()}, **options)


def history(model):
    (values,) = model.evals_result_["valid"].values()
    return values


@pytest.mark.parametrize("objective", ["lambdarank", "ranknet", "mse", "logistic", "multiclass"])
def test_the_loop_grows_the_trees_that_xgboost_would(simulator, objective, parts):
    ours = fit(ranker(objective, n_estimators=4), parts)
    theirs = fit(ranker(objective, n_estimators=4, device=None), parts)
    X = parts[1].X
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-5)
    np.testing.assert_allclose(history(ours), history(theirs), atol=1e-6)


def test_a_search_on_rows_that_are_on_the_gpu_equals_one_on_the_cpu(simulator, parts):
    train = parts[0].take(parts[0].qid < 40)
    # A GPU has no linear trial, and num_leaves rules it out on the CPU too.
    options = {"effort": "best", "n_estimators": 2, "num_leaves": 7, "validation_fraction": 0.3}
    ours = ranker("mse", **options).fit(simulator.put(train.X), train.y, train.qid)
    theirs = ranker("mse", **options, device=None).fit(train.X, train.y, train.qid)
    np.testing.assert_allclose(ours.predict(train.X), theirs.predict(train.X), atol=1e-5)


@pytest.mark.parametrize("objective", ["auto", "listnet", "mse", "multiclass"])
def test_validation_follows_the_model_which_ranks_as_well_as_the_cpus(device, objective, parts):
    options = {"n_estimators": 60, "learning_rate": 0.3, "early_stopping_rounds": 5}
    model = fit(ranker(objective, **options), parts)
    valid = parts[1]
    score = model.score(valid.X, valid.y, valid.qid)
    assert history(model)[model.best_iteration_ - 1] == pytest.approx(score, abs=1e-5)
    on_cpu = fit(ranker(objective, device=None, **options), parts)
    assert score > on_cpu.score(valid.X, valid.y, valid.qid) - 0.03


def test_a_fast_fit_keeps_every_row(device):
    data = br.make_ranking(700, n_features=2, mean_size=60)  # The CPU would leave some out.
    model = ranker("mse", effort="fast", n_estimators=1).fit(data.X, data.y, data.qid)
    assert model.settings_.items() >= {"learning_rate": 0.2, "kept_share": 1, "sample": 1}.items()


def test_device_arrays_give_the_model_of_numpy_arrays(device, parts, rng):
    shuffled = [part.take(rng.permutation(len(part.y))) for part in parts]
    weight = 1.0 * (shuffled[0].qid % 3)
    expected = fit(ranker(), shuffled, sample_weight=weight)
    model = fit(ranker(), shuffled, device.put, sample_weight=device.put(weight))
    _, valid = shuffled
    X, y, qid = valid.X, valid.y, valid.qid
    np.testing.assert_array_equal(model.predict(X), expected.predict(X))
    scores = model.predict(device.put(X))
    assert is_on_device(scores)
    np.testing.assert_allclose(on_host(scores), expected.predict(X), atol=1e-6)
    device_X, device_y, device_qid = map(device.put, (X, y, qid))
    score = model.score(device_X, device_y, device_qid)
    assert score == pytest.approx(expected.score(X, y, qid), abs=1e-6)
    np.testing.assert_array_equal(model.rank(device_X, device_qid), expected.rank(X, qid))
    np.testing.assert_allclose(model.explain(device_X, device_qid), expected.explain(X, qid))


def test_device_arrays_meet_the_same_guards(device, data):
    timestamps = 1.7e9 + data.y + np.random.default_rng(0).normal(size=len(data.y))
    X = np.column_stack([data.qid, data.X, data.y, timestamps])
    expected = ranker(qid_column=0, validation_fraction=0.3).fit(X, data.y).predict(X)
    model = ranker(qid_column=0, validation_fraction=0.3).fit(device.put(X), data.y)
    assert len(model.feature_names_) == X.shape[1] - 2
    np.testing.assert_allclose(on_host(model.predict(device.put(X))), expected, rtol=0, atol=1e-6)
    with pytest.raises(ValueError, match="orders the labels"):
        ranker().fit(device.put(X[:, 1:] * 2), data.y, data.qid)
    X[777, 2] = np.inf
    with pytest.raises(ValueError, match="Column 2 holds infinity"):
        model.predict(device.put(X))


def test_device_arrays_serve_every_backend(device, data, small):
    expected = br.Ranker(**small).fit(data.X, data.y, data.qid).predict(data.X)
    model = br.Ranker(**small).fit(device.put(data.X), device.put(data.y), device.put(data.qid))
    np.testing.assert_allclose(on_host(model.predict(device.put(data.X))), expected, atol=1e-6)


def test_a_frame_trains_and_its_model_needs_no_gpu(device, table, tmp_path, python):
    model = ranker(qid_column="query", validation_fraction=0.3).fit(table, table["label"])
    assert model.feature_importances_[model.feature_names_.index("kind")] > 0.1
    model.save(tmp_path / "model.brk")
    table.to_pickle(tmp_path / "rows.pkl")
    printed = python(
        "import sys, warnings, pandas, boostrank; sys.modules['cupy'] = None\n"
        "warnings.simplefilter('error', UserWarning)\n"
        f"model = boostrank.load({str(tmp_path / 'model.brk')!r})\n"
        f"print(*model.predict(pandas.read_pickle({str(tmp_path / 'rows.pkl')!r})))",
        CUDA_VISIBLE_DEVICES="",
        PYTHONPATH=os.environ.get("PYTHONPATH", ""),
    )
    np.testing.assert_array_equal(np.array(printed.split(), float), model.predict(table))


@pytest.mark.parametrize("objective", ["lambdarank", "mse"])
def test_training_continues(device, objective, parts):
    options = {"colsample_bytree": 1.0, "learning_rate": 0.3}
    first = fit(ranker(objective, n_estimators=4, **options), parts)
    model = fit(ranker(objective, n_estimators=6, **options), parts, init_model=first)
    assert model.best_iteration_ == 10
    valid = parts[1]
    assert history(model)[-1] == pytest.approx(model.score(valid.X, valid.y, valid.qid), abs=1e-5)
    assert history(model)[-1] > history(first)[-1]


def test_xgboosts_callbacks_run(device, parts):
    stop = xgb.callback.EarlyStopping(rounds=3, maximize=True, data_name="valid")
    rates = xgb.callback.LearningRateScheduler(lambda epoch: 0.3 if epoch < 2 else 0.0)
    model = fit(ranker(callbacks=[stop, rates], n_estimators=40), parts)
    assert model.best_iteration_ == np.argmax(history(model)) + 1
    assert len(history(model)) <= 7


@pytest.mark.parametrize(
    ("objective", "options", "with_positions"),
    [
        ("yetirank", {}, False),
        ("auto", {"propensities": [1, 0.9, 0.8, 0.7, 0.6]}, True),
        ("auto", {"eval_metric": "map"}, False),
    ],
)
def test_what_has_no_driver_still_trains(device, objective, options, with_positions, parts):
    position = np.arange(len(parts[0].y)) % 5 + 1 if with_positions else None
    with pytest.warns(UserWarning, match="runs on the CPU") as said:
        model = fit(ranker(objective, **options), parts, position=position)
    assert len(said) == 1
    assert history(model)[-1] > history(model)[0]


@pytest.mark.parametrize(
    ("objective", "params"),
    [("xgboost:rank:ndcg", {}), ("auto", {"rate_drop": 0.3, "booster": "dart"})],
)
def test_what_needs_xgboosts_own_loop(device, objective, params, parts):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*dart")  # Newer releases call it deprecated.
        model = fit(ranker(objective, params=params), parts)
    valid = parts[1]
    assert history(model)[-1] == pytest.approx(model.score(valid.X, valid.y, valid.qid), abs=1e-4)


def test_naming_the_usual_booster_keeps_the_scores_on_the_device(simulator, parts):
    with mock.patch.object(cuda, "boost", wraps=cuda.boost) as boost:
        fit(ranker("mse", n_estimators=2, params={"booster": "gbtree"}), parts)
    boost.assert_called_once()


@pytest.mark.parametrize("objective", [br.LambdaRank(), br.MSE()], ids=repr)
@pytest.mark.parametrize("from_device", [False, True])
def test_the_plain_callback_uses_the_gpu(gpu, objective, from_device, data):
    put = gpu.put if from_device else np.asarray
    weight = np.linspace(1, 2, len(data.group))
    rows = xgb.QuantileDMatrix(put(data.X), put(data.y), group=data.group, weight=put(weight))
    labels = data.y.copy()

    def checked(scores, matrix):
        grad, hess = objective(scores, matrix)
        options = {"group": data.group, "weight": np.repeat(weight, data.group)}
        assert is_on_device(grad)
        if scores.std() > 0:  # A pointwise objective's first call also moves the start score.
            expected, _ = objective.gradients(labels, scores, **options)
            np.testing.assert_allclose(on_host(grad), expected, atol=1e-4)
        labels[:] = np.roll(labels, 1)
        matrix.set_label(put(labels))
        return grad, hess

    params = {"device": "cuda", "disable_default_eval_metric": 1}
    log = {}
    options = {"evals": [(rows, "train")], "evals_result": log, "verbose_eval": False}
    booster = xgb.train(params, rows, 4, obj=checked, custom_metric=br.metric("ndcg@5"), **options)
    scores = booster.predict(rows)
    options = {"group": data.group, "weight": np.repeat(weight, data.group), "metrics": "ndcg@5"}
    expected = br.evaluate(labels, scores, **options)["ndcg@5"]
    assert log["train"]["ndcg@5"][-1] == pytest.approx(expected, abs=1e-5)


def test_scores_reach_the_device_whole(device):
    scores = np.arange(3_000_000, dtype=np.float32).reshape(-1, 2)
    for given in (scores, scores[:, 1]):
        np.testing.assert_array_equal(device.put_quickly(given, Threads(2)).get(), given)


def test_the_command_line(device, table, tmp_path, capsys):
    table.rename(columns={"query": "qid"}).to_csv(tmp_path / "rows.csv", index=False)
    common = [str(tmp_path / "rows.csv"), "--device", "cuda", "--n-estimators", "5"]
    assert main(["train", *common, "-o", str(tmp_path / "model.brk")]) == 0
    model = br.load(tmp_path / "model.brk")
    assert (model.device, model.backend_) == ("cuda", "xgboost")
    assert main(["bench", *common, "--objectives", "auto", "--folds", "1", "--no-cache"]) == 0
    printed = capsys.readouterr().out
    assert "auto (xgboost)" in printed and "lightgbm:" not in printed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backend": "lightgbm"}, 'needs backend="xgboost"'),
        ({"params": {"tree_method": "exact"}}, "does not run on a GPU"),
        ({"device": "gpu0"}, "device must be"),
        ({"params": {"device": "cpu"}}, "repeats device"),
    ],
)
def test_options_that_conflict(simulator, options, message, data):
    with pytest.raises(ValueError, match=message):
        ranker(**options).fit(data.X, data.y, data.qid)


def test_xgboost_without_cuda_gives_one_line_and_still_predicts(simulator, monkeypatch, data):
    model = ranker().fit(data.X, data.y, data.qid)
    monkeypatch.setattr("boostrank.hosts.xgboost.cuda.is_built_for_cuda", lambda: False)
    with pytest.raises(RuntimeError, match="Uninstall xgboost-cpu"):
        model.fit(data.X, data.y, data.qid)
    np.testing.assert_array_equal(model.predict(simulator.put(data.X)).get(), model.predict(data.X))


FIT = (
    "import boostrank as br\n"
    "try: br.Ranker(device='cuda').fit([[0], [1]], [0, 1], [1, 1])\n"
    "except (ImportError, RuntimeError) as error: print(error)"
)


def test_a_missing_extra_gives_one_line(python):
    printed = python("import sys; sys.modules['cupy'] = None\n" + FIT)
    assert printed == "cupy is not installed. Install boostrank with its [cuda] extra.\n"


def test_no_gpu_gives_one_line(python):
    pytest.importorskip("cupy")
    (line,) = python(FIT, CUDA_VISIBLE_DEVICES="").splitlines()
    assert line.startswith("No CUDA GPU was found") and 'device="cpu"' in line


def test_too_little_memory_gives_one_line_and_loses_nothing(gpu, parts):
    model = fit(ranker(), parts)
    before = model.predict(parts[1].X)
    pool = gpu.arrays.get_default_memory_pool()
    pool.free_all_blocks()
    pool.set_limit(size=1)
    try:
        with pytest.raises(MemoryError, match=r'^The GPU cuda:0 ran out of [^\n]*device="cpu"\.$'):
            model.fit(
                np.random.default_rng(0).normal(size=(10**6, 8)),
                np.arange(10**6) % 2,
                np.arange(10**6) // 10,
            )
    finally:
        pool.set_limit(size=0)
    np.testing.assert_array_equal(model.predict(parts[1].X), before)
