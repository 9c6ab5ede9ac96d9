import numpy as np
import pandas as pd
import pytest

import boostrank as br


def test_the_strongest_event_sets_the_grade():
    shown = pd.DataFrame({"search": [1, 1, 2, 2], "item": list("abab")})
    events = pd.DataFrame(
        {"search": [2, 2, 1], "item": list("aab"), "event": ["purchase", "click", "click"]}
    )
    assert br.grades_from_events(shown, events, on=["search", "item"]).tolist() == [0, 1, 3, 0]
    with pytest.raises(ValueError, match="'purchase' is not in order"):
        br.grades_from_events(shown, events, on=["search", "item"], order=["click"])
    with pytest.raises(ValueError, match="matches no impression"):
        br.grades_from_events(shown, events.astype({"search": str}), on=["search", "item"])


def test_a_click_beats_the_skips_above_it(data):
    log = br.simulate_clicks(data.y, data.X[:, 0], qid=data.qid, sessions=2).sample(
        frac=1, random_state=0
    )
    pairs = br.skip_above_pairs(
        log["click"], qid=log["session"], row_id=log["row"], position=log["position"]
    )
    expected = log.merge(log, on="session").query("click_x > click_y and position_x > position_y")
    assert len(expected) > 50
    assert sorted(zip(pairs.qid, pairs.winner, pairs.loser, strict=True)) == sorted(
        map(tuple, expected[["session", "row_x", "row_y"]].to_numpy())
    )


@pytest.mark.parametrize(
    ("model", "expected"), [("position", [1, 1 / 4, 1 / 9]), ("cascade", [1, 1 / 4, 1 / 16])]
)
def test_click_rates_follow_the_model(model, expected):
    log = br.simulate_clicks(
        np.ones(4000),
        np.tile([4, 3, 2, 1], 1000),
        qid=np.arange(4000) // 4,
        model=model,
        bias=2,
        shown=3,
        ranking_noise=0,
    )
    assert (log["row"] % 4 + 1 == log["position"]).all()
    np.testing.assert_allclose(log.groupby("position")["click"].mean(), expected, atol=0.01)
