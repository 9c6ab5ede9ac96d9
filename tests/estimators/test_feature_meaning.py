"""Features must mean at predict what they meant at fit. The data is synthetic."""

from dataclasses import replace

import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, special
from sklearn.preprocessing import scale

import boostrank as br
from boostrank.cli.main import main

LIKE_LIGHTGBM = {
    "objective": "lightgbm:lambdarank",
    "learning_rate": 0.1,
    "num_leaves": 31,
    "colsample_bytree": 1,
    "reg_lambda": 0,
    "max_bin": 255,
    "params": {"extra_trees": False, "min_data_in_leaf": 20, "min_data_in_bin": 3},
}


def quick(**options):
    return br.Ranker(n_estimators=10, n_jobs=1, **options)


@pytest.fixture
def level(data, rng):
    """A strong feature with the values 0 to 3."""
    return np.clip(data.y + rng.integers(-1, 2, len(data.y)), 0, 3).astype(np.int64)


@pytest.fixture
def frame(data):
    return pd.DataFrame(data.X, columns=list("abcdef"))


@pytest.mark.parametrize(
    "stamp",
    [
        lambda level: 1_700_000_000 + 10 * level,
        lambda level: 1_700_000_000_000_000_000 + 10**9 * level,
        lambda level: 100_000_000 + level,
        lambda level: 48.85 + level * 3e-7,
        lambda level: 2_460_000.5 + level / 86_400,
        lambda level: np.array([3, 1_600_000_000, 1_600_000_001, 1_700_000_000])[level],
    ],
)
def test_a_timestamp_ranks_as_well_as_a_small_number(data, frame, level, host, stamp, tmp_path):
    small = frame.assign(time=level + 1)
    expected = quick(backend=host).fit(small, data.y, data.qid).predict(small)
    X = frame.assign(time=stamp(level))
    for given in (X, pl.from_pandas(X), X.to_numpy(), sparse.csr_matrix(X.to_numpy())):
        quick(backend=host).fit(given, data.y, data.qid).save(tmp_path / "model.brk")
        ranker = br.load(tmp_path / "model.brk")
        np.testing.assert_allclose(ranker.predict(given), expected, atol=1e-6)
        np.testing.assert_allclose(ranker.predict(given[:1]), expected[:1], atol=1e-6)


def test_timestamps_give_lightgbms_own_model(data, level, rng):
    X = np.column_stack([data.X, 1.7e9 + 10 * level + rng.integers(8, size=len(level))])
    X[::13, -1] = np.nan
    ours = quick(**LIKE_LIGHTGBM).fit(X, data.y, data.qid)
    theirs = lgb.LGBMRanker(n_estimators=10, n_jobs=1, verbose=-1).fit(X, data.y, group=data.group)
    X[:, -1] += rng.uniform(-50, 50, len(X))
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-9)


def test_percentiles_see_seconds_among_years(data, frame, level):
    X = frame.assign(time=1_600_000_000 + 2_000_000 * data.qid + level)
    ranker = quick(relative_features=True).fit(X, data.y, data.qid)
    by_query = X["time"].groupby(data.qid)
    expected = (by_query.rank() - 0.5) / by_query.transform("count")
    np.testing.assert_allclose(ranker.encode(X[::-1], data.qid[::-1])[::-1, -1], expected, 1e-6)


def test_a_timestamp_is_exported_only_as_encoded(data, frame, level, tmp_path):
    X = frame.assign(time=1_700_000_000 + level)
    ranker = quick().fit(X, data.y, data.qid)
    with pytest.raises(ValueError, match="'time'"):
        ranker.export(tmp_path / "model.txt")
    ranker.export(tmp_path / "model.txt", codes=True)
    exported = lgb.Booster(model_file=tmp_path / "model.txt")
    np.testing.assert_allclose(exported.predict(ranker.encode(X)), ranker.predict(X))
    for rounded in (ranker.encode(X), X.astype("float32"), pl.from_pandas(X).cast(pl.Float32)):
        with pytest.raises(ValueError, match="'time' as float32"):
            ranker.predict(rounded)


def test_ordinary_large_values_reach_the_trees_as_they_are(data, frame, level, rng):
    X = frame.assign(
        revenue=rng.lognormal(18, 2, len(frame)).round(),
        time=rng.integers(1_600_000_000, 1_700_000_000, len(frame)),
        noisy=np.where(level > 1, 0.1 + 0.2, 0.3),
    )
    assert np.array_equal(quick().fit(X, data.y, data.qid).encode(X), X.to_numpy(np.float32))


