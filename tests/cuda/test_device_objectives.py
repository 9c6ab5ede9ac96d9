"""The GPU's drivers against the CPU's, which other tests hold to the hosts and to references."""

import math
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import boostrank as br
from boostrank.core.cuda.arrays import is_on_device, on_host
from boostrank.core.cuda.program import Program
from boostrank.core.cuda.tracing import OPERATIONS, REWRITES

pytestmark = pytest.mark.filterwarnings("error:.*runs on the CPU")

# One row, both sides of a stretch and of a run, three runs, and two queries of a single label.
SIZES = np.array([1, 2, 3, 7, 31, 64, 65, 130, 512, 513, 1100, 5, 5])
N_ROWS = SIZES.sum()
LABELS = np.random.default_rng(1).integers(5, size=N_ROWS)
LABELS[-10:] = [2] * 5 + [0] * 5


def smooth_hinge(margin):
    short = 1 - margin
    root = np.sqrt(short**2 + 1)
    return short + root, -1 - short / root, 1 / root**3


def logistic_from_math(margin):
    odds = math.exp(margin)
    return math.log1p(1 / odds), -1 / (1 + odds), max(odds / (1 + odds) / (1 + odds), 1e-9)


def huber(margin):
    if margin < -1:
        return -4 * margin, -4.0, 0.1
    if margin < 1 and abs(margin) < 5:
        return (1 - margin) ** 2, -2 * (1 - margin), 2 + math.tanh(margin)
    return 0.0, 0.0, 0.0


def top_heavy(upper, lower):
    return abs(upper.label - lower.label) * (1 / upper.rank - 1 / lower.rank) * (upper.rank < 9)


def gain_or_discount(upper, lower):
    return abs(upper.gain - lower.gain) if lower.rank <= 10 else upper.discount


OBJECTIVES = [
    br.Auto(),
    br.LambdaRank(),
    br.LambdaRank(k=None, sigma=2, gain="linear", normalize=False),
    br.LambdaRank(k=3, noise=0.5, random_state=7),
    br.LambdaLoss(),
    br.RankNet(),
    br.RankNet(selection=br.TopK(k=100), normalize=False),
    br.RankSVM(),
    br.RankSVM(squared=False, margin=0.7),
    br.PairObjective(pair_loss=smooth_hinge, weighting=top_heavy),
    br.PairObjective(pair_loss=logistic_from_math, weighting="ndcg", k=30),
    br.PairObjective(pair_loss=huber, weighting=gain_or_discount, k=20),
    br.QueryMSE(normalize=True),
    br.ListNet(),
    br.XENDCG(),
    br.XENDCG(newton=False, random_state=3),
    br.MSE(),
    br.Logistic(threshold=2),
    br.Blend({br.RankSVM(): 2, br.Blend({br.ListNet(): 0.5, br.MSE(): 3}): 0.1}),
]


def assert_close_by_query(ours, expected, sizes):
    """The promise: within 1e-4 of each query's largest value."""
    largest = np.maximum.reduceat(abs(expected), np.cumsum(sizes) - sizes)
    tolerance = 1e-4 * np.repeat(largest, sizes, axis=0) + 1e-30
    assert (abs(on_host(ours) - expected) <= tolerance).all()


def check(device, objective, scores, labels=LABELS, sizes=SIZES, **options):
    expected = objective.gradients(labels, scores, group=sizes, **options)
    results = objective.gradients(labels, device.put(scores), group=sizes, **options)
    for ours, theirs in zip(results, expected, strict=True):
        assert is_on_device(ours) and ours.dtype == np.float32
        assert_close_by_query(ours, theirs, sizes)


@pytest.mark.parametrize("objective", OBJECTIVES, ids=repr)
def test_gradients_match_the_cpu(device, objective, rng):
    normal = rng.normal(size=N_ROWS)
    for scores in (normal, np.zeros(N_ROWS), normal.round(), 12 * normal, normal + 1e4):
        check(device, objective, scores.astype(np.float32))


