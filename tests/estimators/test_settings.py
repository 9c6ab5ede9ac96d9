"""``settings_`` says what the host was really given."""

import pytest

import boostrank as br


@pytest.mark.parametrize(
    ("backend", "params", "same_as", "extra"),
    [
        (
            "lightgbm",
            {"eta": 0.3, "lambda_l2": 7, "max_leaf": 4, "min_child_samples": 3},
            {"params": {"min_data_in_leaf": 3}},
            {"min_data_in_leaf": 3},
        ),
        (
            "xgboost",
            {"eta": 0.3, "lambda": 7, "max_leaves": 4, "gamma": 0.01},
            {"params": {"gamma": 0.01}},
            {"gamma": 0.01},
        ),
    ],
)
def test_an_alias_in_params_shows_under_the_name_it_overrides(
    data, backend, params, same_as, extra
):
    def fitted(**options):
        return br.Ranker(backend=backend, n_estimators=5, **options).fit(data.X, data.y, data.qid)

    aliased = fitted(params=params)
    plain = fitted(learning_rate=0.3, reg_lambda=7, num_leaves=4, **same_as)
    assert (aliased.predict(data.X) == plain.predict(data.X)).all()
    assert aliased.settings_ == plain.settings_
    assert aliased.settings_.items() >= {"learning_rate": 0.3, **extra}.items()
