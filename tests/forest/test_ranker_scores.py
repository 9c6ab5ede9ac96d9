import copy
import pickle

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest

import boostrank as br
from boostrank.estimators.saving.probes import Probes


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"objective": "multiclass"},
        {"objective": "lightgbm:regression", "num_leaves": 100},
        {"min_child_weight": 1e9},
        {"params": {"use_missing": False}},
        {"params": {"zero_as_missing": True}},
        {"params": {"linear_tree": True}},
        {"params": {"boosting": "dart"}},
    ],
    ids=str,
)
def test_scores_are_lightgbms_to_the_last_bit(options, rng):
    data = br.make_ranking(300, n_features=6)
    X = pd.DataFrame(data.X).assign(
        few=(data.y + data.qid % 2).astype(str), many=(data.y * 20 + data.qid % 40).astype(str)
    )
    X.loc[data.y + rng.normal(size=len(X)) > 3, [0, 1, "few"]] = np.nan
    ranker = br.Ranker(n_estimators=40, **options).fit(X, data.y, data.qid)
    odd = rng.choice(
        np.float32([0, -0.0, 1e-35, -1e-35, 1e-36, -2e-35, 3e38, -3e38, -1, 500, np.nan]), (500, 8)
    )
    probes = Probes.draw(ranker.model_, ranker.schema_, 2000).matrix()
    rows = np.vstack([ranker.encode(X), probes, odd])
    for threads in (1, 2):
        assert np.array_equal(
            ranker.model_.predict(rows, threads), ranker.booster_.predict(rows, raw_score=True)
        )


@pytest.fixture
def ranker(data):
    ranker = br.Ranker(n_estimators=5, n_jobs=1).fit(data.X, data.y, data.qid)
    ranker.predict(data.X)
    return ranker


@pytest.mark.parametrize("shape", [(3, 5), (3, 7), (3, 0), (6,), (3, 6, 1)])
def test_a_matrix_of_another_width_is_refused(ranker, shape):
    with pytest.raises(ValueError, match="6 columns"):
        ranker.model_.predict(np.zeros(shape, np.float32), 1)


EDITS = {
    "leaf": lambda booster: booster.set_leaf_output(0, 0, booster.get_leaf_output(0, 0) + 1),
    "text": lambda booster: booster.model_from_string(
        booster.model_to_string(num_iteration=booster.current_iteration() - 1)
    ),
    "best_iteration": lambda booster: setattr(
        booster, "best_iteration", booster.best_iteration + 2
    ),
}


@pytest.mark.parametrize("edit", EDITS)
def test_scores_follow_edits_to_the_booster(ranker, data, edit):
    booster = ranker.booster_
    for _ in range(2):
        before = ranker.predict(data.X)
        EDITS[edit](booster)
        assert np.array_equal(ranker.predict(data.X), booster.predict(data.X))
        assert not np.array_equal(ranker.predict(data.X), before)


def test_a_watched_booster_stays_a_plain_one(ranker, data):
    assert type(ranker.booster_) is lgb.Booster
    pickled = pickle.dumps(ranker.booster_)
    assert b"boostrank" not in pickled
    scores = ranker.predict(data.X)
    for twin in (pickle.loads(pickled), copy.deepcopy(ranker.booster_)):
        ranker_of_twin = copy.deepcopy(ranker)
        ranker_of_twin.model_.booster = twin
        assert np.array_equal(ranker_of_twin.predict(data.X), scores)
        EDITS["leaf"](twin)
        assert np.array_equal(ranker_of_twin.predict(data.X), twin.predict(data.X))
    assert np.array_equal(ranker.predict(data.X), scores)