@pytest.mark.parametrize("objective", [br.Auto(), br.LambdaRank(), br.XENDCG()], ids=repr)
def test_float64_scores_keep_their_digits(device, objective, rng):
    check(device, objective, 1e7 + rng.normal(size=N_ROWS) / 10)


@pytest.mark.parametrize(
    "objective", [br.Auto(), br.LambdaRank(), br.RankSVM(), br.ListNet(), br.QueryMSE()], ids=repr
)
def test_losses_match_the_cpu(device, objective, rng):
    scores = rng.normal(size=N_ROWS)
    options = {"group": SIZES, "weight": np.repeat(rng.uniform(size=len(SIZES)), SIZES)}
    expected = objective.loss(LABELS, scores, **options)
    assert objective.loss(LABELS, device.put(scores), **options) == pytest.approx(expected, 1e-10)


def test_multiclass(device, rng):
    scores = rng.normal(size=(N_ROWS, 5)).astype(np.float32)
    weight = rng.uniform(size=N_ROWS)
    check(device, br.Multiclass(), scores, weight=weight)
    expected = br.Multiclass().loss(LABELS, scores, weight=weight)
    assert br.Multiclass().loss(LABELS, device.put(scores), weight=weight) == pytest.approx(
        expected
    )


@pytest.mark.parametrize("objective", [br.Auto(), br.LambdaRank(noise=1), br.XENDCG()], ids=repr)
def test_weights_of_rows_and_of_dropped_queries(device, objective, rng):
    weight = rng.uniform(size=N_ROWS) * np.repeat(np.arange(len(SIZES)) % 3 > 0, SIZES)
    check(device, objective, rng.normal(size=N_ROWS).astype(np.float32), weight=weight)


@pytest.mark.parametrize("objective", [br.Auto(), br.LambdaRank(), br.ListNet()], ids=repr)
@pytest.mark.parametrize("sizes", [[40_000, 3], [2, 1, 3] * 3000, [1]], ids=len)
def test_any_query_length(device, objective, sizes, rng):
    sizes = np.array(sizes)
    scores = rng.normal(size=sizes.sum()).round(2).astype(np.float32)
    check(device, objective, scores, rng.integers(3, size=sizes.sum()), sizes)


def test_random_shapes(device, rng):
    for _ in range(20):
        sizes = rng.integers(1, rng.choice([4, 70, 1500]), rng.integers(1, 6))
        labels = rng.integers(rng.integers(1, 4), size=sizes.sum())
        scores = rng.normal(size=sizes.sum()).round(rng.integers(3)).astype(np.float32)
        check(device, br.LambdaRank(k=int(rng.choice([1, 5, 63, 64, 600]))), scores, labels, sizes)


def test_everything_may_be_on_the_device_in_any_row_order(device, rng):
    qid = rng.permutation(np.repeat(np.arange(len(SIZES)), SIZES))
    scores = rng.normal(size=N_ROWS).astype(np.float32)
    arrays = {"y": LABELS.copy(), "scores": scores, "qid": qid, "weight": 1.0 + qid}
    on_device = {name: device.put(values.copy()) for name, values in arrays.items()}
    objective = br.LambdaRank()
    for _ in range(2):
        expected, _ = br.LambdaRank().gradients(**arrays)
        np.testing.assert_allclose(
            on_host(objective.gradients(**on_device)[0]), expected, atol=1e-4
        )
        arrays["y"][:50] = on_device["y"][:50] = 4  # A change in place must be noticed.


def test_results_repeat_exactly_and_are_the_callers_to_keep(device, rng):
    objective = br.Auto()
    all_scores = [device.put(rng.normal(size=N_ROWS), np.float32) for _ in range(4)]

    def grad(scores):
        return objective.gradients(LABELS, scores, group=SIZES)[0]

    firsts = list(map(grad, all_scores))
    with ThreadPoolExecutor(4) as pool:
        again = list(pool.map(grad, all_scores))
    np.testing.assert_array_equal(list(map(on_host, firsts)), list(map(on_host, again)))
    assert not np.array_equal(on_host(firsts[0]), on_host(firsts[1]))


