"""The stages that a fit on one machine and a fit on a cluster share."""

import numpy as np
import pytest

import boostrank as br
from boostrank.estimators.training.datasets.arguments import FitArguments
from boostrank.estimators.training.datasets.local import LocalData
from boostrank.estimators.training.datasets.weights import WeightScale
from boostrank.estimators.training.plan import make_plan
from boostrank.estimators.training.survey import survey_rows
from boostrank.hosts.stopping import EarlyStopping

NO_ARGUMENTS = FitArguments(*[None] * len(FitArguments._fields))


def test_encoded_sets_train_several_plans_as_separate_fits_would(data, host):
    rankers = [br.Ranker(name, backend=host, n_estimators=3) for name in ("mse", "ranknet")]
    given = NO_ARGUMENTS._replace(X=data.X, y=data.y, qid=data.qid)
    options = rankers[0]._options()
    fit_data = LocalData.of(given, NO_ARGUMENTS, options)
    survey = survey_rows(fit_data.rows, options, earlier=None)
    sets = fit_data.encode(survey, 0.0, options)
    for ranker in rankers:
        plan = make_plan(ranker._options(), survey, sets.summary(), None, np.zeros(0))
        model = sets.train(plan).model
        ranker.fit(data.X, data.y, data.qid)
        assert np.array_equal(model.predict(ranker.encode(data.X), 1), ranker.predict(data.X))


@pytest.mark.parametrize("unit", [1e-300, 1, 1e307])
def test_weights_in_parts_are_scaled_as_they_are_together(unit):
    parts = [np.array(part) * unit for part in ([0.0, 0.0], [1.0, 0.0, 3.0], [8.0, 12.0])]
    scale = WeightScale.of_parts([WeightScale.of(part) for part in parts])
    scaled = scale.normalised(np.concatenate(parts))
    assert scaled == pytest.approx(np.array([0, 0, 1, 0, 3, 8, 12]) / 6)


def test_parts_whose_weights_are_all_zero_are_refused():
    with pytest.raises(ValueError, match="Every weight is zero"):
        WeightScale.of_parts([WeightScale.of(np.zeros(3)), WeightScale.of(np.zeros(1))])


def test_early_stopping_keeps_the_first_best_round():
    stopping = EarlyStopping(patience=2)
    assert [stopping.record(value) for value in (0.1, 0.3, 0.3, 0.2)] == [False, False, False, True]
    assert stopping.best_round == 2


def test_a_loss_overrules_the_metric_in_early_stopping():
    stopping = EarlyStopping(patience=5)
    for value, loss in [(0.9, 3.0), (0.5, 1.0), (0.95, 2.0)]:
        stopping.record(value, loss)
    assert stopping.best_round == 2


def test_a_bad_option_is_refused_before_the_data_is_read():
    with pytest.raises(ValueError, match="num_leaves must be"):
        br.Ranker(num_leaves=1).fit(X=None)


def test_a_cascade_is_no_model_to_add_rounds_to(data, tmp_path):
    stage = br.Ranker("mse", n_estimators=2)
    cascade = br.CascadeRanker(stage, stage).fit(data.X, data.y, data.qid)
    cascade.save(tmp_path / "cascade.brk")
    for init_model in (cascade, tmp_path / "cascade.brk", br.Ranker()):
        with pytest.raises(TypeError, match="init_model must be a fitted Ranker"):
            stage.fit(data.X, data.y, data.qid, init_model=init_model)