def test_rounding_noise_does_not_stop_float32_serving_or_export(data, frame, level, rng, tmp_path):
    n_rows = len(frame)
    noise = 1 + rng.normal(0, 2e-8, n_rows)  # As from float32 values in float64 arithmetic.
    X = frame.assign(
        share=noise / (1 + level),
        mostly_one_value=np.where(level < 3, 0.1 * noise, rng.random(n_rows)),
        price=100_000 * (1 + level) * noise,
        nearly_one=(1 + level) / (1 + level + 1e-9),
        scaled=scale(rng.lognormal(0, 6, n_rows)),
        probability=special.expit(rng.normal(0, 20, n_rows)),
        three_days=1_700_000_000 + rng.integers(3 * 86_400, size=n_rows),
    )
    ranker = quick().fit(X, data.y, data.qid)
    assert np.array_equal(ranker.predict(X.astype("float32")), ranker.predict(X))
    ranker.export(tmp_path / "model.txt")
    exported = lgb.Booster(model_file=tmp_path / "model.txt")
    np.testing.assert_allclose(exported.predict(X.to_numpy(np.float32)), ranker.predict(X))


def test_real_features_stay_as_they_are_when_scaled_or_normalised(real):
    rows = pd.read_parquet(real / "clara2-clicks" / "rows.parquet").head(6000)
    X = rows.select_dtypes("float32").astype(float)
    shares = X / X.groupby(rows["qid"]).transform("sum").replace(0, 1)
    for given in (scale(X), shares.to_numpy()):
        encoded = quick().fit(given, rows["label"], rows["qid"]).encode(given)
        np.testing.assert_array_equal(encoded, given.astype(np.float32))


def test_a_mark_for_unknown_does_not_hide_fine_coordinates(data, frame, level, rng):
    latitude = 48.85 + 1e-6 * (level + rng.random(len(level)))
    latitude[::10] = -999
    X = frame.assign(latitude=latitude)
    encoded = quick().fit(X, data.y, data.qid).encode(X)[:, -1]
    assert len(np.unique(encoded)) > 1000


def with_stray(values, stray):
    return [stray, *values[1:]]


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        (lambda x, n: with_stray(x.astype(str), "?"), r"also '\?'"),
        (lambda x, n: with_stray(x, "?"), r"also '\?'"),
        (lambda x, n: with_stray((n % 5).astype(str), "\\N"), "also"),
        (lambda x, n: with_stray((1950 + n % 70).astype(str), " "), "also ''"),
        (lambda x, n: with_stray(n.astype(str), "unknown"), "also 'unknown'"),
        (lambda x, n: with_stray((500 + 100 * x).round(2).astype(str), "other"), "also 'other'"),
        (lambda x, n: with_stray((500 + 100 * x).round(2).astype(str), "05"), "written as text"),
        (lambda x, n: with_stray((3000 + 400 * x).astype(int).astype(str), "unknown"), "also"),
        (lambda x, n: with_stray((50_000 + 5000 * x).astype(int).astype(str), "other"), "also"),
        (lambda x, n: np.where(n % 20, (50_000 + 5000 * x).astype(int).astype(str), "NA"), "also"),
        (lambda x, n: np.where(n % 20, (18 + n % 70).astype(str), "?"), r"also '\?'"),
        (lambda x, n: x.astype(str), "written as text"),
        (lambda x, n: [f"$ {value:.2f}" for value in x], "written as text"),
    ],
)
def test_numbers_do_not_become_categories_unasked(data, frame, rng, column, cause):
    X = frame.assign(price=column(rng.normal(size=len(frame)), np.arange(len(frame))))
    for given in (X, pl.from_pandas(X.astype({"price": str}))):
        with pytest.raises(ValueError, match=f"'price' holds numbers.*{cause}"):
            quick().fit(given, data.y, data.qid)
    assert "price" in quick().fit(X.astype({"price": "category"}), data.y, data.qid).categories_


@pytest.mark.parametrize(
    "values",
    [
        [str(item) for item in range(300)],
        [*(f"{code:05}" for code in range(0, 90_000, 300)), "?"],
        [f"{item}.0" for item in range(-1, 300)],
        [*map(str, range(10_000, 10_300)), "unknown"],
        [*map(str, range(300)), "Other"],
        *([*map(str, range(10_001, 10_060)), word] for word in ("", "missing", "NA", "?")),
        [*map(str, range(2000, 2060)), ""],
        [*map(str, range(1, 300)), "unknown"],
        [*map(str, range(1, 60)), "online"],
        [*map(str, range(28, 50)), "5", "XL"],
        ["1", "2", "3", "none"],
        ["1", "2", "3", "4+"],
        ["1.0", "1.1", "2.10"],
        ["A", "B", "7", "?"],
    ],
)
def test_codes_made_of_digits_are_categories(data, frame, values):
    X = frame.assign(code=np.resize(values, len(frame)))
    assert quick().fit(X, data.y, data.qid).categories_ == {"code": sorted(values)}