def negative_curvature(margin):
    return margin * margin, 2 * margin, -1.0


def test_bad_input_raises_as_on_the_cpu(device):
    objective = br.LambdaRank()
    for bad in (np.nan, np.inf):
        with pytest.raises(ValueError, match="Scores must be finite, but row 1"):
            objective.gradients([1, 0, 0], device.put([0, bad, 0], np.float32), group=[3])
    with pytest.raises(ValueError, match="Scores has 2 values for 3 rows"):
        objective.gradients([1, 0, 0], device.put([0.0, 1.0]), group=[3])
    with pytest.raises(ValueError, match="has no groups"):
        objective.gradients([1, 0], device.put([0.0, 1.0]))
    with pytest.raises(ValueError, match="Hessian not negative"):
        own = br.PairObjective(pair_loss=negative_curvature)
        own.gradients([1, 0], device.put([0.0, 1.0]), group=[2])
    grad, _ = objective.gradients([1, 0, 0], device.put([[0], [0], [0]], np.int32), group=[3])
    assert on_host(grad)[0] < 0


def without_else(upper, lower):
    if upper.label > lower.label:
        weight = 2.0
    elif upper.label <= lower.label:
        weight = 1.0
    return weight


def halving(margin):
    steps = 1.0
    while abs(margin) > steps:
        steps *= 2
    return steps, -1.0, 1 / steps


@pytest.mark.parametrize(
    "objective",
    [
        br.YetiRank(),
        br.LambdaRank(metric="map"),
        br.Blend({br.MSE(): 1, br.RankNet(selection=br.SampledPairs()): 1}),
        br.PairObjective(pair_loss=halving, k=3),
        br.PairObjective(weighting=without_else, k=3),
    ],
    ids=repr,
)
def test_the_rest_runs_on_the_cpu_and_says_so_once(device, objective, rng):
    scores = rng.normal(size=N_ROWS).astype(np.float32)
    expected, _ = objective.gradients(LABELS, scores, group=SIZES)
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        for _ in range(3):
            grad, _ = objective.gradients(LABELS, device.put(scores), group=SIZES)
    assert ["runs on the CPU" in str(warning.message) for warning in said] == [True]
    assert is_on_device(grad)
    np.testing.assert_array_equal(on_host(grad), expected)


@pytest.mark.parametrize(
    "metric",
    [
        br.metric("ndcg@10"),
        br.metric("ndcg", gain="linear", empty="one"),
        br.metric("ndcg@600", preset="trec_eval"),
        br.metric("dcg@3", ties="order"),
        br.metric("recall@5"),
        br.metric("precision@40", threshold=2),
    ],
    ids=repr,
)
def test_metrics_match_the_cpu(device, metric, rng):
    weight = np.repeat(rng.uniform(size=len(SIZES)), SIZES)
    normal = rng.normal(size=N_ROWS).astype(np.float32)
    for scores in (normal, normal.round(), 0 * normal):
        _, expected, _ = metric(LABELS, scores, weight, SIZES)
        assert metric(LABELS, device.put(scores), weight, SIZES)[1] == pytest.approx(
            expected, 1e-10
        )
    with pytest.raises(ValueError, match="Scores must be finite"):
        metric(LABELS, device.put(normal * np.nan), weight, SIZES)


@pytest.mark.parametrize("metric", [br.metric("map"), br.metric("ndcg", ties="worst")], ids=repr)
def test_other_metrics_run_on_the_cpu(device, metric, rng):
    scores = rng.normal(size=N_ROWS).round()
    with pytest.warns(UserWarning, match="runs on the CPU") as said:
        values = [metric(LABELS, device.put(scores), None, SIZES) for _ in range(2)]
    assert len(said) == 1
    assert values[1] == metric(LABELS, scores, None, SIZES)


