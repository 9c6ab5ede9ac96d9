"""The names in a model file are its own, so that no renaming in Python can change or break one."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest

import boostrank as br
from boostrank.core.value import Value
from boostrank.data.reading_record import ReadingRecord
from boostrank.estimators.saving import json_values, names
from boostrank.estimators.saving.json_values import from_json, to_json

RELEASED = Path(__file__).parent / "released"

# These are format 2. A name may be added, but one that is here never changes.
KINDS = {
    "auto": "n_jobs random_state k gain",
    "blend": "n_jobs parts",
    "mse": "n_jobs",
    "logistic": "n_jobs threshold",
    "multiclass": "n_jobs",
    "query_mse": "n_jobs normalize",
    "listnet": "n_jobs gain",
    "xendcg": "n_jobs random_state gain newton",
    "ranknet": "n_jobs random_state normalize selection sigma",
    "ranksvm": "n_jobs random_state normalize selection margin squared",
    "lambdarank": "n_jobs random_state normalize selection k gain noise sigma metric threshold "
    "max_grade",
    "lambdaloss": "n_jobs random_state normalize selection k gain noise sigma mu",
    "yetirank": "n_jobs random_state draws decay",
    "pair_objective": "n_jobs random_state normalize selection k gain noise pair_loss weighting",
    "all_pairs": "",
    "top_k": "k",
    "lambda_ex": "k",
    "sampled_pairs": "per_row",
    "noisy_neighbours": "draws decay",
    "metric": "kind k conventions n_jobs",
    "goal_metric": "metric weights n_jobs",
    "conventions": "gain ties empty threshold max_grade propensities clip preset",
}
HEADER = "format written_by keep stages"
STAGE = "params results schema read_as model_bytes host_version probes probe_scores"
PARTS_OF_A_STAGE = {
    "params": "objective backend effort n_estimators learning_rate num_leaves max_depth "
    "min_child_weight subsample colsample_bytree reg_alpha reg_lambda max_bin monotone_constraints "
    "sample C early_stopping_rounds validation_fraction eval_metric relative_features qid_column "
    "allow_perfect_features propensities propensity_clip params device n_jobs random_state verbose "
    "text_encoding time_column time_budget goals",
    "results": "backend objective metric settings relative_features best_iteration evals_result "
    "propensities trials calibration",
    "schema": "names by_name indices input_width vocabularies input_names matches_spellings knots "
    "large deciles left_out still_numbered text_encodings imported_from missing_value "
    "integer_categories exact_text learned_float64 category_types",
    "read_as": "roles decimal found_decimal separator zero_based columns units absent places",
    "probes": "width features values",
}
LINEAR_MODEL = "mean scale text_columns n_categories weights bias n_rounds"


def example_of(kind):
    required = {"blend": {"parts": [(br.MSE(), 1)]}, "metric": {"kind": "ndcg"}}
    required["goal_metric"] = {"metric": br.metric("mrr"), "weights": {"click": 1}}
    return names.KINDS[kind].cls(**required.get(kind, {}))


def test_a_file_has_the_names_of_format_2(data, tmp_path):
    ranker = br.Ranker("mse", backend="linear").fit(data.X, data.y, data.qid)
    ranker.schema_ = dataclasses.replace(ranker.schema_, read_as=ReadingRecord().as_dict())
    ranker.save(tmp_path / "model.brk")
    _, header, model = (tmp_path / "model.brk").read_bytes().split(b"\n")
    header = json.loads(header)
    (stage,) = header["stages"]
    assert set(header) == set(HEADER.split())
    assert set(stage) == set(STAGE.split())
    for part, expected in PARTS_OF_A_STAGE.items():
        assert set(stage[part]) == set(expected.split())
    assert stage["results"]["objective"] == {"mse": {"n_jobs": None}}
    assert stage["results"]["settings"] == {
        "dict": [["C", 1.0], ["n_outputs", 1], ["default_gain", "grades"]]
    }
    assert set(json.loads(model)) == set(LINEAR_MODEL.split())
    assert br.load(tmp_path / "model.brk").schema_ == ranker.schema_


@pytest.mark.parametrize("kind", sorted(KINDS.keys() | names.KINDS.keys()))
def test_each_kind_has_the_names_of_format_2_and_comes_back(kind):
    value = example_of(kind)
    saved = json.loads(json.dumps(to_json(value)))
    assert list(saved) == [kind]
    assert set(saved[kind]) == set(KINDS[kind].split())
    assert from_json(saved) == value


def test_every_public_objective_and_selection_has_a_kind():
    public = [getattr(br, name) for name in br.__all__]
    values = {cls for cls in public if isinstance(cls, type) and issubclass(cls, Value)}
    assert values - {kind.cls for kind in names.KINDS.values()} == {br.Objective}


def test_a_renamed_class_and_field_keep_their_names_in_the_file(monkeypatch):
    class BestRanks(Value):
        depth: int = 30

    saved = to_json(br.TopK(k=5))
    monkeypatch.setitem(names.KINDS, "top_k", names.Kind(BestRanks, {"k": "depth"}))
    monkeypatch.setitem(json_values._NAME_OF_CLASS, BestRanks, "top_k")
    assert from_json(saved) == BestRanks(depth=5)
    assert to_json(BestRanks(depth=5)) == saved


def test_a_users_subclass_is_not_saved_as_its_parent():
    class Mine(br.MSE):
        pass

    assert to_json(br.Blend([(Mine(), 1)])).startswith("<not saved")


def test_format_1_opens_with_every_kind_of_value():
    """The first release saved this synthetic model, with these options set after its fit."""
    model = br.load(RELEASED / "format-1-every-kind.brk")
    parts = [
        br.Auto(k=7, random_state=3),
        br.MSE(),
        br.Logistic(threshold=2),
        br.QueryMSE(normalize=True),
        br.ListNet(gain="linear"),
        br.XENDCG(newton=False),
        br.RankNet(sigma=2, selection=br.SampledPairs(per_row=3)),
        br.RankSVM(margin=0.5, squared=False, selection=br.AllPairs()),
        br.LambdaRank(gain=[0, 1, 2, 4, 9], selection=br.LambdaEx(k=5)),
        br.LambdaRank(metric="err", max_grade=5),
        br.LambdaLoss(k=10, mu=2, selection=br.TopK(k=4)),
        br.YetiRank(draws=2, decay=0.5),
        br.PairObjective(pair_loss="hinge", weighting="ndcg", noise=0.5),
        br.PairObjective(selection=br.TopK(k=None)),  # It was saved with noise=1, and ignored it.
        br.PairObjective(selection=br.TopK(k=3), noise=1),
    ]
    assert model.objective == br.Blend([(part, 0.5) for part in parts])
    assert model.eval_metric == br.metric("map@5", empty="one", threshold=2)
    assert model.monotone_constraints == (1, 0)
    assert model.params == {"min_data_in_leaf": 2}
    assert model.metric_ is None
    expected = [1.8730683561701886, 2.0027804350157883]
    np.testing.assert_allclose(model.predict([[-1, 0], [1, 0]]), expected, rtol=1e-12)


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*.brk")), ids=lambda path: path.stem)
def test_a_model_of_format_1_is_saved_again_whole(path, tmp_path):
    old = br.load(path)
    old.save(tmp_path / "again.brk")
    new = br.load(tmp_path / "again.brk")
    stages = zip(old._saved_model().stages, new._saved_model().stages, strict=True)
    for before, after in stages:
        assert after.params == before.params
        for field in dataclasses.fields(before.result):
            if field.name != "model":
                expected = getattr(before.result, field.name)
                np.testing.assert_equal(getattr(after.result, field.name), expected)
        assert after.result.model.importances() == pytest.approx(before.result.model.importances())