@pytest.mark.parametrize("values", [range(1, 3000), range(10_000, 99_999, 30)])
def test_thousands_of_codes_pass_with_a_placeholder_but_not_with_a_stray_word(rng, values):
    codes = rng.choice(values, 20_000).astype(str).astype(object)
    y = rng.integers(3, size=len(codes))
    qid = np.arange(len(codes)) // 20
    codes[0] = "unknown"
    with pytest.raises(ValueError, match="also 'unknown'"):
        quick().fit(pd.DataFrame({"code": codes}), y, qid)
    codes[::30] = "unknown"
    ranker = quick().fit(pd.DataFrame({"code": codes, "noise": rng.random(len(y))}), y, qid)
    assert set(ranker.categories_["code"]) == set(codes)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_command_line_can_ask_for_categories(data, frame, tmp_path, suffix):
    rows = frame.assign(qid=data.qid, label=data.y, size=np.resize(["1", "2", "?"], len(frame)))
    path = str(tmp_path / f"rows.{suffix}")
    getattr(rows, f"to_{suffix}")(path, index=False)
    model = str(tmp_path / "model.brk")
    assert main(["train", path, "-o", model, "--n-estimators", "2"]) == 1
    assert main(["train", path, "-o", model, "--n-estimators", "2", "--text", "size"]) == 0
    assert br.load(model).categories_ == {"size": ["1", "2", "?"]}
    assert main(["evaluate", model, path]) == 0


@pytest.fixture
def codes(data, frame):
    """Fit on some categories, and return the ones that other values are then taken for."""

    def run(fitted, given, **changes):
        X = frame.assign(kind=pd.Categorical(np.resize(fitted, len(frame))))
        ranker = br.Ranker(n_estimators=1, n_jobs=1).fit(X, data.y, data.qid)
        ranker.schema_ = replace(ranker.schema_, **changes)
        found = ranker.encode(frame.head(len(given)).assign(kind=given))[:, -1]
        return [None if np.isnan(code) else ranker.categories_["kind"][int(code)] for code in found]

    return run


@pytest.mark.parametrize(
    ("fitted", "given", "expected"),
    [
        (["002", "010"], [2, 10, 3], ["002", "010", None]),
        ([2, 10], ["002", "10.0"], ["2", "10"]),
        (["2.0", "2.50"], [2.0, 2.5], ["2.0", "2.50"]),
        (["true", "false"], [True, False], ["true", "false"]),
        ([True, False], ["TRUE", "false"], ["True", "False"]),
        (["yes", "no"], ["Yes", " NO", "maybe"], ["yes", "no", None]),
        (["us", "US", "de"], ["US", "us", "Us"], ["US", "us", None]),
        (["3.1", "3.2"], ["3.10"], [None]),
        (["yes", "no"], ["new"], [None]),
        (["yes", "no"], [np.nan], [None]),
    ],
)
def test_a_category_is_found_under_another_spelling(codes, fitted, given, expected):
    assert codes(fitted, given) == expected


SKUS = ["A17", "B22", "9X", "C3"]


@pytest.mark.parametrize("given", [[8841], [2], [8841, 17, 1, 2], [3.5], [8841.0, np.nan]])
@pytest.mark.parametrize("fitted", [SKUS, [f"A{item}" for item in range(500)]])
def test_a_new_category_of_digits_is_served(codes, fitted, given):
    assert codes(fitted, given) == [None] * len(given)


@pytest.mark.parametrize("given", [[0, 1, 2, -1], [1, 2, 3, 4], [True], np.linspace(0, 1, 30)])
def test_an_encoding_in_place_of_the_words_is_refused(codes, given):
    with pytest.raises(ValueError, match="Pass the text itself"):
        codes(SKUS, given)


def test_a_value_that_lost_its_spelling_is_refused(codes):
    with pytest.raises(ValueError, match=r"any of the categories \['002', '02'\]"):
        codes(["02", "002"], [2])
    with pytest.raises(ValueError, match="fitted on text such as 'no'"):
        codes(["yes", "no"], [True, False])


def test_a_model_from_before_spellings_were_matched_predicts_as_it_did(codes):
    assert codes(["yes", "002"], ["Yes", "2"], matches_spellings=False) == [None, None]


def test_continued_training_adds_only_categories_that_are_new(data, frame):
    def fit(values, earlier=None):
        X = frame.assign(kind=np.resize(values, len(frame)))
        return quick().fit(X, data.y, data.qid, init_model=earlier)

    later = fit(["Yes", "no", "No", "maybe"], fit(["yes", "no"]))
    assert later.categories_ == {"kind": ["no", "yes", "No", "maybe"]}
