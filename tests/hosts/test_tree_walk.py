import numpy as np
import pandas as pd
import pytest

import boostrank as br
from boostrank.estimators.export import _probe_rows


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
    rows = np.vstack([ranker.encode(X), _probe_rows(ranker), odd])
    for threads in (1, 2):
        assert np.array_equal(
            ranker.model_.predict(rows, threads), ranker.booster_.predict(rows, raw_score=True)
        )