def test_torch_loss_keeps_tensors_on_the_gpu(gpu, rng):
    torch = pytest.importorskip("torch")
    loss = br.TorchLoss(br.LambdaRank())
    values = rng.normal(size=(N_ROWS, 1))
    qid = torch.from_numpy(rng.permutation(np.repeat(np.arange(len(SIZES)), SIZES)))
    for dtype in (torch.float32, torch.bfloat16):
        results = []
        for place in ("cpu", "cuda"):
            scores = torch.tensor(values, dtype=dtype, device=place, requires_grad=True)
            value = loss(torch.from_numpy(LABELS).to(place), scores, qid=qid.to(place))
            value.backward()
            assert value.device.type == place
            results.append([value.cpu(), scores.grad.cpu()])
        torch.testing.assert_close(*results)


def program_of_every_operation(device):
    """Return a program, the buffer of its results, and what NumPy makes of the same numbers."""
    program = Program(device)
    functions = [getattr(np, name) for name in sorted({*OPERATIONS, *REWRITES})]
    reals = np.array([0.75, 2.5], np.float32)
    integers = np.array([13, 2], np.int32)
    operands = [reals if any("f" in kind[0] for kind in f.types) else integers for f in functions]
    buffers = [program.constant(values, values.dtype) for values in operands]
    results = program.buffer(len(functions), np.float64)

    @program.for_each(1)
    def every_operation(item):
        for index, (function, values) in enumerate(zip(functions, buffers, strict=True)):
            results[index] = function(*[values[0], values[1]][: function.nin])

    expected = [f(*values[: f.nin]) for f, values in zip(functions, operands, strict=True)]
    return program, results, np.array(expected, float)


def test_every_operation_is_numpys(device):
    program, results, expected = program_of_every_operation(device)
    program.run()
    np.testing.assert_allclose(on_host(results.array), expected, rtol=1e-6)


def test_a_users_variables_are_read_once(device, rng):
    power = 1.0

    def weighting(upper, lower):
        return upper.discount**power

    objective = br.PairObjective(weighting=weighting, k=3)
    scores = rng.normal(size=N_ROWS).astype(np.float32)
    before, _ = objective.gradients(LABELS, scores, group=SIZES)
    power = 3.0
    after, _ = objective.gradients(LABELS, device.put(scores), group=SIZES)
    assert_close_by_query(after, before, SIZES)


def test_evaluate_and_compare_take_device_arrays(device, rng):
    systems = {"old": rng.normal(size=N_ROWS), "new": rng.normal(size=N_ROWS)}
    on_device = {name: device.put(scores) for name, scores in systems.items()}
    expected = br.compare(systems, LABELS, group=SIZES).table
    assert br.compare(on_device, device.put(LABELS), group=SIZES).table.equals(expected)
    result = br.evaluate(LABELS, on_device["new"], group=SIZES)
    assert result["ndcg@10"] == pytest.approx(expected.at["new", "mean"])


def test_every_step_compiles_for_a_real_gpu(simulator, rng):
    pytest.importorskip("cupy", "14.3")
    from offline_compiler import compile_for

    scores = simulator.put(rng.normal(size=N_ROWS), np.float32)
    own = br.PairObjective(pair_loss=huber, weighting=top_heavy)
    br.Blend({br.Auto(): 1, br.XENDCG(): 1}).gradients(LABELS, scores, group=SIZES)
    br.Blend({own: 1, br.QueryMSE(): 1, br.Logistic(): 1}).loss(LABELS, scores, group=SIZES)
    br.metric("ndcg@10")(LABELS, scores, None, SIZES)
    program_of_every_operation(simulator)[0].run()
    assert len(simulator.kernels) > 30
    with ThreadPoolExecutor(2) as pool:
        compiled = pool.map(
            lambda item: compile_for("sm_90", item[0][0], item[1]), simulator.kernels.items()
        )
        assert all(code.startswith(b"\x7fELF") for code in compiled)
